package input

import (
	"bytes"
	"io"
	"time"
)

// stallWait is how long whole lines wait for a stream to fill their chunk. Without
// a bound, a bad record would go unreported for as long as its writer is silent.
const stallWait = 500 * time.Millisecond

// waitingReader is a stream's live end.
type waitingReader interface {
	io.Reader
	// readyBy waits until a Read would not block, and reports false if the deadline comes first.
	readyBy(deadline time.Time) bool
}

// stalled reports whether the stream still has nothing to give at the deadline.
func (s *stream) stalled(deadline time.Time) bool {
	return s.at >= s.spooled && !s.ended && s.failed == nil && s.live != nil && !s.live.readyBy(deadline)
}

// fillLines is fill, but settles for less than p if that holds a whole line and the stream is slow.
func (t *text) fillLines(p []byte) (n int, err error) {
	if t.stream == nil {
		return fill(t, p)
	}
	deadline := time.Now().Add(stallWait)
	for hasLine := false; n < len(p) && err == nil; {
		if hasLine && len(t.pending) == 0 && t.stream.stalled(deadline) {
			break
		}
		var got int
		got, err = fillAtLeast(t, p[n:], 1)
		hasLine = hasLine || bytes.IndexByte(p[n:n+got], '\n') >= 0
		n += got
	}
	return n, err
}

// stallsAfterLine reports whether a slow stream starts with a line that is one
// object. That makes it plain and line-delimited, whatever follows.
func (t *text) stallsAfterLine() bool {
	if t.stream == nil {
		return false
	}
	head := make([]byte, firstWindow)
	for have := 0; ; {
		n, err := t.fillLines(head[have:])
		have += n
		start := trimGap(head[:have])
		if err == nil && have < len(head) && !bytes.Contains(start, newline) {
			continue // only blank lines so far
		}
		t.unread(head[:have])
		if t.err == nil {
			t.err = err
		}
		line, _, _ := bytes.Cut(start, newline)
		line = trimSpace(line)
		return err == nil && have < len(head) && isDocument(line) && runTogether(line) == 0
	}
}
