package orc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	judge "github.com/scritchley/orc"
	"github.com/scritchley/orc/proto"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode/codec"
	"github.com/athenaload/athenaload/schema"
)

// That reader lacks zstd and LZO, and misreads maps, long decimals and fractions before 1970.
func TestAnotherReaderAgrees(t *testing.T) {
	fields, batches := orders(4, 3000)
	want := columntest.Render(fields, batches, time.Millisecond)
	for _, kind := range []codec.Kind{codec.None, codec.Snappy, codec.Zlib} {
		var out bytes.Buffer
		writeStripes(t, newEncoder(t, kind, datafile.Options{Fields: fields}), &out, 2, batches[:3], batches[3:])
		reader := must(judge.NewReader(bytes.NewReader(out.Bytes())))
		cursor := reader.Select(reader.Schema().Columns()...)
		var got []string
		for cursor.Stripes() {
			for cursor.Next() {
				var parts []string
				for _, value := range cursor.Row() {
					switch v := value.(type) {
					case string:
						value = columntest.Text([]byte(v))
					case judge.Double:
						value = columntest.Float(float64(v))
					case judge.Date:
						value = v.Unix() / 86400
					case time.Time:
						value = v.UnixMilli()
					}
					parts = append(parts, fmt.Sprint(value))
				}
				got = append(got, columntest.Struct(parts...))
			}
		}
		if diff := columntest.Diff(got, want); diff != "" || cursor.Err() != nil {
			t.Errorf("%s: %s (%v)", kind, diff, cursor.Err())
		}
	}
}

func textBatch(fields []schema.Field, rows int, value func(row int) string) []*column.Batch {
	b := column.NewBatch(fields)
	for ; b.Rows < rows; b.Rows++ {
		putText(&b.Columns[0], b.Rows, value(b.Rows))
	}
	return []*column.Batch{b}
}

func wordBatch(fields []schema.Field, words ...int64) []*column.Batch {
	b := column.NewBatch(fields)
	for ; b.Rows < len(words); b.Rows++ {
		putWord(&b.Columns[0], b.Rows, words[b.Rows])
	}
	return []*column.Batch{b}
}

func TestDictionaryIsUsedWhereItPays(t *testing.T) {
	r := columntest.Rand(1)
	fields := []schema.Field{field("s", schema.String)}
	for _, c := range []struct {
		name       string
		rows       int
		value      func(row int) string
		dictionary bool
	}{
		{"few", 25_000, func(int) string { return fmt.Sprint(r.IntN(5)) }, true},
		{"thousands", 25_000, func(int) string { return fmt.Sprint(r.IntN(5000)) }, true},
		{"in rotation", 60_000, func(row int) string { return fmt.Sprint(row % 12_000) }, true},
		{"empty", 100, func(int) string { return "" }, true},
		{"alike but for length", 2000, func(int) string { return strings.Repeat("\x00", r.IntN(40)) }, true},
		{"alike but for one byte", 9000, func(int) string { return strings.Repeat("a", r.IntN(20)) + "b" + strings.Repeat("a", r.IntN(20)) }, true},
		{"unique", 25_000, func(row int) string { return fmt.Sprint(row) }, false},
		{"unique late", 40_000, func(row int) string { return fmt.Sprint(max(row, 12_000)) }, false},
		{"too large", 20, func(int) string { return strings.Repeat("é", maxDictionaryBytes/2+1) }, false},
	} {
		f := checkFile(t, newEncoder(t, codec.Snappy, datafile.Options{Fields: fields}), textBatch(fields, c.rows, c.value))
		if got := f.columns(0)[1].encoding.GetKind(); (got == proto.ColumnEncoding_DICTIONARY_V2) != c.dictionary {
			t.Errorf("%s: encoded as %s", c.name, got)
		}
	}
}

var awkwardTimestamps = []int64{
	-62135596800e6, -62135596799_999_999, -2e6, -1_999_999, -1_999_001, -1_999_000, -1_500_000, -1_000_001, -1e6,
	-999_999, -999_001, -999_000, -500_000, -1, 0, 1, 999, 1000, 999_999, epochSeconds*1e6 - 1, 253402300799_999_999,
}

func TestTimestampsAround1970(t *testing.T) {
	fields := []schema.Field{field("t", schema.Timestamp)}
	for _, iceberg := range []bool{false, true} {
		for _, micros := range awkwardTimestamps {
			checkFile(t, newEncoder(t, codec.None, datafile.Options{Fields: fields, Iceberg: iceberg}), wordBatch(fields, micros))
		}
	}
}

func TestTimestampBoundsCoverWhatIsWrittenAndWhatIsRead(t *testing.T) {
	fields := []schema.Field{field("t", schema.Timestamp)}
	e := newEncoder(t, codec.None, datafile.Options{Fields: fields, Iceberg: true})
	for _, c := range []struct{ micros, lower, upper int64 }{
		{-1_500_000, -1_500_000, -1_500_000},
		{-500_000, -500_000, 500_000},        // every reader is a second late
		{-4_999_999, -5_999_999, -4_999_999}, // Trino is a second early
	} {
		got := writeStripes(t, e, io.Discard, 1, wordBatch(fields, c.micros)).Columns[0]
		lower, upper := int64(binary.LittleEndian.Uint64(got.Lower)), int64(binary.LittleEndian.Uint64(got.Upper))
		if lower != c.lower || upper != c.upper {
			t.Errorf("%d has bounds %d and %d, want %d and %d", c.micros, lower, upper, c.lower, c.upper)
		}
	}
}

