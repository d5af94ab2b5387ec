package input

import (
	"bytes"
	"unicode/utf8"
)

// trimGap drops what may stand before a document: white space, and the byte
// order marks that joining files leaves behind.
func trimGap(data []byte) []byte {
	for found := true; found; {
		data, found = bytes.CutPrefix(bytes.TrimLeft(data, space), utf8BOM)
	}
	return data
}

// blankMarks turns the byte order marks between documents into spaces. One inside a document is data.
func blankMarks(lines []byte) {
	for {
		at := bytes.Index(lines, utf8BOM)
		if at < 0 {
			return
		}
		var line []byte
		line, lines, _ = bytes.Cut(lines[bytes.LastIndexByte(lines[:at], '\n')+1:], newline)
		for nesting := (nesting{readOnly: true}); ; {
			rest := trimGap(line)
			for i := range len(line) - len(rest) {
				if line[i] >= utf8.RuneSelf {
					line[i] = ' '
				}
			}
			if len(rest) == 0 || rest[0] != '{' {
				break
			}
			n, state := nesting.scan(rest)
			if state != balanced {
				break
			}
			line = rest[n:]
		}
	}
}
