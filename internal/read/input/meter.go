package input

import (
	"context"
	"io"
	"sync/atomic"
)

// meter counts stored bytes, and stops a long scan when the load is cancelled.
type meter struct {
	ctx       context.Context
	from      io.Reader
	done      *atomic.Int64
	left      int64 // a range reads a little more than it owns
	unbounded bool
	// failed is set once there has been an error that is no fault of the bytes.
	failed atomic.Bool
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := cancellable{m.ctx, m.from}.Read(p)
	m.count(int64(n))
	return n, m.note(err)
}

func (m *meter) note(err error) error {
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
		m.failed.Store(true)
	}
	return err
}

func (m *meter) count(n int64) {
	if !m.unbounded {
		n = min(n, m.left)
		m.left -= n
	}
	m.done.Add(n)
}

// finish counts the bytes that were passed over.
func (m *meter) finish() { m.count(m.left) }

// meteredFile counts the reads of a file that is not read in order.
type meteredFile struct {
	file  io.ReaderAt
	meter *meter
}

func (f meteredFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(p, offset)
	f.meter.count(int64(n))
	return n, f.meter.note(err)
}

// cancellable stops reading when its context ends.
type cancellable struct {
	ctx  context.Context
	from io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.from.Read(p)
}
