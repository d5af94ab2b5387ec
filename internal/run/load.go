package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/athenaload/athenaload/internal/columns/infer"
	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/internal/words"

	"github.com/athenaload/athenaload/internal/table/target"
)

// Load loads the inputs into the table. The report is filled in as far as the load came, even with an error.
func (s *Session) Load(ctx context.Context, inputs []Input) (Report, error) {
	return s.loadReady(ctx, inputs, nil)
}

// loadReady is Load, but with OnlyNew it leaves for later the local files that are not ready.
func (s *Session) loadReady(ctx context.Context, inputs []Input, ready readiness) (Report, error) {
	report := NewReport(s.settings, s.process)
	// Wrong settings show before anything is looked at.
	if _, err := parseDeclarations(s.settings); err != nil {
		return report, err
	}
	if s.settings.Execution == disabled {
		err := s.skipDisabled(ctx, inputs, &report)
		return report, err
	}
	in, err := s.findSources(ctx, inputs, &report)
	defer in.close()
	if err != nil {
		return report, err
	}
	l := &load{session: s, sources: in, ready: ready, found: report, delivered: deliveredRejects{}}
	return l.runUntilDone(ctx)
}

// load is what the runs of one load share.
type load struct {
	session *Session
	sources *sources
	ready   readiness
	// found is the report that each run starts from.
	found     Report
	delivered deliveredRejects
	validated bool
	// shapingKnown is set once a run has seen that the table remembers all of the load's shaping.
	shapingKnown bool
	// widener is that of the latest run that had one.
	widener *widener
}

// runUntilDone runs an append, an upsert or a load that widens again after a conflict, if its sources can be read again.
func (l *load) runUntilDone(ctx context.Context) (Report, error) {
	s := l.session
	if s.settings.adds() {
		l.sources.list.KeepCopies()
	}
	again := func(err error) bool { return l.runsAgainAfter(err) && l.sources.list.Rereadable() }
	return s.againAfterConflicts(ctx, again, func() (Report, error) {
		report := l.found
		l.shapingKnown = false
		err := l.run(ctx, &report)
		if err == nil && report.Status != Loaded && !l.shapingKnown {
			err = s.rememberShaping(ctx, &report)
		}
		return report, err
	})
}

// adds reports whether the load only adds to whatever the table holds, so that no racing change makes it wrong.
func (s Settings) adds() bool { return s.IfExists == target.Append || s.IfExists.Merges() }

func (l *load) runsAgainAfter(err error) bool {
	widens := l.widener != nil && l.widener.listed
	return (l.session.settings.adds() || widens) && isConflict(err)
}

// run is one try at the load.
func (l *load) run(ctx context.Context, report *Report) error {
	s, in := l.session, l.sources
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
	if table.State().Skip != "" {
		return l.skip(ctx, table.State(), report)
	}
	d, err := s.declare(to.format.Traits(), table.State().Definition, report)
	if err != nil {
		return err
	}
	l.shapingKnown = !d.addsShaping(table.State().Definition)
	if w := s.letWiden(ctx, d, table); w != nil {
		l.widener = w
		defer func() { report.warn(w.warnings...) }()
	}
	chosen, err := s.selectSources(ctx, in, table.State().Journal, l.ready, report)
	defer chosen.notes.close()
	if err != nil {
		return err
	}
	if s.isUpToDate(in, report) {
		report.Status = UpToDate
		return s.rememberSince(ctx, to, table, chosen)
	}
	r, err := s.newReading(ctx, in.list, d, d.extra == addExtra || s.settings.Execution == validateAndExecute)
	if err != nil {
		return err
	}
	defer r.close()
	err = l.readAndCommit(ctx, to, table, r, chosen, report)
	report.warn(in.list.Warnings()...)
	if s.settings.OnlyNew && errors.Is(err, errNoSchema) && r.tally.Rows == 0 {
		report.warn(fmt.Sprintf("%s with no row to make the table from (%s) will be loaded with the first that has one",
			words.Plural(in.list.Len(), "new file"), words.Plural(r.tally.Rejected, "bad record")))
		report.skip(UpToDate)
		report.Inputs = 0
		return nil
	}
	return err
}

// isUpToDate reports whether OnlyNew or Since has left nothing to read.
func (s *Session) isUpToDate(in *sources, report *Report) bool {
	return in.list.Len() == 0 && (s.settings.OnlyNew || report.SkippedInputs > 0)
}

