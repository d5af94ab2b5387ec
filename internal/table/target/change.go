package target

import (
	"iter"
	"time"
)

// Mode names what a command does to a table. A table format stores it and
// quotes it in messages, but acts only on the [Change] that the mode builds.
type Mode string

// The modes.
const (
	Error               Mode = "error"
	Ignore              Mode = "ignore"
	Overwrite           Mode = "overwrite"
	Append              Mode = "append"
	OverwritePartitions Mode = "overwrite-partitions"
	Upsert              Mode = "upsert"
	SCD2                Mode = "scd2"
	Undo                Mode = "undo"
	Alter               Mode = "alter"
	Compact             Mode = "compact"
)

// Change is what one commit does to a table, whole or not at all.
type Change struct {
	// Add holds the files that a job's shards staged. A stage's own files are always added.
	Add        []Part
	Remove     Removal
	Conditions Conditions
	Notes      Notes
}

// Removal is the live data that a change takes out of the table.
type Removal struct {
	// Files are exactly these files, by URL. The commit is a conflict unless each is
	// still live, and what racing loads have added stays.
	Files []string
	// Rows are removed from data files that stay. It needs Conditions.Unchanged.
	Rows []FileRows
	// Scope removes whatever is live there at the moment of the commit.
	Scope Scope
	// StatesBefore, if set, drops the table's earlier states from before that time, with the files that only they use.
	StatesBefore time.Time
}

// Scope is a part of a table.
type Scope int

// The scopes.
const (
	Nothing Scope = iota
	// AddedPartitions are those that the change adds a file to.
	AddedPartitions
	WholeTable
)

// Conditions must hold when a change is decided. Open checks them too, so that a load fails early.
type Conditions struct {
	IfExists IfExists
	// NewLoadID, if set, skips the change if one with that id has landed.
	NewLoadID string
	// NewInputs, if set, makes the change a conflict, and ErrInputsTaken, if an entry
	// of the journal after the one with that number has loaded one of its inputs.
	NewInputs *int64
	// Unchanged, if set, makes the change a conflict if rows within these ranges may have come
	// or gone since the table was opened, or if it remembers other deletes.
	Unchanged *Ranges
}

// IfExists is what a change does on finding a table, or files in its location.
type IfExists int

// The choices.
const (
	Refuse IfExists = iota
	SkipChange
	// Extend keeps the table's definition and adds to it.
	Extend
	// Redefine gives the table the change's own definition.
	Redefine
	// Reshape gives the table the change's own definition, and keeps the files that are not removed.
	// The change has rewritten those that needed it, so it is a conflict if the table has
	// gained a data file or changed its definition since it was opened.
	Reshape
)

// Notes land with a change, and describe it.
type Notes struct {
	Mode           Mode
	LoadID, Label  string
	Rows, Rejected int64
	// Inputs is nil if the rows came from no file or object. A change that removes the whole table starts their record afresh.
	Inputs Inputs
	// Deletes, unless it is nil, yields the deletes to remember, each time that it is called. The table format gives
	// them no meaning. They count for as long as the change does, and until one removes the whole table.
	Deletes iter.Seq2[[]byte, error]
	// Since, if set, is kept as the time from which files are new to a table with unrecorded rows.
	Since time.Time
	// Undoes is the entry that the change takes back, which frees its load id and its inputs.
	Undoes int64
}

// Extends reports whether the change starts from the table's definition.
func (c Change) Extends() bool {
	return c.Conditions.IfExists == Extend || c.Conditions.IfExists == Reshape
}

// Change builds the change that the request's mode asks for, as far as it is known before any row is read.
func (r Request) Change() Change {
	change := Change{Conditions: Conditions{NewLoadID: r.LoadID}, Notes: Notes{Mode: r.Mode, LoadID: r.LoadID, Label: r.Label}}
	switch r.Mode {
	case Error:
	case Ignore:
		change.Conditions.IfExists = SkipChange
	case Overwrite:
		change.Conditions.IfExists, change.Remove.Scope = Redefine, WholeTable
	case Alter:
		change.Conditions.IfExists = Reshape
	case Append, Upsert, SCD2, Undo, Compact:
		change.Conditions.IfExists = Extend
	case OverwritePartitions:
		change.Conditions.IfExists, change.Remove.Scope = Extend, AddedPartitions
	}
	return change
}

// Extends reports whether the mode keeps the table's definition and adds to it.
func (m Mode) Extends() bool { return Request{Mode: m}.Change().Extends() }

// Merges reports whether the mode matches records with the table's rows by key.
func (m Mode) Merges() bool { return m == Upsert || m == SCD2 }
