package hive

import (
	"context"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/hive/projection"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// recentEntries is how far back the log is read where a search of the catalog can take its place.
const recentEntries = 32

// removal is the live files that a change replaces or deletes.
type removal struct {
	objects  []store.Object
	warnings []string
}

// planRemoval finds and guards what a change that writes these partitions removes. head is the log's newest entry.
func (t *openTable) planRemoval(ctx context.Context, v *view, head int64, places []place) (removal, error) {
	// wanted holds the keys that are removed by name, and inScope the folders whose every file goes.
	wanted, inScope, folders := map[string]bool{}, map[string]bool{}, map[string]bool{}
	switch t.change.Remove.Scope {
	case target.WholeTable:
		inScope[""] = true
	case target.AddedPartitions:
		for _, p := range places {
			inScope[p.Folder] = true
		}
	case target.Nothing:
	}
	maps.Copy(folders, inScope)
	for _, url := range t.change.Remove.Files {
		key, inside := t.keyOf(url)
		if !inside {
			return removal{}, fault.Config("%q is not a data file beneath %s, so it cannot be removed", url, t.Location)
		}
		folder, _ := splitKey(key)
		wanted[key], folders[folder] = true, true
	}
	listings := make([][]store.Object, len(folders))
	err := site.Each(t.Workers, slices.Collect(maps.Keys(folders)), func(i int, folder string) error {
		for object, err := range t.Data(ctx, folder, 0) {
			if err != nil {
				return err
			}
			if inScope[folder] || wanted[object.Key] {
				listings[i] = append(listings[i], object)
			}
		}
		return nil
	})
	if err != nil {
		return removal{}, err
	}
	// One folder may lie in another.
	objects := slices.Concat(listings...)
	slices.SortFunc(objects, func(a, b store.Object) int { return strings.Compare(a.Key, b.Key) })
	objects = slices.CompactFunc(objects, func(a, b store.Object) bool { return a.Key == b.Key })
	if t.undone != nil {
		return removal{objects: objects}, t.checkUndone(ctx, objects)
	}
	for _, object := range objects {
		if read, listed := t.contents.file(object.Key); !listed || read.Version == object.Version {
			delete(wanted, object.Key)
		}
	}
	if len(wanted) > 0 {
		return removal{}, noLongerLive(t.Objects.URL(slices.Min(slices.Collect(maps.Keys(wanted)))))
	}
	warnings, err := t.checkRemoval(ctx, v, head, objects)
	return removal{objects, warnings}, err
}

// count takes the table's definition before the change, which may be nil.
func (r removal) count(former *target.Definition) target.Replaced {
	counts, folders := target.Replaced{}, map[string]bool{}
	for _, object := range r.objects {
		if !mayHoldRows(object) {
			continue
		}
		counts.Files++
		counts.Bytes += object.Size
		if folder, _ := splitKey(object.Key); folder != "" {
			folders[folder] = true
		}
	}
	if former == nil || len(former.PartitionKeys) > 0 {
		counts.Partitions = len(folders)
	}
	return counts
}

// checkRemoval lets a change remove the files that the table's loads wrote. Any other file
// goes only if no other table is in the location, and if the table reads it or --force is given.
func (t *openTable) checkRemoval(ctx context.Context, v *view, head int64, objects []store.Object) (warnings []string, _ error) {
	for _, object := range objects {
		if err := t.RefuseInnerTable(object.Key); err != nil {
			return nil, err
		}
		if !isDataKey(object.Key) {
			return nil, fault.Config("%q has a name that cannot be removed safely: remove or rename it first", t.Objects.URL(object.Key))
		}
	}
	if len(objects) == 0 || t.Request.Force && !t.Registers() {
		return nil, nil
	}
	registered := v.table != nil && v.table.Location == t.Request.Location
	oldest := int64(1)
	if registered || t.Request.Force {
		oldest = max(1, head-recentEntries+1)
	}
	foreign, err := t.withoutOwnFiles(ctx, v, objects, oldest, head)
	// A table that the catalog no longer has here may live on under another name.
	if err == nil && (len(foreign) > 0 || !registered) {
		warnings, err = t.SearchEveryDatabase(ctx)
	}
	if err != nil || t.Request.Force {
		return warnings, err
	}
	// The rows of a file that is rewritten stay, whoever wrote it.
	named := make(map[string]bool, len(t.change.Remove.Files))
	for _, url := range t.change.Remove.Files {
		named[url] = true
	}
	foreign = slices.DeleteFunc(foreign, func(object store.Object) bool {
		_, listed := t.contents.file(object.Key)
		return listed && named[t.Objects.URL(object.Key)]
	})
	if registered && len(foreign) > 0 {
		if foreign, err = t.withoutRegisteredFiles(ctx, v, foreign); err != nil {
			return nil, err
		}
		// The table's own file may be in a partition that was dropped, or never registered.
		foreign, err = t.withoutOwnFiles(ctx, v, foreign, 1, oldest-1)
	}
	if err != nil || len(foreign) == 0 {
		return warnings, err
	}
	return nil, fault.Config("--if-exists %s would delete %q, which is not a file of table %s (%d such in all): check --location, move those files, or add --force to delete them",
		t.change.Notes.Mode, t.Objects.URL(foreign[0].Key), t.Name(), len(foreign))
}

// withoutOwnFiles returns the objects that no load of the table is found to have written.
// A name with a run proves itself. A plain one, such as sales.parquet, may be anybody's, so
// it is looked for in the log, from the newest entry back: a repeated overwrite reads one.
func (t *openTable) withoutOwnFiles(ctx context.Context, v *view, objects []store.Object, oldest, newest int64) ([]store.Object, error) {
	names := regexp.MustCompile(`^` + regexp.QuoteMeta(tableStem(t.Request.Table)) + `(-` + runPattern + `)?(?:-\d{5})?(?:_\d{5,})?\.(?:parquet|orc)$`)
	var foreign []store.Object
	unproven := map[string]store.Object{}
	for _, object := range objects {
		_, name := splitKey(object.Key)
		switch match := names.FindStringSubmatch(name); {
		case name == ".DS_Store" || name == "_SUCCESS" && object.Size == 0: // neither holds anybody's data
		case match == nil:
			foreign = append(foreign, object)
		case match[1] != "" && t.isOurs(v.stored):
		case t.written[object.Key] != object.Version:
			unproven[object.Key] = object
		}
	}
	var mu sync.Mutex
	logEnded := false
	for batch := int64(1); len(unproven) > 0 && newest >= oldest && !logEnded; batch = min(2*batch, recentEntries) {
		first := max(oldest, newest-batch+1)
		err := t.eachNumber(first, newest, func(number int64) error {
			e, err := t.readEntry(ctx, number)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case errors.Is(err, store.ErrNotFound):
				logEnded = true
			case errors.Is(err, site.ErrDamaged):
			case err != nil:
				return err
			case t.isNamed(e.Database, e.Table):
				for _, file := range e.files {
					if object, found := unproven[file.Key]; found && object.Size == file.Size {
						t.written[file.Key] = object.Version
						delete(unproven, file.Key)
					}
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		newest = first - 1
	}
	for _, key := range slices.Sorted(maps.Keys(unproven)) {
		foreign = append(foreign, unproven[key])
	}
	return foreign, nil
}

// withoutRegisteredFiles drops the objects that queries of the catalog's table read,
// and the markers that Hadoop's writers leave beside those.
func (t *openTable) withoutRegisteredFiles(ctx context.Context, v *view, objects []store.Object) ([]store.Object, error) {
	partitions, err := t.partitions(ctx, v)
	keys, projected := v.table.Definition.PartitionKeys, projection.Enabled(v.table.Properties)
	isRead := map[string]bool{"": len(keys) == 0 || projected && v.table.Properties[locationTemplate] != ""}
	for _, p := range partitions {
		if folder, inside := t.keyOf(p.Location); inside {
			isRead[folder] = true
		}
	}
	return slices.DeleteFunc(objects, func(object store.Object) bool {
		_, name := splitKey(object.Key)
		if hadoopMarker.MatchString(name) {
			return true
		}
		// Athena's and Hive's own files have no extension.
		if !slices.Contains([]string{"", ".parquet", ".orc"}, strings.ToLower(path.Ext(name))) {
			return false
		}
		if p, usual := placeOf(keys, object.Key); projected && usual {
			isRead[p.Folder] = true
		}
		for folder := range foldersOf(object.Key) {
			if isRead[folder] && !isHidden(strings.TrimPrefix(object.Key, folder)) {
				return true
			}
		}
		return false
	}), err
}

var hadoopMarker = regexp.MustCompile(`^(?:_SUCCESS|_metadata|_common_metadata|_(?:started|committed)_\w+|\..*\.crc)$`)
