// Package tempfile makes the private files that hold what does not fit in memory.
package tempfile

import (
	"errors"
	"fmt"
	"os"
)

// File is a temporary file that goes away when it is closed.
type File struct {
	*os.File
	// named is set if the system would not remove the file while it is open.
	named bool
}

// Create makes a file in folder, or in the system's folder for such files if that is "".
func Create(folder string) (*File, error) {
	file, err := os.CreateTemp(folder, "athenaload-*")
	if err != nil {
		return nil, Explain(err)
	}
	// Without a name it goes away however the process ends.
	return &File{File: file, named: os.Remove(file.Name()) != nil}, nil
}

// Close closes and removes the file.
func (f *File) Close() error {
	err := f.File.Close()
	if f.named {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return err
}

// Explain adds the remedy to a failed write of a temporary file.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("writing a temporary file: %w; name a folder with more room in --temp-dir", err)
}
