package infer

import (
	"strings"

	"github.com/athenaload/athenaload/internal/columns/scalar"
)

// explainTimeText says why values that all look like times are a string, and what would type them.
func (r *resolver) explainTimeText(s *shape, kinds scalar.Kinds) {
	if kinds&scalar.Unclear == 0 {
		unit := "milliseconds"
		if r.options.Tick < scalar.Millisecond {
			unit = "microseconds"
		}
		s.fallback, s.instead = "holds times finer than the table's "+unit+", which a timestamp would cut, so it is stored as string", "timestamp"
		return
	}
	switch dayFirst, monthFirst := kinds.Layouts(); {
	case dayFirst != nil && monthFirst != nil:
		s.fallback = "looks like dates, but they do not tell the day from the month, so it is stored as string"
		s.flags = timeFormatFlags(dayFirst) + " if the day comes first, or else " + timeFormatFlags(monthFirst)
	case dayFirst != nil:
		s.fallback, s.flags = "looks like dates with the day first, which is never assumed, so it is stored as string", timeFormatFlags(dayFirst)
	case monthFirst != nil:
		s.fallback, s.flags = "looks like dates with the month first, which is never assumed, so it is stored as string", timeFormatFlags(monthFirst)
	}
}

func timeFormatFlags(layouts []string) string {
	return "--time-format '" + strings.Join(layouts, "' --time-format '") + "'"
}
