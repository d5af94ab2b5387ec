package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const mib = 1 << 20

// value is a flag that parses into its target. It shows no default: the
// library owns the defaults, and an unset flag stays a zero value.
type value[T any] struct {
	target  *T
	kind    string
	parse   func(string) (T, error)
	choices []string
}

func (v *value[T]) String() string    { return "" }
func (v *value[T]) Type() string      { return v.kind }
func (v *value[T]) options() []string { return v.choices }

func (v *value[T]) Set(text string) error {
	parsed, err := v.parse(strings.TrimSpace(text))
	if err == nil {
		*v.target = parsed
	}
	return err
}

// chooser is a flag with a fixed set of values.
type chooser interface{ options() []string }

func choice[T ~string](target *T, choices ...T) *value[T] {
	names := make([]string, len(choices))
	for i, c := range choices {
		names[i] = string(c)
	}
	return &value[T]{target: target, kind: "CHOICE", choices: names, parse: func(text string) (T, error) {
		if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, text) }); i >= 0 {
			return choices[i], nil
		}
		return "", fmt.Errorf("the choices are %s", strings.Join(names, ", "))
	}}
}

// count takes a decimal number, so that 010 is ten.
func count[T int | int64](target *T, least T) *value[T] {
	return &value[T]{target: target, kind: "N", parse: func(text string) (T, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || T(n) < least {
			return 0, fmt.Errorf("give a whole number, %d or more", least)
		}
		return T(n), nil
	}}
}

func size(target *int64, least uint64) *value[int64] {
	return &value[int64]{target: target, kind: "SIZE", parse: func(text string) (int64, error) {
		if strings.Trim(text, "0123456789.") == "" {
			text += "MiB"
		}
		bytes, err := humanize.ParseBytes(text)
		switch {
		case err != nil || bytes > math.MaxInt64 || strings.Contains(text, ","):
			return 0, errors.New("give a size such as 64MiB or 1.5GiB; a bare number is MiB")
		case bytes < least:
			return 0, errors.New("the size must be more than 0")
		}
		return int64(bytes), nil
	}}
}

func duration(target *time.Duration) *value[time.Duration] {
	return &value[time.Duration]{target: target, kind: "TIME", parse: func(text string) (time.Duration, error) {
		if strings.Trim(text, "0123456789.") == "" {
			text += "s"
		}
		parsed, err := time.ParseDuration(text)
		if err != nil || parsed < 0 {
			return 0, errors.New("give a time such as 500ms, 30s or 2h; a bare number is seconds")
		}
		return parsed, nil
	}}
}

// moment takes a date or a time, in UTC unless it has an offset, or an age.
func moment(target *time.Time) *value[time.Time] {
	return &value[time.Time]{target: target, kind: "TIME", parse: func(text string) (time.Time, error) {
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
			if at, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
				return at.UTC(), nil
			}
		}
		age, err := time.ParseDuration(text)
		if days, inDays := strings.CutSuffix(text, "d"); inDays {
			age, err = time.ParseDuration(days + "h")
			age *= 24
		}
		if err != nil || age < 0 {
			return time.Time{}, errors.New("give a date such as 2024-11-03, a time such as 2024-11-03T19:00:00Z, or an age such as 36h or 7d")
		}
		return time.Now().Add(-age).UTC(), nil
	}}
}

// zeroIsNone is for the settings in which the library takes zero for the default and a negative for none.
func zeroIsNone[T int | int64 | time.Duration](v *value[T]) *value[T] {
	parse := v.parse
	v.parse = func(text string) (T, error) {
		n, err := parse(text)
		if n == 0 {
			n = -1
		}
		return n, err
	}
	return v
}

// list is a flag that can be repeated.
type list struct {
	target *[]string
	commas bool // also separate items
}

func (l list) String() string { return "" }
func (l list) Type() string   { return "LIST" }

func (l list) Set(text string) error {
	if !l.commas {
		*l.target = append(*l.target, text)
	} else if strings.TrimSpace(text) != "" {
		*l.target = append(*l.target, splitList(text)...)
	}
	return nil
}

// splitList cuts at the commas outside parentheses and backticks, as in bucket(16, id).
func splitList(text string) (items []string) {
	depth, quoted, start := 0, false, 0
	for i, c := range text {
		switch {
		case c == '`':
			quoted = !quoted
		case quoted:
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && depth == 0:
			items = append(items, strings.TrimSpace(text[start:i]))
			start = i + 1
		}
	}
	return append(items, strings.TrimSpace(text[start:]))
}
