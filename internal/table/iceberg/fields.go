package iceberg

import (
	"slices"

	"github.com/athenaload/athenaload/schema"
)

// walk visits the fields at every depth, each with the path that ends in it.
func walk(fields []schema.Field, parent []string, visit func(f *schema.Field, path []string)) {
	for i := range fields {
		path := append(slices.Clip(parent), fields[i].Name)
		visit(&fields[i], path)
		walk(fields[i].Type.Fields, path, visit)
	}
}

// fieldAt finds a field by a path that leads only through structs.
func fieldAt(fields []schema.Field, path []string) (schema.Field, bool) {
	field := schema.Field{Type: schema.StructOf(fields...)}
	for _, name := range path {
		i := indexOfName(field.Type.Fields, name)
		if i < 0 || field.Type.Kind != schema.Struct {
			return schema.Field{}, false
		}
		field = field.Type.Fields[i]
	}
	return field, len(path) > 0
}

func indexOfName(fields []schema.Field, name string) int {
	return slices.IndexFunc(fields, func(f schema.Field) bool { return f.Name == name })
}

func cloneFields(fields []schema.Field) []schema.Field {
	return schema.StructOf(fields...).Clone().Fields
}
