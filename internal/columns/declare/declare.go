// Package declare gathers what is known of a schema before any record is read:
// a schema file, single columns, the sources of partitions, and the table's own types.
package declare

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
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
	// Table holds the fields that Onto was given.
	Table []schema.Field
	// Supplied names the top-level fields whose values all come from outside the records.
	// A JSON key of such a name is a key without a field.
	Supplied []string
	// Widening is nil unless Widen has been called.
	Widening *Widening
}

// New returns the schema that declares the fields, in their order.
func New(fields []schema.Field) *Schema {
	root := schema.StructOf(fields...).Clone()
	markDeclared(root.Fields)
	return &Schema{Root: root, Floating: map[string]bool{}}
}

func markDeclared(fields []schema.Field) {
	for i := range fields {
		fields[i].Origin = schema.Declared
		markDeclared(fields[i].Type.Fields)
	}
}

// KeysClause returns what follows a type, in a flag between single quotes, to give a field its JSON key.
func KeysClause(key string) string {
	return " KEYS (" + strings.ReplaceAll(strconv.Quote(key), "'", `\x27`) + ")"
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
	f, siblings, err := s.reach(steps, schema.Declared)
	if err != nil {
		return err
	}
	markDeclared(parsed)
	f.Type, f.Comment = parsed[0].Type, cmp.Or(parsed[0].Comment, f.Comment)
	moveKeys(parsed[0].Keys, siblings, f)
	return nil
}

// moveKeys makes the keys, if there are any, those of one field, and takes them from the other fields of its struct.
func moveKeys(keys []string, fields []schema.Field, to *schema.Field) {
	if len(keys) == 0 {
		return
	}
	keys = slices.Clone(keys)
	for i := range fields {
		fields[i].Keys = slices.DeleteFunc(fields[i].Keys, func(key string) bool { return slices.Contains(keys, key) })
	}
	to.Keys = keys
}

// nesting returns how many arrays and objects deep a value of the type can be.
func nesting(t schema.Type) (depth int) {
	for _, f := range t.Fields {
		depth = max(depth, 1+nesting(f.Type))
	}
	return depth
}

// Supply closes a top-level field to the records' keys. If the schema lacks it, it goes after the records' fields.
func (s *Schema) Supply(f schema.Field) {
	s.Supplied = append(s.Supplied, f.Name)
	if fieldpath.Index(s.Root.Fields, f.Name) < 0 {
		f.Origin, s.Floating[f.Name] = schema.Inferred, true
		s.Root.Fields = append(s.Root.Fields, f)
	}
}

// Reach returns the field at a path, adding what is missing on the way. It declares nothing.
func (s *Schema) Reach(steps []fieldpath.Step) (*schema.Field, error) {
	f, _, err := s.reach(steps, schema.Inferred)
	return f, err
}

// reach also returns the fields among which f stands. The fields that it adds get the origin.
func (s *Schema) reach(steps []fieldpath.Step, origin schema.Origin) (f *schema.Field, siblings []schema.Field, err error) {
	t, path := &s.Root, ""
	for _, step := range steps {
		switch {
		case t.Kind == step.Into:
		case t.Kind != "":
			return nil, nil, fmt.Errorf("%s is declared as %s, not as %s", path, t.Kind, step.Into)
		case step.Into == schema.Array:
			*t = schema.ArrayOf(schema.Type{})
		case step.Into == schema.Map:
			*t = schema.MapOf(schema.Type{Kind: schema.String}, schema.Type{})
			t.Fields[0].Origin = schema.Inferred // A path says nothing of a map's keys.
		default:
			*t = schema.StructOf()
		}
		path = fieldpath.Join(path, step.Into, step.Name)
		i := len(t.Fields) - 1
		if step.Into == schema.Struct {
			if i = fieldpath.Index(t.Fields, step.Name); i < 0 {
				i, s.Floating[path] = len(t.Fields), true
				t.Fields = append(t.Fields, schema.Field{Name: step.Name, Origin: origin})
			}
		}
		f, siblings = &t.Fields[i], t.Fields
		if f.Type.Kind == "" {
			f.Origin = origin
		}
		t = &f.Type
	}
	return f, siblings, nil
}

// Onto lays the schema over a table's fields, which keep their types and order.
// One whose type the schema repeats becomes declared, and keys go where the schema sends them.
// With promote, a declared type may widen the table's as Iceberg allows.
func (s *Schema) Onto(table []schema.Field, promote bool) error {
	merged := schema.StructOf(table...).Clone()
	forgetPlaceholders(merged.Fields)
	err := s.merge(&merged, s.Root, "", promote)
	s.Root, s.Table = merged, table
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
			fillGaps(&declared)
			return &TypeError{path, *table, declared}
		}
		return nil
	}
	for i, f := range declared.Fields {
		inner := fieldpath.Join(path, table.Kind, f.Name)
		if table.Kind == schema.Struct {
			if i = fieldpath.Index(table.Fields, f.Name); i < 0 {
				table.Fields = append(table.Fields, f)
				moveKeys(f.Keys, table.Fields, &table.Fields[len(table.Fields)-1])
				continue
			}
			delete(s.Floating, inner)
			moveKeys(f.Keys, table.Fields, &table.Fields[i])
		}
		if f.Origin != schema.Declared {
			continue
		}
		table.Fields[i].Origin = schema.Declared
		if err := s.merge(&table.Fields[i].Type, f.Type, inner, promote); err != nil {
			return err
		}
	}
	return nil
}

// TypeError is a declaration that contradicts the table. It is the only error of Onto.
type TypeError struct {
	Path            string
	Table, Declared schema.Type
}

func (e *TypeError) Error() string {
	return fmt.Sprintf("%s is %s in the table, but declared as %s", e.Path, e.Table, describe(e.Declared))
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

// WithOrigins returns a copy of the fields in which those without an Origin have the schema's.
// A job that an older release planned has stored its fields without them.
func (s *Schema) WithOrigins(fields []schema.Field) []schema.Field {
	root := schema.StructOf(fields...).Clone()
	copyOrigins(root.Fields, s.Root.Fields)
	return root.Fields
}

func copyOrigins(to, from []schema.Field) {
	places := make(map[string]int, len(from))
	for i, f := range from {
		places[f.Name] = i
	}
	for i := range to {
		if place, ok := places[to[i].Name]; ok {
			to[i].Origin = cmp.Or(to[i].Origin, from[place].Origin)
			copyOrigins(to[i].Type.Fields, from[place].Type.Fields)
		}
	}
}

func fillGaps(t *schema.Type) {
	if t.Kind == "" {
		t.Kind = schema.String
	}
	for i := range t.Fields {
		fillGaps(&t.Fields[i].Type)
	}
}
