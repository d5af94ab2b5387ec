package iceberg

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/journal"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

func readOnly(r *target.Request) { r.ReadOnly = true }

func (w *world) journal() target.Journal {
	w.t.Helper()
	return must(w.format.Open(w.t.Context(), w.request(job{mode: target.Ignore, change: readOnly})))(w.t).State().Journal
}

func (w *world) inputs() (paths []string) {
	w.t.Helper()
	for input, err := range w.journal().Inputs(w.t.Context(), 0) {
		paths = append(paths, must(input, err)(w.t).Path)
	}
	return paths
}

func (w *world) hasInputs(want ...string) {
	w.t.Helper()
	if got := w.inputs(); !slices.Equal(got, want) {
		w.t.Errorf("the loaded inputs are %.300s, want %.300s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (w *world) hasRows(want ...string) {
	w.t.Helper()
	if got := w.view().rows(); !slices.Equal(got, want) {
		w.t.Errorf("the table holds %q, want %q", got, want)
	}
}

// hasIDs checks which of the ids a, b, c and d count as loaded.
func (w *world) hasIDs(want string) {
	w.t.Helper()
	got := ""
	for _, id := range rows("a", "b", "c", "d") {
		request := w.request(job{mode: target.Append, change: readOnly})
		request.LoadID = id
		if must(w.format.Open(w.t.Context(), request))(w.t).State().Skip == target.AlreadyLoaded {
			got += id
		}
	}
	if got != want {
		w.t.Errorf("the ids %q count as loaded, want %q", got, want)
	}
}

func (w *world) hasEntries(want ...string) {
	w.t.Helper()
	var got []string
	for entry, err := range w.journal().Entries(w.t.Context()) {
		e := must(entry, err)(w.t)
		got = append(got, fmt.Sprintf("%d %s %q rows=%d undone=%t", e.Number, e.Mode, e.LoadID, e.Rows, e.Undone))
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("the entries are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func (w *world) isUnrecorded(want bool) {
	w.t.Helper()
	if got, _, err := w.journal().Unrecorded(w.t.Context()); got != want || err != nil {
		w.t.Errorf("unrecorded is %t, %v", got, err)
	}
}

// manyInputs returns more paths than a journal's root holds.
func manyInputs(folder string) (paths []string) {
	for i := range 300 {
		paths = append(paths, fmt.Sprintf("/in/%s/%03d", folder, i))
	}
	return paths
}

// named is a load of one row, whose id, value and input are all the name.
func named(mode target.Mode, name string) job {
	return job{mode: mode, rows: rows("1 eu " + name), inputs: rows(name), change: withID(name)}
}

// asAnEngine changes the table's metadata as another writer would.
func (w *world) asAnEngine(edit func(*metadata.Table)) {
	w.t.Helper()
	w.editMetadata(func(text string) string {
		table := must(metadata.Parse([]byte(text)))(w.t)
		edit(table)
		return string(must(table.Marshal())(w.t))
	})
}

func (w *world) setProperty(name, value string) {
	w.asAnEngine(func(table *metadata.Table) { table.Properties[name] = value })
}

// rollTo makes the snapshot with that sequence number current.
func (w *world) rollTo(sequence int64) {
	w.asAnEngine(func(table *metadata.Table) {
		id := table.Snapshots[slices.IndexFunc(table.Snapshots, func(s metadata.Snapshot) bool { return s.SequenceNumber == sequence })].ID
		main := table.Refs["main"]
		main.SnapshotID = id
		table.SnapshotID, table.Refs["main"] = &id, main
	})
}

// commitNothing adds another engine's snapshot of the same files. Its list is a copy, under a name of the engine's.
func (w *world) commitNothing(table *metadata.Table) {
	current, id := table.Current(), rand.Int64()
	summary := maps.Clone(current.Summary)
	maps.DeleteFunc(summary, func(name, _ string) bool { return !strings.HasPrefix(name, "total-") })
	summary["operation"] = "replace"
	key := fmt.Sprintf("metadata/snap-%d-1-engine.avro", id)
	w.put(key, w.files()[current.ManifestList])
	table.Commit(id, table.Location+"/"+key, summary)
}

func expireAll(table *metadata.Table) { table.Expire(func(metadata.Snapshot) bool { return true }) }

// forgetJournal leaves the table as a release without a journal would have.
func forgetJournal(table *metadata.Table) {
	for _, name := range rows(journalProperty, lineageProperty, namesProperty) {
		delete(table.Properties, name)
	}
}

func TestTheRecordFollowsARollBackAndARollForward(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		w.load(named(target.Append, "a"))
		w.load(named(target.Append, "b"))
		w.load(named(target.Overwrite, "c"))
		w.hasInputs("c")
		w.hasIDs("abc")
		w.rollTo(1)
		w.hasInputs("a")
		w.hasIDs("a")
		w.load(named(target.Append, "d"))
		w.hasInputs("a", "d")
		w.hasEntries(`4 append "d" rows=1 undone=false`, `3 overwrite "c" rows=1 undone=true`, `2 append "b" rows=1 undone=true`, `1 append "a" rows=1 undone=false`)

		// Nothing but the stored lineage is left to say that the second load led to the third.
		w.rollTo(3)
		w.asAnEngine(expireAll)
		w.hasInputs("c")
		w.hasIDs("abc")
		w.load(named(target.Append, "d"))
		w.hasInputs("c", "d")
		w.hasRows("1 eu c", "1 eu d")
	})
}

func TestARollBackIsFoundBehindAnEnginesCommitAndExpiry(t *testing.T) {
	w := local(t)
	w.load(named(target.Append, "a"))
	w.load(named(target.Append, "b"))
	w.rollTo(1)
	w.asAnEngine(func(table *metadata.Table) { w.commitNothing(table); expireAll(table) })
	w.hasIDs("a")
	w.load(named(target.Append, "c"))
	w.hasEntries(`4 append "c" rows=1 undone=false`, `0 replace "" rows=0 undone=false`, `2 append "b" rows=1 undone=true`, `1 append "a" rows=1 undone=false`)

	// A parent that is unknown, or that expiry erased, is no roll-back.
	w.asAnEngine(func(table *metadata.Table) {
		w.commitNothing(table)
		w.commitNothing(table)
		expireAll(table)
		table.Current().ParentID = nil
	})
	w.hasIDs("ac")
	w.hasInputs("a", "c")
}

func TestAnEarlierReleasesLoadsAreImported(t *testing.T) {
	w := local(t)
	w.load(named(target.Append, "a"))
	w.load(named(target.Append, "b"))
	w.asAnEngine(forgetJournal)
	w.isUnrecorded(true)
	w.hasIDs("ab")
	w.load(job{mode: target.Append})
	w.wantNamesVersion(2)
	w.hasEntries(`3 append "" rows=0 undone=false`, `0 append "b" rows=1 undone=false`, `0 append "a" rows=1 undone=false`)
	w.rollTo(1)
	w.asAnEngine(expireAll)
	w.hasIDs("a")
	w.isUnrecorded(true)
	w.load(named(target.Overwrite, "c"))
	w.isUnrecorded(false)
	w.undo(4)
	w.isUnrecorded(true)
}

func TestOnlyIDsAndInputsShutOutAnEarlierRelease(t *testing.T) {
	for _, j := range []job{{mode: target.Append, inputs: rows("a")}, {mode: target.Append, change: withID("a")}} {
		w := local(t)
		w.load(job{mode: target.Append, rows: rows("1 eu a")})
		w.isUnrecorded(false)
		w.wantNamesVersion(1)
		w.load(j)
		w.load(job{mode: target.Overwrite})
		w.wantNamesVersion(2)
	}
}

func TestAnEntrySaysHowTheDefinitionChanged(t *testing.T) {
	w := local(t)
	w.load(job{mode: target.Append})
	w.load(job{mode: target.Append, rows: rows("1 eu a", "2 us b"), extra: rows("x"), inputs: rows("a")})
	for entry, err := range w.journal().Entries(t.Context()) {
		want := []target.Difference{{What: "column", Path: "x", To: "string"}}
		if err != nil || !slices.Equal(entry.Changes, want) || entry.Files != 2 || entry.Inputs != 1 {
			t.Errorf("got %+v, %v", entry, err)
		}
		break
	}
}

func TestAnInputThatIsTakenDuringTheLoadIsAConflict(t *testing.T) {
	for name, rival := range map[string]func(*world){
		"a load":      func(w *world) { w.load(job{mode: target.Append, inputs: rows("a")}) },
		"an undo":     func(w *world) { w.load(job{mode: target.Undo, undo: 2}) },
		"a roll-back": func(w *world) { w.rollTo(1) },
	} {
		t.Run(name, func(t *testing.T) {
			w := local(t)
			w.format.LeaseTerm = time.Hour
			w.load(named(target.Append, "a"))
			w.load(named(target.Overwrite, "b"))
			stage := w.staged(job{mode: target.Append, rows: rows("2 eu a"), inputs: rows("a"), onlyNew: true})
			rival(w)
			_, err := stage.commit(t.Context())
			wantError(t, err, target.ErrInputsTaken, `"a"`)
			wantError(t, err, fault.ErrConflict, "")
			if v := w.view(); len(v.rows()) != 1 || len(v.strays()) > 0 {
				t.Errorf("got %q, and strays %q", v.rows(), v.strays())
			}
		})
	}
}

func TestTheRecordSurvivesTheRemovalOfEveryFileThatNoSnapshotNames(t *testing.T) {
	t.Parallel()
	w := local(t)
	var want []string
	for i := range 20 {
		j := named(target.Append, string(rune('a'+i)))
		j.inputs = manyInputs(j.inputs[0])[:1+i%2*200]
		want = append(want, j.inputs...)
		w.load(j)
	}
	w.asAnEngine(expireAll)
	strays := w.view().strays()
	for _, url := range strays {
		if err := os.Remove(url); err != nil {
			t.Fatal(err)
		}
	}
	if len(strays) < 19 || len(w.segments()) < 2 {
		t.Fatalf("removed %q, and left %q", strays, w.segments())
	}
	w.hasInputs(want...)
	w.hasIDs("abcd")
}

func (w *world) segments() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.files())), func(url string) bool { return !strings.Contains(url, journal.Folder) })
}

