package rowsort

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/schema"
)

// leafPaths returns the path of every leaf outside arrays and maps.
func leafPaths(fields []schema.Field, parent []int) (paths [][]int) {
	for i, f := range fields {
		path := append(slices.Clone(parent), i)
		if f.Type.Kind == schema.Struct {
			paths = append(paths, leafPaths(f.Type.Fields, path)...)
		} else if !f.Type.Nested() {
			paths = append(paths, path)
		}
	}
	return paths
}

// value is a leaf's value in one row. Its vector is nil for a null.
type value struct {
	vector *column.Vector
	index  int
	kind   schema.Kind
}

func valueAt(fields []schema.Field, batch *column.Batch, row int, path []int) value {
	found, vectors := value{index: row}, batch.Columns
	for _, i := range path {
		v := &vectors[i]
		if !v.Has(found.index) {
			return value{}
		}
		found, vectors, fields = value{v, v.Index(found.index), fields[i].Type.Kind}, v.Children, fields[i].Type.Fields
	}
	return found
}

func rank(is bool) int {
	if is {
		return 1
	}
	return 0
}

// compareValues states the order on the values themselves, with none of the sorter's encoding.
func compareValues(a, b value, key datafile.SortColumn) int {
	if a.vector == nil || b.vector == nil {
		if key.NullsLast {
			a, b = b, a
		}
		return rank(a.vector != nil) - rank(b.vector != nil)
	}
	if key.Descending {
		a, b = b, a
	}
	x, y := a.vector.Words, b.vector.Words
	switch {
	case a.vector.Layout == column.Text:
		return bytes.Compare(a.vector.Text(a.index), b.vector.Text(b.index))
	case a.kind == schema.Decimal:
		return cmp.Or(cmp.Compare(x[2*a.index+1], y[2*b.index+1]), cmp.Compare(uint64(x[2*a.index]), uint64(y[2*b.index])))
	case a.kind == schema.Float || a.kind == schema.Double:
		f, g := math.Float64frombits(uint64(x[a.index])), math.Float64frombits(uint64(y[b.index]))
		return cmp.Or(rank(math.Signbit(g))-rank(math.Signbit(f)), rank(math.IsNaN(f))-rank(math.IsNaN(g)), cmp.Compare(f, g))
	}
	return cmp.Compare(x[a.index], y[b.index])
}

func wantedRows(o Options, batches []*column.Batch) []string {
	type row struct {
		text string
		key  []value
	}
	var rows []row
	for _, batch := range batches {
		for i, text := range columntest.Render(o.Fields, []*column.Batch{batch}, time.Microsecond) {
			r := row{text: text}
			for _, key := range o.By {
				r.key = append(r.key, valueAt(o.Fields, batch, i, key.Path))
			}
			rows = append(rows, r)
		}
	}
	slices.SortStableFunc(rows, func(a, b row) (order int) {
		for i, key := range o.By {
			order = cmp.Or(order, compareValues(a.key[i], b.key[i], key))
		}
		return order
	})
	texts := make([]string, len(rows))
	for i, r := range rows {
		texts[i] = r.text
	}
	return texts
}

// sortAll makes a run of each perRun batches.
func sortAll(ctx context.Context, o Options, batches []*column.Batch, perRun int, consume Consumer) (err error) {
	s := New(o)
	defer func() { err = errors.Join(err, s.Close()) }()
	// Every other batch is presorted, which must make no difference.
	presorter := s.Presorter()
	batches = slices.Clone(batches)
	for i := 0; i < len(batches); i += 2 {
		sorted := column.NewBatch(o.Fields)
		presorter.Sort(sorted, batches[i])
		batches[i] = sorted
	}
	for ; len(batches) > perRun; batches = batches[perRun:] {
		if err := s.Spill(ctx, batches[:perRun]); err != nil {
			return err
		}
	}
	return s.Finish(ctx, batches, consume)
}

func checkSort(t *testing.T, o Options, batches []*column.Batch, perRun int) {
	t.Helper()
	o.TempDir = t.TempDir()
	var got []string
	err := sortAll(t.Context(), o, batches, perRun, func(batch *column.Batch) (*column.Batch, error) {
		got = append(got, columntest.Render(o.Fields, []*column.Batch{batch}, time.Microsecond)...)
		return batch, nil
	})
	if diff := columntest.Diff(got, wantedRows(o, batches)); err != nil || diff != "" {
		t.Fatalf("by %v, %d batches a run, in %d bytes: %v %s", o.By, perRun, o.Memory, err, diff)
	}
}

