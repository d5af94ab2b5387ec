package iceberg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// freeFiles deletes the data, delete and statistics files that only the snapshots use which a table has lost.
// No commit can bring one back, since each must follow the latest version. It finds
// them by the expired manifests, so it can be repeated until those are deleted.
func (s *icebergSite) freeFiles(ctx context.Context, before, after *metadata.Table) error {
	kept, err := s.manifestsOfAll(ctx, after.Snapshots, false)
	if err != nil {
		return err
	}
	expired := slices.DeleteFunc(slices.Clone(before.Snapshots), func(s metadata.Snapshot) bool { return isAnchor(s) || after.Snapshot(s.ID) != nil })
	unused, err := s.manifestsOfAll(ctx, expired, true)
	if err != nil {
		return err
	}
	maps.DeleteFunc(unused, func(url string, _ iceberg.ManifestFile) bool { return kept[url] != nil })

	// Writers may spell the location in several ways, so a file stays if any URL that is in use ends with its key.
	keysByName := map[string][]string{}
	add := func(url string) {
		if key, ok := s.keyWithin(url, after.Location); ok && !slices.Contains(keysByName[path.Base(key)], key) {
			keysByName[path.Base(key)] = append(keysByName[path.Base(key)], key)
		}
	}
	spare := func(url string) {
		if keys, ok := keysByName[path.Base(url)]; ok {
			keysByName[path.Base(url)] = slices.DeleteFunc(keys, func(key string) bool { return strings.HasSuffix(path.Clean(url), "/"+key) })
		}
	}
	for _, url := range before.StatisticsFiles() {
		add(url)
	}
	if err := s.eachURL(ctx, unused, true, add); err != nil || len(keysByName) == 0 {
		return err
	}
	for _, url := range after.StatisticsFiles() {
		spare(url)
	}
	if err := s.eachURL(ctx, kept, false, spare); err != nil {
		return err
	}
	return s.remove(ctx, slices.Concat(slices.Collect(maps.Values(keysByName))...))
}

// keyWithin returns the key of a file that lies within the table's location, and is no record of athenaload's.
func (s *icebergSite) keyWithin(url, tableLocation string) (string, bool) {
	key, ok := strings.CutPrefix(plainURL(url), s.url(""))
	if !ok && s.isLocation(tableLocation) {
		key, ok = strings.CutPrefix(plainURL(url), strings.TrimSuffix(plainURL(tableLocation), "/")+"/")
	}
	return key, ok && path.Clean("/"+key) == "/"+key && key != "" && !strings.HasPrefix(key, "_")
}

// manifestsOfAll returns the snapshots' manifests by URL. With mayBeGone it passes over what cannot be found.
func (s *icebergSite) manifestsOfAll(ctx context.Context, snapshots []metadata.Snapshot, mayBeGone bool) (map[string]iceberg.ManifestFile, error) {
	all := map[string]iceberg.ManifestFile{}
	var mu sync.Mutex
	return all, site.Each(s.Workers, snapshots, func(_ int, snapshot metadata.Snapshot) error {
		var manifests []iceberg.ManifestFile
		err := fmt.Errorf("the manifest list of snapshot %d: %w", snapshot.ID, store.ErrNotFound)
		if snapshot.ManifestList != "" {
			manifests, err = s.readManifestList(ctx, snapshot.ManifestList)
		}
		if mayBeGone && errors.Is(err, store.ErrNotFound) {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		for _, manifest := range manifests {
			all[plainURL(manifest.FilePath())] = manifest
		}
		return err
	})
}

// concurrentReads is how many manifests are held at once.
const concurrentReads = 4

// eachURL visits the manifests' live files, one at a time.
func (s *icebergSite) eachURL(ctx context.Context, manifests map[string]iceberg.ManifestFile, mayBeGone bool, visit func(url string)) error {
	var mu sync.Mutex
	return site.Each(min(s.Workers, concurrentReads), slices.Collect(maps.Values(manifests)), func(_ int, manifest iceberg.ManifestFile) error {
		err := s.eachEntry(ctx, []iceberg.ManifestFile{manifest}, func(entry iceberg.ManifestEntry) error {
			mu.Lock()
			defer mu.Unlock()
			visit(entry.DataFile().FilePath())
			return nil
		})
		if mayBeGone && errors.Is(err, store.ErrNotFound) {
			return nil
		}
		return err
	})
}

// hasGap reports whether a snapshot lies behind a gap in the ancestry, which it does if two have lost their parents.
func hasGap(table *metadata.Table) bool {
	numbers, roots := numbersOf(table), 0
	for _, s := range table.Snapshots {
		if s.ParentID != nil {
			if _, ok := numbers[*s.ParentID]; ok {
				continue
			}
		}
		if !isAnchor(s) {
			roots++
		}
	}
	return roots > 1
}

// expiryWarnings says so if snapshots that were to expire are still in the table.
func expiryWarnings(table *metadata.Table, change target.Change) []string {
	held := 0
	for _, s := range table.Snapshots {
		if !isAnchor(s) && time.UnixMilli(s.Timestamp).Before(change.Remove.StatesBefore) && (table.SnapshotID == nil || s.ID != *table.SnapshotID) {
			held++
		}
	}
	if held == 0 {
		return nil
	}
	return []string{fmt.Sprintf("a tag, a branch or the table's retention properties keep %d of the snapshots that were to expire", held)}
}
