package loader

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/athenaload/athenaload/internal/columns/infer"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
)

// CommitJob makes every shard's files part of the table, all or none, and removes
// what other attempts left. Its result and errors are those of [Load]. It refuses
// while a shard is missing. After a failure the job stays open: repeat the call,
// which is always safe, or use [AbortJob]. See [PlanJob] for config.
func CommitJob(ctx context.Context, config Config) (Result, error) {
	j, err := joinJob(ctx, config)
	defer j.close()
	if err == nil && j.plan.State == job.Open && j.OnError == Route && j.Rejects == "" && config.OnReject == nil {
		err = fault.Config("job %q routes bad records to Config.OnReject, which its commit needs too", j.LoadID)
	}
	if err == nil {
		switch err = j.commit(ctx); {
		case err == nil || j.plan.State != job.Open || errors.Is(err, ErrPending):
		case errors.Is(err, ErrConflict):
			j.result.warn("the job is still open, but another load, or the roll-back of an earlier commit, has spoilt it: run athenaload job abort, and plan it again")
		default:
			j.result.warn("the job is still open: athenaload job commit tries again, and job abort frees what is staged; " + toChangeJob)
		}
	}
	return j.result.ended(err), err
}

// AbortJob ends a job without loading it, and removes what its shards staged.
// It waits for a commit that is under way. If that lands, or one has, the error is [ErrConflict].
func AbortJob(ctx context.Context, config Config) (Job, error) {
	j, err := joinJob(ctx, config)
	defer j.close()
	if err == nil {
		err = j.end(ctx, "")
	}
	if err == nil {
		err = j.tidy(ctx)
	}
	if err == nil && j.plan.State == job.Committed {
		err = fault.Mark(ErrConflict, fmt.Errorf("job %q is committed, so it cannot be aborted: the table has its rows", j.LoadID))
	}
	return j.report(ctx, err)
}

func (j *jobStep) commit(ctx context.Context) error {
	var outcome target.Outcome
	var err error
	if j.plan.State == job.Open {
		outcome, err = j.commitShards(ctx)
		// Another process may have ended the job, and removed its records, meanwhile.
		if err != nil && (errors.Is(err, ErrPending) || j.refresh(ctx) != nil || j.plan.State == job.Open) {
			return err
		}
	}
	loaded := j.result.Status == StatusLoaded
	if !loaded {
		if err := j.end(ctx, outcome.Skip); err != nil {
			return err
		}
	}
	if j.plan.State.Ended() {
		j.warnOfLeftovers(j.tidy(ctx))
	}
	if !loaded {
		status, err := j.over()
		if err == nil {
			j.result.committed(target.Outcome{Skip: target.Skip(status), Warnings: outcome.Warnings}, j.iceberg())
		}
		return err
	}
	if !j.Verify {
		return nil
	}
	j.reading.enter(PhaseVerifying)
	return j.verify(ctx, outcome.Files)
}

// commitShards commits an open job, and records it if this very call has loaded it.
func (j *jobStep) commitShards(ctx context.Context) (target.Outcome, error) {
	settled, outputs, err := j.readOutputs(ctx)
	if err != nil {
		return target.Outcome{}, err
	}
	commit := target.JobCommit{Definition: settled.Plan.Definition, Change: j.request.Change(), Proceed: func(ctx context.Context) error {
		if err := j.refresh(ctx); err != nil || j.plan.State == job.Open {
			return err
		}
		return fmt.Errorf("job %q is no longer open", j.LoadID)
	}}
	// An earlier commit has put the bad records in place before it recorded its intent.
	if _, err = j.folder.Intent(ctx, j.plan.Run); err != nil && !errors.Is(err, job.ErrMissing) {
		return target.Outcome{}, err
	}
	commit.Again = err == nil
	intent, err := j.addUp(ctx, settled, outputs, !commit.Again)
	if err == nil {
		err = j.folder.Intend(ctx, j.plan.Run, intent)
	}
	if err != nil {
		return target.Outcome{}, err
	}
	for shard, attempt := range intent.Attempts {
		if attempt != "" {
			commit.Change.Add = append(commit.Change.Add, outputs[shard].Part)
		}
	}
	j.reading.enter(PhaseCommitting)
	outcome, err := j.format.CommitJob(ctx, j.request, j.plan.Job, commit)
	if err != nil || outcome.Skip != "" {
		return outcome, err
	}
	j.result.committed(outcome, j.iceberg())
	// The table has the load's id, so a repeat finds out for itself if this write fails.
	j.plan, err = j.folder.Advance(ctx, j.plan, func(p *job.Plan) { p.State, p.Kept = job.Committed, intent.Attempts })
	j.warnOfLeftovers(err)
	return outcome, nil
}

func (j *jobStep) readOutputs(ctx context.Context) (job.Schema, []job.Output, error) {
	if err := j.require(ctx, job.Staged, "stage"); err != nil {
		return job.Schema{}, nil, err
	}
	outputs := make([]job.Output, j.plan.Shards)
	settled, err := j.folder.Schema(ctx, j.plan.Run)
	if err == nil {
		err = job.Each(ctx, len(outputs), func(shard int) (err error) {
			outputs[shard], err = j.folder.Output(ctx, j.plan.Run, shard)
			return err
		})
	}
	return settled, outputs, err
}

