package pipeline

import (
	"context"
	"errors"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/infer"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/write/route"
)

// Sink takes the rows of a pass.
type Sink interface {
	// Worker returns the sink's side of one goroutine. It is called before the pass starts.
	Worker() SinkWorker
}

// SinkWorker takes one batch at a time.
type SinkWorker interface {
	// Batch returns the batch to fill next.
	Batch() *column.Batch
	// Prepare does what need not wait for earlier batches. It gets each row's partition.
	Prepare(partitions []uint32) error
	// Deliver follows Prepare, in input order.
	Deliver() error
}

// Conversion is a pass that turns records into rows.
type Conversion struct {
	// Shred needs only its Fields, Extra and SkipHollow.
	Shred      shred.Options
	Partitions *route.Partitions
	Sink       Sink
	Extent     Extent
	// Guess is set if the fields were inferred from the head of the input only.
	Guess *Guess
}

// Convert reads on from where the Reader stands, and returns the tally with the records that it read.
func (p *Pipeline) Convert(ctx context.Context, conversion Conversion, tally Tally) (Tally, error) {
	options := &conversion.Shred
	options.Tick, options.Times, options.StopAtReject = p.Declared.Tick, p.Declared.Times, p.Declared.StopAtReject
	options.ORC, options.Fills, options.Supplied = p.Declared.ORC, p.Declared.Fills, p.Declared.Supplied
	options.Widening, options.RoundDecimals = p.Declared.Widening, p.Declared.RoundDecimals
	options.Identity = p.Declared.Identity
	_, err := p.run(ctx, conversion.Extent, func() step {
		s := &converting{Conversion: conversion, observer: observer{pipeline: p}, tally: &tally, sink: conversion.Sink.Worker()}
		s.Shred.Router = conversion.Partitions.Router(options.Fields)
		if s.Guess != nil {
			s.tree = s.Guess.Tree
		}
		return s
	})
	return tally, err
}

type converting struct {
	Conversion
	observer
	tally    *Tally
	sink     SinkWorker
	shredder *shred.Shredder
	// expecting is the guess that the shredder checks.
	expecting *infer.Schema
	result    shred.Result
	rows      int64
	// observed is set if the chunk has been inferred from, rather than converted.
	observed bool
}

func (s *converting) work(c *chunk) error {
	var guessed *infer.Schema
	if s.Guess != nil {
		guessed = s.Guess.Schema()
	}
	err := s.convert(c, guessed)
	s.observed = errors.Is(err, shred.ErrSurprise)
	if s.observed {
		return s.observe(c, shred.NoLimit)
	}
	return err
}

// convert fills the sink's batch, checking the guess if there is one.
func (s *converting) convert(c *chunk, guessed *infer.Schema) error {
	if s.shredder == nil || guessed != s.expecting {
		options := s.Shred
		s.expecting = guessed
		if guessed != nil {
			options.Expect = guessed.Expect
		}
		s.shredder = shred.New(options)
	}
	limit, batch := shred.NoLimit, s.sink.Batch()
	if s.Extent != Everything {
		limit = s.Extent.left(s.tally)
	}
	if err := c.shred(s.shredder, limit, batch, &s.result); err != nil {
		return err
	}
	s.rows = int64(batch.Rows)
	if sink, ok := s.sink.(DeleteSink); ok {
		sink.MarkDeletes(s.result.Deletes)
	}
	return s.sink.Prepare(s.result.Partitions)
}

func (s *converting) finish(c *chunk) error {
	if s.observed {
		if err := s.Guess.learn(s.seen); err != nil {
			return err
		}
		if err := s.convert(c, nil); err != nil {
			return err
		}
	}
	if err := s.pipeline.count(s.tally, c, s.rows, &s.result); err != nil {
		return err
	}
	if err := s.sink.Deliver(); err != nil || !s.Extent.reached(s.tally) {
		return err
	}
	return errEnough
}
