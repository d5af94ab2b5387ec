package iceberg

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/journal"
	"github.com/athenaload/athenaload/internal/table/target"
)

// scenario is a load, with the table before and after it.
type scenario struct {
	mode     target.Mode
	register target.Register
	old, new []string
	// undone is the mode of the load that an undo takes back.
	undone target.Mode
	// busy has the load write journal segments, expire snapshots and delete metadata files.
	busy bool
	// widens has the load retype a column, and so rewrite the table.
	widens bool
}

func (s scenario) String() string {
	return fmt.Sprint(s.mode, s.undone, "/", s.register, "/", s.busy, s.widens)
}

func scenarios() []scenario {
	old := rows("1 eu a", "2 eu b", "3 us c")
	return []scenario{
		{mode: target.Error, register: target.RegisterGlue, new: rows("1 us x")},
		{mode: target.Error, register: target.RegisterAthena, new: rows("1 us x")},
		{mode: target.Ignore, register: target.RegisterNone, new: rows("1 us x")},
		{mode: target.Append, register: target.RegisterGlue, old: old, new: rows("1 eu a", "1 us x", "2 eu b", "3 us c")},
		{mode: target.Overwrite, register: target.RegisterGlue, old: old, new: rows("1 us x")},
		{mode: target.Overwrite, register: target.RegisterNone, old: old, new: rows("1 us x")},
		{mode: target.OverwritePartitions, register: target.RegisterGlue, old: old, new: rows("1 eu a", "1 us x", "2 eu b")},
		{mode: target.Upsert, register: target.RegisterGlue, old: old, new: rows("1 us x", "2 eu b", "3 us c")},
		{mode: target.Append, register: target.RegisterNone, old: old, new: rows("1 eu a", "1 us x", "2 eu b", "3 us c"), busy: true},
		{mode: target.Undo, register: target.RegisterGlue, old: rows("1 eu a", "1 us x", "2 eu b", "3 us c"), new: old, undone: target.Append},
		{mode: target.Undo, register: target.RegisterGlue, old: rows("1 us x"), new: old, undone: target.Overwrite},
		{mode: target.Compact, register: target.RegisterGlue, old: old[:2], new: old[:2]},
		{mode: target.Append, register: target.RegisterGlue, old: old[:1], new: rows("1 eu a", "1 us x"), widens: true},
	}
}

var everyFault = flag.Bool("every-fault", false, "run every case of the fault sweeps, not a sample")

// sweepStep is how far a sweep moves its fault on.
func sweepStep() int64 {
	switch {
	case testing.Short():
		return 7
	case *everyFault:
		return 1
	}
	return 5
}

// sweepStart is the first call of the nth sweep, so that the samples of neighbouring sweeps differ.
func sweepStart(n int) int64 { return 1 + int64(n)%sweepStep() }

func (s scenario) setUp(w *world) job {
	w.format.LeaseTerm = time.Hour // No heartbeat shifts the calls.
	j := job{mode: s.mode, rows: rows("1 us x"), inputs: rows("/in/x"), client: "victim", change: withID("swept")}
	switch {
	case s.undone != "":
		w.load(job{mode: target.Error, rows: s.new})
		w.load(job{mode: s.undone, rows: j.rows, inputs: j.inputs})
		j.undo = 2
	case s.old != nil:
		w.load(job{mode: target.Error, rows: s.old})
	}
	if s.widens {
		j.reshape, j.rewrites = retypeValue, true
	}
	if s.mode == target.Compact {
		w.load(job{mode: target.Upsert, rows: s.old[:1]})
		j.rows, j.inputs, j.rewrites, j.expires = nil, nil, true, true
	}
	if s.busy {
		w.format.retention = retention{newest: 1, batch: 1}
		w.setProperty("write.metadata.previous-versions-max", "1")
		w.load(job{mode: target.Append, inputs: manyInputs("old")})
		j.inputs = manyInputs("x")
	}
	return j
}

