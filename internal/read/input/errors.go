package input

import (
	"errors"
	"fmt"
	"io"

	"github.com/athenaload/athenaload/internal/fault"
)

// damageError is damage that leaves no way to go on, whatever is done with bad records.
// It is a fault.ErrBadRecord.
type damageError struct {
	Input  string
	Line   int64
	Reason string
}

func (e *damageError) Error() string {
	return fmt.Sprintf("%s, line %d: %s", e.Input, e.Line, e.Reason)
}
func (e *damageError) Unwrap() error { return fault.ErrBadRecord }

func tooLarge(input string, line int64) *damageError {
	return &damageError{input, line, "the record passes the limit of 64 MiB; if it is a wrapper around the records, name their array with --records"}
}

// ErrCorrupt marks stored bytes that were all read, but cannot be unpacked. Reading them again would not help.
var ErrCorrupt = errors.New("the input cannot be unpacked")

// readError is a failure to read a source, or a member of an archive.
type readError struct {
	name string
	err  error
}

func (e *readError) Error() string { return fmt.Sprintf("read %s: %v", e.name, e.err) }
func (e *readError) Unwrap() error { return e.err }

// explain adds the name of what was being read to an error that has none yet.
func explain(name string, err error) error {
	if damage, ok := errors.AsType[*damageError](err); ok {
		return damage
	}
	if _, named := errors.AsType[*readError](err); named || err == nil {
		return err
	}
	if errors.Is(err, io.EOF) {
		// Callers take any EOF for the end of the input.
		err = errors.New(err.Error())
	}
	return &readError{name, err}
}
