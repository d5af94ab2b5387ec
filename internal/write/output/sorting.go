package output

import (
	"context"
	"slices"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/rowsort"
	"github.com/athenaload/athenaload/schema"
)

// sorting sorts the rows of all partitions together, with the partition as the first key.
type sorting struct {
	output *Output
	// fields are the stored ones, and then that of partitionColumn.
	fields []schema.Field
	// partitionColumn holds each row's partition. It is zero if there are none.
	partitionColumn int
	memory          int64
	sorter          *rowsort.Sorter
	// run gathers the rows to sort next. Its held counts the sorter's overhead too.
	run pile
	// spilling holds a token while the run before it is being sorted and spilled.
	spilling chan struct{}
}

func newSorting(o *Output) *sorting {
	s := &sorting{output: o, fields: slices.Clone(o.Stored), spilling: make(chan struct{}, 1)}
	s.memory = max(o.Budget.Sort, o.Budget.Group)
	by := o.SortBy
	if o.Partitioned {
		s.partitionColumn, s.fields = len(s.fields), append(s.fields, schema.Field{Type: schema.Type{Kind: schema.BigInt}})
		by = append([]datafile.SortColumn{{Path: []int{s.partitionColumn}}}, by...)
	}
	s.sorter = rowsort.New(rowsort.Options{
		Fields: s.fields, By: by, Memory: s.memory, BatchSize: max(1, min(1<<20, o.Budget.Group/8)),
		Workers: o.Budget.Workers, TempDir: o.TempDir,
	})
	o.batches.limit = s.memory
	return s
}

func (s *sorting) worker() pipeline.SinkWorker {
	return &sortingWorker{
		sorting: s, presorter: s.sorter.Presorter(),
		batch: column.NewBatch(s.output.Fields), view: column.NewBatch(s.fields), sorted: column.NewBatch(s.fields),
	}
}

// sortingWorker takes batches from one goroutine.
type sortingWorker struct {
	*sorting
	presorter *rowsort.Presorter
	// batch has the Output's fields. View has the sorter's, and borrows the stored ones from batch.
	batch, view, sorted *column.Batch
}

func (w *sortingWorker) Batch() *column.Batch { return w.batch }

func (w *sortingWorker) Prepare(ids []uint32) error {
	w.batch.FreeIdle()
	w.view.Rows = w.batch.Rows
	for i, field := range w.output.stored {
		w.view.Columns[i] = w.batch.Columns[field]
	}
	if w.partitionColumn > 0 {
		v := &w.view.Columns[w.partitionColumn]
		v.Truncate(0)
		for row := range w.view.Rows {
			v.Words = append(v.Words, int64(ids[row]))
			v.Mark(row)
		}
	}
	w.presorter.Sort(w.sorted, w.view)
	return nil
}

func (w *sortingWorker) Deliver() error {
	o := w.output
	if w.sorted.Rows == 0 {
		return context.Cause(o.ctx)
	}
	w.run.held += w.sorter.Overhead(w.sorted)
	w.sorted = o.keep(&w.run, w.sorted)
	if w.run.held < w.memory {
		return context.Cause(o.ctx)
	}
	return w.spill()
}

// spill sorts the run in the background, once the run before it is done.
func (s *sorting) spill() error {
	o := s.output
	select {
	case s.spilling <- struct{}{}:
	case <-o.ctx.Done():
		return context.Cause(o.ctx)
	}
	batches := s.run.take()
	o.background.Go(func() error {
		err := s.sorter.Spill(o.ctx, batches)
		if err != nil {
			o.cancel(err)
		}
		o.batches.put(batches)
		<-s.spilling
		return err
	})
	return nil
}

// finish writes every row to its files.
func (s *sorting) finish() error {
	o := s.output
	if err := o.background.Wait(); err != nil {
		return err
	}
	o.batches.drain()
	files := newSortedFiles(s)
	err := s.sorter.Finish(o.ctx, s.run.take(), files.add)
	if err == nil {
		err = files.flush(true)
	}
	if err != nil {
		o.cancel(err)
	}
	_ = o.background.Wait() // A failure there has cancelled the context.
	o.batches.drain()
	return context.Cause(o.ctx)
}