// check holds the load to what it reported, before and after a recovery, and repeats one that was pending.
func (s scenario) check(w *world, j job, at string, err error) {
	w.t.Helper()
	allowed := [][]string{s.old, s.new}
	if err == nil {
		allowed = allowed[1:]
	} else if !errors.Is(err, fault.ErrPending) {
		allowed = allowed[:1]
	}
	for _, when := range rows("before", "after") {
		v := w.view()
		got := v.rows()
		if !slices.ContainsFunc(allowed, func(want []string) bool { return slices.Equal(got, want) }) {
			w.t.Fatalf("at %s the load gave %v, and %s recovery the table holds %q", at, err, when, got)
		}
		if when == "after" && j.inputs != nil && slices.Contains(w.inputs(), j.inputs[0]) != slices.Contains(got, j.rows[0]) {
			w.t.Fatalf("at %s the table holds %q, and its record of inputs disagrees", at, got)
		}
		// A segment of the commit that is still to come may be a running load's.
		isNext := func(url string) bool { return strings.Contains(url, journal.Folder+"_3-") && slices.Equal(got, s.old) }
		if when == "before" {
			w.recover(false)
		} else if strays := slices.DeleteFunc(v.strays(), isNext); len(strays) > 0 || got == nil && v.url != "" {
			w.t.Fatalf("at %s the load gave %v, and left %q and the table %q", at, err, strays, v.url)
		}
	}
	if errors.Is(err, fault.ErrPending) {
		j.client = "again"
		w.load(j)
		w.holds(s.new...)
	}
}

func TestAFaultAtEveryCall(t *testing.T) {
	t.Parallel()
	type injection func(w *world, interrupt func()) fakeaws.Fault
	always := func(f fakeaws.Fault) injection { return func(*world, func()) fakeaws.Fault { return f } }
	faults := map[string]injection{
		"denied":     always(fakeaws.Fault{Fail: fakeaws.Denied}),
		"lost reply": always(fakeaws.Fault{LoseReply: true}),
		"crash":      always(fakeaws.Fault{Crash: true, LoseReply: true}),
		"interrupt":  func(_ *world, interrupt func()) fakeaws.Fault { return fakeaws.Fault{After: interrupt} },
		"stall past the lease": func(w *world, _ func()) fakeaws.Fault {
			if _, err := (Format{LeaseTerm: time.Millisecond}).Recover(context.Background(), w.request(job{}), false); err != nil {
				w.t.Error(err)
			}
			return fakeaws.Fault{}
		},
	}
	for i, s := range scenarios() {
		if testing.Short() && s.mode != target.Upsert && s.mode != target.Compact && !s.busy {
			continue
		}
		seed := remote(t, s.register)
		j := s.setUp(seed)
		for k, name := range slices.Sorted(maps.Keys(faults)) {
			// These two meet the same code in every mode, and differ by registry.
			if (name == "interrupt" || name == "stall past the lease") && s.register == target.RegisterGlue && s.mode != target.Upsert {
				continue
			}
			t.Run(s.String()+"/"+name, func(t *testing.T) {
				t.Parallel()
				for at, reached := sweepStart(i+k), true; reached && !t.Failed(); at += sweepStep() {
					w := seed.clone(t)
					ctx, interrupt := context.WithCancel(t.Context())
					var calls atomic.Int64
					var hit fakeaws.Call
					w.fake.SetHook(func(call fakeaws.Call) fakeaws.Fault {
						if call.Client != "clientvictim" || calls.Add(1) != at {
							return fakeaws.Fault{}
						}
						hit = call
						return faults[name](w, interrupt)
					})
					_, err := w.try(ctx, j)
					interrupt()
					reached = calls.Load() >= at
					if err != nil && (name == "lost reply" || !reached) {
						t.Errorf("at %s: %v", hit, err)
					}
					s.check(w, j, hit.String(), err)
					w.fake.Close()
				}
			})
		}
	}
}

func TestACrashAtEveryCallOfARecovery(t *testing.T) {
	t.Parallel()
	s := scenarios()[1]
	for _, diesAt := range rows("StartQueryExecution", "UpdateTable") {
		for at, reached := int64(1), true; reached; at += sweepStep() {
			w := remote(t, s.register)
			j := s.setUp(w)
			var calls atomic.Int64
			w.fake.SetHook(func(call fakeaws.Call) fakeaws.Fault {
				second := call.Client == "clientsecond" && calls.Add(1) == at
				return fakeaws.Fault{Crash: second || call.Client == "clientvictim" && call.Operation == diesAt, LoseReply: second}
			})
			_, err := w.try(t.Context(), j)
			wantError(t, err, fault.ErrPending, "athenaload recover")
			_, _ = Format{LeaseTerm: time.Millisecond}.Recover(t.Context(), w.request(job{client: "second"}), false)
			reached = calls.Load() >= at
			if !reached && at == 1 {
				t.Fatal("no crash fired")
			}
			w.recover(false)
			w.holds(s.new...)
		}
	}
}

