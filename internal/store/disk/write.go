package disk

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/athenaload/athenaload/internal/store"
)

const (
	// partialSuffix ends the name of a file that Put or Create is still writing.
	partialSuffix = ".athenaload-partial"
	// writeBackBytes is how much a file gathers before the disk is told to start on it.
	writeBackBytes = 2 << 20
	// earlySyncBytes is how much the store's files gather before one of them is synced in the background.
	earlySyncBytes = 8 << 20
	// smallTailBytes is the least that is sent when a file ends. Less is cheaper sent with others.
	smallTailBytes = 128 << 10
)

var buffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 32<<10) }}

// hiddenFile is a new file that either takes its place or is removed.
type hiddenFile struct {
	ctx    context.Context
	store  *Store
	file   *os.File
	buffer *bufio.Writer // nil once the file has ended
	// written and sent count the bytes given to the file, and on their way to the disk.
	written, sent int64
	// earlySyncs keeps a sync's failure for end, since the kernel reports it only once.
	earlySyncs errgroup.Group
}

func (s *Store) createHidden(ctx context.Context, path string) (*hiddenFile, error) {
	h := &hiddenFile{ctx: ctx, store: s}
	err := s.inFolder(filepath.Dir(path), func() (err error) {
		h.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		return err
	})
	if err != nil {
		s.prune(filepath.Dir(path))
		return nil, writeError(err)
	}
	h.buffer = buffers.Get().(*bufio.Writer)
	h.buffer.Reset(h.file)
	return h, nil
}

func (h *hiddenFile) Write(data []byte) (int, error) {
	if h.buffer == nil {
		return 0, fs.ErrClosed
	}
	if err := h.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := h.buffer.Write(data)
	h.written += int64(n)
	// Whole blocks only: a page under write-back can hold up the next write to it.
	if whole := (h.written - int64(h.buffer.Buffered())) &^ (writeBackBytes - 1); whole > h.sent {
		startWriteBack(h.file, h.sent, whole-h.sent)
		h.sent = whole
	}
	if h.store.sinceSync.Add(int64(n)) >= earlySyncBytes {
		h.syncEarly()
	}
	return n, err
}

// syncEarly has the disk empty its own cache while the load goes on, which leaves little for the commit to wait for.
func (h *hiddenFile) syncEarly() {
	s := h.store
	if !s.syncingEarly.CompareAndSwap(false, true) {
		return
	}
	s.sinceSync.Store(0)
	h.earlySyncs.Go(func() error {
		defer s.syncingEarly.Store(false)
		return h.file.Sync()
	})
}

// end flushes and closes the file, and removes it if that fails.
func (h *hiddenFile) end(durable bool) (info fs.FileInfo, err error) {
	if h.buffer == nil {
		return nil, fs.ErrClosed
	}
	err = h.ctx.Err()
	if err == nil {
		err = h.buffer.Flush()
	}
	if err == nil && durable {
		err = h.file.Sync()
	} else if err == nil && h.written-h.sent >= smallTailBytes {
		startWriteBack(h.file, h.sent, h.written-h.sent)
	}
	if err == nil {
		info, err = h.file.Stat()
	}
	if err = errors.Join(err, h.close()); err != nil {
		return nil, errors.Join(err, h.store.remove(h.file.Name()))
	}
	return info, nil
}

func (h *hiddenFile) close() error {
	h.buffer.Reset(nil)
	buffers.Put(h.buffer)
	h.buffer = nil
	return errors.Join(h.earlySyncs.Wait(), h.file.Close())
}

// Discard implements [store.Writer] and [store.StageWriter].
func (h *hiddenFile) Discard() error {
	if h.buffer == nil {
		return nil
	}
	_ = h.close() // the content no longer matters
	return h.store.remove(h.file.Name())
}

// remove deletes a hidden file, and the folders that were there only for it.
func (s *Store) remove(path string) error {
	if err := os.Remove(path); err != nil && !missing(err) {
		return writeError(err)
	}
	s.prune(filepath.Dir(path))
	return nil
}

// RemovePartial removes, beneath a folder's key, what processes that died
// within a Put left half written: the files that none has added to for that long.
func (s *Store) RemovePartial(ctx context.Context, folder string, idle time.Duration) error {
	_, err := s.walk(ctx, folder, false, func(string) bool { return true }, func(key string) (bool, error) {
		if !strings.HasSuffix(key, partialSuffix) {
			return true, nil
		}
		if info, err := os.Lstat(s.URL(key)); err == nil && time.Since(info.ModTime()) >= idle {
			return true, s.remove(s.URL(key))
		}
		return true, nil
	})
	return err
}

type writer struct {
	*hiddenFile
	path string
}

// Create implements [store.Store].
func (s *Store) Create(ctx context.Context, key string) (store.Writer, error) {
	w, err := s.create(ctx, key)
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (s *Store) create(ctx context.Context, key string) (writer, error) {
	path, err := s.path(ctx, key)
	if err != nil {
		return writer{}, err
	}
	folder := filepath.Dir(path)
	if err := s.refuseLinks(folder); err != nil {
		return writer{}, err
	}
	hidden, err := s.createHidden(ctx, filepath.Join(folder, "_"+rand.Text()+partialSuffix))
	return writer{hidden, path}, err
}

func (w writer) Publish() error {
	_, err := w.publish(store.PutOptions{})
	return err
}

func (w writer) publish(options store.PutOptions) (string, error) {
	if _, err := w.end(!options.Volatile); err != nil {
		return "", err
	}
	hidden := w.file.Name()
	// The kernel's own stamp is too coarse to tell quick writes to a reused inode
	// apart. A file system that refuses a finer one still has the coarse one.
	_ = os.Chtimes(hidden, time.Time{}, time.Now())
	info, err := os.Lstat(hidden)
	if err == nil {
		err = moveWhen(w.ctx, hidden, w.path, options.Condition)
	}
	if err != nil {
		return "", errors.Join(writeError(err), w.store.remove(hidden))
	}
	if !options.Volatile {
		err = w.store.syncAncestry(filepath.Dir(w.path))
	}
	return version(info), err
}

// Put implements [store.Store].
func (s *Store) Put(ctx context.Context, key string, data []byte, options store.PutOptions) (string, error) {
	w, err := s.create(ctx, key)
	if err != nil {
		return "", err
	}
	if _, err := w.Write(data); err != nil {
		return "", errors.Join(err, w.Discard())
	}
	return w.publish(options)
}
