package hive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
)

// stage is one run's staged files.
type stage struct {
	table     *openTable
	stem      string
	placer    *placer
	uploads   *site.Uploads
	heartbeat *heartbeat
	warnings  []string
	ended     atomic.Bool

	// mu guards load.files while uploads are being finished.
	mu   sync.Mutex
	load stagedLoad
}

// Begin implements [target.Table].
func (t *openTable) Begin(ctx context.Context, definition target.Definition) (target.Stage, error) {
	prepare := t.Prepare
	if t.contents != nil && t.contents.reshaped.Load() {
		prepare = t.fit
	}
	if _, err := prepare(definition); err != nil {
		return nil, err
	}
	s := t.newStage(ctx, definition)
	if appends(t.change) {
		s.stem = runStem(t.Request.Table, s.load.run)
	}
	var err error
	if s.heartbeat, err = t.startHeartbeat(ctx, s.load.run, s.stem); err != nil {
		s.end()
		return nil, err
	}
	var swept target.Recovery
	if err := t.sweepLongDead(ctx, s.load.run, &swept); err != nil {
		swept.Warnings = append(swept.Warnings, fmt.Sprintf("the uploads of dead loads could not be removed: %v", err))
	}
	s.warnings = swept.Warnings
	return s, nil
}

func (t *openTable) newStage(ctx context.Context, definition target.Definition) *stage {
	return &stage{
		table: t, placer: t.newPlacer(definition), stem: tableStem(t.Request.Table), uploads: t.NewUploads(context.WithoutCancel(ctx)),
		load: stagedLoad{run: newRun(), since: t.since, base: t.opened.definition, definition: definition},
	}
}

// Grow implements [target.Stage].
func (s *stage) Grow(definition target.Definition) { s.load.definition = definition }

// Create implements [target.Stage].
func (s *stage) Create(ctx context.Context, p target.Partition, sequence int) (target.File, error) {
	find, name := s.placer.find, fileName(s.stem, sequence, s.load.definition.Format)
	if p.Rewritten {
		find, name = s.placer.findRewritten, rewrittenName(s.table.Request.Table, s.load.run, sequence, s.load.definition.Format)
	}
	place, err := find(ctx, p.Values)
	if err != nil {
		return nil, err
	}
	key := place.Folder + name
	if err := s.table.checkKey(key); err != nil {
		return nil, err
	}
	f := &openFile{stage: s, values: place.Values, rewritten: p.Rewritten}
	f.Upload, err = s.uploads.Start(ctx, func(ctx context.Context) (_ site.Writer, err error) {
		f.writer, err = s.table.Objects.Stage(ctx, key, s.heartbeat.add)
		return f.writer, err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (s *tableSite) checkKey(key string) error {
	if !isDataKey(key) {
		return fmt.Errorf("%q cannot be the key of a data file", key)
	}
	if whole := s.Location.Path + key; s.Remote() && len(whole) > store.MaxKeyBytes {
		return fault.Mark(fault.ErrLimit, fmt.Errorf(
			"the key %.80q... has %d bytes, and S3 takes %d: use a shorter --location, or keys with shorter values in --partition-by",
			whole, len(whole), store.MaxKeyBytes))
	}
	return nil
}

// openFile is a data file being written.
type openFile struct {
	*site.Upload
	stage     *stage
	values    []string
	rewritten bool
	writer    store.StageWriter
}

func (f *openFile) Finish(datafile.Stats) error {
	return f.Upload.Finish(func() error {
		staged, err := f.writer.Finish()
		if err != nil {
			return err
		}
		f.stage.mu.Lock()
		defer f.stage.mu.Unlock()
		f.stage.load.files = append(f.stage.load.files, stagedFile{Staged: staged, Values: f.values, Rewritten: f.rewritten})
		return nil
	})
}

// awaitFiles returns once the files are durable, and in the order of their keys.
func (s *stage) awaitFiles(ctx context.Context) error {
	if err := s.uploads.Wait(ctx); err != nil {
		return err
	}
	slices.SortFunc(s.load.files, func(a, b stagedFile) int { return strings.Compare(a.Key, b.Key) })
	return s.table.Objects.Sync(ctx)
}

// Commit implements [target.Stage].
func (s *stage) Commit(ctx context.Context, change target.Change) (target.Outcome, error) {
	decided, err := s.decide(ctx, change)
	decided.outcome.Warnings = slices.Concat(s.warnings, decided.outcome.Warnings)
	if decided.entry == nil && !errors.Is(err, fault.ErrPending) {
		abortErr := s.Abort(ctx)
		if abortErr != nil && err == nil {
			decided.outcome.Warnings = append(decided.outcome.Warnings, abortErr.Error())
		} else if abortErr != nil {
			err = fmt.Errorf("%w; %s", err, abortErr.Error())
		}
		return decided.outcome, err
	}
	// From here the uploads are the log's, and the lease stands in for the heartbeat.
	s.end()
	s.heartbeat.stop()
	if err != nil {
		return decided.outcome, err
	}
	return s.table.publishLoad(ctx, decided)
}

func (s *stage) decide(ctx context.Context, change target.Change) (decision, error) {
	if err := s.awaitFiles(ctx); err != nil {
		return decision{}, err
	}
	// The table was opened, and the files were placed and named, for the request's change.
	t := *s.table
	if change.Remove.Scope != t.change.Remove.Scope || len(change.Remove.Rows)+len(change.Add) > 0 {
		return decision{}, errors.New("a stage cannot commit a job's files, or remove rows or a scope that its table was not opened for")
	}
	t.change = change
	return t.decide(ctx, s.load)
}

// end stops the uploads, and reports whether it was the first to.
func (s *stage) end() (first bool) {
	s.uploads.Stop()
	return !s.ended.Swap(true)
}

// Abort implements [target.Stage]. After Commit it does nothing.
func (s *stage) Abort(ctx context.Context) error {
	if !s.end() {
		return nil
	}
	ctx, cancel := store.Outlive(ctx, cleanUpGrace)
	defer cancel()
	err := s.table.abort(ctx, s.heartbeat.started())
	s.heartbeat.stop()
	if err == nil {
		err = s.table.removeHeartbeat(ctx, s.load.run)
	} else {
		_ = s.heartbeat.beat(ctx) // recovery also finds uploads that no heartbeat names
	}
	if err != nil {
		return fmt.Errorf("some of what was staged is left, for `athenaload recover` to remove: %w", err)
	}
	return nil
}

func (s *tableSite) abort(ctx context.Context, uploads []store.Upload) error {
	return site.Each(s.Workers, uploads, func(_ int, upload store.Upload) error { return s.Objects.Abort(ctx, upload) })
}
