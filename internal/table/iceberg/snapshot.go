package iceberg

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
)

// writeSnapshot writes the manifests of the load's mode, and adds their snapshot to w.table.
func (st *stage) writeSnapshot(ctx context.Context, w *snapshotWriter) error {
	spec, _ := w.table.Spec(w.table.SpecID)
	fields := activeFields(spec)
	partitions := make([]tuple, len(st.ledger.files))
	for i, file := range st.ledger.files {
		var err error
		if partitions[i], err = tupleOf(fields, st.definition.PartitionKeys, file.Partition); err != nil {
			return err
		}
	}
	old, err := st.manifestsOf(ctx, w.table)
	if err != nil {
		return err
	}
	removes, err := st.replaces(w.table, old, partitions)
	if err != nil {
		return st.conflict(err)
	}
	if st.keys != nil {
		if removes, err = st.keys.supersede(ctx, w, old, st.ledger.files, partitions); err != nil {
			return err
		}
	}
	err = st.ledger.each(ctx, func(i int, file File) error {
		return w.add(ctx, spec, partitions[i], iceberg.EntryContentData, st.definition.Format, file)
	})
	if err != nil {
		return err
	}
	if err := w.carry(ctx, old, removes); err != nil {
		return err
	}
	return w.finish(ctx)
}

// selector picks files of a snapshot. Nil picks none.
type selector func(iceberg.DataFile) bool

// replaces picks the files that the load's mode removes along with these partitions.
func (s *site) replaces(table *metadata.Table, old []iceberg.ManifestFile, partitions []tuple) (selector, error) {
	if s.request.Mode == target.Overwrite {
		return func(iceberg.DataFile) bool { return true }, nil
	}
	if s.request.Mode != target.OverwritePartitions {
		return nil, nil
	}
	spec, _ := table.Spec(table.SpecID)
	whole := len(activeFields(spec)) == 0
	for _, manifest := range old {
		if !whole && int(manifest.PartitionSpecID()) != spec.ID() && manifest.ManifestContent() == iceberg.ManifestContentData {
			return nil, errors.New("it has files of an earlier partitioning, whose rows overwrite-partitions cannot tell apart; rewrite them first with OPTIMIZE")
		}
	}
	replaced := map[partitionID]bool{}
	for _, t := range partitions {
		replaced[identify(spec, t)] = true
	}
	return func(file iceberg.DataFile) bool {
		return whole && len(partitions) > 0 || int(file.SpecID()) == spec.ID() && replaced[identify(spec, file.Partition())]
	}, nil
}

// Replaced counts the data files that the load would take out of the current
// snapshot. They stay in the store for the earlier ones.
func (t *table) Replaced(ctx context.Context, d target.Definition, partitions []target.Partition) (target.Replaced, error) {
	var count target.Replaced
	existing := t.opened.table
	if existing == nil {
		return count, nil
	}
	var tuples []tuple
	if t.request.Mode == target.OverwritePartitions {
		spec, _ := existing.Spec(existing.SpecID)
		for _, p := range partitions {
			values, err := tupleOf(activeFields(spec), d.PartitionKeys, p.Values)
			if err != nil {
				return count, err
			}
			tuples = append(tuples, values)
		}
	}
	old, err := t.manifestsOf(ctx, existing)
	if err != nil {
		return count, err
	}
	removes, err := t.replaces(existing, old, tuples)
	if err != nil {
		return count, t.unwritable(err)
	}
	if removes == nil {
		return count, nil
	}
	seen := map[partitionID]bool{}
	err = t.eachEntry(ctx, old, func(entry iceberg.ManifestEntry) error {
		if file := entry.DataFile(); file.ContentType() == iceberg.EntryContentData && removes(file) {
			count.Files++
			count.Bytes += file.FileSizeBytes()
			if spec, _ := existing.Spec(int(file.SpecID())); !spec.IsUnpartitioned() {
				seen[identify(spec, file.Partition())] = true
			}
		}
		return nil
	})
	count.Partitions = len(seen)
	return count, err
}

// tally counts the files that a snapshot adds, or those it removes.
type tally struct {
	dataFiles, records, bytes      int64
	positionFiles, positionDeletes int64
	equalityFiles, equalityDeletes int64
}

func (t *tally) count(file iceberg.DataFile) {
	t.bytes += file.FileSizeBytes()
	switch file.ContentType() {
	case iceberg.EntryContentData:
		t.dataFiles++
		t.records += file.Count()
	case iceberg.EntryContentPosDeletes:
		t.positionFiles++
		t.positionDeletes += file.Count()
	case iceberg.EntryContentEqDeletes:
		t.equalityFiles++
		t.equalityDeletes += file.Count()
	}
}

// summary describes the snapshot in the terms of Iceberg's specification.
func (w *snapshotWriter) summary() map[string]string {
	summary := map[string]string{"operation": "overwrite"}
	if w.removed == (tally{}) && w.added.positionFiles == 0 {
		summary["operation"] = "append"
	}
	for name, value := range map[string]string{loadIDEntry: w.request.LoadID, labelEntry: w.request.Label} {
		if value != "" {
			summary[name] = value
		}
	}
	parent, a, r := w.table.Current(), w.added, w.removed
	for removal, change := range map[string][2]int64{
		"deleted-data-files":       {a.dataFiles, r.dataFiles},
		"deleted-records":          {a.records, r.records},
		"removed-files-size":       {a.bytes, r.bytes},
		"removed-delete-files":     {a.positionFiles + a.equalityFiles, r.positionFiles + r.equalityFiles},
		"removed-position-deletes": {a.positionDeletes, r.positionDeletes},
		"removed-equality-deletes": {a.equalityDeletes, r.equalityDeletes},
	} {
		_, measure, _ := strings.Cut(removal, "-")
		added, removed := change[0], change[1]
		if added > 0 {
			summary["added-"+measure] = fmt.Sprint(added)
		}
		if removed > 0 {
			summary[removal] = fmt.Sprint(removed)
		}
		before := removed
		if parent != nil && w.request.Mode != target.Overwrite {
			before = iceberg.Properties(parent.Summary).GetInt64("total-"+measure, -1)
		}
		if before >= removed {
			summary["total-"+measure] = fmt.Sprint(before + added - removed)
		}
	}
	return summary
}
