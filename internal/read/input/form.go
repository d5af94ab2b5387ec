package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// firstWindow is how much of a source decides its form, unless its first lines are longer.
const firstWindow = 64 << 10

type form int

const (
	undecided form = iota
	byLine
	byStructure
)

// findForm looks at windows of fixed sizes, so unless options.Eager is set its answer depends on the text alone.
func findForm(name string, t *text, options *Options) (form, error) {
	for size := firstWindow; ; size *= 4 {
		if size >= maxRecord {
			size = maxRecord + firstWindow
		}
		early := undecided
		head, err := t.peekUntil(size, func(head []byte) bool {
			early = givenForm(head, options)
			if early == undecided && options.Records == "" {
				early = earlyForm(head, options.Eager)
			}
			return early != undecided
		})
		if err != nil || early != undecided {
			return early, err
		}
		if size == firstWindow {
			if found := givenForm(head, options); found != undecided {
				return found, nil
			}
			if reason := foreignText(head); reason != "" {
				return undecided, &damageError{name, 1, reason}
			}
			if options.Records != "" {
				return byStructure, nil
			}
		}
		if found := classify(head, len(head) < size); found != undecided {
			return found, nil
		}
		if size > maxRecord {
			// The line framer refuses a record that is too large without copying it.
			return byLine, nil
		}
	}
}

// givenForm knows sequences and wrappers by their first bytes.
func givenForm(head []byte, options *Options) form {
	head = trimGap(head)
	if len(head) == 0 {
		return undecided
	}
	isEnvelope, _ := matchEnvelope(head, options.Envelope)
	if head[0] == recordSeparator || options.Records != "" && (head[0] == '{' || head[0] == '[') || options.Envelope != "" && isEnvelope {
		return byStructure
	}
	return undecided
}

// classify judges by the first line that starts a document. whole means that head is all the text.
func classify(head []byte, whole bool) form {
	for rest := head; len(rest) > 0; {
		start := trimGap(rest)
		line, after, _ := bytes.Cut(start, newline)
		switch {
		case len(line) == 0:
		case line[0] == '{':
			return classifyObject(start, whole)
		case line[0] == '[' && startsArray(line, after):
			return byStructure
		}
		rest = after
	}
	if whole || len(head) >= longLine {
		return byLine
	}
	return undecided
}

// startsArray tells a top-level array from a stray line such as "[INFO] started".
func startsArray(line, after []byte) bool {
	if inner := trimSpace(line[1:]); len(inner) == 0 || inner[0] == '{' || inner[0] == ']' {
		return true
	}
	objectsFollow := bytes.HasPrefix(after, []byte("{")) || bytes.Contains(after, []byte("\n{"))
	return !objectsFollow || errors.Is(checkDocuments(line, 1), io.ErrUnexpectedEOF)
}

func classifyObject(head []byte, whole bool) form {
	line, after, ended := bytes.Cut(head, newline)
	line = trimSpace(line)
	closed := closedDocuments(line)
	if !ended || len(trimSpace(after)) == 0 {
		switch {
		case runTogether(line) > 0:
			return byStructure
		case whole || ended && closed == len(line):
			return byLine
		}
		return undecided
	}
	if closed == len(line) {
		return byLine
	}

	// The line is broken, or it starts a document that spans lines. Two whole documents
	// in a row cannot continue another, so a few valid lines decide it.
	var following, documents, flush int
	for next := range bytes.Lines(after) {
		trimmed := trimSpace(next)
		if len(trimmed) == 0 || !whole && next[len(next)-1] != '\n' {
			continue
		}
		following++
		if isDocument(trimmed) {
			documents++
		}
		if next[0] == '{' && len(trimmed) > 1 {
			flush++
		}
	}
	err := checkDocuments(head, len(line))
	unfinished := !whole && errors.Is(err, io.ErrUnexpectedEOF)
	switch {
	case err == nil || unfinished && (following >= 2 || len(line) == 1 && documents == 0):
		return byStructure
	case !whole && following < 2:
		return undecided
	case 2*documents >= following:
		return byLine
	case flush > 0 && closedDocuments(head[closed:]) == 0:
		return byLine
	}
	return byStructure
}

// checkDocuments validates the documents that start in the first n bytes of data.
func checkDocuments(data []byte, n int) error {
	decoder := json.NewDecoder(bytes.NewReader(withoutNonNumbers(data)))
	for decoder.InputOffset() < int64(n) {
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return err
		}
	}
	return nil
}

// withoutNonNumbers returns data as encoding/json can check it: with a value of the same length for each NaN and Infinity.
func withoutNonNumbers(data []byte) []byte {
	for _, word := range []string{"NaN", "-Infinity", "Infinity"} {
		if bytes.Contains(data, []byte(word)) {
			data = bytes.ReplaceAll(data, []byte(word), fmt.Appendf(nil, "%-*s", len(word), "[]"))
		}
	}
	return data
}

// WholeDocuments returns the length of the whole objects that a line starts with.
func WholeDocuments(line []byte) int { return closedDocuments(line) }

func isDocument(line []byte) bool { return len(line) > 0 && closedDocuments(line) == len(line) }

// closedDocuments returns the length of the balanced objects that data starts with.
func closedDocuments(data []byte) int {
	_, end := lastDocument(data)
	return end
}

// runTogether returns where the last of several objects on a line starts, or 0 for fewer than two.
func runTogether(line []byte) int {
	start, _ := lastDocument(line)
	return start
}

// lastDocument follows the objects that data starts with. It returns where the last
// one starts (0 if it is the first), and where the last balanced one ends.
func lastDocument(data []byte) (start, end int) {
	nesting := nesting{readOnly: true}
	for {
		rest := trimGap(data[end:])
		if len(rest) == 0 || rest[0] != '{' {
			return start, end
		}
		at := len(data) - len(rest)
		if end > 0 {
			start = at
		}
		n, state := nesting.scan(rest)
		if state != balanced {
			return start, end
		}
		end = at + n
	}
}

const space = " \t\r\n"

func trimSpace(data []byte) []byte { return bytes.Trim(data, space) }
