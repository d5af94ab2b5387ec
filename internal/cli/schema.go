package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/words"
	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/schema"
)

func (a *app) schemaCommand() *cobra.Command {
	var options loader.InferOptions
	group, f := newGroup("Report")
	f.BoolVar(&options.Report, "report", false, "add, for each path, how often it was present and the kinds of its values")
	return a.command(&cobra.Command{
		Use:   "schema [INPUT...]",
		Short: "Print the schema that a load would infer",
		Long: `Print the schema that a load would infer, in a form that --schema takes back with the same result.

It takes every flag of load, and uses those that affect how the input is read. It writes nothing.`,
		Example: "  athenaload schema orders.ndjson > orders.schema\n  athenaload schema s3://trail/2024/ --records Records --report",
	}, append([]flagGroup{group}, a.settings.loadGroups()...), func(ctx context.Context, args []string) error {
		config, err := a.prepare()
		if err != nil {
			return err
		}
		inputs, err := a.inputs(args)
		if err != nil {
			return err
		}
		inference, err := loader.Infer(ctx, config, options, inputs...)
		a.console.endProgress()
		a.console.warn(inference.Warnings...)
		if err != nil {
			return err
		}
		text := schema.Format(inference.Fields)
		if options.Report {
			text += formatReport(inference)
		}
		if _, err := io.WriteString(a.Stdout, text); !errors.Is(err, syscall.EPIPE) {
			return err
		}
		return nil
	})
}

// formatReport writes the report as comments, so that the output is still a schema.
func formatReport(inference loader.Inference) string {
	var all [][]*string
	for _, path := range inference.Paths {
		all = append(all, textRow(path.Path, path.Type, humanize.Comma(path.Present), share(path.Present, path.Of), strings.Join(path.Kinds, ", ")))
	}
	columns := []athena.Column{{Name: "path"}, {Name: "type"}, {Name: "present", Type: "bigint"}, {Name: "share", Type: "double"}, {Name: "kinds"}}
	var table, report strings.Builder
	fmt.Fprintf(&table, "%s, and %s rejected\n", words.Plural(inference.Rows, "record"), humanize.Comma(inference.Rejected))
	_ = writeTable(&table, columns, rowsOf(all)) // in memory
	for line := range strings.Lines(table.String()) {
		report.WriteString("-- " + line)
	}
	return "\n" + report.String()
}

// share never rounds to all or nothing, since a rare absence is what a reader looks for.
func share(part, whole int64) string {
	if whole == 0 {
		return ""
	}
	percent := 100 * float64(part) / float64(whole)
	switch {
	case part > 0 && percent < 1:
		return "<1%"
	case part < whole && percent > 99:
		return ">99%"
	}
	return fmt.Sprintf("%.0f%%", percent)
}
