package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// jobRunLength is how much of a run is its job's. The run of every shard,
// and of every commit, starts with the job's, and can be found by it.
const jobRunLength = 18

func (f Format) connectJob(request target.Request, job target.Job) (*icebergSite, error) {
	if len(job.Run) != jobRunLength || !runPattern.MatchString(job.Run+uuid.Nil.String()[jobRunLength:]) {
		return nil, fmt.Errorf("%q is not the run of an Iceberg job", job.Run)
	}
	s, err := f.connect(request)
	if err != nil {
		return nil, err
	}
	s.jobRun = job.Run
	return s, nil
}

// NewJob implements [target.JobFormat].
func (Format) NewJob(opened target.Table) target.Job {
	t := opened.(*table) // Open returns nothing else.
	return target.Job{Run: t.newRun()[:jobRunLength], Since: t.since, Base: t.state.Definition}
}

// Join implements [target.JobFormat].
func (f Format) Join(ctx context.Context, request target.Request, job target.Job, shard int) (target.Table, error) {
	s, err := f.connectJob(request, job)
	if err != nil {
		return nil, err
	}
	t := &table{icebergSite: s, change: request.Change(), state: target.State{Definition: job.Base}}
	t.opened, err = t.current(ctx)
	return shardTable{t, shard}, err
}

type shardTable struct {
	*table
	shard int
}

// Begin starts a stage without a lease, whose files recovery leaves alone.
func (t shardTable) Begin(ctx context.Context, d target.Definition) (target.Stage, error) {
	st := t.newStage(ctx, d)
	st.namePrefix = fmt.Sprintf("%05d-", t.shard)
	return shardStage{st, t.shard}, nil
}

type shardStage struct {
	*stage
	shard int
}

// Detach implements [target.ShardStage].
func (st shardStage) Detach(ctx context.Context) (target.Part, error) {
	part := target.Part{Shard: st.shard, Attempt: st.run}
	err := st.uploads.Wait(ctx)
	if err == nil {
		err = st.Objects.Sync(ctx)
	}
	if err == nil {
		part.Files, err = st.ledger.marshal(ctx)
	}
	if err != nil {
		return part, errors.Join(err, st.Abort(ctx))
	}
	st.close()
	return part, nil
}

// filesOf reads parts, which are data from elsewhere, and refuses a key that is not their run's.
func filesOf(jobRun string, parts ...target.Part) (all []stagedFile, _ error) {
	seen := map[string]bool{}
	for _, part := range parts {
		var files []stagedFile
		if err := json.Unmarshal(part.Files, &files); err != nil {
			return nil, fmt.Errorf("the list of shard %d's files is not valid: %w", part.Shard, err)
		}
		isJobs := strings.HasPrefix(part.Attempt, jobRun+"-") && runPattern.FindString(part.Attempt) == part.Attempt
		for _, file := range files {
			if !isJobs || path.Clean(file.Key) != file.Key || !strings.HasPrefix(file.Key, runFolder(part.Attempt)) {
				return nil, fmt.Errorf("shard %d lists %q, which cannot be one of its files", part.Shard, file.Key)
			}
			if seen[file.Key] {
				return nil, fmt.Errorf("the staged file %q is listed twice", file.Key)
			}
			seen[file.Key] = true
		}
		all = append(all, files...)
	}
	return all, nil
}

// addParts lists the shards' files with the stage's own. They are in other folders, so Abort leaves them.
func (st *stage) addParts(parts []target.Part) error {
	files, err := filesOf(st.jobRun, parts...)
	if err != nil {
		return err
	}
	for _, file := range files {
		if len(file.Partition) != len(st.definition.PartitionKeys) {
			return fmt.Errorf("the partition of %q does not fit the table", file.Key)
		}
		if err := st.ledger.add(file); err != nil {
			return err
		}
	}
	return nil
}

// CommitJob implements [target.JobFormat].
func (f Format) CommitJob(ctx context.Context, request target.Request, job target.Job, commit target.JobCommit) (target.Outcome, error) {
	s, err := f.connectJob(request, job)
	if err != nil {
		return target.Outcome{}, err
	}
	t, err := s.open(ctx)
	switch {
	case err != nil:
		return target.Outcome{}, err
	case t.state.Skip != "":
		return t.skipped(t.state.Skip, t.opened.table), nil
	case commit.Again:
		fate, err := t.openedHistory.fateOf(ctx, job)
		if err != nil {
			return target.Outcome{}, err
		}
		if fate != target.NotLanded {
			return target.Outcome{}, fault.Mark(fault.ErrConflict, fmt.Errorf(
				"an earlier commit of the job may have landed, and the history of table %s no longer tells; see whether it has the rows", t.Name()))
		}
	}
	// The shards read their rows under the table as the plan saw it.
	t.state.Definition, t.since = job.Base, job.Since
	st, err := t.Begin(ctx, commit.Definition)
	if err != nil {
		return target.Outcome{}, err
	}
	if err := commit.Proceed(ctx); err != nil {
		return target.Outcome{}, errors.Join(err, st.Abort(ctx))
	}
	outcome, err := st.Commit(ctx, commit.Change)
	outcome.Warnings = append(t.state.Warnings, outcome.Warnings...)
	return outcome, err
}

