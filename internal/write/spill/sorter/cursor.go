package sorter

import (
	"bytes"
	"context"
	"io"
)

// source returns its next record, valid until the next call, or a bare io.EOF.
type source func() ([]byte, error)

// Cursor reads records in order.
type Cursor struct {
	ctx context.Context
	// heap holds each unfinished source's current record, the least first.
	heap    []item
	started bool
	steps   uint16
	err     error
}

type item struct {
	head   uint64
	record []byte
	next   source
}

func newCursor(ctx context.Context, sources ...source) *Cursor {
	c := &Cursor{ctx: ctx}
	for _, next := range sources {
		if it := (item{next: next}); c.advance(&it) {
			c.heap = append(c.heap, it)
		}
	}
	for i := len(c.heap)/2 - 1; i >= 0; i-- {
		c.sink(i)
	}
	return c
}

// Next moves to the next record, and reports whether there is one.
func (c *Cursor) Next() bool {
	c.steps++
	if c.steps == 0 && c.err == nil {
		c.err = c.ctx.Err()
	}
	if c.started && len(c.heap) > 0 {
		if !c.advance(&c.heap[0]) {
			last := len(c.heap) - 1
			c.heap[0] = c.heap[last]
			c.heap = c.heap[:last]
		}
		c.sink(0)
	}
	c.started = true
	return c.err == nil && len(c.heap) > 0
}

// Record returns the current record, which is valid until Next.
func (c *Cursor) Record() []byte { return c.heap[0].record }

// Err returns the failure, if any, that ended the records early.
func (c *Cursor) Err() error { return c.err }

func (c *Cursor) advance(it *item) bool {
	record, err := it.next()
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a record cut short.
		c.err = err
	}
	it.head, it.record = head(record), record
	return err == nil
}

func (c *Cursor) sink(i int) {
	for child := 2*i + 1; child < len(c.heap); i, child = child, 2*child+1 {
		if child+1 < len(c.heap) && c.less(child+1, child) {
			child++
		}
		if !c.less(child, i) {
			return
		}
		c.heap[i], c.heap[child] = c.heap[child], c.heap[i]
	}
}

func (c *Cursor) less(i, j int) bool {
	a, b := &c.heap[i], &c.heap[j]
	return a.head < b.head || a.head == b.head && bytes.Compare(a.record, b.record) < 0
}