// skip ends a load that the table has no need of.
func (l *load) skip(ctx context.Context, state target.State, report *Report) error {
	if state.Skip == target.AlreadyLoaded {
		if err := l.session.checkRepeatedID(ctx, l.sources, state.Journal, l.ready, report); err != nil {
			return err
		}
	}
	report.Status, report.Inputs = Status(state.Skip), 0
	return l.session.drain(ctx, l.sources)
}

func (l *load) readAndCommit(ctx context.Context, to destination, table target.Table, r *reading, chosen selection, report *Report) error {
	s := l.session
	if !l.validated {
		if err := s.validateFirst(ctx, r, table, report); err != nil || s.settings.readOnly() {
			return err
		}
		l.validated = true
	}
	stage, rows, err := s.inferAndStage(ctx, r, table, report)
	report.Rows, report.Rejected, report.Filtered = r.tally.Rows, r.tally.Rejected, r.tally.Filtered
	if err != nil {
		return err
	}
	s.describe(report, r.declared, rows)
	change := to.request.Change()
	if rows.merging != nil {
		defer rows.merging.Close()
		rows.merging.amend(ctx, &change, report)
	}
	if err := s.stageWidening(ctx, rows.layout.rewriting, stage, &change, report); err != nil {
		return errors.Join(err, stage.Abort(ctx))
	}
	began := time.Now()
	if err := l.beforeCommit(ctx, to, rows, r.rejects, chosen, report); err != nil {
		return errors.Join(err, stage.Abort(ctx))
	}
	change.Conditions.NewInputs, change.Notes.Since = chosen.newest, chosen.since
	change.Notes.Rows, change.Notes.Rejected, change.Notes.Inputs = rows.count.Rows, rows.count.Rejected, chosen.notes.inputs(ctx)
	outcome, err := s.commit(ctx, stage, change, report)
	switch {
	case l.runsAgainAfter(err):
		return cmp.Or(l.takeBackRejects(ctx, to, r.rejects, began, err), err)
	case err != nil:
		return err
	case outcome.Skip == target.AlreadyLoaded && (l.sources.scanned || s.settings.OnlyNew):
		// The racing load with this id may have found fewer files.
		table, err := s.openTable(ctx, to, l.sources, report)
		if err != nil {
			return err
		}
		return l.skip(ctx, target.State{Skip: outcome.Skip, Journal: table.State().Journal}, report)
	case outcome.Skip != "":
		report.Inputs, report.Rewritten = 0, nil
	}
	s.adviseCompaction(outcome, report)
	return s.verify(ctx, to, outcome, report)
}

// beforeCommit notes the inputs, and hands over the bad records that no earlier run has.
func (l *load) beforeCommit(ctx context.Context, to destination, rows staged, bad *rejects, chosen selection, report *Report) error {
	s := *l.session
	if err := chosen.notes.addRead(l.sources.list); err != nil {
		return err
	}
	// A bad record cannot be taken back from a callback, so its file must be this load's as far as anyone can know.
	if s.settings.OnlyNew && s.keepsRejects() && rows.count.Rejected > 0 {
		if err := chosen.checkStillNew(ctx, to); err != nil {
			return err
		}
	}
	s.process.OnReject = l.delivered.onlyOthers(s.process.OnReject)
	return s.beforeCommit(ctx, to, rows, bad, report)
}

// takeBackRejects keeps the bad records of a run that met a conflict from being handed over twice.
func (l *load) takeBackRejects(ctx context.Context, to destination, bad *rejects, published time.Time, conflict error) error {
	s := l.session
	if s.process.OnReject != nil {
		if err := l.delivered.add(bad); err != nil {
			return err
		}
	}
	warnings, err := s.withdrawRejects(ctx, to.request, bad, published, errors.Is(conflict, target.ErrInputsTaken))
	if err != nil {
		return fmt.Errorf("writing --rejects %s: %w", s.settings.Rejects, err)
	}
	l.found.warn(warnings...)
	return nil
}

// fitCounted is fit. With OnlyNew, files whose every record is bad count as empty: failing would fail every later load too.
func (d *declared) fitCounted(table target.Table, found infer.Schema, count job.Count) (layout, error) {
	if d.settings.OnlyNew && count.Rows == 0 {
		count = job.Count{}
	}
	return d.fit(table, found, count)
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
