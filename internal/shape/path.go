package shape

import (
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/schema"
)

// path leads to a field to drop. Each step is a column name, or anyKey. Arrays take no step.
type path []string

// anyKey stands for every key of a map.
const anyKey = "{}"

func parsePath(text string) (path, error) {
	steps, _, err := fieldpath.Cut(text, "")
	if err != nil {
		return nil, fault.Config("--drop %q: %w", text, err)
	}
	var p path
	for _, step := range steps {
		if step.Into == schema.Struct {
			p = append(p, step.Name)
		} else if step.Into == schema.Map {
			p = append(p, anyKey)
		}
	}
	for p[len(p)-1] == anyKey {
		p = p[:len(p)-1] // A map's keys without their values are of no use.
	}
	return p, nil
}

func (p path) String() string { return strings.ReplaceAll(strings.Join(p, "."), "."+anyKey, anyKey) }

// part returns the field that a step leads to from a type, through any arrays, and the fields beside it.
func part(t schema.Type, step string) (field *schema.Field, siblings []schema.Field) {
	for t.Kind == schema.Array {
		t = t.Fields[0].Type
	}
	if t.Kind == schema.Map && step == anyKey {
		return &t.Fields[1], nil
	}
	if i := fieldpath.Index(t.Fields, step); t.Kind == schema.Struct && i >= 0 {
		return &t.Fields[i], t.Fields
	}
	return nil, nil
}

// find returns the field that the path names, or nil.
func (p path) find(fields []schema.Field) (field *schema.Field) {
	t := schema.StructOf(fields...)
	for _, step := range p {
		if field, _ = part(t, step); field == nil {
			return nil
		}
		t = field.Type
	}
	return field
}

// DroppedColumns returns the paths to drop that name one of the fields, or a part of one.
func (p *Plan) DroppedColumns(fields []schema.Field) (paths []string) {
	for _, drop := range p.drops {
		if drop.find(fields) != nil {
			paths = append(paths, drop.String())
		}
	}
	return paths
}

// Drops reports whether the struct field that the names lead to is dropped.
func (p *Plan) Drops(names []string) bool {
	return slices.ContainsFunc(p.drops, func(drop path) bool { return len(drop) <= len(names) && slices.Equal(drop, names[:len(drop)]) })
}

// Namesakes returns the paths of the nested fields that stay, though a top-level field of their name is dropped.
func (p *Plan) Namesakes(fields []schema.Field) (paths []string) {
	var visit func(t schema.Type, parent string)
	visit = func(t schema.Type, parent string) {
		for _, f := range t.Fields {
			own := fieldpath.Join(parent, t.Kind, f.Name)
			if parent != "" && t.Kind == schema.Struct && p.Drops([]string{f.Name}) {
				paths = append(paths, own)
			}
			visit(f.Type, own)
		}
	}
	visit(schema.StructOf(fields...), "")
	return paths
}

// AddDrops returns the paths that a table remembers once it has been given more, each in one spelling.
// A column that is named apart from its JSON key brings the key's path too, which then outlasts the column.
func AddDrops(remembered, given []string, fields []schema.Field) ([]string, error) {
	all := slices.Clone(remembered)
	for _, text := range given {
		p, err := parsePath(text)
		if err != nil {
			return nil, err
		}
		spellings, err := p.spellings(fields)
		if err != nil {
			return nil, err
		}
		for _, spelling := range spellings {
			if !slices.Contains(all, spelling.String()) {
				all = append(all, spelling.String())
			}
		}
	}
	return all, nil
}

// RemoveDrops returns the remembered paths without one, in whatever spelling that is given.
func RemoveDrops(remembered []string, given string) []string {
	p, err := parsePath(given)
	return slices.DeleteFunc(slices.Clone(remembered), func(drop string) bool { return err == nil && drop == p.String() })
}

// DropAround returns the remembered path that takes a parent of one of the given ones, or "".
func DropAround(remembered, given []string) string {
	for _, drop := range remembered {
		if slices.ContainsFunc(given, func(p string) bool { return strings.HasPrefix(p, drop+".") || strings.HasPrefix(p, drop+anyKey) }) {
			return drop
		}
	}
	return ""
}

// spellings returns the path, and those of the keys that fill the same column.
func (p path) spellings(fields []schema.Field) ([]path, error) {
	paths, t := []path{nil}, schema.StructOf(fields...)
	for _, step := range p {
		names := []string{step}
		field, siblings := part(t, step)
		if field == nil {
			field = &schema.Field{}
		}
		for _, key := range field.Keys {
			name := schema.ColumnName(key)
			if name != step && fieldpath.Index(siblings, name) >= 0 {
				return nil, fault.Config("--drop %s: %s holds the key %q, and a drop cannot tell that from the keys of %s; "+
					"drop both, with %[4]s in the place of %[2]s, or delete the one key with --jq", p, step, key, name)
			}
			names = append(names, name)
		}
		// After renames, the column's name may be the key of another column, which must keep its values.
		holdsName := func(f schema.Field) bool {
			return slices.ContainsFunc(f.Keys, func(key string) bool { return schema.ColumnName(key) == step })
		}
		if len(field.Keys) > 0 && !holdsName(*field) && slices.ContainsFunc(siblings, holdsName) {
			names = names[1:]
		}
		var longer []path
		for _, start := range paths {
			for _, name := range names {
				longer = append(longer, append(slices.Clone(start), name))
			}
		}
		paths, t = longer, field.Type
	}
	return paths, nil
}
