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
type Kinds uint64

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
	// Array has elements. In a tree of the first release it may also be empty.
	Array
	Object
)

// These lie past 16 bits, so that the first release refuses a stored tree that has one.
const (
	// NotFinite joins Fraction for NaN and the infinities.
	NotFinite Kinds = 1 << (16 + iota)
	// EmptyArray is [], which is also how PHP writes an empty object.
	EmptyArray
	// ZeroDate is MySQL's 0000-00-00.
	ZeroDate
	// FineTime is a timestamp with digits finer than the table holds.
	FineTime
	// Unclear is a date such as 03/11/2024. The kinds after it join it, and describe its layout.
	Unclear
	onlyDayFirst
	onlyMonthFirst
	unpadded
	firstDateForm
	firstClockForm = firstDateForm << len(unclearDates)
	// NamedZone is a time whose zone is only a name, such as EST, and OddTime any other date or time in a form that is not inferred.
	NamedZone = firstClockForm << len(unclearClocks)
	OddTime   = NamedZone << 1
)

// The families of kinds.
const (
	unclearKinds = NamedZone - Unclear
	// TimeText looks like a date or a time, but is inferred as text.
	TimeText = FineTime | Unclear | NamedZone | OddTime

	Numbers = Integer | BigInteger | Inexact | Fraction | Huge | NotFinite
	Strings = Empty | Date | Timestamp | Text | ZeroDate | TimeText | unclearKinds
	Arrays  = Array | EmptyArray
	All     = Boolean | Numbers | Strings | Arrays | Object
)

// Closure adds the kinds that could join k without changing what it stands for.
func (k Kinds) Closure() Kinds {
	if k&Text != 0 {
		k |= Strings
	}
	if k&TimeText != 0 {
		k |= Empty | Timestamp
	}
	if k&(Date|Timestamp) != 0 {
		k |= Date | ZeroDate
	}
	if k&(Array|Object) != 0 {
		k |= EmptyArray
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

// Classify is [TimeFormats.Classify] with only the built-in forms of times.
func Classify(token []byte, tick int64) Kinds {
	return TimeFormats{}.Classify(token, tick)
}

// Classify returns the kinds of a valid value, for a table whose timestamps have a precision of tick microseconds.
func (f TimeFormats) Classify(token []byte, tick int64) Kinds {
	switch token[0] {
	case 'n':
		return 0
	case 't', 'f':
		return Boolean
	case '[':
		if len(bytes.TrimSpace(token[1:])) == len("]") {
			return EmptyArray
		}
		return Array
	case '{':
		return Object
	case '"':
		return f.ClassifyString(token, tick)
	}
	if token[len(token)-1] > '9' { // Any other number ends in a digit.
		return Fraction | NotFinite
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

// ClassifyString is Classify for a string.
func (f TimeFormats) ClassifyString(token []byte, tick int64) Kinds {
	text := token[1 : len(token)-1]
	if len(text) == 0 {
		return Empty
	}
	if f.Standard() {
		// Nearly every time is in the standard form, so it goes first, and by the shortest way.
		if micros, finer, ok := ParseTimestamp(text); ok && text[hourEnd] == ':' {
			return timestampKind(micros, finer, tick)
		}
		if _, ok := ParseDate(text); ok {
			return Date
		}
	}
	return f.classifyUnusual(token, tick)
}

func (f TimeFormats) classifyUnusual(token []byte, tick int64) Kinds {
	text := token[1 : len(token)-1]
	if bytes.HasPrefix(text, []byte(`\u00`)) {
		return Text // Shaping escapes the first character of a string that its source knows to be text.
	}
	const longestEscape = len(`\u0000`)
	if f.Standard() && (len(text) < len("2/1/06") || len(text) > longestTime*longestEscape) {
		return Text
	}
	if bytes.IndexByte(text, '\\') >= 0 {
		text, _ = jsontext.Unquote(make([]byte, 0, len(text)), token)
	}
	t, ok := f.Read(text)
	switch {
	case !ok && IsZeroDate(text):
		return ZeroDate
	case t.doubt != 0:
		return t.doubt
	case !ok:
		return classifyUnclear(text)
	case !t.Clock:
		return Date
	}
	return timestampKind(t.Micros, t.Finer, tick)
}

func timestampKind(micros int64, finer bool, tick int64) Kinds {
	// Dividing by a constant is quick, and a whole millisecond fits every table.
	if finer || micros%Millisecond != 0 && micros%tick != 0 {
		return FineTime
	}
	return Timestamp
}

// view returns b as a string for a call that does not keep it.
func view(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b))
}
