package input

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/athenaload/athenaload/internal/fault"
)

// scanLocal finds the files of a file, folder or glob.
func scanLocal(ctx context.Context, arg string) (*scan, error) {
	w := walker{ctx: ctx, visited: map[string]bool{}}
	info, err := os.Stat(arg)
	switch {
	case err == nil:
		err = w.addNamed(arg, info)
	case strings.Contains(arg, "://"):
		return nil, fault.Config("input %q: only files and URLs such as s3://bucket/path/ are read; pipe anything else in", arg)
	case strings.ContainsAny(arg, globCharacters):
		err = w.glob(arg)
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.Config("input %q does not exist", arg)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, fault.Config("input %q: %w", arg, err)
	}
	if len(w.files) == 0 {
		return nil, fault.Config("input %q has no files %s", arg, skippedNote)
	}
	return &w.scan, nil
}

// localPath is a file or folder by each of its names.
type localPath struct {
	// name is as the user would know it, absolute is that from the root, and real has no links.
	name, absolute, real string
	// linked is set if the scan followed a symbolic link to get here.
	linked bool
}

func newLocalPath(name string) (localPath, error) {
	absolute, err := absolutePath(name)
	return localPath{name: name, absolute: absolute, real: followLinks(absolute)}, err
}

// absolutePath is filepath.Abs, but takes ".." as the system does: after a link, it leaves the link's target.
func absolutePath(name string) (string, error) {
	const separator = string(filepath.Separator)
	parts := strings.Split(filepath.ToSlash(name), "/")
	for i, part := range slices.Backward(parts) {
		if part != ".." {
			continue
		}
		folder := strings.Join(parts[:i+1], separator)
		if !filepath.IsAbs(folder) {
			current, err := os.Getwd()
			if err != nil {
				return "", err
			}
			folder = current + separator + folder
		}
		return filepath.Join(followLinks(folder), filepath.Join(parts[i+1:]...)), nil
	}
	return filepath.Abs(name)
}

// followLinks returns path itself if its links lead to no name, as those of a shell's pipes do.
func followLinks(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return path
}

// child returns an entry of the folder p.
func (p localPath) child(entry fs.DirEntry) localPath {
	name := entry.Name()
	child := localPath{filepath.Join(p.name, name), filepath.Join(p.absolute, name), filepath.Join(p.real, name), p.linked}
	if entry.Type()&(fs.ModeSymlink|fs.ModeIrregular) != 0 { // A junction on Windows is irregular.
		child.real, child.linked = followLinks(child.real), true
	}
	return child
}

// below returns what lies at a path inside the folder p.
func (p localPath) below(path string) localPath {
	unfollowed := filepath.Join(p.real, path)
	real := followLinks(unfollowed)
	return localPath{filepath.Join(p.name, path), filepath.Join(p.absolute, path), real, real != unfollowed}
}

type walker struct {
	scan
	ctx     context.Context
	visited map[string]bool // by name, since a glob can match both a folder and its files
}

func (w *walker) addNamed(name string, info fs.FileInfo) error {
	path, err := newLocalPath(name)
	if err != nil {
		return err
	}
	return w.add(path, info, nil)
}

func (w *walker) glob(arg string) error {
	base, pattern := doublestar.SplitPattern(filepath.ToSlash(arg))
	pattern = filepath.ToSlash(filepath.Clean(pattern))
	folder, err := newLocalPath(base)
	if err != nil {
		return err
	}
	matches, err := doublestar.Glob(os.DirFS(folder.absolute), pattern, doublestar.WithFailOnIOErrors(), doublestar.WithNoFollow())
	if err != nil {
		return err
	}
	for _, match := range matches {
		if part, name := hiddenPart(match, pattern); part != "" {
			w.skip(folder.below(part), name)
		} else if err := w.visit(folder.below(match), nil); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) skip(path localPath, hiddenName string) {
	if !isMarker(hiddenName) {
		w.skipped = append(w.skipped, skippedName{path.name, path.real})
	}
}

// visit adds what a folder or glob led to. Pipes and devices count only when named outright.
func (w *walker) visit(path localPath, parents []fs.FileInfo) error {
	if err := w.ctx.Err(); err != nil || w.visited[path.name] {
		return err
	}
	w.visited[path.name] = true
	info, err := os.Stat(path.absolute)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return err
	}
	return w.add(path, info, parents)
}

func (w *walker) add(path localPath, info fs.FileInfo, parents []fs.FileInfo) error {
	if !info.IsDir() {
		source := Source{Name: path.name, Path: path.absolute, Stream: true}
		if info.Mode().IsRegular() && !strings.HasPrefix(path.absolute, "/dev/fd/") && path.absolute != "/dev/stdin" {
			source = Source{Name: path.name, Path: path.absolute, Size: info.Size(), ModTime: info.ModTime().UnixNano()}
		}
		w.files = append(w.files, foundFile{source, path.real, path.linked})
		return nil
	}
	if slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }) {
		return nil // a link back to a folder that is being read
	}
	entries, err := os.ReadDir(path.absolute)
	if err != nil {
		return err
	}
	w.folders = append(w.folders, path.real)
	for _, entry := range entries {
		if hidden(entry.Name()) {
			w.skip(path.child(entry), entry.Name())
		} else if err := w.visit(path.child(entry), append(parents, info)); err != nil {
			return err
		}
	}
	return nil
}
