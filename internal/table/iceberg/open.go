package iceberg

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
)

// hiveRecord is the definition that a Hive load keeps beside its files.
const hiveRecord = ownFolder + "_table.json"

// table is a table opened for one load.
type table struct {
	*site
	opened version
	state  target.State
}

// Open finds the table, and checks that the load may write it.
func (f Format) Open(ctx context.Context, request target.Request) (target.Table, error) {
	t, err := f.open(ctx, request)
	if err != nil {
		return nil, err
	}
	return t, nil
}

func (f Format) open(ctx context.Context, request target.Request) (*table, error) {
	s, err := f.connect(request)
	if err != nil {
		return nil, err
	}
	t := &table{site: s}
	if err := t.checkDatabase(ctx); err != nil {
		return nil, err
	}
	if !request.ReadOnly {
		// What a dead load left is in no one's way, so a failure here stops nothing.
		r := recovery{site: s}
		if err := r.run(ctx); err != nil {
			r.warn("%v", err)
		}
		t.state.Warnings = r.Warnings
	}
	if err := t.find(ctx); err != nil {
		return nil, err
	}
	if t.state.Skip != "" {
		return t, nil
	}
	if existing := t.opened.table; existing != nil && request.Mode == target.OverwritePartitions {
		old, err := t.manifestsOf(ctx, existing)
		if err != nil {
			return nil, err
		}
		if _, err := t.replaces(existing, old, nil); err != nil {
			return nil, t.unwritable(err)
		}
	}
	return t, t.checkSurroundings(ctx)
}

// State returns what Open found.
func (t *table) State() target.State { return t.state }

func (t *table) checkDatabase(ctx context.Context) error {
	if t.request.Register == target.RegisterNone {
		return nil
	}
	glue := catalog.New(t.request.Client)
	if t.request.CreateDatabase && !t.request.ReadOnly {
		return glue.CreateDatabase(ctx, t.request.Database)
	}
	err := glue.CheckDatabase(ctx, t.request.Database)
	if t.request.CreateDatabase && errors.Is(err, athena.ErrNotFound) {
		return nil
	}
	return err
}

// find reads the table, or else sees that its location is free. A file that
// is in the way may be a racing load's, so it counts only when found twice.
func (t *table) find(ctx context.Context) (err error) {
	for previous := ""; ; {
		if t.opened, err = t.current(ctx); err != nil {
			return err
		}
		if t.opened.table != nil {
			break
		}
		occupant, err := t.occupant(ctx)
		if err != nil || occupant == "" {
			return err
		}
		if occupant == previous {
			return t.refuseOccupant(occupant)
		}
		previous = occupant
	}
	if t.state.Skip, err = t.admit(t.opened.table); err != nil {
		return err
	}
	definition, err := definitionOf(t.opened.table)
	switch {
	case err == nil:
		t.state.Definition = &definition
	case t.state.Skip == "":
		return t.unwritable(err)
	}
	if t.state.Skip != "" || t.isLocation(t.opened.table.Location) {
		return nil
	}
	occupant, err := t.occupant(ctx)
	if err != nil || occupant == "" {
		return err
	}
	return t.refuseOccupant(occupant)
}

// admit applies the load's id and mode to the table, when it is opened and again for each commit.
func (s *site) admit(table *metadata.Table) (target.Skip, error) {
	if table == nil {
		return "", nil
	}
	mode, id := s.request.Mode, s.request.LoadID
	owner := table.Properties.Get(ownerProperty, s.name())
	switch {
	case s.request.Register == target.RegisterNone && owner != s.name() && (mode == target.Overwrite || mode.Extends()):
		return "", fault.Config("%s holds another table, %q; give that --database and --table, or another --location", s.request.Location, owner)
	case id != "" && slices.ContainsFunc(table.History(), func(s metadata.Snapshot) bool { return s.Summary[loadIDEntry] == id }):
		return target.AlreadyLoaded, nil
	case mode == target.Ignore:
		return target.Ignored, nil
	case mode != target.Overwrite && !mode.Extends():
		return "", fault.Mark(fault.ErrExists, fmt.Errorf("table %s exists; --if-exists says what to do with it", s.name()))
	case !s.isLocation(table.Location) && (mode != target.Overwrite || !s.request.Force):
		return "", fault.Config("table %s is at %s, not %s; give that as --location, or move it with --if-exists overwrite --force",
			s.name(), table.Location, s.request.Location)
	}
	return "", nil
}

