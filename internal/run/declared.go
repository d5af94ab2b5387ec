package run

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/infer"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/shape"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// declared is what the settings, and the table if it is being extended, fix before any record is read.
type declared struct {
	settings Settings
	traits   target.Traits
	// definition has no Fields yet, and new partition keys have no Type.
	definition target.Definition
	schema     *declare.Schema
	// extra is addExtra if the records have a say in the schema.
	extra string
	times scalar.TimeFormats
	// identity is the key and then the sequence, in a load that merges.
	identity []keyColumn
	shaping  *shape.Plan
	// newDrops are the paths to drop that the table does not remember yet.
	newDrops []string
	// loadedAt is the time that --provenance gives every row.
	loadedAt time.Time
	warnings []string
	// alter is the athenaload alter command, as far as the flags that name and reach the table.
	alter string
	// widener is nil unless the load may widen the table's types.
	widener *widener
}

// parseDeclarations finds the mistakes that no table could make right.
func parseDeclarations(s Settings) (*declared, error) {
	d := &declared{settings: s, alter: s.command("alter"), definition: target.Definition{Format: s.Format, Compression: s.Compression, Comment: s.Comment}}
	var err error
	if d.times, err = scalar.NewTimeFormats(s.TimeFormats); err != nil {
		return nil, fault.Config("--time-format: %w", err)
	}
	if d.definition.PartitionKeys, err = partition.Parse(strings.Join(s.PartitionBy, ",")); err != nil {
		return nil, fault.Config("--partition-by %w", err)
	}
	if _, err := parseKeySettings(s); err != nil {
		return nil, err
	}
	if err := checkShaping(s); err != nil {
		return nil, err
	}
	var fields []schema.Field
	if len(s.Schema) > 0 {
		if fields, err = schema.Normalize(s.Schema); err != nil {
			return nil, fault.Config("--schema: %w", err)
		}
	}
	d.schema = declare.New(fields)
	for _, declaration := range s.Columns {
		if err := d.schema.Column(declaration); err != nil {
			return nil, fault.Config("--column %q: %w", declaration, err)
		}
	}
	return d, nil
}

// declare is newDeclared for a load, which reports what it has settled.
func (s *Session) declare(traits target.Traits, table *target.Definition, report *Report) (*declared, error) {
	d, err := parseDeclarations(s.settings)
	if err != nil {
		return nil, err
	}
	d.alter = s.command("alter")
	if err := d.layOver(traits, table); err != nil {
		return nil, err
	}
	s.masker.use(d.shaping, s.settings.Location)
	report.Format, report.Compression = d.definition.Format, d.definition.Compression
	if report.Compression == writers.LZO && report.Format == writers.ORC {
		const warning = "--compression: Athena cannot read ORC with LZO, though Hive, Spark and pyarrow can; use zlib, snappy or zstd for Athena"
		s.logger.Warn(warning)
		report.warn(warning)
	}
	if table != nil && s.settings.Compression == "" && report.Format.Takes(table.Compression) && report.Compression != table.Compression {
		report.warn(fmt.Sprintf("--compression: is not given, so the overwrite changes the table's codec from %s to the default, %s; "+
			"to keep it, add --compression %[1]s", table.Compression, report.Compression))
	}
	report.warn(d.warnings...)
	return d, nil
}

// newDeclared lays the settings over the table's definition, if it has one and the load keeps it.
func newDeclared(s Settings, traits target.Traits, table *target.Definition) (*declared, error) {
	d, err := parseDeclarations(s)
	if err != nil {
		return nil, err
	}
	return d, d.layOver(traits, table)
}

func (d *declared) layOver(traits target.Traits, table *target.Definition) error {
	s := d.settings
	d.traits, d.loadedAt = traits, time.Now()
	// An overwrite forgets the rest of the table's definition, but not this.
	provenance := s.Provenance || table != nil && table.Remembered.Provenance
	former := table
	if !s.IfExists.Extends() {
		table = nil
	}
	if table != nil {
		if err := d.extend(*table); err != nil {
			return err
		}
	}
	if s.IfExists == target.OverwritePartitions && len(d.definition.PartitionKeys) == 0 {
		return fault.Config("--if-exists overwrite-partitions would replace every row, since the table has no partitions; " +
			"use --if-exists append to add the rows, or first give the table partitions, with --partition-by on its first load or on athenaload alter")
	}
	d.chooseExtraFields(table != nil)
	if provenance {
		if err := d.addProvenance(); err != nil {
			return err
		}
	}
	if err := d.takeChangeEvents(former); err != nil {
		return err
	}
	if err := d.chooseMerging(former); err != nil {
		return err
	}
	d.schema.Widen(d.widening())
	return cmp.Or(d.chooseCodec(), d.reachSources(), d.chooseSortOrder(), d.chooseShaping(former))
}

// widening keeps every type. Session.letWiden frees them for a load that can rewrite files.
func (d *declared) widening() declare.Widening {
	w := declare.Widening{Alter: d.alter, Fixed: true, Sampled: d.settings.InferRows > 0}
	for _, key := range d.definition.PartitionKeys {
		// A table may have been made by deletes alone, which say nothing of this column.
		if d.definition.Remembered.DeleteWhen == "" || !d.isPlaceholder(strings.Join(key.Source, ".")) {
			w.Keep = append(w.Keep, key.Source)
		}
	}
	w.Keep = append(w.Keep, d.keptByMerging()...)
	if d.definition.Remembered.Provenance {
		for _, column := range provenanceColumns {
			w.Keep = append(w.Keep, []string{column.Name})
		}
	}
	return w
}

