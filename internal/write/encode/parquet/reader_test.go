package parquet

import (
	"bytes"
	"errors"
	"io"
	"math/big"
	"strconv"
	"testing"
	"time"

	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode/codec"
	"github.com/athenaload/athenaload/schema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newEncoder(kind codec.Kind, options datafile.Options) datafile.Encoder {
	return must(New(must(codec.New(kind)), options))
}

// writeFile returns a file with a row group for each list of batches.
func writeFile(t *testing.T, e datafile.Encoder, workers int, groups ...[]*column.Batch) ([]byte, datafile.Stats) {
	t.Helper()
	var out bytes.Buffer
	f, bound := e.NewFile(&out), e.Overhead()
	for _, batches := range groups {
		g := must(e.Encode(batches, workers))
		bound += g.Size() + g.Metadata()
		want := max(out.Len(), len(magic)) + int(g.Size())
		if err := f.Append(g); err != nil {
			t.Fatal(err)
		}
		if got := max(out.Len(), len(magic)); got != want {
			t.Fatalf("the file has %d bytes, and by the group's size should have %d", got, want)
		}
	}
	stats := must(f.Close())
	if stats.Bytes != int64(out.Len()) || stats.Bytes > bound {
		t.Fatalf("Stats.Bytes = %d, want %d, which was promised to be at most %d", stats.Bytes, out.Len(), bound)
	}
	return out.Bytes(), stats
}

func open(data []byte) *parquetgo.File {
	return must(parquetgo.OpenFile(bytes.NewReader(data), int64(len(data))))
}

func timeUnit(options datafile.Options) time.Duration {
	if options.Iceberg {
		return time.Microsecond
	}
	return time.Millisecond
}

// readChunk returns a chunk's entries, and fails if a page starts inside a row.
func readChunk(t *testing.T, c parquetgo.ColumnChunk) []parquetgo.Value {
	t.Helper()
	pages := c.Pages()
	defer func() { _ = pages.Close() }()
	var all []parquetgo.Value
	for {
		page, err := pages.ReadPage()
		if errors.Is(err, io.EOF) {
			return all
		}
		values := make([]parquetgo.Value, must(page, err).NumValues())
		if n, err := page.Values().ReadValues(values); n != len(values) {
			t.Fatalf("read %d of %d values: %v", n, len(values), err)
		}
		if values[0].RepetitionLevel() != 0 {
			t.Fatal("a page starts inside a row")
		}
		all = append(all, values...)
	}
}

// assembler rebuilds rows from parquet-go's levels and values, in the form of columntest.Render.
type assembler struct {
	t      *testing.T
	leaves [][]parquetgo.Value
}

func readRows(t *testing.T, f *parquetgo.File, fields []schema.Field) []string {
	t.Helper()
	var rows []string
	for _, g := range f.RowGroups() {
		a := assembler{t: t}
		for _, c := range g.ColumnChunks() {
			a.leaves = append(a.leaves, readChunk(t, c))
		}
		for range g.NumRows() {
			rows = append(rows, columntest.Struct(a.fields(fields, 0, levels{})...))
		}
		for i, left := range a.leaves {
			if len(left) > 0 {
				t.Fatalf("leaf %d has %d entries after the last row", i, len(left))
			}
		}
	}
	return rows
}

// levels is what the next entry should have reached: the open lists, its definition and its repetition.
type levels struct{ lists, def, rep int }

func leafCount(t schema.Type) int {
	count := 0
	for _, f := range t.Fields {
		count += leafCount(f.Type)
	}
	return max(count, 1)
}

func (a *assembler) fields(fields []schema.Field, leaf int, at levels) []string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = a.field(f, leaf, at)
		leaf += leafCount(f.Type)
	}
	return parts
}

// take consumes an entry of each leaf of the type, all of which must have the given levels.
func (a *assembler) take(t schema.Type, leaf int, at levels) parquetgo.Value {
	first := a.leaves[leaf][0]
	for i := leaf; i < leaf+leafCount(t); i++ {
		if v := a.leaves[i][0]; v.DefinitionLevel() != at.def || v.RepetitionLevel() != at.rep {
			a.t.Fatalf("leaf %d has %+v, want %+v", i, v, at)
		}
		a.leaves[i] = a.leaves[i][1:]
	}
	return first
}

func (a *assembler) field(f schema.Field, leaf int, at levels) string {
	def := a.leaves[leaf][0].DefinitionLevel()
	if !f.Required {
		if def == at.def {
			a.take(f.Type, leaf, at)
			return columntest.Null
		}
		at.def++
	}
	switch {
	case f.Type.Kind == schema.Struct:
		return columntest.Struct(a.fields(f.Type.Fields, leaf, at)...)
	case !f.Type.Nested():
		return renderValue(a.take(f.Type, leaf, at))
	case def == at.def:
		a.take(f.Type, leaf, at)
		return columntest.List()
	}
	at.lists, at.def = at.lists+1, at.def+1
	var elements []string
	for len(elements) == 0 || len(a.leaves[leaf]) > 0 && a.leaves[leaf][0].RepetitionLevel() == at.lists {
		if f.Type.Kind == schema.Map {
			key := f.Type.Fields[0]
			key.Required = true
			elements = append(elements, columntest.Struct(a.fields([]schema.Field{key, f.Type.Fields[1]}, leaf, at)...))
		} else {
			elements = append(elements, a.field(f.Type.Fields[0], leaf, at))
		}
		at.rep = at.lists
	}
	return columntest.List(elements...)
}

func renderValue(v parquetgo.Value) string {
	switch v.Kind() {
	case parquetgo.Boolean:
		return strconv.FormatBool(v.Boolean())
	case parquetgo.Float, parquetgo.Double:
		return columntest.Float(floatOf(v))
	case parquetgo.ByteArray:
		return columntest.Text(v.ByteArray())
	default:
		return integerOf(v).String()
	}
}

func floatOf(v parquetgo.Value) float64 {
	if v.Kind() == parquetgo.Float {
		return float64(v.Float())
	}
	return v.Double()
}

func integerOf(v parquetgo.Value) *big.Int {
	switch v.Kind() {
	case parquetgo.Int32:
		return big.NewInt(int64(v.Int32()))
	case parquetgo.FixedLenByteArray:
		return twosComplement(v.ByteArray())
	default:
		return big.NewInt(v.Int64())
	}
}

func twosComplement(b []byte) *big.Int {
	n := new(big.Int).SetBytes(b)
	if b[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	return n
}
