package run

import (
	"fmt"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/merge"
	"github.com/athenaload/athenaload/internal/table/target"
)

// followsChanges reports whether a table is a mirror or a history. A key alone makes it neither, and leaves it open to every mode.
func followsChanges(r target.Remembered) bool {
	return r.History || len(r.SequenceBy) > 0 || r.DeleteWhen != ""
}

// changeFlags returns the flags that would give a table's key, sequence and deletes.
func changeFlags(r target.Remembered) string {
	flags := "--key " + strings.Join(r.Key, ",")
	if len(r.SequenceBy) > 0 {
		flags += " --sequence-by " + strings.Join(r.SequenceBy, ",")
	}
	if r.DeleteWhen != "" {
		flags += " --delete-when " + declare.ShellWord(r.DeleteWhen)
	}
	return flags
}

// checkMode keeps histories, mirrors and other tables apart, since a load of the one kind would spoil the other.
func (d *declared) checkMode(table *target.Definition) error {
	if table == nil {
		return nil
	}
	mode := d.settings.IfExists
	hasValidity := fieldpath.Index(table.Fields, merge.ValidFrom) >= 0 && fieldpath.Index(table.Fields, merge.ValidTo) >= 0
	switch {
	case table.Remembered.History && !hasValidity:
		// To add the column anew would make every version read as current.
		return fault.Config("the table keeps every version of a key, but another engine has renamed or dropped its %s or %s; give the column its name back there",
			merge.ValidFrom, merge.ValidTo)
	case table.Remembered.History && mode != target.SCD2:
		return fault.Config("--if-exists %s contradicts the table, which keeps every version of a key; use --if-exists scd2", mode)
	case mode == target.SCD2 && !table.Remembered.History && (len(table.Remembered.Key) > 0 || !hasValidity):
		return fault.Config("--if-exists scd2 contradicts the table, which is no history with %s and %s; load into a new table, or use --if-exists upsert",
			merge.ValidFrom, merge.ValidTo)
	case followsChanges(table.Remembered) && !mode.Merges():
		return fault.Config("--if-exists %s contradicts the table, which follows changes by %s, and it would store repeated keys and deletes as rows; "+
			"use --if-exists upsert", mode, changeFlags(table.Remembered))
	case len(table.Remembered.Key) > 0 && mode == target.Append:
		d.warnings = append(d.warnings, fmt.Sprintf("the table has had upserts by %s, and an append may repeat a key; to replace its row, use --if-exists upsert",
			changeFlags(table.Remembered)))
	}
	return nil
}
