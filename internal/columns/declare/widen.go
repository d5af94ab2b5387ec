package declare

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/schema"
)

// Widening lets a load widen the table's inferred types. Without one, a nil *Widening, they are fixed.
type Widening struct {
	// Alter is the athenaload alter command, as far as the flags that name the table.
	Alter string
	// Fixed keeps every type, for a load that cannot rewrite files.
	Fixed bool
	// Keep lists the paths whose types must stay: the sources of partitions, and an upsert's key.
	Keep [][]string
	// Sampled is set if inference sees only some records. No type is then known to be a placeholder.
	Sampled bool
	// Stored calls each with vectors that together hold every value which the table has at a path
	// of numbers. It is called at most once a path, and only if the choice of a wider type rests on
	// those values. If it is nil, or returns ErrStays, such a type stays.
	Stored func(path string, each func(*column.Vector)) error

	latitudes map[string]Latitude
	numbers   map[string]storedNumbers
}

// ErrStays is how Widening.Stored declines to read the values.
var ErrStays = errors.New("the type must stay")

// Latitude is how a load may change the type at one path of the table.
type Latitude uint8

// The latitudes.
const (
	// Fixed is a type that stays.
	Fixed Latitude = iota
	// Wider is a number or a date, which may become another of its family.
	Wider
	// Unsettled is a placeholder. A string may become any type, a map any type of object, and an array that or any array.
	Unsettled
	// Growing is a struct that nobody declared, so its keys may turn out to be data.
	Growing
)

// Widen sets the option. It follows Onto and every declaration.
func (s *Schema) Widen(w Widening) {
	w.latitudes, w.numbers = map[string]Latitude{}, map[string]storedNumbers{}
	s.eachTableField(s.Root.Fields, func(path string, old, now schema.Field) {
		kept := slices.ContainsFunc(w.Keep, func(names []string) bool { return strings.Join(names, ".") == path })
		if latitude := latitudeOf(old); now.Origin != schema.Declared && !kept && (!w.Fixed || latitude == Growing) {
			w.latitudes[path] = latitude
		}
	})
	s.Widening = &w
}

func latitudeOf(f schema.Field) Latitude {
	switch kind := f.Type.Kind; {
	case kind == schema.Struct:
		return Growing
	case f.Required || f.Type.Variant != "":
		return Fixed
	case f.Origin == schema.Placeholder && (kind == schema.String || kind == schema.Map || kind == schema.Array):
		return Unsettled
	case f.Origin == schema.Inferred && (kind == schema.BigInt || kind == schema.Double || kind == schema.Decimal || kind == schema.Date):
		return Wider
	}
	return Fixed
}

// Latitude returns that of a path. A map's path for its parts means its values.
func (w *Widening) Latitude(path string) Latitude {
	if w == nil {
		return Fixed
	}
	return w.latitudes[path]
}

// Hold makes the type at a path Fixed, for the passes that start after it.
func (w *Widening) Hold(path string) { delete(w.latitudes, path) }

// AlterCommand returns Alter, or "" for a nil w.
func (w *Widening) AlterCommand() string {
	if w == nil {
		return ""
	}
	return w.Alter
}

// eachTableField pairs the table's fields, at every depth and but for a map's keys, with those that take their place.
func (s *Schema) eachTableField(fields []schema.Field, visit func(path string, old, now schema.Field)) {
	var walk func(path string, old, now schema.Type)
	walk = func(path string, old, now schema.Type) {
		places := make(map[string]int, len(now.Fields))
		for i, f := range now.Fields {
			places[f.Name] = i
		}
		for i, f := range old.Fields {
			place, found := places[f.Name]
			if !found || old.Kind == schema.Map && i == 0 {
				continue
			}
			inner, next := fieldpath.Join(path, old.Kind, f.Name), now.Fields[place]
			visit(inner, f, next)
			if f.Type.Kind == next.Type.Kind {
				walk(inner, f.Type, next.Type)
			}
		}
	}
	walk("", schema.StructOf(s.Table...), schema.StructOf(fields...))
}

// Widened is a type of the table that inference has changed.
type Widened struct {
	Path     string
	From, To schema.Type
	// HasValues is false if every old value at the path is null.
	// A map or an array that was a placeholder has values: its empty ones.
	HasValues bool
}

// Widened lists the changes of type that inference made to reach the fields.
func (s *Schema) Widened(fields []schema.Field) (changes []Widened) {
	if s.Widening == nil {
		return nil
	}
	s.eachTableField(fields, func(path string, old, now schema.Field) {
		from, to, latitude := old.Type, now.Type, s.Widening.Latitude(path)
		if latitude != Fixed && (from.Kind != to.Kind || from.Scale != to.Scale) {
			changes = append(changes, Widened{path, from, to, latitude == Wider || from.Nested()})
		}
	})
	return changes
}

// forgetPlaceholders is for the fields that a load starts from. Only inference
// over every record can tell that one of them still holds no value.
func forgetPlaceholders(fields []schema.Field) {
	for i := range fields {
		if fields[i].Origin == schema.Placeholder {
			fields[i].Origin = schema.Inferred
		}
		forgetPlaceholders(fields[i].Type.Fields)
	}
}

// Retype says how to get the values at a path into a column of another type. InTable is
// set if the table has the column already. Alter is [Widening.Alter], or "".
func Retype(alter, path, typ string, inTable bool) string {
	flag := "--column " + ShellWord(path+" "+typ)
	switch {
	case !inTable:
		return "add " + flag
	case alter == "":
		return "load into a new table with " + flag
	}
	return "run " + alter + " " + flag
}

// ShellWord returns text as one word of a POSIX shell.
func ShellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:"
	if strings.Trim(text, plain) == "" {
		return cmp.Or(text, "''")
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
