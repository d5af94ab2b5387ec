// Package output turns a load's batches into staged data files, in bounded memory.
//
// The first few dozen partitions are live: their rows are encoded and uploaded while the
// input is read. The rows of the others spill, and become files afterwards.
// With a sort order no partition is live, since the last row read may be the first to write.
package output

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/route"
	"github.com/athenaload/athenaload/internal/write/spill"
	"github.com/athenaload/athenaload/schema"
)

// Options configures an Output.
type Options struct {
	Stage   target.Stage
	Encoder datafile.Encoder
	// Fields are those of the batches, and Stored those of the files.
	Fields, Stored []schema.Field
	// SortBy is the order of each partition's rows, as the Encoder was told it.
	SortBy      []datafile.SortColumn
	Partitions  *route.Partitions
	Partitioned bool
	Budget      pipeline.Budget
	MaxFileSize int64
	TempDir     string
}

// Output is a pipeline.Sink that writes files. It must be closed.
type Output struct {
	Options
	ctx    context.Context
	cancel context.CancelCauseFunc
	// stored holds the index in Fields of each stored field.
	stored []int
	// background encodes and writes the live partitions' row groups.
	background errgroup.Group
	// encoding and writing each count the memory of the row groups at that step, up to stepMemory.
	encoding, writing *semaphore.Weighted
	stepMemory        int64
	batches           batchPool
	// live has a lane for each of the first partitions.
	live  []*lane
	taker column.Taker
	// smallBatch is the size below which a batch's vectors cost too much beside its values.
	smallBatch int64
	// spills has a file for each worker, and the workers of this pass have the first spillsInUse.
	spills      []*spill.File
	spillsInUse int
	runs        []spill.Run
	// sorting is nil without a sort order.
	sorting *sorting

	files, rows, bytes atomic.Int64
}

// New returns an Output that stops when ctx ends.
func New(ctx context.Context, options Options) *Output {
	o := &Output{Options: options}
	o.ctx, o.cancel = context.WithCancelCause(ctx)
	o.stepMemory = o.Budget.Group * int64(o.Budget.Groups)
	o.encoding, o.writing = semaphore.NewWeighted(o.stepMemory), semaphore.NewWeighted(o.stepMemory)
	o.batches.limit = 2 * o.stepMemory
	o.findStored()
	if len(o.SortBy) > 0 {
		o.sorting = newSorting(o)
		return o
	}
	for id := range o.laneCount() {
		o.live = append(o.live, &lane{files: fileSeries{output: o, partition: uint32(id)}})
	}
	return o
}

func (o *Output) findStored() {
	o.stored = nil
	for _, f := range o.Stored {
		o.stored = append(o.stored, fieldpath.Index(o.Fields, f.Name))
	}
	o.smallBatch = min(o.Budget.Group/128, 512*int64(column.Vectors(o.Stored)))
}

// Grow gives the rows so far, and those to come, other fields, to which its own must grow (see column.Grows).
// It is called between passes. After an error, which may be datafile.ErrCannotGrow, the Output can only be closed.
func (o *Output) Grow(encoder datafile.Encoder, fields, stored []schema.Field) error {
	if err := o.background.Wait(); err != nil {
		return err
	}
	// Tools that read a folder of files take its columns from one of them, so all the files of a load have the same.
	if o.sorting != nil || o.files.Load() > 0 {
		return datafile.ErrCannotGrow
	}
	o.Encoder, o.Fields, o.Stored = encoder, fields, stored
	o.findStored()
	o.batches.drain()
	o.spillsInUse = 0
	// Every batch in hand, and every worker's piece for each lane, gets a vector for each new field.
	if 2*o.laneCount() < int64(len(o.live)) {
		return datafile.ErrCannotGrow
	}
	room := o.stepMemory / 4
	for _, l := range o.live {
		for _, batch := range l.batches {
			_, before := batch.Memory()
			batch.Grow(o.Stored)
			_, after := batch.Memory()
			l.held, room = l.held+after-before, room-(after-before)
			if room < 0 {
				return datafile.ErrCannotGrow
			}
		}
		if err := l.files.grow(); err != nil {
			return err
		}
	}
	return nil
}

// Totals counts what an Output wrote.
type Totals struct {
	Files       int
	Rows, Bytes int64
}

// Finish writes all that is left, and ends every file.
func (o *Output) Finish() (Totals, error) {
	finish := o.finishUnsorted
	if o.sorting != nil {
		finish = o.sorting.finish
	}
	err := finish()
	return Totals{int(o.files.Load()), o.rows.Load(), o.bytes.Load()}, err
}

func (o *Output) finishUnsorted() error {
	for _, l := range o.live {
		if err := o.flush(l, true); err != nil {
			return err
		}
	}
	if err := o.background.Wait(); err != nil {
		return err
	}
	o.batches.drain()
	return o.convertSpill()
}

var errClosed = errors.New("the output is closed")

// Stop ends the work in the background, so that the stage can be aborted.
// After it, workers may still prepare batches, but not deliver them.
func (o *Output) Stop() {
	o.cancel(errClosed)
	_ = o.background.Wait() // Whoever stops the work has no use for its outcome.
	o.batches.drain()
	for _, l := range o.live {
		l.take()
	}
	if o.sorting != nil {
		o.sorting.run.take()
	}
}

// Close stops the work and removes the temporary files, once the stage has ended.
func (o *Output) Close() error {
	o.Stop()
	var errs []error
	for _, file := range o.spills {
		errs = append(errs, file.Close())
	}
	if o.sorting != nil {
		errs = append(errs, o.sorting.sorter.Close())
	}
	return errors.Join(errs...)
}
