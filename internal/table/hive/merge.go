package hive

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

// merge returns the definition that holds both the table's files and a load's.
// The table's fields keep their places, and the load's new ones go last.
// byPosition says that readers match a file's fields to the table's by their order.
func merge(table, load target.Definition, byPosition bool) (target.Definition, error) {
	if table.Format != load.Format {
		return table, fmt.Errorf("the table holds %s files, and the load wrote %s", table.Format, load.Format)
	}
	if !slices.EqualFunc(table.PartitionKeys, load.PartitionKeys, sameKey) {
		return table, fmt.Errorf("the table is partitioned by (%s), and the load by (%s)",
			describeKeys(table.PartitionKeys), describeKeys(load.PartitionKeys))
	}
	merged := table
	merged.Remembered = load.Remembered
	var err error
	if merged.Fields, err = mergeFields("", table.Fields, load.Fields); err != nil {
		return table, err
	}
	if merged.Comment == "" {
		merged.Comment = load.Comment
	}
	if byPosition {
		err = checkPrefix("", load.HiveColumns(), merged.HiveColumns())
	}
	return merged, err
}

func sameKey(a, b partition.Key) bool {
	return sameColumn(a, b) && a.Transform == b.Transform && slices.Equal(a.Source, b.Source)
}

// sameColumn reports whether a catalog would see no difference between the keys.
func sameColumn(a, b partition.Key) bool {
	return a.Name == b.Name && a.Type.String() == b.Type.String()
}

func describeKeys(keys []partition.Key) string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.Name + " " + key.Type.String()
		if !key.IsColumn() {
			names[i] += fmt.Sprintf(" = %s(%s)", key.Transform, strings.Join(key.Source, "."))
		}
	}
	return strings.Join(names, ", ")
}

func mergeFields(parent string, table, load []schema.Field) ([]schema.Field, error) {
	merged := slices.Clone(table)
	places, takers := placesOf(table), map[string]string{}
	for _, field := range table {
		for _, key := range field.Keys {
			takers[key] = field.Name
		}
	}
	for _, field := range load {
		path := parent + field.Name
		for _, key := range field.Keys {
			if taker, taken := takers[key]; taken && taker != field.Name {
				return nil, fmt.Errorf("the JSON key %q goes to %s%s in the table, and to %s in the load", key, parent, taker, path)
			}
		}
		place, known := places[field.Name]
		if !known {
			merged = append(merged, field)
			continue
		}
		var err error
		if merged[place], err = mergeField(path, table[place], field); err != nil {
			return nil, err
		}
	}
	return merged, nil
}

func mergeField(path string, table, load schema.Field) (schema.Field, error) {
	if !sameKind(table.Type, load.Type) {
		return table, fmt.Errorf("%s is %.80s in the table, and %.80s in the load", path, table.Type, load.Type)
	}
	// A field without Keys takes every key of its name, and so the load's too.
	if len(table.Keys) > 0 {
		keys := load.Keys
		if len(keys) == 0 {
			keys = []string{load.Name}
		}
		if !slices.ContainsFunc(keys, func(key string) bool {
			return slices.ContainsFunc(table.Keys, func(other string) bool { return strings.EqualFold(key, other) })
		}) {
			return table, fmt.Errorf("%s holds the JSON key %q in the table, and %q in the load", path, table.Keys[0], keys[0])
		}
		table.Keys = slices.Clone(table.Keys)
		for _, key := range load.Keys {
			if !slices.Contains(table.Keys, key) {
				table.Keys = append(table.Keys, key)
			}
		}
	}
	if table.Comment == "" {
		table.Comment = load.Comment
	}
	// A placeholder says that no file has a value, which only both sides together can know.
	if table.Origin == schema.Placeholder || load.Origin == schema.Declared || table.Origin == "" && load.Origin != schema.Placeholder {
		table.Origin = load.Origin
	}
	var err error
	table.Type.Fields, err = mergeFields(path+".", table.Type.Fields, load.Type.Fields)
	return table, err
}