func TestZeroBoundsCoverBothZeros(t *testing.T) {
	fields := []schema.Field{field("d", schema.Double)}
	for _, zero := range []int64{0, math.MinInt64} {
		f := checkFile(t, newEncoder(t, codec.None, datafile.Options{Fields: fields}), wordBatch(fields, zero))
		if s := f.footer.Statistics[1].DoubleStatistics; !math.Signbit(s.GetMinimum()) || math.Signbit(s.GetMaximum()) {
			t.Errorf("bounds %v", s)
		}
	}
}

func TestShortenedBounds(t *testing.T) {
	for _, c := range []struct{ text, lower, upper string }{
		{"abcd", "abcd", "abcd"},
		{"abcde", "abcd", "abce"},
		{"abcé", "abc", "abd"},
		{"abc\x7fz", "abc\x7f", "abd"},
		{"a\ud7ffz", "a\ud7ff", "b"},
		{"\U0010ffffz", "\U0010ffff", "\U0010ffffz"},
	} {
		lower, upper := lowerBound([]byte(c.text), 4), appendUpperBound(nil, []byte(c.text), 4)
		if string(lower) != c.lower || string(upper) != c.upper || !utf8.Valid(upper) {
			t.Errorf("%q has bounds %q and %q, want %q and %q", c.text, lower, upper, c.lower, c.upper)
		}
	}
}

func TestIcebergAttributes(t *testing.T) {
	pairs := schema.MapOf(schema.Type{Kind: schema.Binary}, schema.Type{Kind: schema.BigInt})
	pairs.Fields[0].ID, pairs.Fields[1].ID = 8, 9
	fields := []schema.Field{{Name: "m", Type: pairs, ID: 7}}
	want := []string{
		"",
		attribute("iceberg.id", "7") + attribute("iceberg.required", "false"),
		attribute("iceberg.id", "8") + attribute("iceberg.required", "true") + attribute("iceberg.binary-type", "BINARY"),
		attribute("iceberg.id", "9") + attribute("iceberg.required", "false") + attribute("iceberg.long-type", "LONG"),
	}
	f := checkFile(t, newEncoder(t, codec.Zstd, datafile.Options{Fields: fields, Iceberg: true}))
	for id := range want {
		if got := string(f.footer.Types[id].XXX_unrecognized); got != want[id] {
			t.Errorf("column %d has attributes %q, want %q", id, got, want[id])
		}
	}
	if got := string(f.footer.XXX_unrecognized); got != "\x58\x02" {
		t.Errorf("the footer's calendar is %q, want proleptic Gregorian", got)
	}
}

func TestOutputDependsOnTheRowsAlone(t *testing.T) {
	fields, batches := orders(3, 4000)
	e := newEncoder(t, codec.Snappy, datafile.Options{Fields: fields})
	files := make([]bytes.Buffer, 6)
	var all sync.WaitGroup
	for i := range files {
		all.Go(func() { writeStripes(t, e, &files[i], i, batches, batches[:1], batches) })
	}
	all.Wait()
	for i := range files {
		if !bytes.Equal(files[i].Bytes(), files[0].Bytes()) {
			t.Errorf("the file differs with %d workers", i)
		}
	}
}

func TestGroupSizeIsWhatItAdds(t *testing.T) {
	fields, batches := orders(1, 500)
	e := newEncoder(t, codec.Zlib, datafile.Options{Fields: fields})
	var out bytes.Buffer
	g := must(e.Encode(batches, 1))
	must(0, e.NewFile(&out).Append(g))
	if int64(out.Len()-len(magic)) != g.Size() {
		t.Errorf("a group of size %d made a file of %d bytes", g.Size(), out.Len())
	}
}

// limitedWriter fails once, when it has no room, and then takes anything.
type limitedWriter struct{ room int }

func (w *limitedWriter) Write(p []byte) (int, error) {
	if w.room -= len(p); w.room < 0 {
		w.room = math.MaxInt
		return 0, io.ErrClosedPipe
	}
	return len(p), nil
}

func TestAFailedWriteFailsTheFile(t *testing.T) {
	fields, batches := orders(1, 200)
	e := newEncoder(t, codec.Snappy, datafile.Options{Fields: fields})
	size := int(writeStripes(t, e, io.Discard, 1, batches, batches).Bytes)
	for room := size - 1; room >= 0; room -= 997 {
		f := e.NewFile(&limitedWriter{room})
		first, second := f.Append(must(e.Encode(batches, 1))), f.Append(must(e.Encode(batches, 1)))
		if _, err := f.Close(); !errors.Is(err, io.ErrClosedPipe) || first != nil && second == nil {
			t.Fatalf("with room for %d of %d bytes: %v, %v, %v", room, size, first, second, err)
		}
	}
}

func TestMisuseIsRefused(t *testing.T) {
	fields, batches := orders(1, 10)
	options := datafile.Options{Fields: fields}
	e := newEncoder(t, codec.None, options)
	g, f := must(e.Encode(batches, 1)), e.NewFile(io.Discard)
	foreign := newEncoder(t, codec.None, options).NewFile(io.Discard).Append(g)
	must(0, f.Append(g))
	twice := f.Append(g)
	must(f.Close())
	_, gzip := New(must(codec.New(codec.Gzip)), options)
	_, unknownType := New(e.codec, datafile.Options{Fields: []schema.Field{field("t", "time")}})
	_, otherColumns := e.Encode([]*column.Batch{column.NewBatch(fields[:1])}, 1)
	for name, err := range map[string]error{
		"another encoder's group": foreign, "a group twice": twice, "a closed file": f.Append(must(e.Encode(batches, 1))),
		"gzip": gzip, "an unknown type": unknownType, "other columns": otherColumns,
	} {
		if err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}
