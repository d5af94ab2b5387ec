package hive

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/open"
)

// checkNeighbours refuses a load that would remove the data of a table in or
// around its location. It warns of a table around it that would only gain files.
func (s *site) checkNeighbours(ctx context.Context, v *view) (warnings []string, err error) {
	var outer string
	if s.registers() && s.removesData() {
		neighbours, err := s.catalog.Neighbours(ctx, s.request.Database, s.request.Table, s.request.Location)
		if err != nil {
			return nil, err
		}
		for _, neighbour := range neighbours {
			table := fmt.Sprintf("%s.%s at %s", s.request.Database, neighbour.Name, neighbour.Location)
			if neighbour.Inside {
				return nil, fault.Config("--if-exists %s refuses %s, which holds another table, %s: choose another --location",
					s.request.Mode, s.request.Location, table)
			}
			outer = table
		}
	}
	if v.table != nil || v.stored != nil && s.isOurs(v.stored) {
		return nil, nil // the location is this table's already
	}
	deletes := s.removesData() && v.occupied
	for _, folder := range foldersAround(store.RealLocation(s.request.Location)) {
		if outer != "" {
			break
		}
		// The caller may well have no access above the location.
		if outer, err = s.tableAt(ctx, folder, deletes); err != nil && !errors.Is(err, store.ErrRefused) {
			return nil, err
		}
	}
	switch {
	case outer == "":
		return nil, nil
	case deletes && !s.request.Force:
		return nil, fault.Config("%s lies inside the table %s, whose files --if-exists %s would delete: choose another --location (to replace "+
			"partitions, the table's own with --if-exists overwrite-partitions), or add --force", s.request.Location, outer, s.request.Mode)
	}
	return []string{fmt.Sprintf("--location lies inside the table %s, whose queries may read this table's files too", outer)}, nil
}

// tableAt describes the table whose records a folder holds, or returns "".
// With anyFormat it also looks for those of Iceberg and Delta.
func (s *site) tableAt(ctx context.Context, folder string, anyFormat bool) (string, error) {
	objects, err := open.At(s.request, folder)
	if err != nil {
		return "", err
	}
	stored, err := ReadStored(ctx, objects)
	switch {
	case stored != nil:
		return fmt.Sprintf("%s.%s at %s", stored.Database, stored.Table, folder), nil
	case errors.Is(err, errDamaged) || errors.Is(err, fault.ErrConfig):
		return "at " + folder, nil
	case err != nil || !anyFormat:
		return "", err
	}
	for _, records := range []string{"metadata/", "_delta_log/"} {
		unread := 1000 // a folder of that name may be anything, and vast
		for object, err := range objects.List(ctx, store.ListOptions{Prefix: records}) {
			if err != nil {
				return "", err
			}
			if folder, _ := splitKey(object.Key); folder == records && (records != "metadata/" || isIcebergMetadata(object.Key)) {
				return "at " + objects.URL(""), nil
			}
			if unread--; unread == 0 {
				break
			}
		}
	}
	return "", nil
}

// foldersAround returns the folders that hold a location, the nearest first.
func foldersAround(location string) []string {
	separator, root := string(filepath.Separator), len(filepath.VolumeName(location))
	if strings.HasPrefix(location, "s3://") {
		separator, root = "/", len("s3://")
	}
	var folders []string
	for {
		end := strings.LastIndex(strings.TrimSuffix(location, separator), separator)
		if end < root {
			return folders
		}
		location = location[:end+1]
		folders = append(folders, location)
	}
}
