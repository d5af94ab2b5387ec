package loader

import (
	"context"
	"errors"
	"fmt"

	"github.com/athenaload/athenaload/internal/columns/infer"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode"
	"github.com/athenaload/athenaload/internal/write/output"
	"github.com/athenaload/athenaload/internal/write/route"
	"github.com/athenaload/athenaload/schema"
)

// execute stages the input and commits it. It encodes under a guess at the
// schema, and once more from the start if the guess proves wrong.
func (l *load) execute(ctx context.Context) error {
	found, err := l.reading.guess(ctx)
	var staged *attempt
	if err == nil {
		staged, err = l.stage(ctx, found)
	}
	if errors.Is(err, errWrongGuess) {
		l.Logger.InfoContext(ctx, "a late record changes the schema; encoding again")
		if found, err = l.reading.correct(ctx, found.guess); err == nil {
			staged, err = l.stage(ctx, found)
		}
	}
	l.result.Rows, l.result.Rejected = l.reading.tally.Rows, l.reading.tally.Rejected
	if err != nil {
		return err
	}
	if err := l.beforeCommit(ctx, staged); err != nil {
		return errors.Join(err, staged.stage.Abort(ctx))
	}
	l.Logger.InfoContext(ctx, "staged; committing", "rows", l.result.Rows, "rejected", l.result.Rejected, "files", l.result.Files, "bytes", l.result.Bytes)
	l.reading.enter(PhaseCommitting)
	outcome, err := staged.stage.Commit(ctx, l.request.Change())
	if err != nil {
		return err
	}
	l.result.committed(outcome, l.iceberg())
	if outcome.Skip != "" || !l.Verify {
		return nil
	}
	l.reading.enter(PhaseVerifying)
	return l.verify(ctx, outcome.Files)
}

var errWrongGuess = errors.New("the guessed schema was wrong")

// attempt is the input, staged under one schema.
type attempt struct {
	// definition has the types that records are read as, and plan those that the table holds.
	definition target.Definition
	plan       target.Plan
	schema     infer.Schema
	partitions *route.Partitions
	// shared takes the place of partitions in the commit of a job, and holds those of all shards.
	shared []target.Partition
	stage  target.Stage
	totals output.Totals
}

// prepare fits the table to a schema.
func (l *load) prepare(found infer.Schema) (*attempt, error) {
	a := &attempt{schema: found, partitions: route.New(l.reading.pipeline.Rules)}
	err := l.reading.checkFound(found)
	if table := l.table.State().Definition; errors.Is(err, errNoSchema) && table != nil && l.reading.tally.Rows == 0 {
		// With no records to go by, the table keeps its shape.
		a.definition, a.schema = *table, infer.Schema{Fields: table.Fields}
		l.reading.pipeline.Rules.Keys = table.PartitionKeys
		a.partitions, err = route.New(l.reading.pipeline.Rules), nil
	} else if err == nil {
		a.definition, err = l.reading.declared.define(found.Fields)
	} else if !errors.Is(err, ErrConfig) && l.checkNotEmpty() != nil {
		err = l.checkNotEmpty()
	}
	if err == nil {
		a.plan, err = l.table.Prepare(a.definition)
	}
	return a, err
}

// stage encodes the whole input into staged files. If it fails, nothing stays staged.
func (l *load) stage(ctx context.Context, found inferred) (*attempt, error) {
	r := l.reading
	a, err := l.prepare(found.Schema)
	if err != nil && found.guess != nil {
		// The head of the input may be all that is wrong: a struct there can be text in the end.
		if found, err = r.infer(ctx, pipeline.Everything.Limit); err == nil {
			a, err = l.prepare(found.Schema)
		}
	}
	if err != nil {
		return nil, err
	}
	definition := a.plan.Definition
	stored := storedFields(definition, l.iceberg())
	encoder, err := encode.New(definition.Format, definition.Compression, datafile.Options{Fields: stored, Iceberg: l.iceberg()})
	if err != nil {
		return nil, err
	}
	if err := r.begin(PhaseLoading); err != nil {
		return nil, err
	}
	if found.guess == nil {
		r.pipeline.Reader.StopSpooling()
	}
	if a.stage, err = l.table.Begin(ctx, definition); err != nil {
		return nil, err
	}
	out := output.New(ctx, output.Options{
		Stage: a.stage, Encoder: encoder, Fields: definition.Fields, Stored: stored,
		Partitions: a.partitions, Partitioned: len(definition.PartitionKeys) > 0,
		Budget: l.budget, MaxFileSize: l.maxFileSize(), TempDir: l.TempDir,
	})
	// Its temporary files have served by then, so failing to close one loses nothing.
	defer func() { _ = out.Close() }()
	if err := l.fill(ctx, a, out, found.guess); err != nil {
		out.Stop()
		if abortErr := a.stage.Abort(ctx); abortErr != nil && !errors.Is(err, errWrongGuess) {
			err = errors.Join(err, abortErr)
		} else if abortErr != nil {
			l.result.warn(fmt.Sprintf("some staged files could not be dropped (%v); athenaload recover drops them", abortErr))
		}
		return nil, err
	}
	return a, nil
}

// fill makes the pass that writes the files.
func (l *load) fill(ctx context.Context, a *attempt, out *output.Output, guess *pipeline.Guess) error {
	r := l.reading
	if guess != nil {
		guess.OnWrong = func() {
			out.Stop()
			r.enter(PhaseInferring)
		}
	}
	tally, err := r.pipeline.Convert(ctx, pipeline.Conversion{
		Shred: r.shredding(a.definition.Fields), Partitions: a.partitions, Sink: out, Extent: pipeline.Everything, Guess: guess,
	})
	if r.tally = tally; err != nil {
		return err
	}
	if guess != nil {
		if guess.Schema() == nil {
			return errWrongGuess
		}
		a.schema = *guess.Schema()
	}
	// Freeing a large copy of a pipe takes a while, and makes room for the rest of the work.
	go func() { _ = r.closeInput() }()
	r.enter(PhaseWriting)
	if a.totals, err = out.Finish(); err == nil && a.totals.Rows != tally.Rows {
		err = fmt.Errorf("the files hold %d rows, but %d were read; this is a bug in athenaload, and nothing was committed", a.totals.Rows, tally.Rows)
	}
	return err
}

func storedFields(definition target.Definition, iceberg bool) []schema.Field {
	if iceberg {
		return definition.Fields
	}
	return definition.HiveColumns()
}

// beforeCommit completes the result, and makes the bad records durable.
func (l *load) beforeCommit(ctx context.Context, a *attempt) error {
	l.describe(&l.result, a)
	l.result.Files, l.result.Bytes = a.totals.Files, a.totals.Bytes
	if err := l.checkNotEmpty(); err != nil {
		return err
	}
	if l.OnReject != nil {
		if err := l.reading.rejects.each(l.OnReject); err != nil {
			return err
		}
	}
	if l.Rejects == "" {
		return nil
	}
	lines, err := l.reading.rejects.lines()
	if err != nil {
		return err
	}
	warnings, err := l.publishRejects(ctx, l.request, lines)
	l.result.warn(warnings...)
	return err
}
