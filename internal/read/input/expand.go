package input

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/bmatcuk/doublestar/v4"

	"github.com/athenaload/athenaload/internal/fault"
)

const (
	globCharacters = "*?[{"
	skippedNote    = "(names that start with . or _ are skipped)"
)

// Expand returns the sources that arg names, sorted: a file, folder or glob, or an
// s3:// object, prefix or glob. A name that exists is never taken for a glob.
func Expand(ctx context.Context, arg string, client func() (*s3.Client, error)) ([]Source, error) {
	if strings.HasPrefix(arg, s3Scheme) {
		return expandS3(ctx, arg, client)
	}
	w := walker{ctx: ctx, seen: map[string]bool{}}
	info, err := os.Stat(arg)
	switch {
	case err == nil:
		err = w.add(arg, info, nil)
	case strings.Contains(arg, "://"):
		return nil, fault.Config("input %q: only files and s3:// URLs are read; pipe anything else in", arg)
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
	if len(w.sources) == 0 {
		return nil, fault.Config("input %q has no files %s", arg, skippedNote)
	}
	slices.SortFunc(w.sources, func(a, b Source) int {
		return strings.Compare(filepath.ToSlash(a.Name), filepath.ToSlash(b.Name))
	})
	return w.sources, nil
}

type walker struct {
	ctx     context.Context
	sources []Source
	seen    map[string]bool // a glob can match both a folder and its files
}

func (w *walker) glob(arg string) error {
	base, pattern := doublestar.SplitPattern(filepath.ToSlash(filepath.Clean(arg)))
	matches, err := doublestar.Glob(os.DirFS(base), pattern, doublestar.WithFailOnIOErrors(), doublestar.WithNoFollow())
	if err != nil {
		return err
	}
	for _, match := range matches {
		if hiddenPath(match, pattern) {
			continue
		}
		if err := w.visit(filepath.Join(base, match), nil); err != nil {
			return err
		}
	}
	return nil
}

// visit adds what a folder or glob led to. Pipes and devices count only when named outright.
func (w *walker) visit(name string, parents []fs.FileInfo) error {
	if err := w.ctx.Err(); err != nil || w.seen[name] {
		return err
	}
	w.seen[name] = true
	info, err := os.Stat(name)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return err
	}
	return w.add(name, info, parents)
}

func (w *walker) add(name string, info fs.FileInfo, parents []fs.FileInfo) error {
	if !info.IsDir() {
		path, err := filepath.Abs(name)
		source := Source{Name: name, Path: path, Stream: true}
		if info.Mode().IsRegular() && !strings.HasPrefix(path, "/dev/fd/") && path != "/dev/stdin" {
			source = Source{Name: name, Path: path, Size: info.Size(), ModTime: info.ModTime().UnixNano()}
		}
		w.sources = append(w.sources, source)
		return err
	}
	if slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }) {
		return nil // a link back to a folder that is being read
	}
	entries, err := os.ReadDir(name)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !hidden(entry.Name()) {
			if err := w.visit(filepath.Join(name, entry.Name()), append(parents, info)); err != nil {
				return err
			}
		}
	}
	return nil
}

// hidden reports whether a name is a marker or a work file. A partition such as _day=1 is data.
func hidden(name string) bool {
	return strings.HasPrefix(name, ".") && name != "." ||
		strings.HasPrefix(name, "_") && !strings.Contains(name, "=") ||
		strings.HasSuffix(name, "_$folder$")
}

// hiddenPath reports whether path has a hidden part that pattern does not spell out.
func hiddenPath(path, pattern string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if hidden(name) && !slices.ContainsFunc(strings.Split(pattern, "/"), func(part string) bool {
			return hidden(part) && doublestar.MatchUnvalidated(part, name)
		}) {
			return true
		}
	}
	return false
}
