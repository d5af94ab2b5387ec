package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/journal"
	"github.com/athenaload/athenaload/internal/table/target"
)

const (
	// maxAttempts bounds the races that one load loses. Each is won by another commit.
	maxAttempts = 50
	firstWait   = 20 * time.Millisecond
	longestWait = 2 * time.Second
)

var (
	errOvertaken = errors.New("other commits kept coming first")
	errIdle      = errors.New("the change would leave the table as it is")
)

// Commit makes one snapshot of the change and the staged files, on whatever the table then is.
func (st *stage) Commit(ctx context.Context, change target.Change) (target.Outcome, error) {
	outcome, err := st.commit(ctx, change)
	cleanCtx := context.WithoutCancel(ctx)
	switch {
	case errors.Is(err, fault.ErrPending):
		st.close()
	case err != nil || outcome.Skip != "":
		if err := st.Abort(cleanCtx); err != nil {
			st.Logger.WarnContext(ctx, leftovers(err))
		}
	default:
		graceCtx, cancel := store.Outlive(ctx, commitGrace)
		cleanErr := st.cleanUp(graceCtx)
		cancel()
		st.close()
		// A lost reply can start an upload twice. A lease that stays has recovery look again.
		_, err := st.abortUploads(cleanCtx, runFolder(st.run))
		if err == nil || errors.Is(err, store.ErrRefused) {
			err = cleanErr
		}
		if err == nil {
			err = st.dropLease(cleanCtx, st.run)
		}
		if err != nil {
			outcome.Warnings = append(outcome.Warnings, leftovers(err))
		}
	}
	return outcome, err
}

func leftovers(err error) string {
	return fmt.Sprintf("the load left files that are no part of the table; athenaload recover removes them: %v", err)
}

func (st *stage) commit(ctx context.Context, change target.Change) (target.Outcome, error) {
	if len(change.Remove.Rows) > 0 && change.Conditions.Unchanged == nil {
		return target.Outcome{}, errors.New("rows can be removed only on condition that their files are unchanged")
	}
	if err := st.uploads.Wait(ctx); err != nil {
		return target.Outcome{}, err
	}
	if err := st.addParts(change.Add); err != nil {
		return target.Outcome{}, err
	}
	if err := st.verify(ctx, st.ledger.files); err != nil {
		return target.Outcome{}, err
	}
	var outcome target.Outcome
	var lastErr error
	number := 0
	waits := &backoff.ExponentialBackOff{InitialInterval: firstWait, MaxInterval: longestWait, Multiplier: 1.5, RandomizationFactor: 1}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		number++
		outcome, lastErr = st.attempt(ctx, change, number)
		if errors.Is(lastErr, errOvertaken) {
			return struct{}{}, lastErr
		}
		// Retry would report an interruption in place of any other error, which may be a pending commit.
		return struct{}{}, nil
	}, backoff.WithBackOff(waits), backoff.WithMaxTries(maxAttempts), backoff.WithMaxElapsedTime(0))
	if errors.Is(err, errOvertaken) {
		err = st.conflict(err)
	}
	return outcome, cmp.Or(err, lastErr)
}

// attempt proposes a snapshot on the table as it is now.
func (st *stage) attempt(ctx context.Context, change target.Change, number int) (target.Outcome, error) {
	base, err := st.look(ctx, change)
	if err != nil || base.skip != "" {
		return st.skipped(base.skip, base.table), err
	}
	if err := st.guardAtCommit(ctx, base, change); err != nil {
		return target.Outcome{}, err
	}
	d := &draft{change: change}
	skip, err := st.writeDraft(ctx, base, d, attemptID(st.run, number))
	if skip != "" {
		return st.skipped(skip, base.table), nil
	}
	if errors.Is(err, errIdle) {
		st.cleanUp = func(context.Context) error { return nil }
		return target.Outcome{Definition: d.definition, DDL: st.ddl(d.definition), Former: d.former, Warnings: expiryWarnings(base.table, change)}, nil
	}
	if errors.Is(err, store.ErrNotFound) {
		// Later commits may have expired the snapshot while it was being read.
		if now, lookErr := st.registry.current(ctx); lookErr == nil && now != base.pointer {
			err = errOvertaken
		}
	}
	var done swapReport
	if err == nil {
		done, err = st.propose(ctx, base, d, number)
	}
	if err != nil && !errors.Is(err, fault.ErrPending) && d.journal != nil {
		d.journal.Discard(ctx)
	}
	if errors.Is(err, errOvertaken) {
		st.Logger.InfoContext(ctx, "Something else changed the table first, so this change is tried again", "attempt", number)
		if d.snapshotWriter != nil {
			err = cmp.Or(st.remove(ctx, d.written), err)
		}
	}
	if err != nil {
		return target.Outcome{}, err
	}
	st.cleanUp = func(ctx context.Context) error {
		return errors.Join(st.removeExpired(ctx, base.table, d.table, d.expired > 0), d.journal.CleanUp(ctx))
	}
	outcome := target.Outcome{
		Definition: d.definition, DDL: st.ddl(d.definition), Former: d.former, Removed: d.removedData.total(),
		Expired: d.expired, QueryID: done.queryID, Warnings: append(done.warnings, expiryWarnings(d.table, change)...),
	}
	if change.Notes.Undoes != 0 {
		outcome.Removed = d.undone.total()
	}
	outcome.SmallFiles = d.smallFiles(ctx, d.loadedPartitions)
	for _, file := range st.ledger.files {
		if !file.rewritten || st.onlyRewrites(change) {
			outcome.Files = append(outcome.Files, st.Objects.URL(file.Key))
		}
	}
	slices.Sort(outcome.Files)
	return outcome, nil
}

