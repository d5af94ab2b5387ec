package disk

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
)

// A staged file is stagingFolder/_<id>-<escaped key>.staged, so that its name
// alone describes the upload, and no reader takes it for data. A name that is
// too long is cut into folders with nameBreak.
const (
	stagingFolder = "_athenaload/_staged/"
	stagedSuffix  = ".staged"
	nameBreak     = "@/_"
	namePiece     = 200
	idLength      = 16
)

func (s *Store) stagedPath(upload store.Upload) string {
	name := url.QueryEscape(upload.ID) + "-" + url.QueryEscape(upload.Key)
	var pieces []string
	for ; len(name) > namePiece; name = name[namePiece:] {
		pieces = append(pieces, name[:namePiece])
	}
	return s.URL(stagingFolder + "_" + strings.Join(append(pieces, name), nameBreak) + stagedSuffix)
}

func parseStaged(key string) (upload store.Upload, ok bool) {
	name, staged := strings.CutSuffix(strings.TrimPrefix(key, stagingFolder+"_"), stagedSuffix)
	id, escaped, cut := strings.Cut(strings.ReplaceAll(name, nameBreak, ""), "-")
	target, err := url.QueryUnescape(escaped)
	return store.Upload{Key: target, ID: id}, staged && cut && err == nil
}

type stageWriter struct {
	*hiddenFile
	upload store.Upload
}

// Stage implements [store.Store].
func (s *Store) Stage(ctx context.Context, key string, started func(store.Upload)) (store.StageWriter, error) {
	if _, err := s.path(ctx, key); err != nil {
		return nil, err
	}
	upload := store.Upload{Key: key, ID: strings.Clone(rand.Text()[:idLength])}
	hidden, err := s.createHidden(ctx, s.stagedPath(upload))
	if err != nil {
		return nil, err
	}
	if started != nil {
		started(upload)
	}
	return stageWriter{hidden, upload}, nil
}

func (w stageWriter) Finish() (store.Staged, error) {
	info, err := w.end(!syncsTogether)
	if err != nil {
		return store.Staged{}, err
	}
	if syncsTogether {
		w.store.touched(w.file.Name())
	}
	w.store.touched(filepath.Dir(w.file.Name()))
	return store.Staged{Upload: w.upload, Size: info.Size(), Mark: version(info)}, nil
}

// Complete implements [store.Store].
func (s *Store) Complete(ctx context.Context, staged store.Staged, condition store.Condition) error {
	path, err := s.path(ctx, staged.Key)
	if err != nil {
		return err
	}
	folder, hidden := filepath.Dir(path), s.stagedPath(staged.Upload)
	if err := s.refuseLinks(folder); err != nil {
		return err
	}
	err = s.inFolder(folder, func() error {
		info, err := os.Lstat(hidden)
		switch {
		case missing(err):
			return fmt.Errorf("the staged file for %s: %w", path, store.ErrUploadGone)
		case err != nil:
			return err
		case version(info) != staged.Mark:
			return fault.Mark(store.ErrRefused, fmt.Errorf("%s has changed since it was staged", hidden))
		}
		return moveWhen(ctx, hidden, path, condition)
	})
	if err != nil {
		s.prune(folder)
		return writeError(err)
	}
	s.touched(folder)
	s.prune(filepath.Dir(hidden))
	return nil
}

// Owns implements [store.Store].
func (s *Store) Owns(ctx context.Context, staged store.Staged) (bool, error) {
	object, err := s.Stat(ctx, staged.Key)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil && object.Version == staged.Mark, err
}

// Abort implements [store.Store].
func (s *Store) Abort(ctx context.Context, upload store.Upload) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.remove(s.stagedPath(upload))
}

// IsOpen implements [store.Store].
func (s *Store) IsOpen(ctx context.Context, upload store.Upload) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	_, err := os.Lstat(s.stagedPath(upload))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, writeError(err)
}

// Uploads implements [store.Store].
func (s *Store) Uploads(ctx context.Context, prefix string) iter.Seq2[store.Upload, error] {
	return func(yield func(store.Upload, error) bool) {
		_, err := s.walk(ctx, stagingFolder, false, func(string) bool { return true }, func(key string) (bool, error) {
			upload, ok := parseStaged(key)
			return !ok || !strings.HasPrefix(upload.Key, prefix) || yield(upload, nil), nil
		})
		if err != nil {
			yield(store.Upload{}, writeError(err))
		}
	}
}
