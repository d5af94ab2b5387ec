package readback

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/athenaload/athenaload/internal/columns/column"
)

var parquetCodecs = map[format.CompressionCodec]decompressor{
	format.Uncompressed: nil, format.Snappy: unpackSnappy, format.Gzip: unpackGzip, format.Zstd: unpackZstd, format.Brotli: unpackBrotli,
	format.LZO: inHadoopFrames(unpackLZO), format.Lz4: inHadoopFrames(unpackLZ4), format.Lz4Raw: unpackLZ4,
}

// parquetChunk reads one column of a row group, a page at a time.
type parquetChunk struct {
	parquetLeaf
	// levelsOnly is set if the values are not wanted.
	levelsOnly bool
	section    section
	unpack     decompressor
	// entriesLeft counts the entries, values and nulls alike, of the pages to come.
	entriesLeft int64
	// unpackedSize bounds the size of a page.
	unpackedSize int64
	dictionary   dictionary

	// Of the page in hand: its levels, and either its values or their indexes in the dictionary.
	pageRepetitions, pageDefinitions []byte
	values                           column.Vector
	indexes                          []int32
	indexed                          bool
	// at is the next of its entries, and valueAt the next of its values.
	entries, at, valueCount, valueAt int

	// Of the last read: the levels, the number of entries, and whether all had a value.
	repetitions, definitions []byte
	taken                    int
	full                     bool
}

func (c *parquetChunk) start(stored *format.ColumnMetaData) {
	unpack, known := parquetCodecs[stored.Codec]
	if !known {
		c.part.refuse("is compressed in an unknown way (%d)", stored.Codec)
	}
	if stored.Type != c.physical {
		damaged("its column %q changes type", c.part.path)
	}
	offset := stored.DataPageOffset
	if stored.DictionaryPageOffset > 0 && stored.DictionaryPageOffset < offset {
		offset = stored.DictionaryPageOffset
	}
	c.section = section{unread: extent{offset, stored.TotalCompressedSize}}
	c.unpack, c.entriesLeft, c.unpackedSize = unpack, stored.NumValues, stored.TotalUncompressedSize
	empty(&c.dictionary.Vector)
}

func empty(v *column.Vector) { v.Words, v.Ends, v.Bytes = v.Words[:0], v.Ends[:0], v.Bytes[:0] }

// more reports whether an entry is left, and moves to the page that has it.
func (c *parquetChunk) more() bool {
	for c.at == c.entries && c.entriesLeft > 0 {
		c.nextPage()
	}
	return c.at < c.entries
}

// span returns how many of the page's next entries come before the start
// of another row than the given number, and how many rows start in those.
func (c *parquetChunk) span(rows int) (entries, started int) {
	if c.part.levels.repeat == 0 {
		entries = min(rows, c.entries-c.at)
		return entries, entries
	}
	rest := c.pageRepetitions[c.at:]
	for started < rows && entries < len(rest) {
		// No more rows start in a stretch than it has entries.
		stretch := rest[entries:min(entries+rows-started, len(rest))]
		entries, started = entries+len(stretch), started+bytes.Count(stretch, []byte{0})
	}
	for entries < len(rest) && rest[entries] != 0 {
		entries++
	}
	return entries, started
}

// rowsInPage returns how many of the next rows start in the same page as the first.
func (c *parquetChunk) rowsInPage(rows int) int {
	if !c.more() {
		damaged("its column %q has fewer values than rows", c.part.path)
	}
	if c.part.levels.repeat > 0 && c.pageRepetitions[c.at] != 0 {
		damaged("its column %q starts in the middle of a row", c.part.path)
	}
	_, started := c.span(rows)
	return started
}

// weigh bounds the bytes that the next rows take, as far as they are in the page.
func (c *parquetChunk) weigh(rows int) int {
	entries, _ := c.span(rows)
	size, end := 8*entries, min(c.valueAt+entries, c.valueCount)
	switch {
	case c.levelsOnly || c.layout() != column.Text:
		return size
	case c.indexed:
		return size + textBytes(&c.dictionary, c.indexes[c.valueAt:end])
	}
	return size + c.values.Start(end) - c.values.Start(c.valueAt)
}

