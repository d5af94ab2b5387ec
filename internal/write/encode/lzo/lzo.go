// Package lzo compresses to the LZO1X format. It follows the prose description
// of the stream in the Linux kernel's Documentation/staging/lzo.rst.
package lzo

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	hashBits = 13
	minMatch = 4

	// A copy has three forms, by distance: two bytes within nearDistance if it
	// is short, and three or more within middleDistance or farDistance.
	nearDistance   = 2 << 10
	nearLength     = 8
	middleDistance = 16 << 10
	// farDistance stops one short of the format's reach, because decoders of
	// LZO-RLE give the last distance another meaning.
	farDistance = 48<<10 - 2

	middleOpcode = 0x20
	farOpcode    = 0x10

	// A block's first byte may count this many literals, offset by openingBias.
	openingLiterals = 238
	openingBias     = 17
)

// Compress appends src to dst as one raw LZO1X block, with no header.
func Compress(dst, src []byte) []byte {
	dst = slices.Grow(dst, len(src)+len(src)/16+16)

	// recent holds the low 16 bits of where each hash was last seen. That
	// covers every legal distance, and a stale entry fails the comparison.
	var recent [1 << hashBits]uint16
	done := 0
	for at := 1; at+minMatch <= len(src); {
		word := binary.LittleEndian.Uint32(src[at:])
		slot := &recent[word*0x9e3779b1>>(32-hashBits)]
		distance := int(uint16(at) - *slot)
		*slot = uint16(at)
		if distance == 0 || distance > farDistance || binary.LittleEndian.Uint32(src[at-distance:]) != word {
			// Stride faster the longer nothing matches.
			at += 1 + min((at-done)>>5, 32)
			continue
		}
		end := at + minMatch + commonPrefix(src[at+minMatch:], src[at+minMatch-distance:])
		for at > done && at > distance && src[at-1] == src[at-1-distance] {
			at--
		}
		dst = appendLiterals(dst, src[done:at], done == 0)
		dst = appendCopy(dst, distance, end-at)
		at, done = end, end
	}
	dst = appendLiterals(dst, src[done:], done == 0)
	// A far copy with no distance ends the block.
	return append(dst, farOpcode|1, 0, 0)
}

// commonPrefix counts the bytes with which both begin; b is at least as long as a.
func commonPrefix(a, b []byte) int {
	n := 0
	for ; n+8 <= len(a); n += 8 {
		if diff := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); diff != 0 {
			return n + bits.TrailingZeros64(diff)/8
		}
	}
	for n < len(a) && a[n] == b[n] {
		n++
	}
	return n
}

// appendLiterals writes bytes that open the block or follow a copy.
func appendLiterals(dst, literals []byte, opening bool) []byte {
	switch n := len(literals); {
	case n == 0:
	case opening && n <= openingLiterals:
		dst = append(dst, byte(openingBias+n))
	case n <= 3:
		// Every form of copy keeps two bits for this in its last byte but one.
		dst[len(dst)-2] |= byte(n)
	default:
		dst = appendLength(dst, 0, 15, n-3)
	}
	return append(dst, literals...)
}

func appendCopy(dst []byte, distance, length int) []byte {
	if distance <= nearDistance && length <= nearLength {
		distance--
		return append(dst, byte((length-1)<<5|distance&7<<2), byte(distance>>3))
	}
	if distance <= middleDistance {
		distance--
		dst = appendLength(dst, middleOpcode, 31, length-2)
	} else {
		distance -= middleDistance
		dst = appendLength(dst, farOpcode|byte(distance>>14<<3), 7, length-2)
	}
	return binary.LittleEndian.AppendUint16(dst, uint16(distance<<2))
}

// appendLength writes an opcode whose low bits hold n if it is at most limit.
// Otherwise they are zero, and the rest follows: 255 for each zero byte, then the remainder.
func appendLength(dst []byte, opcode byte, limit, n int) []byte {
	if n <= limit {
		return append(dst, opcode|byte(n))
	}
	dst = append(dst, opcode)
	for n -= limit; n > 255; n -= 255 {
		dst = append(dst, 0)
	}
	return append(dst, byte(n))
}
