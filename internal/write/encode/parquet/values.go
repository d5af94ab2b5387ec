package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/parquet-go/parquet-go/format"

	"github.com/athenaload/athenaload/internal/columns/column"
)

// cursor is a position among the values of a leaf, across its batches.
type cursor struct {
	vectors []*column.Vector
	at      int // in the first vector
}

// next moves over at most limit values of one vector. Some value must remain.
func (c *cursor) next(limit int) (v *column.Vector, from, to int) {
	for c.at == c.vectors[0].Count {
		c.vectors, c.at = c.vectors[1:], 0
	}
	v, from = c.vectors[0], c.at
	c.at = min(v.Count, from+limit)
	return v, from, c.at
}

func (c *cursor) skip(count int) {
	for count > 0 {
		_, from, to := c.next(count)
		count -= to - from
	}
}

// textsWithin returns how many of the next values of a text leaf make about size bytes, and at least one.
func (c *cursor) textsWithin(size int) int {
	count, from := 0, c.at
	for _, v := range c.vectors {
		plainSize := func(n int) int { return 4*n + v.Start(from+n) - v.Start(from) }
		left := v.Count - from
		if plainSize(left) > size {
			return max(1, count+sort.Search(left, func(n int) bool { return plainSize(n+1) > size }))
		}
		count, size, from = count+left, size-plainSize(left), 0
	}
	return count
}

// lowWords appends the low halves of a decimal's values.
func lowWords(dst, words []int64) []int64 {
	for i := 0; i < len(words); i += 2 {
		dst = append(dst, words[i])
	}
	return dst
}

// extend lengthens b by n bytes, and also returns those.
func extend(b []byte, n int) (all, added []byte) {
	all = slices.Grow(b, n)[:len(b)+n]
	return all, all[len(b):]
}

// appendWords appends the PLAIN form of numbers that take one word each.
func appendWords(dst []byte, l *leaf, words []int64) []byte {
	dst, out := extend(dst, l.width*len(words))
	switch {
	case l.physical == format.FixedLenByteArray:
		for i, word := range words {
			putBigEndian(out[i*l.width:][:l.width], widen(word))
		}
	case l.physical == format.Float:
		for i, word := range words {
			binary.LittleEndian.PutUint32(out[4*i:], math.Float32bits(float32(math.Float64frombits(uint64(word)))))
		}
	case l.physical == format.Int32:
		for i, word := range words {
			binary.LittleEndian.PutUint32(out[4*i:], uint32(word))
		}
	case l.millis:
		for i, micros := range words {
			// The second term turns Go's rounding towards zero into rounding down.
			binary.LittleEndian.PutUint64(out[8*i:], uint64(micros/1000+micros%1000>>63))
		}
	default:
		for i, word := range words {
			binary.LittleEndian.PutUint64(out[8*i:], uint64(word))
		}
	}
	return dst
}

// appendWideDecimals appends the PLAIN form of decimals that take two words each.
func appendWideDecimals(dst []byte, width int, words []int64) []byte {
	dst, out := extend(dst, width*len(words)/2)
	for i := range len(words) / 2 {
		putBigEndian(out[i*width:][:width], int128{words[2*i+1], uint64(words[2*i])})
	}
	return dst
}

// putBigEndian fills out with the low bytes of n.
func putBigEndian(out []byte, n int128) {
	var all [16]byte
	binary.BigEndian.PutUint64(all[:], uint64(n.high))
	binary.BigEndian.PutUint64(all[8:], n.low)
	copy(out, all[16-len(out):])
}

// appendBooleans appends the next count values, a bit each.
func appendBooleans(dst []byte, c *cursor, count int) []byte {
	dst, out := extend(dst, (count+7)/8)
	clear(out)
	for done := 0; done < count; {
		v, from, to := c.next(count - done)
		for _, word := range v.Words[from:to] {
			out[done>>3] |= byte(word) << (done & 7)
			done++
		}
	}
	return dst
}

// checkLengths refuses a value of another length, which would shift every value after it.
func checkLengths(vectors []*column.Vector, length int) error {
	for _, v := range vectors {
		for i := range v.Count {
			if got := len(v.Text(i)); got != length {
				return fmt.Errorf("a value has %d bytes, and its type has %d", got, length)
			}
		}
	}
	return nil
}

// appendFixedBytes is appendTexts for values that are stored without their length.
func appendFixedBytes(dst []byte, v *column.Vector, from, to int, seen *textRange) []byte {
	for i := from; i < to; i++ {
		seen.add(v.Text(i), prefixOf(v.Text(i)))
	}
	return append(dst, v.Bytes[v.Start(from):v.Start(to)]...)
}

// shortText is the most that appendTexts copies in fixed steps, which may overshoot
// the value but spare it a call and a branch on its length.
const shortText = 48

// appendTexts appends the PLAIN form of some of a vector's values, and widens seen to hold them.
func appendTexts(dst []byte, v *column.Vector, from, to int, seen *textRange) []byte {
	text, start := v.Bytes, v.Start(from)
	dst, out := extend(dst, 4*(to-from)+v.Start(to)-start+shortText)
	at := 0
	for _, e := range v.Ends[from:to] {
		end := int(e)
		length := end - start
		var prefix uint64
		if length <= shortText && start+shortText <= len(text) {
			source, target := (*[shortText]byte)(text[start:]), (*[4 + shortText]byte)(out[at:])
			binary.LittleEndian.PutUint32(target[:], uint32(length))
			*(*[16]byte)(target[4:]) = *(*[16]byte)(source[:])
			*(*[16]byte)(target[20:]) = *(*[16]byte)(source[16:])
			*(*[16]byte)(target[36:]) = *(*[16]byte)(source[32:])
			prefix = binary.BigEndian.Uint64(source[:]) &^ (math.MaxUint64 >> (8 * uint(length)))
		} else {
			binary.LittleEndian.PutUint32(out[at:], uint32(length))
			copy(out[at+4:], text[start:end])
			prefix = prefixOf(text[start:end])
		}
		if prefix <= seen.minPrefix || prefix >= seen.maxPrefix {
			seen.add(text[start:end], prefix)
		}
		at, start = at+4+length, end
	}
	return dst[:len(dst)-shortText]
}
