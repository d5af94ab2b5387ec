package hive

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/hive/projection"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
)

// planCatalog fills in the entry's changes to the catalog, and returns the
// projection settings that the table will have. live is nil unless the change is a rewrite.
func (t *openTable) planCatalog(ctx context.Context, v *view, e *entry, places []place, live *listing) (map[string]string, error) {
	keys := e.Definition.PartitionKeys
	if len(keys) == 0 {
		places = nil
	}
	var current map[string]string
	if v.table != nil {
		current = v.table.Properties
	}
	projected := projection.Enabled(current)
	// Projection must cover the partitions that stay, unless it does already.
	covering := t.Request.Projection && !projected

	var others []catalog.Partition
	var err error
	switch {
	case v.table != nil && (t.removes() || covering || e.changesKeysOf(v.table)):
		others, err = t.partitions(ctx, v)
	case v.table == nil && v.occupied && t.change.Extends() && len(keys) > 0 && (t.Registers() || covering):
		places, err = t.adopt(ctx, e, places)
	}
	if err != nil {
		return nil, err
	}
	if !e.changesKeysOf(v.table) {
		written := valuesOf(places)
		others = slices.DeleteFunc(slices.Clone(others), func(p catalog.Partition) bool { return written[identity(p.Values)] })
	}
	if t.Registers() {
		e.Catalog = t.catalogName()
		if err := t.planDrops(ctx, v, e, places, others); err != nil {
			return nil, err
		}
		if err := t.planPartitions(ctx, v, e, places, live); err != nil {
			return nil, err
		}
	}
	if projected || covering {
		// With other keys, or other ways to derive them, the old settings need not fit.
		afresh := t.change.Remove.Scope == target.WholeTable ||
			e.Reshapes && !slices.EqualFunc(v.definition.PartitionKeys, keys, sameKey) && len(live.staying(e)) == 0
		if !covering || afresh {
			others = nil
		}
		if projected && live != nil && !afresh {
			// Rows that stay in their folder stay as visible as they are.
			own := valuesOf(placesOfFiles(e.ownFiles()))
			places = slices.DeleteFunc(slices.Clone(places), func(p place) bool { return live.folders[p.Folder] != nil && !own[identity(p.Values)] })
		}
		if e.Properties, err = t.project(e, current, afresh, slices.Concat(others, t.partitionsAt(places))); err != nil {
			return nil, err
		}
	}
	if v.table != nil {
		e.Before = &formerTable{v.table.Location, v.table.Definition, v.table.PropertiesToRestore(e.Properties)}
	}
	settings := map[string]string{}
	maps.Copy(settings, current)
	maps.Copy(settings, e.Properties)
	maps.DeleteFunc(settings, func(name, _ string) bool { return !isProjectionProperty(name) })
	return settings, nil
}

func (e *entry) changesKeysOf(table *catalog.Table) bool {
	return table != nil && !slices.EqualFunc(table.Definition.PartitionKeys, e.Definition.PartitionKeys, sameColumn)
}

// adopt adds the partitions that the location holds already, for a table that
// was dropped or never registered.
func (t *openTable) adopt(ctx context.Context, e *entry, places []place) ([]place, error) {
	removed, known := e.staleKeys(), map[string]bool{}
	for _, p := range places {
		known[p.Folder] = true
	}
	for object, err := range t.Data(ctx, "", 0) {
		if err != nil {
			return nil, err
		}
		if p, ok := placeOf(e.Definition.PartitionKeys, object.Key); ok && !known[p.Folder] && !removed[object.Key] {
			known[p.Folder] = true
			places = append(places, p)
		}
	}
	return places, nil
}

func (e *entry) staleKeys() map[string]bool {
	keys := make(map[string]bool, len(e.stale))
	for _, object := range e.stale {
		keys[object.Key] = true
	}
	return keys
}

