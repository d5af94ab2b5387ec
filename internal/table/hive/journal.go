package hive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/journal"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// The journal's root is in the log's newest finished entry, and its entries have the log's numbers.
// An entry that is cancelled or rolled back thus leaves no trace in it.

// rootLink says where the journal's root was when an entry was written. It leads
// past any number of entries that did not land, in one step.
type rootLink struct {
	// Entry is zero if there was no root.
	Entry int64 `json:"entry"`
	// Gap says that the table may have gained rows since, which the root does not account for.
	Gap bool `json:"gap,omitempty"`
}

// foundRoot is the journal's root as of one entry of the log.
type foundRoot struct {
	rootLink
	head int64
	// holder is the entry with the root.
	holder header
	// unfinished is set if the head is still being published.
	unfinished bool
	// damage is why the search ended early, if it did.
	damage error
}

// findRoot searches from the head back. Only past entries without a link, which
// the first release wrote, and past abandoned ones does it go one at a time.
func (s *tableSite) findRoot(ctx context.Context, head int64) (foundRoot, error) {
	found := foundRoot{head: head}
	for number := head; number > 0; {
		h, at, err := s.readHeaderAndPhase(ctx, number)
		switch {
		case at == abandoned:
			found.Gap, h.Prior = true, nil
		case errors.Is(err, site.ErrDamaged):
			found.Gap, found.damage = true, err
			return found, nil
		case err != nil:
			return found, err
		case at == finished && h.Journal == nil:
			// The first release writes only to a table whose journal holds no inputs, so little is lost by starting another.
			found.Gap = true
			return found, nil
		case at == finished:
			found.Entry, found.holder = number, h
			return found, nil
		case !at.final() && number == head:
			found.unfinished = true
		case !at.final():
			found.Gap, found.damage = true, site.Damaged(s.Objects.URL(statusKey(number)), errors.New("a later entry was written, yet it is not final"))
			return found, nil
		}
		number--
		if h.Prior != nil {
			number, found.Gap = min(number, h.Prior.Entry), found.Gap || h.Prior.Gap
		}
	}
	return found, nil
}

// readHeaderAndPhase gives a cancellation the phase rolledBack, as neither changes the table.
// With site.ErrDamaged for the entry, which may also be missing, it still gives the phase.
func (s *tableSite) readHeaderAndPhase(ctx context.Context, number int64) (header, phase, error) {
	var h header
	url := s.Objects.URL(entryKey(number))
	data, _, err := s.Objects.Get(ctx, entryKey(number))
	switch {
	case errors.Is(err, store.ErrNotFound):
		err = site.Damaged(url, errors.New("it is missing"))
	case err != nil:
		return h, "", err
	default:
		h, err = decodeHeader(url, data)
	}
	if err == nil && h.Kind == cancelKind {
		return h, rolledBack, nil
	}
	found, _, statusErr := s.readStatus(ctx, number)
	if statusErr != nil {
		return h, "", statusErr
	}
	return h, found.Phase, err
}

// openRoot returns the journal as the root has it. It fails if the stored definition knows of a later root.
func (s *tableSite) openRoot(found foundRoot, stored *definitionRecord) (*journal.Journal, error) {
	// The definition is stored before its entry is finished, and that entry may yet be abandoned.
	explained := found.unfinished || found.Gap && found.damage == nil
	if stored != nil && stored.Journal > found.Entry && (!explained || stored.Journal > found.head) {
		return nil, journal.Damaged(s.Objects.URL(entryKey(stored.Journal)), errors.New("it, its status or a later entry is missing or unreadable"))
	}
	return journal.Open(s.Objects, s.Objects.URL(entryKey(found.Entry)), found.holder.Journal)
}

// openJournal returns the journal of the table as the view shows it. That of a table which is gone is empty.
func (s *tableSite) openJournal(ctx context.Context, v *view, found foundRoot) (*journal.Journal, error) {
	if v.isGone() {
		return journal.Open(s.Objects, "", nil)
	}
	j, err := s.openRoot(found, v.stored)
	if err != nil || found.Entry > 0 && !found.Gap {
		return j, err
	}
	filled, err := s.mayHaveRows(ctx, v)
	if filled {
		j = j.WithUnrecorded()
	}
	return j, err
}

func (s *tableSite) mayHaveRows(ctx context.Context, v *view) (bool, error) {
	if v.table == nil && !v.occupied {
		return false, nil
	}
	for object, err := range s.Data(ctx, "", 16) {
		if err != nil || !isHidden(object.Key) {
			return err == nil, err
		}
	}
	if v.table == nil {
		return false, nil
	}
	if v.table.Location != s.Request.Location || v.table.Unwritable != "" {
		return true, nil
	}
	partitions, err := s.partitions(ctx, v)
	for _, p := range partitions {
		if _, inside := s.keyOf(p.Location); !inside {
			return true, err
		}
	}
	return false, err
}

