package parquet

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/athenaload/athenaload/internal/write/datafile"
)

const magic = "PAR1"

// Java's reader ignores the bounds of text unless the writer's name has this form.
const createdBy = "athenaload version 1.0.0"

// chunkMetadataBytes is a guess, to size buffers.
const chunkMetadataBytes = 128

// farthestOffset is past the end of any file, so no real offset takes more bytes to write.
const farthestOffset = 1 << 47

type file struct {
	encoder *encoder
	w       io.Writer
	err     error // set once the file can take no more
	size    int64
	rows    int64
	groups  []groupEntry
	totals  []columnTotal // for Iceberg
	// records has one for each group, unless the file cannot grow.
	records []groupRecord
}

type columnTotal struct {
	nulls  int64
	bounds bounds
}

func (e *encoder) NewFile(w io.Writer) datafile.File {
	f := &file{encoder: e, w: w}
	if e.iceberg {
		f.totals = make([]columnTotal, len(e.leaves))
	}
	return f
}

func (f *file) write(p []byte) {
	if f.err == nil {
		_, f.err = f.w.Write(p)
		f.size += int64(len(p))
	}
}

func (f *file) start() {
	if f.size == 0 {
		f.write([]byte(magic))
	}
}

func (f *file) Append(group datafile.Group) error {
	g, ok := group.(*rowGroup)
	if !ok || g.encoder != f.encoder {
		return errors.New("the row group is another encoder's, or is already in a file")
	}
	defer g.release()
	if g.rows == 0 {
		return f.err
	}
	f.start()
	entry := f.encoder.describeGroup(g, f.size)
	entry.encoded = slices.Clone(entry.encoded) // without the spare room, as it is kept until Close
	f.record(g, entry)
	entry.chunkStarts = nil
	f.groups = append(f.groups, entry)
	for i := range g.chunks {
		c := &g.chunks[i]
		if f.err == nil {
			f.err = c.dictionary.writeTo(f.w)
		}
		if f.err == nil {
			f.err = c.data.writeTo(f.w)
		}
		if f.totals != nil {
			f.totals[i].nulls += int64(c.nulls)
			f.totals[i].bounds.merge(&c.bounds)
		}
	}
	f.size, f.rows = f.size+g.size, f.rows+int64(g.rows)
	return f.err
}

// describeGroup encodes the RowGroup of a group that starts at that offset.
func (e *encoder) describeGroup(g *rowGroup, start int64) groupEntry {
	var entry groupEntry
	m := compact{bytes: make([]byte, 0, chunkMetadataBytes*len(g.chunks))}
	e.beginGroup(&m)
	offset, uncompressedSize := start, int64(0)
	for i := range g.chunks {
		c := &g.chunks[i]
		entry.chunkStarts = append(entry.chunkStarts, len(m.bytes))
		e.beginChunk(&m, e.leaves[i], c, offset)
		if e.paging.indexed {
			entry.indexes = append(entry.indexes, pageIndexes{
				at:     len(m.bytes),
				column: section{encoded: encodeColumnIndex(e.leaves[i], c.pages)},
				offset: section{encoded: encodeOffsetIndex(c.pages, offset+c.dictionary.size())},
			})
		}
		m.end()
		offset, uncompressedSize = offset+c.size(), uncompressedSize+c.uncompressedSize
	}
	entry.chunkStarts = append(entry.chunkStarts, len(m.bytes))
	e.endGroup(&m, g.rows, start, g.size, uncompressedSize)
	entry.encoded = m.bytes
	return entry
}

// beginGroup encodes a RowGroup as far as its first ColumnChunk.
func (e *encoder) beginGroup(m *compact) {
	m.beginElement()
	m.list(1, compactStruct, len(e.leaves)) // columns
}

// endGroup encodes what follows a RowGroup's last ColumnChunk.
func (e *encoder) endGroup(m *compact, rows int, start, size, uncompressedSize int64) {
	m.int64(2, uncompressedSize) // total_byte_size
	m.int64(3, int64(rows))      // num_rows
	describeSorting(m, e.sorting)
	m.int64(5, start) // file_offset
	m.int64(6, size)  // total_compressed_size
	m.end()
}

// beginChunk encodes a ColumnChunk as far as the places of its page indexes.
func (e *encoder) beginChunk(m *compact, l *leaf, c *chunk, offset int64) {
	m.beginElement()
	m.int64(2, 0)    // file_offset, which is deprecated
	m.beginStruct(3) // meta_data
	e.describeChunk(m, l, c, offset)
	m.end()
}

