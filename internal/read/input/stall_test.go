package input

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func TestSilentWriterDoesNotHoldLinesBack(t *testing.T) {
	for name, pipe := range map[string]func() (io.ReadCloser, io.WriteCloser){
		"reader": func() (io.ReadCloser, io.WriteCloser) { return io.Pipe() },
		"file": func() (io.ReadCloser, io.WriteCloser) {
			r, w, err := os.Pipe()
			return must(r, err), w
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			from, to := pipe()
			defer from.Close()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			r := must(NewReader(ctx, ListOf(FromReader("pipe", from)), Options{Spool: true, TempDir: t.TempDir()}))
			defer r.Close()
			go func() { _, _ = io.WriteString(to, "{\"a\":1}\nbad\n{\"a\"") }()
			var c Chunk
			if err := r.Next(&c); err != nil || string(c.Data) != "{\"a\":1}\nbad\n" {
				t.Fatalf("got %q, %v", c.Data, err)
			}
			go func() { _, _ = io.WriteString(to, ":2}\n"); _ = to.Close() }()
			want := []string{`1:{"a":1}`, "2:bad", `3:{"a":2}`}
			if got := must(readLines(t, r)); !slices.Equal(got, want[2:]) {
				t.Errorf("the rest is %q", got)
			}
			must(0, r.Rewind())
			if got := must(readLines(t, r)); !slices.Equal(got, want) {
				t.Errorf("the replay is %q", got)
			}
		})
	}
}

func TestMarksAndSurrogates(t *testing.T) {
	const mark = "\ufeff"
	wide := func(text string) string { return asUTF16(text, unicode.LittleEndian, unicode.IgnoreBOM) }
	for text, want := range map[string]string{
		mark + "{}\n" + mark + "{\"a\":\"}" + mark + "\"}" + mark + "{}\n": "1:{}|2:   {\"a\":\"}" + mark + "\"}   {}",
		mark + "[{}]" + mark + "[{}]\n" + mark:                             "1:{}|1:{}",
		mark + mark + "{\n}\n" + mark + "{\n}":                             "1:{\r}|3:{\r}",
		wide(mark+"{}\n") + wide(mark+"{}\n"):                              "1:{}|2:   {}",
		wide(mark+"{\"😀\ufffd") + "\x00\xd8" + wide("\":1}\n{}\n"):         "1:{\"😀\ufffd\ufffd\":1}|2:{}",
		wide(mark+"{}\n") + "\x00\xdc" + wide("\n") + "x":                  "1:{}|2:\ufffd|3:\ufffd",
	} {
		for _, from := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			lines, err := readLines(t, newReader(t, Options{}, FromReader("text", from)))
			if got := strings.Join(lines, "|"); got != want || err != nil {
				t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
			}
		}
	}
}
