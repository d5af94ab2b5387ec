package input

import (
	"bytes"
	"io"
	"time"
)

// text is a reader that can look ahead, and take bytes back, by any amount.
type text struct {
	from    io.Reader
	store   []byte // holds pending
	pending []byte // read, but not yet passed on
	err     error  // from's, which follows pending

	// flow is set if the bytes come from a stream, which is waited for until the deadline.
	flow     *flow
	deadline time.Time
	// onStall, if set, is called when peekUntil must wait for longer.
	onStall func() error
}

// keptStore is the largest buffer that outlives the record that needed it.
const keptStore = 2 * longLine

func (t *text) reset(from io.Reader) *text {
	*t = text{from: from, store: t.store}
	return t
}

func (t *text) Read(p []byte) (int, error) {
	if len(t.pending) > 0 {
		n := copy(p, t.pending)
		t.skip(n)
		return n, nil
	}
	if t.err != nil {
		return 0, t.err
	}
	var n int
	n, t.err = t.from.Read(p)
	return n, t.err
}

// peek returns the next n bytes, or fewer at the end. They are valid until the next call.
func (t *text) peek(n int) ([]byte, error) {
	if len(t.pending) < n && t.err == nil {
		t.extend(n, n-len(t.pending))
	}
	if len(t.pending) < n && t.err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
		return nil, t.err
	}
	return t.pending[:min(n, len(t.pending))], nil
}

// extend reads at least that many more bytes, until at most n are pending.
func (t *text) extend(n, least int) {
	if cap(t.pending) < n {
		if cap(t.store) < n {
			t.store = make([]byte, n)
		}
		t.pending = t.store[:copy(t.store[:n], t.pending)]
	}
	have := len(t.pending)
	var got int
	got, t.err = fillAtLeast(t.from, t.pending[have:n], least)
	t.pending = t.pending[:have+got]
}

func (t *text) skip(n int) {
	t.pending = t.pending[n:]
	if len(t.pending) == 0 && cap(t.store) > keptStore {
		t.store, t.pending = nil, nil
	}
}

// skipMark takes a byte order mark, if one is next.
func (t *text) skipMark() bool {
	head, _ := t.peek(len(utf8BOM)) // the next read repeats an error
	found := bytes.Equal(head, utf8BOM)
	if found {
		t.skip(len(utf8BOM))
	}
	return found
}

// unread takes back data, which must be the bytes most recently read.
func (t *text) unread(data []byte) {
	if len(t.pending) > 0 {
		// Nothing but the store has been read since it was filled. So data is
		// still there, unless a peek moved the rest.
		if start := cap(t.store) - cap(t.pending); start >= len(data) {
			t.pending = t.store[start-len(data) : start+len(t.pending)]
			copy(t.pending, data)
			return
		}
		data = append(data[:len(data):len(data)], t.pending...)
	}
	t.store = append(t.store[:0], data...)
	t.pending = t.store
}

// fill reads until p is full. Unlike io.ReadFull it reports a plain end as
// io.EOF, which leaves io.ErrUnexpectedEOF to mean a stream that was cut off.
func fill(from io.Reader, p []byte) (int, error) { return fillAtLeast(from, p, len(p)) }

func fillAtLeast(from io.Reader, p []byte, least int) (n int, err error) {
	const patience = 100
	for idle := 0; n < least && err == nil; {
		var got int
		got, err = from.Read(p[n:])
		n += got
		if got > 0 {
			idle = 0
			continue
		}
		idle++
		if idle == patience && err == nil {
			err = io.ErrNoProgress
		}
	}
	return n, err
}

// ownedLines passes on the lines that start in a range. Its reader starts at the source's span.
type ownedLines struct {
	from     io.Reader
	left     int64 // bytes up to the range's end
	skipping bool  // in a line that started before the range
	ended    bool
}

func (o *ownedLines) Read(p []byte) (int, error) {
	for !o.ended {
		n, err := o.from.Read(p)
		data := p[:n]
		// The first newline at or after the range's last byte ends its last line.
		if last := max(o.left-1, 0); last < int64(n) {
			if i := bytes.IndexByte(data[last:], '\n'); i >= 0 {
				data, o.ended = data[:int(last)+i+1], true
			}
		}
		o.left -= int64(n)
		if o.skipping {
			var found bool
			_, data, found = bytes.Cut(data, newline)
			o.skipping = !found
			o.ended = o.ended || !found && o.left <= 0
			copy(p, data)
		}
		if len(data) > 0 || err != nil {
			return len(data), err
		}
	}
	return 0, io.EOF
}
