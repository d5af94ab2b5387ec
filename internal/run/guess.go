package run

import (
	"context"
	"errors"
	"reflect"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/infer"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/table/target"
)

// headBytes is how much of the input a schema is guessed from.
const headBytes = 8 * mebibyte

// inferAndStage encodes under a guess at the schema, and once more from the start if the files cannot follow where it proves wrong.
func (s *Session) inferAndStage(ctx context.Context, r *reading, table target.Table, report *Report) (target.Stage, staged, error) {
	found, err := r.guess(ctx)
	if err != nil {
		return nil, staged{}, err
	}
	var fitted layout
	if found.guess != nil {
		// The head of the input may be all that is wrong: a struct there can be text in the end.
		// Nor is the table looked through for a wider type before all the records have had their say.
		fitted, err = r.declared.fitCounted(table, found.schema, r.count())
		if r.declared.holdDeclined() || err != nil || len(found.schema.Widened) > 0 {
			found.guess = nil
			found.schema, err = r.infer(ctx, shred.NoLimit)
		}
	}
	if err == nil && found.guess == nil {
		fitted, err = r.fitWidening(ctx, table, found.schema, shred.NoLimit)
	}
	if err != nil {
		return nil, staged{}, err
	}
	stage, rows, err := s.stage(ctx, r, table, fitted, found.guess, report)
	if !errors.Is(err, pipeline.ErrWrongGuess) {
		return stage, rows, err
	}
	s.logger.InfoContext(ctx, "A later record changes the columns, so the files are written again")
	corrected, err := r.correct(ctx, found.guess.Tree)
	if err == nil {
		fitted, err = r.fitWidening(ctx, table, corrected, shred.NoLimit)
	}
	if err != nil {
		return nil, staged{}, err
	}
	return s.stage(ctx, r, table, fitted, nil, report)
}

// guessed is a schema, and how much of the input it rests on.
type guessed struct {
	schema infer.Schema
	// guess is set if the rest of the input may still change the schema.
	guess *pipeline.Guess
}

// guess is infer, but it stops after the head of the input if the rest can be checked on the way.
func (r *reading) guess(ctx context.Context) (guessed, error) {
	if r.declared.extra != addExtra || r.declared.settings.InferRows > 0 {
		found, err := r.infer(ctx, shred.NoLimit)
		return guessed{schema: found}, err
	}
	if err := r.begin(Inferring); err != nil {
		return guessed{}, err
	}
	tree, tally := r.declared.newTree(), new(pipeline.Tally)
	ended, err := r.pipeline.Observe(ctx, tree, tally, pipeline.Extent{Limit: shred.NoLimit, Bytes: r.head})
	if err != nil {
		return guessed{}, err
	}
	found, err := tree.Resolve()
	if ended {
		return guessed{schema: found}, err
	}
	if err == nil && r.declared.canCheck(found) {
		return guessed{found, pipeline.NewGuess(tree, found)}, nil
	}
	if _, err := r.pipeline.Observe(ctx, tree, tally, pipeline.Everything); err != nil {
		return guessed{}, err
	}
	found, err = tree.Resolve()
	return guessed{schema: found}, err
}

// canCheck reports whether a pass can use the schema as a guess.
func (d *declared) canCheck(found infer.Schema) bool {
	return !found.NeedsEveryRecord && len(found.Unseen) == 0 && d.hasRecordFields(found)
}

// grownLayout returns the layout for the tree of a wrong guess, if the rows that
// were made under the guess are right for it too. If not, the error is pipeline.ErrWrongGuess.
func (r *reading) grownLayout(table target.Table, old layout, tree *infer.Tree) (layout, error) {
	d := r.declared
	// A failure here is left for the second pass to report, as later records may yet mend it.
	found, err := tree.Resolve()
	if err != nil || !d.canCheck(found) || len(found.Widened) > 0 || d.widener != nil && len(d.widener.declined) > 0 {
		return layout{}, pipeline.ErrWrongGuess
	}
	l, err := d.fitCounted(table, found, r.count())
	if err != nil || !grows(old.definition, l.definition) || !grows(old.plan.Definition, l.plan.Definition) {
		return layout{}, pipeline.ErrWrongGuess
	}
	return l, nil
}

func grows(from, to target.Definition) bool {
	return column.Grows(from.Fields, to.Fields) && reflect.DeepEqual(from.PartitionKeys, to.PartitionKeys)
}

// correct infers from the rest of a pass that has proved a guess wrong, and returns the schema of all the records.
func (r *reading) correct(ctx context.Context, tree *infer.Tree) (infer.Schema, error) {
	r.enter(Inferring)
	tally := r.tally
	if _, err := r.pipeline.Observe(ctx, tree, &tally, pipeline.Everything); err != nil {
		return infer.Schema{}, err
	}
	found, err := tree.Resolve()
	// The tree has the kinds of the records that fitted the guess, but not their counts.
	if found.NeedsEveryRecord {
		return r.infer(ctx, shred.NoLimit)
	}
	return found, err
}
