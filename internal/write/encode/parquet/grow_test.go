package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode/codec"
	"github.com/athenaload/athenaload/schema"
)

// earlier returns fields that grow to the given ones. The first leaf, and a map's key, stay as they are.
func earlier(r *rand.Rand, fields []schema.Field, parent schema.Kind, first bool) []schema.Field {
	fields = slices.Clone(fields)
	if parent == schema.Struct {
		fields = fields[:len(fields)-r.IntN(min(len(fields), 3))]
	}
	for i := range fields {
		f, kept := &fields[i], i == 0 && (first || parent == schema.Map)
		if !kept && r.IntN(5) == 0 {
			f.Type, f.Origin = schema.Type{Kind: schema.String}, schema.Placeholder
		} else if f.Type.Nested() {
			f.Type.Fields = earlier(r, f.Type.Fields, f.Type.Kind, kept)
		}
	}
	return fields
}

func emptyPlaceholders(vectors []column.Vector, fields []schema.Field) {
	for i, f := range fields {
		if f.Origin == schema.Placeholder {
			vectors[i].Truncate(0)
		}
		emptyPlaceholders(vectors[i].Children, f.Type.Fields)
	}
}

// grownFile writes random rows under two earlier forms of the options' fields, and then under those.
// It returns the file, and its rows in the last form.
func grownFile(t *testing.T, r *rand.Rand, kind codec.Kind, options datafile.Options) ([]byte, datafile.Stats, []*column.Batch) {
	t.Helper()
	var (
		out   bytes.Buffer
		f     datafile.File
		bound int64
		all   []*column.Batch
		e     datafile.Encoder
	)
	middle := earlier(r, options.Fields, schema.Struct, true)
	for _, fields := range [][]schema.Field{earlier(r, middle, schema.Struct, true), middle, options.Fields} {
		if !column.Grows(fields, options.Fields) {
			t.Fatalf("%s does not grow to %s", schema.StructOf(fields...), schema.StructOf(options.Fields...))
		}
		e = newEncoder(kind, datafile.Options{Fields: fields, Iceberg: options.Iceberg, MayGrow: true})
		if f == nil {
			f = e.NewFile(&out)
		} else {
			bound += must(f.Grow(e))
		}
		for range r.IntN(3) {
			batches := columntest.Batches(r, fields, 1+r.IntN(200), r.IntN(3))
			for _, batch := range batches {
				emptyPlaceholders(batch.Columns, fields)
			}
			g := must(e.Encode(batches, 3))
			bound, all = bound+g.Size()+g.Metadata(), append(all, batches...)
			if err := f.Append(g); err != nil {
				t.Fatal(err)
			}
		}
	}
	stats := must(f.Close())
	if bound += e.Overhead(); stats.Bytes != int64(out.Len()) || stats.Bytes > bound {
		t.Fatalf("Stats.Bytes = %d, want %d, which was promised to be at most %d", stats.Bytes, out.Len(), bound)
	}
	for _, batch := range all {
		batch.Grow(options.Fields)
	}
	return out.Bytes(), stats, all
}

func numberFields(fields []schema.Field, last *int) {
	for i := range fields {
		*last++
		fields[i].ID = *last
		numberFields(fields[i].Type.Fields, last)
	}
}

func TestAGrownFileHoldsNullsWhereFieldsAreNew(t *testing.T) {
	for seed := range 300 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := columntest.Rand(seed)
			options := datafile.Options{Fields: columntest.Fields(r, 5), Iceberg: seed%3 == 0}
			numberFields(options.Fields, new(int))
			data, stats, batches := grownFile(t, r, codec.Snappy, options)
			f := open(data)
			if diff := columntest.Diff(readRows(t, f, options.Fields), columntest.Render(options.Fields, batches, timeUnit(options))); diff != "" {
				t.Fatalf("%s\n%s", schema.StructOf(options.Fields...), diff)
			}
			checkStatistics(t, f, options, stats)
		})
	}
}

func TestAFileGrowsOnlyIfItsRowsStayRight(t *testing.T) {
	text, number := schema.Type{Kind: schema.String}, schema.Type{Kind: schema.BigInt}
	from := []schema.Field{{Name: "a", Type: text}, {Name: "b", Type: text}}
	grow := func(mayGrow bool, to ...schema.Field) error {
		e := newEncoder(codec.None, datafile.Options{Fields: from, MayGrow: mayGrow})
		f, batch := e.NewFile(new(bytes.Buffer)), column.NewBatch(from)
		batch.Rows = 1
		putText(&batch.Columns[1], 0, "value")
		if err := f.Append(must(e.Encode([]*column.Batch{batch}, 1))); err != nil {
			t.Fatal(err)
		}
		_, err := f.Grow(newEncoder(codec.None, datafile.Options{Fields: to}))
		return err
	}
	if err := grow(true, from[0], from[1], schema.Field{Name: "c", Type: number}); err != nil {
		t.Errorf("a new column: %v", err)
	}
	if err := grow(false, from[0], from[1], schema.Field{Name: "c", Type: number}); !errors.Is(err, datafile.ErrCannotGrow) {
		t.Errorf("without MayGrow: got %v", err)
	}
	if err := grow(true, schema.Field{Name: "a", Type: number}, from[1]); !errors.Is(err, datafile.ErrCannotGrow) {
		t.Errorf("a new first chunk: got %v", err)
	}
	if err := grow(true, from[0], schema.Field{Name: "b", Type: number}); err == nil {
		t.Error("a column with a value was replaced")
	}
}