// fullDisk fails the call with a given number, or with lasting every call from that one on.
type fullDisk struct {
	store.Store
	calls   *atomic.Int64
	at      int64
	lasting bool
}

func (d fullDisk) wrap(objects store.Store) store.Store {
	d.Store = objects
	return d
}

func (d fullDisk) fails() bool {
	n := d.calls.Add(1)
	return n == d.at || d.lasting && n > d.at
}

func (d fullDisk) unless(call func() error) error {
	if d.fails() {
		return syscall.ENOSPC
	}
	return call()
}

func (d fullDisk) Put(ctx context.Context, key string, data []byte, options store.PutOptions) (version string, err error) {
	return version, d.unless(func() error { version, err = d.Store.Put(ctx, key, data, options); return err })
}

func (d fullDisk) Complete(ctx context.Context, staged store.Staged, condition store.Condition) error {
	return d.unless(func() error { return d.Store.Complete(ctx, staged, condition) })
}

func (d fullDisk) Delete(ctx context.Context, objects ...store.Object) error {
	return d.unless(func() error { return d.Store.Delete(ctx, objects...) })
}

func (d fullDisk) Sync(ctx context.Context) error {
	return d.unless(func() error { return d.Store.Sync(ctx) })
}

func (d fullDisk) Uploads(ctx context.Context, prefix string) iter.Seq2[store.Upload, error] {
	if d.fails() {
		return func(yield func(store.Upload, error) bool) { yield(store.Upload{}, syscall.EIO) }
	}
	return d.Store.Uploads(ctx, prefix)
}

func TestAFullDiskAtEveryWrite(t *testing.T) {
	t.Parallel()
	for i, s := range []scenario{scenarios()[0], scenarios()[7], scenarios()[8], scenarios()[10], scenarios()[11]} {
		for k, lasting := range []bool{false, true} {
			for at, reached := sweepStart(i+k), true; reached; at += sweepStep() {
				w := local(t)
				j := s.setUp(w)
				var calls atomic.Int64
				w.format.wrapStore = fullDisk{nil, &calls, at, lasting}.wrap
				_, err := w.try(t.Context(), j)
				w.format.wrapStore, reached = nil, calls.Load() >= at
				s.check(w, j, fmt.Sprint("write ", at), err)
			}
		}
	}
}

// dieAtSwap leaves a load that has proposed and cannot know what came of it.
func (w *world) dieAtSwap(j job, lands bool) {
	j.client = "victim"
	w.fake.SetHook(func(call fakeaws.Call) fakeaws.Fault {
		hit := call.Client == "clientvictim" && call.Operation == "UpdateTable"
		return fakeaws.Fault{Crash: hit, LoseReply: hit && lands}
	})
	_, err := w.try(w.t.Context(), j)
	wantError(w.t, err, fault.ErrPending, "may or may not be committed")
}

func TestTheNextLoadFinishesAPendingOne(t *testing.T) {
	w := remote(t, target.RegisterGlue)
	w.load(job{mode: target.Error, rows: rows("1 eu a")})
	w.dieAtSwap(job{mode: target.Append, rows: rows("2 eu b")}, false)
	w.format.LeaseTerm = 50 * time.Millisecond
	w.load(job{mode: target.Append, rows: rows("3 eu c")})
	w.holds("1 eu a", "2 eu b", "3 eu c")
}

func TestAPendingLoadThatWasOvertakenIsRolledBack(t *testing.T) {
	w := remote(t, target.RegisterGlue)
	w.format.LeaseTerm = time.Hour
	w.load(job{mode: target.Error, rows: rows("1 eu a")})
	rival := w.staged(job{mode: target.Append, rows: rows("3 eu c")})
	w.dieAtSwap(job{mode: target.Overwrite, rows: rows("2 eu b")}, false)
	must(rival.commit(t.Context()))(t)
	if got := w.recover(false); got.RolledBack != 1 || got.AbortedUploads != 1 {
		t.Errorf("got %+v", got)
	}
	w.holds("1 eu a", "3 eu c")
}

