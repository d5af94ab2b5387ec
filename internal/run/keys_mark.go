package run

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/schema"
)

// renamedMarks returns the table's columns, on the path of --delete-when, that a JSON key of their own name does not fill.
// A record with such a key may mean to delete, and would be stored as a row.
func (d *declared) renamedMarks() (paths []string) {
	deletes, fields := d.deletes(), d.schema.Root.Fields
	if deletes == nil {
		return nil
	}
	for depth, name := range deletes.Path {
		own, path := fieldpath.Index(fields, name), strings.Join(deletes.Path[:depth+1], ".")
		if own < 0 || declare.Lookup(d.schema.Table, path) == nil {
			break
		}
		if holder, _ := fieldpath.NewMatcher(fields).Field(name); holder < 0 {
			paths = append(paths, path)
		}
		fields = fields[own].Type.Fields
	}
	return paths
}

// checkMark refuses the fields if inference has made a column for the key of a renamed mark's name.
func (d *declared) checkMark(fields []schema.Field) error {
	for _, path := range d.renamedMarks() {
		siblings, name := siblingsOf(fields, path)
		if holder, _ := fieldpath.NewMatcher(siblings).Field(name); holder >= 0 {
			return fault.Config("the records have a JSON key %q, but %s", name, d.adviseOnMark(path, siblings[holder]))
		}
	}
	return nil
}

// remedyForMark returns the advice for a record with a key of a renamed mark's name, or "" if the path is another.
func (d *declared) remedyForMark(path string) string {
	path = strings.ToLower(path)
	if !slices.Contains(d.renamedMarks(), path) {
		return ""
	}
	siblings, name := siblingsOf(d.schema.Root.Fields, path)
	other := schema.Field{Name: name, Type: schema.Type{Kind: schema.String}}
	for n := 2; fieldpath.Index(siblings, other.Name) >= 0; n++ {
		other.Name = name + "_" + strconv.Itoa(n)
	}
	return d.adviseOnMark(path, other)
}

// adviseOnMark says how the key can fill either the mark or the other field.
func (d *declared) adviseOnMark(path string, other schema.Field) string {
	mark := declare.Lookup(d.schema.Root.Fields, path)
	list := quoteKeys(mark.Keys)
	return fmt.Sprintf("--delete-when goes by the column %s, which %s fills; if both mark deletes, run %s --column %s; if not, add --column %s", path, list, d.alter,
		declare.ShellWord(fmt.Sprintf("%s %s KEYS (%s, %q)", path, mark.Type, list, mark.Name)),
		declare.ShellWord(fmt.Sprintf("%s %s%s", strings.TrimSuffix(path, mark.Name)+other.Name, other.Type, declare.KeysClause(mark.Name))))
}

// checkMarkKeys refuses an overwrite that would give each JSON key of the mark its own column, of which only one would delete.
func (d *declared) checkMarkKeys(table []schema.Field, mark string) error {
	names := strings.Split(mark, ".")
	for depth := range names {
		path := strings.Join(names[:depth+1], ".")
		f := declare.Lookup(table, path)
		if f == nil || declare.Lookup(d.schema.Root.Fields, path) != nil {
			continue
		}
		if slices.ContainsFunc(f.Keys, func(key string) bool { return schema.ColumnName(key) != schema.ColumnName(f.Keys[0]) }) {
			return fault.Config("the table's --delete-when goes by the column %s, which several JSON keys fill, and an overwrite makes the columns anew; "+
				"so that each key still marks deletes, add --column %s", path, declare.ShellWord(fmt.Sprintf("%s %s KEYS (%s)", path, f.Type, quoteKeys(f.Keys))))
		}
	}
	return nil
}

func quoteKeys(keys []string) string {
	quoted := make([]string, len(keys))
	for i, key := range keys {
		quoted[i] = strconv.Quote(key)
	}
	return strings.Join(quoted, ", ")
}

// siblingsOf returns the fields of the struct that a path ends in, and the path's last name.
func siblingsOf(fields []schema.Field, path string) (siblings []schema.Field, name string) {
	dot := strings.LastIndexByte(path, '.')
	if dot >= 0 {
		fields = declare.Lookup(fields, path[:dot]).Type.Fields
	}
	return fields, path[dot+1:]
}
