package hive

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/hive/projection"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/writers"
)

// listing is the files that queries of a table read, and how they read them.
type listing struct {
	// files holds them by key, and folders the partitions by folder. An unpartitioned table has one, without values.
	files   map[string]liveFile
	folders map[string]*liveFolder
	// unread holds the keys of the files that are not hidden, but lie in no partition.
	unread []string
}

type liveFile struct {
	store.Object
	folder *liveFolder
}

type liveFolder struct {
	place
	format     writers.Format
	byPosition bool
	// layout is nil unless the partition is registered.
	layout *catalog.Layout
	// unprojected marks a registered partition that only engines which ignore projection read.
	unprojected bool
}

// list finds the files of a table that has a definition. It refuses one whose rows a rewrite would miss or misread.
func (s *tableSite) list(ctx context.Context, v *view) (*listing, error) {
	l := &listing{files: map[string]liveFile{}, folders: map[string]*liveFolder{}}
	keys := v.definition.PartitionKeys
	usual := liveFolder{format: v.definition.Format, byPosition: v.definition.Format == writers.ORC}
	// Without a catalog, each folder that is named as a partition is one.
	isImplied := func([]string) bool { return v.table == nil }
	if v.table != nil {
		usual.byPosition = v.table.MatchesByPosition(nil)
	}
	switch {
	case len(keys) == 0:
		l.folders[""] = &usual
	case v.table != nil:
		if err := s.addRegistered(ctx, v, l); err != nil {
			return nil, err
		}
		if !projection.Enabled(v.table.Properties) {
			break
		}
		var err error
		isImplied, err = projection.Finder(projection.Request{Location: s.Request.Location, Keys: keys, Current: v.table.Properties, Now: time.Now()})
		if err != nil {
			return nil, s.cannotRewrite("%w", err)
		}
		for _, folder := range l.folders {
			if folder.Folder != usualFolder(keys, folder.Values) {
				return nil, s.cannotRewrite("partition %q is at %s, where partition projection does not look: move it, or do without projection", folder.Values, folder.layout.Location)
			}
			folder.unprojected = !isImplied(folder.Values)
		}
	}
	for object, err := range s.Data(ctx, "", 0) {
		if err != nil {
			return nil, err
		}
		if p, named := placeOf(keys, object.Key); named && l.folders[p.Folder] == nil && isImplied(p.Values) {
			l.folders[p.Folder] = &liveFolder{place: p, format: usual.format, byPosition: usual.byPosition}
		}
		if err := s.addObject(l, object); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (s *tableSite) cannotRewrite(format string, args ...any) error {
	return fault.Config("the files of table %s cannot be rewritten: %w", s.Name(), fmt.Errorf(format, args...))
}

func (s *tableSite) addRegistered(ctx context.Context, v *view, l *listing) error {
	for layout, err := range s.Catalog.AllLayouts(ctx, v.table) {
		if err != nil {
			return err
		}
		folder, inside := s.keyOf(layout.Location)
		if !inside {
			return s.cannotRewrite("partition %q is at %s, and nothing outside %s is changed: move the partition beneath the table",
				layout.Values, layout.Location, s.Request.Location)
		}
		if other := l.folders[folder]; other != nil {
			return s.overlapping(other.Values, layout.Values)
		}
		byPosition := v.table.MatchesByPosition(&layout)
		if err := checkRewritable(layout, byPosition, *v.definition); err != nil {
			return s.cannotRewrite("in partition %q, %w: convert its files to the table's format and types, and register it again", layout.Values, err)
		}
		l.folders[folder] = &liveFolder{place: place{Values: layout.Values, Folder: folder}, format: layout.Format, byPosition: byPosition, layout: &layout}
	}
	return nil
}

func (s *tableSite) overlapping(a, b []string) error {
	return s.cannotRewrite("partitions %q and %q share files: give each a folder of its own", a, b)
}

// checkRewritable checks that the table's columns give the values of a partition's files that its own do.
func checkRewritable(layout catalog.Layout, byPosition bool, definition target.Definition) error {
	if layout.Format == "" {
		return errors.New("the format is neither Parquet nor ORC")
	}
	if len(layout.Values) != len(definition.PartitionKeys) {
		return errors.New("the values do not match the table's partition keys")
	}
	columns := definition.HiveColumns()
	if err := checkKinds("", layout.Columns, columns); err != nil || !byPosition {
		return err
	}
	// A racing append may have given the partition more columns.
	for i, own := range layout.Columns[:min(len(layout.Columns), len(columns))] {
		if own.Name != columns[i].Name {
			return fmt.Errorf("%s stands where the table has %s, and the files are read by position", own.Name, columns[i].Name)
		}
	}
	return nil
}

func (s *tableSite) addObject(l *listing, object store.Object) error {
	var reader *liveFolder
	inPartition := false
	for name := range foldersOf(object.Key) {
		folder := l.folders[name]
		inPartition = inPartition || folder != nil
		if folder == nil || !holdsRows(object, name) {
			continue
		}
		if reader != nil {
			return s.overlapping(reader.Values, folder.Values)
		}
		reader = folder
	}
	if reader != nil {
		l.files[object.Key] = liveFile{object, reader}
	}
	if inPartition {
		return s.RefuseInnerTable(object.Key)
	}
	if mayHoldRows(object) {
		l.unread = append(l.unread, object.Key)
	}
	return nil
}

// holdsRows reports whether a query of the partition in that folder reads the object.
func holdsRows(object store.Object, folder string) bool {
	return object.Size > 0 && !isHidden(strings.TrimPrefix(object.Key, folder))
}

// mayHoldRows is holdsRows where the partition is not known. Its own folder may have a hidden name, such as _day=1.
func mayHoldRows(object store.Object) bool {
	folder, _ := splitKey(object.Key)
	if last := strings.LastIndexByte(folder, '='); last >= 0 {
		return holdsRows(object, folder[:last+strings.IndexByte(folder[last:], '/')+1])
	}
	return holdsRows(object, "")
}
