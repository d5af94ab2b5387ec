package s3store

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/athenaload/athenaload/internal/store/tempfile"
)

// blockSize is the unit in which parts grow, so that a small file holds little.
const blockSize = 32 << 10

// block is memory, or else a place in the pool's file.
type block struct {
	memory *[blockSize]byte
	offset int64
}

// bufferPool holds the unsent bytes of all a store's uploads: in memory up to
// the budget, and beyond it in one file that exists only while it is in use.
type bufferPool struct {
	tempDir string
	spare   sync.Pool
	// waitForMemory is set if the budget has room to fill a part while another is sent.
	// With less, waiting would make filling and sending take turns, so the file is used.
	waitForMemory bool

	mu sync.Mutex
	// free counts the blocks left in the budget. sending counts those of sealed
	// parts, which come back without the help of any writer.
	free, sending int
	returned      chan struct{} // closed and replaced when blocks come back

	file       *tempfile.File
	fileBlocks int
	holes      []int64 // the unused places in the file
}

func newBufferPool(memory, partSize int64, tempDir string) *bufferPool {
	return &bufferPool{
		tempDir:       tempDir,
		spare:         sync.Pool{New: func() any { return new([blockSize]byte) }},
		waitForMemory: 2*partSize <= memory,
		free:          int(memory / blockSize),
		returned:      make(chan struct{}),
	}
}

// grow adds a block to a part. It waits for memory only if some is on its way
// back, so never for a writer.
func (b *bufferPool) grow(ctx context.Context, p *part) error {
	b.mu.Lock()
	for b.waitForMemory && b.free == 0 && b.sending > 0 {
		returned := b.returned
		b.mu.Unlock()
		select {
		case <-returned:
		case <-ctx.Done():
			return ctx.Err()
		}
		b.mu.Lock()
	}
	defer b.mu.Unlock()

	if b.free > 0 {
		b.free--
		p.inMemory++
		p.blocks = append(p.blocks, block{memory: b.spare.Get().(*[blockSize]byte)})
		return nil
	}
	if b.file == nil {
		file, err := tempfile.Create(b.tempDir)
		if err != nil {
			return err
		}
		b.file = file
	}
	offset := int64(b.fileBlocks) * blockSize
	if last := len(b.holes) - 1; last >= 0 {
		offset, b.holes = b.holes[last], b.holes[:last]
	} else {
		b.fileBlocks++
	}
	p.file, p.blocks = b.file, append(p.blocks, block{offset: offset})
	return nil
}

// part is up to one part's worth of an upload's bytes. It is written, sealed,
// read any number of times, and released.
type part struct {
	pool     *bufferPool
	file     *tempfile.File // stays open while a block is in it
	blocks   []block
	size     int64
	inMemory int
	sealed   bool
}

func (p *part) write(ctx context.Context, data []byte) error {
	for len(data) > 0 {
		at := p.size % blockSize
		if at == 0 {
			if err := p.pool.grow(ctx, p); err != nil {
				return err
			}
		}
		last, piece := p.blocks[len(p.blocks)-1], data[:min(len(data), int(blockSize-at))]
		if last.memory != nil {
			copy(last.memory[at:], piece)
		} else if _, err := p.file.WriteAt(piece, last.offset+at); err != nil {
			return tempfile.Explain(err)
		}
		p.size += int64(len(piece))
		data = data[len(piece):]
	}
	return nil
}

// seal promises that the part will be released without the help of any writer.
func (p *part) seal() partReader {
	p.pool.mu.Lock()
	defer p.pool.mu.Unlock()
	p.sealed = true
	p.pool.sending += p.inMemory
	return partReader{io.NewSectionReader(p, 0, p.size)}
}

// ReadAt is called only through the part's reader, which keeps it within the size.
func (p *part) ReadAt(data []byte, offset int64) (int, error) {
	for n := 0; n < len(data); {
		at := offset % blockSize
		from, piece := p.blocks[offset/blockSize], data[n:min(len(data), n+int(blockSize-at))]
		if from.memory != nil {
			copy(piece, from.memory[at:])
		} else if _, err := p.file.ReadAt(piece, from.offset+at); err != nil {
			return n, fmt.Errorf("reading a temporary file: %w", err)
		}
		n += len(piece)
		offset += int64(len(piece))
	}
	return len(data), nil
}

func (p *part) release() {
	b := p.pool
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, block := range p.blocks {
		if block.memory != nil {
			b.spare.Put(block.memory)
		} else {
			b.holes = append(b.holes, block.offset)
		}
	}
	b.free += p.inMemory
	if p.sealed {
		b.sending -= p.inMemory
	}
	*p = part{pool: b}
	close(b.returned)
	b.returned = make(chan struct{})

	if b.file != nil && len(b.holes) == b.fileBlocks {
		_ = b.file.Close() // nothing in it is wanted any more
		b.file, b.fileBlocks, b.holes = nil, 0, nil
	}
}

// partReader is a part's bytes in the form that the upload manager asks for.
type partReader struct{ *io.SectionReader }

func (r partReader) WriteTo(w io.Writer) (int64, error) { return io.Copy(w, r.SectionReader) }
