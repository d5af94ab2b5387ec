package run

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
)

// CommitJob makes every shard's files part of the table, all or none, and removes what other attempts left.
func CommitJob(ctx context.Context, given Settings, process Process) (Report, error) {
	var report Report
	_, err := onJob(ctx, given, process, &report, func(j *sharedJob) error {
		if err := j.checkConnection(); err != nil {
			return err
		}
		if s := j.session.settings; j.plan.State == job.Open && s.OnError == routeOnError && s.Rejects == "" && process.OnReject == nil {
			return fault.Config("job %q routes bad records to Config.OnReject, which its commit needs too", j.id())
		}
		err := j.commit(ctx, &report)
		switch {
		case err == nil || j.plan.State != job.Open || errors.Is(err, fault.ErrPending):
		case errors.Is(err, fault.ErrConflict):
			report.warn("the job is still open, but another load, or the roll-back of an earlier commit, has spoilt it: run athenaload job abort, and plan it again")
		default:
			report.warn("the job is still open: athenaload job commit tries again, and job abort frees what is staged; " + toChangeJob)
		}
		return err
	})
	return report, err
}

func (j *sharedJob) commit(ctx context.Context, report *Report) error {
	var outcome target.Outcome
	if j.plan.State == job.Open {
		var err error
		outcome, err = j.commitShards(ctx, report)
		// Another process may have ended the job, and removed its records, meanwhile.
		if err != nil && (errors.Is(err, fault.ErrPending) || j.refresh(ctx) != nil || j.plan.State == job.Open) {
			return err
		}
	}
	loaded := report.Status == Loaded
	if !loaded {
		if err := j.end(ctx, outcome.Skip, report); err != nil {
			return err
		}
	}
	if j.plan.State.Ended() {
		report.warnOfLeftovers(j.cleanUp(ctx, report))
	}
	if loaded {
		return j.session.verify(ctx, j.to, outcome, report)
	}
	status, err := finalStatus(j.plan, j.id())
	if err == nil {
		report.skip(status)
	}
	return err
}

// commitShards commits an open job, and records it if this very call has loaded it.
func (j *sharedJob) commitShards(ctx context.Context, report *Report) (target.Outcome, error) {
	d, err := j.declare(report)
	if err != nil {
		return target.Outcome{}, err
	}
	rows, outputs, err := j.addUpShards(ctx, d)
	report.Rows, report.Rejected, report.Filtered = rows.count.Rows, rows.count.Rejected, rows.count.Filtered
	if err != nil {
		return target.Outcome{}, err
	}
	j.session.describe(report, d, rows)
	notes := j.session.newInputNotes()
	defer notes.close()
	if report.Inputs, err = j.noteInputs(ctx, outputs, notes); err != nil {
		return target.Outcome{}, err
	}
	report.SkippedInputs = j.plan.SkippedInputs

	// An earlier commit has put the bad records in place before it recorded its intent.
	_, err = j.folder.Intent(ctx, j.plan.Run)
	again := err == nil
	if errors.Is(err, job.ErrMissing) {
		err = j.beforeCommit(ctx, rows, outputs, report)
	}
	if err != nil {
		return target.Outcome{}, err
	}
	change, intent := j.to.request.Change(), job.Intent{Attempts: make([]string, len(outputs))}
	change.Conditions.NewInputs, change.Notes.Since = j.plan.NewAfter, j.plan.NewSince
	change.Notes.Rows, change.Notes.Rejected, change.Notes.Inputs = rows.count.Rows, rows.count.Rejected, notes.inputs(ctx)
	for shard, output := range outputs {
		if isNeeded(output, rows.count) {
			intent.Attempts[shard], change.Add = output.Part.Attempt, append(change.Add, output.Part)
		}
	}
	if err := j.folder.Intend(ctx, j.plan.Run, intent); err != nil {
		return target.Outcome{}, err
	}
	outcome, err := j.session.commit(ctx, shards{j, rows.layout.plan.Definition, again}, change, report)
	if err != nil || outcome.Skip != "" {
		return outcome, err
	}
	// The table has the load's id, so a repeat finds out for itself if this write fails.
	j.plan, err = j.folder.Advance(ctx, j.plan, func(p *job.Plan) { p.State, p.Kept = job.Committed, intent.Attempts })
	report.warnOfLeftovers(err)
	return outcome, nil
}

