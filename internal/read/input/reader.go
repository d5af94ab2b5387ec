package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Options says how sources are read.
type Options struct {
	// ChunkSize is the size that chunks aim for: 1 MiB unless set, and at most 4 MiB.
	ChunkSize int
	// Records is the dotted path of the array that holds the records in each document.
	Records string
	// Encoding names the character set of sources without a byte order mark.
	Encoding string
	// Spool keeps what streams deliver in a file in TempDir, so that Rewind works on them.
	Spool   bool
	TempDir string
	// S3 is called only if a source is on S3.
	S3 func() (*s3.Client, error)
}

// framer cuts one source's text into chunks.
type framer interface {
	next(c *Chunk) error
	close()
}

// Reader reads sources in order. Calls must not overlap, except those of Progress.
type Reader struct {
	ctx     context.Context
	sources []Source
	options Options
	streams map[int]*stream // by index in sources
	decoder *decoder
	ahead   *readAhead // started by the first object of a pass

	index  int // of the source being read
	stored io.Closer
	framer framer
	err    error // ends the pass

	done, total atomic.Int64
}

// NewReader returns a reader that stops when ctx ends. It reads nothing before Next.
func NewReader(ctx context.Context, sources []Source, options Options) (*Reader, error) {
	decoder, err := newDecoder(options.Encoding)
	if err != nil {
		return nil, err
	}
	if options.ChunkSize <= 0 {
		options.ChunkSize = defaultChunkSize
	}
	options.ChunkSize = min(options.ChunkSize, longLine)
	r := &Reader{ctx: ctx, sources: sources, options: options, decoder: decoder, streams: map[int]*stream{}}
	for i, source := range sources {
		if source.Stream {
			r.streams[i] = &stream{ctx: ctx, source: source, spooling: options.Spool, tempDir: options.TempDir}
		}
	}
	r.measure()
	return r, nil
}

// Next fills c, reusing its memory. It returns io.EOF after the last chunk.
// An error comes after the chunks before it, and is repeated until Rewind.
func (r *Reader) Next(c *Chunk) error {
	for r.err == nil {
		err := r.step(c)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, io.EOF) && r.index == len(r.sources):
			r.err = io.EOF
		case err == io.EOF: //nolint:errorlint // a wrapped EOF is a broken connection
			r.closeSource()
			r.index++
		default:
			r.err = r.explain(err)
		}
	}
	return r.err
}

func (r *Reader) step(c *Chunk) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if r.index == len(r.sources) {
		return io.EOF
	}
	if r.framer == nil {
		if err := r.openSource(); err != nil {
			return err
		}
	}
	c.Input, c.Converted = r.sources[r.index].label(), r.decoder.converted
	if err := r.framer.next(c); err != nil {
		return err
	}
	if before := r.sources[r.index].LinesBefore; before > 0 {
		c.Line += before
		for i := range c.Lines {
			c.Lines[i] += before
		}
	}
	return nil
}

func (r *Reader) explain(err error) error {
	if r.ctx.Err() != nil {
		return r.ctx.Err()
	}
	if damage, ok := errors.AsType[*damageError](err); ok {
		return damage
	}
	if errors.Is(err, io.EOF) {
		// Callers take any EOF for the end of the input.
		err = errors.New(err.Error())
	}
	return fmt.Errorf("read %s: %w", r.sources[r.index].Name, err)
}

