// Package hive stages a Hive table's files and makes them part of the table,
// all or none, however loads are repeated, raced or killed.
//
// A load stages its files as uploads that no reader sees. It then decides, by
// creating the next numbered entry of the table's log, which only one load can
// do. Last it publishes that entry, in steps that any process can repeat.
// docs/guarantees.md states what that promises, and docs/internals/hive.md the stored formats.
package hive

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/athenaload/athenaload/internal/table/site"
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
)

// Format returns the Hive table format.
func Format() target.Format { return format{term: leaseTerm, open: site.Open} }

type format struct {
	term time.Duration
	open func(target.Request) (*site.Site, error)
}

func (format) Name() string { return "hive" }

func (h format) Open(ctx context.Context, request target.Request) (target.Table, error) {
	table, err := h.openTable(ctx, request, request.Change())
	if err != nil {
		return nil, err
	}
	return table, nil
}

// tableSite is the site of a Hive table, with the term of its log's leases.
type tableSite struct {
	*site.Site
	term time.Duration
	// listedHead is the newest entry that a listing of the log has shown.
	listedHead atomic.Int64
}

func (h format) openSite(request target.Request) (*tableSite, error) {
	s, err := h.open(request)
	return &tableSite{Site: s, term: h.term}, err
}
