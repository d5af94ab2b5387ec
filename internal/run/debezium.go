package run

import (
	"cmp"
	"context"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/shape"
	"github.com/athenaload/athenaload/internal/table/target"
)

// takeChangeEvents gives a load of Debezium's events the sequence and the deletes that it has not been given.
func (d *declared) takeChangeEvents(table *target.Definition) error {
	s, own := &d.settings, d.definition.Remembered
	if cmp.Or(cmp.Or(table, &target.Definition{}).Remembered.Source, strings.ToLower(s.Source)) != shape.Debezium {
		return nil
	}
	if err := checkEventMode(*s, table); err != nil {
		return err
	}
	if s.IfExists.Merges() {
		if len(s.SequenceBy)+len(own.SequenceBy) == 0 {
			s.SequenceBy = []string{shape.PositionColumn}
		}
		if s.DeleteWhen+own.DeleteWhen == "" {
			s.DeleteWhen = shape.OpColumn + "=" + shape.DeleteOp
		}
	}
	if len(s.Schema) == 0 {
		return nil
	}
	// A schema lists the source table's columns. Without these, a delete would look like any other row.
	for _, column := range shape.EventColumns {
		if fieldpath.Index(d.schema.Root.Fields, column.Name) < 0 {
			if err := d.schema.Column(column.Name + " " + column.Type.String()); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkEventMode refuses what would leave Debezium's deletes in a mirror as rows.
func checkEventMode(s Settings, table *target.Definition) error {
	deletes, was := shape.OpColumn+"="+shape.DeleteOp, cmp.Or(table, &target.Definition{}).Remembered
	switch {
	case s.IfExists.Merges() && cmp.Or(s.DeleteWhen, was.DeleteWhen, deletes) != deletes:
		return fault.Config("--delete-when cannot go with --source debezium, whose events say themselves which ones delete; leave it out, or with --force give %s", deletes)
	case s.IfExists.Merges() && was.Source == shape.Debezium && len(was.Key) == 0:
		return fault.Config("--if-exists %s contradicts the table, which keeps Debezium's events as a log; use --if-exists append, or load into a new table", s.IfExists)
	case len(was.Key) > 0 && s.IfExists.Extends() && !s.IfExists.Merges():
		return fault.Config("--if-exists %s would store every event as a row, and the table follows them by --key; use --if-exists upsert or scd2, as its first load did", s.IfExists)
	}
	return nil
}

// seekSourceTable reads as far as the first change event, for a load that infers nothing, so that the table can remember its source.
func (r *reading) seekSourceTable(ctx context.Context) (err error) {
	if r.declared.shaping.SeeksTable() {
		_, err = r.observe(ctx, shred.Limit{Rows: 1, Records: shred.NoLimit.Records})
	}
	return err
}

// checkJobSource refuses a job whose shards might each take the events of another table.
func (d *declared) checkJobSource() error {
	if d.shaping.SeeksTable() {
		return fault.Config("a job of --source debezium needs a table that knows whose events it takes; " +
			"load the first file with athenaload load, and the rest in a job with --if-exists append")
	}
	return nil
}
