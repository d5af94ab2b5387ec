//go:build engine

package parquet

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/dev/rig"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/rowsort"
	"github.com/athenaload/athenaload/schema"
)

// sortedFile returns random rows in the key's order, in two row groups of many pages.
func sortedFile(t *testing.T, seed int, fields []schema.Field, key datafile.SortColumn) []byte {
	t.Helper()
	options := datafile.Options{Fields: fields, SortBy: []datafile.SortColumn{key}}
	sorter := rowsort.New(rowsort.Options{Fields: fields, By: options.SortBy, Memory: 1 << 30, BatchSize: 4 << 10, Workers: 1})
	var sorted []*column.Batch
	must(0, sorter.Finish(t.Context(), columntest.Batches(columntest.Rand(seed), fields, 500), func(b *column.Batch) (*column.Batch, error) {
		sorted = append(sorted, b)
		return column.NewBatch(fields), nil
	}))
	must(0, sorter.Close())
	data, _ := writeFile(t, newIndexingEncoder(options), 1, sorted[:len(sorted)/2], sorted[len(sorted)/2:])
	return data
}

// Each leaf is the sort key of two files, one in each direction, and is in no order in the others.
// A filtered query must find the same rows, by a checksum of every column, as one that skips nothing.
func TestTrinoFindsEveryRowThroughPageIndexes(t *testing.T) {
	r, fields := rig.New(t), columntest.EveryType()[:len(columntest.Leaves())]
	text, number := schema.Type{Kind: schema.String}, schema.Type{Kind: schema.BigInt}
	type leafColumn struct {
		schema.Field
		path []int
	}
	var leaves []leafColumn
	for i, f := range fields {
		leaves = append(leaves, leafColumn{f, []int{i}})
	}
	leaves = append(leaves, leafColumn{schema.Field{Name: "ship.zip", Type: text}, []int{len(fields), 1}})
	fields = append(slices.Clip(fields),
		schema.Field{Name: "ship", Type: schema.StructOf(schema.Field{Name: "legs", Type: schema.ArrayOf(number)}, schema.Field{Name: "zip", Type: text})},
		schema.Field{Name: "tags", Type: schema.MapOf(text, schema.ArrayOf(text))})
	for i := range 2 * len(leaves) {
		key := datafile.SortColumn{Path: leaves[i/2].path, Descending: i%2 == 1, NullsLast: i%3 == 1}
		r.Put(t, fmt.Sprintf("sorted/%d.parquet", i), sortedFile(t, i, fields, key))
	}
	r.Trino.Query(t, fmt.Sprintf("CREATE TABLE sorted (%s) WITH (format = 'PARQUET', external_location = '%s')", trinoColumns(fields), r.Location("sorted")))
	var names []string
	for _, f := range fields {
		names = append(names, f.Name)
	}
	whole := "ROW(" + strings.Join(names, ",") + ")"

	// rowsRead counts the rows that Trino takes from the files.
	rowsRead := func(trino rig.Trino) int {
		plan := rig.Value[string](t, trino, "EXPLAIN ANALYZE SELECT max(string_11) FROM sorted WHERE bigint_4 = 7")
		found := regexp.MustCompile(`Input: (\d+) rows? \([^)]*\), Filtered`).FindStringSubmatch(plan)
		if found == nil {
			t.Fatalf("no count of rows in %s", plan)
		}
		return must(strconv.Atoi(found[1]))
	}
	blind := r.Trino
	blind.Session = []string{"hive.parquet_use_column_index=false"}
	if with, without := rowsRead(r.Trino), rowsRead(blind); with >= without {
		t.Fatalf("Trino reads %d rows with the indexes and %d without, so this test would prove nothing", with, without)
	}

	for _, leaf := range leaves {
		name := leaf.Name
		picked := r.Trino.Query(t, fmt.Sprintf("SELECT v[1], v[cardinality(v) / 3 + 1], v[cardinality(v) * 2 / 3 + 1], v[cardinality(v)] FROM "+
			"(SELECT array_sort(array_agg(DISTINCT %[1]s)) AS v FROM sorted WHERE %[1]s = %[1]s)", name)).Rows[0]
		var values []string
		for _, value := range picked {
			values = append(values, trinoLiteral(leaf.Type, value))
		}
		conditions := []string{
			name + " IS NULL", name + " IN (" + values[0] + "," + values[3] + ")", name + " = " + values[1],
			name + " <> " + values[1], name + " < " + values[1], name + " >= " + values[2] + " AND int_3 > 0",
		}
		if leaf.Type.Kind == schema.String {
			long := r.Trino.Query(t, fmt.Sprintf("SELECT min(%[1]s), max(%[1]s) FROM sorted WHERE length(%[1]s) > 100", name)).Rows[0]
			conditions = append(conditions, name+" IN ("+trinoLiteral(text, long[0])+","+trinoLiteral(text, long[1])+")")
		}
		var filtered, scanned []string
		for i, condition := range conditions {
			filtered = append(filtered, fmt.Sprintf("SELECT %d, count(*), checksum(%s) FROM sorted WHERE %s", i, whole, condition))
			scanned = append(scanned, fmt.Sprintf("ROW(%d, count_if(%s), checksum(%s) FILTER (WHERE %[2]s))", i, condition, whole))
		}
		got := r.Trino.Query(t, strings.Join(filtered, " UNION ALL ")+" ORDER BY 1").Lines()
		// No filter is pushed down through a LIMIT.
		want := r.Trino.Query(t, "SELECT u.* FROM (SELECT ARRAY["+strings.Join(scanned, ",")+"] AS a FROM (SELECT * FROM sorted LIMIT 1000000)), UNNEST(a) AS u ORDER BY 1").Lines()
		if !slices.Equal(got, want) {
			t.Errorf("%q: filters find %s, and a full scan %s", conditions, got, want)
		}
	}
}
