package orc

import "github.com/athenaload/athenaload/internal/write/encode/codec"

const (
	chunkHeaderSize = 3
	// chunkSize is the most bytes that are compressed as one piece.
	chunkSize = 256 << 10
	// Below minCompressible bytes a compressor saves little, and a zstd frame
	// leaves out the size of its content, without which Trino cannot read it.
	minCompressible = 256
)

// block is the unit in which encoded output is pooled.
type block [64 << 10]byte

// extent is encoded output, as slices of blocks.
type extent struct {
	pieces [][]byte
	size   int
}

func (x *extent) reset() {
	clear(x.pieces)
	x.pieces, x.size = x.pieces[:0], 0
}

// output packs the streams of one worker into blocks, end to end.
type output struct {
	encoder    *encoder
	blocks     []*block
	free       []byte // the rest of the last block
	compressed []byte
}

func (o *output) store(x *extent, data []byte) {
	x.size += len(data)
	for len(data) > 0 {
		if len(o.free) == 0 {
			b := o.encoder.blocks.get()
			o.blocks, o.free = append(o.blocks, b), b[:]
		}
		n := copy(o.free, data)
		x.pieces = append(x.pieces, o.free[:n])
		o.free, data = o.free[n:], data[n:]
	}
}

// storeChunks stores data in the file's compression: as chunks that each start
// with three bytes for their length and for whether they were left as they are.
func (o *output) storeChunks(x *extent, data []byte) {
	if o.encoder.codec.Kind() == codec.None {
		o.store(x, data)
		return
	}
	for len(data) > 0 {
		raw := data[:min(len(data), o.encoder.chunkSize)]
		data = data[len(raw):]
		chunk := append(o.compressed[:0], 0, 0, 0)
		if len(raw) >= minCompressible {
			chunk = o.encoder.codec.Compress(chunk, raw)
		}
		header := (len(chunk) - chunkHeaderSize) << 1
		if len(chunk) == chunkHeaderSize || len(chunk)-chunkHeaderSize >= len(raw) {
			chunk, header = append(chunk[:chunkHeaderSize], raw...), len(raw)<<1|1
		}
		chunk[0], chunk[1], chunk[2] = byte(header), byte(header>>8), byte(header>>16)
		o.store(x, chunk)
		o.compressed = chunk
	}
}

// handOver appends the blocks used so far to dst, and forgets them.
func (o *output) handOver(dst []*block) []*block {
	dst = append(dst, o.blocks...)
	clear(o.blocks)
	o.blocks, o.free = o.blocks[:0], nil
	return dst
}

// stream is one of a column's streams while it is written.
//
// Runs of values never cross the start of a row group, so a reader that seeks
// there has no values to skip in a run: only bits, in a stream of booleans.
type stream struct {
	out    *output
	stored extent
	// pending is not compressed yet. Encoders append to it and then call spill.
	pending []byte
	// positions holds the same number of entries for each row group.
	positions []uint64
}

func (s *stream) reset() {
	s.stored.reset()
	s.pending, s.positions = s.pending[:0], s.positions[:0]
}

// spill stores whole chunks. It never leaves pending empty, because Trino
// refuses a position in a chunk that does not exist, as the next one might not.
func (s *stream) spill() {
	size := s.out.encoder.chunkSize
	if len(s.pending) > size {
		whole := (len(s.pending) - 1) / size * size
		s.out.storeChunks(&s.stored, s.pending[:whole])
		s.pending = s.pending[:copy(s.pending, s.pending[whole:])]
	}
}

// write appends data of any length without growing pending past a chunk.
func (s *stream) write(data []byte) {
	size := s.out.encoder.chunkSize
	for len(s.pending)+len(data) > size {
		room := size - len(s.pending)
		s.pending = append(s.pending, data[:room]...)
		s.out.storeChunks(&s.stored, s.pending)
		s.pending, data = s.pending[:0], data[room:]
	}
	s.pending = append(s.pending, data...)
}

// mark records where a row group starts in a stream of plain bytes.
func (s *stream) mark() {
	if s.out.encoder.codec.Kind() == codec.None {
		s.positions = append(s.positions, uint64(s.stored.size+len(s.pending)))
	} else {
		s.positions = append(s.positions, uint64(s.stored.size), uint64(len(s.pending)))
	}
}

// markRun records where a row group starts in a run-length encoded stream.
func (s *stream) markRun() {
	s.mark()
	s.positions = append(s.positions, 0)
}

func (s *stream) writeSigned(values []int64)   { s.writeIntegers(values, true) }
func (s *stream) writeUnsigned(values []int64) { s.writeIntegers(values, false) }

func (s *stream) writeIntegers(values []int64, signed bool) {
	for len(values) > 0 {
		var taken int
		s.pending, taken = appendIntegerRun(s.pending, values, signed)
		values = values[taken:]
		s.spill()
	}
}

func (s *stream) writeByteRuns(values []byte) {
	s.pending = appendByteRuns(s.pending, values)
	s.spill()
}

// finish stores what is pending, and exchanges the result for x, which is empty.
func (s *stream) finish(x *extent) {
	s.out.storeChunks(&s.stored, s.pending)
	s.pending = s.pending[:0]
	*x, s.stored = s.stored, *x
}