// read appends the values of the next rows to v, and keeps their levels.
func (c *parquetChunk) read(v *column.Vector, rows int) {
	c.repetitions, c.definitions, c.taken, c.full = c.repetitions[:0], c.definitions[:0], 0, true
	repeated := c.part.levels.repeat > 0
	for {
		entries, started := c.span(rows)
		definitions := c.pageDefinitions[c.at : c.at+entries]
		c.definitions = append(c.definitions, definitions...)
		if repeated {
			c.repetitions = append(c.repetitions, c.pageRepetitions[c.at:c.at+entries]...)
		}
		count := bytes.Count(definitions, []byte{c.part.levels.value})
		if !c.levelsOnly {
			c.appendValues(v, c.valueAt, c.valueAt+count)
		}
		c.at, c.valueAt, c.taken, c.full = c.at+entries, c.valueAt+count, c.taken+entries, c.full && count == entries
		rows -= started
		// The last row may go on in the next page.
		if !repeated || c.at < c.entries || !c.more() {
			return
		}
	}
}

func (c *parquetChunk) appendValues(v *column.Vector, from, to int) {
	layout := c.layout()
	switch {
	case c.indexed && layout == column.Text:
		appendTexts(v, &c.dictionary, c.indexes[from:to])
	case c.indexed && layout == column.Word:
		words, distinct := extend(&v.Words, to-from), c.dictionary.Words
		for i, index := range c.indexes[from:to] {
			words[i] = distinct[index]
		}
	case c.indexed:
		for _, index := range c.indexes[from:to] {
			v.Words = append(v.Words, c.dictionary.Words[2*int(index)], c.dictionary.Words[2*int(index)+1])
		}
	case layout == column.Text:
		shift, ends := uint32(len(v.Bytes)-c.values.Start(from)), extend(&v.Ends, to-from)
		for i, end := range c.values.Ends[from:to] {
			ends[i] = end + shift
		}
		v.Bytes = append(v.Bytes, c.values.Bytes[c.values.Start(from):c.values.Start(to)]...)
	case layout == column.Word:
		v.Words = append(v.Words, c.values.Words[from:to]...)
	default:
		v.Words = append(v.Words, c.values.Words[2*from:2*to]...)
	}
}

// pageHeader reads a header, whose length shows only by decoding it.
func (c *parquetChunk) pageHeader() *format.PageHeader {
	const longest = 256 << 20
	for want := int64(256); ; {
		data, header := c.section.peek(int(min(want, c.section.left()))), new(format.PageHeader)
		reader := new(thrift.CompactProtocol).NewReaderFromBytes(data)
		err := thrift.NewDecoder(reader).Decode(header)
		if err == nil {
			c.section.take(reader.BytesRead())
			return header
		}
		if int64(len(data)) == c.section.left() || len(data) > longest {
			damaged("a page header of its column %q: %v", c.part.path, err)
		}
		want = 4 * int64(len(data))
	}
}

func (c *parquetChunk) nextPage() {
	header := c.pageHeader()
	body, size := c.section.take(int(header.CompressedPageSize)), int(header.UncompressedPageSize)
	if header.CRC != 0 && crc32.ChecksumIEEE(body) != uint32(header.CRC) {
		damaged("a page of its column %q fails its checksum", c.part.path)
	}
	scratch := scratches.Get().(*pageScratch)
	defer scratches.Put(scratch)
	switch header.Type {
	case format.DictionaryPage:
		if !c.levelsOnly {
			c.decode(&c.dictionary.Vector, scratch, format.Plain, c.unpacked(scratch, body, size), int(header.DictionaryPageHeader.V.NumValues))
			c.dictionary.seal()
		}
	case format.DataPage:
		h := &header.DataPageHeader.V
		c.startPage(h.NumValues)
		body = c.unpacked(scratch, body, size)
		repetitions := c.cutLevels(&body, h.RepetitionLevelEncoding, c.part.levels.repeat)
		c.decodeLevels(repetitions, c.cutLevels(&body, h.DefinitionLevelEncoding, c.part.levels.value))
		c.decodeValues(scratch, h.Encoding, body)
	case format.DataPageV2:
		h := &header.DataPageHeaderV2.V
		c.startPage(h.NumValues)
		repetitions := cut(&body, int(h.RepetitionLevelsByteLength))
		definitions := cut(&body, int(h.DefinitionLevelsByteLength))
		c.decodeLevels(repetitions, definitions)
		if !h.IsCompressed.Valid || h.IsCompressed.V {
			body = c.unpacked(scratch, body, size-len(repetitions)-len(definitions))
		}
		c.decodeValues(scratch, h.Encoding, body)
	default:
	}
}

