package cli

import (
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/rivo/uniseg"

	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/internal/words"
	"github.com/athenaload/athenaload/loader"
)

const (
	previewRows  = 10
	previewCell  = 30
	previewWidth = 160 // off a terminal
	// shortDDL is the most bytes of DDL that a summary shows; the result always has it.
	shortDDL = 1000
)

func (c *console) summary(config loader.Config, result loader.Result, elapsed time.Duration) {
	table := result.Database + "." + result.Table
	switch result.Status {
	case loader.StatusValidated:
		c.validation(config, result)
		return
	case loader.StatusLoaded:
		onS3 := location.Parse(result.Location).OnS3()
		cataloged := onS3 && config.Register != loader.RegisterNone
		// No catalog can take the DDL of a local table, so on a terminal it would only bury the summary.
		if !cataloged && (onS3 || c.width == 0) && result.DDL != "" && len(result.DDL) <= shortDDL && config.Execution != loader.ValidateAndExecute {
			c.detail("DDL:", result.DDL)
		}
		c.warn(result.Warnings...)
		c.outcome(loadedSentence(config, result, elapsed), resultAttrs(result)...)
		c.changes(result)
		c.newColumns(config, result)
		if engine, query := sampleQuery(result, config.Connection.Catalog, cataloged); query != "" {
			c.detail("Query it with "+engine+":", query)
		}
		return
	}
	c.warn(result.Warnings...)
	c.outcome("Nothing was loaded: "+map[loader.Status]string{
		loader.StatusIgnored:       table + " exists, or its location is not empty (--if-exists ignore)",
		loader.StatusAlreadyLoaded: fmt.Sprintf("%s already has the load %q", table, config.LoadID),
		loader.StatusUpToDate:      fmt.Sprintf("%s is up to date, with no new file among %s", table, words.Plural(result.SkippedInputs, "input")),
		loader.StatusDisabled:      "the load is disabled (--execution disabled)",
	}[result.Status], resultAttrs(result)...)
}

// commit is the short summary of one of many commits.
func (c *console) commit(config loader.Config, result loader.Result) {
	if result.Status != loader.StatusLoaded {
		c.summary(config, result, 0)
		return
	}
	c.warn(result.Warnings...)
	c.outcome(loadedSentence(config, result, 0), resultAttrs(result)...)
	c.changes(result)
	c.newColumns(config, result)
}

// newColumns tells a person the columns of a table that the load has made, or made anew.
func (c *console) newColumns(config loader.Config, result loader.Result) {
	if c.width > 0 && (result.Created || config.IfExists == loader.Overwrite) {
		c.outcome(columnsSentence(result))
	}
}

func resultAttrs(result loader.Result) []slog.Attr {
	return []slog.Attr{
		slog.String("status", string(result.Status)), slog.Int64("rows", result.Rows), slog.Int64("rejected", result.Rejected),
		slog.Int("files", result.Files), slog.Int64("bytes", result.Bytes),
	}
}

func loadedSentence(config loader.Config, result loader.Result, elapsed time.Duration) string {
	text := fmt.Sprintf("Loaded %s into %s.%s", words.Plural(result.Rows, "row"), result.Database, result.Table)
	changesNoRow := result.Stale != nil && *result.Inserted+*result.Updated+*result.Deleted == 0 && result.Removed == nil
	if result.Stale != nil {
		// Only some of its records become rows, which the next sentence counts.
		text = fmt.Sprintf("Read %s for %s.%s", words.Plural(result.Rows, "record"), result.Database, result.Table)
	}
	if result.Inputs > 0 && result.SkippedInputs == 0 {
		text += " from " + words.Plural(result.Inputs, "input")
	}
	if elapsed > 0 {
		text += fmt.Sprintf(" in %s", elapsed.Round(time.Millisecond))
	}
	if changesNoRow {
		text += ": no row changed at " + result.Location
	} else {
		text += fmt.Sprintf(": %s at %s", describeFiles(result.Files, result.Bytes, result.Partitions), result.Location)
	}
	if result.SkippedInputs > 0 {
		text += fmt.Sprintf("; read %s and skipped %s", words.Plural(result.Inputs, "new input"), humanize.Comma(int64(result.SkippedInputs)))
	}
	if result.Rejected > 0 && config.OnError == loader.Route {
		text += fmt.Sprintf("; %s routed to %s", words.Plural(result.Rejected, "bad record"), config.Rejects)
	} else if result.Rejected > 0 {
		text += fmt.Sprintf("; %s discarded", words.Plural(result.Rejected, "bad record"))
	}
	if result.Filtered > 0 {
		text += fmt.Sprintf("; %s filtered out", words.Plural(result.Filtered, "record"))
	}
	if result.VerifiedRows != nil {
		text += "; Athena counted " + words.Plural(*result.VerifiedRows, "row")
	}
	return text
}

// columnsSentence names the columns of a table that is new.
func columnsSentence(result loader.Result) string {
	columns := result.Columns
	if result.TableFormat != "iceberg" {
		columns = slices.Concat(columns, result.PartitionKeys)
	}
	var named []string
	for _, column := range columns {
		kind, _, _ := strings.Cut(column.Type, "<")
		named = append(named, column.Name+" "+kind)
	}
	return fmt.Sprintf("The new table has %s: %s", words.Plural(len(named), "column"), listPaths(named))
}

