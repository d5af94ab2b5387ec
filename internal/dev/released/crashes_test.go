package released

import (
	"slices"
	"testing"
)

const laterRow = `{"id":10,"p":"x"}`

func TestHalfPublishedOverwriteIsFinished(t *testing.T) {
	t.Parallel()
	expectLanded := func(w *world, rows ...string) {
		w.t.Helper()
		equal(w.t, "a repeat", w.load("--if-exists append --load-id second", newRows...).Status, "already-loaded")
		w.expectRows(rows...)
		w.expectDescription("", "id bigint, v string, p string")
		w.expectNothingUnfinished()
	}
	t.Run("by recover", func(t *testing.T) {
		t.Parallel()
		w := restore(t, "hive-exit-5")
		equal(t, "finished loads", w.recover("").Finished, 1)
		expectLanded(w, newRows...)
	})
	t.Run("by the next load", func(t *testing.T) {
		t.Parallel()
		w := restore(t, "hive-exit-5")
		w.load("--if-exists append", laterRow)
		expectLanded(w, append(slices.Clone(newRows), laterRow)...)
	})
	t.Run("after a kill", func(t *testing.T) {
		if testing.Short() {
			t.Skip("an entry's lease is watched for its whole term, however old it is")
		}
		t.Parallel()
		w := restore(t, "hive-killed-while-replacing")
		equal(t, "open uploads that were left", len(w.fake.Uploads()), 1)
		equal(t, "finished loads", w.recover("").Finished, 1)
		expectLanded(w, newRows...)
	})
}

func TestHiveLoadKilledBeforeItDecidedCanRunAgain(t *testing.T) {
	t.Parallel()
	w := restore(t, "hive-heartbeat")
	equal(t, "heartbeats that were left", w.count("_athenaload/_loads/"), 1)
	equal(t, "open uploads that were left", len(w.fake.Uploads()), len(newRows))
	equal(t, "the second try", w.load("--if-exists append --load-id second", newRows...).Status, "loaded")
	w.expectRows(slices.Concat(oldRows, newRows)...)
	w.expectNothingUnfinished()
}

func TestIcebergLeaseWithoutAProposalIsCancelled(t *testing.T) {
	t.Parallel()
	w := restore(t, "iceberg-lease")
	equal(t, "data files that were left", w.count(".parquet"), 2)
	equal(t, "cancelled loads", w.recover("--table-format iceberg").Cancelled, 1)
	equal(t, "data files", w.count(".parquet"), 1)
	w.expectRows(oldRows...)
	w.expectNothingUnfinished()

	equal(t, "the second try", w.load("--table-format iceberg --if-exists append --load-id second", newRows...).Status, "loaded")
	w.expectRows(slices.Concat(oldRows, newRows)...)
}

func TestIcebergProposalIsCommitted(t *testing.T) {
	t.Parallel()
	for name, finish := range map[string]func(w *world){
		"by recover":   func(w *world) { equal(w.t, "finished loads", w.recover("--table-format iceberg").Finished, 1) },
		"by its retry": func(*world) {},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := restore(t, "iceberg-proposal")
			w.expectRows(oldRows...)
			finish(w)
			equal(t, "a repeat", w.load("--table-format iceberg --if-exists append --load-id second", newRows...).Status, "already-loaded")
			w.expectRows(slices.Concat(oldRows, newRows)...)
			w.expectNothingUnfinished()
		})
	}
}
