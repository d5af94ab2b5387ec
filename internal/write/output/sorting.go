package output

import (
	"context"
	"slices"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/rowsort"
	"github.com/athenaload/athenaload/schema"
)

// sorting sorts the rows of all partitions together, with the partition as the first key.
type sorting struct {
	output *Output
	// fields are the stored ones, and then those of partitionColumn and numberColumn.
	fields []schema.Field
	// These are the columns of each row's partition and of its position in the input, or zero if not needed.
	partitionColumn, numberColumn int
	memory                        int64
	sorter                        *rowsort.Sorter
	// run gathers the rows to sort next. Its held counts the sorter's overhead too.
	run       pile
	delivered int64
	// spilling holds a token while the run before it is being sorted and spilled.
	spilling chan struct{}
}

func newSorting(o *Output) *sorting {
	s := &sorting{output: o, fields: slices.Clone(o.Stored), spilling: make(chan struct{}, 1)}
	s.memory = max(o.Budget.Sort, o.Budget.Group)
	by := o.SortBy
	if o.Partitioned {
		s.partitionColumn = s.addColumn()
		by = append([]datafile.SortColumn{{Path: []int{s.partitionColumn}}}, by...)
	}
	if _, observes := o.Stage.(target.RowObserver); observes {
		s.numberColumn = s.addColumn()
	}
	s.sorter = rowsort.New(rowsort.Options{
		Fields: s.fields, By: by, Memory: s.memory, BatchSize: max(1, min(1<<20, o.Budget.Group/8)),
		Workers: o.Budget.Workers, TempDir: o.TempDir,
	})
	o.batches.limit = s.memory
	return s
}

func (s *sorting) addColumn() int {
	s.fields = append(s.fields, schema.Field{Type: schema.Type{Kind: schema.BigInt}})
	return len(s.fields) - 1
}

func (s *sorting) worker() pipeline.SinkWorker {
	return &sortingWorker{sorting: s, batch: column.NewBatch(s.output.Fields), rows: column.NewBatch(s.fields)}
}

// sortingWorker takes batches from one goroutine.
type sortingWorker struct {
	*sorting
	// batch has the Output's fields, and rows the sorter's. They trade columns, so that no value is copied.
	batch, rows *column.Batch
	ids         []uint32
}

func (w *sortingWorker) Batch() *column.Batch { return w.batch }

func (w *sortingWorker) Prepare(ids []uint32) error {
	w.batch.FreeIdle()
	w.ids = ids
	return nil
}

func (w *sortingWorker) Deliver() error {
	o, count := w.output, w.batch.Rows
	if count == 0 {
		return context.Cause(o.ctx)
	}
	w.rows.Truncate(0)
	w.tradeColumns()
	w.rows.Rows = count
	if w.partitionColumn > 0 {
		v := &w.rows.Columns[w.partitionColumn]
		for row, id := range w.ids {
			v.Words = append(v.Words, int64(id))
			v.Mark(row)
		}
	}
	if w.numberColumn > 0 {
		v := &w.rows.Columns[w.numberColumn]
		for row := range count {
			v.Words = append(v.Words, w.delivered+int64(row))
			v.Mark(row)
		}
	}
	w.delivered += int64(count)
	w.run.held += w.sorter.Overhead(w.rows)
	w.rows = o.keep(&w.run, w.rows)
	w.tradeColumns()
	w.batch.Truncate(0)
	if w.run.held < w.memory {
		return context.Cause(o.ctx)
	}
	return w.spill()
}

func (w *sortingWorker) tradeColumns() {
	for i, field := range w.output.stored {
		w.rows.Columns[i], w.batch.Columns[field] = w.batch.Columns[field], w.rows.Columns[i]
	}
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
	files, err := newSortedFiles(s)
	if err == nil {
		err = s.sorter.Finish(o.ctx, s.run.take(), files.add)
	}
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
