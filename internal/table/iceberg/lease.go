package iceberg

import (
	"context"
	"encoding/json"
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
)

const leaseVersion = 1

// leaseRecord is there before a load's first file, and goes after the last is
// committed or removed.
type leaseRecord struct {
	Version  int    `json:"version"`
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

// An attempt's id is a UUID, which engines expect in a metadata file's name.
// Its last four digits count the attempts, and the rest is the id of the load.
func newLoadID() string { return uuid.NewString()[:32] }

func attemptID(load string, number int) string { return fmt.Sprintf("%s%04x", load, number) }

// loadPattern finds the id of a load in the name of one of its files.
var loadPattern = regexp.MustCompile(`[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{8}`)

func leaseKey(load string) string { return leaseFolder + "_" + load + ".json" }

var errCancelled = fault.Mark(fault.ErrConflict, errors.New("the load was silent for so long that another process cancelled it; nothing was loaded, so run it again"))

// lease is a running load's record, renewed in the background.
type lease struct {
	site *site
	// load is the id that the names of the load's files hold.
	load string
	stop func()
	lost atomic.Bool

	mu     sync.Mutex
	record leaseRecord
}

func (s *site) takeLease(ctx context.Context) (*lease, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	l := &lease{site: s, load: s.job.newLoadID(), record: leaseRecord{
		Version: leaseVersion, Database: s.request.Database, Table: s.request.Table, Location: s.location(), Label: s.request.Label,
	}}
	writeCtx, cancel := outlive(ctx, commitGrace)
	defer cancel()
	err := s.writeLease(writeCtx, l.load, l.record, store.PutOptions{})
	if _, inFolder := s.registry.(folderRegistry); err == nil && inFolder && s.remote() && !s.request.SingleWriter {
		err = l.probe(writeCtx)
	}
	if err != nil {
		_ = s.dropLease(writeCtx, l.load) // The write may have landed.
		return nil, err
	}
	beatCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var beating sync.WaitGroup
	beating.Go(func() { l.beat(beatCtx) })
	l.stop = func() { stop(); beating.Wait() }
	return l, nil
}

// probe refuses a store that would let two loads both create one version.
func (l *lease) probe(ctx context.Context) error {
	err := l.site.writeLease(ctx, l.load, l.record, store.PutOptions{Condition: store.Condition{IfAbsent: true}})
	switch {
	case errors.Is(err, store.ErrPrecondition):
		return nil
	case err == nil || errors.Is(err, store.ErrRefused):
		return fault.Config("the store at %s does not honour If-None-Match, so overlapping loads could lose data; "+
			"register the table in Glue, or pass --single-writer if its loads never overlap", l.site.request.Location)
	}
	return err
}

func (s *site) beatInterval() time.Duration { return s.term / 8 }

func (l *lease) beat(ctx context.Context) {
	for awsapi.Sleep(ctx, l.site.beatInterval()) == nil && !l.lost.Load() {
		// A write that is cut short might land after the record's removal.
		writeCtx, cancel := outlive(ctx, commitGrace)
		l.mu.Lock()
		_, err := l.write(writeCtx)
		l.mu.Unlock()
		cancel()
		if err != nil {
			l.site.logger.InfoContext(ctx, "a heartbeat failed", "error", err)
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
	if sent, err = l.write(ctx); !sent {
		l.record.Proposal = previous
	}
	return sent, err
}

// write reads the record first, because some stores take If-Match on a missing key.
func (l *lease) write(ctx context.Context) (sent bool, _ error) {
	l.record.Beat++
	for range 3 {
		stored, object, err := l.site.readLease(ctx, l.load)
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
		err = l.site.writeLease(ctx, l.load, l.record, l.site.putIf(store.Condition{IfVersion: object.Version}))
		if !errors.Is(err, store.ErrPrecondition) {
			return true, err
		}
	}
	return true, fmt.Errorf("%s keeps changing", l.site.url(leaseKey(l.load)))
}

var errDamagedLease = errors.New("not a record that this athenaload can read")

func (s *site) readLease(ctx context.Context, load string) (leaseRecord, store.Object, error) {
	var record leaseRecord
	data, object, err := s.objects.Get(ctx, leaseKey(load))
	if err == nil && (json.Unmarshal(data, &record) != nil || record.Version != leaseVersion) {
		err = fmt.Errorf("%s: %w", s.url(leaseKey(load)), errDamagedLease)
	}
	return record, object, err
}

func (s *site) writeLease(ctx context.Context, load string, record leaseRecord, options store.PutOptions) error {
	data, err := json.Marshal(record)
	if err == nil {
		_, err = s.objects.Put(ctx, leaseKey(load), append(data, '\n'), options)
	}
	return err
}

func (s *site) dropLease(ctx context.Context, load string) error {
	return s.objects.Delete(ctx, store.Object{Key: leaseKey(load)})
}
