package run

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/internal/table/target"
)

// PlanJob checks the table as Load would, and stores a plan that cuts the inputs into shards.
// Planning an open job again tells what it still needs.
func (s *Session) PlanJob(ctx context.Context, shards int, inputs []Input) (JobReport, error) {
	report := JobReport{Report: NewReport(s.settings, s.process)}
	if err := s.checkJob(shards, inputs); err != nil {
		return report, err
	}
	if s.settings.readOnly() || s.settings.Execution == disabled {
		return s.validateJob(ctx, inputs)
	}
	// The validation that comes before a plan goes into its report too.
	planning := *s
	planning.process.OnValidated = func(validated Report) {
		report.Validation = &validated
		if s.process.OnValidated != nil {
			s.process.OnValidated(validated)
		}
	}
	err := planning.planJob(ctx, shards, inputs, &report)
	return report, err
}

func (s *Session) checkJob(shards int, inputs []Input) error {
	switch {
	case s.settings.LoadID == "":
		return errNoLoadID
	case shards < 1 || shards > job.MaxShards:
		return fault.Config("--shards must be from 1 to %d", job.MaxShards)
	case len(inputs) == 0:
		return fault.Config("a job needs inputs: files or s3:// objects that every worker can read")
	}
	for _, in := range inputs {
		if in.Open != nil {
			return fault.Config("%s cannot be shared among shards; give files or s3:// objects", in.Name)
		}
	}
	_, err := parseDeclarations(s.settings)
	return err
}

// validateJob runs in one process, and makes no job.
func (s *Session) validateJob(ctx context.Context, inputs []Input) (JobReport, error) {
	loaded, err := s.Load(ctx, inputs)
	if loaded.Status != Validated {
		return JobReport{Report: loaded}, err
	}
	return JobReport{Report: loaded, Validation: &loaded}, err
}

// planner makes one plan.
type planner struct {
	session *Session
	to      destination
	format  target.JobFormat
	folder  job.Folder
	sources *sources
	report  *Report
}

func (s *Session) planJob(ctx context.Context, shards int, inputs []Input, report *JobReport) (err error) {
	p, id := planner{session: s, report: &report.Report}, s.settings.LoadID
	if p.to, err = s.destination(ctx); err != nil {
		return err
	}
	if p.format, err = p.to.jobFormat(); err != nil {
		return err
	}
	if p.folder, report.Plan, err = s.readPlan(ctx); err != nil {
		return err
	}
	if report.Plan.State == job.Committed {
		p.report.Status = Status(target.AlreadyLoaded)
		return nil
	}
	if len(report.Plan.Kept) > 0 {
		return fault.Config("an earlier job with --load-id %q may have been committed; see whether the table has its rows, and choose another id", id)
	}
	if p.sources, err = s.findSources(ctx, inputs, p.report); err != nil {
		return err
	}
	next, err := p.draft(shards)
	if err == nil && (report.Plan.Run == "" || report.Plan.State == job.Aborted) {
		report.Plan, err = p.replace(ctx, report.Plan, next)
	}
	if err == nil {
		p.report.Status, err = finalStatus(report.Plan, id)
	}
	if err != nil || p.report.Status != "" {
		return err
	}
	if !p.repeats(report.Plan, next) {
		return fault.Config("job %q is open with other settings, inputs or --shards; end it with athenaload job commit or job abort, or choose another --load-id", id)
	}
	return report.setState(ctx, p.folder, report.Plan)
}

// draft returns a plan, as far as it follows from the settings and the inputs.
func (p planner) draft(shards int) (plan job.Plan, err error) {
	s := p.session
	plan = job.Plan{State: job.Open, Shards: shards, Inputs: len(p.sources.list)}
	plan.ReusesNames = p.to.format.Traits().ReusesNames && s.settings.IfExists != target.Append
	for _, source := range p.sources.list {
		if !utf8.ValidString(source.Path) {
			return plan, fault.Config("the input %q has a name that is not UTF-8, which a plan cannot hold; rename it", source.Path)
		}
		plan.InputBytes += source.Size
	}
	stored := planSettings{Settings: s.settings, TableFormat: p.to.format.Name(), Destination: s.connectionDigest(), KeepsRejects: s.keepsRejects()}
	stored.Execution = execute
	plan.Settings, err = json.Marshal(stored)
	plan.Digest = p.digest(plan.Settings, shards)
	return plan, err
}

