package hive

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/hive/projection"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
)

// planCatalog fills in the entry's changes to the catalog, and returns the
// projection settings that the table will have.
func (t *Table) planCatalog(ctx context.Context, v *view, e *entry, places []place, outcome *target.Outcome) (map[string]string, error) {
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
	covering := t.request.Projection && !projected

	var others []catalog.Partition
	var err error
	switch {
	case v.table != nil && len(v.table.Definition.PartitionKeys) > 0 && (t.removesData() || covering):
		others, err = t.catalog.Partitions(ctx, v.table)
	case v.table == nil && v.occupied && e.Mode.Extends() && len(keys) > 0 && (t.registers() || covering):
		places, err = t.adopt(ctx, keys, places)
	}
	if err != nil {
		return nil, err
	}
	if !e.changesKeysOf(v.table) {
		written := make(map[string]struct{}, len(places))
		for _, p := range places {
			written[identity(p.Values)] = struct{}{}
		}
		others = slices.DeleteFunc(others, func(p catalog.Partition) bool {
			_, ours := written[identity(p.Values)]
			return ours
		})
	}
	if t.registers() {
		e.Catalog = t.catalogName()
		if err := t.planPartitions(ctx, v, e, places, others); err != nil {
			return nil, err
		}
	}
	if projected || covering {
		if !covering || e.Mode == target.Overwrite {
			others = nil
		}
		if e.Properties, err = t.project(e, current, slices.Concat(others, t.partitionsAt(places))); err != nil {
			return nil, err
		}
	}
	if v.table != nil {
		e.Before = &formerTable{Location: v.table.Location, Definition: v.table.Definition, Properties: map[string]string{}}
		for _, name := range slices.AppendSeq([]string{"comment", "classification", "parquet.compression", "orc.compress"}, maps.Keys(e.Properties)) {
			e.Before.Properties[name] = current[name]
		}
		if v.table.Location != t.request.Location {
			outcome.Warnings = append(outcome.Warnings, fmt.Sprintf("the table moved, and its old objects are still in %s", v.table.Location))
		}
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
func (t *Table) adopt(ctx context.Context, keys []partition.Key, places []place) ([]place, error) {
	known := map[string]bool{}
	for _, p := range places {
		known[p.Folder] = true
	}
	for object, err := range t.data(ctx, "", 0) {
		if err != nil {
			return nil, err
		}
		if p, ok := placeOf(keys, object.Key); ok && !known[p.Folder] {
			known[p.Folder] = true
			places = append(places, p)
		}
	}
	return places, nil
}

// planPartitions sorts the load's partitions into new and changed. others are
// the registered ones that it does not write, if it removes data.
func (t *Table) planPartitions(ctx context.Context, v *view, e *entry, places []place, others []catalog.Partition) error {
	rekeyed := e.changesKeysOf(v.table)
	if e.Mode == target.Overwrite {
		for _, p := range others {
			if rekeyed && p.Format != v.table.Definition.Format {
				return fault.Config("partition %q of table %s has a format of its own, which a failed change of partition keys could not restore: drop it first", p.Values, t.name())
			}
			e.dropped = append(e.dropped, stalePartition{p.Values, p.Location})
		}
	} else if e.Mode == target.OverwritePartitions {
		if err := t.refuseOverlap(e.Definition.PartitionKeys, places, others); err != nil {
			return err
		}
	}
	if v.table == nil || rekeyed || len(places) == 0 {
		e.added = places
		return nil
	}
	existing, err := t.catalog.Layouts(ctx, v.table, t.partitionsAt(places))
	if err != nil {
		return err
	}
	layouts := make(map[string]catalog.Layout, len(existing))
	for _, layout := range existing {
		layouts[identity(layout.Values)] = layout
	}
	columns := e.Definition.HiveColumns()
	for _, p := range places {
		found, registered := layouts[identity(p.Values)]
		if !registered {
			e.added = append(e.added, p)
			continue
		}
		moved := found.Location != t.request.Location+p.Folder
		if moved && e.Mode != target.Overwrite && (e.Mode == target.Append || !t.request.Force || strings.HasPrefix(found.Location, t.request.Location)) {
			return conflict("partition %q of table %s was moved to %s during the load", p.Values, t.name(), found.Location)
		}
		if !moved && found.Format == e.Definition.Format && len(found.Columns) == len(columns) && leads("", found.Columns, columns) == nil {
			continue
		}
		if e.Mode == target.Append {
			if err := admits(found, e.Definition); err != nil {
				return fault.Config("partition %q of table %s cannot be added to, as %w: replace it with --if-exists overwrite-partitions", p.Values, t.name(), err)
			}
		}
		e.updated = append(e.updated, p)
	}
	return nil
}

// admits checks that a partition's old files stay readable under the table's definition.
func admits(l catalog.Layout, definition target.Definition) error {
	if l.Format != definition.Format {
		return fmt.Errorf("its format is not the table's, %s", definition.Format)
	}
	columns := definition.HiveColumns()
	if _, err := mergeFields("", columns, l.Columns); err != nil {
		return fmt.Errorf("its types differ from the table's: %w", err)
	}
	if l.ByPosition {
		return leads("", l.Columns, columns)
	}
	return nil
}

// refuseOverlap keeps the replacing of one partition from touching another's rows.
func (t *Table) refuseOverlap(keys []partition.Key, places []place, others []catalog.Partition) error {
	folders, meanings := map[string][]string{}, map[string][]string{}
	for _, p := range places {
		folders[t.request.Location+p.Folder], meanings[meaning(keys, p.Values)] = p.Values, p.Values
	}
	overlap := func(a, b []string) error {
		return fault.Config("partitions %q and %q of table %s overlap, so that one cannot be replaced alone: use --if-exists overwrite", a, b, t.name())
	}
	for _, other := range slices.Concat(others, t.partitionsAt(places)) {
		if len(other.Values) == len(keys) {
			if values, same := meanings[meaning(keys, other.Values)]; same && !slices.Equal(values, other.Values) {
				return overlap(values, other.Values)
			}
		}
		for folder := other.Location; len(folder) >= len(t.request.Location); folder, _ = splitKey(folder[:len(folder)-1]) {
			if values, within := folders[folder]; within && !slices.Equal(values, other.Values) {
				return overlap(values, other.Values)
			}
		}
	}
	return nil
}

// project returns the changes that let projection find the partitions.
func (t *Table) project(e *entry, current map[string]string, partitions []catalog.Partition) (map[string]string, error) {
	request := projection.Request{
		Location: t.request.Location, Keys: e.Definition.PartitionKeys, Current: current,
		Overwrite: e.Mode == target.Overwrite, Now: time.Now(),
	}
	for _, p := range partitions {
		if len(p.Values) != len(request.Keys) || p.Location != t.request.Location+usualFolder(request.Keys, p.Values) {
			return nil, fault.Config("partition %q of table %s is at %s, where partition projection would not look: move it, or do without projection",
				p.Values, t.name(), p.Location)
		}
		request.Partitions = append(request.Partitions, typedValues(p.Values))
	}
	return projection.Changes(request)
}

// probePermissions tries, on things that are not there, the kinds of change that
// come after the point of no return. A denial then fails the load while that is free.
func (t *Table) probePermissions(ctx context.Context, v *view, e *entry) error {
	if t.remote && len(e.stale) > 0 {
		if err := t.objects.Delete(ctx, store.Object{Key: ownFolder + "_absent"}); err != nil {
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
		if err := denial(t.catalog.TryUpdate(ctx, v.table, absent)); err != nil {
			return err
		}
	}
	if len(e.dropped) == 0 {
		return nil
	}
	if e.changesKeysOf(v.table) {
		// A roll-back would have to create the old partitions again.
		if err := denial(t.catalog.CreatePartitions(ctx, v.table, e.droppedPartitions()[:1])); err != nil {
			return err
		}
	}
	return denial(t.catalog.DeletePartitions(ctx, v.table, []catalog.Partition{{Values: absent}}))
}

func (e *entry) droppedPartitions() []catalog.Partition {
	partitions := make([]catalog.Partition, len(e.dropped))
	for i, p := range e.dropped {
		partitions[i] = catalog.Partition{Values: p.Values, Location: p.Location}
	}
	return partitions
}
