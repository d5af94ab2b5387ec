package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
)

// Recover commits the dead loads that had got as far as a proposal, if the table
// has not moved on, and removes the files of the others. With abandon it gives
// up on a proposal instead, and leaves its files, and on the damaged parts of the journal.
func (f Format) Recover(ctx context.Context, request target.Request, abandon bool) (target.Recovery, error) {
	s, err := f.connect(request)
	if err != nil {
		return target.Recovery{}, err
	}
	if _, err := s.registry.current(ctx); err != nil {
		return target.Recovery{}, err
	}
	r := recovery{icebergSite: s, abandon: abandon, thorough: true}
	r.Warnings = []string{}
	err = r.recoverAll(ctx)
	if err == nil && abandon {
		err = r.salvageJournal(ctx)
	}
	if err != nil {
		return r.Recovery, err
	}
	// Recovery does not depend on the rest of the metadata being readable.
	if now, err := s.current(ctx); err == nil {
		if err := s.checkNotAtAnchor(now.table); err != nil {
			return r.Recovery, err
		}
	}
	if err := r.sweepJournal(ctx); err != nil {
		r.warn("the journal's unused files could not be removed: %v", err)
	}
	return r.Recovery, nil
}

// salvageJournal commits a change of no rows, whose journal lacks the parts that are damaged.
func (r *recovery) salvageJournal(ctx context.Context) error {
	now, err := r.current(ctx)
	if err != nil || now.table == nil || !r.isLocation(now.table.Location) {
		return err
	}
	r.salvaging = true
	defer func() { r.salvaging = false }()
	h, err := r.historyOf(ctx, now)
	if err != nil || len(h.lost) == 0 {
		return err
	}
	change := target.Change{Conditions: target.Conditions{IfExists: target.Extend}, Notes: target.Notes{Mode: "recover"}}
	t := &table{icebergSite: r.icebergSite, change: change, opened: now}
	if t.state.Definition, err = describe(now.table); err != nil {
		return t.unwritable(err)
	}
	st, err := t.Begin(ctx, *t.state.Definition)
	if err != nil {
		return err
	}
	if _, err := st.Commit(ctx, change); err != nil {
		return err
	}
	r.Abandoned++
	r.warn("the table's record of its loads was damaged, and what %s held is forgotten: a load whose id it held would run again, and --only-new may need --since",
		strings.Join(h.lost, " and "))
	return nil
}

// cleanUpAfter deletes what a commit that has landed took out of the table's metadata and journal.
func (r *recovery) cleanUpAfter(ctx context.Context, p proposal) error {
	now, err := r.current(ctx)
	if err != nil || p.creates() {
		return err
	}
	before, _, err := r.readMetadata(ctx, p.Base.File)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if err := r.removeExpired(ctx, before, now.table, p.Frees); err != nil {
		return err
	}
	return r.sweepJournal(ctx)
}

// sweepJournal deletes the segments that dead loads wrote, and those that have long been replaced.
func (r *recovery) sweepJournal(ctx context.Context) error {
	now, err := r.current(ctx)
	if err != nil || now.table == nil || !r.isLocation(now.table.Location) {
		return err
	}
	h, err := r.historyOf(ctx, now)
	if err != nil {
		return err
	}
	return h.Sweep(ctx)
}

type recovery struct {
	*icebergSite
	target.Recovery
	abandon bool
	// thorough waits out every lease. A load only waits for those with proposals,
	// and otherwise takes for dead what has long been silent.
	thorough bool
}

