package readback

import (
	"encoding/binary"
	"testing"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/athenaload/athenaload/writers"
)

// handPage is a page of int32 values, with levels of the given widths.
type handPage struct {
	repetitions, definitions []byte
	values                   []int32
}

// handFile builds the files of writers that are too old to run: one row group, with the same pages in each leaf.
func handFile(rows int64, definitionBits int, elements []format.SchemaElement, pages ...handPage) []byte {
	data, protocol := []byte("PAR1"), new(thrift.CompactProtocol)
	group := format.RowGroup{NumRows: rows}
	for _, e := range elements {
		if !e.Type.Valid {
			continue
		}
		chunk := format.ColumnMetaData{Type: format.Int32, DataPageOffset: int64(len(data))}
		for _, page := range pages {
			var body []byte
			for i, levels := range [][]byte{page.repetitions, page.definitions} {
				runs := must((&rle.Encoding{BitWidth: []int{1, definitionBits}[i]}).EncodeLevels(nil, levels))
				body = append(binary.LittleEndian.AppendUint32(body, uint32(len(runs))), runs...)
			}
			body = must(binary.Append(body, binary.LittleEndian, page.values))
			header := format.PageHeader{UncompressedPageSize: int32(len(body)), CompressedPageSize: int32(len(body)), DataPageHeader: thrift.New(
				format.DataPageHeader{NumValues: int32(len(page.definitions)), DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE})}
			data = append(append(data, must(thrift.Marshal(protocol, &header))...), body...)
			chunk.NumValues += int64(len(page.definitions))
		}
		chunk.TotalCompressedSize = int64(len(data)) - chunk.DataPageOffset
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: chunk})
	}
	root := []format.SchemaElement{{Name: "root", NumChildren: thrift.New(int32(1))}}
	footer := must(thrift.Marshal(protocol, &format.FileMetaData{Schema: append(root, elements...), NumRows: rows, RowGroups: []format.RowGroup{group}}))
	return append(binary.LittleEndian.AppendUint32(append(data, footer...), uint32(len(footer))), "PAR1"...)
}

func TestOlderListsAndMaps(t *testing.T) {
	leaf := func(name string, repetition format.FieldRepetitionType) format.SchemaElement {
		return format.SchemaElement{Name: name, RepetitionType: thrift.New(repetition), Type: thrift.New(format.Int32)}
	}
	repeated := func(name string, children int32) format.SchemaElement {
		return format.SchemaElement{Name: name, RepetitionType: thrift.New(format.Repeated), NumChildren: thrift.New(children)}
	}
	outer := func(kind deprecated.ConvertedType) format.SchemaElement {
		return format.SchemaElement{Name: "c", RepetitionType: thrift.New(format.Optional), NumChildren: thrift.New(int32(1)), ConvertedType: thrift.New(kind)}
	}
	list, x, y := outer(deprecated.List), leaf("x", format.Required), leaf("y", format.Required)
	// The first row goes on in the second page.
	pages := []handPage{{[]byte{0}, []byte{2}, []int32{1}}, {[]byte{1, 0, 0}, []byte{2, 1, 0}, []int32{2}}}
	for _, c := range []struct {
		table, first string
		elements     []format.SchemaElement
	}{
		{"array<int>", `[1,2]`, []format.SchemaElement{list, leaf("array", format.Repeated)}},
		{"array<int>", `[1,2]`, []format.SchemaElement{list, repeated("bag", 1), x}},
		{"array<struct<x:int>>", `[{"x":1},{"x":2}]`, []format.SchemaElement{list, repeated("array", 1), x}},
		{"array<struct<x:int>>", `[{"x":1},{"x":2}]`, []format.SchemaElement{list, repeated("c_tuple", 1), x}},
		{"array<struct<x:int,y:int>>", `[{"x":1,"y":1},{"x":2,"y":2}]`, []format.SchemaElement{list, repeated("element", 2), x, y}},
		{"map<int,int>", `{"1":1,"2":2}`, []format.SchemaElement{outer(deprecated.MapKeyValue), repeated("map", 2), x, y}},
	} {
		options, hollow := Options{Format: writers.Parquet, Fields: declared("c " + c.table)}, c.first[:1]+c.first[len(c.first)-1:]
		wantRows(t, handFile(3, 2, c.elements, pages...), options, `{"c":`+c.first+`}`, `{"c":`+hollow+`}`, `{}`)
		for _, rows := range []int64{2, 4} {
			if _, err := readRows(handFile(rows, 2, c.elements, pages...), options); err == nil {
				t.Errorf("%s: three rows passed for %d", c.table, rows)
			}
		}
	}
	bare := handFile(2, 1, []format.SchemaElement{leaf("c", format.Repeated)}, handPage{[]byte{0, 1, 0}, []byte{1, 1, 0}, []int32{1, 2}})
	wantRows(t, bare, Options{Format: writers.Parquet, Fields: declared("c array<int>")}, `{"c":[1,2]}`, `{"c":[]}`)
}
