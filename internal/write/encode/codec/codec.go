// Package codec holds the block compressors of the Parquet and ORC encoders.
package codec

import (
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/athenaload/athenaload/internal/write/encode/lzo"
)

// Kind is a compression format. Its values are those of writers.Compression.
type Kind string

// The formats, each without the framing that a file format adds.
const (
	None   Kind = "none"
	Snappy Kind = "snappy" // one raw block
	Gzip   Kind = "gzip"   // one member
	Zlib   Kind = "zlib"   // raw deflate, which is what ORC means by the name
	LZO    Kind = "lzo"    // one raw LZO1X block
	Zstd   Kind = "zstd"   // one frame
)

// Blocks are at most a page long, so a larger window would only hold memory.
const zstdWindow = 1 << 20

// Codec compresses blocks. It is safe for concurrent use, and keeps the state
// of one compressor for each call that has run at the same time.
type Codec struct {
	kind Kind

	mu   sync.Mutex
	idle []compressor
}

type compressor func(dst, src []byte) []byte

// New returns a codec of the given kind.
func New(kind Kind) (*Codec, error) {
	if !slices.Contains([]Kind{None, Snappy, Gzip, Zlib, LZO, Zstd}, kind) {
		return nil, fmt.Errorf("unknown compression %q", kind)
	}
	return &Codec{kind: kind}, nil
}

// Kind returns the format that c writes.
func (c *Codec) Kind() Kind { return c.kind }

// Compress appends the compressed form of src to dst. They must not overlap.
func (c *Codec) Compress(dst, src []byte) []byte {
	switch c.kind {
	case None:
		return append(dst, src...)
	case Snappy:
		dst = slices.Grow(dst, s2.MaxEncodedLen(len(src)))
		return dst[:len(dst)+len(s2.EncodeSnappy(dst[len(dst):cap(dst)], src))]
	case LZO:
		return lzo.Compress(dst, src)
	default:
		compress := c.take()
		dst = compress(dst, src)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.idle = append(c.idle, compress)
		return dst
	}
}

func (c *Codec) take() compressor {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := len(c.idle) - 1; last >= 0 {
		compress := c.idle[last]
		c.idle = c.idle[:last]
		return compress
	}
	// The constructors fail only on invalid options, and these are constants.
	switch c.kind {
	case Gzip:
		w, _ := gzip.NewWriterLevel(nil, flate.DefaultCompression)
		return streamCompressor(w)
	case Zlib:
		w, _ := flate.NewWriter(nil, flate.DefaultCompression)
		return streamCompressor(w)
	default:
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(zstdWindow), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true),
			zstd.WithAllLitEntropyCompression(true))
		return func(dst, src []byte) []byte { return w.EncodeAll(src, dst) }
	}
}

type stream interface {
	io.WriteCloser
	Reset(io.Writer)
}

func streamCompressor(w stream) compressor {
	var out appender
	return func(dst, src []byte) []byte {
		out = dst
		w.Reset(&out)
		// A stream fails only when its destination does, and an appender never does.
		_, _ = w.Write(src)
		_ = w.Close()
		dst, out = out, nil
		return dst
	}
}

type appender []byte

func (a *appender) Write(p []byte) (int, error) {
	*a = append(*a, p...)
	return len(p), nil
}
