//go:build !linux

package input

import (
	"context"
	"io"
)

// interruptible returns a reader whose Read returns when ctx ends.
func interruptible(ctx context.Context, from io.Reader) waitingReader {
	return &detachedReader{ctx: ctx, from: from}
}
