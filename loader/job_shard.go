package loader

import (
	"context"
	"errors"
	"fmt"

	"github.com/athenaload/athenaload/internal/columns/infer"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/table/target"
)

// Shard describes one step on one shard of a job. As JSON it is the document that the command prints.
type Shard struct {
	// Status is StatusInferred or StatusStaged. If the job needs no more steps, it is a load's.
	Status   Status `json:"status"`
	Error    string `json:"error,omitempty"`
	Label    string `json:"label,omitempty"`
	LoadID   string `json:"load_id"`
	Location string `json:"location"`
	Shard    int    `json:"shard"`
	// Repeated is set if another attempt did the work. The counts are then that attempt's.
	Repeated bool `json:"repeated"`
	// Rows and Rejected add up to the records read. Staging may find more bad records than inference.
	Rows     int64    `json:"rows"`
	Rejected int64    `json:"rejected"`
	Files    int      `json:"files"`
	Bytes    int64    `json:"bytes"`
	Warnings []string `json:"warnings"`
}

// InferShard records what one shard, numbered from zero, says of the job's schema.
// It does nothing if the plan has settled the schema. See [PlanJob] for config.
func InferShard(ctx context.Context, config Config, shard int) (Shard, error) {
	return onShard(ctx, config, shard, (*shardStep).infer)
}

// StageShard encodes one shard into files that no reader sees until [CommitJob].
// Of several attempts the first to finish counts, and the others remove their files.
func StageShard(ctx context.Context, config Config, shard int) (Shard, error) {
	return onShard(ctx, config, shard, (*shardStep).stage)
}

// toChangeJob follows errors, whose remedies name flags that only the plan takes.
const toChangeJob = "to change a setting or an input, run athenaload job abort and plan it again"

type shardStep struct {
	*jobStep
	Shard
}

func onShard(ctx context.Context, config Config, shard int, step func(*shardStep, context.Context) error) (Shard, error) {
	j, err := joinJob(ctx, config)
	defer j.close()
	s := &shardStep{j, Shard{Label: j.Label, LoadID: j.LoadID, Location: j.Location, Shard: shard}}
	if err == nil && (shard < 0 || shard >= j.plan.Shards) {
		err = fault.Config("--shard %d: job %q has shards 0 to %d", shard, j.LoadID, j.plan.Shards-1)
	}
	if err == nil {
		s.Status, err = j.over()
	}
	if err == nil && s.Status == "" {
		// The end of a job removes the records and uploads of the attempts that still run.
		if err = step(s, ctx); err != nil && j.refresh(ctx) == nil && j.plan.State != job.Open {
			s.Status, err = j.over()
		} else if err != nil && ctx.Err() == nil {
			j.result.warn("the job is still open, so the shard can run again; " + toChangeJob)
		}
	}
	if s.Warnings = j.result.Warnings; err != nil {
		s.Status, s.Error = StatusFailed, err.Error()
	}
	return s.Shard, err
}

// startReading settles the declarations as the plan did, and opens the sources.
func (j *jobStep) startReading(ctx context.Context, sources []input.Source) error {
	d, err := j.declareOnto(j.plan.Base)
	if err == nil {
		j.reading, err = j.read(ctx, sources, d, false)
	}
	return err
}

func (s *shardStep) openShard(ctx context.Context) error {
	sources, err := s.folder.Inputs(ctx, s.plan.Run, s.Shard.Shard)
	if err == nil {
		err = s.startReading(ctx, sources)
	}
	if err == nil {
		// Keys are ordered by their first appearance, so each shard's chunks come after all of the last one's.
		s.reading.pipeline.Sequence = int64(s.Shard.Shard) << 36
	}
	return err
}

// count returns what the latest pass found.
func (r *reading) count() job.Count {
	count := job.Count{Tally: r.tally}
	if r.rejects.first != nil {
		count.FirstReject = new(pipeline.RecordError(*r.rejects.first))
		count.FirstReject.Text = nil
	}
	return count
}

// resume takes the shards' passes together for the latest pass.
func (r *reading) resume(total job.Count) error {
	r.tally, r.rejects.first = total.Tally, (*RecordError)(total.FirstReject)
	if r.MaxErrors > 0 && total.Rejected > r.MaxErrors && total.FirstReject != nil {
		return fmt.Errorf("the shards have %d bad records, which passes --max-errors %d; the first is %w", total.Rejected, r.MaxErrors, r.rejects.first)
	}
	return nil
}

func (s *shardStep) infer(ctx context.Context) error {
	if s.Status = StatusInferred; !s.plan.Infers {
		return nil
	}
	found, err := s.folder.Inference(ctx, s.plan.Run, s.Shard.Shard)
	if s.Repeated = err == nil; errors.Is(err, job.ErrMissing) || errors.Is(err, job.ErrDamaged) {
		found, err = s.observe(ctx)
	}
	if err != nil {
		return err
	}
	s.Rows, s.Rejected = found.Rows, found.Rejected
	if err := s.refresh(ctx); err != nil {
		return err
	}
	if s.plan.State.Ended() {
		s.Status, err = s.over()
		return errors.Join(err, s.tidy(ctx))
	}
	// The last shard to finish merges them all, which spares every other the reading.
	// What is wrong with the whole is no fault of this shard, and staging reports it.
	if missing, err := s.folder.Missing(ctx, s.plan, job.Inferred); err == nil && len(missing) == 0 {
		if _, err := s.schema(ctx); err != nil {
			s.result.warn("the job cannot be staged yet: " + err.Error())
		}
	}
	return nil
}