func describeFiles(files int, bytes int64, partitions int) string {
	text := fmt.Sprintf("%s (%s)", words.Plural(files, "file"), byteSize(bytes))
	if partitions > 0 {
		text += " in " + words.Plural(partitions, "partition")
	}
	return text
}

// sampleQuery returns a query to paste, if there is an engine that can read the table as it is.
func sampleQuery(result loader.Result, catalog string, cataloged bool) (engine, query string) {
	if cataloged {
		table := quoteSQL(result.Database, `"`) + "." + quoteSQL(result.Table, `"`)
		if catalog != "" {
			table = quoteSQL(catalog, `"`) + "." + table
		}
		return "Athena", "SELECT * FROM " + table + " LIMIT 10;"
	}
	quoted := strconv.Quote(strings.TrimSuffix(result.Location, "/"))
	switch {
	case result.Files == 0:
		return "", ""
	case result.TableFormat == "iceberg":
		return "Python", "from pyiceberg.table import StaticTable; print(StaticTable.from_metadata(" + quoted + ").scan(limit=10).to_arrow())"
	case result.Format == "orc":
		return "Python", "from pyarrow.dataset import dataset; print(dataset(" + quoted + `, format="orc", partitioning="hive").head(10))`
	}
	folder := strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(strings.TrimSuffix(result.Location, "/"))
	return "DuckDB", fmt.Sprintf("SELECT * FROM read_parquet(%s, union_by_name = true) LIMIT 10;", quoteSQL(folder+"/**/*.parquet", "'"))
}

func quoteSQL(text, quote string) string {
	return quote + strings.ReplaceAll(text, quote, quote+quote) + quote
}

func (c *console) validation(config loader.Config, result loader.Result) {
	c.warn(result.Warnings...)
	text := fmt.Sprintf("Validated %s for %s.%s", words.Plural(result.Rows+result.Rejected, "record"), result.Database, result.Table)
	if result.Rejected > 0 {
		text += fmt.Sprintf(", with %s", words.Plural(result.Rejected, "bad record"))
	}
	if r := result.Replaces; r != nil && r.Files > 0 {
		text += "; the load would replace " + describeFiles(r.Files, r.Bytes, r.Partitions)
	}
	if r := result.Rewritten; r != nil && r.Files > 0 {
		text += "; the load would rewrite " + describeFiles(r.Files, r.Bytes, r.Partitions) + " to widen a type"
	}
	if config.Execution == loader.ValidateAndExecute && !config.DryRun {
		text += "; the load itself comes next"
	} else {
		text += "; nothing was written"
	}
	c.outcome(text, resultAttrs(result)...)
	if len(result.SchemaChanges) > 0 {
		c.detail("Changes to the table:", strings.Join(describeChanges(result.SchemaChanges), "\n"))
	}

	var columns strings.Builder
	_ = writeTable(&columns, textColumns(columnHeader...), columnRows(result.Columns, result.PartitionKeys)) // in memory
	c.detail("Schema:", columns.String())
	if result.DDL != "" {
		c.detail("DDL:", result.DDL)
	}
	if result.Preview != nil && len(result.Preview.Rows) > 0 {
		width := previewWidth
		if c.width > 0 {
			width = c.width - 2
		}
		c.detail("Preview:", formatPreview(result.Preview, width))
	}
}

var columnHeader = []string{"column", "type", "partition", "comment"}

// columnRows lists columns and then partition keys, which may also be columns.
func columnRows(columns, keys []loader.Column) rows {
	var all [][]*string
	for i, column := range slices.Concat(columns, keys) {
		var level string
		if i >= len(columns) {
			level = fmt.Sprint(i - len(columns) + 1)
		}
		all = append(all, textRow(column.Name, column.Type, level, column.Comment))
	}
	return rowsOf(all)
}

// formatPreview shows the first rows, and as many columns as fit.
func formatPreview(preview *loader.Preview, width int) string {
	shown := make([][]*string, min(len(preview.Rows), previewRows))
	var names []string
	for i, name := range preview.Columns {
		name = shorten(printable(name), previewCell)
		cells, widest := make([]*string, len(shown)), max(uniseg.StringWidth(name), len("NULL"))
		for r := range shown {
			if value := preview.Rows[r][i]; value != nil {
				cells[r] = new(shorten(printable(*value), previewCell))
				widest = max(widest, uniseg.StringWidth(*cells[r]))
			}
		}
		width -= widest + 2
		if width < 0 && i > 0 {
			break
		}
		names = append(names, name)
		for r := range shown {
			shown[r] = append(shown[r], cells[r])
		}
	}
	var text strings.Builder
	_ = writeTable(&text, textColumns(names...), rowsOf(shown)) // in memory
	if len(shown) < len(preview.Rows) || len(names) < len(preview.Columns) {
		fmt.Fprintf(&text, "(%d of %s, %d of %s; --json gives them all)",
			len(shown), words.Plural(len(preview.Rows), "row"), len(names), words.Plural(len(preview.Columns), "column"))
	}
	return text.String()
}
