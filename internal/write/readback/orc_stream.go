package readback

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	usualBlock = 256 << 10
	// largestBlock is the most that a block's header can count.
	largestBlock = 1 << 23
)

// orcBlocks is how a file's streams are compressed.
type orcBlocks struct {
	unpack decompressor
	size   int
	// scratch takes any block, so that each stream holds only as much as its own need.
	scratch []byte
}

// orcStream reads the bytes of one stream, a block at a time.
type orcStream struct {
	blocks  *orcBlocks
	section section
	// data is the rest of the block in hand.
	data, buffer []byte
	joined       []byte
}

// more reports whether a byte is left, and moves to the block that has it.
func (s *orcStream) more() bool {
	for len(s.data) == 0 && s.section.left() > 0 {
		b := s.blocks
		if b.unpack == nil {
			s.data = s.section.take(len(s.section.peek(1)))
			break
		}
		h := s.section.take(3)
		header := int(h[0]) | int(h[1])<<8 | int(h[2])<<16
		s.data = s.section.take(header >> 1)
		if header&1 == 0 {
			b.scratch = resize(b.scratch, b.size)
			s.buffer = append(s.buffer[:0], b.scratch[:sound(b.unpack(s.data, b.scratch))]...)
			s.data = s.buffer
		}
	}
	return len(s.data) > 0
}

func (s *orcStream) need() {
	if !s.more() {
		damaged("a column's data ends early")
	}
}

func (s *orcStream) byte() byte {
	if len(s.data) == 0 {
		s.need()
	}
	b := s.data[0]
	s.data = s.data[1:]
	return b
}

// appendTo appends the next n bytes. It grows dst only as they come, since n may be damaged.
func (s *orcStream) appendTo(dst []byte, n int) []byte {
	for n > 0 {
		s.need()
		piece := cut(&s.data, min(n, len(s.data)))
		dst, n = append(dst, piece...), n-len(piece)
	}
	return dst
}

// take returns the next n bytes, which are valid until the next call.
func (s *orcStream) take(n int) []byte {
	if n <= len(s.data) {
		return cut(&s.data, n)
	}
	s.joined = s.appendTo(s.joined[:0], n)
	return s.joined
}

func (s *orcStream) varint() (value uint64) {
	for shift := 0; shift < 70; shift += 7 {
		b := s.byte()
		value |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return value
		}
	}
	damaged("it has a number of more than 64 bits")
	return 0
}

// appendByteRun appends the next run of a stream of bytes.
func (s *orcStream) appendByteRun(dst []byte) []byte {
	header := int(int8(s.byte()))
	if header < 0 {
		return s.appendTo(dst, -header)
	}
	value, run := s.byte(), extend(&dst, header+3)
	for i := range run {
		run[i] = value
	}
	return dst
}

// orcBytes reads a stream of bytes, or of booleans as a byte each.
type orcBytes struct {
	orcStream
	bits bool
	// ahead has been decoded and not yet taken. It lies in decoded.
	ahead, decoded, packed []byte
}

func (r *orcBytes) peek(n int) []byte {
	if len(r.ahead) < n {
		r.decoded = append(r.decoded[:0], r.ahead...)
		for len(r.decoded) < n {
			if !r.bits {
				r.decoded = r.appendByteRun(r.decoded)
				continue
			}
			r.packed = r.appendByteRun(r.packed[:0])
			for _, b := range r.packed {
				// The product has a copy of b every nine bits, which puts each of its bits at the top of a byte.
				r.decoded = binary.LittleEndian.AppendUint64(r.decoded, uint64(b)*0x8040201008040201>>7&0x0101010101010101)
			}
		}
		r.ahead = r.decoded
	}
	return r.ahead[:n]
}

// skip passes values that have been peeked at, if there are any.
func (r *orcBytes) skip(n int) { r.ahead = r.ahead[min(n, len(r.ahead)):] }

// orcIntegers reads a stream of integers, in either version of their encoding.
type orcIntegers struct {
	orcStream
	signed, second bool
	// ahead has been decoded and not yet taken. It lies in decoded.
	ahead, decoded []int64
}

