package hive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// jobStem begins the names of a job's files. The shard's number follows, which
// also keeps them from [fileNames], and so from recovery's sweep.
func jobStem(request target.Request, job target.Job) string {
	if appends(request.Change()) {
		return tableStem(request.Table) + "-" + job.Run + "-"
	}
	return tableStem(request.Table) + "-"
}

// shardOfKey returns a function that gives the shard whose file a key could be, or -1.
func shardOfKey(request target.Request, job target.Job) func(key string) int {
	names := regexp.MustCompile(`^` + regexp.QuoteMeta(jobStem(request, job)) + `(\d{5})(?:_\d{5,})?\.(?:parquet|orc)$`)
	return func(key string) int {
		_, name := splitKey(key)
		match := names.FindStringSubmatch(name)
		if match == nil || !isDataKey(key) {
			return -1
		}
		shard, _ := strconv.Atoi(match[1]) // five digits
		return shard
	}
}

// NewJob implements [target.JobFormat].
func (format) NewJob(table target.Table) target.Job {
	t := table.(*openTable) // Open returns nothing else.
	return target.Job{Run: newRun(), Since: t.since, Base: t.opened.definition}
}

// Join implements [target.JobFormat].
func (h format) Join(ctx context.Context, request target.Request, job target.Job, shard int) (target.Table, error) {
	s, err := h.openSite(request)
	if err != nil {
		return nil, err
	}
	t := &openTable{tableSite: s, change: request.Change(), since: job.Since, opened: &view{definition: job.Base}, state: target.State{Definition: job.Base}}
	// Registered partitions may be in folders of their own.
	if base := t.base(); s.Registers() && base != nil && len(base.PartitionKeys) > 0 {
		if t.opened.table, err = s.Catalog.Table(ctx, request.Database, request.Table); err != nil {
			return nil, err
		}
	}
	return shardTable{t, job, shard}, nil
}

type shardTable struct {
	*openTable
	job   target.Job
	shard int
}

func (t shardTable) Begin(ctx context.Context, definition target.Definition) (target.Stage, error) {
	s := t.newStage(ctx, definition)
	s.stem = fmt.Sprintf("%s%05d", jobStem(t.Request, t.job), t.shard)
	// This heartbeat is written only if Abort fails, to hand the uploads to recovery.
	s.heartbeat = &heartbeat{site: t.tableSite, run: s.load.run, stop: func() {}, record: heartbeatRecord{Versioned: firstVersion, Stem: s.stem}}
	return shardStage{s, t.shard}, nil
}

type shardStage struct {
	*stage
	shard int
}

func (s shardStage) Detach(ctx context.Context) (target.Part, error) {
	err := s.awaitFiles(ctx)
	part := target.Part{Shard: s.shard, Attempt: s.load.run}
	if err == nil {
		part.Files, err = json.Marshal(s.load.files)
	}
	if err != nil {
		return part, errors.Join(err, s.Abort(ctx))
	}
	s.end()
	return part, nil
}

// filesOf reads parts, which are data, and refuses a key that is not their shard's.
func filesOf(request target.Request, job target.Job, parts ...target.Part) ([]stagedFile, error) {
	var all []stagedFile
	shardOf := shardOfKey(request, job)
	for _, part := range parts {
		var files []stagedFile
		if err := json.Unmarshal(part.Files, &files); err != nil {
			return nil, fmt.Errorf("the list of shard %d's files is not valid: %w", part.Shard, err)
		}
		for _, file := range files {
			if shardOf(file.Key) != part.Shard {
				return nil, fmt.Errorf("shard %d lists %q, which cannot be one of its files", part.Shard, file.Key)
			}
		}
		all = append(all, files...)
	}
	return all, nil
}

