package input

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/athenaload/athenaload/internal/store/location"
)

const globCharacters = "*?[{"

// Finder turns the inputs that one load names into sources, each of them once.
type Finder struct {
	// S3 is called only if an input is on S3.
	S3 func() (*s3.Client, error)
	// Warnings names what the scans so far have left out.
	Warnings []string

	// reached holds the identity of every source so far, and of every folder that was scanned.
	reached map[string]bool
	// spellings holds those of local files again, by their lower case.
	spellings map[string][]string
	skipped   skippedNames
}

// scan is what one input leads to.
//
// An identity is an object's URL, or a path with every link followed. So two hard links are two
// sources: tools that save space make them of files that only happen to be equal.
type scan struct {
	files []foundFile
	// folders holds the identity of each folder that was read.
	folders []string
	skipped []skippedName
}

type foundFile struct {
	Source
	identity string
	// linked is set if the scan followed a symbolic link to get here.
	linked bool
}

// Find returns the sources that arg names and no earlier call has returned, sorted by name.
// Arg is a file, folder or glob, or an s3:// object, prefix or glob. A name that exists is never taken for a glob.
func (f *Finder) Find(ctx context.Context, arg string) ([]Source, error) {
	var found *scan
	var err error
	if place := location.Parse(arg); place.OnS3() {
		found, err = scanS3(ctx, place, f.S3)
	} else {
		found, err = scanLocal(ctx, arg)
	}
	if err != nil {
		return nil, err
	}
	if f.reached == nil {
		f.reached, f.spellings = map[string]bool{}, map[string][]string{}
	}
	sources := f.takeNew(found.files)
	for _, folder := range found.folders {
		f.reach(folder)
	}
	for _, name := range found.skipped {
		if !f.reached[name.identity] {
			f.skipped.add(name)
		}
	}
	f.Warnings = f.skipped.warnings()
	return sources, nil
}

// takeNew returns the files that have not been reached before. A file's own name goes before
// a link to it, so that a link such as "latest" does not change the order of the records.
func (f *Finder) takeNew(files []foundFile) []Source {
	var sources []Source
	for _, linked := range []bool{false, true} {
		for _, file := range files {
			if file.linked == linked && f.isNew(file) {
				f.reach(file.identity)
				sources = append(sources, file.Source)
			}
		}
	}
	slices.SortFunc(sources, func(a, b Source) int {
		return strings.Compare(filepath.ToSlash(a.Name), filepath.ToSlash(b.Name))
	})
	return sources
}

func (f *Finder) reach(identity string) {
	f.reached[identity] = true
	f.skipped.remove(identity)
}

// isNew reports whether no input has reached the file, and remembers how it is spelled.
func (f *Finder) isNew(file foundFile) bool {
	if f.reached[file.identity] {
		return false
	}
	if file.onS3() {
		return true
	}
	lower := strings.ToLower(file.identity)
	if slices.ContainsFunc(f.spellings[lower], func(other string) bool { return oneEntry(other, file.identity) }) {
		return false
	}
	f.spellings[lower] = append(f.spellings[lower], file.identity)
	return true
}

// oneEntry reports whether two paths that differ only in case name one entry of one folder,
// as they do on a disk that ignores case.
func oneEntry(a, b string) bool {
	if !sameFile(a, b) || !sameFile(filepath.Dir(a), filepath.Dir(b)) {
		return false
	}
	// A folder that cannot be listed gives no entries, and so no sign of two hard links.
	entries, _ := os.ReadDir(filepath.Dir(a))
	entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool {
		return entry.Name() != filepath.Base(a) && entry.Name() != filepath.Base(b)
	})
	return len(entries) < 2
}

func sameFile(a, b string) bool {
	return location.Location{Path: a}.Is(location.Location{Path: b})
}
