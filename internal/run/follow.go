package run

import (
	"context"
	"errors"
	"math"
	"os"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
)

// follower commits what has arrived, once an interval.
type follower struct {
	// session is a copy, whose settings the follower changes from one load to the next.
	session  Session
	interval time.Duration
	onCommit func(Report)
}

// Follow loads what the inputs gain until ctx ends, or a stream does. The end of ctx is no
// failure: what has been read is committed first. The report is that of a load that failed for good.
func (s *Session) Follow(ctx context.Context, interval time.Duration, inputs []Input, onCommit func(Report)) (Report, error) {
	f, report := follower{*s, interval, onCommit}, NewReport(s.settings, s.process)
	streams := slices.ContainsFunc(inputs, isStream)
	switch {
	case interval <= 0:
		return report, fault.Config("--follow needs the time between commits, such as 30s")
	case !s.settings.adds():
		return report, fault.Config("--follow needs --if-exists append, upsert or scd2, which keep the rows of its earlier commits")
	case s.settings.DeleteMissing:
		return report, fault.Config("--delete-missing needs a full snapshot in one load, and --follow cuts its input into many")
	case s.settings.LoadID != "":
		return report, fault.Config("--follow commits many times, so one --load-id cannot name them; leave it out, or use --label")
	case streams && (len(inputs) > 1 || s.settings.OnlyNew):
		return report, fault.Config("--follow takes either one pipe, without --only-new, or else folders, files and prefixes")
	}
	f.session.settings.OnlyNew = !streams
	if s.settings.readOnly() || s.settings.Execution == disabled {
		report, err := f.session.Load(ctx, inputs)
		if err == nil {
			onCommit(report)
		}
		return report, err
	}
	if _, err := parseDeclarations(s.settings); err != nil {
		return report, err
	}
	if streams {
		return f.followStream(ctx, inputs[0])
	}
	return f.followFiles(ctx, inputs)
}

func isStream(in Input) bool {
	if in.Open != nil {
		return true
	}
	info, err := os.Stat(in.Name)
	return err == nil && !info.IsDir() && !info.Mode().IsRegular()
}

func (f *follower) followFiles(ctx context.Context, inputs []Input) (Report, error) {
	type version struct {
		path          string
		size, modTime int64
	}
	// firstSeen holds the new local files, which may still be being written.
	firstSeen := map[version]time.Time{}
	for ticks := time.NewTicker(f.interval); ; {
		stillNew := map[version]time.Time{}
		ready := func(path string, size, modTime int64) bool {
			file := version{path, size, modTime}
			since, seen := firstSeen[file]
			if !seen {
				since = time.Now()
			}
			stillNew[file] = since
			// Ticks come a little early or late, which must not cost a file a whole interval.
			return time.Since(since) >= f.interval*9/10
		}
		report, err := f.commit(ctx, func(ctx context.Context) (Report, error) { return f.session.loadReady(ctx, inputs, ready) })
		if errors.Is(err, errStopped) {
			return report, nil // The files are still there for the next run.
		}
		if err != nil {
			return report, err
		}
		firstSeen = stillNew
		select {
		case <-ticks.C:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return report, nil
		}
	}
}

var errStopped = errors.New("stopped while a failed load was waiting to be tried again")

// commit runs a load, and again after each fault that may pass. The end of ctx ends only the waiting.
func (f *follower) commit(ctx context.Context, load func(context.Context) (Report, error)) (Report, error) {
	var report Report
	var failure error
	waits := &backoff.ExponentialBackOff{InitialInterval: min(f.interval, time.Second), MaxInterval: time.Minute, Multiplier: 2, RandomizationFactor: 0.5}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		report, failure = load(context.WithoutCancel(ctx))
		if failure == nil || report.Status == Loaded || isPermanent(failure) {
			return struct{}{}, nil
		}
		f.session.logger.WarnContext(ctx, "the load failed, and will be tried again: "+report.Mask(failure.Error()))
		return struct{}{}, failure
	}, backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(math.MaxInt64))
	if err != nil {
		return report, fault.Mark(errStopped, failure)
	}
	if failure != nil && report.Status == Loaded {
		report.warn(failure.Error()) // Only --verify failed, and the rows are in the table.
	} else if failure != nil {
		return report, failure
	}
	if report.Status != UpToDate {
		f.onCommit(report)
		f.session.settings.Execution = execute // A validation comes before the first commit only.
	}
	return report, nil
}

// isPermanent reports whether a load would fail again until someone mends the cause.
func isPermanent(err error) bool {
	kinds := []error{
		fault.ErrConfig, fault.ErrExists, fault.ErrBadRecord, fault.ErrLimit, store.ErrRefused, site.ErrDamaged,
		input.ErrCorrupt, errChangedInput, errNoSchema,
	}
	return awsapi.Denied(err) || slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}