// planDrops finds the partitions that the change leaves without files, among
// the others: those that are registered and that it does not write.
func (t *openTable) planDrops(ctx context.Context, v *view, e *entry, places []place, others []catalog.Partition) error {
	var err error
	switch scope := t.change.Remove.Scope; {
	case e.changesKeysOf(v.table) && len(others) > 0:
		err = t.refuseUnrestorable(ctx, v.table)
	case scope == target.AddedPartitions:
		err = t.refuseOverlap(e.Definition.PartitionKeys, placesOfFiles(e.ownFiles()), slices.Concat(others, t.partitionsAt(places)))
	}
	if err == nil && t.change.Remove.Scope != target.WholeTable && !e.changesKeysOf(v.table) {
		others, err = t.emptied(ctx, e, others)
	}
	for _, p := range others {
		e.dropped = append(e.dropped, stalePartition{p.Values, p.Location})
	}
	return err
}

// refuseUnrestorable guards a change of partition keys, whose roll-back
// registers the old partitions again with the table's format and columns.
func (t *openTable) refuseUnrestorable(ctx context.Context, table *catalog.Table) error {
	for layout, err := range t.Catalog.AllLayouts(ctx, table) {
		if err != nil {
			return err
		}
		if err := checkReadable(layout, table.Definition); err != nil {
			return fault.Config("a failed change of partition keys could not restore partition %q of table %s, as %w: load into a new table and location", layout.Values, t.Name(), err)
		}
	}
	return nil
}

// emptied returns the partitions from which the entry removes the last file.
func (t *openTable) emptied(ctx context.Context, e *entry, partitions []catalog.Partition) ([]catalog.Partition, error) {
	removed, losing := e.staleKeys(), map[string]bool{}
	for key := range removed {
		for folder := range foldersOf(key) {
			losing[folder] = true
		}
	}
	var emptied []catalog.Partition
	var mu sync.Mutex
	err := site.Each(t.Workers, partitions, func(_ int, p catalog.Partition) error {
		folder, inside := t.keyOf(p.Location)
		if !inside || !losing[folder] || slices.ContainsFunc(e.files, func(f stagedFile) bool { return strings.HasPrefix(f.Key, folder) }) {
			return nil
		}
		for object, err := range t.Data(ctx, folder, 0) {
			if err != nil || !removed[object.Key] && !isHidden(strings.TrimPrefix(object.Key, folder)) {
				return err
			}
		}
		mu.Lock()
		defer mu.Unlock()
		emptied = append(emptied, p)
		return nil
	})
	return emptied, err
}

// planPartitions sorts the load's partitions into new and changed. If a nested
// type grows, or the table is reshaped, its other partitions change with it.
func (t *openTable) planPartitions(ctx context.Context, v *view, e *entry, places []place, live *listing) error {
	if v.table == nil || e.changesKeysOf(v.table) || len(e.Definition.PartitionKeys) == 0 {
		e.added = places
		return nil
	}
	existing, err := t.Catalog.Layouts(ctx, v.table, t.partitionsAt(places))
	if err != nil {
		return err
	}
	layouts := make(map[string]catalog.Layout, len(existing))
	for _, layout := range existing {
		layouts[identity(layout.Values)] = layout
	}
	columns, scope := e.Definition.HiveColumns(), t.change.Remove.Scope
	for _, p := range places {
		found, registered := layouts[identity(p.Values)]
		if !registered {
			e.added = append(e.added, p)
			continue
		}
		moved := found.Location != t.Request.Location+p.Folder
		forcedIn := scope == target.AddedPartitions && t.Request.Force && !strings.HasPrefix(found.Location, t.Request.Location)
		if moved && scope != target.WholeTable && !forcedIn {
			return conflict("partition %q of table %s was moved to %s during the load", p.Values, t.Name(), found.Location)
		}
		if !moved && found.Format == e.Definition.Format && sameColumns(found.Columns, columns) {
			continue
		}
		if scope == target.Nothing && live == nil {
			if err := checkReadable(found, e.Definition); err != nil {
				return fault.Config("partition %q of table %s cannot be added to, as %w: convert its files to the table's format and types, and register it again",
					p.Values, t.Name(), err)
			}
		}
		e.updated = append(e.updated, p)
	}
	var outdated []place
	if e.Reshapes {
		outdated = live.outdated(e)
	} else if scope != target.WholeTable && hasOtherTypes(v.table.Definition.HiveColumns(), columns) {
		outdated, err = t.outdatedPartitions(ctx, v.table, e.Definition)
	}
	planned := valuesOf(places)
	for _, p := range e.dropped {
		planned[identity(p.Values)] = true
	}
	e.updated = append(e.updated, slices.DeleteFunc(outdated, func(p place) bool { return planned[identity(p.Values)] })...)
	return err
}

