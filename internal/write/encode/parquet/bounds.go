package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/format"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/schema"
)

// maxBoundLength is where the bounds of text and binary are cut.
const maxBoundLength = 64

type int128 struct {
	high int64
	low  uint64
}

func widen(n int64) int128 { return int128{n >> 63, uint64(n)} }

func (a int128) less(b int128) bool { return a.high < b.high || a.high == b.high && a.low < b.low }

// bounds holds every value of a chunk or a file, NaN aside.
type bounds struct {
	known bool // false if there is no such value
	nans  int64
	// min and max are for numbers; those of floats are passed through floatOrder.
	min, max int128
	// lower and upper are for text and binary. Upper is nil if no short bound exists.
	lower, upper           []byte
	lowerExact, upperExact bool
}

// floatOrder maps a double's bits to an integer that sorts as the double does, and back.
func floatOrder(word int64) int64 { return word ^ int64(uint64(word>>63)>>1) }

func (b *bounds) addNumbers(least, most int128) {
	if !b.known || least.less(b.min) {
		b.min = least
	}
	if !b.known || b.max.less(most) {
		b.max = most
	}
	b.known = true
}

// addValues widens b to hold some values of a vector that is not text.
func (b *bounds) addValues(l *leaf, v *column.Vector, from, to int) {
	least, most := int64(math.MaxInt64), int64(math.MinInt64)
	switch l.kind {
	case schema.Decimal:
		for i := from; i < to; i++ {
			n := int128{v.Words[2*i+1], uint64(v.Words[2*i])}
			b.addNumbers(n, n)
		}
	case schema.Float, schema.Double:
		const infinity = 0x7ff << 52
		for _, word := range v.Words[from:to] {
			if word&math.MaxInt64 > infinity {
				b.nans++
				continue
			}
			least, most = min(least, floatOrder(word)), max(most, floatOrder(word))
		}
	default:
		for _, word := range v.Words[from:to] {
			least, most = min(least, word), max(most, word)
		}
	}
	if least <= most {
		b.addNumbers(widen(least), widen(most))
	}
}

// merge widens b to hold the values of another chunk of the same leaf.
func (b *bounds) merge(other *bounds) {
	b.nans += other.nans
	if !other.known {
		return
	}
	if !b.known || bytes.Compare(other.lower, b.lower) < 0 {
		b.lower = other.lower
	}
	if !b.known || other.upper == nil || b.upper != nil && bytes.Compare(other.upper, b.upper) > 0 {
		b.upper = other.upper
	}
	b.addNumbers(other.min, other.max)
}

// plain returns the bounds as Parquet's statistics have them, using room for numbers.
func (b *bounds) plain(l *leaf, room []byte) (lower, upper []byte) {
	least, most := int64(b.min.low), int64(b.max.low)
	switch {
	case l.fixedBytes() && l.width > maxBoundLength:
		return nil, nil // A bound that is cut short would be no value of the type.
	case l.holdsBytes():
		return b.lower, b.upper
	case l.physical == format.Boolean:
		room = append(room, byte(least), byte(most))
	case l.wide:
		room = appendWideDecimals(room, l.width, []int64{least, b.min.high, most, b.max.high})
	case l.physical == format.Float || l.physical == format.Double:
		// Readers differ on the order of the two zeros, so a bound at zero takes in both.
		const negativeZero = math.MinInt64
		least, most = floatOrder(least), floatOrder(most)
		if least == 0 {
			least = negativeZero
		}
		if most == negativeZero {
			most = 0
		}
		fallthrough
	default:
		room = appendWords(room, l, []int64{least, most})
	}
	return slices.Clip(room[:len(room)/2]), room[len(room)/2:]
}

// statistics is plain for bounds that a reader may skip rows by. Upper is nil if there are none.
func (b *bounds) statistics(l *leaf, room []byte) (lower, upper []byte) {
	// Engines disagree on where NaN sorts, so bounds that leave it out would make some of them skip rows.
	if !b.known || b.nans > 0 {
		return nil, nil
	}
	return b.plain(l, room)
}

// iceberg returns the bounds in Iceberg's single-value serialization, which differs only for decimals.
func (b *bounds) iceberg(l *leaf) (lower, upper []byte) {
	switch {
	case !b.known:
		return nil, nil
	case l.variant == schema.UUID:
		// Iceberg's Java library compares UUIDs as signed numbers and the others
		// as bytes, so bounds in either order would make some engine skip rows.
		return nil, nil
	case l.kind == schema.Decimal:
		return shortestBigEndian(b.min), shortestBigEndian(b.max)
	}
	return b.plain(l, nil)
}

func shortestBigEndian(n int128) []byte {
	out := make([]byte, 16)
	putBigEndian(out, n)
	for len(out) > 1 && int8(out[0]) == int8(out[1])>>7 {
		out = out[1:]
	}
	return out
}

// textRange finds the least and greatest text of a chunk, which it borrows. A text
// whose prefix lies strictly between the two prefixes need not be added.
type textRange struct {
	known                bool
	min, max             []byte
	minPrefix, maxPrefix uint64
}

// prefixOf returns the first eight bytes of text, padded with zeros, as a number that sorts as they do.
func prefixOf(text []byte) uint64 {
	if len(text) >= 8 {
		return binary.BigEndian.Uint64(text)
	}
	var padded [8]byte
	copy(padded[:], text)
	return binary.BigEndian.Uint64(padded[:])
}

func (r *textRange) add(text []byte, prefix uint64) {
	if !r.known || prefix <= r.minPrefix && bytes.Compare(text, r.min) < 0 {
		r.min, r.minPrefix = text, prefix
	}
	if !r.known || prefix >= r.maxPrefix && bytes.Compare(text, r.max) > 0 {
		r.max, r.maxPrefix = text, prefix
	}
	r.known = true
}

// bounds returns a copy of the range, cut short. The bounds of UTF-8 are UTF-8 too.
func (r *textRange) bounds(isUTF8 bool) bounds {
	b := bounds{known: r.known, lowerExact: len(r.min) <= maxBoundLength, upperExact: len(r.max) <= maxBoundLength}
	b.lower, b.upper = cutText(r.min, isUTF8), cutText(r.max, isUTF8)
	if !b.upperExact {
		b.upper = successor(b.upper, isUTF8)
	}
	return b
}

// cutText returns a copy of the start of text, never nil.
func cutText(text []byte, isUTF8 bool) []byte {
	length := min(len(text), maxBoundLength)
	for isUTF8 && length > 0 && length < len(text) && !utf8.RuneStart(text[length]) {
		length--
	}
	return append([]byte{}, text[:length]...)
}

// successor turns prefix into a text that follows all that begin with it, or returns nil if none does.
func successor(prefix []byte, isUTF8 bool) []byte {
	for len(prefix) > 0 {
		last, size := rune(prefix[len(prefix)-1]), 1
		if isUTF8 {
			last, size = utf8.DecodeLastRune(prefix)
		}
		prefix = prefix[:len(prefix)-size]
		switch {
		case !isUTF8 && last < math.MaxUint8:
			return append(prefix, byte(last+1))
		case isUTF8 && utf8.RuneLen(last) == size && utf8.ValidRune(last+1):
			return utf8.AppendRune(prefix, last+1)
		}
	}
	return nil
}
