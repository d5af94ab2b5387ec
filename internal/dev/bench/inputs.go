//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/athenaload/athenaload/internal/dev/bench/workload"
)

type inputSpec struct {
	workload string
	tenfold  bool
	drift    workload.Drift
	// latePaths says that a peer loses columns unless it infers from every record.
	latePaths bool
	// gzipFiles, if set, makes the input a folder of that many gzip files.
	gzipFiles int
}

type input struct {
	path string
	want digest
}

// input generates a file the first time it is asked for.
func (b *bench) input(ctx context.Context, spec inputSpec) (input, error) {
	if in, ok := b.inputs[spec]; ok {
		return in, nil
	}
	if spec.gzipFiles > 0 {
		return b.gzippedInput(ctx, spec)
	}
	log.Println("generating", spec.workload)
	settings := workload.Options{Bytes: int64(b.size), Seed: b.seed, Drift: spec.drift}
	if spec.tenfold {
		settings.Bytes *= 10
	}
	file, err := os.CreateTemp(b.dir, spec.workload+"-*.ndjson")
	if err != nil {
		return input{}, err
	}
	rows, err := workload.Write(file, spec.workload, settings)
	// Synced now, so that writing it back does not slow a measured run.
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return input{}, err
	}
	want, err := b.digest(ctx, file.Name(), "")
	if err != nil {
		return input{}, err
	}
	if want.Rows != rows {
		return input{}, fmt.Errorf("pyarrow read %d of the %d records of %s", want.Rows, rows, spec.workload)
	}
	b.inputs[spec] = input{file.Name(), want}
	return b.inputs[spec], nil
}

// A digest sums up a table's content, as scripts/digest.py reads it.
type digest struct {
	Rows    int64
	Columns map[string]checksum
}

type checksum struct{ Count, Sum uint64 }

func (b *bench) digest(ctx context.Context, path, partitionBy string) (digest, error) {
	var d digest
	text, err := output(exec.CommandContext(ctx, b.python, b.script("digest.py"), path, partitionBy))
	if err == nil {
		err = json.Unmarshal(text, &d)
	}
	return d, err
}

func (b *bench) script(name string) string { return filepath.Join(b.dir, "scripts", name) }

// difference says how d departs from want, and is empty if it does not.
func (d digest) difference(want digest) string {
	if d.Rows != want.Rows {
		return fmt.Sprintf("%d rows of %d", d.Rows, want.Rows)
	}
	paths := slices.AppendSeq(slices.Collect(maps.Keys(want.Columns)), maps.Keys(d.Columns))
	slices.Sort(paths)
	wrong := slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return d.Columns[path] == want.Columns[path] })
	if len(wrong) == 0 {
		return ""
	}
	return fmt.Sprintf("differs in %d of %d columns, first `%s`", len(wrong), len(want.Columns), wrong[0])
}
