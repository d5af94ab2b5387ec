package hive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
)

var errStageEnded = errors.New("the stage has ended")

// Stage is one attempt's staged files.
type Stage struct {
	table     *Table
	load      Load
	stem      string
	placer    *placer
	heartbeat *heartbeat
	warnings  []string

	// uploads is the context of every upload, which outlives the call that began it.
	uploads context.Context
	cancel  context.CancelFunc
	// slots has a token for each file that is being finished in the background.
	slots     chan struct{}
	finishing sync.WaitGroup

	mu      sync.Mutex
	writing map[*file]struct{}
	failure error
	ended   bool
}

// Begin implements [target.Table]. Its result is a [*Stage].
func (t *Table) Begin(ctx context.Context, definition target.Definition) (target.Stage, error) {
	if _, err := t.Prepare(definition); err != nil {
		return nil, err
	}
	s := t.newStage(definition)
	if t.request.Mode == target.Append {
		s.stem += "-" + s.load.Run
	}
	var err error
	if s.heartbeat, err = t.startHeartbeat(ctx, s.load.Run, s.stem); err != nil {
		return nil, err
	}
	s.uploads, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	var swept target.Recovery
	if err := t.sweepLongDead(ctx, s.load.Run, &swept); err != nil {
		swept.Warnings = append(swept.Warnings, fmt.Sprintf("the uploads of dead loads could not be removed: %v", err))
	}
	s.warnings = swept.Warnings
	return s, nil
}

func (t *Table) newStage(definition target.Definition) *Stage {
	return &Stage{
		table: t, placer: t.newPlacer(definition), stem: tableStem(t.request.Table),
		load:  Load{Run: newRun(), Since: t.since, Base: t.opened.definition, Definition: definition},
		slots: make(chan struct{}, t.workers), writing: map[*file]struct{}{},
	}
}

// Create implements [target.Stage].
func (s *Stage) Create(ctx context.Context, p target.Partition, sequence int) (target.File, error) {
	if err := cmp.Or(ctx.Err(), s.failed()); err != nil {
		return nil, err
	}
	place, err := s.placer.find(ctx, p.Values)
	if err != nil {
		return nil, err
	}
	key := place.Folder + fileName(s.stem, sequence, s.load.Definition.Format)
	if err := s.table.checkKey(key); err != nil {
		return nil, err
	}
	f := &file{stage: s, values: place.Values, caller: ctx}
	var uploadCtx context.Context
	uploadCtx, f.cancel = context.WithCancel(s.uploads)
	if f.writer, err = s.table.objects.Stage(uploadCtx, key, s.heartbeat.add); err != nil {
		f.cancel()
		return nil, err
	}
	f.detach = context.AfterFunc(ctx, f.cancel)
	s.mu.Lock()
	ended := s.ended
	if !ended {
		s.writing[f] = struct{}{}
	}
	s.mu.Unlock()
	if ended {
		return nil, errors.Join(errStageEnded, f.discard())
	}
	return f, nil
}

func (s *site) checkKey(key string) error {
	if !isDataKey(key) {
		return fmt.Errorf("%q cannot be the key of a data file", key)
	}
	if rest, remote := strings.CutPrefix(s.request.Location, "s3://"); remote {
		_, prefix, _ := strings.Cut(rest, "/")
		if size := len(prefix) + len(key); size > store.MaxKeyBytes {
			return fault.Mark(fault.ErrLimit, fmt.Errorf(
				"the key %.80q... has %d bytes, and S3 takes %d: use a shorter --location, or keys with shorter values in --partition-by",
				prefix+key, size, store.MaxKeyBytes))
		}
	}
	return nil
}

func (s *Stage) failed() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return errStageEnded
	}
	return s.failure
}

// file is a data file being written.
type file struct {
	stage  *Stage
	values []string
	// caller is the context of Create, which governs the upload only until Finish.
	caller context.Context
	detach func() bool
	cancel context.CancelFunc

	mu     sync.Mutex // lets Abort wait for a Write
	writer store.StageWriter
}

func (f *file) Write(data []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.writer.Write(data)
}

func (f *file) discard() error {
	f.detach()
	f.cancel()
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.writer.Discard()
}

func (f *file) Finish(datafile.Stats) error {
	s := f.stage
	select {
	case s.slots <- struct{}{}:
	case <-f.caller.Done():
		return f.caller.Err()
	}
	s.mu.Lock()
	_, open := s.writing[f]
	if open {
		delete(s.writing, f)
		s.finishing.Add(1)
	}
	s.mu.Unlock()
	if !open {
		<-s.slots
		return errStageEnded
	}
	f.detach()
	if !s.table.remote {
		return f.finish()
	}
	go func() { _ = f.finish() }() // the stage keeps the error
	return nil
}

func (f *file) finish() error {
	s := f.stage
	defer s.finishing.Done()
	staged, err := f.writer.Finish()
	f.cancel()
	<-s.slots
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.failure = cmp.Or(s.failure, err)
		return err
	}
	s.load.Files = append(s.load.Files, File{Staged: staged, Values: f.values})
	return nil
}

// Seal waits until the files are durable, and describes them. The stage's
// heartbeat goes on until Commit or Abort.
func (s *Stage) Seal(ctx context.Context) (Load, error) {
	stop := context.AfterFunc(ctx, s.cancel)
	s.finishing.Wait()
	stop()
	if err := cmp.Or(ctx.Err(), s.failed()); err != nil {
		return Load{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.writing) > 0 {
		return Load{}, fmt.Errorf("%d staged files were never finished", len(s.writing))
	}
	slices.SortFunc(s.load.Files, func(a, b File) int { return strings.Compare(a.Key, b.Key) })
	return s.load, s.table.objects.Sync(ctx)
}

// Commit implements [target.Stage].
func (s *Stage) Commit(ctx context.Context, _ target.Change) (target.Outcome, error) {
	load, err := s.Seal(ctx)
	var decided decision
	if err == nil {
		decided, err = s.table.decide(ctx, load)
	}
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
	return s.table.publish(ctx, decided)
}

// end returns the files that are still being written, and whether it was the first to.
func (s *Stage) end() (writing []*file, first bool) {
	s.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	for f := range s.writing {
		writing = append(writing, f)
	}
	clear(s.writing)
	first, s.ended = !s.ended, true
	return writing, first
}

// Abort implements [target.Stage]. After Commit it does nothing.
func (s *Stage) Abort(ctx context.Context) error {
	writing, first := s.end()
	if !first {
		return nil
	}
	ctx, cancel := outlive(ctx, cleanUpGrace)
	defer cancel()
	_ = each(s.table.workers, writing, func(f **file) error {
		_ = (*f).discard() // its upload is aborted again below, where a failure counts
		return nil
	})
	s.finishing.Wait()
	err := s.table.abort(ctx, s.heartbeat.started())
	s.heartbeat.stop()
	if err == nil {
		err = s.table.forget(ctx, s.load.Run)
	} else {
		_ = s.heartbeat.beat(ctx) // recovery also finds uploads that no heartbeat names
	}
	if err != nil {
		return fmt.Errorf("some of what was staged is left, for `athenaload recover` to remove: %w", err)
	}
	return nil
}

func (s *site) abort(ctx context.Context, uploads []store.Upload) error {
	return each(s.workers, uploads, func(upload *store.Upload) error { return s.objects.Abort(ctx, *upload) })
}
