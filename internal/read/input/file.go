package input

import (
	"errors"
	"io"
	"os"
)

var errChanged = errors.New("it changed during the load; load it again when nothing is writing to it")

// pinnedFile reads a source, and fails if it is not the version first seen.
type pinnedFile struct {
	*io.SectionReader
	file          *os.File // nil for bytes in memory
	owned, ended  bool
	size, modTime int64
}

func openFile(source Source) (*pinnedFile, error) {
	pinned := &pinnedFile{size: source.Size, modTime: source.ModTime}
	if source.section != nil {
		outer, start, length := source.section.Outer()
		pinned.SectionReader = io.NewSectionReader(outer, start, length)
		pinned.size = start + length
		pinned.file, _ = outer.(*os.File)
	} else {
		file, err := os.Open(source.Path)
		if err != nil {
			return nil, err
		}
		start := source.span().Start
		pinned.SectionReader = io.NewSectionReader(file, start, source.Size-start)
		pinned.file, pinned.owned = file, true
	}
	return pinned, nil
}

// Read checks after every read, so that no byte of a later version is passed on.
func (f *pinnedFile) Read(p []byte) (int, error) {
	if f.ended {
		return 0, io.EOF
	}
	n, err := f.SectionReader.Read(p)
	at, _ := f.Seek(0, io.SeekCurrent) // A section only counts.
	n, err = f.check(n, err)
	f.ended = err == nil && at == f.Size()
	return n, err
}

func (f *pinnedFile) ReadAt(p []byte, offset int64) (int, error) {
	return f.check(f.SectionReader.ReadAt(p, offset))
}

func (f *pinnedFile) check(n int, err error) (int, error) {
	if f.file != nil {
		info, err := f.file.Stat()
		if err != nil {
			return 0, err
		}
		if info.Size() != f.size || info.ModTime().UnixNano() != f.modTime {
			return 0, errChanged
		}
	}
	return n, err
}

func (f *pinnedFile) Close() error {
	if f.owned {
		return f.file.Close()
	}
	return nil
}
