package iceberg

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
)

// selector picks files of a snapshot. Nil picks none.
type selector func(iceberg.DataFile) bool

func anyOf(selectors ...selector) selector {
	selectors = slices.DeleteFunc(selectors, func(s selector) bool { return s == nil })
	if len(selectors) == 0 {
		return nil
	}
	return func(file iceberg.DataFile) bool {
		return slices.ContainsFunc(selectors, func(picks selector) bool { return picks(file) })
	}
}

// inScope picks the files in the scope of a change that adds to these partitions.
func inScope(scope target.Scope, table *metadata.Table, old []iceberg.ManifestFile, partitions []tuple) (selector, error) {
	spec, _ := table.Spec(table.SpecID)
	unpartitioned := len(activeFields(spec)) == 0
	switch {
	case scope == target.WholeTable || scope == target.AddedPartitions && unpartitioned && len(partitions) > 0:
		return func(iceberg.DataFile) bool { return true }, nil
	case scope == target.Nothing || unpartitioned:
		return nil, nil
	}
	for _, manifest := range old {
		if int(manifest.PartitionSpecID()) != spec.ID() && manifest.ManifestContent() == iceberg.ManifestContentData {
			return nil, errors.New("it has files of an earlier partitioning, in which one partition's rows cannot be told from another's; rewrite them first with OPTIMIZE")
		}
	}
	replaced := map[partitionID]bool{}
	for _, t := range partitions {
		replaced[identify(spec, t)] = true
	}
	return func(file iceberg.DataFile) bool { return replaced[partitionOf(table, file)] }, nil
}

func partitionOf(table *metadata.Table, file iceberg.DataFile) partitionID {
	spec, _ := table.Spec(int(file.SpecID()))
	return identify(spec, file.Partition())
}

// removedData counts the data files that leave a snapshot. They stay in the store for the earlier ones.
type removedData struct {
	files      int
	bytes      int64
	partitions map[partitionID]bool
}

func (r *removedData) count(table *metadata.Table, file iceberg.DataFile) {
	if file.ContentType() != iceberg.EntryContentData {
		return
	}
	if r.partitions == nil {
		r.partitions = map[partitionID]bool{}
	}
	r.files++
	r.bytes += file.FileSizeBytes()
	if spec, _ := table.Spec(int(file.SpecID())); !spec.IsUnpartitioned() {
		r.partitions[partitionOf(table, file)] = true
	}
}

func (r *removedData) total() target.Replaced {
	return target.Replaced{Files: r.files, Bytes: r.bytes, Partitions: len(r.partitions)}
}

// Replaced counts the data files that the load would take out of the current snapshot.
func (t *table) Replaced(ctx context.Context, d target.Definition, partitions []target.Partition) (target.Replaced, error) {
	existing, scope := t.opened.table, t.change.Remove.Scope
	if existing == nil || scope == target.Nothing {
		return target.Replaced{}, nil
	}
	var tuples []tuple
	if scope == target.AddedPartitions {
		spec, _ := existing.Spec(existing.SpecID)
		for _, p := range partitions {
			values, err := tupleOf(activeFields(spec), d.PartitionKeys, p.Values)
			if err != nil {
				return target.Replaced{}, err
			}
			tuples = append(tuples, values)
		}
	}
	old, err := t.manifestsOf(ctx, existing)
	if err != nil {
		return target.Replaced{}, err
	}
	removes, err := inScope(scope, existing, old, tuples)
	if err != nil {
		return target.Replaced{}, t.unwritable(err)
	}
	var removed removedData
	err = t.eachEntry(ctx, old, func(entry iceberg.ManifestEntry) error {
		if removes != nil && removes(entry.DataFile()) {
			removed.count(existing, entry.DataFile())
		}
		return nil
	})
	return removed.total(), err
}
