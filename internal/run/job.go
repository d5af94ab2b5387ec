package run

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// JobReport tells how far a job has come.
type JobReport struct {
	Report           Report
	Plan             job.Plan
	ToInfer, ToStage []int
	// Validation is the report of a plan that validates.
	Validation *Report
}

// planSettings is what a plan stores of the settings. It holds nothing of the connection.
type planSettings struct {
	Settings
	TableFormat string
	// Destination is a digest of the connection settings that decide how objects
	// are encrypted and which catalog is meant. The steps must agree on them.
	Destination string `json:",omitempty"`
	// KeepsRejects is set if the shards must keep their bad records for the commit.
	KeepsRejects bool `json:",omitempty"`
}

func (s *Session) connectionDigest() string {
	c := s.process.Connection
	catalog := strings.ToLower(c.Catalog)
	if catalog == "awsdatacatalog" {
		catalog = ""
	}
	if !location.Parse(s.settings.Location).OnS3() || catalog+c.SSE+c.KMSKey == "" {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{catalog, c.SSE, c.KMSKey})))
}

// sharedJob is a job as one of its steps sees it.
type sharedJob struct {
	// session has the plan's settings, and this process's own resources.
	session *Session
	stored  planSettings
	to      destination
	format  target.JobFormat
	folder  job.Folder
	// plan is the job's state when it was last read.
	plan job.Plan
}

// onJob runs a step on the job that the given settings name by location and load id.
// It returns the plan as the step left it.
func onJob(ctx context.Context, given Settings, process Process, report *Report, step func(*sharedJob) error) (job.Plan, error) {
	*report = NewReport(given, process)
	if given.LoadID == "" {
		return job.Plan{}, errNoLoadID
	}
	if given.Location+given.BaseLocation+given.Warehouse == "" {
		return job.Plan{}, fault.Config("--location is required: the s3://bucket/path/ or folder that the job was planned with")
	}
	named := Settings{
		Database: given.Database, Table: given.Table, Location: given.Location, BaseLocation: given.BaseLocation, Warehouse: given.Warehouse,
		LoadID: given.LoadID, MultipartSize: given.MultipartSize,
	}
	if given.Location != "" {
		named.Database, named.Table = "_", "_" // The plan has them.
	}
	s, err := NewSession(named, process)
	if err != nil {
		return job.Plan{}, err
	}
	defer s.Close()
	_, plan, err := s.readPlan(ctx)
	if err != nil {
		return plan, err
	}
	if plan.Run == "" {
		return plan, fault.Config("%s has no job with --load-id %q; athenaload job plan makes one", s.settings.Location, given.LoadID)
	}
	j, err := s.joinJob(ctx, plan, given.MultipartSize)
	if err != nil {
		return plan, err
	}
	planned := j.session.settings
	if !strings.EqualFold(cmp.Or(given.Database, planned.Database), planned.Database) || !strings.EqualFold(cmp.Or(given.Table, planned.Table), planned.Table) {
		return plan, fault.Config("job %q loads %s.%s; leave out --database and --table, or give those", given.LoadID, planned.Database, planned.Table)
	}
	*report = NewReport(planned, j.session.process)
	j.session.masker.learn(planned, j.plan.Base)
	report.masker = j.session.masker
	err = step(j)
	return j.plan, err
}

var errNoLoadID = fault.Config("a job needs --load-id, the name by which its steps find it")

func (s *Session) jobFolder(request target.Request) (job.Folder, error) {
	place, err := site.Open(request)
	return job.Folder{Site: place, LoadID: s.settings.LoadID}, err
}

// readPlan returns the plan of the session's load id. Its Run is "" if there is none.
func (s *Session) readPlan(ctx context.Context) (job.Folder, job.Plan, error) {
	request, err := s.request(ctx)
	if err != nil {
		return job.Folder{}, job.Plan{}, err
	}
	folder, err := s.jobFolder(request)
	if err != nil {
		return folder, job.Plan{}, err
	}
	plan, err := folder.Plan(ctx)
	return folder, plan, err
}

// joinJob takes on a plan's settings. The job shares the session's connection.
func (s *Session) joinJob(ctx context.Context, plan job.Plan, multipartSize int64) (*sharedJob, error) {
	j := &sharedJob{plan: plan}
	if err := json.Unmarshal(plan.Settings, &j.stored); err != nil {
		return nil, fmt.Errorf("the settings of job %q are not valid: %w", s.settings.LoadID, err)
	}
	settings, process := j.stored.Settings, s.process
	settings.Location, settings.LoadID, settings.MultipartSize = s.settings.Location, s.settings.LoadID, cmp.Or(multipartSize, settings.MultipartSize)
	process.TableFormat = formats[j.stored.TableFormat]
	if process.TableFormat == nil {
		return nil, fault.Config("job %q is for a table of format %q; import the package that has it, and set Config.TableFormat", settings.LoadID, j.stored.TableFormat)
	}
	if !j.stored.KeepsRejects {
		process.OnReject = nil
	} else if process.OnReject == nil && settings.Rejects == "" {
		process.OnReject = func(*RecordError) error { return nil } // Only the commit needs the real one.
	}
	var err error
	if j.session, err = newSession(settings, process, s.connection); err != nil {
		return nil, err
	}
	if j.session.settings, err = j.session.settings.withTable(); err != nil {
		return nil, err
	}
	if j.to, err = j.session.destination(ctx); err != nil {
		return nil, err
	}
	if j.format, err = j.to.jobFormat(); err != nil {
		return nil, err
	}
	j.folder, err = j.session.jobFolder(j.to.request)
	return j, err
}

