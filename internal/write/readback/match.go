package readback

import (
	"fmt"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/schema"
)

// deepest bounds the nesting of a file's schema.
const deepest = 250

// part is a column of a file, or a part of one, in the terms of both formats.
type part struct {
	name, path string
	id         int
	// typ is without Fields. It has no Kind if no table has such a type, and unknown then describes it.
	typ      schema.Type
	unknown  string
	children []*part
	// julian is set if the writer counted old days in the Julian calendar, which only some readers undo.
	julian bool
	// column numbers the ORC column, or the Parquet column of the first leaf.
	column int
	levels levels
}

func (p *part) setPaths() {
	for _, child := range p.children {
		child.path = fieldpath.Join(p.path, p.typ.Kind, child.name)
		child.setPaths()
	}
}

// field returns the part as the file has it.
func (p *part) field() schema.Field {
	f := schema.Field{Name: p.name, ID: p.id, Type: p.typ}
	for _, child := range p.children {
		f.Type.Fields = append(f.Type.Fields, child.field())
	}
	return f
}

// match pairs a table's field with the part of a file that holds it.
type match struct {
	field schema.Field
	// part is nil if the file lacks the field.
	part *part
	// misfit is set if the field can hold none of the part's values, so that only nulls can be read.
	misfit   bool
	children []*match
}

type matcher struct {
	byID  bool
	extra *[]string
}

// matchColumns finds the table's columns in a file, and adds the paths of what is left to extra.
func matchColumns(root *part, options Options, extra *[]string) *match {
	root.setPaths()
	m := matcher{byID: haveIDs(root, options.Fields), extra: extra}
	parts := m.find(options.Fields, root.children)
	byPosition := options.ByPosition || !m.byID && unnamed(root.children) && !slices.ContainsFunc(parts, func(p *part) bool { return p != nil })
	var shadowed []*part
	position := 0
	for i, f := range options.Fields {
		_, constant := options.Constants[f.Name]
		switch {
		case constant:
			shadowed, parts[i] = append(shadowed, parts[i]), nil
		case byPosition && position < len(root.children):
			parts[i] = root.children[position]
			position++
		case byPosition:
			parts[i] = nil
		}
	}
	m.report(root.children, append(shadowed, parts...))
	return &match{field: schema.Field{Type: schema.StructOf(options.Fields...)}, part: root, children: m.matchAll(options.Fields, parts)}
}

func haveIDs(root *part, fields []schema.Field) bool {
	return slices.ContainsFunc(fields, func(f schema.Field) bool { return f.ID != 0 }) &&
		slices.ContainsFunc(root.children, func(p *part) bool { return p.id != 0 })
}

// unnamed reports whether the columns have the names that old versions of Hive gave them all.
func unnamed(columns []*part) bool {
	for i, p := range columns {
		if p.name != fmt.Sprint("_col", i) {
			return false
		}
	}
	return true
}

// find returns the part, or nil, for each of a struct's fields.
func (m matcher) find(fields []schema.Field, parts []*part) []*part {
	ids, exact, folded := map[int]*part{}, map[string]*part{}, map[string]*part{}
	for _, p := range slices.Backward(parts) {
		ids[p.id], exact[p.name], folded[strings.ToLower(p.name)] = p, p, p
	}
	found := make([]*part, len(fields))
	for i, f := range fields {
		switch {
		case m.byID && f.ID != 0:
			found[i] = ids[f.ID]
		case exact[f.Name] != nil:
			found[i] = exact[f.Name]
		default:
			found[i] = folded[strings.ToLower(f.Name)]
		}
	}
	return found
}

func (m matcher) report(parts, found []*part) {
	used := map[*part]bool{}
	for _, p := range found {
		used[p] = true
	}
	for _, p := range parts {
		if !used[p] {
			*m.extra = append(*m.extra, p.path)
		}
	}
}

func (m matcher) matchAll(fields []schema.Field, parts []*part) []*match {
	matches := make([]*match, len(fields))
	for i, f := range fields {
		p := parts[i]
		matches[i] = &match{field: f, part: p}
		switch {
		case p == nil:
		case !holds(f.Type, p.typ):
			matches[i].misfit = true
		case f.Type.Kind == schema.Struct:
			found := m.find(f.Type.Fields, p.children)
			m.report(p.children, found)
			matches[i].children = m.matchAll(f.Type.Fields, found)
		default:
			matches[i].children = m.matchAll(f.Type.Fields, p.children)
			if f.Type.Kind == schema.Map {
				matches[i].children[0].field.Required = true
			}
		}
	}
	return matches
}

// only returns the root with just the named columns, or with all if names is nil.
func (m *match) only(names []string) (*match, error) {
	if names == nil {
		return m, nil
	}
	chosen := &match{field: schema.Field{Type: schema.Type{Kind: schema.Struct}}, part: m.part}
	for _, name := range names {
		if !slices.ContainsFunc(m.children, func(c *match) bool { return c.field.Name == name }) {
			return nil, fmt.Errorf("the table has no column %q to read", name)
		}
	}
	for _, child := range m.children {
		if slices.Contains(names, child.field.Name) {
			chosen.children, chosen.field.Type.Fields = append(chosen.children, child), append(chosen.field.Type.Fields, child.field)
		}
	}
	return chosen, nil
}

// storedField returns the field with the type that the file gives it.
func (m *match) storedField() schema.Field {
	f, stored := m.field, m.part.typ
	switch {
	case m.misfit:
		f.Type = m.part.field().Type
	case f.Type.Nested():
		f.Type.Fields = nil
		for _, child := range m.children {
			if child.part != nil {
				f.Type.Fields = append(f.Type.Fields, child.storedField())
			}
		}
	case f.Type.Textual() && stored.Kind == schema.String, f.Type.Kind == schema.Timestamp && stored.Kind == schema.Timestamp:
		// Parquet keeps no length for text, and writers differ in how they mark a timestamp's zone.
	default:
		f.Type = stored
	}
	return f
}
