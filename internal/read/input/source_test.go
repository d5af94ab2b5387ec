package input

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/athenaload/athenaload/internal/fault"
)

func numbered(from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&text, "{\"n\":%d,\"pad\":%q}\n", i, strings.Repeat("x", i%200))
	}
	return text.String()
}

// find returns the sources of a load with one input.
func find(ctx context.Context, arg string, client func() (*s3.Client, error)) ([]Source, error) {
	sources, _, err := findAll(ctx, client, arg)
	return sources, err
}

// findAll has so little memory that most of what it finds goes through temporary files.
func findAll(ctx context.Context, client func() (*s3.Client, error), args ...string) (sources []Source, warnings []string, _ error) {
	return findWith(ctx, FindOptions{S3: client, Memory: 300}, args...)
}

func findWith(ctx context.Context, options FindOptions, args ...string) (sources []Source, warnings []string, _ error) {
	finder, builder := NewFinder(options), NewListBuilder("", 300)
	defer func() { must(0, errors.Join(finder.Close(), builder.Close())) }()
	for i, arg := range args {
		if err := finder.Find(ctx, i, arg); err != nil {
			return nil, nil, err
		}
	}
	for found, err := range finder.All(ctx) {
		must(0, builder.Add(must(found, err)))
	}
	list := must(builder.List(ctx))
	for source, err := range list.All() {
		sources = append(sources, must(source, err))
	}
	return sources, finder.Warnings(), list.Close()
}

func split(ctx context.Context, sources []Source, n int, options Options) (shards [][]Source, _ error) {
	err := Split(ctx, ListOf(sources...), n, options, func(_ int, shard []Source) error {
		shards = append(shards, shard)
		return nil
	})
	return shards, err
}

func writeFile(name, text string) Source {
	must(0, os.MkdirAll(filepath.Dir(name), 0o700))
	must(0, os.WriteFile(name, []byte(text), 0o600))
	return must(find(context.Background(), name, nil))[0]
}

func readText(r *Reader) (string, error) {
	var text strings.Builder
	for c := new(Chunk); ; text.Write(c.Data) {
		if err := r.Next(c); errors.Is(err, io.EOF) {
			return text.String(), nil
		} else if err != nil {
			return "", err
		}
	}
}

func pipeOf(t *testing.T, text string) *os.File {
	r, w, err := os.Pipe()
	must(0, err)
	t.Cleanup(func() { _ = r.Close() })
	go func() {
		_, _ = io.WriteString(w, text)
		_ = w.Close()
	}()
	return r
}

func TestRewindAtAnyPoint(t *testing.T) {
	text, temp := numbered(0, 3000), t.TempDir()
	file := writeFile(filepath.Join(t.TempDir(), "a"), zstded(text))
	r := newReader(t, Options{ChunkSize: 20_000, Spool: true, TempDir: temp},
		FromReader("pipe", pipeOf(t, text)), file, FromReader("reader", iotest.HalfReader(strings.NewReader(gzipped(text)))))
	if _, total := r.Progress(); total != 0 {
		t.Errorf("the total of a stream is %d", total)
	}
	for _, chunks := range []int{0, 1, 7, 3, 25, 40} {
		for range chunks {
			must(0, r.Next(new(Chunk)))
		}
		must(0, r.Rewind())
	}
	for range 2 {
		if must(readText(r)) != text+text+text {
			t.Fatal("the text differs after Rewind")
		}
		must(0, r.Rewind())
	}
	must(readText(r))
	if done, total := r.Progress(); done != total || total != int64(len(text)+len(gzipped(text)))+file.Size {
		t.Errorf("progress is %d of %d", done, total)
	}
	must(0, r.Close())
	if left := must(os.ReadDir(temp)); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestStopSpooling(t *testing.T) {
	text := numbered(0, 5000)
	r := newReader(t, Options{ChunkSize: 1000, Spool: true, TempDir: t.TempDir()}, FromReader("pipe", pipeOf(t, text)))
	must(0, r.Next(new(Chunk)))
	must(0, r.Rewind())
	r.StopSpooling()
	if must(readText(r)) != text || r.streams[0].spooled > firstWindow {
		t.Errorf("the text differs, or %d bytes are spooled", r.streams[0].spooled)
	}
	if r.Rewind() == nil {
		t.Error("a stream was rewound without its spool")
	}
}

func TestRedirectedFileNeedsNoSpool(t *testing.T) {
	file := must(os.Open(writeFile(filepath.Join(t.TempDir(), "a"), "skip{}\n").Path))
	defer file.Close()
	must(file.Seek(4, io.SeekStart))
	r := newReader(t, Options{}, FromReader("stdin", file))
	for range 2 {
		if got := must(readText(r)); got != "{}\n" {
			t.Errorf("got %q", got)
		}
		must(0, r.Rewind())
	}
}

func TestChangedFileFails(t *testing.T) {
	source := writeFile(filepath.Join(t.TempDir(), "a"), "{}\n")
	r := newReader(t, Options{}, source)
	must(readText(r))
	must(0, os.Chtimes(source.Path, time.Time{}, time.Unix(1, 0)))
	must(0, r.Rewind())
	if _, err := readText(r); !errors.Is(err, errChanged) {
		t.Fatal(err)
	}
}

func TestCancelWhileStalled(t *testing.T) {
	file, fileWriter, err := os.Pipe()
	must(0, err)
	defer file.Close()
	defer fileWriter.Close()
	reader, writer := io.Pipe()
	defer writer.Close()
	for _, from := range []io.Reader{file, reader} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		r := must(NewReader(ctx, ListOf(FromReader("in", from)), Options{}))
		if err := r.Next(new(Chunk)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%T: %v", from, err)
		}
		must(0, r.Close())
		cancel()
	}
}