func (r *Reader) openSource() error {
	source := r.sources[r.index]
	stored, err := r.openStored(source)
	if err != nil {
		return err
	}
	r.stored, r.decoder.converted = stored, false
	counted := &meter{ctx: r.ctx, from: stored, done: &r.done, left: source.Length(), unbounded: source.Stream}
	if source.Range != nil {
		text, err := r.decoder.openRange(counted, source)
		r.framer = newLineFramer(source.label(), text, r.options.ChunkSize)
		return err
	}
	text := r.decoder.stored.reset(counted)
	if r.options.Records == "" && r.decoder.charset == nil {
		text.stream = r.streams[r.index]
	}
	if text.stallsAfterLine() {
		text.skipMark()
		r.framer = newLineFramer(source.Name, text, r.options.ChunkSize)
		return nil
	}
	text, err = r.decoder.unwrap(text, source.Name)
	if err != nil {
		return err
	}
	lineDelimited := false
	if r.options.Records == "" {
		if lineDelimited, err = isLineDelimited(text); err != nil {
			return err
		}
	}
	if lineDelimited {
		r.framer = newLineFramer(source.Name, text, r.options.ChunkSize)
	} else {
		r.framer = newDocumentFramer(source.Name, text, r.options)
	}
	return nil
}

func (r *Reader) openStored(source Source) (io.ReadCloser, error) {
	switch {
	case source.Stream:
		return io.NopCloser(r.streams[r.index]), nil
	case !source.onS3():
		return openFile(source)
	}
	if r.ahead == nil {
		client, err := connect(r.options.S3)
		if err != nil {
			return nil, err
		}
		r.ahead = startReadAhead(r.ctx, client, r.sources[r.index:])
	}
	return r.ahead.open(source), nil
}

func (r *Reader) closeSource() {
	if r.framer != nil {
		r.framer.close()
	}
	if r.stored != nil {
		_ = r.stored.Close() // it was only read
	}
	r.framer, r.stored = nil, nil
}

func (r *Reader) endPass() {
	r.closeSource()
	if r.ahead != nil {
		r.ahead.stop()
		r.ahead = nil
	}
}

// Rewind starts again from the first source. Files and objects must not have
// changed; a stream replays its spool and then goes on.
func (r *Reader) Rewind() error {
	for _, s := range r.streams {
		if s.unspooled {
			return fmt.Errorf("%s cannot be read a second time", s.source.Name)
		}
	}
	r.endPass()
	for _, s := range r.streams {
		s.at = 0
	}
	r.index, r.err = 0, nil
	r.measure()
	return nil
}

// StopSpooling makes this pass the last: streams replay what they spooled and spool no more.
func (r *Reader) StopSpooling() {
	for _, s := range r.streams {
		s.spooling = false
	}
}

func (r *Reader) measure() {
	var total int64
	for i, source := range r.sources {
		if s := r.streams[i]; s == nil {
			total += source.Length()
		} else if s.ended {
			total += s.spooled
		} else {
			total = 0
			break
		}
	}
	r.done.Store(0)
	r.total.Store(total)
}

// Progress counts this pass in stored bytes. The total is zero while a stream's end is unknown.
func (r *Reader) Progress() (done, total int64) { return r.done.Load(), r.total.Load() }

// Drain reads streams to their end, so that the programs that feed them can finish.
// It leaves terminals and other devices alone.
func (r *Reader) Drain() error {
	for i := range r.sources {
		if s := r.streams[i]; s != nil {
			if err := s.drain(); err != nil {
				return fmt.Errorf("read %s: %w", s.source.Name, err)
			}
		}
	}
	return nil
}

// Close releases files, spools and goroutines. It can be called again.
func (r *Reader) Close() error {
	r.endPass()
	r.decoder.close()
	r.err = errors.New("the input is closed")
	var errs []error
	for _, s := range r.streams {
		errs = append(errs, s.close())
	}
	return errors.Join(errs...)
}

// meter counts stored bytes, and stops a long scan when the load is cancelled.
type meter struct {
	ctx       context.Context
	from      io.Reader
	done      *atomic.Int64
	left      int64 // a range reads a little more than it owns
	unbounded bool
}

func (m *meter) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.from.Read(p)
	counted := int64(n)
	if !m.unbounded {
		counted = min(counted, m.left)
		m.left -= counted
	}
	m.done.Add(counted)
	return n, err
}
