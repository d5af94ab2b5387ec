package orc

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"io"
	"math"
	"math/big"

	"github.com/anchore/go-lzo"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	judge "github.com/scritchley/orc"
	"github.com/scritchley/orc/proto"
	protobuf "google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
)

// This file reads one row group of one column by seeking to it, as engines do
// under a filter. It shares no code with the writer, and panics on a broken file.

// cell is one slot of a column. A list's word is its length, and a decimal's text its unscaled value.
type cell struct {
	null bool
	word int64
	text string
}

type parsedFile struct {
	content    []byte
	postscript proto.PostScript
	footer     proto.Footer
	metadata   proto.Metadata
}

func unmarshal(data []byte, m protoadapt.MessageV1) {
	must(0, protobuf.Unmarshal(data, protoadapt.MessageV2Of(m)))
}

func parse(content []byte) *parsedFile {
	f := &parsedFile{content: content}
	rest := content[:len(content)-1]
	last := func(n uint64) (tail []byte) {
		rest, tail = rest[:len(rest)-int(n)], rest[len(rest)-int(n):]
		return tail
	}
	unmarshal(last(uint64(content[len(rest)])), &f.postscript)
	unmarshal(f.inflate(last(f.postscript.GetFooterLength())), &f.footer)
	unmarshal(f.inflate(last(f.postscript.GetMetadataLength())), &f.metadata)
	if uint64(len(rest)) != f.footer.GetContentLength() || !bytes.HasPrefix(rest, []byte("ORC")) {
		panic("the content's length or magic is wrong")
	}
	return f
}

var zstdReader = must(zstd.NewReader(nil))

func (f *parsedFile) inflate(stored []byte) (all []byte) {
	if f.postscript.GetCompression() == proto.CompressionKind_NONE {
		return stored
	}
	for len(stored) > 0 {
		header := int(stored[0]) | int(stored[1])<<8 | int(stored[2])<<16
		chunk := stored[3 : 3+header>>1]
		stored = stored[3+len(chunk):]
		switch kind := f.postscript.GetCompression(); {
		case header&1 == 1:
		case kind == proto.CompressionKind_SNAPPY:
			chunk = must(snappy.DecodeStrict(nil, chunk))
		case kind == proto.CompressionKind_ZLIB:
			chunk = must(io.ReadAll(flate.NewReader(bytes.NewReader(chunk))))
		case kind == proto.CompressionKind_ZSTD:
			var frame zstd.Header
			if must(0, frame.Decode(chunk)); !frame.HasFCS {
				panic("Trino needs a zstd frame to state its content's size")
			}
			chunk = must(zstdReader.DecodeAll(chunk, nil))
		default:
			out := make([]byte, f.postscript.GetCompressionBlockSize())
			chunk = out[:must(lzo.Decompress(chunk, out))]
		}
		if uint64(len(chunk)) > f.postscript.GetCompressionBlockSize() {
			panic("a chunk is longer than the postscript allows")
		}
		all = append(all, chunk...)
	}
	return all
}

type parsedColumn struct {
	file      *parsedFile
	typ       *proto.Type
	encoding  *proto.ColumnEncoding
	streams   map[proto.Stream_Kind][]byte
	index     proto.RowIndex
	positions []uint64
}

func (f *parsedFile) columns(stripe int) []parsedColumn {
	info := f.footer.Stripes[stripe]
	rest := f.content[info.GetOffset():]
	var footer proto.StripeFooter
	unmarshal(f.inflate(rest[info.GetIndexLength()+info.GetDataLength():][:info.GetFooterLength()]), &footer)
	columns := make([]parsedColumn, len(f.footer.Types))
	for id := range columns {
		columns[id] = parsedColumn{file: f, typ: f.footer.Types[id], encoding: footer.Columns[id], streams: map[proto.Stream_Kind][]byte{}}
	}
	for _, s := range footer.Streams {
		columns[s.GetColumn()].streams[s.GetKind()], rest = rest[:s.GetLength()], rest[s.GetLength():]
	}
	for id := range columns {
		unmarshal(f.inflate(columns[id].streams[proto.Stream_ROW_INDEX]), &columns[id].index)
	}
	return columns
}

func (c *parsedColumn) position() (next uint64) {
	next, c.positions = c.positions[0], c.positions[1:]
	return next
}

func (c *parsedColumn) seek(kind proto.Stream_Kind) *bytes.Reader {
	stored := c.streams[kind][c.position():]
	if c.file.postscript.GetCompression() == proto.CompressionKind_NONE {
		return bytes.NewReader(stored)
	}
	if len(stored) == 0 && len(c.streams[kind]) > 0 {
		panic("a position lies past the last chunk")
	}
	return bytes.NewReader(c.file.inflate(stored)[c.position():])
}

// skipped returns a function that gives the values after the first skip.
func skipped[T any](next func() bool, value func() T, skip uint64) func() T {
	read := func() T {
		if !next() {
			panic("a stream ends early")
		}
		return value()
	}
	for range skip {
		read()
	}
	return read
}

