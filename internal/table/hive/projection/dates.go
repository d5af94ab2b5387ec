package projection

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// unit is a span of time: whole months, or else seconds.
type unit struct{ months, seconds int64 }

var units = map[string]unit{
	"YEAR": {months: 12}, "MONTH": {months: 1}, "WEEK": {seconds: 7 * 86400},
	"DAY": {seconds: 86400}, "HOUR": {seconds: 3600}, "MINUTE": {seconds: 60}, "SECOND": {seconds: 1},
}

func unitNamed(name string) (unit, bool) {
	u, ok := units[strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(name)), "S")]
	return u, ok
}

func (u unit) times(n int64) unit { return unit{u.months * n, u.seconds * n} }

// after returns the time one unit later. Like Java, it stops at a short month's end.
func (u unit) after(t time.Time) time.Time {
	moved := t.AddDate(0, int(u.months), 0)
	if moved.Day() != t.Day() {
		moved = moved.AddDate(0, 0, -moved.Day())
	}
	return time.Unix(moved.Unix()+u.seconds, 0).UTC()
}

// steps returns how many units lie between two times, and whether that is exact.
func (u unit) steps(from, to time.Time) (int64, bool) {
	if u.months == 0 {
		span := to.Unix() - from.Unix()
		return span / u.seconds, span%u.seconds == 0
	}
	n := int64((to.Year()-from.Year())*12+int(to.Month()-from.Month())) / u.months
	// Steps from the 29th or later drift once they pass a short month.
	return n, from.Day() <= 28 && u.times(n).after(from).Equal(to)
}

var (
	formatPart = regexp.MustCompile(`yyyy|MM|dd|HH|mm|ss|'T'|[-/:. ]`)
	relative   = regexp.MustCompile(`(?i)^NOW\s*(?:([-+])\s*(\d{1,9})\s*([a-z]+))?$`)

	formatFields = []struct{ java, layout, unit string }{
		{"yyyy", "2006", "YEAR"}, {"MM", "01", "MONTH"}, {"dd", "02", "DAY"},
		{"HH", "15", "HOUR"}, {"mm", "04", "MINUTE"}, {"ss", "05", "SECOND"},
	}
)

// layoutOf translates a Java date pattern, and returns the unit of its finest
// field. It takes only patterns that name one span of time: a year and the
// fields below it, with none left out.
func layoutOf(format string) (layout string, finest unit, ok bool) {
	parts := formatPart.FindAllString(format, -1)
	if strings.Join(parts, "") != format {
		return "", unit{}, false
	}
	layout, gap := strings.ReplaceAll(format, "'T'", "T"), false
	for _, field := range formatFields {
		switch count := strings.Count(format, field.java); {
		case count == 0:
			gap = true
		case count > 1 || gap:
			return "", unit{}, false
		default:
			layout, finest, ok = strings.Replace(layout, field.java, field.layout, 1), units[field.unit], true
		}
	}
	return layout, finest, ok
}

// bound reads an end of a range. One that is relative to NOW moves.
func bound(text, layout string, now time.Time) (at time.Time, moves, ok bool) {
	if match := relative.FindStringSubmatch(text); match != nil {
		moves = true
		n, _ := strconv.ParseInt(match[1]+cmp.Or(match[2], "0"), 10, 64)
		u, known := unitNamed(cmp.Or(match[3], "DAY"))
		if !known {
			return at, moves, false
		}
		text = u.times(n).after(now.UTC()).Format(layout)
	}
	at, err := time.Parse(layout, text)
	return at, moves, err == nil
}

func (s settings) coverDates(values []string, now time.Time) (float64, error) {
	layout, finest, ok := layoutOf(s["format"])
	if !ok {
		return 0, s.unreadable("format")
	}
	step := finest
	if name := s["interval.unit"]; name != "" {
		if step, ok = unitNamed(name); !ok {
			return 0, s.unreadable("interval.unit")
		}
	}
	interval, err := s.number("interval", 1)
	if err != nil {
		return 0, err
	}
	step = step.times(interval)
	// Steps no longer than the finest field reach every value, wherever they start.
	reachesAll := step.months == 0 && (step.seconds <= finest.seconds || finest.months > 0 && step.seconds <= 28*86400) ||
		step.months > 0 && step.months <= finest.months

	times := make([]time.Time, len(values))
	for i, value := range values {
		times[i], err = time.Parse(layout, value)
		if err != nil || times[i].Format(layout) != value || times[i].Year() < 1 {
			return 0, fmt.Errorf("has the value %q, which is not a date of the form %s, so queries would look in another folder: supply it in that form", value, s["format"])
		}
	}
	first, last, err := s.bounds(values)
	if err != nil {
		return 0, err
	}
	low, lowMoves, lowOK := bound(first, layout, now)
	high, highMoves, highOK := bound(last, layout, now)
	if !lowOK || !highOK || (lowMoves && !reachesAll) {
		return 0, s.unreadable("range")
	}
	// To Athena, white space is part of a date, though not of NOW. A range that has
	// some is written anew, so that it means what it was taken for here.
	lowText, highText, _ := strings.Cut(s["range"], ",")
	rewrite := !lowMoves && lowText != first || !highMoves && highText != last
	origin := low
	for i, at := range times {
		if _, exact := step.steps(origin, at); !exact && !reachesAll {
			return 0, fmt.Errorf("has the value %s, which its steps from %s never reach: change the key's interval", values[i], origin.Format(layout))
		}
		switch {
		case at.Before(low) && lowMoves, at.After(high) && highMoves:
			return 0, fmt.Errorf("has the value %s, outside its moving range %q, so no query would see its rows: widen the range", values[i], s["range"])
		case at.Before(low):
			low, first, rewrite = at, values[i], true
		case at.After(high):
			high, last, rewrite = at, values[i], true
		}
	}
	if reachesAll {
		step = finest
	}
	if rewrite {
		// Trino fails on a range whose ends are equal.
		if low.Equal(high) && !lowMoves && !highMoves {
			if low.Year() > 1 {
				first = step.times(-1).after(low).Format(layout)
			} else {
				last = step.after(high).Format(layout)
			}
		}
		s["range"] = first + "," + last
	}
	count, _ := step.steps(low, high)
	return float64(count + 1), nil
}