func (p planner) digest(settings []byte, shards int) string {
	digest := sha256.New()
	digest.Write(fmt.Appendln(nil, string(settings), shards))
	for _, source := range p.sources.list {
		digest.Write(fmt.Appendf(nil, "%q %d %q %d\n", source.Path, source.Size, source.ETag, source.ModTime))
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

// repeats reports whether a draft asks for what an open plan does. Another
// release may have spelled the plan's settings, so they are compared as they are read.
func (p planner) repeats(open, draft job.Plan) bool {
	var stored planSettings
	if json.Unmarshal(open.Settings, &stored) != nil {
		return false
	}
	respelled, err := json.Marshal(stored)
	return err == nil && string(respelled) == string(draft.Settings) && open.Digest == p.digest(open.Settings, draft.Shards)
}

// replace stores a plan in the place of none, or of an aborted one. It returns the plan that then stands.
func (p planner) replace(ctx context.Context, old, next job.Plan) (job.Plan, error) {
	p.session.progress(Progress{Phase: Checking})
	table, err := p.session.openTable(ctx, p.to, p.sources, p.report)
	// Once its plan is replaced, nothing would find what an interrupted abort left.
	if err == nil && old.Run != "" {
		err = p.cleanUpAfter(ctx, old)
	}
	if err != nil {
		return old, err
	}
	next.Job, next.Skip = p.format.NewJob(table), table.State().Skip
	if next.Skip != "" {
		// A job with nothing to do is stored too, so that the steps queued behind this one succeed.
		next.State = job.Aborted
	} else if err := p.writeShards(ctx, table, &next); err != nil {
		return old, errors.Join(err, p.folder.Clear(context.WithoutCancel(ctx), next.Run))
	}
	stands, err := p.folder.Replace(ctx, old, next)
	if err == nil && stands.Run != next.Run {
		err = p.folder.Clear(ctx, next.Run)
	}
	return stands, err
}

func (p planner) cleanUpAfter(ctx context.Context, aborted job.Plan) error {
	earlier, err := p.session.joinJob(ctx, aborted, 0)
	if errors.Is(err, fault.ErrConfig) {
		return nil // It was for a table format that this program lacks.
	}
	if err != nil {
		return err
	}
	return earlier.cleanUp(ctx, new(Report))
}

// writeShards stores each shard's inputs, and the schema if it needs no shard's inference.
func (p planner) writeShards(ctx context.Context, table target.Table, plan *job.Plan) error {
	s := p.session
	d, err := s.declare(p.to.format.Traits(), table.State().Definition, p.report)
	if err != nil {
		return err
	}
	shards, err := input.Split(ctx, p.sources.list, plan.Shards, s.inputOptions(ctx))
	if err != nil {
		return err
	}
	r, err := s.newReading(ctx, p.sources.list, d, false)
	if err != nil {
		return err
	}
	defer r.close()
	if err := s.validateFirst(ctx, r, table, p.report); err != nil {
		return err
	}
	// The first --infer-rows records may lie in any number of shards, so they are read here.
	plan.Infers = d.extra == addExtra && s.settings.InferRows == 0
	if !plan.Infers {
		l, err := r.inferAndFit(ctx, table)
		if err == nil {
			_, err = p.folder.ProposeSchema(ctx, plan.Run, l.forShards())
		}
		if err != nil {
			return err
		}
	}
	return p.folder.Prepare(ctx, plan.Run, shards)
}

func (l layout) forShards() job.Schema {
	return job.Schema{Fields: l.inferred.Fields, Warnings: l.inferred.Warnings, Plan: l.plan}
}
