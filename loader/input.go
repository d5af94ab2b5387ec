package loader

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"sync/atomic"

	"github.com/athenaload/athenaload/internal/run"
)

// Input is a source of JSON records. The inputs of a load are read in order.
type Input struct {
	name string
	// open is nil for a path. Release ends whatever open started.
	open func() (r io.Reader, release func())
}

func runInputs(inputs []Input) []run.Input {
	converted := make([]run.Input, len(inputs))
	for i, in := range inputs {
		converted[i] = run.Input{Name: in.name, Open: in.open}
	}
	return converted
}

// Path returns the input at a file, folder or glob, or at an s3:// object, prefix or glob.
func Path(path string) Input {
	return Input{name: path}
}

// Reader returns the input that r holds, under a name for messages. The load does
// not close r. A Read that is blocked when a load ends is left to return by itself.
func Reader(name string, r io.Reader) Input {
	return Input{name: name, open: func() (io.Reader, func()) { return r, func() {} }}
}

// Values returns an input with a record for each value, as encoding/json writes it.
// The sequence is read once, on another goroutine, and is told to stop when the load ends.
func Values[T any](name string, values iter.Seq[T]) Input {
	return FallibleValues(name, func(yield func(T, error) bool) {
		values(func(value T) bool { return yield(value, nil) })
	})
}

// FallibleValues is [Values] for a sequence that can fail. Its first error fails the load.
func FallibleValues[T any](name string, values iter.Seq2[T, error]) Input {
	return Input{name: name, open: func() (io.Reader, func()) {
		r, w := io.Pipe()
		var released atomic.Bool
		go func() { w.CloseWithError(encodeValues(w, values, &released)) }()
		return r, func() {
			released.Store(true)
			r.CloseWithError(io.ErrClosedPipe)
		}
	}}
}

func encodeValues[T any](w io.Writer, values iter.Seq2[T, error], released *atomic.Bool) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	encoder := json.NewEncoder(buffered)
	encoder.SetEscapeHTML(false)
	count := 0
	for value, err := range values {
		count++
		if err == nil && !released.Load() {
			err = encoder.Encode(value)
		}
		if err != nil {
			// Wrapping also keeps a sequence's io.EOF from passing for the input's end.
			return fmt.Errorf("value %d: %w", count, err)
		} else if released.Load() {
			break
		}
	}
	return buffered.Flush()
}
