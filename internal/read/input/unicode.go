package input

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/transform"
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

// strictUTF16 makes half a surrogate pair invalid UTF-8, so that its record is
// rejected. x/text gives U+FFFD for it, which cannot be told from a real one.
type strictUTF16 struct {
	transform.NopResetter
	order binary.ByteOrder
}

func (d strictUTF16) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	for nSrc < len(src) {
		if len(dst)-nDst < utf8.UTFMax {
			return nDst, nSrc, transform.ErrShortDst
		}
		c, size := d.decode(src[nSrc:])
		switch {
		case c >= 0:
			nDst += utf8.EncodeRune(dst[nDst:], c)
		case !atEOF && len(src)-nSrc < 4:
			return nDst, nSrc, transform.ErrShortSrc
		default:
			dst[nDst] = 0xff
			nDst++
		}
		nSrc += size
	}
	return nDst, nSrc, nil
}

// decode returns the first character, which is negative if it is not whole.
func (d strictUTF16) decode(src []byte) (c rune, size int) {
	if len(src) < 2 {
		return -1, 1
	}
	if c = rune(d.order.Uint16(src)); !utf16.IsSurrogate(c) {
		return c, 2
	}
	if len(src) >= 4 {
		if c = utf16.DecodeRune(c, rune(d.order.Uint16(src[2:]))); c != utf8.RuneError {
			return c, 4
		}
	}
	return -1, 2
}
