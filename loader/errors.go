package loader

import (
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run"
)

// The kinds of failure, for errors.Is. After any failure but ErrPending the table is unchanged.
var (
	// ErrConfig is a wrong setting or schema, or one that contradicts the table.
	ErrConfig = fault.ErrConfig
	// ErrExists means that the table exists, or that its location is not empty.
	ErrExists = fault.ErrExists
	// ErrBadRecord means that the input stopped the load. If one record did, the error holds a [*RecordError].
	ErrBadRecord = fault.ErrBadRecord
	// ErrLimit means that the input has too many columns or partitions.
	ErrLimit = fault.ErrLimit
	// ErrConflict means that another load changed the table first. This one can be run again.
	ErrConflict = fault.ErrConflict
	// ErrPending means that the load is committed, or may be, but is not finished.
	// [Recover], or the next load, finishes it. Do not repeat it without a LoadID.
	ErrPending = fault.ErrPending
)

// RecordError is a record that cannot be loaded. It matches [ErrBadRecord].
type RecordError struct {
	Input string
	// Line counts from 1.
	Line int64
	// Path names the field, and Value is the start of its JSON. Both are empty for malformed JSON.
	Path, Value    string
	Reason, Remedy string
	// Text is the record as the input had it, without what is dropped or hashed. It is empty if that cannot be had.
	Text []byte
	// Row is set in the place of Text if JQ gave a row that does not fit, and would change that row again.
	Row []byte
}

func (e *RecordError) Error() string { return (*run.RecordError)(e).Error() }

// Unwrap returns [ErrBadRecord].
func (e *RecordError) Unwrap() error { return ErrBadRecord }
