package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/loader"
)

func (a *app) describeCommand() *cobra.Command {
	var output outputFormat
	group, f := newGroup("Output")
	output.addFlag(f)
	return a.tableCommand(&cobra.Command{
		Use:     "describe [[DATABASE.]TABLE]",
		Short:   "Show a table's columns, partition keys and format",
		Long:    "Show a table as the catalog has it, or with --location as it is recorded there, which needs no catalog.",
		Example: "  athenaload describe shop.orders\n  athenaload describe shop.orders --location ./orders --output ndjson",
	}, []flagGroup{group}, func(ctx context.Context, config loader.Config) error {
		describe := loader.Describe
		if config.Location == "" && config.BaseLocation == "" && config.Warehouse == "" {
			describe = describeFromCatalog
		}
		description, err := describe(ctx, config)
		if err != nil {
			return err
		}
		return a.printDescription(output, description)
	})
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

func (a *app) printDescription(output outputFormat, d loader.Description) error {
	switch output {
	case asNDJSON:
		return writeJSON(a.Stdout, d)
	case asCSV, asRawCSV:
	default:
		var text strings.Builder
		for _, fact := range [][2]string{
			{"Table", d.Database + "." + d.Table}, {"Location", d.Location}, {"Table format", d.TableFormat}, {"Format", d.Format},
			{"Compression", d.Compression}, {"Partition by", strings.Join(d.PartitionBy, ", ")}, {"Sort by", d.SortBy}, {"Provenance", map[bool]string{true: "yes"}[d.Provenance]},
			{"Source", string(d.Source)}, {"Drop", strings.Join(d.Drop, ", ")}, {"jq", d.JQ}, {"Extra fields", string(d.ExtraFields)}, {"Comment", d.Comment},
		} {
			if fact[1] != "" {
				fmt.Fprintf(&text, "%-14s%s\n", fact[0], printable(fact[1]))
			}
		}
		fmt.Fprintln(a.Stdout, text.String())
	}
	return a.printRows(output, textColumns(columnHeader...), columnRows(d.Columns, d.PartitionKeys))
}
