package run

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/infer"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/route"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

// layout is a schema, fitted to the table.
type layout struct {
	inferred infer.Schema
	// definition has the types that records are read as, and plan those that the table holds.
	definition target.Definition
	plan       target.Plan
	// keys say how each row's partition is found.
	keys []partition.Key
	// rewriting is set if the layout widens any of the table's types.
	rewriting *rewriting
}

func (l layout) partitionsIn(found *route.Partitions) []target.Partition {
	if len(l.keys) == 0 {
		return nil
	}
	return found.All()
}

// fit returns the layout for the schema of that many records.
func (d *declared) fit(table target.Table, found infer.Schema, count job.Count) (layout, error) {
	l, err := d.newLayout(table.State().Definition, found, count)
	switch {
	case err != nil:
	case len(l.inferred.Widened) > 0:
		l.plan, err = table.State().Contents.Reshape(l.definition)
	default:
		l.plan, err = table.Prepare(l.definition)
	}
	return l, err
}

// newLayout is fit without the plan.
func (d *declared) newLayout(table *target.Definition, found infer.Schema, count job.Count) (layout, error) {
	switch err := d.checkFound(found, count); {
	case err == nil:
		definition, err := d.define(found.Fields)
		return layout{inferred: found, definition: definition, keys: d.definition.PartitionKeys}, err
	case errors.Is(err, errNoSchema) && table != nil && count.Rows == 0:
		// With no records to go by, the table keeps its shape.
		return layout{inferred: infer.Schema{Fields: table.Fields}, definition: *table, keys: table.PartitionKeys}, nil
	case errors.Is(err, fault.ErrConfig):
		return layout{}, err
	default:
		return layout{}, cmp.Or(d.settings.checkNotEmpty(count), err)
	}
}

var errNoSchema = errors.New("the input has no field to infer a schema from; check the input, or declare the columns with --schema")

// hasRecordFields reports whether the schema has any field that records fill.
func (d *declared) hasRecordFields(found infer.Schema) bool {
	return len(found.Fields) > len(d.schema.Supplied)
}

// checkFound refuses a schema that the settings cannot work with.
func (d *declared) checkFound(found infer.Schema, count job.Count) error {
	switch {
	case d.extra != addExtra || (d.hasRecordFields(found) && len(found.Unseen) == 0):
		return nil
	case count.Rows > 0 && count.Deletes == count.Rows:
		return nil // Deletes have no other fields than their key and sequence.
	case count.Rows > 0 && len(found.Unseen) > 0:
		return unseenError(found.Unseen[0], found.Fields)
	case count.Filtered > 0 && count.Rows == 0 && count.Rejected == 0:
		return fault.Mark(errNoSchema, fmt.Errorf("--source or --jq filtered out every record (%d), so there is no row to infer a schema from; "+
			"check them against the input, or declare the columns with --schema", count.Filtered))
	case count.Rejected > 0 && count.Rows == 0:
		return fmt.Errorf("every record is bad, so there is no schema to infer; the first is %w", (*RecordError)(count.FirstReject))
	}
	return errNoSchema
}

func unseenError(path string, fields []schema.Field) error {
	const missing = "no record has the field %s, which --partition-by, --sort-by or --key names"
	var names []string
	for _, f := range fields {
		if slices.ContainsFunc(f.Keys, func(key string) bool { return strings.EqualFold(key, path) }) {
			return fault.Config(missing+"; for the one key that has those dots in it, write '`%[1]s`'", path)
		}
		if top, _, _ := strings.Cut(path, "."); len(names) < 30 && f.Name != top {
			names = append(names, f.Name)
		}
	}
	return fault.Config(missing+" (the fields include %s); correct the name, or declare it with --column '%[1]s string'", path, strings.Join(names, ", "))
}

// define completes the definition with the fields that the records were found to have.
func (d *declared) define(fields []schema.Field) (target.Definition, error) {
	definition := d.definition
	definition.Fields, definition.PartitionKeys = schema.StructOf(fields...).Clone().Fields, slices.Clone(definition.PartitionKeys)
	for _, key := range definition.Remembered.SortBy {
		if source, _ := fieldpath.Find(fields, key.Path); source != nil {
			if err := d.checkSource("--sort-by", strings.Join(key.Path, "."), source.Type); err != nil {
				return definition, err
			}
		}
	}
	for i := range definition.PartitionKeys {
		key := &definition.PartitionKeys[i]
		source, _ := fieldpath.Find(definition.Fields, key.Source)
		if err := d.checkSource("--partition-by", strings.Join(key.Source, "."), source.Type); err != nil {
			return definition, err
		}
		// A hidden partition takes parts of real times only. Routing has checked that each value is one.
		if fixed, _ := fieldpath.Find(d.schema.Root.Fields, key.Source); d.traits.HiddenPartitions && key.Transform.Temporal() && fixed.Type.Kind == "" &&
			(source.Type.Kind != schema.Date || key.Transform == partition.Hour) {
			source.Type = schema.Type{Kind: schema.Timestamp}
		}
		switch {
		case key.Transform == partition.Bucket:
			key.Type = schema.Type{Kind: schema.Int}
		case key.Transform.Temporal():
			key.Type.Kind = cmp.Or(key.Type.Kind, schema.String)
		case key.Type.Kind == "" || d.traits.HiddenPartitions:
			key.Type = source.Type
		}
	}
	return definition, d.checkIdentity(&definition)
}
