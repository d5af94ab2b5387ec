package parquet

import (
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/schema"
)

// pageSummary is what the page indexes say of one data page.
type pageSummary struct {
	size            int // as stored, with the header
	firstRow        int
	entries, values int
	bounds          bounds
}

// summarizeValues gives each of a chunk's pages the bounds of its values.
func summarizeValues(l *leaf, pages []pageSummary, s *step) {
	values := cursor{vectors: s.vectors}
	for i := range pages {
		page := &pages[i]
		if s.count == 0 {
			page.values = 0 // The slots that it counted are a parent's.
		}
		var texts textRange
		for left := page.values; left > 0; {
			v, from, to := values.next(left)
			left -= to - from
			if !l.holdsBytes() {
				page.bounds.addValues(l, v, from, to)
				continue
			}
			for value := from; value < to; value++ {
				text := v.Text(value)
				if prefix := prefixOf(text); prefix <= texts.minPrefix || prefix >= texts.maxPrefix {
					texts.add(text, prefix)
				}
			}
		}
		if l.holdsBytes() {
			page.bounds = texts.bounds(l.kind != schema.Binary)
		}
	}
}

// encodeColumnIndex returns a ColumnIndex, or nil if a page has values but no
// safe bounds: the format cannot say that of one page alone.
func encodeColumnIndex(l *leaf, pages []pageSummary) []byte {
	lowers, uppers := make([][]byte, len(pages)), make([][]byte, len(pages))
	for i := range pages {
		lowers[i], uppers[i] = pages[i].bounds.statistics(l, nil)
		if uppers[i] == nil && pages[i].values > 0 {
			return nil
		}
	}
	var m compact
	m.beginElement()
	m.list(1, compactTrue, len(pages)) // null_pages
	for i := range pages {
		m.truth(pages[i].values == 0)
	}
	m.list(2, compactBinary, len(pages)) // min_values
	for _, lower := range lowers {
		m.blob(lower)
	}
	m.list(3, compactBinary, len(pages)) // max_values
	for _, upper := range uppers {
		m.blob(upper)
	}
	// Claiming an order would only let a reader search these few pages by halves.
	m.int32(4, int(format.Unordered))   // boundary_order
	m.list(5, compactInt64, len(pages)) // null_counts
	for i := range pages {
		m.number(int64(pages[i].entries - pages[i].values))
	}
	m.end()
	return m.bytes
}

// encodeOffsetIndex returns the OffsetIndex of pages that follow each other from that offset.
func encodeOffsetIndex(pages []pageSummary, offset int64) []byte {
	var m compact
	m.beginElement()
	m.list(1, compactStruct, len(pages)) // page_locations
	for i := range pages {
		m.beginElement()
		m.int64(1, offset)
		m.int32(2, pages[i].size)
		m.int64(3, int64(pages[i].firstRow))
		m.end()
		offset += int64(pages[i].size)
	}
	m.end()
	return m.bytes
}

// groupEntry is a row group's part of the footer. It is encoded but for the
// places of its page indexes, which follow the file's last row group.
type groupEntry struct {
	encoded []byte
	indexes []pageIndexes
	// chunkStarts has where each ColumnChunk starts in encoded, and then where the last one ends.
	chunkStarts []int
}

// pageIndexes are those of one chunk.
type pageIndexes struct {
	// at is where their places belong in the encoded entry.
	at             int
	column, offset section
}

// section is a part of a file. Its start is known once it is written.
type section struct {
	encoded []byte
	start   int64
}

// size bounds the bytes that the entry and its indexes take in a file.
func (g groupEntry) size() int64 {
	const placeBytes = (1 + 8) + (1 + 5) // an offset and a length, each with its field's header
	size := len(g.encoded)
	for _, index := range g.indexes {
		size += len(index.column.encoded) + len(index.offset.encoded) + 2*placeBytes
	}
	return int64(size)
}

// writePageIndexes keeps each kind together, so that a reader gets all of it with one request.
func (f *file) writePageIndexes() {
	for _, g := range f.groups {
		for i := range g.indexes {
			f.writeSection(&g.indexes[i].column)
		}
	}
	for _, g := range f.groups {
		for i := range g.indexes {
			f.writeSection(&g.indexes[i].offset)
		}
	}
}

func (f *file) writeSection(s *section) {
	s.start = f.size
	f.write(s.encoded)
}

func (f *file) writeEntry(g groupEntry) {
	const metaDataField = 3
	var m compact
	done := 0
	for _, index := range g.indexes {
		m.bytes, m.last, done = append(m.bytes, g.encoded[done:index.at]...), metaDataField, index.at
		m.int64(4, index.offset.start)        // offset_index_offset
		m.int32(5, len(index.offset.encoded)) // offset_index_length
		if index.column.encoded != nil {
			m.int64(6, index.column.start)        // column_index_offset
			m.int32(7, len(index.column.encoded)) // column_index_length
		}
	}
	f.write(append(m.bytes, g.encoded[done:]...))
}

// sortingColumns returns as much of the order as holds by Parquet's own comparisons.
func (s *fileSchema) sortingColumns(order []datafile.SortColumn) ([]format.SortingColumn, error) {
	var columns []format.SortingColumn
	for _, key := range order {
		i := slices.IndexFunc(s.leaves, func(l *leaf) bool {
			return slices.EqualFunc(l.path, key.Path, func(n *node, index int) bool { return n.index == index && !n.repeated })
		})
		if i < 0 {
			return nil, fmt.Errorf("the sort key at %v is not a single value of each row", key.Path)
		}
		columns = append(columns, format.SortingColumn{ColumnIdx: int32(i), Descending: key.Descending, NullsFirst: !key.NullsLast})
		// Parquet takes the two zeros as equal, and the rows of both together are not sorted by the later keys.
		if kind := s.leaves[i].kind; kind == schema.Float || kind == schema.Double {
			break
		}
	}
	return columns, nil
}

func describeSorting(m *compact, columns []format.SortingColumn) {
	if len(columns) == 0 {
		return
	}
	m.list(4, compactStruct, len(columns)) // sorting_columns
	for _, c := range columns {
		m.beginElement()
		m.int32(1, int(c.ColumnIdx))
		m.bool(2, c.Descending)
		m.bool(3, c.NullsFirst)
		m.end()
	}
}
