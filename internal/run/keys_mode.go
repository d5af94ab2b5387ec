package run

import (
	"fmt"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/merge"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/writers"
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

// forgetChanges is the remedy for an overwrite that cannot keep a mirror or a history what it is.
const forgetChanges = "add --force to make it a plain table, without its key, sequence and deletes"

// mergeAfresh lets the overwrite of a mirror or a history fill it as its first load did, so that later loads go on as before.
func (d *declared) mergeAfresh(table *target.Definition) error {
	if table == nil || d.settings.IfExists != target.Overwrite || !followsChanges(table.Remembered) {
		return nil
	}
	was, own := table.Remembered, &d.definition.Remembered
	kind, lost := "mirror", "its rows"
	if was.History {
		kind, lost = "history", "every earlier version"
	}
	if len(was.SequenceBy) > 0 && was.DeleteWhen != "" {
		lost += " and the deletes that it remembers"
	}
	if d.settings.Force {
		d.warnings = append(d.warnings, fmt.Sprintf("with --force the overwrite ends the %s: the table loses %s, forgets %s, and takes each record as a row",
			kind, lost, changeFlags(was)))
		return nil
	}
	if d.definition.Format == writers.ORC {
		return fault.Config("--format orc contradicts the table, since a %s must be Parquet; leave the setting out, or %s", kind, forgetChanges)
	}
	// The columns are made anew, so one that was renamed has its first name again, unless it is declared.
	anew := func(flag, path string) keyColumn {
		if declare.Lookup(d.schema.Root.Fields, path) != nil {
			return keyColumn{flag, path, path}
		}
		keys, inferred := recordPath(table.Fields, path)
		return keyColumn{flag, columnPath(d.schema.Root.Fields, inferred), keys}
	}
	for _, path := range was.Key {
		d.identity = append(d.identity, anew("--key", path))
	}
	for _, path := range was.SequenceBy {
		d.identity = append(d.identity, anew("--sequence-by", path))
	}
	own.Key, own.SequenceBy, own.History = pathsOf(d.identity[:len(was.Key)]), pathsOf(d.identity[len(was.Key):]), was.History
	if path, value, found := strings.Cut(was.DeleteWhen, "="); found {
		if err := d.checkMarkKeys(table.Fields, columnPath(table.Fields, path)); err != nil {
			return err
		}
		own.DeleteWhen = anew("--delete-when", path).path + "=" + value
	}
	d.warnings = append(d.warnings, fmt.Sprintf("the overwrite starts the %s afresh: the table loses %s, and keeps %s", kind, lost, changeFlags(*own)))
	if own.History {
		return d.addValidity()
	}
	return nil
}

// merges reports whether the load matches its records by key.
func (d *declared) merges() bool { return len(d.identity) > 0 }

// checkJobMerging refuses to cut such a load into shards, each of which would keep a row of a key.
func (d *declared) checkJobMerging() error {
	if d.merges() {
		return fault.Config("the table follows changes by %s, so its overwrite cannot be cut into shards; use athenaload load, or %s",
			changeFlags(d.definition.Remembered), forgetChanges)
	}
	return nil
}
