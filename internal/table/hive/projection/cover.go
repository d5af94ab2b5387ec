package projection

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

// Athena advises a few dozen values, and caps a table's metadata near 1 MB.
const (
	maxEnumValues = 1000
	maxEnumBytes  = 100_000
)

// cover widens the settings until they yield each of values, and returns how
// many values they yield in all. The caller puts "key NAME" before its errors.
func (s settings) cover(key partition.Key, values []string, now time.Time) (float64, error) {
	kind := strings.ToLower(strings.TrimSpace(s["type"]))
	textual := key.Type.Textual()
	switch {
	case kind == "enum" && key.Type.Kind != schema.Date:
		return s.coverEnum(values)
	case kind == "integer":
		return s.coverIntegers(key, values)
	case kind == "date" && (textual || key.Type.Kind == schema.Date || key.Type.Kind == schema.Timestamp):
		return s.coverDates(values, now)
	case kind == "injected" && textual:
		return 1, nil
	}
	return 0, fmt.Errorf("of type %s has the projection type %q, which cannot yield its values: correct the table's properties", key.Type, s["type"])
}

func (s settings) coverEnum(values []string) (float64, error) {
	var listed, added []string
	for value := range strings.SplitSeq(s["values"], ",") {
		if value != "" {
			listed = append(listed, value)
		}
	}
	// To Athena, white space is part of a value: "us, eu" does not list "eu".
	known := map[string]bool{}
	for _, value := range listed {
		known[value] = true
	}
	for _, value := range values {
		if strings.Contains(value, ",") || value != strings.TrimSpace(value) {
			return 0, fmt.Errorf("has the value %q, and a projected value cannot hold a comma or start or end with a space: load into a new table with another key", value)
		}
		if !known[value] {
			added = append(added, value)
		}
	}
	listed = slices.Concat(listed, added)
	if len(added) > 0 {
		s["values"] = strings.Join(listed, ",")
		if len(listed) > maxEnumValues || len(s["values"]) > maxEnumBytes {
			return 0, fmt.Errorf("would list %d values in %d bytes, and the most is %d in %d: load into a new table whose key has fewer values, or is a number or a date",
				len(listed), len(s["values"]), maxEnumValues, maxEnumBytes)
		}
	}
	if len(listed) == 0 {
		return 0, errors.New("lists no values: correct the table's properties")
	}
	return float64(len(listed)), nil
}

func (s settings) coverIntegers(key partition.Key, values []string) (float64, error) {
	step, err := s.number("interval", 1)
	if err != nil {
		return 0, err
	}
	digits, err := s.number("digits", 0)
	if err != nil {
		return 0, err
	}
	first, last, err := s.bounds(values)
	if err != nil {
		return 0, err
	}
	low, lowErr := strconv.ParseInt(first, 10, 64)
	high, highErr := strconv.ParseInt(last, 10, 64)
	if lowErr != nil || highErr != nil {
		return 0, s.unreadable("range")
	}
	origin, end := low, high
	for _, value := range values {
		n, err := strconv.ParseInt(value, 10, 64)
		switch {
		case err != nil || fmt.Sprintf("%0*d", int(min(digits, 1024)), n) != value:
			return 0, fmt.Errorf("has the value %q, which is not a whole number padded to %d digits, so queries would look in another folder: supply it as text of that form", value, digits)
		case (n%step-origin%step)%step != 0:
			return 0, fmt.Errorf("has the value %s, which steps of %d from %d never reach: change the key's interval", value, step, origin)
		case (n < origin || n > end || s["range"] == "") && (n < math.MinInt32 || n >= math.MaxInt32):
			return 0, fmt.Errorf("has the value %s, too large for a projected range: %s", value, adviseText(key))
		}
		low, high = min(low, n), max(high, n)
	}
	// Athena promises to ignore white space around the range, but not beside its comma.
	if low != origin || high != end || strings.TrimSpace(s["range"]) != first+","+last {
		s["range"] = fmt.Sprintf("%d,%d", low, high)
	}
	return math.Floor((float64(high)-float64(low))/float64(step)) + 1, nil
}

// bounds returns the ends of the range, without white space. A key without one starts from a value.
func (s settings) bounds(values []string) (low, high string, err error) {
	if s["range"] == "" && len(values) > 0 {
		return values[0], values[0], nil
	}
	low, high, ok := strings.Cut(s["range"], ",")
	if !ok {
		return "", "", s.unreadable("range")
	}
	return strings.TrimSpace(low), strings.TrimSpace(high), nil
}

func (s settings) number(name string, least int64) (int64, error) {
	n, err := strconv.ParseInt(cmp.Or(strings.TrimSpace(s[name]), strconv.FormatInt(least, 10)), 10, 32)
	if err != nil || n < least {
		return 0, s.unreadable(name)
	}
	return n, nil
}

func (s settings) unreadable(name string) error {
	return fmt.Errorf("has the %s %q, under which it cannot be shown that queries would see the rows: correct the table's properties", name, s[name])
}
