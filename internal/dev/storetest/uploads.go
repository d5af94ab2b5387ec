package storetest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/athenaload/athenaload/internal/store"
)

// write uses pieces that fit no block or part evenly.
func (s *suite) write(w io.Writer, data []byte) {
	s.Helper()
	for piece := range slices.Chunk(data, 100_003) {
		n, err := w.Write(piece)
		if err != nil || n != len(piece) {
			s.Fatalf("wrote %d of %d bytes: %v", n, len(piece), err)
		}
	}
}

func (s *suite) stage(key string, data []byte) store.Staged {
	s.Helper()
	var started []store.Upload
	w, err := s.store.Stage(s.Context(), key, func(u store.Upload) { started = append(started, u) })
	s.check(err)
	s.write(w, data)
	staged, err := w.Finish()
	s.check(err)
	s.check(w.Discard())
	if staged.Key != key || staged.ID == "" || staged.Size != int64(len(data)) || !slices.Equal(started, []store.Upload{staged.Upload}) {
		s.Fatalf("staged %d bytes at %q as %+v, announced as %+v", len(data), key, staged, started)
	}
	return staged
}

// complete acts as another process would, from the upload's JSON alone.
func (s *suite) complete(staged store.Staged) {
	s.Helper()
	record, err := json.Marshal(staged)
	s.check(err)
	var read store.Staged
	s.check(json.Unmarshal(record, &read))
	s.check(s.store.Complete(s.Context(), read, store.Condition{}))
}

func (s *suite) wantState(staged store.Staged, open, owns bool) {
	s.Helper()
	isOpen, err := s.store.IsOpen(s.Context(), staged.Upload)
	s.check(err)
	isOwned, err := s.store.Owns(s.Context(), staged)
	s.check(err)
	if isOpen != open || isOwned != owns {
		s.Fatalf("the upload of %q: open %t and owns %t, want %t and %t", staged.Key, isOpen, isOwned, open, owns)
	}
}

func (s *suite) create() {
	for _, size := range []int{0, 100, PartSize + 1} {
		s.put("k", "old")
		data := Bytes(1, size)
		w, err := s.store.Create(s.Context(), "k")
		s.check(err)
		s.write(w, data)
		s.wantKeys("k")
		s.wantContent("k", []byte("old"))
		s.check(w.Publish())
		s.check(w.Discard())
		s.wantContent("k", data)

		w, err = s.store.Create(s.Context(), "dropped")
		s.check(err)
		s.write(w, data)
		s.check(w.Discard())
		s.wantKeys("k")
		s.wantUploads("")
	}
}

func (s *suite) stageAndComplete() {
	other := *s
	other.store = s.open("sales")
	for _, size := range []int{0, 1, PartSize, 2*PartSize + 1} {
		s.put("p=1/k", "old")
		data := Bytes(2, size)
		staged := s.stage("p=1/k", data)
		s.check(s.store.Sync(s.Context()))
		other.wantKeys("p=1/k")
		other.wantContent("p=1/k", []byte("old"))
		other.wantState(staged, true, false)

		other.complete(staged)
		s.wantState(staged, false, true)
		if err := s.store.Complete(s.Context(), staged, store.Condition{}); err != nil {
			s.wantError("a second completion", err, store.ErrUploadGone)
		}
		s.check(s.store.Abort(s.Context(), staged.Upload))
		s.wantContent("p=1/k", data)
		s.wantUploads("")
	}
}

func (s *suite) completeConditionally() {
	stale := s.put("k", "older")
	version := s.put("k", "old")
	staged := s.stage("k", []byte("new"))
	for _, condition := range []store.Condition{{IfAbsent: true}, {IfVersion: stale}} {
		s.wantError(fmt.Sprintf("%+v", condition), s.store.Complete(s.Context(), staged, condition), store.ErrPrecondition)
		s.wantContent("k", []byte("old"))
		s.wantState(staged, true, false)
	}
	s.check(s.store.Complete(s.Context(), staged, store.Condition{IfVersion: version}))
	s.wantContent("k", []byte("new"))

	s.check(s.store.Complete(s.Context(), s.stage("fresh", []byte("new")), store.Condition{IfAbsent: true}))
	s.wantContent("fresh", []byte("new"))
}

