// Package iceberg stages files for Iceberg tables and commits them as snapshots.
//
// A load writes its files in place, under names that hold its run (a generated id), where no
// reader finds them until a snapshot lists them. It then writes a new metadata
// file, a proposal, and swaps the table's pointer from the version that it read
// to that file. The swap alone commits, and it fails if the table has moved on.
//
// The load's lease says how far it has come. Files are deleted only when
// no swap of theirs has succeeded and none can any more; see verdict.
package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/internal/store/open"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/writers"
)

// The folders beneath a table's location.
const (
	dataFolder     = "data/"
	metadataFolder = site.IcebergMetadataFolder
	leaseFolder    = site.IcebergLeaseFolder
)

const (
	defaultLeaseTerm = 15 * time.Second
	// commitGrace is how long a write that decides something goes on after an interruption.
	commitGrace = 10 * time.Second
)

// Format is the Iceberg table format. Its zero value is ready for use.
type Format struct {
	// LeaseTerm is how long a load may be silent before it counts as dead.
	LeaseTerm time.Duration
	// retention lets a test see snapshots expire after a few loads.
	retention retention
	// wrapStore lets a test stand between the format and a local folder.
	wrapStore func(store.Store) store.Store
}

// Name returns "iceberg".
func (Format) Name() string { return "iceberg" }

// Traits implements [target.Format].
func (Format) Traits() target.Traits {
	return target.Traits{
		HiddenPartitions: true, FieldIDs: true, Precision: time.Microsecond, Compression: writers.Zstd, Promotes: true, RemovesRows: true,
		KeepsStates: true,
	}
}

// icebergSite is a site with the pointer to its table's metadata.
type icebergSite struct {
	*site.Site
	registry  registry
	term      time.Duration
	retention retention
	// salvaging gives up the parts of the journal that are damaged.
	salvaging bool
	// jobRun, if set, begins the id of every run, so that a job can find its own.
	jobRun string

	mu sync.Mutex
	// elsewhere holds, by root, the stores of files that other writers put outside the location.
	elsewhere map[location.Location]store.Store
}

func (f Format) connect(request target.Request) (*icebergSite, error) {
	forUploads := request
	forUploads.Memory -= ledgerMemory(request)
	objects, err := open.At(forUploads, request.Location)
	if err != nil {
		return nil, err
	}
	if f.wrapStore != nil {
		objects = f.wrapStore(objects)
	}
	s := &icebergSite{Site: site.New(request, objects), term: cmp.Or(f.LeaseTerm, defaultLeaseTerm), elsewhere: map[location.Location]store.Store{}}
	s.retention = cmp.Or(f.retention, defaultRetention)
	if s.Registers() {
		s.registry = newGlueRegistry(s)
	} else {
		s.registry = folderRegistry{s}
	}
	return s, nil
}

// ledgerMemory is the part of Request.Memory that uploads do not get.
func ledgerMemory(request target.Request) int64 { return request.Memory / 16 }

// version is the table at one moment. Its table is nil if there was none.
type version struct {
	pointer
	table *metadata.Table
}

func (s *icebergSite) current(ctx context.Context) (version, error) {
	at, err := s.registry.current(ctx)
	if err != nil || at.File == "" {
		return version{}, err
	}
	table, _, err := s.readMetadata(ctx, at.File)
	return version{at, table}, err
}

func (s *icebergSite) readMetadata(ctx context.Context, url string) (*metadata.Table, []byte, error) {
	data, err := s.read(ctx, url)
	if err != nil {
		return nil, nil, fmt.Errorf("read the metadata of table %s: %w", s.Name(), err)
	}
	table, err := metadata.Parse(data)
	if _, ok := errors.AsType[metadata.VersionError](err); ok {
		return nil, nil, s.unwritable(err)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s is not valid Iceberg metadata: %w", url, err)
	}
	return table, data, nil
}

func (s *icebergSite) unwritable(reason error) error {
	return fault.Config("cannot load into table %s: %w", s.Name(), reason)
}

func (s *icebergSite) conflict(reason error) error {
	return fault.Mark(fault.ErrConflict, fmt.Errorf("table %s changed during the load, and now %w; nothing was loaded, so run the load again", s.Name(), reason))
}
