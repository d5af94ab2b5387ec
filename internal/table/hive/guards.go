package hive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/target"
)

func (s *site) removesData() bool {
	return s.request.Mode == target.Overwrite || s.request.Mode == target.OverwritePartitions
}

// checkSurroundings applies the guards that do not depend on the table's state.
// It reports whether the database is still to be created.
func (s *site) checkSurroundings(ctx context.Context) (needsDatabase bool, err error) {
	location := s.request.Location
	if s.removesData() {
		if isRoot(location) {
			return false, fault.Config("--if-exists %s refuses %s, which is a root: give the table a folder of its own with --location", s.request.Mode, location)
		}
		for _, protected := range s.request.Protected {
			if holds(location, protected) {
				return false, fault.Config("--if-exists %s would delete %s, which is an input or the rejects of this load: move it out of %s",
					s.request.Mode, protected, location)
			}
		}
	}
	results := s.request.Connection.QueryResults
	if s.registers() {
		err := s.catalog.CheckDatabase(ctx, s.request.Database)
		needsDatabase = s.request.CreateDatabase && errors.Is(err, athena.ErrNotFound)
		if err != nil && !needsDatabase {
			return false, err
		}
		if s.request.Register == target.RegisterAthena {
			if results, err = s.catalog.ResultLocation(ctx); err != nil {
				return false, err
			}
		}
	}
	if s.remote && results != "" && holds(location, results) && (s.removesData() || s.request.Register == target.RegisterAthena) {
		return false, fault.Config("Athena's query results go to %s, inside the table's location %s, where queries would read them and an overwrite delete them: change --query-results or --location",
			results, location)
	}
	return needsDatabase, nil
}

func isRoot(location string) bool {
	if rest, remote := strings.CutPrefix(location, "s3://"); remote {
		return strings.Count(rest, "/") < 2
	}
	folder := filepath.Clean(store.RealLocation(location))
	return filepath.Dir(folder) == folder
}

