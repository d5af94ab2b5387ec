package hive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/target"
)

// deletesPerCheck is how many objects are removed on one check of the lease.
const deletesPerCheck = 1000

// errDisturbed marks a change from outside the log that the load cannot get past.
var errDisturbed = errors.New("the load was disturbed")

func disturbed(format string, args ...any) error {
	return fault.Mark(errDisturbed, fault.Mark(fault.ErrConflict, fmt.Errorf(format, args...)))
}

// publisher carries out one entry. Each step may have been done already, in
// part or whole, by a process that has since died or that will yet wake.
type publisher struct {
	*site
	entry *entry
	lease *lease
	// confirmed says that this process has just seen every new object in place.
	confirmed bool

	// cause is why this process rolled the load back.
	cause    error
	queryID  string
	warnings []string
}

// publish carries out a load's own entry.
func (t *Table) publish(ctx context.Context, decided decision) (target.Outcome, error) {
	ctx, cancel := outlive(ctx, interruptGrace)
	defer cancel()
	e, outcome := decided.entry, decided.outcome
	t.logger.InfoContext(ctx, "committed; publishing", "entry", e.Number, "files", len(e.files))
	first := t.newLease(e.Number, status{versioned: thisVersion, Phase: preparing}, "")
	first.renewed = decided.at
	p := &publisher{site: t.site, entry: e, lease: first.keep(ctx)}
	end, err := p.drive(ctx, false)
	outcome.QueryID, outcome.Warnings = p.queryID, append(outcome.Warnings, p.warnings...)
	switch {
	case err != nil:
		return outcome, err
	case end == rolledBack && p.cause != nil:
		return outcome, fmt.Errorf("the load was rolled back: %w", p.cause)
	case end == rolledBack:
		return outcome, conflict("the load stalled, and the process that took it over had to roll it back")
	case end == abandoned:
		return outcome, fault.Mark(fault.ErrPending, errors.New("the load stalled and was abandoned, so the table may hold both old and new files: load it again"))
	}
	outcome.Files = make([]string, len(e.files))
	for i, file := range e.files {
		outcome.Files[i] = t.objects.URL(file.Key)
	}
	return outcome, nil
}

// drive takes the entry to a final phase, or sees another process do so.
// Its error is fault.ErrPending.
func (p *publisher) drive(ctx context.Context, abandon bool) (phase, error) {
	for {
		err := p.lease.while(ctx, p.run)
		if err != nil && abandon && ctx.Err() == nil && !errors.Is(p.lease.check(ctx), errLeaseLost) {
			p.warnings = append(p.warnings, fmt.Sprintf("load %d could not be finished: %v", p.entry.Number, err))
			err = p.abandon(ctx)
		}
		lost := p.lease.release(ctx)
		end := p.lease.phase()
		if end.final() {
			return end, nil
		}
		// What a stalled process met on waking says nothing about the load.
		if lost {
			p.confirmed = false
			var next *lease
			if next, end, err = p.acquire(ctx, p.entry.Number); next != nil {
				p.lease = next
				continue
			}
			if err == nil {
				return end, nil
			}
		}
		return end, p.unfinished(end, err)
	}
}

func (p *publisher) unfinished(at phase, err error) error {
	what := "the load is committed but not finished"
	if at == rollingBack {
		what = "the load is not yet wholly rolled back"
		if p.cause != nil {
			what += fmt.Sprintf(" (after: %v)", p.cause)
		}
	}
	failure := pending(what, err)
	if lasting(err) {
		failure = fmt.Errorf("%w; if the cause cannot be mended, `athenaload recover --abandon` frees the table", failure)
	}
	return failure
}

