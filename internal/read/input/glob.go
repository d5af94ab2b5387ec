package input

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/bmatcuk/doublestar/v4"
)

// globber is the folder that a glob starts in. The library holds every entry of a folder, and every
// match. So it is shown only folders and links, and files are matched here as their folder is read.
type globber struct {
	fs.FS
	walker  *walker
	base    localPath
	pattern string
	// read holds the entries that were shown of each folder so far.
	read map[string][]fs.DirEntry
	// visited holds the matches that the library found, since a visit covers all that lies below one.
	visited map[string]bool
}

func (w *walker) glob(arg string) error {
	base, pattern := doublestar.SplitPattern(filepath.ToSlash(arg))
	folder, err := newLocalPath(base)
	if err != nil {
		return err
	}
	if _, err := os.Stat(folder.absolute); err != nil {
		return err
	}
	g := &globber{
		FS: os.DirFS(folder.absolute), walker: w, base: folder, pattern: filepath.ToSlash(filepath.Clean(pattern)),
		read: map[string][]fs.DirEntry{}, visited: map[string]bool{},
	}
	matches, err := doublestar.Glob(g, g.pattern, doublestar.WithFailOnIOErrors(), doublestar.WithNoFollow())
	for i := 0; err == nil && i < len(matches); i++ {
		if !g.isCovered(matches[i]) && !g.skips(matches[i]) {
			g.visited[matches[i]] = true
			err = w.visit(folder.below(matches[i]), nil)
		}
	}
	return err
}

// isCovered reports whether the visit of a folder above a match has reached it.
func (g *globber) isCovered(match string) bool {
	for ; !g.visited[match]; match = path.Dir(match) {
		if match == "." || hidden(path.Base(match)) {
			return false
		}
	}
	return true
}

// skips notes the hidden part of a match, if it has one.
func (g *globber) skips(match string) bool {
	part, name := hiddenPart(match, g.pattern)
	if part != "" && !isMarker(name) {
		g.walker.skip(g.base.below(part), name)
	}
	return part != ""
}

// Stat implements fs.StatFS. Without it the library would open what it looks at, and wait at a named pipe.
func (g *globber) Stat(name string) (fs.FileInfo, error) { return fs.Stat(g.FS, name) }

// ReadDir implements fs.ReadDirFS.
func (g *globber) ReadDir(name string) ([]fs.DirEntry, error) {
	shown, done := g.read[name]
	if done {
		return shown, nil
	}
	folder := g.base.below(name)
	err := eachEntry(folder.absolute, func(entry fs.DirEntry) error {
		if !entry.Type().IsRegular() {
			shown = append(shown, entry)
		} else if match := path.Join(name, entry.Name()); doublestar.MatchUnvalidated(g.pattern, match) && !g.skips(match) {
			return g.walker.visit(folder.child(entry), nil)
		}
		return g.walker.ctx.Err()
	})
	g.read[name] = shown
	return shown, err
}
