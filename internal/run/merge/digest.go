package merge

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/schema"
)

// digest stands for a row's values. Its two halves have seeds that no input can know. Zero is none.
type digest [2]uint64

// digest returns that of a row, which must follow those that were asked for before.
func (r *eventReader) digest(row int) digest {
	r.scratch = r.scratch[:0]
	for i := range r.compared {
		r.scratch = r.compared[i].append(r.scratch, row)
	}
	return digest{maphash.Bytes(r.seeds[0], r.scratch) | 1, maphash.Bytes(r.seeds[1], r.scratch)}
}

// valueReader spells out the values of rising slots, so that equal ones have the same bytes.
type valueReader struct {
	vector *column.Vector
	kind   schema.Kind
	parts  []valueReader
	// before counts the values in the first words of vector.Valid.
	words, before int
}

func newValueReader(t schema.Type, v *column.Vector) valueReader {
	r := valueReader{vector: v, kind: t.Kind}
	for i, f := range t.Fields {
		r.parts = append(r.parts, newValueReader(f.Type, &v.Children[i]))
	}
	return r
}

func (r *valueReader) append(dst []byte, slot int) []byte {
	v := r.vector
	if !v.Has(slot) {
		return append(dst, null)
	}
	for ; r.words < slot>>6; r.words++ {
		r.before += bits.OnesCount64(v.Valid[r.words])
	}
	index := r.before + bits.OnesCount64(v.Valid[r.words]&(1<<(slot&63)-1))
	dst = append(dst, present)
	switch v.Layout {
	case column.Word:
		word := v.Words[index]
		if (r.kind == schema.Float || r.kind == schema.Double) && math.IsNaN(math.Float64frombits(uint64(word))) {
			word = -1 // There are many NaNs, and all are equal here.
		}
		return appendWord(dst, word)
	case column.DoubleWord:
		return appendWord(appendWord(dst, v.Words[2*index]), v.Words[2*index+1])
	case column.Text:
		return append(binary.AppendUvarint(dst, uint64(len(v.Text(index)))), v.Text(index)...)
	case column.List:
		return r.appendList(dst, v.Start(index), int(v.Ends[index]))
	default:
		return r.appendParts(dst, index)
	}
}

func (r *valueReader) appendParts(dst []byte, slot int) []byte {
	for i := range r.parts {
		dst = r.parts[i].append(dst, slot)
	}
	return dst
}

// appendList sorts a map's entries, whose order means nothing.
func (r *valueReader) appendList(dst []byte, start, end int) []byte {
	dst = binary.AppendUvarint(dst, uint64(end-start))
	var entries [][]byte
	for slot := start; slot < end; slot++ {
		if r.kind == schema.Map {
			entries = append(entries, r.appendParts(nil, slot))
		} else {
			dst = r.appendParts(dst, slot)
		}
	}
	slices.SortFunc(entries, bytes.Compare)
	for _, entry := range entries {
		dst = append(dst, entry...)
	}
	return dst
}
