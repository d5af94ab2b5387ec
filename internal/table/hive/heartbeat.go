package hive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
)

// uploadsPerPage bounds a heartbeat, which is written again and again.
const uploadsPerPage = 1000

// pulse is the heartbeat of a load that is staging. It is there before the
// load's first upload starts, and goes after the last is completed or aborted.
// Older uploads move to numbered pages, which are records of the same shape.
type pulse struct {
	versioned
	// Stem begins the name of each of the load's files.
	Stem    string         `json:"stem"`
	Label   string         `json:"label,omitempty"`
	Beat    int64          `json:"beat"`
	Uploads []store.Upload `json:"uploads,omitempty"`
}

func heartbeatKey(run string) string { return heartbeatFolder + "_" + run + ".json" }

func pageKey(run string, page int) string {
	return fmt.Sprintf("%s_%s.%d.json", heartbeatFolder, run, page)
}

// heartbeat keeps a load's pulse.
type heartbeat struct {
	site *site
	run  string
	stop func()

	mu sync.Mutex
	// uploads holds all that have started, and only grows.
	uploads []store.Upload

	// The rest belongs to whoever calls beat.
	pulse           pulse
	pages, recorded int
	last            time.Time
}

func (s *site) startHeartbeat(ctx context.Context, run, stem string) (*heartbeat, error) {
	h := &heartbeat{site: s, run: run, pulse: pulse{versioned: thisVersion, Stem: stem, Label: s.request.Label}}
	writeCtx, cancel := outlive(ctx, interruptGrace)
	defer cancel()
	err := h.beat(writeCtx)
	if err == nil && s.remote && !s.request.SingleWriter {
		err = h.probe(writeCtx)
	}
	if err != nil {
		_ = s.objects.Delete(writeCtx, store.Object{Key: heartbeatKey(run)}) // the write may have landed
		return nil, err
	}
	h.stop = repeat(ctx, s.term/32, func(ctx context.Context) {
		if len(h.started()) == h.recorded && time.Since(h.last) < s.term/4 {
			return
		}
		// A load that falls silent is at worst cancelled, which it learns when it decides.
		if err := h.beat(ctx); err != nil {
			s.logger.InfoContext(ctx, "a heartbeat failed", "error", err)
		}
	})
	return h, nil
}

// probe refuses a store that would let two loads both create one log entry.
func (h *heartbeat) probe(ctx context.Context) error {
	const remedy = "overlapping loads could lose data; pass --single-writer if loads of this table never overlap"
	_, err := writeRecord(ctx, h.site.objects, heartbeatKey(h.run), h.pulse, store.PutOptions{Condition: replacing("")})
	switch {
	case err == nil:
		return fault.Config("the store at %s ignores If-None-Match, so %s", h.site.request.Location, remedy)
	case errors.Is(err, store.ErrPrecondition):
		return nil
	case errors.Is(err, store.ErrRefused):
		return fault.Config("the store at %s refuses If-None-Match (%v); without it %s", h.site.request.Location, err, remedy)
	}
	return err
}

func (h *heartbeat) add(upload store.Upload) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.uploads = append(h.uploads, upload)
}

func (h *heartbeat) started() []store.Upload {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clip(h.uploads)
}

func (h *heartbeat) beat(ctx context.Context) error {
	uploads := h.started()
	// The pulse goes first, so that a backlog of pages does not pass for silence.
	for {
		unpaged := uploads[h.pages*uploadsPerPage:]
		h.pulse.Beat++
		h.pulse.Uploads = unpaged[:min(len(unpaged), uploadsPerPage)]
		h.last = time.Now()
		if err := h.write(ctx, heartbeatKey(h.run)); err != nil {
			return err
		}
		if len(unpaged) <= uploadsPerPage {
			h.recorded = len(uploads)
			return nil
		}
		if err := h.write(ctx, pageKey(h.run, h.pages)); err != nil {
			return err
		}
		h.pages++
	}
}

func (h *heartbeat) write(ctx context.Context, key string) error {
	_, err := writeRecord(ctx, h.site.objects, key, h.pulse, store.PutOptions{Volatile: true})
	return err
}

// forget removes a load's heartbeat, once none of its uploads is open.
func (s *site) forget(ctx context.Context, run string) error {
	var records []store.Object
	for object, err := range s.objects.List(ctx, store.ListOptions{Prefix: heartbeatFolder + "_" + run + "."}) {
		if err != nil {
			return err
		}
		records = append(records, store.Object{Key: object.Key})
	}
	return s.objects.Delete(ctx, records...)
}
