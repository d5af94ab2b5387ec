package shape

import (
	"bytes"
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
	// lastCommit is the LSN of the last commit that PostgreSQL's connector had read. It is zero if the connector says that there was none.
	lastCommit int64
	// sent is the time at which the connector sent the event.
	sent int64
}

func (s *Shaper) readOrigin(e event) origin {
	o := origin{lsn: -1, file: -1, offset: -1, millis: -1, micros: -1, nanos: -1, lastCommit: -1, sent: -1}
	if e.source == 0 {
		return o
	}
	if e.sent > 0 {
		o.sent = naturalNumber(string(s.text.Bytes(e.sent, s.skip(e.sent))))
	}
	s.members(e.source, func(m member) int {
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
		case "sequence":
			o.lastCommit = lastCommitIn(s.textAt(m.value))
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

// lastCommitIn reads PostgreSQL's sequence, which is the text of an array: the LSN of the last commit or null, and the event's own.
func lastCommitIn(sequence string) int64 {
	last, own, _ := strings.Cut(strings.Trim(sequence, "[]"), ",")
	switch {
	case naturalNumber(strings.TrimSpace(own)) < 0:
		return -1
	case last == "null":
		return 0
	}
	return naturalNumber(last)
}

func (o origin) inBinlog() bool { return o.file >= 0 && o.offset >= 0 }

func (o origin) isOrdered() bool {
	return o.lsn >= 0 || o.lastCommit > 0 || o.inBinlog() || o.millis >= 0
}

// appendPosition appends text that sorts as the events do. Tables store it, so its form must not change.
//
// A snapshot's read has the position at which streaming goes on, so it sorts before a change there.
// A read may have only a time, and "at" sorts before every position in a log.
//
// PostgreSQL's LSN says when a change was logged, but a snapshot sees only what was committed. So a change
// sorts no earlier than the commit before its own, and a read that is taken amid the changes sorts at that commit.
// Until the connector has read a commit, only the time of sending tells a change from one that a read has seen.
func (o origin) appendPosition(data []byte, op string) []byte {
	rank := 1
	if op == "r" {
		rank = 0
	}
	switch {
	case op == "r" && o.lastCommit > 0:
		return fmt.Appendf(data, "lsn:%019d:0", o.lastCommit)
	case o.lsn >= 0 && o.lsn < o.lastCommit:
		return fmt.Appendf(data, "lsn:%019d:0:%019d", o.lastCommit, o.lsn)
	case o.lsn >= 0 && o.lastCommit == 0 && o.sent >= 0:
		return fmt.Appendf(data, "lsn:%019d:%d/%015d", o.lsn, rank, o.sent)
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

// Opening is the position of an event that PostgreSQL's connector sent before it had read a commit:
// a read of the snapshot that it starts with, or a change of the first transaction after that.
type Opening struct {
	// Place is the same each time that the event is sent. Sent sorts as those times do.
	Place, Sent []byte
	IsRead      bool
}

// ParseOpening takes a value of PositionColumn, and reports whether it is an Opening.
func ParseOpening(position []byte) (Opening, bool) {
	place, sent, found := bytes.Cut(position, []byte("/"))
	return Opening{place, sent, bytes.HasSuffix(place, []byte(":0"))}, found && bytes.HasPrefix(place, []byte("lsn:"))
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
