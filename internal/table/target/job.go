package target

import (
	"context"
	"encoding/json"
)

// Job is a load that many processes stage and one commits. No process lives
// between its steps, so its files have no heartbeat, and recovery leaves them alone.
type Job struct {
	// Run tells this job from every other, even one with the same load id.
	Run string `json:"run"`
	// Since is the table's latest commit when the job was planned.
	Since int64 `json:"since"`
	// Base is the table's definition then, or nil.
	Base *Definition `json:"base,omitempty"`
}

// Part is the files of one attempt at a shard.
type Part struct {
	Shard   int    `json:"shard"`
	Attempt string `json:"attempt"`
	// Files is the format's own description, which it checks when it reads it.
	Files json.RawMessage `json:"files"`
}

// JobFormat is a Format that takes jobs.
type JobFormat interface {
	// NewJob starts a job on a table that this format has just opened. It writes nothing.
	NewJob(Table) Job
	// Join opens the table for one shard. It leaves the guards to Open and
	// CommitJob, since a thousand shards must not each list the location.
	// The table's stages are [ShardStage]s.
	Join(ctx context.Context, request Request, job Job, shard int) (Table, error)
	// CommitJob makes all the parts' files part of the table, or none. It may be
	// repeated, and run twice at once.
	CommitJob(ctx context.Context, request Request, job Job, commit JobCommit) (Outcome, error)
	// Fence sees every CommitJob of the job to its end, or bars it. The caller
	// has made sure that JobCommit.Proceed fails from now on.
	Fence(ctx context.Context, request Request, job Job) (Fate, error)
	// DiscardPart removes a part that no commit has taken or can take.
	DiscardPart(ctx context.Context, request Request, job Job, part Part) error
	// SweepJob removes what unrecorded attempts left of a job that has ended.
	SweepJob(ctx context.Context, request Request, job Job, sweep JobSweep) (warnings []string, err error)
}

// ShardStage is a Stage that ends with Detach or Abort.
type ShardStage interface {
	Stage
	// Detach waits until the files are durable, and describes them. If it fails, they are removed.
	Detach(ctx context.Context) (Part, error)
}

// JobCommit is what a job commits.
type JobCommit struct {
	// Definition is the prepared one that every part was written with.
	Definition Definition
	// Change has the shards' files in Add.
	Change Change
	// Again is set if an earlier commit of the job may have landed.
	Again bool
	// Proceed is asked once Fence would notice this commit, and before it decides.
	Proceed func(context.Context) error
}

// Fate is what became of a job's commits.
type Fate int

// The fates.
const (
	NotLanded Fate = iota
	Landed
	// Untraceable means that the table no longer has the history that would tell.
	Untraceable
)

// JobSweep qualifies a sweep.
type JobSweep struct {
	// Keep lists the attempts whose files the table holds, or may.
	Keep []string
	// Alone reports whether no other open job of the table reuses file names. List the
	// uploads first. If this then returns true, no other job owns any of them.
	Alone func(context.Context) (bool, error)
}
