package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing/iotest"

	"github.com/athenaload/athenaload/internal/store"
)

func (s *suite) putAndGet() {
	var versions []string
	for _, content := range []string{"one", "two", ""} {
		version := s.put("a/b", content)
		if version == "" || slices.Contains(versions, version) {
			s.Fatalf("version %q after %q", version, versions)
		}
		versions = append(versions, version)
		s.wantContent("a/b", []byte(content))

		_, got, err := s.store.Get(s.Context(), "a/b")
		s.check(err)
		stat, err := s.store.Stat(s.Context(), "a/b")
		s.check(err)
		described := []store.Object{got, stat}
		for listed, err := range s.store.List(s.Context(), store.ListOptions{}) {
			s.check(err)
			described = append(described, listed)
		}
		s.wantKeys("a/b")
		for _, object := range described {
			if object.Key != "a/b" || object.Size != int64(len(content)) || object.Version != version || object.Modified.IsZero() {
				s.Fatalf("got %+v, want size %d and version %s", object, len(content), version)
			}
		}
	}
	if root := s.store.URL(""); s.store.URL("a") != root+"a" || !strings.HasSuffix(root[:len(root)-1], "sales") {
		s.Fatalf("the location is %q, and a key in it %q", root, s.store.URL("a"))
	}
}

func (s *suite) missing() {
	s.wantKeys()
	s.wantUploads("")
	s.put("folder/file", "x")
	for _, key := range []string{"absent", "folder", "folder/fil", "folder/file/below"} {
		_, _, err := s.store.Get(s.Context(), key)
		s.wantError("Get "+key, err, store.ErrNotFound)
		_, err = s.store.Read(s.Context(), key)
		s.wantError("Read "+key, err, store.ErrNotFound)
		_, err = s.store.Stat(s.Context(), key)
		s.wantError("Stat "+key, err, store.ErrNotFound)
		_, err = s.store.Open(s.Context(), key)
		s.wantError("Open "+key, err, store.ErrNotFound)
	}
}

func (s *suite) awkwardKeys() {
	keys := []string{"k=a b/f", "k=a+b/f", "k=a%2Fb/f", "k=%25/f", "k=%/f", "k=é日本🙂/f", "k=a&b;c'd/f", "k=a..b/f", "k=}~!$,@(/f", "_own/_f"}
	slices.Sort(keys)
	var objects []store.Object
	for _, key := range keys {
		staged := s.stage(key, []byte(key))
		s.wantUploads("", staged.Upload)
		s.complete(staged)
		s.wantContent(key, []byte(key))
		objects = append(objects, store.Object{Key: key})
	}
	s.wantListed(store.ListOptions{PageSize: 1}, keys...)
	s.check(s.store.Delete(s.Context(), objects...))
	s.wantKeys()
}

func (s *suite) refusedKeys() {
	for _, key := range []string{"..", "../outside", "a/../../outside", strings.Repeat("k", store.MaxKeyBytes+1)} {
		_, err := s.store.Put(s.Context(), key, nil, store.PutOptions{})
		s.wantError("Put", err, store.ErrRefused)
		_, _, err = s.store.Get(s.Context(), key)
		s.wantError("Get", err, store.ErrRefused)
		_, err = s.store.Stage(s.Context(), key, nil)
		s.wantError("Stage", err, store.ErrRefused)
		_, err = s.store.Create(s.Context(), key)
		s.wantError("Create", err, store.ErrRefused)
		s.wantError("Delete", s.store.Delete(s.Context(), store.Object{Key: key}), store.ErrRefused)
	}
}

func (s *suite) putIf(key, content string, condition store.Condition) error {
	_, err := s.open("sales").Put(s.Context(), key, []byte(content), store.PutOptions{Condition: condition})
	return err
}

func (s *suite) conditions() {
	s.check(s.putIf("k", "first", store.Condition{IfAbsent: true}))
	s.wantError("a second creation", s.putIf("k", "second", store.Condition{IfAbsent: true}), store.ErrPrecondition)
	s.wantContent("k", []byte("first"))

	version := s.put("k", "third")
	s.check(s.putIf("k", "fourth", store.Condition{IfVersion: version}))
	s.wantError("a stale version", s.putIf("k", "fifth", store.Condition{IfVersion: version}), store.ErrPrecondition)
	s.wantContent("k", []byte("fourth"))

	if !s.subject.VersionMatchesAbsent {
		s.wantError("a version of nothing", s.putIf("absent", "x", store.Condition{IfVersion: version}), store.ErrPrecondition)
	}
	s.wantKeys("k")
}

func (s *suite) oneRacerWins() {
	for key, condition := range map[string]store.Condition{"new": {IfAbsent: true}, "old": {IfVersion: s.put("old", "start")}} {
		errs := make([]error, 8)
		var racers sync.WaitGroup
		for i := range errs {
			racers.Go(func() { errs[i] = s.putIf(key, fmt.Sprint(i), condition) })
		}
		racers.Wait()
		winner := slices.Index(errs, nil)
		for i, err := range errs {
			if i != winner {
				s.wantError("a loser", err, store.ErrPrecondition)
			}
		}
		s.wantContent(key, fmt.Append(nil, winner))
	}
}

