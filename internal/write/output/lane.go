package output

import (
	"context"

	"github.com/athenaload/athenaload/internal/columns/column"
)

// lane gathers a live partition's batches into row groups.
type lane struct {
	files   fileSeries
	batches []*column.Batch
	// tail is the last of batches, if small batches are being copied into it.
	tail *column.Batch
	held int64
	// written is closed once the latest row group is in its file.
	written chan struct{}
}

// add takes a batch, and returns one for the caller to fill next.
func (o *Output) add(l *lane, batch *column.Batch) (*column.Batch, error) {
	if batch.Rows == 0 {
		return batch, context.Cause(o.ctx)
	}
	if used, held := batch.Memory(); used >= o.Budget.Group/128 {
		l.batches, l.tail, l.held = append(l.batches, batch), nil, l.held+held
		batch = o.batches.get(batch)
	} else {
		o.addToTail(l, batch)
	}
	if l.held < o.Budget.Group {
		return batch, context.Cause(o.ctx)
	}
	return batch, o.flush(l)
}

// addToTail copies a small batch, since each batch costs memory and time for every column.
func (o *Output) addToTail(l *lane, batch *column.Batch) {
	var before int64
	if l.tail == nil {
		l.tail = o.batches.get(batch)
		l.batches = append(l.batches, l.tail)
	} else {
		_, before = l.tail.Memory()
	}
	o.taker.TakeRange(l.tail, batch, 0, batch.Rows)
	used, held := l.tail.Memory()
	l.held += held - before
	if used > o.Budget.Group/16 {
		l.tail = nil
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
	batches, previous, written := l.batches, l.written, make(chan struct{})
	l.batches, l.tail, l.held, l.written = nil, nil, 0, written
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
