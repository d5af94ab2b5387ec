//go:build unix

package input

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/store/location"
)

func TestFIFO(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	must(0, syscall.Mkfifo(path, 0o600))
	sources := must(find(t.Context(), path, nil))
	go func() { must(0, os.WriteFile(path, []byte("{}\n"), 0)) }()
	r := newReader(t, Options{Spool: true, TempDir: t.TempDir()}, sources...)
	for range 2 {
		if got := must(readText(r)); got != "{}\n" {
			t.Errorf("got %q", got)
		}
		must(0, r.Rewind())
	}

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := readText(must(NewReader(ctx, ListOf(sources...), Options{}))); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("without a writer: %v", err)
	}
}

func TestDrainLeavesDevicesAlone(t *testing.T) {
	// Any read of the device fails, since the context has ended; without that, one would never end.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	opened := must(os.Open("/dev/zero"))
	defer opened.Close()
	for _, source := range append(must(find(t.Context(), "/dev/zero", nil)), FromReader("stdin", opened)) {
		r := must(NewReader(ctx, ListOf(source), Options{}))
		if err := errors.Join(r.Drain(), r.Close()); err != nil {
			t.Errorf("%s was read: %v", source.Name, err)
		}
	}
}

func TestLinksAreFollowedOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile("real/a", "{}")
	must(0, os.Mkdir("in", 0o700))
	must(0, os.Symlink("../real", "in/link"))
	must(0, os.Symlink(".", "in/loop"))
	if sources := must(find(t.Context(), "in", nil)); len(sources) != 1 || sources[0].Name != "in/link/a" {
		t.Errorf("got %v", sources)
	}
}

func TestAFileIsFoundOnceThroughLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"in/day1/a", "in/day2/b", "in/z", "other/c", "other/deep/d", "c"} {
		writeFile(name, "{}")
	}
	for link, target := range map[string]string{
		"in/current": "day2", "in/latest": "z", "in/_last": "z", "alias": "in", "deep": "other/deep", "out/1": "../c", "out/2": "../c",
	} {
		must(0, os.MkdirAll(filepath.Dir(link), 0o700))
		must(0, os.Symlink(target, link))
	}
	must(0, syscall.Mkfifo("fifo", 0o600))
	checkFinds(t, "", Options{}, []findCase{
		{args: "in", want: "in/day1/a in/day2/b in/z"},
		{args: "in/*", want: "in/day1/a in/day2/b in/z"},
		{args: "in/latest alias in", want: "in/latest alias/day1/a alias/day2/b"},
		{args: "in/z ./in//z in/day1/../z " + must(filepath.Abs("in/z")), want: "in/z"},
		{args: "out c", want: "out/1"},
		{args: "fifo ./fifo", want: "fifo"},
		// After a link, ".." is the folder above its target.
		{args: "deep/../c other/c c", want: "deep/../c c"},
	})
	t.Chdir("deep")
	if got, want := must(find(t.Context(), "../c*", nil))[0].Path, followLinks("../c"); !location.Parse(got).Is(location.Parse(want)) {
		t.Errorf("from a linked folder, ../c* is %s", got)
	}
}

func TestHardLinksAreSeparateInputs(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile("in/a", "{}")
	must(0, os.Link("in/a", "in/b"))
	checkFinds(t, "", Options{}, []findCase{{args: "in in/b", want: "in/a in/b"}})

	if _, err := os.Stat("IN"); err == nil { // The disk ignores case.
		checkFinds(t, "", Options{}, []findCase{{args: "in IN/A", want: "in/a in/b"}})
		return
	}
	must(0, os.Mkdir("IN", 0o700))
	must(0, os.Link("in/a", "IN/a"))
	must(0, os.Link("in/a", "in/A"))
	checkFinds(t, "", Options{}, []findCase{{args: "in IN", want: "in/A in/a in/b IN/a"}})
}

func TestBrokenLinksAreNamedAndLeftOut(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile("in/a", "{}")
	must(0, os.Symlink("gone", "in/b"))
	must(0, os.Symlink("c", "in/c"))
	for _, arg := range []string{"in", "in/*", "in/**"} {
		sources, warnings, err := findAll(t.Context(), nil, arg)
		if err != nil || len(sources) != 1 || len(warnings) != 1 || !strings.HasPrefix(warnings[0], `skipped "in/b", "in/c", because a symbolic link`) {
			t.Errorf("%s: %d sources, %q, %v", arg, len(sources), warnings, err)
		}
	}
}

func TestAReplacedFileHasAnotherStamp(t *testing.T) {
	t.Chdir(t.TempDir())
	old, next := writeFile("a", `{"a":1}`), writeFile("b", `{"a":2}`)
	must(0, os.Chtimes(next.Path, time.Time{}, time.Unix(0, old.ModTime)))
	must(0, os.Rename(next.Path, old.Path))
	if now := must(find(t.Context(), "a", nil))[0]; now.Stamp() == old.Stamp() || now.ModTime != old.ModTime {
		t.Errorf("the stamp was %s, and is %s", old.Stamp(), now.Stamp())
	}
}