func (c *parsedColumn) booleans(kind proto.Stream_Kind) func() bool {
	r := judge.NewBooleanReader(c.seek(kind))
	return skipped(r.Next, r.Bool, 8*c.position()+c.position())
}

func (c *parsedColumn) integers(kind proto.Stream_Kind, signed bool) func() int64 {
	r := judge.NewRunLengthIntegerReaderV2(c.seek(kind), signed, false)
	return skipped(r.Next, r.Int, c.position())
}

func take(r io.Reader, n int64) []byte {
	b := make([]byte, n)
	must(io.ReadFull(r, b))
	return b
}

func (c *parsedColumn) rowGroup(group, slots int) []cell {
	c.positions = c.index.Entry[group].Positions
	present := func() bool { return true }
	if _, ok := c.streams[proto.Stream_PRESENT]; ok {
		present = c.booleans(proto.Stream_PRESENT)
	}
	value := c.values()
	if len(c.positions) > 0 {
		panic("an index entry has too many positions")
	}
	cells := make([]cell, slots)
	for i := range cells {
		if cells[i].null = !present(); !cells[i].null {
			cells[i] = value()
		}
	}
	return cells
}

func (c *parsedColumn) values() func() cell {
	words := func(next func() int64) func() cell { return func() cell { return cell{word: next()} } }
	switch c.typ.GetKind() {
	case proto.Type_STRUCT:
		return func() cell { return cell{} }
	case proto.Type_LIST, proto.Type_MAP:
		return words(c.integers(proto.Stream_LENGTH, false))
	case proto.Type_BOOLEAN:
		next := c.booleans(proto.Stream_DATA)
		return words(func() int64 { return map[bool]int64{true: 1}[next()] })
	case proto.Type_BYTE:
		r := judge.NewRunLengthByteReader(c.seek(proto.Stream_DATA))
		return words(skipped(r.Next, func() int64 { return int64(int8(r.Byte())) }, c.position()))
	case proto.Type_SHORT, proto.Type_INT, proto.Type_LONG, proto.Type_DATE:
		return words(c.integers(proto.Stream_DATA, true))
	case proto.Type_FLOAT:
		r := c.seek(proto.Stream_DATA)
		return words(func() int64 {
			return int64(math.Float64bits(float64(math.Float32frombits(binary.LittleEndian.Uint32(take(r, 4))))))
		})
	case proto.Type_DOUBLE:
		r := c.seek(proto.Stream_DATA)
		return words(func() int64 { return int64(binary.LittleEndian.Uint64(take(r, 8))) })
	case proto.Type_TIMESTAMP:
		return words(c.timestamps())
	case proto.Type_DECIMAL:
		return c.decimals()
	default:
		return c.texts()
	}
}

// timestamps follows Java's reader.
func (c *parsedColumn) timestamps() func() int64 {
	seconds, fractions := c.integers(proto.Stream_DATA, true), c.integers(proto.Stream_SECONDARY, false)
	return func() int64 {
		second, fraction := seconds()+judge.TimestampBaseSeconds, fractions()
		nanos := fraction >> 3
		if zeros := int(fraction & 7); zeros > 0 {
			nanos *= int64(math.Pow10(zeros + 1))
		}
		if second < 0 && nanos > 999_999 {
			second--
		}
		return second*1e6 + nanos/1e3
	}
}

func (c *parsedColumn) decimals() func() cell {
	r, scales := c.seek(proto.Stream_DATA), c.integers(proto.Stream_SECONDARY, true)
	return func() cell {
		n := new(big.Int)
		for shift, b := uint(0), byte(0x80); b >= 0x80; shift += 7 {
			b = must(r.ReadByte())
			n.Or(n, new(big.Int).Lsh(big.NewInt(int64(b&0x7f)), shift))
		}
		if n.Bit(0) == 1 {
			n.Not(n)
		}
		if scales() != int64(c.typ.GetScale()) {
			panic("a decimal's scale differs from its type's")
		}
		return cell{text: n.Rsh(n, 1).String()}
	}
}

func (c *parsedColumn) texts() func() cell {
	if c.encoding.GetKind() == proto.ColumnEncoding_DIRECT_V2 {
		r, lengths := c.seek(proto.Stream_DATA), c.integers(proto.Stream_LENGTH, false)
		return func() cell { return cell{text: string(take(r, lengths()))} }
	}
	whole := func(kind proto.Stream_Kind) *bytes.Reader { return bytes.NewReader(c.file.inflate(c.streams[kind])) }
	text, lengths := whole(proto.Stream_DICTIONARY_DATA), judge.NewRunLengthIntegerReaderV2(whole(proto.Stream_LENGTH), false, false)
	entries := make([]cell, c.encoding.GetDictionarySize())
	for i := range entries {
		entries[i].text = string(take(text, skipped(lengths.Next, lengths.Int, 0)()))
	}
	indexes := c.integers(proto.Stream_DATA, false)
	return func() cell { return entries[indexes()] }
}
