package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/loader"
)

func (a *app) describeCommand() *cobra.Command {
	var output outputFormat
	group, f := newGroup("Output")
	output.addFlag(f)
	return a.command(a.takesTable(&cobra.Command{
		Use:     "describe [[DATABASE.]TABLE]",
		Short:   "Show a table's columns, and the settings that it remembers",
		Long:    "Show a table's columns, partitioning, format and all else that it remembers. With --location it needs no catalog.",
		Example: "  athenaload describe shop.orders\n  athenaload describe shop.orders --location ./orders --output ndjson",
	}), []flagGroup{group, a.settings.existingTable(), a.settings.connection()}, func(ctx context.Context, args []string) error {
		description, err := a.describe(ctx, args)
		if err != nil {
			return err
		}
		return a.printDescription(output, description)
	})
}

func (a *app) describe(ctx context.Context, args []string) (loader.Description, error) {
	given := a.settings.config
	located := given.Location != "" || given.BaseLocation != "" || given.Warehouse != ""
	// Other tools can put a dot in a table's own name, so beside --database that reading comes first.
	if !located && len(args) == 0 && given.Database != "" && strings.Contains(given.Table, ".") {
		if description, err := describeFromCatalog(ctx, given); !errors.Is(err, athena.ErrNotFound) {
			return description, err
		}
	}
	config, err := a.prepareTable(args)
	if err != nil {
		return loader.Description{}, err
	}
	if located {
		return loader.Describe(ctx, config)
	}
	listed, err := describeFromCatalog(ctx, config)
	loadable := listed.TableFormat == "iceberg" || listed.TableFormat == "hive" && (listed.Format == "parquet" || listed.Format == "orc")
	if err != nil || !loadable || !location.Parse(listed.Location).OnS3() {
		return listed, err
	}
	// The catalog knows neither an Iceberg table's partitioning nor what a table remembers.
	config.Location, config.Register = listed.Location, loader.RegisterGlue
	whole, err := loader.Describe(ctx, config)
	if err != nil {
		a.console.warn("this shows only what the catalog has, since the table itself could not be opened: " + err.Error())
		return listed, ctx.Err()
	}
	whole.Location, whole.Comment, whole.Columns = listed.Location, cmp.Or(listed.Comment, whole.Comment), listed.Columns
	return whole, nil
}

// describeFromCatalog takes any table or view, whoever made it.
func describeFromCatalog(ctx context.Context, config loader.Config) (loader.Description, error) {
	client, err := athena.Connect(ctx, config.Connection)
	if err != nil {
		return loader.Description{}, err
	}
	defer client.Close()
	table, err := client.Table(ctx, config.Database, config.Table)
	convert := func(columns []athena.Column) []loader.Column {
		converted := make([]loader.Column, len(columns))
		for i, column := range columns {
			converted[i] = loader.Column(column)
		}
		return converted
	}
	return loader.Description{
		Database: table.Database, Table: table.Name, Location: table.Location, TableFormat: table.Kind, Format: table.Format,
		Comment: table.Comment, Columns: convert(table.Columns), PartitionKeys: convert(table.PartitionKeys), PartitionBy: []string{},
	}, err
}

func describeKeys(keys map[string][]string) string {
	var columns []string
	for _, path := range slices.Sorted(maps.Keys(keys)) {
		columns = append(columns, path+" takes "+strings.Trim(fmt.Sprintf("%q", keys[path]), "[]"))
	}
	return strings.Join(columns, ", ")
}

func ifSet(set bool, text string) string {
	if set {
		return text
	}
	return ""
}

func (a *app) printDescription(output outputFormat, d loader.Description) error {
	switch output {
	case asNDJSON:
		return writeJSON(a.Stdout, d)
	case asCSV, asRawCSV:
	default:
		var text strings.Builder
		for _, fact := range [][2]string{
			{"Table", d.Database + "." + d.Table}, {"Location", d.Location}, {"Table format", d.TableFormat}, {"Format", d.Format},
			{"Compression", d.Compression}, {"Partition by", strings.Join(d.PartitionBy, ", ")}, {"Sort by", d.SortBy},
			{"Key", strings.Join(d.Key, ", ")}, {"Sequence by", strings.Join(d.SequenceBy, ", ")}, {"Delete when", d.DeleteWhen},
			{"History", ifSet(d.History, "every version of a key (scd2)")}, {"Provenance", ifSet(d.Provenance, "yes")},
			{"Source", string(d.Source)}, {"Drop", strings.Join(d.Drop, ", ")}, {"jq", d.JQ}, {"Extra fields", string(d.ExtraFields)}, {"Comment", d.Comment},
			{"JSON keys", describeKeys(d.JSONKeys)},
		} {
			if fact[1] != "" {
				fmt.Fprintf(&text, "%-14s%s\n", fact[0], printable(fact[1]))
			}
		}
		fmt.Fprintln(a.Stdout, text.String())
		if d.TableFormat == "iceberg" && len(d.PartitionBy) > 0 {
			d.PartitionKeys = nil // They are no columns of their own, and the facts above have them.
		}
	}
	return a.printRows(output, textColumns(columnHeader...), columnRows(d.Columns, d.PartitionKeys))
}
