package shape

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// connectSchema is Kafka Connect's description of a value. A nil one describes nothing.
type connectSchema struct {
	Type string `json:"type"`
	// Name is the logical type, and Field the name within a struct.
	Name       string `json:"name"`
	Field      string `json:"field"`
	Parameters struct {
		Scale string `json:"scale"`
	} `json:"parameters"`
	Fields []connectSchema `json:"fields"`
	Items  *connectSchema  `json:"items"`

	byField map[string]*connectSchema
}

func (c *connectSchema) field(name string) *connectSchema {
	if c == nil {
		return nil
	}
	if c.byField == nil {
		c.byField = make(map[string]*connectSchema, len(c.Fields))
		for i := range c.Fields {
			c.byField[c.Fields[i].Field] = &c.Fields[i]
		}
	}
	return c.byField[name]
}

// mostCachedSchemas bounds the memory of an input whose schemas keep changing.
const mostCachedSchemas = 32

// connectSchemaAt parses a schema only once, though every event repeats it. An offset of zero is no schema.
func (s *Shaper) connectSchemaAt(i int) (c *connectSchema, valid bool) {
	if i == 0 {
		return nil, true
	}
	text := s.text.Bytes(i, s.skip(i))
	if c = s.schemas[string(text)]; c != nil {
		return c, true
	}
	if json.Unmarshal(text, &c) != nil {
		return nil, false
	}
	if s.schemas == nil || len(s.schemas) == mostCachedSchemas {
		s.schemas = map[string]*connectSchema{}
	}
	s.schemas[string(text)] = c
	return c, true
}

const (
	millisPerSecond = 1_000
	microsPerSecond = 1_000_000
	nanosPerSecond  = 1_000_000_000
)

// countedType is a logical type whose values count units: since 1970, or since midnight.
type countedType struct {
	write     func(s *Shaper, count, perSecond int64)
	perSecond int64
}

var countedTypes = map[string]countedType{
	"io.debezium.time.Date":                   {write: (*Shaper).writeDays},
	"org.apache.kafka.connect.data.Date":      {write: (*Shaper).writeDays},
	"io.debezium.time.Timestamp":              {(*Shaper).writeTimestamp, millisPerSecond},
	"org.apache.kafka.connect.data.Timestamp": {(*Shaper).writeTimestamp, millisPerSecond},
	"io.debezium.time.MicroTimestamp":         {(*Shaper).writeTimestamp, microsPerSecond},
	"io.debezium.time.NanoTimestamp":          {(*Shaper).writeTimestamp, nanosPerSecond},
	"io.debezium.time.Time":                   {(*Shaper).writeTimeOfDay, millisPerSecond},
	"org.apache.kafka.connect.data.Time":      {(*Shaper).writeTimeOfDay, millisPerSecond},
	"io.debezium.time.MicroTime":              {(*Shaper).writeTimeOfDay, microsPerSecond},
	"io.debezium.time.NanoTime":               {(*Shaper).writeTimeOfDay, nanosPerSecond},
}

// connectValue writes the valid value at i as what its schema says that it means.
func (s *Shaper) connectValue(i int, c *connectSchema) int {
	first := s.text.At(i)
	if c == nil || first == 'n' {
		return s.copyValue(i)
	}
	end := s.skip(i)
	value := s.text.Bytes(i, end)
	counted, isCounted := countedTypes[c.Name]
	switch {
	case isCounted:
		count, err := strconv.ParseInt(string(value), 10, 64)
		if err != nil {
			return s.refuseEncoding(i, "a date or a time that is no whole number")
		}
		counted.write(s, count, counted.perSecond)
	case c.Name == "org.apache.kafka.connect.data.Decimal" && first == '"': // With decimal.format=NUMERIC it is a number already.
		if !s.writeDecimal(i, c.Parameters.Scale) {
			return s.refuseEncoding(i, "a decimal that is not base64 with a scale")
		}
	case c.Name == "io.debezium.data.VariableScaleDecimal":
		scale := s.find(i, "scale")
		if scale == 0 || !s.writeDecimal(s.find(i, "value"), string(s.text.Bytes(scale, s.skip(scale)))) {
			return s.refuseEncoding(i, "a decimal that is not base64 with a scale")
		}
	case c.Name == "io.debezium.time.IsoDate" && first == '"':
		s.out.data = appendString(s.out.data, strings.TrimSuffix(s.textAt(i), "Z"))
	case c.Name == "io.debezium.time.ZonedTimestamp" || c.Name == "io.debezium.time.IsoTimestamp":
		s.copy(i, end)
	case (c.Type == "double" || c.Type == "float") && isQuotedNonFinite(value):
		s.copy(i+1, end-1)
	case first == '[':
		return s.mapArray(i, func(s *Shaper, i int) int { return s.connectValue(i, c.Items) })
	case first == '{' && c.Type == "struct":
		return s.connectStruct(i, c)
	default:
		return s.copyText(i)
	}
	return end
}

