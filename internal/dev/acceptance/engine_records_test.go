//go:build engine

package acceptance

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/athenaload/athenaload/schema"
)

// recordMaker writes random JSON records for a schema, most values being at the edge of their type.
type recordMaker struct {
	*rand.Rand
	// nearTimes keeps timestamps within the nanoseconds since 1970 that pyarrow reads ORC into.
	nearTimes bool
}

// records gives lines whose first column, "id", is their number.
func (m recordMaker) records(fields []schema.Field, count int) string {
	var text strings.Builder
	for id := range count {
		members := append(m.members(fields[1:]), fmt.Sprintf(`"id":%d`, id))
		text.WriteString("{" + strings.Join(members, ",") + "}\n")
	}
	return text.String()
}

func withID(fields []schema.Field) []schema.Field {
	return append([]schema.Field{{Name: "id", Type: schema.Type{Kind: schema.Int}}}, fields...)
}

// members leaves some fields out, and now and then changes their order.
func (m recordMaker) members(fields []schema.Field) (members []string) {
	for _, field := range fields {
		if m.IntN(10) > 0 {
			members = append(members, `"`+field.Name+`":`+m.value(field.Type))
		}
	}
	if m.IntN(4) == 0 {
		m.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	}
	return members
}

func (m recordMaker) value(kind schema.Type) string {
	if m.IntN(8) == 0 {
		return "null"
	}
	var parts []string
	switch kind.Kind {
	case schema.Struct:
		return "{" + strings.Join(m.members(kind.Fields), ",") + "}"
	case schema.Array:
		for range m.IntN(4) {
			parts = append(parts, m.value(kind.Fields[0].Type))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case schema.Map:
		keys := mapKeys(kind.Fields[0].Type)
		for _, i := range m.Perm(len(keys))[:m.IntN(len(keys)+1)] {
			parts = append(parts, `"`+keys[i]+`":`+m.value(kind.Fields[1].Type))
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
	choices := m.leaves(kind)
	return choices[m.IntN(len(choices))]
}

// mapKeys gives texts that are distinct values of the type.
func mapKeys(kind schema.Type) []string {
	switch kind.Kind {
	case schema.Boolean:
		return []string{"true", "false"}
	case schema.String, schema.Char, schema.Varchar:
		return []string{"k", "K", "é"}
	case schema.Binary:
		return []string{"AA==", "/w=="}
	case schema.Date:
		return []string{"1969-12-31", "2024-02-29"}
	case schema.Timestamp:
		return []string{"1969-07-20 20:17:40", "2024-02-29 23:59:59.999"}
	case schema.Decimal:
		return []string{"0", nines(kind)}
	}
	return []string{"0", "-1", "127"}
}

// nines is the largest value of a decimal type.
func nines(kind schema.Type) string {
	return decimalText(strings.Repeat("9", kind.Precision), kind.Scale)
}

func decimalText(digits string, scale int) string {
	whole := strings.TrimLeft(digits[:len(digits)-scale], "0")
	if whole == "" {
		whole = "0"
	}
	return strings.TrimSuffix(whole+"."+digits[len(digits)-scale:], ".")
}

// leaves gives the JSON of a type's edge values, and of a random one.
func (m recordMaker) leaves(kind schema.Type) []string {
	notFinite := []string{`"NaN"`, `"Infinity"`, `"-Infinity"`}
	switch kind.Kind {
	case schema.Boolean:
		return []string{"true", "false", `"true"`}
	case schema.TinyInt, schema.SmallInt, schema.Int, schema.BigInt:
		unused := map[schema.Kind]int{schema.TinyInt: 56, schema.SmallInt: 48, schema.Int: 32}[kind.Kind]
		largest := int64(1<<63-1) >> unused
		return []string{"0", "-1", `"42"`, "3.0", fmt.Sprint(largest), fmt.Sprint(-largest - 1), fmt.Sprint(int64(m.Uint64()) >> unused)}
	case schema.Float:
		return append(notFinite, "0", "-0.0", "3.4028235e38", "-3.4028235e38", "1e-45", "0.1", fmt.Sprint(float32(m.NormFloat64())))
	case schema.Double:
		return append(notFinite, "0", "-0.0", "1.7976931348623157e308", "-1.7976931348623157E+308", "5e-324", "0.1", fmt.Sprint(m.NormFloat64()))
	case schema.Decimal:
		digits := make([]byte, kind.Precision)
		for i := range digits {
			digits[i] = byte('0' + m.IntN(10))
		}
		least := decimalText(strings.Repeat("0", kind.Precision-1)+"1", kind.Scale)
		return []string{"0", least, "-" + least, nines(kind), `"-` + nines(kind) + `"`, decimalText(string(digits), kind.Scale)}
	case schema.String:
		return []string{`""`, `" a "`, `"null"`, `"\"\\\/\b\f\n\r\t\u0000"`, `"å日😀\ud83d\ude00"`, `"` + strings.Repeat("long ", m.IntN(60)) + `"`}
	case schema.Char, schema.Varchar:
		return []string{`""`, `"a"`, `"` + strings.Repeat("😀", kind.Length) + `"`, `"` + strings.Repeat("z", m.IntN(kind.Length+1)) + `"`}
	case schema.Binary:
		return []string{`"AA=="`, `"/w=="`, `"//79AAEC"`, fmt.Sprintf(`"%08d"`, m.IntN(1e8))}
	case schema.Date:
		return quoted("0001-01-01", "1582-10-10", "1900-02-28", "1969-12-31", "1970-01-01", "2024-02-29", "9999-12-31", m.day())
	}
	// The last second of 1969 has no fraction here, since ORC cannot hold one.
	times := quoted("1900-01-01 00:00:00.001", "1969-12-31 23:59:58.999", "1969-12-31 23:59:59", "1970-01-01T00:00:00",
		"2014-12-31 23:59:59.999", "2015-01-01 00:00:00.5", fmt.Sprintf("%s 12:34:56.%03d", m.day(), m.IntN(1000)))
	if m.nearTimes {
		return times
	}
	return append(times, quoted("0001-01-01 00:00:00", "1582-10-10 10:10:10.010", "9999-12-31 23:59:59.999")...)
}

func (m recordMaker) day() string {
	return fmt.Sprintf("%d-%02d-%02d", 1700+m.IntN(500), 1+m.IntN(12), 1+m.IntN(28))
}

func quoted(texts ...string) []string {
	for i, text := range texts {
		texts[i] = strconv.Quote(text)
	}
	return texts
}
