package readback

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/athenaload/athenaload/internal/fault"
)

// ErrDamaged marks a file that breaks the rules of its format.
var ErrDamaged = errors.New("the file is damaged")

// ColumnError is a sound column of a file, whose values cannot be read unchanged.
type ColumnError struct {
	// Column is the path in the file, with the file's names.
	Column, Reason string
}

func (e *ColumnError) Error() string {
	return fmt.Sprintf("the file's column %q %s", e.Column, e.Reason)
}

// ValueError is a value that does not convert. It is a fault.ErrBadRecord.
type ValueError struct {
	// Row counts from 0 in the batch. Reader.Position tells where that is in a file.
	Row int
	// Value is JSON, shortened if it is long.
	Path, Value, Reason string
}

func (e *ValueError) Error() string { return fmt.Sprintf("%s: %s %s", e.Path, e.Value, e.Reason) }

func (e *ValueError) Unwrap() error { return fault.ErrBadRecord }

// failure carries an error from deep in a decoder, by a panic, to the catch in
// Open or Read. That keeps a check for every byte out of the decoders' loops.
type failure struct{ err error }

func fail(err error) { panic(failure{err}) }

// damaged keeps only the text of a cause, so that a library's io.EOF is not taken for the end of the rows.
func damaged(format string, args ...any) {
	fail(fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...)))
}

// sound returns a library's result, unless the library found the data damaged.
func sound[T any](value T, err error) T {
	if err != nil {
		damaged("%v", err)
	}
	return value
}

func (p *part) refuse(format string, args ...any) {
	fail(&ColumnError{Column: p.path, Reason: fmt.Sprintf(format, args...)})
}

// catch turns a failure into an error, and so too an index from the file that is out of range.
func catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case failure:
		*err = cause.err
	case runtime.Error:
		*err = fmt.Errorf("%w: %w", ErrDamaged, cause)
	default:
		*err = fmt.Errorf("%w: %v", ErrDamaged, cause)
	}
}
