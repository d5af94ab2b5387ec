package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/athenaload/athenaload/internal/columns/infer"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// ShardReport describes one step on one shard.
type ShardReport struct {
	Report Report
	// Repeated is set if another attempt did the work. The counts are then that attempt's.
	Repeated bool
}

// InferShard records what one shard says of the job's schema.
func InferShard(ctx context.Context, given Settings, process Process, shard int) (ShardReport, error) {
	return onShard(ctx, given, process, shard, (*sharedJob).inferShard)
}

// StageShard encodes one shard. Of several attempts the first to finish counts, and the others remove their files.
func StageShard(ctx context.Context, given Settings, process Process, shard int) (ShardReport, error) {
	return onShard(ctx, given, process, shard, (*sharedJob).stageShard)
}

// toChangeJob follows errors, whose remedies name flags that only the plan takes.
const toChangeJob = "to change a setting or an input, run athenaload job abort and plan it again"

func onShard(ctx context.Context, given Settings, process Process, shard int, step func(*sharedJob, context.Context, int, *ShardReport) error) (ShardReport, error) {
	var done ShardReport
	_, err := onJob(ctx, given, process, &done.Report, func(j *sharedJob) error {
		if err := j.checkConnection(); err != nil {
			return err
		}
		if shard < 0 || shard >= j.plan.Shards {
			return fault.Config("--shard %d: job %q has shards 0 to %d", shard, j.id(), j.plan.Shards-1)
		}
		if j.plan.State != job.Open {
			return j.reportEnd(&done.Report)
		}
		err := step(j, ctx, shard, &done)
		// The end of a job removes the records and uploads of the attempts that still run.
		if err != nil && j.refresh(ctx) == nil && j.plan.State != job.Open {
			return j.reportEnd(&done.Report)
		}
		if err != nil && ctx.Err() == nil {
			done.Report.warn("the job is still open, so the shard can run again; " + toChangeJob)
		}
		return err
	})
	return done, err
}

// reportEnd is for a job that is no longer open.
func (j *sharedJob) reportEnd(report *Report) (err error) {
	report.Status, err = finalStatus(j.plan, j.id())
	return err
}

func (j *sharedJob) readShard(ctx context.Context, shard int, report *Report) (*reading, *input.List, error) {
	sources, err := j.folder.Inputs(ctx, j.plan.Run, shard)
	if err != nil {
		return nil, nil, err
	}
	d, err := j.declare(report)
	if err != nil {
		return nil, nil, err
	}
	list := input.ListOf(sources...)
	r, err := j.session.newReading(ctx, list, d, false)
	if err != nil {
		return nil, nil, err
	}
	// Keys are ordered by their first appearance, so each shard's chunks come after all of the last one's.
	r.pipeline.Sequence = int64(shard) << 36
	return r, list, nil
}

// shardCount is what a shard's record keeps of its latest pass.
func (r *reading) shardCount() job.Count {
	count := r.count()
	if count.FirstReject != nil {
		count.FirstReject = new(*count.FirstReject)
		count.FirstReject.Text = nil
	}
	return count
}

func (j *sharedJob) inferShard(ctx context.Context, shard int, done *ShardReport) error {
	report := &done.Report
	report.Status = Inferred
	if !j.plan.Infers {
		return nil
	}
	found, err := j.folder.Inference(ctx, j.plan.Run, shard)
	done.Repeated = err == nil
	if errors.Is(err, job.ErrMissing) || errors.Is(err, site.ErrDamaged) {
		found, err = j.observe(ctx, shard, report)
	}
	if err != nil {
		return err
	}
	report.Rows, report.Rejected, report.Filtered = found.Rows, found.Rejected, found.Filtered
	if err := j.refresh(ctx); err != nil {
		return err
	}
	if j.plan.State.Ended() {
		return errors.Join(j.reportEnd(report), j.cleanUp(ctx, report))
	}
	// The last shard to finish merges them all, which spares every other the reading.
	// What is wrong with the whole is no fault of this shard, and staging reports it.
	if missing, err := j.folder.Missing(ctx, j.plan, job.Inferred); err == nil && len(missing) == 0 {
		if _, err := j.schema(ctx, shard, report); err != nil {
			report.warn("the job cannot be staged yet: " + err.Error())
		}
	}
	return nil
}

func (j *sharedJob) observe(ctx context.Context, shard int, report *Report) (job.Inference, error) {
	r, _, err := j.readShard(ctx, shard, report)
	if err != nil {
		return job.Inference{}, err
	}
	defer r.close()
	tree, err := r.observe(ctx, shred.NoLimit)
	if err != nil {
		return job.Inference{}, err
	}
	found := job.Inference{Count: r.shardCount(), Root: &tree.Root}
	return found, j.folder.PutInference(ctx, j.plan.Run, shard, found)
}

