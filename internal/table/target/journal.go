package target

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"
)

// Journal is a table's lasting record of its changes and of the inputs that they loaded,
// as it was when the table was opened. If any of it is missing or damaged, reading it is an error.
type Journal interface {
	// Newest returns the number of the newest entry, or zero.
	Newest() int64
	// Unrecorded reports whether the table has rows whose inputs were never recorded,
	// and the time from which a load has since been told that files are new, if one has.
	Unrecorded(ctx context.Context) (unrecorded bool, since time.Time, err error)
	// Entries yields the table's changes, newest first.
	Entries(ctx context.Context) iter.Seq2[Entry, error]
	// Inputs yields recorded inputs in the byte order of their paths, and those of one path newest first.
	// For entry zero they are the ones that count as loaded; otherwise they are that entry's.
	Inputs(ctx context.Context, entry int64) iter.Seq2[Input, error]
}

// Entry is one change in a table's history.
type Entry struct {
	// Number is greater than that of every earlier entry. It is zero for a change that the
	// journal lacks, such as another engine's, of which only some members are known.
	Number int64     `json:"number"`
	Time   time.Time `json:"time"`
	Mode   Mode      `json:"mode"`
	LoadID string    `json:"load_id,omitempty"`
	Label  string    `json:"label,omitempty"`

	Rows     int64 `json:"rows,omitempty"`
	Rejected int64 `json:"rejected,omitempty"`
	Files    int   `json:"files,omitempty"`
	Inputs   int   `json:"inputs,omitempty"`
	// Changes is how the definition changed.
	Changes []Difference `json:"changes,omitempty"`

	// Undoes is the entry that this one took back.
	Undoes int64 `json:"undoes,omitempty"`
	// Undone is set if an undo, or another engine's roll-back, has taken this one back.
	Undone bool `json:"-"`
}

// Input is a file or an object that a load read.
type Input struct {
	// Path is an s3:// URL, or an absolute path with its links followed. One with key=value folders
	// has a digest in their place, and Shown then has the path with the values that may be shown.
	Path, Shown string
	Size        int64
	// Stamp is the ETag or the time of the last change. While it and Size stay, so do the bytes.
	Stamp string
	// Digest is the same for the same bytes, however they were delivered.
	Digest [16]byte
	// Entry is the change that loaded the input. In Notes it is zero for that very change;
	// any other number only notes the new Stamp of a file that was delivered again.
	Entry int64
}

// Name is the input as people know it.
func (in Input) Name() string { return cmp.Or(in.Shown, in.Path) }

// Inputs yields inputs in the byte order of their paths, each time that it is called.
// There may be more than fit in memory.
type Inputs = iter.Seq2[Input, error]

// ErrInputsTaken is the conflict of a change whose Conditions.NewInputs does not hold.
var ErrInputsTaken = errors.New("another load has loaded some of the same inputs")
