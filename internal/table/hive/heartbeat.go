package hive

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
)

// uploadsPerPage bounds a heartbeat, which is written again and again.
const uploadsPerPage = 1000

// heartbeatRecord shows that a load is still staging. It is there before the
// load's first upload starts, and goes after the last is completed or aborted.
// Older uploads move to numbered pages, which are records of the same shape.
type heartbeatRecord struct {
	site.Versioned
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

// heartbeat keeps writing a load's heartbeatRecord.
type heartbeat struct {
	site *tableSite
	run  string
	stop func()

	mu sync.Mutex
	// uploads holds all that have started, and only grows.
	uploads []store.Upload

	// The rest belongs to whoever calls beat.
	record          heartbeatRecord
	pages, recorded int
	last            time.Time
}

func (s *tableSite) startHeartbeat(ctx context.Context, run, stem string) (*heartbeat, error) {
	h := &heartbeat{site: s, run: run, record: heartbeatRecord{Versioned: firstVersion, Stem: stem, Label: s.Request.Label}}
	writeCtx, cancel := store.Outlive(ctx, interruptGrace)
	defer cancel()
	err := h.beat(writeCtx)
	if err == nil {
		err = site.RequireConditions(writeCtx, s.Site, heartbeatKey(run), h.record)
	}
	if err != nil {
		_ = s.Objects.Delete(writeCtx, store.Object{Key: heartbeatKey(run)}) // the write may have landed
		return nil, err
	}
	h.stop = repeat(ctx, s.term/32, func(ctx context.Context) {
		if len(h.started()) == h.recorded && time.Since(h.last) < s.term/4 {
			return
		}
		// A load that falls silent is at worst cancelled, which it learns when it decides.
		if err := h.beat(ctx); err != nil {
			s.Logger.InfoContext(ctx, "Could not tell other loads that this one is still running, and will try again", "error", err)
		}
	})
	return h, nil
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
	// The record goes first, so that a backlog of pages does not pass for silence.
	for {
		unpaged := uploads[h.pages*uploadsPerPage:]
		h.record.Beat++
		h.record.Uploads = unpaged[:min(len(unpaged), uploadsPerPage)]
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
	_, err := site.WriteRecord(ctx, h.site.Objects, key, h.record, store.PutOptions{Volatile: true})
	return err
}

// removeHeartbeat removes a load's heartbeat, once none of its uploads is open.
func (s *tableSite) removeHeartbeat(ctx context.Context, run string) error {
	var records []store.Object
	for object, err := range s.Objects.List(ctx, store.ListOptions{Prefix: heartbeatFolder + "_" + run + "."}) {
		if err != nil {
			return err
		}
		records = append(records, store.Object{Key: object.Key})
	}
	return s.Objects.Delete(ctx, records...)
}