// schema returns the job's schema, merging the shards' inferences if nobody has yet.
func (j *sharedJob) schema(ctx context.Context, shard int, report *Report) (job.Schema, error) {
	stored, err := j.folder.Schema(ctx, j.plan.Run)
	if !errors.Is(err, job.ErrMissing) || !j.plan.Infers {
		return stored, err
	}
	if err := j.require(ctx, job.Inferred, "infer"); err != nil {
		return stored, err
	}
	d, err := j.declare(report)
	if err != nil {
		return stored, err
	}
	var total job.Count
	tree := d.newTree()
	err = j.folder.EachInference(ctx, j.plan, func(found job.Inference) error {
		total.Add(found.Count)
		return tree.Merge(found.Root)
	})
	if err := cmp.Or(err, j.checkMaxErrors(total)); err != nil {
		return stored, err
	}
	found, err := tree.Resolve()
	if err != nil {
		return stored, err
	}
	table, err := j.format.Join(ctx, j.to.request, j.plan.Job, shard)
	if err != nil {
		return stored, err
	}
	l, err := d.fitCounted(table, found, total)
	if err != nil {
		return stored, err
	}
	return j.folder.ProposeSchema(ctx, j.plan.Run, l.forShards())
}

// sharedLayout is the one layout of every shard, though the table may change between them.
func (j *sharedJob) sharedLayout(d *declared, stored job.Schema) (layout, error) {
	l, err := d.newLayout(j.plan.Base, infer.Schema{Fields: stored.Fields, Warnings: stored.Warnings}, job.Count{})
	l.plan = stored.Plan
	return l, err
}

func (j *sharedJob) stageShard(ctx context.Context, shard int, done *ShardReport) error {
	report := &done.Report
	report.Status = Staged
	counted, err := j.folder.Output(ctx, j.plan.Run, shard)
	done.Repeated = err == nil
	if errors.Is(err, job.ErrMissing) {
		counted, err = j.encode(ctx, shard, report)
		if err == nil {
			counted, err = j.claim(ctx, counted, done)
		}
	}
	if err == nil {
		report.Rows, report.Rejected, report.Filtered = counted.Rows, counted.Rejected, counted.Filtered
		report.Files, report.Bytes = counted.Files, counted.Bytes
	}
	return err
}

// encode stages the shard's files and its bad records. If it fails, no file stays staged.
func (j *sharedJob) encode(ctx context.Context, shard int, report *Report) (job.Output, error) {
	stored, err := j.schema(ctx, shard, report)
	if err != nil {
		return job.Output{}, err
	}
	table, err := j.format.Join(ctx, j.to.request, j.plan.Job, shard)
	if err != nil {
		return job.Output{}, err
	}
	r, list, err := j.readShard(ctx, shard, report)
	if err != nil {
		return job.Output{}, err
	}
	defer r.close()
	l, err := j.sharedLayout(r.declared, stored)
	if err != nil {
		return job.Output{}, err
	}
	stage, rows, err := j.session.stage(ctx, r, table, l, nil, report)
	if err != nil {
		report.Rows, report.Rejected, report.Filtered = r.tally.Rows, r.tally.Rejected, r.tally.Filtered
		return job.Output{}, err
	}
	report.warn(list.Warnings()...)
	own := job.Output{Count: r.shardCount(), Files: rows.files, Bytes: rows.bytes}
	for _, p := range rows.partitions {
		own.Partitions = append(own.Partitions, p.Values)
	}
	if own.Digests, err = digestsOf(list); err != nil {
		return own, errors.Join(err, stage.Abort(ctx))
	}
	if own.Part, err = stage.(target.ShardStage).Detach(ctx); err != nil {
		return own, err
	}
	own.RejectsSize, err = j.keepRejects(ctx, own.Part, r.rejects)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return own, errors.Join(err, j.discard(ctx, own.Part))
	}
	return own, nil
}

// keepRejects stores an attempt's bad records for the commit, and returns their size.
func (j *sharedJob) keepRejects(ctx context.Context, part target.Part, bad *rejects) (int64, error) {
	lines, err := bad.lines()
	if err != nil || bad.file.Size() == 0 {
		return 0, err
	}
	return bad.file.Size(), store.Write(ctx, j.folder.Site.Objects, job.RejectsKey(j.plan.Run, part), lines)
}

// claim offers an attempt's files to the job, and removes them once they are known not to count.
func (j *sharedJob) claim(ctx context.Context, own job.Output, done *ShardReport) (job.Output, error) {
	counted, claimErr := j.folder.Claim(ctx, j.plan.Run, own)
	// The end of a job removes the shards' records, so the claim means something only if the job is still open.
	if err := j.refresh(ctx); err != nil {
		return counted, errors.Join(claimErr, err)
	}
	report := &done.Report
	switch {
	case j.plan.State.Ended():
		if !j.plan.Keeps(own.Part) {
			counted, done.Repeated = job.Output{}, true
			report.warnOfLeftovers(j.discard(ctx, own.Part))
		}
		report.warnOfLeftovers(j.cleanUp(ctx, report))
	case claimErr != nil:
		return counted, claimErr
	case counted.Part.Attempt != own.Part.Attempt:
		done.Repeated = true
		report.warnOfLeftovers(j.discard(ctx, own.Part))
	}
	if j.plan.State != job.Open {
		return counted, j.reportEnd(report)
	}
	return counted, nil
}

// discard removes an attempt's files, even if ctx is cancelled. Its bad records go with the job's records.
func (j *sharedJob) discard(ctx context.Context, part target.Part) error {
	return j.format.DiscardPart(context.WithoutCancel(ctx), j.to.request, j.plan.Job, part)
}

func (r *Report) warnOfLeftovers(err error) {
	if err != nil {
		r.warn(fmt.Sprintf("some of what was staged is left (%v); athenaload job commit, even when repeated, or job abort removes it", err))
	}
}
