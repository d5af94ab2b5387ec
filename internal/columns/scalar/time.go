package scalar

import (
	"encoding/binary"
	"time"
)

// Lengths of time in microseconds, the unit of every timestamp in a batch.
const (
	Millisecond = 1000
	Second      = 1000 * Millisecond
	Hour        = 3600 * Second
	Day         = 24 * Hour
)

// The years 1 to 9999, which are those that Athena prints and parses.
const (
	earliest = -719162 * Day
	latest   = 2932897*Day - 1
)

const (
	dateSize      = len("2006-01-02")
	hourEnd       = len("2006-01-02 15")
	timestampSize = len("2006-01-02 15:04:05")
)

// digitPairs checks eight bytes against a pattern, in which '0' stands for any
// digit. Byte i of the result is the number that bytes i and i+1 spell.
func digitPairs(w, pattern, separators uint64) (pairs uint64, ok bool) {
	w ^= pattern
	return w*10 + w>>8, (w+0x7676767676767676|w)&0x8080808080808080|w&separators == 0
}

var (
	monthDays  = [16]uint8{0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}
	daysBefore = [16]uint16{0, 306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275} // in a year from March
)

// ParseDate reads yyyy-MM-dd as days since 1970.
func ParseDate(text []byte) (days int64, ok bool) {
	if len(text) != dateSize {
		return 0, false
	}
	pairs, ok := digitPairs(binary.LittleEndian.Uint64(text), 0x2d30302d30303030, 0xff0000ff00000000)
	year, month := uint32(byte(pairs))*100+uint32(byte(pairs>>16)), byte(pairs>>40)
	tens, units := text[8]-'0', text[9]-'0'
	day := tens*10 + units
	if !ok || tens > 3 || units > 9 || year == 0 || month > 12 {
		return 0, false
	}
	if day-1 >= monthDays[month&15] && (month != 2 || day != 29 || year%4 != 0 || (year%100 == 0 && year%400 != 0)) {
		return 0, false
	}
	year -= (uint32(month) - 3) >> 31 // January and February end the year before
	return int64(year*365+year/4-year/100+year/400+uint32(daysBefore[month&15])+uint32(day)) - 719469, true
}

// ParseTimestamp reads yyyy-MM-dd HH:mm:ss[.S...][offset] as microseconds since 1970
// in UTC. It also takes T after the date, and dots for the colons. Finer reports
// digits that were cut.
func ParseTimestamp(text []byte) (micros int64, finer, ok bool) {
	if len(text) < timestampSize || (text[dateSize] != 'T' && text[dateSize] != ' ') {
		return 0, false, false
	}
	days, ok := ParseDate(text[:dateSize])
	if !ok {
		return 0, false, false
	}
	const separators = 0x0000ff0000ff0000
	clock := binary.LittleEndian.Uint64(text[dateSize+1:])
	pairs, ok := digitPairs(clock, 0x30303a30303a3030, separators)
	if !ok {
		pairs, ok = digitPairs(clock, 0x30302e30302e3030, separators)
	}
	hour, minute, second := int64(byte(pairs)), int64(byte(pairs>>24)), int64(byte(pairs>>48))
	if !ok || hour > 23 || minute > 59 || second > 59 {
		return 0, false, false
	}
	micros = days*Day + (hour*3600+minute*60+second)*Second
	if millis, ok := usualEnding(text); ok {
		return micros + millis*Millisecond, false, true
	}
	fraction, finer, rest := cutFraction(text[timestampSize:])
	micros += fraction
	if len(rest) == 0 || (len(rest) == 1 && rest[0] == 'Z') || string(rest) == " UTC" {
		return micros, finer, true
	}
	offset, ok := parseOffset(rest)
	micros -= offset
	return micros, finer, ok && micros >= earliest && micros <= latest
}

// usualEnding reads the .SSSZ that ends most timestamps, all at once.
func usualEnding(text []byte) (millis int64, ok bool) {
	if len(text) != timestampSize+len(".000Z") {
		return 0, false
	}
	const pattern, separators = 0x5a3030302e30303a, 0xff000000ff0000ff // :00.000Z
	w := binary.LittleEndian.Uint64(text[len(text)-8:])
	pairs, ok := digitPairs(w, pattern, separators)
	return int64(byte(pairs>>32))*10 + int64(byte(w>>48)-'0'), ok
}

// cutFraction reads a second's fraction, if text starts with one. Finer reports digits that were cut.
func cutFraction(text []byte) (micros int64, finer bool, rest []byte) {
	if len(text) < 2 || text[0] != '.' || text[1]-'0' > 9 {
		return 0, false, text
	}
	n := 1
	for ; n < len(text) && text[n]-'0' <= 9; n++ {
		if n < len(fractionUnits) {
			micros += int64(text[n]-'0') * fractionUnits[n]
		} else if text[n] != '0' {
			finer = true
		}
	}
	return micros, finer, text[n:]
}

// hasOffset reports whether a timestamp in the standard form ends in an offset that is not zero.
func hasOffset(text []byte) bool {
	_, _, zone := cutFraction(text[timestampSize:])
	if len(zone) == 0 {
		return false
	}
	offset, _ := parseOffset(zone)
	return offset != 0
}

var fractionUnits = [7]int64{0, 100000, 10000, 1000, 100, 10, 1}

// parseOffset reads +HH, +HHmm or +HH:mm, perhaps after a space.
func parseOffset(text []byte) (micros int64, ok bool) {
	if text[0] == ' ' {
		text = text[1:]
	}
	if len(text) < 3 || (text[0] != '+' && text[0] != '-') {
		return 0, false
	}
	hours, minutes := twoDigits(text[1:]), int64(0)
	switch {
	case len(text) == 5, len(text) == 6 && text[3] == ':':
		minutes = twoDigits(text[len(text)-2:])
	case len(text) != 3:
		return 0, false
	}
	micros = hours*Hour + minutes*60*Second
	if text[0] == '-' {
		micros = -micros
	}
	return micros, hours < 24 && minutes < 60
}

// twoDigits returns 100 for anything else.
func twoDigits(text []byte) int64 {
	if text[0]-'0' > 9 || text[1]-'0' > 9 {
		return 100
	}
	return int64(text[0]-'0')*10 + int64(text[1]-'0')
}

// FloorDiv divides by a positive number, rounding down.
func FloorDiv(n, by int64) int64 {
	if n%by < 0 {
		return n/by - 1
	}
	return n / by
}

// FormatTime prints microseconds since 1970, in UTC.
func FormatTime(micros int64, layout string) string {
	return time.UnixMicro(micros).UTC().Format(layout)
}
