package readback

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/schema"
)

var errEncrypted = errors.New("the file is encrypted, and cannot be read")

type parquetFile struct {
	source *source
	footer format.FileMetaData
	leaves []parquetLeaf
	rows   []int64
	// nodes has an entry for each column that is asked for, and chunks one for each leaf that is read.
	nodes  []*parquetNode
	chunks []*parquetChunk
}

// parquetNode fills the vector of one field. It is nil for a field that the file lacks.
type parquetNode struct {
	*match
	// chunk has the levels that describe the field, and a leaf's values.
	chunk    *parquetChunk
	children []*parquetNode
}

func openParquet(s *source) (decoder, *part) {
	const endSize = 8
	end := s.bytes(extent{s.size - endSize, endSize})
	switch string(end[4:]) {
	case "PAR1":
	case "PARE":
		fail(errEncrypted)
	default:
		damaged("it does not end as a Parquet file does")
	}
	f, length := &parquetFile{source: s}, int64(binary.LittleEndian.Uint32(end))
	footer := new(thrift.CompactProtocol).NewReaderFromBytes(bytes.Clone(s.bytes(extent{s.size - endSize - length, length})))
	if err := thrift.NewDecoder(footer).Decode(&f.footer); err != nil {
		damaged("its footer: %v", err)
	}
	if f.footer.EncryptionAlgorithm.Value != nil {
		fail(errEncrypted)
	}
	described := parquetSchema{elements: f.footer.Schema, metadata: map[string]string{}}
	for _, entry := range f.footer.KeyValueMetadata {
		described.metadata[entry.Key] = entry.Value
	}
	root := &part{typ: schema.Type{Kind: schema.Struct}}
	for range described.next().NumChildren.V {
		root.children = append(root.children, described.field(levels{}, 1))
	}
	if len(described.elements) > 0 {
		damaged("its schema goes on after the last column")
	}
	f.leaves = described.leaves
	for _, group := range f.footer.RowGroups {
		if len(group.Columns) != len(f.leaves) {
			damaged("a row group has %d of %d columns", len(group.Columns), len(f.leaves))
		}
		f.rows = append(f.rows, group.NumRows)
	}
	checkRows(f.rows, f.footer.NumRows)
	return f, root
}

// checkRows compares the counts of a file's groups with that of its footer.
func checkRows(groups []int64, total int64) {
	left := total
	for _, rows := range groups {
		if rows < 0 || rows > left {
			damaged("it holds more than the %d rows that its footer counts", total)
		}
		left -= rows
	}
	if left != 0 {
		damaged("it holds %d rows, but its footer counts %d", total-left, total)
	}
}

func (f *parquetFile) groupRows() []int64 { return f.rows }

func (f *parquetFile) newNode(m *match) *parquetNode {
	if m.part == nil {
		return nil
	}
	n := &parquetNode{match: m}
	for _, child := range m.children {
		node := f.newNode(child)
		if node != nil && n.chunk == nil {
			n.chunk = node.chunk
		}
		n.children = append(n.children, node)
	}
	if n.chunk == nil {
		// A struct with none of the table's fields still needs one column, to tell where it is null.
		n.chunk = &parquetChunk{parquetLeaf: f.leaves[m.part.column], levelsOnly: m.misfit || m.field.Type.Nested()}
		f.chunks = append(f.chunks, n.chunk)
	}
	return n
}

func (f *parquetFile) start(group int, root *match, everything bool) {
	if f.nodes == nil {
		for _, m := range root.children {
			f.nodes = append(f.nodes, f.newNode(m))
		}
	}
	sections := make([]*section, len(f.chunks))
	first, end := int64(math.MaxInt64), int64(0)
	for i, c := range f.chunks {
		stored := &f.footer.RowGroups[group].Columns[c.part.column]
		if stored.FilePath != "" {
			fail(fmt.Errorf("the file keeps its column %q in another file", c.part.path))
		}
		c.start(&stored.MetaData)
		f.source.check(c.section.unread)
		sections[i], first, end = &c.section, min(first, c.section.unread.offset), max(end, c.section.unread.end())
	}
	if everything && first < end {
		f.source.readAhead(extent{first, end - first})
	}
	f.source.prepare(sections)
}

