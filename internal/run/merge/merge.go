// Package merge matches a load's records with a table's rows by key, for an upsert and for a history.
//
// Records, rows and remembered deletes are all events of a key, and their sequences put them in order.
// An upsert keeps each key's last event. A history keeps them all, and each ends the one before it.
// So the outcome does not depend on which load brings an event, or how often.
//
// The load's rows wait in a temporary file while their events, and those of the table's
// rows that may share a key, are sorted and judged. Only the rows that win are then written.
package merge

import (
	"context"
	"hash/maphash"
	"time"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/run/rewrite"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/spill"
	"github.com/athenaload/athenaload/internal/write/spill/sorter"
)

// The columns that say when a version of a history holds.
const (
	ValidFrom = "valid_from"
	ValidTo   = "valid_to"
)

// Options configures a Merge.
type Options struct {
	// Change has the table, and the definition that it is to have. That remembers the key and the sequence.
	Change rewrite.Change
	// Keyed is nil if there is no table.
	Keyed target.Keyed
	// Ignored names the columns that do not make two records differ.
	Ignored []string
	// DeleteMissing closes the versions whose keys the load lacks.
	DeleteMissing bool
	// Now is when the versions of a history without a sequence begin and end.
	Now         time.Time
	Budget      pipeline.Budget
	MaxFileSize int64
	TempDir     string
}

// Counts says what became of a load's records.
type Counts struct {
	Inserted, Updated, Deleted int64
	// Stale counts the records that changed no row.
	Stale int64
}

// Merge is one load's. It is a pipeline.Sink, whose rows go through Decide and then Write. It must be closed.
type Merge struct {
	Options
	history, sequenced bool
	seeds              [2]maphash.Seed
	columns            columns

	// spool holds the load's batches, and sizes their lengths there.
	spool  *spill.File
	sizes  []int
	rows   int64
	ranges target.Ranges
	// loaded has the events of the load, and stored those of the table.
	loaded, stored *sorter.Sorter

	// files are the table's. An event numbers them from one.
	files []*file
	// kept has a bit for each of the load's rows that is to be written.
	kept []uint64
	// endings says which rows end, in the order of their places. deletes has those to remember.
	endings, deletes *sorter.Sorter
	newDeletes       int64
	counts           Counts
	changes          bool
}

// New returns a Merge, or a fault.ErrConfig if the definition's columns cannot serve.
func New(options Options) (*Merge, error) {
	remembered := options.Change.To.Remembered
	m := &Merge{
		Options: options, history: remembered.History, sequenced: len(remembered.SequenceBy) > 0,
		seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
	}
	var err error
	if m.columns, err = findColumns(options.Change.To.Fields, remembered); err != nil {
		return nil, err
	}
	// Nothing is encoded until the two large sorters are closed, so they take the encoders' memory.
	memory := options.Budget.Sort
	m.spool = spill.NewFile(m.TempDir, int(memory/8))
	m.loaded, m.stored = sorter.New(m.TempDir, memory), sorter.New(m.TempDir, memory/2)
	m.endings, m.deletes = sorter.New(m.TempDir, memory/4), sorter.New(m.TempDir, memory/8)
	return m, nil
}

// Close removes the temporary files. Failing to loses nothing.
func (m *Merge) Close() {
	_, _, _, _, _ = m.spool.Close(), m.loaded.Close(), m.stored.Close(), m.endings.Close(), m.deletes.Close()
}

// Worker implements pipeline.Sink.
func (m *Merge) Worker() pipeline.SinkWorker {
	return &worker{merge: m, batch: column.NewBatch(m.Change.To.Fields), reader: m.newEventReader(m.columns, true)}
}

// worker turns batches into events, on one goroutine.
type worker struct {
	merge   *Merge
	batch   *column.Batch
	reader  *eventReader
	deletes []uint32
	packed  []byte
	// records holds the batch's events, each up to its end.
	records []byte
	ends    []int
}

func (w *worker) Batch() *column.Batch { return w.batch }

// MarkDeletes implements pipeline.DeleteSink.
func (w *worker) MarkDeletes(rows []uint32) { w.deletes = rows }

func (w *worker) Prepare([]uint32) error {
	w.batch.FreeIdle()
	w.packed, w.records, w.ends = w.batch.Pack(w.packed[:0]), w.records[:0], w.ends[:0]
	w.reader.start(w.batch)
	for row := range w.batch.Rows {
		e := w.reader.read(row)
		if len(w.deletes) > 0 && int(w.deletes[0]) == row {
			e.kind, w.deletes = deleteEvent, w.deletes[1:]
		} else {
			e.digest = w.reader.digest(row)
		}
		w.records = e.append(w.records)
		w.ends = append(w.ends, len(w.records))
	}
	return nil
}

func (w *worker) Deliver() error {
	m, start := w.merge, 0
	if w.batch.Rows == 0 {
		return nil
	}
	m.widenRanges(w.batch)
	for _, end := range w.ends {
		setPosition(w.records[start:end], m.rows)
		if err := m.loaded.Add(w.records[start:end]); err != nil {
			return err
		}
		start = end
		m.rows++
	}
	m.sizes = append(m.sizes, len(w.packed))
	_, err := m.spool.Write(w.packed)
	return err
}

// Decide works out what the load's records do to the table.
func (m *Merge) Decide(ctx context.Context) (Counts, error) {
	if m.DeleteMissing {
		m.ranges = nil
	}
	m.kept = make([]uint64, (m.rows+63)/64)
	m.counts.Stale = m.rows
	if m.Keyed != nil {
		if err := m.search(ctx); err != nil {
			return Counts{}, err
		}
	}
	err := m.judge(ctx)
	_, _ = m.loaded.Close(), m.stored.Close()
	return m.counts, err
}

// Amend completes a change with what the merge depends on, removes from the files that stay, and remembers.
func (m *Merge) Amend(ctx context.Context, change *target.Change) {
	if change.Extends() {
		change.Conditions.Unchanged = &m.ranges
	}
	for _, f := range m.files {
		if f.replaced {
			change.Remove.Files = append(change.Remove.Files, f.URL)
		} else if f.lost.count > 0 {
			change.Remove.Rows = append(change.Remove.Rows, target.FileRows{URL: f.URL, Positions: f.lost.all})
		}
	}
	if m.newDeletes == 0 {
		return
	}
	change.Notes.Deletes = func(yield func([]byte, error) bool) {
		deletes, err := m.deletes.Sorted(ctx)
		if err == nil {
			for deletes.Next() {
				if !yield(deletes.Record(), nil) {
					return
				}
			}
			err = deletes.Err()
		}
		if err != nil {
			yield(nil, err)
		}
	}
}
