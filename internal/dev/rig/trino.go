package rig

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// Trino runs statements in UTC. Copy it to change a setting.
type Trino struct {
	URL string
	// Catalog is hive (reads sub-folders, projects partitions, and redirects to
	// Iceberg tables), hive_plain (Trino's defaults) or iceberg.
	Catalog, Schema string
	// Session holds properties such as "hive.orc_use_column_names=true".
	Session []string
}

// Column is a column's name and type, and in Hive its comment.
type Column struct{ Name, Type, Comment string }

// Answer is the result of a statement. Values are JSON as Trino sent them, so no digit is lost:
// decimals and times are strings, binary is base64, and a row value is an array.
type Answer struct {
	Columns []Column
	Rows    [][]json.RawMessage
}

// Lines gives each row as a JSON array without spaces, such as [1,"a",null].
func (a Answer) Lines() []string {
	lines := make([]string, len(a.Rows))
	for i, row := range a.Rows {
		values := make([]string, len(row))
		for j, value := range row {
			values[j] = string(value)
		}
		lines[i] = "[" + strings.Join(values, ",") + "]"
	}
	return lines
}

// QueryError is Trino's refusal of a statement.
type QueryError struct{ ErrorName, Message string }

func (e *QueryError) Error() string { return e.ErrorName + ": " + e.Message }

// Query runs a statement that must succeed.
func (c Trino) Query(t testing.TB, sql string) Answer {
	t.Helper()
	answer, err := c.Run(t.Context(), sql)
	if err != nil {
		t.Fatalf("%s\n%v", sql, err)
	}
	return answer
}

// Value runs a query that must give one value, and decodes it.
func Value[T any](t testing.TB, c Trino, sql string) T {
	t.Helper()
	answer := c.Query(t, sql)
	if len(answer.Rows) != 1 || len(answer.Columns) != 1 {
		t.Fatalf("%s\ngave %v, want one value", sql, answer.Lines())
	}
	var value T
	check(t, json.Unmarshal(answer.Rows[0][0], &value))
	return value
}

// Run runs a statement that may fail with a [QueryError].
func (c Trino) Run(ctx context.Context, sql string) (Answer, error) {
	var answer Answer
	page, err := c.fetch(ctx, http.MethodPost, c.URL+"/v1/statement", sql)
	for ; err == nil; page, err = c.fetch(ctx, http.MethodGet, page.NextURI, "") {
		if page.Error != nil {
			return Answer{}, page.Error
		}
		if page.Columns != nil {
			answer.Columns = page.Columns
		}
		answer.Rows = append(answer.Rows, page.Data...)
		if page.NextURI == "" {
			return answer, nil
		}
	}
	return Answer{}, err
}

type trinoPage struct {
	NextURI string
	Columns []Column
	Data    [][]json.RawMessage
	Error   *QueryError
}

func (c Trino) fetch(ctx context.Context, method, url, body string) (trinoPage, error) {
	var page trinoPage
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return page, err
	}
	request.Header = http.Header{
		"X-Trino-User":                {"rig"},
		"X-Trino-Catalog":             {cmp.Or(c.Catalog, "hive")},
		"X-Trino-Schema":              {c.Schema},
		"X-Trino-Session":             c.Session,
		"X-Trino-Time-Zone":           {"UTC"},
		"X-Trino-Client-Capabilities": {"PARAMETRIC_DATETIME"},
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return page, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return page, fmt.Errorf("%s answered %s", url, response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&page)
	return page, err
}
