package loader

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/athenaload/athenaload/internal/columns/infer"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/run/job"
)

// PlanJob starts a load that many processes share. It checks the table as [Load]
// would, and cuts the inputs, which must be paths, into shards of like size.
// Then come [InferShard] for each shard in Job.ToInfer, [StageShard] for each in
// Job.ToStage, and [CommitJob] or [AbortJob]. Every step may be repeated, and may
// run twice at once. Planning an open job again tells what it still needs.
//
// The plan is stored at the table's location under config.LoadID, which is required.
// The later steps find it by Location and LoadID, and otherwise heed only Connection,
// Workers, MemoryLimit, TempDir, MultipartSize, Logger and the callbacks. For an
// Iceberg table they need TableFormat too. OnReject is called by CommitJob, if the plan had one.
func PlanJob(ctx context.Context, config Config, shards int, inputs ...Input) (Job, error) {
	j := &jobStep{load: load{session: &session{Config: config}, result: newResult(config)}}
	s, err := newTableSession(ctx, config)
	if err != nil {
		return j.report(ctx, err)
	}
	defer s.close()
	j.session = s
	j.result = newResult(s.Config)
	var validation *Result
	s.OnValidated = func(result Result) {
		if validation = &result; config.OnValidated != nil && !j.request.ReadOnly {
			config.OnValidated(result)
		}
	}
	report, err := j.report(ctx, j.makePlan(ctx, shards, inputs))
	report.Validation = validation
	return report, err
}

func (j *jobStep) checkPlan(shards int, inputs []Input) (err error) {
	if _, err := j.jobLocation(); err != nil {
		return err
	}
	if shards < 1 || shards > job.MaxShards {
		return fault.Config("--shards must be from 1 to %d", job.MaxShards)
	}
	if len(inputs) == 0 {
		return fault.Config("a job needs inputs: files or s3:// objects that every worker can read")
	}
	for _, in := range inputs {
		if in.open != nil {
			return fault.Config("%s cannot be shared among shards; give files or s3:// objects", in.name)
		}
	}
	if j.format, err = j.jobFormat(); err != nil {
		return err
	}
	return j.checkDeclarations()
}

func (j *jobStep) makePlan(ctx context.Context, count int, inputs []Input) error {
	if err := j.checkPlan(count, inputs); err != nil {
		return err
	}
	if j.DryRun || j.Execution == Validate || j.Execution == Disabled {
		err := j.run(ctx, inputs)
		if j.result.Status == StatusValidated {
			j.OnValidated(j.result)
		}
		return err
	}
	if err := j.readPlan(ctx); err != nil {
		return err
	}
	if j.plan.State == job.Committed {
		j.result.Status = StatusAlreadyLoaded
		return nil
	}
	if len(j.plan.Kept) > 0 {
		return fault.Config("an earlier job with --load-id %q may have been committed; see whether the table has its rows, and choose another id", j.LoadID)
	}
	sources, err := j.sources(ctx, inputs)
	if err != nil {
		return err
	}
	next, err := j.draft(sources, count)
	if err == nil && (j.plan.Run == "" || j.plan.State == job.Aborted) {
		err = j.replacePlan(ctx, next, sources)
	}
	if err == nil {
		j.result.Status, err = j.over()
	}
	if err == nil && j.result.Status == "" && j.plan.Digest != next.Digest {
		err = fault.Config("job %q is open with other settings, inputs or --shards; end it with athenaload job commit or job abort, or choose another --load-id", j.LoadID)
	}
	return err
}

// draft returns a plan, as far as it follows from the settings and the inputs.
func (j *jobStep) draft(sources []input.Source, shards int) (plan job.Plan, err error) {
	plan = job.Plan{State: job.Open, Shards: shards, Inputs: len(sources), ReusesNames: !j.iceberg() && j.IfExists != Append}
	if plan.Settings, err = json.Marshal(j.jobSettings()); err != nil {
		return plan, err
	}
	digest := sha256.New()
	digest.Write(fmt.Appendln(nil, string(plan.Settings), shards))
	for _, source := range sources {
		if !utf8.ValidString(source.Path) {
			return plan, fault.Config("the input %q has a name that is not UTF-8, which a plan cannot hold; rename it", source.Path)
		}
		plan.InputBytes += source.Size
		digest.Write(fmt.Appendf(nil, "%q %d %q %d\n", source.Path, source.Size, source.ETag, source.ModTime))
	}
	plan.Digest = fmt.Sprintf("%x", digest.Sum(nil))
	return plan, nil
}

// replacePlan stores a plan in the place of none, or of an aborted one.
func (j *jobStep) replacePlan(ctx context.Context, next job.Plan, sources []input.Source) error {
	if err := j.open(ctx, sources); err != nil {
		return err
	}
	// Once its plan is replaced, nothing would find what an interrupted abort left.
	if j.plan.Run != "" {
		if err := j.tidyEarlier(ctx); err != nil {
			return err
		}
	}
	next.Job = j.format.NewJob(j.table)
	var err error
	// A job with nothing to do is stored too, so that the steps queued behind this one succeed.
	if next.Skip = j.table.State().Skip; next.Skip != "" {
		next.State = job.Aborted
	} else if err = j.writeShards(ctx, &next, sources); err != nil {
		return errors.Join(err, j.folder.Clear(context.WithoutCancel(ctx), next.Run))
	}
	if j.plan, err = j.folder.Replace(ctx, j.plan, next); err == nil && j.plan.Run != next.Run {
		err = j.folder.Clear(ctx, next.Run)
	}
	return err
}

func (j *jobStep) tidyEarlier(ctx context.Context) error {
	earlier, err := openJob(ctx, j.processSettings(Config{Location: j.Location, LoadID: j.LoadID, TableFormat: j.TableFormat}))
	defer earlier.close()
	if errors.Is(err, ErrConfig) {
		return nil // It was for a table format that this call lacks.
	}
	if err == nil && earlier.plan.State == job.Aborted {
		err = earlier.tidy(ctx)
	}
	return err
}

// writeShards stores each shard's inputs, and the schema if it needs no shard's inference.
func (j *jobStep) writeShards(ctx context.Context, next *job.Plan, sources []input.Source) error {
	d, err := j.declareOnto(j.table.State().Definition)
	if err != nil {
		return err
	}
	shards, err := input.Split(ctx, sources, next.Shards, j.inputOptions(false))
	if err != nil {
		return err
	}
	if j.reading, err = j.read(ctx, sources, d, false); err != nil {
		return err
	}
	if j.Execution == ValidateAndExecute {
		validated, err := j.validate(ctx)
		if err != nil {
			return err
		}
		j.OnValidated(validated)
	}
	// The first --infer-rows records may lie in any number of shards, so they are read here.
	if next.Infers = d.extra == AddExtra && j.InferRows == 0; !next.Infers {
		found, err := j.reading.infer(ctx, shred.NoLimit)
		if err == nil {
			_, err = j.settleSchema(ctx, next.Run, found.Schema)
		}
		if err != nil {
			return err
		}
	}
	return j.folder.Prepare(ctx, next.Run, shards)
}

// settleSchema fits the table to a schema, once for all shards.
func (j *jobStep) settleSchema(ctx context.Context, run string, found infer.Schema) (job.Schema, error) {
	a, err := j.prepare(found)
	if err != nil {
		return job.Schema{}, err
	}
	return j.folder.SettleSchema(ctx, run, job.Schema{Fields: found.Fields, Warnings: a.schema.Warnings, Plan: a.plan})
}
