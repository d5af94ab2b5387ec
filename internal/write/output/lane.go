package output

import (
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

// add takes a batch, and returns one for the caller to fill next.
func (o *Output) add(l *lane, batch *column.Batch) (*column.Batch, error) {
	if batch.Rows == 0 {
		return batch, context.Cause(o.ctx)
	}
	batch = o.keep(&l.pile, batch)
	if l.held < o.Budget.Group {
		return batch, context.Cause(o.ctx)
	}
	return batch, o.flush(l)
}

// keep puts a batch's rows on the pile, and returns a batch for the caller to fill next.
func (o *Output) keep(p *pile, batch *column.Batch) *column.Batch {
	used, held := batch.Memory()
	if used < o.Budget.Group/128 {
		o.addToTail(p, batch)
		return batch
	}
	p.batches, p.tail, p.held = append(p.batches, batch), nil, p.held+held
	return o.batches.get(batch)
}

// addToTail copies a small batch, since each batch costs memory and time for every column.
func (o *Output) addToTail(p *pile, batch *column.Batch) {
	var before int64
	if p.tail == nil {
		p.tail = o.batches.get(batch)
		p.batches = append(p.batches, p.tail)
	} else {
		_, before = p.tail.Memory()
	}
	o.taker.TakeRange(p.tail, batch, 0, batch.Rows)
	used, held := p.tail.Memory()
	p.held += held - before
	if used > o.Budget.Group/16 {
		p.tail = nil
	}
}

// flush makes the lane's batches a row group, in the background.
// It waits while the budget's other row groups are being encoded.
func (o *Output) flush(l *lane) error {
	if len(l.batches) == 0 {
		return nil
	}
	select {
	case o.encoding <- struct{}{}:
	case <-o.ctx.Done():
		return context.Cause(o.ctx)
	}
	batches, previous, written := l.take(), l.written, make(chan struct{})
	l.written = written
	o.background.Go(func() error {
		defer close(written)
		groups, err := o.encode(batches, o.Budget.Workers)
		o.batches.put(batches)
		if previous != nil {
			<-previous
		}
		o.writing <- struct{}{}
		<-o.encoding
		if err == nil {
			err = l.files.write(groups)
		}
		if err != nil {
			o.cancel(err)
		}
		<-o.writing
		return err
	})
	return nil
}
