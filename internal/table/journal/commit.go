package journal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/athenaload/athenaload/internal/table/target"
)

// Commit is a change, with what the table format knows of it.
type Commit struct {
	Change target.Change
	// Number must be greater than the newest entry's. Zero stands for the next.
	Number int64
	// Lasting is the entry up to which no overwrite can be taken back any more, by an undo or a roll-back.
	Lasting int64
	// Time is now if it is zero.
	Time    time.Time
	Files   int
	Changes []target.Difference
	Ref     Ref
	// Imported are the loads that landed before the table had a journal, newest first.
	// They have no Number, and only FindLoad finds them.
	Imported []Record
}

// Add checks the change's Conditions.NewInputs, and returns the journal with the change as its
// newest entry. That holds only once the table format has committed its Root in place of this one's.
// The format then calls its CleanUp, or its Discard if the commit has certainly not landed.
func (j *Journal) Add(ctx context.Context, commit Commit) (*Journal, error) {
	notes := commit.Change.Notes
	record := Record{
		Entry: target.Entry{
			Number: cmp.Or(commit.Number, j.root.Newest+1), Time: cmp.Or(commit.Time, time.Now()).UTC().Truncate(time.Millisecond),
			Mode: notes.Mode, LoadID: notes.LoadID, Label: notes.Label, Rows: notes.Rows, Rejected: notes.Rejected,
			Files: commit.Files, Changes: commit.Changes, Undoes: notes.Undoes,
		},
		Ref: commit.Ref, Replaces: commit.Change.Remove.Scope == target.WholeTable,
	}
	if record.Number <= j.root.Newest {
		return nil, fmt.Errorf("the journal cannot take entry %d after entry %d", record.Number, j.root.Newest)
	}
	if _, err := notes.Since.UTC().MarshalJSON(); err != nil {
		return nil, fmt.Errorf("--since cannot be recorded: %w", err)
	}
	if after := commit.Change.Conditions.NewInputs; after != nil {
		if err := j.checkNewInputs(ctx, notes, *after); err != nil {
			return nil, err
		}
	}
	next, err := j.WithUndone(ctx, map[int64]bool{notes.Undoes: true})
	if err != nil {
		return nil, err
	}
	if err := next.add(ctx, record, commit); err != nil {
		next.Discard(ctx)
		return nil, err
	}
	return next, nil
}

func (j *Journal) add(ctx context.Context, record Record, commit Commit) error {
	notes := commit.Change.Notes
	j.root.Newest = record.Number
	if record.Replaces {
		j.root.From = record.Number
	}
	if j.root.unrecorded() && !notes.Since.IsZero() {
		j.root.Since = notes.Since.UTC()
	}
	if notes.Inputs != nil {
		var err error
		if record.Inputs, err = j.addInputs(ctx, notes.Inputs, commit.Lasting); err != nil {
			return err
		}
	}
	if notes.Deletes != nil {
		if err := j.addDeletes(ctx, notes.Deletes); err != nil {
			return err
		}
	}
	j.root.Entries = slices.Concat([]Record{record}, j.root.Entries, commit.Imported)
	return j.spillEntries(ctx)
}
