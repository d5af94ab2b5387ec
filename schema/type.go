// Package schema describes the columns of a table: their types, the syntax
// that declares them, and the rules that turn JSON keys into column names.
package schema

import (
	"slices"
	"strconv"
	"strings"
)

// Kind is a type without its parameters, named as Hive names it.
type Kind string

// The kinds that a column can have.
const (
	Boolean   Kind = "boolean"
	TinyInt   Kind = "tinyint"
	SmallInt  Kind = "smallint"
	Int       Kind = "int"
	BigInt    Kind = "bigint"
	Float     Kind = "float"
	Double    Kind = "double"
	Decimal   Kind = "decimal"
	String    Kind = "string"
	Char      Kind = "char"
	Varchar   Kind = "varchar"
	Binary    Kind = "binary"
	Date      Kind = "date"
	Timestamp Kind = "timestamp"
	Array     Kind = "array"
	Map       Kind = "map"
	Struct    Kind = "struct"
)

// Type is the type of a column, or of a part of one.
type Type struct {
	Kind Kind `json:"kind"`
	// Length is the most characters that a char or varchar holds.
	Length int `json:"length,omitempty"`
	// Precision and Scale are a decimal's digits, in all and after the point.
	Precision int `json:"precision,omitempty"`
	Scale     int `json:"scale,omitempty"`
	// Fields holds a struct's fields, an array's element, or a map's key and value.
	Fields []Field `json:"fields,omitempty"`
	// Variant is set for a column that another engine gave an Iceberg type which Hive lacks.
	Variant Variant `json:"variant,omitempty"`
}

// Variant is an Iceberg type whose values are held as those of a [Kind].
type Variant string

// The variants. None can be declared.
const (
	// TimestampTZ is a Timestamp that is marked as being in UTC.
	TimestampTZ Variant = "timestamptz"
	// TimeOfDay is a BigInt that counts the microseconds since midnight.
	TimeOfDay Variant = "time"
	// UUID is a Binary of 16 bytes, and Fixed one of Length bytes.
	UUID  Variant = "uuid"
	Fixed Variant = "fixed"
)

// Origin says who chose a field's type. Only a declared type converts or cuts a value.
type Origin string

// The origins. The zero value is that of a field whose table did not record one.
const (
	// Declared is a type that a user, or another tool, gave.
	Declared Origin = "declared"
	Inferred Origin = "inferred"
	// Placeholder is an inferred type that no value has decided: a string that
	// has held only null, or a map that has held only {}.
	Placeholder Origin = "placeholder"
)

// Field is a column, or a named part of a nested type.
type Field struct {
	Name    string `json:"name"`
	Type    Type   `json:"type"`
	Comment string `json:"comment,omitempty"`
	// Keys lists the JSON keys whose values go here. A field without Keys
	// takes every key that [ColumnName] turns into Name.
	Keys []string `json:"keys,omitempty"`
	// ID is the Iceberg field id, and zero in a Hive table.
	ID int `json:"id,omitempty"`
	// Required makes a null or missing value a bad record.
	Required bool `json:"required,omitempty"`
	// Origin is set by a load, which takes every field that it is given as declared.
	Origin Origin `json:"origin,omitempty"`
}

// ArrayOf returns the type array<element>.
func ArrayOf(element Type) Type {
	return Type{Kind: Array, Fields: []Field{{Name: "element", Type: element}}}
}

// MapOf returns the type map<key,value>.
func MapOf(key, value Type) Type {
	return Type{Kind: Map, Fields: []Field{{Name: "key", Type: key}, {Name: "value", Type: value}}}
}

// StructOf returns the struct type with the given fields.
func StructOf(fields ...Field) Type {
	return Type{Kind: Struct, Fields: fields}
}

// Nested reports whether t is an array, a map or a struct.
func (t Type) Nested() bool {
	return t.Kind == Array || t.Kind == Map || t.Kind == Struct
}

// Textual reports whether t is string, char or varchar.
func (t Type) Textual() bool {
	return t.Kind == String || t.Kind == Char || t.Kind == Varchar
}

// Clone returns a copy of t that shares no memory with it.
func (t Type) Clone() Type {
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Type = t.Fields[i].Type.Clone()
		t.Fields[i].Keys = slices.Clone(t.Fields[i].Keys)
	}
	return t
}

// String returns t as Glue stores it: lower case, without spaces or backticks.
func (t Type) String() string {
	var text strings.Builder
	t.write(&text, func(f Field) (string, string) { return f.Name, "" })
	return text.String()
}

// write prints t; decorate gives a struct field's name and what follows its type.
func (t Type) write(text *strings.Builder, decorate func(Field) (name, suffix string)) {
	if t.Variant == TimeOfDay || t.Variant == UUID {
		t.Kind = String // Glue has neither, and Iceberg's own writers call them so there.
	}
	text.WriteString(string(t.Kind))
	switch {
	case t.Kind == Char || t.Kind == Varchar:
		text.WriteString("(" + strconv.Itoa(t.Length) + ")")
	case t.Kind == Decimal:
		text.WriteString("(" + strconv.Itoa(t.Precision) + "," + strconv.Itoa(t.Scale) + ")")
	case t.Nested():
		text.WriteByte('<')
		for i, f := range t.Fields {
			if i > 0 {
				text.WriteByte(',')
			}
			var name, suffix string
			if t.Kind == Struct {
				name, suffix = decorate(f)
				text.WriteString(name + ":")
			}
			f.Type.write(text, decorate)
			text.WriteString(suffix)
		}
		text.WriteByte('>')
	}
}
