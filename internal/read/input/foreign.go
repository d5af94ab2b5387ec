package input

import (
	"bytes"
	"encoding/csv"
	"slices"
	"unicode/utf8"
)

// magicWindow is enough to hold a tar header.
const magicWindow = 512

// foreignBinary says why data that starts with head is not JSON text, or returns "".
func foreignBinary(head []byte, hasCharset bool) string {
	// Some magic numbers are words that a stray line of text could start with.
	binary := slices.ContainsFunc(head, func(b byte) bool { return b < '\t' || b > '\r' && b < ' ' || b >= 0xf5 })
	if !binary && utf8.Valid(head) {
		return ""
	}
	const convert, unpack = ", not JSON; convert it to JSON first", "; unpack it first, or pipe it in unpacked (gzip, zstd, bzip2, xz, lz4, Snappy, zip and tar are read as they are)"
	for _, format := range []struct{ magic, reason string }{
		{"PAR1", "a Parquet file" + convert},
		{"ORC", "an ORC file" + convert},
		{"Obj\x01", "an Avro file" + convert},
		{"ARROW1", "an Arrow file" + convert},
		{"SQLite format 3", "an SQLite database" + convert},
		{"%PDF-", "a PDF file" + convert},
		{"\xd0\xcf\x11\xe0", "an Excel or other Office file" + convert},
		{"7z\xbc\xaf", "a 7z archive" + unpack},
		{"Rar!\x1a\x07", "a RAR archive" + unpack},
		{"\x89LZO", "compressed with lzop" + unpack},
		{"\xff\xfe\x00\x00", "UTF-32; convert it to UTF-8 first"},
		{"\x00\x00\xfe\xff", "UTF-32; convert it to UTF-8 first"},
	} {
		if hasPrefix(head, format.magic) {
			return "this is " + format.reason
		}
	}
	switch {
	case codecOf(head) != "":
		return "this is compressed more than twice" + unpack
	case hasCharset || len(head) < 4:
		return ""
	case head[0] != 0 && head[1] == 0 && head[2] != 0 && head[3] == 0:
		return "this is UTF-16 without a byte order mark; give --encoding utf-16le"
	case head[0] == 0 && head[1] != 0 && head[2] == 0 && head[3] != 0:
		return "this is UTF-16 without a byte order mark; give --encoding utf-16be"
	}
	return ""
}

// foreignText names text in another format. Text in which any line could start
// a document is left to the scanner, which rejects the other lines one by one.
func foreignText(head []byte) string {
	head = trimSpace(trimGap(head))
	if len(head) == 0 || head[0] == '[' {
		return ""
	}
	for line := range bytes.Lines(head) {
		if line = trimGap(line); len(line) > 0 && line[0] == '{' {
			return ""
		}
	}
	switch {
	case head[0] == '<':
		return "this looks like XML or HTML, not JSON"
	case isTable(head, ','), isTable(head, ';'), isTable(head, '|'):
		return "this looks like CSV, not JSON; convert it to JSON first"
	case isTable(head, '\t'):
		return "this looks like tab-separated CSV (TSV), not JSON; convert it to JSON first"
	}
	return ""
}

// isTable reports whether the first rows have the same number of fields, and more than one.
func isTable(head []byte, separator rune) bool {
	reader := csv.NewReader(bytes.NewReader(head))
	reader.Comma = separator
	header, err := reader.Read()
	if err != nil || len(header) < 2 {
		return false
	}
	_, err = reader.Read()
	return err == nil || reader.InputOffset() == int64(len(head)) && !bytes.Contains(head, newline)
}
