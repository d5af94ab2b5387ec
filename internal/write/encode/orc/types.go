package orc

import (
	"fmt"
	"strconv"

	"github.com/scritchley/orc/proto"
	protobuf "google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"

	"github.com/athenaload/athenaload/schema"
)

// prolepticGregorian is a calendar, which is newer than the proto package.
const prolepticGregorian = 2

// timestampInstant is the kind of a timestamp in UTC, which is also newer than the proto package.
const timestampInstant proto.Type_Kind = 18

// writerID names no registered implementation, so that readers apply none of
// their workarounds for the faults of those.
const writerID = 'a'<<8 | 'l'

var typeKinds = map[schema.Kind]proto.Type_Kind{
	schema.Boolean:   proto.Type_BOOLEAN,
	schema.TinyInt:   proto.Type_BYTE,
	schema.SmallInt:  proto.Type_SHORT,
	schema.Int:       proto.Type_INT,
	schema.BigInt:    proto.Type_LONG,
	schema.Float:     proto.Type_FLOAT,
	schema.Double:    proto.Type_DOUBLE,
	schema.Decimal:   proto.Type_DECIMAL,
	schema.String:    proto.Type_STRING,
	schema.Char:      proto.Type_CHAR,
	schema.Varchar:   proto.Type_VARCHAR,
	schema.Binary:    proto.Type_BINARY,
	schema.Date:      proto.Type_DATE,
	schema.Timestamp: proto.Type_TIMESTAMP,
	schema.Array:     proto.Type_LIST,
	schema.Map:       proto.Type_MAP,
	schema.Struct:    proto.Type_STRUCT,
}

// node is one column of the type tree. Node 0 is the struct of a whole row.
type node struct {
	schema.Field
	kind     proto.Type_Kind
	children []int
	// parent is the id of the node above, and place this one's index among its children.
	parent, place int
	// repeated is true inside an array or a map.
	repeated bool
}

func flatten(fields []schema.Field) ([]node, error) {
	var nodes []node
	var add func(n node) error
	add = func(n node) error {
		var known bool
		if n.kind, known = typeKinds[n.Type.Kind]; !known {
			return fmt.Errorf("column %q: ORC has no type %q", n.Name, n.Type.Kind)
		}
		id := len(nodes)
		nodes = append(nodes, n)
		for place, f := range n.Type.Fields {
			f.Required = f.Required || n.kind == proto.Type_MAP && place == 0
			nodes[id].children = append(nodes[id].children, len(nodes))
			if err := add(node{Field: f, parent: id, place: place, repeated: n.repeated || n.kind != proto.Type_STRUCT}); err != nil {
				return err
			}
		}
		return nil
	}
	err := add(node{Field: schema.Field{Type: schema.StructOf(fields...)}})
	return nodes, err
}

// sharedFooter encodes the footer's fields that depend on the schema alone.
// Protocol buffers merge when joined, so each file appends its own fields to these.
func sharedFooter(nodes []node, iceberg bool) ([]byte, error) {
	footer := &proto.Footer{HeaderLength: new(uint64(len(magic))), Writer: new(uint32(writerID))}
	// Without this, Java readers take dates before 1582 to be Julian and shift them.
	footer.XXX_unrecognized = message{}.unsigned(footerCalendar, prolepticGregorian)
	for id := range nodes {
		t := nodes[id].describe()
		if iceberg && id > 0 {
			t.XXX_unrecognized = nodes[id].icebergAttributes()
		}
		footer.Types = append(footer.Types, t)
	}
	return marshal(nil, footer)
}

func (n *node) describe() *proto.Type {
	t := &proto.Type{Kind: &n.kind}
	for place, child := range n.children {
		t.Subtypes = append(t.Subtypes, uint32(child))
		if n.kind == proto.Type_STRUCT {
			t.FieldNames = append(t.FieldNames, n.Type.Fields[place].Name)
		}
	}
	switch n.kind {
	case proto.Type_TIMESTAMP:
		// Stripes are written in UTC, so the two kinds differ only in name.
		if n.Type.Variant == schema.TimestampTZ {
			t.Kind = new(timestampInstant)
		}
	case proto.Type_CHAR, proto.Type_VARCHAR:
		t.MaximumLength = new(uint32(n.Type.Length))
	case proto.Type_DECIMAL:
		t.Precision, t.Scale = new(uint32(n.Type.Precision)), new(uint32(n.Type.Scale))
	default:
	}
	return t
}

func (n *node) icebergAttributes() []byte {
	var attributes message
	add := func(key, value string) {
		attributes = attributes.bytes(typeAttribute, message{}.bytes(attributeKey, []byte(key)).bytes(attributeValue, []byte(value)))
	}
	add("iceberg.id", strconv.Itoa(n.ID))
	add("iceberg.required", strconv.FormatBool(n.Required))
	switch {
	case n.Type.Variant == schema.TimeOfDay:
		add("iceberg.long-type", "TIME")
	case n.Type.Variant == schema.UUID:
		add("iceberg.binary-type", "UUID")
	case n.Type.Variant == schema.Fixed:
		add("iceberg.binary-type", "FIXED")
		add("iceberg.length", strconv.Itoa(n.Type.Length))
	case n.kind == proto.Type_LONG:
		add("iceberg.long-type", "LONG")
	case n.kind == proto.Type_BINARY:
		add("iceberg.binary-type", "BINARY")
	}
	return attributes
}

func marshal(dst []byte, m protoadapt.MessageV1) ([]byte, error) {
	dst, err := protobuf.MarshalOptions{}.MarshalAppend(dst, protoadapt.MessageV2Of(m))
	if err != nil {
		return nil, fmt.Errorf("encoding ORC metadata: %w", err)
	}
	return dst, nil
}
