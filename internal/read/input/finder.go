package input

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/internal/write/spill/sorter"
)

const globCharacters = "*?[{"

// FindOptions says how inputs are found.
type FindOptions struct {
	// S3 is called only if an input is on S3.
	S3 func() (*s3.Client, error)
	// AllowEmpty accepts a folder, prefix or glob that has no files.
	AllowEmpty bool
	// Exclude leaves out files, even those that are named. An input whose files are all left out is not empty.
	Exclude Exclusions
	// Memory bounds what is held; the rest goes to TempDir.
	Memory  int64
	TempDir string
}

// Finder turns the inputs that one load names into sources, each of them once. It must be closed.
//
// Sources are told apart by their canonical paths. So two hard links are two
// sources: tools that save space make them of files that only happen to be equal.
type Finder struct {
	options FindOptions
	// sorted has a record for each thing that a scan met: the key of its canonical path, its kind, the input, and more.
	// Of those with one path the first counts.
	sorted *sorter.Sorter
	record []byte
	keys   pathKeys

	// input and files are the number of the input being scanned, and how many files it has led to.
	input, files int
	// picksOut, if set, picks the sources that All passes over.
	picksOut func(Source) bool
	// failed is the first failure to keep a record, which is no fault of an input.
	failed          error
	skipped, broken skippedNames
}

// Found is a source, and how a load came to it.
type Found struct {
	Source
	// Input is the number of the first input that reaches it.
	Input int
	// Named is set if that input is the source's own name, and not a folder, prefix or glob.
	Named bool
	// key is set by All.
	key string
}

// Key is the source's, without the work of making it again. It is empty unless the source came from All.
func (f Found) Key() string { return f.key }

// The kinds of record. A hidden name counts as skipped only if no scan has reached it.
const (
	fileRecord byte = iota
	folderRecord
	skippedRecord
	brokenLinkRecord
)

// How an input led to a file. A file's own name goes before a link to it, so that
// a link such as "latest" does not change the order of the records.
const (
	byName byte = iota
	byScan
	byLink
)

// NewFinder returns a finder that has found nothing yet.
func NewFinder(options FindOptions) *Finder {
	return &Finder{options: options, sorted: sorter.New(options.TempDir, options.Memory)}
}

// Find adds what the input with that number leads to. Arg is a file, folder or glob,
// or an s3:// object, prefix or glob. A name that exists is never taken for a glob.
func (f *Finder) Find(ctx context.Context, input int, arg string) (err error) {
	if err := f.options.Exclude.check(); err != nil {
		return err
	}
	f.input, f.files = input, 0
	if place := location.Parse(arg); place.OnS3() {
		err = f.scanS3(ctx, place)
	} else {
		err = f.scanLocal(ctx, arg)
	}
	if f.failed != nil {
		return f.failed
	}
	return err
}

// begin starts a record.
func (f *Finder) begin(canonical string, kind byte) []byte {
	if f.failed == nil && strings.ContainsRune(canonical, 0) {
		f.failed = fmt.Errorf("the input %q has a zero byte in its name; rename it", canonical)
	}
	return binary.BigEndian.AppendUint32(append(f.keys.appendKey(f.record[:0], canonical), 0, kind), uint32(f.input))
}

func (f *Finder) keep(record []byte) {
	f.record = record
	if f.failed == nil {
		f.failed = f.sorted.Add(record)
	}
}

// excludes reports whether a file or folder is left out. Its path from the input has depth parts.
func (f *Finder) excludes(depth int, name, path string) bool {
	if len(f.options.Exclude) == 0 || !f.options.Exclude.match(lastParts(filepath.ToSlash(name), max(depth, 1)), name, path) {
		return false
	}
	f.files++
	return true
}

func (f *Finder) addFile(source Source, how byte) {
	if how == byName && f.excludes(0, source.Name, source.Path) {
		return
	}
	f.files++
	f.keep(source.appendTo(append(f.begin(source.Canonical(), fileRecord), how)))
}

func (f *Finder) addFolder(canonical string) { f.keep(f.begin(canonical, folderRecord)) }

func (f *Finder) addSkipped(canonical, name string) {
	f.keep(append(f.begin(canonical, skippedRecord), name...))
}

func (f *Finder) addBrokenLink(path, name string) {
	f.keep(append(f.begin(path, brokenLinkRecord), name...))
}

// LeaveOut makes All pass over the sources that a function picks.
func (f *Finder) LeaveOut(picks func(Source) bool) { f.picksOut = picks }

// All yields the sources in the byte order of their keys.
func (f *Finder) All(ctx context.Context) iter.Seq2[Found, error] {
	return func(yield func(Found, error) bool) {
		sorted, err := f.sorted.Sorted(ctx)
		if err != nil {
			yield(Found{}, err)
			return
		}
		var last []byte
		var skipped, broken skippedNames
		for sorted.Next() {
			key, rest, _ := bytes.Cut(sorted.Record(), []byte{0})
			if bytes.Equal(key, last) {
				continue
			}
			last = append(last[:0], key...)
			switch kind, input, rest := rest[0], int(binary.BigEndian.Uint32(rest[1:])), rest[5:]; kind {
			case skippedRecord:
				skipped.add(skippedName{input, string(rest)})
			case brokenLinkRecord:
				broken.add(skippedName{input, string(rest)})
			case fileRecord:
				found := Found{decodeSource(rest[1:]), input, rest[0] == byName, string(key)}
				if (f.picksOut == nil || !f.picksOut(found.Source)) && !yield(found, nil) {
					return
				}
			}
		}
		f.skipped, f.broken = skipped, broken
		if err := sorted.Err(); err != nil {
			yield(Found{}, err)
		}
	}
}

// Warnings names what the scans have left out, once All has come to its end.
func (f *Finder) Warnings() []string {
	return slices.Concat(
		f.skipped.warnings("folders and globs leave out names that start with . or _; to load one, give it as an input"),
		f.broken.warnings("a symbolic link that leads nowhere has nothing to load; mend or remove it"),
	)
}

// Close removes the finder's temporary file.
func (f *Finder) Close() error { return f.sorted.Close() }
