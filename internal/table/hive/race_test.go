package hive

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

var (
	original    = []string{"p=x/sales.parquet=old x", "p=y/sales.parquet=old y", "p=z/sales.parquet=old z"}
	overwritten = []string{"p=w/sales.parquet=new w", "p=x/sales.parquet=new x", "p=y/sales.parquet=new y"}
)

func TestRacingAppendsAllLand(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		const racers = 8
		var group sync.WaitGroup
		var want []string
		var stages []*stage
		for i := range racers {
			want = append(want, fmt.Sprintf("p=x/sales-RUN.parquet=%d", i))
			stages = append(stages, w.staged(byP(target.Append, fmt.Sprintf("x:%d", i)).of(fmt.Sprintf("a bigint, p string, c%d int", i))))
		}
		for _, stage := range stages {
			group.Go(func() {
				if _, err := w.commit(stage); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		w.holds(want...)
		definition := w.found()
		if len(definition.Fields) != racers+2 {
			t.Errorf("the columns are %s", schema.Format(definition.Fields))
		}
	})
}

func TestASchemaThatChangedMeanwhile(t *testing.T) {
	for _, c := range []struct {
		format              writers.Format
		first, second, want string
	}{
		{writers.Parquet, "b int", "c int", "struct<a:bigint,b:int,c:int>"},
		{writers.Parquet, "s array<struct<x:int>>", "s array<struct<y:int,x:int>>", "struct<a:bigint,s:array<struct<x:int,y:int>>>"},
		{writers.Parquet, "b int KEYS ('b')", "b int KEYS ('B')", "struct<a:bigint,b:int>"},
		{writers.Parquet, "b int", "b string", ""},
		{writers.Parquet, "b decimal(5,2)", "b decimal(6,2)", ""},
		{writers.Parquet, "b_c int KEYS ('b-c')", "b_c int KEYS ('b c')", ""},
		{writers.Parquet, "b int KEYS ('b'), b_2 int KEYS ('B')", "b int KEYS ('B')", ""},
		{writers.ORC, "b int, c int", "b int", "struct<a:bigint,b:int,c:int>"},
		{writers.ORC, "b int", "b int, c int", "struct<a:bigint,b:int,c:int>"},
		{writers.ORC, "b int", "c int", ""},
		{writers.ORC, "s struct<x:int>", "s struct<y:int>", ""},
	} {
		t.Run(fmt.Sprint(c.format, " ", c.first, " then ", c.second), func(t *testing.T) {
			w := onAWS(t, fakeaws.Options{})
			w.loaded(job{mode: target.Error, format: c.format})
			second := w.staged(job{mode: target.Append, format: c.format, columns: "a bigint, " + c.second, files: []string{":2"}})
			w.loaded(job{mode: target.Append, format: c.format, columns: "a bigint, " + c.first, files: []string{":1"}})
			outcome, err := w.commit(second)
			name := "sales-RUN." + string(c.format)
			if c.want == "" {
				w.fails(err, fault.ErrConflict, "changed during the load")
				w.holds(name + "=1")
				return
			}
			w.must(err)
			w.same([]string{schema.StructOf(outcome.Definition.Fields...).String()}, c.want)
			w.holds(name+"=1", name+"=2")
		})
	}
}

func TestParquetReadByPositionIsNotMerged(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	w.theirs(func(t *glueTable) {
		t.StorageDescriptor.SerdeInfo.Parameters = map[string]string{"parquet.column.index.access": "true"}
	})
	second := w.staged(byP(target.Append, "x:2").of("a bigint, p string, c int"))
	w.loaded(byP(target.Append, "x:1").of("a bigint, p string, b int"))
	_, err := w.commit(second)
	w.fails(err, fault.ErrConflict, "by position")
}

// On S3 the loser's completion would report success and change nothing.
func TestALoadWhoseKeysWereTouchedFailsClean(t *testing.T) {
	for name, c := range map[string]struct {
		winner, loser job
		words         string
	}{
		"written": {byP(target.Overwrite, "x:won"), byP(target.Overwrite, "w:lost", "x:lost"), "p=x/sales.parquet"},
		"removed": {byP(target.Overwrite, "x:won"), byP(target.OverwritePartitions, "y:lost"), "p=y/sales.parquet"},
		"retyped": {byP(target.Overwrite, "x:won").of("a string, p string"), byP(target.Append, "y:lost"), "definition"},
	} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(t *testing.T, w *world) {
				w.loaded(byP(target.Error, "x:old", "y:old"))
				earlier := w.staged(c.loser)
				winner := w.staged(c.winner)
				later := w.staged(c.loser)
				_, err := w.commit(winner)
				w.must(err)
				for _, loser := range []*stage{earlier, later} {
					_, err = w.commit(loser)
					w.fails(err, fault.ErrConflict, c.words)
				}
				w.holds("p=x/sales.parquet=won")
			})
		})
	}
}

func TestLoadsOfDifferentKeysCommitInTurn(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		w.loaded(byP(target.Error, "x:old", "y:old"))
		for _, stage := range []*stage{
			w.staged(byP(target.Append, "x:replaced")), w.staged(byP(target.OverwritePartitions, "x:1")),
			w.staged(byP(target.OverwritePartitions, "y:2")), w.staged(byP(target.Append, "y:3")),
		} {
			_, err := w.commit(stage)
			w.must(err)
		}
		w.holds("p=x/sales.parquet=1", "p=y/sales-RUN.parquet=3", "p=y/sales.parquet=2")
	})
}

