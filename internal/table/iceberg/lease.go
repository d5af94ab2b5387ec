package iceberg

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
)

const leaseVersion = 1

// leaseRecord is there before a load's first file, and goes after the last is
// committed or removed.
type leaseRecord struct {
	site.Versioned
	Database string `json:"database"`
	Table    string `json:"table"`
	Location string `json:"location"`
	Label    string `json:"label,omitempty"`
	Beat     int64  `json:"beat"`
	// Proposal decides the load: from now on any process may swap it in.
	Proposal *proposal `json:"proposal,omitempty"`
	// Claimed means that a recovery has taken over, and the owner may propose no more.
	Claimed bool `json:"claimed,omitempty"`
}

// newRun returns a UUID without its last four digits. An attempt to commit adds
// its number there, since engines expect a UUID in a metadata file's name.
func (s *icebergSite) newRun() string { return s.jobRun + uuid.NewString()[len(s.jobRun):32] }

func attemptID(run string, number int) string { return fmt.Sprintf("%s%04x", run, number) }

// runPattern finds a run in the name of one of its files.
var runPattern = regexp.MustCompile(`[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{8}`)

func leaseKey(run string) string { return leaseFolder + "_" + run + ".json" }

var errCancelled = fault.Mark(fault.ErrConflict, errors.New("the load was silent for so long that another process cancelled it; nothing was loaded, so run it again"))

// lease is a running load's record, renewed in the background.
type lease struct {
	site *icebergSite
	run  string
	stop func()
	lost atomic.Bool

	mu     sync.Mutex
	record leaseRecord
}

func (s *icebergSite) takeLease(ctx context.Context, run string) (*lease, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	l := &lease{site: s, run: run, record: leaseRecord{
		Versioned: site.Versioned{Version: leaseVersion}, Database: s.Request.Database, Table: s.Request.Table, Location: s.locationURL(), Label: s.Request.Label,
	}}
	writeCtx, cancel := store.Outlive(ctx, commitGrace)
	defer cancel()
	err := s.writeLease(writeCtx, l.run, l.record, store.Condition{})
	if err == nil && !s.Registers() {
		err = site.RequireConditions(writeCtx, s.Site, leaseKey(l.run), l.record)
	}
	if err != nil {
		_ = s.dropLease(writeCtx, l.run) // The write may have landed.
		return nil, err
	}
	beatCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var beating sync.WaitGroup
	beating.Go(func() { l.beat(beatCtx) })
	l.stop = func() { stop(); beating.Wait() }
	return l, nil
}

func (s *icebergSite) beatInterval() time.Duration { return s.term / 8 }

func (l *lease) beat(ctx context.Context) {
	for awsapi.Sleep(ctx, l.site.beatInterval()) == nil && !l.lost.Load() {
		// A write that is cut short might land after the record's removal.
		writeCtx, cancel := store.Outlive(ctx, commitGrace)
		l.mu.Lock()
		_, err := l.write(writeCtx)
		l.mu.Unlock()
		cancel()
		if err != nil {
			l.site.Logger.InfoContext(ctx, "Could not tell other loads that this one is still running, and will try again", "error", err)
		}
	}
}

// propose records a proposal, or with nil withdraws it. After an error, sent
// says whether the record may have changed all the same.
func (l *lease) propose(ctx context.Context, p *proposal) (sent bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	previous := l.record.Proposal
	l.record.Proposal = p
	sent, err = l.write(ctx)
	if !sent {
		l.record.Proposal = previous
	}
	return sent, err
}

// write reads the record first, because some stores take If-Match on a missing key.
func (l *lease) write(ctx context.Context) (sent bool, _ error) {
	l.record.Beat++
	for range 3 {
		stored, object, err := l.site.readLease(ctx, l.run)
		switch {
		case errors.Is(err, store.ErrNotFound) || stored.Claimed:
			l.lost.Store(true)
			return sent, errCancelled
		case err != nil:
			return sent, err
		case stored.Beat == l.record.Beat: // Ours, whose reply was lost.
			return true, nil
		}
		sent = true
		err = l.site.writeLease(ctx, l.run, l.record, site.Replacing(object.Version))
		if !errors.Is(err, store.ErrPrecondition) {
			return true, err
		}
	}
	return true, fmt.Errorf("%s keeps changing", l.site.url(leaseKey(l.run)))
}

// readLease gives store.ErrNotFound for a lease that is gone, and site.ErrDamaged for one that it cannot understand.
func (s *icebergSite) readLease(ctx context.Context, run string) (leaseRecord, store.Object, error) {
	record, object, err := site.ReadRecord[leaseRecord](ctx, s.Objects, leaseKey(run), leaseVersion)
	switch {
	case err == nil && object.Version == "":
		err = store.ErrNotFound
	case err != nil && object.Version != "":
		err = fault.Mark(site.ErrDamaged, err)
	}
	return record, object, err
}

func (s *icebergSite) writeLease(ctx context.Context, run string, record leaseRecord, condition store.Condition) error {
	_, err := site.WriteRecord(ctx, s.Objects, leaseKey(run), record, store.PutOptions{Condition: condition})
	return err
}

func (s *icebergSite) leasedRuns(ctx context.Context) (runs []string, _ error) {
	for object, err := range s.Objects.List(ctx, store.ListOptions{Prefix: leaseFolder}) {
		if err != nil {
			return nil, err
		}
		if run := runPattern.FindString(object.Key); object.Key == leaseKey(run) {
			runs = append(runs, run)
		}
	}
	return runs, nil
}

func (s *icebergSite) dropLease(ctx context.Context, run string) error {
	return s.Objects.Delete(ctx, store.Object{Key: leaseKey(run)})
}
