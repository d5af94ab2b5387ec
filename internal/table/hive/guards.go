package hive

import (
	"context"
	"fmt"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/journal"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// checkChange applies the guards that do not depend on the table's state.
func (t *openTable) checkChange(ctx context.Context) error {
	if t.change.Notes.Mode.Merges() {
		return fault.Config("--if-exists %s needs --table-format iceberg: a Hive table cannot replace single rows", t.change.Notes.Mode)
	}
	return t.CheckSurroundings(ctx, site.Use{Claims: t.overwrites(), RunsDDL: t.Request.Register == target.RegisterAthena})
}

// overwrites reports whether the change removes whatever is live in the table, or in some partitions.
func (t *openTable) overwrites() bool { return t.change.Remove.Scope != target.Nothing }

func (t *openTable) removes() bool { return t.overwrites() || len(t.change.Remove.Files) > 0 }

func (t *openTable) checkNeighbours(ctx context.Context, v *view) (warnings []string, _ error) {
	return t.CheckNeighbours(ctx, site.Use{
		Claims: t.overwrites(), Deletes: t.overwrites() && v.occupied, Established: v.table != nil || t.isOurs(v.stored),
	})
}

// checkConditions says whether the change may go ahead on the table as it stands.
func (t *openTable) checkConditions(ctx context.Context, v *view, j *journal.Journal) (target.Skip, error) {
	if j.IsUndone(t.change.Notes.Undoes) {
		return target.AlreadyUndone, nil
	}
	switch landed, err := t.alreadyLoaded(ctx, t.change.Conditions.NewLoadID); {
	case err != nil:
		return "", err
	case landed:
		return target.AlreadyLoaded, nil
	}
	ifExists := t.change.Conditions.IfExists
	switch {
	case !v.exists():
		return "", nil
	case ifExists == target.SkipChange:
		return target.Ignored, nil
	case ifExists == target.Refuse:
		return "", t.refuseExisting(ctx, v)
	case v.table != nil && v.table.Unwritable != "":
		return "", fault.Config("table %s cannot be written as a Hive table: %s", t.Name(), v.table.Unwritable)
	case v.table == nil || v.table.Location == t.Request.Location:
	case t.change.Extends():
		return "", fault.Config("table %s is at %s, not %s: give that as --location", t.Name(), v.table.Location, t.Location)
	case !t.Request.Force:
		return "", fault.Config("table %s is at %s, not %s: give that as --location, or add --force to move the table and leave its old objects behind",
			t.Name(), v.table.Location, t.Location)
	}
	if err := t.refuseOtherTable(ctx, v); err != nil {
		return "", err
	}
	if t.change.Extends() && v.definition == nil && !t.Request.Force {
		effect := "write beside them"
		if t.overwrites() {
			effect = "replace those in the loaded partitions"
		}
		return "", fault.Config("%s holds files but no table's definition, so their columns are unknown: choose another --location, or add --force to %s", t.Location, effect)
	}
	return "", nil
}

func (t *openTable) refuseExisting(ctx context.Context, v *view) error {
	what := fmt.Sprintf("table %s exists", t.Name())
	switch {
	case v.table == nil:
		if err := t.refuseIceberg(ctx); err != nil {
			return err
		}
		what = t.Request.Location + " is not empty"
	case v.table.Unwritable != "":
		return fault.Mark(fault.ErrExists, fmt.Errorf("%s, and %s", what, v.table.Unwritable))
	}
	return fault.Mark(fault.ErrExists, fmt.Errorf("%s: choose --if-exists append to add the rows, or ignore to do nothing; overwrite deletes the rows that are there", what))
}

// refuseOtherTable looks for another table at the location itself.
func (t *openTable) refuseOtherTable(ctx context.Context, v *view) error {
	if v.table == nil && !t.takesIcebergLeftovers() {
		if err := t.refuseIceberg(ctx); err != nil {
			return err
		}
	}
	if v.stored == nil || t.isOurs(v.stored) || v.table != nil && !t.removes() {
		return nil
	}
	if t.Registers() {
		other, err := t.Catalog.Table(ctx, v.stored.Database, v.stored.Table)
		if err != nil || other == nil || other.Location != t.Request.Location {
			return err
		}
	}
	return fault.Config("%s holds another table, %s.%s: give that --database and --table, or another --location",
		t.Location, v.stored.Database, v.stored.Table)
}

// takesIcebergLeftovers is true where Iceberg's metadata may be that of a table which was dropped.
func (s *tableSite) takesIcebergLeftovers() bool { return s.Remote() && s.Request.Force }

// refuseIcebergLoad keeps two first loads, one of each format, from both landing. An Iceberg
// load looks for this one's heartbeat in turn. Its lease is read first, since that
// goes only after its metadata has appeared.
func (s *tableSite) refuseIcebergLoad(ctx context.Context) error {
	switch leased, err := s.HoldsIcebergLease(ctx); {
	case err != nil:
		return err
	case leased:
		return fault.Config("a load of an Iceberg table is running at %s, or died there: choose another --location, or run `athenaload recover --table-format iceberg`", s.Location)
	case s.takesIcebergLeftovers():
		return nil
	}
	return s.refuseIceberg(ctx)
}

func (s *tableSite) refuseIceberg(ctx context.Context) error {
	found, err := site.HoldsIceberg(ctx, s.Objects)
	if found {
		return fault.Config("%s holds an Iceberg table: use --table-format iceberg, or another --location", s.Location)
	}
	return err
}
