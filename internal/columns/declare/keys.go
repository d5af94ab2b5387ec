package declare

import (
	"maps"
	"slices"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/schema"
)

// NamedApart reports whether the field takes a JSON key that its name does not tell.
func NamedApart(f schema.Field) bool {
	return slices.ContainsFunc(f.Keys, func(key string) bool { return schema.ColumnName(key) != schema.ColumnName(f.Name) })
}

// CarryKeys notes the JSON keys of the dropped fields that were named apart from them, and gives them back
// to a field of that name which is declared again. It returns the keys that are still without a field.
func (e Edited) CarryKeys(dropped map[string][]string) map[string][]string {
	kept := map[string][]string{}
	maps.Copy(kept, dropped)
	eachWithin(schema.StructOf(e.Table...), "", "", e.Dropped, func(f *schema.Field, _ []schema.Field, place string) {
		if NamedApart(*f) {
			kept[place] = f.Keys
		}
	})
	eachWithin(e.Root, "", "", e.Declared, func(f *schema.Field, siblings []schema.Field, place string) {
		if len(f.Keys) == 0 && kept[place] != nil {
			matcher := fieldpath.NewMatcher(siblings, f.Name)
			isTaken := func(key string) bool {
				holder, _ := matcher.Field(key)
				return holder >= 0
			}
			if free := slices.DeleteFunc(slices.Clone(kept[place]), isTaken); len(free) > 0 {
				f.Keys = free
			}
		}
		delete(kept, place)
	})
	if len(kept) == 0 {
		return nil
	}
	return kept
}

// eachWithin visits the fields at or below the paths, outermost first. A field's place is its
// name below its parents' JSON keys, so it stays the same when a parent is renamed.
func eachWithin(t schema.Type, path, place string, paths []string, visit func(f *schema.Field, siblings []schema.Field, place string)) {
	for i := range t.Fields {
		f, within := &t.Fields[i], paths
		inner := fieldpath.Join(path, t.Kind, f.Name)
		if slices.Contains(paths, path) || slices.Contains(paths, inner) {
			within = append(slices.Clip(paths), inner)
			visit(f, t.Fields, fieldpath.Join(place, t.Kind, f.Name))
		}
		key := f.Name
		if len(f.Keys) > 0 {
			key = schema.ColumnName(f.Keys[0])
		}
		eachWithin(f.Type, inner, fieldpath.Join(place, t.Kind, key), within, visit)
	}
}
