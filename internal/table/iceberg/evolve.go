package iceberg

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
)

// number gives the ids after *last to the fields that have none, in the order that
// Iceberg's own library would: a struct's fields come before anything inside them.
func number(t schema.Type, last *int) {
	for i := range t.Fields {
		if t.Fields[i].ID == 0 {
			*last++
			t.Fields[i].ID = *last
		}
	}
	for _, f := range t.Fields {
		number(f.Type, last)
	}
}

// inherit gives an overwrite's fields the ids of the old fields that they
// continue, and none to the rest: an id never changes its meaning.
func inherit(fields, old []schema.Field) {
	for i := range fields {
		f := &fields[i]
		var within []schema.Field
		f.ID = 0
		if j := indexOfName(old, f.Name); j >= 0 && continues(old[j].Type, f.Type) {
			f.ID, within = old[j].ID, old[j].Type.Fields
		}
		inherit(f.Type.Fields, within)
	}
}

func continues(old, next schema.Type) bool {
	if old.Kind == next.Kind && (old.Kind == schema.Array || old.Kind == schema.Map) {
		return slices.EqualFunc(old.Fields, next.Fields, func(a, b schema.Field) bool { return continues(a.Type, b.Type) })
	}
	return holds(next, old)
}

// holds reports whether files written as narrow can be read as wide, which is so
// of the same type and of Iceberg's promotions. It does not look inside nested types.
func holds(wide, narrow schema.Type) bool {
	if wide.Variant != narrow.Variant || wide.Length != narrow.Length {
		return false
	}
	return wide.Kind == narrow.Kind && wide.Scale == narrow.Scale && wide.Precision >= narrow.Precision ||
		wide.Kind == schema.BigInt && narrow.Kind == schema.Int ||
		wide.Kind == schema.Double && narrow.Kind == schema.Float
}

// merge returns the definition of a table that keeps its rows and gains files written as ours.
func merge(table *metadata.Table, ours target.Definition) (target.Definition, error) {
	merged, err := definitionOf(table)
	if err != nil {
		return merged, err
	}
	if merged.Fields, err = mergeFields(cloneFields(merged.Fields), ours.Fields, "", table.LastColumnID); err != nil {
		return merged, err
	}
	typeKeys(merged)
	fields, err := partitionFields(ours)
	if err != nil {
		return merged, err
	}
	if spec, _ := table.Spec(table.SpecID); !slices.EqualFunc(activeFields(spec), fields, metadata.SameTransform) {
		return merged, errors.New("its partitioning is different")
	}
	merged.Remembered = ours.Remembered
	if ours.Comment != "" {
		merged.Comment = ours.Comment
	}
	return merged, nil
}

// mergeFields adds ours to theirs. Files name their columns by id, so each of
// ours must be the table's field of that id, or have an id that was never given out.
func mergeFields(theirs, ours []schema.Field, parent string, lastID int) ([]schema.Field, error) {
	owners := keyOwners(theirs, ours)
	positions := make(map[string]int, len(theirs))
	for i, f := range theirs {
		positions[f.Name] = i
	}
	for _, f := range ours {
		path := parent + f.Name
		i, known := positions[f.Name]
		delete(positions, f.Name)
		if !known && f.ID > lastID {
			if f.Required {
				return nil, fmt.Errorf("the new column %q cannot be required, since the old rows lack it", path)
			}
			theirs = append(theirs, f)
			continue
		}
		if !known || theirs[i].ID != f.ID {
			return nil, fmt.Errorf("its field id %d is not the column %q", f.ID, path)
		}
		field := &theirs[i]
		switch {
		case field.Required && !f.Required:
			return nil, fmt.Errorf("its column %q is required", path)
		case holds(field.Type, f.Type):
		case holds(f.Type, field.Type):
			field.Type = f.Type
		default:
			return nil, fmt.Errorf("its column %q is %s, which Iceberg cannot change to %s", path, typeName(field.Type), typeName(f.Type))
		}
		var err error
		if field.Type.Fields, err = mergeFields(field.Type.Fields, f.Type.Fields, path+".", lastID); err != nil {
			return nil, err
		}
		for _, key := range f.Keys {
			if !slices.Contains(field.Keys, key) {
				field.Keys = append(field.Keys, key)
			}
		}
		field.Keys = slices.DeleteFunc(field.Keys, func(key string) bool { return cmp.Or(owners[key], f.Name) != f.Name })
		// A placeholder says that no file has a value, which only holds if both sides say so.
		if field.Origin == schema.Placeholder || f.Origin == schema.Declared || field.Origin == "" && f.Origin != schema.Placeholder {
			field.Origin = f.Origin
		}
		if f.Comment != "" {
			field.Comment = f.Comment
		}
	}
	for name, i := range positions {
		if theirs[i].Required {
			return nil, fmt.Errorf("its column %q is required", parent+name)
		}
	}
	return theirs, nil
}

// keyOwners names the one field that a JSON key fills: that which the load chose for it,
// unless a racing load has meanwhile moved the key to a new field.
func keyOwners(theirs, ours []schema.Field) map[string]string {
	owners, known := map[string]string{}, map[string]bool{}
	for _, f := range slices.Concat(ours, theirs) {
		if known[f.Name] {
			continue
		}
		known[f.Name] = true
		for _, key := range f.Keys {
			owners[key] = f.Name
		}
	}
	return owners
}

// checkIDs sees that each id of an overwrite is new, or still means what it did to the table.
func checkIDs(table *metadata.Table, ours target.Definition) (err error) {
	current, err := definitionOf(table)
	if err != nil {
		return err
	}
	continued := cloneFields(ours.Fields)
	inherit(continued, current.Fields)
	inherited := map[string]int{}
	walk(continued, nil, func(f *schema.Field, path []string) { inherited[strings.Join(path, ".")] = f.ID })
	walk(ours.Fields, nil, func(f *schema.Field, path []string) {
		if name := strings.Join(path, "."); err == nil && f.ID <= table.LastColumnID && inherited[name] != f.ID {
			err = fmt.Errorf("its field id %d is not the column %q of type %s", f.ID, name, f.Type.Kind)
		}
	})
	return err
}
