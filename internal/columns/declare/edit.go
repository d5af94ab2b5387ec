package declare

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/schema"
)

// Edited is a table's fields after an alteration. Root has the new ones, and Table the old.
type Edited struct {
	*Schema
	// Renamed has, for a new path, the old one that it was renamed from.
	Renamed map[string]string
	// Dropped lists old paths, which the table need not have. Declared lists new ones.
	Dropped, Declared []string
	// names has the new name at each old path that is renamed.
	names map[string]string
}

// Edit drops and renames fields, which it finds by their old paths, and then applies
// declarations of the form "path type", which name the new paths.
func Edit(table []schema.Field, drops, renames, declarations []string) (Edited, error) {
	e := Edited{Schema: &Schema{Floating: map[string]bool{}, Table: table}, Renamed: map[string]string{}, names: map[string]string{}}
	for _, text := range drops {
		if err := e.noteDrop(text); err != nil {
			return e, fmt.Errorf("--drop %s: %w", text, err)
		}
	}
	for _, text := range renames {
		if err := e.noteRename(text); err != nil {
			return e, fmt.Errorf("--rename %s: %w", text, err)
		}
	}
	var err error
	if e.Root, err = e.apply(schema.StructOf(table...).Clone(), "", ""); err != nil {
		return e, err
	}
	for _, text := range declarations {
		if err := e.redeclare(text); err != nil {
			return e, fmt.Errorf("--column %q: %w", text, err)
		}
	}
	return e, nil
}

// Lookup returns the field at a path, or nil.
func Lookup(fields []schema.Field, path string) *schema.Field {
	steps, _, err := fieldpath.Cut(path, "")
	if err != nil {
		return nil
	}
	f, _ := locate(fields, steps)
	return f
}

// locate returns the field that the steps lead to, or nil, and their path as the fields spell it.
func locate(fields []schema.Field, steps []fieldpath.Step) (f *schema.Field, path string) {
	f = &schema.Field{Type: schema.StructOf(fields...)}
	for _, step := range steps {
		i := -1
		if f != nil && f.Type.Kind == step.Into {
			i = len(f.Type.Fields) - 1
			if step.Into == schema.Struct {
				i = fieldpath.Index(f.Type.Fields, step.Name)
			}
		}
		if i < 0 {
			f, path = nil, fieldpath.Join(path, step.Into, step.Name)
			continue
		}
		f = &f.Type.Fields[i]
		path = fieldpath.Join(path, step.Into, f.Name)
	}
	return f, path
}

// cutField reads the path of a column or of a struct's field.
func cutField(text, endings string) (steps []fieldpath.Step, rest string, err error) {
	steps, rest, err = fieldpath.Cut(text, endings)
	if err == nil && steps[len(steps)-1].Into != schema.Struct {
		err = errors.New("name a column or a struct's field, not the elements of an array or the values of a map")
	}
	return steps, rest, err
}

func (e *Edited) noteDrop(text string) error {
	steps, _, err := cutField(text, "")
	if err != nil {
		return err
	}
	_, path := locate(e.Table, steps)
	e.Dropped = append(e.Dropped, path)
	return nil
}

func (e *Edited) noteRename(text string) error {
	from, rest, err := cutField(text, "=")
	if err != nil {
		return err
	}
	if rest == "" {
		return errors.New("write OLD=NEW, as in ship.zip=postcode")
	}
	to, _, err := cutField(rest[1:], "")
	if err != nil {
		return err
	}
	f, path := locate(e.Table, from)
	switch {
	case f == nil:
		return errors.New("the table has no such column; athenaload describe lists them")
	case len(to) > 1 && !slices.Equal(to[:len(to)-1], from[:len(from)-1]):
		return errors.New("a field cannot move to another struct; give only its new name")
	case e.names[path] != "" || slices.Contains(e.Dropped, path):
		return errors.New("the column is also dropped, or renamed twice; give one change for it")
	}
	e.names[path] = to[len(to)-1].Name
	return nil
}

