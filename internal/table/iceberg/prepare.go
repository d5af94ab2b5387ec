package iceberg

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// Prepare maps types and numbers fields, and tries the result on a copy of the table.
func (t *table) Prepare(d target.Definition) (target.Plan, error) { return t.prepare(d, t.change) }

func (t *table) prepare(d target.Definition, change target.Change) (target.Plan, error) {
	d.Fields, d.PartitionKeys = cloneFields(d.Fields), slices.Clone(d.PartitionKeys)
	warnings := mapTypes(d.Fields)
	lastID := 0
	if t.opened.table != nil {
		lastID = t.opened.table.LastColumnID
	}
	switch {
	case t.state.Definition == nil:
		inherit(d.Fields, nil)
	case change.Conditions.IfExists == target.Reshape:
		keepIDs(d.Fields, t.state.Definition.Fields)
	case !change.Extends():
		inherit(d.Fields, t.state.Definition.Fields)
	}
	number(schema.StructOf(d.Fields...), &lastID)
	typeKeys(d)
	if err := t.check(d); err != nil {
		return target.Plan{}, fault.Mark(fault.ErrConfig, err)
	}
	if _, _, err := t.nextVersion(t.opened, d, change); err != nil {
		return target.Plan{}, t.unwritable(err)
	}
	keepsKeys := t.opened.table != nil && change.Extends() && t.state.Definition != nil && t.state.Definition.Partitioning() == d.Partitioning()
	if err := checkNestedKeys(d); err != nil && !keepsKeys {
		if t.Registers() {
			return target.Plan{}, err
		}
		warnings = append(warnings, err.Error())
	}
	if t.opened.table == nil {
		_, reasons := t.needsAthena(d)
		warnings = append(warnings, reasons...)
	}
	return target.Plan{Definition: d, DDL: t.ddl(d), Warnings: warnings}, nil
}

func (t *table) check(d target.Definition) error {
	switch {
	case t.Request.Projection:
		return fault.Config("partition projection is for Hive tables, and Iceberg tracks its partitions itself; leave out --projection")
	case d.Compression == writers.LZO:
		return fault.Config("Athena does not read LZO in Iceberg tables; choose another --compression")
	case t.change.Notes.Mode.Merges() && d.Format != writers.Parquet:
		return fault.Config("--if-exists %s needs a Parquet table, and this one is ORC", t.change.Notes.Mode)
	}
	// iceberg-go cannot make the Avro schema of a manifest with two.
	var decimal *partition.Key
	for _, key := range d.PartitionKeys {
		if key.Type.Kind != schema.Decimal {
			continue
		}
		if decimal != nil {
			return fmt.Errorf("partition keys %q and %q are both decimals, and only one such key can be written; drop one from --partition-by", decimal.Name, key.Name)
		}
		decimal = &key
	}
	for _, f := range d.Fields {
		if t.Registers() && len(f.Type.String()) > maxTypeLength {
			return fmt.Errorf("the type of column %q is longer than the %d characters that Glue takes; make a part of it a string with --column", f.Name, maxTypeLength)
		}
	}
	_, err := partitionFields(d)
	return err
}

// checkNestedKeys finds a partitioning that Iceberg allows, but that Trino 434, on which Athena runs, cannot read.
func checkNestedKeys(d target.Definition) error {
	for _, key := range d.PartitionKeys {
		if len(key.Source) > 1 {
			return fault.Config("--partition-by %s: Athena's engine may be unable to query an Iceberg table that is partitioned by a struct's field; "+
				"partition by a top-level column, or use a Hive table", strings.Join(key.Source, "."))
		}
	}
	return nil
}

// nextVersion returns the table with a load's definition, and as yet without its snapshot.
func (t *table) nextVersion(base version, d target.Definition, change target.Change) (*metadata.Table, target.Definition, error) {
	var err error
	next, replace := metadata.New(), true
	switch {
	case base.table == nil:
		if !t.Registers() {
			next.Properties[ownerProperty] = t.Name()
		}
	case change.Conditions.IfExists == target.Reshape:
		next = base.table.Next(base.File)
		d, err = t.reshape(base.table, next, d)
		return next, d, err
	case change.Notes.Mode == target.Compact:
		// Its files must fit the table, whose definition it leaves as it finds it.
		if _, err = merge(base.table, d); err == nil {
			d, err = definitionOf(base.table)
		}
		return base.table.Next(base.File), d, err
	case change.Extends():
		next, replace = base.table.Next(base.File), false
		d, err = merge(base.table, d)
	default:
		next = base.table.Next(base.File)
		err = checkIDs(base.table, d)
	}
	if err == nil && base.table != nil {
		err = t.checkRemembered(base.table, d.Remembered)
	}
	if err == nil {
		err = define(next, d, replace)
	}
	if !t.isLocation(next.Location) {
		next.Location = t.locationURL()
	}
	return next, d, err
}

// checkRemembered refuses a table that has come to remember other settings than its rows were read under.
func (t *table) checkRemembered(table *metadata.Table, ours target.Remembered) error {
	var atStart target.Remembered
	if t.state.Definition != nil {
		atStart = t.state.Definition.Remembered
	}
	now, err := definitionOf(table)
	if err == nil && !now.Remembered.Equal(atStart) && !now.Remembered.Equal(ours) {
		return errors.New("it remembers other settings, such as --sort-by or --extra-fields")
	}
	return err
}
