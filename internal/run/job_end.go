package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// AbortJob ends a job without loading it, and removes what its shards staged.
func AbortJob(ctx context.Context, given Settings, process Process) (report JobReport, err error) {
	report.Plan, err = onJob(ctx, given, process, &report.Report, func(j *sharedJob) error {
		if err := j.checkConnection(); err != nil {
			return err
		}
		if err := j.end(ctx, "", &report.Report); err != nil {
			return err
		}
		if err := j.cleanUp(ctx, &report.Report); err != nil {
			return err
		}
		if j.plan.State == job.Committed {
			return fault.Mark(fault.ErrConflict, fmt.Errorf("job %q is committed, so it cannot be aborted: the table has its rows", j.id()))
		}
		return report.setState(ctx, j.folder, j.plan)
	})
	return report, err
}

// end brings a job to a final state: committed if a commit has landed, and otherwise aborted.
func (j *sharedJob) end(ctx context.Context, skip target.Skip, report *Report) (err error) {
	j.plan, err = j.folder.Advance(ctx, j.plan, func(p *job.Plan) { p.State, p.Skip = job.Aborting, skip })
	if err != nil || j.plan.State.Ended() {
		return err
	}
	// A commit records its intent and then checks the state, so one of the two sees the other.
	fate := target.NotLanded
	intent, err := j.folder.Intent(ctx, j.plan.Run)
	if err == nil {
		fate, err = j.format.Fence(ctx, j.to.request, j.plan.Job)
	}
	if err != nil && !errors.Is(err, job.ErrMissing) {
		return err
	}
	j.plan, err = j.folder.Advance(ctx, j.plan, func(p *job.Plan) {
		switch fate {
		case target.Landed:
			p.State, p.Kept = job.Committed, intent.Attempts
		case target.Untraceable:
			p.State, p.Kept = job.Aborted, intent.Attempts
		case target.NotLanded:
			p.State = job.Aborted
		}
	})
	if fate == target.Untraceable {
		report.warn("the job's files stay, since a commit of it may have landed and the table's history no longer tells")
	}
	return err
}

// cleanUp removes the files that an ended job does not keep, and then its records.
func (j *sharedJob) cleanUp(ctx context.Context, report *Report) error {
	if err := j.discardUnkeptShards(ctx); err != nil {
		return err
	}
	warnings, err := j.format.SweepJob(ctx, j.to.request, j.plan.Job, target.JobSweep{
		Keep: j.plan.Kept, Alone: func(ctx context.Context) (bool, error) { return j.folder.Alone(ctx, j.plan.Run) },
	})
	report.warn(warnings...)
	if err != nil {
		return err
	}
	if j.stored.KeepsRejects {
		// The sweep has warned of a refusal.
		if err := j.folder.AbortUploads(ctx, j.plan.Run); err != nil && !errors.Is(err, store.ErrRefused) {
			return err
		}
	}
	return j.folder.Clear(ctx, j.plan.Run)
}

func (j *sharedJob) discardUnkeptShards(ctx context.Context) error {
	missing, err := j.folder.Missing(ctx, j.plan, job.Staged)
	if err != nil {
		return err
	}
	for shard := range j.plan.Shards {
		if _, unstaged := slices.BinarySearch(missing, shard); unstaged || shard < len(j.plan.Kept) && j.plan.Kept[shard] != "" {
			continue
		}
		output, err := j.folder.Output(ctx, j.plan.Run, shard)
		if errors.Is(err, job.ErrMissing) || errors.Is(err, site.ErrDamaged) {
			continue // The sweep finds by their names the files of a record that cannot be used.
		}
		if err == nil {
			err = j.format.DiscardPart(ctx, j.to.request, j.plan.Job, output.Part)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
