package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/anchore/go-lzo"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode/codec"
	"github.com/athenaload/athenaload/schema"
)

// roundTrip writes the groups, and has parquet-go check the rows and statistics.
func roundTrip(t *testing.T, kind codec.Kind, options datafile.Options, groups ...[]*column.Batch) *format.FileMetaData {
	t.Helper()
	want := columntest.Render(options.Fields, slices.Concat(groups...), timeUnit(options))
	data, stats := writeFile(t, newEncoder(kind, options), 3, groups...)
	f := open(data)
	if diff := columntest.Diff(readRows(t, f, options.Fields), want); diff != "" {
		t.Fatalf("%s\n%s", schema.StructOf(options.Fields...), diff)
	}
	if stats.Rows != int64(len(want)) || f.NumRows() != stats.Rows {
		t.Errorf("%d rows in the footer and %d in Stats, want %d", f.NumRows(), stats.Rows, len(want))
	}
	if got, want := len(f.Metadata().ColumnOrders), len(leafFields(options.Fields)); got != want {
		t.Errorf("%d column orders, want %d", got, want)
	}
	checkStatistics(t, f, options, stats)
	return f.Metadata()
}

func TestRandomSchemas(t *testing.T) {
	for seed := range 200 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := columntest.Rand(seed)
			options := datafile.Options{Fields: columntest.Fields(r, 5), Iceberg: seed%3 == 0}
			if options.Iceberg {
				columntest.ForIceberg(r, options.Fields)
			}
			b := columntest.Batches(r, options.Fields, r.IntN(300), 0, 64, r.IntN(200), r.IntN(3), r.IntN(40))
			roundTrip(t, codec.Snappy, options, b[:4], b[4:5], nil, b[5:])
		})
	}
}

func TestEveryTypeAndCodec(t *testing.T) {
	for seed, kind := range []codec.Kind{codec.None, codec.Snappy, codec.Gzip, codec.Zstd} {
		r := columntest.Rand(seed)
		options := datafile.Options{Fields: columntest.EveryType(), Iceberg: seed%2 == 0}
		if options.Iceberg {
			columntest.ForIceberg(r, options.Fields)
		}
		roundTrip(t, kind, options, columntest.Batches(r, options.Fields, 400, 300))
	}
}

func TestChunksOfManyPages(t *testing.T) {
	for seed, kind := range []schema.Kind{schema.String, schema.BigInt, schema.Boolean, schema.Binary} {
		leaf := schema.Type{Kind: kind}
		fields := []schema.Field{{Name: "flat", Type: leaf}, {Name: "nested", Type: schema.ArrayOf(schema.ArrayOf(leaf))}}
		roundTrip(t, codec.Snappy, datafile.Options{Fields: fields}, columntest.Batches(columntest.Rand(seed), fields, 30000, 9, 40000))
	}
}

func textColumn() datafile.Options {
	return datafile.Options{Fields: []schema.Field{{Name: "text", Type: schema.Type{Kind: schema.Binary}}}}
}

func textBatch(rows int, value func(row int) string) []*column.Batch {
	b := column.NewBatch(textColumn().Fields)
	for ; b.Rows < rows; b.Rows++ {
		putText(&b.Columns[0], b.Rows, value(b.Rows))
	}
	return []*column.Batch{b}
}

func TestChoiceOfEncoding(t *testing.T) {
	r := columntest.Rand(1)
	for name, c := range map[string]struct {
		rows           int
		value          func(int) string
		indexed, plain bool
	}{
		"one value":                   {100, func(int) string { return "" }, true, false},
		"unique":                      {5000, func(row int) string { return fmt.Sprint(row) }, false, true},
		"a fifth":                     {20000, func(int) string { return fmt.Sprintf("%016d", r.IntN(4000)) }, true, false},
		"in rotation":                 {60000, func(row int) string { return fmt.Sprintf("%016d", row%5000) }, true, false},
		"too many bytes":              {1000, func(row int) string { return fmt.Sprint(row/4, strings.Repeat("x", 20000)) }, false, true},
		"unique after the first page": {2*pageValues + 9000, func(row int) string { return fmt.Sprint(max(row, pageValues)) }, true, true},
	} {
		meta := roundTrip(t, codec.Snappy, textColumn(), textBatch(c.rows, c.value)).RowGroups[0].Columns[0].MetaData
		indexed := meta.DictionaryPageOffset > 0
		plain := !indexed || slices.ContainsFunc(meta.EncodingStats, func(s format.PageEncodingStats) bool {
			return s.PageType == format.DataPage && s.Encoding == format.Plain
		})
		if indexed != c.indexed || plain != c.plain {
			t.Errorf("%s: indexed pages %t and plain pages %t, want %t and %t", name, indexed, plain, c.indexed, c.plain)
		}
	}
}

