package input

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestManySourcesReadAsEachDoesAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	random := rand.New(rand.NewPCG(1, 0))
	var want []string
	for i := range 400 {
		text := numbered(0, random.IntN(1<<random.IntN(8)))
		switch i / 40 % 4 {
		case 1:
			text = strings.ReplaceAll(text, ",", ",\n")
		case 2:
			text = strings.TrimSpace(strings.ReplaceAll(text, "\n", "\r\n"))
		}
		if random.IntN(2) == 0 {
			text = gzipped(text)
		}
		writeFile(fmt.Sprintf("in/k=%d/%03d", i/150, i), text)
	}
	sources := must(find(t.Context(), "in", nil))
	for _, source := range sources {
		want = append(want, must(readPlaces(t, newReader(t, Options{ChunkSize: 1 << 16}, source)))...)
	}
	// Of two broken sources the first is reported, after all that comes before it.
	sources = append(sources, writeFile("cut", gzipped("{}")[:20]), sources[0], writeFile("csv", "a,b\n1,2\n"))
	for _, options := range []Options{{ChunkSize: 300}, {ChunkSize: 5000, Workers: 7}, {}} {
		got, err := readPlaces(t, newReader(t, options, sources...))
		if !slices.Equal(got, want) || err == nil || !strings.HasPrefix(err.Error(), "read cut: ") {
			t.Errorf("%+v: %d lines of %d, %v", options, len(got), len(want), err)
		}
	}
	r, chunks := newReader(t, Options{}, sources...), 0
	for r.Next(new(Chunk)) == nil {
		chunks++
	}
	if chunks > 40 {
		t.Errorf("%d sources made %d chunks", len(sources), chunks)
	}
}

func TestReadingAheadIsBounded(t *testing.T) {
	const chunk = 10_000
	lines, record := numbered(0, 20_000), `{"s":"`+strings.Repeat("x", 2<<20)+"\"}\n"
	synctest.Test(t, func(t *testing.T) {
		var sources []Source
		for _, text := range []string{lines, "{}\n" + record, lines, lines} {
			sources = append(sources, FromReader("in", strings.NewReader(text)))
		}
		untouched := &endless{}
		r := newReader(t, Options{ChunkSize: chunk, Workers: 5}, append(sources, FromReader("stream", untouched))...)
		must(0, r.Next(new(Chunk)))
		synctest.Wait()
		if done, _ := r.Progress(); done > int64(len(sources))*4*firstWindow || untouched.read > 0 {
			t.Errorf("read %d bytes ahead, and %d of a later stream", done, untouched.read)
		}
		must(0, r.Close())
	})
}

func TestSmallObjectsAreFetchedManyAtATime(t *testing.T) {
	const atOnce = 100
	ctx, allCame := context.WithTimeout(t.Context(), time.Minute)
	defer allCame()
	var waiting atomic.Int64
	b := &bucket{objects: map[string]string{}}
	var sources []Source
	for i := range 3 * atOnce {
		// A folder each makes a unit of each.
		key := fmt.Sprintf("k=%d/a", i)
		b.objects[key] = "{}\n"
		sources = append(sources, Source{Name: "s3://b/" + key, Path: "s3://b/" + key, Size: 3, Depth: 2})
	}
	b.onGet = func() {
		if waiting.Add(1) == atOnce {
			allCame()
		}
		<-ctx.Done()
	}
	text := must(readText(newReader(t, b.serve(t), sources...)))
	if text != strings.Repeat("{}\n", len(sources)) || ctx.Err() != context.Canceled {
		t.Errorf("got %d bytes; the wait ended with %v", len(text), ctx.Err())
	}
}

func TestRemoveKeepsTheCopiesOfStreams(t *testing.T) {
	t.Chdir(t.TempDir())
	builder := NewListBuilder("", 300)
	defer builder.Close()
	for i, source := range []Source{writeFile("a", "{\"a\":1}\n"), FromReader("pipe", io.MultiReader(strings.NewReader("{}\n"))), writeFile("b", "{\"b\":1}\n")} {
		must(0, builder.Add(Found{Source: source, Input: i}))
	}
	list := must(builder.List(t.Context()))
	defer list.Close()
	list.KeepCopies()
	for _, want := range []string{"{\"a\":1}\n{}\n{\"b\":1}\n", "{}\n{\"b\":1}\n"} {
		r := must(NewReader(t.Context(), list, Options{Spool: true}))
		if got := must(readText(r)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		must(0, r.Close())
		must(0, list.Remove(func(source Source) bool { return source.Name == "a" }))
	}
}
