package readback

import (
	"fmt"
	"iter"
	"strconv"

	"github.com/scritchley/orc/proto"
	"google.golang.org/protobuf/encoding/protowire"
	protobuf "google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/schema"
)

// What is newer than the proto package.
const (
	timestampInstant proto.Type_Kind = 18

	footerEncryption = 10
	footerCalendar   = 11
	typeAttribute    = 7
	attributeKey     = 1
	attributeValue   = 2

	julianCalendar = 1

	javaWriter   = 0
	prestoWriter = 2
	trinoWriter  = 4
)

var orcCodecs = map[proto.CompressionKind]decompressor{
	proto.CompressionKind_NONE: nil, proto.CompressionKind_ZLIB: unpackDeflate, proto.CompressionKind_SNAPPY: unpackSnappy,
	proto.CompressionKind_LZO: unpackLZO, proto.CompressionKind_LZ4: unpackLZ4, proto.CompressionKind_ZSTD: unpackZstd,
}

var orcKinds = map[proto.Type_Kind]schema.Kind{
	proto.Type_BOOLEAN: schema.Boolean, proto.Type_BYTE: schema.TinyInt, proto.Type_SHORT: schema.SmallInt, proto.Type_INT: schema.Int,
	proto.Type_LONG: schema.BigInt, proto.Type_FLOAT: schema.Float, proto.Type_DOUBLE: schema.Double, proto.Type_DECIMAL: schema.Decimal,
	proto.Type_STRING: schema.String, proto.Type_CHAR: schema.Char, proto.Type_VARCHAR: schema.Varchar, proto.Type_BINARY: schema.Binary,
	proto.Type_DATE: schema.Date, proto.Type_TIMESTAMP: schema.Timestamp, timestampInstant: schema.Timestamp,
	proto.Type_LIST: schema.Array, proto.Type_MAP: schema.Map, proto.Type_STRUCT: schema.Struct,
}

type orcFile struct {
	source *source
	footer proto.Footer
	blocks orcBlocks
	julian bool
	rows   []int64
	// described counts the types that have a part.
	described int
	root      *orcColumn
	// columns lists root and all below it.
	columns []*orcColumn
}

func openORC(s *source) (decoder, *part) {
	length := int64(s.bytes(extent{s.size - 1, 1})[0])
	end := s.size - 1 - length
	var script proto.PostScript
	if protobuf.Unmarshal(s.bytes(extent{end, length}), protoadapt.MessageV2Of(&script)) != nil || script.GetMagic() != "ORC" {
		damaged("it does not end as an ORC file does")
	}
	unpack, known := orcCodecs[script.GetCompression()]
	if !known {
		fail(fmt.Errorf("the file is compressed in an unknown way (%d)", script.GetCompression()))
	}
	f := &orcFile{source: s, blocks: orcBlocks{unpack: unpack, size: int(min(script.GetCompressionBlockSize(), largestBlock))}}
	if f.blocks.size == 0 {
		f.blocks.size = usualBlock
	}
	f.readMessage(extent{end - int64(script.GetFooterLength()), int64(script.GetFooterLength())}, &f.footer)
	f.julian = f.footer.GetWriter() == javaWriter
	for number, value := range wireFields(f.footer.XXX_unrecognized) {
		switch number {
		case footerEncryption:
			fail(errEncrypted)
		case footerCalendar:
			f.julian = value[0] == julianCalendar
		default:
		}
	}
	for _, stripe := range f.footer.Stripes {
		f.rows = append(f.rows, int64(stripe.GetNumberOfRows()))
	}
	checkRows(f.rows, int64(f.footer.GetNumberOfRows()))
	root := f.describe("", 0, 0)
	if root.typ.Kind != schema.Struct {
		fail(fmt.Errorf("the file's rows are %s, and not columns", root.typ.Kind))
	}
	return f, root
}

func (f *orcFile) readMessage(e extent, into protoadapt.MessageV1) {
	s := orcStream{blocks: &f.blocks, section: section{data: f.source.bytes(e)}}
	var data []byte
	for s.more() {
		data, s.data = append(data, s.data...), nil
	}
	if err := protobuf.Unmarshal(data, protoadapt.MessageV2Of(into)); err != nil {
		damaged("a footer: %v", err)
	}
}

// wireFields yields the fields of a protocol buffer: the bytes of each, without a length.
func wireFields(data []byte) iter.Seq2[protowire.Number, []byte] {
	return func(yield func(protowire.Number, []byte) bool) {
		for len(data) > 0 {
			number, kind, size := protowire.ConsumeTag(data)
			cut(&data, size)
			value := cut(&data, protowire.ConsumeFieldValue(number, kind, data))
			if kind == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			if !yield(number, value) {
				return
			}
		}
	}
}

func attributesOf(t *proto.Type) map[string]string {
	attributes := map[string]string{}
	for number, attribute := range wireFields(t.XXX_unrecognized) {
		if number == typeAttribute {
			pair := map[protowire.Number]string{}
			for number, text := range wireFields(attribute) {
				pair[number] = string(text)
			}
			attributes[pair[attributeKey]] = pair[attributeValue]
		}
	}
	return attributes
}

