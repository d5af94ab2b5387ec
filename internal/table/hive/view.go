package hive

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// view is the state of a table between two loads.
type view struct {
	// table is nil if the catalog has none, or the request does not register.
	table *catalog.Table
	// stored is nil if the location has no definition.
	stored *definitionRecord
	// occupied says that the location holds more than our records. It is found
	// only if there is no table.
	occupied bool
	// definition is nil if there is nothing to add to.
	definition *target.Definition
	// partitions holds the catalog's, once they are listed.
	partitions []catalog.Partition
}

// isNew reports whether neither the catalog nor the location knows of a Hive table.
func (v *view) isNew() bool { return v.table == nil && v.stored == nil }

func (v *view) exists() bool { return v.table != nil || v.occupied }

// isGone reports whether nothing but records is left of a table, if there ever was one.
func (v *view) isGone() bool { return !v.exists() && v.definition == nil }

func (s *tableSite) readView(ctx context.Context, change target.Change) (*view, error) {
	v := new(view)
	var err error
	if s.Registers() {
		if v.table, err = s.Catalog.Table(ctx, s.Request.Database, s.Request.Table); err != nil {
			return nil, err
		}
	}
	// A load that brings its own definition can do without a damaged one.
	v.stored, err = readDefinition(ctx, s.Objects)
	switch {
	case err != nil && !errors.Is(err, site.ErrDamaged):
		return nil, err
	case err != nil && change.Extends():
		return nil, fmt.Errorf("%w; restore it, or delete it and append with --force and the table's --format, --schema, --partition-by and --extra-fields", err)
	}
	if v.table == nil {
		if v.occupied, err = s.HoldsData(ctx); err != nil {
			return nil, err
		}
	}
	switch {
	case v.table != nil && v.table.Unwritable != "":
	case v.table != nil && v.stored != nil:
		v.definition = new(overlay(v.table.Definition, v.stored.Definition))
	case v.table != nil:
		v.definition = new(overlay(v.table.Definition, target.Definition{}))
	case v.stored != nil && (v.occupied || !s.Registers() && s.isOurs(v.stored)):
		v.definition = &v.stored.Definition
	}
	return v, nil
}

func (s *tableSite) isOurs(stored *definitionRecord) bool {
	return stored != nil && s.isNamed(stored.Database, stored.Table)
}

func (s *tableSite) isNamed(database, table string) bool {
	return strings.EqualFold(database, s.Request.Database) && strings.EqualFold(table, s.Request.Table)
}

// partitions lists the partitions of the catalog's table, once for each view.
func (s *tableSite) partitions(ctx context.Context, v *view) (_ []catalog.Partition, err error) {
	if v.partitions == nil && len(v.table.Definition.PartitionKeys) > 0 {
		v.partitions, err = s.Catalog.Partitions(ctx, v.table)
	}
	return v.partitions, err
}