// chooseExtraFields takes the setting, else what the table remembers, else the default. The table then remembers that.
func (d *declared) chooseExtraFields(extends bool) {
	s, remembered := d.settings, &d.definition.Remembered
	byDefault := addExtra
	if len(s.Schema) > 0 {
		byDefault = dropExtra
	}
	d.extra = cmp.Or(s.ExtraFields, remembered.ExtraFields, byDefault)
	remembered.ExtraFields = d.extra
	if d.extra == addExtra {
		remembered.ExtraFields = ""
	}
	if !extends && len(s.Schema) == 0 && (len(s.Columns) == 0 || s.IfExists.Extends()) {
		d.extra = addExtra // There is no schema yet for a field to be extra to.
	}
}

// orAlter is the remedy for a flag that contradicts the table.
func (d *declared) orAlter(flag, value string) string {
	return fmt.Sprintf("leave the setting out, or to change the table, run %s %s %s", d.alter, flag, declare.ShellWord(value))
}

// extend lets the table's definition win.
func (d *declared) extend(table target.Definition) error {
	own := &d.definition
	if own.Format != "" && own.Format != table.Format {
		return fault.Config("--format %s contradicts the table, which is %s; %s", own.Format, table.Format, d.orAlter("--format", string(own.Format)))
	}
	own.Format, own.Comment, own.Remembered = table.Format, cmp.Or(own.Comment, table.Comment), table.Remembered
	if own.Format.Takes(table.Compression) {
		own.Compression = cmp.Or(own.Compression, table.Compression)
	}
	given := own.PartitionKeys
	own.PartitionKeys = slices.Clone(table.PartitionKeys)
	if len(given) > 0 && !slices.EqualFunc(given, table.PartitionKeys, d.agrees) {
		return fault.Config("--partition-by %s contradicts the table, which has %s; %s",
			d.givenKeys(), cmp.Or(table.Partitioning(), "no partitions"), d.orAlter("--partition-by", d.givenKeys()))
	}
	fields := slices.Clone(table.Fields)
	for i, key := range given {
		if kept := &own.PartitionKeys[i]; kept.IsColumn() && !key.IsColumn() && !d.traits.HiddenPartitions {
			fields = slices.DeleteFunc(fields, func(f schema.Field) bool { return f.Name == kept.Name })
			kept.Source, kept.Transform = key.Source, key.Transform
		}
	}
	err := d.schema.Onto(fields, d.traits.Promotes)
	if clash, ok := errors.AsType[*declare.TypeError](err); ok {
		return fault.Config("%w; %s", err, d.orAlter("--column", clash.Path+" "+clash.Declared.String()))
	}
	return err
}

func (d *declared) givenKeys() string { return strings.Join(d.settings.PartitionBy, ",") }

// agrees reports whether a key from the settings is the table's. Hive's catalog
// knows only a key's name and type, so the settings may say how to derive it.
func (d *declared) agrees(given, table partition.Key) bool {
	sameSource := slices.EqualFunc(given.Source, table.Source, func(a, b string) bool { return a == schema.ColumnName(b) })
	if sameSource && given.Transform == table.Transform && given.Width == table.Width {
		return d.traits.HiddenPartitions || given.Name == schema.ColumnName(table.Name)
	}
	if d.traits.HiddenPartitions || given.Name != table.Name || !table.IsColumn() {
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

func (d *declared) chooseCodec() error {
	own := &d.definition
	own.Format, own.Compression = cmp.Or(own.Format, writers.Parquet), cmp.Or(own.Compression, d.traits.Compression)
	if !own.Format.Takes(own.Compression) {
		return fault.Config("--compression %s is not for %s; use one of: %s", own.Compression, own.Format, join(own.Format.Compressions()))
	}
	return nil
}

// reachSources makes sure that the fields which partitions, the key and the sequence come from are in the schema.
func (d *declared) reachSources() error {
	for _, column := range d.identity {
		if err := d.reach(column.flag, column.names()); err != nil {
			return err
		}
	}
	for _, key := range d.definition.PartitionKeys {
		if !d.traits.HiddenPartitions && (key.Transform == partition.Bucket || key.Transform == partition.Truncate) {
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
	if field == nil && d.extra != addExtra {
		if fieldpath.Index(provenanceColumns, path) >= 0 {
			return fault.Config("%s %s: the schema has no such field; add --provenance", flag, path)
		}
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
	return d.checkSource(flag, path, field.Type)
}

func (d *declared) checkSource(flag, path string, t schema.Type) error {
	if !t.Nested() {
		return nil
	}
	inTable, _ := fieldpath.Find(d.schema.Table, strings.Split(path, "."))
	return fault.Config("%s %s: it is of type %s, and a single value is needed; name another field, or to keep this one as JSON text, %s",
		flag, path, t.Kind, declare.Retype(d.alter, path, "string", inTable != nil))
}

// reserved returns the names of the partition columns that are no fields of a record.
// Hidden partitions leave every name to the columns.
func (d *declared) reserved() []string {
	var names []string
	for _, key := range d.definition.PartitionKeys {
		if !key.IsColumn() && !d.traits.HiddenPartitions {
			names = append(names, key.Name)
		}
	}
	return names
}

// tick is the table's precision for timestamps, in microseconds.
func (d *declared) tick() int64 { return int64(d.traits.Precision / time.Microsecond) }

func (d *declared) newTree() *infer.Tree {
	return infer.New(infer.Options{Declared: d.schema, Tick: d.tick(), Times: d.times, OmitNulls: d.settings.NullColumns == omitNulls, Reserved: d.reserved()})
}
