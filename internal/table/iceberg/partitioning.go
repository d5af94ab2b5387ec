package iceberg

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

// activeFields leaves out the fields that were dropped from a version 1 spec, whose value is always null.
func activeFields(spec iceberg.PartitionSpec) []iceberg.PartitionField {
	return slices.DeleteFunc(metadata.SpecFields(spec), func(f iceberg.PartitionField) bool {
		return f.Transform.Equals(iceberg.VoidTransform{})
	})
}

func keyOf(f iceberg.PartitionField, fields []schema.Field) (partition.Key, error) {
	key := partition.Key{Name: schema.ColumnName(f.Name)}
	switch t := f.Transform.(type) {
	case iceberg.BucketTransform:
		key.Transform, key.Width = partition.Bucket, t.NumBuckets
	case iceberg.TruncateTransform:
		key.Transform, key.Width = partition.Truncate, t.Width
	case iceberg.IdentityTransform, iceberg.YearTransform, iceberg.MonthTransform, iceberg.DayTransform, iceberg.HourTransform:
		key.Transform = partition.Transform(t.String())
	default:
		return key, fmt.Errorf("its partition field %q has the transform %s, which cannot be written", f.Name, f.Transform)
	}
	walk(fields, nil, func(source *schema.Field, path []string) {
		if source.ID == f.SourceID() {
			key.Source, key.Type = path, keyType(key.Transform, source.Type)
		}
	})
	if key.Source == nil {
		return key, fmt.Errorf("its partition field %q comes from a column that was dropped", f.Name)
	}
	return key, nil
}

// typeKeys gives the partition keys the types that follow from their sources'.
func typeKeys(d target.Definition) {
	for i, key := range d.PartitionKeys {
		if source, ok := fieldAt(d.Fields, key.Source); ok {
			d.PartitionKeys[i].Type = keyType(key.Transform, source.Type)
		}
	}
}

func keyType(transform partition.Transform, source schema.Type) schema.Type {
	switch {
	case transform.Temporal():
		return schema.Type{Kind: schema.String}
	case transform == partition.Bucket:
		return schema.Type{Kind: schema.Int}
	}
	return source
}

// partitionFields is the reverse of keyOf. The fields have no ids yet.
func partitionFields(d target.Definition) ([]iceberg.PartitionField, error) {
	var fields []iceberg.PartitionField
	for _, key := range d.PartitionKeys {
		path := strings.Join(key.Source, ".")
		source, ok := fieldAt(d.Fields, key.Source)
		if !ok || source.Type.Nested() {
			return nil, fmt.Errorf("partition key %q: %q is not a column, or a struct's field, of a primitive type", key.Name, path)
		}
		text := string(key.Transform)
		if key.Transform == partition.Bucket || key.Transform == partition.Truncate {
			text += "[" + strconv.Itoa(key.Width) + "]"
		}
		transform, err := iceberg.ParseTransform(text)
		if err != nil || !transform.CanTransform(icebergType(source.Type, nil)) {
			return nil, fmt.Errorf("partition key %q: Iceberg cannot take %s of %q, which is %s; change --partition-by, or the type with --column",
				key.Name, text, path, typeName(source.Type))
		}
		field := iceberg.PartitionField{SourceIDs: []int{source.ID}, Name: key.Name, Transform: transform}
		for i, earlier := range fields {
			if metadata.SameTransform(earlier, field) ||
				earlier.SourceID() == source.ID && key.Transform.Temporal() && d.PartitionKeys[i].Transform.Temporal() {
				return nil, fmt.Errorf("partition keys %q and %q: Iceberg takes one such key of %q, and prunes coarser ranges by it; keep only the finer in --partition-by",
					earlier.Name, key.Name, path)
			}
		}
		fields = append(fields, field)
	}
	return fields, nil
}
