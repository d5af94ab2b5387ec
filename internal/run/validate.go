package run

import (
	"context"

	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/table/target"
)

const validatedRecords = 50

// validateFirst runs the validation that the settings ask for, if any. Its report
// becomes the load's if it fails, or if the load does nothing else.
func (s *Session) validateFirst(ctx context.Context, r *reading, table target.Table, report *Report) error {
	if !s.settings.readOnly() && s.settings.Execution != validateAndExecute {
		return nil
	}
	validated := *report
	err := s.validate(ctx, r, table, &validated)
	if err != nil || s.settings.readOnly() {
		*report = validated
	}
	if err != nil {
		return err
	}
	// A stream may never end, so the report cannot wait for the rest of it.
	reader := r.pipeline.Reader
	if s.process.OnValidated != nil && (!s.settings.readOnly() || reader.Flowing()) {
		s.process.OnValidated(validated)
	}
	if !s.settings.readOnly() {
		return nil
	}
	// The rest is read only to spare its producer a broken pipe, so an interruption spoils nothing.
	if err := reader.Drain(); ctx.Err() == nil {
		return err
	}
	return nil
}

// validate does all but encode and commit, on the first records or, in a dry run, on all.
func (s *Session) validate(ctx context.Context, r *reading, table target.Table, report *Report) error {
	extent := pipeline.Everything
	if !s.settings.DryRun {
		extent.Records = validatedRecords
	}
	found, err := r.infer(ctx, extent.Limit)
	if err != nil {
		return err
	}
	sampled := func() bool { return !s.settings.DryRun && r.tally.Rows+r.tally.Rejected == validatedRecords }
	if sampled() && len(found.Unseen) > 0 {
		report.warn(found.Unseen[0] + ": is in none of the first records; the load fails if no later one has it")
		found.Unseen = nil
	}
	l, err := r.fitWidening(ctx, table, found, extent.Limit)
	if err == nil {
		err = r.begin(Checking)
	}
	if err != nil {
		return err
	}
	partitions := r.newPartitions(l)
	sink := newPreviewSink(l.definition, partitions, r.declared.traits)
	err = r.convert(ctx, l, pipeline.Conversion{Partitions: partitions, Sink: sink, Extent: extent})
	s.describe(report, r.declared, staged{layout: l, count: r.count(), partitions: l.partitionsIn(partitions)})
	report.Preview = &sink.preview
	if err == nil && !sampled() {
		err = s.settings.checkNotEmpty(r.count())
	}
	if err != nil {
		return err
	}
	replaces, err := table.Replaced(ctx, l.plan.Definition, partitions.All())
	if err != nil {
		return err
	}
	report.setTable(table.State().Definition, l.plan.Definition, l.plan.DDL)
	report.Status, report.Replaces = Validated, &replaces
	if l.rewriting != nil {
		report.Rewritten = l.rewriting.count()
	}
	return nil
}
