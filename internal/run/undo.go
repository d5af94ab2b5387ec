package run

import (
	"context"
	"errors"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
)

// Undo takes back the entry that findEntry picks, and returns it.
func (s *Session) Undo(ctx context.Context, number int64) (Report, target.Entry, error) {
	report := NewReport(s.settings, s.process)
	to, entry, err := s.entryToUndo(ctx, number, &report)
	if err != nil {
		return report, entry, err
	}
	if entry.Number == 0 {
		return report, entry, fault.Config("the %s of %s cannot be undone, since another tool or an earlier release made it; "+
			"name another change with --entry or --load-id", entry.Mode, entry.Time.Format(timeLayout))
	}
	request := to.request
	request.Mode, request.ReadOnly = target.Undo, s.settings.readOnly()
	s.progress(Progress{Phase: Committing})
	outcome, err := to.format.Undo(ctx, request, entry.Number)
	report.warn(outcome.Warnings...)
	switch {
	case err != nil:
		return report, entry, err
	case outcome.Skip != "":
		report.Status = Status(outcome.Skip)
		return report, entry, nil
	case request.ReadOnly:
		report.Status, report.Replaces = Validated, &outcome.Removed
	default:
		report.Status, report.Removed = Undone, &outcome.Removed
	}
	report.LoadID, report.Format, report.Compression = entry.LoadID, outcome.Definition.Format, outcome.Definition.Compression
	report.setTable(outcome.Former, outcome.Definition, outcome.DDL)
	return report, entry, nil
}

// entryToUndo picks the entry both before and after an unfinished change is finished. If that was an
// undo, repeating the command must not take back a second load. If it was a load, that load is the newest.
func (s *Session) entryToUndo(ctx context.Context, number int64, report *Report) (destination, target.Entry, error) {
	table, to, err := s.look(ctx, report)
	if err != nil {
		return to, target.Entry{}, err
	}
	before, err := s.findEntry(ctx, table.State().Journal, number)
	if s.settings.readOnly() || err != nil && !errors.Is(err, fault.ErrConfig) {
		return to, before, err
	}
	finishing := to.request
	finishing.ReadOnly = false
	table, err = to.format.Open(ctx, finishing)
	if err != nil {
		return to, before, err
	}
	report.warn(table.State().Warnings...)
	after, err := s.findEntry(ctx, table.State().Journal, number)
	if before.Number != 0 && (errors.Is(err, fault.ErrConfig) || err == nil && after.Number < before.Number && !after.Time.After(before.Time)) {
		return to, before, nil
	}
	return to, after, err
}
