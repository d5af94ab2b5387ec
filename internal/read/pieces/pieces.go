// Package pieces cuts a stream that may never end into pieces of whole records.
package pieces

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/store/tempfile"
)

const (
	// maxBytes ends a piece early. Reading waits while one that large is not yet taken.
	maxBytes = 128 << 20
	// stopGrace is how long reading goes on after a stop, for what the producer has written already.
	stopGrace = 250 * time.Millisecond
)

// Piece is records, one a line, in a temporary file. It must be closed.
type Piece struct {
	// LinesBefore counts the stream's lines before the piece's first.
	LinesBefore int64
	file        *tempfile.File
	size, lines int64
}

// Reader returns the records from their start.
func (p *Piece) Reader() *os.File {
	_, _ = p.file.Seek(0, io.SeekStart) // A regular file can always seek to its start.
	return p.file.File
}

// Close removes the piece's file.
func (p *Piece) Close() error { return p.file.Close() }

// add writes records that begin on a line of the stream, after the blank lines that keep that their number.
func (p *Piece) add(line int64, records []byte) error {
	blanks := bytes.Repeat([]byte("\n"), int(max(line-1-p.LinesBefore-p.lines, 0)))
	for _, text := range [][]byte{blanks, records} {
		if len(text) == 0 {
			continue
		}
		if _, err := p.file.Write(text); err != nil {
			// What was written before stays whole, and can still be loaded.
			return errors.Join(tempfile.Explain(err), p.file.Truncate(p.size))
		}
		p.size, p.lines = p.size+int64(len(text)), p.lines+int64(bytes.Count(text, []byte("\n")))
	}
	return nil
}

// Cutter reads a stream in the background.
type Cutter struct {
	// Pieces yields a piece for each interval in which a record came. It must be read until it is closed.
	Pieces <-chan *Piece
	// Err is why reading failed, and CutOff says that a stop came in the middle of a record.
	// Both are set by the time that Pieces is closed.
	Err    error
	CutOff bool

	tempDir string
	current *Piece
}

// Start reads the stream until it ends or ctx does. Every whole record that was read by then is in a piece.
func Start(ctx context.Context, name string, stream io.Reader, interval time.Duration, options input.Options) *Cutter {
	pieces := make(chan *Piece)
	c := &Cutter{Pieces: pieces, tempDir: options.TempDir}
	options.Eager = true
	ctx, stop := context.WithCancel(ctx)
	chunks := make(chan *input.Chunk)
	var readErr error
	go func() {
		defer close(chunks)
		readErr = c.read(ctx, input.FromReader(name, endOnStop(ctx, stream)), options, chunks)
	}()
	go func() {
		defer close(pieces)
		c.Err = c.gather(chunks, interval, pieces)
		stop()
		for range chunks { // After a failed write, what is still read has nowhere to go.
		}
		c.Err = cmp.Or(c.Err, readErr)
		if c.current != nil {
			pieces <- c.current
		}
	}()
	return c
}

// endOnStop returns the stream, but with its end soon after that of ctx. A Read that is blocked then is left to return by itself.
func endOnStop(ctx context.Context, stream io.Reader) io.Reader {
	r, w := io.Pipe()
	var passing sync.Mutex // Bytes that have been read are passed on before the end.
	context.AfterFunc(ctx, func() {
		time.Sleep(stopGrace)
		passing.Lock()
		defer passing.Unlock()
		_ = w.Close()
	})
	go func() {
		buffer := make([]byte, 256<<10)
		for {
			n, err := stream.Read(buffer)
			if n > 0 {
				passing.Lock()
				_, writeErr := w.Write(buffer[:n])
				passing.Unlock()
				err = cmp.Or(writeErr, err)
			}
			if err != nil {
				w.CloseWithError(err)
				return
			}
		}
	}()
	return r
}

// read sends each chunk, which the receiver may use until it takes the next.
func (c *Cutter) read(ctx context.Context, source input.Source, options input.Options, chunks chan<- *input.Chunk) error {
	reader, err := input.NewReader(context.WithoutCancel(ctx), input.ListOf(source), options)
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }()
	for chunk, spare := new(input.Chunk), new(input.Chunk); ; chunk, spare = spare, chunk {
		err := reader.Next(chunk)
		if err == nil && ctx.Err() != nil {
			return c.readLast(reader, chunk, chunks)
		}
		if err != nil {
			return c.explain(ctx.Err() != nil, err)
		}
		chunks <- chunk
	}
}

// readLast reads on after a stop, a chunk ahead, since the very last line may be half of one.
func (c *Cutter) readLast(reader *input.Reader, chunk *input.Chunk, chunks chan<- *input.Chunk) error {
	for {
		next := new(input.Chunk)
		err := reader.Next(next)
		if err == nil {
			chunks <- chunk
			chunk = next
			continue
		}
		start := bytes.LastIndexByte(chunk.Data[:len(chunk.Data)-1], '\n') + 1
		end := start + input.WholeDocuments(chunk.Data[start:])
		if rest := bytes.TrimSpace(chunk.Data[end:]); len(rest) > 0 && !json.Valid(rest) {
			chunk.Data, c.CutOff = chunk.Data[:end], true
			if end > start {
				chunk.Data = append(chunk.Data, '\n')
			}
		}
		chunks <- chunk
		return c.explain(true, err)
	}
}

// explain takes the damage that a stop does to a stream, such as an array left open, for its end.
func (c *Cutter) explain(stopped bool, err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	if stopped {
		c.CutOff = true
		return nil
	}
	return err
}

// gather adds chunks to the current piece, and offers that once it is due or full.
func (c *Cutter) gather(chunks <-chan *input.Chunk, interval time.Duration, pieces chan<- *Piece) error {
	for ticks, due := time.NewTicker(interval), false; ; {
		take, offer := chunks, pieces
		if c.current != nil && c.current.size >= maxBytes {
			take = nil
		} else if !due {
			offer = nil
		}
		select {
		case <-ticks.C:
			due = c.current != nil
		case offer <- c.current:
			c.current, due = nil, false
		case chunk, more := <-take:
			if !more {
				return nil
			}
			if err := c.add(chunk); err != nil {
				return err
			}
		}
	}
}

func (c *Cutter) add(chunk *input.Chunk) error {
	if len(bytes.TrimSpace(chunk.Data)) == 0 {
		return nil
	}
	if c.current == nil {
		file, err := tempfile.Create(c.tempDir)
		if err != nil {
			return err
		}
		c.current = &Piece{LinesBefore: chunk.Line - 1, file: file}
		if chunk.Lines != nil {
			c.current.LinesBefore = chunk.Lines[0] - 1
		}
	}
	if chunk.Lines == nil {
		// The end of a line whose records came in the chunk before must not count as another.
		if first, rest, _ := bytes.Cut(chunk.Data, []byte("\n")); len(bytes.TrimSpace(first)) == 0 {
			return c.current.add(chunk.Line+1, rest)
		}
		return c.current.add(chunk.Line, chunk.Data)
	}
	i := 0
	for record := range bytes.Lines(chunk.Data) {
		if err := c.current.add(chunk.Lines[i], record); err != nil {
			return err
		}
		i++
	}
	return nil
}
