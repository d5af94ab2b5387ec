package scalar

import (
	"bytes"
	"regexp"
	"time"
)

// The lengths between which text may be a date in a built-in form.
const (
	shortestDate = len("2006/1/2")
	longestTime  = 80
)

// Time is a date or a timestamp, as read from text.
type Time struct {
	// Micros counts from 1970 in UTC. A date stands for its midnight.
	Micros int64
	// Finer is set if digits past the microseconds were cut.
	Finer bool
	// Clock is set if the text has a time of day, and Offset if that is in another zone than UTC.
	Clock, Offset bool
	// doubt is NamedZone or OddTime if the text looks like a time, but is not inferred as one.
	doubt Kinds
}

// IsZeroDate reports whether text is what MySQL writes for a date or time that has no value.
func IsZeroDate(text []byte) bool {
	rest, ok := bytes.CutPrefix(text, []byte("0000-00-00"))
	if !ok || len(rest) == 0 {
		return ok
	}
	c := cursor{rest: rest}
	if !c.skip(" 00:00:00") && !c.skip("T00:00:00") {
		return false
	}
	if c.skip(".0") {
		c.rest = bytes.TrimLeft(c.rest, "0")
	}
	c.skip("Z")
	return c.done()
}

// parseWritten reads the forms, beside the standard one, that can be read in only one way:
//
//	2024/11/03 19:41                  the year first
//	3 Nov 2024, November 3, 2024      a month by name, with or without a time
//	Sun, 03 Nov 2024 19:41:30 GMT     HTTP and mail
//	[03/Nov/2024:19:41:30 +0100]      Apache's access log, with or without the brackets
//	Sun Nov 03 19:41:30 +0000 2024    Twitter; without the zone, C's asctime and Apache's error log
func parseWritten(text []byte) (Time, bool) {
	if len(text) < shortestDate || len(text) > longestTime {
		return Time{}, false
	}
	bracketed := text[0] == '[' && text[len(text)-1] == ']'
	if bracketed {
		text = text[1 : len(text)-1]
	}
	c := cursor{rest: text}
	weekday := c.name(weekdayNames)
	if weekday > 0 {
		c.skip(",")
		c.need(" ")
	}
	switch digits, _ := cutDigits(c.rest); len(digits) {
	case 0:
		c.monthFirst()
	case 4:
		c.yearFirst()
	default:
		c.dayFirst()
	}
	if !c.done() || bracketed && !c.accessLog || !isDate(c.year, c.month, c.day) {
		return Time{}, false
	}
	midnight := time.Date(c.year, time.Month(c.month), c.day, 0, 0, 0, 0, time.UTC)
	if weekday > 0 && midnight.Weekday() != time.Weekday(weekday-1) {
		return Time{}, false
	}
	if c.time.doubt != 0 {
		return Time{doubt: c.time.doubt}, false
	}
	c.time.Micros += midnight.UnixMicro()
	return c.time, c.time.Micros >= earliest && c.time.Micros <= latest
}

func isDate(year, month, day int) bool {
	if year < 1 || month < 1 || month > 12 {
		return false
	}
	leapDay := month == 2 && day == 29 && year%4 == 0 && (year%100 != 0 || year%400 == 0)
	return leapDay || day >= 1 && day <= int(monthDays[month])
}

var (
	weekdayNames = []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}
	monthNames   = []string{"january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december"}
)

// cursor takes the parts of a time off the front of some text. A part that is missing sets failed.
type cursor struct {
	rest             []byte
	failed           bool
	year, month, day int
	// time has the time of day, less the zone's offset.
	time Time
	// accessLog is set if a colon joins the date and the time.
	accessLog bool
}

func (c *cursor) done() bool { return !c.failed && len(c.rest) == 0 }

func (c *cursor) require(ok bool) { c.failed = c.failed || !ok }

// skip takes the text if it comes next.
func (c *cursor) skip(text string) bool {
	if len(c.rest) < len(text) || string(c.rest[:len(text)]) != text {
		return false
	}
	c.rest = c.rest[len(text):]
	return true
}

func (c *cursor) need(text string) { c.require(c.skip(text)) }

// number takes a run of digits, whose length must lie within the bounds.
func (c *cursor) number(fewest, most int) (n int) {
	digits, rest := cutDigits(c.rest)
	if len(digits) < fewest || len(digits) > most {
		c.failed = true
		return 0
	}
	for _, digit := range digits {
		n = n*10 + int(digit-'0')
	}
	c.rest = rest
	return n
}

// name takes one of the names or its first three letters, in any case. It returns its place from 1, or 0.
func (c *cursor) name(names []string) int {
	var buffer [len("wednesday") + 1]byte
	word := buffer[:0]
	for len(word) < min(len(c.rest), len(buffer)) && c.rest[len(word)]|0x20-'a' < 26 {
		word = append(word, c.rest[len(word)]|0x20)
	}
	if len(word) < 3 {
		return 0
	}
	for i, name := range names {
		if string(word) == name[:3] || string(word) == name || string(word) == "sept" && name == "september" {
			c.rest = c.rest[len(word):]
			return i + 1
		}
	}
	return 0
}

