package readback

import (
	"bytes"
	"math"
	"math/big"
	"math/bits"
	"time"
	"unicode/utf8"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/schema"
)

const mostDigits = 38

var integerBits = map[schema.Kind]int{schema.TinyInt: 8, schema.SmallInt: 16, schema.Int: 32, schema.BigInt: 64}

func isInteger(t schema.Type) bool { return integerBits[t.Kind] > 0 && t.Variant == "" }
func isFloat(t schema.Type) bool   { return t.Kind == schema.Float || t.Kind == schema.Double }
func isBytes(t schema.Type) bool   { return t.Textual() || t.Kind == schema.Binary }

// holds reports whether values of the stored type can be read as the table's, if each of them fits.
func holds(table, stored schema.Type) bool {
	switch {
	case table.Variant == schema.TimeOfDay:
		return stored.Kind == schema.BigInt
	case isInteger(table):
		return isInteger(stored) || stored.Kind == schema.Decimal
	case isFloat(table):
		return isInteger(stored) || isFloat(stored)
	case table.Kind == schema.Decimal:
		return isInteger(stored) || stored.Kind == schema.Decimal
	case table.Textual():
		return isBytes(stored) && stored.Variant != schema.UUID
	case table.Kind == schema.Binary:
		return isBytes(stored)
	case table.Kind == schema.Timestamp:
		return stored.Kind == schema.Timestamp || stored.Kind == schema.Date
	}
	return table.Kind == stored.Kind && stored.Kind != ""
}

// refuseMisfit is for a misfit that turns out to have a value.
func (m *match) refuseMisfit() {
	stored := m.part.unknown
	if stored == "" {
		stored = m.part.field().Type.String()
	}
	m.part.refuse("is %s, which cannot be read as the table's %s", stored, m.field.Type)
}

// fit turns a vector's values from their stored type to the table's, in place.
func (m *match) fit(v *column.Vector, slots int, tick int64) {
	if m.field.Required && v.Count < slots {
		if m.part == nil {
			(&part{path: m.field.Name}).refuse("is missing, but the table requires it")
		}
		m.part.refuse("has a null, but the table requires a value")
	}
	if m.part == nil || v.Count == 0 {
		return
	}
	switch t := m.field.Type; {
	case t.Nested():
		for i, child := range m.children {
			child.fit(&v.Children[i], v.ChildSlots(), tick)
		}
	case isInteger(t):
		m.fitIntegers(v)
	case isFloat(t):
		m.fitFloats(v.Words)
	case t.Kind == schema.Decimal:
		m.fitDecimals(v, t.Precision, t.Scale)
	case isBytes(t):
		m.fitBytes(v)
	case t.Kind == schema.Date, t.Kind == schema.Timestamp:
		m.fitTimes(v.Words, tick)
	}
}

func (m *match) refuseValue(text any) {
	m.part.refuse("holds %v, which does not fit the table's %s", text, m.field.Type)
}

func (m *match) fitIntegers(v *column.Vector) {
	if m.part.typ.Kind == schema.Decimal {
		m.fitDecimals(v, mostDigits, 0)
		for i := range v.Count {
			n, ok := scalar.Decimal(v, i).Int64()
			if !ok {
				m.refuseValue(scalar.Decimal(v, i).Big())
			}
			v.Words[i] = n
		}
		v.Words = v.Words[:v.Count]
	}
	if unused := 64 - integerBits[m.field.Type.Kind]; unused > 0 {
		for _, n := range v.Words {
			if n<<unused>>unused != n {
				m.refuseValue(n)
			}
		}
	}
}

func (m *match) fitFloats(words []int64) {
	if isInteger(m.part.typ) {
		for i, n := range words {
			f := float64(n)
			if f >= 1<<63 || int64(f) != n {
				m.refuseValue(n)
			}
			words[i] = int64(math.Float64bits(f))
		}
	}
	if m.field.Type.Kind == schema.Float && m.part.typ.Kind != schema.Float {
		for _, word := range words {
			if f := math.Float64frombits(uint64(word)); float64(float32(f)) != f && !math.IsNaN(f) {
				m.refuseValue(f)
			}
		}
	}
}

