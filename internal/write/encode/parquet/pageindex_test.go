package parquet

import (
	"slices"
	"testing"

	parquetgo "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode/codec"
	"github.com/athenaload/athenaload/schema"
)

// newIndexingEncoder writes page indexes, with pages so small that a few rows fill many.
func newIndexingEncoder(options datafile.Options) datafile.Encoder {
	e := newEncoder(codec.Snappy, options).(*encoder)
	e.paging = paging{bytes: 300, plainValues: 24, packedValues: 40, indexed: true}
	return e
}

// pageCensus counts what a test has met, so that it can tell that it met each case.
type pageCensus struct{ bounded, allNull, unindexed int }

func (census *pageCensus) checkChunk(t *testing.T, c parquetgo.ColumnChunk, leaf schema.Field, entry format.ColumnChunk, offsets format.OffsetIndex, index format.ColumnIndex) {
	t.Helper()
	pages := c.Pages()
	defer func() { _ = pages.Close() }()
	var (
		all       []parquetgo.Value
		row       int64
		unbounded bool
	)
	offset := entry.MetaData.DataPageOffset
	for i, location := range offsets.PageLocations {
		if location.FirstRowIndex != row || location.Offset != offset {
			t.Fatalf("%s: page %d is listed as %+v, want row %d at %d", leaf.Name, i, location, row, offset)
		}
		// Seeking finds the page by its listed offset.
		if err := pages.SeekToRow(row); err != nil {
			t.Fatal(err)
		}
		page := must(pages.ReadPage())
		values := make([]parquetgo.Value, page.NumValues())
		if n, err := page.Values().ReadValues(values); n != len(values) {
			t.Fatalf("read %d of %d values: %v", n, len(values), err)
		}
		all, row, offset = append(all, values...), row+page.NumRows(), offset+int64(location.CompressedPageSize)
		var seen observed
		seen.add(values)
		unbounded = unbounded || seen.nans > 0 || slices.ContainsFunc(seen.values, func(v parquetgo.Value) bool { return len(v.Bytes()) > maxBoundLength })
		if entry.ColumnIndexOffset == 0 {
			continue
		}
		if seen.nans > 0 || index.NullCounts[i] != seen.nulls || index.NullPages[i] != (len(seen.values) == 0) {
			t.Fatalf("%s: page %d has %d nulls, %d NaNs and %d values, and the index is %+v", leaf.Name, i, seen.nulls, seen.nans, len(seen.values), index)
		}
		if index.NullPages[i] {
			census.allNull++
			continue
		}
		census.bounded++
		seen.checkBounds(t, leaf.Name, leaf.Type.Kind, index.MinValues[i], index.MaxValues[i])
	}
	start := min(entry.MetaData.DataPageOffset, entry.MetaData.DictionaryPageOffset)
	if start == 0 {
		start = entry.MetaData.DataPageOffset
	}
	if offset != start+entry.MetaData.TotalCompressedSize || !slices.EqualFunc(all, readChunk(t, c), sameEntry) {
		t.Fatalf("%s: the listed pages are not the chunk's", leaf.Name)
	}
	if entry.ColumnIndexOffset == 0 {
		census.unindexed++
		if !unbounded {
			t.Fatalf("%s has no column index, though every page has bounds", leaf.Name)
		}
	}
}

func sameEntry(a, b parquetgo.Value) bool {
	return slices.Equal(a.Bytes(), b.Bytes()) && a.DefinitionLevel() == b.DefinitionLevel() && a.RepetitionLevel() == b.RepetitionLevel()
}

func TestPageIndexesMatchThePages(t *testing.T) {
	var census pageCensus
	for seed := range 40 {
		r := columntest.Rand(seed)
		options := datafile.Options{Fields: columntest.Fields(r, 3), Iceberg: seed%2 == 1}
		if seed < 4 {
			options.Fields = columntest.EveryType()
		}
		if options.Iceberg {
			columntest.ForIceberg(r, options.Fields)
		}
		batches := columntest.Batches(r, options.Fields, 150, 1, 90, 30)
		data, _ := writeFile(t, newIndexingEncoder(options), 2, batches[:3], batches[3:])
		f, leaves := open(data), leafFields(options.Fields)
		if diff := columntest.Diff(readRows(t, f, options.Fields), columntest.Render(options.Fields, batches, timeUnit(options))); diff != "" {
			t.Fatalf("seed %d: %s", seed, diff)
		}
		for g, group := range f.RowGroups() {
			for i, c := range group.ColumnChunks() {
				entry := f.Metadata().RowGroups[g].Columns[i]
				offsets := decodeSection[format.OffsetIndex](data, entry.OffsetIndexOffset, entry.OffsetIndexLength)
				index := decodeSection[format.ColumnIndex](data, entry.ColumnIndexOffset, entry.ColumnIndexLength)
				census.checkChunk(t, c, leaves[i], entry, offsets, index)
			}
		}
	}
	if census.bounded < 1000 || census.allNull == 0 || census.unindexed == 0 {
		t.Errorf("the files had too little variety: %+v", census)
	}
}

func decodeSection[T format.OffsetIndex | format.ColumnIndex](data []byte, offset int64, length int32) T {
	var decoded T
	if offset > 0 {
		must(0, thrift.Unmarshal(new(thrift.CompactProtocol), data[offset:][:length], &decoded))
	}
	return decoded
}

func TestSortedFilesNameTheirOrder(t *testing.T) {
	number, text := schema.Type{Kind: schema.Double}, schema.Type{Kind: schema.String}
	fields := []schema.Field{
		{Name: "tags", Type: schema.MapOf(text, text)},
		{Name: "ship", Type: schema.StructOf(schema.Field{Name: "cost", Type: number}, schema.Field{Name: "zip", Type: text})},
		{Name: "note", Type: text},
	}
	rows := columntest.Batches(columntest.Rand(1), fields, 1)
	order := []datafile.SortColumn{{Path: []int{1, 1}, Descending: true}, {Path: []int{1, 0}, NullsLast: true}, {Path: []int{2}}}
	data, _ := writeFile(t, newEncoder(codec.None, datafile.Options{Fields: fields, SortBy: order}), 1, rows)
	group := open(data).Metadata().RowGroups[0]
	want := []format.SortingColumn{{ColumnIdx: 3, Descending: true, NullsFirst: true}, {ColumnIdx: 2}}
	if !slices.Equal(group.SortingColumns, want) || group.Columns[0].OffsetIndexOffset == 0 {
		t.Errorf("got %+v, want page indexes and the order %+v", group, want)
	}
	if _, err := New(must(codec.New(codec.None)), datafile.Options{Fields: fields, SortBy: []datafile.SortColumn{{Path: []int{0, 1}}}}); err == nil {
		t.Error("a map's values were taken as a sort key")
	}
}
