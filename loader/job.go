package loader

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/store/open"
	"github.com/athenaload/athenaload/internal/table/hive"
	"github.com/athenaload/athenaload/internal/table/target"
)

// The statuses of a [Job] and of a [Shard], beside those of a load.
const (
	StatusPlanned  Status = "planned"
	StatusInferred Status = "inferred"
	StatusStaged   Status = "staged"
	// StatusAborting is a job whose abort has begun. Repeating [AbortJob] ends it.
	StatusAborting Status = "aborting"
	StatusAborted  Status = "aborted"
)

// Job describes a load that is cut into shards; see [PlanJob].
// As JSON it is the document that the command prints.
type Job struct {
	// Status is StatusPlanned while shards are missing, StatusStaged once the job
	// can commit, and StatusLoaded once it has. A job with nothing to do has a load's status.
	Status   Status `json:"status"`
	Error    string `json:"error,omitempty"`
	Label    string `json:"label,omitempty"`
	LoadID   string `json:"load_id"`
	Database string `json:"database"`
	Table    string `json:"table"`
	Location string `json:"location"`
	Shards   int    `json:"shards"`
	// Inputs and InputBytes count the files and objects, as they are stored.
	Inputs     int   `json:"inputs"`
	InputBytes int64 `json:"input_bytes"`
	// ToInfer and ToStage list the shards that still need [InferShard] and [StageShard].
	ToInfer  []int    `json:"to_infer"`
	ToStage  []int    `json:"to_stage"`
	Warnings []string `json:"warnings"`
	// Validation is the result of a plan that validates.
	Validation *Result `json:"validation,omitempty"`
}

// JobStatus tells how far a job has come. It writes nothing.
func JobStatus(ctx context.Context, config Config) (Job, error) {
	j, err := openJob(ctx, config)
	defer j.close()
	return j.report(ctx, err)
}

// jobSettings is a Config as a plan stores it. Its own fields hide the Config's,
// so that no connection setting is ever written or read.
type jobSettings struct {
	Config
	Connection  *struct{} `json:",omitempty"`
	TableFormat string
	// Destination is a digest of the connection settings that decide how objects
	// are encrypted and which catalog is meant. The steps must agree on them.
	Destination string `json:",omitempty"`
	// KeepsRejects is set if the shards must keep their bad records for the commit.
	KeepsRejects bool `json:",omitempty"`
}

func (c Config) jobSettings() jobSettings {
	settings := jobSettings{Config: c, TableFormat: c.TableFormat.Name(), Destination: c.destination(), KeepsRejects: c.Rejects != "" || c.OnReject != nil}
	settings.Execution, settings.Workers, settings.MemoryLimit, settings.TempDir = Execute, 0, 0, ""
	return settings
}

func (c Config) destination() string {
	catalog := strings.ToLower(c.Connection.Catalog)
	if catalog == "awsdatacatalog" {
		catalog = ""
	}
	if !onS3(c.Location) || catalog+c.Connection.SSE+c.Connection.KMSKey == "" {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{catalog, c.Connection.SSE, c.Connection.KMSKey})))
}

// jobStep is one call on a job: a load, of which other processes do the other parts.
type jobStep struct {
	load
	folder   job.Folder
	plan     job.Plan
	settings jobSettings
	format   target.JobFormat
}

// openJob reads a job's plan, and takes on its settings. The step is never nil.
func openJob(ctx context.Context, given Config) (*jobStep, error) {
	j := &jobStep{load: load{session: &session{Config: given}, result: newResult(given)}}
	location, err := given.jobLocation()
	if err != nil {
		return j, err
	}
	s, err := newSession(ctx, given.processSettings(Config{Location: location, LoadID: given.LoadID}))
	if err != nil {
		return j, err
	}
	j.session = s
	if err := j.readPlan(ctx); err != nil {
		return j, err
	}
	if j.plan.Run == "" {
		return j, fault.Config("%s has no job with --load-id %q; athenaload job plan makes one", location, given.LoadID)
	}
	return j, j.adopt(given)
}

func (c Config) jobLocation() (string, error) {
	if c.LoadID == "" {
		return "", fault.Config("a job needs --load-id, the name by which its steps find it")
	}
	if c.Location == "" && c.BaseLocation == "" && c.Warehouse == "" {
		return "", fault.Config("--location is required: the s3://bucket/path/ or folder that the job was planned with")
	}
	named := Config{Database: c.Database, Table: c.Table, Location: c.Location, BaseLocation: c.BaseLocation, Warehouse: c.Warehouse}
	if c.Location != "" {
		named.Database, named.Table = "_", "_" // The plan has them.
	}
	named, err := named.withTarget()
	return named.Location, err
}

// processSettings returns planned, with the settings that each process chooses for itself.
func (c Config) processSettings(planned Config) Config {
	planned.Connection, planned.Workers, planned.MemoryLimit, planned.TempDir = c.Connection, c.Workers, c.MemoryLimit, c.TempDir
	planned.MultipartSize = cmp.Or(c.MultipartSize, planned.MultipartSize)
	planned.OnProgress, planned.OnReject, planned.Logger = c.OnProgress, c.OnReject, c.Logger
	return planned
}

// readPlan finds the job's records by the session's settings.
func (j *jobStep) readPlan(ctx context.Context) error {
	err := j.findFolder()
	if err == nil {
		j.plan, err = j.folder.Plan(ctx)
	}
	return err
}

func (j *jobStep) findFolder() (err error) {
	if j.request, err = j.session.request(); err != nil {
		return err
	}
	if j.Rejects != "" {
		j.request.Protected = []string{j.Rejects}
	}
	j.folder = job.Folder{LoadID: j.LoadID, SingleWriter: j.SingleWriter}
	j.folder.Objects, err = open.Table(j.request)
	return err
}

