package fieldpath

import (
	"slices"
	"strings"

	"github.com/athenaload/athenaload/schema"
)

// Matcher decides which field of a struct a JSON key belongs to.
type Matcher struct {
	exact, byName, folded map[string]int
}

// NewMatcher returns the matcher for the fields. Those named in closed take no key.
func NewMatcher(fields []schema.Field, closed ...string) Matcher {
	m := Matcher{map[string]int{}, map[string]int{}, map[string]int{}}
	names := map[string]bool{}
	for _, f := range fields {
		names[schema.ColumnName(f.Name)] = true
	}
	// Going backwards lets the first of two claimants win.
	for i := len(fields) - 1; i >= 0; i-- {
		if len(fields[i].Keys) == 0 && !slices.Contains(closed, fields[i].Name) {
			m.byName[schema.ColumnName(fields[i].Name)] = i
		}
		for _, key := range fields[i].Keys {
			m.exact[key] = i
			// A field that was named apart from its key, with no rival, takes that key only.
			if names[schema.ColumnName(key)] {
				m.folded[strings.ToLower(key)] = i
			}
		}
	}
	// Another tool's table may have both "a-b" and "a_b".
	for i, f := range fields {
		if _, taken := m.exact[f.Name]; !taken && len(f.Keys) == 0 && !slices.Contains(closed, f.Name) {
			m.exact[f.Name] = i
		}
	}
	return m
}

// Field returns the index of the key's field, or -1. Listed is false
// if the field has Keys, and the key matches one only when case is ignored.
func (m Matcher) Field(key string) (index int, listed bool) {
	if i, ok := m.exact[key]; ok {
		return i, true
	}
	if i, ok := m.byName[schema.ColumnName(key)]; ok {
		return i, true
	}
	if i, ok := m.folded[strings.ToLower(key)]; ok {
		return i, false
	}
	return -1, false
}
