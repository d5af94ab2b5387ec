package shape

import (
	"strings"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/read/jsontext"
	"github.com/athenaload/athenaload/schema"
)

func isCloudTrailDigest(path string) bool {
	return strings.Contains("/"+path, "/CloudTrail-Digest/") || strings.Contains(path, "_CloudTrail-Digest_")
}

// cloudTrailRows takes a log file's document, a digest, or one event.
func (s *Shaper) cloudTrailRows(i int) int {
	var hasRecords, isEvent, isDigest bool
	end := s.members(i, func(m member) int {
		switch string(s.key(m)) {
		case "Records":
			if s.text.At(m.value) == '[' {
				hasRecords = true
				return s.elements(m.value, func(i int) int { return s.record((*Shaper).cloudTrailRows, i) })
			}
		case "eventVersion", "eventTime", "eventName", "eventID":
			isEvent = true
		case "digestStartTime", "digestEndTime":
			isDigest = true
		}
		return s.skip(m.value)
	})
	switch {
	case end >= 0 && hasRecords:
	case end >= 0 && isEvent:
		s.copy(i, end)
		s.endLine(i)
	case end >= 0 && isDigest:
		s.filter(i)
	default:
		return s.refuse(i, "is neither a CloudTrail log, which has Records, nor one of its events", leaveOut)
	}
	return end
}

const leaveOut = "check --source, or leave the file out with --exclude"

// finishCloudTrail makes text of the parts that differ by service, as Athena's table of CloudTrail logs does.
func (s *Shaper) finishCloudTrail(i int) int {
	s.write("{")
	end := s.members(i, func(m member) (end int) {
		s.copyKey(m)
		switch key := s.key(m); string(key) {
		case "requestParameters", "responseElements", "additionalEventData", "serviceEventDetails":
			end = s.copyAsJSONText(string(key), m.value)
		case "apiVersion": // Most services name their versions by a date.
			end = s.copyText(m.value)
		default:
			end = s.copyValue(m.value)
		}
		s.write(",")
		return end
	})
	s.close('}')
	s.endLine(i)
	return end
}

// copyAsJSONText writes an object or array as a string that holds its JSON, unless the key's column is nested.
func (s *Shaper) copyAsJSONText(key string, i int) int {
	if c := s.text.At(i); c != '{' && c != '[' || s.isNested(key) {
		return s.copyText(i)
	}
	end := s.skip(i)
	if end >= 0 {
		s.scratch = jsontext.AsWritten(s.scratch[:0], s.text.Bytes(i, end))
		s.out.data = appendString(s.out.data, s.scratch)
	}
	return end
}

func (s *Shaper) isNested(key string) bool {
	nested, known := s.nested[key]
	if !known {
		fields := s.plan.options.Fields
		i := fieldpath.Index(fields, schema.ColumnName(key))
		nested = i >= 0 && fields[i].Type.Nested()
		s.nested[strings.Clone(key)] = nested
	}
	return nested
}
