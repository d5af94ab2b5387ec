package input

import (
	"errors"
	"fmt"
	"io"
	"iter"
)

// documentFramer tells records apart by their brackets, and writes each as one line.
// It is a recursive descent that runs as a coroutine, and pauses when a chunk is full.
type documentFramer struct {
	cursor
	records   string
	chunkSize int

	chunk  *Chunk // the caller's, and valid only during next
	resume func() (struct{}, bool)
	pause  func(struct{}) bool
	stop   func()
	err    error

	token []byte // a wrapper's key or value
}

var errStopped = errors.New("the input was closed")

func newDocumentFramer(name string, t *text, options Options) *documentFramer {
	f := &documentFramer{cursor: cursor{name: name, text: t, line: 1}, records: options.Records, chunkSize: options.ChunkSize}
	f.resume, f.stop = iter.Pull(func(pause func(struct{}) bool) {
		f.pause = pause
		f.err = f.documents()
	})
	return f
}

func (f *documentFramer) close() { f.stop() }

func (f *documentFramer) next(c *Chunk) error {
	if cap(c.Data) > keptStore {
		c.Data = nil
	}
	// The eighth holds the record that crosses the chunk size.
	c.Data, c.Lines = reserve(c.Data[:0], f.chunkSize+f.chunkSize/8), c.Lines[:0]
	f.chunk = c
	f.resume()
	f.chunk = nil
	if len(c.Lines) == 0 {
		return f.err
	}
	c.Line = c.Lines[0]
	return nil
}

// documents reads the whole text. It ends with io.EOF if that is sound.
func (f *documentFramer) documents() error {
	for {
		c, err := f.skipSpace()
		switch {
		case err != nil:
		case c == utf8BOM[0] && f.text.skipMark():
		case c == '[' && f.records != "":
			err = f.elements(f.wrapper)
		case f.records != "":
			err = f.wrapper(c)
		case c == '[':
			err = f.array()
		case c == '{':
			err = f.record(f.nested)
		default:
			err = f.record(f.strayText)
		}
		if err != nil {
			return err
		}
	}
}

// array emits each element of an array as a record.
func (f *documentFramer) array() error {
	const (
		atStart = iota
		afterComma
		afterRecord
		afterJunk
	)
	start, commaLine := f.line, f.line
	f.advance()
	for state := atStart; ; {
		c, err := f.within("array", start)
		if err != nil {
			return err
		}
		switch c {
		case ']', ',':
			if c == ',' {
				commaLine = f.line
			}
			f.advance()
			if state == afterComma || state == atStart && c == ',' {
				err = f.emit(append(reserve(f.chunk.Data, 1), ','), commaLine)
			}
			if c == ']' {
				return err
			}
			state = afterComma
		case '}':
			return f.unbalanced(c)
		case '{':
			if state == afterRecord {
				return f.damage(f.line, "malformed JSON: a comma is missing between two elements of the array")
			}
			state, err = afterRecord, f.record(f.nested)
		case '[', '"':
			state, err = afterJunk, f.record(f.nested)
		default:
			state, err = afterJunk, f.record(f.word)
		}
		if err != nil {
			return err
		}
	}
}

// record emits what take appends. After an error the chunk holds only the records before it.
func (f *documentFramer) record(take func([]byte) ([]byte, error)) error {
	line := f.line
	data, err := take(f.chunk.Data)
	if err != nil {
		return err
	}
	return f.emit(data, line)
}

func (f *documentFramer) emit(data []byte, line int64) error {
	f.chunk.Data = append(data, '\n')
	f.chunk.Lines = append(f.chunk.Lines, line)
	if len(f.chunk.Data) >= f.chunkSize && !f.pause(struct{}{}) {
		return errStopped
	}
	return nil
}

// cursor takes tokens from text, through the text's own buffer.
type cursor struct {
	name    string
	text    *text
	line    int64
	nesting nesting
}

