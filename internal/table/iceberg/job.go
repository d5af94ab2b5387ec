package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
)

// runLength is how much of a load's id is its job's run. Every attempt at a
// shard, and every commit, has an id that starts so, and can be found by it.
const runLength = 18

// jobScope ties the loads of a Format to a job. Its zero value ties them to none.
type jobScope struct {
	run  string
	base *target.Definition
	// proceed is asked once a commit holds its lease.
	proceed func(context.Context, *table) error
}

func (j jobScope) newLoadID() string { return j.run + newLoadID()[len(j.run):] }

func (f Format) connectJob(request target.Request, job target.Job) (*site, error) {
	if len(job.Run) != runLength || !loadPattern.MatchString(job.Run+newLoadID()[runLength:]) {
		return nil, fmt.Errorf("%q is not the run of an Iceberg job", job.Run)
	}
	f.job.run = job.Run
	return f.connect(request)
}

// NewJob implements [target.JobFormat].
func (Format) NewJob(opened target.Table) target.Job {
	t := opened.(*table) // Open returns nothing else.
	job := target.Job{Run: newLoadID()[:runLength], Base: t.state.Definition}
	if t.opened.table != nil {
		job.Since = t.opened.table.LastSequenceNumber
	}
	return job
}

// Join implements [target.JobFormat].
func (f Format) Join(ctx context.Context, request target.Request, job target.Job, shard int) (target.Table, error) {
	s, err := f.connectJob(request, job)
	if err != nil {
		return nil, err
	}
	t := &table{site: s, state: target.State{Definition: job.Base}}
	t.opened, err = t.current(ctx)
	return shardTable{t, shard}, err
}

type shardTable struct {
	*table
	shard int
}

// Begin stores no lease: the job's own end removes what a dead shard leaves.
func (t shardTable) Begin(ctx context.Context, d target.Definition) (target.Stage, error) {
	return shardStage{&stage{
		table: t.table, definition: d, ledger: newLedger(t.request), uploads: newUploads(ctx, t.site),
		lease: &lease{site: t.site, load: t.job.newLoadID(), stop: func() {}}, namePrefix: fmt.Sprintf("%05d-", t.shard),
	}, t.shard}, nil
}

type shardStage struct {
	*stage
	shard int
}

func (st shardStage) Detach(ctx context.Context) (target.Part, error) {
	part := target.Part{Shard: st.shard, Attempt: st.lease.load}
	staged, err := Detach(ctx, st.stage)
	if err == nil {
		part.Files, err = json.Marshal(staged.Files)
	}
	return part, err
}

// stagedOf reads parts, which are data, and refuses a key that is not their attempt's.
func stagedOf(job target.Job, definition target.Definition, parts ...target.Part) (Staged, error) {
	staged := Staged{Version: stagedVersion, Definition: definition}
	for _, part := range parts {
		var files []File
		if err := json.Unmarshal(part.Files, &files); err != nil {
			return staged, fmt.Errorf("the list of shard %d's files is not valid: %w", part.Shard, err)
		}
		for _, file := range files {
			if !strings.HasPrefix(part.Attempt, job.Run+"-") || !strings.HasPrefix(file.Key, dataFolder+part.Attempt+"/") {
				return staged, fmt.Errorf("shard %d lists %q, which cannot be one of its files", part.Shard, file.Key)
			}
		}
		staged.Files = append(staged.Files, files...)
	}
	return staged, nil
}

// CommitJob implements [target.JobFormat].
func (f Format) CommitJob(ctx context.Context, request target.Request, job target.Job, commit target.JobCommit) (target.Outcome, error) {
	staged, err := stagedOf(job, commit.Definition, commit.Change.Add...)
	if err == nil {
		_, err = f.connectJob(request, job)
	}
	if err != nil {
		return target.Outcome{}, err
	}
	for _, file := range staged.Files {
		if len(file.Partition) != len(commit.Definition.PartitionKeys) {
			return target.Outcome{}, fmt.Errorf("the partition of %q does not fit the table", file.Key)
		}
	}
	f.job = jobScope{job.Run, job.Base, func(ctx context.Context, t *table) error {
		if commit.Again && fateOf(job, t.opened.table) != target.NotLanded {
			return fault.Mark(fault.ErrConflict, fmt.Errorf(
				"an earlier commit of the job may have landed, and the history of table %s no longer tells; see whether it has the rows", t.name()))
		}
		return commit.Proceed(ctx)
	}}
	return f.Commit(ctx, request, staged)
}

