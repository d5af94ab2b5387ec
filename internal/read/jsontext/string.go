package jsontext

import (
	"bytes"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// String scans the string whose opening quote is at i, and reports whether it has escapes.
func (t Text) String(i int) (end int, escaped bool) {
	for i++; ; {
		i = t.Stop(i)
		switch c := t.At(i); {
		case c == '"':
			return i + 1, escaped
		case c == '\\':
			escaped = true
			switch {
			case unescaped[t.At(i+1)] != 0:
				i += 2
			case t.isUnicodeEscape(i):
				for i += 6; t.isUnicodeEscape(i); i += 6 {
				}
			default:
				return ^i, false
			}
		case c < ' ':
			return ^i, false
		default:
			i = t.beyondASCII(i)
			if i < 0 {
				return i, false
			}
		}
	}
}

func (t Text) isUnicodeEscape(i int) bool {
	return uint16(t.Word(i)) == 'u'<<8|'\\' && hex4(t.Bytes(i+2, i+6)) >= 0
}

// beyondASCII scans a run of characters of more than one byte.
func (t Text) beyondASCII(i int) int {
	for {
		// The two shortcuts leave out the first bytes after which some second bytes are invalid.
		switch w := uint32(t.Word(i)); {
		case byte(w) < utf8.RuneSelf:
			return i
		case w&0xc0e0 == 0x80c0 && byte(w) >= 0xc2:
			i += 2
		case w&0xc0c0f0 == 0x8080e0 && byte(w) != 0xe0 && byte(w) != 0xed:
			i += 3
		default:
			_, size := utf8.DecodeRune(t.Bytes(i, i+utf8.UTFMax))
			if size == 1 {
				return ^i
			}
			i += size
		}
	}
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// hexValues holds each hexadecimal digit's value, and -1 for other bytes.
var hexValues = func() (values [256]int8) {
	for c := range values {
		values[c] = int8(max(strings.IndexByte("0123456789abcdef", byte(c)), strings.IndexByte("0123456789ABCDEF", byte(c))))
	}
	return values
}()

// hex4 returns the value of four hexadecimal digits, or a negative number.
func hex4(digits []byte) rune {
	d := (*[4]byte)(digits)
	return rune(hexValues[d[0]])<<12 | rune(hexValues[d[1]])<<8 | rune(hexValues[d[2]])<<4 | rune(hexValues[d[3]])
}

// Unquote appends the text of a valid string token to dst. Half a surrogate
// pair has no UTF-8 form: it becomes U+FFFD, and halves counts them.
func Unquote(dst, token []byte) (text []byte, halves int) {
	rest := token[1 : len(token)-1]
	for len(rest) > 0 {
		// Escaped text is mostly escapes and single spaces, which a search would only slow down.
		if rest[0] != '\\' {
			if len(rest) > 1 && rest[1] == '\\' {
				dst, rest = append(dst, rest[0]), rest[1:]
			} else if i := bytes.IndexByte(rest, '\\'); i >= 0 {
				dst, rest = append(dst, rest[:i]...), rest[i:]
			} else {
				break
			}
		}
		if rest[1] != 'u' {
			dst, rest = append(dst, unescaped[rest[1]]), rest[2:]
			continue
		}
		r := hex4(rest[2:])
		rest = rest[6:]
		if utf16.IsSurrogate(r) {
			var second rune
			if len(rest) >= 6 && rest[0] == '\\' && rest[1] == 'u' {
				second = hex4(rest[2:])
			}
			r = utf16.DecodeRune(r, second)
			if r == utf8.RuneError {
				halves++
			} else {
				rest = rest[6:]
			}
		}
		switch {
		case r < utf8.RuneSelf || r > 0xffff:
			dst = utf8.AppendRune(dst, r)
		case r < 0x800:
			dst = append(dst, 0xc0|byte(r>>6), 0x80|byte(r)&0x3f)
		default:
			dst = append(dst, 0xe0|byte(r>>12), 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
		}
	}
	return append(dst, rest...), halves
}

// AsWritten appends a valid value's own text to dst. A value that was spread
// over several lines loses its white space, so indentation never reaches a table.
func AsWritten(dst, value []byte) []byte {
	if bytes.IndexByte(value, '\r') < 0 {
		return append(dst, value...)
	}
	quoted := false
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '\\':
			i++
			dst = append(dst, c, value[i])
		case quoted || c > ' ':
			quoted = quoted != (c == '"')
			dst = append(dst, c)
		}
	}
	return dst
}