func (f *parquetFile) step(rows int) int {
	for _, c := range f.chunks {
		rows = c.rowsInPage(rows)
	}
	for ; rows > 1; rows /= 2 {
		size := 0
		for _, c := range f.chunks {
			size += c.weigh(rows)
		}
		if size <= stepBytes {
			break
		}
	}
	return rows
}

func (f *parquetFile) read(batch *column.Batch, rows int) {
	for i, n := range f.nodes {
		n.readLeaves(&batch.Columns[i], rows)
		n.shape(&batch.Columns[i], batch.Rows, rows)
	}
}

func (f *parquetFile) finish() {
	for _, c := range f.chunks {
		if c.entriesLeft != 0 || c.at != c.entries {
			damaged("its column %q has more values than rows", c.part.path)
		}
	}
}

func (n *parquetNode) readLeaves(v *column.Vector, rows int) {
	if n == nil {
		return
	}
	ownsChunk := true
	for i, child := range n.children {
		child.readLeaves(&v.Children[i], rows)
		ownsChunk = ownsChunk && child == nil
	}
	if ownsChunk {
		n.chunk.read(v, rows)
	}
}

// shape adds slots to a vector and its children, from the levels that were just read.
// The vector has first slots so far, and its parent says how many these must make.
func (n *parquetNode) shape(v *column.Vector, first, slots int) {
	if n == nil {
		return
	}
	c, at, firstChild := n.chunk, n.part.levels, v.ChildSlots()
	var found int
	switch leaf := c.part.levels; {
	case at == leaf && c.full:
		found = c.taken
		markAll(v, first, found)
	case at == leaf && len(c.definitions) == slots && (at.slot == 0 || allAtLeast(c.definitions, at.slot)):
		found = slots
		markEqual(v, first, c.definitions, at.value)
	case c.full && leaf.repeat == 0:
		found = c.taken
		markAll(v, first, found)
	default:
		found = n.markSlots(v, first)
	}
	if found != slots {
		damaged("its column %q has %d values where %d belong", c.part.path, found, slots)
	}
	if n.misfit && v.Count > 0 {
		n.refuseMisfit()
	}
	for i, child := range n.children {
		child.shape(&v.Children[i], firstChild, v.ChildSlots()-firstChild)
	}
}

func allAtLeast(levels []byte, least byte) bool {
	for _, level := range levels {
		if level < least {
			return false
		}
	}
	return true
}

// markSlots is shape for any levels, and returns the number of slots.
func (n *parquetNode) markSlots(v *column.Vector, first int) int {
	c, at := n.chunk, n.part.levels
	reach(v, first+len(c.definitions))
	list := v.Layout == column.List && !n.misfit
	slot, count, valid, end, open := first, 0, v.Valid, uint32(v.ChildSlots()), false
	for i, definition := range c.definitions {
		var repetition byte
		if len(c.repetitions) > 0 {
			repetition = c.repetitions[i]
		}
		switch {
		case repetition <= at.repeat && definition >= at.value:
			valid[slot>>6] |= 1 << (slot & 63)
			slot, count, open = slot+1, count+1, definition > at.value
			if list {
				if open {
					end++
				}
				v.Ends = append(v.Ends, end)
			}
		case repetition <= at.repeat:
			open = false
			if definition >= at.slot {
				slot++
			}
		case list && repetition == at.repeat+1:
			if !open || definition <= at.value {
				damaged("its column %q continues a list that has not begun", c.part.path)
			}
			end++
			v.Ends[len(v.Ends)-1] = end
		}
	}
	v.Count, v.Valid = v.Count+count, valid[:(slot+63)>>6]
	return slot - first
}
