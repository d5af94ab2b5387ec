// Package declare gathers what is known of a schema before any record is read:
// a schema file, single columns, the sources of partitions, and the table's own types.
package declare

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/limit"
	"github.com/athenaload/athenaload/schema"
)

// Schema is a schema with gaps. A type with no Kind is left to inference,
// which may also add fields to any struct.
type Schema struct {
	Root schema.Type
	// Floating holds the paths of the struct fields that have no set place:
	// they stand where the input first shows them.
	Floating map[string]bool
}

// New returns the schema that has the fields, in their order.
func New(fields []schema.Field) *Schema {
	return &Schema{Root: schema.StructOf(fields...).Clone(), Floating: map[string]bool{}}
}

// Column applies a declaration of the form "path type", in place of any other type at that path.
func (s *Schema) Column(declaration string) error {
	steps, rest, err := fieldpath.Cut(declaration, " \t:")
	if err != nil {
		return err
	}
	if strings.TrimSpace(rest) == "" {
		return errors.New("give a path and a type, as in 'ship.zip string'")
	}
	parsed, err := schema.Parse([]byte("type" + rest))
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "type: "))
	}
	if len(parsed) != 1 {
		return errors.New("declare one column at a time")
	}
	if len(steps)+nesting(parsed[0].Type) > limit.Depth {
		return fmt.Errorf("nesting passes the depth limit of %d; declare an outer part as string", limit.Depth)
	}
	f, err := s.Reach(steps)
	if err != nil {
		return err
	}
	if f.Type, f.Comment = parsed[0].Type, cmp.Or(parsed[0].Comment, f.Comment); len(parsed[0].Keys) > 0 {
		f.Keys = parsed[0].Keys
	}
	return nil
}

// nesting returns how many arrays and objects deep a value of the type can be.
func nesting(t schema.Type) (depth int) {
	for _, f := range t.Fields {
		depth = max(depth, 1+nesting(f.Type))
	}
	return depth
}

// Reach returns the field at a path, adding what is missing on the way.
func (s *Schema) Reach(steps []fieldpath.Step) (*schema.Field, error) {
	var f *schema.Field
	t, path := &s.Root, ""
	for _, step := range steps {
		switch {
		case t.Kind == step.Into:
		case t.Kind != "":
			return nil, fmt.Errorf("%s is declared as %s, not as %s", path, t.Kind, step.Into)
		case step.Into == schema.Array:
			*t = schema.ArrayOf(schema.Type{})
		case step.Into == schema.Map:
			*t = schema.MapOf(schema.Type{Kind: schema.String}, schema.Type{})
		default:
			*t = schema.StructOf()
		}
		path = fieldpath.Join(path, step.Into, step.Name)
		i := len(t.Fields) - 1
		if step.Into == schema.Struct {
			if i = fieldpath.Index(t.Fields, step.Name); i < 0 {
				i, s.Floating[path] = len(t.Fields), true
				t.Fields = append(t.Fields, schema.Field{Name: step.Name})
			}
		}
		f = &t.Fields[i]
		t = &f.Type
	}
	return f, nil
}

// Onto lays the schema over a table's fields, which keep their types and order.
// With promote, a declared type may widen the table's as Iceberg allows.
func (s *Schema) Onto(table []schema.Field, promote bool) error {
	merged := schema.StructOf(table...).Clone()
	err := s.merge(&merged, s.Root, "", promote)
	s.Root = merged
	return err
}

func (s *Schema) merge(table *schema.Type, declared schema.Type, path string, promote bool) error {
	switch {
	case declared.Kind == "":
		return nil
	case !table.Nested() || table.Kind != declared.Kind:
		if promote && promotes(*table, declared) {
			*table = declared
		} else if table.String() != declared.String() && (!promote || !icebergStores(declared, *table)) {
			return fmt.Errorf("%s is %s in the table, but declared as %s", path, table, describe(declared))
		}
		return nil
	}
	for i, f := range declared.Fields {
		inner := fieldpath.Join(path, table.Kind, f.Name)
		if table.Kind == schema.Struct {
			if i = fieldpath.Index(table.Fields, f.Name); i < 0 {
				table.Fields = append(table.Fields, f)
				continue
			}
			delete(s.Floating, inner)
			if len(f.Keys) > 0 {
				table.Fields[i].Keys = slices.Clone(f.Keys)
			}
		}
		if err := s.merge(&table.Fields[i].Type, f.Type, inner, promote); err != nil {
			return err
		}
	}
	return nil
}

func describe(t schema.Type) string {
	if t.Nested() {
		return string(t.Kind)
	}
	return t.String()
}

func promotes(from, to schema.Type) bool {
	return from.Kind == schema.Int && to.Kind == schema.BigInt || from.Kind == schema.Float && to.Kind == schema.Double ||
		from.Kind == schema.Decimal && to.Kind == schema.Decimal && from.Scale == to.Scale && from.Precision < to.Precision
}

// icebergStores reports whether stored is Iceberg's nearest type to one that it lacks.
func icebergStores(declared, stored schema.Type) bool {
	return stored.Kind == schema.Int && (declared.Kind == schema.TinyInt || declared.Kind == schema.SmallInt) ||
		stored.Kind == schema.String && declared.Textual()
}

// Fields returns the schema with string in each gap, since any value fits that.
func (s *Schema) Fields() []schema.Field {
	root := s.Root.Clone()
	fillGaps(&root)
	return root.Fields
}

func fillGaps(t *schema.Type) {
	if t.Kind == "" {
		t.Kind = schema.String
	}
	for i := range t.Fields {
		fillGaps(&t.Fields[i].Type)
	}
}