func (r *orcIntegers) peek(n int) []int64 {
	if len(r.ahead) < n {
		r.decoded = append(r.decoded[:0], r.ahead...)
		for len(r.decoded) < n {
			if r.second {
				r.secondRun()
			} else {
				r.firstRun()
			}
		}
		r.ahead = r.decoded
	}
	return r.ahead[:n]
}

func (r *orcIntegers) next(n int) []int64 {
	values := r.peek(n)
	r.ahead = r.ahead[n:]
	return values
}

func (r *orcIntegers) value(stored uint64) int64 {
	if r.signed {
		return protowire.DecodeZigZag(stored)
	}
	return int64(stored)
}

func (r *orcIntegers) appendSeries(first, step int64, count int) {
	run := extend(&r.decoded, count)
	for i := range run {
		run[i] = first + int64(i)*step
	}
}

func (r *orcIntegers) firstRun() {
	header := int(int8(r.byte()))
	if header >= 0 {
		step := int64(int8(r.byte()))
		r.appendSeries(r.value(r.varint()), step, header+3)
		return
	}
	for range -header {
		r.decoded = append(r.decoded, r.value(r.varint()))
	}
}

// orcWidths has the bits that each code of five bits stands for.
var orcWidths = [32]int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32, 40, 48, 56, 64}

func (r *orcIntegers) secondRun() {
	const shortRepeat, direct, patched = 0, 1, 2
	header := r.byte()
	if header>>6 == shortRepeat {
		r.appendSeries(r.value(r.bigEndian(int(header>>3)+1)), 0, int(header&7)+3)
		return
	}
	code, count := header>>1&31, int(header&1)<<8+int(r.byte())+1
	switch header >> 6 {
	case direct:
		run := extend(&r.decoded, count)
		r.unpack(run, orcWidths[code])
		for i := 0; r.signed && i < count; i++ {
			run[i] = protowire.DecodeZigZag(uint64(run[i]))
		}
	case patched:
		r.patchedRun(extend(&r.decoded, count), orcWidths[code])
	default:
		first := r.value(r.varint())
		step := protowire.DecodeZigZag(r.varint())
		if code == 0 {
			r.appendSeries(first, step, count)
			return
		}
		run := extend(&r.decoded, count)
		run[0], run[1] = first, first+step
		r.unpack(run[2:], orcWidths[code])
		direction := step>>63 | 1
		for i := 2; i < count; i++ {
			run[i] = run[i-1] + direction*run[i]
		}
	}
}

// patchedRun reads offsets from a base, and then the high bits of the few that need more.
func (r *orcIntegers) patchedRun(run []int64, width int) {
	third, fourth := r.byte(), r.byte()
	baseBytes, patchWidth, gapWidth := int(third>>5)+1, orcWidths[third&31], int(fourth>>5)+1
	stored, sign := r.bigEndian(baseBytes), uint64(1)<<(8*baseBytes-1)
	base := int64(stored &^ sign)
	if stored&sign != 0 {
		base = -base
	}
	r.unpack(run, width)
	code := 0
	for orcWidths[code] < patchWidth+gapWidth {
		code++
	}
	var room [31]int64
	patches, at := room[:fourth&31], 0
	r.unpack(patches, orcWidths[code])
	for _, patch := range patches {
		at += int(uint64(patch) >> patchWidth)
		run[at] |= patch & (1<<patchWidth - 1) << width
	}
	for i := range run {
		run[i] += base
	}
}

func (r *orcIntegers) bigEndian(size int) (value uint64) {
	for _, b := range r.take(size) {
		value = value<<8 | uint64(b)
	}
	return value
}

// unpack reads values of the given bits, highest first. Those over 32 bits are whole bytes.
func (r *orcIntegers) unpack(values []int64, width int) {
	data := r.take((len(values)*width + 7) / 8)
	for i := range values {
		bit := i * width
		rest := data[bit>>3:]
		if len(rest) < 8 {
			var padded [8]byte
			copy(padded[:], rest)
			rest = padded[:]
		}
		values[i] = int64(binary.BigEndian.Uint64(rest) << (bit & 7) >> (64 - width))
	}
}
