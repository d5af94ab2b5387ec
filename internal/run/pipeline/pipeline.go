// Package pipeline makes passes over an input, a chunk to each core at a time,
// with results that are those of reading it from start to end.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/read/jsontext"
	"github.com/athenaload/athenaload/internal/shape"
	"github.com/athenaload/athenaload/internal/write/route"
)

// Pipeline reads one input.
type Pipeline struct {
	Reader *input.Reader
	// Cancel ends the Reader's context, so that a failed pass need not wait for a stalled pipe.
	Cancel  context.CancelCauseFunc
	Workers int
	// Shape, if set, turns the records that are read into those that are loaded. Its work ends with Reading, the Reader's context.
	Shape   *shape.Plan
	Reading context.Context
	// Deletes is nil if no record deletes.
	Deletes *Deletes
	// Declared shreds only what is declared, which finds the bad records
	// before inference sees them. Its Tick, Times, RoundDecimals, ORC, StopAtReject, Fills, Supplied and Widening serve every pass.
	Declared shred.Options
	Rules    route.Rules
	// OnRejects is told, in order, of a chunk's bad records and of how many came
	// before in this pass. Its error ends the pass.
	OnRejects func(rejects []RecordError, before int64) error
	// OnChunk is told of the pass so far, in order.
	OnChunk func(*Tally)
	// Sequence numbers the next chunk. It only grows, so a key's position in an
	// earlier pass, which saw no later record first, stays the earliest.
	Sequence int64

	// putBack holds, in order, the chunks that a wrong guess left unfinished. The next pass starts with them.
	putBack []*chunk
}

// Rewind makes the next pass start with the first record.
func (p *Pipeline) Rewind() error {
	p.putBack = nil
	return p.Reader.Rewind()
}

// chunk is a piece of the input, ready to scan.
type chunk struct {
	// Chunk is read, or what shaping has made of that.
	input.Chunk
	read input.Chunk
	// shaper is kept from chunk to chunk, and shaped is set if it has made this one.
	shaper   *shape.Shaper
	shaped   bool
	sequence int64
	index    jsontext.Index
	text     jsontext.Text
	// deletes has the offsets of the records that delete, which are trimmed in text.
	deletes []int
	trimmer *trimmer
	// undecodable has a Count if some of the text could not be decoded.
	undecodable shred.Note
	// err is why there is no chunk to work on: errEnded, or a failure to read or prepare it.
	err error
}

// prepare makes what has been read ready to scan.
func (c *chunk) prepare(p *Pipeline) (err error) {
	c.Chunk, c.shaped = c.read, p.Shape.Changes(&c.read)
	c.undecodable = c.findUndecodable()
	if c.shaped {
		if c.shaper == nil {
			c.shaper = p.Shape.Shaper(p.Reading)
		}
		if c.Chunk, err = c.shaper.Shape(c.read); err != nil {
			return err
		}
	}
	c.text = c.index.Text(c.Data)
	if p.Deletes != nil {
		c.trimDeletes(p.Deletes)
	}
	return nil
}

// shred converts the chunk's records, as far as the limit.
func (c *chunk) shred(s *shred.Shredder, limit shred.Limit, batch *column.Batch, result *shred.Result) error {
	s.Locate(shred.Place{Deletes: c.deletes, Line: c.Line, Lines: c.Lines, Origin: func(line int64) (string, int64) {
		at := c.Origin(line)
		return at.File, at.Line
	}})
	return s.Shred(c.text, len(c.Data), limit, batch, result)
}

// step handles chunks on one goroutine. Work runs beside that of other chunks;
// finish follows it, and runs after the finish of every earlier chunk.
type step interface {
	work(*chunk) error
	finish(*chunk) error
}

// errEnough, from finish, ends a pass with a single step early and without failure.
var errEnough = errors.New("enough has been read")

// run reads on from where the Reader stands, and reports whether it reached the end.
func (p *Pipeline) run(ctx context.Context, parallel bool, newStep func() step) (ended bool, err error) {
	steps := 1
	if parallel && p.Workers > 1 {
		// The spare one keeps the cores busy while another waits for its turn.
		steps = p.Workers + 1
	}
	r := &pass{pipeline: p, turn: make(chan error, 1), waiting: p.putBack}
	p.putBack = nil
	r.turn <- nil
	var group sync.WaitGroup
	for range steps {
		s := newStep()
		group.Go(func() { r.serve(ctx, s) })
	}
	group.Wait()
	p.putBack = append(p.putBack, r.waiting...)
	switch err := <-r.turn; {
	case errors.Is(err, errEnough):
		return false, nil
	case errors.Is(err, errEnded):
		return true, nil
	default:
		return false, err
	}
}

// errEnded takes the place of the chunk after the last.
var errEnded = errors.New("the input has ended")

// pass hands out chunks, each with a place in a chain of turns.
// The first error in input order passes down the rest of the chain.
type pass struct {
	pipeline *Pipeline
	mu       sync.Mutex
	// turn yields the outcome of every chunk handed out so far.
	turn chan error
	// waiting holds the chunks that the pass before put back, and that are not handed out yet.
	waiting []*chunk
}

// next returns the next chunk, prepared, and its place in the chain. It uses the memory of spare.
func (r *pass) next(spare *chunk) (c *chunk, previous <-chan error, done chan error) {
	p := r.pipeline
	r.mu.Lock()
	previous, done = r.turn, make(chan error, 1)
	r.turn = done
	if len(r.waiting) > 0 {
		c, r.waiting[0], r.waiting = r.waiting[0], nil, r.waiting[1:]
		r.mu.Unlock()
		return c, previous, done
	}
	c = spare
	c.sequence, c.err = p.Sequence, p.Reader.Next(&c.read)
	p.Sequence++
	if c.err == nil {
		c.err = p.Shape.SeekTable(p.Reading, c.read)
	}
	r.mu.Unlock()
	if c.err == io.EOF { //nolint:errorlint // A wrapped EOF is a cut-off input, not its end.
		c.err = errEnded
	} else if c.err == nil {
		c.err = c.prepare(p)
	}
	return c, previous, done
}

func (r *pass) serve(ctx context.Context, s step) {
	p := r.pipeline
	for spare := new(chunk); ; {
		c, previous, done := r.next(spare)
		err := c.err
		if err == nil {
			err = s.work(c)
		}
		if earlier := <-previous; earlier != nil {
			err = earlier
		} else if err == nil {
			err = cmp.Or(ctx.Err(), s.finish(c))
		}
		if errors.Is(err, ErrWrongGuess) {
			p.putBack = append(p.putBack, c) // It is this chunk's turn, so they stay in order.
		}
		done <- err
		if err != nil {
			if !errors.Is(err, errEnded) && !errors.Is(err, errEnough) && !errors.Is(err, ErrWrongGuess) {
				p.Cancel(err)
			}
			return
		}
		spare = c
		if max(cap(c.Data), cap(c.read.Data)) > 8*mebibyte {
			spare = new(chunk) // One huge record must not keep its memory for good.
		}
	}
}
