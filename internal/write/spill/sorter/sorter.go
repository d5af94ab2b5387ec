// Package sorter orders any number of byte strings in bounded memory.
package sorter

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/athenaload/athenaload/internal/store/tempfile"
)

const (
	bufferBytes = 16 << 10
	entryBytes  = 16
	// maxMemory keeps offsets within 32 bits.
	maxMemory = 1 << 30
)

// Sorter collects records in memory, and moves them to sorted runs in one
// temporary file whenever they pass its limit. It is not safe for concurrent use.
type Sorter struct {
	folder string
	memory int

	arena   []byte
	entries []entry

	file *tempfile.File
	size int64
	runs []run
}

// entry locates a record in the arena. Its first bytes decide most comparisons.
type entry struct {
	head       uint64
	start, end uint32
}

type run struct{ start, length int64 }

// New returns a Sorter that holds about memory bytes and spills into folder.
func New(folder string, memory int64) *Sorter {
	return &Sorter{folder: folder, memory: int(min(memory, maxMemory))}
}

// Add copies a record in.
func (s *Sorter) Add(record []byte) error {
	if len(s.entries) > 0 && len(s.arena)+len(record)+entryBytes*(len(s.entries)+1) > s.memory {
		if err := s.spill(); err != nil {
			return err
		}
	}
	start := len(s.arena)
	s.arena = append(s.arena, record...)
	s.entries = append(s.entries, entry{head(record), uint32(start), uint32(len(s.arena))})
	return nil
}

func head(record []byte) uint64 {
	var first [8]byte
	copy(first[:], record)
	return binary.BigEndian.Uint64(first[:])
}

// Sorted returns the records so far in byte order. It may be called again, also
// after more are added, which ends the use of earlier cursors.
func (s *Sorter) Sorted(ctx context.Context) (*Cursor, error) {
	if len(s.runs) == 0 {
		return newCursor(ctx, s.inMemory()), nil
	}
	if len(s.entries) > 0 {
		if err := s.spill(); err != nil {
			return nil, err
		}
	}
	s.arena, s.entries = nil, nil
	for width := max(s.memory/bufferBytes, 2); len(s.runs) > width; s.runs = s.runs[width:] {
		if err := s.writeRun(s.merge(ctx, s.runs[:width])); err != nil {
			return nil, err
		}
	}
	return s.merge(ctx, s.runs), nil
}

func (s *Sorter) inMemory() source {
	slices.SortFunc(s.entries, func(a, b entry) int {
		if a.head != b.head {
			return cmp.Compare(a.head, b.head)
		}
		return bytes.Compare(s.arena[a.start:a.end], s.arena[b.start:b.end])
	})
	rest := s.entries
	return func() ([]byte, error) {
		if len(rest) == 0 {
			return nil, io.EOF
		}
		first := rest[0]
		rest = rest[1:]
		return s.arena[first.start:first.end], nil
	}
}

func (s *Sorter) spill() error {
	if s.file == nil {
		file, err := tempfile.Create(s.folder)
		if err != nil {
			return err
		}
		s.file = file
	}
	err := s.writeRun(newCursor(context.Background(), s.inMemory()))
	s.arena, s.entries = s.arena[:0], s.entries[:0]
	return err
}

func (s *Sorter) writeRun(records *Cursor) error {
	out := bufio.NewWriterSize(io.NewOffsetWriter(s.file, s.size), 4*bufferBytes)
	written := run{start: s.size}
	for records.Next() {
		framed := append(binary.AppendUvarint(out.AvailableBuffer(), uint64(len(records.Record()))), records.Record()...)
		if _, err := out.Write(framed); err != nil {
			return tempfile.Explain(err)
		}
		written.length += int64(len(framed))
	}
	if err := records.Err(); err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return tempfile.Explain(err)
	}
	s.size += written.length
	s.runs = append(s.runs, written)
	return nil
}

func (s *Sorter) merge(ctx context.Context, runs []run) *Cursor {
	sources := make([]source, len(runs))
	for i, r := range runs {
		in := bufio.NewReaderSize(io.NewSectionReader(s.file, r.start, r.length), bufferBytes)
		var record []byte
		sources[i] = func() ([]byte, error) {
			length, err := binary.ReadUvarint(in)
			if err != nil {
				return nil, err
			}
			record = slices.Grow(record[:0], int(length))[:length]
			if _, err := io.ReadFull(in, record); err != nil {
				return nil, fmt.Errorf("reading a temporary file: %w", err)
			}
			return record, nil
		}
	}
	return newCursor(ctx, sources...)
}

// Close frees the memory and removes the temporary file.
func (s *Sorter) Close() error {
	file := s.file
	*s = Sorter{folder: s.folder, memory: s.memory}
	if file == nil {
		return nil
	}
	return file.Close()
}
