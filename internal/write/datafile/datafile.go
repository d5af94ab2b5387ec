// Package datafile is the contract between a load and the Parquet and ORC encoders.
package datafile

import (
	"errors"
	"io"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/schema"
)

// Options describes the files of one load.
type Options struct {
	// Fields are the stored columns, in the order of every batch's Columns.
	Fields []schema.Field
	// Iceberg selects that format's rules: field ids, timestamps in
	// microseconds rather than milliseconds, and Stats.Columns.
	Iceberg bool
	// SortBy is the order that the caller gives each file's rows, if any.
	SortBy []SortColumn
	// MayGrow makes files keep what they need for File.Grow.
	MayGrow bool
}

// ErrCannotGrow reports that rows which are written already cannot be given more fields.
var ErrCannotGrow = errors.New("the written rows cannot take the new fields")

// SortColumn is one key of a sort order.
type SortColumn struct {
	// Path leads through structs to a leaf, by the field's index at each level.
	Path                  []int
	Descending, NullsLast bool
}

// Encoder makes the files of one load. It is safe for concurrent use.
type Encoder interface {
	// Encode turns the batches, in order, into one row group or stripe, on at
	// most workers goroutines. It neither changes the batches nor keeps them.
	Encode(batches []*column.Batch, workers int) (Group, error)
	// NewFile starts a file. It writes to w only during Append and Close.
	NewFile(w io.Writer) File
	// Overhead bounds the bytes of a file that belong to none of its groups.
	Overhead() int64
}

// Group is an encoded row group or stripe that belongs to no file yet.
type Group interface {
	// Size returns the bytes that the group adds to a file, metadata aside.
	Size() int64
	// Metadata bounds the bytes that it adds to the file's footer.
	Metadata() int64
}

// File is one data file being written, by one goroutine at a time.
type File interface {
	// Append writes a group of the same Encoder, and takes back its memory.
	Append(Group) error
	// Grow makes the file one of another Encoder, to whose fields its own grow (see column.Grows). The rows
	// so far are null in what is new. It returns a bound on the bytes that this adds, data and metadata.
	// After an error, which may be ErrCannotGrow, the file is of no use.
	Grow(to Encoder) (added int64, err error)
	// Close writes the footer. A file with no groups is valid and has no rows.
	Close() (Stats, error)
}

// Stats describes a finished file.
type Stats struct {
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
	// Columns has an entry for each leaf outside arrays and maps, with Options.Iceberg.
	Columns []ColumnStats `json:"columns,omitempty"`
}

// ColumnStats describes one leaf column of a file.
type ColumnStats struct {
	ID    int   `json:"id"`
	Nulls int64 `json:"nulls"`
	NaNs  int64 `json:"nans,omitempty"`
	// Lower and Upper bound the values, NaN aside, in Iceberg's single-value
	// serialization. Nil means unknown.
	Lower []byte `json:"lower"`
	Upper []byte `json:"upper"`
}
