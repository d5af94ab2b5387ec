package orc

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/scritchley/orc/proto"

	"github.com/athenaload/athenaload/internal/columns/column"
)

// span is the part of one batch's vector that lies in one row group.
// All columns of a stripe have the same number of spans, in step.
type span struct {
	vector *column.Vector
	// The span covers slots firstSlot to endSlot, which hold values from to to.
	firstSlot, endSlot int
	from, to           int
}

// stripe is the plan for encoding some batches, and then the result.
type stripe struct {
	rows int
	// roots presents each batch as a struct vector.
	roots []column.Vector
	// groupEnds holds, for each row group, the number of spans up to its end.
	groupEnds []int
	order     []int

	columns               []encodedColumn
	footer                extent
	indexBytes, dataBytes int
	// blocks is the memory behind every extent.
	blocks []*block
}

type encodedColumn struct {
	// spans is planned ahead only for nested columns, whose children share it.
	spans  []span
	weight int

	encoding       proto.ColumnEncoding_Kind
	dictionarySize int
	index          encodedStream
	streams        []encodedStream
	stats          statistics
}

type encodedStream struct {
	kind proto.Stream_Kind
	extent
}

// streams yields each stream with its column's id, in the order of the file.
func (s *stripe) streams() iter.Seq2[int, *encodedStream] {
	return func(yield func(int, *encodedStream) bool) {
		for id := range s.columns {
			if !yield(id, &s.columns[id].index) {
				return
			}
		}
		for id := range s.columns {
			for i := range s.columns[id].streams {
				if !yield(id, &s.columns[id].streams[i]) {
					return
				}
			}
		}
	}
}

// plan cuts the batches into spans.
func (s *stripe) plan(e *encoder, batches []*column.Batch) {
	if s.columns == nil {
		s.columns = make([]encodedColumn, len(e.nodes))
	}
	s.rows, s.groupEnds = 0, s.groupEnds[:0]
	s.roots = slices.Grow(s.roots[:0], len(batches))[:len(batches)]
	spans := s.columns[0].spans[:0]
	for i, b := range batches {
		s.roots[i] = column.Vector{Layout: column.Group, Count: b.Rows, Children: b.Columns}
		for from := 0; from < b.Rows; {
			to := min(b.Rows, from+e.rowGroupRows-s.rows%e.rowGroupRows)
			spans = append(spans, span{&s.roots[i], from, to, from, to})
			s.rows += to - from
			if s.rows%e.rowGroupRows == 0 {
				s.groupEnds = append(s.groupEnds, len(spans))
			}
			from = to
		}
	}
	if s.rows%e.rowGroupRows != 0 {
		s.groupEnds = append(s.groupEnds, len(spans))
	}
	s.columns[0].spans = spans

	for id := range e.nodes {
		n, c := &e.nodes[id], &s.columns[id]
		c.weight = 0
		if id > 0 && len(n.children) > 0 {
			c.spans = s.appendSpans(c.spans[:0], n)
		}
	}
}

// appendSpans derives a column's spans from its parent's.
func (s *stripe) appendSpans(spans []span, n *node) []span {
	seen := 0
	for _, parent := range s.columns[n.parent].spans {
		first, end := parent.from, parent.to
		if parent.vector.Layout == column.List {
			first, end = parent.vector.Start(first), parent.vector.Start(end)
		}
		// A span starts a vector or else continues the span before it.
		if first == 0 {
			seen = 0
		}
		v := &parent.vector.Children[n.place]
		count := countBits(v.Valid, first, end)
		spans = append(spans, span{v, first, end, seen, seen + count})
		seen += count
	}
	return spans
}

// countBits counts the set bits from first to end; those past the bitmap are clear.
func countBits(bitmap []uint64, first, end int) int {
	end = min(end, 64*len(bitmap))
	if first >= end {
		return 0
	}
	count := 0
	for _, word := range bitmap[first>>6 : end>>6] {
		count += bits.OnesCount64(word)
	}
	if end&63 != 0 {
		count += bits.OnesCount64(bitmap[end>>6] & (1<<(end&63) - 1))
	}
	return count - bits.OnesCount64(bitmap[first>>6]&(1<<(first&63)-1))
}

func (s *stripe) forgetBatches() {
	clear(s.roots)
	for i := range s.columns {
		clear(s.columns[i].spans)
	}
}

// release returns a stripe that has been written, and its blocks, to their pools.
func (e *encoder) release(s *stripe) {
	for _, b := range s.blocks {
		e.blocks.put(b)
	}
	clear(s.blocks)
	s.blocks = s.blocks[:0]
	s.footer.reset()
	for i := range s.columns {
		c := &s.columns[i]
		c.index.reset()
		for j := range c.streams {
			c.streams[j].reset()
		}
		c.streams = c.streams[:0]
	}
	e.stripes.put(s)
}
