package run

import (
	"context"
	"errors"
	"fmt"

	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode"
	"github.com/athenaload/athenaload/internal/write/output"
	"github.com/athenaload/athenaload/internal/write/route"
)

var errWrongGuess = errors.New("the guessed schema was wrong")

// staged describes rows that are in files which no reader sees yet.
type staged struct {
	layout layout
	count  job.Count
	files  int
	bytes  int64
	// partitions is empty for a table that has none.
	partitions []target.Partition
	// merging is set for an upsert or a history.
	merging *merging
}

// stage encodes the whole input into staged files. If it fails, nothing stays staged.
// With a guess it checks the layout on the way, and fails with errWrongGuess if a record goes beyond it.
func (s *Session) stage(ctx context.Context, r *reading, table target.Table, l layout, guess *pipeline.Guess, report *Report) (target.Stage, staged, error) {
	if s.settings.IfExists.Merges() {
		return s.stageMerge(ctx, r, table, l, guess)
	}
	definition, traits := l.plan.Definition, r.declared.traits
	stored := definition.Stored(traits)
	sortBy, err := output.SortColumns(definition, stored)
	if err != nil {
		return nil, staged{}, err
	}
	encoder, err := encode.New(definition.Format, definition.Compression, datafile.Options{Fields: stored, Iceberg: traits.FieldIDs, SortBy: sortBy})
	if err != nil {
		return nil, staged{}, err
	}
	if err := r.begin(Loading); err != nil {
		return nil, staged{}, err
	}
	if guess == nil {
		r.pipeline.Reader.StopSpooling()
	}
	stage, err := table.Begin(ctx, definition)
	if err != nil {
		return nil, staged{}, err
	}
	partitions := r.newPartitions(l)
	out := output.New(ctx, output.Options{
		Stage: stage, Encoder: encoder, Fields: definition.Fields, Stored: stored, SortBy: sortBy,
		Partitions: partitions, Partitioned: len(definition.PartitionKeys) > 0,
		Budget: s.budget, MaxFileSize: s.settings.maxFileSize(), TempDir: s.process.TempDir,
	})
	// Its temporary files have served by then, so failing to close one loses nothing.
	defer func() { _ = out.Close() }()
	rows, err := writeFiles(ctx, r, out, partitions, l, guess)
	if err == nil {
		return stage, rows, nil
	}
	out.Stop()
	abortErr := stage.Abort(ctx)
	if abortErr != nil && errors.Is(err, errWrongGuess) {
		report.warn(fmt.Sprintf("some files that no query sees could not be removed (%v); athenaload recover removes them", abortErr))
		return nil, staged{}, err
	}
	return nil, staged{}, errors.Join(err, abortErr)
}

// writeFiles makes the pass that turns records into rows, and ends every file.
func writeFiles(ctx context.Context, r *reading, out *output.Output, partitions *route.Partitions, l layout, guess *pipeline.Guess) (staged, error) {
	if guess != nil {
		guess.OnWrong = func() {
			out.Stop()
			r.enter(Inferring)
		}
	}
	if err := r.convert(ctx, l, pipeline.Conversion{Partitions: partitions, Sink: out, Extent: pipeline.Everything, Guess: guess}); err != nil {
		return staged{}, err
	}
	if guess != nil {
		if guess.Schema() == nil {
			return staged{}, errWrongGuess
		}
		l.inferred = *guess.Schema() // The same fields, with the warnings of the whole input.
	}
	// Freeing a large copy of a pipe takes a while, and makes room for the rest of the work.
	go func() { _ = r.closeInput() }()
	r.enter(Writing)
	totals, err := out.Finish()
	if err != nil {
		return staged{}, err
	}
	if totals.Rows != r.tally.Rows {
		return staged{}, fmt.Errorf("the files hold %d rows, but %d were read; this is a bug in athenaload, and nothing was committed", totals.Rows, r.tally.Rows)
	}
	return staged{layout: l, count: r.count(), files: totals.Files, bytes: totals.Bytes, partitions: l.partitionsIn(partitions)}, nil
}
