package orc

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// The four kinds of run in ORC's integer run-length encoding, version 2, as
// the top bits of a run's first byte.
const (
	shortRepeatRun = 0 << 6
	directRun      = 1 << 6
	patchedBaseRun = 2 << 6
	deltaRun       = 3 << 6
)

const (
	maxRun         = 512
	minShortRepeat = 3
	maxShortRepeat = 10
	// worthwhileRepeat is the shortest repeat that interrupts other values.
	worthwhileRepeat = 32
	// Between values below safeMagnitude no difference overflows, in us or a reader.
	safeMagnitude = 1 << 55
)

// appendIntegerRun writes one run from the start of values, and returns how many it took.
func appendIntegerRun(dst []byte, values []int64, signed bool) ([]byte, int) {
	values = values[:min(len(values), maxRun)]
	if n := leadingRepeats(values); n >= worthwhileRepeat || n == len(values) && n >= minShortRepeat {
		return appendRepeat(dst, wire(values[0], signed), n), n
	}
	values = values[:beforeRepeat(values)]

	low, high := bounds(values)
	width := alignedWidth(wire(low, signed) | wire(high, signed))
	if len(values) >= 3 && low > -safeMagnitude && high < safeMagnitude {
		offsetWidth := alignedWidth(uint64(high - low))
		if stepWidth, ok := deltaWidth(values); ok && stepWidth <= offsetWidth && stepWidth < width {
			return appendDelta(dst, values, stepWidth, signed), len(values)
		}
		const baseCost = 8 * 8
		if (width-offsetWidth)*len(values) > baseCost {
			return appendOffsets(dst, values, low, offsetWidth), len(values)
		}
	}
	dst = appendRunHeader(dst, directRun, width, len(values))
	if !signed {
		return appendPacked(dst, values, 0, width), len(values)
	}
	var zigzag [maxRun]int64
	for i, v := range values {
		zigzag[i] = v<<1 ^ v>>63
	}
	return appendPacked(dst, zigzag[:len(values)], 0, width), len(values)
}

// wire returns v as a stream stores it: zigzag encoded if the stream is signed.
func wire(v int64, signed bool) uint64 {
	if signed {
		return uint64(v<<1 ^ v>>63)
	}
	return uint64(v)
}

func bounds(values []int64) (low, high int64) {
	low, high = values[0], values[0]
	for _, v := range values {
		low, high = min(low, v), max(high, v)
	}
	return low, high
}

func leadingRepeats(values []int64) int {
	for n, v := range values {
		if v != values[0] {
			return n
		}
	}
	return len(values)
}

// beforeRepeat counts the values, at least one, that come before a worthwhile repeat.
// It probes at intervals, so it may pass over one that is less than twice that long.
func beforeRepeat(values []int64) int {
	for n := 1; n+worthwhileRepeat <= len(values); n += worthwhileRepeat {
		probe := values[n : n+worthwhileRepeat]
		if probe[0] == probe[worthwhileRepeat-1] && leadingRepeats(probe) == worthwhileRepeat {
			for n > 1 && values[n-1] == values[n] {
				n--
			}
			return n
		}
	}
	return len(values)
}

// deltaWidth reports whether the values only rise or only fall, and the bits that
// a step needs: none if all are equal. The first step sets the direction, and zero is up.
func deltaWidth(values []int64) (width int, monotonic bool) {
	first := values[1] - values[0]
	direction := first>>63 | 1
	var steps, irregular int64
	for i := 2; i < len(values); i++ {
		step := values[i] - values[i-1]
		steps |= step * direction
		if steps < 0 {
			return 0, false
		}
		irregular |= step ^ first
	}
	if irregular == 0 {
		return 0, true
	}
	// In a delta run, the code for one bit means none.
	return max(2, alignedWidth(uint64(steps))), true
}

func appendRepeat(dst []byte, value uint64, n int) []byte {
	if n > maxShortRepeat {
		return append(binary.AppendUvarint(appendRunHeader(dst, deltaRun, 0, n), value), 0)
	}
	size := (bits.Len64(value|1) + 7) / 8
	return appendBigEndian(append(dst, byte(shortRepeatRun|(size-1)<<3|(n-minShortRepeat))), value, size)
}

func appendDelta(dst []byte, values []int64, width int, signed bool) []byte {
	first := values[1] - values[0]
	dst = appendRunHeader(dst, deltaRun, width, len(values))
	dst = binary.AppendVarint(binary.AppendUvarint(dst, wire(values[0], signed)), first)
	if width == 0 {
		return dst
	}
	direction := first>>63 | 1
	var steps [maxRun]int64
	for i := 2; i < len(values); i++ {
		steps[i] = (values[i] - values[i-1]) * direction
	}
	return appendPacked(dst, steps[2:len(values)], 0, width)
}

// appendOffsets writes values as their distances from the least, which suits
// dates, timestamps and ids. That is a patched-base run with nothing to patch;
// readers insist on one patch, so it has one that changes no bit.
func appendOffsets(dst []byte, values []int64, base int64, width int) []byte {
	// The base is a sign bit and a magnitude.
	stored := uint64(max(base, -base))
	size := bits.Len64(stored)/8 + 1
	if base < 0 {
		stored |= 1 << (8*size - 1)
	}
	const onePatch, emptyPatch = 1, 0
	dst = append(appendRunHeader(dst, patchedBaseRun, width, len(values)), byte(size-1)<<5, onePatch)
	dst = appendPacked(appendBigEndian(dst, stored, size), values, base, width)
	return append(dst, emptyPatch)
}

func appendRunHeader(dst []byte, kind byte, width, n int) []byte {
	code := max(0, width-1)
	if width > 24 {
		code = 23 + width/8
	}
	return append(dst, kind|byte(code<<1|(n-1)>>8), byte(n-1))
}

// alignedWidth returns the bits needed for v, rounded up to a divisor or a
// multiple of eight. Readers have fast paths for those, and compressors see whole values.
func alignedWidth(v uint64) int {
	switch width := bits.Len64(v | 1); {
	case width <= 2:
		return width
	case width <= 4:
		return 4
	default:
		return (width + 7) &^ 7
	}
}

func appendBigEndian(dst []byte, v uint64, size int) []byte {
	return binary.BigEndian.AppendUint64(dst, v<<(64-8*size))[:len(dst)+size]
}

// appendPacked writes each value less base in width bits, the highest first.
func appendPacked(dst []byte, values []int64, base int64, width int) []byte {
	// Whole words are stored, and each overwrites the spare end of the last.
	at, end := len(dst), len(dst)+(len(values)*width+7)/8
	dst = slices.Grow(dst, end-at+8)[:end+8]
	for perWord := 64 / width; len(values) > 0; at += perWord * width / 8 {
		n := min(perWord, len(values))
		var word uint64
		for _, v := range values[:n] {
			word = word<<(width&63) | uint64(v-base)
		}
		binary.BigEndian.PutUint64(dst[at:], word<<((64-n*width)&63))
		values = values[n:]
	}
	return dst[:end]
}
