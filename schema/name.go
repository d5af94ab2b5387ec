package schema

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxNameBytes is Glue's limit on a column's name.
const maxNameBytes = 255

// ColumnName returns the name that a JSON key gets: in lower case, with "_" for
// each character that is not a letter, a digit or "_", and cut to 255 bytes.
func ColumnName(key string) string {
	var name strings.Builder
	for _, r := range key {
		r = unicode.ToLower(r)
		if !nameRune(r) {
			r = '_'
		}
		if name.Len()+utf8.RuneLen(r) > maxNameBytes {
			break
		}
		name.WriteRune(r)
	}
	if name.Len() == 0 {
		return "_"
	}
	return name.String()
}

// nameRune leaves out the letters past U+FFFF: Trino reads a type in UTF-16 units, and refuses their halves.
func nameRune(r rune) bool {
	return r == '_' || r <= 0xFFFF && (unicode.IsLetter(r) || unicode.IsDigit(r))
}
