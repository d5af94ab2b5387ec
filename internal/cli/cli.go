// Package cli is the athenaload command: its flags, config file, output and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/loader"
)

// Process is all that the command takes from, or does to, the process it runs in.
type Process struct {
	Args           []string
	Getenv         func(name string) (value string, set bool)
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Version        string
	SetMemoryLimit func(bytes int64) int64
}

const (
	exitOK          = 0
	exitFailed      = 1
	exitConfig      = 2
	exitExists      = 3
	exitBadRecord   = 4
	exitPending     = 5
	exitInterrupted = 130
)

func exitCode(err error, interrupted bool) int {
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, fault.ErrPending):
		return exitPending
	case interrupted:
		return exitInterrupted
	case errors.Is(err, fault.ErrConfig):
		return exitConfig
	case errors.Is(err, fault.ErrExists):
		return exitExists
	case errors.Is(err, fault.ErrBadRecord):
		return exitBadRecord
	}
	return exitFailed
}

// app is one run of the command.
type app struct {
	Process
	settings *settings
	console  *console
	// started is set once the command line and the config have been accepted.
	started bool
	// answered is set once the command has printed its JSON document.
	answered bool
}

// answersInJSON annotates the commands whose stdout, unless it is a terminal, is one JSON document, come what may.
const answersInJSON = "answers-in-json"

// Run runs the command, and returns its exit code. The end of ctx is an interruption.
func Run(ctx context.Context, process Process) int {
	a := &app{Process: process, settings: &settings{}}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, process.Args...)) // for nil, cobra would take os.Args
	root.SetOut(process.Stdout)
	root.SetErr(process.Stderr)
	addCompletionCommand(root)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	if !a.started {
		err = fault.Mark(fault.ErrConfig, err)
		a.console = newConsole(a.Process, a.settings)
		// Parsing stops at a wrong flag, which may come before --json.
		a.settings.json = a.settings.json || slices.Contains(process.Args, "--json")
	}
	code := exitCode(err, ctx.Err() != nil)
	if command.Annotations[answersInJSON] != "" && !a.answered {
		config := a.settings.config
		a.answerResult(ctx, loader.Result{Database: config.Database, Table: config.Table, Location: config.Location, Label: config.Label}, err)
	}
	a.console.failure(describeError(ctx, err), code)
	return code
}

// describeError says an interruption once, however many steps noticed it, and keeps any other failure.
func describeError(ctx context.Context, err error) string {
	if exitCode(err, ctx.Err() != nil) != exitInterrupted {
		return err.Error()
	}
	others := slices.DeleteFunc(strings.Split(err.Error(), "\n"), func(line string) bool {
		return line == context.Canceled.Error() || line == context.Cause(ctx).Error()
	})
	return strings.Join(append([]string{"interrupted"}, others...), "; ")
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "athenaload",
		Short: "Load JSON documents into an Amazon Athena table, as Parquet or ORC",
		Example: `  athenaload load orders.ndjson --table shop.orders --location ./orders
  athenaload load logs/ --table ops.logs --location s3://lake/logs/ --partition-by 'dt=day(at)'
  athenaload query 'SELECT count(*) FROM ops.logs'`,
		Version:       fmt.Sprintf("%s (%s, %s/%s)", a.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddGroup(&cobra.Group{ID: "load", Title: "Loading:"}, &cobra.Group{ID: "read", Title: "Reading:"})
	for _, command := range []*cobra.Command{a.loadCommand(), a.schemaCommand(), a.alterCommand(), a.compactCommand(), a.undoCommand(), a.recoverCommand(), a.jobCommand()} {
		command.GroupID = "load"
		root.AddCommand(command)
	}
	for _, command := range []*cobra.Command{a.queryCommand(), a.tablesCommand(), a.describeCommand(), a.historyCommand()} {
		command.GroupID = "read"
		root.AddCommand(command)
	}
	root.SetFlagErrorFunc(explainFlagError)
	return root
}

// command completes a command with its groups of flags and what it does.
// By the time run is called the settings include the variables and the config file.
func (a *app) command(command *cobra.Command, groups []flagGroup, run func(ctx context.Context, args []string) error) *cobra.Command {
	groups = append(groups, a.settings.general(command.Annotations[answersInJSON] != ""))
	for _, group := range groups {
		command.Flags().AddFlagSet(group.flags)
	}
	command.SetUsageFunc(usage(groups))
	a.completeFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		a.settings.typedOnlyTable = command.Flags().Changed("table") && !command.Flags().Changed("database")
		if err := a.settings.resolve(command, a.Getenv); err != nil {
			return err
		}
		a.console = newConsole(a.Process, a.settings)
		a.started = true
		stopProfile, err := startProfile(a.settings.cpuProfile)
		if err != nil {
			return err
		}
		defer func() {
			if err := stopProfile(); err != nil {
				a.console.warn("--cpu-profile: " + err.Error())
			}
		}()
		return run(command.Context(), args)
	}
	return command
}

func (a *app) answerResult(ctx context.Context, result loader.Result, err error) {
	if err != nil {
		result.Status, result.Error = failedStatus(err), describeError(ctx, err)
	}
	result.Columns, result.PartitionKeys = orEmpty(result.Columns), orEmpty(result.PartitionKeys)
	result.Warnings = orEmpty(result.Warnings)
	a.answer(result)
}

func failedStatus(err error) loader.Status {
	if errors.Is(err, fault.ErrPending) {
		return loader.StatusPending
	}
	return loader.StatusFailed
}

// wantsJSON reports whether stdout gets the command's document. A person at a terminal has the summary instead.
func (a *app) wantsJSON() bool { return a.settings.json || terminalWidth(a.Stdout) == 0 }

// answer prints the command's document, if it is wanted. A failure to do so leaves the
// exit code alone, since that tells what became of the table.
func (a *app) answer(document any) {
	a.answered = true
	a.console.endProgress()
	if !a.wantsJSON() {
		return
	}
	if err := writeJSON(a.Stdout, document); err != nil {
		a.console.warn("the result could not be printed: " + err.Error())
	}
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
