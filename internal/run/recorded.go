package run

import (
	"bytes"
	"context"
	"encoding/binary"
	"iter"

	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/spill/sorter"
)

// inputNotes gathers the inputs that a commit records, in any order and any number. It must be closed.
type inputNotes struct {
	sorted *sorter.Sorter
	masker *masker
	count  int
	record []byte
}

func (s *Session) newInputNotes() *inputNotes {
	return &inputNotes{sorted: sorter.New(s.process.TempDir, s.listMemory()), masker: s.masker}
}

func recordOf(source input.Source, digest input.Digest) target.Input {
	in := target.Input{Path: source.Key(), Size: source.Size, Stamp: source.Stamp(), Digest: digest}
	if path := source.Canonical(); path != in.Path {
		in.Shown = path
	}
	return in
}

func (n *inputNotes) add(in target.Input) error {
	record := append(append(n.record[:0], in.Path...), 0)
	record = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(record, uint64(in.Size)), uint64(in.Entry))
	record = append(append(append(record, in.Digest[:]...), n.masker.mask(in.Shown)...), 0)
	n.record, n.count = append(record, in.Stamp...), n.count+1
	return n.sorted.Add(n.record)
}

// addRead adds the files and objects of a list that has been read to its end.
func (n *inputNotes) addRead(list *input.List) error {
	return list.EachDigest(func(source input.Source, digest input.Digest) error {
		if !source.IsFile() {
			return nil
		}
		return n.add(recordOf(source, digest))
	})
}

// inputs returns nil if there are none.
func (n *inputNotes) inputs(ctx context.Context) target.Inputs {
	if n.count == 0 {
		return nil
	}
	return func(yield func(target.Input, error) bool) {
		sorted, err := n.sorted.Sorted(ctx)
		for err == nil && sorted.Next() {
			path, rest, _ := bytes.Cut(sorted.Record(), []byte{0})
			shown, stamp, _ := bytes.Cut(rest[32:], []byte{0})
			in := target.Input{
				Path: string(path), Size: int64(binary.BigEndian.Uint64(rest)), Entry: int64(binary.BigEndian.Uint64(rest[8:])),
				Digest: [16]byte(rest[16:]), Shown: string(shown), Stamp: string(stamp),
			}
			if !yield(in, nil) {
				return
			}
		}
		if err == nil {
			err = sorted.Err()
		}
		if err != nil {
			yield(target.Input{}, err)
		}
	}
}

func (n *inputNotes) close() { _ = n.sorted.Close() } // It holds only a temporary file.

// recordedInputs looks paths up in a journal's inputs, in one pass. It must be closed.
type recordedInputs struct {
	next  func() (target.Input, error, bool)
	close func()
	// ahead is the first input that has not been passed.
	ahead target.Input
	ended bool
	found []target.Input
}

func newRecordedInputs(inputs target.Inputs) *recordedInputs {
	next, stop := iter.Pull2(inputs)
	return &recordedInputs{next: next, close: stop}
}

// of returns the records of a path, newest first, which are valid until the next call. Paths must come in byte order.
func (r *recordedInputs) of(path string) ([]target.Input, error) {
	r.found = r.found[:0]
	for !r.ended && r.ahead.Path <= path {
		if r.ahead.Path == path {
			r.found = append(r.found, r.ahead)
		}
		if err := r.advance(); err != nil {
			return nil, err
		}
	}
	return r.found, nil
}

func (r *recordedInputs) advance() error {
	in, err, more := r.next()
	r.ahead, r.ended = in, !more
	return err
}

// finish reads the rest, since damage to a record may show only at its end.
func (r *recordedInputs) finish() error {
	for !r.ended {
		if err := r.advance(); err != nil {
			return err
		}
	}
	return nil
}
