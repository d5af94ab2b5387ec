// Package site is what both table formats need of the place where a table lives:
// its objects and catalog, its records, its uploads, and the guards on its location.
package site

import (
	"cmp"
	"context"
	"iter"
	"log/slog"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/internal/store/open"
	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/target"
)

// RecordsFolder holds athenaload's own records, beneath a table's location.
const RecordsFolder = "_athenaload/"

// remoteWorkers is how many requests for single objects run at once on S3.
const remoteWorkers = 64

// Site is a table's location and catalog, as one request reaches them.
type Site struct {
	Request  target.Request
	Location location.Location
	// Objects takes conditional writes also with Request.SingleWriter, and then sends none.
	Objects store.Store
	// Catalog is nil for a local folder.
	Catalog *catalog.Catalog
	// Workers is how many requests for single objects should run at once.
	Workers int
	Logger  *slog.Logger

	// lacksDatabase is set once CheckSurroundings has found that the database is still to be created.
	lacksDatabase bool
}

// Open returns the request's site. It sends no request and touches no file.
func Open(request target.Request) (*Site, error) {
	objects, err := open.At(request, request.Location)
	if err != nil {
		return nil, err
	}
	return New(request, objects), nil
}

// New is Open for a caller that has the location's store already.
func New(request target.Request, objects store.Store) *Site {
	s := &Site{
		Request: request, Location: location.Parse(request.Location), Objects: objects,
		Workers: min(runtime.GOMAXPROCS(0), 4), Logger: cmp.Or(request.Logger, slog.New(slog.DiscardHandler)),
	}
	if request.SingleWriter {
		s.Objects = singleWriter{objects}
	}
	if s.Remote() {
		s.Workers, s.Catalog = remoteWorkers, catalog.New(request.Client)
	}
	return s
}

// Name returns the table's name, with its database's.
func (s *Site) Name() string { return s.Request.Database + "." + s.Request.Table }

// Remote reports whether the location is on S3.
func (s *Site) Remote() bool { return s.Location.OnS3() }

// Registers reports whether the request keeps the table in the catalog.
func (s *Site) Registers() bool { return s.Remote() && s.Request.Register != target.RegisterNone }

// Data yields the objects in a folder, other than our records and folder markers.
// It jumps over the records, of which there may be many. A pageSize of zero is the store's own.
func (s *Site) Data(ctx context.Context, folder string, pageSize int) iter.Seq2[store.Object, error] {
	return s.data(ctx, store.ListOptions{Prefix: folder, PageSize: pageSize})
}

// HoldsData reports whether Data would yield anything, at a cost that does not grow with the table.
func (s *Site) HoldsData(ctx context.Context) (bool, error) {
	for _, err := range s.data(ctx, store.ListOptions{PageSize: 16, AnyOrder: true}) {
		return err == nil, err
	}
	return false, nil
}

func (s *Site) data(ctx context.Context, first store.ListOptions) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		options := first
		options.Unwanted = RecordsFolder
		for again := true; again; {
			again = false
			for object, err := range s.Objects.List(ctx, options) {
				isRecord := err == nil && strings.HasPrefix(object.Key, RecordsFolder)
				if isRecord && options.After == "" {
					options.After, again = RecordsFolder+"~", true
					break
				}
				if !isRecord && (err != nil || !isFolderMarker(object)) && !yield(object, err) {
					return
				}
			}
		}
	}
}

func isFolderMarker(object store.Object) bool {
	return object.Size == 0 && (object.Key == "" || strings.HasSuffix(object.Key, "/") || strings.HasSuffix(object.Key, "_$folder$"))
}

// Each runs step on the items, several at once, and starts no more once one has failed.
// It cancels none: a request that is cut short may land after its caller has moved on.
func Each[T any](workers int, items []T, step func(index int, item T) error) error {
	group, unfailed := errgroup.WithContext(context.Background())
	group.SetLimit(workers)
	for i, item := range items {
		group.Go(func() error {
			if unfailed.Err() != nil {
				return nil
			}
			return step(i, item)
		})
	}
	return group.Wait()
}
