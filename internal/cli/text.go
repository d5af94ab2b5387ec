package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/rivo/uniseg"
)

// commandsTerminal reports whether a terminal would act on c rather than show it.
func commandsTerminal(c rune) bool {
	return unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c) || c == '\u2028' || c == '\u2029'
}

// printable returns text as one line, with control characters spelled out and invalid bytes replaced.
func printable(text string) string {
	var safe strings.Builder
	for _, c := range text {
		if commandsTerminal(c) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(c), "'"))
		} else {
			safe.WriteRune(c)
		}
	}
	return safe.String()
}

// printableLines is printable for text whose line breaks are meant.
func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}

// shorten cuts text to a width in terminal cells.
func shorten(text string, width int) string {
	if uniseg.StringWidth(text) <= width {
		return text
	}
	end := 0
	for letters := uniseg.NewGraphemes(text); letters.Next(); {
		width -= letters.Width()
		if width < 1 {
			break
		}
		_, end = letters.Positions()
	}
	return text[:end] + "…"
}

// jsonWriter escapes the control characters that JSON allows in strings. Each write must be whole runes.
type jsonWriter struct{ to io.Writer }

func (w jsonWriter) Write(data []byte) (int, error) {
	var safe bytes.Buffer
	for _, c := range string(data) {
		if c > '~' && commandsTerminal(c) {
			fmt.Fprintf(&safe, `\u%04x`, c)
		} else {
			safe.WriteRune(c)
		}
	}
	_, err := safe.WriteTo(w.to)
	return len(data), err
}

func writeJSON(to io.Writer, document any) error {
	encoder := json.NewEncoder(jsonWriter{to})
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}

func byteSize(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }
