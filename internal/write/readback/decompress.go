package readback

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/anchore/go-lzo"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/compress/brotli"
	"github.com/pierrec/lz4/v4"
)

// decompressor unpacks a block into dst, and returns its size. A block that does not fit is an error.
type decompressor func(src, dst []byte) (int, error)

var errLongBlock = errors.New("a compressed block is longer than it says")

func unpackSnappy(src, dst []byte) (int, error) {
	size, err := s2.DecodedLen(src)
	if err != nil {
		return 0, err
	}
	if size > len(dst) {
		return 0, errLongBlock
	}
	_, err = s2.Decode(dst, src)
	return size, err
}

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	// It fails only on invalid options, and these are constants.
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
	return decoder
})

func unpackZstd(src, dst []byte) (int, error) {
	out, err := zstdDecoder().DecodeAll(src, dst[:0:len(dst)])
	return copyBlock(dst, out, err)
}

var brotliCodec brotli.Codec

func unpackBrotli(src, dst []byte) (int, error) {
	out, err := brotliCodec.Decode(dst[:0], src)
	return copyBlock(dst, out, err)
}

// copyBlock takes the result of a library that may have moved to a buffer of its own.
func copyBlock(dst, out []byte, err error) (int, error) {
	if err == nil && len(out) > len(dst) {
		return 0, errLongBlock
	}
	return copy(dst, out), err
}

var (
	gzipReaders    = sync.Pool{New: func() any { return new(gzip.Reader) }}
	deflateReaders = sync.Pool{New: func() any { return flate.NewReader(nil) }}
)

func unpackGzip(src, dst []byte) (int, error) {
	r := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(r)
	if err := r.Reset(bytes.NewReader(src)); err != nil {
		return 0, err
	}
	return drain(r, dst)
}

func unpackDeflate(src, dst []byte) (int, error) {
	r := deflateReaders.Get().(io.Reader)
	defer deflateReaders.Put(r)
	if err := r.(flate.Resetter).Reset(bytes.NewReader(src), nil); err != nil {
		return 0, err
	}
	return drain(r, dst)
}

// drain reads a stream to its end, where a checksum may be.
func drain(r io.Reader, dst []byte) (int, error) {
	out := bytes.NewBuffer(dst[:0])
	_, err := io.Copy(struct{ io.Writer }{out}, io.LimitReader(r, int64(len(dst))+1))
	return copyBlock(dst, out.Bytes(), err)
}

var (
	unpackLZO decompressor = lzo.Decompress
	unpackLZ4 decompressor = lz4.UncompressBlock
)

// inHadoopFrames reads blocks that each begin with their raw length, and come in pieces that begin with their own.
func inHadoopFrames(unpack decompressor) decompressor {
	return func(src, dst []byte) (int, error) {
		size := 0
		for len(src) > 0 {
			end := size + int(binary.BigEndian.Uint32(cut(&src, 4)))
			if end > len(dst) {
				return 0, errLongBlock
			}
			for size < end {
				length := int(binary.BigEndian.Uint32(cut(&src, 4)))
				size += sound(unpack(cut(&src, length), dst[size:end]))
			}
		}
		return size, nil
	}
}
