package scalar

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
)

// TimeFormats reads times in the built-in forms and in those that a user added.
// Its zero value knows only the built-in ones.
type TimeFormats struct {
	// epoch is the digits from the epoch unit to microseconds, or epochDays, if hasEpoch.
	epoch    int
	hasEpoch bool
	layouts  []timeLayout
}

// timeLayout is a layout in Go's notation.
type timeLayout struct {
	text     string
	hasClock bool
}

func newTimeLayout(text string) timeLayout {
	midnight := time.Date(2001, 2, 3, 0, 0, 0, 0, time.UTC)
	return timeLayout{text, midnight.Format(text) != midnight.Add(13*time.Hour+time.Minute+time.Second).Format(text)}
}

// epochDays stands for the one unit that is no power of ten of microseconds.
const epochDays = 11

var epochScales = map[string]int{"days": epochDays, "seconds": 6, "s": 6, "millis": 3, "milliseconds": 3, "ms": 3, "micros": 0, "microseconds": 0, "us": 0, "nanos": -3, "nanoseconds": -3, "ns": -3}

// NewTimeFormats takes epoch units and layouts in Java's, strftime's or Go's notation.
func NewTimeFormats(formats []string) (TimeFormats, error) {
	var f TimeFormats
	for _, format := range formats {
		if scale, ok := epochScales[strings.TrimLeft(strings.TrimPrefix(strings.ToLower(format), "epoch"), "-_ ")]; ok {
			if f.hasEpoch && f.epoch != scale {
				return f, errors.New("two epoch units cannot be told apart; give one")
			}
			f.epoch, f.hasEpoch = scale, true
			continue
		}
		layout, ok := goLayout(format)
		if !ok || !strings.Contains(layout, "06") {
			return f, fmt.Errorf("%q is not epoch-days, epoch-seconds, epoch-millis, epoch-micros, epoch-nanos, or a layout with a year such as 'dd/MM/yyyy HH:mm:ss'", format)
		}
		if before, _, ok := strings.Cut(layout, fraction); ok && !strings.HasSuffix(before, ".") && !strings.HasSuffix(before, ",") {
			return f, fmt.Errorf("%q: a fraction of a second can be read only after a point or a comma, as in ss.SSS", format)
		}
		f.layouts = append(f.layouts, newTimeLayout(layout))
	}
	return f, nil
}

// fraction is Go's layout for any number of digits after the seconds.
const fraction = "999999999"

var (
	javaParts = map[string]string{
		"yyyy": "2006", "uuuu": "2006", "yy": "06", "MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1", "dd": "02", "d": "2",
		"EEEE": "Monday", "EEE": "Mon", "HH": "15", "H": "15", "hh": "03", "h": "3", "mm": "04", "m": "4", "ss": "05", "s": "5",
		"a": "PM", "Z": "Z0700", "X": "Z07", "XX": "Z0700", "XXX": "Z07:00", "z": "MST", "zzz": "MST", "T": "T",
	}
	strftimeParts = strings.NewReplacer(
		"%Y", "2006", "%y", "06", "%B", "January", "%b", "Jan", "%m", "01", "%d", "02", "%e", "_2", "%A", "Monday", "%a", "Mon",
		"%H", "15", "%I", "03", "%M", "04", "%S", "05", "%f", fraction, "%p", "PM", "%z", "Z0700", "%Z", "MST",
		"%F", "2006-01-02", "%T", "15:04:05")
)

func goLayout(format string) (string, bool) {
	if strings.Contains(format, "%") {
		layout := strftimeParts.Replace(format)
		return layout, !strings.Contains(layout, "%")
	}
	if strings.Contains(format, "06") {
		return format, true
	}
	var layout strings.Builder
	for format != "" {
		first := format[:1]
		rest := strings.TrimLeft(format, first)
		run := format[:len(format)-len(rest)]
		switch part, known := javaParts[run]; {
		case known:
			layout.WriteString(part)
		case first == "S":
			layout.WriteString(fraction)
		case first == "'":
			part, rest, _ = strings.Cut(format[1:], "'")
			layout.WriteString(part)
		case format[0] > unicode.MaxASCII:
			layout.WriteString(first)
			rest = format[1:]
		case unicode.IsLetter(rune(format[0])):
			return "", false
		default:
			layout.WriteString(run)
		}
		format = rest
	}
	return layout.String(), true
}

