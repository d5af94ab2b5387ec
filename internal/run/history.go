package run

import (
	"context"
	"iter"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
)

// History yields the table's changes, newest first, and ends after an error.
func (s *Session) History(ctx context.Context) iter.Seq2[target.Entry, error] {
	table, _, err := s.look(ctx, new(Report))
	if err != nil {
		return failed[target.Entry](err)
	}
	return table.State().Journal.Entries(ctx)
}

// InputsOf yields the inputs of the entry that findEntry picks, sorted. Each has its name as its Path.
func (s *Session) InputsOf(ctx context.Context, number int64) iter.Seq2[target.Input, error] {
	table, _, err := s.look(ctx, new(Report))
	if err != nil {
		return failed[target.Input](err)
	}
	journal := table.State().Journal
	entry, err := s.findEntry(ctx, journal, number)
	if err == nil && entry.Number == 0 {
		err = fault.Config("the %s of %s was made by another tool or an earlier release, so its inputs were not recorded", entry.Mode, entry.Time.Format(timeLayout))
	}
	if err != nil {
		return failed[target.Input](err)
	}
	return func(yield func(target.Input, error) bool) {
		named := s.newInputNotes()
		defer named.close()
		for in, err := range journal.Inputs(ctx, entry.Number) {
			if err == nil {
				err = named.add(target.Input{Path: s.masker.mask(in.Name()), Size: in.Size})
			}
			if err != nil {
				yield(target.Input{}, err)
				return
			}
		}
		if named.count > 0 {
			named.inputs(ctx)(yield)
		}
	}
}

const timeLayout = "2006-01-02 15:04:05 MST"

func failed[T any](err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		yield(none, err)
	}
}

// findEntry returns the entry with that number, or else the newest with the
// settings' load id, or else the newest change that has not been taken back.
func (s *Session) findEntry(ctx context.Context, journal target.Journal, number int64) (target.Entry, error) {
	id := s.settings.LoadID
	for entry, err := range journal.Entries(ctx) {
		switch {
		case err != nil:
			return entry, err
		case number != 0 && entry.Number == number && id != "" && entry.LoadID != id:
			return entry, fault.Config("--entry %d is not the load %q; give only one of --entry and --load-id", number, id)
		case number != 0 && entry.Number == number,
			number == 0 && id != "" && entry.LoadID == id && entry.Mode != target.Undo,
			number == 0 && id == "" && !entry.Undone && entry.Mode != target.Undo:
			return entry, nil
		}
	}
	name := s.settings.Database + "." + s.settings.Table
	switch {
	case number != 0:
		return target.Entry{}, fault.Config("table %s has no entry %d; athenaload history lists them", name, number)
	case id != "":
		return target.Entry{}, fault.Config("table %s has no load with --load-id %q; athenaload history lists its loads", name, id)
	}
	return target.Entry{}, fault.Config("table %s has no change that has not been taken back", name)
}

// wasUndone reports whether the table says that the load with the settings' id has been taken back.
func (s *Session) wasUndone(ctx context.Context) bool {
	table, _, err := s.look(ctx, new(Report))
	if err != nil {
		return false
	}
	entry, err := s.findEntry(ctx, table.State().Journal, 0)
	return err == nil && entry.Undone
}
