// Package jsontext scans lines of JSON in place, without allocating.
//
// A scanning function takes the offset where a token starts and returns the
// offset after it. On a syntax error it returns the complement (^) of the
// offending byte's offset, which is negative.
package jsontext

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"
)

// Padding is the spare capacity that a Text needs after its last byte.
const Padding = 64

// Text is lines of JSON, read without bounds checks. That is safe because the
// data ends in '\n', which ends every token and is not white space here, and
// because no read goes more than Padding bytes past a byte of the data.
type Text struct {
	data unsafe.Pointer
	// stops has a bit for each byte of data, set for those that interrupt a
	// plain string: quotes, backslashes, control characters and non-ASCII bytes.
	stops unsafe.Pointer
}

// Index holds the memory that a Text needs beside its data.
type Index struct {
	stops []byte
}

// Text prepares data for scanning. The result is valid until the next call.
func (x *Index) Text(data []byte) Text {
	if len(data) == 0 || data[len(data)-1] != '\n' || cap(data)-len(data) < Padding {
		panic("jsontext: data must end in a new line and have padding")
	}
	blocks := (len(data) + 63) / 64
	x.stops = slices.Grow(x.stops[:0], 8*blocks+8)[:8*blocks]
	findStops(x.stops, data[:64*blocks])
	return Text{unsafe.Pointer(&data[0]), unsafe.Pointer(&x.stops[0])}
}

// Line returns record, in buffer's memory, with the ending that Index.Text needs.
func Line(buffer, record []byte) []byte {
	return slices.Grow(append(append(buffer[:0], record...), '\n'), Padding)
}

// At returns byte i.
func (t Text) At(i int) byte {
	return *(*byte)(unsafe.Add(t.data, i))
}

// Word returns the eight bytes from i, the first in the lowest bits.
func (t Text) Word(i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(t.data, i))[:])
}

// Block returns the Padding bytes from i, in pieces that each copy in one
// instruction. They may run past the end of the data.
func (t Text) Block(i int) *[Padding / 16][16]byte {
	return (*[Padding / 16][16]byte)(unsafe.Add(t.data, i))
}

// Bytes returns the data from i to end, without copying it.
func (t Text) Bytes(i, end int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(t.data, i)), end-i)
}

// Stop returns the offset of the first byte from i that interrupts a plain string.
func (t Text) Stop(i int) int {
	for {
		if w := binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(t.stops, i>>3))[:]) >> (i & 7); w != 0 {
			return i + bits.TrailingZeros64(w)
		}
		i += 56
	}
}

// Space returns the offset of the first byte from i that is not white space.
func (t Text) Space(i int) int {
	const spaces = 1<<' ' | 1<<'\t' | 1<<'\r'
	for c := t.At(i); c <= ' ' && uint64(spaces)>>(c&63)&1 != 0; c = t.At(i) {
		i++
	}
	return i
}

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// findStopsPortable fills a byte of stops for each eight of data.
func findStopsPortable(stops, data []byte) {
	for i := range stops {
		w := binary.LittleEndian.Uint64(data[8*i:])
		// With the high bits cleared, no sum below carries into the next byte.
		low := w &^ highs
		plain := (low + ones*0x60) & (low ^ ones*'"' + ones*0x7f) & (low ^ ones*'\\' + ones*0x7f) &^ w
		stops[i] = byte((^plain & highs) * 0x0002040810204081 >> 56)
	}
}
