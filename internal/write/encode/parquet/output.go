package parquet

import (
	"io"
	"sync"
)

const blockSize = 64 << 10

type block [blockSize]byte

// output holds encoded pages in pooled blocks, so that growing copies nothing and wastes under one block.
type output struct {
	pool   *sync.Pool
	blocks []*block
	size   int
}

func (o *output) append(p []byte) {
	for len(p) > 0 {
		if o.size == len(o.blocks)*blockSize {
			o.blocks = append(o.blocks, o.pool.Get().(*block))
		}
		n := copy(o.blocks[len(o.blocks)-1][o.size%blockSize:], p)
		o.size, p = o.size+n, p[n:]
	}
}

func (o *output) release() {
	for _, b := range o.blocks {
		o.pool.Put(b)
	}
	o.blocks, o.size = nil, 0
}

// span is a range of an output's bytes.
type span struct {
	output   *output
	from, to int
}

func (s span) size() int64 { return int64(s.to - s.from) }

func (s span) writeTo(w io.Writer) error {
	for at := s.from; at < s.to; {
		piece := s.output.blocks[at/blockSize][at%blockSize:]
		piece = piece[:min(len(piece), s.to-at)]
		if _, err := w.Write(piece); err != nil {
			return err
		}
		at += len(piece)
	}
	return nil
}
