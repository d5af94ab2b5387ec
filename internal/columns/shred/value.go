package shred

import (
	"math"
	"strconv"
	"unsafe"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/read/jsontext"
)

// value writes the JSON value at i to a slot of n, and returns its end.
// This is the hot path: what its shortcuts do not take goes to convert.
func (s *Shredder) value(n *node, i, slot int) int {
	t, v := s.text, n.vector
	switch n.shortcut {
	case fineTimeShortcut:
		if t.At(i) != '"' || t.At(i+14) != ':' {
			break
		}
		end := t.Stop(i + 1)
		if _, _, ok := scalar.ParseTimestamp(t.Bytes(i+1, end)); !ok || t.At(end) != '"' {
			break
		}
		fallthrough
	case stringShortcut:
		if t.At(i) != '"' {
			break
		}
		end := t.Stop(i + 1)
		if t.At(end) != '"' {
			return s.unusualString(n, i, slot)
		}
		if size, used := end-i-1, len(v.Bytes); size <= jsontext.Padding && cap(v.Bytes)-used >= jsontext.Padding {
			// A copy of fixed size costs less than a branch on the real one.
			from, to := t.Block(i+1), (*[4][16]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(v.Bytes)), used))
			to[0] = from[0]
			to[1] = from[1]
			to[2] = from[2]
			to[3] = from[3]
			v.Bytes = v.Bytes[:used+size]
		} else {
			v.Bytes = append(v.Bytes, t.Bytes(i+1, end)...)
		}
		putText(v, slot)
		return end + 1
	case integerShortcut:
		if number, end := t.Plain(i); end > 0 && number.Fraction == 0 && number.Digits <= n.largest {
			putWord(v, slot, signed(number.Digits, number.Negative))
			return end
		}
	case doubleShortcut:
		if number, end := t.Plain(i); end > 0 && (scalar.PlainlyDouble(number) || n.declared && number.Fraction > 0) {
			putWord(v, slot, int64(math.Float64bits(number.Float())))
			return end
		}
		if end := s.longDouble(n, i, slot); end > 0 {
			return end
		}
	case decimalShortcut:
		number, end := t.Plain(i)
		if scale := n.typ.Scale; end > 0 && number.Fraction <= scale && number.Whole+scale <= min(n.typ.Precision, 18) && number.Digits <= n.largest {
			unscaled := signed(number.Digits*jsontext.Pow10[scale-number.Fraction], number.Negative)
			v.Words = append(v.Words, unscaled, unscaled>>63)
			v.Mark(slot)
			return end
		}
	case booleanShortcut:
		// "true" and "false" differ in bit 4 of their first letter. Going by it spares a branch that would be missed often.
		w := t.Word(i)
		truth := w >> 4 & 1
		if w&(jsontext.FalseMask>>(8*truth)) == booleans[truth] {
			putWord(v, slot, int64(truth))
			return i + 5 - int(truth)
		}
	case dateShortcut:
		if t.At(i) == '"' && t.At(i+11) == '"' {
			if days, ok := scalar.ParseDate(t.Bytes(i+1, i+11)); ok {
				putWord(v, slot, days)
				return i + 12
			}
		}
	case timestampShortcut:
		if t.At(i) == '"' && t.At(i+14) == ':' {
			end := t.Stop(i + 1)
			micros, finer, ok := scalar.ParseTimestamp(t.Bytes(i+1, end))
			if ok && !finer && t.At(end) == '"' && (micros%scalar.Millisecond == 0 || s.options.Tick == 1) && (micros >= 0 || !n.orc) {
				putWord(v, slot, micros)
				return end + 1
			}
		}
	case structShortcut:
		if t.At(i) == '{' {
			v.Mark(slot)
			return s.object(n, i, v.Count-1)
		}
		if end := t.EmptyArray(i); end > 0 {
			return s.emptyObject(n, i, end, slot)
		}
	case arrayShortcut:
		if t.At(i) == '[' {
			return s.array(n, i, slot)
		}
	case mapShortcut:
		if t.At(i) == '{' {
			return s.entries(n, i, slot)
		}
		if end := t.EmptyArray(i); end > 0 {
			return s.emptyObject(n, i, end, slot)
		}
	case noShortcut:
	}
	if uint32(t.Word(i)) == jsontext.NullWord && !n.required {
		return i + 4
	}
	return s.convert(n, i, slot)
}

var booleans = [2]uint64{jsontext.FalseWord, jsontext.TrueWord}

// longDouble is the double shortcut for fractions with an exponent or many digits. It returns zero for anything else.
func (s *Shredder) longDouble(n *node, i, slot int) int {
	end, integer := s.text.Number(i)
	if end < 0 || integer {
		return 0
	}
	// A zero may be a number too small for a double, which convert tells apart.
	token := s.text.Bytes(i, end)
	f, err := strconv.ParseFloat(unsafe.String(&token[0], len(token)), 64)
	if err != nil || f == 0 || !n.declared && !scalar.FloatKeeps(token, f, 64) {
		return 0
	}
	putWord(n.vector, slot, int64(math.Float64bits(f)))
	return end
}

// unusualString is the string shortcut for text with escapes or beyond ASCII.
func (s *Shredder) unusualString(n *node, i, slot int) int {
	end, escaped := s.text.String(i)
	if end < 0 {
		return end
	}
	if v := n.vector; escaped {
		v.Bytes = s.unquote(v.Bytes, n, i, end)
	} else {
		v.Bytes = append(v.Bytes, s.text.Bytes(i+1, end-1)...)
	}
	putText(n.vector, slot)
	return end
}

func (s *Shredder) unquote(dst []byte, n *node, i, end int) []byte {
	dst, halves := jsontext.Unquote(dst, s.text.Bytes(i, end))
	if halves > 0 {
		s.notes.adjusted(HalfSurrogate, n)
	}
	return dst
}

func signed(magnitude uint64, negative bool) int64 {
	if negative {
		return -int64(magnitude)
	}
	return int64(magnitude)
}

func putWord(v *column.Vector, slot int, word int64) {
	v.Words = append(v.Words, word)
	v.Mark(slot)
}

// putText ends the value whose bytes were just appended.
func putText(v *column.Vector, slot int) {
	v.Ends = append(v.Ends, uint32(len(v.Bytes)))
	v.Mark(slot)
}
