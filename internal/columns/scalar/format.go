package scalar

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"strconv"
	"time"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/schema"
)

// Format returns value i of a vector of a primitive type, as Hive prints and parses it.
func Format(t schema.Type, v *column.Vector, i int) string {
	if t.Variant == schema.UUID {
		return formatUUID(v.Text(i))
	}
	if t.Variant == schema.TimeOfDay {
		return FormatTime(v.Words[i], "15:04:05.999999")
	}
	switch t.Kind {
	case schema.String, schema.Char, schema.Varchar:
		return string(v.Text(i))
	case schema.Binary:
		return base64.StdEncoding.EncodeToString(v.Text(i))
	case schema.Decimal:
		return formatDecimal(Decimal(v, i).Big(), t.Scale)
	case schema.Boolean:
		return strconv.FormatBool(v.Words[i] != 0)
	case schema.Float:
		return formatFloat(math.Float64frombits(uint64(v.Words[i])), 32)
	case schema.Double:
		return formatFloat(math.Float64frombits(uint64(v.Words[i])), 64)
	case schema.Date:
		return FormatTime(v.Words[i]*Day, time.DateOnly)
	case schema.Timestamp:
		return FormatTime(v.Words[i], "2006-01-02 15:04:05.999999")
	default:
		return strconv.FormatInt(v.Words[i], 10)
	}
}

// Decimal returns value i of a vector of decimals, unscaled.
func Decimal(v *column.Vector, i int) Int128 {
	return Int128{High: v.Words[2*i+1], Low: uint64(v.Words[2*i])}
}

func formatFloat(f float64, size int) string {
	switch {
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case f == math.Trunc(f) && math.Abs(f) < 1e15:
		return strconv.FormatFloat(f, 'f', 1, size)
	case math.Abs(f) >= 1e15 || math.Abs(f) < 1e-7:
		return strconv.FormatFloat(f, 'E', -1, size)
	}
	return strconv.FormatFloat(f, 'f', -1, size)
}

// FormatSlot returns what a slot of a vector holds, a nested value as JSON, or nil for null.
func FormatSlot(t schema.Type, v *column.Vector, slot int) *string {
	switch {
	case !v.Has(slot):
		return nil
	case t.Nested():
		return new(string(AppendJSON(nil, t, v, slot)))
	}
	return new(Format(t, v, v.Index(slot)))
}

// AppendJSON appends what a slot of a vector holds.
func AppendJSON(dst []byte, t schema.Type, v *column.Vector, slot int) []byte {
	if !v.Has(slot) {
		return append(dst, "null"...)
	}
	i := v.Index(slot)
	if !t.Nested() {
		text := Format(t, v, i)
		if v.Layout == column.Text || !json.Valid([]byte(text)) {
			return appendQuoted(dst, text)
		}
		return append(dst, text...)
	}
	brackets, first, end := "{}", 0, len(t.Fields)
	if t.Kind == schema.Array {
		brackets = "[]"
	}
	if t.Kind != schema.Struct {
		first, end = v.Start(i), v.Start(i+1)
	}
	dst = append(dst, brackets[0])
	for j := first; j < end; j++ {
		if j > first {
			dst = append(dst, ',')
		}
		part, partSlot := len(t.Fields)-1, j
		switch t.Kind {
		case schema.Struct:
			dst, part, partSlot = append(appendQuoted(dst, t.Fields[j].Name), ':'), j, i
		case schema.Map:
			dst = append(appendQuoted(dst, Format(t.Fields[0].Type, &v.Children[0], j)), ':')
		default:
		}
		dst = AppendJSON(dst, t.Fields[part].Type, &v.Children[part], partSlot)
	}
	return append(dst, brackets[1])
}

func appendQuoted(dst []byte, text string) []byte {
	buffer := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string always encodes, and a buffer takes any write.
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}
