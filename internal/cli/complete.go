package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/athenaload/athenaload/athena"
)

// completionWait is as long as a person will wait after pressing Tab.
const completionWait = 3 * time.Second

func (a *app) completeFlags(command *cobra.Command) {
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		var complete cobra.CompletionFunc
		if c, ok := flag.Value.(chooser); ok && c.options() != nil {
			complete = cobra.FixedCompletions(c.options(), cobra.ShellCompDirectiveNoFileComp)
		} else if flag.Name == "database" {
			complete = a.completeFromCatalog(databaseNames)
		} else if flag.Name == "table" {
			complete = a.completeFromCatalog(qualifiedNames)
		} else {
			return
		}
		_ = command.RegisterFlagCompletionFunc(flag.Name, complete) // it fails only for a missing or repeated flag
	})
}

// catalogNames lists candidates for a word. A catalog that cannot be reached has none.
type catalogNames func(ctx context.Context, client *athena.Client, database, word string) []string

func (a *app) completeFromCatalog(names catalogNames) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, word string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionWait)
		defer cancel()
		if a.settings.resolve(command, a.Getenv) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		client, err := athena.Connect(ctx, a.settings.config.Connection)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer client.Close()
		var found []cobra.Completion
		for _, name := range names(ctx, client, a.settings.config.Database, word) {
			if strings.HasPrefix(name, word) && name == printable(name) {
				found = append(found, name)
			}
		}
		if len(found) > 0 && strings.HasSuffix(found[0], ".") {
			return found, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

func databaseNames(ctx context.Context, client *athena.Client, _, _ string) (names []string) {
	for name, err := range client.Databases(ctx) {
		if err == nil {
			names = append(names, name)
		}
	}
	return names
}

func tableNames(ctx context.Context, client *athena.Client, database, _ string) (names []string) {
	if database == "" {
		return nil
	}
	for table, err := range client.Tables(ctx, database) {
		if err == nil {
			names = append(names, table.Name)
		}
	}
	return names
}

// qualifiedNames completes [DATABASE.]TABLE.
func qualifiedNames(ctx context.Context, client *athena.Client, database, word string) (names []string) {
	if database, _, qualified := strings.Cut(word, "."); qualified {
		for _, table := range tableNames(ctx, client, database, "") {
			names = append(names, database+"."+table)
		}
		return names
	}
	if database != "" {
		return tableNames(ctx, client, database, "")
	}
	for _, database := range databaseNames(ctx, client, "", "") {
		names = append(names, database+".")
	}
	return names
}

// addCompletionCommand adds cobra's own. Cobra checks the arguments only of a command
// that can run, so as it comes an unknown shell would succeed.
func addCompletionCommand(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.RunE = showHelp
	}
}
