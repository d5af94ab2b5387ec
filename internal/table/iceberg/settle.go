package iceberg

import (
	"context"
	"errors"
	"fmt"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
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
	// untraceable: the table has been dropped, or has expired the snapshots that would tell.
	untraceable
)

// settlement is a verdict, with the table as it was then.
type settlement struct {
	verdict verdict
	now     version
	receipt receipt
}

// settle swaps a proposal in, and finds out what came of it. The error is the
// reason for a verdict of undecided or refused.
func (s *site) settle(ctx context.Context, p proposal, table *metadata.Table, data []byte) (settlement, error) {
	for try := 1; ; try++ {
		done, failure := s.registry.swap(ctx, p, table, data)
		if failure == nil {
			return settlement{verdict: landed, receipt: done}, nil
		}
		// A lost reply, repeated by the client, looks like a lost race.
		found, err := s.trace(ctx, p, table)
		found.receipt = done
		switch {
		case err != nil:
			return found, fmt.Errorf("%w; and then: %w", failure, err)
		case found.verdict != undecided:
			return found, nil
		case errors.Is(failure, errRefused) && found.now.pointer == p.Base:
			found.verdict = refused
			return found, failure
		case !errors.Is(failure, errContended) || try == 5 || awsapi.Sleep(ctx, firstWait<<try) != nil:
			return found, failure
		}
	}
}

// trace reads the table to see what became of a proposal, whose table is needed only if Athena creates it.
func (s *site) trace(ctx context.Context, p proposal, proposed *metadata.Table) (settlement, error) {
	now, err := s.current(ctx)
	switch {
	case errors.Is(err, errNotIceberg) && p.creates():
		return settlement{verdict: overtaken}, nil
	case errors.Is(err, errNotIceberg):
		return settlement{verdict: untraceable}, nil
	case err != nil:
		return settlement{}, err
	case now.pointer == p.Base || p.Athena && proposed != nil && s.madeFor(now.table, proposed):
		return settlement{verdict: undecided, now: now}, nil
	}
	return settlement{verdict: judge(p, now.table), now: now}, nil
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
