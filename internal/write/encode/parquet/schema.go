package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/schema"
)

// The most digits that always fit in 32 and in 64 bits.
const (
	int32Digits = 9
	int64Digits = 18
)

// node is a field at any depth.
type node struct {
	index    int // among its parent's vectors
	optional bool
	repeated bool // an array or a map
	// route joins the indexes of the field and of those above it. It stays the same when the fields grow.
	route string
	// firstLeaf is the first of the leaves at or below the field.
	firstLeaf *leaf
	// The bits in the repetition and definition levels of its values or elements.
	repWidth, defWidth int
}

// leaf is a field that holds values, and so a column chunk in each row group.
type leaf struct {
	name     string
	id       int
	path     []*node // from the top-level column down to the leaf
	names    []string
	kind     schema.Kind
	variant  schema.Variant
	physical format.Type
	width    int  // bytes in a value, unless it is a boolean or text
	wide     bool // a decimal that may not fit in 64 bits
	millis   bool // a timestamp to be stored in milliseconds
	// The bits in a repetition and a definition level. A column has no levels of width zero.
	repWidth, defWidth int
}

func (l *leaf) route() string { return l.path[len(l.path)-1].route }

// fixedBytes reports whether the values are bytes of one length, which is stored only in the schema.
func (l *leaf) fixedBytes() bool { return l.variant == schema.UUID || l.variant == schema.Fixed }

// holdsBytes reports whether the values are text or binary, of any length.
func (l *leaf) holdsBytes() bool { return l.physical == format.ByteArray || l.fixedBytes() }

type fileSchema struct {
	iceberg  bool
	columns  int
	leaves   []*leaf
	elements []format.SchemaElement
	// footerStart is the footer's version and schema, which are the same in every file.
	footerStart []byte
}

// place is what a field inherits from those that hold it.
type place struct {
	path     []*node
	names    []string
	route    string
	rep, def int
}

func newFileSchema(options datafile.Options) (*fileSchema, error) {
	if len(options.Fields) == 0 {
		return nil, errors.New("a Parquet file needs at least one column")
	}
	s := &fileSchema{iceberg: options.Iceberg, columns: len(options.Fields)}
	s.elements = []format.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(s.columns))}}
	for i, f := range options.Fields {
		if err := s.add(f, i, place{}); err != nil {
			return nil, fmt.Errorf("column %s: %w", f.Name, err)
		}
	}
	start, err := thrift.Marshal(new(thrift.CompactProtocol), struct {
		Version int32                  `thrift:"1,required"`
		Schema  []format.SchemaElement `thrift:"2,required"`
	}{1, s.elements})
	if err != nil {
		return nil, fmt.Errorf("encoding the Parquet schema: %w", err)
	}
	s.footerStart = start[:len(start)-1] // The struct goes on, so its stop byte is left off.
	return s, nil
}

func (s *fileSchema) add(f schema.Field, index int, at place) error {
	n := &node{index: index, optional: !f.Required, repeated: f.Type.Kind == schema.Array || f.Type.Kind == schema.Map}
	at.route += "/" + strconv.Itoa(index)
	n.route = at.route
	at.path, at.names = append(slices.Clip(at.path), n), append(slices.Clip(at.names), f.Name)
	element := format.SchemaElement{Name: f.Name, RepetitionType: thrift.New(format.Required)}
	if n.optional {
		element.RepetitionType.Set(format.Optional)
		at.def++
	}
	if s.iceberg {
		element.FieldID = int32(f.ID)
	}
	if !f.Type.Nested() {
		return s.addLeaf(f, element, at)
	}
	children := slices.Clone(f.Type.Fields)
	if len(children) == 0 {
		return fmt.Errorf("the %s %s has no fields", f.Type.Kind, f.Name)
	}
	group := format.SchemaElement{RepetitionType: thrift.New(format.Repeated), NumChildren: thrift.New(int32(len(children)))}
	switch f.Type.Kind {
	case schema.Array:
		annotate(&element, new(format.ListType), deprecated.List)
		group.Name, children[0].Name = "list", "element"
	case schema.Map:
		annotate(&element, new(format.MapType), deprecated.Map)
		group.Name, children[0].Name, children[1].Name = "key_value", "key", "value"
		children[0].Required = true
	default:
		element.NumChildren = group.NumChildren
		s.elements = append(s.elements, element)
	}
	if n.repeated {
		element.NumChildren.Set(1)
		s.elements = append(s.elements, element, group)
		at.names, at.rep, at.def = append(at.names, group.Name), at.rep+1, at.def+1
	}
	n.repWidth, n.defWidth = bits.Len(uint(at.rep)), bits.Len(uint(at.def))
	for i, child := range children {
		if err := s.add(child, i, at); err != nil {
			return err
		}
	}
	return nil
}

