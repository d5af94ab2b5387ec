package loader

import (
	"errors"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run"
	"github.com/athenaload/athenaload/internal/table/target"
)

// resultOf puts the report and the error of a command in this package's terms.
func resultOf(report run.Report, err error) (Result, error) {
	result, err := newResult(report), report.MaskError(err)
	switch {
	case errors.Is(err, ErrPending):
		result.Status, result.Error = StatusPending, err.Error()
	case err != nil:
		result.Status, result.Error = StatusFailed, err.Error()
		result.Files, result.Bytes, result.Partitions, result.Rewritten = 0, 0, 0, nil
	}
	if bad, found := errors.AsType[*run.RecordError](err); found {
		err = fault.Mark((*RecordError)(bad), err)
	}
	return result, err
}

func newResult(r run.Report) Result {
	result := Result{
		Status: Status(r.Status), Label: r.Label, LoadID: r.LoadID, Database: r.Database, Table: r.Table, Location: r.Location,
		TableFormat: r.TableFormat, Format: string(r.Format), Compression: string(r.Compression),
		Filtered: r.Filtered, Rewritten: (*Replaces)(r.Rewritten), Expired: r.Expired, Inputs: r.Inputs, SkippedInputs: r.SkippedInputs,
		Rows: r.Rows, Rejected: r.Rejected, Files: r.Files, Bytes: r.Bytes, Partitions: r.Partitions,
		Columns: []Column{}, PartitionKeys: []Column{}, DDL: r.DDL, QueryID: r.QueryID, Warnings: []string{}, VerifiedRows: r.VerifiedRows,
		Created: r.Created, SchemaChanges: schemaChanges(r.Changes), Removed: (*Replaces)(r.Removed), Replaces: (*Replaces)(r.Replaces), Preview: (*Preview)(r.Preview),
	}
	for _, warning := range r.Warnings {
		result.Warnings = append(result.Warnings, r.Mask(warning))
	}
	if m := r.Merged; m != nil && r.Status == run.Loaded {
		result.Inserted, result.Updated, result.Deleted, result.Stale = &m.Inserted, &m.Updated, &m.Deleted, &m.Stale
	}
	for _, f := range r.Definition.Stored(r.Traits) {
		result.Columns = append(result.Columns, Column{Name: f.Name, Type: f.Type.String(), Comment: f.Comment})
	}
	for _, key := range r.Definition.PartitionKeys {
		result.PartitionKeys = append(result.PartitionKeys, Column{Name: key.Name, Type: key.Type.String()})
	}
	return result
}

func schemaChanges(differences []target.Difference) (changes []SchemaChange) {
	for _, difference := range differences {
		changes = append(changes, SchemaChange(difference))
	}
	return changes
}

// orEmpty keeps a list from being null in JSON.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