func (f *orcFile) describe(name string, id, depth int) *part {
	// Types are numbered in the order of this walk, which rules out a cycle.
	if id != f.described || id >= len(f.footer.Types) {
		damaged("its types do not form a tree")
	}
	if depth > deepest {
		fail(fmt.Errorf("the file's columns are nested more than %d deep", deepest))
	}
	f.described++
	t := f.footer.Types[id]
	p := &part{name: name, column: id, julian: f.julian, typ: orcType(t)}
	if text, ok := attributesOf(t)["iceberg.id"]; ok {
		p.id = sound(strconv.Atoi(text))
	}
	names := map[schema.Kind][]string{schema.Struct: t.FieldNames, schema.Array: {"element"}, schema.Map: {"key", "value"}}[p.typ.Kind]
	if p.typ.Kind == "" {
		p.unknown, names = t.GetKind().String(), make([]string, len(t.Subtypes))
	}
	if len(names) != len(t.Subtypes) {
		damaged("its type %s has %d parts", t.GetKind(), len(t.Subtypes))
	}
	for i, child := range t.Subtypes {
		p.children = append(p.children, f.describe(names[i], int(child), depth+1))
	}
	return p
}

func orcType(stored *proto.Type) schema.Type {
	t, attributes := schema.Type{Kind: orcKinds[stored.GetKind()]}, attributesOf(stored)
	switch {
	case t.Kind == schema.Char || t.Kind == schema.Varchar:
		t.Length = int(stored.GetMaximumLength())
	case t.Kind == schema.Decimal && stored.GetPrecision() == 0:
		t.Precision, t.Scale = mostDigits, 18 // The first decimals had neither.
	case t.Kind == schema.Decimal:
		t.Precision, t.Scale = int(stored.GetPrecision()), int(stored.GetScale())
		if t.Scale > mostDigits {
			damaged("it has a decimal with %d places", t.Scale)
		}
	case stored.GetKind() == timestampInstant:
		t.Variant = schema.TimestampTZ
	case t.Kind == schema.BigInt && attributes["iceberg.long-type"] == "TIME":
		t.Variant = schema.TimeOfDay
	case t.Kind == schema.BigInt && attributes["iceberg.long-type"] != "" && attributes["iceberg.long-type"] != "LONG":
		return schema.Type{}
	case t.Kind == schema.Binary && attributes["iceberg.binary-type"] == "UUID":
		t.Variant = schema.UUID
	case t.Kind == schema.Binary && attributes["iceberg.binary-type"] == "FIXED":
		t.Variant, t.Length = schema.Fixed, sound(strconv.Atoi(attributes["iceberg.length"]))
	}
	return t
}

func (f *orcFile) groupRows() []int64 { return f.rows }

func (f *orcFile) newColumn(m *match) *orcColumn {
	if m.part == nil {
		return nil
	}
	writer := f.footer.GetWriter()
	c := &orcColumn{match: m, trino: writer == trinoWriter || writer == prestoWriter}
	f.columns = append(f.columns, c)
	for _, child := range m.children {
		c.children = append(c.children, f.newColumn(child))
	}
	return c
}

func (f *orcFile) start(group int, root *match, everything bool) {
	if f.root == nil {
		f.root = f.newColumn(root)
	}
	stripe := f.footer.Stripes[group]
	offset := int64(stripe.GetOffset())
	end := offset + int64(stripe.GetIndexLength()+stripe.GetDataLength())
	if everything {
		f.source.readAhead(extent{offset, end - offset + int64(stripe.GetFooterLength())})
	}
	var footer proto.StripeFooter
	f.readMessage(extent{end, int64(stripe.GetFooterLength())}, &footer)
	type key struct {
		column int
		kind   proto.Stream_Kind
	}
	extents := map[key]extent{}
	for _, stream := range footer.Streams {
		e := extent{offset, int64(stream.GetLength())}
		f.source.check(e)
		extents[key{int(stream.GetColumn()), stream.GetKind()}], offset = e, e.end()
	}
	if offset != end {
		damaged("the streams of a stripe do not fill it")
	}
	var sections []*section
	for _, c := range f.columns {
		c.start(footer.Columns[c.part.column], footer.GetWriterTimezone(), func(s *orcStream, kind proto.Stream_Kind) {
			*s = orcStream{blocks: &f.blocks, section: section{unread: extents[key{c.part.column, kind}]}, buffer: s.buffer}
			if s.section.left() > 0 {
				sections = append(sections, &s.section)
			}
		})
	}
	f.source.prepare(sections)
	for _, c := range f.columns {
		c.readDictionary(int(footer.Columns[c.part.column].GetDictionarySize()))
	}
}

func (f *orcFile) step(rows int) int {
	for rows > 1 && f.root.weigh(rows) > stepBytes {
		rows /= 2
	}
	return rows
}

func (f *orcFile) read(batch *column.Batch, rows int) {
	if f.root.countValues(rows) != rows {
		damaged("it has a row that is null")
	}
	f.root.present.skip(rows)
	for i, c := range f.root.children {
		c.read(&batch.Columns[i], batch.Rows, rows)
	}
}

func (f *orcFile) finish() {
	for _, c := range f.columns {
		if len(c.numbers.ahead) > 0 || c.numbers.more() || c.data.more() {
			damaged("its column %q has more values than rows", c.part.path)
		}
	}
}
