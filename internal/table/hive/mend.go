package hive

import (
	"context"
	"fmt"
	"slices"

	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
)

// Each partition has its own copy of the table's columns, and a query reads only the
// struct fields that the copy has. This file keeps those copies up to date.

func sameColumns(a, b []schema.Field) bool {
	return len(a) == len(b) && checkPrefix("", a, b) == nil && checkPrefix("", b, a) == nil
}

// hasOtherTypes reports whether a column that both lists have differs in its type, at any depth.
func hasOtherTypes(old, columns []schema.Field) bool {
	places := placesOf(columns)
	return slices.ContainsFunc(old, func(field schema.Field) bool {
		place, shared := places[field.Name]
		return shared && field.Type.String() != columns[place].Type.String()
	})
}

// checkReadable checks that a partition's files stay readable with the table's format and columns.
func checkReadable(layout catalog.Layout, definition target.Definition) error {
	if layout.Format != definition.Format {
		return fmt.Errorf("its format is not the table's, %s", definition.Format)
	}
	columns := definition.HiveColumns()
	if err := checkKinds("", layout.Columns, columns); err != nil {
		return fmt.Errorf("its types differ from the table's: %w", err)
	}
	if layout.ByPosition {
		return checkPrefix("", layout.Columns, columns)
	}
	return nil
}

// checkKinds checks that fields of one name are of one kind, at every depth.
func checkKinds(parent string, partition, table []schema.Field) error {
	places := placesOf(table)
	for _, field := range partition {
		place, shared := places[field.Name]
		if !shared {
			continue
		}
		path, wanted := parent+field.Name, table[place].Type
		if !sameKind(field.Type, wanted) {
			return fmt.Errorf("%s is %.80s in the table, and %.80s in the partition", path, wanted, field.Type)
		}
		if err := checkKinds(path+".", field.Type.Fields, wanted.Fields); err != nil {
			return err
		}
	}
	return nil
}

// outdatedPartitions returns those beneath the location whose nested types lag behind the definition's.
func (s *tableSite) outdatedPartitions(ctx context.Context, table *catalog.Table, definition target.Definition) ([]place, error) {
	columns := definition.HiveColumns()
	if len(definition.PartitionKeys) == 0 || !slices.ContainsFunc(columns, func(f schema.Field) bool { return f.Type.Nested() }) {
		return nil, nil
	}
	var outdated []place
	for layout, err := range s.Catalog.AllLayouts(ctx, table) {
		if err != nil {
			return nil, err
		}
		folder, inside := s.keyOf(layout.Location)
		if inside && len(layout.Values) == len(definition.PartitionKeys) && hasOtherTypes(layout.Columns, columns) && checkReadable(layout, definition) == nil {
			outdated = append(outdated, place{Values: layout.Values, Folder: folder})
		}
	}
	return outdated, nil
}

// mendPartitions updates the outdated partitions. It commits an entry without
// files, and so takes its turn among the loads that are running.
func (s *tableSite) mendPartitions(ctx context.Context, report *target.Recovery) error {
	var decided decision
	err := s.betweenLoads(ctx, report, func(head int64) (onlyRead bool, err error) {
		v, err := s.readView(ctx, target.Change{})
		if err != nil || v.table == nil || v.definition == nil || v.table.Location != s.Request.Location || !s.isOurs(v.stored) {
			return true, err
		}
		e := s.newEntry(head+1, loadKind, newRun())
		e.updated, err = s.outdatedPartitions(ctx, v.table, *v.definition)
		if err != nil || len(e.updated) == 0 {
			return true, err
		}
		e.Definition, e.Mode, e.Mends, e.Catalog = *v.definition, recoverMode, true, s.catalogName()
		e.Before = &formerTable{Location: v.table.Location, Definition: v.table.Definition}
		found, err := s.findRoot(ctx, head)
		if err != nil {
			return true, err
		}
		j, err := s.openJournal(ctx, v, found)
		if err != nil {
			return true, err
		}
		e.carry(found, j)
		if err := s.probePermissions(ctx, v, e); err != nil {
			return true, err
		}
		return false, decided.append(ctx, s, e)
	})
	if err != nil {
		return fmt.Errorf("check the columns of the table's partitions: %w", err)
	}
	if decided.entry == nil {
		return nil
	}
	outcome, err := s.publish(ctx, decided)
	report.Warnings = append(report.Warnings, outcome.Warnings...)
	if err == nil {
		report.MendedPartitions = len(decided.entry.updated)
		report.Warnings = append(report.Warnings, fmt.Sprintf(
			"mended %d of the table's partitions: they lacked some of its struct fields in the catalog, so queries read those as null", len(decided.entry.updated)))
	}
	return err
}
