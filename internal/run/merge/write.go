package merge

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/run/rewrite"
	"github.com/athenaload/athenaload/internal/write/spill/sorter"
)

// positions holds rising numbers, at a byte or two each.
type positions struct {
	steps       []byte
	last, count int64
}

func (p *positions) add(position int64) {
	p.steps, p.last, p.count = binary.AppendUvarint(p.steps, uint64(position-p.last)), position, p.count+1
}

func (p *positions) all(yield func(int64) bool) {
	var position int64
	for rest := p.steps; len(rest) > 0; {
		step, width := binary.Uvarint(rest)
		position, rest = position+int64(step), rest[width:]
		if !yield(position) {
			return
		}
	}
}

// writer goes through the load's rows and then the table's, beside their endings.
type writer struct {
	*Merge
	sink    pipeline.SinkWorker
	router  *rewrite.Router
	endings *sorter.Cursor
	// ending is the next one's place, if there is more.
	ending place
	more   bool

	taker column.Taker
	// chosen lists the rows of a batch to write, and validTo has their new values.
	chosen  []uint32
	validTo column.Vector
	written int64
}

// Write gives the sink the load's rows that have won, and the table's that have a new ValidTo. It returns their number.
func (m *Merge) Write(ctx context.Context, sink pipeline.Sink, router *rewrite.Router) (int64, error) {
	endings, err := m.endings.Sorted(ctx)
	if err != nil {
		return 0, err
	}
	w := &writer{Merge: m, sink: sink.Worker(), router: router, endings: endings}
	if m.history {
		w.validTo = column.NewBatch(m.columns.fields).Columns[m.columns.validity[1].indexes[0]]
	}
	w.nextEnding()
	err = w.writeLoaded(ctx)
	for err == nil && w.more {
		err = w.endRows(ctx, m.files[w.ending.file-1])
	}
	err = cmp.Or(err, endings.Err())
	_, _ = m.spool.Close(), m.endings.Close() // They have served, and a rewrite may need the room.
	return w.written, err
}

func (w *writer) nextEnding() {
	if w.more = w.endings.Next(); w.more {
		w.ending = placeAt(w.endings.Record())
	}
}

func (w *writer) endsAt(at place) bool { return w.more && w.ending == at }

// newValidTo is that of the next ending. It is empty for a row that is removed.
func (w *writer) newValidTo() []byte { return w.endings.Record()[placeBytes:] }

func (w *writer) choose(row int, validTo []byte) {
	if w.history {
		w.columns.validity[1].putOrdered(&w.validTo, len(w.chosen), validTo)
	}
	w.chosen = append(w.chosen, uint32(row))
}

func (w *writer) writeLoaded(ctx context.Context) error {
	batch := column.NewBatch(w.columns.fields)
	var packed []byte
	var offset, position int64
	for _, size := range w.sizes {
		packed = slices.Grow(packed[:0], size)[:size]
		if _, err := w.spool.ReadAt(packed, offset); err != nil {
			return err
		}
		offset += int64(size)
		batch.Truncate(0)
		batch.Unpack(packed)
		batch.FreeIdle()
		for row := range batch.Rows {
			if w.endsAt(place{0, position}) {
				w.choose(row, w.newValidTo())
				w.nextEnding()
			} else if w.kept[position>>6]>>(position&63)&1 != 0 {
				w.choose(row, nil)
			}
			position++
		}
		if err := cmp.Or(ctx.Err(), w.writeChosen(batch, true)); err != nil {
			return err
		}
	}
	return nil
}

// endRows takes a file's endings. A row that is closed leaves the file, and is written again.
func (w *writer) endRows(ctx context.Context, f *file) error {
	if f.closes == 0 {
		for ; w.more && w.ending.file == f.number; w.nextEnding() {
			f.lost.add(w.ending.position)
		}
		return nil
	}
	_, err := w.Change.Scan(ctx, f.DataFile, nil, func(batch *column.Batch, position func(int) int64) error {
		for row := range batch.Rows {
			if !w.endsAt(place{f.number, position(row)}) {
				continue
			}
			if validTo := w.newValidTo(); len(validTo) > 0 {
				w.choose(row, validTo)
			}
			f.lost.add(w.ending.position)
			w.nextEnding()
		}
		return w.writeChosen(batch, false)
	})
	if err == nil && w.more && w.ending.file == f.number {
		err = fmt.Errorf("%s no longer has its row %d; nothing was committed", f.URL, w.ending.position+1)
	}
	return err
}

func (w *writer) writeChosen(from *column.Batch, areLoaded bool) error {
	if len(w.chosen) == 0 {
		return nil
	}
	batch := w.sink.Batch()
	batch.Truncate(0)
	w.taker.Take(batch, from, w.chosen)
	w.chosen, w.written = w.chosen[:0], w.written+int64(batch.Rows)
	if w.history {
		validTo := &batch.Columns[w.columns.validity[1].indexes[0]]
		*validTo, w.validTo = w.validTo, *validTo
		w.validTo.Truncate(0)
	}
	if w.history && areLoaded {
		w.fillValidFrom(batch)
	}
	ids, err := w.router.Route(batch)
	if err == nil {
		err = w.sink.Prepare(ids)
	}
	if err != nil {
		return err
	}
	return w.sink.Deliver()
}

func (w *writer) fillValidFrom(batch *column.Batch) {
	validFrom, value := w.columns.validity[0], orderedTime(w.Now.UnixMicro())
	v := &batch.Columns[validFrom.indexes[0]]
	v.Truncate(0)
	var first leafReader
	if w.sequenced {
		first = w.columns.sequence[0].reader(batch)
	}
	for row := range batch.Rows {
		if w.sequenced {
			value = first.appendOrdered(value[:0], row)
		}
		validFrom.putOrdered(v, row, value)
	}
}
