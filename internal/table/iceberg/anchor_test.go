package iceberg

import (
	"fmt"
	"testing"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
)

func TestARollBackToTheAnchorStopsLoadsAndNamesTheWayBack(t *testing.T) {
	w := local(t)
	first := named(target.Append, "a")
	first.inputs = manyInputs("a")
	w.load(first)
	w.load(named(target.Append, "b"))
	var way string
	w.asAnEngine(func(table *metadata.Table) { way = fmt.Sprintf("make %d current again", *table.SnapshotID) })
	refused := func(words string) {
		t.Helper()
		for _, mode := range []target.Mode{target.Append, target.Overwrite} {
			_, err := w.try(t.Context(), named(mode, "c"))
			wantError(t, err, fault.ErrConfig, words)
		}
		_, err := w.format.Recover(t.Context(), w.request(job{mode: target.Append}), false)
		wantError(t, err, fault.ErrConfig, words)
	}
	w.rollTo(0)
	refused(way)
	w.asAnEngine(w.commitNothing)
	refused("must be written again; before any snapshot expires, " + way)

	w.rollTo(2)
	w.load(named(target.Append, "c"))
	w.hasIDs("abc")
	w.hasRows("1 eu a", "1 eu b", "1 eu c")
}
