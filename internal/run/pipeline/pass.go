package pipeline

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/athenaload/athenaload/internal/columns/shred"
)

// step handles chunks on one goroutine. Work runs beside that of other chunks;
// finish follows it, and runs after the finish of every earlier chunk.
type step interface {
	work(*chunk) error
	finish(*chunk) error
}

// errEnough, from finish, ends a pass early and without failure.
var errEnough = errors.New("enough has been read")

// run reads on from where the Reader stands, and reports whether it reached the end.
func (p *Pipeline) run(ctx context.Context, extent Extent, newStep func() step) (ended bool, err error) {
	steps := 1
	// Where a limit on records falls in a chunk depends on the chunks before it.
	if extent.Limit == shred.NoLimit && p.Workers > 1 {
		// The spare one keeps the cores busy while another waits for its turn.
		steps = p.Workers + 1
	}
	r := &pass{pipeline: p, turn: make(chan error, 1), waiting: p.putBack}
	if extent.Bytes > 0 {
		r.headLimit = 2*extent.Bytes + mebibyte // Chunks have spare room.
	}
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
	// headLimit is the memory that the head may keep. It is zero unless the pass reads only the head.
	headLimit int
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
		err, finished := c.err, false
		if err == nil {
			err = s.work(c)
		}
		if earlier := <-previous; earlier != nil {
			err = earlier
		} else if err == nil {
			err = cmp.Or(ctx.Err(), s.finish(c))
			finished = err == nil || errors.Is(err, errEnough)
		}
		// It is this chunk's turn, so those that the pipeline holds on to stay in order.
		spare = c
		switch {
		case finished:
			// One huge record must not keep its memory for good.
			if p.keep(c, r.headLimit) || max(cap(c.Data), cap(c.read.Data)) > 8*mebibyte {
				spare = new(chunk)
			}
		case endsEarly(err):
			p.putBack = append(p.putBack, c)
		case !errors.Is(err, errEnded):
			p.head, p.pastHead = nil, true
			p.Cancel(err)
		}
		done <- err
		if err != nil {
			return
		}
	}
}

// endsEarly reports whether err ends a pass that another may go on from.
func endsEarly(err error) bool { return errors.Is(err, errEnough) || errors.Is(err, ErrWrongGuess) }
