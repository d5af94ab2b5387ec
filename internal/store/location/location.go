// Package location takes apart the places that a load names: s3:// URLs and local paths.
package location

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Location is an object or a folder, on S3 or on a local disk.
type Location struct {
	// Bucket is "" for a local path.
	Bucket string
	// Path is the key within the bucket, or the local path.
	Path string
}

// Parse takes an s3:// URL apart, also one spelled s3a:// or s3n:// as Hadoop
// does. Any other text, a URL without a bucket included, is a local path.
func Parse(text string) Location {
	scheme, rest, _ := strings.Cut(text, "://")
	bucket, key, _ := strings.Cut(rest, "/")
	if bucket == "" || scheme != "s3" && scheme != "s3a" && scheme != "s3n" {
		return Location{Path: text}
	}
	return Location{Bucket: bucket, Path: key}
}

// OnS3 reports whether the location is in a bucket.
func (l Location) OnS3() bool { return l.Bucket != "" }

// String returns the s3:// URL or the local path.
func (l Location) String() string {
	if l.OnS3() {
		return "s3://" + l.Bucket + "/" + l.Path
	}
	return l.Path
}

func (l Location) separator() string {
	if l.OnS3() {
		return "/"
	}
	return string(filepath.Separator)
}

// Folder returns the location with one final separator, so that sales is no prefix of sales_2023.
func (l Location) Folder() Location {
	if l.Path != "" {
		l.Path = strings.TrimRight(l.Path, l.separator()) + l.separator()
	}
	return l
}

// Split returns the folder that holds the location, and its name there.
func (l Location) Split() (folder Location, name string) {
	cut := strings.LastIndex(l.Path, l.separator()) + 1
	return Location{l.Bucket, l.Path[:cut]}, l.Path[cut:]
}

// Real returns the location as a folder, with its links followed as far as it exists.
func (l Location) Real() Location {
	if l.OnS3() {
		return l.Folder()
	}
	path := filepath.Clean(l.Path)
	if real, err := filepath.EvalSymlinks(path); err == nil {
		path = real
	} else if parent := filepath.Dir(path); parent != path {
		path = Location{Path: parent}.Real().Path + filepath.Base(path)
	}
	return Location{Path: path}.Folder()
}

// IsRoot reports whether the location is a whole bucket or file system.
func (l Location) IsRoot() bool { return len(l.Real().Around()) == 0 }

// Around returns the folders that hold the location, the nearest first.
func (l Location) Around() []Location {
	var folders []Location
	for {
		l.Path = strings.TrimSuffix(l.Path, l.separator())
		if l.Path == "" || !l.OnS3() && l.Path == filepath.VolumeName(l.Path) {
			return folders
		}
		l, _ = l.Split()
		folders = append(folders, l)
	}
}

// Is reports whether two locations are the same place, however they are spelled.
// A local one has other names through links, on a disk that ignores case, and where it is mounted twice.
func (l Location) Is(other Location) bool {
	if l.Real() == other.Real() {
		return true
	}
	return !l.OnS3() && !other.OnS3() && sameFile(l.Path, other.Path)
}

// Holds reports whether inner is the folder l or lies beneath it, by its own name or by where its links lead.
func (l Location) Holds(inner Location) bool {
	if l.Bucket != inner.Bucket {
		return false
	}
	if strings.HasPrefix(inner.Folder().Path, l.Folder().Path) {
		return true
	}
	if l.OnS3() {
		return false
	}
	parent := Location{Path: filepath.Dir(inner.Path)}.Real()
	return slices.ContainsFunc(slices.Concat([]Location{inner, parent}, parent.Around(), inner.Real().Around()), l.Is)
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
