package run

import (
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/merge"
	"github.com/athenaload/athenaload/internal/shape"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
)

// dependsOnTypes reports whether a table may hold versions or remembered deletes, which go by the types of its key and sequence.
func dependsOnTypes(r target.Remembered) bool {
	return r.History || len(r.SequenceBy) > 0 && r.DeleteWhen != ""
}

// promotion returns the type that a column can take and leave the bytes by which deletes are remembered as they are, or "".
func promotion(r target.Remembered, path string, from schema.Kind) schema.Kind {
	switch {
	case from == schema.Int:
		return schema.BigInt
	case from == schema.Date && !slices.Contains(r.Key, path):
		return schema.Timestamp
	}
	return ""
}

// amendRemedy keeps a bad record's remedy from naming a type that the table's key or sequence cannot take.
func (d *declared) amendRemedy(path, remedy string) string {
	r, f := d.definition.Remembered, declare.Lookup(d.schema.Table, path)
	others, flag, alters := strings.Cut(remedy, "run "+d.alter+" ")
	if f == nil || !alters || !slices.Contains(slices.Concat(r.Key, r.SequenceBy), path) || !strings.HasPrefix(flag, "--column ") {
		return remedy
	}
	retypesTo := func(kind schema.Kind) bool { return flag == "--column "+declare.ShellWord(path+" "+string(kind)) }
	if slices.Contains(r.Key, path) && retypesTo(schema.Double) {
		flag = "--column " + declare.ShellWord(path+" string") // A double cannot identify a row.
	}
	if dependsOnTypes(r) && !retypesTo(promotion(r, path, f.Type.Kind)) {
		return others + "load into a new table with " + flag + ", since this one remembers its changes by that type"
	}
	return others + "run " + d.alter + " " + flag
}

// hasFixedType reports whether a column of the table's key or sequence is one that alter cannot widen.
func (d *declared) hasFixedType(path string) bool {
	r, f := d.definition.Remembered, declare.Lookup(d.schema.Table, path)
	return f != nil && dependsOnTypes(r) && slices.Contains(slices.Concat(r.Key, r.SequenceBy), path) && promotion(r, path, f.Type.Kind) == ""
}

// alterMerging carries the key, the sequence and the mark of a delete along with their columns.
func (d *declared) alterMerging(edited declare.Edited) error {
	r := &d.definition.Remembered
	follow := func(path string) (now string, converted bool) {
		names, retyped := edited.Follow(strings.Split(path, "."))
		now = strings.Join(names, ".")
		if !retyped || names == nil {
			return now, false
		}
		return now, declare.Lookup(edited.Root.Fields, now).Type.Kind != promotion(*r, path, declare.Lookup(edited.Table, path).Type.Kind)
	}
	var filled []string
	if r.History {
		filled = []string{merge.ValidFrom, merge.ValidTo}
	}
	if r.Source == shape.Debezium && len(r.Key) > 0 {
		filled = append(filled, shape.OpColumn, shape.PositionColumn)
	}
	for _, name := range filled {
		if now, converted := follow(name); declare.Lookup(edited.Table, name) != nil && (now != name || converted) {
			return fault.Config("every load fills %s, so it cannot change; a view can show it under another name or type", name)
		}
	}
	paths := slices.Concat(r.Key, r.SequenceBy)
	for i, path := range paths {
		now, converted := follow(path)
		if now == "" && followsChanges(*r) || converted && dependsOnTypes(*r) {
			return fault.Config("the table follows its changes by %s, so that must stay and keep its type; load into a new table to change it", path)
		}
		if converted && i < len(r.Key) && slices.Contains([]schema.Kind{schema.Float, schema.Double}, declare.Lookup(edited.Root.Fields, now).Type.Kind) {
			return fault.Config("%s is the table's --key, and a float or a double cannot identify a row; choose a decimal or a string", path)
		}
		paths[i] = now
	}
	if len(r.SequenceBy) > 0 {
		r.SequenceBy = paths[len(r.Key):]
	}
	if r.Key = slices.Clip(paths[:len(r.Key)]); slices.Contains(r.Key, "") {
		r.Key = nil
	}
	if r.History && len(r.SequenceBy) > 0 {
		if err := retypeValidity(edited, r.SequenceBy[0]); err != nil {
			return err
		}
	}
	return d.alterMark(edited)
}

// retypeValidity keeps a history's columns of the type of the sequence's first, which the next load would demand.
func retypeValidity(edited declare.Edited, sequence string) error {
	want := declare.Lookup(edited.Root.Fields, sequence).Type
	for _, name := range []string{merge.ValidFrom, merge.ValidTo} {
		f := declare.Lookup(edited.Root.Fields, name)
		if f == nil || f.Type.Kind == want.Kind {
			continue
		}
		if slices.Contains(edited.Declared, name) {
			return fault.Config("%s has the type of %s, and changes with it; give --column for %[2]s alone", name, sequence)
		}
		f.Type = want
	}
	return nil
}

// alterMark follows the path of --delete-when as far as the table has it. A field that only deletes have is no column.
func (d *declared) alterMark(edited declare.Edited) error {
	r := &d.definition.Remembered
	path, value, found := strings.Cut(r.DeleteWhen, "=")
	if !found {
		return nil
	}
	names := strings.Split(columnPath(edited.Table, path), ".")
	stored := len(names)
	for stored > 0 && declare.Lookup(edited.Table, strings.Join(names[:stored], ".")) == nil {
		stored--
	}
	if stored > 0 {
		now, _ := edited.Follow(names[:stored])
		if now == nil {
			return fault.Config("the table's --delete-when goes by %s, so that must stay", path)
		}
		copy(names, now)
	}
	if stored < len(names) && edited.Renamed[strings.Join(names[:stored+1], ".")] != "" {
		return fault.Config("--rename: the table's --delete-when goes by %s, so no other column can take that name; choose another", path)
	}
	r.DeleteWhen = strings.Join(names, ".") + "=" + value
	return nil
}
