package scalar

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"

	"github.com/athenaload/athenaload/internal/read/jsontext"
)

// The reasons that a number does not convert.
var (
	errNotNumber = errors.New("is not a number")
	errRange     = errors.New("is out of range")
	ErrDigits    = errors.New("would lose digits")
)

// Int128 is an integer in two's complement.
type Int128 struct {
	High int64
	Low  uint64
}

// Int64 returns n, and whether it fits.
func (n Int128) Int64() (int64, bool) {
	return int64(n.Low), n.High == int64(n.Low)>>63
}

// Big returns n as a big integer.
func (n Int128) Big() *big.Int {
	b := big.NewInt(n.High)
	return b.Add(b.Lsh(b, 64), new(big.Int).SetUint64(n.Low))
}

// numeral is a number in decimal notation, taken apart.
type numeral struct {
	negative        bool
	whole, fraction []byte
	exponent        int
}

// parseNumeral takes JSON's numbers, and also a plus sign, leading zeros and a bare point.
func parseNumeral(text []byte) (n numeral, ok bool) {
	n.negative, text = cutSign(text)
	n.whole, text = cutDigits(text)
	if len(text) > 0 && text[0] == '.' {
		n.fraction, text = cutDigits(text[1:])
	}
	if len(text) > 0 && text[0]|0x20 == 'e' {
		var digits []byte
		negative, rest := cutSign(text[1:])
		digits, text = cutDigits(rest)
		if len(digits) == 0 {
			return n, false
		}
		for _, c := range digits {
			n.exponent = min(n.exponent*10+int(c-'0'), 1<<27) // beyond any record's digits
		}
		if negative {
			n.exponent = -n.exponent
		}
	}
	return n, len(text) == 0 && len(n.whole)+len(n.fraction) > 0
}

// IsNumber reports whether text is a number in decimal notation.
func IsNumber(text []byte) bool {
	_, ok := parseNumeral(text)
	return ok
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}

// ParseScaled returns a number times 10^scale, as an integer of at most precision
// digits. With ErrDigits, the result is the next integer below.
func ParseScaled(text []byte, precision, scale int) (Int128, error) {
	n, ok := parseNumeral(text)
	if !ok {
		return Int128{}, errNotNumber
	}
	var high, low uint64
	var err error
	// place counts the digits left before the point, the one at hand included.
	place := len(n.whole) + n.exponent + scale
	for _, digits := range [2][]byte{n.whole, n.fraction} {
		for _, c := range digits {
			switch {
			case c != '0' && place > precision:
				return Int128{}, errRange
			case place > 0:
				high, low = timesTenPlus(high, low, uint64(c-'0'))
			case c != '0':
				err = ErrDigits
			}
			place--
		}
	}
	for ; place > 0 && high|low != 0; place-- {
		high, low = timesTenPlus(high, low, 0)
	}
	if n.negative {
		// The complement is one below the negation, which is the floor of a cut number.
		high, low = ^high, ^low
		if err == nil {
			if low++; low == 0 {
				high++
			}
		}
	}
	return Int128{int64(high), low}, err
}

// RoundScaled is ParseScaled that rounds to the nearest, and a half away from zero, as a cast in SQL does.
func RoundScaled(text []byte, precision, scale int) (Int128, error) {
	negative, magnitude := cutSign(text)
	if _, err := ParseScaled(text, precision, scale); err != nil && !errors.Is(err, ErrDigits) {
		return Int128{}, err
	}
	rounded, _ := ParseScaled(magnitude, precision, scale)
	if n, _ := parseNumeral(magnitude); n.digit(len(n.whole)+n.exponent+scale) >= '5' {
		rounded = rounded.next()
	}
	limit := Int128{Low: 1}
	for range precision {
		high, low := timesTenPlus(uint64(limit.High), limit.Low, 0)
		limit = Int128{int64(high), low}
	}
	switch {
	case rounded == limit:
		return Int128{}, errRange
	case negative:
		return Int128{^rounded.High, ^rounded.Low}.next(), nil
	}
	return rounded, nil
}

func (n Int128) next() Int128 {
	low, carry := bits.Add64(n.Low, 1, 0)
	return Int128{n.High + int64(carry), low}
}

// digit returns the digit at that index of those written, and '0' outside them.
func (n numeral) digit(i int) byte {
	switch {
	case i < 0 || i >= len(n.whole)+len(n.fraction):
		return '0'
	case i < len(n.whole):
		return n.whole[i]
	}
	return n.fraction[i-len(n.whole)]
}

func timesTenPlus(high, low, digit uint64) (uint64, uint64) {
	over, low := bits.Mul64(low, 10)
	low, carry := bits.Add64(low, digit, 0)
	return high*10 + over + carry, low
}

// ParseInt returns a whole number that fits the given number of bits.
func ParseInt(text []byte, size int) (int64, error) {
	wide, err := ParseScaled(text, len(jsontext.Pow10), 0)
	if err != nil {
		return 0, err
	}
	if n, ok := wide.Int64(); ok && n<<(64-size)>>(64-size) == n {
		return n, nil
	}
	return 0, errRange
}

// ParseFloat returns the nearest float of 32 or 64 bits. It takes NaN and the
// infinities by name, and refuses an integer whose digits the float would change.
func ParseFloat(text []byte, size int) (float64, error) {
	n, ok := parseNumeral(text)
	if !ok {
		switch name := strings.ToLower(view(text)); strings.TrimPrefix(name, "+") {
		case "nan":
			return math.NaN(), nil
		case "inf", "infinity":
			return math.Inf(1), nil
		case "-inf", "-infinity":
			return math.Inf(-1), nil
		}
		return 0, errNotNumber
	}
	f, err := strconv.ParseFloat(view(text), size)
	if err != nil || (f == 0 && len(bytes.Trim(n.whole, "0"))+len(bytes.Trim(n.fraction, "0")) > 0) {
		return 0, errRange
	}
	if _, digits := cutSign(text); len(n.whole) == len(digits) && len(digits) > 7 {
		digits = bytes.TrimLeft(digits, "0")
		if f != 0 && !spells(digits, math.Abs(f), 0, size) && !spells(digits, math.Abs(f), -1, size) {
			return 0, ErrDigits
		}
	}
	return f, nil
}

// spells reports whether f prints as text with that many decimals (-1: its shortest form).
func spells(text []byte, f float64, decimals, size int) bool {
	var buffer [48]byte
	return bytes.Equal(strconv.AppendFloat(buffer[:0], f, 'f', decimals, size), text)
}

// formatDecimal returns an unscaled value with scale digits after the point.
func formatDecimal(unscaled *big.Int, scale int) string {
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return new(big.Rat).SetFrac(unscaled, unit).FloatString(scale)
}
