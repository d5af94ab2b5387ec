package iceberg

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/writers"
)

// The anchor is a snapshot outside every branch that lists the journal's segments
// as if they were data files, so that no engine takes them for orphans.
const (
	anchorTag = "athenaload_journal"
	// anchorEntry marks its summary, and holds a digest of the segments' URLs.
	anchorEntry = "athenaload.journal-files"
)

func isAnchor(s metadata.Snapshot) bool { return s.Summary[anchorEntry] != "" }

// anchor gives the table a new anchor, unless it has one for these segments or needs none.
//
// A table whose snapshots have expired needs one even without segments. With a single ref, Iceberg's Java
// library takes a snapshot behind a gap in the ancestry for rolled back, and its expiry deletes the files that it added.
func (w *snapshotWriter) anchor(ctx context.Context, segments []string, mayHaveGap bool) error {
	digest := fmt.Sprintf("%.8x", sha256.Sum256([]byte(w.table.Location+strings.Join(segments, "\n"))))
	old := w.table.Tagged(anchorTag)
	if old != nil && old.Summary[anchorEntry] == digest || old == nil && len(segments) == 0 && !mayHaveGap {
		return nil
	}
	side := newSnapshotWriter(w.icebergSite, w.table, w.attempt+"-journal")
	defer func() { w.written = append(w.written, side.written...) }()
	spec, _ := w.table.Spec(w.table.SpecID)
	nulls := tuple{}
	for _, f := range spec.Fields() {
		nulls[f.FieldID] = nil
	}
	for _, key := range segments {
		if err := side.add(ctx, spec, nulls, iceberg.EntryContentData, writers.Parquet, stagedFile{Key: key, Stats: datafile.Stats{Bytes: 1}}); err != nil {
			return err
		}
	}
	list, err := side.writeList(ctx, nil, 0)
	w.table.SetAside(anchorTag, side.id, list, map[string]string{"operation": "append", anchorEntry: digest}, isAnchor)
	return err
}

// anchorsAndHeirs returns the ids of the anchors, and of the snapshots that engines have built on one.
func anchorsAndHeirs(table *metadata.Table) map[int64]bool {
	ids := map[int64]bool{}
	for _, s := range slices.Backward(newestFirst(table.Snapshots)) {
		if isAnchor(s) || s.ParentID != nil && ids[*s.ParentID] {
			ids[s.ID] = true
		}
	}
	return ids
}

// checkNotAtAnchor refuses a table that an engine has rolled back to an anchor. A commit on top of
// that would keep the segments as data files, or remove them and so let an engine's expiry delete them.
func (s *icebergSite) checkNotAtAnchor(table *metadata.Table) error {
	if table == nil || table.SnapshotID == nil {
		return nil
	}
	spoilt := anchorsAndHeirs(table)
	if !spoilt[*table.SnapshotID] {
		return nil
	}
	problem := fmt.Sprintf("table %s was rolled back to the snapshot of its tag %s, which lists athenaload's own files and is no state of its rows", s.Name(), anchorTag)
	if !isAnchor(*table.Current()) {
		problem += ", and what has been written since must be written again"
	}
	// The log has the snapshot that was current before, unless an expiry has cut it short.
	candidates := newestFirst(table.Snapshots)
	for _, entry := range table.SnapshotLog {
		if logged := table.Snapshot(entry.SnapshotID); logged != nil {
			candidates = slices.Insert(candidates, 0, *logged)
		}
	}
	i := slices.IndexFunc(candidates, func(s metadata.Snapshot) bool { return !spoilt[s.ID] })
	if i < 0 {
		return fault.Config("%s; every other snapshot has expired, so load the inputs into a new table", problem)
	}
	return fault.Config("%s; before any snapshot expires, make %d current again: in Trino, CALL system.rollback_to_snapshot('%s', '%s', %[2]d), and in Spark, set_current_snapshot",
		problem, candidates[i].ID, s.Request.Database, s.Request.Table)
}
