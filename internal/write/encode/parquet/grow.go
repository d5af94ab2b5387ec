package parquet

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/write/datafile"
)

// Only the footer says where a row group's chunks are. So a file can gain a column after some
// groups are written: each gets a chunk of nulls, further on in the file, and a new entry in the footer.

// maxRecordedBytes bounds what an encoder's files keep in order to grow. Past it, they cannot.
const maxRecordedBytes = 8 << 20

func (e *encoder) records() bool { return e.mayGrow && e.recorded.Load() <= maxRecordedBytes }

// groupRecord is what it takes to add leaves to a row group that is written.
type groupRecord struct {
	rows    int
	start   int64
	chunks  []chunkRecord
	parents []parentLevels
}

type chunkRecord struct {
	// entry is the ColumnChunk, as the footer has it.
	entry                  []byte
	size, uncompressedSize int64
	hasValues              bool
}

// parentLevels are the levels of a struct, an array or a map. They are also those
// of any leaf below it that is always null, and readers may go by that leaf alone.
type parentLevels struct {
	node    *node
	entries int
	encoded []byte
}

// keepParents notes the levels of the fields whose first leaf has just been written, if they can gain another.
func (w *chunkWriter) keepParents() {
	var s *step
	for depth, n := range w.leaf.path[:len(w.leaf.path)-1] {
		// The walk has ended at the first field without values.
		if s == nil || s.count > 0 {
			s = w.steps[depth]
		}
		if n.firstLeaf == w.leaf && (!n.repeated || s.count == 0 || !slices.ContainsFunc(s.vectors, hasElements)) {
			encoded := s.outline.encodeLevels(w.body[:0], n.repWidth, n.defWidth, s.outline.whole())
			w.chunk.parents = append(w.chunk.parents, parentLevels{n, s.outline.entries, slices.Clone(encoded)})
			w.body = encoded
		}
	}
}

// hasElements reports whether an array has any element, or a map any value, that is not null.
func hasElements(v *column.Vector) bool { return v.Children[len(v.Children)-1].Count > 0 }

// record keeps what Grow needs of the group that is about to be written.
func (f *file) record(g *rowGroup, entry groupEntry) {
	if !f.encoder.records() {
		f.records = nil
		return
	}
	r := groupRecord{rows: g.rows, start: f.size, chunks: make([]chunkRecord, len(g.chunks))}
	for i := range g.chunks {
		c := &g.chunks[i]
		r.chunks[i] = chunkRecord{entry.encoded[entry.chunkStarts[i]:entry.chunkStarts[i+1]], c.size(), c.uncompressedSize, c.nulls < c.entries}
		r.parents = append(r.parents, c.parents...)
	}
	f.records = append(f.records, r)
	f.encoder.recorded.Add(r.memory())
}

func (r *groupRecord) memory() int64 {
	const recordBytes = 48
	size := recordBytes * (len(r.chunks) + len(r.parents))
	for _, p := range r.parents {
		size += len(p.encoded)
	}
	return int64(size)
}

// Grow implements datafile.File.
func (f *file) Grow(to datafile.Encoder) (added int64, err error) {
	e, ok := to.(*encoder)
	if !ok || len(f.records) != len(f.groups) {
		return 0, datafile.ErrCannotGrow
	}
	sources := f.encoder.sourcesOf(e.leaves)
	// Readers share out a file's row groups by where their first chunks start, and by their sizes.
	// If that chunk came last in the file, the group could fall to no reader.
	if sources[0] != 0 {
		return 0, datafile.ErrCannotGrow
	}
	before := f.size
	f.encoder = e
	for i := range f.records {
		if err := f.growGroup(&f.records[i], sources); err != nil {
			return 0, err
		}
		entry := e.describeRecord(&f.records[i])
		added, f.groups[i] = added+entry.size()-f.groups[i].size(), entry
		e.recorded.Add(f.records[i].memory())
	}
	if f.totals != nil {
		totals := make([]columnTotal, len(sources))
		for i, source := range sources {
			totals[i].nulls = f.rows
			if source >= 0 {
				totals[i] = f.totals[source]
			}
		}
		f.totals = totals
	}
	return added + f.size - before, f.err
}

