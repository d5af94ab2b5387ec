package scalar

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	"github.com/athenaload/athenaload/internal/read/jsontext"
)

// doubleDigits is the most digits that it takes to tell one double from the next.
const doubleDigits = 17

// PlainlyDouble reports whether a double keeps the number, judging only by its length.
// It settles nearly every number, and [FloatKeeps] the rest.
func PlainlyDouble(n jsontext.Plain) bool {
	return n.Digits < 1e17 && n.Whole <= exactDigits || n.Digits <= jsontext.ExactDouble
}

// FloatKeeps reports whether f, the float of 32 or 64 bits nearest to a number, stands for
// that number unchanged. It does if the number is what a program would print for f, to any
// number of places. Programs differ in the last of a double's 17 digits, so any number of
// that length counts, except where doubles begin to skip whole numbers.
func FloatKeeps(text []byte, f float64, size int) bool {
	if size == 64 && math.Abs(f) < jsontext.ExactDouble && mostDigits(text) <= doubleDigits {
		return true
	}
	n, ok := parseNumeral(text)
	if !ok || f == 0 {
		return true // NaN, an infinity or zero
	}
	var buffer [48]byte
	digits := n.appendSignificant(buffer[:0])
	f = math.Abs(f)
	length := len(digits)
	if zeros := len(n.fraction) - len(bytes.TrimRight(n.fraction, "0")); length > exactDigits && length+zeros > doubleDigits {
		length += zeros // Zeros that go past a double's digits claim that the number is exact.
	}
	if size == 64 && length <= doubleDigits && (f < jsontext.ExactDouble || f >= 1e17 && n.exponent != 0) {
		return true
	}
	return printsAs(digits, f, length-1, size) || printsAs(digits, f, -1, size)
}

// MarkExact spells the number at data[start:], which is known to be decimal, so that
// [FloatKeeps] does not take it for a printed double: it adds zeros to the fraction.
func MarkExact(data []byte, start int) []byte {
	if len(data)-start <= exactDigits || !bytes.ContainsAny(data[start:], ".eE") {
		return data
	}
	n, _ := parseNumeral(data[start:])
	f, err := strconv.ParseFloat(view(data[start:]), 64)
	digits := n.appendSignificant(nil)
	if err != nil || f == 0 || printsAs(digits, math.Abs(f), -1, 64) {
		return data
	}
	end := len(data)
	if e := bytes.IndexAny(data[start:], "eE"); e >= 0 {
		end = start + e
	}
	if len(n.fraction) == 0 {
		data = slices.Insert(data, end, '.', '0')
		end += 2
	}
	// If a double still matches after this many, it is the number itself, or as near as can be told.
	const mostZeros = 8
	for zeros := 0; zeros < mostZeros && FloatKeeps(data[start:], f, 64); zeros++ {
		data = slices.Insert(data, end, '0')
	}
	return data
}

// mostDigits bounds a number's significant digits, and looks only at its ends to be quick.
func mostDigits(text []byte) int {
	first, end := 0, len(text)
	for first < end && text[first] <= '0' { // a sign, a point or a zero
		first++
	}
	if exponent := end - len("e-05"); exponent > first && text[exponent]|0x20 == 'e' {
		end = exponent
	}
	if first+1 < end && text[first+1] == '.' {
		first++
	}
	return end - first
}

// appendSignificant appends the number's digits, without the zeros at either end.
func (n numeral) appendSignificant(dst []byte) []byte {
	return bytes.Trim(append(append(dst, n.whole...), n.fraction...), "0")
}

// printsAs reports whether f has those significant digits when printed with
// that many decimals after its first digit (-1: in its shortest form).
func printsAs(digits []byte, f float64, decimals, size int) bool {
	const longest = 767 // No double has more digits.
	if decimals >= longest {
		return false
	}
	var text, printed [48]byte
	n, _ := parseNumeral(strconv.AppendFloat(text[:0], f, 'e', decimals, size))
	return bytes.Equal(n.appendSignificant(printed[:0]), digits)
}

// Places returns how many digits a JSON number has before and after its point,
// when written without an exponent. Whole is at least 1.
func Places(token []byte) (whole, scale int) {
	n, _ := parseNumeral(token)
	return max(1, len(n.whole)+n.exponent), max(0, len(n.fraction)-n.exponent)
}

// Canonical reports whether text is a number as a column with that scale prints it, or that
// without the zeros at the end of its fraction. Other text, such as 007, 1.10 or 12E3,
// says more than its number does.
func Canonical(text []byte, scale int) bool {
	n, ok := parseNumeral(text)
	switch {
	case !ok || len(n.whole) == 0 || bytes.ContainsAny(text, "+eE") || text[len(text)-1] == '.':
		return false
	case n.whole[0] == '0' && (len(n.whole) > 1 || n.negative && len(bytes.Trim(n.fraction, "0")) == 0):
		return false
	}
	return len(n.fraction) == scale || !bytes.HasSuffix(n.fraction, []byte("0"))
}

// CanonicalFloat is [Canonical] for the text of f, a float of 32 or 64 bits.
func CanonicalFloat(text []byte, f float64, size int) bool {
	return spells(text, f, -1, size) && !math.IsInf(f, 0) || formatFloat(f, size) == view(text)
}