// occupant returns a key at the location that no running load accounts for, a Hive table's if there is one.
func (t *table) occupant(ctx context.Context) (string, error) {
	running, err := t.leases(ctx)
	if err != nil {
		return "", err
	}
	first := ""
	for object, err := range t.objects.List(ctx, store.ListOptions{}) {
		key, load := object.Key, loadPattern.FindString(object.Key)
		switch {
		case err != nil:
			return "", err
		case key == hiveRecord && t.request.Register == target.RegisterNone:
			return key, nil
		case key == "" || strings.HasPrefix(key, ownFolder) || strings.HasSuffix(key, "/") || strings.HasSuffix(key, "_$folder$"):
		case strings.HasPrefix(key, dataFolder+load+"/") || strings.HasPrefix(key, metadataFolder) && slices.Contains(running, load):
		case isHiveFile(key):
			return key, nil
		case first == "":
			first = key
		}
	}
	return first, nil
}

func isHiveFile(key string) bool {
	return key == hiveRecord || !strings.HasPrefix(key, dataFolder) && (path.Ext(key) == ".parquet" || path.Ext(key) == ".orc")
}

func (t *table) refuseOccupant(key string) error {
	mode, url := t.request.Mode, t.objects.URL(key)
	switch {
	case key == hiveRecord:
		return t.unwritable(errors.New(hiveTable))
	case mode == target.Ignore:
		t.state.Skip = target.Ignored
		return nil
	case mode != target.Overwrite && !mode.Extends():
		return fault.Mark(fault.ErrExists, fmt.Errorf("the location is not empty: it holds %q; choose another --location", url))
	case isHiveFile(key):
		return fault.Config("the location holds a Hive table's files, such as %q, and an Iceberg table cannot take them over; choose another --location", url)
	case !t.request.Force:
		return fault.Config("the location holds files of no Iceberg table that is known here, such as %q; "+
			"choose another --location, or add --force to create the table beside them", url)
	}
	return nil
}

// checkSurroundings guards a load that creates or overwrites the table. It deletes
// nothing itself, but VACUUM and DROP TABLE take the whole location for the table's.
func (t *table) checkSurroundings(ctx context.Context) error {
	creates, overwrites := t.opened.table == nil, t.request.Mode == target.Overwrite
	if !creates && !overwrites {
		return nil
	}
	location := t.request.Location
	if strings.Count(strings.TrimPrefix(filepath.ToSlash(location), "s3://"), "/") == 1 {
		return fault.Config("an Iceberg table cannot have all of %s to itself; give --location a folder in it", location)
	}
	protected := t.request.Protected
	if creates && t.request.Register == target.RegisterAthena {
		results, err := t.request.Client.ResultLocation(ctx)
		if err != nil {
			return err
		}
		protected = append(slices.Clip(protected), results)
	}
	for _, url := range append(slices.Clip(protected), t.request.Connection.QueryResults) {
		if overwrites && url != "" && strings.HasPrefix(url+location[len(location)-1:], location) {
			return fault.Config("the location %s holds %q, which is an input, the rejects or query results; keep them apart from a table that is overwritten", location, url)
		}
	}
	if t.request.Register == target.RegisterNone || !overwrites && !t.request.Force {
		return nil
	}
	neighbours, err := catalog.New(t.request.Client).Neighbours(ctx, t.request.Database, t.request.Table, location)
	for _, other := range neighbours {
		if other.Inside {
			return fault.Config("the location %s holds the table %s.%s; choose another --location", location, t.request.Database, other.Name)
		}
	}
	return err
}
