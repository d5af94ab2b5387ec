package iceberg

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/journal"
	"github.com/athenaload/athenaload/internal/table/target"
)

// record adds the draft's new snapshot to the journal, and the journal to the draft's table.
func (st *stage) record(ctx context.Context, base sighting, d *draft) error {
	h, next, change := base.history, d.table, d.change
	snapshot := *next.Current()
	if after := change.Conditions.NewInputs; after != nil && st.mayHaveRegainedInputs(base, *after) {
		change.Conditions.NewInputs = new(int64(0))
	}
	commit := journal.Commit{
		Change: change, Number: snapshot.SequenceNumber, Time: time.UnixMilli(snapshot.Timestamp), Files: st.ledger.ownFiles(),
		Lasting: h.lineage.commonAncestor(next),
		Ref: journal.Ref{
			Snapshot: snapshot.ID, Run: st.run[:jobRunLength],
			OnlyAdds: snapshot.ParentID == nil || change.Remove.Scope == target.Nothing && change.Conditions.Unchanged == nil,
		},
	}
	if st.onlyRewrites(change) {
		commit.Files, commit.Ref.OnlyAdds = len(st.ledger.files), false
	}
	if d.former != nil {
		commit.Changes = target.Differences(*d.former, d.definition)
	}
	for _, s := range h.unrecordedLoads() {
		if id := s.Summary[loadIDEntry]; id != "" {
			commit.Imported = append(commit.Imported, journal.Record{Entry: target.Entry{LoadID: id}, Ref: journal.Ref{Sequence: s.SequenceNumber}})
		}
	}
	earlier, err := st.bringJournal(ctx, h)
	if err != nil {
		return err
	}
	if d.journal, err = earlier.Add(ctx, commit); err != nil {
		return err
	}
	next.Properties[journalProperty] = string(d.journal.Root())
	wasNeeded, _ := readNames(h.table) // The table has been described, so its record is sound.
	if wasNeeded.Journal || d.journal.HoldsInputs() || d.journal.HoldsDeletes() || change.Notes.LoadID != "" || len(commit.Imported) > 0 {
		if err := requireJournal(next); err != nil {
			return err
		}
	}
	var parent int64
	if snapshot.ParentID != nil {
		parent = next.Snapshot(*snapshot.ParentID).SequenceNumber
	}
	h.lineage.setParent(snapshot.SequenceNumber, parent)
	d.expired = next.ExpireBefore(change.Remove.StatesBefore)
	mayHaveGap := st.retention.expire(next) || d.expired > 0 && hasGap(next)
	if err := d.anchor(ctx, d.journal.Segments(), mayHaveGap); err != nil {
		return err
	}
	h.lineage.Version, h.lineage.Snapshots = lineageVersion, numbersOf(next)
	text, err := json.Marshal(h.lineage)
	next.Properties[lineageProperty] = string(text)
	return err
}

// mayHaveRegainedInputs reports whether a roll-back or an undo during the load
// may have made the inputs of an entry up to that one count as loaded again.
func (st *stage) mayHaveRegainedInputs(base sighting, entry int64) bool {
	now, atOpen := base.history.ancestry, st.openedHistory.ancestry
	if base.history.table.LastSequenceNumber == st.since && slices.Equal(now, atOpen) {
		return false
	}
	return !now.has(entry) || !atOpen.has(entry)
}

// bringJournal returns the journal at the table's location, to which it copies that of a table that moves.
func (st *stage) bringJournal(ctx context.Context, h *history) (*journal.Journal, error) {
	from, err := st.journalStore(h.table)
	if err != nil || h.Newest() == 0 || st.isLocation(h.table.Location) {
		return h.Journal, err
	}
	for _, key := range h.Segments() {
		if err := copyObject(ctx, from, st.Objects, key); err != nil {
			return nil, fmt.Errorf("move the table's record of its loads: %w", err)
		}
	}
	return journal.Open(st.Objects, journalProperty, h.Root())
}

func copyObject(ctx context.Context, from, to store.Store, key string) error {
	reader, err := from.Read(ctx, key)
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }()
	writer, err := to.Create(ctx, key)
	if err != nil {
		return err
	}
	defer func() { _ = writer.Discard() }()
	if _, err := io.Copy(writer, reader); err != nil {
		return err
	}
	return writer.Publish()
}
