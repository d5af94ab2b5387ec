package cli

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/words"
	"github.com/athenaload/athenaload/loader"
)

var historyColumns = []athena.Column{
	{Name: "entry", Type: "bigint"}, {Name: "time"}, {Name: "mode"}, {Name: "load_id"}, {Name: "label"},
	{Name: "rows", Type: "bigint"}, {Name: "rejected", Type: "bigint"}, {Name: "files", Type: "bigint"}, {Name: "inputs", Type: "bigint"},
	{Name: "undone", Type: "boolean"}, {Name: "changes"},
}

func (a *app) historyCommand() *cobra.Command {
	var output outputFormat
	var entry int64
	var limit int
	var listInputs bool
	group, f := newGroup("History")
	f.Var(count(&limit, 1), "limit", "list only the newest N changes")
	f.Var(count(&entry, 1), "entry", "list only the change with this number")
	f.StringVar(&a.settings.config.LoadID, "load-id", "", "list only the load with this `KEY`")
	f.BoolVar(&listInputs, "list-inputs", false, "list the files and objects of that load, or of the newest")
	output.addFlag(f)
	return a.tableCommand(&cobra.Command{
		Use:     "history [[DATABASE.]TABLE]",
		Short:   "List a table's loads and other changes, newest first",
		Example: "  athenaload history web.events --limit 24\n  athenaload history web.events --entry 118 --list-inputs",
	}, []flagGroup{group}, func(ctx context.Context, config loader.Config) error {
		if listInputs {
			columns := []athena.Column{{Name: "path"}, {Name: "bytes", Type: "bigint"}}
			return a.printRows(output, columns, mapRows(loader.LoadedInputs(ctx, config, entry), func(in loader.LoadedInput) []*string {
				return textRow(in.Path, strconv.FormatInt(in.Bytes, 10))
			}))
		}
		listed := func(yield func(loader.HistoryEntry, error) bool) {
			count := 0
			for e, err := range loader.History(ctx, config) {
				if err == nil && (entry != 0 && e.Entry != entry || config.LoadID != "" && e.LoadID != config.LoadID) {
					continue
				}
				count++
				if !yield(e, err) || count == limit {
					return
				}
			}
			if count == 0 && (entry != 0 || config.LoadID != "") {
				yield(loader.HistoryEntry{}, fault.Config("table %s.%s has no change with that --entry or --load-id; leave the flag out to list them all", config.Database, config.Table))
			}
		}
		return a.printRows(output, historyColumns, mapRows(listed, func(e loader.HistoryEntry) []*string { return historyRow(e, output) }))
	})
}

func mapRows[T any](items iter.Seq2[T, error], row func(T) []*string) rows {
	return func(yield func([]*string, error) bool) {
		for item, err := range items {
			if !yield(row(item), err) {
				return
			}
		}
	}
}

// describeMode says what a load did. One with --if-exists error or ignore lands only if it makes
// the table, and "error" would read as a failure.
func describeMode(mode string) string {
	if mode == string(loader.Error) || mode == string(loader.Ignore) {
		return "create"
	}
	return mode
}

func historyRow(e loader.HistoryEntry, output outputFormat) []*string {
	changes := describeChanges(e.SchemaChanges)
	if e.Undoes != 0 {
		changes = append([]string{fmt.Sprintf("Took back entry %d", e.Undoes)}, changes...)
	}
	forPeople, mode := output == asTable || output == "", e.Mode
	if forPeople {
		mode = describeMode(mode)
	}
	row := textRow(fmt.Sprint(e.Entry), e.Time.Format(time.RFC3339), mode, e.LoadID, e.Label,
		fmt.Sprint(e.Rows), fmt.Sprint(e.Rejected), fmt.Sprint(e.Files), fmt.Sprint(e.Inputs), fmt.Sprint(e.Undone), strings.Join(changes, "; "))
	if e.Entry == 0 {
		*row[0] = ""
	}
	// A program is better served by null, and a person by an empty cell.
	for i, cell := range row {
		if *cell == "" && !forPeople {
			row[i] = nil
		}
	}
	return row
}

func (a *app) undoCommand() *cobra.Command {
	var options loader.UndoOptions
	group, f := newGroup("Undo")
	c := &a.settings.config
	f.StringVar(&c.LoadID, "load-id", "", "take back the load with this `KEY`")
	f.Var(count(&options.Entry, 1), "entry", "take back the change with this number in the history")
	f.BoolVar(&c.DryRun, "dry-run", false, "say what would be taken back, and change nothing")
	f.StringVar(&c.Label, "label", "", "a `NAME` shown in the result, the logs and the history")
	return a.tableCommand(&cobra.Command{
		Use:   "undo [[DATABASE.]TABLE]",
		Short: "Take back a load",
		Long: `Take back the newest change that still stands, or the append that --load-id or --entry names. Its load id and
its inputs are then free to be loaded again. The result and the exit codes are those of load.`,
		Example:     "  athenaload undo web.events --dry-run\n  athenaload undo web.events --entry 118",
		Annotations: map[string]string{answersInJSON: "yes"},
	}, []flagGroup{group}, func(ctx context.Context, config loader.Config) error {
		result, err := loader.Undo(ctx, config, options)
		a.answerResult(ctx, result, err)
		a.console.warn(result.Warnings...)
		if err != nil {
			return err
		}
		e := result.Undone
		kind := describeMode(e.Mode)
		// The rows of an alteration or a compaction were only rewritten, and stay.
		if e.Rows > 0 && e.Mode != "alter" && e.Mode != "compact" {
			kind += ", " + words.Plural(e.Rows, "row")
		}
		what := fmt.Sprintf("entry %d of %s.%s (%s, %s)", e.Entry, result.Database, result.Table, kind, e.Time.Format(time.RFC3339))
		switch result.Status {
		case loader.StatusValidated:
			if r := result.Replaces; r.Files > 0 {
				what += ", and remove " + describeFiles(r.Files, r.Bytes, r.Partitions) + " that it added"
			}
			a.console.outcome("Would take back "+what, resultAttrs(result)...)
		case loader.StatusUndone:
			a.console.outcome("Took back "+what, resultAttrs(result)...)
			a.console.changes(result)
		default:
			a.console.outcome("Nothing was changed: "+what+" has been taken back already", resultAttrs(result)...)
		}
		return nil
	})
}
