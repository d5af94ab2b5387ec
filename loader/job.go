package loader

import (
	"context"

	"github.com/athenaload/athenaload/internal/run"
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

// PlanJob starts a load that many processes share. It checks the table as [Load]
// would, and cuts the inputs, which must be paths, into shards of like size.
// Then come [InferShard] for each shard in Job.ToInfer, [StageShard] for each in
// Job.ToStage, and [CommitJob] or [AbortJob]. Every step may be repeated, and may
// run twice at once. Planning an open job again tells what it still needs.
//
// The plan is stored at the table's location under config.LoadID, which is required.
// The later steps find it by Location and LoadID, and otherwise heed only Connection,
// Workers, MemoryLimit, TempDir, MultipartSize, Logger and the callbacks.
// OnReject is called by CommitJob, if the plan had one.
func PlanJob(ctx context.Context, config Config, shards int, inputs ...Input) (Job, error) {
	session, err := config.loadSession(ctx)
	if err != nil {
		return jobOf(run.JobReport{Report: run.NewReport(config.settings(), config.process())}, err)
	}
	defer session.Close()
	return jobOf(session.PlanJob(ctx, shards, runInputs(inputs)))
}

// InferShard records what one shard, numbered from zero, says of the job's schema.
// It does nothing if the plan has settled the schema. See [PlanJob] for config.
func InferShard(ctx context.Context, config Config, shard int) (Shard, error) {
	report, err := run.InferShard(ctx, config.settings(), config.process(), shard)
	return shardOf(shard, report, err)
}

// StageShard encodes one shard into files that no reader sees until [CommitJob].
// Of several attempts the first to finish counts, and the others remove their files.
func StageShard(ctx context.Context, config Config, shard int) (Shard, error) {
	report, err := run.StageShard(ctx, config.settings(), config.process(), shard)
	return shardOf(shard, report, err)
}

// CommitJob makes every shard's files part of the table, all or none, and removes
// what other attempts left. Its result and errors are those of [Load]. It refuses
// while a shard is missing. After a failure the job stays open: repeat the call,
// which is always safe, or use [AbortJob]. See [PlanJob] for config.
func CommitJob(ctx context.Context, config Config) (Result, error) {
	return resultOf(run.CommitJob(ctx, config.settings(), config.process()))
}

// AbortJob ends a job without loading it, and removes what its shards staged.
// It waits for a commit that is under way. If that lands, or one has, the error is [ErrConflict].
func AbortJob(ctx context.Context, config Config) (Job, error) {
	return jobOf(run.AbortJob(ctx, config.settings(), config.process()))
}

// JobStatus tells how far a job has come. It writes nothing.
func JobStatus(ctx context.Context, config Config) (Job, error) {
	return jobOf(run.JobStatus(ctx, config.settings(), config.process()))
}

func jobOf(report run.JobReport, err error) (Job, error) {
	r, err := resultOf(report.Report, err)
	job := Job{
		Status: r.Status, Error: r.Error, Label: r.Label, LoadID: r.LoadID, Database: r.Database, Table: r.Table, Location: r.Location,
		Shards: report.Plan.Shards, Inputs: report.Plan.Inputs, InputBytes: report.Plan.InputBytes,
		ToInfer: orEmpty(report.ToInfer), ToStage: orEmpty(report.ToStage), Warnings: r.Warnings,
	}
	if report.Validation != nil {
		job.Validation = new(newResult(*report.Validation))
	}
	return job, err
}

func shardOf(shard int, report run.ShardReport, err error) (Shard, error) {
	r, err := resultOf(report.Report, err)
	return Shard{
		Status: r.Status, Error: r.Error, Label: r.Label, LoadID: r.LoadID, Location: r.Location, Shard: shard, Repeated: report.Repeated,
		Rows: r.Rows, Rejected: r.Rejected, Files: r.Files, Bytes: r.Bytes, Warnings: r.Warnings,
	}, err
}
