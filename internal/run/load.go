package run

import (
	"context"
	"errors"
	"slices"

	"github.com/athenaload/athenaload/internal/table/target"
)

// Load loads the inputs into the table. The report is filled in as far as the load came, even with an error.
func (s *Session) Load(ctx context.Context, inputs []Input) (Report, error) {
	report := NewReport(s.settings, s.process)
	err := s.load(ctx, inputs, &report)
	return report, err
}

func (s *Session) load(ctx context.Context, inputs []Input, report *Report) error {
	// Wrong settings show before anything is looked at.
	if _, err := parseDeclarations(s.settings); err != nil {
		return err
	}
	if s.settings.Execution == disabled {
		return s.skipDisabled(ctx, inputs, report)
	}
	in, err := s.findSources(ctx, inputs, report)
	defer in.close()
	if err != nil {
		return err
	}
	s.progress(Progress{Phase: Checking})
	to, err := s.destination(ctx)
	if err != nil {
		return err
	}
	report.setFormat(to.format)
	table, err := s.openTable(ctx, to, in, report)
	if err != nil {
		return err
	}
	if skip := table.State().Skip; skip != "" {
		report.Status = Status(skip)
		return s.drain(ctx, in)
	}
	d, err := s.declare(to.format.Traits(), table.State().Definition, report)
	if err != nil {
		return err
	}
	r, err := s.newReading(ctx, in.list, d, d.extra == addExtra || s.settings.Execution == validateAndExecute)
	if err != nil {
		return err
	}
	defer r.close()
	if err := s.validateFirst(ctx, r, table, report); err != nil || s.settings.readOnly() {
		return err
	}
	stage, rows, err := s.inferAndStage(ctx, r, table, report)
	report.Rows, report.Rejected = r.tally.Rows, r.tally.Rejected
	if err != nil {
		return err
	}
	s.describe(report, d, rows)
	if err := s.beforeCommit(ctx, to, rows, r.rejects, report); err != nil {
		return errors.Join(err, stage.Abort(ctx))
	}
	outcome, err := s.commit(ctx, stage, to.request.Change(), report)
	if err != nil {
		return err
	}
	return s.verify(ctx, to, outcome, report)
}

// skipDisabled checks what it can without looking at the table.
func (s *Session) skipDisabled(ctx context.Context, inputs []Input, report *Report) error {
	if s.process.TableFormat != nil {
		if err := s.checkAgainst(s.process.TableFormat.Traits()); err != nil {
			return err
		}
	}
	streams, err := s.findSources(ctx, slices.DeleteFunc(slices.Clone(inputs), func(in Input) bool { return in.Open == nil }), report)
	defer streams.close()
	if err != nil {
		return err
	}
	report.Status = Disabled
	return s.drain(ctx, streams)
}

// inferAndStage encodes under a guess at the schema, and once more from the start if the guess proves wrong.
func (s *Session) inferAndStage(ctx context.Context, r *reading, table target.Table, report *Report) (target.Stage, staged, error) {
	found, err := r.guess(ctx)
	if err != nil {
		return nil, staged{}, err
	}
	fitted, err := r.declared.fit(table, found.schema, r.count())
	if err != nil && found.guess != nil {
		// The head of the input may be all that is wrong: a struct there can be text in the end.
		found.guess = nil
		fitted, err = r.inferAndFit(ctx, table)
	}
	if err != nil {
		return nil, staged{}, err
	}
	stage, rows, err := s.stage(ctx, r, table, fitted, found.guess, report)
	if !errors.Is(err, errWrongGuess) {
		return stage, rows, err
	}
	s.logger.InfoContext(ctx, "a late record changes the schema; encoding again")
	corrected, err := r.correct(ctx, found.guess)
	if err == nil {
		fitted, err = r.declared.fit(table, corrected, r.count())
	}
	if err != nil {
		return nil, staged{}, err
	}
	return s.stage(ctx, r, table, fitted, nil, report)
}
