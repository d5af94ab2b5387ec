//go:build linux && engine

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/dustin/go-humanize"

	"github.com/athenaload/athenaload/internal/dev/bench/workload"
	"github.com/athenaload/athenaload/internal/dev/rig"
)

// BenchmarkLookup reports the bytes that Trino reads for all the orders of one customer, from an
// unsorted and from a sorted table of 500 MB of input. It takes the mean over customers from all over the range.
//
//	go test -tags engine -run '^$' -bench Lookup -benchtime 1x ./internal/dev/bench
func BenchmarkLookup(b *testing.B) {
	r := rig.New(b)
	input, err := os.Create(filepath.Join(b.TempDir(), "orders.ndjson"))
	if err != nil {
		b.Fatal(err)
	}
	_, err = workload.Write(input, "orders", workload.Options{Bytes: 500e6, Seed: 1})
	if err := errors.Join(err, input.Close()); err != nil {
		b.Fatal(err)
	}
	for table, flags := range map[string][]string{"unsorted": nil, "sorted": {"--sort-by", "customer_id"}} {
		load := []string{"load", input.Name(), "--database", r.Database, "--table", table, "--location", r.Location(table), "--register", "glue", "--compression", "snappy"}
		if outcome := rig.Athenaload(b, "", append(load, flags...)...); outcome.Exit != 0 {
			b.Fatal(outcome.Stderr)
		}
	}
	customers := rig.Value[[]int64](b, r.Trino, "SELECT transform(ARRAY[1, 3, 5, 7, 9], tenths -> ids[cardinality(ids) * tenths / 10]) "+
		"FROM (SELECT array_sort(array_agg(DISTINCT customer_id)) AS ids FROM sorted)")
	read, size := map[string]float64{}, map[string]float64{}
	for _, customer := range customers {
		var answers [][]string
		for _, table := range []string{"unsorted", "sorted"} {
			query := fmt.Sprintf("SELECT * FROM %s WHERE customer_id = %d", table, customer)
			answers = append(answers, slices.Sorted(slices.Values(r.Trino.Query(b, query).Lines())))
			read[table] += bytesRead(b, r.Trino, query) / float64(len(customers))
		}
		if len(answers[0]) == 0 || !slices.Equal(answers[0], answers[1]) {
			b.Fatalf("customer %d has the orders %s, and in the sorted table %s", customer, answers[0], answers[1])
		}
	}
	for table := range read {
		size[table] = rig.Value[float64](b, r.Trino, `SELECT sum(size) FROM (SELECT DISTINCT "$path", "$file_size" AS size FROM `+table+")")
		b.ReportMetric(read[table]/1e6, table+"-MB-read")
	}
	b.ReportMetric(read["unsorted"]/read["sorted"], "times-fewer-bytes")
	b.ReportMetric(size["sorted"]/size["unsorted"], "times-the-size")
	b.ReportMetric(0, "ns/op")
}

func bytesRead(b *testing.B, trino rig.Trino, query string) float64 {
	b.Helper()
	plan := rig.Value[string](b, trino, "EXPLAIN ANALYZE "+query)
	found := regexp.MustCompile(`Physical input: ([\d.]+[kMG])B`).FindStringSubmatch(plan)
	if found == nil {
		b.Fatalf("no physical input in %s", plan)
	}
	bytes, err := humanize.ParseBytes(found[1] + "iB") // Trino counts in powers of 1,024.
	if err != nil {
		b.Fatal(err)
	}
	return float64(bytes)
}
