package metadata

import (
	"encoding/json"
	"maps"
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
	for _, member := range statisticsMembers {
		for _, file := range t.statistics(member) {
			needed[file.SnapshotID] = true
		}
	}
	return t.removeSnapshots(func(s Snapshot) bool { return !needed[s.ID] && picked(s) })
}

// ExpireBefore is Expire for the snapshots from before a time, whose statistics go with them.
func (t *Table) ExpireBefore(limit time.Time) int {
	if limit.IsZero() || !t.MayCollect() {
		return 0
	}
	needed := t.neededSnapshots()
	count := t.removeSnapshots(func(s Snapshot) bool { return !needed[s.ID] && time.UnixMilli(s.Timestamp).Before(limit) })
	t.read = maps.Clone(t.read)
	for _, member := range statisticsMembers {
		files, kept := t.statistics(member), []json.RawMessage{}
		for _, file := range files {
			if t.Snapshot(file.SnapshotID) != nil {
				kept = append(kept, file.read)
			}
		}
		if len(kept) < len(files) {
			t.read[member], _ = json.Marshal(kept) // They have just been parsed.
		}
	}
	return count
}

var statisticsMembers = []string{"statistics", "partition-statistics"}

type statisticsFile struct {
	SnapshotID int64  `json:"snapshot-id"`
	URL        string `json:"statistics-path"`

	read json.RawMessage
}

func (t *Table) statistics(member string) (files []statisticsFile) {
	var texts []json.RawMessage
	_ = json.Unmarshal(t.read[member], &texts) // Most tables have none.
	for _, text := range texts {
		file := statisticsFile{read: text}
		_ = json.Unmarshal(text, &file) // One that is not understood names no snapshot and no file.
		files = append(files, file)
	}
	return files
}

// StatisticsFiles returns the URLs of the statistics that engines keep of snapshots.
func (t *Table) StatisticsFiles() (urls []string) {
	for _, member := range statisticsMembers {
		for _, file := range t.statistics(member) {
			urls = append(urls, file.URL)
		}
	}
	return urls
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
