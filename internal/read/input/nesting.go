package input

import (
	"encoding/binary"
	"math/bits"
)

// nesting finds the end of an object, array or string, over any number of pieces
// of text. It follows only brackets and quotes; validation is the scanner's work.
type nesting struct {
	closers  []byte // the bracket that each open level waits for
	inString bool
	escaped  bool // the piece before ended in a string's backslash
	// Unless readOnly, scan counts line breaks and rewrites them as [Chunk.Lines] says.
	readOnly bool
	breaks   int64
}

type scanState int

const (
	open scanState = iota
	balanced
	mismatched
)

var structural = [256]bool{'"': true, '{': true, '}': true, '[': true, ']': true, '\n': true, '\r': true}

// scan consumes data up to the value's end. The first piece must start with the value.
func (s *nesting) scan(data []byte) (int, scanState) {
	for i := 0; i < len(data); {
		if s.inString {
			i = s.scanString(data, i)
			if !s.inString && len(s.closers) == 0 {
				return i, balanced
			}
		}
		for i < len(data) && !structural[data[i]] {
			i++
		}
		if i == len(data) {
			break
		}
		c := data[i]
		i++
		switch c {
		case '"':
			s.inString = true
		case '{', '[':
			s.closers = append(s.closers, c+2) // in ASCII each closer is two after its opener
		case '}', ']':
			last := len(s.closers) - 1
			if s.closers[last] != c {
				return i, mismatched
			}
			s.closers = s.closers[:last]
			if last == 0 {
				return i, balanced
			}
		case '\n':
			s.lineBreak(data, i-1)
		case '\r':
			if !s.readOnly {
				data[i-1] = ' '
			}
		}
	}
	return len(data), open
}

// scanString returns the position after the closing quote, or len(data).
// A '\r' in a string stays, since a space would make a broken record valid.
func (s *nesting) scanString(data []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for i < len(data) {
		for !s.escaped && i+8 < len(data) {
			// The lowest flagged byte is the first that equals one of the three.
			word := binary.LittleEndian.Uint64(data[i:])
			quote, slash, feed := word^ones*'"', word^ones*'\\', word^ones*'\n'
			if found := ((quote-ones)&^quote | (slash-ones)&^slash | (feed-ones)&^feed) & highs; found != 0 {
				i += bits.TrailingZeros64(found) / 8
				break
			}
			i += 8
		}
		c, escaped := data[i], s.escaped
		i++
		s.escaped = c == '\\' && !escaped
		if c == '"' && !escaped {
			s.inString = false
			break
		} else if c == '\n' {
			s.lineBreak(data, i-1)
		}
	}
	return i
}

func (s *nesting) lineBreak(data []byte, i int) {
	if !s.readOnly {
		data[i] = '\r'
		s.breaks++
	}
}

// rewriteBreaks treats the line breaks of text that is not scanned as scan does.
func (s *nesting) rewriteBreaks(data []byte) {
	for i, c := range data {
		switch c {
		case '\n':
			s.lineBreak(data, i)
		case '\r':
			data[i] = ' '
		}
	}
}
