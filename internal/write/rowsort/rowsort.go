// Package rowsort sorts any number of rows in bounded memory. Rows with equal keys keep their order.
//
// The caller hands over as many batches as fit its memory. Their rows are sorted
// by number, and copied in that order to a run in a temporary file. The runs are then merged.
package rowsort

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/spill"
	"github.com/athenaload/athenaload/schema"
)

// Options configures a Sorter.
type Options struct {
	Fields []schema.Field
	By     []datafile.SortColumn
	// Memory is what a merge may hold, and BatchSize about the bytes of each sorted batch.
	Memory, BatchSize int64
	Workers           int
	TempDir           string
}

// Sorter sorts one series of rows, and must be closed. Only Overhead and its Presorters may be used during another call.
type Sorter struct {
	Options
	columns []sortColumn
	// vectors counts the fields at every level, and emptyBytes is the memory of a batch with no rows.
	vectors    int
	emptyBytes int64
	// blockSize is how much of a run is written or read at a time.
	blockSize int64

	ordering ordering
	file     *spill.File
	runs     []run
}

// New returns a Sorter of batches of the fields.
func New(options Options) *Sorter {
	s := &Sorter{Options: options, vectors: column.Vectors(options.Fields), file: spill.NewFile(options.TempDir, 0)}
	for _, c := range s.By {
		s.columns = append(s.columns, newSortColumn(s.Fields, c))
	}
	_, s.emptyBytes = column.NewBatch(s.Fields).Memory()
	// Small blocks let more runs be merged at once, but each costs time for every column.
	s.blockSize = max(min(s.Memory/256, 256<<10), min(4*s.emptyBytes, s.Memory/16))
	return s
}

// Overhead returns the memory that sorting a batch takes, besides the batch's own.
func (s *Sorter) Overhead(batch *column.Batch) int64 {
	return int64(keyRoom(s.columns, batch) + batch.Rows*(blockRowBytes+2*entryBytes))
}

// Presorter sorts single batches, on one goroutine, while they are still in the processor's cache.
// A Sorter does not need that, but copies from sorted batches several times as fast.
type Presorter struct {
	columns  []sortColumn
	ordering ordering
	from     sources
	gatherer gatherer
	rows     []place
}

// Presorter returns a new Presorter with the Sorter's order.
func (s *Sorter) Presorter() *Presorter {
	return &Presorter{columns: s.columns, ordering: ordering{blocks: make([]block, 1)}}
}

// Sort replaces the contents of to with the rows of from, in order.
func (p *Presorter) Sort(to, from *column.Batch) {
	b := &p.ordering.blocks[0]
	b.batch = from
	b.setKeys(p.columns)
	p.ordering.sort()
	p.rows = placesOf(p.rows, p.ordering.entries)
	p.from.set([]*column.Batch{from})
	p.gatherer.gather(to, &p.from, p.rows)
}

// Spill sorts the next rows of the series into a run. It does not keep the batches.
func (s *Sorter) Spill(ctx context.Context, batches []*column.Batch) error {
	if len(batches) == 0 {
		return nil
	}
	from := s.sort(batches)
	defer clear(s.ordering.blocks)
	parts, largest := s.ordering.cut(s.blockSize)
	written := run{start: s.file.Size(), largest: largest}

	// The workers take the parts in rotation, and each passes the turn to write to the next.
	turns := make([]chan struct{}, min(s.Workers, len(parts)))
	for i := range turns {
		turns[i] = make(chan struct{}, 1)
		if i == 0 {
			turns[i] <- struct{}{}
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for worker := range turns {
		group.Go(func() error {
			var (
				g      gatherer
				rows   []place
				packed []byte
			)
			batch := column.NewBatch(s.Fields)
			for i := worker; i < len(parts); i += len(turns) {
				rows, batch = placesOf(rows, parts[i]), s.reuse(batch, s.blockSize)
				g.gather(batch, from, rows)
				packed = packBlock(packed, batch)
				select {
				case <-turns[worker]:
				case <-ctx.Done():
					return context.Cause(ctx)
				}
				if _, err := s.file.Write(packed); err != nil {
					return err
				}
				turns[(worker+1)%len(turns)] <- struct{}{}
			}
			return nil
		})
	}
	err := group.Wait()
	written.end = s.file.Size()
	s.runs = append(s.runs, written)
	return err
}

// sort orders the batches' rows, and returns what to gather them from.
func (s *Sorter) sort(batches []*column.Batch) *sources {
	blocks := make([]block, len(batches))
	var group errgroup.Group
	group.SetLimit(s.Workers)
	for i, batch := range batches {
		blocks[i].batch = batch
		group.Go(func() error {
			s.describe(&blocks[i])
			return nil
		})
	}
	_ = group.Wait() // None of them can fail.
	s.ordering.blocks = blocks
	s.ordering.sort()
	from := new(sources)
	from.set(batches)
	return from
}

// cut divides the sorted entries into parts of about size bytes, and also returns the size of the largest.
func (o *ordering) cut(size int64) (parts [][]entry, largest int64) {
	start, filled := 0, int64(0)
	for i, e := range o.entries {
		filled += int64(o.blocks[e.source].sizes[e.slot])
		if filled >= size || i == len(o.entries)-1 {
			parts, largest = append(parts, o.entries[start:i+1]), max(largest, filled)
			start, filled = i+1, 0
		}
	}
	return parts, largest
}

func placesOf(buffer []place, entries []entry) []place {
	places := resize(buffer, len(entries))
	for i, e := range entries {
		places[i] = e.place
	}
	return places
}

// reuse returns the batch, or a new one if rows of many shapes have left it with far more room than size.
func (s *Sorter) reuse(batch *column.Batch, size int64) *column.Batch {
	if _, held := batch.Memory(); held > s.emptyBytes+2*size {
		return column.NewBatch(s.Fields)
	}
	return batch
}

// Consumer takes a batch of sorted rows, and returns that batch or another to be filled next.
type Consumer func(*column.Batch) (*column.Batch, error)

// Finish takes the last rows of the series, and passes on all its rows in order.
// If nothing was spilled, it needs no temporary file. It empties the list of batches.
func (s *Sorter) Finish(ctx context.Context, last []*column.Batch, consume Consumer) error {
	defer clear(last)
	if len(s.runs) == 0 {
		return s.finishInMemory(last, consume)
	}
	if err := s.Spill(ctx, last); err != nil {
		return err
	}
	clear(last)
	s.ordering = ordering{}
	for s.mergeable(s.runs) < len(s.runs) {
		if err := s.reduceRuns(ctx); err != nil {
			return err
		}
	}
	return s.merge(ctx, s.runs, s.BatchSize, func(batch *column.Batch, _ int64) (*column.Batch, error) { return consume(batch) })
}

func (s *Sorter) finishInMemory(batches []*column.Batch, consume Consumer) (err error) {
	if len(batches) == 0 {
		return nil
	}
	from := s.sort(batches)
	defer func() { s.ordering = ordering{} }()
	parts, _ := s.ordering.cut(s.BatchSize)
	var (
		g    gatherer
		rows []place
	)
	batch := column.NewBatch(s.Fields)
	for _, part := range parts {
		rows, batch = placesOf(rows, part), s.reuse(batch, s.BatchSize)
		g.gather(batch, from, rows)
		if batch, err = consume(batch); err != nil {
			return err
		}
	}
	return nil
}

// Close removes the temporary file.
func (s *Sorter) Close() error { return s.file.Close() }
