package site

import (
	"context"
	"path"
	"strings"

	"github.com/athenaload/athenaload/internal/store"
)

// The keys by which a location shows what kind of table it holds.
const (
	HiveDefinitionKey     = RecordsFolder + "_table.json"
	HiveLogFolder         = RecordsFolder + "_log/"
	HiveHeartbeatFolder   = RecordsFolder + "_loads/"
	IcebergLeaseFolder    = RecordsFolder + "_iceberg/"
	IcebergMetadataFolder = "metadata/"
	deltaLogFolder        = "_delta_log/"
)

// TableFormat names the format of the request's table, or returns "" if there is no table.
// The catalog says so if the table is registered, and otherwise the location does.
func (s *Site) TableFormat(ctx context.Context) (string, error) {
	if s.Registers() {
		table, err := s.Catalog.Table(ctx, s.Request.Database, s.Request.Table)
		if table == nil {
			return "", err
		}
		return string(table.Kind), nil
	}
	if found, err := HoldsIceberg(ctx, s.Objects); found || err != nil {
		return "iceberg", err
	}
	if found, err := holdsAnything(ctx, s.Objects, HiveLogFolder); found || err != nil {
		return "hive", err
	}
	return "", nil
}

// FormatToRecover is TableFormat, but it also knows a table whose first load died before it was there.
func (s *Site) FormatToRecover(ctx context.Context) (string, error) {
	name, err := s.TableFormat(ctx)
	if name != "" || err != nil {
		return name, err
	}
	if found, err := s.HoldsIcebergLease(ctx); found || err != nil {
		return "iceberg", err
	}
	return "", nil
}

// HoldsIcebergLease reports whether an Iceberg load is running at the location, or has died there.
func (s *Site) HoldsIcebergLease(ctx context.Context) (bool, error) {
	return holdsAnything(ctx, s.Objects, IcebergLeaseFolder)
}

// HoldsIceberg reports whether an Iceberg table has its metadata in the store's location.
func HoldsIceberg(ctx context.Context, objects store.Store) (bool, error) {
	// A table without a catalog names its versions v1, v2 and so on, which list after its manifests.
	if found, err := holdsMetadata(ctx, objects, IcebergMetadataFolder+"v"); found || err != nil {
		return found, err
	}
	return holdsMetadata(ctx, objects, IcebergMetadataFolder)
}

func isIcebergMetadata(key string) bool {
	folder, name := path.Split(key)
	return strings.HasSuffix("/"+folder, "/"+IcebergMetadataFolder) && strings.Contains(name, ".metadata.json")
}

func holdsAnything(ctx context.Context, objects store.Store, prefix string) (bool, error) {
	for _, err := range objects.List(ctx, store.ListOptions{Prefix: prefix, AnyOrder: true}) {
		return err == nil, err
	}
	return false, nil
}

// holdsMetadata reads only the first page of a listing, since a folder of that name may be anything, and vast.
func holdsMetadata(ctx context.Context, objects store.Store, prefix string) (bool, error) {
	unread := 1000
	for object, err := range objects.List(ctx, store.ListOptions{Prefix: prefix}) {
		unread--
		if err != nil || isIcebergMetadata(object.Key) || unread == 0 {
			return err == nil && isIcebergMetadata(object.Key), err
		}
	}
	return false, nil
}
