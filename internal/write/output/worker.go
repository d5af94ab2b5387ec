package output

import (
	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/write/spill"
)

// Worker implements pipeline.Sink.
func (o *Output) Worker() pipeline.SinkWorker {
	if o.sorting != nil {
		return o.sorting.worker()
	}
	w := &worker{output: o, batch: column.NewBatch(o.Fields)}
	if o.Partitioned {
		// A file for each worker, since writers to one file wait for each other.
		if o.spillsInUse == len(o.spills) {
			o.spills = append(o.spills, spill.NewFile(o.TempDir, o.Budget.Chunk))
		}
		w.sorter = spill.NewSorter(o.spills[o.spillsInUse], o.Stored)
		o.spillsInUse++
		w.pieces, w.rows = make([]*column.Batch, len(o.live)), make([][]uint32, len(o.live))
		for i := range w.pieces {
			w.pieces[i] = column.NewBatch(o.Stored)
		}
	}
	return w
}

// worker takes batches from one goroutine.
type worker struct {
	output *Output
	batch  *column.Batch
	// pieces holds each live partition's part of the batch, and run the rest.
	pieces []*column.Batch
	run    spill.Run
	sorter *spill.Sorter
	taker  column.Taker
	view   column.Batch
	// rows lists each live partition's rows.
	rows [][]uint32
}

func (w *worker) Batch() *column.Batch { return w.batch }

func (w *worker) Prepare(ids []uint32) (err error) {
	w.batch.FreeIdle()
	if !w.output.Partitioned {
		return nil
	}
	w.view = column.Batch{Rows: w.batch.Rows, Columns: w.view.Columns[:0]}
	for _, i := range w.output.stored {
		w.view.Columns = append(w.view.Columns, w.batch.Columns[i])
	}
	for id := range w.rows {
		w.rows[id] = w.rows[id][:0]
	}
	for row, id := range ids {
		if int(id) < len(w.rows) {
			w.rows[id] = append(w.rows[id], uint32(row))
		}
	}
	for id, piece := range w.pieces {
		piece.Truncate(0)
		w.taker.Take(piece, &w.view, w.rows[id])
		piece.FreeIdle()
	}
	w.run, err = w.sorter.Write(&w.view, ids, uint32(len(w.pieces)), 0)
	return err
}

func (w *worker) Deliver() error {
	o := w.output
	if !o.Partitioned {
		w.batch = o.keep(&o.live[0].pile, w.batch)
		return o.makeRoom()
	}
	o.runs = append(o.runs, w.run)
	for id, piece := range w.pieces {
		w.pieces[id] = o.keep(&o.live[id].pile, piece)
	}
	return o.makeRoom()
}