// checkPrefix checks that, at every depth, the fields are the first of all, in order.
func checkPrefix(parent string, fields, all []schema.Field) error {
	for i, field := range fields {
		path := parent + field.Name
		if i >= len(all) {
			return fmt.Errorf("%s would be dropped", path)
		}
		if all[i].Name != field.Name {
			return fmt.Errorf("%s stands where the table has %s%s, and these files are read by position", path, parent, all[i].Name)
		}
		if !sameKind(field.Type, all[i].Type) {
			return fmt.Errorf("%s would change from %.80s to %.80s", path, field.Type, all[i].Type)
		}
		if err := checkPrefix(path+".", field.Type.Fields, all[i].Type.Fields); err != nil {
			return err
		}
	}
	return nil
}

// checkExtends checks that a load's definition keeps all of the table's, and only adds to its end.
func checkExtends(table, load target.Definition) error {
	if table.Format != load.Format {
		return fmt.Errorf("it holds %s files, not %s (--format)", table.Format, load.Format)
	}
	if !slices.EqualFunc(table.PartitionKeys, load.PartitionKeys, sameColumn) {
		return fmt.Errorf("it is partitioned by (%s), not (%s) (--partition-by)",
			describeKeys(table.PartitionKeys), describeKeys(load.PartitionKeys))
	}
	return checkPrefix("", table.HiveColumns(), load.HiveColumns())
}

// overlay returns the catalog's definition with what only the stored one knows:
// its fields' JSON keys and origins, how its partition values are derived, and
// what it remembers.
func overlay(registered, stored target.Definition) target.Definition {
	registered.Fields, registered.Remembered = overlayFields(registered.Fields, stored.Fields), stored.Remembered
	registered.PartitionKeys = slices.Clone(registered.PartitionKeys)
	for i, key := range registered.PartitionKeys {
		at := slices.IndexFunc(stored.PartitionKeys, func(other partition.Key) bool { return sameColumn(key, other) })
		if at < 0 || stored.PartitionKeys[at].IsColumn() || !hasPath(registered.Fields, stored.PartitionKeys[at].Source) {
			continue
		}
		registered.PartitionKeys[i] = stored.PartitionKeys[at]
		registered.Fields = slices.DeleteFunc(registered.Fields, func(f schema.Field) bool { return f.Name == key.Name })
	}
	if registered.Compression == "" && registered.Format == stored.Format {
		registered.Compression = stored.Compression
	}
	return registered
}

// overlayFields takes a type that the stored fields lack for another tool's, and so for declared.
func overlayFields(fields, stored []schema.Field) []schema.Field {
	fields = slices.Clone(fields)
	places := placesOf(stored)
	for i := range fields {
		field, known := &fields[i], schema.Field{}
		if place, found := places[field.Name]; found {
			known = stored[place]
		}
		field.Keys, field.Comment, field.Origin = known.Keys, cmp.Or(field.Comment, known.Comment), known.Origin
		if !sameKind(field.Type, known.Type) {
			field.Origin, known.Type.Fields = schema.Declared, nil
		}
		field.Type.Fields = overlayFields(field.Type.Fields, known.Type.Fields)
	}
	return fields
}

// sameKind reports whether two types are equal, but for the fields inside them.
func sameKind(a, b schema.Type) bool {
	return a.Kind == b.Kind && (a.Nested() || a.String() == b.String())
}

func placesOf(fields []schema.Field) map[string]int {
	places := make(map[string]int, len(fields))
	for i, field := range fields {
		places[field.Name] = i
	}
	return places
}

func hasPath(fields []schema.Field, path []string) bool {
	for _, name := range path {
		at := slices.IndexFunc(fields, func(f schema.Field) bool { return f.Name == name })
		if at < 0 {
			return false
		}
		fields = fields[at].Type.Fields
	}
	return len(path) > 0
}
