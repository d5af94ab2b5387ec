// Package output turns a load's batches into staged data files, in bounded memory.
//
// The first few partitions are live: their rows are encoded and uploaded while the
// input is read. The rows of the others spill, and become files afterwards.
// With a sort order no partition is live, since the last row read may be the first to write.
package output

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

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
	// encoding and writing each hold a token for every row group at that step.
	encoding, writing chan struct{}
	batches           batchPool
	live              []*lane
	taker             column.Taker
	spills            []*spill.File
	runs              []spill.Run
	// sorting is nil without a sort order.
	sorting *sorting

	files, rows, bytes atomic.Int64
}

// New returns an Output that stops when ctx ends.
func New(ctx context.Context, options Options) *Output {
	o := &Output{Options: options, live: make([]*lane, options.Budget.Groups)}
	o.ctx, o.cancel = context.WithCancelCause(ctx)
	o.encoding, o.writing = make(chan struct{}, o.Budget.Groups), make(chan struct{}, o.Budget.Groups)
	o.batches.limit = 2 * o.Budget.Group * int64(o.Budget.Groups)
	for _, f := range o.Stored {
		o.stored = append(o.stored, fieldpath.Index(o.Fields, f.Name))
	}
	if len(o.SortBy) > 0 {
		o.sorting, o.live = newSorting(o), nil
	} else if !o.Partitioned {
		o.live = o.live[:1]
	}
	for id := range o.live {
		o.live[id] = &lane{files: fileSeries{output: o, partition: uint32(id)}}
	}
	return o
}

// Worker implements pipeline.Sink.
func (o *Output) Worker() pipeline.SinkWorker {
	if o.sorting != nil {
		return o.sorting.worker()
	}
	w := &worker{output: o, batch: column.NewBatch(o.Fields)}
	if o.Partitioned {
		// A file for each worker, since writers to one file wait for each other.
		file := spill.NewFile(o.TempDir, o.Budget.Chunk)
		o.spills = append(o.spills, file)
		w.sorter = spill.NewSorter(file, o.Stored)
		for range o.live {
			w.pieces = append(w.pieces, column.NewBatch(o.Stored))
		}
	}
	return w
}

// worker takes batches from one goroutine.
type worker struct {
	output *Output
	batch  *column.Batch
	ids    []uint32
	// pieces holds each live partition's part of the batch, and run the rest.
	pieces []*column.Batch
	run    spill.Run
	sorter *spill.Sorter
	taker  column.Taker
	view   column.Batch
	rows   []uint32
}

func (w *worker) Batch() *column.Batch { return w.batch }

func (w *worker) Prepare(ids []uint32) (err error) {
	w.batch.FreeIdle()
	w.ids = ids
	if !w.output.Partitioned {
		return nil
	}
	w.view = column.Batch{Rows: w.batch.Rows, Columns: w.view.Columns[:0]}
	for _, i := range w.output.stored {
		w.view.Columns = append(w.view.Columns, w.batch.Columns[i])
	}
	for live, piece := range w.pieces {
		w.rows = w.rows[:0]
		for row, id := range ids {
			if int(id) == live {
				w.rows = append(w.rows, uint32(row))
			}
		}
		piece.Truncate(0)
		w.taker.Take(piece, &w.view, w.rows)
		piece.FreeIdle()
	}
	w.run, err = w.sorter.Write(&w.view, ids, uint32(len(w.pieces)), 0)
	return err
}

func (w *worker) Deliver() (err error) {
	o := w.output
	if !o.Partitioned {
		w.batch, err = o.add(o.live[0], w.batch)
		return err
	}
	o.runs = append(o.runs, w.run)
	for i := 0; i < len(w.pieces) && err == nil; i++ {
		w.pieces[i], err = o.add(o.live[i], w.pieces[i])
	}
	return err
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
		if err := o.flush(l); err != nil {
			return err
		}
	}
	err := o.background.Wait()
	o.batches.drain()
	for i := 0; i < len(o.live) && err == nil; i++ {
		err = o.live[i].files.finish()
	}
	if err == nil {
		err = o.convertSpill()
	}
	return err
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
