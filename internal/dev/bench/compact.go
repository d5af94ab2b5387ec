//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
)

// smallFiles is about how many files a compaction starts from.
const smallFiles = 500

// compactors are athenaload, within 256 MiB, and both versions of DuckDB. Each merges the same small files.
func (b *bench) compactors(s scenario) []entrant {
	entrants := []entrant{{ourName, s, func(ctx context.Context, in, dir string) (cost, error) {
		table := filepath.Join(dir, "out")
		if err := b.loadSmallFiles(ctx, s, in, dir, table); err != nil {
			return cost{}, err
		}
		cmd := exec.CommandContext(ctx, b.binary, "compact", fakeaws.Database+".bench", "--location", table, "--temp-dir", dir, "--memory-limit", "256MiB")
		cmd.Env = withoutUserSettings()
		_, spent, err := timed(cmd, limits{})
		return spent, err
	}}}
	for _, p := range b.peers {
		if !isDuckDB(p.title) {
			continue
		}
		entrants = append(entrants, entrant{p.title, s, func(ctx context.Context, in, dir string) (cost, error) {
			table := filepath.Join(dir, "small")
			if err := b.loadSmallFiles(ctx, s, in, dir, table); err != nil {
				return cost{}, err
			}
			return b.runPeer(ctx, p, job{Input: table, compact: true}, dir)
		}})
	}
	return entrants
}

// loadSmallFiles loads the input again and again, until its limit on the size of a file gives about smallFiles of them.
func (b *bench) loadSmallFiles(ctx context.Context, s scenario, in, dir, table string) error {
	defer syscall.Sync() // These writes must not cost the measured run.
	limit := int64(1 << 20)
	var made result
	for range 5 {
		if err := os.RemoveAll(table); err != nil {
			return err
		}
		if _, err := b.load(ctx, s, in, dir, nil, "--location", table, "--max-file-size", fmt.Sprint(limit, "B")); err != nil {
			return err
		}
		made = result{}
		if err := made.countFiles(table, ".parquet"); err != nil {
			return err
		}
		if made.files > smallFiles*9/10 && made.files < smallFiles*11/10 {
			return nil
		}
		limit = max(16<<10, limit*int64(made.files)/smallFiles)
	}
	return fmt.Errorf("the input makes %d files, not about %d; make it larger", made.files, smallFiles)
}