// addUp applies a load's last guards to the shards together, and describes them in the result.
func (j *jobStep) addUp(ctx context.Context, settled job.Schema, outputs []job.Output, withRejects bool) (job.Intent, error) {
	var total job.Count
	for _, output := range outputs {
		total.Add(output.Count)
	}
	j.result.Rows, j.result.Rejected = total.Rows, total.Rejected
	a := &attempt{definition: settled.Plan.Definition, plan: settled.Plan, schema: infer.Schema{Warnings: settled.Warnings}}
	intent := job.Intent{Attempts: make([]string, len(outputs))}
	for shard, output := range outputs {
		// A shard without rows may have an empty file, which only an empty load needs.
		if output.Rows > 0 || total.Rows == 0 && shard == 0 {
			intent.Attempts[shard] = output.Part.Attempt
			a.totals.Files, a.totals.Bytes = a.totals.Files+output.Files, a.totals.Bytes+output.Bytes
		}
	}
	var err error
	if a.shared, err = j.distinctPartitions(a.definition.PartitionKeys, outputs); err == nil {
		err = j.startReading(ctx, nil)
	}
	if err == nil {
		err = j.reading.resume(total)
	}
	if err != nil {
		return intent, err
	}
	if !withRejects {
		j.describe(&j.result, a)
		j.result.Files, j.result.Bytes = a.totals.Files, a.totals.Bytes
		return intent, nil
	}
	for _, output := range outputs {
		if err := j.gatherRejects(ctx, output); err != nil {
			return intent, fmt.Errorf("the bad records of shard %d: %w", output.Part.Shard, err)
		}
	}
	return intent, j.beforeCommit(ctx, a)
}

func (j *jobStep) distinctPartitions(keys []partition.Key, outputs []job.Output) ([]target.Partition, error) {
	var all []target.Partition
	seen := map[string]bool{}
	for _, output := range outputs {
		for _, values := range output.Partitions {
			if len(values) != len(keys) {
				return nil, fmt.Errorf("a partition of shard %d does not fit the job's schema", output.Part.Shard)
			}
			name := partition.Path(keys, values)
			if j.iceberg() {
				name = fmt.Sprintf("%#v", values) // Null and empty text differ there.
			}
			if !seen[name] {
				seen[name], all = true, append(all, target.Partition{Values: values})
			}
		}
	}
	if len(all) > j.MaxPartitions {
		return nil, fault.Mark(ErrLimit, fmt.Errorf("the shards have %d partitions, which passes the limit of %d; "+
			"partition by something coarser, such as day(path), or raise --max-partitions", len(all), j.MaxPartitions))
	}
	return all, nil
}

// gatherRejects adds a shard's bad records to those of the latest pass.
func (j *jobStep) gatherRejects(ctx context.Context, output job.Output) error {
	if output.RejectsSize == 0 {
		return nil
	}
	key := job.RejectsKey(j.plan.Run, output.Part)
	lines, err := j.folder.Objects.Open(ctx, key)
	if err != nil {
		return err
	}
	if lines.Size() != output.RejectsSize {
		err = fmt.Errorf("%s has been changed", j.folder.Objects.URL(key))
	} else {
		section := io.NewSectionReader(lines, 0, lines.Size())
		_, err = io.CopyN(j.reading.rejects.buffered, bufio.NewReaderSize(section, int(min(lines.Size(), 8*mebibyte))), lines.Size())
	}
	return errors.Join(err, lines.Close())
}

// end brings a job to a final state: committed if a commit has landed, and otherwise aborted.
func (j *jobStep) end(ctx context.Context, skip target.Skip) (err error) {
	j.plan, err = j.folder.Advance(ctx, j.plan, func(p *job.Plan) { p.State, p.Skip = job.Aborting, skip })
	if err != nil || j.plan.State.Ended() {
		return err
	}
	// A commit records its intent and then checks the state, so one of the two sees the other.
	fate := target.NotLanded
	intent, err := j.folder.Intent(ctx, j.plan.Run)
	if err == nil {
		fate, err = j.format.Fence(ctx, j.request, j.plan.Job)
	}
	if err != nil && !errors.Is(err, job.ErrMissing) {
		return err
	}
	j.plan, err = j.folder.Advance(ctx, j.plan, func(p *job.Plan) {
		if p.State = job.Aborted; fate != target.NotLanded {
			p.Kept = intent.Attempts
		}
		if fate == target.Landed {
			p.State = job.Committed
		}
	})
	if fate == target.Untraceable {
		j.result.warn("the job's files stay, since a commit of it may have landed and the table's history no longer tells")
	}
	return err
}

// tidy removes the files that an ended job does not keep, and then its records.
func (j *jobStep) tidy(ctx context.Context) error {
	missing, err := j.folder.Missing(ctx, j.plan, job.Staged)
	if err != nil {
		return err
	}
	spare := make([]bool, j.plan.Shards)
	for shard := range spare {
		spare[shard] = shard >= len(j.plan.Kept) || j.plan.Kept[shard] == ""
	}
	for _, shard := range missing {
		spare[shard] = false
	}
	for shard := range spare {
		if !spare[shard] {
			continue
		}
		// The sweep finds by their names the files of a record that cannot be used.
		if output, err := j.folder.Output(ctx, j.plan.Run, shard); err == nil {
			if err := j.format.DiscardPart(ctx, j.request, j.plan.Job, output.Part); err != nil {
				return err
			}
		} else if !errors.Is(err, job.ErrMissing) && !errors.Is(err, job.ErrDamaged) {
			return err
		}
	}
	warnings, err := j.format.SweepJob(ctx, j.request, j.plan.Job, target.JobSweep{
		Keep: j.plan.Kept, Alone: func(ctx context.Context) (bool, error) { return j.folder.Alone(ctx, j.plan.Run) },
	})
	if j.result.warn(warnings...); err == nil && j.settings.KeepsRejects {
		if err = j.folder.AbortUploads(ctx, j.plan.Run); errors.Is(err, store.ErrRefused) {
			err = nil // The sweep has warned of it.
		}
	}
	if err != nil {
		return err
	}
	return j.folder.Clear(ctx, j.plan.Run)
}
