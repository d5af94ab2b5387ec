package merge

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"

	"github.com/athenaload/athenaload/internal/columns/column"
)

// Tables remember their deletes in these encodings, so they must never change.
// A value has the same bytes under each type that Iceberg lets its column be promoted to.

const signBit = 1 << 63

// An ordered value starts with one of these marks.
const (
	null = iota
	present
)

// appendKey appends bytes that tell a value from every other of its column. A digest stands for a long one.
func appendKey(dst []byte, v *column.Vector, index int) []byte {
	const digested = 255
	switch v.Layout {
	case column.Text:
		text := v.Text(index)
		if len(text) < digested {
			return append(append(dst, byte(len(text))), text...)
		}
		digest := sha256.Sum256(text)
		return append(append(dst, digested), digest[:]...)
	case column.DoubleWord:
		return appendWord(appendWord(dst, v.Words[2*index+1]), v.Words[2*index])
	default:
		return appendWord(dst, v.Words[index])
	}
}

func appendWord(dst []byte, word int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(word))
}

func wordAt(data []byte) int64 { return int64(binary.BigEndian.Uint64(data)) }

func flipSign(word int64) int64 { return int64(uint64(word) ^ signBit) }

// floatOrder turns a float's bits into an integer of the same order, and back.
func floatOrder(word int64) int64 { return word ^ int64(uint64(word>>63)>>1) }

// appendOrdered appends the next row's value as bytes that sort as it does, with null first. None is the start of another.
func (r *leafReader) appendOrdered(dst []byte, row int) []byte {
	index, v := r.next(row), r.vector()
	if index < 0 {
		return append(dst, null)
	}
	dst = append(dst, present)
	switch {
	case v.Layout == column.Text:
		// Two zeros end the text, and sort before a zero within it.
		return append(append(dst, bytes.ReplaceAll(v.Text(index), []byte{0}, []byte{0, 1})...), 0, 0)
	case v.Layout == column.DoubleWord:
		return appendWord(appendWord(dst, flipSign(v.Words[2*index+1])), v.Words[2*index])
	case r.isFloat():
		return appendWord(dst, flipSign(floatOrder(v.Words[index])))
	default:
		return appendWord(dst, flipSign(v.Words[index]))
	}
}

func orderedTime(microseconds int64) []byte {
	return appendWord([]byte{present}, flipSign(microseconds))
}

// firstOrdered returns the first of some ordered values, or nil if it is null.
func firstOrdered(values []byte, layout column.Layout) []byte {
	switch {
	case values[0] == null:
		return nil
	case layout == column.Text:
		return values[:bytes.Index(values, []byte{0, 0})+2]
	case layout == column.DoubleWord:
		return values[:1+16]
	default:
		return values[:1+8]
	}
}

// putOrdered gives a slot of the leaf's vector an ordered value, unless there is none.
func (l leaf) putOrdered(v *column.Vector, slot int, value []byte) {
	if len(value) <= 1 {
		return
	}
	value = value[1:]
	v.Mark(slot)
	switch {
	case v.Layout == column.Text:
		v.Bytes = append(v.Bytes, bytes.ReplaceAll(value[:len(value)-2], []byte{0, 1}, []byte{0})...)
		v.Ends = append(v.Ends, uint32(len(v.Bytes)))
	case v.Layout == column.DoubleWord:
		v.Words = append(v.Words, wordAt(value[8:]), flipSign(wordAt(value)))
	case l.isFloat():
		v.Words = append(v.Words, floatOrder(flipSign(wordAt(value))))
	default:
		v.Words = append(v.Words, flipSign(wordAt(value)))
	}
}
