package orc

import (
	"io"
	"testing"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode/codec"
)

var everyCodec = []codec.Kind{codec.None, codec.Snappy, codec.Zlib, codec.LZO, codec.Zstd}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newEncoder(tb testing.TB, kind codec.Kind, options datafile.Options) *encoder {
	tb.Helper()
	e, ok := must(New(must(codec.New(kind)), options)).(*encoder)
	if !ok {
		tb.Fatal("New returned another type")
	}
	return e
}

func writeStripes(tb testing.TB, e *encoder, w io.Writer, workers int, stripes ...[]*column.Batch) datafile.Stats {
	tb.Helper()
	f, bound := e.NewFile(w), e.Overhead()
	for _, batches := range stripes {
		g := must(e.Encode(batches, workers))
		bound += g.Size() + g.Metadata()
		if err := f.Append(g); err != nil {
			tb.Fatal(err)
		}
	}
	stats := must(f.Close())
	if stats.Bytes > bound {
		tb.Fatalf("the file has %d bytes, and was promised to have at most %d", stats.Bytes, bound)
	}
	return stats
}
