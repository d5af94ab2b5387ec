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
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
)

// Recover commits the dead loads that had got as far as a proposal, if the table
// has not moved on, and removes the files of the others. With abandon it gives
// up on a proposal instead, and leaves its files.
func (f Format) Recover(ctx context.Context, request target.Request, abandon bool) (target.Recovery, error) {
	s, err := f.connect(request)
	if err != nil {
		return target.Recovery{}, err
	}
	if _, err := s.registry.current(ctx); err != nil {
		return target.Recovery{}, err
	}
	r := recovery{site: s, abandon: abandon, thorough: true}
	r.Warnings = []string{}
	err = r.run(ctx)
	return r.Recovery, err
}

type recovery struct {
	*site
	target.Recovery
	abandon bool
	// thorough waits out every lease. A load only waits for those with proposals,
	// and otherwise takes for dead what has long been silent.
	thorough bool
}

func (s *site) leases(ctx context.Context) (loads []string, _ error) {
	for object, err := range s.objects.List(ctx, store.ListOptions{Prefix: leaseFolder}) {
		if err != nil {
			return nil, err
		}
		if load := loadPattern.FindString(object.Key); object.Key == leaseKey(load) {
			loads = append(loads, load)
		}
	}
	return loads, nil
}

func (r *recovery) run(ctx context.Context) error {
	loads, err := r.leases(ctx)
	if err != nil {
		return err
	}
	// All leases are read before any is watched, so that the waits overlap.
	var suspects []suspect
	for _, load := range loads {
		record, object, err := r.readLease(ctx, load)
		switch {
		case errors.Is(err, store.ErrNotFound):
		case errors.Is(err, errDamagedLease):
			r.warn("left alone: %v", err)
		case err != nil:
			return err
		case !r.isOurs(load, record):
			r.warn("left alone: %s does not describe a load of table %s at this location", r.url(object.Key), r.name())
		case r.thorough || record.Proposal != nil || record.Claimed || time.Since(object.Modified) > 4*r.term:
			suspects = append(suspects, suspect{load, record, object.Version, r.deadline(record, object)})
		}
	}
	var failures []error
	for _, suspect := range suspects {
		dead, err := r.claim(ctx, suspect)
		if dead {
			err = r.wind(ctx, suspect.load, suspect.record.Proposal)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (r *recovery) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// isOurs checks a record that may have been copied from elsewhere. A folder has only one table.
func (r *recovery) isOurs(load string, record leaseRecord) bool {
	_, inFolder := r.registry.(folderRegistry)
	p := record.Proposal
	return r.isLocation(record.Location) &&
		(inFolder || record.Database == r.request.Database && record.Table == r.request.Table) &&
		(p == nil || p.Key == r.registry.proposalKey(p.Base, attemptID(load, p.Attempt)))
}

type suspect struct {
	load     string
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
		record, object, err := r.readLease(ctx, s.load)
		switch {
		case errors.Is(err, store.ErrNotFound):
			return false, nil
		case err != nil || object.Version != s.version:
			return false, err
		case expired:
			// Reading it once more tells a lost reply from a lost race.
			record.Claimed = true
			err = r.writeLease(ctx, s.load, record, r.putIf(store.Condition{IfVersion: s.version}))
			if errors.Is(err, store.ErrPrecondition) {
				stored, _, err := r.readLease(ctx, s.load)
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

// wind winds up a claimed load. Several processes may do so at once.
func (r *recovery) wind(ctx context.Context, load string, p *proposal) error {
	outcome, err := r.decide(ctx, load, p)
	switch {
	case err != nil:
		return fault.Mark(fault.ErrPending, fmt.Errorf(
			"an earlier load of table %s could not be finished (athenaload recover --table-format iceberg --abandon gives it up): %w", r.name(), err))
	case outcome == landed:
		if p != nil {
			err = r.registry.finish(ctx, *p)
		}
		if err == nil {
			_, err = r.abortUploads(ctx, load)
		}
		r.Finished++
	case outcome == overtaken:
		var removed int
		removed, err = r.sweep(ctx, load, true)
		r.AbortedUploads += removed
		if p == nil {
			r.Cancelled++
		} else {
			r.RolledBack++
		}
	default:
		var keys []string
		keys, err = r.keysOf(ctx, load, true)
		for _, key := range keys {
			r.New = append(r.New, r.objects.URL(key))
		}
		r.Abandoned++
		r.warn("an unfinished load was given up, and its files stay in %s, since a snapshot may refer to them", r.url(dataFolder+load+"/"))
	}
	if err != nil {
		return err
	}
	return r.dropLease(ctx, load)
}

func (r *recovery) decide(ctx context.Context, load string, p *proposal) (verdict, error) {
	if p == nil {
		// Without a proposal nothing can have landed. Looking costs little, and a deletion is final.
		now, err := r.current(ctx)
		if now.table != nil && slices.ContainsFunc(now.table.Snapshots, func(s metadata.Snapshot) bool { return strings.Contains(s.ManifestList, load) }) {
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
	case gone: // With the table, after it had landed.
		return untraceable, nil
	}
	// To an engine's removal of orphans, the files of a proposal that has waited long are orphans.
	if err := r.verifyAdded(ctx, table); errors.Is(err, store.ErrNotFound) {
		return untraceable, nil
	} else if err != nil {
		return undecided, err
	}
	found, err = r.settle(ctx, *p, table, data)
	return found.verdict, err
}

// verifyAdded sees that all the files that the current snapshot added are there.
func (s *site) verifyAdded(ctx context.Context, table *metadata.Table) error {
	manifests, err := s.manifestsOf(ctx, table)
	if err != nil {
		return err
	}
	manifests = slices.DeleteFunc(manifests, func(m iceberg.ManifestFile) bool { return m.SnapshotID() != *table.SnapshotID })
	var added []File
	err = s.eachEntry(ctx, manifests, func(entry iceberg.ManifestEntry) error {
		if entry.Status() != iceberg.EntryStatusADDED {
			return nil
		}
		// The proposer may have reached a local folder by another path.
		url := entry.DataFile().FilePath()
		key := url[strings.LastIndex(url, "/"+dataFolder)+1:]
		added = append(added, File{Key: key, Stats: datafile.Stats{Bytes: entry.DataFile().FileSizeBytes()}})
		return nil
	})
	if err != nil {
		return err
	}
	return s.verify(ctx, added)
}

// keysOf lists a load's files. Only one that began to commit has any in the metadata folder.
func (s *site) keysOf(ctx context.Context, load string, withMetadata bool) (keys []string, _ error) {
	prefixes := []string{dataFolder + load + "/"}
	if withMetadata {
		prefixes = append(prefixes, metadataFolder)
	}
	for _, prefix := range prefixes {
		for object, err := range s.objects.List(ctx, store.ListOptions{Prefix: prefix}) {
			if err != nil {
				return nil, err
			}
			if strings.Contains(object.Key, load) {
				keys = append(keys, object.Key)
			}
		}
	}
	return keys, nil
}

func (s *site) abortUploads(ctx context.Context, load string) (aborted int, _ error) {
	for upload, err := range s.objects.Uploads(ctx, dataFolder+load+"/") {
		if err == nil {
			err = s.objects.Abort(ctx, upload)
		}
		if err != nil {
			return aborted, err
		}
		aborted++
	}
	return aborted, nil
}

// sweep removes everything of a load that can no longer land, and counts its data files.
func (s *site) sweep(ctx context.Context, load string, withMetadata bool) (int, error) {
	removed, abortErr := s.abortUploads(ctx, load)
	keys, err := s.keysOf(ctx, load, withMetadata)
	if err == nil {
		err = s.remove(ctx, keys)
	}
	for _, key := range keys {
		if strings.HasPrefix(key, dataFolder) {
			removed++
		}
	}
	return removed, errors.Join(abortErr, err)
}

func (s *site) remove(ctx context.Context, keys []string) error {
	objects := make([]store.Object, len(keys))
	for i, key := range keys {
		objects[i].Key = key
	}
	return s.objects.Delete(ctx, objects...)
}
