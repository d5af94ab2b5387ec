package run

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/store/location"
)

// ownFiles tells the files that a load writes from its inputs, quickly enough to be asked about every input.
type ownFiles struct {
	table location.Location
	// tableFolder is nil unless the table's location is a local folder that exists.
	tableFolder os.FileInfo
	// folders remembers whether the local folders that were last asked about lie in the table's.
	folders map[string]bool

	// rejects is the canonical path of the rejects file, or "". rejectsFile is set if that is local, and exists.
	rejects     string
	rejectsFile os.FileInfo
}

func newOwnFiles(s Settings) *ownFiles {
	o := &ownFiles{table: location.Parse(s.Location), folders: map[string]bool{}, rejects: s.Rejects}
	if !o.table.OnS3() {
		o.tableFolder, _ = os.Stat(s.Location)
	}
	if rejects := location.Parse(s.Rejects); s.Rejects != "" && !rejects.OnS3() {
		o.rejects = input.Source{Path: filepath.Clean(rejects.Real().Path)}.Canonical()
		o.rejectsFile, _ = os.Stat(s.Rejects)
	}
	return o
}

// holdsInput reports whether an input, as it was given, lies in the table's location.
func (o *ownFiles) holdsInput(name string) bool {
	place := location.Parse(name)
	if !place.OnS3() {
		place.Path, _ = filepath.Abs(name) // Finding the input reports a failure.
	}
	return o.table.Path != "" && o.table.Holds(place)
}

// inTable reports whether a source lies in the table's location, by its own name or by where its links lead.
func (o *ownFiles) inTable(source input.Source) bool {
	if place := location.Parse(source.Path); place.OnS3() || o.tableFolder == nil {
		return place.OnS3() && o.table.Holds(place)
	}
	return o.holdsFolder(filepath.Dir(source.Path)) || source.Real != source.Path && o.holdsFolder(filepath.Dir(source.Real))
}

func (o *ownFiles) holdsFolder(folder string) bool {
	const mostFolders = 4096
	holds, known := o.folders[folder]
	if known {
		return holds
	}
	info, err := os.Lstat(folder)
	holds = err == nil && os.SameFile(info, o.tableFolder)
	if err == nil && !info.IsDir() {
		holds = o.table.Holds(location.Location{Path: folder})
	}
	if parent := filepath.Dir(folder); !holds && parent != folder {
		holds = o.holdsFolder(parent)
	}
	if len(o.folders) >= mostFolders {
		clear(o.folders)
	}
	o.folders[folder] = holds
	return holds
}

// isRejects reports whether a source is the rejects file, by any name.
func (o *ownFiles) isRejects(source input.Source) bool {
	if source.Canonical() == o.rejects {
		return true
	}
	alike := o.rejectsFile != nil && o.rejectsFile.Size() == source.Size && o.rejectsFile.ModTime().UnixNano() == source.ModTime
	return alike && location.Parse(o.rejects).Is(location.Parse(source.Path))
}

var movedRejects = regexp.MustCompile(`^\.\d{8}T\d{6}\.\d{3}Z`)

// has reports whether this load, or an earlier one with its settings, wrote the source.
func (o *ownFiles) has(source input.Source) bool {
	suffix, likeRejects := strings.CutPrefix(source.Canonical(), o.rejects)
	return o.rejects != "" && likeRejects && movedRejects.MatchString(suffix) || o.isRejects(source) || o.inTable(source)
}
