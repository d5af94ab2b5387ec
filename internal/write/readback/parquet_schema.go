package readback

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/athenaload/athenaload/schema"
)

// levels tells how a Parquet column's levels describe a part.
type levels struct {
	// An entry starts a slot of the part if its repetition level is at most repeat and its
	// definition level at least slot. The slot has a value if that level is at least value.
	repeat, slot, value byte
}

// parquetLeaf is the form of a column's stored values.
type parquetLeaf struct {
	part     *part
	physical format.Type
	// width is the size of a value, or zero for booleans and byte arrays.
	width    int
	unsigned bool
	// unit is that of a time or timestamp.
	unit time.Duration
}

// parquetSchema turns the footer's list of elements into parts.
type parquetSchema struct {
	elements []format.SchemaElement
	leaves   []parquetLeaf
	metadata map[string]string
}

func (s *parquetSchema) next() *format.SchemaElement {
	if len(s.elements) == 0 {
		damaged("its schema ends early")
	}
	e := &s.elements[0]
	s.elements = s.elements[1:]
	return e
}

// field reads the next field of a group whose values have the given levels.
func (s *parquetSchema) field(parent levels, depth int) *part {
	e := s.next()
	at := levels{parent.repeat, parent.value, parent.value}
	switch e.RepetitionType.V {
	case format.Optional:
		at.value++
	case format.Repeated:
		// Outside a list or a map, this is an array that is never null.
		p := &part{name: e.Name, id: int(e.FieldID), typ: schema.Type{Kind: schema.Array}, column: len(s.leaves), levels: at}
		p.children = []*part{s.describe(e, at.inside(), depth+1)}
		return p
	default:
	}
	return s.describe(e, at, depth)
}

// inside returns the levels of the entries of a list.
func (l levels) inside() levels { return levels{l.repeat + 1, l.value + 1, l.value + 1} }

func (s *parquetSchema) describe(e *format.SchemaElement, at levels, depth int) *part {
	if depth > deepest || at.value > deepest {
		fail(fmt.Errorf("the file's columns are nested more than %d deep", deepest))
	}
	p := &part{name: e.Name, id: int(e.FieldID), column: len(s.leaves), levels: at}
	if e.NumChildren.V <= 0 {
		s.describeLeaf(e, p)
		return p
	}
	logical := logicalType(e)
	_, isList := logical.(*format.ListType)
	_, isMap := logical.(*format.MapType)
	wraps := e.NumChildren.V == 1 && len(s.elements) > 0 && s.elements[0].RepetitionType.V == format.Repeated
	switch {
	case isMap && wraps && s.elements[0].NumChildren.V == 2:
		s.next()
		p.typ.Kind, p.children = schema.Map, []*part{s.field(at.inside(), depth+1), s.field(at.inside(), depth+1)}
	case (isList || isMap) && wraps:
		p.typ.Kind, p.children = schema.Array, []*part{s.element(e.Name, at.inside(), depth+1)}
	default:
		p.typ.Kind = schema.Struct
		for range e.NumChildren.V {
			p.children = append(p.children, s.field(at, depth+1))
		}
	}
	return p
}

// element reads the repeated field of a list. It is the element itself in the
// older forms, which the format's rules tell apart by shape and by name.
func (s *parquetSchema) element(list string, at levels, depth int) *part {
	e := s.next()
	if e.NumChildren.V != 1 || e.Name == "array" || e.Name == list+"_tuple" || s.elements[0].RepetitionType.V == format.Repeated {
		return s.describe(e, at, depth)
	}
	return s.field(at, depth)
}

var (
	millis = format.TimeUnit{Value: new(format.MilliSeconds)}
	micros = format.TimeUnit{Value: new(format.MicroSeconds)}

	convertedTypes = map[deprecated.ConvertedType]format.LogicalTypeValue{
		deprecated.UTF8: new(format.StringType), deprecated.Enum: new(format.EnumType), deprecated.Json: new(format.JsonType),
		deprecated.Bson: new(format.BsonType), deprecated.List: new(format.ListType), deprecated.Date: new(format.DateType),
		deprecated.Map: new(format.MapType), deprecated.MapKeyValue: new(format.MapType),
		deprecated.TimeMillis: &format.TimeType{Unit: millis}, deprecated.TimestampMillis: &format.TimestampType{Unit: millis},
		deprecated.TimeMicros: &format.TimeType{Unit: micros}, deprecated.TimestampMicros: &format.TimestampType{Unit: micros},
		deprecated.Int8: &format.IntType{BitWidth: 8, IsSigned: true}, deprecated.Uint8: &format.IntType{BitWidth: 8},
		deprecated.Int16: &format.IntType{BitWidth: 16, IsSigned: true}, deprecated.Uint16: &format.IntType{BitWidth: 16},
		deprecated.Uint32: &format.IntType{BitWidth: 32}, deprecated.Uint64: &format.IntType{BitWidth: 64},
	}
)

