package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/athenaload/athenaload/internal/words"
	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/writers"
)

func (a *app) alterCommand() *cobra.Command {
	var options, typed loader.AlterOptions
	changes, f := newGroup("Changes, which only the command line can give")
	f.Var(list{target: &options.Columns}, "column", "give a column another type, or add one, as `'PATH TYPE'`; can be repeated")
	f.Var(list{&options.Drop, true}, "drop", "remove the column at `PATH`, from later loads too; can be repeated")
	f.Var(list{&options.Rename, true}, "rename", "rename a column, as `OLD=NEW`; it keeps its JSON keys; can be repeated")
	f.Var(list{&options.PartitionBy, true}, "partition-by", "partition by these `KEYS`, or none")
	f.Var(list{&options.SortBy, true}, "sort-by", "sort each file by these `COLUMNS`, or none")
	f.Var(choice(&options.Format, writers.Parquet, writers.ORC), "format", "parquet or orc")
	f.Var(choice(&options.Compression, writers.None, writers.Snappy, writers.Gzip, writers.Zlib, writers.LZO, writers.Zstd),
		"compression", "none, snappy, gzip (Parquet), zlib (ORC), lzo or zstd")
	f.Var(choice(&options.Source, loader.CloudTrail, loader.CloudWatchLogs, loader.DynamoDB, loader.MongoDB, loader.Debezium, "none"),
		"source", "the export that later loads read: cloudtrail, cloudwatch-logs, dynamodb, mongodb, debezium or none")
	f.StringVar(&options.JQ, "jq", "", "the jq `PROGRAM` of later loads, or none")
	rewriting, f := newGroup("Rewriting")
	c := &a.settings.config
	f.Var(list{target: &c.TimeFormats}, "time-format", "a `FORM` of the times in a column that becomes a date or a timestamp; can be repeated")
	f.BoolVar(&c.RoundDecimals, "round-decimals", false, "round a number to the scale of its new decimal")
	f.Var(count(&c.MaxPartitions, 1), "max-partitions", "refuse to write more partitions (default 100000)")
	a.settings.addRewriting(f)
	return a.tableCommand(&cobra.Command{
		Use:   "alter [[DATABASE.]TABLE]",
		Short: "Change a table's columns, partitions, sort order or format",
		Long: `Change a table, and rewrite the files that need it, in one commit. Stored values convert by the rules of a load.
One that does not is exit 4, and the table is unchanged. The result and the exit codes are those of load.`,
		Example: `  athenaload alter web.events --column 'seen timestamp' --rename ua=user_agent --dry-run
  athenaload alter web.events --partition-by 'dt=day(seen)' --sort-by customer`,
		Annotations: map[string]string{answersInJSON: "yes"},
		// A load's config file has keys of the same names, and must never drop or convert stored data.
		PreRun: func(*cobra.Command, []string) { typed = options },
	}, []flagGroup{changes, rewriting, a.settings.resources()}, func(ctx context.Context, config loader.Config) error {
		result, err := loader.Alter(ctx, config, typed)
		return a.reportRewrite(ctx, result, err, "is already as asked")
	})
}

func (a *app) compactCommand() *cobra.Command {
	var options loader.CompactOptions
	group, f := newGroup("Compacting")
	f.Var(list{target: &options.Partitions}, "partition", "compact only the partitions with this `KEY=VALUE`, or several joined by /; can be repeated")
	f.Var(moment(&options.Expire), "expire", "also drop Iceberg snapshots older than this: a date, a time, or an age such as 7d")
	a.settings.addRewriting(f)
	return a.tableCommand(&cobra.Command{
		Use:   "compact [[DATABASE.]TABLE]",
		Short: "Merge a table's small files",
		Long: `Merge each partition's small files, in the table's sort order, and apply Iceberg's deletes, in one commit.
Loads may run meanwhile. The result and the exit codes are those of load.`,
		Example:     "  athenaload compact web.events --partition dt=2024-11-03\n  athenaload compact web.events --expire 7d",
		Annotations: map[string]string{answersInJSON: "yes"},
	}, []flagGroup{group, a.settings.resources()}, func(ctx context.Context, config loader.Config) error {
		result, err := loader.Compact(ctx, config, options)
		return a.reportRewrite(ctx, result, err, "has no files to merge")
	})
}

func (s *settings) addRewriting(f *pflag.FlagSet) {
	f.Var(size(&s.config.MaxFileSize, 0), "max-file-size", "start a new file before one passes this size (default 512MiB)")
	f.BoolVar(&s.config.DryRun, "dry-run", false, "say what would be rewritten, and change nothing")
	f.StringVar(&s.config.Label, "label", "", "a `NAME` shown in the result, the logs and the history")
}

// reportRewrite prints the result of an alteration or a compaction. Idle ends the sentence for one with nothing to do.
func (a *app) reportRewrite(ctx context.Context, result loader.Result, err error, idle string) error {
	a.answerResult(ctx, result, err)
	a.console.warn(result.Warnings...)
	if err != nil {
		return err
	}
	table, old, changes := result.Database+"."+result.Table, result.Rewritten, describeChanges(result.SchemaChanges)
	rewritten := describeFiles(old.Files, old.Bytes, old.Partitions)
	switch result.Status {
	case loader.StatusUpToDate:
		a.console.outcome("Nothing was changed: "+table+" "+idle, resultAttrs(result)...)
		return nil
	case loader.StatusValidated:
		a.console.outcome(fmt.Sprintf("Would rewrite %s of %s; nothing was written", rewritten, table), resultAttrs(result)...)
		if len(changes) > 0 {
			a.console.detail("Changes to the table:", strings.Join(changes, "\n"))
			a.console.detail("DDL:", result.DDL)
		}
		return nil
	}
	text := map[loader.Status]string{loader.StatusAltered: "Altered ", loader.StatusCompacted: "Compacted "}[result.Status] + table
	if old.Files > 0 {
		text += fmt.Sprintf(": %s became %s, with %s", rewritten, describeFiles(result.Files, result.Bytes, result.Partitions), words.Plural(result.Rows, "row"))
	} else {
		text += ": no file was rewritten"
	}
	if result.Expired > 0 {
		text += "; dropped " + words.Plural(result.Expired, "old snapshot")
	}
	a.console.outcome(text, resultAttrs(result)...)
	for _, sentence := range changes {
		a.console.outcome(sentence)
	}
	return nil
}
