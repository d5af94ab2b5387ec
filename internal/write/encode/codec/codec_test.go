package codec

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/anchore/go-lzo"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

func decompress(kind Kind, block []byte, size int) ([]byte, error) {
	switch kind {
	case Snappy:
		return s2.Decode(nil, block)
	case Gzip:
		r, err := gzip.NewReader(bytes.NewReader(block))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(r)
	case Zlib:
		return io.ReadAll(flate.NewReader(bytes.NewReader(block)))
	case LZO:
		out := make([]byte, size)
		n, err := lzo.Decompress(block, out)
		return out[:n], err
	case Zstd:
		r, err := zstd.NewReader(bytes.NewReader(block))
		if err != nil {
			return nil, err
		}
		defer r.Close()
		return io.ReadAll(r)
	default:
		return block, nil
	}
}

func TestCompressAppendsOneBlock(t *testing.T) {
	noise, text := make([]byte, 70000), bytes.Repeat([]byte("again and "), 200000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, kind := range []Kind{None, Snappy, Gzip, Zlib, LZO, Zstd} {
		c, err := New(kind)
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range [][]byte{text, noise, {}, {7}} {
			block, kept := bytes.CutPrefix(c.Compress([]byte("before"), want), []byte("before"))
			got, err := decompress(kind, block, len(want))
			if !kept || err != nil || !bytes.Equal(got, want) {
				t.Errorf("%s, %d bytes: prefix kept %t, %d bytes back, error %v", kind, len(want), kept, len(got), err)
			}
		}
		if size := len(c.Compress(nil, text)); kind != None && size > len(text)/10 {
			t.Errorf("%s made %d bytes of %d", kind, size, len(text))
		}
	}
}

func TestUnknownKind(t *testing.T) {
	if _, err := New("lz4"); err == nil {
		t.Error("lz4 was accepted")
	}
}
