package schema

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/athenaload/athenaload/internal/columns/limit"
)

const maxCommentLength = 255

// Normalize returns a copy of the fields with every name passed through
// [ColumnName], or an error if a table cannot have them.
func Normalize(fields []Field) ([]Field, error) {
	root := StructOf(fields...).Clone()
	if err := normalize(&root, "", 1); err != nil {
		return nil, err
	}
	if n := root.Leaves(); n > limit.Leaves {
		return nil, fmt.Errorf("%d leaf columns pass the limit of %d; declare the largest struct as string or as a map", n, limit.Leaves)
	}
	return root.Fields, nil
}

// Leaves returns the number of primitive types in t.
func (t Type) Leaves() int {
	if !t.Nested() {
		return 1
	}
	n := 0
	for _, f := range t.Fields {
		n += f.Type.Leaves()
	}
	return n
}

func normalize(t *Type, path string, depth int) error {
	if err := t.check(); err != nil {
		if path == "" {
			return errors.New("there are no columns; declare at least one, such as: id bigint")
		}
		return fmt.Errorf("%s: %w", path, err)
	}
	if t.Nested() && depth > limit.Depth {
		return fmt.Errorf("%s: nesting passes the depth limit of %d; declare an outer part as string", path, limit.Depth)
	}
	switch t.Kind {
	case Array:
		t.Fields[0].Name = "element"
	case Map:
		t.Fields[0].Name, t.Fields[1].Name = "key", "value"
	default:
	}
	names, keys := map[string]bool{}, map[string]bool{}
	for i := range t.Fields {
		f := &t.Fields[i]
		f.Name = ColumnName(f.Name)
		inner := f.Name
		if path != "" {
			inner = path + "." + f.Name
		}
		if names[f.Name] {
			return fmt.Errorf("%s is declared twice (names ignore case and punctuation); rename one and give its JSON key, as in: %s_2 string KEYS ('the key')", inner, f.Name)
		}
		names[f.Name] = true
		for _, key := range f.Keys {
			if keys[key] {
				return fmt.Errorf("%s: the key %q is given twice; keep it in one KEYS clause", inner, key)
			}
			keys[key] = true
		}
		if utf8.RuneCountInString(f.Comment) > maxCommentLength {
			return fmt.Errorf("%s: the comment passes Glue's limit of %d characters; shorten it", inner, maxCommentLength)
		}
		if err := normalize(&f.Type, inner, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// check judges the type's own parameters, not those of its parts.
func (t Type) check() error {
	if t.Variant != "" {
		return fmt.Errorf("the Iceberg type %s cannot be declared; leave Variant out and declare %s, which matches such a column of a table", t.Variant, t)
	}
	switch t.Kind {
	case Boolean, TinyInt, SmallInt, Int, BigInt, Float, Double, String, Binary, Date, Timestamp:
	case Char, Varchar:
		longest := 65535
		if t.Kind == Char {
			longest = 255
		}
		if t.Length < 1 || t.Length > longest {
			return fmt.Errorf("%s needs a length from 1 to %d, as in %s(20); or use string", t.Kind, longest, t.Kind)
		}
	case Decimal:
		if t.Precision < 1 || t.Precision > 38 || t.Scale < 0 || t.Scale > t.Precision {
			return errors.New("decimal(p,s) needs a precision from 1 to 38 and a scale from 0 to the precision")
		}
	case Array:
		if len(t.Fields) != 1 {
			return errors.New("array needs one element type, as in array<string>")
		}
	case Map:
		if len(t.Fields) != 2 || t.Fields[0].Type.Nested() {
			return errors.New("map needs a primitive key type and a value type, as in map<string,bigint>")
		}
	case Struct:
		if len(t.Fields) == 0 {
			return errors.New("struct needs at least one field; for free-form objects use map<string,string>")
		}
	case "time":
		return errors.New("the type time does not exist in Athena's tables; use string for a time of day, or timestamp")
	default:
		return fmt.Errorf("unknown type %q; use boolean, tinyint, smallint, int, bigint, float, double, decimal(p,s), "+
			"string, char(n), varchar(n), binary, date, timestamp, array<T>, map<K,V> or struct<name:T,...>", t.Kind)
	}
	if !t.Nested() && len(t.Fields) > 0 {
		return fmt.Errorf("%s has no fields", t.Kind)
	}
	return nil
}
