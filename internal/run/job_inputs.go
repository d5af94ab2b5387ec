package run

import (
	"context"

	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/internal/table/target"
)

// mostRestamped bounds a job's record of files that were delivered again. Later commits note the others.
const mostRestamped = 50_000

// keepSelection stores what the commit needs to know of the choice of files.
func (p planner) keepSelection(ctx context.Context, chosen selection, plan *job.Plan) error {
	plan.NewAfter, plan.NewSince = chosen.newest, chosen.since
	if chosen.notes.count == 0 {
		return nil
	}
	var restamped []target.Input
	for in, err := range chosen.notes.inputs(ctx) {
		if err != nil {
			return err
		}
		if len(restamped) == mostRestamped {
			break
		}
		restamped = append(restamped, in)
	}
	plan.Restamps = true
	return p.folder.PutRestamped(ctx, plan.Run, restamped)
}

// digestsOf returns the digests of a list that has been read, one after another.
func digestsOf(list *input.List) (digests []byte, _ error) {
	err := list.EachDigest(func(_ input.Source, digest input.Digest) error {
		digests = append(digests, digest[:]...)
		return nil
	})
	return digests, err
}

// noteInputs adds every file of the job, putting together those that were cut among shards.
// One that an earlier release planned or staged may have no digest; its size and stamp still tell it.
func (j *sharedJob) noteInputs(ctx context.Context, outputs []job.Output, notes *inputNotes) (files int, _ error) {
	var sum input.Digest
	var unknown bool
	err := j.folder.EachInputs(ctx, j.plan, func(shard int, sources []input.Source) error {
		digests := outputs[shard].Digests
		for i, source := range sources {
			var digest input.Digest
			if len(digests) == len(sources)*len(digest) {
				digest = input.Digest(digests[i*len(digest):])
			}
			sum, unknown = sum.Plus(digest), unknown || digest == input.Digest{}
			if source.Range != nil && source.Range.End < source.Size {
				continue
			}
			if unknown {
				sum = input.Digest{}
			}
			if err := notes.add(recordOf(source, sum)); err != nil {
				return err
			}
			sum, unknown, files = input.Digest{}, false, files+1
		}
		return nil
	})
	if err != nil || !j.plan.Restamps {
		return files, err
	}
	restamped, err := j.folder.Restamped(ctx, j.plan.Run)
	for i := 0; err == nil && i < len(restamped); i++ {
		err = notes.add(restamped[i])
	}
	return files, err
}
