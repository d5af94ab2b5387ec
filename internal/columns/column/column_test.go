package column_test

import (
	"slices"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/dev/columntest"
)

// Any series of operations on a batch does to its rows what the same series does to a list.
func TestOperationsMatchThoseOnAList(t *testing.T) {
	for seed := range 120 {
		r := columntest.Rand(seed)
		fields := columntest.Fields(r, 3)
		render := func(b *column.Batch) []string {
			return columntest.Render(fields, []*column.Batch{b}, time.Microsecond)
		}
		var taker column.Taker
		var want []string
		batch := column.NewBatch(fields)
		for step, from := range columntest.Batches(r, fields, r.IntN(200), 64, 0, 1, 128, r.IntN(70), r.IntN(200), 63) {
			rows, operation := render(from), r.IntN(4)
			switch operation {
			case 0:
				var chosen []uint32
				share := r.Float64()
				for i, row := range rows {
					if r.Float64() < share {
						chosen, want = append(chosen, uint32(i)), append(want, row)
					}
				}
				taker.Take(batch, from, chosen)
			case 1:
				end := r.IntN(len(rows) + 1)
				start := r.IntN(end + 1)
				taker.TakeRange(batch, from, start, end)
				want = append(want, rows[start:end]...)
			case 2:
				if rest := batch.Unpack(append(from.Pack(nil), "rest"...)); string(rest) != "rest" {
					t.Fatalf("seed %d: Unpack leaves %q", seed, rest)
				}
				want = append(want, rows...)
			case 3:
				want = want[:r.IntN(len(want)+1)]
				batch.Truncate(len(want))
			}
			if diff := columntest.Diff(render(batch), want); diff != "" {
				t.Fatalf("seed %d, step %d, operation %d: %s", seed, step, operation, diff)
			}
			if !slices.Equal(render(from), rows) {
				t.Fatalf("seed %d, step %d: operation %d changed its source", seed, step, operation)
			}
			checkSizes(t, batch.Columns, batch.Rows)
		}
	}
}

// checkSizes checks what encoders count on and rendering does not show.
func checkSizes(t *testing.T, vectors []column.Vector, slots int) {
	t.Helper()
	for i := range vectors {
		v, marked := &vectors[i], 0
		for slot := range 64 * len(v.Valid) {
			if v.Has(slot) {
				if slot >= slots || v.Index(slot) != marked {
					t.Fatalf("slot %d of %d holds value %d, want %d", slot, slots, v.Index(slot), marked)
				}
				marked++
			}
		}
		words := map[column.Layout]int{column.Word: marked, column.DoubleWord: 2 * marked}[v.Layout]
		ends := map[column.Layout]int{column.Text: marked, column.List: marked}[v.Layout]
		if v.Count != marked || len(v.Words) != words || len(v.Ends) != ends || len(v.Valid) > (slots+63)/64 ||
			v.Layout == column.Text && len(v.Bytes) != v.Start(marked) {
			t.Fatalf("a vector with %d values in %d slots is %+v", marked, slots, *v)
		}
		checkSizes(t, v.Children, v.ChildSlots())
	}
}
