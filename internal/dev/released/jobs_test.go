package released

import (
	"fmt"
	"slices"
	"testing"
)

// openJob is a job that the release left half done, with the shards that it still needs.
type openJob struct {
	tableFormat      string
	toInfer, toStage []int
}

func withEachOpenJob(t *testing.T, test func(t *testing.T, w *world, job openJob)) {
	t.Parallel()
	for scene, job := range map[string]openJob{
		"hive-job-inferring":    {"hive", []int{0, 2}, []int{0, 1, 2}},
		"iceberg-job-inferring": {"iceberg", []int{0, 2}, []int{0, 1, 2}},
		"hive-job-staging":      {"hive", nil, []int{1}},
		"iceberg-job-staging":   {"iceberg", nil, []int{1}},
	} {
		t.Run(scene, func(t *testing.T) {
			t.Parallel()
			test(t, restore(t, scene), job)
		})
	}
}

func (job openJob) expectListedIn(t *testing.T, what string, r result) {
	t.Helper()
	equal(t, what, fmt.Sprint(r.Status, r.ToInfer, r.ToStage), fmt.Sprint("planned", job.toInfer, job.toStage))
}

func (job openJob) finish(w *world) {
	w.t.Helper()
	for _, shard := range job.toInfer {
		w.job("infer", shard)
	}
	w.job("stage", job.toStage...)
	equal(w.t, "shard 0 counts as a repeat", w.job("stage", 0).Repeated, true)
	equal(w.t, "the commit", w.job("commit").Status, "loaded")
	equal(w.t, "a second commit", w.job("commit").Status, "already-loaded")
	w.expectRows(slices.Concat(oldRows, jobRows)...)
	w.expectNothingUnfinished()
}

func TestOpenJobIsFinished(t *testing.T) {
	withEachOpenJob(t, func(t *testing.T, w *world, job openJob) {
		job.expectListedIn(t, "the status", w.job("status"))
		equal(t, "recovery", w.recover("--table-format "+job.tableFormat).Status, "clean")
		w.expectRows(oldRows...)
		job.finish(w)
	})
}

func TestOpenJobIsResumedByItsPlan(t *testing.T) {
	withEachOpenJob(t, func(t *testing.T, w *world, job openJob) {
		job.expectListedIn(t, "the second plan", w.plan(job.tableFormat))
		job.finish(w)
		equal(t, "a plan after the commit", w.plan(job.tableFormat).Status, "already-loaded")
	})
}

func TestOpenJobIsAbortedAndPlannedAfresh(t *testing.T) {
	withEachOpenJob(t, func(t *testing.T, w *world, job openJob) {
		equal(t, "the abort", w.job("abort").Status, "aborted")
		equal(t, "data files", w.count(".parquet"), len(oldRows))
		w.expectRows(oldRows...)
		w.expectNothingUnfinished()

		fresh := openJob{job.tableFormat, []int{0, 1, 2}, []int{0, 1, 2}}
		fresh.expectListedIn(t, "the new plan", w.plan(job.tableFormat))
		fresh.finish(w)
	})
}