// readJournal is openJournal at a head. Finished entries never change, so it searches only if the head is new.
func (t *openTable) readJournal(ctx context.Context, v *view, head int64) (*journal.Journal, error) {
	if t.root.head != head || t.root.unfinished {
		found, err := t.findRoot(ctx, head)
		if err != nil {
			return nil, err
		}
		t.root = found
	}
	return t.openJournal(ctx, v, t.root)
}

// record adds the entry's change to the journal, and puts the new root in the entry.
func (t *openTable) record(ctx context.Context, v *view, j *journal.Journal, e *entry) (*journal.Journal, error) {
	// Only what was added can be undone, so no overwrite ever is.
	commit := journal.Commit{Change: t.change, Number: e.Number, Lasting: e.Number, Time: e.Time, Files: e.fileCount()}
	e.Creates = !v.exists() && (v.definition == nil || !t.change.Extends())
	widens := e.Reshapes && len(e.ownFiles()) > 0
	e.OnlyAdds = !t.overwrites() && e.Undoes == 0 && (widens || !e.Reshapes && len(e.stale) == 0)
	var err error
	if e.Creates {
		// Whatever the location still records is of a table that is no more.
		commit.Change.Conditions.NewInputs = nil
		if j, err = journal.Open(t.Objects, "", nil); err != nil {
			return nil, err
		}
	} else if v.definition != nil {
		commit.Changes = target.Differences(*v.definition, e.Definition)
	}
	next, err := j.Add(ctx, commit)
	if err != nil {
		return nil, err
	}
	e.carry(t.root, next)
	return next, nil
}

// carry puts a journal's root in the entry, to take the place of the one that was found.
func (e *entry) carry(found foundRoot, j *journal.Journal) {
	e.Prior, e.Journal, e.Versioned = found.link(), json.RawMessage(j.Root()), versionFor(e.Definition, j)
	// The first release would finish an undo without freeing the load id, let an append
	// follow a reshape that it does not fit, and take a swapped partition's files for lost.
	if e.Frees != "" || e.Reshapes || e.Swaps {
		e.Version = newestVersion
	}
}

// link is nil after damage, which may yet be mended.
func (f foundRoot) link() *rootLink {
	if f.damage != nil {
		return nil
	}
	return &f.rootLink
}

// tendJournal removes the segments that nothing needs. With abandon, it first lets go of what is damaged.
func (s *tableSite) tendJournal(ctx context.Context, report *target.Recovery, abandon bool) error {
	var lost []string
	var decided decision
	err := s.betweenLoads(ctx, report, func(head int64) (onlyRead bool, err error) {
		found, err := s.findRoot(ctx, head)
		if err != nil {
			return true, err
		}
		stored, err := readDefinition(ctx, s.Objects)
		if err != nil && !errors.Is(err, site.ErrDamaged) {
			return true, err
		}
		j, err := s.openRoot(found, stored)
		if abandon {
			j, lost, err = s.salvage(ctx, j, err)
		}
		if err != nil || len(lost) == 0 && found.damage != nil {
			return true, err
		}
		if len(lost) == 0 {
			return true, j.SweepUpTo(ctx, head)
		}
		if stored == nil {
			stored = &definitionRecord{Database: found.holder.Database, Table: found.holder.Table, Definition: found.holder.Definition}
		}
		if found.Gap {
			j = j.WithUnrecorded()
		}
		e := s.newEntry(head+1, loadKind, newRun())
		e.Database, e.Table, e.Definition = stored.Database, stored.Table, stored.Definition
		e.Mode, e.Mends = recoverMode, true
		e.carry(found, j)
		return false, decided.append(ctx, s, e)
	})
	if err != nil || decided.entry == nil {
		return err
	}
	outcome, err := s.publish(ctx, decided)
	report.Warnings = append(report.Warnings, outcome.Warnings...)
	if err == nil {
		report.Abandoned++
		report.Warnings = append(report.Warnings, fmt.Sprintf(
			"the table goes on without the damaged part of its record of loads, %q; no row was changed, and --only-new may now ask for --since", lost))
	}
	return err
}

// salvage takes what openRoot returned.
func (s *tableSite) salvage(ctx context.Context, j *journal.Journal, openErr error) (_ *journal.Journal, lost []string, _ error) {
	if openErr == nil {
		return j.Salvage(ctx)
	}
	if !errors.Is(openErr, site.ErrDamaged) {
		return nil, nil, openErr
	}
	empty, err := journal.Open(s.Objects, "", nil)
	if err != nil {
		return nil, nil, err
	}
	return empty.WithUnrecorded(), []string{s.Objects.URL(logFolder)}, nil
}
