package infer

import (
	"strings"

	"github.com/athenaload/athenaload/internal/columns/scalar"
)

// explainTimeText says why values that all look like times are a string, and what would type them.
func (r *resolver) explainTimeText(s *shape, kinds scalar.Kinds) {
	if kinds&scalar.TimeText == scalar.FineTime {
		unit := "milliseconds"
		if r.options.Tick < scalar.Millisecond {
			unit = "microseconds"
		}
		s.fallback, s.instead = "holds times finer than the table's "+unit+", which a timestamp would cut, so it is stored as string", "timestamp"
		return
	}
	const change = "change that with "
	switch dayFirst, monthFirst := kinds.Layouts(); {
	case kinds&scalar.NamedZone != 0:
		s.fallback = "looks like times, but a zone's name such as EST can stand for several offsets, so it is stored as string"
		s.remedy = "for a timestamp, " + scalar.ZoneRemedy
	case kinds&scalar.OddTime != 0:
		s.fallback = "looks like dates or times in a form that is never assumed, so it is stored as string"
		s.remedy = change + "--time-format and their layout, such as 'dd-MMM-yy HH.mm.ss Z'"
	case dayFirst == nil && monthFirst == nil:
		s.fallback = "looks like dates, but some have the day first and some the month, so it is stored as string"
		s.remedy = "for a date, load the two kinds apart, each with its --time-format"
	case dayFirst != nil && monthFirst != nil:
		s.fallback = "looks like dates, but they do not tell the day from the month, so it is stored as string"
		s.remedy = change + timeFormatFlags(dayFirst) + " if the day comes first, or else " + timeFormatFlags(monthFirst)
	case dayFirst != nil:
		s.fallback, s.remedy = "looks like dates with the day first, which is never assumed, so it is stored as string", change+timeFormatFlags(dayFirst)
	case monthFirst != nil:
		s.fallback, s.remedy = "looks like dates with the month first, which is never assumed, so it is stored as string", change+timeFormatFlags(monthFirst)
	}
}

func timeFormatFlags(layouts []string) string {
	return "--time-format '" + strings.Join(layouts, "' --time-format '") + "'"
}