// meanwhile runs during just before the loader's first call of that kind takes effect.
func (w *world) meanwhile(operation, key string, during func()) {
	var done atomic.Bool
	w.fake.SetHook(func(c fakeaws.Call) fakeaws.Fault {
		if c.Client == "loader" && c.Operation == operation && strings.Contains(c.Key, key) && done.CompareAndSwap(false, true) {
			during()
		}
		return fakeaws.Fault{}
	})
	w.t.Cleanup(func() {
		if !done.Load() {
			w.t.Errorf("there was no %s of %q", operation, key)
		}
	})
}

func TestTheLoserOfTheDecidingWriteChecksAgain(t *testing.T) {
	for _, mode := range []target.Mode{target.Error, target.Ignore} {
		w := onAWS(t, fakeaws.Options{})
		w.meanwhile("PutObject", entrySuffix, func() { w.loaded(single(target.Error, "won").as("rival")) })
		outcome, err := w.load(single(mode, "lost"))
		if mode == target.Error {
			w.fails(err, fault.ErrExists, "exists")
		} else if err != nil || outcome.Skip != target.Ignored {
			t.Errorf("got %q, %v", outcome.Skip, err)
		}
		w.holds("sales.parquet=won")
	}
}

// The holder stalls with each of its requests on the way. Another load takes
// over, finishes for it and then overwrites; the request lands after all that.
func TestAHolderThatStallsAndWakes(t *testing.T) {
	s := scenario{before: []job{oldTable}, load: overwrite}
	next := byP(target.Overwrite, "x:next x", "z:next z").of("c int, p string").as("next")
	next.term = hasty
	clean := s.setUp(t)
	clean.loaded(s.load)
	calls := clean.fake.Calls()
	clean.loaded(next)
	for calls[0].Operation != "ListParts" {
		calls = calls[1:]
	}

	var names callNames
	for i, c := range calls {
		call := names.next(c)
		if !sampled(i) {
			continue
		}
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			w := s.setUp(t)
			holder := s.load
			holder.term = hasty
			stage := w.staged(holder)

			var seen callNames
			var stalled, partitionsOnTheWay atomic.Bool
			awake := make(chan struct{})
			decided := false
			var mu sync.Mutex
			w.fake.SetHook(func(c fakeaws.Call) fakeaws.Fault {
				if c.Client != "loader" {
					return fakeaws.Fault{}
				}
				mu.Lock()
				decided = decided || c.Operation == "ListParts"
				strikes := decided && seen.next(c) == call
				mu.Unlock()
				changesPartitions := strings.HasSuffix(c.Operation, "Partition") && !isRead(c.Operation)
				select {
				case <-awake:
				default:
					// A renewal stalls in the background, perhaps just after the lease was checked.
					if changesPartitions && (strikes || stalled.Load() && strings.Contains(call, statusSuffix)) {
						partitionsOnTheWay.Store(true)
					}
				}
				if strikes {
					stalled.Store(true)
					if _, err := w.load(next); err != nil {
						t.Error(err)
					}
					close(awake)
				} else if stalled.Load() {
					<-awake
				}
				return fakeaws.Fault{}
			})
			_, err := w.commit(stage)
			w.must(err)
			if !stalled.Load() {
				t.Fatal("the call was never made")
			}
			w.holds(clean.data()...)
			w.same([]string{w.objects()[definitionKey]}, clean.objects()[definitionKey])
			w.same(w.registered()[:1], clean.registered()[0])
			// Glue's partition calls take no condition, so one that is on its way does land.
			if !partitionsOnTheWay.Load() {
				w.same(w.registered(), clean.registered()...)
			}
		})
	}
}

func TestRecoveryCancelsASilentLoadBeforeItAborts(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		slow := w.staged(byP(target.Append, "x:1", "y:2"))
		if w.fake != nil {
			w.on("recoverer", "AbortMultipartUpload", "", fakeaws.Fault{Crash: true})
			_, err := w.recover(false)
			w.fails(err, nil, "abort")
		} else if report := w.recovered(); report.Cancelled != 1 || report.AbortedUploads != 2 {
			t.Errorf("report: %+v", report)
		}
		_, err := w.commit(slow)
		w.fails(err, fault.ErrConflict, "cancelled")
		w.holds()
	})
}

func TestRecoveryLeavesLiveLoadsAndOthersUploadsAlone(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		lively := byP(target.Overwrite, "x:1")
		lively.term = hasty
		live := w.staged(lively)
		inner := w.staged(single(target.Error, "2").with(func(r *target.Request) {
			r.Location, r.Register = r.Location+"inner"+r.Location[len(r.Location)-1:], target.RegisterNone
		}))
		// Recovery waits for a sign of life however long it takes.
		report, err := job{term: leaseTerm}.hive().Recover(t.Context(), w.request(job{client: "recoverer"}), false)
		if err != nil || report.Cancelled+report.AbortedUploads > 0 {
			t.Errorf("report: %+v, %v", report, err)
		}
		if open, err := inner.table.Objects.IsOpen(t.Context(), inner.load.files[0].Upload); !open {
			t.Errorf("the inner table's upload was aborted (%v)", err)
		}
		w.must(inner.Abort(t.Context()))
		_, err = w.commit(live)
		w.must(err)
		w.holds("p=x/sales.parquet=1")
	})
}
