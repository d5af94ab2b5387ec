package cli

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/internal/words"
	"github.com/athenaload/athenaload/loader"
)

const jobExample = `  athenaload job plan s3://raw/logs/ --config job.yaml --load-id backfill --shards 200
  athenaload job infer --config job.yaml --load-id backfill --shard 0     # and 1 to 199, anywhere
  athenaload job stage --config job.yaml --load-id backfill --shard 0     # likewise
  athenaload job commit --config job.yaml --load-id backfill`

func (a *app) jobCommand() *cobra.Command {
	parent := &cobra.Command{
		Use:   "job",
		Short: "Run one load on many machines, and commit it once",
		Long: `Run one load on many machines, and commit it once.

The steps share state only through the table's location, so any engine can run them. Each may be repeated,
or run twice at once. Each gives a pipe or a file one JSON document, and exits as load does.`,
		Example: jobExample,
		Args:    cobra.NoArgs,
		RunE:    showHelp,
	}
	parent.AddCommand(
		a.jobPlanCommand(),
		a.shardCommand("infer", "Find what one shard says of the schema", loader.InferShard),
		a.shardCommand("stage", "Encode one shard into files that no reader sees yet", loader.StageShard),
		a.jobStep("commit", "Make every shard part of the table, or none", nil, a.commitJob),
		a.jobStep("abort", "End a job without loading it, and free what it staged", nil, a.reportingJob(loader.AbortJob)),
		a.jobStep("status", "Tell which shards a job still needs", nil, a.reportingJob(loader.JobStatus)),
	)
	return parent
}

func (a *app) jobPlanCommand() *cobra.Command {
	var shards int
	group, f := newGroup("Job")
	f.Var(count(&shards, 1), "shards", fmt.Sprintf("how many parts of like size to cut the inputs into, up to %d", job.MaxShards))
	return a.command(&cobra.Command{
		Use:         "plan INPUT... --table DATABASE.TABLE --location FOLDER --load-id KEY --shards N",
		Short:       "Check the table, and cut the inputs into shards",
		Example:     jobExample,
		Annotations: map[string]string{answersInJSON: "yes"},
	}, append([]flagGroup{group}, a.settings.loadGroups()...), func(ctx context.Context, args []string) error {
		config, err := a.prepare()
		if err != nil {
			return err
		}
		if a.settings.follow != 0 {
			return fault.Config("a job commits once, so it cannot take --follow; use athenaload load")
		}
		var inputs []loader.Input
		if len(args)+len(a.settings.inputs) > 0 {
			if inputs, err = a.inputs(args); err != nil {
				return err
			}
		}
		planned, err := loader.PlanJob(ctx, config, shards, inputs...)
		return a.answerJob(ctx, planned, err)
	})
}

// jobStep makes a command that finds its job, and takes the rest of its settings from the plan.
func (a *app) jobStep(name, short string, own []flagGroup, run func(context.Context, loader.Config) error) *cobra.Command {
	group, f := newGroup("Job")
	f.StringVar(&a.settings.config.LoadID, "load-id", "", "the `KEY` that the job was planned with")
	use := name + " --location FOLDER --load-id KEY"
	for _, more := range own {
		f.AddFlagSet(more.flags)
		use += " --shard I"
	}
	// These are taken so that one command line can name the table in every step.
	planned, unused := newGroup("Accepted, though the job's plan decides")
	new(settings).addTableAccess(unused)
	return a.command(&cobra.Command{
		Use: use, Short: short, Example: jobExample, Args: cobra.NoArgs,
		Annotations: map[string]string{answersInJSON: "yes"},
	}, []flagGroup{group, a.settings.table(), planned, a.settings.resources(), a.settings.connection()}, func(ctx context.Context, _ []string) error {
		config, err := a.prepare()
		if err != nil {
			return err
		}
		return run(ctx, config)
	})
}

