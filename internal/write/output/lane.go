package output

import (
	"cmp"
	"context"

	"github.com/athenaload/athenaload/internal/columns/column"
)

// pile is batches that wait to be handled together.
type pile struct {
	batches []*column.Batch
	// tail is the last of batches, if small batches are being copied into it.
	tail *column.Batch
	held int64
}

// take empties the pile.
func (p *pile) take() []*column.Batch {
	batches := p.batches
	*p = pile{}
	return batches
}

// lane gathers a partition's batches into row groups.
type lane struct {
	pile
	files fileSeries
	// written is closed once the latest row group is in its file.
	written chan struct{}
}

const (
	// maxLanes leaves room for a lane's open file under the lowest usual limit, of 64.
	maxLanes = 40
	// A lane's share of the memory is at least this, in all and for each vector, or its row groups would be too small.
	minLaneBytes, minLaneVectorBytes = 2 << 20, 16 << 10
)

// laneMemory is what the lanes' row groups share while they are gathered, encoded and written.
func (o *Output) laneMemory() int64 { return 3 * o.stepMemory }

func (o *Output) laneCount() int64 {
	if !o.Partitioned {
		return 1
	}
	least := max(minLaneBytes, minLaneVectorBytes*int64(column.Vectors(o.Stored)))
	return max(1, min(o.laneMemory()/least, maxLanes))
}

// makeRoom flushes the fullest lanes, until none has a whole row group and the memory
// that is left would take the fullest through the other two steps.
func (o *Output) makeRoom() error {
	for {
		fullest, gathered := o.live[0], int64(0)
		for _, l := range o.live {
			gathered += l.held
			if l.held > fullest.held {
				fullest = l
			}
		}
		if fullest.held < o.Budget.Group && gathered+2*fullest.held*int64(o.Budget.Groups) < o.laneMemory() || gathered == 0 {
			return context.Cause(o.ctx)
		}
		if err := o.flush(fullest, false); err != nil {
			return err
		}
	}
}

// keep puts a batch's rows on the pile, and returns a batch for the caller to fill next.
func (o *Output) keep(p *pile, batch *column.Batch) *column.Batch {
	if batch.Rows == 0 {
		return batch
	}
	used, held := weigh(batch)
	if used < o.smallBatch {
		o.addToTail(p, batch)
		return batch
	}
	p.batches, p.tail, p.held = append(p.batches, batch), nil, p.held+held
	return o.batches.get(batch)
}

// weigh is Batch.Memory, or what encoding takes if that is more. An array's element
// may take one bit of a batch, but the encoder needs its levels and its position.
func weigh(batch *column.Batch) (used, held int64) {
	const elementBytes = 6
	used, held = batch.Memory()
	encoding := elementBytes * int64(batch.MostElements())
	return max(used, encoding), max(held, encoding)
}

// addToTail copies a small batch, since each batch costs memory and time for every column.
func (o *Output) addToTail(p *pile, batch *column.Batch) {
	var before int64
	if p.tail == nil {
		p.tail = o.batches.get(batch)
		p.batches = append(p.batches, p.tail)
	} else {
		_, before = weigh(p.tail)
	}
	o.taker.TakeRange(p.tail, batch, 0, batch.Rows)
	used, held := weigh(p.tail)
	p.held += held - before
	if used > o.Budget.Group/16 {
		p.tail = nil
	}
}

// flush makes the lane's batches a row group in the background, and after the partition's last also ends its file.
// It waits while other row groups take the memory for encoding.
func (o *Output) flush(l *lane, last bool) error {
	// Even the least group counts for a share, which bounds the goroutines and the open files.
	weight := min(max(l.held, o.stepMemory/int64(2*o.Budget.Workers)), o.stepMemory)
	if err := o.encoding.Acquire(o.ctx, weight); err != nil {
		return context.Cause(o.ctx)
	}
	batches, previous, written := l.take(), l.written, make(chan struct{})
	l.written = written
	o.background.Go(func() error {
		defer close(written)
		groups, err := o.encode(o.storedParts(batches), o.Budget.Workers)
		o.batches.put(batches)
		if previous != nil {
			<-previous
		}
		_ = o.writing.Acquire(context.Background(), weight) // It fails only when its context ends.
		defer o.writing.Release(weight)
		o.encoding.Release(weight)
		// After a failure the file lacks a group, and must not be ended.
		err = cmp.Or(err, context.Cause(o.ctx))
		if err == nil {
			err = l.files.write(groups)
		}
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

// storedParts returns views of the batches without the column that sorting adds.
func (o *Output) storedParts(batches []*column.Batch) []*column.Batch {
	parts := make([]*column.Batch, len(batches))
	for i, batch := range batches {
		parts[i] = &column.Batch{Rows: batch.Rows, Columns: batch.Columns[:len(o.Stored)]}
	}
	return parts
}
