// Package hive stages a Hive table's files and makes them part of the table,
// all or none, however loads are repeated, raced or killed.
//
// A load stages its files as uploads that no reader sees. It then decides, by
// creating the next numbered entry of the table's log, which only one load can
// do. Last it publishes that entry, in steps that any process can repeat.
// docs/guarantees.md states what that promises, and the stored formats.
package hive

import (
	"cmp"
	"context"
	"log/slog"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/open"
	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/target"
)

const (
	// leaseTerm is how long a silent process is taken to be alive. Every process
	// must agree on it, so it is part of the stored format.
	leaseTerm = 8 * time.Second
	// interruptGrace is how long a decided load goes on after an interrupt.
	interruptGrace = 3 * time.Second
	// cleanUpGrace is how long an undecided one may take to remove its uploads.
	cleanUpGrace = time.Minute
	// remoteWorkers is how many requests for single objects run at once.
	remoteWorkers = 64
)

// Format returns the Hive table format.
func Format() target.Format { return format{term: leaseTerm, openStore: open.Table} }

type format struct {
	term      time.Duration
	openStore func(target.Request) (store.Store, error)
}

func (format) Name() string { return "hive" }

func (h format) Open(ctx context.Context, request target.Request) (target.Table, error) {
	table, err := h.open(ctx, request)
	if err != nil {
		return nil, err
	}
	return table, nil
}

// Open is Format().Open for callers that stage and commit in different processes.
func Open(ctx context.Context, request target.Request) (*Table, error) {
	return format{term: leaseTerm, openStore: open.Table}.open(ctx, request)
}

// site is a table's location and catalog, as one request reaches them.
type site struct {
	request target.Request
	objects store.Store
	// catalog is nil for a local folder.
	catalog *catalog.Catalog
	remote  bool
	workers int
	term    time.Duration
	logger  *slog.Logger
}

func (h format) site(request target.Request) (*site, error) {
	objects, err := h.openStore(request)
	if err != nil {
		return nil, err
	}
	s := &site{
		request: request, objects: objects, term: h.term,
		workers: min(runtime.GOMAXPROCS(0), 4),
		logger:  cmp.Or(request.Logger, slog.New(slog.DiscardHandler)),
	}
	if request.SingleWriter {
		s.objects = singleWriter{objects}
	}
	if strings.HasPrefix(request.Location, "s3://") {
		s.remote, s.workers = true, remoteWorkers
		s.catalog = catalog.New(request.Client)
	}
	return s, nil
}

func (s *site) name() string { return s.request.Database + "." + s.request.Table }

// registers reports whether this request keeps the table in the catalog.
func (s *site) registers() bool { return s.remote && s.request.Register != target.RegisterNone }

// each runs step on the items, several at once, until one fails. It cancels
// none: a request that is cut short may land after its caller has moved on.
func each[T any](workers int, items []T, step func(*T) error) error {
	group, unfailed := errgroup.WithContext(context.Background())
	queue := make(chan *T, workers)
	for range min(workers, len(items)) {
		group.Go(func() error {
			for item := range queue {
				if unfailed.Err() != nil {
					break
				}
				if err := step(item); err != nil {
					return err
				}
			}
			return nil
		})
	}
	for i := 0; i < len(items) && unfailed.Err() == nil; i++ {
		select {
		case queue <- &items[i]:
		case <-unfailed.Done():
		}
	}
	close(queue)
	return group.Wait()
}
