package loader

import (
	"cmp"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// declared is what the settings, and the table if it is being extended, fix before any record is read.
type declared struct {
	// definition has no Fields yet, and new partition keys have no Type.
	definition target.Definition
	schema     *declare.Schema
	// extra is AddExtra if the records have a say in the schema.
	extra ExtraFields
	times scalar.TimeFormats
	// key names an upsert's key columns, and givenKey has them as they were spelled.
	key, givenKey []string
	iceberg       bool
}

// checkDeclarations finds the mistakes that no table could make right.
func (c Config) checkDeclarations() (err error) {
	if target.Mode(c.IfExists).Extends() {
		_, err = c.parseDeclarations()
	} else {
		_, err = c.declare(nil)
	}
	return err
}

func (c Config) parseDeclarations() (*declared, error) {
	d := &declared{definition: target.Definition{Format: c.Format, Compression: c.Compression, Comment: c.Comment}, iceberg: c.iceberg()}
	var err error
	if d.times, err = scalar.NewTimeFormats(c.TimeFormats); err != nil {
		return nil, fault.Config("--time-format: %w", err)
	}
	if d.definition.PartitionKeys, err = partition.Parse(strings.Join(c.PartitionBy, ",")); err != nil {
		return nil, fault.Config("--partition-by %w", err)
	}
	for _, name := range c.Key {
		if strings.Contains(name, ".") {
			return nil, fault.Config("--key %s: a key is a top-level column, not a path; copy a nested value to the top of each record, "+
				"or if the JSON key itself has a dot, give its column's name, %s", name, schema.ColumnName(name))
		}
	}
	d.schema, err = c.declaredColumns()
	return d, err
}

// declare lays the settings over the definition of a table that the load extends, if there is one.
func (c Config) declare(table *target.Definition) (*declared, error) {
	d, err := c.parseDeclarations()
	if err != nil {
		return nil, err
	}
	d.extra = cmp.Or(c.ExtraFields, AddExtra)
	switch {
	case len(c.Schema) > 0:
		d.extra = cmp.Or(c.ExtraFields, DropExtra)
	case table == nil && (len(c.Columns) == 0 || target.Mode(c.IfExists).Extends()):
		d.extra = AddExtra // There is no schema yet for a field to be extra to.
	}
	if table != nil {
		if err := d.extend(*table); err != nil {
			return nil, err
		}
	}
	d.givenKey = c.Key
	for _, name := range c.Key {
		d.key = append(d.key, schema.ColumnName(name))
	}
	return d, cmp.Or(d.settleCodec(), d.reachSources())
}

func (c Config) declaredColumns() (*declare.Schema, error) {
	var fields []schema.Field
	if len(c.Schema) > 0 {
		var err error
		if fields, err = schema.Normalize(c.Schema); err != nil {
			return nil, fault.Config("--schema: %w", err)
		}
	}
	columns := declare.New(fields)
	for _, declaration := range c.Columns {
		if err := columns.Column(declaration); err != nil {
			return nil, fault.Config("--column %q: %w", declaration, err)
		}
	}
	return columns, nil
}

const orOverwrite = "; leave the setting out, or replace the table with --if-exists overwrite"

// extend lets the table's definition win.
func (d *declared) extend(table target.Definition) error {
	own := &d.definition
	if own.Format != "" && own.Format != table.Format {
		return fault.Config("--format %s contradicts the table, which is %s"+orOverwrite, own.Format, table.Format)
	}
	own.Format, own.Comment = table.Format, cmp.Or(own.Comment, table.Comment)
	if own.Format.Takes(table.Compression) {
		own.Compression = cmp.Or(own.Compression, table.Compression)
	}
	given := own.PartitionKeys
	own.PartitionKeys = slices.Clone(table.PartitionKeys)
	if len(given) > 0 && !slices.EqualFunc(given, table.PartitionKeys, d.agrees) {
		return fault.Config("--partition-by %s contradicts the table, which has %s"+orOverwrite, describeKeys(given), describeKeys(table.PartitionKeys))
	}
	fields := slices.Clone(table.Fields)
	for i, key := range given {
		if kept := &own.PartitionKeys[i]; kept.IsColumn() && !key.IsColumn() && !d.iceberg {
			fields = slices.DeleteFunc(fields, func(f schema.Field) bool { return f.Name == kept.Name })
			kept.Source, kept.Transform = key.Source, key.Transform
		}
	}
	if err := d.schema.Onto(fields, d.iceberg); err != nil {
		return fault.Config("%w"+orOverwrite, err)
	}
	return nil
}

// agrees reports whether a key from the settings is the table's. Hive's catalog
// knows only a key's name and type, so the settings may say how to derive it.
func (d *declared) agrees(given, table partition.Key) bool {
	sameSource := slices.EqualFunc(given.Source, table.Source, func(a, b string) bool { return a == schema.ColumnName(b) })
	if sameSource && given.Transform == table.Transform && given.Width == table.Width {
		return d.iceberg || given.Name == schema.ColumnName(table.Name)
	}
	if d.iceberg || given.Name != table.Name || !table.IsColumn() {
		return false
	}
	switch table.Type.Kind {
	case schema.Date:
		return given.Transform == partition.Day
	case schema.Int, schema.BigInt, schema.SmallInt:
		return given.Transform == partition.Year
	default:
		return table.Type.Kind == schema.String && (given.Transform.Temporal() || given.Transform == partition.Identity)
	}
}

func describeKeys(keys []partition.Key) string {
	texts := make([]string, len(keys))
	for i, key := range keys {
		texts[i] = key.String()
	}
	return cmp.Or(strings.Join(texts, ","), "no partitions")
}

func (d *declared) settleCodec() error {
	own := &d.definition
	own.Format = cmp.Or(own.Format, writers.Parquet)
	if d.iceberg {
		own.Compression = cmp.Or(own.Compression, writers.Zstd)
	}
	if own.Compression = cmp.Or(own.Compression, writers.None); !own.Format.Takes(own.Compression) {
		return fault.Config("--compression %s is not for %s; use one of: %s", own.Compression, own.Format, join(own.Format.Compressions()))
	}
	return nil
}

// reachSources makes sure that the fields which partitions and an upsert's key come from are in the schema.
func (d *declared) reachSources() error {
	for _, name := range d.key {
		if err := d.reach("--key", []string{name}); err != nil {
			return err
		}
	}
	for _, key := range d.definition.PartitionKeys {
		if !d.iceberg && (key.Transform == partition.Bucket || key.Transform == partition.Truncate) {
			return fault.Config("--partition-by %s needs --table-format iceberg; a Hive table takes columns, year, month, day and hour", key)
		}
		if err := d.reach("--partition-by", key.Source); err != nil {
			return err
		}
	}
	for _, name := range d.reserved() {
		if fieldpath.Index(d.schema.Root.Fields, name) >= 0 {
			return fault.Config("--partition-by: the name %s is also a column's; give the partition another, as in %[1]s_part=...", name)
		}
	}
	return nil
}

func (d *declared) reach(flag string, names []string) error {
	path := strings.Join(names, ".")
	field, _ := fieldpath.Find(d.schema.Root.Fields, names)
	if field == nil && d.extra != AddExtra {
		return fault.Config("%s %s: the schema has no such field; add it there, or with --column '%[2]s string'", flag, path)
	}
	if field == nil {
		steps := make([]fieldpath.Step, len(names))
		for i, name := range names {
			steps[i] = fieldpath.Step{Into: schema.Struct, Name: name}
		}
		var err error
		if field, err = d.schema.Reach(steps); err != nil {
			return fault.Config("%s %s: %w", flag, path, err)
		}
	}
	return checkSource(flag, path, field.Type)
}

func checkSource(flag, path string, t schema.Type) error {
	if t.Nested() {
		return fault.Config("%s %s: it is of type %s, and a single value is needed; name a field inside it, or keep it as JSON text with --column '%[2]s string'", flag, path, t.Kind)
	}
	return nil
}

// reserved returns the names of the partition columns that are no fields of a record.
// Iceberg's partitions are hidden, and leave every name to the columns.
func (d *declared) reserved() []string {
	var names []string
	for _, key := range d.definition.PartitionKeys {
		if !key.IsColumn() && !d.iceberg {
			names = append(names, key.Name)
		}
	}
	return names
}

// define completes the definition with the fields that the records were found to have.
func (d *declared) define(fields []schema.Field) (target.Definition, error) {
	definition := d.definition
	definition.Fields, definition.PartitionKeys = schema.StructOf(fields...).Clone().Fields, slices.Clone(definition.PartitionKeys)
	for i, name := range d.key {
		// Taking the wrong column for the key would delete rows.
		given := d.givenKey[i]
		holder := slices.IndexFunc(fields, func(f schema.Field) bool { return slices.Contains(f.Keys, given) })
		if given != name && holder >= 0 && fields[holder].Name != name {
			return definition, fault.Config("--key %q would name the column %s, but that JSON key goes to %s; give the name of the column that is meant, "+
				"and for a new table declare it with --column \"NAME TYPE KEYS ('KEY')\"", given, name, fields[holder].Name)
		}
		if err := checkSource("--key", name, fields[fieldpath.Index(fields, name)].Type); err != nil {
			return definition, err
		}
	}
	for i := range definition.PartitionKeys {
		key := &definition.PartitionKeys[i]
		source, _ := fieldpath.Find(definition.Fields, key.Source)
		if err := checkSource("--partition-by", strings.Join(key.Source, "."), source.Type); err != nil {
			return definition, err
		}
		// Iceberg takes parts of real times only. Routing has checked that each value is one.
		if fixed, _ := fieldpath.Find(d.schema.Root.Fields, key.Source); d.iceberg && key.Transform.Temporal() && fixed.Type.Kind == "" &&
			(source.Type.Kind != schema.Date || key.Transform == partition.Hour) {
			source.Type = schema.Type{Kind: schema.Timestamp}
		}
		switch {
		case key.Transform == partition.Bucket:
			key.Type = schema.Type{Kind: schema.Int}
		case key.Transform.Temporal():
			key.Type.Kind = cmp.Or(key.Type.Kind, schema.String)
		case key.Type.Kind == "" || d.iceberg:
			key.Type = source.Type
		}
	}
	return definition, nil
}

// withRequiredKey returns the fields as records must fill them: a row without its key has no identity.
func (d *declared) withRequiredKey(fields []schema.Field) []schema.Field {
	fields = slices.Clone(fields)
	for _, name := range d.key {
		fields[fieldpath.Index(fields, name)].Required = true
	}
	return fields
}