func TestADamagedRecordStopsLoadsUntilItIsGivenUp(t *testing.T) {
	without := func(name string) func(*world) {
		return func(w *world) { w.asAnEngine(func(table *metadata.Table) { delete(table.Properties, name) }) }
	}
	for name, damage := range map[string]func(*world){
		"no root":     without(journalProperty),
		"no lineage":  without(lineageProperty),
		"a bad root":  func(w *world) { w.setProperty(journalProperty, "{") },
		"bad segment": func(w *world) { w.put(journal.Folder+path.Base(w.segments()[0]), []byte("x")) },
	} {
		t.Run(name, func(t *testing.T) {
			w := local(t)
			w.load(job{mode: target.Append, rows: rows("1 eu a"), inputs: manyInputs("a"), change: withID("a")})
			damage(w)
			next := job{mode: target.Append, rows: rows("2 eu b"), inputs: manyInputs("b")}
			_, err := w.try(t.Context(), next)
			wantError(t, err, site.ErrDamaged, "recover --abandon")
			if got := w.recover(true); got.Abandoned != 1 || len(got.Warnings) != 1 {
				t.Errorf("got %+v", got)
			}
			w.isUnrecorded(true)
			w.hasIDs("a")
			w.load(next)
			w.holds("1 eu a", "2 eu b")
		})
	}
}

