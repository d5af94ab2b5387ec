package orc

import (
	"errors"
	"io"

	"github.com/scritchley/orc/proto"

	"github.com/athenaload/athenaload/internal/write/datafile"
)

const (
	magic = "ORC"
	// writerVersion is where writers other than Java's start. It promises true
	// string statistics, real column names, and timestamp statistics in UTC.
	writerVersion = 6
	// stripeEntryBytes bounds a stripe's entry in the footer, and fixedTailBytes
	// the magic, the postscript and the footer's counts.
	stripeEntryBytes, fixedTailBytes = 48, 96
)

var (
	errClosed      = errors.New("the ORC file is closed")
	errForeignData = errors.New("the stripe was appended before, or comes from another encoder")
)

type file struct {
	encoder *encoder
	dst     io.Writer
	size    int64
	// err is the first failure, after which the file takes nothing more.
	err error

	stripes []*proto.StripeInformation
	// metadata is the encoded statistics of each stripe.
	metadata message
	stats    []statistics
}

// NewFile implements datafile.Encoder.
func (e *encoder) NewFile(w io.Writer) datafile.File {
	f := &file{encoder: e, dst: w, stats: make([]statistics, len(e.nodes))}
	for i := range f.stats {
		f.stats[i].reset()
	}
	return f
}

// Append implements datafile.File.
func (f *file) Append(encoded datafile.Group) error {
	g, ok := encoded.(*group)
	if !ok || g.encoder != f.encoder || g.stripe == nil {
		return errForeignData
	}
	s := g.stripe
	g.stripe = nil
	defer f.encoder.release(s)
	if f.err != nil || s.rows == 0 {
		return f.err
	}

	f.stripes = append(f.stripes, &proto.StripeInformation{
		Offset:       new(uint64(f.nextOffset())),
		IndexLength:  new(uint64(s.indexBytes)),
		DataLength:   new(uint64(s.dataBytes)),
		FooterLength: new(uint64(s.footer.size)),
		NumberOfRows: new(uint64(s.rows)),
	})
	f.metadata = f.metadata.stripeStatistics(f.encoder.nodes, s)
	for id := range s.columns {
		f.stats[id].merge(&s.columns[id].stats)
	}
	f.err = f.write(func(put func(*extent)) {
		for _, encoded := range s.streams() {
			put(&encoded.extent)
		}
		put(&s.footer)
	})
	return f.err
}

func (f *file) nextOffset() int64 { return max(f.size, int64(len(magic))) }

// write sends extents to the destination, small ones joined, after the file's
// magic if they are its first.
func (f *file) write(extents func(put func(*extent))) error {
	buffer := f.encoder.buffers.get()
	defer f.encoder.buffers.put(buffer)
	buffer.Reset(f.dst)
	defer buffer.Reset(nil)

	// The buffer keeps its first error for Flush.
	if f.size == 0 {
		_, _ = buffer.WriteString(magic)
		f.size = f.nextOffset()
	}
	extents(func(x *extent) {
		for _, piece := range x.pieces {
			_, _ = buffer.Write(piece)
		}
		f.size += int64(x.size)
	})
	return buffer.Flush()
}

// Grow implements datafile.File. A stripe lists its columns in its own footer, which is written by now.
func (f *file) Grow(datafile.Encoder) (int64, error) { return 0, datafile.ErrCannotGrow }

// Close implements datafile.File.
func (f *file) Close() (datafile.Stats, error) {
	if f.err == nil {
		f.err = f.writeTail()
	}
	if f.err != nil {
		return datafile.Stats{}, f.err
	}
	f.err = errClosed
	stats := datafile.Stats{Rows: f.stats[0].count, Bytes: f.size}
	if f.encoder.iceberg {
		stats.Columns = icebergStats(f.encoder.nodes, f.stats)
	}
	return stats, nil
}

// Overhead implements datafile.Encoder.
func (e *encoder) Overhead() int64 {
	const emptyStatistics = 16 // a column has them even in a file with no stripes
	return e.stored(len(e.sharedFooter) + fixedTailBytes + emptyStatistics*len(e.nodes))
}

// stored bounds the compressed size of that many bytes: a chunk that would grow is kept as it is.
func (e *encoder) stored(size int) int64 {
	return int64(size + chunkHeaderSize*(size/e.chunkSize+1))
}

// writeTail writes the stripes' statistics, the footer, and the postscript that locates them.
func (f *file) writeTail() (err error) {
	e := f.encoder
	w := e.workers.get().hire(e)
	defer func() {
		for _, b := range w.out.handOver(nil) {
			e.blocks.put(b)
		}
		e.workers.put(w)
	}()

	var tail extent
	w.out.storeChunks(&tail, f.metadata)
	metadataSize := tail.size

	footer := &proto.Footer{
		ContentLength:  new(uint64(f.nextOffset())),
		Stripes:        f.stripes,
		NumberOfRows:   new(uint64(f.stats[0].count)),
		RowIndexStride: new(uint32(e.rowGroupRows)),
	}
	if w.message, err = marshal(append(w.message[:0], e.sharedFooter...), footer); err != nil {
		return err
	}
	for id := range f.stats {
		w.message = w.message.statistics(footerStatistics, &e.nodes[id], &f.stats[id])
	}
	w.out.storeChunks(&tail, w.message)

	if w.message, err = marshal(w.message[:0], &proto.PostScript{
		FooterLength:         new(uint64(tail.size - metadataSize)),
		Compression:          new(compressionKinds[e.codec.Kind()]),
		CompressionBlockSize: new(uint64(e.chunkSize)),
		Version:              []uint32{0, 12},
		MetadataLength:       new(uint64(metadataSize)),
		WriterVersion:        new(uint32(writerVersion)),
		Magic:                new(magic),
	}); err != nil {
		return err
	}
	w.out.store(&tail, append(w.message, byte(len(w.message))))
	return f.write(func(put func(*extent)) { put(&tail) })
}
