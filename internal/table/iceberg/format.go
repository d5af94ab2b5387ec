// Package iceberg stages files for Iceberg tables and commits them as snapshots.
//
// A load writes its files in place, under names that hold its id, where no
// reader finds them until a snapshot lists them. It then writes a new metadata
// file, a proposal, and swaps the table's pointer from the version that it read
// to that file. The swap alone commits, and it fails if the table has moved on.
//
// The load's lease says which stage it has reached. Files are deleted only when
// no swap of theirs has succeeded and none can any more; see settle.
package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/open"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
)

// The folders beneath a table's location.
const (
	dataFolder     = "data/"
	metadataFolder = "metadata/"
	ownFolder      = "_athenaload/"
	leaseFolder    = ownFolder + "_iceberg/"
)

const defaultLeaseTerm = 15 * time.Second

// Format is the Iceberg table format. Its zero value is ready for use.
type Format struct {
	// LeaseTerm is how long a load may be silent before it counts as dead.
	LeaseTerm time.Duration
	// faults lets a test stand between the format and a local folder.
	faults interface{ wrap(store.Store) store.Store }
	job    jobScope
}

// Name returns "iceberg".
func (Format) Name() string { return "iceberg" }

// site is a table's location and catalog, as one load or recovery uses them.
type site struct {
	request  target.Request
	objects  store.Store
	registry registry
	term     time.Duration
	logger   *slog.Logger
	job      jobScope

	mu sync.Mutex
	// elsewhere holds, by root, the stores of files that other writers put outside the location.
	elsewhere map[string]store.Store
}

func (f Format) connect(request target.Request) (*site, error) {
	uploads := request
	uploads.Memory -= keyMemory(request) + ledgerMemory(request)
	objects, err := open.Table(uploads)
	if err != nil {
		return nil, err
	}
	if f.faults != nil {
		objects = f.faults.wrap(objects)
	}
	s := &site{
		request: request, objects: objects, elsewhere: map[string]store.Store{}, job: f.job,
		term:   cmp.Or(f.LeaseTerm, defaultLeaseTerm),
		logger: cmp.Or(request.Logger, slog.New(slog.DiscardHandler)),
	}
	if request.Register == target.RegisterNone {
		s.registry = folderRegistry{s}
	} else {
		s.registry = newGlueRegistry(s)
	}
	return s, nil
}

// keyMemory and ledgerMemory are the parts of Request.Memory that uploads do not get.
func keyMemory(request target.Request) int64 {
	if request.Mode == target.Upsert {
		return request.Memory / 2
	}
	return 0
}

func ledgerMemory(request target.Request) int64 { return request.Memory / 16 }

func (s *site) name() string { return s.request.Database + "." + s.request.Table }

func (s *site) remote() bool { return strings.HasPrefix(s.request.Location, "s3://") }

// url returns a key as metadata refers to it.
func (s *site) url(key string) string { return filepath.ToSlash(s.objects.URL(key)) }

// location returns the table's location as metadata holds it.
func (s *site) location() string { return strings.TrimSuffix(s.url(""), "/") }

// plainURL undoes the other ways in which writers spell a URL.
func plainURL(url string) string {
	scheme, rest, _ := strings.Cut(url, ":")
	switch scheme {
	case "s3a", "s3n":
		return "s3:" + rest
	case "file":
		return strings.TrimPrefix(rest, "//")
	}
	return url
}

func (s *site) isLocation(url string) bool {
	url = strings.TrimRight(plainURL(url), "/")
	if url == s.location() || s.remote() {
		return url == s.location()
	}
	theirs, err := filepath.EvalSymlinks(url)
	ours, _ := filepath.EvalSymlinks(s.location())
	return err == nil && theirs == ours
}

// find returns the store and key of a file that metadata refers to, for reading.
func (s *site) find(url string) (store.Store, string, error) {
	url = plainURL(url)
	if key, ok := strings.CutPrefix(url, s.url("")); ok {
		return s.objects, key, nil
	}
	root := filepath.VolumeName(url) + "/"
	if s.remote() {
		bucket, _, _ := strings.Cut(strings.TrimPrefix(url, "s3://"), "/")
		root = "s3://" + bucket + "/"
	}
	key, ok := strings.CutPrefix(url, root)
	if !ok {
		return nil, "", fmt.Errorf("table %s refers to %q, which is in another kind of storage than the table", s.name(), url)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.elsewhere[root] == nil {
		objects, err := open.At(s.request, root)
		if err != nil {
			return nil, "", err
		}
		s.elsewhere[root] = objects
	}
	return s.elsewhere[root], key, nil
}

func (s *site) read(ctx context.Context, url string) ([]byte, error) {
	objects, key, err := s.find(url)
	if err != nil {
		return nil, err
	}
	data, _, err := objects.Get(ctx, key)
	return data, err
}

// version is the table at one moment. Its table is nil if there was none.
type version struct {
	pointer
	table *metadata.Table
}

func (s *site) current(ctx context.Context) (version, error) {
	at, err := s.registry.current(ctx)
	if err != nil || at.File == "" {
		return version{}, err
	}
	table, _, err := s.readMetadata(ctx, at.File)
	return version{at, table}, err
}

func (s *site) readMetadata(ctx context.Context, url string) (*metadata.Table, []byte, error) {
	data, err := s.read(ctx, url)
	if err != nil {
		return nil, nil, fmt.Errorf("read the metadata of table %s: %w", s.name(), err)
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

func (s *site) unwritable(reason error) error {
	return fault.Config("cannot load into table %s: %w", s.name(), reason)
}

func (s *site) conflict(reason error) error {
	return fault.Mark(fault.ErrConflict, fmt.Errorf("table %s changed during the load, and now %w; nothing was loaded, so run the load again", s.name(), reason))
}

// commitGrace is how long a write that decides something goes on after an interruption.
const commitGrace = 10 * time.Second

// outlive returns a context that ends only a while after its parent.
func outlive(parent context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		select {
		case <-ctx.Done():
		case <-time.After(grace):
			cancel()
		}
	})
	return ctx, func() { stop(); cancel() }
}
