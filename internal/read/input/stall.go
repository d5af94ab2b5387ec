package input

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"sync"
	"time"
)

// stallWait is how long whole records wait for a stream to fill their chunk. Without a bound, a bad record
// would go unreported, and a good one uncommitted, for as long as its writer is silent.
const stallWait = 500 * time.Millisecond

// waitingReader is a stream's live end. Its methods return when ctx ends, and can be called again after that.
type waitingReader interface {
	read(ctx context.Context, p []byte) (int, error)
	// readyBy waits until a read would not block, and reports false if the deadline comes first.
	readyBy(ctx context.Context, deadline time.Time) bool
}

// flow is a waitingReader for the length of one pass.
type flow struct {
	ctx  context.Context
	from waitingReader
	// group has the goroutines that the pass must wait for.
	group *sync.WaitGroup
}

func (f *flow) Read(p []byte) (int, error) { return f.from.read(f.ctx, p) }

// derive starts t on a reader that unpacks or decodes another text. If that is a stream's, so is t.
// Whether such a reader would block shows only by trying, so it then reads in the background.
func (t *text) derive(from io.Reader, inner *text) *text {
	if inner.flow == nil {
		return t.reset(from)
	}
	f := *inner.flow
	f.from = &detachedReader{from: from, start: f.group.Go}
	return t.reset(&f).follow(&f)
}

// follow tells t that its bytes come from a stream.
func (t *text) follow(f *flow) *text {
	t.flow = f
	t.restartWait()
	return t
}

// restartWait gives a stream another stallWait.
func (t *text) restartWait() {
	if t.flow != nil {
		t.deadline = time.Now().Add(stallWait)
	}
}

// stalled waits for a stream's next bytes, and reports whether the time is up without them.
func (t *text) stalled() bool {
	return t.flow != nil && t.err == nil && !t.flow.from.readyBy(t.flow.ctx, t.deadline)
}

// peekUntil is peek, but if a stream is slow it settles for fewer bytes that are enough.
func (t *text) peekUntil(n int, enough func(head []byte) bool) ([]byte, error) {
	for t.flow != nil && len(t.pending) < n && t.err == nil {
		if t.stalled() {
			if len(t.pending) > 0 && enough(t.pending) {
				return t.pending, nil
			}
			if t.onStall != nil {
				t.err = t.onStall()
				if t.err != nil {
					break
				}
			}
			t.restartWait()
		}
		t.extend(n, 1)
	}
	return t.peek(n)
}

// fillSoon is fill, but if a stream is slow it settles for less than p.
func (t *text) fillSoon(p []byte) (n int, err error) {
	if t.flow == nil {
		return fill(t, p)
	}
	for n < len(p) && err == nil && (n == 0 || len(t.pending) > 0 || !t.stalled()) {
		var got int
		got, err = fillAtLeast(t, p[n:], 1)
		n += got
	}
	return n, err
}

// earlyForm tells the form of a slow stream from its start, where the rest cannot change that.
// If eager, it also takes the likeliest form as soon as there is a record to hand over.
func earlyForm(head []byte, eager bool) form {
	start := trimGap(head)
	if hasPrefix(start, "[") && hasPrefix(trimSpace(start[1:]), "{") {
		return byStructure
	}
	for len(start) > 0 && start[0] != '{' {
		_, start, _ = bytes.Cut(start, newline) // a banner, or the start of an array
		start = trimGap(start)
	}
	line, _, ended := bytes.Cut(start, newline)
	line = trimSpace(line)
	switch {
	case ended && isDocument(line) && runTogether(line) == 0:
		return classify(head, false)
	case !eager || len(start) == 0:
		return undecided
	case isDocument(line), !ended && closedDocuments(line) > 0:
		// Lines take documents that run together too. So only an array that began earlier counts against them.
		return cmp.Or(classify(head[:len(head)-len(start)+1], false), byLine)
	case closedDocuments(line) == 0 && closedDocuments(start) > 0:
		return byStructure
	}
	for line := range bytes.Lines(start) {
		if isDocument(trimSpace(line)) {
			return classify(head, false) // The first line is torn, or holds the start of this one.
		}
	}
	return undecided
}