func (p *publisher) run(ctx context.Context) error {
	fresh, replacers := p.entry.split()
	for {
		var next phase
		var err error
		at := p.lease.phase()
		switch at {
		case preparing:
			next, err = committed, p.prepare(ctx, fresh, replacers)
			if len(replacers) > 0 {
				next = replacingLive
			}
		case replacingLive:
			next, err = committed, p.replace(ctx, replacers)
		case committed:
			next, err = finished, p.finish(ctx)
		case rollingBack:
			next, err = rolledBack, p.rollBack(ctx, fresh)
		default:
			return nil
		}
		if err != nil && lasting(err) && (at == preparing || at == replacingLive && p.untouched(ctx, replacers)) {
			p.logger.InfoContext(ctx, "rolling back", "entry", p.entry.Number, "error", err)
			p.cause, next, err = err, rollingBack, nil
		}
		// A phase is recorded only once the work before it would survive a power cut.
		if err == nil {
			err = p.objects.Sync(ctx)
		}
		if err == nil {
			err = p.lease.advance(ctx, next)
		}
		if err != nil {
			return err
		}
	}
}

// split returns the files at new keys, and those that replace a live object.
func (e *entry) split() (fresh, replacers []*File) {
	for i := range e.files {
		if file := &e.files[i]; file.Replaces == "" {
			fresh = append(fresh, file)
		} else {
			replacers = append(replacers, file)
		}
	}
	return fresh, replacers
}

// prepare takes every step that can be undone, so that a refusal comes while
// the old table is whole. Whichever of files and catalog entries readers cannot
// reach yet goes first.
func (p *publisher) prepare(ctx context.Context, fresh, replacers []*File) error {
	err := each(p.workers, replacers, func(file **File) error {
		open, err := p.objects.IsOpen(ctx, (*file).Upload)
		if err != nil || open {
			return err
		}
		// If the entry's status was lost, a roll-back would delete a load that has landed.
		landed, err := p.objects.Owns(ctx, (*file).Staged)
		if err == nil && !landed {
			return p.gone(*file)
		}
		return err
	})
	if err == nil && p.entry.Before != nil {
		err = p.updateTable(ctx)
	}
	if err == nil {
		err = each(p.workers, fresh, func(file **File) error { return p.complete(ctx, *file) })
	}
	if err == nil && p.entry.Before == nil && p.entry.Catalog != "" {
		err = p.createTable(ctx)
	}
	p.confirmed = err == nil
	return err
}

func (p *publisher) gone(file *File) error {
	return disturbed("the upload of %q is gone: it expired, or was aborted", p.objects.URL(file.Key))
}

// complete puts a file in place. The store's answer decides nothing, since a
// repeated completion fails and an overtaken one succeeds.
func (p *publisher) complete(ctx context.Context, file *File) error {
	if err := p.lease.check(ctx); err != nil {
		return err
	}
	err := p.objects.Complete(ctx, file.Staged, replacing(file.Replaces))
	switch ours, ownsErr := p.objects.Owns(ctx, file.Staged); {
	case ours:
		return nil
	case ownsErr != nil:
		return ownsErr
	case errors.Is(err, store.ErrUploadGone):
		return p.gone(file)
	case err == nil || errors.Is(err, store.ErrPrecondition):
		return p.overtaken(file)
	}
	return err
}

func (p *publisher) overtaken(file *File) error {
	return disturbed("something else wrote or removed %q during the load", p.objects.URL(file.Key))
}

// replace completes the first file alone, so that until it lands no process,
// however stalled, can be replacing any other. After it, one failure does not
// keep the other files from their places.
func (p *publisher) replace(ctx context.Context, replacers []*File) error {
	if len(replacers) == 0 {
		return nil
	}
	if err := p.complete(ctx, replacers[0]); err != nil {
		return err
	}
	var first error
	var once sync.Once
	err := each(p.workers, replacers[1:], func(file **File) error {
		err := p.complete(ctx, *file)
		if errors.Is(err, errDisturbed) {
			once.Do(func() { first = err })
			return nil
		}
		return err
	})
	return cmp.Or(err, first)
}

