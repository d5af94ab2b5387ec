package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode/codec"
	"github.com/athenaload/athenaload/schema"
)

var variantOptions = datafile.Options{Iceberg: true, Fields: []schema.Field{
	{ID: 1, Name: "instant", Type: schema.Type{Kind: schema.Timestamp, Variant: schema.TimestampTZ}},
	{ID: 2, Name: "time", Type: schema.Type{Kind: schema.BigInt, Variant: schema.TimeOfDay}},
	{ID: 3, Name: "uuid", Type: schema.Type{Kind: schema.Binary, Variant: schema.UUID}},
	{ID: 4, Name: "short", Type: schema.Type{Kind: schema.Binary, Variant: schema.Fixed, Length: 5}},
	{ID: 5, Name: "long", Type: schema.Type{Kind: schema.Binary, Variant: schema.Fixed, Length: 70}},
}}

// variantBatch counts from first and starts again after distinct rows. Its last row is null.
func variantBatch(rows, first, distinct int) *column.Batch {
	b := column.NewBatch(variantOptions.Fields)
	for row := range rows - 1 {
		n := first + row%distinct
		for i := range 2 {
			b.Columns[i].Mark(row)
			b.Columns[i].Words = append(b.Columns[i].Words, int64(n))
		}
		for i, length := range []int{16, 5, 70} {
			putText(&b.Columns[2+i], row, fmt.Sprintf("%0*d", length, n))
		}
	}
	b.Rows = rows
	return b
}

func TestIcebergVariants(t *testing.T) {
	// The first row group has dictionaries, and the second several plain pages.
	repeating, unique := []*column.Batch{variantBatch(300, 7, 3)}, []*column.Batch{variantBatch(5000, 10, 5000), variantBatch(3, 9000, 2)}
	data, stats := writeFile(t, newEncoder(codec.Snappy, variantOptions), 2, repeating, unique)
	f := open(data)

	for i, want := range []string{
		"INT64 TIMESTAMP(isAdjustedToUTC=true,unit=MICROS)", "INT64 TIME(isAdjustedToUTC=false,unit=MICROS)",
		"FIXED_LEN_BYTE_ARRAY UUID", "FIXED_LEN_BYTE_ARRAY FIXED_LEN_BYTE_ARRAY(5)", "FIXED_LEN_BYTE_ARRAY FIXED_LEN_BYTE_ARRAY(70)",
	} {
		if kind := f.Schema().Fields()[i].Type(); fmt.Sprint(kind.Kind(), " ", kind) != want {
			t.Errorf("column %d is %v %v, want %s", i, kind.Kind(), kind, want)
		}
		for group, wantDictionary := range []bool{true, false} {
			if got := f.Metadata().RowGroups[group].Columns[i].MetaData.DictionaryPageOffset != 0; got != wantDictionary {
				t.Errorf("column %d of row group %d has a dictionary: %t", i, group, got)
			}
		}
	}

	var got []string
	for _, g := range f.RowGroups() {
		rows := make([][]string, g.NumRows())
		for i, c := range g.ColumnChunks() {
			for row, v := range readChunk(t, c) {
				text := "null"
				if !v.IsNull() && i < 2 {
					text = fmt.Sprint(v.Int64())
				} else if !v.IsNull() {
					text = columntest.Text(v.ByteArray())
				}
				rows[row] = append(rows[row], text)
			}
		}
		for _, row := range rows {
			got = append(got, columntest.Struct(row...))
		}
	}
	if diff := columntest.Diff(got, columntest.Render(variantOptions.Fields, append(repeating, unique...), time.Microsecond)); diff != "" {
		t.Error(diff)
	}

	word := func(n uint64) []byte { return binary.LittleEndian.AppendUint64(nil, n) }
	for i, want := range [][2][]byte{{word(7), word(9001)}, {word(7), word(9001)}, {}, {[]byte("00007"), []byte("09001")}, {}} {
		if c := stats.Columns[i]; c.Nulls != 3 || !bytes.Equal(c.Lower, want[0]) || !bytes.Equal(c.Upper, want[1]) {
			t.Errorf("column %d has %+v, want 3 nulls and the bounds %v", i, c, want)
		}
	}
	if s := f.Metadata().RowGroups[0].Columns[2].MetaData.Statistics; string(s.MinValue) != "0000000000000007" || string(s.MaxValue) != "0000000000000009" {
		t.Errorf("the first row group's UUIDs are from %q to %q", s.MinValue, s.MaxValue)
	}
}

func TestFixedBytesOfAnotherLengthAreRefused(t *testing.T) {
	b := variantBatch(2, 0, 1)
	putText(&b.Columns[3], 1, "four")
	if _, err := newEncoder(codec.None, variantOptions).Encode([]*column.Batch{b}, 1); err == nil || !strings.Contains(err.Error(), "4 bytes") {
		t.Errorf("got %v", err)
	}
}
