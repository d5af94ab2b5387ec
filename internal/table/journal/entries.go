package journal

import (
	"bytes"
	"context"
	"encoding/json"
	"iter"

	"github.com/athenaload/athenaload/internal/table/target"
)

// inlineEntryBytes is how much JSON the root's own entries may take.
const inlineEntryBytes = 3 << 10

// Record is an entry, with what only the table format needs of it.
type Record struct {
	target.Entry
	Ref Ref `json:"ref,omitzero"`
	// Replaces is set if the change removed the whole table.
	Replaces bool `json:"replaces,omitempty"`
}

// Ref is how a table format finds the commit of an entry.
type Ref struct {
	Snapshot int64  `json:"snapshot,omitempty"`
	Sequence int64  `json:"sequence,omitempty"`
	Run      string `json:"run,omitempty"`
	// OnlyAdds is set if the change took nothing out, so that removing its files undoes it.
	OnlyAdds bool `json:"only_adds,omitempty"`
}

// Entries yields the table's changes, newest first.
func (j *Journal) Entries(ctx context.Context) iter.Seq2[target.Entry, error] {
	return func(yield func(target.Entry, error) bool) {
		for record, err := range j.Records(ctx) {
			if !yield(record.Entry, err) {
				return
			}
		}
	}
}

// Records yields the table's changes, newest first. It reads a segment only on reaching it.
func (j *Journal) Records(ctx context.Context) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		// A record without a number only holds an imported load id.
		err := j.eachRecord(ctx, j.root.EntrySegments, nil, func(r Record) bool { return r.Number == 0 || yield(r, nil) })
		if err != nil {
			yield(Record{}, err)
		}
	}
}

// Find returns the entry with that number.
func (j *Journal) Find(ctx context.Context, number int64) (Record, bool, error) {
	if number < 1 {
		return Record{}, false, nil
	}
	return j.first(ctx, overlapping(j.root.EntrySegments, number, number), nil, func(r Record) bool { return r.Number == number })
}

// FindLoad returns the newest entry with that load id that is not undone. For an imported id, its number is zero.
func (j *Journal) FindLoad(ctx context.Context, loadID string) (Record, bool, error) {
	quoted, err := json.Marshal(loadID)
	if err != nil || loadID == "" {
		return Record{}, false, err
	}
	return j.first(ctx, j.root.EntrySegments, quoted, func(r Record) bool { return r.LoadID == loadID && !r.Undone && r.Undoes == 0 })
}

func (j *Journal) first(ctx context.Context, segments []segment, text []byte, wanted func(Record) bool) (record Record, found bool, _ error) {
	err := j.eachRecord(ctx, segments, text, func(r Record) bool {
		if wanted(r) {
			record, found = r, true
		}
		return !found
	})
	return record, found, err
}

// eachRecord visits the root's records and then those of the segments, until visit returns false.
// To save time it passes over those of a segment whose JSON lacks the text.
func (j *Journal) eachRecord(ctx context.Context, segments []segment, text []byte, visit func(Record) bool) error {
	for _, r := range j.root.Entries {
		r.Undone = j.IsUndone(r.Number)
		if !visit(r) {
			return nil
		}
	}
	more := true
	for _, s := range segments {
		err := j.eachItem(ctx, s, func(item []byte) (bool, error) {
			if !bytes.Contains(item, text) {
				return true, nil
			}
			var r Record
			if json.Unmarshal(item, &r) != nil {
				return false, errAltered
			}
			r.Undone = j.IsUndone(r.Number)
			more = visit(r)
			return more, nil
		})
		if err != nil || !more {
			return err
		}
	}
	return nil
}

// overlapping returns the segments that may hold items of the entries from first to last.
func overlapping(segments []segment, first, last int64) (found []segment) {
	for _, s := range segments {
		if s.Last >= first && s.First <= last {
			found = append(found, s)
		}
	}
	return found
}

// spillEntries moves the root's entries to a segment, if they have outgrown it.
func (j *Journal) spillEntries(ctx context.Context) error {
	records, list := j.root.Entries, j.root.EntrySegments
	items, size := make([][]byte, len(records)), 0
	for i, r := range records {
		var err error
		if items[i], err = json.Marshal(r); err != nil {
			return err
		}
		size += len(items[i])
	}
	if size <= inlineEntryBytes {
		return nil
	}
	merged := toMerge(list, int64(len(records)))
	list, err := j.writeSegment(ctx, "entries", list, merged, func(w *blockWriter) error {
		for i, item := range items {
			if err := w.add(item, records[i].Number); err != nil {
				return err
			}
		}
		for _, s := range list[:merged] {
			w.Last = max(w.Last, s.Last)
			if err := j.eachItem(ctx, s, func(item []byte) (bool, error) { return true, w.add(item, s.First) }); err != nil {
				return err
			}
		}
		return nil
	})
	j.root.Entries, j.root.EntrySegments = nil, list
	return err
}
