package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/text/encoding"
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
	// Mask, if set, is applied to the names that chunks carry.
	Mask func(name string) string
	// Encoding names the character set of sources without a byte order mark.
	Encoding string
	// Exclude leaves out members of archives, and IgnoreFolderKeys keeps Chunk.Folders empty.
	Exclude          Exclusions
	IgnoreFolderKeys bool
	// Workers is the number of sources that are unpacked at a time: 2 unless set higher. Each holds up to four chunks.
	Workers int
	// Eager hands over a slow stream's records even before their line has ended or the stream's form is certain.
	// Which records of broken text are bad may then depend on timing.
	Eager bool
	// Whole keeps Split from cutting a source.
	Whole bool
	// Spool keeps what streams deliver in a file in TempDir, so that Rewind works on them.
	Spool   bool
	TempDir string
	// S3 is called only if a source is on S3.
	S3 func() (*s3.Client, error)

	onlyDigests bool
}

// Reader reads sources in order, a few chunks ahead of its caller. It must be closed.
// Calls must not overlap, except those of Progress.
type Reader struct {
	ctx     context.Context
	sources *List
	options Options
	charset encoding.Encoding
	streams map[int]*stream // by index in sources

	pass *pass // started by the first Next
	err  error // ends the pass

	done, total atomic.Int64
}

// NewReader returns a reader that stops when ctx ends. It reads nothing before Next.
func NewReader(ctx context.Context, sources *List, options Options) (*Reader, error) {
	charset, err := findCharset(options.Encoding)
	if err != nil {
		return nil, err
	}
	if options.ChunkSize <= 0 {
		options.ChunkSize = defaultChunkSize
	}
	options.ChunkSize, options.Workers = min(options.ChunkSize, longLine), max(options.Workers, 2)
	r := &Reader{ctx: ctx, sources: sources, options: options, charset: charset, streams: map[int]*stream{}}
	for i, source := range sources.held {
		if source.Stream {
			kept, isKept := sources.copies[i]
			delete(sources.copies, i)
			s := &stream{source: source, tempDir: options.TempDir, spool: kept.file, spooled: kept.size}
			s.spooling.Store(options.Spool)
			s.ended.Store(isKept)
			r.streams[i] = s
		}
	}
	r.measure()
	return r, nil
}

// Next fills c, and takes what c held for reuse. It returns io.EOF after the last chunk.
// An error comes after the chunks before it, and is repeated until Rewind.
func (r *Reader) Next(c *Chunk) error {
	if r.err != nil {
		return r.err
	}
	if r.pass == nil {
		r.pass = r.startPass()
	}
	if err := r.pass.next(c); err != nil {
		r.err = cmp.Or(r.ctx.Err(), err)
		r.endPass()
	}
	return r.err
}

func (r *Reader) endPass() {
	if r.pass != nil {
		r.pass.stop()
		r.pass = nil
	}
}

// Rewind starts again from the first source. Files and objects must not have
// changed; a stream replays its spool and then goes on.
func (r *Reader) Rewind() error {
	r.endPass()
	for _, s := range r.streams {
		if s.unspooled {
			r.err = fmt.Errorf("%s cannot be read a second time", s.source.Name)
			return r.err
		}
	}
	for _, s := range r.streams {
		s.at = 0
	}
	r.err = nil
	r.measure()
	return nil
}

// StopSpooling makes this pass the last: streams replay what they spooled and spool no more.
func (r *Reader) StopSpooling() {
	for _, s := range r.streams {
		s.spooling.Store(false)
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
		if !s.ended.Load() {
			return true
		}
	}
	return false
}

// Drain reads streams to their end, so that the programs that feed them can finish.
// It leaves terminals and other devices alone, and ends the pass.
func (r *Reader) Drain() error {
	r.endPass()
	r.err = errors.New("the input was drained")
	for _, i := range slices.Sorted(maps.Keys(r.streams)) {
		if err := r.streams[i].drain(r.ctx); err != nil {
			return fmt.Errorf("read %s: %w", r.streams[i].source.Name, err)
		}
	}
	return nil
}

// Close releases files, spools and goroutines. It can be called again.
func (r *Reader) Close() error {
	r.endPass()
	r.err = errors.New("the input is closed")
	var errs []error
	for i, s := range r.streams {
		if r.sources.keepsCopies && s.ended.Load() && !s.unspooled && s.failed == nil {
			r.sources.copies[i], s.spool = streamCopy{s.spool, s.spooled}, nil
		} else if s.live != nil {
			r.sources.spent = true
		}
		errs = append(errs, s.close())
	}
	clear(r.streams)
	return errors.Join(errs...)
}
