package input

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"path/filepath"
	"slices"

	"github.com/athenaload/athenaload/internal/store/tempfile"
	"github.com/athenaload/athenaload/internal/write/spill"
	"github.com/athenaload/athenaload/internal/write/spill/sorter"
)

// List is sources in the order that they are read. There may be more than fit in memory.
// It also keeps what outlives a Reader: the digests, and the copies of streams.
type List struct {
	count, files int
	length       int64
	// held has, by index, the sources that are not in records.
	held    map[int]Source
	records *spill.File
	tempDir string
	memory  int
	// digests has one for each of the first sources: those that a Reader has read to their end.
	digests *spill.File

	// skipped has the hidden members of archives that the latest pass met.
	skipped skippedNames

	keepsCopies bool
	copies      map[int]streamCopy
	// spent is set once a stream has delivered bytes that no copy has.
	spent bool
}

type streamCopy struct {
	file *tempfile.File
	size int64
}

func newList(tempDir string, memory int) *List {
	return &List{
		held: map[int]Source{}, copies: map[int]streamCopy{}, tempDir: tempDir, memory: memory,
		records: spill.NewFile(tempDir, memory), digests: spill.NewFile(tempDir, memory),
	}
}

// ListOf returns a list that stays in memory, and so need not be closed.
func ListOf(sources ...Source) *List {
	l := newList("", len(sources)*len(Digest{}))
	for i, source := range sources {
		l.held[i] = source
		l.tally(source)
	}
	return l
}

func (l *List) tally(source Source) {
	l.count, l.length = l.count+1, l.length+source.Length()
	if source.IsFile() {
		l.files++
	}
}

// Len counts the sources.
func (l *List) Len() int { return l.count }

// Files counts the sources that are files or objects.
func (l *List) Files() int { return l.files }

// Length is the sum of the sources' lengths.
func (l *List) Length() int64 { return l.length }

// KeepCopies makes a Reader leave its spools to the list, so that another can read the streams again.
func (l *List) KeepCopies() { l.keepsCopies = true }

// Rereadable reports whether a new Reader would find every record. Earlier Readers must be closed.
func (l *List) Rereadable() bool { return !l.spent }

// All yields the sources.
func (l *List) All() iter.Seq2[Source, error] {
	return func(yield func(Source, error) bool) {
		records := recordReader{from: bufio.NewReader(io.NewSectionReader(l.records, 0, l.records.Size()))}
		for i := range l.count {
			var err error
			source, isHeld := l.held[i]
			if !isHeld {
				source, err = records.next()
			}
			if !yield(source, err) || err != nil {
				return
			}
		}
	}
}

// Remove takes out the sources that a function picks. No Reader may be open.
func (l *List) Remove(picks func(Source) bool) error {
	kept := newList(l.tempDir, l.memory)
	kept.keepsCopies, kept.spent = l.keepsCopies, l.spent
	copies, out := map[int]streamCopy{}, bufio.NewWriter(kept.records)
	index := -1
	for source, err := range l.All() {
		if err != nil {
			return errors.Join(err, kept.Close())
		}
		index++
		if !source.Stream && picks(source) {
			continue
		}
		if copied, isCopied := l.copies[index]; isCopied {
			copies[kept.count] = copied
		}
		if _, isHeld := l.held[index]; isHeld {
			kept.held[kept.count] = source
		} else {
			writeRecord(out, source.appendTo(nil))
		}
		kept.tally(source)
	}
	if err := out.Flush(); err != nil {
		return errors.Join(err, kept.Close())
	}
	kept.copies, l.copies = copies, nil
	err := l.Close()
	*l = *kept
	return err
}

// Warnings names the members of archives that the latest pass left out.
func (l *List) Warnings() []string {
	return l.skipped.warnings("names that start with . or _ are left out of archives; to load one, unpack it and give it as an input")
}

// EachDigest visits every source with its digest. A Reader must have reached the end of the list.
func (l *List) EachDigest(visit func(Source, Digest) error) error {
	if l.digested() != l.count {
		return errors.New("not every input was read to its end; this is a bug in athenaload, and nothing was committed")
	}
	digests := bufio.NewReader(io.NewSectionReader(l.digests, 0, l.digests.Size()))
	for source, err := range l.All() {
		var digest Digest
		if err == nil {
			_, err = io.ReadFull(digests, digest[:])
		}
		if err == nil {
			err = visit(source, digest)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *List) digested() int { return int(l.digests.Size()) / len(Digest{}) }

// Close removes the list's temporary files.
func (l *List) Close() error {
	errs := []error{l.records.Close(), l.digests.Close()}
	for _, kept := range l.copies {
		if kept.file != nil {
			errs = append(errs, kept.file.Close())
		}
	}
	clear(l.copies)
	return errors.Join(errs...)
}

// writeRecord puts a record's length before it. The writer's Flush reports a failure.
func writeRecord(out *bufio.Writer, record []byte) {
	_, _ = out.Write(append(binary.BigEndian.AppendUint32(out.AvailableBuffer(), uint32(len(record))), record...))
}

// recordReader reads the sources that writeRecord stored.
type recordReader struct {
	from   *bufio.Reader
	record []byte
}

func (r *recordReader) next() (Source, error) {
	var head [4]byte
	_, err := io.ReadFull(r.from, head[:])
	if err == nil {
		size := int(binary.BigEndian.Uint32(head[:]))
		r.record = slices.Grow(r.record[:0], size)[:size]
		_, err = io.ReadFull(r.from, r.record)
	}
	if err != nil {
		return Source{}, explain("the list of inputs", err)
	}
	return decodeSource(r.record), nil
}

// ListBuilder puts sources in order: by the input that led to them, and then by name. It must be closed.
type ListBuilder struct {
	tempDir string
	memory  int64
	sorted  *sorter.Sorter
	// held has, by input, the sources that cannot be stored.
	held   map[uint32]Source
	record []byte
}

// NewListBuilder returns a builder that holds about memory bytes.
func NewListBuilder(tempDir string, memory int64) *ListBuilder {
	return &ListBuilder{tempDir: tempDir, memory: memory, sorted: sorter.New(tempDir, memory), held: map[uint32]Source{}}
}

// Add takes sources in any order.
func (b *ListBuilder) Add(found Found) error {
	b.record = binary.BigEndian.AppendUint32(b.record[:0], uint32(found.Input))
	if found.IsFile() {
		b.record = found.appendTo(appendText(b.record, filepath.ToSlash(found.Name)))
	} else {
		b.held[uint32(found.Input)] = found.Source
	}
	return b.sorted.Add(b.record)
}

// List returns the sources so far. It must be closed.
func (b *ListBuilder) List(ctx context.Context) (*List, error) {
	sorted, err := b.sorted.Sorted(ctx)
	if err != nil {
		return nil, err
	}
	l := newList(b.tempDir, int(b.memory/4))
	out := bufio.NewWriter(l.records)
	for sorted.Next() {
		_, record, isFile := bytes.Cut(sorted.Record()[4:], []byte{0})
		if !isFile {
			source := b.held[binary.BigEndian.Uint32(sorted.Record())]
			l.held[l.count] = source
			l.tally(source)
			continue
		}
		l.tally(decodeSource(record))
		writeRecord(out, record)
	}
	if err := errors.Join(sorted.Err(), out.Flush()); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Close removes the builder's temporary file.
func (b *ListBuilder) Close() error { return b.sorted.Close() }
