package iceberg

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/athenaload/athenaload/internal/store"
)

// concurrentUploads is how many files may be finishing at once.
const concurrentUploads = 16

// uploads writes files, and finishes them in the background.
type uploads struct {
	*site
	// ctx ends at the first failure. Requests run under lingering, which ends a little
	// later: a write that is cut short may still land, after the sweep that follows.
	ctx, lingering context.Context
	release        context.CancelFunc
	fail           context.CancelCauseFunc
	slots          chan struct{}
	finishing      sync.WaitGroup

	mu   sync.Mutex
	open map[*upload]bool
}

func newUploads(ctx context.Context, s *site) *uploads {
	u := &uploads{site: s, slots: make(chan struct{}, concurrentUploads), open: map[*upload]bool{}}
	u.ctx, u.fail = context.WithCancelCause(ctx)
	u.lingering, u.release = outlive(u.ctx, time.Second)
	return u
}

type upload struct {
	store.Writer
	uploads *uploads
}

func (u *uploads) start(ctx context.Context, key string) (*upload, error) {
	if err := cmp.Or(context.Cause(u.ctx), ctx.Err()); err != nil {
		return nil, err
	}
	file := &upload{uploads: u}
	var err error
	if u.remote() {
		file.Writer, err = u.objects.Create(u.lingering, key)
	} else {
		// A staged file is synced with all the others, and recovery can find it half written.
		var staged store.StageWriter
		staged, err = u.objects.Stage(u.lingering, key, nil)
		file.Writer = stagedWriter{staged, u}
	}
	if err != nil {
		return nil, err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.open[file] = true
	return file, nil
}

type stagedWriter struct {
	store.StageWriter
	uploads *uploads
}

func (w stagedWriter) Publish() error {
	staged, err := w.Finish()
	if err != nil {
		return err
	}
	return w.uploads.objects.Complete(w.uploads.lingering, staged, store.Condition{})
}

// Write reports the failure that stopped the uploads, rather than its effect on this one.
func (f *upload) Write(data []byte) (int, error) {
	if err := context.Cause(f.uploads.ctx); err != nil {
		return 0, err
	}
	n, err := f.Writer.Write(data)
	if err != nil {
		f.uploads.fail(err)
		err = context.Cause(f.uploads.ctx)
	}
	return n, err
}

func (f *upload) finish() error {
	u := f.uploads
	select {
	case <-u.ctx.Done():
		return context.Cause(u.ctx)
	case u.slots <- struct{}{}:
	}
	u.mu.Lock()
	delete(u.open, f)
	u.mu.Unlock()
	u.finishing.Go(func() {
		if err := f.Publish(); err != nil {
			u.fail(err)
		}
		<-u.slots
	})
	return nil
}

// wait returns once every finished file is in the store.
func (u *uploads) wait(ctx context.Context) error {
	stop := context.AfterFunc(ctx, func() { u.fail(ctx.Err()) })
	defer stop()
	u.finishing.Wait()
	return context.Cause(u.ctx)
}

// cancel returns once no request is running. What it fails to discard, a sweep finds.
func (u *uploads) cancel() {
	u.fail(nil)
	u.finishing.Wait()
	u.release()
	u.mu.Lock()
	defer u.mu.Unlock()
	for file := range u.open {
		_ = file.Discard()
	}
	clear(u.open)
}
