package hive

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// longDead is the silence after which a load cancels another without watching it.
const longDead = time.Hour

// heartbeatObjects is what the heartbeat folder holds of one load.
type heartbeatObjects struct {
	// record has no Key if only pages are left.
	record store.Object
	keys   []string
}

// listHeartbeats returns the loads that have a heartbeat, by run.
func (s *tableSite) listHeartbeats(ctx context.Context) (map[string]heartbeatObjects, error) {
	found := map[string]heartbeatObjects{}
	for object, err := range s.Objects.List(ctx, store.ListOptions{Prefix: heartbeatFolder + "_"}) {
		if err != nil {
			return nil, err
		}
		run, _, _ := strings.Cut(strings.TrimPrefix(object.Key, heartbeatFolder+"_"), ".")
		if !isRun(run) {
			continue
		}
		t := found[run]
		t.keys = append(t.keys, object.Key)
		if object.Key == heartbeatKey(run) {
			t.record = object
		}
		found[run] = t
	}
	return found, nil
}

func (s *tableSite) openUploads(ctx context.Context) ([]store.Upload, error) {
	var uploads []store.Upload
	for upload, err := range s.Objects.Uploads(ctx, "") {
		if err != nil {
			return nil, err
		}
		uploads = append(uploads, upload)
	}
	return uploads, nil
}

// sweep removes what dead, undecided loads staged. The uploads are listed before
// the heartbeats, so that any live load that owns one of them is seen.
func (s *tableSite) sweep(ctx context.Context, report *target.Recovery) error {
	uploads, err := s.openUploads(ctx)
	if errors.Is(err, store.ErrRefused) {
		report.Warnings = append(report.Warnings, "some uploads of dead loads may stay open, since the uploads could not be listed: "+err.Error())
	} else if err != nil {
		return err
	}
	all, err := s.listHeartbeats(ctx)
	if err != nil {
		return err
	}
	silent, since := maps.Clone(all), time.Now()
	for last := false; len(silent) > 0 && !last; {
		if err := awsapi.Sleep(ctx, s.term/16); err != nil {
			return err
		}
		last = time.Since(since) >= s.term
		if err := s.keepUnchanged(ctx, silent); err != nil {
			return err
		}
	}
	return s.abortUploadsOfDeadLoads(ctx, uploads, all, silent, report)
}

// sweepLongDead is a sweep that waits for nobody. It goes by the store's clock,
// which has just stamped the caller's own heartbeat.
func (s *tableSite) sweepLongDead(ctx context.Context, run string, report *target.Recovery) error {
	dead, err := s.listHeartbeats(ctx)
	now := dead[run].record.Modified
	maps.DeleteFunc(dead, func(_ string, t heartbeatObjects) bool {
		return t.record.Key == "" || now.Sub(t.record.Modified) < longDead
	})
	if err != nil || len(dead) == 0 {
		return err
	}
	uploads, err := s.openUploads(ctx)
	if err != nil && !errors.Is(err, store.ErrRefused) {
		return err
	}
	all, err := s.listHeartbeats(ctx)
	if err != nil {
		return err
	}
	return s.abortUploadsOfDeadLoads(ctx, uploads, all, dead, report)
}

// keepUnchanged drops the loads whose heartbeat has moved or gone.
func (s *tableSite) keepUnchanged(ctx context.Context, loads map[string]heartbeatObjects) error {
	now, err := s.listHeartbeats(ctx)
	if err == nil {
		maps.DeleteFunc(loads, func(run string, t heartbeatObjects) bool {
			return len(now[run].keys) == 0 || now[run].record.Version != t.record.Version
		})
	}
	return err
}

// abortUploadsOfDeadLoads cancels the silent loads and aborts their uploads, with any other listed
// upload that has one of our names and that no live load could own. Those come
// of a death between two heartbeats, or of a lost reply to an upload's start.
func (s *tableSite) abortUploadsOfDeadLoads(ctx context.Context, listed []store.Upload, all, silent map[string]heartbeatObjects, report *target.Recovery) error {
	if err := s.cancelLoads(ctx, silent, report); err != nil {
		return err
	}
	toAbort := map[store.Upload]bool{} // true if known to be open
	liveStems, deadStems := map[string]bool{}, map[string]bool{}
	for run, t := range all {
		stems, keys := liveStems, []string{heartbeatKey(run)}
		_, dead := silent[run]
		if dead {
			stems, keys = deadStems, t.keys
		}
		for _, key := range keys {
			found, _, err := site.ReadRecord[heartbeatRecord](ctx, s.Objects, key, firstVersion.Version)
			if err != nil && (!dead || !errors.Is(err, site.ErrDamaged)) {
				return err
			}
			stems[found.Stem] = true
			// Rewritten files have the run in their names, whatever the stem of the others.
			stems[runStem(s.Request.Table, run)] = true
			for _, upload := range found.Uploads {
				if dead && isDataKey(upload.Key) {
					toAbort[upload] = false
				}
			}
		}
	}
	ours := fileNames(s.Request.Table)
	for _, upload := range listed {
		folder, name := splitKey(upload.Key)
		match := ours.FindStringSubmatch(name)
		_, named := toAbort[upload]
		if named || match != nil && !liveStems[match[1]] && isDataKey(upload.Key) &&
			(isPartitionFolder(folder) || deadStems[match[1]] && match[1] != tableStem(s.Request.Table)) {
			toAbort[upload] = true
		}
	}
	var aborted atomic.Int64
	err := site.Each(s.Workers, slices.Collect(maps.Keys(toAbort)), func(_ int, upload store.Upload) error {
		open := toAbort[upload]
		if !open {
			open, _ = s.Objects.IsOpen(ctx, upload) // only the count depends on it
		}
		err := s.Objects.Abort(ctx, upload)
		if open && err == nil {
			aborted.Add(1)
		}
		return err
	})
	report.AbortedUploads += int(aborted.Load())
	if err != nil {
		return err
	}
	for run := range silent {
		if err := s.removeHeartbeat(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

// isPartitionFolder tells the table's own folders from those of a table inside its location.
func isPartitionFolder(folder string) bool {
	for name := range strings.SplitSeq(folder, "/") {
		if name != "" && !strings.Contains(name, "=") {
			return false
		}
	}
	return true
}

// cancelLoads bars the loads from deciding, before any upload of theirs is
// touched. It drops from silent those that turn out to have lived.
func (s *tableSite) cancelLoads(ctx context.Context, silent map[string]heartbeatObjects, report *target.Recovery) error {
	for len(silent) > 0 {
		head, err := s.finishNewestEntry(ctx, report, false)
		if err == nil {
			err = s.keepUnchanged(ctx, silent)
		}
		if err != nil || len(silent) == 0 {
			return err
		}
		switch err := s.appendCancellation(ctx, head, slices.Sorted(maps.Keys(silent))); {
		case err == nil:
			report.Cancelled += len(silent)
			return nil
		case !errors.Is(err, errLostRace):
			// No load hangs on this entry, so its kind of failure is dropped.
			return errors.Join(ctx.Err(), errors.New("cancel dead loads: "+err.Error()))
		}
	}
	return nil
}
