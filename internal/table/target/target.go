// Package target is the contract between a load and a table format. The load
// reads, types and encodes; the format names, stages and commits the files.
package target

import (
	"context"
	"io"
	"log/slog"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/partition"
)

// Format is a table format: Hive or Iceberg.
type Format interface {
	// Name returns "hive" or "iceberg".
	Name() string
	Traits() Traits
	// Open checks the database, the result location and the guards, and finds
	// the table. Unless Request.ReadOnly, it first finishes a load that died.
	Open(ctx context.Context, request Request) (Table, error)
	// Undo takes back the journal's entry with that number. With Request.ReadOnly it only checks and counts.
	Undo(ctx context.Context, request Request, entry int64) (Outcome, error)
	// Recover finishes a decided load and removes what dead, undecided ones staged.
	Recover(ctx context.Context, request Request, abandon bool) (Recovery, error)
}

// Register says how a table reaches the catalog.
type Register string

// The ways to register.
const (
	RegisterAthena Register = "athena"
	RegisterGlue   Register = "glue"
	RegisterNone   Register = "none"
)

// Request is a load's settings, checked and with defaults filled in.
type Request struct {
	Database, Table string
	// Location is "s3://bucket/path/" or an absolute folder, with a final separator.
	Location string
	Mode     Mode
	// Register is RegisterNone for a local folder.
	Register      Register
	LoadID, Label string

	CreateDatabase, Projection, Force, SingleWriter bool
	// ReadOnly is a validation: nothing may be written, and Begin is not called.
	ReadOnly bool
	// Protected lists the inputs and the rejects, as s3:// URLs or absolute
	// paths. An overwrite refuses a location that holds one.
	Protected []string

	// Client is nil for a local folder.
	Client     *athena.Client
	Connection athena.Connection
	PartSize   int64
	// Memory bounds what the table format holds, its uploads included.
	Memory  int64
	TempDir string
	Logger  *slog.Logger
}

// Skip is the reason that a load has nothing to do.
type Skip string

// The reasons, which are also statuses of a result.
const (
	Ignored       Skip = "ignored"
	AlreadyLoaded Skip = "already-loaded"
	AlreadyUndone Skip = "already-undone"
)

// State is what Open found.
type State struct {
	// Skip, if set, ends the load before it reads its input.
	Skip Skip
	// Definition is nil if there is no table.
	Definition *Definition
	// Journal is empty if there is no table. It is set with Skip too.
	Journal Journal
	// Contents is nil if there is no table.
	Contents Contents
	// Keyed is nil if there is no table, or without Traits.RemovesRows.
	Keyed    Keyed
	Warnings []string
}

// Table is a table, present or not, opened for one load.
type Table interface {
	State() State
	// Prepare fits a definition to the format: it maps the types that the format
	// lacks, numbers new fields, and refuses what the format cannot hold. It keeps
	// the fields' order and Keys, writes nothing, and may be called many times.
	Prepare(Definition) (Plan, error)
	// Replaced says what a commit of these partitions would remove.
	Replaced(ctx context.Context, definition Definition, partitions []Partition) (Replaced, error)
	// Begin starts to stage files of a prepared definition. A load whose guess
	// at the schema proves wrong grows the stage, or aborts it and begins another.
	Begin(ctx context.Context, definition Definition) (Stage, error)
}

// Plan is a definition that the format can hold.
type Plan struct {
	Definition Definition
	DDL        string
	Warnings   []string
}

// Replaced counts the live data that a load would remove.
type Replaced struct {
	Files      int   `json:"files"`
	Bytes      int64 `json:"bytes"`
	Partitions int   `json:"partitions"`
}

// Partition is one partition of a load. An unpartitioned load has one, without values.
type Partition struct {
	// ID numbers the partitions of one stage from zero.
	ID     uint32            `json:"-"`
	Values []partition.Value `json:"values,omitempty"`
	// Rewritten marks a file of rows that the table had already. They are older than the load's own,
	// an undo of the load leaves them, and they do not make their partition one that is replaced.
	// Such files have ids and sequence numbers of their own.
	Rewritten bool `json:"-"`
}

// Stage is a set of files that no reader sees yet. It ends with Commit or Abort.
type Stage interface {
	// Create starts the partition's file with that sequence number, from zero.
	// It is safe for concurrent use, and may wait for earlier uploads.
	Create(ctx context.Context, p Partition, sequence int) (File, error)
	// Grow replaces the stage's definition with a prepared one that differs only in its fields.
	// No file is finished yet, and no other call is running.
	Grow(Definition)
	// Commit waits for the uploads, then makes the change, with the stage's files, whole
	// or not at all. It cleans up after itself, unless its error is fault.ErrPending.
	Commit(ctx context.Context, change Change) (Outcome, error)
	// Abort removes what was staged, unfinished files too, even if ctx is cancelled.
	Abort(ctx context.Context) error
}

// File is a data file being staged, by one goroutine at a time.
type File interface {
	io.Writer
	// Finish ends the file and adds it to the stage. Its upload may go on in the
	// background; a later Create, or Commit, then reports a failure.
	Finish(datafile.Stats) error
}

// Outcome is what a commit did.
type Outcome struct {
	// Skip is set if a racing load made this one needless.
	Skip Skip
	// Definition and DDL are the table's after the commit, with racing loads' columns.
	Definition Definition
	DDL        string
	QueryID    string
	// Former is the table's definition just before the commit, or nil if there was no table.
	Former *Definition
	// Removed counts the live data that the commit took out of the table.
	Removed Replaced
	// SmallFiles is the most files under [SmallFile] in a partition that the change added to, or zero if that is not known.
	SmallFiles int
	// Expired counts the earlier states that Removal.StatesBefore dropped.
	Expired int
	// Files lists the new data files, as s3:// URLs or absolute paths.
	Files    []string
	Warnings []string
}

// Recovery is what Recover did.
type Recovery struct {
	// Finished, RolledBack and Abandoned count decided loads; Cancelled, undecided ones.
	Finished   int `json:"finished"`
	RolledBack int `json:"rolled_back"`
	Abandoned  int `json:"abandoned"`
	Cancelled  int `json:"cancelled"`
	// AbortedUploads counts the staged files that were removed.
	AbortedUploads int `json:"aborted_uploads"`
	// MendedPartitions counts those that lacked some of the table's struct fields in the catalog.
	MendedPartitions int `json:"mended_partitions,omitempty"`
	// Old and New list the objects that an abandoned load left of each state.
	Old      []string `json:"old,omitempty"`
	New      []string `json:"new,omitempty"`
	Warnings []string `json:"warnings"`
}
