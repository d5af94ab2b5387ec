package metadata

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
)

// Next returns a copy of t to change, which records file as its predecessor.
func (t *Table) Next(file string) *Table {
	next := *t
	next.Schemas, next.Specs = slices.Clone(t.Schemas), slices.Clone(t.Specs)
	next.Snapshots, next.SnapshotLog = slices.Clone(t.Snapshots), slices.Clone(t.SnapshotLog)
	next.SortOrders = slices.Clone(t.SortOrders)
	next.Properties, next.Refs = iceberg.Properties{}, map[string]ref{}
	maps.Copy(next.Properties, t.Properties)
	maps.Copy(next.Refs, t.Refs)

	log := append(slices.Clone(t.MetadataLog), metadataLogEntry{file, t.LastUpdated})
	kept := max(t.Properties.GetInt("write.metadata.previous-versions-max", t.Properties.GetInt("vacuum_max_metadata_files_to_keep", 100)), 1)
	next.MetadataLog = log[max(len(log)-kept, 0):]
	return &next
}

// UseSchema makes a schema of these fields current. Identifier fields that remain stay so.
func (t *Table) UseSchema(fields []iceberg.NestedField) {
	var identifiers []int
	if current := t.Schema(); current != nil {
		next := iceberg.NewSchema(0, fields...)
		for _, id := range current.IdentifierFieldIDs {
			if field, ok := next.FindFieldByID(id); ok && field.Required {
				identifiers = append(identifiers, id)
			}
		}
	}
	wanted := iceberg.NewSchemaWithIdentifiers(0, identifiers, fields...)
	if current := t.Schema(); current != nil && current.Equals(wanted) {
		return
	}
	for _, s := range t.Schemas {
		wanted.ID = max(wanted.ID, s.ID+1)
	}
	t.Schemas, t.SchemaID = append(t.Schemas, wanted), wanted.ID
	t.LastColumnID = max(t.LastColumnID, wanted.HighestFieldID())
}

// UseSpec makes a spec of these fields the default, and gives them their ids.
func (t *Table) UseSpec(fields []iceberg.PartitionField) {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].FieldID = t.partitionFieldID(fields[i])
	}
	id := 0
	for _, spec := range t.Specs {
		if slices.EqualFunc(SpecFields(spec), fields, func(a, b iceberg.PartitionField) bool { return a.FieldID == b.FieldID }) {
			t.SpecID = spec.ID()
			return
		}
		id = max(id, spec.ID()+1)
	}
	t.Specs, t.SpecID = append(t.Specs, iceberg.NewPartitionSpecID(id, fields...)), id
}

// partitionFieldID reuses the id of an earlier spec's equal field, as the format requires.
func (t *Table) partitionFieldID(field iceberg.PartitionField) int {
	for _, spec := range t.Specs {
		for _, old := range spec.Fields() {
			if SameTransform(old, field) {
				return old.FieldID
			}
		}
	}
	t.LastPartitionID++
	return t.LastPartitionID
}

// SameTransform reports whether two partition fields derive the same value.
func SameTransform(a, b iceberg.PartitionField) bool {
	return a.SourceID() == b.SourceID() && a.Transform.Equals(b.Transform)
}

// SpecFields returns a copy of a spec's fields.
func SpecFields(spec iceberg.PartitionSpec) []iceberg.PartitionField {
	var fields []iceberg.PartitionField
	for _, f := range spec.Fields() {
		fields = append(fields, iceberg.PartitionField{SourceIDs: f.SourceIDs, FieldID: f.FieldID, Name: f.Name, Transform: f.Transform})
	}
	return fields
}

// NamePartitions gives each partition field its name in wanted, or else the one
// it has, and then renames those that clash. Engines cannot open a table in which
// a field of any spec, old ones too, has the name of a column that it is not.
// Manifests refer to fields by id, so a name may change.
func (t *Table) NamePartitions(wanted map[int]string) {
	current := t.Schema()
	names, taken := map[int]string{}, map[string]bool{}
	choose := func(f iceberg.PartitionField) {
		if _, done := names[f.FieldID]; done {
			return
		}
		name, ok := wanted[f.FieldID]
		if !ok {
			name = f.Name
		}
		_, identity := f.Transform.(iceberg.IdentityTransform)
		_, void := f.Transform.(iceberg.VoidTransform)
		for {
			column, exists := current.FindFieldByName(name)
			if !taken[name] && (!exists || (identity || void) && column.ID == f.SourceID()) {
				break
			}
			name += "_part"
		}
		names[f.FieldID], taken[name] = name, true
	}
	first, _ := t.Spec(t.SpecID)
	for _, f := range first.Fields() {
		choose(f)
	}
	for i, spec := range t.Specs {
		fields := SpecFields(spec)
		for j, f := range fields {
			choose(f)
			fields[j].Name = names[f.FieldID]
		}
		t.Specs[i] = iceberg.NewPartitionSpecID(spec.ID(), fields...)
	}
}

// Commit makes a snapshot the next on the main branch, under the current schema.
func (t *Table) Commit(id int64, manifestList string, summary map[string]string) {
	// Time travel needs times in order, even if the last writer's clock was ahead.
	t.LastUpdated = max(time.Now().UnixMilli(), t.LastUpdated+1)
	t.LastSequenceNumber++
	t.Snapshots = append(t.Snapshots, Snapshot{
		ID: id, ParentID: t.SnapshotID, SequenceNumber: t.LastSequenceNumber, Timestamp: t.LastUpdated,
		ManifestList: manifestList, Summary: summary, SchemaID: new(t.SchemaID),
	})
	t.SnapshotID = &id
	t.SnapshotLog = append(t.SnapshotLog, snapshotLogEntry{id, t.LastUpdated})
	main := t.Refs[mainBranch]
	main.SnapshotID, main.Type = id, "branch"
	t.Refs[mainBranch] = main
}

// Succeed returns t, the first version of a table, as the successor of an empty
// table that an engine made for it, whose identity and properties it takes over.
func (t *Table) Succeed(empty *Table, file string) *Table {
	next, previous := *t, empty.Next(file)
	next.UUID, next.MetadataLog, next.Properties = previous.UUID, previous.MetadataLog, previous.Properties
	maps.Copy(next.Properties, t.Properties)
	next.LastUpdated = max(t.LastUpdated, empty.LastUpdated+1)
	return &next
}

// TrimSpecs cuts each older spec short at its first field whose column the
// current schema lacks. Engines bind every spec to the current schema, and would
// fail on the whole table. What remains still describes the old manifests, whose
// summaries go by position, so their snapshots stay readable and only prune less.
func (t *Table) TrimSpecs() error {
	current := t.Schema()
	for i, spec := range t.Specs {
		fields := SpecFields(spec)
		lost := slices.IndexFunc(fields, func(f iceberg.PartitionField) bool {
			_, ok := current.FindFieldByID(f.SourceID())
			return !ok
		})
		if lost < 0 {
			continue
		}
		// An equality delete would reach beyond its partition.
		if slices.ContainsFunc(t.Snapshots, func(s Snapshot) bool { return iceberg.Properties(s.Summary).GetInt64("total-equality-deletes", 0) > 0 }) {
			return fmt.Errorf("snapshots with equality deletes are partitioned by %q, so its column must stay until they expire", fields[lost].Name)
		}
		t.Specs[i] = iceberg.NewPartitionSpecID(spec.ID(), fields[:lost]...)
	}
	return nil
}
