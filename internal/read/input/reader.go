package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Options says how sources are read.
type Options struct {
	// ChunkSize is the size that chunks aim for: 1 MiB unless set, and at most 4 MiB.
	ChunkSize int
	// Records is the dotted path of the array that holds the records in each document.
	Records string
	// Envelope stands in for Records in the documents whose first member is an array of that name. Others are records.
	Envelope string
	// HoldsNoData, if set, leaves out members of archives by their paths.
	HoldsNoData func(path string) bool
	// Encoding names the character set of sources without a byte order mark.
	Encoding string
	// Whole keeps Split from cutting a source.
	Whole bool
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
	sources *List
	options Options
	streams map[int]*stream // by index in sources
	decoder *decoder
	ahead   *readAhead // started by the first object of a pass

	cursor   *listCursor
	index    int // of the source being read
	source   Source
	file     string // its Chunk.File
	digester digester
	stored   io.Closer
	framer   framer
	err      error // ends the pass

	done, total atomic.Int64
}

// NewReader returns a reader that stops when ctx ends. It reads nothing before Next.
func NewReader(ctx context.Context, sources *List, options Options) (*Reader, error) {
	decoder, err := newDecoder(options.Encoding)
	if err != nil {
		return nil, err
	}
	if options.ChunkSize <= 0 {
		options.ChunkSize = defaultChunkSize
	}
	options.ChunkSize = min(options.ChunkSize, longLine)
	r := &Reader{ctx: ctx, sources: sources, options: options, decoder: decoder, streams: map[int]*stream{}}
	for i, source := range sources.held {
		if source.Stream {
			kept, isKept := sources.copies[i]
			delete(sources.copies, i)
			r.streams[i] = &stream{ctx: ctx, source: source, spooling: options.Spool, tempDir: options.TempDir, spool: kept.file, spooled: kept.size, ended: isKept}
		}
	}
	r.cursor = sources.from(position{})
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
		case errors.Is(err, io.EOF) && r.index == r.sources.count:
			r.err = io.EOF
		case err == io.EOF: //nolint:errorlint // a wrapped EOF is a broken connection
			r.err = r.endSource()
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
	if r.index == r.sources.count {
		return io.EOF
	}
	if r.framer == nil {
		if err := r.openSource(); err != nil {
			return err
		}
	}
	c.Input, c.File, c.Converted = r.source.label(), r.file, r.decoder.converted
	if err := r.framer.next(c); err != nil {
		return err
	}
	if before := r.source.LinesBefore; before > 0 {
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
	return fmt.Errorf("read %s: %w", r.source.Name, err)
}

// endSource leaves the source's digest with the list, unless an earlier pass has.
func (r *Reader) endSource() error {
	if r.index == r.sources.digested() {
		digest, err := r.digester.finish()
		if err == nil {
			_, err = r.sources.digests.Write(digest[:])
		}
		if err != nil {
			return r.explain(err)
		}
	}
	r.closeSource()
	r.index++
	return nil
}

// openNext moves to the next source, and returns its stored bytes.
func (r *Reader) openNext() (_ io.Reader, err error) {
	at := r.cursor.at
	if r.source, err = r.cursor.next(); err != nil {
		return nil, err
	}
	stored, err := r.openStored(r.source, at)
	if err != nil {
		return nil, err
	}
	r.stored = stored
	if at.index < r.sources.digested() {
		return stored, nil
	}
	return r.digester.start(stored, r.source), nil
}

func (r *Reader) openSource() error {
	stored, err := r.openNext()
	if err != nil {
		return err
	}
	source := r.source
	r.decoder.converted, r.file = false, source.Name
	if source.IsFile() {
		r.file = source.Canonical()
	}
	r.file = strings.ToValidUTF8(r.file, "\ufffd")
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

func (r *Reader) openStored(source Source, at position) (io.ReadCloser, error) {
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
		r.ahead = startReadAhead(r.ctx, client, r.sources.from(at))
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
	r.cursor, r.index, r.err = r.sources.from(position{}), 0, nil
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
	total := r.sources.length
	for _, s := range r.streams {
		total += s.spooled
	}
	if r.Flowing() {
		total = 0
	}
	r.done.Store(0)
	r.total.Store(total)
}

// Progress counts this pass in stored bytes. The total is zero while a stream's end is unknown.
func (r *Reader) Progress() (done, total int64) { return r.done.Load(), r.total.Load() }

// Flowing reports whether the end of some stream has yet to be seen.
func (r *Reader) Flowing() bool {
	for _, s := range r.streams {
		if !s.ended {
			return true
		}
	}
	return false
}

// Drain reads streams to their end, so that the programs that feed them can finish.
// It leaves terminals and other devices alone.
func (r *Reader) Drain() error {
	for _, i := range slices.Sorted(maps.Keys(r.streams)) {
		if err := r.streams[i].drain(); err != nil {
			return fmt.Errorf("read %s: %w", r.streams[i].source.Name, err)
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
	for i, s := range r.streams {
		if r.sources.keepsCopies && s.ended && !s.unspooled && s.failed == nil {
			r.sources.copies[i], s.spool = streamCopy{s.spool, s.spooled}, nil
		} else if s.live != nil {
			r.sources.spent = true
		}
		errs = append(errs, s.close())
	}
	clear(r.streams)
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
