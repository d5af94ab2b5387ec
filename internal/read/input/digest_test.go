package input

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"
)

func digestOfReading(t *testing.T, chunk int, sources ...Source) (sum Digest) {
	r := newReader(t, Options{ChunkSize: chunk}, sources...)
	must(0, r.Next(new(Chunk)))
	must(0, r.Rewind())
	must(readText(r))
	must(0, r.sources.EachDigest(func(_ Source, digest Digest) error {
		sum = sum.Plus(digest)
		return nil
	}))
	return sum
}

func TestADigestDoesNotDependOnHowTheFileIsRead(t *testing.T) {
	text := numbered(0, 50_000)
	for i, stored := range []string{text, gzipped(text), zstded(text), "{}", "[{}]" + strings.Repeat(" ", 2*digestBlock-4)} {
		var want Digest
		for at := 0; at < len(stored); at += 65536 {
			want = want.Plus(xxh3.HashString128Seed(stored[at:min(at+65536, len(stored))], uint64(at/65536)).Bytes())
		}
		file := writeFile(filepath.Join(t.TempDir(), "a"), stored)
		ranges := slices.Concat(must(split(t.Context(), []Source{file}, 3, Options{}))...)
		got := []Digest{must(Digests(t.Context(), []Source{file}, Options{}))[0], digestOfReading(t, 1000, file), digestOfReading(t, 0, ranges...)}
		if !slices.Equal(got, []Digest{want, want, want}) || i == 0 && len(ranges) != 3 {
			t.Errorf("input %d in %d ranges: got %x, want %x", i, len(ranges), got, want)
		}
	}
}

func TestDigestsCarryAndUnalignedRangesHaveNone(t *testing.T) {
	if got := fmt.Sprintf("%x", Digest{8: 0x80}.Plus(Digest{8: 0x80, 15: 2})); got != "00000000000000010000000000000002" {
		t.Errorf("the sum is %s", got)
	}
	head, tail := writeFile(filepath.Join(t.TempDir(), "a"), numbered(0, 2000)).cut(70_000)
	if got := digestOfReading(t, 0, head, tail); got != (Digest{}) {
		t.Errorf("got %x", got)
	}
}
