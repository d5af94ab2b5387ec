package output

import (
	"context"
	"slices"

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
}

func newSortedFiles(s *sorting) *sortedFiles {
	return &sortedFiles{sorting: s, piece: column.NewBatch(s.fields)}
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

// flush makes the current partition's pile a row group, and after its last also ends its file.
func (f *sortedFiles) flush(last bool) error {
	if f.lane == nil {
		return nil
	}
	f.groupRows, f.groupBytes = 0, 0
	return f.output.flush(f.lane, last)
}
