package disk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
)

// inFolder runs create, making the folder if it is missing. Another process may
// prune the folder at any moment while it is empty, so it takes several tries.
func (s *Store) inFolder(folder string, create func() error) error {
	err := create()
	for range 100 {
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
		if err = s.makeFolder(folder); err == nil {
			err = create()
		}
	}
	return err
}

func (s *Store) makeFolder(folder string) error {
	parent := filepath.Dir(folder)
	err := os.Mkdir(folder, 0o777)
	if errors.Is(err, fs.ErrNotExist) && parent != folder {
		if err = s.makeFolder(parent); err == nil {
			err = os.Mkdir(folder, 0o777)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	s.touched(parent)
	if !s.beneathRoot(folder) {
		s.mu.Lock()
		s.made[folder] = true
		s.mu.Unlock()
	}
	return nil
}

// beneathRoot tells a folder in the store from the root and its ancestors.
func (s *Store) beneathRoot(folder string) bool { return len(folder) > len(s.root) }

// prune removes a folder and its parents while they are empty, and returns the
// first that stays. The root and its ancestors go only if this Store made them.
func (s *Store) prune(folder string) string {
	for {
		s.mu.Lock()
		ours := s.beneathRoot(folder) || s.made[folder]
		s.mu.Unlock()
		if !ours {
			return folder
		}
		if err := syscall.Rmdir(folder); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return folder
		}
		folder = filepath.Dir(folder)
	}
}

// refuseLinks keeps a write or delete from following a link out of the store.
func (s *Store) refuseLinks(folder string) error {
	for ; s.beneathRoot(folder); folder = filepath.Dir(folder) {
		if info, err := os.Lstat(folder); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return fault.Mark(store.ErrRefused, fmt.Errorf(
				"%s is a symbolic link, and nothing outside %s is ever changed", folder, s.root))
		}
	}
	return nil
}

// List implements [store.Store]. A symbolic link is listed as a file.
func (s *Store) List(ctx context.Context, options store.ListOptions) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		start := options.Prefix[:strings.LastIndexByte(options.Prefix, '/')+1]
		if start != "" {
			if _, err := s.path(ctx, strings.TrimSuffix(start, "/")); err != nil {
				yield(store.Object{}, err)
				return
			}
		}
		enter := func(folder string) bool {
			return folder != stagingFolder && folder != options.Unwanted && strings.HasPrefix(folder, options.Prefix) &&
				(folder > options.After || strings.HasPrefix(options.After, folder))
		}
		_, err := s.walk(ctx, start, options.AnyOrder, enter, func(key string) (bool, error) {
			if !strings.HasPrefix(key, options.Prefix) || key <= options.After ||
				strings.HasSuffix(key, partialSuffix) || strings.HasPrefix(key, stagingFolder) {
				return true, nil
			}
			info, err := os.Lstat(s.URL(key))
			if missing(err) {
				return true, nil
			}
			return err == nil && yield(describe(key, info), nil), err
		})
		if err != nil {
			yield(store.Object{}, writeError(err))
		}
	}
}

// walk visits the files beneath a folder's key while visit wants more, in byte order unless any will do.
func (s *Store) walk(ctx context.Context, folder string, anyOrder bool, enter func(folder string) bool,
	visit func(key string) (more bool, err error),
) (more bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	for key, err := range s.keysIn(folder, anyOrder) {
		if errors.Is(err, fs.ErrNotExist) || folder != "" && missing(err) {
			break
		}
		if err != nil {
			return false, err
		}
		more = true
		if !strings.HasSuffix(key, "/") {
			more, err = visit(key)
		} else if enter(key) {
			more, err = s.walk(ctx, key, anyOrder, enter, visit)
		}
		if !more || err != nil {
			return false, err
		}
	}
	return true, nil
}

// keysIn yields the keys of a folder's files and folders. To sort them it must first read them all.
func (s *Store) keysIn(folder string, anyOrder bool) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		// The path ends in a separator, so a file that has the folder's name is not opened.
		dir, err := os.Open(s.URL(folder))
		if err != nil {
			yield("", err)
			return
		}
		defer dir.Close()
		batch := -1
		if anyOrder {
			batch = 32
		}
		for {
			entries, err := dir.ReadDir(batch)
			if err != nil && !errors.Is(err, io.EOF) {
				yield("", err)
				return
			}
			keys := make([]string, len(entries))
			for i, entry := range entries {
				keys[i] = folder + entry.Name()
				if entry.IsDir() {
					keys[i] += "/"
				}
			}
			slices.Sort(keys)
			for _, key := range keys {
				if !yield(key, nil) {
					return
				}
			}
			if !anyOrder || err != nil {
				return
			}
		}
	}
}
