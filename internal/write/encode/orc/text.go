package orc

import (
	"bytes"
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/scritchley/orc/proto"
)

// texts is a run of values that lie end to end in data, the first at start.
type texts struct {
	data  []byte
	start uint32
	ends  []uint32
}

func (t texts) bytes() []byte { return t.data[t.start:t.ends[len(t.ends)-1]] }

// texts returns a piece's values as ORC stores them, valid until the next call.
// A char is padded with spaces, which also makes its bounds follow SQL's order.
func (w *worker) texts(n *node, p span) texts {
	v := p.vector
	if n.kind != proto.Type_CHAR {
		return texts{v.Bytes, uint32(v.Start(p.from)), v.Ends[p.from:p.to]}
	}
	w.bytes, w.ends = w.bytes[:0], w.ends[:0]
	for i := p.from; i < p.to; i++ {
		w.bytes = append(w.bytes, v.Text(i)...)
		for range n.Type.Length - utf8.RuneCount(v.Text(i)) {
			w.bytes = append(w.bytes, ' ')
		}
		w.ends = append(w.ends, uint32(len(w.bytes)))
	}
	return texts{w.bytes, 0, w.ends}
}

func (w *worker) encodeText(n *node, c *encodedColumn) {
	for stats, spans := range w.rowGroups() {
		w.data.mark()
		w.second.markRun()
		stats.sum = 0 // an abandoned dictionary may have counted some values
		for p := range pieces(spans) {
			t := w.texts(n, p)
			if n.kind != proto.Type_BINARY {
				stats.addTextBounds(t.bounds())
			}
			stats.sum += int64(len(t.bytes()))
			w.data.write(t.bytes())
			w.writeLengths(t.start, t.ends)
		}
	}
	c.add(proto.Stream_DATA, &w.data)
	c.add(proto.Stream_LENGTH, &w.second)
}

// bounds returns the least and the greatest value. The first eight bytes of
// most values show that they are neither.
func (t texts) bounds() (low, high []byte) {
	start := t.ends[0]
	low, high = t.data[t.start:start], t.data[t.start:start]
	lowHead := head(t.data, t.start, start)
	highHead := lowHead
	for _, end := range t.ends[1:] {
		h := head(t.data, start, end)
		if h <= lowHead && bytes.Compare(t.data[start:end], low) < 0 {
			low, lowHead = t.data[start:end], h
		} else if h >= highHead && bytes.Compare(t.data[start:end], high) > 0 {
			high, highHead = t.data[start:end], h
		}
		start = end
	}
	return low, high
}

// head returns the first eight bytes of data[start:end], padded with zeros, as
// a number that sorts as they do.
func head(data []byte, start, end uint32) uint64 {
	rest := data[start:]
	if len(rest) < 8 {
		var padded [8]byte
		copy(padded[:], rest)
		rest = padded[:]
	}
	return binary.BigEndian.Uint64(rest) &^ (math.MaxUint64 >> (8 * uint64(end-start)))
}

// repeatsLater gives a dictionary a second trial, on values from all over the rest of the stripe.
// Values that come in rotation, as from devices that report in turn, look unique at first.
func (w *worker) repeatsLater(n *node, seen, total int) bool {
	const samples, minStride = pieceValues, 8
	stride := (total - seen) / samples
	if stride < minStride {
		return false
	}
	// The samples are no part of the row group in hand, and must stay out of its bounds.
	defer w.dictionary.forgetUsesAfter(len(w.dictionary.used))
	var index [1]int64
	next := seen + stride - 1 // counted from the start of the span in hand
	for _, s := range w.spans {
		for ; next < s.to-s.from; next += stride {
			if !w.dictionary.lookUp(w.texts(n, span{vector: s.vector, from: s.from + next, to: s.from + next + 1}), index[:]) {
				return false
			}
		}
		next -= s.to - s.from
	}
	return w.dictionary.promising(seen+(total-seen)/stride, total)
}

// encodeWithDictionary writes the column as indexes into its distinct values,
// or reports, as early as it can, that there are too many of those.
func (w *worker) encodeWithDictionary(n *node, c *encodedColumn) bool {
	total, seen := 0, 0
	for i := range w.stats {
		total += int(w.stats[i].count)
	}
	if total < minDictionaryValues {
		return false
	}
	d := &w.dictionary
	d.reset()
	rotating := false
	for stats, spans := range w.rowGroups() {
		w.data.markRun()
		d.startRowGroup()
		for p := range pieces(spans) {
			t := w.texts(n, p)
			indexes := w.integers[:len(t.ends)]
			seen += len(indexes)
			stats.sum += int64(len(t.bytes()))
			pays := d.lookUp(t, indexes)
			if pays && !rotating && !d.promising(seen, total) {
				rotating = w.repeatsLater(n, seen, total)
				pays = rotating
			}
			if !pays || rotating && float64(len(d.entries)) > maxDistinctShare*float64(total) {
				w.data.reset()
				return false
			}
			w.data.writeUnsigned(indexes)
		}
		if stats.count > 0 {
			stats.addTextBounds(d.rowGroupBounds())
		}
	}
	c.encoding, c.dictionarySize = proto.ColumnEncoding_DICTIONARY_V2, len(d.entries)
	c.add(proto.Stream_DATA, &w.data)

	for from := 0; from < len(d.entries); from += pieceValues {
		lengths := w.integers[:min(pieceValues, len(d.entries)-from)]
		for i := range lengths {
			lengths[i] = int64(d.entries[from+i].size)
		}
		w.second.writeUnsigned(lengths)
	}
	c.add(proto.Stream_LENGTH, &w.second)
	w.second.write(d.text)
	c.add(proto.Stream_DICTIONARY_DATA, &w.second)
	return true
}
