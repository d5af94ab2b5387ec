package orc

import (
	"encoding/binary"
	"math/bits"
)

const (
	minByteRun      = 3
	maxByteRun      = 127 + minByteRun
	maxByteLiterals = 128
)

// appendByteRuns writes values in ORC's byte run-length encoding.
func appendByteRuns(dst, values []byte) []byte {
	for len(values) > 0 {
		n := leadingBytes(values[:min(len(values), maxByteRun)])
		if n >= minByteRun {
			dst = append(dst, byte(n-minByteRun), values[0])
		} else {
			n = bytesBeforeRun(values[:min(len(values), maxByteLiterals)])
			dst = append(append(dst, byte(-n)), values[:n]...)
		}
		values = values[n:]
	}
	return dst
}

// leadingBytes counts the bytes at the start that equal the first.
func leadingBytes(values []byte) int {
	pattern := uint64(values[0]) * 0x0101010101010101
	n := 0
	for ; n+8 <= len(values); n += 8 {
		if diff := binary.LittleEndian.Uint64(values[n:]) ^ pattern; diff != 0 {
			return n + bits.TrailingZeros64(diff)/8
		}
	}
	for n < len(values) && values[n] == values[0] {
		n++
	}
	return n
}

// bytesBeforeRun finds a run that is worth ending literals for. It looks only
// at every eighth byte: short runs save little and slow down reader and writer alike.
func bytesBeforeRun(values []byte) int {
	for n := 1; n+8 <= len(values); n += 8 {
		if word := binary.LittleEndian.Uint64(values[n:]); word == bits.RotateLeft64(word, 8) {
			for n > 1 && values[n-1] == values[n] {
				n--
			}
			return n
		}
	}
	return len(values)
}

// bitWriter writes booleans to a stream: eight to a byte, the first in the
// highest bit, and the bytes run-length encoded.
type bitWriter struct {
	to    *stream
	whole []byte
	// The low count bits of partial come after whole, the first in bit 0.
	partial uint64
	count   int
}

// add appends the low n bits of word, from bit 0 up. Its other bits must be clear.
func (b *bitWriter) add(word uint64, n int) {
	b.partial |= word << b.count
	b.count += n
	if b.count >= 64 {
		b.whole = binary.BigEndian.AppendUint64(b.whole, bits.Reverse64(b.partial))
		b.count -= 64
		b.partial = word >> (n - b.count)
	}
}

// addRange appends the bits of a bitmap from first to end; those past its end are clear.
func (b *bitWriter) addRange(bitmap []uint64, first, end int) {
	for first < end {
		n := min(64-first&63, end-first)
		var word uint64
		if first>>6 < len(bitmap) {
			word = bitmap[first>>6] >> (first & 63) & (1<<n - 1)
		}
		b.add(word, n)
		first += n
	}
}

// mark records the start of a row group, which may be in the middle of a byte.
func (b *bitWriter) mark() {
	b.flush()
	b.to.markRun()
	b.to.positions = append(b.to.positions, uint64(b.count))
}

func (b *bitWriter) flush() {
	for ; b.count >= 8; b.count -= 8 {
		b.whole = append(b.whole, bits.Reverse8(byte(b.partial)))
		b.partial >>= 8
	}
	b.to.writeByteRuns(b.whole)
	b.whole = b.whole[:0]
}

// finish pads the last byte, and leaves b ready for another stream.
func (b *bitWriter) finish() {
	b.count = (b.count + 7) &^ 7
	b.flush()
}
