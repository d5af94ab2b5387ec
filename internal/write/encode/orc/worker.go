package orc

import (
	"iter"
	"slices"

	"github.com/scritchley/orc/proto"
)

// pieceValues is how many values are converted at a time, so that they stay in cache.
const pieceValues = 2 * maxRun

// worker encodes one column at a time, and owns the scratch memory for that.
type worker struct {
	out output
	// second is a column's stream of lengths, scales or nanoseconds.
	present, data, second stream
	bits                  bitWriter
	dictionary            dictionary

	// The column in hand.
	spans     []span
	groupEnds []int
	stats     []statistics // by row group

	integers, moreIntegers [pieceValues]int64
	bytes                  []byte
	ends                   []uint32
	message                message
}

func (w *worker) hire(e *encoder) *worker {
	w.out.encoder = e
	w.present.out, w.data.out, w.second.out = &w.out, &w.out, &w.out
	return w
}

// rowGroups yields the statistics and the spans of each row group.
func (w *worker) rowGroups() iter.Seq2[*statistics, []span] {
	return func(yield func(*statistics, []span) bool) {
		start := 0
		for i, end := range w.groupEnds {
			if !yield(&w.stats[i], w.spans[start:end]) {
				return
			}
			start = end
		}
	}
}

// pieces yields the values of the spans, between one and pieceValues at a time.
// Only the vector and the range of values have a meaning in a piece.
func pieces(spans []span) iter.Seq[span] {
	return func(yield func(span) bool) {
		for _, s := range spans {
			for from := s.from; from < s.to; from += pieceValues {
				if !yield(span{vector: s.vector, from: from, to: min(s.to, from+pieceValues)}) {
					return
				}
			}
		}
	}
}

func (w *worker) encodeColumn(s *stripe, id int) {
	n, c := &w.out.encoder.nodes[id], &s.columns[id]
	if id == 0 || len(n.children) > 0 {
		w.spans = append(w.spans[:0], c.spans...)
	} else {
		w.spans = s.appendSpans(w.spans[:0], n)
	}
	defer clear(w.spans)
	w.groupEnds = s.groupEnds
	w.stats = slices.Grow(w.stats[:0], len(s.groupEnds))[:len(s.groupEnds)]
	w.present.reset()
	w.data.reset()
	w.second.reset()

	if w.countValues() {
		w.encodePresence()
		c.add(proto.Stream_PRESENT, &w.present)
	}
	w.encodeValues(n, c)
	c.stats.reset()
	for i := range w.stats {
		c.stats.merge(&w.stats[i])
	}
	w.message = w.message[:0].rowIndex(n, w)
	c.index.kind = proto.Stream_ROW_INDEX
	w.out.storeChunks(&c.index.extent, w.message)
}

// countValues starts the statistics of each row group, and reports whether any has a null.
func (w *worker) countValues() (hasNull bool) {
	for stats, spans := range w.rowGroups() {
		stats.reset()
		for _, s := range spans {
			stats.count += int64(s.to - s.from)
			stats.hasNull = stats.hasNull || s.to-s.from < s.endSlot-s.firstSlot
		}
		hasNull = hasNull || stats.hasNull
	}
	return hasNull
}

func (w *worker) encodePresence() {
	w.bits.to = &w.present
	for _, spans := range w.rowGroups() {
		w.bits.mark()
		for _, s := range spans {
			w.bits.addRange(s.vector.Valid, s.firstSlot, s.endSlot)
		}
	}
	w.bits.finish()
}

func (w *worker) encodeValues(n *node, c *encodedColumn) {
	c.encoding = proto.ColumnEncoding_DIRECT_V2
	switch n.kind {
	case proto.Type_BOOLEAN:
		c.encoding = proto.ColumnEncoding_DIRECT
		w.encodeBooleans(c)
	case proto.Type_BYTE:
		c.encoding = proto.ColumnEncoding_DIRECT
		w.encodeTinyInts(c)
	case proto.Type_SHORT, proto.Type_INT, proto.Type_LONG, proto.Type_DATE:
		w.encodeIntegers(c)
	case proto.Type_FLOAT, proto.Type_DOUBLE:
		c.encoding = proto.ColumnEncoding_DIRECT
		w.encodeFloats(n, c)
	case proto.Type_DECIMAL:
		w.encodeDecimals(n, c)
	case proto.Type_TIMESTAMP:
		w.encodeTimestamps(c)
	case proto.Type_STRING, proto.Type_VARCHAR, proto.Type_CHAR:
		if !w.encodeWithDictionary(n, c) {
			w.encodeText(n, c)
		}
	case proto.Type_BINARY:
		w.encodeText(n, c)
	case proto.Type_LIST, proto.Type_MAP:
		w.encodeListLengths(c)
	default:
		// A struct has only its presence.
		c.encoding = proto.ColumnEncoding_DIRECT
	}
}

// add finishes a stream and makes it the column's next.
func (c *encodedColumn) add(kind proto.Stream_Kind, s *stream) {
	c.streams = slices.Grow(c.streams, 1)[:len(c.streams)+1]
	last := &c.streams[len(c.streams)-1]
	last.kind = kind
	s.finish(&last.extent)
}

func (w *worker) encodeStripeFooter(s *stripe) {
	s.indexBytes, s.dataBytes = 0, 0
	for _, encoded := range s.streams() {
		if encoded.kind == proto.Stream_ROW_INDEX {
			s.indexBytes += encoded.size
		} else {
			s.dataBytes += encoded.size
		}
	}
	w.message = w.message[:0].stripeFooter(s)
	w.out.storeChunks(&s.footer, w.message)
}