func TestTheJournalTellsWhatBecameOfALoadWhoseSnapshotExpired(t *testing.T) {
	for _, lands := range []bool{true, false} {
		w := remote(t, target.RegisterGlue)
		w.format = Format{LeaseTerm: time.Hour, retention: retention{newest: 1, batch: 1}}
		w.load(job{mode: target.Error, rows: rows("1 eu a")})
		later := []*staged{w.staged(job{mode: target.Append}), w.staged(job{mode: target.Append})}
		w.dieAtSwap(job{mode: target.Append, rows: rows("2 eu b")}, lands)
		for _, stage := range later {
			must(stage.commit(t.Context()))(t)
		}
		if got := w.recover(false); lands && got.Finished != 1 || !lands && got.RolledBack != 1 {
			t.Errorf("landed %t: got %+v", lands, got)
		}
		if lands {
			w.holds("1 eu a", "2 eu b")
		} else {
			w.holds("1 eu a")
		}
	}
}

func TestFilesStayIfExpiryHidesWhetherTheirLoadLanded(t *testing.T) {
	w := remote(t, target.RegisterGlue)
	w.format.LeaseTerm = time.Hour
	w.load(job{mode: target.Error, rows: rows("1 eu a")})
	w.dieAtSwap(job{mode: target.Append, rows: rows("2 eu b")}, true)
	w.asAnEngine(func(table *metadata.Table) {
		forgetJournal(table)
		w.commitNothing(table)
		expireAll(table)
	})
	if got := w.recover(false); got.Abandoned != 1 || len(got.Warnings) != 1 {
		t.Errorf("got %+v", got)
	}
	w.hasRows("1 eu a", "2 eu b")
}

func TestAProposalWhoseFilesWereVacuumedIsNotCommitted(t *testing.T) {
	for _, part := range rows("/data/", "-m0.avro", "/snap-", ".metadata.json") {
		w := remote(t, target.RegisterGlue)
		w.load(job{mode: target.Error, rows: rows("1 eu a")})
		w.dieAtSwap(job{mode: target.Overwrite, rows: rows("2 eu b")}, false)
		for _, url := range w.view().strays() {
			if strings.Contains(url, part) {
				w.fake.DeleteObject(fakeaws.Bucket, "t/"+url[len(w.location):])
			}
		}
		if got := w.recover(false); got.Abandoned != 1 || !slices.Equal(w.view().rows(), rows("1 eu a")) {
			t.Errorf("without %s: got %+v", part, got)
		}
	}
}

func TestAbandonDeletesNothing(t *testing.T) {
	w := remote(t, target.RegisterGlue)
	w.load(job{mode: target.Error, rows: rows("1 eu a")})
	w.dieAtSwap(job{mode: target.Overwrite, rows: rows("2 eu b")}, false)
	got := w.recover(true)
	v := w.view()
	if got.Abandoned != 1 || len(got.New) != 4 || !slices.Equal(got.New, v.strays()) || !slices.Equal(v.rows(), rows("1 eu a")) {
		t.Errorf("got %+v, with strays %q and rows %q", got, v.strays(), v.rows())
	}
}

func TestRecoveryLeavesRecordsThatItCannotTrust(t *testing.T) {
	const load = "01234567-0123-0123-0123-01234567"
	for _, record := range rows(
		`{"version":2}`, `{`,
		`{"version":1,"database":"db","table":"t","location":"s3://lake/copied"}`,
		`{"version":1,"database":"db","table":"other","location":"s3://lake/t"}`,
		`{"version":1,"database":"db","table":"t","location":"s3://lake/t","proposal":{"key":"metadata/00000-else.metadata.json"}}`,
	) {
		w := remote(t, target.RegisterGlue)
		w.put(leaseKey(load), []byte(record))
		w.put(dataFolder+load+"/00000.parquet", []byte("rows"))
		if got := w.recover(false); len(got.Warnings) != 1 || len(w.files()) != 2 {
			t.Errorf("%s: got %+v", record, got)
		}
	}
}