func (s *suite) ownership() {
	first := s.stage("k", []byte("same"))
	second := s.stage("k", []byte("same"))
	s.wantState(first, true, false)
	s.complete(first)
	s.wantState(first, false, true)
	s.wantState(second, true, false)
	s.complete(second)
	s.wantState(first, false, false)
	s.wantState(second, false, true)
	s.put("k", "same")
	s.wantState(second, false, false)
}

func (s *suite) abort() {
	s.put("k", "old")
	staged := s.stage("k", []byte("new"))
	for _, upload := range []store.Upload{staged.Upload, staged.Upload, {Key: "k"}} {
		s.check(s.open("sales").Abort(s.Context(), upload))
	}
	s.wantState(staged, false, false)
	s.wantError("Complete", s.store.Complete(s.Context(), staged, store.Condition{}), store.ErrUploadGone)
	s.wantContent("k", []byte("old"))
	s.wantUploads("")
}

func (s *suite) discard() {
	for _, size := range []int{0, 10, 2*PartSize + 10} {
		w, err := s.store.Stage(s.Context(), "k", nil)
		s.check(err)
		s.write(w, Bytes(3, size))
		s.check(w.Discard())
		s.check(w.Discard())
		if _, err := w.Finish(); err == nil {
			s.Fatal("a discarded upload was finished")
		}
		s.wantKeys()
		s.wantUploads("")
	}
}

func (s *suite) cancelledWriter() {
	for _, size := range []int{10, 2*PartSize + 10} {
		ctx, cancel := context.WithCancel(s.Context())
		defer cancel()
		finished, err := s.store.Stage(ctx, "finished", nil)
		s.check(err)
		discarded, err := s.store.Stage(ctx, "discarded", nil)
		s.check(err)
		published, err := s.store.Create(ctx, "published")
		s.check(err)
		s.write(io.MultiWriter(finished, discarded, published), Bytes(4, size))
		cancel()

		_, err = discarded.Write([]byte("more"))
		s.wantError("Write", err, context.Canceled)
		s.check(discarded.Discard())
		_, err = finished.Finish()
		s.wantError("Finish", err, context.Canceled)
		s.wantError("Publish", published.Publish(), context.Canceled)
		s.wantKeys()
		s.wantUploads("")
	}
}

func (s *suite) openUploads() {
	var uploads []store.Upload
	for _, key := range []string{"a/1", "a/1", "a/1", "a/12", "b 1/1", "b 1/2"} {
		uploads = append(uploads, s.stage(key, []byte(key)).Upload)
	}
	s.wantUploads("", uploads...)
	s.wantUploads("a/1", uploads[:4]...)
	s.wantUploads("b", uploads[4:]...)
	s.wantUploads("c")
	for _, upload := range uploads {
		s.check(s.store.Abort(s.Context(), upload))
	}
	s.wantUploads("")
}

// manyWriters keeps all its writers open in one goroutine, where any that waited for another would hang.
func (s *suite) manyWriters() {
	const count, rounds, size = 80, 2, 20_000
	writers := make([]store.StageWriter, count)
	for i := range writers {
		var err error
		writers[i], err = s.store.Stage(s.Context(), fmt.Sprintf("p=%d/f", i), nil)
		s.check(err)
	}
	for round := range rounds {
		for i, w := range writers {
			s.write(w, Bytes(byte(i), rounds*size)[round*size:][:size])
		}
	}
	var group errgroup.Group
	for _, w := range writers {
		group.Go(func() error {
			staged, err := w.Finish()
			if err != nil {
				return err
			}
			return s.store.Complete(s.Context(), staged, store.Condition{IfAbsent: true})
		})
	}
	s.check(group.Wait())
	for i := range writers {
		s.wantContent(fmt.Sprintf("p=%d/f", i), Bytes(byte(i), rounds*size))
	}
	s.wantUploads("")
}