func (c *cursor) yearFirst() {
	c.year = c.number(4, 4)
	separator, width := "/", 1
	if !c.skip(separator) {
		separator, width = "-", 2
		c.need(separator)
	}
	c.month = c.name(monthNames)
	if c.month == 0 {
		c.month = c.number(width, 2)
	}
	c.need(separator)
	c.day = c.number(width, 2)
	if c.skip("T") {
		c.clock()
		c.zone()
	} else {
		c.optionalClock()
	}
}

func (c *cursor) dayFirst() {
	c.day = c.number(1, 2)
	for _, separator := range [...]string{" ", "-", "/"} {
		if !c.skip(separator) {
			continue
		}
		c.month = c.name(monthNames)
		if separator != " " || !c.skip(", ") {
			c.need(separator)
		}
		if digits, _ := cutDigits(c.rest); len(digits) == 2 {
			c.year, c.time.doubt = 2000+c.number(2, 2), OddTime // The century is not known.
		} else {
			c.year = c.number(4, 4)
		}
		c.accessLog = separator == "/" && c.skip(":")
		if c.accessLog {
			c.clock()
			c.zone()
		} else {
			c.optionalClock()
		}
		return
	}
	c.failed = true
}

func (c *cursor) monthFirst() {
	c.month = c.name(monthNames)
	if c.month == 0 {
		c.failed = true
		return
	}
	c.skip(".")
	c.need(" ")
	c.skip(" ") // asctime pads the day with a space.
	c.day = c.number(1, 2)
	c.skip(",")
	c.need(" ")
	if digits, _ := cutDigits(c.rest); len(digits) == 4 {
		c.year = c.number(4, 4)
		c.optionalClock()
		return
	}
	c.clock()
	c.zone()
	c.need(" ")
	c.year = c.number(4, 4)
}

func (c *cursor) optionalClock() {
	if c.skip(" at ") || c.skip(", ") || c.skip(" ") {
		c.clock()
		c.zone()
	}
}

// narrowSpace is what Java and JavaScript put before AM and PM since CLDR 42.
const narrowSpace = "\u202f"

// clock takes H:mm[:ss[.S...]][ AM].
func (c *cursor) clock() {
	hour := c.number(1, 2)
	c.need(":")
	minute, second := c.number(2, 2), 0
	if c.skip(":") {
		second = c.number(2, 2)
		c.time.Micros, c.time.Finer, c.rest = cutFraction(c.rest)
	}
	if half, ok := c.halfOfDay(); ok {
		c.require(hour >= 1 && hour <= 12)
		hour = hour%12 + 12*half
	}
	c.require(hour < 24 && minute < 60 && second < 60)
	c.time.Micros += int64(hour*3600+minute*60+second) * Second
	c.time.Clock = true
}

// halfOfDay takes AM, which is 0, or PM.
func (c *cursor) halfOfDay() (half int, ok bool) {
	start := c.rest
	if !c.skip(" ") {
		c.skip(narrowSpace)
	}
	for i, name := range [...]string{"AM", "PM", "am", "pm"} {
		if c.skip(name) {
			return i % 2, true
		}
	}
	c.rest = start
	return 0, false
}

// zone takes a zone if one comes next. Only an offset or a name of UTC, with nothing after it, leaves no doubt.
func (c *cursor) zone() {
	if c.skip(" +0000 UTC") {
		return
	}
	utc := c.skip("Z") || c.skip(" UTC") || c.skip(" GMT")
	// GMT+3 lies east of Greenwich for some writers, and west for others.
	signed := utc && len(c.rest) > 0 && (c.rest[0] == '+' || c.rest[0] == '-')
	offset := (signed || !utc) && c.offset()
	switch named := c.zoneName(); {
	case named && !utc && !offset:
		c.time.doubt = NamedZone
	case named || signed:
		c.time.doubt = OddTime
	}
}

func (c *cursor) offset() bool {
	end := min(len(c.rest), len(" +"))
	for end < len(c.rest) && c.rest[end] != ' ' && c.rest[end] != '[' {
		end++
	}
	if end == 0 {
		return false
	}
	offset, ok := parseOffset(c.rest[:end])
	if ok {
		c.time.Micros, c.time.Offset, c.rest = c.time.Micros-offset, offset != 0, c.rest[end:]
	}
	return ok
}

// zoneNames matches EST, Europe/Paris, Java's [Europe/Paris] and JavaScript's (Eastern Standard Time), but no log level.
var zoneNames = regexp.MustCompile(`^(?: (?:[A-Z]{1,4}T|MS[KD]|WIB|WITA)\b| [A-Z][a-z]+(?:/[A-Z][\w-]+)+|\[(?:UTC|[A-Z]\w+/[\w/+-]+)]| \((?:[A-Z]{2,5}|[A-Z][\w ]+ Time)\))`)

func (c *cursor) zoneName() bool {
	if c.failed || len(c.rest) < len(" ET") || c.rest[1]-'0' <= 9 {
		return false
	}
	name := zoneNames.Find(c.rest)
	c.rest = c.rest[len(name):]
	return name != nil
}
