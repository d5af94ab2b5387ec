// Package scalar classifies JSON values and converts them to column types.
package scalar

import (
	"bytes"
	"math"
	"strconv"
	"unsafe"

	"github.com/athenaload/athenaload/internal/read/jsontext"
)

// Kinds is a set of the kinds of JSON value that inference tells apart.
type Kinds uint16

// The kinds. Null is none of them: it fits every type. Jobs store their numbers.
const (
	Boolean Kinds = 1 << iota
	// Integer fits 64 bits, and BigInteger 38 digits.
	Integer
	BigInteger
	// Inexact joins Integer, BigInteger or Fraction for a number that a double would change.
	Inexact
	Fraction
	// Huge is a number that no numeric type can hold.
	Huge
	// Empty is "".
	Empty
	Date
	Timestamp
	// Text is any other string.
	Text
	Array
	Object

	Numbers = Integer | BigInteger | Inexact | Fraction | Huge
	Strings = Empty | Date | Timestamp | Text
	All     = Boolean | Numbers | Strings | Array | Object
)

// Closure adds the kinds that could join k without changing what it stands for.
func (k Kinds) Closure() Kinds {
	if k&Text != 0 {
		k |= Strings
	}
	if k&Timestamp != 0 {
		k |= Date
	}
	if k&(BigInteger|Fraction|Huge) != 0 {
		k |= Integer
	}
	if k&Huge != 0 {
		k |= Numbers
	}
	return k
}

// exactDigits is the length up to which every integer is also a double.
const exactDigits = 15

// Classify returns the kinds of a valid value. Timestamps finer than tick microseconds are Text.
func Classify(token []byte, tick int64) Kinds {
	switch token[0] {
	case 'n':
		return 0
	case 't', 'f':
		return Boolean
	case '[':
		return Array
	case '{':
		return Object
	case '"':
		return classifyString(token, tick)
	}
	if bytes.ContainsAny(token, ".eE") {
		return classifyFraction(token)
	}
	return classifyInteger(token)
}

func classifyFraction(token []byte) Kinds {
	f, err := strconv.ParseFloat(view(token), 64)
	if f == 0 {
		_, err = ParseFloat(token, 64) // It tells zero from a number too small for a double.
	}
	switch {
	case err != nil:
		return Huge
	case !FloatKeeps(token, f, 64):
		return Fraction | Inexact
	}
	return Fraction
}

func classifyInteger(token []byte) Kinds {
	switch digits := len(bytes.TrimPrefix(token, []byte("-"))); {
	case digits <= exactDigits:
		return Integer
	case digits > 38:
		return Huge
	case digits <= 19:
		n, err := strconv.ParseInt(view(token), 10, 64)
		if err == nil && n != math.MaxInt64 && int64(float64(n)) == n {
			return Integer
		} else if err == nil {
			return Integer | Inexact
		}
	}
	if f, err := strconv.ParseFloat(view(token), 64); err != nil || !spells(token, f, 0, 64) {
		return BigInteger | Inexact
	}
	return BigInteger
}

func classifyString(token []byte, tick int64) Kinds {
	text := token[1 : len(token)-1]
	if len(text) == 0 {
		return Empty
	}
	if len(text) < dateSize || (text[0]-'0' > 9 && text[0] != '\\') {
		return Text
	}
	if bytes.IndexByte(text, '\\') >= 0 {
		var buffer [64]byte
		text, _ = jsontext.Unquote(buffer[:0], token)
	}
	if _, ok := ParseDate(text); ok {
		return Date
	}
	// Dotted times are taken only where a timestamp is declared.
	if micros, finer, ok := ParseTimestamp(text); ok && !finer && micros%tick == 0 && text[13] == ':' {
		return Timestamp
	}
	return Text
}

// view returns b as a string for a call that does not keep it.
func view(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b))
}
