package loader

import (
	"context"
	"iter"
	"time"

	"github.com/athenaload/athenaload/internal/run"
	"github.com/athenaload/athenaload/internal/table/target"
)

// HistoryEntry is one change of a table.
type HistoryEntry struct {
	// Entry names the change to [Undo] and [LoadedInputs]. It is zero for one that
	// another engine or an earlier release made, of which less is known.
	Entry int64     `json:"entry,omitempty"`
	Time  time.Time `json:"time"`
	// Mode is a load's IfExists, or the command that made the change, such as "undo".
	Mode          string         `json:"mode"`
	LoadID        string         `json:"load_id,omitempty"`
	Label         string         `json:"label,omitempty"`
	Rows          int64          `json:"rows"`
	Rejected      int64          `json:"rejected"`
	Files         int            `json:"files"`
	Inputs        int            `json:"inputs"`
	SchemaChanges []SchemaChange `json:"schema_changes,omitempty"`
	// Undoes is the entry that this one took back, and Undone says that this one has been.
	Undoes int64 `json:"undoes,omitempty"`
	Undone bool  `json:"undone,omitempty"`
}

// LoadedInput is a file or an object that a load read.
type LoadedInput struct {
	// Path is an s3:// URL, or an absolute path with its links followed. It has *** for the value of a key=value folder that is dropped or hashed.
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
}

// History yields the table's changes, newest first, and ends after an error.
// Of config it heeds the settings that name and reach the table.
func History(ctx context.Context, config Config) iter.Seq2[HistoryEntry, error] {
	return fromTable(ctx, config, func(s *run.Session) iter.Seq2[target.Entry, error] { return s.History(ctx) }, historyEntry)
}

// LoadedInputs yields the inputs of one load, sorted by path, and ends after an error.
// An entry of zero stands for the load with config.LoadID, or else the newest.
func LoadedInputs(ctx context.Context, config Config, entry int64) iter.Seq2[LoadedInput, error] {
	return fromTable(ctx, config, func(s *run.Session) iter.Seq2[target.Input, error] { return s.InputsOf(ctx, entry) },
		func(in target.Input) LoadedInput { return LoadedInput{in.Path, in.Size} })
}

// fromTable keeps a session open while its items are read.
func fromTable[From, To any](ctx context.Context, config Config, items func(*run.Session) iter.Seq2[From, error], convert func(From) To) iter.Seq2[To, error] {
	return func(yield func(To, error) bool) {
		session, err := run.OpenSession(ctx, config.settings(), config.process())
		if err != nil {
			yield(*new(To), err)
			return
		}
		defer session.Close()
		for item, err := range items(session) {
			if !yield(convert(item), err) {
				return
			}
		}
	}
}

func historyEntry(e target.Entry) HistoryEntry {
	return HistoryEntry{
		Entry: e.Number, Time: e.Time.UTC(), Mode: string(e.Mode), LoadID: e.LoadID, Label: e.Label,
		Rows: e.Rows, Rejected: e.Rejected, Files: e.Files, Inputs: e.Inputs, SchemaChanges: schemaChanges(e.Changes), Undoes: e.Undoes, Undone: e.Undone,
	}
}

// UndoOptions qualifies [Undo].
type UndoOptions struct {
	// Entry is the change to take back. Zero stands for the load with Config.LoadID,
	// or else for the newest change that has not been taken back.
	Entry int64
}

// Undo takes back a change, in one commit, and frees its load id and its inputs. The result has that change
// in Undone. One that cannot be undone is [ErrConfig]. With config.DryRun it only checks and counts.
func Undo(ctx context.Context, config Config, options UndoOptions) (Result, error) {
	session, err := run.OpenSession(ctx, config.settings(), config.process())
	if err != nil {
		return config.refused(err)
	}
	defer session.Close()
	report, entry, err := session.Undo(ctx, options.Entry)
	result, err := resultOf(report, err)
	if err == nil {
		result.Undone = new(historyEntry(entry))
	}
	return result, err
}