func (m *match) fitDecimals(v *column.Vector, precision, scale int) {
	stored := m.part.typ
	if isInteger(stored) {
		widenWords(&v.Words, 0)
	}
	limit := powerOfTen(precision)
	limitHigh, limitLow := new(big.Int).Rsh(limit, 64).Uint64(), lowWord(limit)
	for i := range v.Count {
		n, exact := rescale(scalar.Decimal(v, i), scale-stored.Scale)
		high, low := uint64(n.High), n.Low
		if n.High < 0 {
			var borrow uint64
			low, borrow = bits.Sub64(0, low, 0)
			high = -high - borrow
		}
		if !exact || high > limitHigh || high == limitHigh && low >= limitLow {
			m.refuseValue(scalar.Format(schema.Type{Kind: schema.Decimal, Scale: stored.Scale}, v, i))
		}
		v.Words[2*i], v.Words[2*i+1] = int64(n.Low), n.High
	}
}

// widenWords makes two words, as a decimal has, of each integer from the given one on.
func widenWords(words *[]int64, from int) {
	count := len(*words) - from
	extend(words, count)
	w := (*words)[from:]
	for i := count - 1; i >= 0; i-- {
		w[2*i], w[2*i+1] = w[i], w[i]>>63
	}
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func lowWord(n *big.Int) uint64 {
	return new(big.Int).And(n, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
}

// rescale multiplies by a power of ten, and reports whether the result is exact.
func rescale(n scalar.Int128, places int) (_ scalar.Int128, exact bool) {
	if places == 0 {
		return n, true
	}
	if small, ok := n.Int64(); ok && places > 0 && places <= 9 && small > -1e9 && small < 1e9 {
		small *= int64(math.Pow10(places))
		return scalar.Int128{High: small >> 63, Low: uint64(small)}, true
	}
	if places < -2*mostDigits || places > 2*mostDigits {
		return n, false
	}
	wide, rest := n.Big(), new(big.Int)
	if places > 0 {
		wide.Mul(wide, powerOfTen(places))
	} else {
		wide.QuoRem(wide, powerOfTen(-places), rest)
	}
	return scalar.Int128{High: new(big.Int).Rsh(wide, 64).Int64(), Low: lowWord(wide)}, rest.Sign() == 0 && wide.BitLen() < 128
}

func (m *match) fitBytes(v *column.Vector) {
	t := m.field.Type
	if t.Kind == schema.Char || m.part.typ.Kind == schema.Char {
		// The padding is no part of a char's value.
		start, kept := uint32(0), v.Bytes[:0]
		for i, end := range v.Ends {
			kept = append(kept, bytes.TrimRight(v.Bytes[start:end], " ")...)
			start, v.Ends[i] = end, uint32(len(kept))
		}
		v.Bytes = kept
	}
	length := t.Length
	if t.Variant == schema.UUID {
		length = 16
	}
	if length == 0 {
		return
	}
	for i := range v.Count {
		text := v.Text(i)
		if t.Kind == schema.Binary && len(text) != length {
			m.part.refuse("holds a value of %d bytes, and the table's type has %d", len(text), length)
		}
		if len(text) > length && utf8.RuneCount(text) > length {
			m.part.refuse("holds text of %d characters, which does not fit the table's %s", utf8.RuneCount(text), t)
		}
	}
}

// gregorianStart is 1582-10-15, in days.
const gregorianStart = -141427

func (m *match) fitTimes(words []int64, tick int64) {
	dates := m.part.typ.Kind == schema.Date
	if m.part.julian {
		oldest := int64(gregorianStart)
		if !dates {
			oldest *= scalar.Day
		}
		for _, word := range words {
			if word < oldest {
				m.part.refuse("holds a day before 1582-10-15 in the Julian calendar, on which readers disagree")
			}
		}
	}
	switch {
	case m.field.Type.Kind == schema.Date:
	case dates:
		for i, days := range words {
			words[i] = m.part.micros(days, scalar.Day, 0)
		}
	case tick > 1:
		for _, micros := range words {
			if micros%tick != 0 {
				m.part.refuse("holds %s, which is finer than the table's timestamps", scalar.FormatTime(micros, time.RFC3339Nano))
			}
		}
	}
}

// micros returns the time that is count units of the given microseconds, and then nanos, after 1970.
func (p *part) micros(count, unit, nanos int64) int64 {
	if count > math.MaxInt64/unit-2 || count < math.MinInt64/unit+2 {
		p.refuse("holds a time too far from 1970 for a timestamp")
	}
	if nanos%1000 != 0 {
		at := time.UnixMicro(count * unit).Add(time.Duration(nanos)).UTC()
		p.refuse("holds %s, which is finer than the table's timestamps", at.Format(time.RFC3339Nano))
	}
	return count*unit + nanos/1000
}
