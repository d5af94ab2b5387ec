//go:build linux

package main

import (
	"context"
	"errors"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"syscall"
)

// An entrant is a tool in a scenario. Its run converts the file in, and leaves the table in dir/out.
type entrant struct {
	tool     string
	scenario scenario
	run      func(ctx context.Context, in, dir string) (cost, error)
}

// A result has the times of the fastest run, and the highest peak memory of any.
type result struct {
	tool string
	cost
	files int
	bytes int64
	// failure is why there are no figures. mismatch is how the output differs from the input.
	failure, mismatch string
}

// measure runs the entrants in turn, round after round, so that a slow spell of the machine falls on all.
func (b *bench) measure(ctx context.Context, entrants []entrant) ([]result, error) {
	results := make([]result, len(entrants))
	for round := range b.runs {
		for i, e := range entrants {
			if results[i].failure != "" {
				continue
			}
			if err := b.runOnce(ctx, e, &results[i], round == 0); err != nil {
				return nil, err
			}
		}
	}
	return results, nil
}

// runOnce returns only the benchmark's own errors. The entrant's go into r.
func (b *bench) runOnce(ctx context.Context, e entrant, r *result, first bool) error {
	in, err := b.input(ctx, e.scenario.input)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(b.dir, "run-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	syscall.Sync() // the previous run's writes and deletes must not cost this one

	r.tool = e.tool
	run := e.run
	if e.scenario.piped {
		run = e.runPiped
	}
	spent, err := run(ctx, in.path, dir)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		log.Printf("%s, %s: %v", e.scenario, e.tool, err)
		r.failure = "failed"
		if limit, ok := errors.AsType[overLimit](err); ok {
			r.failure = string(limit)
		}
		return nil
	}
	log.Printf("%s, %s: %s, %s", e.scenario, e.tool, seconds(spent.wall), mebibytes(spent.peakBytes))
	r.peakBytes = max(r.peakBytes, spent.peakBytes)
	if first || spent.wall < r.wall {
		r.wall, r.cpu = spent.wall, spent.cpu
	}
	if !first {
		return nil
	}

	out := filepath.Join(dir, "out")
	got, err := b.digest(ctx, out, e.scenario.partitionBy)
	if err != nil {
		log.Printf("%s, %s: %v", e.scenario, e.tool, err)
		r.mismatch = "unreadable"
		return ctx.Err()
	}
	r.mismatch = got.difference(in.want)
	return r.countFiles(out, "."+e.scenario.format())
}

func (r *result) countFiles(dir, extension string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != extension {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			r.files++
			r.bytes += info.Size()
		}
		return err
	})
}
