package run

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
)

// verify has Athena count the rows in the files that were committed, if the settings ask for that.
// A failure is fault.ErrPending, since any other would say that the table is unchanged.
func (s *Session) verify(ctx context.Context, to destination, outcome target.Outcome, report *Report) error {
	if !s.settings.Verify || outcome.Skip != "" {
		return nil
	}
	s.progress(Progress{Phase: Verifying, Rows: report.Rows, Rejected: report.Rejected})
	total, err := countRows(ctx, to.request, outcome.Files)
	if err != nil {
		return fault.Mark(fault.ErrPending, fmt.Errorf("the load is committed, but --verify could not count its rows: %w", err))
	}
	report.VerifiedRows = &total
	written := report.Rows
	if report.Merged != nil {
		written = report.Merged.written
	}
	if total == written {
		return nil
	}
	return fault.Mark(fault.ErrPending, fmt.Errorf("the load is committed, but Athena counts %d of its %d rows; "+
		"unless another load has replaced them, check the table's partitions and projection", total, written))
}

func countRows(ctx context.Context, request target.Request, files []string) (total int64, _ error) {
	table, err := request.Client.Table(ctx, request.Database, request.Table)
	if err != nil {
		return 0, err
	}
	// Athena takes a query of 262,144 bytes, and 1,000 values of an injected key.
	// Each file's URL is in the query, and at most once more as the values of its keys.
	longest := 1
	for _, file := range files {
		longest = max(longest, len(sqlText(file)))
	}
	for some := range slices.Chunk(files, min(100_000/longest, 1000)) {
		sql := fmt.Sprintf(`SELECT count(*) FROM "%s"."%s" WHERE "$path" IN (%s)%s`, request.Database, request.Table, sqlList(some), injectedFilters(table, some))
		rows, err := queryCount(ctx, request.Client, athena.Query{SQL: sql, Database: request.Database})
		if err != nil {
			return 0, err
		}
		total += rows
	}
	return total, nil
}

// injectedFilters names the files' values of each injected key, without which Athena refuses a query.
func injectedFilters(table athena.Table, files []string) (filters string) {
	for i, key := range table.PartitionKeys {
		if !strings.EqualFold(table.Properties["projection.enabled"], "true") || !strings.EqualFold(table.Properties["projection."+key.Name+".type"], "injected") {
			continue
		}
		var values []string
		for _, file := range files {
			// A projected table's files lie in one folder for each key.
			names := strings.Split(file, "/")
			_, escaped, _ := strings.Cut(names[len(names)-1-len(table.PartitionKeys)+i], "=")
			value, _ := url.PathUnescape(escaped) // The load escaped it.
			values = append(values, value)
		}
		slices.Sort(values)
		filters += fmt.Sprintf(` AND "%s" IN (%s)`, strings.ReplaceAll(key.Name, `"`, `""`), sqlList(slices.Compact(values)))
	}
	return filters
}

func sqlText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func sqlList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = sqlText(text)
	}
	return strings.Join(quoted, ", ")
}

func queryCount(ctx context.Context, client *athena.Client, query athena.Query) (int64, error) {
	result, err := client.Query(ctx, query)
	if err != nil {
		return 0, err
	}
	for row, err := range result.Rows(ctx) {
		if err != nil {
			return 0, err
		}
		if len(row) == 1 && row[0] != nil {
			return strconv.ParseInt(*row[0], 10, 64)
		}
	}
	return 0, errors.New("the query gave no count")
}
