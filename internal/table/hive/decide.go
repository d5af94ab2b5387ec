package hive

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/journal"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/writers"
)

// stagedLoad is all that a load has staged.
type stagedLoad struct {
	// run is the id by which recovery cancels the load.
	run string
	// job is the run of the job that staged the files, by which an abort cancels it.
	job string
	// since is the newest log entry from before the first upload started.
	since int64
	// base is the table's definition when the load began, if there was one.
	base       *target.Definition
	definition target.Definition
	files      []stagedFile
}

// decision is a load's entry in the log, if it got one.
type decision struct {
	entry *entry
	// at is when the entry was sent, which starts its lease.
	at      time.Time
	outcome target.Outcome
	// journal is the table's once the entry is finished, if the entry adds to it.
	journal *journal.Journal
}

// append adds the entry to the log, and makes it the decision's. Its errors are those of appendEntry.
func (d *decision) append(ctx context.Context, s *tableSite, e *entry) error {
	d.at = time.Now()
	err := s.appendEntry(ctx, e)
	if err == nil {
		d.entry = e
	}
	return err
}

// decide checks the change against the table as it is now, and appends its entry to the log.
// If there is no entry and the error is not fault.ErrPending, the uploads are the caller's to abort.
func (t *openTable) decide(ctx context.Context, load stagedLoad) (decision, error) {
	var decided decision
	var recovered target.Recovery
	past := laterEntries{tableSite: t.tableSite, load: load, change: t.change, read: load.since}
	err := t.betweenLoads(ctx, &recovered, func(head int64) (onlyRead bool, err error) {
		decided = decision{}
		v, err := t.readView(ctx, t.change)
		if err != nil {
			return true, err
		}
		j, err := t.readJournal(ctx, v, head)
		if err != nil {
			return true, err
		}
		decided.outcome.Former = v.definition
		decided.outcome.Skip, err = t.checkConditions(ctx, v, j)
		if err != nil || decided.outcome.Skip != "" {
			decided.outcome.Definition = *cmp.Or(v.definition, &target.Definition{})
			return true, err
		}
		if v.isNew() {
			if err := t.refuseIcebergLoad(ctx); err != nil {
				return true, err
			}
		}
		if err := past.check(ctx, head); err != nil {
			return true, err
		}
		e, err := t.plan(ctx, v, load, head+1, &decided.outcome)
		if err != nil || t.Request.ReadOnly {
			return true, err
		}
		if err := t.probePermissions(ctx, v, e); err != nil {
			return true, err
		}
		if decided.journal, err = t.record(ctx, v, j, e); err != nil {
			return true, err
		}
		err = t.CreateDatabase(ctx)
		if err == nil {
			err = decided.append(ctx, t.tableSite, e)
		}
		if err != nil && !errors.Is(err, fault.ErrPending) {
			decided.journal.Discard(ctx)
		}
		return false, err
	})
	decided.outcome.Warnings = slices.Concat(recovered.Warnings, decided.outcome.Warnings)
	return decided, err
}

func conflict(format string, args ...any) error {
	return fault.Mark(fault.ErrConflict, fmt.Errorf(format+"; this load changed nothing, and can be run again", args...))
}

// laterEntries checks a load against the entries made since it began.
type laterEntries struct {
	*tableSite
	load   stagedLoad
	change target.Change
	read   int64
}

// check fails a load that was cancelled, or whose keys another has touched: S3
// lets a write or delete that follows an upload's start win over it, and still
// reports the upload's completion as a success.
func (h *laterEntries) check(ctx context.Context, head int64) error {
	if head < h.read {
		return conflict("the log at %s lost entries during the load", h.Objects.URL(logFolder))
	}
	if head == h.read {
		return nil
	}
	keys := make(map[string]struct{}, len(h.load.files))
	for _, file := range h.load.files {
		keys[file.Key] = struct{}{}
	}
	// An overwrite reuses names, so a file that is there may not be the one that was meant.
	for _, url := range h.change.Remove.Files {
		key, _ := h.keyOf(url)
		keys[key] = struct{}{}
	}
	err := h.eachNumber(h.read+1, head, func(number int64) error {
		e, err := h.readEntry(ctx, number)
		if err != nil {
			return err
		}
		if slices.Contains(e.Cancels, h.load.run) {
			return conflict("the load fell silent for so long that recovery cancelled it")
		}
		if h.load.job != "" && slices.Contains(e.Cancels, h.load.job) {
			return fault.Mark(fault.ErrConflict, errors.New("the job was aborted"))
		}
		if e.Reshapes && h.change.Extends() {
			if found, _, err := h.readStatus(ctx, number); err != nil || found.Phase != rolledBack {
				return cmp.Or(err, conflict("table %s was altered during the load", h.Name()))
			}
		}
		touched := e.stale
		for _, file := range e.files {
			touched = append(touched, store.Object{Key: file.Key})
		}
		for _, object := range touched {
			if _, ours := keys[object.Key]; ours {
				return conflict("another load wrote or removed %q while this one was running", h.Objects.URL(object.Key))
			}
		}
		return nil
	})
	if err == nil {
		h.read = head
	}
	return err
}

