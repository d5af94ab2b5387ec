package iceberg

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/internal/store/open"
)

// url returns a key as metadata refers to it.
func (s *icebergSite) url(key string) string { return filepath.ToSlash(s.Objects.URL(key)) }

// locationURL returns the table's location as metadata holds it.
func (s *icebergSite) locationURL() string { return strings.TrimSuffix(s.url(""), "/") }

// parseURL takes apart a URL from metadata, where some writers spell a local path with file:.
func parseURL(url string) location.Location {
	if path, ok := strings.CutPrefix(url, "file:"); ok {
		url = strings.TrimPrefix(path, "//")
	}
	return location.Parse(url)
}

// plainURL gives one spelling to a file's URL, whoever wrote it.
func plainURL(url string) string { return filepath.ToSlash(parseURL(url).String()) }

func (s *icebergSite) isLocation(url string) bool { return url != "" && s.Location.Is(parseURL(url)) }

// storeOf returns the store and key of a file that metadata refers to, for reading.
func (s *icebergSite) storeOf(url string) (store.Store, string, error) {
	url = plainURL(url)
	if key, ok := strings.CutPrefix(url, s.url("")); ok {
		return s.Objects, key, nil
	}
	root := location.Location{Bucket: location.Parse(url).Bucket}
	if !root.OnS3() {
		root.Path = filepath.VolumeName(url) + "/"
	}
	key, ok := strings.CutPrefix(url, root.String())
	if !ok || root.OnS3() != s.Remote() {
		return nil, "", fmt.Errorf("table %s refers to %q, which is in another kind of storage than the table", s.Name(), url)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.elsewhere[root] == nil {
		objects, err := open.At(s.Request, root.String())
		if err != nil {
			return nil, "", err
		}
		s.elsewhere[root] = objects
	}
	return s.elsewhere[root], key, nil
}

func (s *icebergSite) read(ctx context.Context, url string) ([]byte, error) {
	objects, key, err := s.storeOf(url)
	if err != nil {
		return nil, err
	}
	data, _, err := objects.Get(ctx, key)
	return data, err
}

// runFolder holds a run's data and delete files.
func runFolder(run string) string { return dataFolder + run + "/" }

// verify sees that every file is in the store, whole.
func (s *icebergSite) verify(ctx context.Context, files []stagedFile) error {
	missing, folders := map[string]int64{}, map[string]bool{}
	for _, file := range files {
		missing[file.Key] = file.Stats.Bytes
		folders[runFolder(runPattern.FindString(file.Key))] = true
	}
	for folder := range folders {
		for object, err := range s.Objects.List(ctx, store.ListOptions{Prefix: folder}) {
			if err != nil {
				return err
			}
			if missing[object.Key] == object.Size {
				delete(missing, object.Key)
			}
		}
	}
	for key := range missing {
		return fault.Mark(store.ErrNotFound, fmt.Errorf("the staged file %s has been removed or changed; nothing was loaded", s.url(key)))
	}
	return nil
}

// keysOf lists a run's files. Only one that began to commit has any in the metadata folder.
func (s *icebergSite) keysOf(ctx context.Context, run string, withMetadata bool) (keys []string, _ error) {
	prefixes := []string{runFolder(run)}
	if withMetadata {
		prefixes = append(prefixes, metadataFolder)
	}
	for _, prefix := range prefixes {
		for object, err := range s.Objects.List(ctx, store.ListOptions{Prefix: prefix}) {
			if err != nil {
				return nil, err
			}
			if strings.Contains(object.Key, run) {
				keys = append(keys, object.Key)
			}
		}
	}
	return keys, nil
}

func (s *icebergSite) abortUploads(ctx context.Context, prefix string) (aborted int, _ error) {
	for upload, err := range s.Objects.Uploads(ctx, prefix) {
		if err == nil {
			err = s.Objects.Abort(ctx, upload)
		}
		if err != nil {
			return aborted, err
		}
		aborted++
	}
	return aborted, nil
}

// removeRun removes everything of a run that can no longer land, and counts its data files.
func (s *icebergSite) removeRun(ctx context.Context, run string, withMetadata bool) (int, error) {
	removed, abortErr := s.abortUploads(ctx, runFolder(run))
	keys, err := s.keysOf(ctx, run, withMetadata)
	if err == nil {
		err = s.remove(ctx, keys)
	}
	for _, key := range keys {
		if strings.HasPrefix(key, dataFolder) {
			removed++
		}
	}
	return removed, errors.Join(abortErr, err)
}

func (s *icebergSite) remove(ctx context.Context, keys []string) error {
	objects := make([]store.Object, len(keys))
	for i, key := range keys {
		objects[i].Key = key
	}
	return s.Objects.Delete(ctx, objects...)
}
