package iceberg

import (
	"reflect"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
)

// undo takes an entry back, and checks that a dry run, which writes nothing, foretold the outcome.
func (w *world) undo(entry int64) target.Outcome {
	w.t.Helper()
	before := w.files()
	foretold := w.load(job{mode: target.Undo, undo: entry, change: readOnly})
	if !reflect.DeepEqual(before, w.files()) {
		w.t.Error("a dry run wrote")
	}
	outcome := w.load(job{mode: target.Undo, undo: entry})
	if !reflect.DeepEqual(foretold, outcome) {
		w.t.Errorf("a dry run gave %+v, and the undo %+v", foretold, outcome)
	}
	return outcome
}

func TestEveryChangeIsUndoneInTurn(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		jobs := []job{
			{mode: target.Upsert, rows: rows("1 eu old", "1 eu a", "2 eu b", "3 us c"), inputs: rows("a"), change: withID("a")},
			{mode: target.Upsert, rows: rows("1 eu x", "3 us y"), inputs: rows("b"), change: withID("b")},
			{mode: target.OverwritePartitions, rows: rows("4 eu d"), inputs: rows("c"), change: withID("c")},
			{mode: target.Overwrite, rows: rows("5 eu e"), extra: rows("x"), flat: true, inputs: rows("d"), change: withID("d")},
			{mode: target.Append, rows: rows("6 us f")},
		}
		var held, inputs [][]string
		var loads []target.Outcome
		for _, j := range jobs {
			held, inputs = append(held, w.view().rows()), append(inputs, w.inputs())
			loads = append(loads, w.load(j))
		}
		for i := len(jobs) - 1; i >= 0; i-- {
			outcome := w.undo(int64(i + 1))
			w.holds(held[i]...)
			w.hasInputs(inputs[i]...)
			w.hasIDs("abcd"[:i])
			if outcome.Removed.Files != len(loads[i].Files) || !reflect.DeepEqual(outcome.Definition, loads[max(i-1, 0)].Definition) {
				t.Errorf("the undo of entry %d gave %+v", i+1, outcome)
			}
			if skip := w.undo(int64(i + 1)).Skip; skip != target.AlreadyUndone {
				t.Errorf("a repeat gave %q", skip)
			}
		}
		w.load(jobs[0])
		w.holds(held[1]...)
	})
}

func TestAnOlderAppendIsUndoneAfterItsSnapshotHasExpired(t *testing.T) {
	w := local(t)
	w.load(job{mode: target.Append, rows: rows("1 eu a")})
	w.load(job{mode: target.Append, rows: rows("2 eu b", "3 eu c", "4 us d"), inputs: rows("b"), change: withID("b")})
	w.load(job{mode: target.Upsert, rows: rows("5 eu x")})
	w.asAnEngine(expireAll)
	if removed := w.undo(2).Removed; removed.Files != 2 || removed.Partitions != 2 {
		t.Errorf("got %+v", removed)
	}
	w.hasRows("1 eu a", "5 eu x")
	w.hasIDs("")

	// An engine takes the undo back.
	w.rollTo(3)
	w.hasIDs("b")
	w.hasInputs("b")
}

func TestWhatCannotBeUndoneIsRefusedWithTheReason(t *testing.T) {
	upsert := job{mode: target.Upsert, rows: rows("1 eu x")}
	for words, c := range map[string]struct {
		entry int64
		then  func(*world)
	}{
		"1 of its 2 files have since been rewritten": {1, func(*world) {}},
		"have since been updated or deleted": {3, func(w *world) {
			w.load(job{mode: target.Append, rows: rows("3 eu c", "4 eu d")})
			w.load(job{mode: target.Upsert, rows: rows("4 eu x")})
		}},
		"has no entry 9":             {9, func(*world) {}},
		"not recorded":               {0, func(*world) {}},
		"such as entry 3 (append)":   {2, func(w *world) { w.load(job{mode: target.Append, rows: rows("3 eu c")}) }},
		"from before it has expired": {2, func(w *world) { w.asAnEngine(expireAll) }},
		"itself an undo":             {3, func(w *world) { w.undo(2) }},
		"another tool has since changed": {2, func(w *world) {
			w.asAnEngine(func(table *metadata.Table) {
				w.commitNothing(table)
				table.Current().ManifestList = table.Snapshots[0].ManifestList
			})
		}},
	} {
		w := local(t)
		w.load(job{mode: target.Append, rows: rows("1 eu a", "2 us b")})
		w.load(upsert)
		c.then(w)
		before := w.files()
		_, err := w.try(t.Context(), job{mode: target.Undo, undo: c.entry})
		wantError(t, err, fault.ErrConfig, words)
		if !reflect.DeepEqual(before, w.files()) {
			t.Errorf("%s: the refusal wrote", words)
		}
	}
	_, err := local(t).try(t.Context(), job{mode: target.Undo, undo: 1})
	wantError(t, err, fault.ErrConfig, "nothing to undo")
}

func TestARepeatFinishesAnUndoThatDied(t *testing.T) {
	w := remote(t, target.RegisterGlue)
	w.load(named(target.Append, "a"))
	w.load(named(target.Overwrite, "b"))
	undo := job{mode: target.Undo, undo: 2}
	w.dieAtSwap(undo, false)
	w.format.LeaseTerm = 50 * time.Millisecond
	if skip := w.load(undo).Skip; skip != target.AlreadyUndone {
		t.Errorf("got %q", skip)
	}
	w.holds("1 eu a")
}