func isQuotedNonFinite(value []byte) bool {
	return string(value) == `"NaN"` || string(value) == `"Infinity"` || string(value) == `"-Infinity"`
}

func (s *Shaper) refuseEncoding(i int, what string) int {
	return s.refuse(i, "has "+what+", unlike what its schema says", "load the event as the connector wrote it")
}

func (s *Shaper) connectStruct(i int, c *connectSchema) int {
	s.write("{")
	end := s.members(i, func(m member) int {
		s.copyKey(m)
		end := s.connectValue(m.value, c.field(string(s.key(m))))
		s.write(",")
		return end
	})
	s.close('}')
	return end
}

// writeDecimal writes the number whose digits are the string at i: base64 of a big-endian two's complement integer.
func (s *Shaper) writeDecimal(i int, scaleText string) bool {
	scale, scaleErr := strconv.ParseInt(scaleText, 10, 16)
	raw, err := base64.StdEncoding.DecodeString(s.textAt(i))
	if scaleErr != nil || err != nil || len(raw) == 0 {
		return false
	}
	n := new(big.Int).SetBytes(raw)
	if raw[0] >= 0x80 {
		n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))), n)
		s.write("-")
	}
	digits := n.String()
	if scale > 0 {
		digits = strings.Repeat("0", max(int(scale)+1-len(digits), 0)) + digits
		point := len(digits) - int(scale)
		digits = digits[:point] + "." + digits[point:]
	} else if n.Sign() != 0 {
		digits += strings.Repeat("0", int(-scale))
	}
	s.write(digits)
	return true
}

func (s *Shaper) writeTime(t time.Time, layout string) {
	s.out.data = append(t.UTC().AppendFormat(append(s.out.data, '"'), layout), '"')
}

func (s *Shaper) writeDays(days, _ int64) {
	s.writeTime(time.Unix(days*24*60*60, 0), time.DateOnly)
}

// The counts that stand for PostgreSQL's infinite timestamps.
const (
	infinity         = 9223372036825200000
	negativeInfinity = -9223372036832400000
)

func (s *Shaper) writeTimestamp(count, perSecond int64) {
	switch count {
	case infinity:
		s.write(`"infinity"`)
	case negativeInfinity:
		s.write(`"-infinity"`)
	default:
		s.writeTime(time.Unix(count/perSecond, count%perSecond*(nanosPerSecond/perSecond)), time.RFC3339Nano)
	}
}

// writeTimeOfDay writes text, since Athena's tables have no such type. MySQL's may be negative, or past 24 hours.
func (s *Shaper) writeTimeOfDay(count, perSecond int64) {
	sign, seconds, nanos := "", count/perSecond, count%perSecond*(nanosPerSecond/perSecond)
	if count < 0 {
		sign, seconds, nanos = "-", -seconds, -nanos
	}
	fraction := strings.TrimRight(fmt.Sprintf(".%09d", nanos), ".0")
	s.out.data = fmt.Appendf(s.out.data, `"%s%02d:%02d:%02d%s"`, sign, seconds/3600, seconds/60%60, seconds%60, fraction)
}

// unavailable is what Debezium sends for a large value that an update left alone, and that the log therefore lacks.
const unavailable = "__debezium_unavailable_value"

// unavailableTexts are the placeholder in a column of text, bytes or hstore. unavailableJSON are those of arrays and maps.
var unavailableTexts, unavailableJSON = unavailableForms()

func unavailableForms() (texts, compactJSON map[string]bool) {
	// An array of UUIDs gets the one that Java's UUID.nameUUIDFromBytes makes of the placeholder.
	const uuid = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"
	const hstore = `{"` + unavailable + `":"` + unavailable + `"}`
	raw := []byte(unavailable)
	numbers := strings.ReplaceAll(fmt.Sprint(raw), " ", ",")
	texts = map[string]bool{hstore: true}
	compactJSON = map[string]bool{hstore: true, numbers: true, `["` + uuid + `"]`: true}
	for _, text := range []string{unavailable, base64.StdEncoding.EncodeToString(raw), hex.EncodeToString(raw)} {
		texts[text], compactJSON[`["`+text+`"]`] = true, true
	}
	return texts, compactJSON
}

// isUnavailable reports whether the valid value from i to end is the placeholder.
func (s *Shaper) isUnavailable(i, end int) bool {
	const longest = 1024 // An array of its bytes, indented.
	if end-i < len(unavailable) || end-i > longest {
		return false
	}
	if s.text.At(i) == '"' {
		return unavailableTexts[string(s.unquote(i, end))]
	}
	compact := bytes.NewBuffer(s.scratch[:0])
	return json.Compact(compact, s.text.Bytes(i, end)) == nil && unavailableJSON[compact.String()]
}