// shards commits the files that a job's shards staged.
type shards struct {
	job        *sharedJob
	definition target.Definition
	// again is set if an earlier commit of the job may have landed.
	again bool
}

func (s shards) Commit(ctx context.Context, change target.Change) (target.Outcome, error) {
	j := s.job
	stillOpen := func(ctx context.Context) error {
		if err := j.refresh(ctx); err != nil || j.plan.State == job.Open {
			return err
		}
		return fmt.Errorf("job %q is no longer open", j.id())
	}
	return j.format.CommitJob(ctx, j.to.request, j.plan.Job, target.JobCommit{Definition: s.definition, Change: change, Again: s.again, Proceed: stillOpen})
}

// isNeeded leaves out the empty file of a shard without rows, which only an empty load needs.
func isNeeded(output job.Output, total job.Count) bool {
	return output.Rows > 0 || total.Rows == 0 && output.Part.Shard == 0
}

// addUpShards describes the shards as one load, and applies a load's limits to their sum.
func (j *sharedJob) addUpShards(ctx context.Context, d *declared) (rows staged, _ []job.Output, _ error) {
	if err := j.require(ctx, job.Staged, "stage"); err != nil {
		return rows, nil, err
	}
	stored, err := j.folder.Schema(ctx, j.plan.Run)
	if err == nil {
		rows.layout, err = j.sharedLayout(d, stored)
	}
	if err != nil {
		return rows, nil, err
	}
	outputs := make([]job.Output, j.plan.Shards)
	err = site.Each(j.folder.Site.Workers, outputs, func(shard int, _ job.Output) (err error) {
		outputs[shard], err = j.folder.Output(ctx, j.plan.Run, shard)
		return err
	})
	if err != nil {
		return rows, nil, err
	}
	for _, output := range outputs {
		rows.count.Add(output.Count)
	}
	for _, output := range outputs {
		if isNeeded(output, rows.count) {
			rows.files, rows.bytes = rows.files+output.Files, rows.bytes+output.Bytes
		}
	}
	if rows.partitions, err = d.distinctPartitions(stored.Plan.Definition.PartitionKeys, outputs); err != nil {
		return rows, nil, err
	}
	return rows, outputs, j.checkMaxErrors(rows.count)
}

func (d *declared) distinctPartitions(keys []partition.Key, outputs []job.Output) ([]target.Partition, error) {
	var all []target.Partition
	seen := map[string]bool{}
	for _, output := range outputs {
		for _, values := range output.Partitions {
			if len(values) != len(keys) {
				return nil, fmt.Errorf("a partition of shard %d does not fit the job's schema", output.Part.Shard)
			}
			name := partition.Path(keys, values)
			if d.traits.HiddenPartitions {
				name = fmt.Sprintf("%#v", values) // Null and empty text differ there.
			}
			if !seen[name] {
				seen[name], all = true, append(all, target.Partition{Values: values})
			}
		}
	}
	if len(all) > d.settings.MaxPartitions {
		return nil, fault.Mark(fault.ErrLimit, fmt.Errorf("the shards have %d partitions, which passes the limit of %d; "+
			"partition by something coarser, such as day(path), or raise --max-partitions", len(all), d.settings.MaxPartitions))
	}
	return all, nil
}

// beforeCommit is a load's, with the bad records of all shards in order.
func (j *sharedJob) beforeCommit(ctx context.Context, rows staged, outputs []job.Output, report *Report) error {
	bad := newRejects(j.session.process.TempDir)
	defer func() { _ = bad.reset() }()
	for _, output := range outputs {
		if err := j.gatherRejects(ctx, output, bad); err != nil {
			return fmt.Errorf("the bad records of shard %d: %w", output.Part.Shard, err)
		}
	}
	return j.session.beforeCommit(ctx, j.to, rows, bad, report)
}

func (j *sharedJob) gatherRejects(ctx context.Context, output job.Output, into *rejects) error {
	if output.RejectsSize == 0 {
		return nil
	}
	objects, key := j.folder.Site.Objects, job.RejectsKey(j.plan.Run, output.Part)
	lines, err := objects.Read(ctx, key)
	if err != nil {
		return err
	}
	defer lines.Close()
	size, err := io.Copy(into.buffered, lines)
	if err == nil && size != output.RejectsSize {
		return fmt.Errorf("%s has been changed", objects.URL(key))
	}
	return err
}