// fateOf looks for a job's snapshot among those since it was planned.
func fateOf(job target.Job, table *metadata.Table) target.Fate {
	if table == nil {
		table = new(metadata.Table)
	}
	seen := map[int64]bool{}
	for _, snapshot := range table.Snapshots {
		if strings.Contains(snapshot.ManifestList, job.Run) {
			return target.Landed
		}
		if snapshot.SequenceNumber > job.Since {
			seen[snapshot.SequenceNumber] = true
		}
	}
	if int64(len(seen)) != table.LastSequenceNumber-job.Since {
		return target.Untraceable
	}
	return target.NotLanded
}

// Fence implements [target.JobFormat]. A commit that has yet to take its lease will not proceed.
func (f Format) Fence(ctx context.Context, request target.Request, job target.Job) (target.Fate, error) {
	s, err := f.connectJob(request, job)
	for err == nil {
		var loads []string
		if loads, err = s.leases(ctx); err != nil {
			break
		}
		at := slices.IndexFunc(loads, func(load string) bool { return strings.HasPrefix(load, job.Run) })
		if at < 0 {
			return s.jobFate(ctx, job)
		}
		err = s.outlast(ctx, loads[at])
	}
	return target.Untraceable, err
}

// jobFate is fateOf the table that has the job's name now, which may be another than the job's.
func (s *site) jobFate(ctx context.Context, job target.Job) (target.Fate, error) {
	now, err := s.current(ctx)
	if err != nil && !errors.Is(err, errNotIceberg) {
		return target.Untraceable, err
	}
	if fate := fateOf(job, now.table); fate != target.NotLanded || now.table != nil && s.isLocation(now.table.Location) {
		return fate, nil
	}
	// Metadata here may be that of the job's table, renamed since, which needs the files.
	for _, err := range s.objects.List(ctx, store.ListOptions{Prefix: metadataFolder}) {
		return target.Untraceable, err
	}
	return target.NotLanded, nil
}

// outlast watches a lease until it changes or goes, and winds its load up if it runs out.
func (s *site) outlast(ctx context.Context, load string) error {
	r := recovery{site: s}
	record, object, err := s.readLease(ctx, load)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil
	case err != nil:
		return err
	case !r.isOurs(load, record):
		return fmt.Errorf("%s: %w", s.url(object.Key), errDamagedLease)
	}
	dead, err := r.claim(ctx, suspect{load, record, object.Version, r.deadline(record, object)})
	if dead {
		err = r.wind(ctx, load, record.Proposal)
	}
	return err
}

// DiscardPart implements [target.JobFormat].
func (f Format) DiscardPart(ctx context.Context, request target.Request, job target.Job, part target.Part) error {
	staged, err := stagedOf(job, target.Definition{}, part)
	if err != nil {
		return err
	}
	return f.Discard(ctx, request, staged)
}

// SweepJob implements [target.JobFormat].
func (f Format) SweepJob(ctx context.Context, request target.Request, job target.Job, sweep target.JobSweep) (warnings []string, _ error) {
	s, err := f.connectJob(request, job)
	if err != nil {
		return nil, err
	}
	prefix, keep := dataFolder+job.Run+"-", map[string]bool{}
	for upload, err := range s.objects.Uploads(ctx, prefix) {
		if err == nil {
			err = s.objects.Abort(ctx, upload)
		}
		if errors.Is(err, store.ErrRefused) {
			warnings = []string{"if a worker was killed, its uploads are still open: " + err.Error()}
			break
		} else if err != nil {
			return nil, err
		}
	}
	for _, attempt := range sweep.Keep {
		keep[attempt] = true
	}
	var strays []string
	for object, err := range s.objects.List(ctx, store.ListOptions{Prefix: prefix}) {
		if err != nil {
			return warnings, err
		}
		if attempt := loadPattern.FindString(object.Key); attempt != "" && !keep[attempt] {
			strays = append(strays, object.Key)
		}
	}
	return warnings, s.remove(ctx, strays)
}
