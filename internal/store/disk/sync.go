package disk

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// maxSyncedSingly is the most files and folders that are synced one by one where
// the whole file system could be. That is one call, but waits for other programs' data too.
const maxSyncedSingly = 256

// unsynced is what a power cut could still undo.
type unsynced struct {
	paths map[string]struct{}
	// tooMany replaces paths once the whole file system is to be synced.
	tooMany bool
}

func (s *Store) touched(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.dirty.tooMany:
	case syncsTogether && len(s.dirty.paths) == maxSyncedSingly:
		s.dirty = unsynced{tooMany: true}
	case s.dirty.paths == nil:
		s.dirty.paths = map[string]struct{}{path: {}}
	default:
		s.dirty.paths[path] = struct{}{}
	}
}

// Sync implements [store.Store].
func (s *Store) Sync(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.mu.Lock()
	dirty := s.dirty
	s.dirty = unsynced{}
	s.mu.Unlock()

	if dirty.tooMany {
		if err := syncFileSystem(s.root); !missing(err) {
			return err
		}
	}
	// Syncs that overlap share the file system's journal commits.
	var group errgroup.Group
	group.SetLimit(16)
	for path := range dirty.paths {
		group.Go(func() error { return syncPath(path) })
	}
	return group.Wait()
}

// syncAncestry makes a folder's entries durable, and the folder's own entry
// and its parents' if they may be new.
func (s *Store) syncAncestry(folder string) error {
	if err := syncPath(folder); err != nil {
		return err
	}
	for parent := filepath.Dir(folder); parent != folder; folder, parent = parent, filepath.Dir(parent) {
		s.mu.Lock()
		_, changed := s.dirty.paths[parent]
		changed = changed || s.dirty.tooMany && (s.beneathRoot(folder) || s.made[folder])
		s.mu.Unlock()
		if changed {
			if err := syncPath(parent); err != nil {
				return err
			}
		}
	}
	return nil
}

// syncPath syncs a folder, or on Linux a file. Windows cannot sync a folder.
func syncPath(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	file, err := os.Open(path)
	if missing(err) || errors.Is(err, fs.ErrPermission) {
		return nil // removed since, or a parent that we may write but not read
	}
	if err != nil {
		return err
	}
	err = file.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil // this file system cannot sync a folder
	}
	return errors.Join(err, file.Close())
}
