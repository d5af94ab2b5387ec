package iceberg

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
)

const (
	// maxAttempts bounds the races that one load loses. Each is won by another commit.
	maxAttempts = 50
	firstWait   = 20 * time.Millisecond
	longestWait = 2 * time.Second
)

var errOvertaken = errors.New("other commits kept coming first")

// Commit makes one snapshot of the staged files, on whatever the table then is.
func (st *stage) Commit(ctx context.Context, _ target.Change) (target.Outcome, error) {
	outcome, err := st.commit(ctx)
	cleanCtx := context.WithoutCancel(ctx)
	switch {
	case errors.Is(err, fault.ErrPending):
		st.close()
	case err != nil || outcome.Skip != "":
		if err := st.Abort(cleanCtx); err != nil {
			st.logger.WarnContext(ctx, leftovers(err))
		}
	default:
		st.close()
		// A lost reply can start an upload twice. A lease that stays has recovery look again.
		_, err := st.abortUploads(cleanCtx, st.lease.load)
		if err == nil || errors.Is(err, store.ErrRefused) {
			err = st.dropLease(cleanCtx, st.lease.load)
		}
		if err != nil {
			outcome.Warnings = append(outcome.Warnings, leftovers(err))
		}
	}
	return outcome, err
}

func leftovers(err error) string {
	return fmt.Sprintf("the load left files that are no part of the table; athenaload recover --table-format iceberg removes them: %v", err)
}

func (st *stage) commit(ctx context.Context) (target.Outcome, error) {
	if err := st.uploads.wait(ctx); err != nil {
		return target.Outcome{}, err
	}
	if err := st.verify(ctx, st.ledger.files); err != nil {
		return target.Outcome{}, err
	}
	number := 0
	waits := &backoff.ExponentialBackOff{InitialInterval: firstWait, MaxInterval: longestWait, Multiplier: 1.5, RandomizationFactor: 1}
	outcome, err := backoff.Retry(ctx, func() (attempted, error) {
		number++
		outcome, err := st.attempt(ctx, number)
		if errors.Is(err, errOvertaken) {
			return attempted{}, err
		}
		// Retry would report an interruption in place of this, which may be a pending commit.
		return attempted{outcome, err}, nil
	}, backoff.WithBackOff(waits), backoff.WithMaxTries(maxAttempts), backoff.WithMaxElapsedTime(time.Duration(math.MaxInt64)))
	if errors.Is(err, errOvertaken) {
		err = st.conflict(err)
	}
	if err != nil {
		return target.Outcome{}, err
	}
	return outcome.Outcome, outcome.err
}

type attempted struct {
	target.Outcome
	err error
}

// verify sees that every file is in the store, whole.
func (s *site) verify(ctx context.Context, files []File) error {
	missing, folders := map[string]int64{}, map[string]bool{}
	for _, file := range files {
		missing[file.Key] = file.Stats.Bytes
		folders[dataFolder+loadPattern.FindString(file.Key)+"/"] = true
	}
	for folder := range folders {
		for object, err := range s.objects.List(ctx, store.ListOptions{Prefix: folder}) {
			if err != nil {
				return err
			}
			if missing[object.Key] == object.Size {
				delete(missing, object.Key)
			}
		}
	}
	for key := range missing {
		return fault.Mark(store.ErrNotFound, fmt.Errorf("the staged file %s has been removed or changed; nothing was loaded", s.url(key)))
	}
	return nil
}

// attempt proposes a snapshot on the table as it is now.
func (st *stage) attempt(ctx context.Context, number int) (target.Outcome, error) {
	base, err := st.current(ctx)
	if err != nil {
		return target.Outcome{}, err
	}
	if skip, err := st.admit(base.table); skip != "" || err != nil {
		return st.skipped(skip, base.table), err
	}
	next, definition, err := st.nextVersion(base, st.definition)
	if err != nil {
		return target.Outcome{}, st.conflict(err)
	}
	st.proposing = true
	w := newSnapshotWriter(st.site, next, attemptID(st.lease.load, number), 1+rand.Int64N(math.MaxInt64))
	if err := st.writeSnapshot(ctx, w); err != nil {
		return target.Outcome{}, err
	}
	p := proposal{
		Attempt: number, Base: base.pointer, Key: st.registry.proposalKey(base.pointer, w.attempt),
		TableUUID: next.UUID, SnapshotID: w.id, Sequence: next.LastSequenceNumber,
	}
	outcome := target.Outcome{Definition: definition, DDL: st.ddl(definition)}
	if p.creates() {
		p.Athena, _ = st.needsAthena(definition)
	}
	data, err := next.Marshal()
	if err == nil {
		_, err = w.put(ctx, p.Key, data)
	}
	if err == nil {
		err = st.objects.Sync(ctx)
	}
	if err == nil {
		var done receipt
		done, err = st.decide(ctx, p, next, data)
		outcome.QueryID, outcome.Warnings = done.queryID, done.warnings
	}
	if errors.Is(err, errOvertaken) {
		st.logger.InfoContext(ctx, "another commit came first", "attempt", number)
		if p.Athena {
			w.written = append(w.written, successorKey(p))
		}
		if err := st.remove(ctx, w.written); err != nil {
			return target.Outcome{}, err
		}
	}
	if err != nil {
		return target.Outcome{}, err
	}
	for _, file := range st.ledger.files {
		outcome.Files = append(outcome.Files, st.objects.URL(file.Key))
	}
	slices.Sort(outcome.Files)
	return outcome, nil
}

func (s *site) skipped(skip target.Skip, table *metadata.Table) target.Outcome {
	if skip == "" || table == nil {
		return target.Outcome{Skip: skip}
	}
	definition, err := definitionOf(table)
	if err != nil {
		return target.Outcome{Skip: skip}
	}
	return target.Outcome{Skip: skip, Definition: definition, DDL: s.ddl(definition)}
}

// decide records the proposal and swaps it in. Unless the error is
// fault.ErrPending, the proposal has landed or never can.
func (st *stage) decide(ctx context.Context, p proposal, table *metadata.Table, data []byte) (receipt, error) {
	if err := ctx.Err(); err != nil {
		return receipt{}, err
	}
	ctx, cancel := outlive(ctx, commitGrace)
	defer cancel()
	sent, cause := st.lease.propose(ctx, &p)
	if !sent {
		return receipt{}, cause
	}
	found := settlement{verdict: refused}
	if cause == nil {
		found, cause = st.settle(ctx, p, table, data)
	}
	if found.verdict == refused {
		// Recovery would still swap it in, unless it is withdrawn first.
		_, withdrawal := st.lease.propose(ctx, nil)
		again, err := st.trace(ctx, p, table)
		if withdrawal == nil && err == nil && again.verdict == undecided {
			return receipt{}, cause
		}
		found.verdict = again.verdict
	}
	switch found.verdict {
	case overtaken:
		return receipt{}, errOvertaken
	case landed:
		if err := st.registry.finish(ctx, p); err != nil {
			return receipt{}, st.pending("is committed, but not finished", err)
		}
		return found.receipt, nil
	case untraceable:
		cause = errors.New("the table was dropped, or its snapshots expired, at that moment")
	case undecided, refused:
	}
	return receipt{}, st.pending("may or may not be committed", cause)
}

// pending keeps only the text of its cause, whose kind would contradict it.
func (st *stage) pending(state string, cause error) error {
	return fault.Mark(fault.ErrPending, fmt.Errorf(
		"the load of table %s %s; its files are kept, and athenaload recover --table-format iceberg or the next load settles it: %s", st.name(), state, cause.Error()))
}
