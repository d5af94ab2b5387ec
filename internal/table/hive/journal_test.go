package hive

import (
	"crypto/md5"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/journal"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

func readOnly(r *target.Request) { r.ReadOnly = true }

// reading makes the job a load of these inputs, which must be in order.
func (j job) reading(paths ...string) job {
	j.inputs = func(yield func(target.Input, error) bool) {
		for _, path := range paths {
			if !yield(target.Input{Path: path, Digest: md5.Sum([]byte(path))}, nil) {
				return
			}
		}
	}
	return j
}

// manyPaths returns more than the journal's root holds.
func manyPaths(stem string) (paths []string) {
	for n := range 200 {
		paths = append(paths, fmt.Sprintf("%s%03d", stem, n))
	}
	return paths
}

func (w *world) journal() target.Journal {
	w.t.Helper()
	j := job{client: "reader", mode: target.Append, tweak: func(r *target.Request) { r.ReadOnly, r.Force = true, true }}
	table, err := j.hive().Open(w.t.Context(), w.request(j))
	w.must(err)
	return table.State().Journal
}

// recorded lists the journal: its entries, the inputs that count, and whether rows are unrecorded.
func (w *world) recorded() []string {
	w.t.Helper()
	var lines, paths []string
	j, ctx := w.journal(), w.t.Context()
	for e, err := range j.Entries(ctx) {
		w.must(err)
		line := fmt.Sprintf("%d %s: %d files, %d inputs", e.Number, e.Mode, e.Files, e.Inputs)
		for _, change := range e.Changes {
			line += ", " + change.Path + " " + change.To
		}
		if e.Undone {
			line += ", undone"
		}
		lines = append(lines, line)
	}
	for input, err := range j.Inputs(ctx, 0) {
		w.must(err)
		paths = append(paths, input.Path)
	}
	unrecorded, _, err := j.Unrecorded(ctx)
	w.must(err)
	if unrecorded {
		paths = append(paths, "and unrecorded rows")
	}
	return append(lines, strings.Join(paths, " "))
}

// isSegmentInUse reports whether the root in the stored definition's log entry names the key.
func isSegmentInUse(objects map[string]string, key string) bool {
	var stored definitionRecord
	if !strings.HasPrefix(key, journal.Folder) || json.Unmarshal([]byte(objects[definitionKey]), &stored) != nil {
		return false
	}
	h, err := decodeHeader("", []byte(objects[entryKey(stored.Journal)]))
	return err == nil && strings.Contains(string(h.Journal), strings.TrimPrefix(key, journal.Folder))
}

// asFirstRelease rewrites the newest entry, and the definition, as the first release wrote them.
func (w *world) asFirstRelease(number int64) {
	w.t.Helper()
	e, err := decodeEntry("", []byte(w.objects()[entryKey(number)]))
	w.must(err)
	e.Journal, e.Prior, e.Creates = nil, nil, false
	data, err := e.encode()
	w.must(err)
	w.put(entryKey(number), string(data))
	data, err = json.Marshal(definitionRecord{Versioned: firstVersion, Database: e.Database, Table: e.Table, Definition: e.Definition})
	w.must(err)
	w.put(definitionKey, string(data))
}

func TestTheJournalFollowsTheRows(t *testing.T) {
	everywhere(t, func(_ *testing.T, w *world) {
		w.same(w.recorded(), "")
		w.loaded(single(target.Error, "1"))
		first := w.objects()[definitionKey][:13]
		w.loaded(single(target.Append, "2").of("a bigint, b string").reading("/b", "/c"))
		w.loaded(single(target.Append, "3").of("a bigint, b string").reading("/a"))
		w.same([]string{first, w.objects()[definitionKey][:13]}, `{"version":1,`, `{"version":2,`)
		before := []string{"3 append: 1 files, 1 inputs", "2 append: 1 files, 2 inputs, b string", "1 error: 1 files, 0 inputs"}
		w.same(w.recorded(), append(before, "/a /b /c")...)
		w.loaded(single(target.Overwrite, "4").of("a bigint, b string").reading("/d"))
		w.same(w.recorded(), slices.Concat([]string{"4 overwrite: 1 files, 1 inputs"}, before, []string{"/d"})...)
	})
}

func TestOfRacingLoadsOnlyOneTakesAnInput(t *testing.T) {
	everywhere(t, func(_ *testing.T, w *world) {
		commit := func(s *stage) error {
			change := changeOf(s)
			change.Conditions.NewInputs = new(s.table.state.Journal.Newest())
			_, err := s.Commit(w.t.Context(), change)
			return err
		}
		same, other := w.staged(single(target.Append, "same").reading("/a", "/b")), w.staged(single(target.Append, "other").reading("/c"))
		w.loaded(single(target.Append, "first").reading("/b"))
		w.fails(commit(same), target.ErrInputsTaken, `"/b"`)
		w.must(commit(other))
		w.holds("sales-RUN.parquet=first", "sales-RUN.parquet=other")
		w.same(w.recorded()[2:], "/b /c")
	})
}

func TestATableThatIsGoneTakesItsJournalAlong(t *testing.T) {
	w := onDisk(t)
	w.must(os.Remove(w.loaded(single(target.Error, "1").reading("/a")).Files[0]))
	w.loaded(single(target.Error, "2").reading("/b"))
	w.same(w.recorded()[2:], "/b")
}

func TestAnotherToolsRowsAreUnrecorded(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	w.theirs(asIs)
	for key := range w.objects() {
		w.fake.DeleteObject(fakeaws.Bucket, prefix+key)
	}
	w.same(w.recorded(), "")
	w.put("p=x/theirs.parquet", "theirs")
	w.same(w.recorded(), "and unrecorded rows")

	staged, since := w.staged(byP(target.Append, "y:ours").reading("/a")), time.Unix(1e9, 0).UTC()
	change := changeOf(staged)
	change.Notes.Since = since
	_, err := staged.Commit(t.Context(), change)
	w.must(err)
	w.loaded(byP(target.Append))
	if unrecorded, got, err := w.journal().Unrecorded(t.Context()); !unrecorded || !got.Equal(since) {
		t.Errorf("unrecorded is %t since %v (%v)", unrecorded, got, err)
	}
	w.loaded(byP(target.Overwrite, "x:new").with(force).reading("/b"))
	w.same(w.recorded()[3:], "/b")
}

func TestLoadsOfTheFirstReleaseAreListedAndCanBeUndone(t *testing.T) {
	everywhere(t, func(_ *testing.T, w *world) {
		w.loaded(single(target.Error, "1"))
		w.loaded(single(target.Append, "2").with(withID("n")))
		w.asFirstRelease(2)
		w.same(w.recorded(), "2 append: 1 files, 0 inputs", "1 error: 1 files, 0 inputs", "and unrecorded rows")
		w.loaded(undoing(2))
		w.loaded(single(target.Append, "again").with(withID("n")).reading("/a"))
		w.holds("sales-RUN.parquet=again", "sales.parquet=1")
		w.same(w.recorded(), "4 append: 1 files, 1 inputs", "3 undo: 0 files, 0 inputs", "2 append: 1 files, 0 inputs, undone",
			"1 error: 1 files, 0 inputs", "/a and unrecorded rows")
	})
}

func TestAnAbandonedLoadLeavesRowsUnrecorded(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	w.loaded(oldTable.reading("/a"))
	w.on("loader", "CompleteMultipartUpload", "p=y", fakeaws.Fault{Crash: true})
	_, err := w.load(overwrite.reading("/b"))
	w.fails(err, fault.ErrPending, "recover")
	w.same(w.recorded(), "1 error: 3 files, 1 inputs", "/a")
	w.fake.ExpireUploads(prefix + "p=y")
	_, err = w.recover(true)
	w.must(err)
	w.same(w.recorded(), "1 error: 3 files, 1 inputs", "/a and unrecorded rows")
}

func TestALostRecordStopsLoadsUntilItIsLetGo(t *testing.T) {
	for name, lose := range map[string]func(key string) bool{
		"the log":          func(key string) bool { return strings.HasPrefix(key, logFolder) },
		"the newest entry": func(key string) bool { return key == entryKey(2) },
		"and its status":   func(key string) bool { return key == entryKey(2) || key == statusKey(2) },
		"a segment":        func(key string) bool { return strings.HasPrefix(key, journal.Folder) },
	} {
		t.Run(name, func(t *testing.T) {
			w := onDisk(t)
			w.loaded(single(target.Error, "1").reading(manyPaths("/a")...))
			w.loaded(single(target.Append, "2").reading("/b"))
			for key := range w.objects() {
				if lose(key) {
					w.must(os.Remove(w.location + key))
				}
			}
			next := single(target.Append, "3").reading(manyPaths("/c")...)
			_, err := w.load(next)
			w.fails(err, site.ErrDamaged, "recover --abandon")
			report, err := w.recover(true)
			w.must(err)
			if report.Abandoned != 1 {
				t.Errorf("recovery reports %+v", report)
			}
			w.loaded(next)
			w.recovered()
			w.same(w.data(), "sales-RUN.parquet=2", "sales-RUN.parquet=3", "sales.parquet=1")
			if lines := w.recorded(); !strings.HasSuffix(lines[len(lines)-1], "/c199 and unrecorded rows") {
				t.Errorf("the journal is %q", lines)
			}
		})
	}
}

func TestFindingTheRootCostsTheSameAfterFailedLoads(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	w.loaded(single(target.Error, "1").reading("/a"))
	w.on("loader", "CompleteMultipartUpload", "", fakeaws.Fault{Fail: fakeaws.Denied})
	var calls []int
	for range 4 {
		_, err := w.load(single(target.Append, "2").reading("/b"))
		w.fails(err, nil, "rolled back")
		j := job{mode: target.Append}
		_, err = j.hive().Fence(t.Context(), w.request(j), target.Job{Run: newRun()})
		w.must(err)
		w.fake.ResetCalls()
		w.same(w.recorded(), "1 error: 1 files, 1 inputs", "/a")
		calls = append(calls, len(w.fake.Calls()))
	}
	if calls[3] != calls[0] {
		t.Errorf("reading the journal took these numbers of requests: %v", calls)
	}
}

func TestRequestsPerAppendDoNotGrow(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	var calls [3]int
	for n := range 300 {
		w.fake.ResetCalls()
		paths := manyPaths(fmt.Sprintf("/%03d/", n))[:10]
		w.loaded(single(target.Append, "more").with(viaGlue).reading(paths...))
		calls[n/100] += len(w.fake.Calls())
	}
	t.Logf("requests per hundred appends: %v", calls)
	if calls[2] > calls[0]+calls[0]/50 {
		t.Errorf("each hundred appends took these numbers of requests: %v", calls)
	}
	if lines, litter := w.recorded(), w.litter(); len(lines) != 301 || len(strings.Fields(lines[300])) != 3000 || len(litter) > 0 {
		t.Errorf("the journal has %d entries, and %q are left", len(lines)-1, litter)
	}
}

func TestRecoveryAbortsOnlyADeadLoadsHalfWrittenSegment(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	w.loaded(single(target.Error, "1"))
	s, err := site.Open(w.request(job{}))
	w.must(err)
	for _, name := range []string{"_1-aaaaaaaaaa.inputs", "_2-aaaaaaaaaa.inputs"} {
		upload, err := s.Objects.Stage(t.Context(), journal.Folder+name, nil)
		w.must(err)
		_, err = upload.Finish()
		w.must(err)
	}
	w.recovered()
	w.same(w.litter(), "upload of "+prefix+journal.Folder+"_2-aaaaaaaaaa.inputs")
}