func (to destination) jobFormat() (target.JobFormat, error) {
	format, takesJobs := to.format.(target.JobFormat)
	remove := to.request.Change().Remove
	if !takesJobs || to.request.Mode.Merges() || remove.Scope == target.AddedPartitions && !to.format.Traits().ShardsPartitions {
		return nil, fault.Config("--if-exists %s cannot be cut into shards with --table-format %s; use athenaload load", to.request.Mode, to.format.Name())
	}
	return format, nil
}

func (j *sharedJob) id() string { return j.session.settings.LoadID }

// checkConnection precedes a step that writes to the table or its catalog.
func (j *sharedJob) checkConnection() error {
	if j.session.connectionDigest() != j.stored.Destination {
		return fault.Config("job %q was planned with another --sse, --kms-key or --catalog; connection settings are not stored, so give each step the same", j.id())
	}
	return nil
}

// refresh reads the job's state again.
func (j *sharedJob) refresh(ctx context.Context) error {
	now, err := j.folder.Plan(ctx)
	switch {
	case err != nil:
		return err
	case now.Run == "":
		return fmt.Errorf("the plan of job %q has been removed", j.id())
	case now.Run == j.plan.Run:
		j.plan = now
	default:
		j.plan = j.plan.Superseded()
	}
	return nil
}

// finalStatus returns the status of a job that needs no more steps, "" for an open one, and an error for an aborted one.
func finalStatus(plan job.Plan, loadID string) (Status, error) {
	switch {
	case plan.State == job.Open:
		return "", nil
	case plan.State == job.Committed:
		return Status(target.AlreadyLoaded), nil
	case plan.Skip != "":
		return Status(plan.Skip), nil
	case plan.State == job.Aborting:
		return "", fault.Mark(fault.ErrConflict, fmt.Errorf("job %q is being aborted; athenaload job abort finishes that", loadID))
	}
	return "", fault.Mark(fault.ErrConflict, fmt.Errorf("job %q was aborted; athenaload job plan starts it anew", loadID))
}

// JobStatus tells how far a job has come. It writes nothing.
func JobStatus(ctx context.Context, given Settings, process Process) (report JobReport, err error) {
	report.Plan, err = onJob(ctx, given, process, &report.Report, func(j *sharedJob) error { return report.setState(ctx, j.folder, j.plan) })
	return report, err
}

// setState reports the job's status, and the shards that an open one still needs.
func (r *JobReport) setState(ctx context.Context, folder job.Folder, plan job.Plan) (err error) {
	switch {
	case plan.State == job.Committed:
		r.Report.Status = Loaded
		return nil
	case plan.State != job.Open:
		r.Report.Status = cmp.Or(Status(plan.Skip), Status(plan.State))
		return nil
	}
	r.ToStage, err = folder.Missing(ctx, plan, job.Staged)
	if err == nil && plan.Infers {
		r.ToInfer, err = folder.Missing(ctx, plan, job.Inferred)
	}
	r.Report.Status = Planned
	if len(r.ToStage) == 0 {
		r.Report.Status = Staged
	}
	return err
}

// require fails unless every shard has finished a step.
func (j *sharedJob) require(ctx context.Context, step job.Step, command string) error {
	missing, err := j.folder.Missing(ctx, j.plan, step)
	if err == nil && len(missing) > 0 {
		return fmt.Errorf("job %q is missing %s (of %d); run athenaload job %s for each", j.id(), job.Name(missing), j.plan.Shards, command)
	}
	return err
}

// declare settles the declarations as the plan did.
func (j *sharedJob) declare(report *Report) (*declared, error) {
	d, err := j.session.declare(j.to.format.Traits(), j.plan.Base, report)
	if err == nil {
		d.loadedAt = j.plan.LoadedAt
	}
	return d, err
}

// checkMaxErrors applies the limit to the shards together.
func (j *sharedJob) checkMaxErrors(total job.Count) error {
	if limit := j.session.settings.MaxErrors; limit > 0 && total.Rejected > limit && total.FirstReject != nil {
		return fmt.Errorf("the shards have %d bad records, which passes --max-errors %d; the first is %w", total.Rejected, limit, (*RecordError)(total.FirstReject))
	}
	return nil
}