func (c *parquetChunk) startPage(entries int32) {
	if entries < 0 || int64(entries) > c.entriesLeft {
		damaged("its column %q has more values than its footer counts", c.part.path)
	}
	c.entries, c.at, c.valueAt, c.entriesLeft = int(entries), 0, 0, c.entriesLeft-int64(entries)
}

func (c *parquetChunk) unpacked(scratch *pageScratch, body []byte, size int) []byte {
	switch {
	case c.unpack == nil:
		return body
	case size == 0:
		return nil
	case size < 0 || int64(size) > max(c.unpackedSize, bufferBytes):
		damaged("a page of its column %q is larger than the column", c.part.path)
	}
	scratch.page = resize(scratch.page, size)
	if sound(c.unpack(body, scratch.page)) != size {
		damaged("a page of its column %q is shorter than it says", c.part.path)
	}
	return scratch.page
}

// cutLevels removes one kind of levels from the start of a page of the first version.
func (c *parquetChunk) cutLevels(body *[]byte, encoding format.Encoding, highest byte) []byte {
	if highest == 0 {
		return nil
	}
	if encoding != format.RLE {
		c.part.refuse("has levels in the encoding %s, which cannot be read", encoding)
	}
	return cut(body, int(binary.LittleEndian.Uint32(cut(body, 4))))
}

func (c *parquetChunk) decodeLevels(repetitions, definitions []byte) {
	at := c.part.levels
	if at.repeat > 0 {
		c.pageRepetitions = c.decodeLevelRuns(c.pageRepetitions, repetitions, at.repeat)
	}
	if at.value > 0 {
		c.pageDefinitions = c.decodeLevelRuns(c.pageDefinitions, definitions, at.value)
	} else {
		c.pageDefinitions = resize(c.pageDefinitions, c.entries) // They are only ever zero.
	}
	c.valueCount = bytes.Count(c.pageDefinitions, []byte{at.value})
}

func (c *parquetChunk) decodeLevelRuns(levels, data []byte, highest byte) []byte {
	width := bits.Len8(highest)
	levels = sound((&rle.Encoding{BitWidth: width}).DecodeLevels(levels, runsOf(data, width, c.entries)))[:c.entries]
	if len(levels) > 0 && slices.Max(levels) > highest {
		damaged("its column %q has a level that its schema lacks", c.part.path)
	}
	return levels
}

// runsOf returns the runs that hold the first count values. The library's decoders take
// no count, so they would miss a short page, and fill the memory for a damaged length.
func runsOf(data []byte, width, count int) []byte {
	const slack = 1 << 16 // Writers pad the last run.
	at := 0
	for count > 0 {
		header, size := binary.Uvarint(data[min(at, len(data)):])
		if size <= 0 || header>>1 > uint64(count+slack) {
			damaged("a page has another number of values than it says")
		}
		if length := int(header >> 1); header&1 == 0 {
			at, count = at+size+(width+7)/8, count-length
		} else {
			at, count = at+size+length*width, count-8*length
		}
		if count <= 0 && at > len(data) && (at-len(data))*8 <= -count*width && header&1 == 1 {
			// Some writers leave the padding out.
			return append(bytes.Clone(data), make([]byte, at-len(data))...)
		}
	}
	return cut(&data, at)
}
