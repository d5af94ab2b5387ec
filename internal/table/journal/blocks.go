package journal

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// Items are stored in blocks. A block is its length, a checksum and a zstd frame of items,
// each after its own length. The checksum covers the segment's name and every frame so far.
// A reader checks it before it gives out an item, so one that stops early has seen nothing false.
const (
	blockHeaderBytes = 8
	// blockBytes is the size, before compression, at which a block ends.
	blockBytes = 128 << 10
	// maxBlockBytes keeps a damaged length from taking all memory.
	maxBlockBytes = 64 << 20
)

// The options are constants, so neither constructor can fail.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(blockBytes), zstd.WithEncoderCRC(false))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlockBytes))
		return decoder
	})
)

// contents describes a run of blocks.
type contents struct {
	Count    int64  `json:"count"`
	Size     int64  `json:"size"`
	Checksum uint32 `json:"crc32"`
	// First and Last are the lowest and highest entry that an item belongs to.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

type blockWriter struct {
	to io.Writer
	contents
	items, block []byte
}

func newBlockWriter(to io.Writer, name string) *blockWriter {
	return &blockWriter{to: to, contents: contents{Checksum: crc32.ChecksumIEEE([]byte(name))}}
}

func (w *blockWriter) add(item []byte, entry int64) error {
	if len(item) > maxBlockBytes/2 {
		return errors.New("the change is too large to record in the table's journal")
	}
	if w.Count == 0 {
		w.First = entry
	}
	w.Count, w.First, w.Last = w.Count+1, min(w.First, entry), max(w.Last, entry)
	w.items = append(binary.AppendUvarint(w.items, uint64(len(item))), item...)
	if len(w.items) < blockBytes {
		return nil
	}
	return w.flush()
}

func (w *blockWriter) flush() error {
	if len(w.items) == 0 {
		return nil
	}
	w.block = compressor().EncodeAll(w.items, append(w.block[:0], make([]byte, blockHeaderBytes)...))
	frame := w.block[blockHeaderBytes:]
	w.items, w.Size, w.Checksum = w.items[:0], w.Size+int64(len(w.block)), crc32.Update(w.Checksum, crc32.IEEETable, frame)
	binary.BigEndian.PutUint32(w.block, uint32(len(frame)))
	binary.BigEndian.PutUint32(w.block[4:], w.Checksum)
	_, err := w.to.Write(w.block)
	return err
}

// flaw is a fault in the bytes themselves, as opposed to a failure to read them.
type flaw string

func (f flaw) Error() string { return string(f) }

const (
	errShort   flaw = "it is cut short"
	errAltered flaw = "its bytes are not those that were written"
)

type blockReader struct {
	from io.Reader
	// want is what the root says, and got what has been read so far.
	want, got           contents
	frame, block, items []byte
}

func newBlockReader(from io.Reader, name string, want contents) *blockReader {
	return &blockReader{from: from, want: want, got: contents{Checksum: crc32.ChecksumIEEE([]byte(name))}}
}

// next returns an item, which is valid until the next call, or io.EOF once all have been read and checked.
func (r *blockReader) next() ([]byte, error) {
	if len(r.items) == 0 {
		if err := r.readBlock(); err != nil {
			return nil, err
		}
	}
	length, width := binary.Uvarint(r.items)
	if width <= 0 || length > uint64(len(r.items)-width) {
		return nil, errAltered
	}
	item := r.items[width:][:length]
	r.items = r.items[width+len(item):]
	r.got.Count++
	return item, nil
}

func (r *blockReader) readBlock() error {
	if r.got.Size >= r.want.Size {
		if r.got.Size != r.want.Size || r.got.Count != r.want.Count || r.got.Checksum != r.want.Checksum {
			return errAltered
		}
		return io.EOF
	}
	var header [blockHeaderBytes]byte
	if err := r.fill(header[:]); err != nil {
		return err
	}
	length := int64(binary.BigEndian.Uint32(header[:]))
	if length > min(maxBlockBytes, r.want.Size-r.got.Size) {
		return errAltered
	}
	r.frame = slices.Grow(r.frame[:0], int(length))[:length]
	if err := r.fill(r.frame); err != nil {
		return err
	}
	r.got.Checksum = crc32.Update(r.got.Checksum, crc32.IEEETable, r.frame)
	if r.got.Checksum != binary.BigEndian.Uint32(header[4:]) {
		return errAltered
	}
	var err error
	if r.block, err = decompressor().DecodeAll(r.frame, r.block[:0]); err != nil {
		return errAltered
	}
	r.items = r.block
	return nil
}

// fill is not io.ReadFull, which would report a broken connection and a short object alike.
func (r *blockReader) fill(buffer []byte) error {
	for len(buffer) > 0 {
		n, err := r.from.Read(buffer)
		buffer, r.got.Size = buffer[n:], r.got.Size+int64(n)
		switch {
		case err == nil || len(buffer) == 0:
		case err == io.EOF:
			return errShort
		default:
			return err
		}
	}
	return nil
}
