package parquet

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode/codec"
	"github.com/athenaload/athenaload/schema"
)

// observed is what a reader finds in a column.
type observed struct {
	nulls, nans int64
	values      []parquetgo.Value
}

func isFloat(v parquetgo.Value) bool {
	return v.Kind() == parquetgo.Float || v.Kind() == parquetgo.Double
}

func (o *observed) add(entries []parquetgo.Value) {
	for _, v := range entries {
		switch {
		case v.IsNull():
			o.nulls++
		case isFloat(v) && math.IsNaN(floatOf(v)):
			o.nans++
		default:
			o.values = append(o.values, v)
		}
	}
}

func compareValues(a, b parquetgo.Value) int {
	switch {
	case isFloat(a):
		return cmp.Compare(floatOf(a), floatOf(b))
	case a.Kind() == parquetgo.ByteArray || a.Kind() == parquetgo.Boolean:
		return bytes.Compare(a.Bytes(), b.Bytes())
	}
	return integerOf(a).Cmp(integerOf(b))
}

// checkBounds wants bounds that are exact, except for long text, where they must hold the values.
func (o *observed) checkBounds(t *testing.T, name string, kind schema.Kind, lower, upper []byte) {
	t.Helper()
	least, most := slices.MinFunc(o.values, compareValues), slices.MaxFunc(o.values, compareValues)
	var low, high int // each bound compared with the value that it stands for
	switch {
	case least.Kind() == parquetgo.ByteArray:
		low, high = bytes.Compare(lower, least.Bytes()), bytes.Compare(upper, most.Bytes())
		if len(least.Bytes()) > maxBoundLength {
			low = max(low, 0)
		}
		if len(most.Bytes()) > maxBoundLength && (upper == nil || high > 0) {
			high = 0
		}
		if len(lower) > maxBoundLength || len(upper) > maxBoundLength+1 ||
			kind != schema.Binary && (!utf8.Valid(lower) || !utf8.Valid(upper)) {
			t.Errorf("%s: the bounds %q and %q are badly cut", name, lower, upper)
		}
	case lower == nil || upper == nil:
		t.Fatalf("%s has no bounds", name)
	default:
		first, last := least.Kind().Value(lower), least.Kind().Value(upper)
		low, high = compareValues(first, least), compareValues(last, most)
		if isFloat(first) && (math.Float64bits(floatOf(first)) == 0 || math.Float64bits(floatOf(last)) == 1<<63) {
			t.Errorf("%s: the bounds %v and %v leave out a zero", name, first, last)
		}
	}
	if low != 0 || high != 0 {
		t.Errorf("%s: bounds %x and %x for values from %x to %x", name, lower, upper, least.Bytes(), most.Bytes())
	}
}

func leafFields(fields []schema.Field) []schema.Field {
	var leaves []schema.Field
	for _, f := range fields {
		leaves = append(leaves, leafFields(f.Type.Fields)...)
		if !f.Type.Nested() {
			leaves = append(leaves, f)
		}
	}
	return leaves
}

// checkStatistics compares the footer's statistics, and those for Iceberg, with the values.
func checkStatistics(t *testing.T, f *parquetgo.File, options datafile.Options, stats datafile.Stats) {
	t.Helper()
	columns := stats.Columns
	for i, leaf := range leafFields(options.Fields) {
		var total observed
		for g, group := range f.RowGroups() {
			var o observed
			entries := readChunk(t, group.ColumnChunks()[i])
			o.add(entries)
			total.add(entries)
			meta := f.Metadata().RowGroups[g].Columns[i].MetaData
			s := meta.Statistics
			if s.NullCount != o.nulls || meta.NumValues != int64(len(entries)) {
				t.Errorf("%s: %d nulls of %d, want %d of %d", leaf.Name, s.NullCount, meta.NumValues, o.nulls, len(entries))
			}
			switch {
			case o.nans > 0 || len(o.values) == 0:
				if s.MinValue != nil || s.MaxValue != nil {
					t.Errorf("%s has bounds, with %d NaNs and %d values", leaf.Name, o.nans, len(o.values))
				}
			case s.MaxValue == nil && len(slices.MaxFunc(o.values, compareValues).Bytes()) > maxBoundLength:
			default:
				o.checkBounds(t, leaf.Name, leaf.Type.Kind, s.MinValue, s.MaxValue)
			}
		}
		if found, _ := f.Schema().Lookup(f.Schema().Columns()[i]...); options.Iceberg && found.MaxRepetitionLevel == 0 {
			total.checkIceberg(t, leaf, columns[0])
			columns = columns[1:]
		}
	}
	if len(columns) > 0 {
		t.Errorf("statistics of no column: %v", columns)
	}
}