// describeChunk encodes the fields of a ColumnMetaData.
func (e *encoder) describeChunk(m *compact, l *leaf, c *chunk, offset int64) {
	m.int32(1, int(l.physical))
	encodings := []format.Encoding{format.Plain, format.RLE, format.RLEDictionary}
	if c.indexedPages == 0 {
		encodings = encodings[:2]
	}
	m.list(2, compactInt32, len(encodings))
	for _, encoding := range encodings {
		m.number(int64(encoding))
	}
	m.list(3, compactBinary, len(l.names)) // path_in_schema
	for _, name := range l.names {
		m.text(name)
	}
	m.int32(4, int(e.compression))
	m.int64(5, int64(c.entries))           // num_values
	m.int64(6, c.uncompressedSize)         // total_uncompressed_size
	m.int64(7, c.size())                   // total_compressed_size
	m.int64(9, offset+c.dictionary.size()) // data_page_offset
	if c.indexedPages > 0 {
		m.int64(11, offset) // dictionary_page_offset
	}
	describeStatistics(m, l, c)
	if c.indexedPages > 0 {
		// From encoding_stats a reader learns whether the dictionary has every value, and so can rule the chunk out.
		m.list(13, compactStruct, 2+min(c.plainPages, 1))
		describePages(m, format.DictionaryPage, format.Plain, 1)
		describePages(m, format.DataPage, format.RLEDictionary, c.indexedPages)
		if c.plainPages > 0 {
			describePages(m, format.DataPage, format.Plain, c.plainPages)
		}
	}
}

func describeStatistics(m *compact, l *leaf, c *chunk) {
	m.beginStruct(12)
	defer m.end()
	m.int64(3, int64(c.nulls)) // null_count
	var room [32]byte
	lower, upper := c.bounds.statistics(l, room[:0])
	if upper == nil {
		return
	}
	m.binary(5, upper) // max_value
	m.binary(6, lower) // min_value
	if l.physical == format.ByteArray {
		m.bool(7, c.bounds.upperExact) // is_max_value_exact
		m.bool(8, c.bounds.lowerExact) // is_min_value_exact
	}
}

func describePages(m *compact, kind format.PageType, encoding format.Encoding, count int) {
	m.beginElement()
	m.int32(1, int(kind))
	m.int32(2, int(encoding))
	m.int32(3, count)
	m.end()
}

func (f *file) Close() (datafile.Stats, error) {
	f.start()
	f.writePageIndexes()
	f.writeFooter()
	if f.err != nil {
		return datafile.Stats{}, f.err
	}
	stats := datafile.Stats{Rows: f.rows, Bytes: f.size}
	for i := range f.totals {
		if l, total := f.encoder.leaves[i], &f.totals[i]; l.repWidth == 0 {
			lower, upper := total.bounds.iceberg(l)
			stats.Columns = append(stats.Columns,
				datafile.ColumnStats{ID: l.id, Nulls: total.nulls, NaNs: total.bounds.nans, Lower: lower, Upper: upper})
		}
	}
	f.groups, f.totals, f.records, f.err = nil, nil, nil, errors.New("the Parquet file is closed")
	return stats, nil
}

// Overhead implements datafile.Encoder.
func (e *encoder) Overhead() int64 {
	const magicsAndCounts, columnOrder = 64, 3
	return int64(magicsAndCounts + len(e.footerStart) + len(createdBy) + columnOrder*len(e.leaves))
}

// writeFooter writes the FileMetaData, its length and the closing magic.
func (f *file) writeFooter() {
	const schemaField = 2
	start := f.size
	f.write(f.encoder.footerStart)
	m := compact{bytes: make([]byte, 0, 64+3*len(f.encoder.leaves))}
	m.beginElement()
	m.last = schemaField
	m.int64(3, f.rows)                      // num_rows
	m.list(4, compactStruct, len(f.groups)) // row_groups
	f.write(m.bytes)
	for _, g := range f.groups {
		f.writeEntry(g)
	}
	m.bytes = m.bytes[:0]
	m.binary(6, []byte(createdBy))
	m.list(7, compactStruct, len(f.encoder.leaves)) // column_orders
	for range f.encoder.leaves {
		m.beginElement()
		m.beginStruct(1) // TYPE_ORDER
		m.end()
		m.end()
	}
	m.end()
	length := f.size + int64(len(m.bytes)) - start
	if f.err == nil && length > math.MaxInt32 {
		f.err = errors.New("the Parquet footer would pass 2 GiB: set --max-file-size to write smaller files")
	}
	f.write(append(binary.LittleEndian.AppendUint32(m.bytes, uint32(length)), magic...))
}
