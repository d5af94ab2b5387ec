package readback

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

const (
	// bufferBytes is the most of a file that is held, but for a small buffer for each column.
	bufferBytes = 16 << 20
	// windowBytes is the size of a file that is read at once, and of a read that serves several small groups.
	windowBytes = 8 << 20
	tailBytes   = 256 << 10
	// smallBytes is the least buffer of a column, and the longest gap that is read to save a request.
	smallBytes = 16 << 10
)

// source reads a file in few requests.
type source struct {
	file io.ReaderAt
	size int64
	// window holds the file's bytes from windowAt.
	window   []byte
	windowAt int64
}

// extent is a range of a file.
type extent struct{ offset, length int64 }

func (e extent) end() int64 { return e.offset + e.length }

// newSource reads the end of the file, or all of a small one if every column is wanted.
func newSource(file io.ReaderAt, size int64, everything bool) *source {
	s := &source{file: file, size: size}
	if size > windowBytes || !everything && size > tailBytes {
		s.windowAt = size - tailBytes
	}
	s.window = make([]byte, size-s.windowAt)
	s.readAt(s.window, s.windowAt)
	return s
}

func (s *source) readAt(into []byte, offset int64) {
	if len(into) == 0 {
		return
	}
	n, err := s.file.ReadAt(into, offset)
	switch {
	case n == len(into):
	case err == nil || err == io.EOF:
		damaged("it ends at byte %d, not %d", offset+int64(n), s.size)
	case errors.Is(err, io.EOF):
		// A dropped connection must not pass for the end of the rows.
		fail(fmt.Errorf("reading %d bytes at %d: %s", len(into), offset, err.Error()))
	default:
		fail(fmt.Errorf("reading %d bytes at %d: %w", len(into), offset, err))
	}
}

func (s *source) check(e extent) {
	if e.offset < 0 || e.length < 0 || e.offset > s.size || e.length > s.size-e.offset {
		damaged("it has %d bytes, but refers to %d at %d", s.size, e.length, e.offset)
	}
}

func (s *source) holds(e extent) bool {
	return e.offset >= s.windowAt && e.end() <= s.windowAt+int64(len(s.window))
}

// bytes returns a range, which is valid until the next readAhead.
func (s *source) bytes(e extent) []byte {
	s.check(e)
	if s.holds(e) {
		return s.window[e.offset-s.windowAt:][:e.length:e.length]
	}
	data := make([]byte, e.length)
	s.readAt(data, e.offset)
	return data
}

// readAhead reads a whole group if it fits in the buffer, and with a small one those that follow.
func (s *source) readAhead(e extent) {
	s.check(e)
	switch {
	case s.holds(e):
	case e.length > bufferBytes:
		s.window = nil
	default:
		s.windowAt, s.window = e.offset, resize(s.window, int(min(max(e.length, windowBytes), s.size-e.offset)))
		s.readAt(s.window, e.offset)
	}
}

// prepare divides the buffer among sections that are read side by side, and reads those that fit in their share.
func (s *source) prepare(sections []*section) {
	var total, roots float64
	for _, c := range sections {
		s.check(c.unread)
		total, roots = total+float64(c.unread.length), roots+math.Sqrt(float64(c.unread.length))
	}
	var whole []*section
	for _, c := range sections {
		// Shares that go by the square root of the length make the fewest requests.
		c.source, c.share = s, max(smallBytes, int(bufferBytes*math.Sqrt(float64(c.unread.length))/max(roots, 1)))
		if total <= bufferBytes || c.unread.length <= int64(c.share) || s.holds(c.unread) {
			whole = append(whole, c)
		}
	}
	slices.SortFunc(whole, func(a, b *section) int { return cmp.Compare(a.unread.offset, b.unread.offset) })
	for len(whole) > 0 {
		span, count := whole[0].unread, 1
		for ; count < len(whole) && whole[count].unread.offset <= span.end()+smallBytes; count++ {
			span.length = max(span.length, whole[count].unread.end()-span.offset)
		}
		data := s.bytes(span)
		for _, c := range whole[:count] {
			c.data, c.unread = data[c.unread.offset-span.offset:][:c.unread.length], extent{}
		}
		whole = whole[count:]
	}
}

// section reads a range of a file from start to end.
type section struct {
	source *source
	// data has been read and not yet taken, and unread follows it.
	data   []byte
	unread extent
	buffer []byte
	share  int
}

func (c *section) left() int64 { return int64(len(c.data)) + c.unread.length }

// peek returns at least the next n bytes, which are valid until the next call.
func (c *section) peek(n int) []byte {
	if n < 0 || int64(n) > c.left() {
		damaged("a column's data ends early")
	}
	if n > len(c.data) {
		c.buffer = resize(c.buffer, int(min(int64(max(n, c.share)), c.left())))
		added := c.buffer[copy(c.buffer, c.data):]
		c.source.readAt(added, c.unread.offset)
		c.data, c.unread = c.buffer, extent{c.unread.offset + int64(len(added)), c.unread.length - int64(len(added))}
	}
	return c.data
}

func (c *section) take(n int) []byte {
	c.peek(n)
	return cut(&c.data, n)
}

// cut removes the first n bytes of data, and returns them.
func cut(data *[]byte, n int) []byte {
	if n < 0 || n > len(*data) {
		damaged("a column's data ends early")
	}
	head := (*data)[:n]
	*data = (*data)[n:]
	return head
}

// resize returns n entries of any value, in the memory of s if they fit.
func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n)
	}
	return s[:n]
}

// extend lengthens s by n entries, and returns those.
func extend[T any](s *[]T, n int) []T {
	used := len(*s)
	*s = slices.Grow(*s, n)[:used+n]
	return (*s)[used:]
}