// CommitJob implements [target.JobFormat].
func (h format) CommitJob(ctx context.Context, request target.Request, job target.Job, commit target.JobCommit) (target.Outcome, error) {
	files, err := filesOf(request, job, commit.Change.Add...)
	if err != nil {
		return target.Outcome{}, err
	}
	t, err := h.openTable(ctx, request, commit.Change)
	if err != nil {
		return target.Outcome{}, err
	}
	if t.state.Skip != "" {
		return target.Outcome{Skip: t.state.Skip, Former: t.state.Definition, Warnings: t.state.Warnings}, nil
	}
	if err := commit.Proceed(ctx); err != nil {
		return target.Outcome{}, err
	}
	// Each commit has a run of its own, so that of two at once only one takes the entry for its own.
	load := stagedLoad{run: newRun(), job: job.Run, since: job.Since, base: job.Base, definition: commit.Definition, files: files}
	decided, err := t.decideJob(ctx, load)
	decided.outcome.Warnings = slices.Concat(t.state.Warnings, decided.outcome.Warnings)
	if decided.entry == nil {
		return decided.outcome, err
	}
	return t.publishLoad(ctx, decided)
}

// decideJob is decide with a heartbeat if the table is new, so that a first Iceberg load sees this one.
func (t *openTable) decideJob(ctx context.Context, load stagedLoad) (decision, error) {
	if !t.opened.isNew() {
		return t.decide(ctx, load)
	}
	beating, err := t.startHeartbeat(ctx, load.run, "")
	if err != nil {
		return decision{}, err
	}
	decided, err := t.decide(ctx, load)
	beating.stop()
	if decided.entry == nil {
		ctx, cancel := store.Outlive(ctx, interruptGrace)
		defer cancel()
		_ = t.removeHeartbeat(ctx, load.run) // recovery removes one that is left
	}
	return decided, err
}

// Fence implements [target.JobFormat]. It cancels the job through the log.
func (h format) Fence(ctx context.Context, request target.Request, job target.Job) (target.Fate, error) {
	s, err := h.openSite(request)
	if err != nil {
		return target.NotLanded, err
	}
	for {
		head, err := s.finishNewestEntry(ctx, new(target.Recovery), false)
		if err != nil {
			return target.NotLanded, err
		}
		if landed, err := s.alreadyLoaded(ctx, request.LoadID); landed || err != nil {
			return target.Landed, err
		}
		if err := s.appendCancellation(ctx, head, []string{job.Run}); !errors.Is(err, errLostRace) {
			return target.NotLanded, err
		}
	}
}

// DiscardPart implements [target.JobFormat].
func (h format) DiscardPart(ctx context.Context, request target.Request, job target.Job, part target.Part) error {
	files, err := filesOf(request, job, part)
	if err != nil {
		return err
	}
	s, err := h.openSite(request)
	if err != nil {
		return err
	}
	return site.Each(s.Workers, files, func(_ int, file stagedFile) error { return s.Objects.Abort(ctx, file.Upload) })
}

// SweepJob implements [target.JobFormat]. What was committed is no longer an upload.
func (h format) SweepJob(ctx context.Context, request target.Request, job target.Job, sweep target.JobSweep) ([]string, error) {
	s, err := h.openSite(request)
	if err != nil {
		return nil, err
	}
	uploads, err := s.openUploads(ctx)
	if errors.Is(err, store.ErrRefused) {
		return []string{"if a worker was killed, its uploads are still open: " + err.Error()}, nil
	}
	shardOf, ownNames := shardOfKey(request, job), appends(request.Change())
	uploads = slices.DeleteFunc(uploads, func(upload store.Upload) bool {
		folder, _ := splitKey(upload.Key)
		return shardOf(upload.Key) < 0 || !ownNames && !isPartitionFolder(folder)
	})
	if err != nil || len(uploads) == 0 {
		return nil, err
	}
	if !ownNames {
		if alone, err := sweep.Alone(ctx); err != nil {
			return nil, err
		} else if !alone {
			return []string{"another open job of the table names its files alike, so a killed worker's uploads stay until that job ends"}, nil
		}
	}
	return nil, s.abort(ctx, uploads)
}
