package iceberg

import (
	"regexp"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
)

func TestAJobsFateNeedsEverySnapshotSinceItsPlan(t *testing.T) {
	planned := target.Job{Run: "01234567-0123-0123", Since: 1}
	others := metadata.Snapshot{SequenceNumber: 3, ManifestList: "metadata/snap-other.avro"}
	for name, c := range map[string]struct {
		table *metadata.Table
		want  target.Fate
	}{
		"unchanged": {&metadata.Table{LastSequenceNumber: 1}, target.NotLanded},
		"others":    {&metadata.Table{LastSequenceNumber: 3, Snapshots: []metadata.Snapshot{{SequenceNumber: 2}, others}}, target.NotLanded},
		"ours":      {&metadata.Table{LastSequenceNumber: 3, Snapshots: []metadata.Snapshot{{SequenceNumber: 2, ManifestList: planned.Run}}}, target.Landed},
		"expired":   {&metadata.Table{LastSequenceNumber: 3, Snapshots: []metadata.Snapshot{others}}, target.Untraceable},
		"dropped":   {nil, target.Untraceable},
	} {
		if got := fateOf(planned, c.table); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestAPartListsOnlyItsOwnFiles(t *testing.T) {
	const jobRun, run = "01234567-0123-0123", "01234567-0123-0123-0123-01234567"
	for words, keys := range map[string][]string{
		"99999999\\S*, which cannot be one of its files": {"data/99999999-0123-0123-0123-01234567/00000.parquet"},
		"v1.metadata.json., which cannot be one":         {runFolder(run) + "../../metadata/v1.metadata.json"},
		"listed twice":                                   {runFolder(run) + "0.parquet", runFolder(run) + "0.parquet"},
	} {
		_, err := filesOf(jobRun, target.Part{Attempt: run, Files: []byte(`[{"key":"` + strings.Join(keys, `"},{"key":"`) + `"}]`)})
		if err == nil || !regexp.MustCompile(words).MatchString(err.Error()) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
