package input

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
)

const (
	maxWrapperDepth = 100
	// maxSuggested is the number of other arrays that a message offers for --records.
	maxSuggested = 5
)

// search is the look for the --records array in one document.
type search struct {
	found  bool
	arrays []string // the paths of the document's other arrays
}

// wrapper emits the records of the document that starts with c. No scanner will see
// the rest of the document, so it is validated here, without being held in memory.
func (f *documentFramer) wrapper(c byte) error {
	start := f.line
	if c != '{' {
		return f.damage(start, "found %q where a document with the array %q (--records) should start", c, f.records)
	}
	var s search
	if err := f.seek(&s, "", 1); err != nil || s.found {
		return err
	}
	remedy := "correct --records, or leave it out to load each document as one record"
	if len(s.arrays) > 0 {
		remedy = "for --records it has " + strings.Join(s.arrays, ", ")
	}
	return f.damage(start, "the document has no array at %q; %s", f.records, remedy)
}

// matchEnvelope reports whether head starts a document whose first member is the array of that name, and whether head is long enough to tell.
func matchEnvelope(head []byte, name string) (found, known bool) {
	for _, token := range []string{"{", `"` + name + `"`, ":", "["} {
		head = bytes.TrimLeft(head, space)
		if !hasPrefix(head, token) {
			return false, !strings.HasPrefix(token, string(head[:min(len(head), len(token))]))
		}
		head = head[len(token):]
	}
	return true, true
}

func (f *documentFramer) atEnvelope() bool {
	isKnown := func(head []byte) bool {
		_, known := matchEnvelope(head, f.records)
		return known
	}
	if !isKnown(f.text.pending) {
		_, _ = f.text.peekUntil(firstWindow, isKnown) // The next read repeats an error.
	}
	found, _ := matchEnvelope(f.text.pending, f.records)
	return found
}

// seek walks an object whose members' paths start with prefix.
// Paths are compared as text, so a key may itself hold dots.
func (f *documentFramer) seek(s *search, prefix string, depth int) error {
	if depth > maxWrapperDepth {
		return f.tooDeep()
	}
	return f.members(func(key string, c byte) error {
		path := prefix + key
		switch {
		case c == '[' && path == f.records && s.found:
			return f.damage(f.line, "the document has the array %q (--records) twice", f.records)
		case c == '[' && path == f.records:
			s.found = true
			return f.array()
		case c == '{':
			return f.seek(s, path+".", depth+1)
		case c == '[' && len(s.arrays) < maxSuggested:
			s.arrays = append(s.arrays, fmt.Sprintf("%.100q", path))
		}
		return f.skipValue(c, depth+1)
	})
}

func (f *documentFramer) skipValue(c byte, depth int) error {
	switch {
	case c != '{' && c != '[':
		return f.scalar(c)
	case depth > maxWrapperDepth:
		return f.tooDeep()
	case c == '{':
		return f.members(func(_ string, c byte) error { return f.skipValue(c, depth+1) })
	}
	return f.elements(func(c byte) error { return f.skipValue(c, depth+1) })
}

// scalar validates the string, number or literal that starts with c, and leaves it in f.token.
func (f *documentFramer) scalar(c byte) (err error) {
	take, line := f.word, f.line
	if c == '"' {
		take = f.nested
	}
	if f.token, err = take(f.token[:0]); err != nil {
		return err
	}
	if len(f.token) == 0 {
		return f.unexpected(c, "a value")
	}
	if !json.Valid(withoutNonNumbers(f.token)) {
		return f.damage(line, "malformed JSON around the records: %.40q is not a value", f.token)
	}
	return nil
}

// members calls value at the first byte of each member's value, which it must take.
func (f *documentFramer) members(value func(key string, c byte) error) error {
	start := f.line
	return f.sequence("object", '}', func(c byte) error {
		if c != '"' {
			return f.unexpected(c, "a key in quotes")
		}
		if err := f.scalar(c); err != nil {
			return err
		}
		var key string
		if err := json.Unmarshal(f.token, &key); err != nil {
			return err
		}
		c, err := f.within("object", start)
		if err != nil {
			return err
		}
		if c != ':' {
			return f.unexpected(c, "':'")
		}
		f.advance()
		if c, err = f.within("object", start); err != nil {
			return err
		}
		return value(key, c)
	})
}

func (f *documentFramer) elements(element func(c byte) error) error {
	return f.sequence("array", ']', element)
}

// sequence takes brackets and the commas within them, and has item take what lies between.
func (f *documentFramer) sequence(what string, closer byte, item func(c byte) error) error {
	start := f.line
	f.advance()
	c, err := f.within(what, start)
	for more := c != closer; err == nil && more; {
		if err = item(c); err != nil {
			return err
		}
		if c, err = f.within(what, start); err != nil {
			return err
		}
		more = c == ','
		if more {
			line := f.line
			f.advance()
			c, err = f.within(what, start)
			if c == ']' && closer == ']' {
				return f.damage(line, "malformed JSON around the records: a comma follows the array's last element; remove the comma")
			}
		} else if c != closer {
			return f.unexpected(c, fmt.Sprintf("',' or %q", closer))
		}
	}
	if err == nil {
		f.advance()
	}
	return err
}

func (f *documentFramer) unexpected(c byte, wanted string) error {
	return f.damage(f.line, "malformed JSON around the records: found %q where %s should be", c, wanted)
}

func (f *documentFramer) tooDeep() error {
	return f.damage(f.line, "the document around the records passes the depth limit of %d", maxWrapperDepth)
}
