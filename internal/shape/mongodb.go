package shape

import (
	"encoding/base64"
	"fmt"

	"github.com/athenaload/athenaload/internal/columns/scalar"
)

// mongoRow takes a document in Extended JSON: version 2, canonical or relaxed, or the strict mode of version 1.
func (s *Shaper) mongoRow(i int) int {
	if s.text.At(i) != '{' {
		return s.refuseNonObject(i)
	}
	end := s.mapObject(i, (*Shaper).mongoValue)
	s.endLine(i)
	return end
}

func (s *Shaper) mongoValue(i int) int {
	t := s.text
	switch t.At(i) {
	case '[':
		return s.mapArray(i, (*Shaper).mongoValue)
	case '{':
		if key := t.Space(i + 1); t.At(key) == '"' && t.At(key+1) == '$' {
			start := len(s.out.data)
			if end := s.mongoWrapper(i); end >= 0 {
				return end
			}
			s.out.data = s.out.data[:start]
		}
		return s.mapObject(i, (*Shaper).mongoValue)
	}
	return s.copyText(i)
}

// mongoWrapper writes the value that an object stands for. It fails for one that stands for
// itself: a reference, code with a scope, the least or greatest key, or a stored query.
func (s *Shaper) mongoWrapper(i int) int {
	var parts [2]member
	count := 0
	end := s.members(i, func(m member) int {
		if count == len(parts) {
			return ^m.key
		}
		parts[count] = m
		count++
		return s.skip(m.value)
	})
	if end < 0 || count == 1 && s.mongoTyped(parts[0]) < 0 || count == 2 && s.mongoLegacyPair(parts[0], parts[1]) < 0 {
		return ^i
	}
	return end
}

// mongoTyped writes the value of a wrapper with one key.
func (s *Shaper) mongoTyped(m member) int {
	isObject := s.text.At(m.value) == '{'
	switch string(s.key(m)) {
	case "$oid", "$symbol", "$code", "$uuid":
		if !isObject {
			return s.copyText(m.value)
		}
	case "$numberDecimal":
		if end := s.copyDecimal(m.value); end >= 0 {
			return end
		}
		return s.mongoNumber(m.value)
	case "$numberInt", "$numberLong", "$numberDouble":
		return s.mongoNumber(m.value)
	case "$date":
		return s.mongoDate(m.value)
	case "$binary":
		return s.mongoBinary(s.find(m.value, "base64"), s.find(m.value, "subType"))
	case "$timestamp", "$regularExpression", "$dbPointer":
		return s.mapObject(m.value, (*Shaper).mongoValue)
	case "$undefined":
		s.write("null")
		return s.skip(m.value)
	}
	return ^m.key
}

// mongoLegacyPair writes the value of a wrapper with two keys, which only version 1 has.
func (s *Shaper) mongoLegacyPair(a, b member) int {
	if key := string(s.key(a)); key == "$type" || key == "$options" {
		a, b = b, a
	}
	switch first, second := string(s.key(a)), string(s.key(b)); {
	case first == "$binary" && second == "$type":
		return s.mongoBinary(a.value, b.value)
	case first == "$regex" && second == "$options" && s.text.At(a.value) == '"':
		s.write(`{"pattern":`)
		s.copyText(a.value)
		s.write(`,"options":`)
		end := s.copyValue(b.value)
		s.write("}")
		return end
	}
	return ^a.key
}

func (s *Shaper) mongoNumber(i int) int {
	if c := s.text.At(i); c == '-' || c >= '0' && c <= '9' {
		return s.copyValue(i)
	}
	if end := s.copyQuotedNumber(i); end >= 0 {
		return end
	}
	end := s.skip(i)
	switch string(s.text.Bytes(i, end)) {
	case `"NaN"`, `"Infinity"`, `"-Infinity"`:
		s.copy(i+1, end-1)
		return end
	}
	return ^i
}

// mongoDate takes ISO 8601, or milliseconds with or without $numberLong around them.
func (s *Shaper) mongoDate(i int) int {
	start := len(s.out.data)
	end := s.writeMongoDate(i)
	if text := s.out.data[start:]; end >= 0 && (len(text) < len(`"2006-`) || text[5] != '-' || string(text[1:5]) == "0000") {
		s.plan.farDate.Store(true)
	}
	return end
}

// MetFarDate reports whether any record so far had a $date outside the years 1 to 9999.
func (p *Plan) MetFarDate() bool { return p.farDate.Load() }

func (s *Shaper) writeMongoDate(i int) int {
	if s.text.At(i) == '"' {
		return s.copyValue(i)
	}
	if long := s.find(i, "$numberLong"); long > 0 {
		i = long
	}
	end := s.skip(i)
	digits := s.text.Bytes(i, end)
	if digits[0] == '"' {
		digits = digits[1 : len(digits)-1]
	}
	if !s.writeMillis(digits) {
		return ^i
	}
	return end
}

// mongoBinary writes a UUID in its usual form, and any other bytes in base64. An offset of zero is a missing part.
func (s *Shaper) mongoBinary(payload, subtype int) int {
	t := s.text
	if payload == 0 || subtype == 0 || t.At(payload) != '"' {
		return ^payload
	}
	end := s.skip(payload)
	if kind := string(t.Bytes(subtype, s.skip(subtype))); kind == `"04"` || kind == `"4"` {
		if id, err := base64.StdEncoding.AppendDecode(nil, s.unquote(payload, end)); err == nil && len(id) == 16 {
			s.out.data = fmt.Appendf(s.out.data, `"%x-%x-%x-%x-%x"`, id[:4], id[4:6], id[6:8], id[8:10], id[10:])
			return end
		}
	}
	return s.copyText(payload)
}

// restoreMongo puts $date around times again. Every other value reads back as it is.
func (s *Shaper) restoreMongo(i int) int {
	switch s.text.At(i) {
	case '{':
		return s.mapObject(i, (*Shaper).restoreMongo)
	case '[':
		return s.mapArray(i, (*Shaper).restoreMongo)
	}
	end := s.skip(i)
	if end < 0 || scalar.Classify(s.text.Bytes(i, end), 1)&scalar.Timestamp == 0 {
		return s.copyUnmarked(i)
	}
	s.write(`{"$date":`)
	s.copy(i, end)
	s.write("}")
	return end
}
