// Package pipeline makes passes over an input, a chunk to each core at a time,
// with results that are those of reading it from start to end.
package pipeline

import (
	"context"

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

	// putBack holds, in order, the chunks that were read but not finished when a pass ended early. The next pass starts with them.
	putBack []*chunk
	// head holds the chunks that have been finished since the start of the input, unless pastHead is set.
	head      []*chunk
	headBytes int
	pastHead  bool
}

// Rewind makes the next pass start with the first record. If only the head has been read, that is not read again.
func (p *Pipeline) Rewind() error {
	if !p.pastHead {
		p.putBack, p.head, p.headBytes = append(p.head, p.putBack...), nil, 0
		return nil
	}
	p.putBack, p.headBytes, p.pastHead = nil, 0, false
	return p.Reader.Rewind()
}

// keep adds a finished chunk to the head and reports true, if the head then has at most that much memory.
func (p *Pipeline) keep(c *chunk, limit int) bool {
	p.headBytes += cap(c.read.Data)
	if p.pastHead || p.headBytes > limit {
		p.head, p.pastHead = nil, true
		return false
	}
	p.head = append(p.head, c)
	return true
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
