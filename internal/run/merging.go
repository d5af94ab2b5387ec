package run

import (
	"context"
	"errors"
	"fmt"

	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/internal/run/merge"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/run/rewrite"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/words"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode"
	"github.com/athenaload/athenaload/internal/write/output"
)

// Merged is what an upsert or a load of a history did.
type Merged struct {
	merge.Counts
	// written counts the rows in the load's own files.
	written int64
}

// merging is a merge whose files are staged. It must be closed once the stage has ended.
type merging struct {
	*merge.Merge
	Merged
	widens    bool
	rewritten *target.Replaced
}

// amend completes the change and the report.
func (m *merging) amend(ctx context.Context, change *target.Change, report *Report) {
	m.Amend(ctx, change)
	if m.widens {
		change.Conditions.IfExists = target.Reshape
	}
	report.Merged, report.Rewritten = &m.Merged, m.rewritten
}

// stageMerge is stage for a load that matches its records with the table's rows.
func (s *Session) stageMerge(ctx context.Context, r *reading, table target.Table, l layout, guess *pipeline.Guess) (_ target.Stage, _ staged, err error) {
	m, err := merge.New(s.mergeOptions(r.declared, table.State(), l))
	if err != nil {
		return nil, staged{}, err
	}
	defer func() {
		if err != nil {
			m.Close()
		}
	}()
	rows := staged{layout: l, merging: &merging{Merge: m, widens: l.rewriting != nil}}
	if err := readEvents(ctx, r, m, &rows.layout, guess); err != nil {
		return nil, staged{}, err
	}
	rows.count = r.count()
	if err := s.settings.checkSnapshot(rows.count); err != nil {
		return nil, staged{}, err
	}
	r.enter(Writing)
	if rows.merging.Counts, err = m.Decide(ctx); err != nil {
		return nil, staged{}, r.declared.adviseOnOrder(err)
	}
	stage, err := table.Begin(ctx, l.plan.Definition)
	if err != nil {
		return nil, staged{}, err
	}
	if err := s.writeMerged(ctx, r, stage, &rows); err != nil {
		return nil, staged{}, errors.Join(err, stage.Abort(ctx))
	}
	return stage, rows, nil
}

// adviseOnOrder says what to do about a sequence of numbers that is stored as text. Any other error stays as it is.
func (d *declared) adviseOnOrder(err error) error {
	wrong, ok := errors.AsType[*merge.NumbersAsTextError](err)
	if !ok {
		return err
	}
	remedy := declare.Retype(d.alter, wrong.Path, "bigint", declare.Lookup(d.schema.Table, wrong.Path) != nil)
	if d.hasFixedType(wrong.Path) {
		remedy = "load into a new table with --column " + declare.ShellWord(wrong.Path+" bigint")
	}
	return fault.Config("%w; to order by number, %s, or if that order is meant, add --column %s", err, remedy, declare.ShellWord(wrong.Path+" string"))
}

func (s *Session) mergeOptions(d *declared, state target.State, l layout) merge.Options {
	if !s.settings.IfExists.Extends() {
		state = target.State{} // An overwrite's records meet only each other.
	}
	options := merge.Options{
		Change: rewrite.Change{Table: rewrite.Table{Contents: state.Contents, Traits: d.traits}, To: l.plan.Definition, Times: d.times},
		Keyed:  state.Keyed, DeleteMissing: s.settings.DeleteMissing, Now: d.loadedAt,
		Budget: s.budget, MaxFileSize: s.settings.rewrittenFileSize(), TempDir: s.process.TempDir,
	}
	if l.rewriting != nil {
		options.Change = l.rewriting.change
	} else if state.Definition != nil {
		options.Change.Definition = *state.Definition
	}
	if d.definition.Remembered.Provenance {
		options.Ignored = []string{sourceFileColumn, sourceLineColumn, loadedAtColumn}
	}
	return options
}

// readEvents makes the pass that hands every record to the merge.
func readEvents(ctx context.Context, r *reading, m *merge.Merge, l *layout, guess *pipeline.Guess) error {
	if err := r.begin(Loading); err != nil {
		return err
	}
	if guess == nil {
		r.pipeline.Reader.StopSpooling()
	}
	// Routing here only finds the bad records. The rows that win are routed again.
	err := r.convert(ctx, *l, pipeline.Conversion{Partitions: r.newPartitions(*l), Sink: m, Extent: pipeline.Everything, Guess: guess})
	if err != nil {
		return err
	}
	if guess != nil {
		l.inferred = *guess.Schema() // The same fields, with the warnings of the whole input.
	}
	_ = r.closeInput() // It holds only temporary files.
	return nil
}

// checkSnapshot guards a history against a snapshot that lacks keys by mistake.
func (s Settings) checkSnapshot(count job.Count) error {
	switch {
	case s.DeleteMissing && count.Rejected > 0:
		return fmt.Errorf("the input has %s, whose keys --delete-missing would close; correct the input, or load it without --delete-missing; the first is %w",
			words.Plural(count.Rejected, "bad record"), (*RecordError)(count.FirstReject))
	case s.DeleteMissing && count.Rows == 0 && !s.AllowEmpty:
		return errors.New("the input has no rows, so --delete-missing would close every key; if that is meant, add --allow-empty")
	}
	return nil
}

// writeMerged stages the rows that have won, and the table's files that are written anew.
func (s *Session) writeMerged(ctx context.Context, r *reading, stage target.Stage, rows *staged) error {
	m, l := rows.merging, rows.layout
	definition := l.plan.Definition
	sortBy, err := output.SortColumns(definition, definition.Fields)
	if err != nil {
		return err
	}
	encoder, err := encode.New(definition.Format, definition.Compression, datafile.Options{Fields: definition.Fields, Iceberg: r.declared.traits.FieldIDs, SortBy: sortBy})
	if err != nil {
		return err
	}
	rules, partitions := r.pipeline.Rules, r.newPartitions(l)
	rules.Keys = l.keys
	out := output.New(ctx, output.Options{
		Stage: stage, Encoder: encoder, Fields: definition.Fields, Stored: definition.Fields, SortBy: sortBy,
		Partitions: partitions, Partitioned: len(definition.PartitionKeys) > 0,
		Budget: s.budget, MaxFileSize: s.settings.maxFileSize(), TempDir: s.process.TempDir,
	})
	var totals output.Totals
	if m.written, err = m.Write(ctx, out, rewrite.NewRouter(rules, partitions, l.definition.Fields)); err == nil {
		totals, err = out.Finish()
	}
	_ = out.Close() // Its temporary files have served.
	if err != nil {
		return err
	}
	if totals.Rows != m.written {
		return fmt.Errorf("the files hold %d rows, but %d were to be written; this is a bug in athenaload, and nothing was committed", totals.Rows, m.written)
	}
	rows.files, rows.bytes, rows.partitions = totals.Files, totals.Bytes, l.partitionsIn(partitions)

	var tidied rewriting
	if l.rewriting != nil {
		tidied.files, rows.layout.rewriting = l.rewriting.files, nil
	}
	if tidied.change, tidied.files, err = m.Tidy(ctx, tidied.files, partitions.All()); err != nil || len(tidied.files) == 0 {
		return err
	}
	m.rewritten = tidied.count()
	_, err = s.rewriteFiles(ctx, &tidied, stage)
	return err
}
