package scalar

import (
	"cmp"
	"strings"
)

// An unclear date has its day and month as numbers before the year, so that only the user can tell
// which is which. Its Kinds say what layout would read it, so they merge and are checked like any others.

type layoutPart struct {
	kind   Kinds
	layout string
}

var (
	unclearDates = [...]layoutPart{
		{firstDateForm, "dd/MM/yyyy"}, {firstDateForm << 1, "dd.MM.yyyy"}, {firstDateForm << 2, "dd-MM-yyyy"}, {firstDateForm << 3, "dd/MM/yy"},
	}
	unclearClocks = [...]layoutPart{
		{firstClockForm, ""},
		{firstClockForm << 1, " HH:mm"}, {firstClockForm << 2, " HH:mm:ss"}, {firstClockForm << 3, " h:mm a"}, {firstClockForm << 4, " h:mm:ss a"},
		{firstClockForm << 5, ", HH:mm"}, {firstClockForm << 6, ", HH:mm:ss"}, {firstClockForm << 7, ", h:mm a"}, {firstClockForm << 8, ", h:mm:ss a"},
	}
)

// classifyUnclear returns the kinds of an unclear date, OddTime for one that none of the layouts reads, or else Text.
func classifyUnclear(text []byte) Kinds {
	c := cursor{rest: text}
	first := c.number(1, 2)
	if c.failed || len(c.rest) == 0 {
		return Text
	}
	form := strings.IndexByte("/.-", c.rest[0])
	if form < 0 {
		return Text
	}
	separator := "/.-"[form : form+1]
	c.need(separator)
	second := c.number(1, 2)
	c.need(separator)
	kinds := Unclear
	if len(text)-len(c.rest) < len("02/01/") {
		kinds |= unpadded
	}
	var year int
	if digits, _ := cutDigits(c.rest); len(digits) == 2 && separator == "/" {
		year, form = 2000+c.number(2, 2), len(unclearDates)-1
	} else {
		year = c.number(4, 4)
	}
	kinds |= unclearDates[form].kind | c.unclearClock()
	switch dayFits, monthFits := isDate(year, second, first), isDate(year, first, second); {
	case !c.done() || !dayFits && !monthFits:
		return Text
	case c.time.doubt != 0:
		return c.time.doubt
	case !monthFits:
		kinds |= onlyDayFirst
	case !dayFits:
		kinds |= onlyMonthFirst
	}
	return kinds
}

// unclearClock takes the time of day, if there is one, and returns the kind of its layout.
func (c *cursor) unclearClock() Kinds {
	if len(c.rest) == 0 {
		return unclearClocks[0].kind
	}
	form := 1
	if c.skip(",") {
		form += 4
	}
	c.need(" ")
	text := view(c.rest)
	c.clock()
	odd := c.time.Finer || c.time.Micros%Millisecond != 0 || len(c.rest) > 0
	c.zone()
	if strings.Count(text, ":") == 2 {
		form++
	}
	if strings.HasSuffix(text, " AM") || strings.HasSuffix(text, " PM") {
		form += 2
	} else {
		odd = odd || strings.Trim(text, "0123456789:.") != "" // These layouts read no other spelling of AM and PM.
	}
	if odd {
		c.time.doubt = cmp.Or(c.time.doubt, OddTime)
	}
	return unclearClocks[form].kind
}

// Layouts returns the layouts that read all the unclear dates among k, with the day first and with
// the month first. An order that some date rules out has none.
func (k Kinds) Layouts() (dayFirst, monthFirst []string) {
	for _, date := range unclearDates {
		for _, clock := range unclearClocks {
			if k&date.kind == 0 || k&clock.kind == 0 {
				continue
			}
			day, separator, month, rest := "dd", date.layout[2:3], "MM", date.layout[len("dd/MM"):]+clock.layout
			if k&unpadded != 0 {
				day, month = "d", "M"
			}
			if k&onlyMonthFirst == 0 {
				dayFirst = append(dayFirst, day+separator+month+rest)
			}
			if k&onlyDayFirst == 0 {
				monthFirst = append(monthFirst, month+separator+day+rest)
			}
		}
	}
	return dayFirst, monthFirst
}
