package run

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/internal/store/location"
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
	inputs  []Input
	sources *sources
	report  *Report
}

func (s *Session) planJob(ctx context.Context, shards int, inputs []Input, report *JobReport) (err error) {
	p, id := planner{session: s, inputs: inputs, report: &report.Report}, s.settings.LoadID
	if p.to, err = s.destination(ctx); err != nil {
		return err
	}
	if p.format, err = p.to.jobFormat(); err != nil {
		return err
	}
	if p.folder, report.Plan, err = s.readPlan(ctx); err != nil {
		return err
	}
	undone := report.Plan.State == job.Committed && s.wasUndone(ctx)
	if report.Plan.State == job.Committed && !undone {
		return p.repeatCommitted(ctx)
	}
	if len(report.Plan.Kept) > 0 && !undone {
		return fault.Config("an earlier job with --load-id %q may have been committed; see whether the table has its rows, and choose another id", id)
	}
	p.sources, err = s.findSources(ctx, inputs, p.report)
	defer p.sources.close()
	if err != nil {
		return err
	}
	next, err := p.draft(shards)
	if err == nil && (report.Plan.Run == "" || report.Plan.State.Ended()) {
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

// repeatCommitted answers for a job that has been loaded, unless its inputs have more files by now.
func (p planner) repeatCommitted(ctx context.Context) error {
	s := p.session
	in, err := s.findSources(ctx, p.inputs, p.report)
	defer in.close()
	switch {
	case errors.Is(err, fault.ErrConfig) && !s.settings.OnlyNew:
		// The inputs have been cleared away since.
	case err != nil:
		return err
	case in.scanned || s.settings.OnlyNew:
		// Only the journal is wanted, so the guards of the job's mode have no say.
		p.to.request.Mode, p.to.request.ReadOnly = target.Append, true
		table, err := s.openTable(ctx, p.to, in, p.report)
		if err == nil {
			err = s.checkRepeatedID(ctx, in, table.State().Journal, nil, p.report)
		}
		if err != nil {
			return err
		}
	}
	p.report.Status = Status(target.AlreadyLoaded)
	return nil
}

// draft returns a plan, as far as it follows from the settings and the inputs.
func (p planner) draft(shards int) (plan job.Plan, err error) {
	s := p.session
	plan = job.Plan{State: job.Open, Shards: shards}
	plan.ReusesNames = p.to.format.Traits().ReusesNames && s.settings.IfExists != target.Append
	stored := planSettings{Settings: s.settings, TableFormat: p.to.format.Name(), Destination: s.connectionDigest(), KeepsRejects: s.keepsRejects()}
	stored.Execution = execute
	if plan.Settings, err = json.Marshal(stored); err != nil {
		return plan, err
	}
	plan.Digest, err = p.digest(plan.Settings, shards)
	return plan, err
}

// digest covers every file. With OnlyNew it covers only the inputs as they were
// given, so that a file which lands meanwhile does not keep a job from being taken up again.
func (p planner) digest(settings []byte, shards int) (string, error) {
	digest := sha256.New()
	digest.Write(fmt.Appendln(nil, string(settings), shards))
	if p.session.settings.OnlyNew {
		for _, in := range p.inputs {
			digest.Write(fmt.Appendf(nil, "%q\n", in.Name))
		}
		return fmt.Sprintf("%x", digest.Sum(nil)), nil
	}
	for source, err := range p.sources.list.All() {
		if err != nil {
			return "", err
		}
		if location.Parse(source.Path).OnS3() {
			source.ModTime = 0 // The ETag says more.
		}
		digest.Write(fmt.Appendf(nil, "%q %d %q %d\n", source.Path, source.Size, source.ETag, source.ModTime))
	}
	return fmt.Sprintf("%x", digest.Sum(nil)), nil
}

// repeats reports whether a draft asks for what an open plan does. Another
// release may have spelled the plan's settings, so they are compared as they are read.
func (p planner) repeats(open, draft job.Plan) bool {
	if open.Digest == draft.Digest {
		return true
	}
	var stored planSettings
	if json.Unmarshal(open.Settings, &stored) != nil {
		return false
	}
	respelled, err := json.Marshal(stored)
	if err != nil || string(respelled) != string(draft.Settings) {
		return false
	}
	digest, err := p.digest(open.Settings, draft.Shards)
	return err == nil && digest == open.Digest
}

// replace stores a plan in the place of none, or of one that was aborted or undone. It returns the plan that then stands.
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
	next.Job = p.format.NewJob(table)
	if err := p.fill(ctx, table, &next); err != nil {
		return old, errors.Join(err, p.folder.Clear(context.WithoutCancel(ctx), next.Run))
	}
	if next.Skip != "" {
		// A job with nothing to do is stored too, so that the steps queued behind this one succeed.
		next.State = job.Aborted
	}
	stands, err := p.folder.Replace(ctx, old, next)
	if err == nil && stands.Run != next.Run {
		err = p.folder.Clear(ctx, next.Run)
	}
	return stands, err
}

// fill chooses the job's files and stores its records, or finds that it has nothing to do.
func (p planner) fill(ctx context.Context, table target.Table, plan *job.Plan) error {
	s, state := p.session, table.State()
	plan.Skip = state.Skip
	if state.Skip == target.AlreadyLoaded {
		if err := s.checkRepeatedID(ctx, p.sources, state.Journal, nil, p.report); err != nil {
			return err
		}
		return s.rememberShaping(ctx, p.report)
	}
	if state.Skip != "" {
		return nil
	}
	chosen, err := s.selectSources(ctx, p.sources, state.Journal, nil, p.report)
	defer chosen.notes.close()
	if err != nil {
		return err
	}
	plan.Inputs, plan.InputBytes, plan.SkippedInputs = p.sources.list.Len(), p.sources.list.Length(), p.report.SkippedInputs
	if s.isUpToDate(p.sources, p.report) {
		plan.Skip = target.Skip(UpToDate)
		return s.rememberShaping(ctx, p.report)
	}
	if err := p.writeShards(ctx, table, plan); err != nil {
		return err
	}
	return p.keepSelection(ctx, chosen, plan)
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
	if err := cmp.Or(d.checkJobMerging(), d.checkJobSource()); err != nil {
		return err
	}
	if d.definition.Remembered.Provenance {
		plan.LoadedAt = d.loadedAt
	}
	for source, err := range p.sources.list.All() {
		switch {
		case err != nil:
			return err
		case !source.IsFile():
			return fault.Config("%s cannot be shared among shards; give files or s3:// objects", source.Name)
		case !utf8.ValidString(source.Path) || !utf8.ValidString(source.Real):
			return fault.Config("the input %q has a name that is not UTF-8, which a plan cannot hold; rename it", source.Path)
		}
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
	if err := p.folder.Mark(ctx, plan.Run); err != nil {
		return err
	}
	// The lines of a range are counted from its own start, which would be no provenance.
	options := s.inputOptions(ctx)
	options.Whole, options.Envelope = d.definition.Remembered.Provenance, d.shaping.Envelope()
	writes, writing := errgroup.WithContext(ctx)
	writes.SetLimit(p.folder.InputsAtOnce(*plan))
	err = input.Split(ctx, p.sources.list, plan.Shards, options, func(shard int, sources []input.Source) error {
		writes.Go(func() error { return p.folder.PutInputs(ctx, plan.Run, shard, sources) })
		return writing.Err()
	})
	return cmp.Or(writes.Wait(), err)
}

func (l layout) forShards() job.Schema {
	return job.Schema{Fields: l.inferred.Fields, Warnings: l.inferred.Warnings, Plan: l.plan}
}