// logicalType returns an element's annotation, in the newer of its two forms, or nil.
func logicalType(e *format.SchemaElement) format.LogicalTypeValue {
	switch {
	case e.LogicalType.Value != nil || !e.ConvertedType.Valid:
		return e.LogicalType.Value
	case e.ConvertedType.V == deprecated.Decimal:
		return &format.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
	}
	return convertedTypes[e.ConvertedType.V]
}

var physicalTypes = map[format.Type]struct {
	kind  schema.Kind
	width int
}{
	format.Boolean: {schema.Boolean, 0}, format.Int32: {schema.Int, 4}, format.Int64: {schema.BigInt, 8},
	format.Int96: {schema.Timestamp, 12}, format.Float: {schema.Float, 4}, format.Double: {schema.Double, 8},
	format.ByteArray: {schema.Binary, 0}, format.FixedLenByteArray: {schema.Binary, 0},
}

var utcNames = []string{"", "UTC", "GMT", "Z", "Etc/UTC", "Etc/GMT", "Universal", "Etc/Universal", "UCT", "Zulu", "+00:00"}

func (s *parquetSchema) describeLeaf(e *format.SchemaElement, p *part) {
	physical, known := physicalTypes[e.Type.V]
	if !known || !e.Type.Valid {
		damaged("its column %q has no type", e.Name)
	}
	leaf := parquetLeaf{part: p, physical: e.Type.V, width: physical.width}
	p.typ.Kind = physical.kind
	if leaf.physical == format.FixedLenByteArray {
		leaf.width, p.typ.Variant, p.typ.Length = int(e.TypeLength.V), schema.Fixed, int(e.TypeLength.V)
		if leaf.width <= 0 {
			damaged("its column %q has no length", e.Name)
		}
	}
	if logical := logicalType(e); logical != nil {
		p.typ = leaf.annotated(logical)
		if p.typ.Kind == "" {
			p.unknown = fmt.Sprintf("%s (%s)", leaf.physical, logical)
		}
	}
	if zone := s.metadata["writer.time.zone"]; leaf.physical == format.Int96 && !slices.Contains(utcNames, zone) {
		p.typ, p.unknown = schema.Type{}, fmt.Sprintf("a timestamp that some readers shift to the time zone %q and others do not", zone)
	}
	if e.ConvertedType.Valid && e.ConvertedType.V == deprecated.Interval {
		p.typ, p.unknown = schema.Type{}, "an interval"
	}
	p.julian = s.julian(leaf.physical)
	s.leaves = append(s.leaves, leaf)
}

// julian reports whether Spark or Hive says that it wrote the file in the older calendar.
func (s *parquetSchema) julian(physical format.Type) bool {
	key := "org.apache.spark.legacyDateTime"
	if physical == format.Int96 {
		key = "org.apache.spark.legacyINT96"
	}
	_, legacy := s.metadata[key]
	return legacy || strings.HasPrefix(s.metadata["org.apache.spark.version"], "2.") || s.metadata["writer.date.proleptic"] == "false"
}

// annotated returns the type of the leaf's values, which has no Kind if no table has it.
func (l *parquetLeaf) annotated(logical format.LogicalTypeValue) schema.Type {
	integer, text := l.physical == format.Int32 || l.physical == format.Int64, l.physical == format.ByteArray
	var t schema.Type
	var allowed bool
	switch logical := logical.(type) {
	case *format.StringType, *format.EnumType, *format.JsonType:
		t.Kind, allowed = schema.String, text
	case *format.BsonType:
		t.Kind, allowed = schema.Binary, text
	case *format.UUIDType:
		t.Kind, t.Variant, allowed = schema.Binary, schema.UUID, l.width == 16
	case *format.DateType:
		t.Kind, allowed = schema.Date, l.physical == format.Int32
	case *format.TimeType:
		t.Kind, t.Variant, l.unit, allowed = schema.BigInt, schema.TimeOfDay, logical.Unit.Value.Duration(), integer
	case *format.TimestampType:
		t.Kind, l.unit, allowed = schema.Timestamp, logical.Unit.Value.Duration(), l.physical == format.Int64
	case *format.DecimalType:
		t = schema.Type{Kind: schema.Decimal, Precision: int(logical.Precision), Scale: int(logical.Scale)}
		allowed = (integer || text || l.physical == format.FixedLenByteArray) && t.Scale >= 0 && t.Scale <= 2*mostDigits
	case *format.IntType:
		size := int(logical.BitWidth)
		if !logical.IsSigned {
			size, l.unsigned = min(2*size, 64), true
		}
		t.Kind, allowed = map[int]schema.Kind{8: schema.TinyInt, 16: schema.SmallInt, 32: schema.Int, 64: schema.BigInt}[size], integer
		if l.unsigned && logical.BitWidth == 64 {
			t = schema.Type{Kind: schema.Decimal, Precision: 20}
		}
	}
	if !allowed {
		return schema.Type{}
	}
	return t
}
