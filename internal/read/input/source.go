// Package input finds a load's inputs and turns them into chunks of whole records.
//
// Each source passes through the same stages: stored bytes (a file, an S3
// object or a stream), decompression, decoding to UTF-8, and framing. An archive's
// members each start again at the second.
package input

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/athenaload/athenaload/internal/store/location"
)

// Source is one input. A file or an S3 object can be stored as JSON and read by another process.
type Source struct {
	// Name is the input as the user would know it.
	Name string `json:"name"`
	// Path is an absolute path or an s3:// URL, and empty for a reader.
	Path string `json:"path"`
	// Real is a local Path with its links followed. The plans of earlier releases lack it.
	Real string `json:"real,omitempty"`
	Size int64  `json:"size"`
	// ETag and VersionID pin an object, and Size and ModTime (Unix nanoseconds) a file. An object has a ModTime too.
	ETag      string `json:"etag,omitempty"`
	VersionID string `json:"version_id,omitempty"`
	ModTime   int64  `json:"mod_time,omitempty"`
	// Identity tells a local file from another that takes its place with the same Size and ModTime, if the system can.
	Identity string `json:"identity,omitempty"`
	// Depth counts the parts at the end of Name that lie below the folder, prefix or glob that was named.
	// It is zero for a source that was named itself.
	Depth int `json:"depth,omitempty"`
	// Range, if set, limits a plain line-delimited source to the lines that start in it.
	Range *Range `json:"range,omitempty"`
	// Stream marks a source that can be read only once, and only by this process.
	Stream bool `json:"stream,omitempty"`
	// LinesBefore is added to the numbers of its lines.
	LinesBefore int64 `json:"lines_before,omitempty"`
	// Framed marks a source that is known to be plain UTF-8 with a record a line, so that its start is not looked at.
	Framed bool `json:"-"`

	reader io.Reader
	// section is the unread part of a reader that can be read again.
	section *io.SectionReader
}

// Range is the bytes from Start up to, but without, End.
type Range struct {
	Start int64 `json:"start"`
	End   int64 `json:"end"`
}

// FromReader returns the source that r holds from its present position. It is never closed.
func FromReader(name string, r io.Reader) Source {
	source := Source{Name: name, reader: r}
	switch r := r.(type) {
	case *bytes.Reader:
		source.section = io.NewSectionReader(r, r.Size()-int64(r.Len()), int64(r.Len()))
	case *strings.Reader:
		source.section = io.NewSectionReader(r, r.Size()-int64(r.Len()), int64(r.Len()))
	case *os.File:
		// The kernel's own files are regular, and have content but no size.
		if info, err := r.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			if at, err := r.Seek(0, io.SeekCurrent); err == nil {
				source.section = io.NewSectionReader(r, at, max(info.Size()-at, 0))
				source.ModTime = info.ModTime().UnixNano()
			}
		}
	}
	if source.section == nil {
		source.Stream = true
	} else {
		source.Size = source.section.Size()
	}
	return source
}

// IsFile reports whether the source is a file or an object, which has a lasting name and survives being stored as JSON.
func (s Source) IsFile() bool { return s.reader == nil && !s.Stream }

// Canonical is the path that every spelling of the source leads to.
func (s Source) Canonical() string {
	switch {
	case s.Real != "":
		return s.Real
	case s.onS3():
		return s.Path
	}
	return followLinks(s.Path)
}

// Key identifies the source in a table's record of its inputs.
func (s Source) Key() string { return string(new(pathKeys).appendKey(nil, s.Canonical())) }

// Stamp changes, or else Size does, whenever the bytes do.
func (s Source) Stamp() string {
	if s.ETag != "" {
		return strings.Trim(s.ETag, `"`)
	}
	return strings.TrimSuffix(strconv.FormatInt(s.ModTime, 10)+"."+s.Identity, ".")
}

// below returns the source's path from the folder, prefix or glob that was named.
func (s Source) below() string { return lastParts(filepath.ToSlash(s.Name), s.Depth) }

func lastParts(path string, count int) string {
	start := len(path) + 1
	for ; count > 0 && start > 0; count-- {
		start = strings.LastIndexByte(path[:start-1], '/') + 1
	}
	return path[min(start, len(path)):]
}

func (s Source) owned() Range {
	if s.Range == nil {
		return Range{0, s.Size}
	}
	return *s.Range
}

// Length is the number of stored bytes that the source owns; zero for a stream.
func (s Source) Length() int64 { return s.owned().End - s.owned().Start }

func (s Source) onS3() bool { return location.Parse(s.Path).OnS3() }

// span is the part that is certain to be read. It starts a byte before a
// range, which shows whether a line starts with the range.
func (s Source) span() Range {
	if s.Range == nil {
		return Range{0, s.Size}
	}
	return Range{max(s.Range.Start-1, 0), s.Range.End}
}

// label names the source in messages. A range's lines are counted from its own start.
func (s Source) label() string {
	if s.Range != nil && s.Range.Start > 0 {
		return fmt.Sprintf("%s (from byte %d)", s.Name, s.Range.Start)
	}
	return s.Name
}
