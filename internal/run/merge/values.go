package merge

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/schema"
)

// Tables remember their deletes in these encodings, so they must never change.
// A value has the same bytes under each type that Iceberg lets its column be promoted to,
// and a date in a sequence has those of its midnight.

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
		return appendOrderedText(dst, v.Text(index))
	case r.Type.Kind == schema.Date:
		return appendWord(dst, flipSign(v.Words[index]*scalar.Day))
	case v.Layout == column.DoubleWord:
		return appendWord(appendWord(dst, flipSign(v.Words[2*index+1])), v.Words[2*index])
	case r.isFloat():
		return appendWord(dst, flipSign(floatOrder(v.Words[index])))
	default:
		return appendWord(dst, flipSign(v.Words[index]))
	}
}

// appendOrderedText appends the text to order by, and then the value if that differs. It does for a time
// that is too fine for a timestamp column, whose zone and number of digits must not decide its place.
func appendOrderedText(dst, text []byte) []byte {
	if len(text) > len(time.DateTime) && text[len(time.DateOnly)] == 'T' {
		if at, err := time.Parse(time.RFC3339Nano, string(text)); err == nil {
			return appendEnded(appendEnded(dst, at.UTC().AppendFormat(nil, "2006-01-02T15:04:05.000000000Z")), text)
		}
	}
	return appendEnded(appendEnded(dst, text), nil)
}

// appendEnded ends a text with two zeros, which sort before a zero within it.
func appendEnded(dst, text []byte) []byte {
	return append(append(dst, bytes.ReplaceAll(text, []byte{0}, []byte{0, 1})...), 0, 0)
}

// cutOrderedText returns the value that appendOrderedText wrote, with its zeros still marked, and what follows.
func cutOrderedText(data []byte) (text, rest []byte) {
	orderedBy, rest, _ := bytes.Cut(data, []byte{0, 0})
	if text, rest, _ = bytes.Cut(rest, []byte{0, 0}); len(text) == 0 {
		text = orderedBy
	}
	return text, rest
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
		_, rest := cutOrderedText(values[1:])
		return values[:len(values)-len(rest)]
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
		text, _ := cutOrderedText(value)
		v.Bytes = append(v.Bytes, bytes.ReplaceAll(text, []byte{0, 1}, []byte{0})...)
		v.Ends = append(v.Ends, uint32(len(v.Bytes)))
	case v.Layout == column.DoubleWord:
		v.Words = append(v.Words, wordAt(value[8:]), flipSign(wordAt(value)))
	case l.Type.Kind == schema.Date:
		v.Words = append(v.Words, flipSign(wordAt(value))/scalar.Day)
	case l.isFloat():
		v.Words = append(v.Words, floatOrder(flipSign(wordAt(value))))
	default:
		v.Words = append(v.Words, flipSign(wordAt(value)))
	}
}