// fateOf looks for a job's commit among those since it was planned.
func (h *history) fateOf(ctx context.Context, job target.Job) (target.Fate, error) {
	present := map[int64]bool{}
	for _, snapshot := range h.table.Snapshots {
		if strings.Contains(snapshot.ManifestList, job.Run) {
			return target.Landed, nil
		}
		present[snapshot.SequenceNumber] = true
	}
	for record, err := range h.Records(ctx) {
		if err != nil {
			return target.Untraceable, err
		}
		if record.Ref.Run == job.Run {
			return target.Landed, nil
		}
		if record.Number <= job.Since {
			break
		}
	}
	if h.table.LastSequenceNumber < job.Since {
		return target.Untraceable, nil
	}
	for number := job.Since + 1; number <= h.table.LastSequenceNumber; number++ {
		if !present[number] && !h.vouchesFor(number) {
			return target.Untraceable, nil
		}
	}
	return target.NotLanded, nil
}

// Fence implements [target.JobFormat]. A commit that has yet to take its lease will not proceed.
func (f Format) Fence(ctx context.Context, request target.Request, job target.Job) (target.Fate, error) {
	s, err := f.connectJob(request, job)
	if err != nil {
		return target.Untraceable, err
	}
	for {
		runs, err := s.leasedRuns(ctx)
		if err != nil {
			return target.Untraceable, err
		}
		at := slices.IndexFunc(runs, func(run string) bool { return strings.HasPrefix(run, job.Run) })
		if at < 0 {
			return s.jobFate(ctx, job)
		}
		if err := s.awaitLease(ctx, runs[at]); err != nil {
			return target.Untraceable, err
		}
	}
}

// jobFate is fateOf the table that has the job's name now, which may be another than the job's.
func (s *icebergSite) jobFate(ctx context.Context, job target.Job) (target.Fate, error) {
	now, err := s.current(ctx)
	if err != nil && !errors.Is(err, errNotIceberg) {
		return target.Untraceable, err
	}
	h, err := s.historyOf(ctx, now)
	if err != nil {
		return target.Untraceable, err
	}
	if fate, err := h.fateOf(ctx, job); fate != target.NotLanded || now.table != nil && s.isLocation(now.table.Location) {
		return fate, err
	}
	// Metadata here may be that of the job's table, renamed since, which needs the files.
	for _, err := range s.Objects.List(ctx, store.ListOptions{Prefix: metadataFolder}) {
		return target.Untraceable, err
	}
	return target.NotLanded, nil
}

// awaitLease watches a lease until it changes or goes, and ends its run if it runs out.
func (s *icebergSite) awaitLease(ctx context.Context, run string) error {
	r := recovery{icebergSite: s}
	record, object, err := s.readLease(ctx, run)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil
	case err != nil:
		return err
	case !r.describesThisTable(run, record):
		return site.Damaged(s.url(object.Key), errors.New("it describes no load of this table"))
	}
	dead, err := r.claim(ctx, suspect{run, record, object.Version, r.deadline(record, object)})
	if dead {
		err = r.finishOrRollBack(ctx, run, record.Proposal)
	}
	return err
}

// DiscardPart implements [target.JobFormat].
func (f Format) DiscardPart(ctx context.Context, request target.Request, job target.Job, part target.Part) error {
	s, err := f.connectJob(request, job)
	if err != nil {
		return err
	}
	files, err := filesOf(job.Run, part)
	if err != nil {
		return err
	}
	keys := make([]string, len(files))
	for i, file := range files {
		keys[i] = file.Key
	}
	return s.remove(ctx, keys)
}

// SweepJob implements [target.JobFormat].
func (f Format) SweepJob(ctx context.Context, request target.Request, job target.Job, sweep target.JobSweep) (warnings []string, _ error) {
	s, err := f.connectJob(request, job)
	if err != nil {
		return nil, err
	}
	prefix, keep := dataFolder+job.Run+"-", map[string]bool{}
	if _, err := s.abortUploads(ctx, prefix); errors.Is(err, store.ErrRefused) {
		warnings = []string{"if a worker was killed, its uploads are still open: " + err.Error()}
	} else if err != nil {
		return nil, err
	}
	for _, run := range sweep.Keep {
		keep[run] = true
	}
	var strays []string
	for object, err := range s.Objects.List(ctx, store.ListOptions{Prefix: prefix}) {
		if err != nil {
			return warnings, err
		}
		if run := runPattern.FindString(object.Key); run != "" && !keep[run] {
			strays = append(strays, object.Key)
		}
	}
	return warnings, s.remove(ctx, strays)
}