func TestTheRecordMovesWithItsTable(t *testing.T) {
	w := remote(t, target.RegisterGlue)
	for _, name := range rows("a", "b") {
		j := named(target.Append, name)
		j.change = func(r *target.Request) { r.LoadID, r.Label = name, strings.Repeat("long", 900) }
		w.load(j)
	}
	old := w.segments()
	w.location = strings.Replace(w.location, "/t/", "/moved/", 1)
	w.load(job{mode: target.Overwrite, change: forced})
	for _, url := range old {
		w.fake.DeleteObject(fakeaws.Bucket, "t/"+journal.Folder+path.Base(url))
	}
	if len(old) == 0 {
		t.Error("there was no segment to move")
	}
	w.hasIDs("ab")
	_, err := w.try(t.Context(), job{mode: target.Undo, undo: 3})
	wantError(t, err, fault.ErrConfig, "it moved the table")
}

func TestTheCommonAncestorIsTheOldestSnapshotUnlessALineGoesAroundIt(t *testing.T) {
	table := &metadata.Table{LastSequenceNumber: 7, Snapshots: []metadata.Snapshot{
		{Summary: map[string]string{anchorEntry: "x"}}, {SequenceNumber: 4}, {SequenceNumber: 6}, {SequenceNumber: 7},
	}}
	for parent, want := range map[int64]int64{4: 4, 3: 0} {
		if got := (lineage{Parents: map[int64]int64{4: 1, 6: parent}}).commonAncestor(table); got != want {
			t.Errorf("with the parent %d: got %d, want %d", parent, got, want)
		}
	}
}
