package iceberg

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
)

// writeSnapshot writes the manifests of a change, and adds their snapshot to the draft's table.
func (st *stage) writeSnapshot(ctx context.Context, base *metadata.Table, d *draft) error {
	w, change := d.snapshotWriter, d.change
	spec, _ := w.table.Spec(w.table.SpecID)
	fields := activeFields(spec)
	partitions := make([]tuple, len(st.ledger.files))
	for i, file := range st.ledger.files {
		var err error
		if partitions[i], err = tupleOf(fields, st.definition.PartitionKeys, file.Partition); err != nil {
			return err
		}
		if !file.rewritten {
			d.loadedPartitions = append(d.loadedPartitions, partitions[i])
		}
	}
	old, err := st.manifestsOf(ctx, w.table)
	if err != nil {
		return err
	}
	inReplacedScope, err := inScope(change.Remove.Scope, w.table, old, d.loadedPartitions)
	if err != nil {
		return st.conflict(err)
	}
	listed, err := st.listedFiles(ctx, base, d)
	if err != nil {
		return err
	}
	superseded, err := st.writeDeletes(ctx, w, change.Remove.Rows)
	if err != nil {
		return err
	}
	sortedBy, err := sortFields(st.definition)
	if err != nil {
		return err
	}
	sortOrderID := w.table.SortOrderIDOf(sortedBy)
	err = st.ledger.each(ctx, func(i int, file stagedFile) error {
		file.sortOrderID = sortOrderID
		return w.add(ctx, spec, partitions[i], iceberg.EntryContentData, st.definition.Format, file)
	})
	if err != nil {
		return err
	}
	if err := w.carry(ctx, old, anyOf(inReplacedScope, listed, superseded)); err != nil {
		return err
	}
	list, err := w.writeList(ctx, w.table.SnapshotID, w.table.LastSequenceNumber+1)
	if err != nil {
		return err
	}
	summary := w.summary(change)
	// Values that were converted for a new field are a change to the rows.
	if st.onlyRewrites(change) && base != nil && (len(st.ledger.files) == 0 || w.table.LastColumnID == base.LastColumnID) {
		summary["operation"] = "replace"
	}
	if d.replaced != nil {
		text, err := json.Marshal(d.replaced)
		if err != nil {
			return err
		}
		summary[formerEntry] = string(text)
	}
	w.table.Commit(w.id, list, summary)
	return nil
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
func (w *snapshotWriter) summary(change target.Change) map[string]string {
	summary := map[string]string{"operation": "overwrite"}
	if w.removed == (tally{}) && w.added.positionFiles == 0 {
		summary["operation"] = "append"
	}
	for name, value := range map[string]string{loadIDEntry: change.Notes.LoadID, labelEntry: change.Notes.Label, modeEntry: string(change.Notes.Mode)} {
		if value != "" {
			summary[name] = value
		}
	}
	parent, a, r := w.table.Current(), w.added, w.removed
	for removal, counts := range map[string][2]int64{
		"deleted-data-files":       {a.dataFiles, r.dataFiles},
		"deleted-records":          {a.records, r.records},
		"removed-files-size":       {a.bytes, r.bytes},
		"removed-delete-files":     {a.positionFiles + a.equalityFiles, r.positionFiles + r.equalityFiles},
		"removed-position-deletes": {a.positionDeletes, r.positionDeletes},
		"removed-equality-deletes": {a.equalityDeletes, r.equalityDeletes},
	} {
		_, measure, _ := strings.Cut(removal, "-")
		added, removed := counts[0], counts[1]
		if added > 0 {
			summary["added-"+measure] = fmt.Sprint(added)
		}
		if removed > 0 {
			summary[removal] = fmt.Sprint(removed)
		}
		before := removed
		if parent != nil && change.Remove.Scope != target.WholeTable {
			before = iceberg.Properties(parent.Summary).GetInt64("total-"+measure, -1)
		}
		if before >= removed {
			summary["total-"+measure] = fmt.Sprint(before + added - removed)
		}
	}
	return summary
}

// The entries that athenaload adds to a snapshot's summary.
const (
	loadIDEntry = "athenaload.load-id"
	labelEntry  = "athenaload.label"
	// modeEntry is in no snapshot of the first release.
	modeEntry = "athenaload.mode"
	// formerEntry holds, for an overwrite or a reshape, the metadata.Former that undoes it.
	formerEntry = "athenaload.former"
)
