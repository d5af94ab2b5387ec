package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/athenaload/athenaload/internal/store"
)

// Uploads is the files that one stage writes. It finishes them in the background,
// and the first failure stops them all.
type Uploads struct {
	// ctx ends at the first failure. Requests run under lingering, which ends a little
	// later: a write that is cut short may still land, after the clean-up that follows.
	ctx, lingering context.Context
	fail           context.CancelCauseFunc
	release        context.CancelFunc
	// slots has a token for each file that is being finished.
	slots     chan struct{}
	finishing sync.WaitGroup

	mu sync.Mutex
	// writing is nil once the uploads are stopped.
	writing map[*Upload]bool
}

// NewUploads returns a set of uploads that ends with ctx, or with Stop.
func (s *Site) NewUploads(ctx context.Context) *Uploads {
	u := &Uploads{slots: make(chan struct{}, s.Workers), writing: map[*Upload]bool{}}
	u.ctx, u.fail = context.WithCancelCause(ctx)
	u.lingering, u.release = store.Outlive(u.ctx, time.Second)
	return u
}

// Writer is a [store.Writer] or a [store.StageWriter].
type Writer interface {
	io.Writer
	Discard() error
}

// Upload is one file, written by one goroutine at a time.
type Upload struct {
	uploads *Uploads
	// caller is the context of Start, which governs the upload only until Finish.
	caller context.Context
	detach func() bool
	cancel context.CancelFunc

	mu     sync.Mutex // lets Stop wait for a Write
	writer Writer
}

var errStopped = errors.New("the stage has ended")

// Start begins a file with the writer that create makes. It is safe for concurrent use.
func (u *Uploads) Start(ctx context.Context, create func(context.Context) (Writer, error)) (*Upload, error) {
	if err := cmp.Or(context.Cause(u.ctx), ctx.Err()); err != nil {
		return nil, err
	}
	uploadCtx, cancel := context.WithCancel(u.lingering)
	writer, err := create(uploadCtx)
	if err != nil {
		cancel()
		return nil, err
	}
	file := &Upload{uploads: u, caller: ctx, detach: context.AfterFunc(ctx, cancel), cancel: cancel, writer: writer}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.writing == nil {
		return nil, errors.Join(errStopped, file.discard())
	}
	u.writing[file] = true
	return file, nil
}

// Write reports the failure that stopped the uploads, rather than its effect on this one.
func (f *Upload) Write(data []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := context.Cause(f.uploads.ctx); err != nil {
		return 0, err
	}
	n, err := f.writer.Write(data)
	if err != nil {
		f.uploads.fail(err)
		return n, context.Cause(f.uploads.ctx)
	}
	return n, nil
}

// Finish ends the file by calling finish in the background. A later Start or Wait reports its failure.
func (f *Upload) Finish(finish func() error) error {
	u := f.uploads
	select {
	case u.slots <- struct{}{}:
	case <-u.ctx.Done():
		return context.Cause(u.ctx)
	case <-f.caller.Done():
		return f.caller.Err()
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.writing[f] {
		<-u.slots
		return errStopped
	}
	delete(u.writing, f)
	f.detach()
	u.finishing.Go(func() {
		if err := finish(); err != nil {
			u.fail(err)
		}
		f.cancel()
		<-u.slots
	})
	return nil
}

func (f *Upload) discard() error {
	f.detach()
	f.cancel()
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.writer.Discard()
}

// Wait returns once every file that was started is finished.
func (u *Uploads) Wait(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { u.fail(ctx.Err()) })()
	u.finishing.Wait()
	if err := cmp.Or(context.Cause(u.ctx), ctx.Err()); err != nil {
		return err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.writing) > 0 {
		return fmt.Errorf("%d staged files were never finished", len(u.writing))
	}
	return nil
}

// Stop discards the files that are still being written, and returns once no request is
// running. The caller's own clean-up must find whatever it fails to discard. It can be called again.
func (u *Uploads) Stop() {
	u.fail(errStopped)
	u.mu.Lock()
	writing := u.writing
	u.writing = nil
	u.mu.Unlock()
	u.finishing.Wait()
	u.release()
	var discarding sync.WaitGroup
	for file := range writing {
		discarding.Go(func() { _ = file.discard() })
	}
	discarding.Wait()
}
