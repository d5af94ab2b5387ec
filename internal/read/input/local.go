package input

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/athenaload/athenaload/internal/fault"
)

// scanLocal finds the files of a file, folder or glob.
func (f *Finder) scanLocal(ctx context.Context, arg string) error {
	w := walker{ctx: ctx, finder: f}
	info, err := os.Stat(arg)
	switch {
	case err == nil:
		err = w.addNamed(arg, info)
	case strings.Contains(arg, "://"):
		return fault.Config("input %q: only files and URLs such as s3://bucket/path/ are read; pipe anything else in", arg)
	case strings.ContainsAny(arg, globCharacters):
		err = w.glob(arg)
	case errors.Is(err, fs.ErrNotExist):
		return fault.Config("input %q does not exist", arg)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return fault.Config("input %q: %w", arg, err)
	}
	if f.files == 0 && !f.options.AllowEmpty {
		return fault.Config("input %q has no files %s", arg, skippedNote)
	}
	return nil
}

// localPath is a file or folder by each of its names.
type localPath struct {
	// name is as the user would know it, absolute is that from the root, and real has no links.
	name, absolute, real string
	// linked is set if the scan followed a symbolic link to get here.
	linked bool
	// depth counts the parts of name below the input.
	depth int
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
		return spelledAsStored(real)
	}
	return path
}

// spelledAsStored gives each part of a path the case that its folder lists, which differs only on a disk that ignores case.
func spelledAsStored(path string) string {
	folder, name := filepath.Dir(path), filepath.Base(path)
	if folder == path {
		return path
	}
	folder = spelledAsStored(folder)
	other := strings.ToUpper(name)
	if other == name {
		other = strings.ToLower(name)
	}
	if _, err := os.Lstat(filepath.Join(folder, other)); err != nil || other == name {
		return filepath.Join(folder, name)
	}
	stored, listed := name, false
	// A folder that cannot be listed leaves the name as it was given.
	_ = eachEntry(folder, func(entry fs.DirEntry) error {
		listed = listed || entry.Name() == name
		if strings.EqualFold(entry.Name(), name) {
			stored = entry.Name()
		}
		return nil
	})
	if listed {
		stored = name
	}
	return filepath.Join(folder, stored)
}

// eachEntry visits a folder's entries in no order, holding few at a time.
func eachEntry(path string, visit func(fs.DirEntry) error) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	for {
		entries, err := folder.ReadDir(1024)
		if errors.Is(err, io.EOF) {
			return nil
		}
		for i := 0; err == nil && i < len(entries); i++ {
			err = visit(entries[i])
		}
		if err != nil {
			return err
		}
	}
}

// child returns an entry of the folder p.
func (p localPath) child(entry fs.DirEntry) localPath {
	name := entry.Name()
	child := localPath{filepath.Join(p.name, name), filepath.Join(p.absolute, name), filepath.Join(p.real, name), p.linked, p.depth + 1}
	if entry.Type()&(fs.ModeSymlink|fs.ModeIrregular) != 0 { // A junction on Windows is irregular.
		child.real, child.linked = followLinks(child.real), true
	}
	return child
}

// below returns what lies at a path inside the folder p.
func (p localPath) below(path string) localPath {
	unfollowed := filepath.Join(p.real, path)
	real := followLinks(unfollowed)
	depth := p.depth
	if path != "." {
		depth += strings.Count(path, "/") + 1
	}
	return localPath{filepath.Join(p.name, path), filepath.Join(p.absolute, path), real, real != unfollowed, depth}
}

type walker struct {
	ctx    context.Context
	finder *Finder
}

func (w *walker) addNamed(name string, info fs.FileInfo) error {
	path, err := newLocalPath(name)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return w.addFolder(path, info, nil)
	}
	w.addFile(path, info, byName)
	return nil
}

func (w *walker) excludes(path localPath) bool {
	return path.depth > 0 && w.finder.excludes(path.depth, path.name, path.absolute)
}

func (w *walker) skip(path localPath, hiddenName string) {
	if !isMarker(hiddenName) && !w.excludes(path) {
		w.finder.addSkipped(path.real, path.name)
	}
}

// visit adds what a folder or glob led to. Pipes and devices count only when named outright.
func (w *walker) visit(path localPath, parents []fs.FileInfo) error {
	if err := cmp.Or(w.ctx.Err(), w.finder.failed); err != nil || w.excludes(path) {
		return err
	}
	info, err := os.Stat(path.absolute)
	switch {
	case errors.Is(err, fs.ErrNotExist) && isGone(path.absolute):
		return nil // A writer has renamed it since the folder was read.
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ELOOP), errors.Is(err, syscall.ENOTDIR):
		w.finder.addBrokenLink(path.absolute, path.name)
	case err != nil:
		return err
	case info.IsDir():
		if err := w.addFolder(path, info, parents); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	case !info.Mode().IsRegular():
	case path.linked:
		w.addFile(path, info, byLink)
	default:
		w.addFile(path, info, byScan)
	}
	return nil
}

// isGone tells a name that no longer exists from a link that leads nowhere.
func isGone(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func (w *walker) addFile(path localPath, info fs.FileInfo, how byte) {
	source := Source{Name: path.name, Path: path.absolute, Real: path.real, Depth: path.depth, Stream: true}
	if info.Mode().IsRegular() && !strings.HasPrefix(path.absolute, "/dev/fd/") && path.absolute != "/dev/stdin" {
		source.Stream, source.Size, source.ModTime = false, info.Size(), info.ModTime().UnixNano()
		source.Identity = identityOf(info)
	}
	w.finder.addFile(source, how)
}

func (w *walker) addFolder(path localPath, info fs.FileInfo, parents []fs.FileInfo) error {
	if slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }) {
		return nil // a link back to a folder that is being read
	}
	w.finder.addFolder(path.real)
	parents = append(parents, info)
	return eachEntry(path.absolute, func(entry fs.DirEntry) error {
		if hidden(entry.Name()) {
			w.skip(path.child(entry), entry.Name())
			return nil
		}
		return w.visit(path.child(entry), parents)
	})
}
