package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/words"
)

func (a *app) queryCommand() *cobra.Command {
	var query athena.Query
	var params []string
	var output outputFormat
	group, f := newGroup("Query")
	f.Var(list{target: &params}, "param", "the `[TYPE:]VALUE` of the next question mark, where TYPE is string (default), "+strings.Join(paramTypes[1:], ", ")+"; can be repeated")
	output.addFlag(f)
	f.Var(duration(&query.Reuse), "reuse", "accept the result of an equal query up to this old, such as 30m")
	f.Var(duration(&query.PollInterval), "poll-interval", "the wait between polls (default: from 50ms up to 1s)")
	return a.command(&cobra.Command{
		Use:   "query SQL",
		Short: "Run SQL in Athena and print the rows",
		Long:  "Run one statement in Athena and print its rows. With - the statement is read from stdin.\nAn interrupt stops the query.",
		Example: `  athenaload query 'SELECT status, count(*) FROM shop.orders GROUP BY 1'
  athenaload query 'SELECT * FROM orders WHERE day = ? AND total > ?' --database shop --param date:2024-10-15 --param bigint:100 -o csv`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("give the statement as one argument, in quotes, or - to read it from stdin (got %d arguments)", len(args))
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}, []flagGroup{group, a.settings.database(), a.settings.connection()}, func(ctx context.Context, args []string) (err error) {
		query.SQL = args[0]
		if query.SQL == "-" {
			if query.SQL, err = readAll(ctx, a.Stdin); err != nil {
				return err
			}
		}
		if strings.TrimSpace(query.SQL) == "" {
			return fault.Config("the statement is empty")
		}
		for _, param := range params {
			query.Params = append(query.Params, parseParam(param))
		}
		query.Database = a.settings.config.Database
		return a.query(ctx, query, output)
	})
}

var paramTypes = []string{"string", "bigint", "double", "decimal", "boolean", "date", "timestamp"}

// parseParam never guesses a type, so that 007 stays text.
func parseParam(text string) athena.Param {
	if kind, value, found := strings.Cut(text, ":"); found && slices.Contains(paramTypes, strings.ToLower(kind)) {
		return athena.Param{Type: strings.ToLower(kind), Value: value}
	}
	return athena.Param{Value: text}
}

// readAll returns on an interrupt, even if someone is still typing.
func readAll(ctx context.Context, from io.Reader) (string, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = io.ReadAll(from)
		done <- err
	}()
	select {
	case err := <-done:
		return string(data), err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (a *app) query(ctx context.Context, query athena.Query, output outputFormat) error {
	client, err := athena.Connect(ctx, a.settings.config.Connection)
	if err != nil {
		return err
	}
	defer client.Close()
	query.OnStart = func(id string) { a.console.step("Athena is running the query "+id, slog.String("query_id", id)) }
	query.OnPoll = func(status athena.Status) {
		a.console.drawBar("query", printable(strings.ToLower(status.State))+", "+byteSize(status.BytesScanned)+" scanned", -1, 0)
	}
	result, err := client.Query(ctx, query)
	a.console.endProgress()
	if err != nil {
		return err
	}
	var count int64
	if len(result.Columns) > 0 {
		err := a.printRows(output, result.Columns, func(yield func([]*string, error) bool) {
			for row, err := range result.Rows(ctx) {
				count++
				if !yield(row, err) {
					return
				}
			}
		})
		if err != nil {
			return err
		}
	}
	cost := byteSize(result.BytesScanned) + " scanned"
	if result.Reused {
		cost = "from an earlier result"
	}
	a.console.outcome(fmt.Sprintf("%s in %s, %s (query %s)", words.Plural(count, "row"), result.Elapsed.Round(time.Millisecond), cost, result.ID),
		slog.String("query_id", result.ID), slog.Int64("rows", count), slog.Int64("bytes_scanned", result.BytesScanned), slog.Bool("reused", result.Reused))
	return nil
}
