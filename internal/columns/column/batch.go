// Package column holds records as typed columns, the form that passes from
// the JSON reader to the file encoders.
package column

import (
	"math/bits"

	"github.com/athenaload/athenaload/schema"
)

// Layout says which of a Vector's slices hold its values.
type Layout uint8

// The layouts, with the types that use each.
const (
	// Word is one entry of Words a value: 0 or 1 for a boolean, the integer,
	// math.Float64bits of a double or of a float widened to one, days since
	// 1970 for a date, and microseconds since 1970 for a timestamp.
	Word Layout = iota
	// DoubleWord is a decimal's unscaled value in two's complement, as two
	// entries of Words: the low half, then the high half.
	DoubleWord
	// Text is string, char (not padded), varchar and binary: value i is
	// Bytes[Ends[i-1]:Ends[i]].
	Text
	// List is an array or a map: value i owns slots Ends[i-1] to Ends[i] of
	// each child. A map's children are its keys, never null, and its values.
	List
	// Group is a struct: value i owns slot i of each child.
	Group
)

// Vector is one column, or one part of a nested column.
//
// It has a slot for each value of its parent (for each row, at the top), and
// stores only the values that are not null. So a null parent takes no slot in
// its children, and an absent field costs nothing to write.
type Vector struct {
	Layout Layout
	// Count is the number of values, which is the number of bits set in Valid.
	Count int
	// Valid has bit i%64 of word i/64 set if slot i holds a value.
	// It may be short: the slots past its end are null.
	Valid    []uint64
	Words    []int64
	Ends     []uint32
	Bytes    []byte
	Children []Vector
}

// Batch is a run of rows. Its Columns match the fields it was made for.
type Batch struct {
	Rows    int
	Columns []Vector
}

// NewBatch returns an empty batch for the fields.
func NewBatch(fields []schema.Field) *Batch {
	return &Batch{Columns: newVectors(fields)}
}

func newVectors(fields []schema.Field) []Vector {
	if len(fields) == 0 {
		return nil
	}
	vectors := make([]Vector, len(fields))
	for i, f := range fields {
		vectors[i] = Vector{Layout: layoutOf(f.Type), Children: newVectors(f.Type.Fields)}
	}
	return vectors
}

func layoutOf(t schema.Type) Layout {
	switch {
	case t.Kind == schema.Struct:
		return Group
	case t.Nested():
		return List
	case t.Kind == schema.Decimal:
		return DoubleWord
	case t.Textual() || t.Kind == schema.Binary:
		return Text
	}
	return Word
}

// Has reports whether the slot holds a value.
func (v *Vector) Has(slot int) bool {
	word := slot >> 6
	return word < len(v.Valid) && v.Valid[word]&(1<<(slot&63)) != 0
}

// Mark records that the slot, which must follow every marked one, holds the next value.
func (v *Vector) Mark(slot int) {
	for slot>>6 >= len(v.Valid) {
		v.Valid = append(v.Valid, 0)
	}
	v.Valid[slot>>6] |= 1 << (slot & 63)
	v.Count++
}

// Start returns where value i of a Text or List vector begins, which is where value i-1 ends.
func (v *Vector) Start(i int) int {
	if i == 0 {
		return 0
	}
	return int(v.Ends[i-1])
}

// Text returns value i of a Text vector. It is valid until the vector changes.
func (v *Vector) Text(i int) []byte {
	return v.Bytes[v.Start(i):v.Ends[i]]
}

// ChildSlots returns the number of slots in each child.
func (v *Vector) ChildSlots() int {
	if v.Layout == List {
		return v.Start(v.Count)
	}
	return v.Count
}

// Truncate forgets the given slot and all later ones, with any value half written to them.
func (v *Vector) Truncate(slots int) {
	if word := slots >> 6; word < len(v.Valid) {
		kept := v.Valid[word] & (1<<(slots&63) - 1)
		for _, w := range v.Valid[word:] {
			v.Count -= bits.OnesCount64(w)
		}
		v.Count += bits.OnesCount64(kept)
		v.Valid[word] = kept
		v.Valid = v.Valid[:(slots+63)>>6]
	}
	switch v.Layout {
	case Word:
		v.Words = v.Words[:v.Count]
	case DoubleWord:
		v.Words = v.Words[:2*v.Count]
	case Text:
		v.Ends = v.Ends[:v.Count]
		v.Bytes = v.Bytes[:v.Start(v.Count)]
	case List:
		v.Ends = v.Ends[:v.Count]
	case Group:
	}
	for i := range v.Children {
		v.Children[i].Truncate(v.ChildSlots())
	}
}

// Truncate keeps the first rows of the batch, and all of its memory.
func (b *Batch) Truncate(rows int) {
	b.Rows = rows
	for i := range b.Columns {
		b.Columns[i].Truncate(rows)
	}
}

// Index returns the number of values before a slot that holds one. It counts them each time.
func (v *Vector) Index(slot int) int {
	n := bits.OnesCount64(v.Valid[slot>>6] & (1<<(slot&63) - 1))
	for _, w := range v.Valid[:slot>>6] {
		n += bits.OnesCount64(w)
	}
	return n
}
