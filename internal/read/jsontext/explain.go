package jsontext

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/athenaload/athenaload/internal/columns/limit"
)

// Explain says what is wrong with a line of JSON that failed at the offset, and what to do.
func Explain(line []byte, at int) (reason, remedy string) {
	const mend = "mend the line"
	depth, quoted := nesting(line[:min(at, len(line))])
	if at >= len(line) || len(bytes.TrimSpace(line[at:])) == 0 {
		return "malformed JSON: the record is cut off", mend
	}
	r, size := utf8.DecodeRune(line[at:])
	switch {
	case r == utf8.RuneError && size == 1:
		return fmt.Sprintf("invalid UTF-8 (byte 0x%02X)", line[at]), "name the input's character set with --encoding, such as --encoding windows-1252"
	case quoted && r == '\\':
		return "malformed JSON: a backslash in a string starts no valid escape", mend
	case quoted:
		return fmt.Sprintf("malformed JSON: a string holds the control character %U unescaped", r), mend
	case (r == '{' || r == '[') && depth >= limit.Depth:
		return fmt.Sprintf("nesting passes the depth limit of %d", limit.Depth), "flatten the record"
	case r == '\'':
		return "malformed JSON: strings take double quotes, not single ones", mend
	case (r == '}' || r == ']') && bytes.HasSuffix(bytes.TrimSpace(line[:at]), []byte(",")):
		last := "the array's last element"
		if r == '}' {
			last = "the object's last member"
		}
		return fmt.Sprintf("malformed JSON: a comma follows %s, before the %c at byte %d of the record", last, r, at+1), "remove the comma"
	case r == '\ufeff':
		return "a byte order mark lies inside the input, as when files are joined", "give each file as an input of its own"
	case depth == 0 && line[0] != '{':
		return "malformed JSON: the line does not start with {", "remove what comes before the record"
	case depth == 0 && r == ',':
		return "malformed JSON: ',' follows the end of the record", "remove the commas between records, or put [ and ] around them all"
	case depth == 0:
		return fmt.Sprintf("malformed JSON: %q follows the end of the record", r), mend
	}
	return fmt.Sprintf("malformed JSON: unexpected %q at byte %d of the record", r, at+1), mend
}

// nesting returns the depth at the end of a valid start of a value, and whether that is in a string.
func nesting(text []byte) (depth int, quoted bool) {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth, quoted
}