// window returns the unread bytes that are at hand: at least one, or an error.
func (c *cursor) window() ([]byte, error) {
	if len(c.text.pending) == 0 {
		if _, err := c.text.peek(firstWindow); err != nil {
			return nil, err
		}
		if len(c.text.pending) == 0 {
			return nil, io.EOF
		}
	}
	return c.text.pending, nil
}

func (c *cursor) advance() { c.text.skip(1) }

// skipSpace returns the next byte that is not white space, without taking it.
func (c *cursor) skipSpace() (byte, error) {
	for {
		data, err := c.window()
		if err != nil {
			return 0, err
		}
		for i, b := range data {
			if b == '\n' {
				c.line++
			} else if b != ' ' && b != '\t' && b != '\r' {
				c.text.skip(i)
				return b, nil
			}
		}
		c.text.skip(len(data))
	}
}

// within is skipSpace inside a value, where the text must not end.
func (c *cursor) within(what string, start int64) (byte, error) {
	b, err := c.skipSpace()
	return b, c.cutOff(err, what, start)
}

func (c *cursor) cutOff(err error, what string, start int64) error {
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
		return c.damage(start, "malformed JSON: the input ends on line %d, inside the %s that starts here; it is cut off, or a bracket or quote is missing", c.line, what)
	}
	return err
}

// nested appends the object, array or string at the cursor to out.
func (c *cursor) nested(out []byte) ([]byte, error) {
	start, limit := c.line, len(out)+maxRecord
	for {
		data, err := c.window()
		if err != nil {
			return nil, c.cutOff(err, "value", start)
		}
		n, state := c.nesting.scan(data)
		c.line += c.nesting.breaks
		c.nesting.breaks = 0
		if state == mismatched {
			return nil, c.damage(c.line, "malformed JSON: %q does not match the open bracket, so the records from line %d on cannot be told apart", data[n-1], start)
		}
		if len(out)+n > limit {
			return nil, tooLarge(c.name, start)
		}
		out = append(reserve(out, n), data[:n]...)
		c.text.skip(n)
		if state == balanced {
			return out, nil
		}
	}
}

// word appends a number, a literal or junk in their place. It is empty at a delimiter.
func (c *cursor) word(out []byte) ([]byte, error) {
	return c.until(out, func(b byte) bool { return structural[b] || b == ',' })
}

// strayText appends what stands between two documents, up to the end of its line.
func (c *cursor) strayText(out []byte) ([]byte, error) {
	var depth int
	var quoted, escaped bool
	var closer byte
	out, err := c.until(out, func(b byte) bool {
		switch {
		case b == '\n' || b == '\r':
			return true
		case quoted:
			quoted, escaped = escaped || b != '"', !escaped && b == '\\'
		case b == '"':
			quoted = true
		case b == '[':
			depth++
		case b == ']' && depth > 0:
			depth--
		case b == ']' || b == '}':
			closer = b
		}
		return closer != 0 || b == '{' && !quoted
	})
	if closer != 0 {
		return nil, c.unbalanced(closer)
	}
	return out, err
}

func (c *cursor) until(out []byte, ends func(byte) bool) ([]byte, error) {
	for limit := len(out) + maxRecord; len(out) <= limit; {
		data, err := c.window()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
			return out, nil
		} else if err != nil {
			return nil, err
		}
		n := 0
		for n < len(data) && !ends(data[n]) {
			n++
		}
		out = append(reserve(out, n), data[:n]...)
		c.text.skip(n)
		if n < len(data) {
			return out, nil
		}
	}
	return nil, tooLarge(c.name, c.line)
}

func (c *cursor) unbalanced(closer byte) error {
	return c.damage(c.line, "malformed JSON: %q closes nothing, so the records around it cannot be told apart", closer)
}

func (c *cursor) damage(line int64, format string, args ...any) error {
	return &damageError{c.name, line, fmt.Sprintf(format, args...)}
}
