package input

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// codec is a kind of compression. Its value is its name in messages.
type codec string

const (
	gzipCodec    codec = "gzip"
	zstdCodec    codec = "zstd"
	bzip2Codec   codec = "bzip2"
	xzCodec      codec = "xz"
	lz4Codec     codec = "lz4"
	framedSnappy codec = "Snappy"
	hadoopSnappy codec = "Hadoop Snappy"
	javaSnappy   codec = "snappy-java"
)

// longestMagic is enough bytes to tell every codec.
const longestMagic = 14

func hasPrefix(data []byte, prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }

// codecOf returns "" for data that is not compressed.
func codecOf(head []byte) codec {
	skippableFrame := len(head) >= 4 && head[0]&0xf0 == 0x50 && hasPrefix(head[1:], "\x2a\x4d\x18")
	switch {
	case hasPrefix(head, "\x1f\x8b"):
		return gzipCodec
	case hasPrefix(head, "\x28\xb5\x2f\xfd") || skippableFrame:
		return zstdCodec
	case hasPrefix(head, "\xfd7zXZ\x00"):
		return xzCodec
	case hasPrefix(head, "\x04\x22\x4d\x18") || hasPrefix(head, "\x02\x21\x4c\x18"):
		return lz4Codec
	case hasPrefix(head, "\xff\x06\x00\x00sNaPpY"):
		return framedSnappy
	case hasPrefix(head, javaSnappyMagic):
		return javaSnappy
	case startsHadoopSnappy(head):
		return hadoopSnappy
	case hasPrefix(head, "BZh") && len(head) > 4:
		// Text could start with those letters, but not go on with the mark of a block or of the end.
		if hasPrefix(head[4:], "1AY&SY") || hasPrefix(head[4:], "\x17\x72\x45\x38\x50\x90") {
			return bzip2Codec
		}
	}
	return ""
}

// needsMuchMemory reports whether unpacking may take more than a few MiB, so that only one such source should be open at a time.
func (c codec) needsMuchMemory(head []byte) bool {
	var frame zstd.Header
	if c == zstdCodec && frame.Decode(head) == nil {
		return frame.WindowSize > 4<<20 || frame.SingleSegment && frame.FrameContentSize > 4<<20
	}
	return c == xzCodec
}

// layer undoes one compression. It keeps what it can from one source to the next.
type layer struct {
	packed *bufio.Reader
	gzip   gzip.Reader
	zstd   *zstd.Decoder
	snappy *snappy.Reader
	text   text
}

func (l *layer) open(c codec, from io.Reader) (*unpacker, error) {
	if l.packed == nil {
		l.packed = bufio.NewReaderSize(nil, firstWindow)
	}
	l.packed.Reset(from)
	unpacked, err := l.start(c)
	u := &unpacker{codec: c, from: unpacked, packed: l.packed}
	if err != nil {
		return nil, u.explain(err)
	}
	return u, nil
}

func (l *layer) start(c codec) (_ io.Reader, err error) {
	switch c {
	case gzipCodec:
		return &gzipMembers{reader: &l.gzip, packed: l.packed, between: true}, nil
	case zstdCodec:
		if l.zstd == nil {
			// Without concurrency it reads only during Read, as Rewind needs.
			if l.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)); err != nil {
				return nil, err
			}
		}
		return l.zstd, l.zstd.Reset(l.packed)
	case bzip2Codec:
		return bzip2.NewReader(l.packed), nil
	case xzCodec:
		return openXZ(l.packed)
	case lz4Codec:
		return lz4.NewReader(l.packed), nil
	case framedSnappy:
		if l.snappy == nil {
			l.snappy = snappy.NewReader(nil)
		}
		l.snappy.Reset(l.packed)
		return l.snappy, nil
	}
	return &snappyBlocks{packed: l.packed, hadoop: c == hadoopSnappy}, nil
}

// gzipMembers reads gzip files that were joined. The library's own way holds the
// end of one back until the next has begun, which on a slow stream may take hours.
type gzipMembers struct {
	reader  *gzip.Reader
	packed  *bufio.Reader
	between bool
}

func (g *gzipMembers) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if g.between {
			if err := g.reader.Reset(g.packed); err != nil {
				return 0, err
			}
			g.reader.Multistream(false)
		}
		n, err = g.reader.Read(p)
		g.between = err == io.EOF //nolint:errorlint // a wrapped EOF is a broken connection
		if g.between {
			err = nil
		}
	}
	return n, err
}

// unpacker names the codec in its errors, and sees that nothing is left when the codec ends.
type unpacker struct {
	codec  codec
	from   io.Reader
	packed *bufio.Reader
	// With defersCutOff, a stream that is cut off ends like any other, and leaves its error in cutOff.
	defersCutOff bool
	cutOff       error
}

func (u *unpacker) Read(p []byte) (int, error) {
	n, err := u.from.Read(p)
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
		if _, err = u.packed.Peek(1); err == nil {
			err = errors.New("other data follows its end")
		}
	}
	if u.defersCutOff && errors.Is(err, io.ErrUnexpectedEOF) {
		u.cutOff = u.explain(err)
		return n, io.EOF
	}
	if err != nil && err != io.EOF { //nolint:errorlint // as above
		err = u.explain(err)
	}
	return n, err
}

func (u *unpacker) explain(err error) error {
	if err == io.ErrUnexpectedEOF || err == io.EOF { //nolint:errorlint // wrapped ones are the source's own
		return fmt.Errorf("the %s stream is cut off (%w); fetch or write it again", u.codec, io.ErrUnexpectedEOF)
	}
	return fmt.Errorf("unpack %s: %w", u.codec, err)
}
