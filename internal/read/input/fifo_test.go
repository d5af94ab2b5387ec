//go:build unix

package input

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func TestFIFO(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	must(0, syscall.Mkfifo(path, 0o600))
	sources := must(Expand(t.Context(), path, nil))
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
	if _, err := readText(must(NewReader(ctx, sources, Options{}))); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("without a writer: %v", err)
	}
}

func TestDrainLeavesDevicesAlone(t *testing.T) {
	must(0, newReader(t, Options{}, must(Expand(t.Context(), "/dev/zero", nil))...).Drain())
}

func TestLinksAreFollowedOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile("real/a", "{}")
	must(0, os.Mkdir("in", 0o700))
	must(0, os.Symlink("../real", "in/link"))
	must(0, os.Symlink(".", "in/loop"))
	if sources := must(Expand(t.Context(), "in", nil)); len(sources) != 1 || sources[0].Name != "in/link/a" {
		t.Errorf("got %v", sources)
	}
}
