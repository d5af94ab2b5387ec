package shape

import (
	"fmt"
	"strconv"
	"strings"
)

// origin is what a change event's source field says. A number that it lacks is negative.
type origin struct {
	// names are those of the database, the schema and the table.
	names [3]string
	// lsn is PostgreSQL's position. The next three are MySQL's, with the number of the binlog file.
	lsn, file, offset, row int64
	millis, micros, nanos  int64
}

func (s *Shaper) readOrigin(i int) origin {
	o := origin{lsn: -1, file: -1, offset: -1, millis: -1, micros: -1, nanos: -1}
	if i == 0 {
		return o
	}
	s.members(i, func(m member) int {
		end := s.skip(m.value)
		switch value := s.text.Bytes(m.value, end); string(s.key(m)) {
		case "db":
			o.names[0] = s.textAt(m.value)
		case "schema":
			o.names[1] = s.textAt(m.value)
		case "table":
			o.names[2] = s.textAt(m.value)
		case "lsn":
			o.lsn = naturalNumber(string(value))
		case "file":
			name := s.textAt(m.value)
			o.file = naturalNumber(name[strings.LastIndexByte(name, '.')+1:])
		case "pos":
			o.offset = naturalNumber(string(value))
		case "row":
			o.row = max(naturalNumber(string(value)), 0)
		case "ts_ms":
			o.millis = naturalNumber(string(value))
		case "ts_us":
			o.micros = naturalNumber(string(value))
		case "ts_ns":
			o.nanos = naturalNumber(string(value))
		}
		return end
	})
	return o
}

// naturalNumber returns the number that digits spell, in quotes or not, or else -1.
func naturalNumber(digits string) int64 {
	n, err := strconv.ParseUint(strings.Trim(digits, `"`), 10, 63)
	if err != nil {
		return -1
	}
	return int64(n)
}

func (o origin) inBinlog() bool { return o.file >= 0 && o.offset >= 0 }

func (o origin) isOrdered() bool { return o.lsn >= 0 || o.inBinlog() || o.millis >= 0 }

// appendPosition appends text that sorts as the events do. Tables store it, so its form must not change.
//
// A snapshot's read has the position at which streaming goes on, so it sorts before a change there.
// An incremental snapshot's read may have only a time, and "at" sorts before every position in a log.
func (o origin) appendPosition(data []byte, op string) []byte {
	rank := 1
	if op == "r" {
		rank = 0
	}
	switch {
	case o.lsn >= 0:
		return fmt.Appendf(data, "lsn:%019d:%d", o.lsn, rank)
	case o.inBinlog():
		return fmt.Appendf(data, "binlog:%010d:%013d:%010d:%d", o.file, o.offset, o.row, rank)
	case o.millis >= 0:
		return fmt.Appendf(data, "at:%015d.%06d:%d", o.millis, max(o.nanos%1e6, o.micros%1e3*1e3, 0), rank)
	default:
		return append(data, '-') // All such events tie, and so the later one wins.
	}
}

// writeOrigin writes the columns that say where and when an event happened, each with a comma.
func (s *Shaper) writeOrigin(o origin, op string) {
	s.write(`"` + PositionColumn + `":"`)
	s.out.data = o.appendPosition(s.out.data, op)
	s.write(`",`)
	if o.millis >= 0 {
		s.write(`"` + changedAtColumn + `":`)
		s.writeTimestamp(o.millis, millisPerSecond)
		s.write(",")
	}
	if name := o.names[2]; name != "" {
		for _, outer := range []string{o.names[1], o.names[0]} {
			if outer != "" {
				name = outer + "." + name
			}
		}
		s.write(`"` + tableColumn + `":`)
		s.out.data = appendString(s.out.data, name)
		s.write(",")
	}
}
