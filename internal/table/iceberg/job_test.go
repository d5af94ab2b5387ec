package iceberg

import (
	"context"
	"regexp"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
)

func TestAJobsFateOutlastsExpiry(t *testing.T) {
	t.Parallel()
	w := local(t)
	w.format.retention = retention{newest: 1, batch: 1}
	w.load(job{mode: target.Append, rows: rows("1 eu a")})
	j := job{mode: target.Append, rows: rows("2 eu b"), inputs: rows("/in/a"), change: withID("job")}
	request := w.request(j)
	opened := must(w.format.Open(t.Context(), request))(t)
	committed, open := w.format.NewJob(opened), w.format.NewJob(opened)
	definition := *opened.State().Definition
	stage := must(must(w.format.Join(t.Context(), request, committed, 0))(t).Begin(t.Context(), definition))(t)
	if err := j.write(t.Context(), stage, definition); err != nil {
		t.Fatal(err)
	}
	change := request.Change()
	change.Add, change.Notes.Inputs = []target.Part{must(stage.(target.ShardStage).Detach(t.Context()))(t)}, inputsOf(j.inputs)
	proceed := func(context.Context) error { return nil }
	must(w.format.CommitJob(t.Context(), request, committed, target.JobCommit{Definition: definition, Change: change, Proceed: proceed}))(t)
	w.load(job{mode: target.Append, rows: rows("3 eu c")})
	w.hasInputs("/in/a")
	wantFate := func(planned target.Job, want target.Fate) {
		t.Helper()
		if got := must(w.format.Fence(t.Context(), request, planned))(t); got != want {
			t.Errorf("got fate %d, want %d", got, want)
		}
	}
	wantFate(committed, target.Landed)
	wantFate(open, target.NotLanded)
	w.undo(2)
	w.hasRows("1 eu a", "3 eu c")

	// A snapshot that expired before any load saw it may have been an earlier release's commit of the job.
	w.asAnEngine(func(table *metadata.Table) {
		w.commitNothing(table)
		w.commitNothing(table)
		expireAll(table)
	})
	wantFate(open, target.Untraceable)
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
