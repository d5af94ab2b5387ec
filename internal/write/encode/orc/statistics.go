package orc

import (
	"bytes"
	"math"
	"math/bits"
	"unicode/utf8"
)

// maxBoundBytes is the longest text kept as a bound. It holds any char(255).
const maxBoundBytes = 1024

// statistics describes one column of a row group, a stripe or a file. Each type
// uses some of the bounds; the rest stay empty, with the low above the high.
type statistics struct {
	count   int64
	hasNull bool
	// sum adds up integers, with wraparound, or the lengths of text.
	sum       int64
	low, high int64

	floatLow, floatHigh, floatSum float64
	nans                          int64

	decimalLow, decimalHigh int128

	hasText           bool
	textLow, textHigh []byte
}

func (s *statistics) reset() {
	*s = statistics{
		low: math.MaxInt64, high: math.MinInt64,
		floatLow: math.Inf(1), floatHigh: math.Inf(-1),
		decimalLow: int128{high: math.MaxInt64}, decimalHigh: int128{high: math.MinInt64},
		textLow: s.textLow[:0], textHigh: s.textHigh[:0],
	}
}

func (s *statistics) addIntegers(values []int64) {
	low, high, sum := s.low, s.high, s.sum
	for _, v := range values {
		low, high, sum = min(low, v), max(high, v), sum+v
	}
	s.low, s.high, s.sum = low, high, sum
}

// addFloats leaves NaN out of the bounds but not out of the sum, where readers
// look for it before they trust the bounds.
func (s *statistics) addFloats(words []int64) {
	low, high, sum := s.floatLow, s.floatHigh, s.floatSum
	for _, word := range words {
		v := math.Float64frombits(uint64(word))
		sum += v
		if v >= low && v <= high {
			continue
		}
		if math.IsNaN(v) {
			s.nans++
		} else {
			low, high = min(low, v), max(high, v)
		}
	}
	s.floatLow, s.floatHigh, s.floatSum = low, high, sum
}

func (s *statistics) addDecimal(v int128) {
	if v.less(s.decimalLow) {
		s.decimalLow = v
	}
	if s.decimalHigh.less(v) {
		s.decimalHigh = v
	}
}

func (s *statistics) addTextBounds(low, high []byte) {
	if !s.hasText || bytes.Compare(low, s.textLow) < 0 {
		s.textLow = append(s.textLow[:0], lowerBound(low, maxBoundBytes)...)
	}
	if !s.hasText || bytes.Compare(high, s.textHigh) > 0 {
		s.textHigh = appendUpperBound(s.textHigh[:0], high, maxBoundBytes)
	}
	s.hasText = true
}

func (s *statistics) merge(part *statistics) {
	s.count += part.count
	s.hasNull = s.hasNull || part.hasNull
	s.sum += part.sum
	s.low, s.high = min(s.low, part.low), max(s.high, part.high)
	s.floatLow, s.floatHigh = min(s.floatLow, part.floatLow), max(s.floatHigh, part.floatHigh)
	s.floatSum += part.floatSum
	s.nans += part.nans
	if !part.decimalHigh.less(part.decimalLow) {
		s.addDecimal(part.decimalLow)
		s.addDecimal(part.decimalHigh)
	}
	if part.hasText {
		s.addTextBounds(part.textLow, part.textHigh)
	}
}

// lowerBound cuts text to at most limit bytes, between characters.
func lowerBound(text []byte, limit int) []byte {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}

// appendUpperBound appends text if it fits in limit bytes, and otherwise a
// prefix with its last character raised. If none can be, it appends all of text.
func appendUpperBound(dst, text []byte, limit int) []byte {
	if len(text) <= limit {
		return append(dst, text...)
	}
	for prefix := lowerBound(text, limit); len(prefix) > 0; {
		last, size := utf8.DecodeLastRune(prefix)
		prefix = prefix[:len(prefix)-size]
		if last != utf8.RuneError && utf8.ValidRune(last+1) && len(prefix)+utf8.RuneLen(last+1) <= limit {
			return utf8.AppendRune(append(dst, prefix...), last+1)
		}
	}
	return append(dst, text...)
}

// floatBounds takes in both zeros if either is a bound, because readers differ
// on whether they are equal. Both bounds are NaN if every value is.
func (s *statistics) floatBounds() (low, high float64) {
	low, high = s.floatLow, s.floatHigh
	if s.nans == s.count {
		return math.NaN(), math.NaN()
	}
	if low == 0 {
		low = math.Copysign(0, -1)
	}
	if high == 0 {
		high = 0
	}
	return low, high
}

// sumIsExact reports whether the bounds rule out an overflow of the integers' sum.
func (s *statistics) sumIsExact() bool {
	magnitude := max(uint64(max(s.high, 0)), -uint64(min(s.low, 0)))
	carry, most := bits.Mul64(magnitude, uint64(s.count))
	return carry == 0 && most <= math.MaxInt64
}

// millisBounds returns a timestamp's bounds, rounded down as readers expect.
// The C++ reader misplaces a negative minimum that has a fraction, so that is a whole second.
func (s *statistics) millisBounds() (low, high int64) {
	low, high = floorDiv(s.low, microsPerMilli), floorDiv(s.high, microsPerMilli)
	if low < 0 {
		low = floorDiv(low, 1000) * 1000
	}
	return low, high
}

func floorDiv(a, b int64) int64 {
	return a/b + a%b>>63
}
