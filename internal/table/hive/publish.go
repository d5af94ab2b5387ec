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
	"github.com/athenaload/athenaload/internal/table/site"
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
	*tableSite
	entry *entry
	lease *lease
	// confirmed says that this process has just seen every new object in place.
	confirmed bool

	// cause is why this process rolled the load back.
	cause   error
	queryID string
	// withdrawn holds the keys of the files of swaps that were taken back.
	withdrawn sync.Map

	// mu guards warnings while partitions are swapped.
	mu       sync.Mutex
	warnings []string
}

func (p *publisher) warn(warning string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.warnings = append(p.warnings, warning)
}

// publish carries out a load's own entry.
func (s *tableSite) publish(ctx context.Context, decided decision) (target.Outcome, error) {
	ctx, cancel := store.Outlive(ctx, interruptGrace)
	defer cancel()
	e, outcome := decided.entry, decided.outcome
	s.Logger.InfoContext(ctx, "Making the change visible to queries", "files", len(e.files), "partitions", len(e.added)+len(e.updated))
	first := s.newLease(e.Number, status{Versioned: firstVersion, Phase: preparing}, "")
	first.renewed = decided.at
	p := &publisher{tableSite: s, entry: e, lease: first.keep(ctx)}
	end, err := p.finishOrRollBack(ctx, false)
	outcome.QueryID, outcome.Warnings = p.queryID, append(outcome.Warnings, p.warnings...)
	if end == rolledBack && decided.journal != nil {
		decided.journal.Discard(ctx)
	}
	switch {
	case err != nil:
		return outcome, err
	case end == rolledBack && p.cause != nil:
		return outcome, fmt.Errorf("the load was rolled back: %w", p.cause)
	case end == rolledBack:
		return outcome, conflict("the load stalled, and the process that took it over had to roll it back")
	case end == abandoned:
		return outcome, fault.Mark(fault.ErrPending, errors.New("the load stalled and was abandoned, so the table may hold both old and new files: see the lists that `athenaload recover --abandon` printed"))
	}
	if decided.journal != nil {
		if err := decided.journal.CleanUp(ctx); err != nil {
			outcome.Warnings = append(outcome.Warnings, fmt.Sprintf("unused parts of the table's record of loads are left, for a later load to remove: %v", err))
		}
	}
	outcome.Files = make([]string, 0, len(e.files))
	for _, file := range e.files {
		if _, withdrawn := p.withdrawn.Load(file.Key); !withdrawn {
			outcome.Files = append(outcome.Files, s.Objects.URL(file.Key))
		}
	}
	return outcome, nil
}

