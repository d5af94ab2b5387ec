package run

import (
	"context"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
)

// Undo takes back the entry that findEntry picks, and returns it.
func (s *Session) Undo(ctx context.Context, number int64) (Report, target.Entry, error) {
	report := NewReport(s.settings, s.process)
	// The entry is picked before an unfinished change is finished, so that
	// repeating an undo which died does not take back the load before it too.
	table, to, err := s.look(ctx, &report)
	if err != nil {
		return report, target.Entry{}, err
	}
	entry, err := s.findEntry(ctx, table.State().Journal, number)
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