func (a *app) shardCommand(name, short string, step func(context.Context, loader.Config, int) (loader.Shard, error)) *cobra.Command {
	shard := -1
	number := count(&shard, 0)
	group, f := newGroup("Shard")
	f.Var(number, "shard", "the shard's number, from 0 (default: $AWS_BATCH_JOB_ARRAY_INDEX, or $JOB_COMPLETION_INDEX)")
	return a.jobStep(name, short, []flagGroup{group}, func(ctx context.Context, config loader.Config) error {
		for _, variable := range []string{"AWS_BATCH_JOB_ARRAY_INDEX", "JOB_COMPLETION_INDEX"} {
			if text, _ := a.Getenv(variable); shard < 0 && text != "" {
				if err := number.Set(text); err != nil {
					return fault.Config("%s: %q is not valid: %w", variable, text, err)
				}
			}
		}
		if shard < 0 {
			return fault.Config("--shard is required, unless AWS_BATCH_JOB_ARRAY_INDEX or JOB_COMPLETION_INDEX is set")
		}
		done, err := step(ctx, config, shard)
		if err != nil {
			done.Error = describeError(ctx, err)
		}
		a.answer(done)
		a.console.warn(done.Warnings...)
		if err == nil {
			a.console.outcome(shardSentence(done), slog.String("status", string(done.Status)), slog.Int("shard", shard), slog.Int64("rows", done.Rows))
		}
		return err
	})
}

// describeJobStatus ends a sentence whose subject is the job.
func describeJobStatus(status loader.Status) string {
	switch status {
	case loader.StatusUpToDate:
		return "has no new file to load, so the table is up to date"
	case loader.StatusAlreadyLoaded:
		return "is in the table already"
	case loader.StatusIgnored:
		return "was skipped, since the table exists or its location is not empty (--if-exists ignore)"
	case loader.StatusAborting:
		return "is being aborted; job abort finishes that"
	}
	return "is " + string(status)
}

func shardSentence(s loader.Shard) string {
	text := fmt.Sprintf("Shard %d is %s", s.Shard, s.Status)
	switch {
	case s.Status == loader.StatusStaged:
		text += fmt.Sprintf(": %s in %s", words.Plural(s.Rows, "row"), describeFiles(s.Files, s.Bytes, 0))
	case s.Status != loader.StatusInferred:
		return fmt.Sprintf("Shard %d has nothing to do: the job %s", s.Shard, describeJobStatus(s.Status))
	}
	if s.Repeated {
		text += ", by another attempt"
	}
	return text
}

func (a *app) commitJob(ctx context.Context, config loader.Config) error {
	start := time.Now()
	result, err := loader.CommitJob(ctx, config)
	a.answerResult(ctx, result, err)
	a.console.warn(result.Warnings...)
	if err != nil {
		return err
	}
	text := "Nothing was loaded: the job " + describeJobStatus(result.Status)
	if result.Status == loader.StatusLoaded {
		// A warning has told what became of the bad records, which only the plan knows.
		counted := result
		counted.Rejected = 0
		text = loadedSentence(config, counted, time.Since(start))
	}
	a.console.outcome(text, resultAttrs(result)...)
	a.console.changes(result)
	return nil
}

func (a *app) reportingJob(step func(context.Context, loader.Config) (loader.Job, error)) func(context.Context, loader.Config) error {
	return func(ctx context.Context, config loader.Config) error {
		report, err := step(ctx, config)
		return a.answerJob(ctx, report, err)
	}
}

func (a *app) answerJob(ctx context.Context, report loader.Job, err error) error {
	if err != nil {
		report.Error = describeError(ctx, err)
	}
	a.answer(report)
	if report.Validation != nil {
		a.console.validation(a.settings.config, *report.Validation)
	}
	a.console.warn(report.Warnings...)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("Job %q %s", report.LoadID, describeJobStatus(report.Status))
	if report.Status == loader.StatusPlanned || report.Status == loader.StatusStaged {
		text += fmt.Sprintf(": %s (%s) in %s", words.Plural(report.Inputs, "input"), byteSize(report.InputBytes), words.Plural(report.Shards, "shard"))
		switch {
		case len(report.ToInfer) > 0:
			text += "; next is job infer for " + job.Name(report.ToInfer)
		case len(report.ToStage) > 0:
			text += "; next is job stage for " + job.Name(report.ToStage)
		default:
			text += "; next is job commit"
		}
	}
	a.console.outcome(text, slog.String("status", string(report.Status)), slog.Int("shards", report.Shards))
	return nil
}