func randomKey(r *rand.Rand, path []int) datafile.SortColumn {
	return datafile.SortColumn{Path: path, Descending: r.IntN(2) == 0, NullsLast: r.IntN(2) == 0}
}

func TestRandomRowsComeOutInStableOrder(t *testing.T) {
	for seed := range 80 {
		r := columntest.Rand(seed)
		leaves := columntest.Leaves()
		fields := append(columntest.Fields(r, 3), schema.Field{Name: "key", Type: leaves[seed%len(leaves)]})
		paths := leafPaths(fields, nil)
		o := Options{Fields: fields, Memory: 1 << (10 + r.IntN(14)), BatchSize: 1 << (8 + r.IntN(12)), Workers: 1 + r.IntN(3)}
		o.By = []datafile.SortColumn{randomKey(r, paths[len(paths)-1])}
		for range r.IntN(3) {
			o.By = slices.Insert(o.By, r.IntN(2), randomKey(r, paths[r.IntN(len(paths))]))
		}
		sizes := make([]int, r.IntN(12))
		for i := range sizes {
			sizes[i] = r.IntN(3) * r.IntN(150)
		}
		checkSort(t, o, columntest.Batches(r, fields, sizes...), 1+r.IntN(6))
	}
}

var textFields = []schema.Field{{Name: "a", Type: schema.Type{Kind: schema.String}}, {Name: "b", Type: schema.Type{Kind: schema.String}}}

func textBatches(count, rows int, text func(row, column int) string) []*column.Batch {
	batches := make([]*column.Batch, count)
	for i := range batches {
		b := column.NewBatch(textFields)
		for ; b.Rows < rows; b.Rows++ {
			for c := range b.Columns {
				v := &b.Columns[c]
				v.Bytes = append(v.Bytes, text(b.Rows, c)...)
				v.Ends = append(v.Ends, uint32(len(v.Bytes)))
				v.Mark(b.Rows)
			}
		}
		batches[i] = b
	}
	return batches
}

func TestTextsThatAgreeForLong(t *testing.T) {
	r := columntest.Rand(1)
	batches := textBatches(4, 600, func(_, _ int) string {
		return strings.Repeat("x", []int{0, 6, 7, 200}[r.IntN(4)]) + []string{"", "\x00", "\x00\x00", "\x00\x01", "\x01", "\xff"}[r.IntN(6)]
	})
	for _, descending := range []bool{false, true} {
		by := []datafile.SortColumn{{Path: []int{0}, Descending: descending}, {Path: []int{1}}}
		checkSort(t, Options{Fields: textFields, By: by, Memory: 1 << 20, BatchSize: 1 << 14, Workers: 2}, batches, 3)
	}
}

func TestLargeRowsThatSortTogetherStayInSmallBatches(t *testing.T) {
	const large, batchSize = 10_000, 30_000
	batches := textBatches(8, 1000, func(row, c int) string {
		if row%50 > 0 {
			return "small"
		}
		return strings.Repeat("z", 1+c*large)
	})
	o := Options{Fields: textFields, By: []datafile.SortColumn{{Path: []int{0}}}, Memory: 1 << 20, BatchSize: batchSize, Workers: 2, TempDir: t.TempDir()}
	for _, perRun := range []int{2, len(batches)} {
		err := sortAll(t.Context(), o, batches, perRun, func(batch *column.Batch) (*column.Batch, error) {
			if used, _ := batch.Memory(); used > batchSize+large {
				t.Errorf("a batch has %d bytes", used)
			}
			return batch, nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestOnlyRowsThatSpillNeedTheTemporaryFolder(t *testing.T) {
	batches := textBatches(2, 1000, func(_, _ int) string { return "text" })
	o := Options{
		Fields: textFields, By: []datafile.SortColumn{{Path: []int{0}}}, Memory: 1 << 16, BatchSize: 1 << 10, Workers: 3,
		TempDir: filepath.Join(t.TempDir(), "missing"),
	}
	ignore := func(batch *column.Batch) (*column.Batch, error) { return batch, nil }
	if err := sortAll(t.Context(), o, batches, 2, ignore); err != nil {
		t.Errorf("in memory: %v", err)
	}
	if err := sortAll(t.Context(), o, batches, 1, ignore); err == nil || !strings.Contains(err.Error(), "missing") {
		t.Errorf("spilling: got %v, want an error that names the folder", err)
	}
}
