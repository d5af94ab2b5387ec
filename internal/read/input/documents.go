package input

import (
	"cmp"
	"fmt"
	"io"
)

// documentFramer tells records apart by their brackets, and writes each as one line.
type documentFramer struct {
	cursor
	// records is the path of a wrapper's array. If it is an envelope's, documents without it are records.
	records    string
	isEnvelope bool
	chunkSize  int

	chunk   *Chunk
	deliver func() error

	inSequence bool   // the text is an RFC 7464 sequence
	token      []byte // a wrapper's key or value
}

func newDocumentFramer(name string, t *text, options *Options) *documentFramer {
	return &documentFramer{
		cursor: cursor{name: name, text: t, line: 1}, chunkSize: options.ChunkSize,
		records: cmp.Or(options.Records, options.Envelope), isEnvelope: options.Records == "" && options.Envelope != "",
	}
}

// run fills c and calls deliver, again and again. It ends with io.EOF if the text is sound.
func (f *documentFramer) run(c *Chunk, deliver func() error) error {
	f.chunk, f.deliver, f.text.onStall = c, deliver, f.flushEarly
	f.startChunk()
	err := f.documents()
	return cmp.Or(f.flush(), err)
}

func (f *documentFramer) startChunk() {
	c := f.chunk
	if cap(c.Data) > keptStore {
		c.Data = nil
	}
	// The eighth holds the record that crosses the chunk size.
	c.Data, c.Lines = reserve(c.Data[:0], f.chunkSize+f.chunkSize/8), c.Lines[:0]
}

func (f *documentFramer) flush() error {
	c := f.chunk
	if len(c.Lines) == 0 {
		return nil
	}
	c.Line, c.count = c.Lines[0], len(c.Lines)
	err := f.deliver()
	f.startChunk()
	return err
}

// flushEarly delivers a copy of the records so far, since part of the next may lie behind them.
func (f *documentFramer) flushEarly() error {
	c := f.chunk
	if len(c.Lines) > 0 {
		c.Data = append(reserve(nil, len(c.Data)), c.Data...)
	}
	return f.flush()
}

// documents reads the whole text. It ends with io.EOF if that is sound.
func (f *documentFramer) documents() error {
	allWrapped := f.records != "" && !f.isEnvelope
	for {
		c, err := f.skipSpace()
		switch {
		case err != nil:
		case c == utf8BOM[0] && f.text.skipMark():
		case c == recordSeparator:
			f.inSequence = true
			f.advance()
		case c == '[' && allWrapped:
			err = f.elements(f.wrapper)
		case allWrapped, c == '{' && f.isEnvelope && f.atEnvelope():
			err = f.wrapper(c)
		case c == '[':
			err = f.array()
		case f.inSequence:
			err = f.record(f.sequenced)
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
			if state == afterComma && c == ']' {
				err = f.emit(append(reserve(f.chunk.Data, len(lastComma)), lastComma...), commaLine)
			} else if state == afterComma || state == atStart && c == ',' {
				err = f.emit(append(reserve(f.chunk.Data, len(strayComma)), strayComma...), commaLine)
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
	line, before := f.line, len(f.chunk.Data)
	data, err := take(f.chunk.Data)
	if err != nil {
		return err
	}
	if len(f.chunk.Data) < before {
		// The records before this one were delivered while it was being read.
		data = append(reserve(f.chunk.Data, len(data)-before), data[before:]...)
	}
	return f.emit(data, line)
}

func (f *documentFramer) emit(data []byte, line int64) error {
	f.chunk.Data = append(data, '\n')
	f.chunk.Lines = append(f.chunk.Lines, line)
	if len(f.chunk.Data) >= f.chunkSize || len(f.chunk.Lines) == maxLines {
		return f.flush()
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
		if _, err := c.text.peekUntil(firstWindow, func([]byte) bool { return true }); err != nil {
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
		case b == '\n' || b == '\r' || b == recordSeparator:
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
