// Package spill keeps data that does not fit in memory in private temporary files.
package spill

import (
	"io"

	"github.com/athenaload/athenaload/internal/store/tempfile"
)

// File is bytes that are appended and later read back. Its start stays
// in memory, so that a small load needs no disk. Reads may overlap each other.
type File struct {
	dir    string
	memory int
	head   []byte
	file   *tempfile.File
	size   int64
}

// NewFile returns a File that keeps up to memory bytes out of the folder dir.
func NewFile(dir string, memory int) *File {
	return &File{dir: dir, memory: memory}
}

// Size returns the number of bytes written.
func (f *File) Size() int64 { return f.size }

// Write appends p.
func (f *File) Write(p []byte) (int, error) {
	if f.file == nil && len(f.head)+len(p) <= f.memory {
		f.head, f.size = append(f.head, p...), f.size+int64(len(p))
		return len(p), nil
	}
	if f.file == nil {
		file, err := tempfile.Create(f.dir)
		if err != nil {
			return 0, err
		}
		f.file = file
	}
	n, err := f.file.Write(p)
	f.size += int64(n)
	return n, tempfile.Explain(err)
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	n := copy(p, f.head[min(offset, int64(len(f.head))):])
	if n == len(p) {
		return n, nil
	} else if f.file == nil {
		return n, io.EOF
	}
	more, err := f.file.ReadAt(p[n:], offset+int64(n)-int64(len(f.head)))
	return n + more, err
}

// Close forgets the contents. The File can then be written anew.
func (f *File) Close() error {
	file := f.file
	*f = File{dir: f.dir, memory: f.memory}
	if file == nil {
		return nil
	}
	return file.Close()
}
