package parquet

import (
	"encoding/binary"

	"github.com/parquet-go/parquet-go/format"

	"github.com/athenaload/athenaload/internal/write/encode/codec"
)

const (
	// sampleBytes of a page are compressed to see whether it is as hopeless as the one before.
	sampleBytes = 4 << 10
	// lzoBlockBytes fits, even when it grows, in the buffer of Hadoop's LZO reader.
	lzoBlockBytes = 128 << 10
)

// pageWriter compresses pages and gives them their headers.
type pageWriter struct {
	codec      *codec.Codec
	out        *output
	header     compact
	compressed []byte

	// Of the chunk in hand.
	uncompressedSize int64
	incompressible   bool
}

func (w *pageWriter) beginChunk() { w.uncompressedSize, w.incompressible = 0, false }

func (w *pageWriter) writeData(body []byte, entries int, encoding format.Encoding) {
	prefix, rest := w.compress(body)
	h := w.startHeader(format.DataPage, len(body), len(prefix)+len(rest))
	h.beginStruct(5) // data_page_header
	h.int32(1, entries)
	h.int32(2, int(encoding))
	h.int32(3, int(format.RLE))
	h.int32(4, int(format.RLE))
	w.finish(len(body), prefix, rest)
}

func (w *pageWriter) writeDictionary(body []byte, entries int) {
	w.incompressible = false
	prefix, rest := w.compress(body)
	h := w.startHeader(format.DictionaryPage, len(body), len(prefix)+len(rest))
	h.beginStruct(7) // dictionary_page_header
	h.int32(1, entries)
	h.int32(2, int(format.Plain))
	w.finish(len(body), prefix, rest)
}

func (w *pageWriter) startHeader(kind format.PageType, size, compressedSize int) *compact {
	h := &w.header
	h.bytes = h.bytes[:0]
	h.beginElement()
	h.int32(1, int(kind))
	h.int32(2, size)
	h.int32(3, compressedSize)
	return h
}

func (w *pageWriter) finish(size int, prefix, rest []byte) {
	w.header.end()
	w.header.end()
	w.uncompressedSize += int64(len(w.header.bytes) + size)
	w.out.append(w.header.bytes)
	w.out.append(prefix)
	w.out.append(rest)
}

// compress returns the stored form of a page in two parts, so that a body kept as it is need not be copied.
func (w *pageWriter) compress(body []byte) (prefix, rest []byte) {
	switch w.codec.Kind() {
	case codec.None:
		return nil, body
	case codec.LZO:
		w.compressed = w.appendHadoopBlocks(w.compressed[:0], body)
	case codec.Snappy:
		if w.incompressible && len(body) > 2*sampleBytes && !w.shrinks(body[len(body)/2:][:sampleBytes]) {
			w.compressed = appendSnappyLiteralHeader(w.compressed[:0], len(body))
			return w.compressed, body
		}
		w.incompressible = !w.shrinks(body)
	default:
		w.compressed = w.codec.Compress(w.compressed[:0], body)
	}
	return w.compressed, nil
}

// shrinks compresses b, and reports whether that saves the twelfth that is worth the time.
func (w *pageWriter) shrinks(b []byte) bool {
	w.compressed = w.codec.Compress(w.compressed[:0], b)
	return len(w.compressed) < len(b)-len(b)/12
}

// appendSnappyLiteralHeader begins a snappy block that is one literal of the given length.
func appendSnappyLiteralHeader(dst []byte, length int) []byte {
	const literalWithFourByteLength = 63 << 2
	dst = append(binary.AppendUvarint(dst, uint64(length)), literalWithFourByteLength)
	return binary.LittleEndian.AppendUint32(dst, uint32(length-1))
}

// appendHadoopBlocks frames LZO as Parquet has it: each block follows its raw and its compressed length.
func (w *pageWriter) appendHadoopBlocks(dst, body []byte) []byte {
	for len(body) > 0 {
		raw := body[:min(len(body), lzoBlockBytes)]
		dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(raw))), 0, 0, 0, 0)
		start := len(dst)
		dst = w.codec.Compress(dst, raw)
		binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
		body = body[len(raw):]
	}
	return dst
}
