package cli

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/athenaload/athenaload/internal/words"
	"github.com/athenaload/athenaload/loader"
)

func (a *app) recoverCommand() *cobra.Command {
	var options loader.RecoverOptions
	group, f := newGroup("Recovery")
	f.BoolVar(&options.Abandon, "abandon", false, "free a table whose load cannot be finished, or whose journal is damaged; no row is deleted")
	return a.command(&cobra.Command{
		Use:   "recover [[DATABASE.]TABLE]",
		Short: "Finish or roll back a load that died",
		Long: `Finish a load that died after it was committed, and clean up after those that died before.

It takes every flag and input of load, so that the same command line or config file serves both, and uses
those that find the table.`,
		Example:     "  athenaload recover shop.orders --location s3://lake/orders/\n  athenaload recover --config job.yaml",
		Annotations: map[string]string{answersInJSON: "yes"},
	}, append([]flagGroup{group}, a.settings.loadGroups()...), func(ctx context.Context, args []string) error {
		// Beside --table the arguments are a load's inputs.
		if a.settings.config.Table == "" && len(args) == 1 {
			a.settings.config.Table, a.settings.typedOnlyTable = args[0], true
		}
		a.settings.schemaFile = "" // it may be gone by now, and has no say
		config, err := a.prepare()
		if err != nil {
			return err
		}
		recovery, err := loader.Recover(ctx, config, options)
		document := recoveryResult{Status: recoveryStatus(recovery), Database: config.Database, Table: config.Table, Recovery: recovery}
		if err != nil {
			document.Status, document.Error = failedStatus(err), describeError(ctx, err)
		}
		a.answer(document)
		a.console.warn(recovery.Warnings...)
		if err == nil {
			a.console.outcome(recoverySentence(recovery), slog.String("status", string(document.Status)))
		}
		if !a.wantsJSON() {
			a.listLeftFiles(recovery)
		}
		return err
	})
}

// listLeftFiles prints what an abandoned load left, even with --quiet, since no later command can tell it.
func (a *app) listLeftFiles(r loader.Recovery) {
	for _, path := range r.Old {
		fmt.Fprintln(a.Stdout, "old", printable(path))
	}
	for _, path := range r.New {
		fmt.Fprintln(a.Stdout, "new", printable(path))
	}
}

type recoveryResult struct {
	Status   loader.Status `json:"status"`
	Error    string        `json:"error,omitempty"`
	Database string        `json:"database"`
	Table    string        `json:"table"`
	loader.Recovery
}

func recoveryStatus(r loader.Recovery) loader.Status {
	switch {
	case r.Abandoned > 0:
		return "abandoned"
	case r.Finished+r.RolledBack+r.Cancelled+r.AbortedUploads+r.MendedPartitions > 0:
		return "recovered"
	}
	return "clean"
}

func recoverySentence(r loader.Recovery) string {
	var parts []string
	add := func(verb string, n int, noun string) {
		if n > 0 {
			parts = append(parts, verb+" "+words.Plural(n, noun))
		}
	}
	add("finished", r.Finished, "load")
	add("rolled back", r.RolledBack, "load")
	add("cancelled", r.Cancelled, "dead load")
	add("aborted", r.AbortedUploads, "upload")
	add("mended", r.MendedPartitions, "partition")
	add("abandoned", r.Abandoned, "load")
	if len(parts) == 0 {
		return "Nothing needed recovery"
	}
	text := "Recovery " + strings.Join(parts, ", ")
	if len(r.Old)+len(r.New) > 0 {
		text += fmt.Sprintf("; the table holds %s and %s, which are listed on stdout", words.Plural(len(r.Old), "old file"), words.Plural(len(r.New), "new file"))
	}
	return text
}