func (s *shardStep) observe(ctx context.Context) (job.Inference, error) {
	if err := s.openShard(ctx); err != nil {
		return job.Inference{}, err
	}
	tree, err := s.reading.observe(ctx, shred.NoLimit)
	if err != nil {
		return job.Inference{}, err
	}
	found := job.Inference{Count: s.reading.count(), Root: &tree.Root}
	return found, s.folder.PutInference(ctx, s.plan.Run, s.Shard.Shard, found)
}

// join opens the table for the shard, once.
func (s *shardStep) join(ctx context.Context) (err error) {
	if s.table == nil {
		s.table, err = s.format.Join(ctx, s.request, s.plan.Job, s.Shard.Shard)
	}
	return err
}

// schema returns the job's schema, merging the shards' inferences if nobody has yet.
func (s *shardStep) schema(ctx context.Context) (job.Schema, error) {
	settled, err := s.folder.Schema(ctx, s.plan.Run)
	if !errors.Is(err, job.ErrMissing) || !s.plan.Infers {
		return settled, err
	}
	if err = s.require(ctx, job.Inferred, "infer"); err == nil {
		err = s.join(ctx)
	}
	if err == nil {
		err = s.startReading(ctx, nil)
	}
	if err != nil {
		return settled, err
	}
	var total job.Count
	tree := s.reading.newTree()
	err = s.folder.EachInference(ctx, s.plan, func(found job.Inference) error {
		total.Add(found.Count)
		return tree.Merge(found.Root)
	})
	if err == nil {
		err = s.reading.resume(total)
	}
	if err != nil {
		return settled, err
	}
	found, err := tree.Resolve()
	if err != nil {
		return settled, err
	}
	return s.settleSchema(ctx, s.plan.Run, found)
}

// settledTable has one plan for every shard, though the table may change between them.
type settledTable struct {
	target.Table
	plan target.Plan
}

func (t settledTable) Prepare(target.Definition) (target.Plan, error) { return t.plan, nil }

func (s *shardStep) stage(ctx context.Context) error {
	s.Status = StatusStaged
	counted, err := s.folder.Output(ctx, s.plan.Run, s.Shard.Shard)
	if s.Repeated = err == nil; errors.Is(err, job.ErrMissing) {
		var own job.Output
		if own, err = s.encode(ctx); err == nil {
			counted, err = s.claim(ctx, own)
		}
	}
	if err == nil {
		s.Rows, s.Rejected, s.Files, s.Bytes = counted.Rows, counted.Rejected, counted.Files, counted.Bytes
	}
	return err
}

// encode stages the shard's files and its bad records. If it fails, no file stays staged.
func (s *shardStep) encode(ctx context.Context) (job.Output, error) {
	settled, err := s.schema(ctx)
	if err == nil {
		err = s.join(ctx)
	}
	if err == nil {
		err = s.openShard(ctx)
	}
	if err != nil {
		return job.Output{}, err
	}
	s.table = settledTable{s.table, settled.Plan}
	a, err := s.load.stage(ctx, inferred{Schema: infer.Schema{Fields: settled.Fields}})
	if err != nil {
		s.Rows, s.Rejected = s.reading.tally.Rows, s.reading.tally.Rejected
		return job.Output{}, err
	}
	own := job.Output{Count: s.reading.count(), Files: a.totals.Files, Bytes: a.totals.Bytes}
	if len(a.definition.PartitionKeys) > 0 {
		for _, p := range a.partitions.All() {
			own.Partitions = append(own.Partitions, p.Values)
		}
	}
	if own.Part, err = a.stage.(target.ShardStage).Detach(ctx); err != nil {
		return own, err
	}
	lines, err := s.reading.rejects.lines()
	if own.RejectsSize = s.reading.rejects.file.Size(); err == nil && own.RejectsSize > 0 {
		err = publish(ctx, s.folder.Objects, job.RejectsKey(s.plan.Run, own.Part), lines)
	}
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		err = errors.Join(err, s.discard(ctx, own.Part))
	}
	return own, err
}

// claim offers an attempt's files to the job, and removes them once they are known not to count.
func (s *shardStep) claim(ctx context.Context, own job.Output) (job.Output, error) {
	counted, claimErr := s.folder.Claim(ctx, s.plan.Run, own)
	// The end of a job removes the shards' records, so the claim means something only if the job is still open.
	if err := s.refresh(ctx); err != nil {
		return counted, errors.Join(claimErr, err)
	}
	var err error
	switch {
	case s.plan.State.Ended():
		if !s.plan.Keeps(own.Part) {
			counted, s.Repeated, err = job.Output{}, true, s.discard(ctx, own.Part)
		}
		err = errors.Join(err, s.tidy(ctx))
	case claimErr != nil:
		return counted, claimErr
	case counted.Part.Attempt != own.Part.Attempt:
		s.Repeated, err = true, s.discard(ctx, own.Part)
	}
	s.warnOfLeftovers(err)
	if s.plan.State != job.Open {
		s.Status, err = s.over()
		return counted, err
	}
	return counted, nil
}

// discard removes an attempt's files, even if ctx is cancelled. Its bad records go with the job's records.
func (j *jobStep) discard(ctx context.Context, part target.Part) error {
	return j.format.DiscardPart(context.WithoutCancel(ctx), j.request, j.plan.Job, part)
}

func (j *jobStep) warnOfLeftovers(err error) {
	if err != nil {
		j.result.warn(fmt.Sprintf("some of what was staged is left (%v); athenaload job commit, even when repeated, or job abort removes it", err))
	}
}
