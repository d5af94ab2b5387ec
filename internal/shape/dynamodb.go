package shape

import (
	"strings"

	"github.com/athenaload/athenaload/internal/read/jsontext"
)

func isDynamoManifest(path string) bool {
	name := path[strings.LastIndexByte(path, '/')+1:]
	stem, extension, _ := strings.Cut(name, ".")
	return name == "_started" ||
		(stem == "manifest-summary" || stem == "manifest-files") && (extension == "json" || extension == "md5" || extension == "checksum")
}

// dynamoRows takes an item, with or without Item around it, a page of a scan or query, or a line of a manifest.
func (s *Shaper) dynamoRows(i int) int {
	before := s.position()
	// An item's key is a plain attribute beside any other, so no item looks like an Item around one.
	end := s.members(i, func(m member) int {
		switch key := string(s.key(m)); {
		case key == "Item" && s.position() == before:
			return s.dynamoItem(m.value)
		case key == "ConsumedCapacity":
			return s.skip(m.value)
		}
		return ^m.key
	})
	if end >= 0 && s.position() != before {
		return end
	}
	s.goBack(before)
	s.problem = Reject{}
	if end = s.dynamoItem(i); end >= 0 {
		return end
	}
	s.goBack(before)
	return s.dynamoOther(i)
}

// dynamoOther takes a document that is no item.
func (s *Shaper) dynamoOther(i int) int {
	end := s.skip(i)
	has := func(key string, first byte) bool {
		value := s.find(i, key)
		return value > 0 && s.text.At(value) == first
	}
	switch {
	case end < 0:
	case has("Items", '['):
		s.elements(s.find(i, "Items"), func(i int) int { return s.record((*Shaper).dynamoItem, i) })
	case has("exportArn", '"') || has("dataFileS3Key", '"'):
		s.filter(i)
	case has("Keys", '{') && has("Metadata", '{'):
		return s.refuse(i, "is a change from an incremental export, not an item", "load a full export")
	case has("Item", '{'):
		s.dynamoItem(s.find(i, "Item")) // This names the attribute at fault, if one is.
		return ^i
	default:
		return ^i
	}
	return end
}

func (s *Shaper) dynamoItem(i int) int {
	var last member
	s.write("{")
	end := s.members(i, func(m member) int {
		last = m
		s.copyKey(m)
		end := s.dynamoValue(m.value)
		s.write(",")
		return end
	})
	if end < 0 {
		s.refuse(i, `is not in DynamoDB's JSON, where each value has its type around it, as in {"S":"text"} or {"N":"12"}`,
			"mend the item, or export the table as DynamoDB JSON")
		if last.key > 0 {
			s.problem.Path = string(s.key(last))
		}
		return end
	}
	s.close('}')
	s.endLine(i)
	return end
}

// dynamoValue writes an attribute's value without its type. The names that start in lower case are those of AWS Data Pipeline's exports.
func (s *Shaper) dynamoValue(i int) int {
	t := s.text
	if t.At(i) != '{' {
		return ^i
	}
	tag := t.Space(i + 1)
	tagEnd, value := t.Key(tag)
	if value < 0 {
		return value
	}
	end := ^value
	switch first := t.At(value); string(t.Bytes(tag+1, tagEnd-1)) {
	case "S", "s", "B", "b":
		end = s.dynamoText(value)
	case "N", "n":
		end = s.copyDecimal(value)
	case "BOOL", "bOOL":
		if first == 't' || first == 'f' {
			end = s.copyValue(value)
		}
	case "NULL", "nULLValue":
		if uint32(t.Word(value)) == jsontext.TrueWord {
			s.write("null")
			end = value + len("true")
		}
	case "M", "m":
		end = s.mapObject(value, (*Shaper).dynamoValue)
	case "L", "l":
		end = s.mapArray(value, (*Shaper).dynamoValue)
	case "SS", "sS", "BS", "bS":
		end = s.mapArray(value, (*Shaper).dynamoText)
	case "NS", "nS":
		end = s.mapArray(value, (*Shaper).copyDecimal)
	}
	if end < 0 {
		return end
	}
	return t.Close(t.Space(end), '}')
}

func (s *Shaper) dynamoText(i int) int {
	if s.text.At(i) != '"' {
		return ^i
	}
	return s.copyText(i)
}

func (s *Shaper) restoreDynamoItem(i int) int {
	s.write(`{"Item":`)
	end := s.mapObject(i, (*Shaper).restoreDynamoValue)
	s.write("}")
	return end
}

func (s *Shaper) restoreDynamoValue(i int) (end int) {
	switch s.text.At(i) {
	case '{':
		s.write(`{"M":`)
		end = s.mapObject(i, (*Shaper).restoreDynamoValue)
	case '[':
		s.write(`{"L":`)
		end = s.mapArray(i, (*Shaper).restoreDynamoValue)
	case '"':
		s.write(`{"S":`)
		end = s.copyUnmarked(i)
	case 't', 'f':
		s.write(`{"BOOL":`)
		end = s.copyValue(i)
	case 'n':
		s.write(`{"NULL":true`)
		end = s.skip(i)
	default:
		s.write(`{"N":"`)
		end = s.copyValue(i)
		s.write(`"`)
	}
	s.write("}")
	return end
}
