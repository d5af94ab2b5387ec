package iceberg

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// Table properties and snapshot summary entries.
const (
	// ownerProperty names a table that has no catalog to do so.
	ownerProperty   = "athenaload.table"
	formatProperty  = "write.format.default"
	commentProperty = "comment"
	loadIDEntry     = "athenaload.load-id"
	labelEntry      = "athenaload.label"
)

// primitives pairs the types that both sides have, decimal aside.
var primitives = map[schema.Kind]iceberg.Type{
	schema.Boolean: iceberg.BooleanType{}, schema.Int: iceberg.Int32Type{}, schema.BigInt: iceberg.Int64Type{},
	schema.Float: iceberg.Float32Type{}, schema.Double: iceberg.Float64Type{}, schema.String: iceberg.StringType{},
	schema.Binary: iceberg.BinaryType{}, schema.Date: iceberg.DateType{}, schema.Timestamp: iceberg.TimestampType{},
}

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

// fieldsOf gives a struct's fields the names that a load would. A name that
// needs no change has the first claim, and one that loses takes a number.
func fieldsOf(foreign []iceberg.NestedField, parent string, keys map[int][]string) ([]schema.Field, error) {
	taken := map[string]bool{}
	for _, f := range foreign {
		if f.Name == schema.ColumnName(f.Name) {
			taken[f.Name] = true
		}
	}
	fields := make([]schema.Field, len(foreign))
	for i, f := range foreign {
		field := schema.Field{Name: schema.ColumnName(f.Name), ID: f.ID, Required: f.Required, Comment: f.Doc, Keys: keys[f.ID]}
		if stem := field.Name; stem != f.Name {
			for n := 2; taken[field.Name]; n++ {
				field.Name = stem + "_" + strconv.Itoa(n)
			}
			taken[field.Name] = true
			if field.Name != stem && field.Keys == nil {
				field.Keys = []string{f.Name}
			}
		}
		var err error
		if field.Type, err = typeOf(f.Type, parent+f.Name, keys); err != nil {
			return nil, err
		}
		fields[i] = field
	}
	return fields, nil
}

func typeOf(foreign iceberg.Type, path string, keys map[int][]string) (schema.Type, error) {
	switch t := foreign.(type) {
	case iceberg.DecimalType:
		return schema.Type{Kind: schema.Decimal, Precision: t.Precision(), Scale: t.Scale()}, nil
	case *iceberg.StructType:
		fields, err := fieldsOf(t.Fields(), path+".", keys)
		return schema.Type{Kind: schema.Struct, Fields: fields}, err
	case *iceberg.ListType:
		fields, err := fieldsOf(t.Fields(), path+".", keys)
		return schema.Type{Kind: schema.Array, Fields: fields}, err
	case *iceberg.MapType:
		if _, nested := t.KeyType.(iceberg.NestedType); nested {
			return schema.Type{}, fmt.Errorf("its column %q is a map with keys of type %s, which JSON cannot express", path, t.KeyType.Type())
		}
		fields, err := fieldsOf(t.Fields(), path+".", keys)
		if err == nil {
			fields[0].Required = false // A key is never null, and a definition does not say so.
		}
		return schema.Type{Kind: schema.Map, Fields: fields}, err
	}
	for kind, primitive := range primitives {
		if primitive.Equals(foreign) {
			return schema.Type{Kind: kind}, nil
		}
	}
	return schema.Type{}, fmt.Errorf("its column %q has the Iceberg type %s, which cannot be written", path, foreign)
}

// icebergFields is the reverse of fieldsOf. A field that the table has keeps its spelling.
func icebergFields(fields []schema.Field, table *metadata.Table) []iceberg.NestedField {
	converted := make([]iceberg.NestedField, len(fields))
	for i, f := range fields {
		field, known := table.Field(f.ID)
		if !known {
			field.Name = f.Name
		}
		field.ID, field.Required, field.Doc, field.Type = f.ID, f.Required, f.Comment, icebergType(f.Type, table)
		converted[i] = field
	}
	return converted
}

func icebergType(t schema.Type, table *metadata.Table) iceberg.Type {
	parts := icebergFields(t.Fields, table)
	switch t.Kind {
	case schema.Decimal:
		return iceberg.DecimalTypeOf(t.Precision, t.Scale)
	case schema.Struct:
		return &iceberg.StructType{FieldList: parts}
	case schema.Array:
		return &iceberg.ListType{ElementID: parts[0].ID, Element: parts[0].Type, ElementRequired: parts[0].Required}
	case schema.Map:
		return &iceberg.MapType{
			KeyID: parts[0].ID, KeyType: parts[0].Type,
			ValueID: parts[1].ID, ValueType: parts[1].Type, ValueRequired: parts[1].Required,
		}
	default:
		return primitives[t.Kind]
	}
}

// walk visits the fields at every depth, each with the path that ends in it.
func walk(fields []schema.Field, parent []string, visit func(f *schema.Field, path []string)) {
	for i := range fields {
		path := append(slices.Clip(parent), fields[i].Name)
		visit(&fields[i], path)
		walk(fields[i].Type.Fields, path, visit)
	}
}

// fieldAt finds a field by a path that leads only through structs.
func fieldAt(fields []schema.Field, path []string) (schema.Field, bool) {
	field := schema.Field{Type: schema.StructOf(fields...)}
	for _, name := range path {
		i := indexOfName(field.Type.Fields, name)
		if i < 0 || field.Type.Kind != schema.Struct {
			return schema.Field{}, false
		}
		field = field.Type.Fields[i]
	}
	return field, len(path) > 0
}

func indexOfName(fields []schema.Field, name string) int {
	return slices.IndexFunc(fields, func(f schema.Field) bool { return f.Name == name })
}

func cloneFields(fields []schema.Field) []schema.Field {
	return schema.StructOf(fields...).Clone().Fields
}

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
		if err != nil || !transform.CanTransform(icebergType(source.Type, &metadata.Table{})) {
			return nil, fmt.Errorf("partition key %q: Iceberg cannot take %s of %q, which is %s; change --partition-by, or the type with --column",
				key.Name, text, path, source.Type)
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

// define makes d the table's definition. With replace it also sets the
// partitioning and the file format, which otherwise stay the table's.
func define(table *metadata.Table, d target.Definition, replace bool) error {
	table.UseSchema(icebergFields(d.Fields, table))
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
		table.Unsort()
		table.Properties[formatProperty] = string(d.Format)
		table.Properties[codecProperty(d.Format)] = codecName(d)
	}
	spec, _ := table.Spec(table.SpecID)
	if replace {
		for i, f := range spec.Fields() {
			wanted[f.FieldID] = d.PartitionKeys[i].Name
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