// sourcesOf returns, for each of the leaves, the index of the same one in s, or -1 if it is new.
func (s *fileSchema) sourcesOf(leaves []*leaf) []int {
	byRoute := make(map[string]int, len(s.leaves))
	for i, l := range s.leaves {
		byRoute[l.route()] = i
	}
	sources := make([]int, len(leaves))
	for i, l := range leaves {
		source, found := byRoute[l.route()]
		if !found || s.leaves[source].kind != l.kind {
			source = -1
		}
		sources[i] = source
	}
	return sources
}

// growGroup writes a chunk of nulls for each leaf that has no source, and puts the group's chunks in the leaves' order.
func (f *file) growGroup(r *groupRecord, sources []int) (err error) {
	chunks := make([]chunkRecord, len(sources))
	for i, source := range sources {
		if source >= 0 {
			chunks[i], r.chunks[source] = r.chunks[source], chunkRecord{}
		} else if chunks[i], err = f.writeNulls(r, f.encoder.leaves[i]); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(r.chunks, func(left chunkRecord) bool { return left.hasValues }) {
		return errors.New("a column that holds values would be left out of its file; this is a bug in athenaload, and nothing was committed")
	}
	r.chunks = chunks
	return nil
}

// writeNulls writes the chunk that a new leaf has in the group.
func (f *file) writeNulls(r *groupRecord, l *leaf) (chunkRecord, error) {
	rep, def, err := r.levelsAbove(l)
	if err != nil {
		return chunkRecord{}, err
	}
	out := output{pool: &f.encoder.blocks}
	defer out.release()
	pages := pageWriter{codec: f.encoder.codec, out: &out}
	pages.writeData(appendSized(appendSized(nil, rep, l.repWidth), def, l.defWidth), len(def), format.Plain)
	c := chunk{data: span{&out, 0, out.size}, plainPages: 1, entries: len(def), nulls: len(def), uncompressedSize: pages.uncompressedSize}
	var m compact
	f.encoder.beginChunk(&m, l, &c, f.size)
	m.end()
	if f.err == nil {
		f.err = c.data.writeTo(f.w)
	}
	f.size += c.size()
	return chunkRecord{entry: m.bytes, size: c.size(), uncompressedSize: c.uncompressedSize}, f.err
}

// levelsAbove returns the levels of the nearest field above the leaf that the group was written with.
func (r *groupRecord) levelsAbove(l *leaf) (rep, def []byte, err error) {
	for _, n := range slices.Backward(l.path) {
		i := slices.IndexFunc(r.parents, func(p parentLevels) bool { return p.node.route == n.route })
		if i < 0 {
			continue
		}
		p := r.parents[i]
		rep, rest, err := cutLevels(p.encoded, p.node.repWidth, p.entries)
		if err != nil {
			return nil, nil, err
		}
		def, _, err := cutLevels(rest, p.node.defWidth, p.entries)
		return rep, def, err
	}
	zeros := make([]byte, r.rows)
	return zeros, zeros, nil
}

// appendSized appends levels as a v1 page has them: after their length, and not at all if they have no bits.
func appendSized(dst, levels []byte, width int) []byte {
	if width == 0 {
		return dst
	}
	start := len(dst)
	dst = appendHybrid(append(dst, 0, 0, 0, 0), levels, width)
	setLength(dst[start:])
	return dst
}

// cutLevels decodes that many levels in the form of appendSized, and returns the data after them.
func cutLevels(data []byte, width, count int) (levels, rest []byte, err error) {
	if width == 0 {
		return make([]byte, count), data, nil
	}
	end := 4 + binary.LittleEndian.Uint32(data)
	hybrid := rle.Encoding{BitWidth: width}
	if levels, err = hybrid.DecodeLevels(nil, data[4:end]); err != nil {
		return nil, nil, err
	}
	return levels[:count], data[end:], nil
}

// describeRecord encodes the RowGroup of a record, whose chunks then share its memory.
func (e *encoder) describeRecord(r *groupRecord) groupEntry {
	var m compact
	e.beginGroup(&m)
	at := len(m.bytes)
	var size, uncompressedSize int64
	for _, c := range r.chunks {
		m.bytes = append(m.bytes, c.entry...)
		size, uncompressedSize = size+c.size, uncompressedSize+c.uncompressedSize
	}
	e.endGroup(&m, r.rows, r.start, size, uncompressedSize)
	for i := range r.chunks {
		end := at + len(r.chunks[i].entry)
		r.chunks[i].entry, at = m.bytes[at:end], end
	}
	return groupEntry{encoded: m.bytes}
}
