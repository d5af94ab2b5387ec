// Package disk keeps a store's objects as files in a local folder.
//
// Folders come and go with the files in them, as prefixes do on S3. Conditional
// writes lock the file's folder, so they hold among the processes of one machine.
package disk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
)

// maxNameBytes is the longest name that common file systems take.
const maxNameBytes = 255

// Store is a folder, which need not exist yet.
type Store struct {
	root string // clean and absolute

	mu sync.Mutex
	// made holds the root and its ancestors, where this Store created them.
	made  map[string]bool
	dirty unsynced
	// syncing makes a Sync wait for one that took its files.
	syncing sync.Mutex

	// sinceSync counts the bytes written since the last early sync began, and syncingEarly is set while one runs.
	sinceSync    atomic.Int64
	syncingEarly atomic.Bool
}

var _ store.Store = (*Store)(nil)

// New returns the store at an absolute folder. It touches nothing.
func New(folder string) *Store {
	return &Store{root: filepath.Clean(folder), made: map[string]bool{}}
}

// URL implements [store.Store].
func (s *Store) URL(key string) string {
	const separator = string(filepath.Separator)
	return strings.TrimSuffix(s.root, separator) + separator + filepath.FromSlash(key)
}

// path returns the file that holds a key.
func (s *Store) path(ctx context.Context, key string) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	for name := range strings.SplitSeq(key, "/") {
		if len(name) > maxNameBytes {
			return "", fault.Mark(store.ErrRefused, fmt.Errorf(
				"the name %.60q... has %d bytes, and a local folder takes at most %d", name, len(name), maxNameBytes))
		}
		if name == "." || !filepath.IsLocal(name) || filepath.Base(name) != name || strings.ContainsRune(name, 0) {
			return "", fault.Mark(store.ErrRefused, fmt.Errorf("%q cannot name a file in %s", key, s.root))
		}
	}
	return s.URL(key), nil
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, key string) ([]byte, store.Object, error) {
	file, info, err := s.open(ctx, key)
	if err != nil {
		return nil, store.Object{}, err
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, describe(key, info), errors.Join(err, file.Close())
}

// Read implements [store.Store].
func (s *Store) Read(ctx context.Context, key string) (io.ReadCloser, error) {
	file, _, err := s.open(ctx, key)
	if err != nil {
		return nil, err
	}
	return stream{ctx, file}, nil
}

type stream struct {
	ctx context.Context
	io.ReadCloser
}

func (s stream) Read(p []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.ReadCloser.Read(p)
}

// Open implements [store.Store].
func (s *Store) Open(ctx context.Context, key string) (store.Reader, error) {
	file, info, err := s.open(ctx, key)
	if err != nil {
		return nil, err
	}
	return reader{file, info.Size()}, nil
}

type reader struct {
	*os.File
	size int64
}

func (r reader) Size() int64 { return r.size }

func (s *Store) open(ctx context.Context, key string) (*os.File, fs.FileInfo, error) {
	path, err := s.path(ctx, key)
	if err != nil {
		return nil, nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, readError(err)
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = isFolder(path)
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

// Stat implements [store.Store].
func (s *Store) Stat(ctx context.Context, key string) (store.Object, error) {
	path, err := s.path(ctx, key)
	if err != nil {
		return store.Object{}, err
	}
	info, err := os.Lstat(path)
	if err != nil {
		return store.Object{}, readError(err)
	}
	if info.IsDir() {
		return store.Object{}, isFolder(path)
	}
	return describe(key, info), nil
}

// Delete implements [store.Store].
func (s *Store) Delete(ctx context.Context, objects ...store.Object) error {
	var changed error
	for _, object := range objects {
		path, err := s.path(ctx, object.Key)
		if err != nil {
			return err
		}
		folder := filepath.Dir(path)
		if err := s.refuseLinks(folder); err != nil {
			return err
		}
		err = changeIf(ctx, path, store.Condition{IfVersion: object.Version}, func() error { return os.Remove(path) })
		switch {
		case err == nil:
			s.touched(s.prune(folder))
		case errors.Is(err, store.ErrPrecondition):
			if _, statErr := os.Lstat(path); !missing(statErr) {
				changed = err
			}
		case !missing(err):
			return writeError(err)
		}
	}
	return changed
}

// moveWhen puts a file in place if the condition holds of what is there.
func moveWhen(ctx context.Context, from, to string, condition store.Condition) error {
	if condition.IfAbsent {
		err := renameIfAbsent(from, to)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s: %w", to, store.ErrPrecondition)
		}
		if !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	return changeIf(ctx, to, condition, func() error { return rename(from, to) })
}

// changeIf runs change if the condition holds of the file, with no other
// conditional change in between.
func changeIf(ctx context.Context, path string, condition store.Condition, change func() error) error {
	if condition == (store.Condition{}) {
		return change()
	}
	unlock, err := lock(ctx, filepath.Dir(path))
	if err != nil {
		return err
	}
	defer unlock()
	info, err := os.Lstat(path)
	if err != nil && !missing(err) {
		return err
	}
	exists := err == nil
	if condition.IfAbsent && exists || condition.IfVersion != "" && (!exists || version(info) != condition.IfVersion) {
		return fmt.Errorf("%s: %w", path, store.ErrPrecondition)
	}
	return change()
}

func describe(key string, info fs.FileInfo) store.Object {
	return store.Object{Key: key, Size: info.Size(), Version: version(info), Modified: info.ModTime()}
}

// version identifies a file's content, and survives a rename. Files are only
// ever replaced, never changed in place.
func version(info fs.FileInfo) string {
	return strconv.FormatUint(inode(info), 36) + "-" + strconv.FormatInt(info.Size(), 36) +
		"-" + strconv.FormatInt(info.ModTime().UnixNano(), 36)
}

func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func isFolder(path string) error {
	return fault.Mark(store.ErrNotFound, fmt.Errorf("%s is a folder", path))
}

func readError(err error) error {
	if missing(err) {
		return fault.Mark(store.ErrNotFound, err)
	}
	return writeError(err)
}

// writeError marks the failures that trying again would not mend. A full disk is not one.
func writeError(err error) error {
	for _, permanent := range []error{fs.ErrPermission, fs.ErrExist, syscall.EROFS, syscall.ENOTDIR,
		syscall.EISDIR, syscall.ENAMETOOLONG, syscall.EXDEV, syscall.EINVAL} {
		if errors.Is(err, permanent) {
			return fault.Mark(store.ErrRefused, err)
		}
	}
	return err
}