func (o *observed) checkIceberg(t *testing.T, leaf schema.Field, c datafile.ColumnStats) {
	t.Helper()
	if c.ID != leaf.ID || c.Nulls != o.nulls || c.NaNs != o.nans || (c.Lower == nil) != (len(o.values) == 0) {
		t.Fatalf("%s: got %+v, want id %d, %d nulls and %d NaNs", leaf.Name, c, leaf.ID, o.nulls, o.nans)
	}
	if leaf.Type.Kind == schema.Decimal {
		for i, v := range o.values {
			o.values[i] = parquetgo.FixedLenByteArrayValue(v.Bytes())
			if v.Kind() != parquetgo.FixedLenByteArray {
				slices.Reverse(o.values[i].ByteArray())
			}
		}
		if len(c.Lower) > 1 && twosComplement(c.Lower).Cmp(twosComplement(c.Lower[1:])) == 0 {
			t.Errorf("%s: %x could be shorter", leaf.Name, c.Lower)
		}
	}
	if len(o.values) > 0 {
		o.checkBounds(t, leaf.Name, leaf.Type.Kind, c.Lower, c.Upper)
	}
}

func TestLongTextBounds(t *testing.T) {
	a := strings.Repeat("a", 61)
	for _, c := range []struct {
		text, lower, upper string
		isUTF8             bool
	}{
		{a + "bcd", a + "bcd", a + "bcd", true},
		{a + "bcde", a + "bcd", a + "bce", true},
		{a + "b語", a + "b", a + "c", true},
		{a + "bc\x7fe", a + "bc\x7f", a + "bc\u0080", true},
		{a + "\ud7ffe", a + "\ud7ff", a[1:] + "b", true},
		{strings.Repeat("\U0010ffff", 17), strings.Repeat("\U0010ffff", 16), "", true},
		{a + "b\xff\xff\xff", a + "b\xff\xff", a + "c", false},
		{strings.Repeat("\xff", 65), strings.Repeat("\xff", 64), "", false},
	} {
		var r textRange
		r.add([]byte(c.text), prefixOf([]byte(c.text)))
		if b := r.bounds(c.isUTF8); string(b.lower) != c.lower || string(b.upper) != c.upper || (b.upper == nil) != (c.upper == "") {
			t.Errorf("%q: bounds %q and %q, want %q and %q", c.text, b.lower, b.upper, c.lower, c.upper)
		}
	}
}

func TestFloatBoundsAtZeroAndNaN(t *testing.T) {
	negativeZero := math.Copysign(0, -1)
	for _, kind := range []schema.Kind{schema.Float, schema.Double} {
		options := datafile.Options{Fields: []schema.Field{{Name: "number", ID: 1, Type: schema.Type{Kind: kind}}}, Iceberg: true}
		for _, values := range [][]float64{{0}, {negativeZero}, {0, 1}, {-1, negativeZero}, {math.NaN()}, {1, 9, math.NaN(), 3}} {
			b := column.NewBatch(options.Fields)
			for _, value := range values {
				b.Columns[0].Words = append(b.Columns[0].Words, int64(math.Float64bits(value)))
				b.Columns[0].Mark(b.Rows)
				b.Rows++
			}
			roundTrip(t, codec.None, options, []*column.Batch{b})
		}
	}
}
