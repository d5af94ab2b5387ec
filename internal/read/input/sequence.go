package input

import (
	"bytes"
	"io"
)

// recordSeparator starts each text of an RFC 7464 sequence. JSON cannot hold it, so it ends any text that is broken.
const recordSeparator = 0x1e

// sequenced appends one text of a sequence. An object ends with its closing brace, so that it
// does not wait for the next separator. Anything else, and an object that is broken, runs up to that.
func (c *cursor) sequenced(out []byte) ([]byte, error) {
	start, line := len(out), c.line
	defer func() { c.nesting = nesting{closers: c.nesting.closers[:0]} }()
	for state := open; ; {
		data, err := c.window()
		if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
			return nil, err
		}
		data, _, separated := bytes.Cut(data, []byte{recordSeparator})
		if len(out) == start && data[0] != '{' {
			state = mismatched
		}
		n := len(data)
		if state == open {
			n, state = c.nesting.scan(data)
		} else {
			c.nesting.rewriteBreaks(data)
		}
		c.line += c.nesting.breaks
		c.nesting.breaks = 0
		if len(out)+n > start+maxRecord {
			return nil, tooLarge(c.name, line)
		}
		out = append(reserve(out, n), data[:n]...)
		c.text.skip(n)
		if state == balanced || err != nil || separated && n == len(data) {
			return out[:start+len(bytes.TrimRight(out[start:], space))], nil
		}
	}
}
