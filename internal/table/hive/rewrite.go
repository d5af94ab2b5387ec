package hive

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/target"
)

// A rewrite puts the rows of some of a table's files in new ones. A compaction keeps
// the table's definition, and a reshape brings its own. This file plans what both need.

func (t *openTable) reshapes() bool { return t.change.Conditions.IfExists == target.Reshape }

// compacts reports whether the change brings no rows and no definition of its own.
func (t *openTable) compacts(load stagedLoad) bool {
	return !t.reshapes() && t.undone == nil && len(t.change.Remove.Files) > 0 && len(ownFiles(load.files)) == 0
}

// listForRewrite returns the files that the change is to be checked against, or nil if it is no rewrite.
// A reshape has fitted only those that it saw, so it looks again, and is a conflict if there is another.
func (t *openTable) listForRewrite(ctx context.Context, v *view, load stagedLoad) (*listing, error) {
	if !t.reshapes() && !t.compacts(load) {
		return nil, nil
	}
	if t.contents == nil || v.definition == nil {
		return nil, conflict("there is no table %s to rewrite", t.Name())
	}
	seen, err := t.contents.list(ctx)
	if err != nil || !t.reshapes() {
		return seen, err
	}
	now, err := t.list(ctx, v)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(now.files)) {
		if file, known := seen.files[key]; !known || file.Version != now.files[key].Version {
			return nil, conflict("table %s gained the file %q while it was being rewritten", t.Name(), t.Objects.URL(key))
		}
	}
	return now, nil
}

// checkStaying makes sure that queries will read the files that a rewrite leaves as they do now.
func (t *openTable) checkStaying(l *listing, old target.Definition, e *entry) (warnings []string, _ error) {
	rekeyed := !slices.EqualFunc(old.PartitionKeys, e.Definition.PartitionKeys, sameColumn)
	leaving, written := e.leavingKeys(), map[string]bool{}
	for _, p := range placesOfFiles(e.files) {
		written[p.Folder] = true
	}
	for _, key := range slices.Sorted(maps.Keys(l.files)) {
		folder := l.files[key].folder
		switch {
		case rekeyed && folder.unprojected:
			return nil, t.cannotRewrite("projection hides partition %q, whose rows new partition keys would show: drop the partition, or let the projection cover it", folder.Values)
		case leaving[key]:
		case rekeyed:
			return nil, t.cannotRewrite("%q would be left out of the new partitions", t.Objects.URL(key))
		case folder.format != e.Definition.Format && (folder.layout == nil || written[folder.Folder]):
			return nil, fault.Config("%q is %s and would be read as %s: run `athenaload alter --format %[3]s` first", t.Objects.URL(key), folder.format, e.Definition.Format)
		}
	}
	unread := slices.DeleteFunc(slices.Clone(l.unread), func(key string) bool { return leaving[key] })
	if !t.reshapes() || len(unread) == 0 {
		return nil, nil
	}
	for _, key := range unread {
		for folder := range foldersOf(key) {
			if written[folder] || len(e.Definition.PartitionKeys) == 0 {
				return nil, t.cannotRewrite("%q is in no partition now, and queries would begin to read it as it is: register its partition, or move it out of the table's location", t.Objects.URL(key))
			}
		}
	}
	if checkExtends(old, e.Definition) == nil {
		return nil, nil
	}
	return []string{fmt.Sprintf("files that lie in no partition were left as they are, and may not fit the table if one is registered for them: %q (%d in all)",
		t.Objects.URL(unread[0]), len(unread))}, nil
}

// leavingKeys returns the keys of the live objects that the entry removes or replaces.
func (e *entry) leavingKeys() map[string]bool {
	keys := e.staleKeys()
	for _, file := range e.files {
		if file.Replaces != "" {
			keys[file.Key] = true
		}
	}
	return keys
}

// staying returns the folders that keep a file which they have now.
func (l *listing) staying(e *entry) map[string]bool {
	leaving, folders := e.leavingKeys(), map[string]bool{}
	for key, file := range l.files {
		if !leaving[key] {
			folders[file.folder.Folder] = true
		}
	}
	return folders
}

// outdated returns the registered partitions that lack the entry's columns or format.
// One that keeps files of another format keeps that format.
func (l *listing) outdated(e *entry) []place {
	columns, staying := e.Definition.HiveColumns(), l.staying(e)
	var outdated []place
	for _, name := range slices.Sorted(maps.Keys(l.folders)) {
		folder := l.folders[name]
		p, converts := folder.place, folder.format != e.Definition.Format
		if converts && staying[name] {
			p.Format, converts = folder.format, false
		}
		if folder.layout != nil && (converts || !sameColumns(folder.layout.Columns, columns)) {
			outdated = append(outdated, p)
		}
	}
	return outdated
}

// canSwap reports whether each partition reads the same with its old files as with its new, whatever the others have.
func (l *listing) canSwap(old target.Definition, e *entry) bool {
	if len(e.ownFiles())+len(e.dropped) > 0 || e.Catalog != "" && e.Before == nil ||
		slices.ContainsFunc(target.Differences(old, e.Definition), func(d target.Difference) bool { return d.What != "sort-by" && d.What != "compression" }) ||
		!sameColumns(old.HiveColumns(), e.Definition.HiveColumns()) ||
		slices.ContainsFunc(e.stale, func(object store.Object) bool {
			file, listed := l.files[object.Key]
			return !listed || file.folder.format != e.Definition.Format
		}) {
		return false
	}
	swaps, whole := e.byPartition()
	return whole && len(swaps) > 1
}
