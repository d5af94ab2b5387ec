package iceberg

import (
	"cmp"
	"strings"

	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// Table properties.
const (
	// ownerProperty names a table that has no catalog to do so.
	ownerProperty   = "athenaload.table"
	formatProperty  = "write.format.default"
	commentProperty = "comment"
)

// definitionOf describes a table, or says why its rows cannot be written.
func definitionOf(table *metadata.Table) (target.Definition, error) {
	stored, err := readNames(table)
	if err != nil {
		return target.Definition{}, err
	}
	fields, err := fieldsOf(table.Schema().Fields(), "", stored.Keys)
	if err != nil {
		return target.Definition{}, err
	}
	stored.annotate(fields)
	d := target.Definition{Format: writers.Parquet, Fields: fields, Comment: table.Properties[commentProperty], Remembered: stored.Remembered}
	d.Remembered.SortBy = sortKeysOf(table, fields)
	if strings.EqualFold(table.Properties[formatProperty], string(writers.ORC)) {
		d.Format = writers.ORC
	}
	d.Compression = writers.Compression(strings.ToLower(table.Properties[codecProperty(d.Format)]))
	if d.Compression == "uncompressed" {
		d.Compression = writers.None
	}
	if !d.Format.Takes(d.Compression) || d.Compression == writers.LZO {
		d.Compression = writers.Zstd
	}
	spec, _ := table.Spec(table.SpecID)
	for _, f := range activeFields(spec) {
		key, err := keyOf(f, fields)
		if err != nil {
			return target.Definition{}, err
		}
		key.Name = cmp.Or(stored.Partitions[f.FieldID], key.Name)
		d.PartitionKeys = append(d.PartitionKeys, key)
	}
	return d, nil
}

func codecProperty(format writers.Format) string {
	return "write." + string(format) + ".compression-codec"
}

// define makes d the table's definition. With replace it also sets the
// partitioning and the file format, which otherwise stay the table's.
func define(table *metadata.Table, d target.Definition, replace bool) error {
	table.UseSchema(icebergFields(d.Fields, spellings(table, d.Fields)))
	if err := useSortOrder(table, d); err != nil {
		return err
	}
	wanted := map[int]string{}
	if replace {
		fields, err := partitionFields(d)
		if err != nil {
			return err
		}
		table.UseSpec(fields)
		if err := table.TrimSpecs(); err != nil {
			return err
		}
		table.Properties[formatProperty] = string(d.Format)
		table.Properties[codecProperty(d.Format)] = codecName(d)
	}
	spec, _ := table.Spec(table.SpecID)
	if replace {
		for i, f := range spec.Fields() {
			if name := d.PartitionKeys[i].Name; name != schema.ColumnName(f.Name) {
				wanted[f.FieldID] = name
			}
		}
	}
	table.NamePartitions(wanted)
	if d.Comment != "" {
		table.Properties[commentProperty] = d.Comment
	}
	return writeNames(table, d)
}

func codecName(d target.Definition) string {
	if d.Format == writers.Parquet && d.Compression == writers.None {
		return "uncompressed"
	}
	return string(d.Compression)
}
