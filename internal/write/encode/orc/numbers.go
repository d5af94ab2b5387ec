package orc

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/scritchley/orc/proto"
)

func (s span) words() []int64 { return s.vector.Words[s.from:s.to] }

func (w *worker) encodeBooleans(c *encodedColumn) {
	w.bits.to = &w.data
	for stats, spans := range w.rowGroups() {
		w.bits.mark()
		for p := range pieces(spans) {
			stats.addIntegers(p.words())
			for values := range slices.Chunk(p.words(), 64) {
				var word uint64
				for i, v := range values {
					word |= uint64(v) << (i & 63)
				}
				w.bits.add(word, len(values))
			}
		}
	}
	w.bits.finish()
	c.add(proto.Stream_DATA, &w.data)
}

func (w *worker) encodeTinyInts(c *encodedColumn) {
	for stats, spans := range w.rowGroups() {
		w.data.markRun()
		for p := range pieces(spans) {
			stats.addIntegers(p.words())
			w.bytes = w.bytes[:0]
			for _, v := range p.words() {
				w.bytes = append(w.bytes, byte(v))
			}
			w.data.writeByteRuns(w.bytes)
		}
	}
	c.add(proto.Stream_DATA, &w.data)
}

func (w *worker) encodeIntegers(c *encodedColumn) {
	for stats, spans := range w.rowGroups() {
		w.data.markRun()
		for p := range pieces(spans) {
			stats.addIntegers(p.words())
			w.data.writeSigned(p.words())
		}
	}
	c.add(proto.Stream_DATA, &w.data)
}

func (w *worker) encodeFloats(n *node, c *encodedColumn) {
	for stats, spans := range w.rowGroups() {
		w.data.mark()
		for p := range pieces(spans) {
			stats.addFloats(p.words())
			out := w.data.pending
			if n.kind == proto.Type_DOUBLE {
				for _, v := range p.words() {
					out = binary.LittleEndian.AppendUint64(out, uint64(v))
				}
			} else {
				for _, v := range p.words() {
					out = binary.LittleEndian.AppendUint32(out, math.Float32bits(float32(math.Float64frombits(uint64(v)))))
				}
			}
			w.data.pending = out
			w.data.spill()
		}
	}
	c.add(proto.Stream_DATA, &w.data)
}

func (w *worker) encodeDecimals(n *node, c *encodedColumn) {
	for stats, spans := range w.rowGroups() {
		w.data.mark()
		w.second.markRun()
		for p := range pieces(spans) {
			scales := w.integers[:p.to-p.from]
			words, out := p.vector.Words[2*p.from:2*p.to], w.data.pending
			for i := range scales {
				v := int128{low: uint64(words[2*i]), high: words[2*i+1]}
				stats.addDecimal(v)
				out = v.appendVarint(out)
				scales[i] = int64(n.Type.Scale)
			}
			w.data.pending = out
			w.data.spill()
			w.second.writeSigned(scales)
		}
	}
	c.add(proto.Stream_DATA, &w.data)
	c.add(proto.Stream_SECONDARY, &w.second)
}

const (
	microsPerMilli  = 1000
	microsPerSecond = 1000 * microsPerMilli
	// epochSeconds is 2015-01-01 00:00:00 UTC, from which ORC counts.
	epochSeconds = 1_420_070_400
	// The low three bits of a stored fraction count the zeros cut from its nanoseconds, less one.
	inMillis = 5
	inMicros = 2
)

// encodeTimestamps stores seconds and a fraction that is never negative.
//
// Before 1970, Java's writer rounds the seconds up if the fraction is a
// millisecond or more, and so readers take one from negative seconds with such a
// fraction. In the last second of 1969 the rounded seconds are zero, which they
// leave alone, so those values read a second late; Trino refuses the negative
// fraction that would avoid it. Trino alone also takes a second from a value before
// 1970 whose fraction is under a millisecond. A load makes both kinds bad records,
// so they come only from rows that are already stored.
func (w *worker) encodeTimestamps(c *encodedColumn) {
	keepMicros := w.out.encoder.iceberg
	for stats, spans := range w.rowGroups() {
		w.data.markRun()
		w.second.markRun()
		for p := range pieces(spans) {
			values := p.words()
			stats.addIntegers(values)
			seconds, fractions := w.integers[:len(values)], w.moreIntegers[:len(values)]
			for i, v := range values {
				second, micros := v/microsPerSecond, v%microsPerSecond
				if micros < 0 {
					// Bounds also cover misread values, or a filter would disagree with a scan.
					micros += microsPerSecond
					if micros < microsPerMilli {
						second--
						if keepMicros {
							stats.low = min(stats.low, v-microsPerSecond)
						}
					} else if second == 0 {
						stats.high = max(stats.high, micros)
					}
				}
				fraction := micros/microsPerMilli<<3 | inMillis
				if keepMicros && micros%microsPerMilli != 0 {
					fraction = micros<<3 | inMicros
				} else if micros < microsPerMilli {
					fraction = 0
				}
				seconds[i], fractions[i] = second-epochSeconds, fraction
			}
			w.data.writeSigned(seconds)
			w.second.writeUnsigned(fractions)
		}
	}
	c.add(proto.Stream_DATA, &w.data)
	c.add(proto.Stream_SECONDARY, &w.second)
}

func (w *worker) encodeListLengths(c *encodedColumn) {
	for _, spans := range w.rowGroups() {
		w.second.markRun()
		for p := range pieces(spans) {
			w.writeLengths(uint32(p.vector.Start(p.from)), p.vector.Ends[p.from:p.to])
		}
	}
	c.add(proto.Stream_LENGTH, &w.second)
}

func (w *worker) writeLengths(start uint32, ends []uint32) {
	lengths := w.integers[:len(ends)]
	for i, end := range ends {
		lengths[i], start = int64(end-start), end
	}
	w.second.writeUnsigned(lengths)
}