func TestDictionaryStopsAtItsLastEntry(t *testing.T) {
	var d dictionary
	for word := int64(0); d.reserve(1); word++ {
		var indexes [1]int32
		if d.indexWords(indexes[:], []int64{word}); int64(indexes[0]) != word {
			t.Fatalf("value %d got entry %d", word, indexes[0])
		}
	}
	if d.size() != maxDictionaryEntries {
		t.Errorf("it stopped at %d entries, want %d", d.size(), maxDictionaryEntries)
	}
}

func TestCompressionResumesAfterNoise(t *testing.T) {
	const rows, length = 2000, 1000
	r := columntest.Rand(1)
	meta := roundTrip(t, codec.Snappy, textColumn(), textBatch(rows, func(row int) string {
		text := make([]byte, length)
		for i := 0; i < length && row < rows/2; i++ {
			text[i] = byte(r.Uint32())
		}
		return string(text)
	}))
	if size := meta.RowGroups[0].TotalCompressedSize; size > rows*length*2/3 {
		t.Errorf("%d bytes, half of them zeros, took %d", rows*length, size)
	}
}

func TestHybridLevels(t *testing.T) {
	for seed := range 2000 {
		r := columntest.Rand(seed)
		width := 1 + seed%8
		var levels []byte
		for range 1 + r.IntN(30) {
			levels = append(levels, bytes.Repeat([]byte{byte(r.IntN(1 << width))}, 1+r.IntN(1<<r.IntN(8)))...)
		}
		got := must((&rle.Encoding{BitWidth: width}).DecodeLevels(nil, appendHybrid(nil, levels, width)))
		if !bytes.HasPrefix(got, levels) || len(got) >= len(levels)+8 {
			t.Fatalf("seed %d: got %v, want %v", seed, got, levels)
		}
	}
}

func TestLZOFraming(t *testing.T) {
	want := []byte(strings.Repeat("a page of several blocks ", lzoBlockBytes/10))
	w := pageWriter{codec: must(codec.New(codec.LZO))}
	var got []byte
	for stored, _ := w.compress(want); len(stored) > 0; {
		raw, end := make([]byte, binary.BigEndian.Uint32(stored)), 8+binary.BigEndian.Uint32(stored[4:])
		got, stored = append(got, raw[:must(lzo.Decompress(stored[8:end], raw))]...), stored[end:]
	}
	if !bytes.Equal(got, want) {
		t.Errorf("got %d bytes that differ from the %d written", len(got), len(want))
	}
}

func TestFileWithoutRows(t *testing.T) {
	if meta := roundTrip(t, codec.Snappy, datafile.Options{Fields: columntest.EveryType()}); len(meta.RowGroups) != 0 {
		t.Errorf("got %d row groups", len(meta.RowGroups))
	}
}

func TestBytesDependOnlyOnTheRows(t *testing.T) {
	fields := columntest.EveryType()
	batches := columntest.Batches(columntest.Rand(1), fields, 700, 900)
	e := newEncoder(codec.Zstd, datafile.Options{Fields: fields})
	want, _ := writeFile(t, e, 1, batches)
	var all sync.WaitGroup
	for workers := range 6 {
		all.Go(func() {
			if got, _ := writeFile(t, e, workers, batches); !bytes.Equal(got, want) {
				t.Errorf("the file differs with %d workers", workers)
			}
		})
	}
	all.Wait()
}

func TestNullInRequiredColumn(t *testing.T) {
	options := textColumn()
	options.Fields[0].Required = true
	batches := textBatch(1, func(int) string { return "a" })
	batches[0].Rows++
	_, err := newEncoder(codec.None, options).Encode(batches, 1)
	if want := "encoding column text: a required value is null"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestGroupGoesInOneFile(t *testing.T) {
	e := newEncoder(codec.None, textColumn())
	g := must(e.Encode(textBatch(1, func(int) string { return "a" }), 1))
	if newEncoder(codec.None, textColumn()).NewFile(io.Discard).Append(g) == nil {
		t.Error("another encoder's file took the group")
	}
	if first, second := e.NewFile(io.Discard).Append(g), e.NewFile(io.Discard).Append(g); first != nil || second == nil {
		t.Errorf("appending twice gave %v and %v", first, second)
	}
}

// flakyWriter fails one write, and takes those after it.
type flakyWriter struct{ untilFailure int }

func (w *flakyWriter) Write(p []byte) (int, error) {
	if w.untilFailure--; w.untilFailure == -1 {
		return 0, io.ErrClosedPipe
	}
	return len(p), nil
}

func TestEveryFailedWriteFailsClose(t *testing.T) {
	e := newEncoder(codec.None, textColumn())
	for failing := 0; ; failing++ {
		w := &flakyWriter{failing}
		f := e.NewFile(w)
		_ = f.Append(must(e.Encode(textBatch(99, func(int) string { return "a" }), 1)))
		_, err := f.Close()
		if w.untilFailure >= 0 {
			return
		}
		if !errors.Is(err, io.ErrClosedPipe) {
			t.Fatalf("write %d failed, and Close returned %v", failing, err)
		}
	}
}