// Read takes text in one of the layouts or the built-in forms.
func (f TimeFormats) Read(text []byte) (Time, bool) {
	for _, layout := range f.layouts {
		t, err := time.ParseInLocation(layout.text, view(text), time.UTC)
		// Go gives a zone name that it does not know the offset zero.
		if zone, offset := t.Zone(); err == nil && (offset != 0 || zone == "" || zone == "UTC" || zone == "GMT") {
			micros := t.UnixMicro()
			if strings.HasPrefix(zone, "GMT") && !strings.Contains(layout.text, "07") {
				micros -= int64(offset) * Second // Go labels a time in GMT+3 as such, but reads it as UTC.
			}
			read := Time{Micros: micros, Finer: t.Nanosecond()%1000 != 0, Clock: layout.hasClock || offset != 0, Offset: offset != 0}
			return read, micros >= earliest && micros <= latest
		}
	}
	if micros, finer, ok := ParseTimestamp(text); ok {
		read := Time{Micros: micros, Finer: finer, Clock: true, Offset: hasOffset(text)}
		if text[hourEnd] == '.' {
			read.doubt = OddTime // Dots for the colons are too unusual to infer from.
		}
		return read, true
	}
	if days, ok := ParseDate(text); ok {
		return Time{Micros: days * Day}, true
	}
	return parseWritten(text)
}

// Parse is Read that also takes a number in the epoch unit. It returns microseconds since 1970 in UTC.
func (f TimeFormats) Parse(text []byte) (micros int64, finer, ok bool) {
	if t, ok := f.Read(text); ok || !f.hasEpoch {
		return t.Micros, t.Finer, ok
	}
	if f.epoch == epochDays {
		days, err := ParseInt(text, 32)
		return days * Day, false, err == nil && days >= earliest/Day && days <= latest/Day
	}
	scaled, err := ParseScaled(text, 18, f.epoch)
	micros, _ = scaled.Int64()
	finer = errors.Is(err, ErrDigits)
	return micros, finer, (err == nil || finer) && micros >= earliest && micros <= latest
}

// ZoneRemedy says how a time with a zone's name becomes one that can be read.
const ZoneRemedy = `put the offset in the name's place, as in --jq '(.KEY | strings) |= sub("EST"; "-0500")'`

// Remedy says what to do about text that Parse does not take.
func (f TimeFormats) Remedy(text []byte) string {
	if t, _ := parseWritten(text); t.doubt == NamedZone {
		return "a zone's name can stand for several offsets, so " + ZoneRemedy
	} else if !IsNumber(text) {
		if dayFirst, monthFirst := classifyUnclear(text).Layouts(); dayFirst != nil || monthFirst != nil {
			return "name its form with --time-format '" + strings.Join(append(dayFirst, monthFirst...), "' or '") + "'"
		}
		return "write it as yyyy-MM-dd or yyyy-MM-dd HH:mm:ss, or name its form with --time-format"
	} else if f.epoch == epochDays {
		return "check the epoch unit in --time-format: it is no whole day of the years 1 to 9999"
	} else if f.hasEpoch {
		return "check the epoch unit in --time-format: in that unit it lies outside the years 1 to 9999"
	}
	return "name its unit with --time-format epoch-seconds, epoch-millis, epoch-micros or epoch-days, or its layout, such as yyyyMMdd"
}

// Standard reports whether the standard forms have their usual meaning, which a layout may change.
func (f TimeFormats) Standard() bool {
	return len(f.layouts) == 0
}
