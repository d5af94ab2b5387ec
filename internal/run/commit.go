package run

import (
	"context"
	"fmt"

	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/internal/table/target"
)

// committer is a load's stage, or the shards of a job.
type committer interface {
	Commit(context.Context, target.Change) (target.Outcome, error)
}

// beforeCommit applies the last guard, and makes the bad records durable.
func (s *Session) beforeCommit(ctx context.Context, to destination, rows staged, bad *rejects, report *Report) error {
	if err := s.settings.checkNotEmpty(rows.count); err != nil {
		return err
	}
	if s.process.OnReject != nil {
		if err := bad.each(s.process.OnReject); err != nil {
			return err
		}
	}
	if s.settings.Rejects == "" {
		return nil
	}
	warnings, err := s.publishRejects(ctx, to.request, bad)
	if err != nil {
		return fmt.Errorf("writing --rejects %s: %w", s.settings.Rejects, err)
	}
	report.warn(warnings...)
	return nil
}

// checkNotEmpty guards a table against an input that came out empty by mistake.
func (s Settings) checkNotEmpty(count job.Count) error {
	if count.Rows == 0 && s.IfExists == target.Overwrite && !s.AllowEmpty {
		return fmt.Errorf("the input has no rows (%d bad records), so the overwrite would empty the table; if that is meant, add --allow-empty", count.Rejected)
	}
	return s.checkSnapshot(count)
}

// commit makes the change, and reports what came of it.
func (s *Session) commit(ctx context.Context, files committer, change target.Change, report *Report) (target.Outcome, error) {
	s.logger.InfoContext(ctx, "Updating the table", "rows", report.Rows, "rejected", report.Rejected, "files", report.Files, "bytes", report.Bytes)
	s.progress(Progress{Phase: Committing, Rows: report.Rows, Rejected: report.Rejected})
	outcome, err := files.Commit(ctx, change)
	if err != nil {
		return outcome, err
	}
	report.warn(outcome.Warnings...)
	if outcome.Skip != "" {
		report.skip(Status(outcome.Skip))
		return outcome, nil
	}
	report.Status, report.QueryID = Loaded, outcome.QueryID
	report.setTable(outcome.Former, outcome.Definition, outcome.DDL)
	report.Created = outcome.Former == nil
	if change.Remove.Scope != target.Nothing {
		removed := outcome.Removed
		if kept := report.Rewritten; kept != nil {
			// Widening has rewritten files of other partitions, whose rows stay.
			removed = target.Replaced{Files: removed.Files - kept.Files, Bytes: removed.Bytes - kept.Bytes, Partitions: removed.Partitions - kept.Partitions}
		}
		report.Removed = &removed
	}
	return outcome, nil
}
