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

// stage encodes the whole input into staged files. If it fails, nothing stays staged. With a guess it checks
// the layout on the way, and fails with pipeline.ErrWrongGuess if a record needs a change that the files cannot follow.
func (s *Session) stage(ctx context.Context, r *reading, table target.Table, l layout, guess *pipeline.Guess, report *Report) (target.Stage, staged, error) {
	if r.declared.merges() {
		return s.stageMerge(ctx, r, table, l, guess)
	}
	w := &fileWriting{reading: r, table: table, layout: l, guess: guess, partitions: r.newPartitions(l)}
	options, err := w.encoding()
	if err != nil {
		return nil, staged{}, err
	}
	if err := r.begin(Loading); err != nil {
		return nil, staged{}, err
	}
	if guess == nil {
		r.pipeline.Reader.StopSpooling()
	}
	stage, err := table.Begin(ctx, l.plan.Definition)
	if err != nil {
		return nil, staged{}, err
	}
	options.Stage, options.Partitions, options.Partitioned = stage, w.partitions, len(l.plan.Definition.PartitionKeys) > 0
	options.Budget, options.MaxFileSize, options.TempDir = s.budget, s.settings.maxFileSize(), s.process.TempDir
	w.out = output.New(ctx, options)
	// Its temporary files have served by then, so failing to close one loses nothing.
	defer func() { _ = w.out.Close() }()
	rows, err := w.write(ctx)
	if err == nil {
		return stage, rows, nil
	}
	w.out.Stop()
	abortErr := stage.Abort(ctx)
	if abortErr != nil && errors.Is(err, pipeline.ErrWrongGuess) {
		report.warn(fmt.Sprintf("some files that no query sees could not be removed (%v); athenaload recover removes them", abortErr))
		return nil, staged{}, err
	}
	return nil, staged{}, errors.Join(err, abortErr)
}

// fileWriting is a pass that turns records into a stage's files.
type fileWriting struct {
	reading    *reading
	table      target.Table
	partitions *route.Partitions
	out        *output.Output
	// layout and guess change together, each time that the fields grow.
	layout  layout
	guess   *pipeline.Guess
	growths int64
}

// encoding returns those of the output's options that follow from the layout's fields.
func (w *fileWriting) encoding() (o output.Options, err error) {
	definition, traits := w.layout.plan.Definition, w.reading.declared.traits
	o.Fields, o.Stored = definition.Fields, definition.Stored(traits)
	if o.SortBy, err = output.SortColumns(definition, o.Stored); err != nil {
		return o, err
	}
	files := datafile.Options{Fields: o.Stored, Iceberg: traits.FieldIDs, SortBy: o.SortBy, MayGrow: w.guess != nil}
	o.Encoder, err = encode.New(definition.Format, definition.Compression, files)
	return o, err
}

// write makes the pass, and ends every file.
func (w *fileWriting) write(ctx context.Context) (staged, error) {
	r := w.reading
	for {
		err := r.convert(ctx, w.layout, pipeline.Conversion{Partitions: w.partitions, Sink: w.out, Extent: pipeline.Everything, Guess: w.guess})
		if err == nil {
			break
		}
		if errors.Is(err, pipeline.ErrWrongGuess) {
			err = w.grow()
		}
		if err != nil {
			return staged{}, err
		}
	}
	l := w.layout
	if w.guess != nil {
		l.inferred = *w.guess.Schema() // The same fields, with the warnings of the whole input.
	}
	// Freeing a large copy of a pipe takes a while, and makes room for the rest of the work.
	go func() { _ = r.closeInput() }()
	r.enter(Writing)
	totals, err := w.out.Finish()
	if err != nil {
		return staged{}, err
	}
	if totals.Rows != r.tally.Rows {
		return staged{}, fmt.Errorf("the files hold %d rows, but %d were read; this is a bug in athenaload, and nothing was committed", totals.Rows, r.tally.Rows)
	}
	return staged{layout: l, count: r.count(), files: totals.Files, bytes: totals.Bytes, partitions: l.partitionsIn(w.partitions)}, nil
}

// grow follows a wrong guess by adding its new fields to the rows so far. If it cannot, the error is pipeline.ErrWrongGuess.
func (w *fileWriting) grow() error {
	// Each growth costs the work of a few chunks, so where new fields keep coming a second pass is the cheaper.
	const freeGrowths, chunksPerGrowth = 8, 8
	w.growths++
	if w.growths > freeGrowths+w.reading.pipeline.Sequence/chunksPerGrowth {
		return pipeline.ErrWrongGuess
	}
	l, err := w.reading.grownLayout(w.table, w.layout, w.guess.Tree)
	if err != nil {
		return err
	}
	w.layout, w.guess = l, pipeline.NewGuess(w.guess.Tree, l.inferred)
	grown, err := w.encoding()
	if err == nil {
		err = w.out.Grow(grown.Encoder, grown.Fields, grown.Stored)
	}
	if errors.Is(err, datafile.ErrCannotGrow) {
		return pipeline.ErrWrongGuess
	}
	if err == nil {
		w.out.Stage.Grow(l.plan.Definition)
	}
	return err
}
