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
	w.fillColumn(w.partitionColumn, func(row int) int64 { return int64(ids[row]) })
	// Deliver adds the number of the batch's first row.
	w.fillColumn(w.numberColumn, func(row int) int64 { return int64(row) })
	w.presorter.Sort(w.sorted, w.view)
	return nil
}

// fillColumn sets the values of an added column, unless it is not needed.
func (w *sortingWorker) fillColumn(index int, value func(row int) int64) {
	if index == 0 {
		return
	}
	v := &w.view.Columns[index]
	v.Truncate(0)
	for row := range w.view.Rows {
		v.Words = append(v.Words, value(row))
		v.Mark(row)
	}
}

func (w *sortingWorker) Deliver() error {
	o := w.output
	if w.sorted.Rows == 0 {
		return context.Cause(o.ctx)
	}
	if w.numberColumn > 0 {
		numbers := w.sorted.Columns[w.numberColumn].Words
		for i := range numbers {
			numbers[i] += w.delivered
		}
	}
	w.delivered += int64(w.sorted.Rows)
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