func (s *fileSchema) addLeaf(f schema.Field, element format.SchemaElement, at place) error {
	if at.def > math.MaxUint8 {
		return errors.New("it is nested too deeply")
	}
	l := &leaf{
		name: strings.Join(at.names, "."), id: f.ID, path: at.path, names: at.names, kind: f.Type.Kind, variant: f.Type.Variant,
		repWidth: bits.Len(uint(at.rep)), defWidth: bits.Len(uint(at.def)),
	}
	switch l.kind {
	case schema.Boolean:
		l.physical = format.Boolean
	case schema.TinyInt:
		l.physical, l.width = format.Int32, 4
		annotate(&element, &format.IntType{BitWidth: 8, IsSigned: true}, deprecated.Int8)
	case schema.SmallInt:
		l.physical, l.width = format.Int32, 4
		annotate(&element, &format.IntType{BitWidth: 16, IsSigned: true}, deprecated.Int16)
	case schema.Int:
		l.physical, l.width = format.Int32, 4
	case schema.BigInt:
		l.physical, l.width = format.Int64, 8
		if l.variant == schema.TimeOfDay {
			annotate(&element, &format.TimeType{Unit: format.TimeUnit{Value: new(format.MicroSeconds)}}, deprecated.TimeMicros)
		}
	case schema.Float:
		l.physical, l.width = format.Float, 4
	case schema.Double:
		l.physical, l.width = format.Double, 8
	case schema.Decimal:
		s.describeDecimal(f.Type, l, &element)
	case schema.String, schema.Char, schema.Varchar:
		l.physical = format.ByteArray
		annotate(&element, new(format.StringType), deprecated.UTF8)
	case schema.Binary:
		describeBinary(f.Type, l, &element)
	case schema.Date:
		l.physical, l.width = format.Int32, 4
		annotate(&element, new(format.DateType), deprecated.Date)
	case schema.Timestamp:
		l.physical, l.width, l.millis = format.Int64, 8, !s.iceberg
		if l.millis {
			annotate(&element, &format.TimestampType{Unit: format.TimeUnit{Value: new(format.MilliSeconds)}}, deprecated.TimestampMillis)
		} else {
			micros := format.TimeUnit{Value: new(format.MicroSeconds)}
			annotate(&element, &format.TimestampType{IsAdjustedToUTC: l.variant == schema.TimestampTZ, Unit: micros}, deprecated.TimestampMicros)
		}
	default:
		return fmt.Errorf("unknown type %q", l.kind)
	}
	for _, n := range l.path {
		n.firstLeaf = cmp.Or(n.firstLeaf, l)
	}
	element.Type.Set(l.physical)
	s.elements, s.leaves = append(s.elements, element), append(s.leaves, l)
	return nil
}

func describeBinary(t schema.Type, l *leaf, element *format.SchemaElement) {
	if !l.fixedBytes() {
		l.physical = format.ByteArray
		return
	}
	l.physical, l.width = format.FixedLenByteArray, t.Length
	if l.variant == schema.UUID {
		l.width, element.LogicalType.Value = 16, new(format.UUIDType)
	}
	element.TypeLength.Set(int32(l.width))
}

// Iceberg prescribes integers for short decimals, and Hive itself reads only fixed-length bytes.
func (s *fileSchema) describeDecimal(t schema.Type, l *leaf, element *format.SchemaElement) {
	annotate(element, &format.DecimalType{Precision: int32(t.Precision), Scale: int32(t.Scale)}, deprecated.Decimal)
	element.Precision.Set(int32(t.Precision))
	element.Scale.Set(int32(t.Scale))
	switch {
	case s.iceberg && t.Precision <= int32Digits:
		l.physical, l.width = format.Int32, 4
	case s.iceberg && t.Precision <= int64Digits:
		l.physical, l.width = format.Int64, 8
	default:
		limit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Precision)), nil)
		l.physical, l.width, l.wide = format.FixedLenByteArray, limit.BitLen()/8+1, t.Precision > int64Digits
		element.TypeLength.Set(int32(l.width))
	}
}

// annotate gives an element its logical type, and the older form that some readers still go by.
func annotate(element *format.SchemaElement, logical format.LogicalTypeValue, converted deprecated.ConvertedType) {
	element.LogicalType.Value = logical
	element.ConvertedType.Set(converted)
}