// finishOrRollBack takes the entry to a final phase, or sees another process do so.
// Its error is fault.ErrPending.
func (p *publisher) finishOrRollBack(ctx context.Context, abandon bool) (phase, error) {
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
			next, end, err = p.acquire(ctx, p.entry.Number)
			if next != nil {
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
	if isPermanent(err) {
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
			if p.entry.Swaps {
				next, err = swapping, p.prepareSwaps(ctx)
				break
			}
			next, err = committed, p.prepare(ctx, fresh, replacers)
			if len(replacers) > 0 {
				next = replacingLive
			}
		case replacingLive:
			next, err = committed, p.replace(ctx, replacers)
		case swapping:
			next, err = committed, p.swapPartitions(ctx)
		case committed:
			next, err = finished, p.finish(ctx)
		case rollingBack:
			next, err = rolledBack, p.rollBack(ctx, fresh)
		default:
			return nil
		}
		if err != nil && isPermanent(err) && (at == preparing || at == replacingLive && p.untouched(ctx, replacers)) {
			p.Logger.InfoContext(ctx, "Putting the table back as it was", "entry", p.entry.Number, "error", err)
			p.cause, next, err = err, rollingBack, nil
		}
		// A phase is recorded only once the work before it would survive a power cut.
		if err == nil {
			err = p.Objects.Sync(ctx)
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
func (e *entry) split() (fresh, replacers []*stagedFile) {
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
// the old table is whole. An existing table is updated before its new files appear,
// and a new table is created after them. The later files are only checked.
func (p *publisher) prepare(ctx context.Context, fresh, later []*stagedFile) error {
	err := site.Each(p.Workers, later, func(_ int, file *stagedFile) error {
		open, err := p.Objects.IsOpen(ctx, file.Upload)
		if err != nil || open {
			return err
		}
		// If the entry's status was lost, a roll-back would delete a load that has landed.
		landed, err := p.Objects.Owns(ctx, file.Staged)
		if err == nil && !landed {
			return p.gone(file)
		}
		return err
	})
	if err == nil && p.entry.Before != nil {
		err = p.updateTable(ctx)
	}
	if err == nil {
		err = site.Each(p.Workers, fresh, func(_ int, file *stagedFile) error { return p.complete(ctx, file) })
	}
	if err == nil && p.entry.Before == nil && p.entry.Catalog != "" {
		err = p.createTable(ctx)
	}
	p.confirmed = err == nil
	return err
}

func (p *publisher) gone(file *stagedFile) error {
	return disturbed("the upload of %q is gone: it expired, or was aborted", p.Objects.URL(file.Key))
}

// complete puts a file in place. The store's answer decides nothing, since a
// repeated completion fails and an overtaken one succeeds.
func (p *publisher) complete(ctx context.Context, file *stagedFile) error {
	if err := p.lease.check(ctx); err != nil {
		return err
	}
	err := p.Objects.Complete(ctx, file.Staged, site.Replacing(file.Replaces))
	switch ours, ownsErr := p.Objects.Owns(ctx, file.Staged); {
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

func (p *publisher) overtaken(file *stagedFile) error {
	return disturbed("something else wrote or removed %q during the load", p.Objects.URL(file.Key))
}

// replace completes the first file alone, so that until it lands no process,
// however stalled, can be replacing any other. After it, one failure does not
// keep the other files from their places.
func (p *publisher) replace(ctx context.Context, replacers []*stagedFile) error {
	if len(replacers) == 0 {
		return nil
	}
	if err := p.complete(ctx, replacers[0]); err != nil {
		return err
	}
	var first error
	var once sync.Once
	err := site.Each(p.Workers, replacers[1:], func(_ int, file *stagedFile) error {
		err := p.complete(ctx, file)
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
func (p *publisher) untouched(ctx context.Context, replacers []*stagedFile) bool {
	noneLanded := func(files []*stagedFile) bool {
		return nil == site.Each(p.Workers, files, func(_ int, file *stagedFile) error {
			ours, err := p.Objects.Owns(ctx, file.Staged)
			if ours {
				return errDisturbed
			}
			return err
		})
	}
	return len(replacers) > 0 && noneLanded(replacers) && p.lease.check(ctx) == nil &&
		p.Objects.Abort(ctx, replacers[0].Upload) == nil && noneLanded(replacers[:1])
}

// finish removes what is stale, once every new object is known to be in place.
func (p *publisher) finish(ctx context.Context) error {
	e := p.entry
	stale := e.stale
	if e.Swaps {
		stale = nil // those that are left are of partitions that keep them
	}
	if !p.confirmed && len(stale)+len(e.dropped) > 0 {
		err := site.Each(p.Workers, e.files, func(_ int, file stagedFile) error {
			ours, err := p.Objects.Owns(ctx, file.Staged)
			if err == nil && !ours {
				return p.overtaken(&file)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	// Until a reshape's old files go, queries count their rows twice, so that does not wait for the catalog.
	if e.Reshapes {
		if err := p.remove(ctx, stale); err != nil {
			return err
		}
		stale = nil
	}
	if err := p.updateAndDropPartitions(ctx); err != nil {
		return err
	}
	if err := p.remove(ctx, stale); err != nil {
		return err
	}
	root := e.Number
	if e.Journal == nil {
		root = 0
	}
	if err := p.storeDefinition(ctx, root); err != nil {
		return err
	}
	if err := p.storeReceipt(ctx); err != nil {
		return err
	}
	if err := p.removeReceipt(ctx); err != nil {
		return err
	}
	p.tryToRemoveHeartbeat(ctx)
	return nil
}

func (p *publisher) remove(ctx context.Context, objects []store.Object) error {
	for batch := range slices.Chunk(objects, deletesPerCheck) {
		if err := p.lease.check(ctx); err != nil {
			return err
		}
		err := p.Objects.Delete(ctx, batch...)
		if errors.Is(err, store.ErrPrecondition) {
			p.warn(fmt.Sprintf("an object that something else rewrote during the load was left in place: %v", err))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (p *publisher) tryToRemoveHeartbeat(ctx context.Context) {
	if err := p.removeHeartbeat(ctx, p.entry.Run); err != nil {
		p.warnings = append(p.warnings, fmt.Sprintf("a small file that marks this load as running could not be removed, which athenaload recover will do: %v", err))
	}
}

// abortAndFindLanded aborts first, so that no stalled process can complete
// an upload after its key was found empty.
func (p *publisher) abortAndFindLanded(ctx context.Context, files []*stagedFile) ([]store.Object, error) {
	if err := site.Each(p.Workers, files, func(_ int, file *stagedFile) error { return p.Objects.Abort(ctx, file.Upload) }); err != nil {
		return nil, err
	}
	return p.findLanded(ctx, slices.DeleteFunc(slices.Clone(files), func(file *stagedFile) bool { return file.Replaces != "" }))
}

// findLanded returns the objects that the files have become.
func (s *tableSite) findLanded(ctx context.Context, files []*stagedFile) ([]store.Object, error) {
	var mu sync.Mutex
	var landed []store.Object
	err := site.Each(s.Workers, files, func(_ int, file *stagedFile) error {
		// The version is read first: if it is not ours, a delete leaves the object.
		object, err := s.Objects.Stat(ctx, file.Key)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		ours, err := s.Objects.Owns(ctx, file.Staged)
		if ours {
			mu.Lock()
			defer mu.Unlock()
			landed = append(landed, object)
		}
		return err
	})
	return landed, err
}

func (p *publisher) rollBack(ctx context.Context, fresh []*stagedFile) error {
	landed, err := p.abortAndFindLanded(ctx, p.entry.allFiles())
	// A table is created only once all its files are in place. One that is there
	// without them is somebody else's.
	if e := p.entry; err == nil && e.Catalog != "" && e.Before == nil && len(landed) == len(fresh) {
		err = p.dropCreatedTable(ctx)
	}
	if err == nil {
		err = p.remove(ctx, landed)
	}
	if err == nil && p.entry.Before != nil {
		err = p.restoreTable(ctx)
	}
	if err == nil {
		p.tryToRemoveHeartbeat(ctx)
	}
	return err
}

// abandon frees the table as it stands. Past preparing, the catalog has the new definition.
func (p *publisher) abandon(ctx context.Context) error {
	if at := p.lease.phase(); at == replacingLive || at == swapping || at == committed {
		if err := p.storeDefinition(ctx, cmp.Or(p.entry.Prior, new(rootLink)).Entry); err != nil {
			p.warnings = append(p.warnings, fmt.Sprintf("the stored definition is still the old one: %v", err))
		}
	}
	return p.lease.advance(ctx, abandoned)
}