// refuseOverlap keeps the replacing of one partition from touching another's rows.
func (t *openTable) refuseOverlap(keys []partition.Key, places []place, all []catalog.Partition) error {
	folders, spellings := map[string][]string{}, map[string][]string{}
	for _, p := range places {
		folders[t.Request.Location+p.Folder], spellings[canonicalValues(keys, p.Values)] = p.Values, p.Values
	}
	overlap := func(a, b []string) error {
		return fault.Config("partitions %q and %q of table %s overlap, so that one cannot be replaced alone: give each a value and a folder of its own", a, b, t.Name())
	}
	for _, other := range all {
		if len(other.Values) == len(keys) {
			if values, same := spellings[canonicalValues(keys, other.Values)]; same && !slices.Equal(values, other.Values) {
				return overlap(values, other.Values)
			}
		}
		for folder := other.Location; len(folder) >= len(t.Request.Location); folder, _ = splitKey(folder[:len(folder)-1]) {
			if values, within := folders[folder]; within && !slices.Equal(values, other.Values) {
				return overlap(values, other.Values)
			}
		}
	}
	return nil
}

// project returns the changes that let projection find the partitions.
func (t *openTable) project(e *entry, current map[string]string, afresh bool, partitions []catalog.Partition) (map[string]string, error) {
	request := projection.Request{
		Location: t.Request.Location, Keys: e.Definition.PartitionKeys, Current: current,
		Overwrite: afresh, Now: time.Now(),
	}
	for _, p := range partitions {
		if len(p.Values) != len(request.Keys) || p.Location != t.Request.Location+usualFolder(request.Keys, p.Values) {
			return nil, fault.Config("partition %q of table %s is at %s, where partition projection would not look: move it, or do without projection",
				p.Values, t.Name(), p.Location)
		}
		request.Partitions = append(request.Partitions, typedValues(p.Values))
	}
	return projection.Changes(request)
}

// probePermissions tries, on things that are not there, the kinds of change that
// come after the point of no return. A denial then fails the load while that is free.
func (s *tableSite) probePermissions(ctx context.Context, v *view, e *entry) error {
	if s.Remote() && len(e.stale) > 0 {
		if err := s.Objects.Delete(ctx, store.Object{Key: site.RecordsFolder + "_absent"}); err != nil {
			return err
		}
	}
	if v.table == nil {
		return nil
	}
	denial := func(err error) error {
		if awsapi.Denied(err) {
			return err
		}
		return ctx.Err()
	}
	absent := slices.Repeat([]string{"athenaload-" + e.Run}, len(v.table.Definition.PartitionKeys))
	if len(e.updated) > 0 {
		if err := denial(s.Catalog.TryUpdate(ctx, v.table, absent)); err != nil {
			return err
		}
	}
	if len(e.dropped) == 0 {
		return nil
	}
	if e.changesKeysOf(v.table) {
		// A roll-back would have to create the old partitions again.
		if err := denial(s.Catalog.CreatePartitions(ctx, v.table, e.droppedPartitions()[:1])); err != nil {
			return err
		}
	}
	return denial(s.Catalog.DeletePartitions(ctx, v.table, []catalog.Partition{{Values: absent}}))
}

func (e *entry) droppedPartitions() []catalog.Partition {
	partitions := make([]catalog.Partition, len(e.dropped))
	for i, p := range e.dropped {
		partitions[i] = catalog.Partition{Values: p.Values, Location: p.Location}
	}
	return partitions
}
