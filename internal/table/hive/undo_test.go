package hive

import (
	"fmt"
	"os"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
)

func undoing(entry int64) job { return job{mode: target.Undo, undoes: entry} }

func TestAnUndoFreesTheIDAndTheInputs(t *testing.T) {
	everywhere(t, func(_ *testing.T, w *world) {
		w.loaded(byP(target.Error, "x:old").reading("/a"))
		bad := byP(target.Append, "x:bad", "y:bad").of("a bigint, p string, b string").with(withID("n")).reading("/b")
		w.loaded(bad)
		w.loaded(byP(target.Append, "z:later").of(bad.columns).reading("/c"))
		before := w.objects()
		dry := w.loaded(undoing(2).with(readOnly))
		w.same([]string{fmt.Sprint(dry.Removed), fmt.Sprint(w.objects())}, "{2 6 2}", fmt.Sprint(before))

		outcome := w.loaded(undoing(2).with(withID("n")))
		w.same([]string{fmt.Sprint(outcome.Removed, len(outcome.Definition.Fields), len(outcome.Former.Fields)), outcome.DDL}, "{2 6 2} 3 3", dry.DDL)
		w.holds("p=x/sales.parquet=old", "p=z/sales-RUN.parquet=later")
		if w.fake != nil {
			const storage = "(a bigint, b string) ParquetHiveSerDe s3://lake/sales"
			w.same(w.registered()[1:], "x "+storage+"/p=x", "z "+storage+"/p=z")
		}
		w.same(w.recorded(), "4 undo: 0 files, 0 inputs", "3 append: 1 files, 1 inputs", "2 append: 2 files, 1 inputs, b string, undone",
			"1 error: 1 files, 1 inputs", "/a /c")

		w.same([]string{string(w.loaded(bad).Skip), string(w.loaded(undoing(2)).Skip), string(w.loaded(bad).Skip)}, "", "already-undone", "already-loaded")
	})
}

func TestUndoingTheLoadThatCreatedTheTable(t *testing.T) {
	for _, mode := range []target.Mode{target.Error, target.Overwrite} {
		everywhere(t, func(_ *testing.T, w *world) {
			w.loaded(single(mode, "1").reading("/a"))
			w.loaded(undoing(1))
			w.holds()
			w.same([]string{string(w.loaded(undoing(1)).Skip), w.recorded()[2], w.found().Fields[0].Name}, "already-undone", "", "a")
		})
	}
}

func TestWhatCannotBeUndone(t *testing.T) {
	everywhere(t, func(_ *testing.T, w *world) {
		_, err := w.load(undoing(1))
		w.fails(err, fault.ErrConfig, "no table")
		w.loaded(byP(target.Error, "x:same"))
		w.loaded(byP(target.Append, "y:gone"))
		w.loaded(byP(target.Overwrite, "x:same"))
		w.loaded(byP(target.OverwritePartitions, "z:new"))
		w.loaded(byP(target.Append, "z:bad"))
		w.loaded(undoing(5))
		for entry, reason := range []string{
			"no such change", "rewritten or removed", "rewritten or removed", "the overwrite did", "the overwrite-partitions did", "", "an undo", "no such change",
		} {
			for _, tweak := range []func(*target.Request){readOnly, force} {
				if _, err := w.load(undoing(int64(entry)).with(tweak)); reason != "" {
					w.fails(err, fault.ErrConfig, reason)
				}
			}
		}
		w.holds("p=x/sales.parquet=same", "p=z/sales.parquet=new")
	})
}

func TestAnAppendIsUndoneWholeOrNotAtAll(t *testing.T) {
	w := onDisk(t)
	w.must(os.Remove(w.loaded(byP(target.Append, "x:1", "y:2")).Files[0]))
	_, err := w.load(undoing(1))
	w.fails(err, fault.ErrConfig, "p=x")
	w.holds("p=y/sales-RUN.parquet=2")
}

func TestAnUndoThatAnotherHasDone(t *testing.T) {
	for name, first := range map[string]func(w *world){
		"and died": func(w *world) {
			w.on("first", "PutObject", statusSuffix, fakeaws.Fault{Crash: true})
			_, err := w.load(undoing(2).as("first"))
			w.fails(err, fault.ErrPending, "recover")
		},
		"meanwhile": func(w *world) { w.meanwhile("PutObject", entrySuffix, func() { w.loaded(undoing(2).as("first")) }) },
	} {
		t.Run(name, func(t *testing.T) {
			w := onAWS(t, fakeaws.Options{})
			w.loaded(single(target.Error, "1"))
			w.loaded(single(target.Append, "2"))
			first(w)
			second := undoing(2)
			second.term = hasty
			w.same([]string{string(w.loaded(second).Skip)}, "already-undone")
			w.holds("sales.parquet=1")
		})
	}
}
