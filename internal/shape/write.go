package shape

import (
	"bytes"
	"regexp"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/read/jsontext"
)

func (s *Shaper) write(text string) { s.out.data = append(s.out.data, text...) }

func (s *Shaper) copy(i, end int) { s.out.data = append(s.out.data, s.text.Bytes(i, end)...) }

// copyValue writes the value at i as it is.
func (s *Shaper) copyValue(i int) int {
	end := s.skip(i)
	if end >= 0 {
		s.copy(i, end)
	}
	return end
}

// copyKey writes a member's key and colon.
func (s *Shaper) copyKey(m member) {
	s.copy(m.key, m.keyEnd)
	s.write(":")
}

// close ends an array or object, each of whose parts was written with a comma after it.
func (s *Shaper) close(bracket byte) { s.out.data = closeWith(s.out.data, bracket) }

func closeWith(data []byte, bracket byte) []byte {
	if last := len(data) - 1; data[last] == ',' {
		data = data[:last]
	}
	return append(data, bracket)
}

// mapObject writes the object at i, with each value as a step gives it.
func (s *Shaper) mapObject(i int, value step) int {
	s.write("{")
	end := s.members(i, func(m member) int {
		s.copyKey(m)
		end := value(s, m.value)
		s.write(",")
		return end
	})
	s.close('}')
	return end
}

// mapArray writes the array at i, with each element as a step gives it.
func (s *Shaper) mapArray(i int, element step) int {
	s.write("[")
	end := s.elements(i, func(i int) int {
		end := element(s, i)
		s.write(",")
		return end
	})
	s.close(']')
	return end
}

// textMark starts a string that is known to be text. Inference takes no string
// for a date or a time if its first character is written as such an escape.
const textMark = `"\u00`

const hexDigits = "0123456789abcdef"

// copyText writes the value at i so that, if it is a string, inference keeps it text.
func (s *Shaper) copyText(i int) int {
	start := len(s.out.data)
	end := s.copyValue(i)
	if end >= 0 && s.text.At(i) == '"' && s.needsMark(s.out.data[start:]) {
		s.out.data = markText(s.out.data, start)
	}
	return end
}

// needsMark reports whether inference would take a string for a time, or warn that it looks like one.
func (s *Shaper) needsMark(token []byte) bool {
	return token[1] != '\\' && token[1] < utf8.RuneSelf && s.plan.options.Times.ClassifyString(token, 1)&^(scalar.Text|scalar.Empty) != 0
}

// markText marks the string that ends data and starts at that offset.
func markText(data []byte, start int) []byte {
	first, rest := data[start+1], start+2
	var mark [len(textMark) + 2]byte
	copy(mark[:], textMark)
	mark[len(textMark)], mark[len(textMark)+1] = hexDigits[first>>4], hexDigits[first&15]
	size := len(data)
	data = append(data, mark[2:]...)
	copy(data[start+len(mark):], data[rest:size])
	copy(data[start:], mark[:])
	return data
}

// copyUnmarked writes the value at i as a person would want to read it.
func (s *Shaper) copyUnmarked(i int) int {
	end := s.skip(i)
	if end < 0 || !bytes.HasPrefix(s.text.Bytes(i, end), []byte(textMark)) {
		return s.copyValue(i)
	}
	s.out.data = appendString(s.out.data, s.unquote(i, end))
	return end
}

// unquote returns the text of a valid string. It lasts until the next use of the scratch buffer.
func (s *Shaper) unquote(i, end int) []byte {
	s.scratch, _ = jsontext.Unquote(s.scratch[:0], s.text.Bytes(i, end))
	return s.scratch
}

// appendString appends text, which is UTF-8, as a JSON string.
func appendString[T string | []byte](data []byte, text T) []byte {
	data = append(data, '"')
	plain := 0
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			data, plain = append(append(data, text[plain:i]...), '\\', c), i+1
		case c < ' ':
			data, plain = append(append(data, text[plain:i]...), '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15]), i+1
		}
	}
	return append(append(data, text[plain:]...), '"')
}

// looseNumber is a decimal number as databases take it: JSON has no plus sign, leading zero or bare point.
var looseNumber = regexp.MustCompile(`^(?:\+|(-))?0*([0-9]*)(?:\.|(\.[0-9]+))?([eE][+-]?[0-9]+)?$`)

// copyQuotedNumber writes the number that the string at i spells, with every digit. It fails for any other value.
func (s *Shaper) copyQuotedNumber(i int) int {
	t := s.text
	if t.At(i) != '"' {
		return ^i
	}
	if end, _ := t.Number(i + 1); end >= 0 && t.At(end) == '"' {
		s.copy(i+1, end)
		return end + 1
	}
	end := s.skip(i)
	if end < 0 {
		return end
	}
	text := s.unquote(i, end)
	parts := looseNumber.FindSubmatch(text)
	if parts == nil || !bytes.ContainsAny(text[:len(text)-len(parts[4])], "0123456789") {
		return ^i
	}
	if len(parts[2]) == 0 {
		parts[2] = []byte("0")
	}
	s.out.data = append(s.out.data, bytes.Join(parts[1:], nil)...)
	return end
}

// copyDecimal is copyQuotedNumber for a number that never was a double, so that no digit of it is noise.
func (s *Shaper) copyDecimal(i int) int {
	start := len(s.out.data)
	end := s.copyQuotedNumber(i)
	if end >= 0 {
		s.out.data = scalar.MarkExact(s.out.data, start)
	}
	return end
}

// writeMillis writes the time that many milliseconds after 1970, and reports whether the digits were such a number.
func (s *Shaper) writeMillis(digits []byte) bool {
	millis, err := strconv.ParseInt(string(digits), 10, 64)
	if err != nil {
		return false
	}
	s.write(`"`)
	s.out.data = time.UnixMilli(millis).UTC().AppendFormat(s.out.data, time.RFC3339Nano)
	s.write(`"`)
	return true
}
