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
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/writers"
)

// Load is all that a load has staged. It can pass between processes as JSON.
type Load struct {
	// Run is the attempt's id, by which recovery cancels it.
	Run string `json:"run"`
	// Job is the run of the job that staged the files, by which an abort cancels it.
	Job string `json:"job,omitempty"`
	// Since is the newest log entry from before the first upload started.
	Since int64 `json:"since"`
	// Base is the table's definition when the load began, if there was one.
	Base       *target.Definition `json:"base,omitempty"`
	Definition target.Definition  `json:"definition"`
	Files      []File             `json:"files"`
}

// Commit makes staged files part of the table, all or none. If it fails with
// anything but fault.ErrPending, or skips, the caller aborts the uploads.
func (t *Table) Commit(ctx context.Context, load Load) (target.Outcome, error) {
	decided, err := t.decide(ctx, load)
	if decided.entry == nil {
		return decided.outcome, err
	}
	return t.publish(ctx, decided)
}

// decision is a load's entry in the log, if it got one.
type decision struct {
	entry *entry
	// at is when the entry was sent, which starts its lease.
	at      time.Time
	outcome target.Outcome
}

func (t *Table) decide(ctx context.Context, load Load) (decision, error) {
	var decided decision
	var recovered target.Recovery
	past := history{site: t.site, load: load, read: load.Since}
	err := t.betweenLoads(ctx, &recovered, func(head int64) (final bool, err error) {
		decided = decision{}
		v, err := t.look(ctx)
		if err != nil {
			return true, err
		}
		if decided.outcome.Skip, err = t.judge(ctx, v); err != nil || decided.outcome.Skip != "" {
			if v.definition != nil {
				decided.outcome.Definition = *v.definition
			}
			return true, err
		}
		if err := past.check(ctx, head); err != nil {
			return true, err
		}
		e, err := t.plan(ctx, v, load, head+1, &decided.outcome)
		if err != nil {
			return true, err
		}
		if t.needsDatabase {
			if err := t.catalog.CreateDatabase(ctx, t.request.Database); err != nil {
				return false, err
			}
		}
		decided.at = time.Now()
		if err = t.appendEntry(ctx, e); err == nil {
			decided.entry = e
		}
		return false, err
	})
	decided.outcome.Warnings = slices.Concat(recovered.Warnings, decided.outcome.Warnings)
	return decided, err
}

func conflict(format string, args ...any) error {
	return fault.Mark(fault.ErrConflict, fmt.Errorf(format+"; this load changed nothing, and can be run again", args...))
}

// history checks a load against the entries made since it began.
type history struct {
	*site
	load Load
	read int64
}

// check fails a load that was cancelled, or whose keys another has touched: S3
// lets a write or delete that follows an upload's start win over it, and still
// reports the upload's completion as a success.
func (h *history) check(ctx context.Context, head int64) error {
	if head < h.read {
		return conflict("the log at %s lost entries during the load", h.objects.URL(logFolder))
	}
	if head == h.read {
		return nil
	}
	keys := make(map[string]struct{}, len(h.load.Files))
	for _, file := range h.load.Files {
		keys[file.Key] = struct{}{}
	}
	numbers := make([]int64, head-h.read)
	for i := range numbers {
		numbers[i] = h.read + 1 + int64(i)
	}
	err := each(min(h.workers, 8), numbers, func(number *int64) error {
		e, err := h.readEntry(ctx, *number)
		if err != nil {
			return err
		}
		if slices.Contains(e.Cancels, h.load.Run) {
			return conflict("the load fell silent for so long that recovery cancelled it")
		}
		if h.load.Job != "" && slices.Contains(e.Cancels, h.load.Job) {
			return fault.Mark(fault.ErrConflict, errors.New("the job was aborted"))
		}
		touched := e.stale
		for _, file := range e.files {
			touched = append(touched, store.Object{Key: file.Key})
		}
		for _, object := range touched {
			if _, ours := keys[object.Key]; ours {
				return conflict("another load wrote or removed %q while this one was staging it", h.objects.URL(object.Key))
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
func (t *Table) plan(ctx context.Context, v *view, load Load, number int64, outcome *target.Outcome) (*entry, error) {
	e := t.newEntry(number, loadKind, load.Run)
	e.Mode, e.LoadID, e.Label, e.files = t.request.Mode, t.request.LoadID, t.request.Label, load.Files
	var err error
	if e.Definition, err = t.reconcile(v, load); err != nil {
		return nil, err
	}
	e.versioned = versionFor(e.Definition)
	places := placesOfFiles(load.Files)
	if err := t.refuseFolded(places); err != nil {
		return nil, err
	}
	if t.removesData() {
		live, err := t.doomed(ctx, v, places)
		if err != nil {
			return nil, err
		}
		e.displace(live)
	}
	projected, err := t.planCatalog(ctx, v, e, places, outcome)
	if err != nil {
		return nil, err
	}
	spec := t.spec(e.Definition, projected)
	if err := errors.Join(spec.Check(), e.check(number)); err != nil {
		return nil, err
	}
	outcome.Definition, outcome.DDL, outcome.Former = e.Definition, catalog.DDL(spec), v.definition
	return e, t.probePermissions(ctx, v, e)
}

// displace sorts the live objects into those that a file replaces and those to remove.
func (e *entry) displace(live []store.Object) {
	files := make(map[string]*File, len(e.files))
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
func (t *Table) reconcile(v *view, load Load) (target.Definition, error) {
	if v.definition == nil {
		return load.Definition, nil
	}
	// The load's rows were shaped by what the table remembered when the load began.
	remembered, began := v.definition.Remembered, cmp.Or(load.Base, &target.Definition{}).Remembered
	if !remembered.Equal(began) && !remembered.Equal(load.Definition.Remembered) {
		return load.Definition, conflict("the settings that table %s remembers, such as --extra-fields, changed during the load", t.name())
	}
	if !t.request.Mode.Extends() {
		return load.Definition, nil
	}
	now, nowErr := json.Marshal(v.definition)
	then, thenErr := json.Marshal(load.Base)
	if err := errors.Join(nowErr, thenErr); err != nil || string(now) == string(then) {
		return load.Definition, errors.Join(err, extends(*v.definition, load.Definition))
	}
	byPosition := v.definition.Format == writers.ORC || v.table != nil && v.table.ReadsByPosition()
	merged, err := merge(*v.definition, load.Definition, byPosition)
	if err != nil {
		return merged, conflict("the definition of table %s changed during the load: %w", t.name(), err)
	}
	return merged, nil
}
