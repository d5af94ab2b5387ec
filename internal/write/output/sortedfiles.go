package output

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/athenaload/athenaload/internal/columns/column"
)

// A sorted row group ends early once it has this much column memory and this many rows.
// A lookup may read most of one group; wide rows need larger groups to repay their metadata.
const (
	sortedGroupBytes = 16 << 20
	sortedGroupRows  = 50_000
)

// sortedFiles writes rows that come partition after partition. Their row groups are encoded in the background.
type sortedFiles struct {
	*sorting
	// lane is the current partition's, and groupRows and groupBytes measure its pile.
	lane       *lane
	groupRows  int
	groupBytes int64
	// piece holds one partition's part of a batch.
	piece *column.Batch
	// room counts the memory of the row groups in the background.
	room     *semaphore.Weighted
	capacity int64
}

func newSortedFiles(s *sorting) *sortedFiles {
	o := s.output
	f := &sortedFiles{sorting: s, piece: column.NewBatch(s.fields), capacity: o.Budget.Group * int64(o.Budget.Groups) * 3 / 2}
	f.room = semaphore.NewWeighted(f.capacity)
	return f
}

// add is a rowsort.Consumer.
func (f *sortedFiles) add(batch *column.Batch) (*column.Batch, error) {
	if f.partitionColumn == 0 {
		return f.addTo(0, batch)
	}
	ids := batch.Columns[f.partitionColumn].Words
	if ids[0] == ids[len(ids)-1] {
		return f.addTo(uint32(ids[0]), batch)
	}
	for start := 0; start < len(ids); {
		end, _ := slices.BinarySearch(ids, ids[start]+1)
		f.piece.Truncate(0)
		f.output.taker.TakeRange(f.piece, batch, start, end)
		f.piece.FreeIdle()
		next, err := f.addTo(uint32(ids[start]), f.piece)
		if err != nil {
			return nil, err
		}
		f.piece, start = next, end
	}
	return batch, nil
}

// storedPart returns a view of the batch without the column that sorting added.
func (f *sortedFiles) storedPart(batch *column.Batch) *column.Batch {
	return &column.Batch{Rows: batch.Rows, Columns: batch.Columns[:len(f.output.Stored)]}
}

// addTo takes a batch of one partition's rows, and returns one to fill next.
func (f *sortedFiles) addTo(partition uint32, batch *column.Batch) (*column.Batch, error) {
	o := f.output
	if f.lane == nil || f.lane.files.partition != partition {
		if err := f.flush(true); err != nil {
			return nil, err
		}
		f.lane = &lane{files: fileSeries{output: o, partition: partition}}
	}
	used, _ := batch.Memory()
	f.groupRows, f.groupBytes = f.groupRows+batch.Rows, f.groupBytes+used
	batch = o.keep(&f.lane.pile, batch)
	if f.lane.held >= o.Budget.Group || f.groupBytes >= sortedGroupBytes && f.groupRows >= sortedGroupRows {
		return batch, f.flush(false)
	}
	return batch, context.Cause(o.ctx)
}

// flush makes the pile a row group in the background, and after the partition's last also ends its file.
func (f *sortedFiles) flush(last bool) error {
	o, l := f.output, f.lane
	if l == nil {
		return nil
	}
	// Even the least of them counts for a share, which bounds the goroutines and the open files.
	weight := min(max(l.held, f.capacity/int64(2*o.Budget.Workers)), f.capacity)
	if err := f.room.Acquire(o.ctx, weight); err != nil {
		return context.Cause(o.ctx)
	}
	batches, previous, written := l.take(), l.written, make(chan struct{})
	l.written, f.groupRows, f.groupBytes = written, 0, 0
	o.background.Go(func() error {
		defer close(written)
		defer f.room.Release(weight)
		err := f.writeGroup(&l.files, batches, previous)
		if err == nil && last {
			err = l.files.finish()
		}
		if err != nil {
			o.cancel(err)
		}
		return err
	})
	return nil
}

// writeGroup encodes the batches at once, and writes them when the group before is written.
func (f *sortedFiles) writeGroup(files *fileSeries, batches []*column.Batch, previous <-chan struct{}) error {
	o := f.output
	stored := make([]*column.Batch, len(batches))
	for i, batch := range batches {
		stored[i] = f.storedPart(batch)
	}
	groups, err := o.encode(stored, o.Budget.Workers)
	o.batches.put(batches)
	if previous != nil {
		<-previous
	}
	// After a failure the file lacks a group, and must not be ended.
	if err := cmp.Or(err, context.Cause(o.ctx)); err != nil {
		return err
	}
	return files.write(groups)
}