// plan works out the entry that takes the table from its present state to the load's.
func (t *openTable) plan(ctx context.Context, v *view, load stagedLoad, number int64, outcome *target.Outcome) (*entry, error) {
	definition, err := t.reconcile(v, load)
	if err != nil {
		return nil, err
	}
	live, err := t.listForRewrite(ctx, v, load)
	if err != nil {
		return nil, err
	}
	e, notes := t.newEntry(number, loadKind, load.run), t.change.Notes
	e.Definition, e.files, e.Reshapes = definition, load.files, t.reshapes()
	e.Mode, e.LoadID, e.Label, e.Rows, e.Rejected = notes.Mode, notes.LoadID, notes.Label, notes.Rows, notes.Rejected
	if t.undone != nil {
		e.Undoes, e.Frees = t.undone.Number, t.undone.LoadID
	}
	places := placesOfFiles(load.files)
	if err := t.refuseFolded(places); err != nil {
		return nil, err
	}
	removed, err := t.planRemoval(ctx, v, number-1, placesOfFiles(e.ownFiles()))
	if err != nil {
		return nil, err
	}
	e.displace(removed.objects)
	outcome.Removed, outcome.Warnings = removed.count(v.definition), removed.warnings
	if live != nil {
		warnings, err := t.checkStaying(live, *v.definition, e)
		if err != nil {
			return nil, err
		}
		outcome.Warnings = append(outcome.Warnings, warnings...)
	}
	projected, err := t.planCatalog(ctx, v, e, places, live)
	if err != nil {
		return nil, err
	}
	e.Swaps = live != nil && live.canSwap(*v.definition, e)
	if v.table != nil && v.table.Location != t.Request.Location {
		outcome.Warnings = append(outcome.Warnings, fmt.Sprintf("the table moved, and its old objects are still in %s", v.table.Location))
	}
	spec := t.spec(definition, projected)
	if err := errors.Join(spec.Check(), e.check(number)); err != nil {
		return nil, err
	}
	outcome.Definition, outcome.DDL = definition, catalog.DDL(spec)
	return e, nil
}

// displace sorts the live objects into those that a file replaces and those to remove.
func (e *entry) displace(live []store.Object) {
	files := make(map[string]*stagedFile, len(e.files))
	for i := range e.files {
		e.files[i].Replaces = ""
		files[e.files[i].Key] = &e.files[i]
	}
	for _, object := range live {
		if file, replaced := files[object.Key]; replaced {
			file.Replaces = object.Version
		} else {
			e.stale = append(e.stale, store.Object{Key: object.Key, Version: object.Version})
		}
	}
}

// reconcile returns the table's definition after the load.
func (t *openTable) reconcile(v *view, load stagedLoad) (target.Definition, error) {
	if v.definition == nil {
		return load.definition, nil
	}
	// A compaction's files fit whatever racing appends have added to the definition.
	if t.compacts(load) {
		if err := checkExtends(load.definition, *v.definition); err != nil {
			return load.definition, conflict("the definition of table %s changed during the compaction: %w", t.Name(), err)
		}
		return *v.definition, nil
	}
	// The load's rows were shaped by what the table remembered when the load began.
	remembered, began := v.definition.Remembered, cmp.Or(load.base, &target.Definition{}).Remembered
	if !remembered.Equal(began) && !remembered.Equal(load.definition.Remembered) {
		return load.definition, conflict("the settings that table %s remembers, such as --extra-fields, changed during the load", t.Name())
	}
	if !t.change.Extends() {
		return load.definition, nil
	}
	now, nowErr := json.Marshal(v.definition)
	then, thenErr := json.Marshal(load.base)
	switch err, unchanged := errors.Join(nowErr, thenErr), string(now) == string(then); {
	case err != nil || unchanged && t.reshapes():
		return load.definition, err
	case unchanged:
		return load.definition, checkExtends(*v.definition, load.definition)
	case t.reshapes():
		return load.definition, conflict("the definition of table %s changed while it was being rewritten", t.Name())
	}
	byPosition := v.definition.Format == writers.ORC || v.table != nil && v.table.ReadsByPosition()
	merged, err := merge(*v.definition, load.definition, byPosition)
	if err != nil {
		return merged, conflict("the definition of table %s changed during the load: %w", t.Name(), err)
	}
	return merged, nil
}