// apply returns t, which it may change, with the drops and the renames.
func (e *Edited) apply(t schema.Type, oldPath, newPath string) (schema.Type, error) {
	var kept []schema.Field
	taken := map[string]bool{}
	for _, f := range t.Fields {
		from := fieldpath.Join(oldPath, t.Kind, f.Name)
		if slices.Contains(e.Dropped, from) {
			continue
		}
		if name := e.names[from]; name != "" && name != f.Name {
			if len(f.Keys) == 0 {
				f.Keys = []string{f.Name}
			}
			f.Name, e.Renamed[fieldpath.Join(newPath, t.Kind, name)] = name, from
		}
		to := fieldpath.Join(newPath, t.Kind, f.Name)
		if t.Kind == schema.Struct && taken[f.Name] {
			return t, fmt.Errorf("--rename: two columns would be named %s; choose another name", to)
		}
		var err error
		if f.Type, err = e.apply(f.Type, from, to); err != nil {
			return t, err
		}
		kept, taken[f.Name] = append(kept, f), true
	}
	if len(kept) == 0 && t.Kind == schema.Struct && oldPath != "" {
		return t, fmt.Errorf("--drop: %s would have no field left; drop %[1]s itself", oldPath)
	}
	t.Fields = kept
	return t, nil
}

func (e *Edited) redeclare(text string) error {
	steps, _, err := fieldpath.Cut(text, " \t:")
	if err != nil {
		return err
	}
	former := e.Root.Clone().Fields
	before, _ := locate(former, steps)
	if err := e.Column(text); err != nil {
		return err
	}
	f, path := locate(e.Root.Fields, steps)
	f.Origin, e.Declared = schema.Declared, append(e.Declared, path)
	if before != nil {
		inherit(&f.Type, before.Type)
	}
	e.noteAdded(f.Type, path, former)
	return nil
}

// noteAdded counts as declared the struct fields within a type that the former fields lack.
func (e *Edited) noteAdded(t schema.Type, path string, former []schema.Field) {
	for _, f := range t.Fields {
		inner := fieldpath.Join(path, t.Kind, f.Name)
		if t.Kind == schema.Struct && Lookup(former, inner) == nil {
			e.Declared = append(e.Declared, inner)
		}
		e.noteAdded(f.Type, inner, former)
	}
}

// inherit gives the parts of a type that was declared anew what their namesakes had and a declaration need not repeat.
func inherit(t *schema.Type, old schema.Type) {
	if t.String() == old.String() && !t.Nested() {
		*t = old
	}
	if t.Kind != old.Kind {
		return
	}
	for i := range t.Fields {
		f, place := &t.Fields[i], i
		if t.Kind == schema.Struct {
			place = fieldpath.Index(old.Fields, f.Name)
		}
		if place < 0 {
			continue
		}
		was := old.Fields[place]
		f.Name, f.ID, f.Required, f.Comment = was.Name, was.ID, was.Required, cmp.Or(f.Comment, was.Comment)
		if len(f.Keys) == 0 {
			f.Keys = was.Keys
		}
		inherit(&f.Type, was.Type)
	}
}

// Follow returns the new names that lead to one of the table's fields, or nil if it is gone, and whether its type has changed.
func (e Edited) Follow(names []string) (now []string, retyped bool) {
	old, _ := fieldpath.Find(e.Table, names)
	for i, name := range names {
		path := strings.Join(names[:i+1], ".")
		if f, _ := fieldpath.Find(e.Table, names[:i+1]); f == nil || slices.Contains(e.Dropped, path) {
			return nil, false
		}
		now = append(now, cmp.Or(e.names[path], name))
	}
	f, _ := fieldpath.Find(e.Root.Fields, now)
	if f == nil {
		return nil, false
	}
	return now, f.Type.String() != old.Type.String()
}
