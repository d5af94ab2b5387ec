//go:build engine

package orc

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/rig"
)

const printTimes = `
import sys
import pyarrow.orc
for path in sys.argv[1:]:
    for row in pyarrow.orc.read_table(path).to_pylist():
        print(row["t"].isoformat(" ", "microseconds"))
`

// Every time that a load stores must read right, and a filter must find it. The others must be bad records.
func TestTimesAround1970ReadRightOrAreRejected(t *testing.T) {
	r := rig.New(t)
	for _, c := range []struct {
		format           string
		stored, rejected []string
	}{
		{"hive",
			[]string{"1901-02-03 04:05:06.001000", "1969-12-31 23:59:58.999000", "1969-12-31 23:59:59.000000", "1970-01-01 00:00:00.001000"},
			[]string{"1969-12-31 23:59:59.001", "1969-12-31 23:59:59.999"}},
		{"iceberg",
			[]string{"1901-02-03 04:05:06.001000", "1969-12-31 23:59:58.999999", "1969-12-31 23:59:59.000000", "1970-01-01 00:00:00.000001"},
			[]string{"1901-02-03 04:05:06.000999", "1969-12-31 23:59:59.000001", "1969-12-31 23:59:59.5", "1969-12-31 23:59:59.999999"}},
	} {
		// Each time has a partition, and so a file with bounds, of its own.
		var records strings.Builder
		for n, time := range slices.Concat(c.stored, c.rejected) {
			fmt.Fprintf(&records, "{\"n\":%d,\"t\":%q}\n", n, time)
		}
		rejects := filepath.Join(t.TempDir(), "rejects")
		outcome := rig.Athenaload(t, records.String(), "load", "--database", r.Database, "--table", c.format, "--location", r.Location(c.format),
			"--register", "glue", "--table-format", c.format, "--format", "orc", "--partition-by", "n", "--on-error", "route", "--rejects", rejects)
		if outcome.Exit != 0 {
			t.Fatal(outcome.Stderr)
		}
		if text := string(must(os.ReadFile(rejects))); strings.Count(strings.ToLower(text), "parquet") != len(c.rejected) {
			t.Errorf("%s: want %d bad records that name Parquet, got %s", c.format, len(c.rejected), text)
		}

		table := c.format + "." + r.Database + "." + c.format
		selectTime := "SELECT CAST(CAST(t AS timestamp(6)) AS varchar) FROM " + table
		if got := trinoStrings(t, r, selectTime+" ORDER BY n"); !slices.Equal(got, c.stored) {
			t.Errorf("%s: Trino reads %q", c.format, got)
		}
		for _, time := range c.stored {
			if got := trinoStrings(t, r, selectTime+" WHERE t = TIMESTAMP '"+time+"'"); !slices.Equal(got, []string{time}) {
				t.Errorf("%s: a filter on %s finds %q", c.format, time, got)
			}
		}

		var paths []string
		for _, key := range r.Keys(t, c.format+"/") {
			if strings.HasSuffix(key, ".orc") {
				path := filepath.Join(t.TempDir(), "data.orc")
				must(0, os.WriteFile(path, r.Get(t, key), 0o600))
				paths = append(paths, path)
			}
		}
		if got := slices.Sorted(strings.SplitSeq(rig.Python(t, printTimes, paths...), "\n")); !slices.Equal(got, c.stored) {
			t.Errorf("%s: pyarrow reads %q", c.format, got)
		}
	}
}
