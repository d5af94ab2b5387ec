package hive

import (
	"context"
	"errors"
	"iter"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/journal"
	"github.com/athenaload/athenaload/internal/table/target"
)

// loggedJournal is a journal whose entries go on into the log's older ones.
type loggedJournal struct {
	*journal.Journal
	site *tableSite
	// head is the newest entry of the log that can be the table's.
	head int64
}

// Entries implements [target.Journal].
func (j loggedJournal) Entries(ctx context.Context) iter.Seq2[target.Entry, error] {
	return func(yield func(target.Entry, error) bool) {
		newest := j.head
		for e, err := range j.Journal.Entries(ctx) {
			if !yield(e, err) || err != nil {
				return
			}
			newest = e.Number - 1
		}
		undone := map[int64]bool{}
		// A caller often wants only the newest few.
		for batch := int64(1); newest > 0; batch = min(2*batch, recentEntries) {
			first := max(1, newest-batch+1)
			entries, errs := make([]target.Entry, newest-first+1), make([]error, newest-first+1)
			_ = j.site.eachNumber(first, newest, func(number int64) error { // the errors are given out in their turn
				entries[newest-number], errs[newest-number] = j.site.describeLogged(ctx, number)
				return nil
			})
			for i, e := range entries {
				if errors.Is(errs[i], store.ErrNotFound) {
					return
				}
				if errs[i] != nil {
					yield(target.Entry{}, errs[i])
					return
				}
				undone[e.Undoes] = true
				e.Undone = undone[e.Number] || j.IsUndone(e.Number)
				if e.Number > 0 && !yield(e, nil) {
					return
				}
			}
			newest = first - 1
		}
	}
}

// describeLogged returns what the log knows of a change, or the zero entry if none landed under that number.
func (s *tableSite) describeLogged(ctx context.Context, number int64) (target.Entry, error) {
	e, err := s.readLanded(ctx, number)
	if e == nil {
		return target.Entry{}, err
	}
	return target.Entry{
		Number: number, Time: e.Time, Mode: e.Mode, LoadID: e.LoadID, Label: e.Label,
		Rows: e.Rows, Rejected: e.Rejected, Files: e.fileCount(), Undoes: e.Undoes,
	}, nil
}

// readLanded returns nil unless the entry is a finished change.
func (s *tableSite) readLanded(ctx context.Context, number int64) (*entry, error) {
	found, version, err := s.readStatus(ctx, number)
	if err != nil || version != "" && found.Phase != finished {
		return nil, err
	}
	// Without a status, the entry is read only to learn whether the log reaches this far.
	e, err := s.readEntry(ctx, number)
	if err != nil || version == "" || e.Mends {
		return nil, err
	}
	return e, nil
}
