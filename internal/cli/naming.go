package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/loader"
)

// splitTableName takes the database out of a --table such as shop.orders. Typed on the command line, that
// wins over the database of a variable or the config file. Any other disagreement may be a slip, so it is refused.
func (s *settings) splitTableName() error {
	c := &s.config
	database, table, qualified := strings.Cut(c.Table, ".")
	switch {
	case !qualified:
		return nil
	case database == "" || table == "" || strings.Contains(table, "."):
		return fault.Config("--table %q must be TABLE or DATABASE.TABLE, such as shop.orders", c.Table)
	case c.Database != "" && !strings.EqualFold(c.Database, database) && !s.typedOnlyTable:
		return fault.Config("--table %s is in the database %s, but --database says %s; leave one of them out", c.Table, database, c.Database)
	}
	c.Database, c.Table = database, table
	return nil
}

// tableCommand completes a command on one table that exists, which an argument or a load's flags name.
func (a *app) tableCommand(command *cobra.Command, groups []flagGroup, run func(context.Context, loader.Config) error) *cobra.Command {
	return a.command(a.takesTable(command), append(groups, a.settings.existingTable(), a.settings.connection()), func(ctx context.Context, args []string) error {
		config, err := a.prepareTable(args)
		if err != nil {
			return err
		}
		return run(ctx, config)
	})
}

// takesTable lets a command's one argument name its table.
func (a *app) takesTable(command *cobra.Command) *cobra.Command {
	command.Args, command.ValidArgsFunction = cobra.MaximumNArgs(1), a.completeFromCatalog(qualifiedNames)
	return command
}

// prepareTable is prepare for a command whose argument, if it has one, wins over --database and --table.
func (a *app) prepareTable(args []string) (loader.Config, error) {
	if len(args) > 0 {
		a.settings.config.Table = ""
	}
	config, err := a.prepare()
	if err != nil {
		return config, err
	}
	if len(args) > 0 {
		config.Table = args[0]
		if database, table, qualified := strings.Cut(args[0], "."); qualified {
			config.Database, config.Table = database, table
		}
	}
	if config.Database == "" || config.Table == "" {
		return config, fault.Config("name the table as DATABASE.TABLE, such as shop.orders, in an argument or with --table")
	}
	return config, nil
}