func (r *recovery) recoverAll(ctx context.Context) error {
	runs, err := r.leasedRuns(ctx)
	if err != nil {
		return err
	}
	// All leases are read before any is watched, so that the waits overlap.
	var suspects []suspect
	for _, run := range runs {
		record, object, err := r.readLease(ctx, run)
		switch {
		case errors.Is(err, store.ErrNotFound):
		case errors.Is(err, site.ErrDamaged):
			r.warn("left alone: %v", err)
		case err != nil:
			return err
		case !r.describesThisTable(run, record):
			r.warn("left alone: %s does not describe a load of table %s at this location", r.url(object.Key), r.Name())
		case r.thorough || record.Proposal != nil || record.Claimed || time.Since(object.Modified) > 4*r.term:
			suspects = append(suspects, suspect{run, record, object.Version, r.deadline(record, object)})
		}
	}
	var failures []error
	for _, suspect := range suspects {
		dead, err := r.claim(ctx, suspect)
		if dead {
			err = r.finishOrRollBack(ctx, suspect.run, suspect.record.Proposal)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (r *recovery) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// describesThisTable checks a record that may have been copied from elsewhere. A folder has only one table.
func (r *recovery) describesThisTable(run string, record leaseRecord) bool {
	p := record.Proposal
	return r.isLocation(record.Location) &&
		(!r.Registers() || record.Database == r.Request.Database && record.Table == r.Request.Table) &&
		(p == nil || p.Key == r.registry.proposalKey(p.Base, attemptID(run, p.Attempt)))
}

// suspect is a lease whose owner may be dead.
type suspect struct {
	run      string
	record   leaseRecord
	version  string
	deadline time.Time
}

// deadline is when a lease that stays as it is has run out. Clocks differ, so one
// that seems to have run out already is still watched for a few beats.
func (r *recovery) deadline(record leaseRecord, object store.Object) time.Time {
	age := max(time.Since(object.Modified), 0)
	if record.Claimed || age > 24*time.Hour {
		return time.Now()
	}
	return time.Now().Add(max(r.term-age, 2*r.beatInterval()))
}

// claim waits out a lease and takes it over, unless its owner shows a sign of life.
func (r *recovery) claim(ctx context.Context, s suspect) (bool, error) {
	for !s.record.Claimed {
		expired := time.Now().After(s.deadline)
		record, object, err := r.readLease(ctx, s.run)
		switch {
		case errors.Is(err, store.ErrNotFound):
			return false, nil
		case err != nil || object.Version != s.version:
			return false, err
		case expired:
			// Reading it once more tells a lost reply from a lost race.
			record.Claimed = true
			err = r.writeLease(ctx, s.run, record, site.Replacing(s.version))
			if errors.Is(err, store.ErrPrecondition) {
				stored, _, err := r.readLease(ctx, s.run)
				if errors.Is(err, store.ErrNotFound) {
					return false, nil
				}
				return err == nil && stored.Claimed && stored.Beat == record.Beat, err
			}
			return err == nil, err
		}
		if err := awsapi.Sleep(ctx, min(r.term, 5*firstWait)); err != nil {
			return false, err
		}
	}
	return true, nil
}

// finishOrRollBack ends a run whose lease is claimed. Several processes may do so at once.
func (r *recovery) finishOrRollBack(ctx context.Context, run string, p *proposal) error {
	outcome, err := r.verdictOn(ctx, run, p)
	switch {
	case err != nil:
		return fault.Mark(fault.ErrPending, fmt.Errorf(
			"an earlier load of table %s could not be finished (athenaload recover --abandon gives it up): %w", r.Name(), err))
	case outcome == landed:
		if p != nil {
			err = r.registry.finish(ctx, *p)
		}
		if err == nil {
			_, err = r.abortUploads(ctx, runFolder(run))
		}
		if err == nil && p != nil {
			if err := r.cleanUpAfter(ctx, *p); err != nil {
				r.warn("some of the table's expired files could not be deleted, and stay as orphan files: %v", err)
			}
		}
		r.Finished++
	case outcome == overtaken:
		var removed int
		removed, err = r.removeRun(ctx, run, true)
		r.AbortedUploads += removed
		if p == nil {
			r.Cancelled++
		} else {
			r.RolledBack++
		}
	default:
		var keys []string
		keys, err = r.keysOf(ctx, run, true)
		for _, key := range keys {
			r.New = append(r.New, r.Objects.URL(key))
		}
		r.Abandoned++
		r.warn("an unfinished load was given up, and its files stay in %s, since a snapshot may refer to them", r.url(runFolder(run)))
	}
	if err != nil {
		return err
	}
	return r.dropLease(ctx, run)
}

// verdictOn finds out what became of a dead run's proposal, and swaps it in if it still can land.
func (r *recovery) verdictOn(ctx context.Context, run string, p *proposal) (verdict, error) {
	if p == nil {
		// Without a proposal nothing can have landed. Looking costs little, and a deletion is final.
		now, err := r.current(ctx)
		if now.table != nil && slices.ContainsFunc(now.table.Snapshots, func(s metadata.Snapshot) bool { return strings.Contains(s.ManifestList, run) }) {
			return landed, nil
		}
		return overtaken, err
	}
	table, data, err := r.readMetadata(ctx, r.url(p.Key))
	gone := errors.Is(err, store.ErrNotFound)
	if err != nil && !gone {
		return undecided, err
	}
	found, err := r.trace(ctx, *p, table)
	switch {
	case err != nil || found.verdict != undecided || r.abandon:
		return found.verdict, err
	case gone: // It may have landed, and been dropped with the table.
		return untraceable, nil
	}
	// VACUUM may have removed the files of a proposal that has waited long.
	if err := r.verifyAdded(ctx, table); errors.Is(err, store.ErrNotFound) {
		return untraceable, nil
	} else if err != nil {
		return undecided, err
	}
	found, err = r.swapAndTrace(ctx, *p, table, data)
	return found.verdict, err
}

// verifyAdded sees that all the files that the current snapshot added are there.
func (s *icebergSite) verifyAdded(ctx context.Context, table *metadata.Table) error {
	manifests, err := s.manifestsOf(ctx, table)
	if err != nil {
		return err
	}
	manifests = slices.DeleteFunc(manifests, func(m iceberg.ManifestFile) bool { return m.SnapshotID() != *table.SnapshotID })
	var added []stagedFile
	err = s.eachEntry(ctx, manifests, func(entry iceberg.ManifestEntry) error {
		if entry.Status() != iceberg.EntryStatusADDED {
			return nil
		}
		// The proposer may have reached a local folder by another path.
		url := entry.DataFile().FilePath()
		key := url[strings.LastIndex(url, "/"+dataFolder)+1:]
		added = append(added, stagedFile{Key: key, Stats: datafile.Stats{Bytes: entry.DataFile().FileSizeBytes()}})
		return nil
	})
	if err != nil {
		return err
	}
	return s.verify(ctx, added)
}
