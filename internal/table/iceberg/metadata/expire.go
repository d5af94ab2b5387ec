package metadata

import (
	"encoding/json"
	"math"
	"slices"
	"time"
)

// MayCollect reports whether the table lets its old files be removed. One that shares them with another does not.
func (t *Table) MayCollect() bool { return t.Properties.GetBool("gc.enabled", true) }

// DropsOldVersions reports whether a metadata file is to be deleted once it has left the log.
func (t *Table) DropsOldVersions() bool {
	return t.Properties.GetBool("write.metadata.delete-after-commit.enabled", true)
}

// Expire removes the snapshots that are picked, and returns how many. It keeps those that a ref,
// statistics or the table's own retention settings need. It deletes no file.
func (t *Table) Expire(picked func(Snapshot) bool) int {
	if !t.MayCollect() {
		return 0
	}
	needed := t.neededSnapshots()
	return t.removeSnapshots(func(s Snapshot) bool { return !needed[s.ID] && picked(s) })
}

func (t *Table) neededSnapshots() map[int64]bool {
	// Iceberg's own defaults are left out: only what somebody has set holds a snapshot.
	count := t.Properties.GetInt("history.expire.min-snapshots-to-keep", t.Properties.GetInt("vacuum_min_snapshots_to_keep", 1))
	age := t.Properties.GetInt64("history.expire.max-snapshot-age-ms", 1000*t.Properties.GetInt64("vacuum_max_snapshot_age_seconds", 0))
	if own := t.Refs[mainBranch].MinSnapshots; own != nil {
		count = *own
	}
	if own := t.Refs[mainBranch].MaxSnapshotAge; own != nil {
		age = *own
	}
	needed, byID := map[int64]bool{}, map[int64]Snapshot{}
	now := time.Now().UnixMilli()
	for _, s := range t.Snapshots {
		byID[s.ID], needed[s.ID] = s, age > 0 && now-s.Timestamp < age
	}
	keepNewest := func(id *int64, count int) {
		for n := 0; id != nil && n < min(count, len(byID)); n++ {
			needed[*id], id = true, byID[*id].ParentID
		}
	}
	keepNewest(t.SnapshotID, max(count, 1))
	for name, r := range t.Refs {
		needed[r.SnapshotID] = true
		if r.Type == "branch" && name != mainBranch {
			keepNewest(&r.SnapshotID, math.MaxInt)
		}
	}
	for _, member := range []string{"statistics", "partition-statistics"} {
		var files []struct {
			SnapshotID int64 `json:"snapshot-id"`
		}
		_ = json.Unmarshal(t.read[member], &files) // Most tables have none.
		for _, file := range files {
			needed[file.SnapshotID] = true
		}
	}
	return needed
}

func (t *Table) removeSnapshots(picked func(Snapshot) bool) int {
	removed := map[int64]bool{}
	t.Snapshots = slices.DeleteFunc(t.Snapshots, func(s Snapshot) bool {
		if picked(s) {
			removed[s.ID] = true
		}
		return removed[s.ID]
	})
	// With a gap in the log, travel to a time in it would find the wrong snapshot.
	for i, entry := range slices.Backward(t.SnapshotLog) {
		if removed[entry.SnapshotID] {
			t.SnapshotLog = t.SnapshotLog[i+1:]
			break
		}
	}
	return len(removed)
}

// Tagged returns the snapshot that a ref names, or nil.
func (t *Table) Tagged(name string) *Snapshot {
	if r, ok := t.Refs[name]; ok {
		return t.Snapshot(r.SnapshotID)
	}
	return nil
}

// SetAside adds a snapshot that is no state of the table's rows, under a tag that never ages,
// and removes those that it replaces. It has no parent, takes no sequence number and is not in
// the log. It is dated 1970, so that no search for the newest snapshot finds it.
func (t *Table) SetAside(tag string, id int64, manifestList string, summary map[string]string, replaces func(Snapshot) bool) {
	t.Refs[tag] = ref{SnapshotID: id, Type: "tag", MaxRefAge: new(int64(math.MaxInt64))}
	needed := map[int64]bool{}
	for _, r := range t.Refs {
		needed[r.SnapshotID] = true
	}
	t.removeSnapshots(func(s Snapshot) bool { return replaces(s) && !needed[s.ID] })
	t.Snapshots = slices.Insert(t.Snapshots, 0, Snapshot{ID: id, Timestamp: 1, ManifestList: manifestList, Summary: summary, SchemaID: new(t.SchemaID)})
}

// WasCurrent reports whether the log shows that readers once saw the snapshot.
func (t *Table) WasCurrent(id int64) bool {
	return slices.ContainsFunc(t.SnapshotLog, func(entry snapshotLogEntry) bool { return entry.SnapshotID == id })
}
