package iceberg

import (
	"context"
	"errors"
	"fmt"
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

// listedFiles picks exactly these data files, with the delete files that refer only to them.
// It is a conflict if one is no longer live. So it is if one has lost rows since that
// sequence number, because the files that take its place would bring those rows back.
func (t *table) listedFiles(ctx context.Context, now *metadata.Table, old []iceberg.ManifestFile, urls []string, since int64) (selector, error) {
	if len(urls) == 0 {
		return nil, nil
	}
	listed := map[string]bool{}
	for _, url := range urls {
		listed[plainURL(url)] = true
	}
	picked, partitions := map[string]bool{}, map[partitionID]bool{}
	var deletes []iceberg.ManifestEntry
	err := t.eachEntry(ctx, old, func(entry iceberg.ManifestEntry) error {
		file := entry.DataFile()
		if file.ContentType() != iceberg.EntryContentData {
			deletes = append(deletes, entry)
		} else if url := plainURL(file.FilePath()); listed[url] {
			picked[url], partitions[partitionOf(now, file)] = true, true
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, url := range urls {
		if !picked[plainURL(url)] {
			return nil, t.conflict(fmt.Errorf("it no longer holds %s", url))
		}
	}
	for _, entry := range deletes {
		file := entry.DataFile()
		// A delete file applies to its own partition, or without one perhaps to all.
		if spec, _ := now.Spec(int(file.SpecID())); !spec.IsUnpartitioned() && !partitions[partitionOf(now, file)] {
			continue
		}
		toListed, toOthers, err := t.refersTo(ctx, file, listed)
		switch {
		case err != nil:
			return nil, err
		case toListed && entry.SequenceNum() > since:
			return nil, t.conflict(errors.New("rows have been deleted from the files that were to be replaced"))
		case toListed && !toOthers:
			picked[plainURL(file.FilePath())] = true
		}
	}
	return func(file iceberg.DataFile) bool { return picked[plainURL(file.FilePath())] }, nil
}

// refersTo reports whether a delete file may remove rows of the listed data files, and of others.
func (s *icebergSite) refersTo(ctx context.Context, deletes iceberg.DataFile, listed map[string]bool) (toListed, toOthers bool, err error) {
	note := func(url []byte, _ int64) error {
		isListed := listed[plainURL(string(url))]
		toListed, toOthers = toListed || isListed, toOthers || !isListed
		return nil
	}
	switch sole := soleTarget(deletes); {
	case sole != "":
		err = note([]byte(sole), 0)
	case deletes.ContentType() == iceberg.EntryContentPosDeletes && deletes.FileFormat() == iceberg.ParquetFile:
		err = s.readDeletes(ctx, deletes.FilePath(), note)
	default:
		return true, true, nil
	}
	return toListed, toOthers, err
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
