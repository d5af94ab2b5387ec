package metadata

import (
	"errors"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
)

// Former is what it takes to give a table back the definition that a commit replaced.
type Former struct {
	// Location is set only if the commit moved the table.
	Location    string `json:"location,omitempty"`
	SchemaID    int    `json:"schema"`
	SpecID      int    `json:"spec"`
	SortOrderID int    `json:"sort_order"`
	// Specs and Properties hold only those that changed. A property that was not set is nil.
	Specs      []iceberg.PartitionSpec `json:"specs,omitempty"`
	Properties map[string]*string      `json:"properties,omitempty"`
}

// FormerOf describes t as the predecessor of next.
func (t *Table) FormerOf(next *Table) Former {
	former := Former{SchemaID: t.SchemaID, SpecID: t.SpecID, SortOrderID: t.SortOrderID, Properties: map[string]*string{}}
	if t.Location != next.Location {
		former.Location = t.Location
	}
	for _, spec := range t.Specs {
		if now, _ := next.Spec(spec.ID()); !now.Equals(spec) {
			former.Specs = append(former.Specs, spec)
		}
	}
	for name, value := range next.Properties {
		switch old, wasSet := t.Properties[name]; {
		case !wasSet:
			former.Properties[name] = nil
		case old != value:
			former.Properties[name] = &old
		}
	}
	return former
}

// Restore gives the table a former definition. Ids that were given out since stay taken.
func (t *Table) Restore(former Former) error {
	if former.Location != "" {
		return errors.New("it moved the table from " + former.Location)
	}
	t.SchemaID, t.SpecID, t.SortOrderID = former.SchemaID, former.SpecID, former.SortOrderID
	if _, ok := t.Spec(t.SpecID); !ok || t.Schema() == nil {
		return errors.New("the table's definition from before it has expired")
	}
	for _, spec := range former.Specs {
		if i := slices.IndexFunc(t.Specs, func(now iceberg.PartitionSpec) bool { return now.ID() == spec.ID() }); i >= 0 {
			t.Specs[i] = spec
		}
	}
	for name, value := range former.Properties {
		delete(t.Properties, name)
		if value != nil {
			t.Properties[name] = *value
		}
	}
	if err := t.TrimSpecs(); err != nil {
		return err
	}
	t.NamePartitions(nil)
	return nil
}

// RetypedSince returns the name of a field whose id is no longer the one that it had in a snapshot, or "".
func (t *Table) RetypedSince(snapshot *Snapshot) string {
	for _, s := range t.Schemas {
		if snapshot.SchemaID == nil || s.ID != *snapshot.SchemaID {
			continue
		}
		names, _ := iceberg.IndexNameByID(s)
		for _, id := range slices.Sorted(maps.Keys(names)) {
			_, stays := t.Schema().FindFieldByID(id)
			if _, named := t.Schema().FindFieldByName(names[id]); named && !stays {
				return names[id]
			}
		}
	}
	return ""
}
