package column

import (
	"reflect"
	"slices"

	"github.com/athenaload/athenaload/schema"
)

// Grows reports whether rows that were read as the fields of from are also right as those of to.
// That is so if to only adds fields at the end of the record or of its structs, and gives
// types to strings that have held nothing but null.
func Grows(from, to []schema.Field) bool {
	return len(from) <= len(to) && slices.EqualFunc(from, to[:len(from)], func(a, b schema.Field) bool {
		if a.Name != b.Name || a.Required != b.Required || !slices.Equal(a.Keys, b.Keys) {
			return false
		}
		if a.Type.Nested() {
			return a.Type.Kind == b.Type.Kind && Grows(a.Type.Fields, b.Type.Fields)
		}
		return a.Origin == schema.Placeholder || reflect.DeepEqual(a.Type, b.Type)
	})
}

// Grow makes the batch one of fields, to which its own must grow. What is new in them is null.
func (b *Batch) Grow(fields []schema.Field) { b.Columns = grow(b.Columns, fields) }

func grow(vectors []Vector, fields []schema.Field) []Vector {
	grown := newVectors(fields)
	for i, v := range vectors {
		if v.Count > 0 {
			v.Children = grow(v.Children, fields[i].Type.Fields)
			grown[i] = v
		}
	}
	return grown
}

// Vectors returns the number of vectors in a batch of the fields.
func Vectors(fields []schema.Field) int {
	count := len(fields)
	for _, f := range fields {
		count += Vectors(f.Type.Fields)
	}
	return count
}
