// Package fieldpath reads and writes the paths that name a part of a record:
// ship.zip for a struct's field, tags[] for an array's elements, and
// prices{} for a map's values. Backticks enclose a key with other characters.
// It also finds the field that a path or a JSON key names.
package fieldpath

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/schema"
)

// Step leads from a nested type of the given kind to one of its parts.
type Step struct {
	Into schema.Kind
	// Name is the struct field's, as schema.ColumnName gives it.
	Name string
}

// Join returns the path of a part of the nested type at parent.
func Join(parent string, into schema.Kind, name string) string {
	switch {
	case into == schema.Array:
		return parent + "[]"
	case into == schema.Map:
		return parent + "{}"
	case parent == "":
		return name
	}
	return parent + "." + name
}

// Cut reads the path at the start of text, up to one of the ending characters.
func Cut(text, endings string) (steps []Step, rest string, err error) {
	rest = strings.TrimSpace(text)
	for more := true; more; rest, more = strings.CutPrefix(rest, ".") {
		var key string
		if quoted, ok := strings.CutPrefix(rest, "`"); ok {
			key, rest, ok = strings.Cut(quoted, "`")
			if !ok {
				return nil, "", errors.New("a backtick is never closed")
			}
		} else {
			end := strings.IndexAny(rest+".", ".[{"+endings)
			key, rest = strings.TrimSpace(rest[:end]), rest[end:]
			if key == "" {
				return nil, "", errors.New("a field's name is missing")
			}
		}
		steps = append(steps, Step{schema.Struct, schema.ColumnName(key)})
		for ; strings.HasPrefix(rest, "[]") || strings.HasPrefix(rest, "{}"); rest = rest[2:] {
			if rest[0] == '[' {
				steps = append(steps, Step{Into: schema.Array})
			} else {
				steps = append(steps, Step{Into: schema.Map})
			}
		}
	}
	if rest != "" && !strings.ContainsAny(rest[:1], endings) {
		return nil, "", fmt.Errorf("%q is no part of a path; write a.b, a[] for elements, or a{} for a map's values", rest)
	}
	return steps, rest, nil
}

// Find returns the struct field that the names lead to, and its index at each level.
func Find(fields []schema.Field, names []string) (*schema.Field, []int) {
	var found *schema.Field
	var indexes []int
	for _, name := range names {
		i := Index(fields, name)
		if i < 0 || (found != nil && found.Type.Kind != schema.Struct) {
			return nil, nil
		}
		found, fields, indexes = &fields[i], fields[i].Type.Fields, append(indexes, i)
	}
	return found, indexes
}

// Index returns the position of the named field, or -1.
// Another tool's table may spell the name with capitals or punctuation.
func Index(fields []schema.Field, name string) int {
	if i := slices.IndexFunc(fields, func(f schema.Field) bool { return f.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(fields, func(f schema.Field) bool { return schema.ColumnName(f.Name) == name })
}
