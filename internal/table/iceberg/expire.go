package iceberg

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/site"
)

// retention is how many of athenaload's own snapshots a commit leaves.
type retention struct {
	// newest always stay.
	newest int
	// removals is how many older changes that took files out stay, each with the snapshot before it.
	removals int
	// batch is how many must be due before any expires, since finding their files takes many reads.
	batch int
}

var defaultRetention = retention{newest: 100, removals: 50, batch: 25}

// expire removes the surplus snapshots from a table that is about to be committed, and reports whether there were any.
// What became of a proposal or a job is then still known from the journal.
func (r retention) expire(table *metadata.Table) bool {
	surplus, kept := map[int64]bool{}, map[int64]bool{}
	own, removals := 0, 0
	for _, s := range newestFirst(table.Snapshots) {
		// The first release promised that its snapshots would stay.
		if !isOurs(s) || s.Summary[modeEntry] == "" {
			continue
		}
		own++
		takesFiles := s.Summary["deleted-data-files"] != "" && s.ParentID != nil
		if takesFiles && own > r.newest {
			removals++
		}
		if takesFiles && removals <= r.removals {
			kept[s.ID], kept[*s.ParentID] = true, true
		}
		surplus[s.ID] = own > r.newest && !kept[s.ID]
	}
	isSurplus := func(s metadata.Snapshot) bool { return surplus[s.ID] }
	return table.Next("").Expire(isSurplus) >= r.batch && table.Expire(isSurplus) > 0
}

func newestFirst(snapshots []metadata.Snapshot) []metadata.Snapshot {
	return slices.SortedStableFunc(slices.Values(snapshots), func(a, b metadata.Snapshot) int { return cmp.Compare(b.SequenceNumber, a.SequenceNumber) })
}

// removeExpired deletes the metadata files, manifest lists and manifests that one version of a table
// names, and a later one that has landed does not. It can be repeated, and deletes data files only if it frees them.
func (s *icebergSite) removeExpired(ctx context.Context, before, after *metadata.Table, frees bool) error {
	if before == nil || after == nil || before.UUID != after.UUID || after.LastSequenceNumber <= before.LastSequenceNumber || !after.MayCollect() {
		return nil
	}
	if frees {
		if err := s.freeFiles(ctx, before, after); err != nil {
			return err
		}
	}
	lists, manifests, err := s.expiredFiles(ctx, before, after)
	if err != nil {
		return err
	}
	var files []string
	for _, manifest := range manifests {
		files = append(files, manifest.FilePath())
	}
	// The lists go last, since a repeat finds the manifests by them.
	if err := s.removeMetadata(ctx, files); err != nil {
		return err
	}
	if after.DropsOldVersions() {
		logged := map[string]bool{}
		for _, entry := range after.MetadataLog {
			logged[path.Base(entry.File)] = true
		}
		for _, entry := range before.MetadataLog {
			if !logged[path.Base(entry.File)] {
				lists = append(lists, entry.File)
			}
		}
	}
	return s.removeMetadata(ctx, lists)
}

// expiredFiles returns the manifest lists of the snapshots that a table has lost, and the manifests that only they use.
func (s *icebergSite) expiredFiles(ctx context.Context, before, after *metadata.Table) (lists []string, _ []iceberg.ManifestFile, _ error) {
	stays := map[string]bool{}
	for _, snapshot := range after.Snapshots {
		stays[snapshot.ManifestList] = true
	}
	expired := slices.DeleteFunc(slices.Clone(before.Snapshots), func(s metadata.Snapshot) bool { return stays[s.ManifestList] || s.ManifestList == "" })
	unused := map[string]iceberg.ManifestFile{}
	var unshared []iceberg.ManifestFile
	var mu sync.Mutex
	err := site.Each(s.Workers, expired, func(_ int, snapshot metadata.Snapshot) error {
		manifests, err := s.readManifestList(ctx, snapshot.ManifestList)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		lists = append(lists, snapshot.ManifestList)
		if isAnchor(snapshot) {
			unshared = append(unshared, manifests...)
			return nil
		}
		for _, manifest := range manifests {
			unused[plainURL(manifest.FilePath())] = manifest
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	for snapshots := range slices.Chunk(newestFirst(after.Snapshots), s.Workers) {
		// No snapshot uses a manifest that was written after it.
		mayBeUsed := func(m iceberg.ManifestFile) bool { return m.SequenceNum() <= snapshots[0].SequenceNumber }
		if !slices.ContainsFunc(slices.Collect(maps.Values(unused)), mayBeUsed) {
			break
		}
		used := make([][]iceberg.ManifestFile, len(snapshots))
		err := site.Each(s.Workers, snapshots, func(i int, snapshot metadata.Snapshot) (err error) {
			if snapshot.ManifestList != "" && !isAnchor(snapshot) {
				used[i], err = s.readManifestList(ctx, snapshot.ManifestList)
			}
			return err
		})
		if errors.Is(err, store.ErrNotFound) {
			// That snapshot has expired meanwhile, and may have handed any of the manifests on.
			return lists, unshared, nil
		}
		if err != nil {
			return nil, nil, err
		}
		for _, manifest := range slices.Concat(used...) {
			delete(unused, plainURL(manifest.FilePath()))
		}
		for _, snapshot := range snapshots {
			for _, url := range snapshot.Manifests {
				delete(unused, plainURL(url))
			}
		}
	}
	return lists, slices.AppendSeq(unshared, maps.Values(unused)), nil
}

// removeMetadata deletes those of the files that are in the table's own metadata folder.
func (s *icebergSite) removeMetadata(ctx context.Context, urls []string) error {
	var keys []string
	for _, url := range urls {
		folder, name := path.Split(plainURL(url))
		if root, ok := strings.CutSuffix(folder, "/"+metadataFolder); ok && name != "" && s.isLocation(root) {
			keys = append(keys, metadataFolder+name)
		}
	}
	return s.remove(ctx, keys)
}
