package jsontext

import (
	"math"
	"math/bits"
)

// Number scans the number at i, and reports whether it has neither fraction nor exponent.
func (t Text) Number(i int) (end int, integer bool) {
	if t.At(i) == '-' {
		i++
	}
	if t.At(i) == '0' {
		i++
	} else {
		i = t.digits(i)
		if i < 0 {
			return i, false
		}
	}
	integer = true
	if t.At(i) == '.' {
		i, integer = t.digits(i+1), false
		if i < 0 {
			return i, false
		}
	}
	if t.At(i)|0x20 == 'e' {
		i++
		if t.At(i) == '+' || t.At(i) == '-' {
			i++
		}
		return t.digits(i), false
	}
	return i, integer
}

// digits scans one or more digits.
func (t Text) digits(start int) int {
	for i := start; ; i += 8 {
		if n := leadingDigits(t.Word(i)); n < 8 {
			if i+n == start {
				return ^start
			}
			return i + n
		}
	}
}

// leadingDigits returns how many of a word's bytes, from the first, are digits.
func leadingDigits(w uint64) int {
	w ^= ones * '0'
	// A carry can spoil only the bytes after one that is not a digit.
	return bits.TrailingZeros64((w+ones*0x76|w)&highs) >> 3
}

// digitsValue returns the number that a word's first n digits spell, for n from 1 to 8.
func digitsValue(w uint64, n int) uint64 {
	w = w << ((64 - 8*n) & 63) & (ones * 0x0f)
	w = w * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	w = w * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return w * (10000<<32 + 1) >> 32
}

// Pow10 holds the powers of ten that fit 64 bits.
var Pow10 = [20]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// moreDigits extends value by the run of digits at i, which may be empty.
func (t Text) moreDigits(value uint64, i int) (uint64, int) {
	for {
		w := t.Word(i)
		n := leadingDigits(w)
		if n == 0 {
			return value, i
		}
		value, i = value*Pow10[n&15]+digitsValue(w, n), i+n
		if n < 8 {
			return value, i
		}
	}
}

// Plain is a number of at most 19 digits without an exponent, which most numbers are.
type Plain struct {
	// Digits is the number without its sign and point.
	Digits uint64
	// Whole and Fraction count the digits before and after the point.
	Whole, Fraction int
	Negative        bool
}

// Plain reads the number at i. End is zero for anything else, valid or not.
func (t Text) Plain(i int) (n Plain, end int) {
	n.Negative = t.At(i) == '-'
	if n.Negative {
		i++
	}
	w := t.Word(i)
	n.Whole = leadingDigits(w)
	if n.Whole == 0 || (byte(w) == '0' && n.Whole > 1) {
		return n, 0
	}
	n.Digits, end = digitsValue(w, n.Whole), i+n.Whole
	if n.Whole == 8 {
		n.Digits, end = t.moreDigits(n.Digits, end)
		n.Whole = end - i
	}
	if t.At(end) == '.' {
		i = end + 1
		w = t.Word(i)
		n.Fraction = leadingDigits(w)
		if n.Fraction == 0 {
			return n, 0
		}
		n.Digits, end = n.Digits*Pow10[n.Fraction&15]+digitsValue(w, n.Fraction), i+n.Fraction
		if n.Fraction == 8 {
			n.Digits, end = t.moreDigits(n.Digits, end)
			n.Fraction = end - i
		}
	}
	if n.Whole+n.Fraction > 19 || t.At(end)|0x20 == 'e' {
		return n, 0
	}
	return n, end
}

// ExactDouble is the largest run of integers that are all doubles.
const ExactDouble = 1 << 53

// Float returns the double nearest to n.
func (n Plain) Float() float64 {
	// One operation on two exact values rounds correctly.
	f := float64(int64(n.Digits)) / exactPow10[n.Fraction]
	if n.Digits > ExactDouble {
		f = quotient(n.Digits, Pow10[n.Fraction])
	}
	if n.Negative {
		return -f
	}
	return f
}

var exactPow10 = [20]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// quotient divides to 62 bits or more. Setting the last bit for any remainder
// makes the conversion's rounding the only one.
func quotient(dividend, divisor uint64) float64 {
	up, down := bits.LeadingZeros64(dividend), bits.LeadingZeros64(divisor)
	dividend <<= up
	q, remainder := bits.Div64(dividend>>2, dividend<<62, divisor<<down)
	return float64(int64(q|min(remainder, 1))) * math.Float64frombits(uint64(1023+down-up-62)<<52)
}