// holds reports whether a path is the location or lies beneath it, by its own
// name or by where its links lead.
func holds(location, inner string) bool {
	folder := store.RealLocation(location)
	if strings.HasPrefix(inner, location) || strings.HasPrefix(store.RealLocation(inner), folder) {
		return true
	}
	if strings.HasPrefix(inner, "s3://") || strings.HasPrefix(location, "s3://") {
		return false
	}
	// A folder has other names on a disk that ignores case, or where it is mounted twice.
	parent := store.RealLocation(filepath.Dir(inner))
	around := slices.Concat([]string{parent}, foldersAround(parent), foldersAround(store.RealLocation(inner)))
	return slices.ContainsFunc(around, func(outer string) bool { return sameFile(outer, folder) })
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// judge says whether the load may go ahead on the table as it stands.
func (s *site) judge(ctx context.Context, v *view) (target.Skip, error) {
	if done, err := s.alreadyLoaded(ctx); err != nil {
		return "", err
	} else if done {
		return target.AlreadyLoaded, nil
	}
	mode, location := s.request.Mode, s.request.Location
	if mode == target.Ignore && v.exists() {
		return target.Ignored, nil
	}
	if mode == target.Error && v.exists() {
		what := location + " is not empty"
		if v.table != nil {
			what = fmt.Sprintf("table %s exists", s.name())
			if v.table.Unwritable != "" {
				return "", fault.Mark(fault.ErrExists, fmt.Errorf("%s, and %s", what, v.table.Unwritable))
			}
		} else if err := s.refuseIceberg(ctx); err != nil {
			return "", err
		}
		return "", fault.Mark(fault.ErrExists, fmt.Errorf("%s: choose --if-exists overwrite, append or ignore", what))
	}
	if v.table != nil && v.table.Unwritable != "" {
		return "", fault.Config("table %s cannot be written as a Hive table: %s", s.name(), v.table.Unwritable)
	}
	if v.table != nil && v.table.Location != location {
		if mode != target.Overwrite {
			return "", fault.Config("table %s is at %s, not %s: give that as --location", s.name(), v.table.Location, location)
		}
		if !s.request.Force {
			return "", fault.Config("table %s is at %s, not %s: give that as --location, or add --force to move the table and leave its old objects behind",
				s.name(), v.table.Location, location)
		}
	}
	if !v.exists() {
		return "", nil
	}
	if err := s.refuseOtherTable(ctx, v); err != nil {
		return "", err
	}
	if mode.Extends() && v.definition == nil && !s.request.Force {
		effect := "write beside them"
		if s.removesData() {
			effect = "replace those in the loaded partitions"
		}
		return "", fault.Config("%s holds files but no table's definition, so their columns are unknown: choose another --location, or add --force to %s", location, effect)
	}
	return "", nil
}

// refuseOtherTable looks for another table at the location itself.
func (s *site) refuseOtherTable(ctx context.Context, v *view) error {
	if v.table == nil && (!s.remote || !s.request.Force) {
		if err := s.refuseIceberg(ctx); err != nil {
			return err
		}
	}
	if v.stored == nil || s.isOurs(v.stored) || v.table != nil && !s.removesData() {
		return nil
	}
	if s.registers() {
		other, err := s.catalog.Table(ctx, v.stored.Database, v.stored.Table)
		if err != nil || other == nil || other.Location != s.request.Location {
			return err
		}
	}
	return fault.Config("%s holds another table, %s.%s: give that --database and --table, or another --location",
		s.request.Location, v.stored.Database, v.stored.Table)
}

func (s *site) refuseIceberg(ctx context.Context) error {
	for object, err := range s.objects.List(ctx, store.ListOptions{Prefix: "metadata/"}) {
		if err != nil {
			return err
		}
		if isIcebergMetadata(object.Key) {
			return fault.Config("%s holds an Iceberg table: use --table-format iceberg, or another --location", s.request.Location)
		}
	}
	return nil
}

func isIcebergMetadata(key string) bool {
	folder, name := splitKey(key)
	return strings.HasSuffix("/"+folder, "/metadata/") && strings.Contains(name, ".metadata.json")
}

// checkRemoval applies the guards on the objects that a load would replace or delete.
func (s *site) checkRemoval(ctx context.Context, v *view, objects []store.Object) error {
	var unknown []store.Object
	for _, object := range objects {
		key := object.Key
		if strings.Contains(key, "/"+ownFolder) || strings.Contains("/"+key, "/_delta_log/") && !s.request.Force ||
			isIcebergMetadata(key) && !strings.HasPrefix(key, "metadata/") {
			return fault.Config("--if-exists %s refuses %s, which holds another table: it would delete %q", s.request.Mode, s.request.Location, s.objects.URL(key))
		}
		if !isDataKey(key) {
			return fault.Config("%q has a name that cannot be removed safely: remove or rename it first", s.objects.URL(key))
		}
		if !isTableFile(key) {
			unknown = append(unknown, object)
		}
	}
	// A stored definition vouches for no other file: it may be a copy, and people keep things in folders.
	if v.table != nil && v.table.Location == s.request.Location || s.request.Force {
		return nil
	}
	return each(s.workers, unknown, func(object *store.Object) error {
		if columnar, err := s.isColumnar(ctx, *object); columnar || err != nil {
			return err
		}
		return fault.Config("--if-exists %s would delete %q, which is not Parquet or ORC: check --location, move the file, or add --force to delete it",
			s.request.Mode, s.objects.URL(object.Key))
	})
}

// isTableFile knows data files, and what Hadoop's writers leave beside them, by name.
func isTableFile(key string) bool {
	name := strings.ToLower(path.Base(key))
	return slices.Contains([]string{".parquet", ".orc", ".crc"}, path.Ext(name)) ||
		slices.Contains([]string{"_success", "_metadata", "_common_metadata", ".ds_store"}, name)
}

// isColumnar reads a file's first bytes, since Athena's own files have no extension.
func (s *site) isColumnar(ctx context.Context, object store.Object) (bool, error) {
	const smallestFile = 16
	if object.Size < smallestFile || path.Ext(object.Key) != "" {
		return false, nil
	}
	reader, err := s.objects.Open(ctx, object.Key)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil // a link to a folder, or to nothing
	}
	if err != nil {
		return false, err
	}
	var magic [4]byte
	if _, err = reader.ReadAt(magic[:], 0); errors.Is(err, io.EOF) {
		err = nil
	}
	return string(magic[:]) == "PAR1" || string(magic[:3]) == "ORC", errors.Join(err, reader.Close())
}