func (s *suite) listing() {
	// In byte order, "-" and "." come before "/", and "0" after it.
	keys := []string{"B", "a-b", "a.b", "a/b", "a/c/d", "a/e", "a0", "b/a", "é"}
	for _, key := range slices.Backward(keys) {
		s.put(key, key)
	}
	for _, size := range []int{0, 2} {
		s.wantListed(store.ListOptions{PageSize: size}, keys...)
		s.wantListed(store.ListOptions{PageSize: size, Prefix: "a"}, keys[1:7]...)
		s.wantListed(store.ListOptions{PageSize: size, Prefix: "a/"}, keys[3:6]...)
		s.wantListed(store.ListOptions{PageSize: size, Prefix: "none/"})
		s.wantListed(store.ListOptions{PageSize: size, After: "a/b"}, keys[4:]...)
		s.wantListed(store.ListOptions{PageSize: size, Prefix: "a/", After: "a/c"}, keys[4:6]...)
	}
	for object, err := range s.store.List(s.Context(), store.ListOptions{PageSize: 2}) {
		if err != nil || object.Key != keys[0] {
			s.Fatalf("the first object is %+v, %v", object, err)
		}
		break
	}
}

func (s *suite) deletion() {
	s.check(s.store.Delete(s.Context()))
	// More than fit one request to S3, most of them missing.
	objects := make([]store.Object, 1100)
	for i := range objects {
		objects[i].Key = fmt.Sprintf("p/%04d", i)
		if i%500 == 0 || i == len(objects)-1 {
			s.put(objects[i].Key, "x")
		}
	}
	s.put("p/kept", "x")
	s.check(s.store.Delete(s.Context(), objects...))
	s.check(s.store.Sync(s.Context()))
	s.wantKeys("p/kept")
}

func (s *suite) deletionByVersion() {
	changed := store.Object{Key: "changed", Version: s.put("changed", "old")}
	same := store.Object{Key: "same", Version: s.put("same", "old")}
	s.put("changed", "newer")
	err := s.store.Delete(s.Context(), changed, same)
	if s.subject.IgnoresDeleteVersion {
		s.check(err)
		s.wantKeys()
	} else {
		s.wantError("Delete", err, store.ErrPrecondition)
		s.wantKeys("changed")
	}
	s.check(s.store.Delete(s.Context(), same))
}

func (s *suite) randomAccess() {
	for _, content := range [][]byte{Bytes(1, 40), {}} {
		s.put("k", string(content))
		reader, err := s.store.Open(s.Context(), "k")
		s.check(err)
		if reader.Size() != int64(len(content)) {
			s.Fatalf("size %d, want %d", reader.Size(), len(content))
		}
		s.check(iotest.TestReader(io.NewSectionReader(reader, 0, reader.Size()), content))

		start := len(content) / 2
		got := make([]byte, 100)
		n, err := reader.ReadAt(got, int64(start))
		if !errors.Is(err, io.EOF) || !bytes.Equal(got[:n], content[start:]) {
			s.Fatalf("a read past the end gave %d bytes and %v", n, err)
		}
		s.check(reader.Close())
	}
}

func (s *suite) streaming() {
	for _, content := range [][]byte{{}, Bytes(1, 40), Bytes(2, 300_000)} {
		s.put("k", string(content))
		stream, err := s.store.Read(s.Context(), "k")
		s.check(err)
		s.check(iotest.TestReader(stream, content))
		s.check(stream.Close())
	}

	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	stream, err := s.store.Read(ctx, "k")
	s.check(err)
	cancel()
	_, err = io.ReadAll(stream)
	s.wantError("a cancelled stream", err, context.Canceled)
	s.check(stream.Close())
}

func (s *suite) neighbour() {
	other := *s
	other.store = s.open("sales_2023")
	other.put("k", "theirs")
	staged := other.stage("staged", []byte("theirs"))

	s.wantKeys()
	s.wantUploads("")
	s.check(s.store.Delete(s.Context(), store.Object{Key: "k"}, store.Object{Key: "_2023/k"}))
	other.wantContent("k", []byte("theirs"))
	other.complete(staged)
}

func (s *suite) cancelled() {
	s.put("k", "old")
	staged := s.stage("k", []byte("new"))
	ctx, cancel := context.WithCancel(s.Context())
	cancel()

	_, err := s.store.Put(ctx, "k", []byte("new"), store.PutOptions{})
	s.wantError("Put", err, context.Canceled)
	_, _, err = s.store.Get(ctx, "k")
	s.wantError("Get", err, context.Canceled)
	_, err = s.store.Owns(ctx, staged)
	s.wantError("Owns", err, context.Canceled)
	_, err = s.store.IsOpen(ctx, staged.Upload)
	s.wantError("IsOpen", err, context.Canceled)
	s.wantError("Delete", s.store.Delete(ctx, store.Object{Key: "k"}), context.Canceled)
	s.wantError("Complete", s.store.Complete(ctx, staged, store.Condition{}), context.Canceled)
	err = nil
	for _, listErr := range s.store.List(ctx, store.ListOptions{}) {
		err = listErr
	}
	s.wantError("List", err, context.Canceled)

	s.wantContent("k", []byte("old"))
	s.check(s.store.Abort(s.Context(), staged.Upload))
}
