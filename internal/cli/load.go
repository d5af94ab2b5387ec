package cli

import (
	"context"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/loader"
)

const loadNotes = `An INPUT is a file, folder, glob, or s3:// object, prefix or glob; none, or -, is stdin. It holds NDJSON,
documents run together or indented, or an array, and may be compressed or in an archive.

Exit codes: 0 done; 1 failed; 2 wrong settings; 3 the table exists; 4 a bad record; 130 interrupted (with all
these the table is unchanged); 5 committed but not finished, which recover or the next load puts right.`

func (a *app) loadCommand() *cobra.Command {
	return a.command(&cobra.Command{
		Use:   "load [INPUT...] --table DATABASE.TABLE --location FOLDER",
		Short: "Load JSON into a table",
		Long:  "Load JSON into a table: all of it, or on a failure nothing.",
		Example: `  # Try it in a local folder, which needs no AWS.
  athenaload load orders.ndjson --table shop.orders --location ./orders

  # Make an Athena table on S3, with a partition for each day.
  athenaload load logs/ --table ops.logs --location s3://lake/logs/ --partition-by 'dt=day(at)'

  # Keep a table current: each run adds only the files that are new.
  athenaload load s3://landing/web/ --table web.events --location s3://lake/web/ --if-exists append --only-new`,
		Annotations: map[string]string{answersInJSON: "yes", helpNotes: loadNotes},
	}, commonFirst(a.settings.loadGroups(), "table", "location", "if-exists", "partition-by", "only-new", "on-error", "dry-run"), a.load)
}

func (a *app) load(ctx context.Context, args []string) error {
	config, err := a.prepare()
	if err != nil {
		return err
	}
	inputs, err := a.inputs(args)
	if err != nil {
		return err
	}
	var shown bool
	config.OnValidated = func(result loader.Result) {
		shown = true
		a.console.endProgress()
		a.console.validation(config, result)
	}
	if a.settings.follow != 0 {
		return a.follow(ctx, config, inputs)
	}
	start := time.Now()
	result, err := loader.Load(ctx, config, inputs...)
	a.answerResult(ctx, result, err)
	if err != nil {
		a.console.warn(result.Warnings...)
		return err
	}
	if !shown || result.Status != loader.StatusValidated {
		a.console.summary(config, result, time.Since(start))
	}
	return nil
}

// follow prints a result for each commit, and one more if it fails.
func (a *app) follow(ctx context.Context, config loader.Config, inputs []loader.Input) error {
	config.OnProgress = nil // A bar that starts again every interval says nothing.
	result, err := loader.Follow(ctx, config, loader.FollowOptions{Interval: a.settings.follow, OnCommit: func(result loader.Result) {
		a.answerResult(ctx, result, nil)
		a.console.commit(config, result)
	}}, inputs...)
	if err != nil {
		a.answerResult(ctx, result, err)
	}
	return err
}

// prepare returns the loader's settings, wired to the console, and sets the memory limit.
func (a *app) prepare() (loader.Config, error) {
	config, err := a.settings.loaderConfig()
	if err != nil {
		return config, err
	}
	config.Logger = slog.New(logHandler{console: a.console})
	config.OnProgress = a.console.showProgress
	a.limitMemory(config)
	return config, nil
}

func (a *app) inputs(args []string) ([]loader.Input, error) {
	if len(args) == 0 {
		args = a.settings.inputs
	}
	if len(args) == 0 {
		args = []string{"-"}
	}
	var inputs []loader.Input
	var stdin bool
	for _, arg := range args {
		switch {
		case arg != "-":
			inputs = append(inputs, loader.Path(arg))
		case stdin:
			return nil, fault.Config("stdin (-) can be given only once")
		default:
			inputs, stdin = append(inputs, loader.Reader("stdin", a.Stdin)), true
			if terminalWidth(a.Stdin) > 0 {
				a.console.warn("reading JSON from the terminal; end it with Ctrl-D, or name an INPUT")
			}
		}
	}
	return inputs, nil
}
