//go:build !linux

package input

import (
	"io"
)

// interruptible returns a reader whose waits can be interrupted.
func interruptible(from io.Reader) waitingReader {
	return newDetachedReader(from)
}