// adopt replaces the session's settings with the plan's.
func (j *jobStep) adopt(given Config) error {
	if err := json.Unmarshal(j.plan.Settings, &j.settings); err != nil {
		return fmt.Errorf("the settings of job %q are not valid: %w", j.LoadID, err)
	}
	config := given.processSettings(j.settings.Config)
	config.Location, config.LoadID, config.TableFormat = j.Location, j.LoadID, given.TableFormat
	switch name := j.settings.TableFormat; {
	case name == hive.Format().Name():
		config.TableFormat = hive.Format()
	case config.TableFormat == nil || config.TableFormat.Name() != name:
		return fault.Config("job %q is for a table of format %q; set Config.TableFormat to it", j.LoadID, name)
	}
	if !strings.EqualFold(cmp.Or(given.Database, config.Database), config.Database) || !strings.EqualFold(cmp.Or(given.Table, config.Table), config.Table) {
		return fault.Config("job %q loads %s.%s; leave out --database and --table, or give those", j.LoadID, config.Database, config.Table)
	}
	if !j.settings.KeepsRejects {
		config.OnReject = nil
	} else if config.OnReject == nil && config.Rejects == "" {
		config.OnReject = func(*RecordError) error { return nil } // Only the commit needs the real one.
	}
	config, err := config.withDefaults()
	if err == nil {
		config, err = config.withTarget()
	}
	if err == nil {
		j.format, err = config.jobFormat()
	}
	if err != nil {
		return err
	}
	j.Config, j.result = config, newResult(config)
	j.budget = pipeline.NewBudget(j.MemoryLimit, j.Workers, j.maxFileSize())
	return j.findFolder()
}

func (c Config) jobFormat() (target.JobFormat, error) {
	format, ok := c.TableFormat.(target.JobFormat)
	if !ok || c.iceberg() && (c.IfExists == Upsert || c.IfExists == OverwritePartitions) {
		return nil, fault.Config("--if-exists %s cannot be cut into shards with --table-format %s; use append or overwrite, or athenaload load", c.IfExists, c.TableFormat.Name())
	}
	return format, nil
}

// joinJob is openJob for a step that writes to the table or its catalog.
func joinJob(ctx context.Context, given Config) (*jobStep, error) {
	j, err := openJob(ctx, given)
	if err == nil && j.destination() != j.settings.Destination {
		err = fault.Config("job %q was planned with another --sse, --kms-key or --catalog; connection settings are not stored, so give each step the same", j.LoadID)
	}
	return j, err
}

// refresh reads the job's state again.
func (j *jobStep) refresh(ctx context.Context) error {
	now, err := j.folder.Plan(ctx)
	switch {
	case err != nil:
	case now.Run == "":
		err = fmt.Errorf("the plan of job %q has been removed", j.LoadID)
	case now.Run == j.plan.Run:
		j.plan = now
	default:
		j.plan = j.plan.Superseded()
	}
	return err
}

// over returns the status of a job that needs no more steps, "" for an open one, and an error for an aborted one.
func (j *jobStep) over() (Status, error) {
	switch {
	case j.plan.State == job.Open:
		return "", nil
	case j.plan.State == job.Committed:
		return StatusAlreadyLoaded, nil
	case j.plan.Skip != "":
		return Status(j.plan.Skip), nil
	case j.plan.State == job.Aborting:
		return "", fault.Mark(ErrConflict, fmt.Errorf("job %q is being aborted; athenaload job abort finishes that", j.LoadID))
	}
	return "", fault.Mark(ErrConflict, fmt.Errorf("job %q was aborted; athenaload job plan starts it anew", j.LoadID))
}

// report describes the job, after a step that ended with err.
func (j *jobStep) report(ctx context.Context, err error) (Job, error) {
	report := Job{
		Label: j.Label, LoadID: j.LoadID, Database: j.Database, Table: j.Table, Location: j.Location,
		Shards: j.plan.Shards, Inputs: j.plan.Inputs, InputBytes: j.plan.InputBytes,
		ToInfer: []int{}, ToStage: []int{}, Warnings: j.result.Warnings,
	}
	switch {
	case err != nil:
	case j.result.Status != "":
		report.Status = j.result.Status
	case j.plan.State == job.Committed:
		report.Status = StatusLoaded
	case j.plan.State != job.Open:
		report.Status = cmp.Or(Status(j.plan.Skip), Status(j.plan.State))
	default:
		err = j.listMissing(ctx, &report)
	}
	if err != nil {
		failed := Result{}.ended(err)
		report.Status, report.Error = failed.Status, failed.Error
	}
	return report, err
}

func (j *jobStep) listMissing(ctx context.Context, report *Job) error {
	toStage, err := j.folder.Missing(ctx, j.plan, job.Staged)
	toInfer := []int{}
	if err == nil && j.plan.Infers {
		toInfer, err = j.folder.Missing(ctx, j.plan, job.Inferred)
	}
	if err != nil {
		return err
	}
	if report.Status, report.ToInfer, report.ToStage = StatusPlanned, toInfer, toStage; len(toStage) == 0 {
		report.Status = StatusStaged
	}
	return nil
}

// require fails unless every shard has finished a step.
func (j *jobStep) require(ctx context.Context, step job.Step, command string) error {
	missing, err := j.folder.Missing(ctx, j.plan, step)
	if err == nil && len(missing) > 0 {
		err = fmt.Errorf("job %q is missing %s (of %d); run athenaload job %s for each", j.LoadID, job.Name(missing), j.plan.Shards, command)
	}
	return err
}
