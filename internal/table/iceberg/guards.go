package iceberg

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// A load deletes nothing itself, but an engine's VACUUM and DROP TABLE take all
// that is in the location for the table's. So a table needs one of its own.

func (t *table) guardAtOpen(ctx context.Context, found sighting) (warnings []string, _ error) {
	use := site.Use{
		Claims:      found.newHere || t.change.Remove.Scope != target.Nothing,
		RunsDDL:     found.table == nil && t.Request.Register == target.RegisterAthena,
		Established: !found.newHere,
	}
	if err := t.CheckSurroundings(ctx, use); err != nil {
		return nil, err
	}
	warnings, err := t.CheckNeighbours(ctx, use)
	if err != nil {
		return nil, err
	}
	unsearched, err := t.guardContents(ctx, found, t.change)
	return append(warnings, unsearched...), err
}

// guardAtCommit repeats the guards that another table can have come to break while the load read its input.
func (t *table) guardAtCommit(ctx context.Context, found sighting, change target.Change) error {
	claims := found.newHere || change.Remove.Scope == target.WholeTable
	if _, err := t.CheckNeighbours(ctx, site.Use{Claims: claims, Established: true}); err != nil {
		return err
	}
	_, err := t.guardContents(ctx, found, change)
	return err
}

// guardContents refuses a location that holds another table, and without --force any file in a new one.
func (t *table) guardContents(ctx context.Context, found sighting, change target.Change) (warnings []string, _ error) {
	hasForeignFiles := false
	if found.occupant != "" || !found.newHere && change.Remove.Scope == target.WholeTable {
		for object, err := range t.Data(ctx, "", 0) {
			if err == nil {
				err = t.RefuseInnerTable(object.Key)
			}
			if err != nil {
				return nil, err
			}
			key := object.Key
			hasForeignFiles = hasForeignFiles || !strings.HasPrefix(key, metadataFolder) && !strings.HasPrefix(key, runFolder(runPattern.FindString(key)))
		}
	}
	switch url := t.Objects.URL(found.occupant); {
	case found.occupant == "" && hasForeignFiles:
		// They may be a Hive table's, which has no records to know it by.
	case found.occupant == "":
		return nil, nil
	case isHiveFile(found.occupant):
		return nil, fault.Config("the location holds a Hive table's files, such as %q, and an Iceberg table cannot take them over; choose another --location", url)
	case !t.Request.Force:
		return nil, fault.Config("the location holds files of no Iceberg table that is known here, such as %q; "+
			"choose another --location, or add --force to create the table beside them", url)
	}
	return t.SearchEveryDatabase(ctx)
}

// occupant returns a key at the location that no running load of this table accounts for,
// a Hive table's file if there is one. It refuses a location that another table's load has entered.
//
// Every load, of either format, stores its lease or heartbeat before it looks for the others' when
// it commits, and removes it only once its table shows. So of two first loads, at most one lands.
func (t *table) occupant(ctx context.Context) (string, error) {
	if err := t.refuseHiveRecords(ctx); err != nil {
		return "", err
	}
	running, err := t.ownRuns(ctx)
	if err != nil {
		return "", err
	}
	first := ""
	for object, err := range t.Data(ctx, "", 0) {
		key, run := object.Key, runPattern.FindString(object.Key)
		switch {
		case err != nil:
			return "", err
		case strings.HasPrefix(key, runFolder(run)) || strings.HasPrefix(key, metadataFolder) && slices.Contains(running, run):
		case isHiveFile(key):
			return key, nil
		case first == "":
			first = key
		}
	}
	return first, nil
}

func isHiveFile(key string) bool {
	return !strings.HasPrefix(key, dataFolder) && (path.Ext(key) == ".parquet" || path.Ext(key) == ".orc")
}

// refuseHiveRecords looks for a Hive load's records in the order that it writes them.
// Its log proves no table, since a first load that was cancelled leaves one.
func (t *table) refuseHiveRecords(ctx context.Context) error {
	for _, prefix := range []string{site.HiveHeartbeatFolder, site.HiveDefinitionKey} {
		for _, err := range t.Objects.List(ctx, store.ListOptions{Prefix: prefix, PageSize: 1}) {
			switch {
			case err != nil:
				return err
			case prefix == site.HiveHeartbeatFolder:
				return fault.Config("a load of a Hive table is running at %s; choose another --location, "+
					"or, if that load has died, run athenaload recover --table-format hive there", t.Location)
			}
			return fault.Config("%s holds a Hive table; leave out --table-format iceberg, or choose another --location", t.Location)
		}
	}
	return nil
}

// ownRuns lists the runs that hold a lease, and refuses the location if one loads another table.
func (t *table) ownRuns(ctx context.Context) (own []string, _ error) {
	runs, err := t.leasedRuns(ctx)
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		record, _, err := t.readLease(ctx, run)
		switch {
		case errors.Is(err, store.ErrNotFound):
			continue
		case errors.Is(err, site.ErrDamaged):
		case err != nil:
			return nil, err
		case t.Registers() && t.isLocation(record.Location) && record.Database+"."+record.Table != t.Name():
			return nil, fault.Config("a load of another table, %s.%s, is running at %s; choose another --location, "+
				"or, if that load has died, run athenaload recover for its table", record.Database, record.Table, t.Location)
		}
		own = append(own, run)
	}
	return own, nil
}
