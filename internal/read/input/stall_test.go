package input

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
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

// flushing returns a writer that packs each write, and passes all of it on.
func flushing(packer interface {
	io.Writer
	Flush() error
}) func(string) error {
	return func(text string) error {
		_, err := io.WriteString(packer, text)
		return errors.Join(err, packer.Flush())
	}
}

func TestASlowStreamHandsOverEachRecordInEveryForm(t *testing.T) {
	const a, b = `{"a":1}`, `{"b":2}`
	plain := func(change func(string) string) func(io.Writer) func(string) error {
		return func(w io.Writer) func(string) error {
			return func(text string) error {
				_, err := io.WriteString(w, change(text))
				return err
			}
		}
	}
	type packing struct {
		encoding string
		start    func(io.Writer) func(string) error
	}
	packings := map[string]packing{
		"plain":        {"", plain(func(text string) string { return text })},
		"latin1":       {"latin1", plain(func(text string) string { return text })},
		"UTF-16":       {"utf-16le", plain(func(text string) string { return asUTF16(text, unicode.LittleEndian, unicode.IgnoreBOM) })},
		"gzip members": {"", plain(func(text string) string { return gzipped(gzipped(text)) })},
		"gzip":         {"", func(w io.Writer) func(string) error { return flushing(gzip.NewWriter(w)) }},
		"zstd": {"", func(w io.Writer) func(string) error {
			return flushing(must(zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<16))))
		}},
	}
	// Each write ends one record, and most begin the next.
	forms := map[string]struct {
		first, second string
		options       Options
	}{
		"lines":        {a + "\n{", `"b":2}` + "\n", Options{}},
		"banner":       {"[INFO] up\n" + a + "\n", b + "\n", Options{}},
		"run together": {a, b + `{"c`, Options{Eager: true}},
		"indented":     {"{\n\"a\":1}\n{\n", `"b":2}`, Options{Eager: true}},
		"array":        {"[" + a + `,{"b"`, ":2}", Options{}},
		"records":      {`{"r":[` + a + `],"n":"x`, `"}{"r":[` + b, Options{Records: "r"}},
		"envelope":     {`{"r":[` + a + `]}{"`, `b":2}`, Options{Envelope: "r"}},
		"sequence":     {"\x1e" + a + "\n\x1e{", `"b":2}`, Options{}},
	}
	// The cases only wait, so they all run at once, which t.Parallel would not allow.
	var cases sync.WaitGroup
	for packingName, packing := range packings {
		for formName, form := range forms {
			cases.Go(func() {
				from, to := io.Pipe()
				defer to.Close()
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				options := form.options
				options.Encoding, options.ChunkSize = packing.encoding, 1000
				r := must(NewReader(ctx, ListOf(FromReader("pipe", from)), options))
				defer r.Close()
				write, writing := packing.start(to), make(chan error, 1)
				for _, step := range [][2]string{{form.first, a}, {form.second, b}} {
					go func() { writing <- write(step[0]) }()
					var c Chunk
					err := r.Next(&c)
					got := strings.TrimPrefix(strings.ReplaceAll(string(c.Data), "\r", ""), "[INFO] up\n")
					if err != nil || got != step[1]+"\n" {
						t.Errorf("%s, %s: got %q, %v; want %q", packingName, formName, got, err, step[1])
						return
					}
					must(0, <-writing)
				}
			})
		}
	}
	cases.Wait()
}

func TestATrickleDoesNotHoldRecordsBack(t *testing.T) {
	var cases sync.WaitGroup
	for start, record := range map[string]string{"": "{}", " ": "{\n}\n", "\n": "{}\n", "[": "{},"} {
		for _, packed := range []bool{false, true} {
			cases.Go(func() {
				from, to := io.Pipe()
				defer from.Close()
				write := flushing(bufio.NewWriter(to))
				if packed {
					write = flushing(gzip.NewWriter(to))
				}
				const most = 3000 // records, which fill neither a chunk nor the window that tells the form
				var sent atomic.Int64
				go func() {
					defer to.Close()
					for err := write(start); err == nil && sent.Add(1) < most; err = write(record) {
						time.Sleep(10 * time.Millisecond)
					}
				}()
				r := must(NewReader(t.Context(), ListOf(FromReader("pipe", from)), Options{Eager: true}))
				defer r.Close()
				for range 2 {
					var c Chunk
					if err := r.Next(&c); err != nil || sent.Load() >= most || !strings.Contains(string(c.Data), "}") {
						t.Errorf("%q, packed %v: got %.20q, %v after %d records", record, packed, c.Data, err, sent.Load())
					}
				}
			})
		}
	}
	cases.Wait()
}

func TestAnEagerReaderGivesAllOfAStreamThatIsCutOff(t *testing.T) {
	var packed strings.Builder
	must(0, flushing(gzip.NewWriter(&packed))("{}\n{}\n"))
	lines, err := readLines(t, newReader(t, Options{Eager: true}, FromReader("pipe", pipeOf(t, packed.String()))))
	if len(lines) != 2 || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", lines, err)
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