// untouched reports whether no live object has been replaced, and makes sure
// that none will be, by aborting the upload that must come first. It aborts only
// once it has seen that nothing landed, and then looks again.
func (p *publisher) untouched(ctx context.Context, replacers []*File) bool {
	noneLanded := func(files []*File) bool {
		return nil == each(p.workers, files, func(file **File) error {
			ours, err := p.objects.Owns(ctx, (*file).Staged)
			if ours {
				return errDisturbed
			}
			return err
		})
	}
	return len(replacers) > 0 && noneLanded(replacers) && p.lease.check(ctx) == nil &&
		p.objects.Abort(ctx, replacers[0].Upload) == nil && noneLanded(replacers[:1])
}

// finish removes what is stale, once every new object is known to be in place.
func (p *publisher) finish(ctx context.Context) error {
	e := p.entry
	if !p.confirmed && len(e.stale)+len(e.dropped) > 0 {
		err := each(p.workers, e.files, func(file *File) error {
			ours, err := p.objects.Owns(ctx, file.Staged)
			if err == nil && !ours {
				return p.overtaken(file)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	if err := p.settlePartitions(ctx); err != nil {
		return err
	}
	if err := p.remove(ctx, e.stale); err != nil {
		return err
	}
	if err := p.storeDefinition(ctx); err != nil {
		return err
	}
	if e.LoadID != "" {
		if _, err := writeRecord(ctx, p.objects, receiptKey(e.LoadID), receipt{thisVersion, e.LoadID, e.Number}, store.PutOptions{}); err != nil {
			return err
		}
	}
	p.forgetHeartbeat(ctx)
	return nil
}

func (p *publisher) remove(ctx context.Context, objects []store.Object) error {
	for batch := range slices.Chunk(objects, deletesPerCheck) {
		if err := p.lease.check(ctx); err != nil {
			return err
		}
		err := p.objects.Delete(ctx, batch...)
		if errors.Is(err, store.ErrPrecondition) {
			p.warnings = append(p.warnings, fmt.Sprintf("an object that something else rewrote during the load was left in place: %v", err))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (p *publisher) forgetHeartbeat(ctx context.Context) {
	if err := p.forget(ctx, p.entry.Run); err != nil {
		p.warnings = append(p.warnings, fmt.Sprintf("the load's heartbeat is left, for `athenaload recover` to remove: %v", err))
	}
}

// rollBack aborts before it deletes, so that no stalled process can complete
// an upload after its key was found empty.
func (p *publisher) rollBack(ctx context.Context, fresh []*File) error {
	if err := each(p.workers, p.entry.files, func(file *File) error { return p.objects.Abort(ctx, file.Upload) }); err != nil {
		return err
	}
	var mu sync.Mutex
	var landed []store.Object
	err := each(p.workers, fresh, func(file **File) error {
		// The version is read first: if it is not ours, the delete leaves the object.
		object, err := p.objects.Stat(ctx, (*file).Key)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		ours, err := p.objects.Owns(ctx, (*file).Staged)
		if ours {
			mu.Lock()
			defer mu.Unlock()
			landed = append(landed, object)
		}
		return err
	})
	// A table is created only once all its files are in place. One that is there
	// without them is somebody else's.
	if e := p.entry; err == nil && e.Catalog != "" && e.Before == nil && len(landed) == len(fresh) {
		err = p.uncreate(ctx)
	}
	if err == nil {
		err = p.remove(ctx, landed)
	}
	if err == nil && p.entry.Before != nil {
		err = p.restoreTable(ctx)
	}
	if err == nil {
		p.forgetHeartbeat(ctx)
	}
	return err
}

// abandon frees the table as it stands. Past preparing, the catalog has the new definition.
func (p *publisher) abandon(ctx context.Context) error {
	if at := p.lease.phase(); at == replacingLive || at == committed {
		if err := p.storeDefinition(ctx); err != nil {
			p.warnings = append(p.warnings, fmt.Sprintf("the stored definition is still the old one: %v", err))
		}
	}
	return p.lease.advance(ctx, abandoned)
}