// draft is the next version of the table, as one attempt builds it.
type draft struct {
	*snapshotWriter
	change     target.Change
	former     *target.Definition
	definition target.Definition
	// replaced is set if the change gives a table that is there a definition of its own.
	replaced *metadata.Former
	// undone counts the files that an undo takes out.
	undone  removedData
	journal *journal.Journal
	// loadedPartitions has the partition of each file of the load's own rows.
	loadedPartitions []tuple
	// expired counts the snapshots that Removal.StatesBefore drops.
	expired int
}

// writeDraft writes all that the next version names.
func (st *stage) writeDraft(ctx context.Context, base sighting, d *draft, attempt string) (skip target.Skip, err error) {
	if d.former, err = describe(base.table); err != nil {
		return "", st.conflict(err)
	}
	if ranges := d.change.Conditions.Unchanged; ranges != nil {
		if err := st.checkUnchanged(ctx, base, *ranges); err != nil {
			return "", err
		}
	}
	var next *metadata.Table
	if d.change.Notes.Undoes != 0 {
		if next, skip, err = st.planUndo(ctx, base, d); err != nil || skip != "" {
			return skip, err
		}
		if err := base.history.follow(ctx, next.Current()); err != nil {
			return "", err
		}
	} else if next, d.definition, err = st.nextVersion(base.version, st.definition, d.change); err != nil {
		return "", st.conflict(err)
	}
	if st.isIdle(base.table, d) {
		return "", errIdle
	}
	if base.table != nil && (!d.change.Extends() || d.change.Conditions.IfExists == target.Reshape) {
		d.replaced = new(base.table.FormerOf(next))
	}
	st.proposing = true
	d.snapshotWriter = newSnapshotWriter(st.icebergSite, next, attempt)
	if err := st.writeSnapshot(ctx, base.table, d); err != nil {
		return "", err
	}
	return "", st.record(ctx, base, d)
}

func (s *icebergSite) skipped(skip target.Skip, table *metadata.Table) target.Outcome {
	// A table that cannot be written can still be a reason to skip.
	definition, _ := describe(table)
	if skip == "" || definition == nil {
		return target.Outcome{Skip: skip}
	}
	return target.Outcome{Skip: skip, Definition: *definition, Former: definition, DDL: s.ddl(*definition)}
}

// propose makes the proposal's metadata file durable, and then decides.
func (st *stage) propose(ctx context.Context, base sighting, d *draft, number int) (swapReport, error) {
	w := d.snapshotWriter
	p := proposal{
		Attempt: number, Base: base.pointer, Key: st.registry.proposalKey(base.pointer, w.attempt),
		TableUUID: w.table.UUID, SnapshotID: w.id, Sequence: w.table.LastSequenceNumber, Frees: d.expired > 0,
	}
	if p.creates() {
		p.Athena, _ = st.needsAthena(d.definition)
	}
	if p.Athena {
		w.written = append(w.written, successorKey(p))
	}
	data, err := w.table.Marshal()
	if err != nil {
		return swapReport{}, err
	}
	if _, err := w.put(ctx, p.Key, data); err != nil {
		return swapReport{}, err
	}
	if err := st.Objects.Sync(ctx); err != nil {
		return swapReport{}, err
	}
	if p.creates() {
		if err := st.CreateDatabase(ctx); err != nil {
			return swapReport{}, err
		}
	}
	return st.decide(ctx, p, w.table, data)
}

// decide records the proposal and swaps it in. Unless the error is
// fault.ErrPending, the proposal has landed or never can.
func (st *stage) decide(ctx context.Context, p proposal, table *metadata.Table, data []byte) (swapReport, error) {
	if err := ctx.Err(); err != nil {
		return swapReport{}, err
	}
	ctx, cancel := store.Outlive(ctx, commitGrace)
	defer cancel()
	sent, cause := st.lease.propose(ctx, &p)
	if !sent {
		return swapReport{}, cause
	}
	found := finding{verdict: refused}
	if cause == nil {
		found, cause = st.swapAndTrace(ctx, p, table, data)
	}
	if found.verdict == refused {
		// Recovery would still swap it in, unless it is withdrawn first.
		_, withdrawal := st.lease.propose(ctx, nil)
		again, err := st.trace(ctx, p, table)
		if withdrawal == nil && err == nil && again.verdict == undecided {
			return swapReport{}, cause
		}
		found.verdict = again.verdict
	}
	switch found.verdict {
	case overtaken:
		return swapReport{}, errOvertaken
	case landed:
		if err := st.registry.finish(ctx, p); err != nil {
			return swapReport{}, st.pending("is committed, but not finished", err)
		}
		return found.report, nil
	case untraceable:
		cause = errors.New("the table was dropped, or its snapshots expired, at that moment")
	case undecided, refused:
	}
	return swapReport{}, st.pending("may or may not be committed", cause)
}

// pending keeps only the text of its cause, whose kind would contradict it.
func (st *stage) pending(state string, cause error) error {
	return fault.Mark(fault.ErrPending, fmt.Errorf(
		"the load of table %s %s; its files are kept, and athenaload recover or the next load finishes or undoes it: %s", st.Name(), state, cause.Error()))
}
