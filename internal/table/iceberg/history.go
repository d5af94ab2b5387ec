package iceberg

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/open"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/journal"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// journalProperty is the table property that holds the journal's root.
const journalProperty = "athenaload.journal"

// history is a table's journal, brought up to date with what other writers have done since
// its last entry. An entry's number is its snapshot's sequence number. It implements [target.Journal].
type history struct {
	*journal.Journal
	table   *metadata.Table
	lineage lineage
	// ancestry is the current snapshot's. An entry outside it has been rolled back.
	ancestry ancestry
	// lost lists the parts of the record that a salvage has given up.
	lost []string
}

// historyOf reads no segment, unless the table has been rolled back.
func (s *icebergSite) historyOf(ctx context.Context, v version) (*history, error) {
	h := &history{table: v.table}
	if v.table == nil {
		h.table = metadata.New()
	}
	objects, err := s.journalStore(h.table)
	if err != nil {
		return nil, err
	}
	err = h.read(objects, v.File)
	switch {
	case s.salvaging && errors.Is(err, site.ErrDamaged):
		h.lineage, h.lost = lineage{}, []string{v.File}
		h.Journal, err = journal.Open(objects, v.File, nil)
	case s.salvaging && err == nil:
		h.Journal, h.lost, err = h.Salvage(ctx)
	}
	if err != nil {
		return nil, err
	}
	if len(h.lost) > 0 {
		h.lineage.Unseen = h.table.LastSequenceNumber
	}
	h.lineage.learn(h.table, h.Newest())
	current := h.table.Current()
	if err := h.follow(ctx, current); err != nil {
		return nil, err
	}
	hasRows := current != nil && current.Summary["total-records"] != "0"
	if hasRows && (h.Newest() == 0 || slices.ContainsFunc(h.unrecordedLoads(), func(s metadata.Snapshot) bool { return h.ancestry.has(s.SequenceNumber) })) {
		h.Journal = h.WithUnrecorded()
	}
	return h, nil
}

// journalStore is the location's store, unless the table is still to be moved there.
func (s *icebergSite) journalStore(table *metadata.Table) (store.Store, error) {
	if table.Properties[journalProperty] == "" || s.isLocation(table.Location) {
		return s.Objects, nil
	}
	return open.At(s.Request, strings.TrimSuffix(plainURL(table.Location), "/")+"/")
}

func (h *history) read(objects store.Store, file string) (err error) {
	where := func(property string) string { return "the property " + property + " of " + file }
	root, text := h.table.Properties[journalProperty], h.table.Properties[lineageProperty]
	stored, _ := readNames(h.table) // Describing the table reports this.
	if root == "" && (stored.Journal || text != "") {
		return journal.Damaged(where(journalProperty), errors.New("it is missing"))
	}
	if h.Journal, err = journal.Open(objects, where(journalProperty), []byte(root)); err != nil || root == "" {
		return err
	}
	if h.Newest() > h.table.LastSequenceNumber {
		return journal.Damaged(where(journalProperty), errors.New("it records changes that the table has not had"))
	}
	h.lineage, err = site.Decode[lineage](where(lineageProperty), []byte(text), lineageVersion)
	if errors.Is(err, site.ErrDamaged) {
		return journal.Damaged(where(lineageProperty), errors.New("it is missing or was altered"))
	}
	return err
}

// follow makes the journal say what holds while that snapshot is current.
func (h *history) follow(ctx context.Context, current *metadata.Snapshot) error {
	wasStraight := h.ancestry == nil || h.ancestry.has(h.Newest())
	h.ancestry = h.lineage.ancestryOf(current)
	if h.Newest() == 0 || wasStraight && h.ancestry.has(h.Newest()) {
		return nil
	}
	undone, undos := map[int64]bool{}, map[int64]int64{}
	for record, err := range h.Records(ctx) {
		if err != nil {
			return err
		}
		stands := h.ancestry.has(record.Number)
		undone[record.Number] = undone[record.Number] || !stands
		if record.Undoes != 0 {
			undos[record.Number] = record.Undoes
			undone[record.Undoes] = undone[record.Undoes] || stands
		}
	}
	// An undo counts as undone only if its entry is in force again, whether or not its own snapshot was rolled back.
	for undo, entry := range undos {
		undone[undo] = !undone[entry]
	}
	var err error
	h.Journal, err = h.WithUndone(ctx, undone)
	return err
}

// unrecordedLoads returns, newest first, the loads since the last entry. They are those of a release without a journal.
func (h *history) unrecordedLoads() []metadata.Snapshot {
	return newestFirst(slices.DeleteFunc(slices.Clone(h.table.Snapshots), func(s metadata.Snapshot) bool {
		return s.SequenceNumber <= h.Newest() || !isOurs(s) && s.Summary[loadIDEntry] == ""
	}))
}

// hasLoad reports whether a load with that id has landed, and not been taken back.
func (h *history) hasLoad(ctx context.Context, id string) (bool, error) {
	if id == "" {
		return false, nil
	}
	for _, s := range h.unrecordedLoads() {
		if s.Summary[loadIDEntry] == id && h.ancestry.has(s.SequenceNumber) {
			return true, nil
		}
	}
	record, found, err := h.FindLoad(ctx, id)
	return found && (record.Number != 0 || h.ancestry.has(record.Ref.Sequence)), err
}

// vouchesFor reports whether the journal would have an entry with that number, had athenaload made the commit.
func (h *history) vouchesFor(number int64) bool {
	return h.lineage.Unseen < number && number <= h.Newest()
}

// Entries yields the journal's entries, and among them the snapshots that it lacks.
func (h *history) Entries(ctx context.Context) iter.Seq2[target.Entry, error] {
	return func(yield func(target.Entry, error) bool) {
		snapshots := newestFirst(h.table.Snapshots)
		yieldSnapshotsAfter := func(number int64) bool {
			for ; len(snapshots) > 0 && snapshots[0].SequenceNumber >= number; snapshots = snapshots[1:] {
				s := snapshots[0]
				stands := h.ancestry.has(s.SequenceNumber)
				// What was never current is on another branch.
				shows := s.SequenceNumber > number && !isAnchor(s) && (stands || h.table.WasCurrent(s.ID))
				if shows && !yield(entryOf(s, !stands), nil) {
					return false
				}
			}
			return true
		}
		for entry, err := range h.Journal.Entries(ctx) {
			if err != nil {
				yield(target.Entry{}, err)
				return
			}
			if !yieldSnapshotsAfter(entry.Number) || !yield(entry, nil) {
				return
			}
		}
		yieldSnapshotsAfter(-1)
	}
}

// entryOf describes a change by its snapshot alone. Its mode is Iceberg's name for the operation.
func entryOf(s metadata.Snapshot, undone bool) target.Entry {
	summary := iceberg.Properties(s.Summary)
	return target.Entry{
		Time: time.UnixMilli(s.Timestamp).UTC(), Mode: target.Mode(summary["operation"]), LoadID: summary[loadIDEntry], Label: summary[labelEntry],
		Rows: summary.GetInt64("added-records", 0), Files: summary.GetInt("added-data-files", 0), Undone: undone,
	}
}
