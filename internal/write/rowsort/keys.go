package rowsort

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/schema"
)

// A row's key is bytes that sort as the row does. No key is the start of another.
// Each sort column adds one of these marks, and then its value if it has one.
const (
	nullFirst = iota
	present
	nullLast
)

const signBit = 1 << 63

type sortColumn struct {
	datafile.SortColumn
	float bool
}

func newSortColumn(fields []schema.Field, c datafile.SortColumn) sortColumn {
	leaf := schema.StructOf(fields...)
	for _, i := range c.Path {
		leaf = leaf.Fields[i].Type
	}
	return sortColumn{c, leaf.Kind == schema.Float || leaf.Kind == schema.Double}
}

// keyReader goes through a sort column's rows in order.
type keyReader struct {
	sortColumn
	// path is the vector at each level, and seen the number of its values so far.
	path []*column.Vector
	seen []int
}

func (c sortColumn) reader(batch *column.Batch) keyReader {
	r := keyReader{sortColumn: c, seen: make([]int, len(c.Path))}
	vectors := batch.Columns
	for _, i := range c.Path {
		r.path, vectors = append(r.path, &vectors[i]), vectors[i].Children
	}
	return r
}

func (r *keyReader) leaf() *column.Vector { return r.path[len(r.path)-1] }

// appendNext appends the column's part of the key of the next row, whose number is given.
func (r *keyReader) appendNext(key []byte, row int) []byte {
	index := row
	for level, v := range r.path {
		if !v.Has(index) {
			if r.NullsLast {
				return append(key, nullLast)
			}
			return append(key, nullFirst)
		}
		index = r.seen[level]
		r.seen[level]++
	}
	key = append(key, present)
	start := len(key)
	switch v := r.leaf(); {
	case v.Layout == column.Text:
		key = appendText(key, v.Text(index))
	case v.Layout == column.DoubleWord:
		key = binary.BigEndian.AppendUint64(key, uint64(v.Words[2*index+1])^signBit)
		key = binary.BigEndian.AppendUint64(key, uint64(v.Words[2*index]))
	case r.float:
		// Iceberg's order: -NaN, -Infinity, the negatives, -0, 0, the positives, Infinity, NaN.
		word := v.Words[index]
		key = binary.BigEndian.AppendUint64(key, uint64(word)^(uint64(word>>63)|signBit))
	default:
		key = binary.BigEndian.AppendUint64(key, uint64(v.Words[index])^signBit)
	}
	if r.Descending {
		for i := start; i < len(key); i++ {
			key[i] = ^key[i]
		}
	}
	return key
}

// appendText ends the text with two zeros, which sort before a zero within it, written as 0 and 1.
func appendText(key, text []byte) []byte {
	for {
		zero := bytes.IndexByte(text, 0)
		if zero < 0 {
			return append(append(key, text...), 0, 0)
		}
		key, text = append(append(key, text[:zero]...), 0, 1), text[zero+1:]
	}
}

// keyRoom returns about how many bytes the batch's keys take.
func keyRoom(columns []sortColumn, batch *column.Batch) int {
	room := 0
	for _, c := range columns {
		r := c.reader(batch)
		room += batch.Rows + 8*len(r.leaf().Words) + len(r.leaf().Bytes) + 2*len(r.leaf().Ends)
	}
	return room
}

// block is a batch with the key and the size of each row.
type block struct {
	batch *column.Batch
	keys  []byte
	// starts has where each key starts, and where the last ends.
	starts []int
	// sizes has the memory that each row takes in a block.
	sizes []uint32
}

// blockRowBytes is what a row takes in starts and sizes.
const blockRowBytes = 8 + 4

func (b *block) key(row uint32) []byte { return b.keys[b.starts[row]:b.starts[row+1]] }

// setKeys works out the key of each of the batch's rows.
func (b *block) setKeys(columns []sortColumn) {
	readers := make([]keyReader, len(columns))
	for i, c := range columns {
		readers[i] = c.reader(b.batch)
	}
	keys := slices.Grow(b.keys[:0], keyRoom(columns, b.batch))
	b.starts = resize(b.starts, b.batch.Rows+1)
	b.starts[0] = 0
	for row := range b.batch.Rows {
		for i := range readers {
			keys = readers[i].appendNext(keys, row)
		}
		b.starts[row+1] = len(keys)
	}
	b.keys = keys
}

// describe works out the keys and sizes of the block's batch.
func (s *Sorter) describe(b *block) {
	b.setKeys(s.columns)
	b.sizes = resize(b.sizes, b.batch.Rows)
	for row := range b.sizes {
		// A row takes a bit in each vector, even where it is null.
		b.sizes[row] = uint32(b.starts[row+1] - b.starts[row] + blockRowBytes + s.vectors/8)
	}
	for i := range b.batch.Columns {
		addSizes(b.sizes, &b.batch.Columns[i])
	}
}

// addSizes adds to each slot's size the bytes of its value.
func addSizes(sizes []uint32, v *column.Vector) {
	if v.Count == 0 {
		return
	}
	own := uint32((8*len(v.Words) + 4*len(v.Ends)) / v.Count)
	if v.Count == len(sizes) && len(v.Words) > 0 {
		for slot := range sizes {
			sizes[slot] += own
		}
		return
	}
	if v.Count == len(sizes) && v.Layout == column.Text {
		start := uint32(0)
		for slot, end := range v.Ends {
			sizes[slot], start = sizes[slot]+own+end-start, end
		}
		return
	}
	var parts []uint32
	if len(v.Children) > 0 {
		parts = make([]uint32, v.ChildSlots())
		for i := range v.Children {
			addSizes(parts, &v.Children[i])
		}
	}
	value := 0
	for i, word := range v.Valid {
		for ; word != 0; word &= word - 1 {
			size := own
			switch v.Layout {
			case column.Text:
				size += v.Ends[value] - uint32(v.Start(value))
			case column.List:
				for _, part := range parts[v.Start(value):v.Ends[value]] {
					size += part + 1 // A null element is not free either.
				}
			case column.Group:
				size += parts[value]
			case column.Word, column.DoubleWord:
			}
			sizes[64*i+bits.TrailingZeros64(word)] += size
			value++
		}
	}
}

// resize returns s with the given length and any contents.
func resize[T any](s []T, length int) []T { return slices.Grow(s[:0], length)[:length] }
