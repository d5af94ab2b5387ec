package input

import (
	"context"
	"io"
	"time"
)

// detachedReader reads in a goroutine, which it does not wait for on cancellation: nothing
// can interrupt an arbitrary Read. The goroutine ends when that Read does, and has
// its own buffer so that it cannot write into a chunk that is in use again.
type detachedReader struct {
	from io.Reader
	// start runs a function in a new goroutine.
	start  func(func())
	buffer []byte

	running chan readOutcome // set while a Read of from is under way
	arrived *readOutcome     // not yet passed on
}

type readOutcome struct {
	data []byte
	err  error
}

func newDetachedReader(from io.Reader) *detachedReader {
	return &detachedReader{from: from, start: func(read func()) { go read() }}
}

func (d *detachedReader) read(ctx context.Context, p []byte) (int, error) {
	d.await(ctx, nil)
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	outcome := d.arrived
	n := copy(p, outcome.data)
	outcome.data = outcome.data[n:]
	if len(outcome.data) > 0 {
		return n, nil
	}
	d.arrived = nil
	return n, outcome.err
}

func (d *detachedReader) readyBy(ctx context.Context, deadline time.Time) bool {
	return d.await(ctx, time.After(time.Until(deadline)))
}

func (d *detachedReader) await(ctx context.Context, timeout <-chan time.Time) bool {
	if d.arrived != nil || ctx.Err() != nil {
		return true
	}
	if d.buffer == nil {
		d.buffer = make([]byte, 256<<10)
	}
	if d.running == nil {
		done := make(chan readOutcome, 1)
		d.running = done
		d.start(func() {
			n, err := d.from.Read(d.buffer)
			done <- readOutcome{d.buffer[:n], err}
		})
	}
	select {
	case outcome := <-d.running:
		d.running, d.arrived = nil, &outcome
	case <-ctx.Done():
	case <-timeout:
		return false
	}
	return true
}
