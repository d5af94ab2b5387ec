package iceberg

import (
	"context"
	"errors"
	"fmt"

	"github.com/cenkalti/backoff/v5"

	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/journal"
	"github.com/athenaload/athenaload/internal/table/site"
)

// verdict is what became of a proposal.
type verdict int

const (
	// undecided: it has not landed, or not that anyone could see, and still may.
	undecided verdict = iota
	// landed: its snapshot is in the table.
	landed
	// overtaken: the table has left its base without it, so it never can land.
	overtaken
	// refused: this process's swap did not happen and will not, though another's could.
	refused
	// untraceable: the table has been dropped, or neither its snapshots nor its journal tell.
	untraceable
)

// finding is a verdict, with the table as it was then.
type finding struct {
	verdict verdict
	now     version
	report  swapReport
}

// maxSwaps bounds the swaps of one proposal that the catalog turns down although the table has not moved on.
const maxSwaps = 5

// swapAndTrace swaps a proposal in, and finds out what came of it. The error is
// the reason for a verdict of undecided or refused.
func (s *icebergSite) swapAndTrace(ctx context.Context, p proposal, table *metadata.Table, data []byte) (finding, error) {
	return backoff.Retry(ctx, func() (finding, error) {
		done, failure := s.registry.swap(ctx, p, table, data)
		if failure == nil {
			return finding{verdict: landed, report: done}, nil
		}
		// A lost reply, repeated by the client, looks like a lost race.
		found, err := s.trace(ctx, p, table)
		found.report = done
		switch {
		case err != nil:
			failure = fmt.Errorf("%w; and then: %w", failure, err)
		case found.verdict != undecided:
			return found, nil
		case errors.Is(failure, errRefused) && found.now.pointer == p.Base:
			found.verdict = refused
		case errors.Is(failure, errContended):
			return found, failure
		}
		return found, backoff.Permanent(failure)
	}, backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: 2 * firstWait, MaxInterval: longestWait, Multiplier: 2}), backoff.WithMaxTries(maxSwaps))
}

// trace reads the table to see what became of a proposal, whose table is needed only if Athena creates it.
func (s *icebergSite) trace(ctx context.Context, p proposal, proposed *metadata.Table) (finding, error) {
	now, err := s.current(ctx)
	switch {
	case errors.Is(err, errNotIceberg) && p.creates():
		return finding{verdict: overtaken}, nil
	case errors.Is(err, errNotIceberg):
		return finding{verdict: untraceable}, nil
	case err != nil:
		return finding{}, err
	case now.pointer == p.Base || p.Athena && proposed != nil && s.madeFor(now.table, proposed):
		return finding{verdict: undecided, now: now}, nil
	}
	found := finding{verdict: judge(p, now.table), now: now}
	if found.verdict == untraceable && now.table != nil && (p.creates() || now.table.UUID == p.TableUUID) {
		found.verdict, err = s.judgeByJournal(ctx, p, now)
	}
	return found, err
}

// judgeByJournal finds out what became of a proposal when the snapshot with its sequence number has expired.
func (s *icebergSite) judgeByJournal(ctx context.Context, p proposal, now version) (verdict, error) {
	var record journal.Record
	var found bool
	h, err := s.historyOf(ctx, now)
	if err == nil {
		record, found, err = h.Find(ctx, p.Sequence)
	}
	switch {
	case errors.Is(err, site.ErrDamaged):
		return untraceable, nil
	case err != nil:
		return undecided, err
	case found && record.Ref.Snapshot == p.SnapshotID:
		return landed, nil
	case found || h.vouchesFor(p.Sequence):
		return overtaken, nil
	}
	return untraceable, nil
}

// judge looks for the snapshot with the proposal's sequence number, which only one commit ever gets.
func judge(p proposal, table *metadata.Table) verdict {
	if table == nil || !p.creates() && table.UUID != p.TableUUID {
		return untraceable
	}
	outcome := untraceable
	if table.LastSequenceNumber < p.Sequence {
		outcome = overtaken
	}
	for _, snapshot := range table.Snapshots {
		if snapshot.ID == p.SnapshotID {
			return landed
		}
		if snapshot.SequenceNumber == p.Sequence {
			outcome = overtaken
		}
	}
	return outcome
}
