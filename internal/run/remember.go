package run

import (
	"context"
	"slices"

	"github.com/athenaload/athenaload/internal/table/target"
)

// shapes reports whether the settings give any shaping of their own.
func (s Settings) shapes() bool { return s.Source != "" || s.JQ != "" || len(s.Drop) > 0 }

// addsShaping reports whether the load shapes records in a way that the table does not remember yet.
func (d *declared) addsShaping(table *target.Definition) bool {
	if table == nil {
		return d.settings.shapes()
	}
	own, was := d.definition.Remembered, table.Remembered
	return own.Source != was.Source || own.JQ != was.JQ || !slices.Equal(own.Drop, was.Drop)
}

// rememberShaping commits a new --source, --drop or --jq for a load that had no rows to commit it with.
// Without it the next load, which need not repeat the flag, would let the field in.
func (s *Session) rememberShaping(ctx context.Context, report *Report) error {
	if !s.settings.shapes() || s.settings.readOnly() {
		return nil
	}
	if report.Status == Status(target.Ignored) {
		report.warn("--if-exists ignore leaves the table as it is, so it does not learn this load's --source, --drop or --jq")
		return nil
	}
	to, err := s.destination(ctx)
	if err != nil {
		return err
	}
	table, err := to.openForNoRows(ctx)
	if err != nil {
		return err
	}
	former := table.State().Definition
	if former == nil {
		report.warn("there is no table yet to remember --source, --drop or --jq, so give them to the next load too")
		return nil
	}
	d, err := parseDeclarations(s.settings)
	if err != nil {
		return err
	}
	d.definition = *former
	if err := d.chooseShaping(former); err != nil || !d.addsShaping(former) {
		return err
	}
	return commitNoRows(ctx, table, d.definition, to.request.Change())
}

// openForNoRows makes the request an append without an id, which no table skips, and opens the table for it.
func (to *destination) openForNoRows(ctx context.Context) (target.Table, error) {
	to.request.Mode, to.request.LoadID = target.Append, ""
	return to.format.Open(ctx, to.request)
}

// commitNoRows commits only a definition, and the notes of the change.
func commitNoRows(ctx context.Context, table target.Table, definition target.Definition, change target.Change) error {
	plan, err := table.Prepare(definition)
	if err != nil {
		return err
	}
	stage, err := table.Begin(ctx, plan.Definition)
	if err != nil {
		return err
	}
	_, err = stage.Commit(ctx, change)
	return err
}
