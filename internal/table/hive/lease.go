package hive

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
)

// phase is how far an entry has been published.
//
//	    /-------> swapping --\
//	preparing -> replacing -> committed -> finished
//	    \-----------\-> rolling-back -> rolled-back
//
// Any unfinished phase may also become abandoned.
type phase string

const (
	// preparing takes only steps that can be undone.
	preparing phase = "preparing"
	// replacingLive completes uploads over live objects. The first to land cannot be undone.
	replacingLive phase = "replacing"
	// swapping gives one partition after another its new files in place of its old. It cannot be undone.
	swapping phase = "swapping"
	// committed has every new object in place, and removes what is stale.
	committed   phase = "committed"
	rollingBack phase = "rolling-back"

	finished   phase = "finished"
	rolledBack phase = "rolled-back"
	abandoned  phase = "abandoned"
)

func (p phase) final() bool { return p == finished || p == rolledBack || p == abandoned }

// status is an entry's one mutable record. Every write of it is conditional, so
// it is both the lease and the arbiter between publishing and rolling back.
// An entry without one is preparing, under the lease of the load that wrote it.
type status struct {
	site.Versioned
	Phase  phase  `json:"phase"`
	Holder string `json:"holder"`
	// Beat makes each write differ from the last.
	Beat int64 `json:"beat"`
	// Released lets the next process take over without waiting.
	Released bool `json:"released,omitempty"`
}

func statusKey(number int64) string { return logFolder + numberedName(number) + statusSuffix }

func (s *tableSite) readStatus(ctx context.Context, number int64) (status, string, error) {
	key := statusKey(number)
	found, object, err := site.ReadRecord[status](ctx, s.Objects, key, firstVersion.Version)
	if object.Version == "" {
		found = status{Versioned: firstVersion, Phase: preparing}
	}
	if err == nil && !found.Phase.final() && !slices.Contains([]phase{preparing, replacingLive, swapping, committed, rollingBack}, found.Phase) {
		err = site.Damaged(s.Objects.URL(key), fmt.Errorf("unknown phase %q", found.Phase))
	}
	return found, object.Version, err
}

var errLeaseLost = errors.New("another process took over the load")

// lease is the right to publish one entry.
type lease struct {
	site   *tableSite
	number int64
	holder string
	stop   func()

	mu      sync.Mutex
	status  status
	version string
	beats   int64
	// renewed is when the last successful write was sent.
	renewed time.Time
	lost    bool
	// onLoss ends the holder's work, whose retries could otherwise outlast the lease.
	onLoss context.CancelFunc
}

func (s *tableSite) newLease(number int64, found status, version string) *lease {
	return &lease{site: s, number: number, holder: rand.Text(), status: found, version: version, onLoss: func() {}}
}

// keep renews the lease in the background until release.
func (l *lease) keep(ctx context.Context) *lease {
	l.stop = repeat(ctx, l.site.term/4, func(ctx context.Context) {
		_ = l.write(ctx, func(*status) {}) // check reports a lease that could not be renewed
	})
	return l
}

// awaitSilence waits until the entry has a final phase, or its holder has let go
// or been silent for a whole term. Silence is timed on this machine alone, so no
// two clocks need agree.
func (s *tableSite) awaitSilence(ctx context.Context, number int64) (status, string, error) {
	var seen string
	var since time.Time
	for pause := time.Millisecond; ; pause = min(2*pause, s.term/16) {
		found, version, err := s.readStatus(ctx, number)
		if err != nil || found.Phase.final() || found.Released {
			return found, version, err
		}
		if since.IsZero() {
			s.Logger.InfoContext(ctx, "Waiting for another load of this table to finish", "entry", number, "phase", found.Phase)
		}
		if since.IsZero() || version != seen {
			seen, since = version, time.Now()
		}
		if time.Since(since) >= s.term {
			return found, version, nil
		}
		if err := awsapi.Sleep(ctx, pause); err != nil {
			return found, version, err
		}
	}
}

// while runs work under a context that ends if the lease is found to be lost.
func (l *lease) while(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l.mu.Lock()
	l.onLoss = cancel
	l.mu.Unlock()
	return work(ctx)
}

// acquire takes the lease of an entry, unless another process takes the entry
// to a final phase first.
func (s *tableSite) acquire(ctx context.Context, number int64) (*lease, phase, error) {
	for {
		found, version, err := s.awaitSilence(ctx, number)
		if err != nil || found.Phase.final() {
			return nil, found.Phase, err
		}
		l := s.newLease(number, found, version)
		if err := l.write(ctx, func(*status) {}); err == nil {
			return l.keep(ctx), found.Phase, nil
		} else if !errors.Is(err, errLeaseLost) {
			return nil, found.Phase, err
		}
	}
}

// check precedes every change to the table. It passes only while half a term
// remains for the request to land. The wall clock counts too, because the
// monotonic one stands still while a machine sleeps.
func (l *lease) check(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.lost && max(time.Since(l.renewed), time.Since(l.renewed.Round(0))) < l.site.term/2 {
		return ctx.Err()
	}
	return l.writeLocked(ctx, func(*status) {})
}

func (l *lease) phase() phase {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.status.Phase
}

func (l *lease) advance(ctx context.Context, next phase) error {
	return l.write(ctx, func(s *status) { s.Phase = next })
}

// release ends the renewals, and spares the next process its wait if it can.
// It reports whether another process turned out to have taken over.
func (l *lease) release(ctx context.Context) (lost bool) {
	l.stop()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), interruptGrace)
	defer cancel()
	// After any other failure the lease runs out by itself.
	return errors.Is(l.write(ctx, func(s *status) { s.Released = true }), errLeaseLost)
}

func (l *lease) write(ctx context.Context, change func(*status)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.writeLocked(ctx, change)
}

func (l *lease) writeLocked(ctx context.Context, change func(*status)) error {
	for !l.lost {
		if l.status.Phase.final() {
			return nil
		}
		next := l.status
		l.beats++
		next.Holder, next.Beat, next.Released = l.holder, l.beats, false
		change(&next)
		sent := time.Now()
		version, err := site.WriteRecord(ctx, l.site.Objects, statusKey(l.number), next, store.PutOptions{Condition: site.Replacing(l.version)})
		if err == nil {
			l.status, l.version, l.renewed = next, version, sent
			return nil
		}
		// A lost reply looks like a lost race, so the record is read to tell them apart.
		found, version, readErr := l.site.readStatus(ctx, l.number)
		switch {
		case readErr != nil || version == l.version:
			return err
		case found.Holder != l.holder:
			l.lost = true
			l.onLoss()
		default:
			l.status, l.version = found, version // from this write, or an earlier one that landed late
			if found == next {
				l.renewed = sent
				return nil
			}
		}
	}
	return errLeaseLost
}
