package iceberg

import (
	"maps"
	"regexp"
	"slices"

	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/site"
)

const (
	// lineageProperty is the table property that holds a lineage.
	lineageProperty = "athenaload.lineage"
	lineageVersion  = 1
)

// lineage says which snapshot followed which, by sequence number, and outlasts their expiry.
type lineage struct {
	site.Versioned
	// Parents holds the parent of each snapshot that did not follow the one numbered just before it. Zero is none.
	Parents map[int64]int64 `json:"parents,omitempty"`
	// Snapshots holds, by id, the numbers of those that were there at the last commit. A later one may have any as its parent.
	Snapshots map[int64]int64 `json:"snapshots"`
	// Unseen is the highest number that may be a load which the journal lacks.
	Unseen int64 `json:"unseen,omitempty"`
}

// ourManifestList matches the name that athenaload has always given to a manifest list.
var ourManifestList = regexp.MustCompile(`/snap-\d+-` + runPattern.String() + `[0-9a-f]{4}\.avro$`)

// isOurs reports whether a snapshot is a change that athenaload made.
func isOurs(s metadata.Snapshot) bool {
	return !isAnchor(s) && ourManifestList.MatchString(s.ManifestList)
}

// learn adds what the table shows of the snapshots after the one with that number.
func (l *lineage) learn(table *metadata.Table, after int64) {
	numbers, present := numbersOf(table), map[int64]bool{}
	maps.Insert(numbers, maps.All(l.Snapshots))
	for _, s := range table.Snapshots {
		if s.SequenceNumber <= after {
			continue
		}
		present[s.SequenceNumber] = true
		if isOurs(s) {
			l.Unseen = max(l.Unseen, s.SequenceNumber)
		}
		if s.ParentID != nil {
			if parent, known := numbers[*s.ParentID]; known {
				l.setParent(s.SequenceNumber, parent)
			}
			continue
		}
		// Some tools erase the id of a parent that expires, so the totals must show that there was none.
		if total := s.Summary["total-records"]; s.Summary["operation"] == "append" && (total == "0" || total != "" && total == s.Summary["added-records"]) {
			l.setParent(s.SequenceNumber, 0)
		}
	}
	missing := table.LastSequenceNumber
	for present[missing] {
		missing--
	}
	if missing > after {
		l.Unseen = max(l.Unseen, missing)
	}
}

func numbersOf(table *metadata.Table) map[int64]int64 {
	numbers := make(map[int64]int64, len(table.Snapshots))
	for _, s := range table.Snapshots {
		numbers[s.ID] = s.SequenceNumber
	}
	return numbers
}

func (l *lineage) setParent(child, parent int64) {
	if parent >= child-1 {
		return
	}
	if l.Parents == nil {
		l.Parents = map[int64]int64{}
	}
	l.Parents[child] = parent
}

// commonAncestor returns the number of the table's oldest snapshot if all the others
// descend from it, and otherwise zero. No roll-back or undo can get behind it.
func (l lineage) commonAncestor(table *metadata.Table) int64 {
	oldest := table.LastSequenceNumber
	for _, s := range table.Snapshots {
		if !isAnchor(s) {
			oldest = min(oldest, s.SequenceNumber)
		}
	}
	for child, parent := range l.Parents {
		if parent < oldest && oldest < child {
			return 0
		}
	}
	return oldest
}

// ancestry is the numbers of a snapshot and of those that led to it, as the first and last of each unbroken run.
type ancestry [][2]int64

// ancestryOf takes nil for a table without a current snapshot.
func (l lineage) ancestryOf(snapshot *metadata.Snapshot) (runs ancestry) {
	if snapshot == nil {
		return nil
	}
	last := snapshot.SequenceNumber
	for _, child := range slices.Backward(slices.Sorted(maps.Keys(l.Parents))) {
		if child <= last {
			runs, last = append(runs, [2]int64{child, last}), l.Parents[child]
		}
	}
	return append(runs, [2]int64{0, last})
}

func (a ancestry) has(number int64) bool {
	return slices.ContainsFunc(a, func(run [2]int64) bool { return run[0] <= number && number <= run[1] })
}
