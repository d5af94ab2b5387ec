package iceberg

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/schema"
)

// primitives pairs the types that have no parameters.
var primitives = map[primitive]iceberg.Type{
	{kind: schema.Boolean}: iceberg.BooleanType{}, {kind: schema.Int}: iceberg.Int32Type{}, {kind: schema.BigInt}: iceberg.Int64Type{},
	{kind: schema.Float}: iceberg.Float32Type{}, {kind: schema.Double}: iceberg.Float64Type{}, {kind: schema.String}: iceberg.StringType{},
	{kind: schema.Binary}: iceberg.BinaryType{}, {kind: schema.Date}: iceberg.DateType{}, {kind: schema.Timestamp}: iceberg.TimestampType{},

	{schema.Timestamp, schema.TimestampTZ}: iceberg.TimestampTzType{},
	{schema.BigInt, schema.TimeOfDay}:      iceberg.TimeType{},
	{schema.Binary, schema.UUID}:           iceberg.UUIDType{},
}

type primitive struct {
	kind    schema.Kind
	variant schema.Variant
}

// nearest holds the types that Iceberg lacks, with the ones that stand in for them.
var nearest = map[schema.Kind]schema.Kind{
	schema.TinyInt: schema.Int, schema.SmallInt: schema.Int, schema.Char: schema.String, schema.Varchar: schema.String,
}

// mapTypes replaces the types that Iceberg lacks, and returns a warning for each.
func mapTypes(fields []schema.Field) (warnings []string) {
	walk(fields, nil, func(f *schema.Field, path []string) {
		if kind, ok := nearest[f.Type.Kind]; ok {
			warnings = append(warnings, fmt.Sprintf("%s: Iceberg has no %s, so the type is %s", strings.Join(path, "."), f.Type, kind))
			f.Type = schema.Type{Kind: kind}
		}
	})
	return warnings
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
	case iceberg.FixedType:
		return schema.Type{Kind: schema.Binary, Variant: schema.Fixed, Length: t.Len()}, nil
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
	for ours, theirs := range primitives {
		if theirs.Equals(foreign) {
			return schema.Type{Kind: ours.kind, Variant: ours.variant}, nil
		}
	}
	return schema.Type{}, fmt.Errorf("its column %q has the Iceberg type %s, which cannot be written", path, foreign)
}

// spellings returns, by id, the table's own names for those of the fields that it has and that are not renamed.
func spellings(table *metadata.Table, fields []schema.Field) map[int]string {
	if table.Schema() == nil {
		return nil
	}
	current, _ := fieldsOf(table.Schema().Fields(), "", nil) // A table that cannot be described is not written.
	names, spelled := map[int]string{}, map[int]string{}
	walk(current, nil, func(f *schema.Field, _ []string) { names[f.ID] = f.Name })
	walk(fields, nil, func(f *schema.Field, _ []string) {
		if field, ok := table.Schema().FindFieldByID(f.ID); ok && names[f.ID] == f.Name {
			spelled[f.ID] = field.Name
		}
	})
	return spelled
}

// icebergFields is the reverse of fieldsOf.
func icebergFields(fields []schema.Field, spelled map[int]string) []iceberg.NestedField {
	converted := make([]iceberg.NestedField, len(fields))
	for i, f := range fields {
		converted[i] = iceberg.NestedField{
			ID: f.ID, Name: cmp.Or(spelled[f.ID], f.Name), Required: f.Required, Doc: f.Comment, Type: icebergType(f.Type, spelled),
		}
	}
	return converted
}

func icebergType(t schema.Type, spelled map[int]string) iceberg.Type {
	if t.Variant == schema.Fixed {
		return iceberg.FixedTypeOf(t.Length)
	}
	parts := icebergFields(t.Fields, spelled)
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
		return primitives[primitive{t.Kind, t.Variant}]
	}
}

// typeName is a type's name in a message. Hive's would pass a uuid off as a string.
func typeName(t schema.Type) string { return cmp.Or(string(t.Variant), t.String()) }
