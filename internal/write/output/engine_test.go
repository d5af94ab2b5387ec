//go:build engine

package output

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/dev/rig"
)

// The sort key changes from one record of an id to the next, so file order says nothing of which is last.
func TestSortedUpsertsKeepTheLastRecordOfEachKey(t *testing.T) {
	r, random := rig.New(t), columntest.Rand(1)
	want := map[int]string{}
	for load := range 2 {
		var input strings.Builder
		for range 60_000 {
			id, score := 5_000*load+random.IntN(10_000), random.IntN(1_000_000)
			fmt.Fprintf(&input, `{"id":%d,"part":%d,"score":%d}`+"\n", id, score%3, score)
			want[id] = fmt.Sprintf("[%d,%d]", id, score)
		}
		outcome := rig.Athenaload(t, input.String(), "load", "--database", r.Database, "--table", "scores", "--location", r.Location("scores"),
			"--register", "glue", "--table-format", "iceberg", "--if-exists", "upsert", "--key", "id", "--partition-by", "part",
			"--sort-by", "score desc", "--memory-limit", "16MiB")
		if outcome.Exit != 0 {
			t.Fatal(outcome.Stderr)
		}
	}
	got := slices.Sorted(slices.Values(r.Trino.Query(t, "SELECT id, score FROM scores").Lines()))
	if diff := columntest.Diff(got, slices.Sorted(maps.Values(want))); diff != "" {
		t.Error(diff)
	}
	paths := rig.Value[[]string](t, r.Trino, `SELECT array_agg(DISTINCT "$path") FROM scores`)
	for _, path := range paths {
		file := r.Get(t, strings.TrimPrefix(path, "s3://"+r.Bucket+"/"+r.Prefix))
		rows, err := parquetgo.Read[struct {
			Score int64 `parquet:"score,optional"`
		}](bytes.NewReader(file), int64(len(file)))
		if err != nil {
			t.Fatal(err)
		}
		for i := 1; i < len(rows); i++ {
			if rows[i].Score > rows[i-1].Score {
				t.Fatalf("row %d of %s is out of order", i, path)
			}
		}
	}
}