func TestDrain(t *testing.T) {
	pipe := pipeOf(t, numbered(0, 30_000))
	must(0, newReader(t, Options{}, FromReader("in", pipe)).Drain())
	if rest := must(io.ReadAll(pipe)); len(rest) > 0 {
		t.Errorf("%d bytes are left", len(rest))
	}
}

var tree = []string{
	"logs/a.json", "logs/a/b.json", "logs/c.gz", "logs/_SUCCESS", "logs/.c.crc", "logs/_temporary/d.json",
	"logs/_p=1/e.json", "logs_old/f.json", "odd[1].json",
}

var expansions = map[string]string{
	"logs":              "logs/_p=1/e.json logs/a.json logs/a/b.json logs/c.gz",
	"logs/a/":           "logs/a/b.json",
	"logs/_SUCCESS":     "logs/_SUCCESS",
	"logs/*.json":       "logs/a.json",
	"logs/**":           "logs/_p=1/e.json logs/a.json logs/a/b.json logs/c.gz",
	"**/{b,d,f}.json":   "logs/a/b.json logs_old/f.json",
	"logs_*":            "logs_old/f.json",
	"logs/_temp*/*":     "logs/_temporary/d.json",
	"logs/_temporary/*": "logs/_temporary/d.json",
	"odd[1].json":       "odd[1].json",
	"log":               "",
	"*.csv":             "",
	"[":                 "",
}

func checkExpansions(t *testing.T, prefix string, options Options) {
	for arg, want := range expansions {
		sources, err := find(t.Context(), prefix+arg, options.S3)
		var names []string
		for _, source := range sources {
			names = append(names, strings.TrimPrefix(filepath.ToSlash(source.Name), prefix))
		}
		if got := strings.Join(names, " "); got != want || (want == "") != errors.Is(err, fault.ErrConfig) {
			t.Errorf("%s: got %q, %v; want %q", arg, got, err, want)
		}
	}
}

func TestExpandFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range tree {
		writeFile(name, "{}")
	}
	checkExpansions(t, "", Options{})
}

func TestRangesOwnTheLinesThatStartInThem(t *testing.T) {
	const text = "{\"a\":1}\n\n{}\n{\"long\":123456}\n{}"
	source := writeFile(filepath.Join(t.TempDir(), "a"), "\ufeff"+text)
	for i := int64(1); i < source.Size; i++ {
		for j := i + 1; j < source.Size; j++ {
			first, rest := source.cut(i)
			second, third := rest.cut(j - i)
			if got := must(readText(newReader(t, Options{ChunkSize: 5}, first, second, third))); got != text+"\n" {
				t.Fatalf("cut at %d and %d: %q", i, j, got)
			}
		}
	}
}

func TestSplit(t *testing.T) {
	t.Chdir(t.TempDir())
	big := numbered(0, 80_000)
	sources := []Source{writeFile("big", big), writeFile("array", "[\n"+strings.ReplaceAll(numbered(0, 20_000), "\n", ",\n")+"{}]")}
	for i := range 30 {
		sources = append(sources, writeFile(fmt.Sprint(i), numbered(0, i*50)))
	}
	for seed, n := range []int{1, 2, 5, 100} {
		rand.New(rand.NewPCG(uint64(seed), 0)).Shuffle(len(sources), func(i, j int) { sources[i], sources[j] = sources[j], sources[i] })
		var shards [][]Source
		must(0, json.Unmarshal(must(json.Marshal(must(split(t.Context(), sources, n, Options{})))), &shards))
		var got strings.Builder
		var sizes []int64
		for _, shard := range shards {
			r := newReader(t, Options{}, shard...)
			got.WriteString(must(readText(r)))
			done, total := r.Progress()
			if done != total {
				t.Errorf("progress is %d of %d", done, total)
			}
			sizes = append(sizes, total)
		}
		if len(shards) != n || got.String() != must(readText(newReader(t, Options{}, sources...))) {
			t.Errorf("%d shards hold other text", n)
		}
		if limit := int64(15<<20/n + 3*minRange); slices.Max(sizes) > limit {
			t.Errorf("%d shards are uneven: %v", n, sizes)
		}
	}
	if _, err := split(t.Context(), []Source{FromReader("in", strings.NewReader("{}"))}, 2, Options{}); !errors.Is(err, fault.ErrConfig) {
		t.Errorf("a reader was split: %v", err)
	}
}
