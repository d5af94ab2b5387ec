package s3store

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/dev/storetest"
	"github.com/athenaload/athenaload/internal/store"
)

const (
	tableURL = "s3://" + fakeaws.Bucket + "/t/"
	partSize = storetest.PartSize
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// setUp returns a store with the product's retry policy. When the test ends it must hold no buffer or file.
func setUp(t *testing.T, options Options) (*fakeaws.Server, *Store) {
	fake := fakeaws.Start(t, fakeaws.Options{})
	connection := fake.Connection("test")
	connection.MaxRetries = 1
	config := must(athena.Connect(t.Context(), connection)).Config()
	options.PartSize, options.TempDir = partSize, t.TempDir()
	s := must(New(NewClient(config), tableURL, options))
	budget := s.buffers.free
	t.Cleanup(func() {
		pool := s.buffers
		if left := must(os.ReadDir(options.TempDir)); pool.free != budget || pool.sending != 0 || pool.file != nil || len(left) > 0 {
			t.Errorf("%d of %d blocks are free, %d sending; open file %v; files %v", pool.free, budget, pool.sending, pool.file, left)
		}
	})
	return fake, s
}

// inject gives the next calls of an operation the faults, in turn.
func inject(fake *fakeaws.Server, operation string, faults ...fakeaws.Fault) {
	var calls atomic.Int64
	fake.SetHook(func(c fakeaws.Call) fakeaws.Fault {
		if c.Operation == operation {
			if i := int(calls.Add(1)) - 1; i < len(faults) {
				return faults[i]
			}
		}
		return fakeaws.Fault{}
	})
}

func always(fault fakeaws.Fault) []fakeaws.Fault { return slices.Repeat([]fakeaws.Fault{fault}, 100) }

func stage(t *testing.T, s *Store, key string, data []byte) (store.Staged, error) {
	w, err := s.Stage(t.Context(), key, nil)
	if err != nil {
		return store.Staged{}, err
	}
	if _, err := w.Write(data); err != nil {
		return store.Staged{}, errors.Join(err, w.Discard())
	}
	return w.Finish()
}

func wantObject(t *testing.T, fake *fakeaws.Server, key string, want []byte) {
	t.Helper()
	if got, found := fake.Object(fakeaws.Bucket, "t/"+key); !found || !bytes.Equal(got.Body, want) {
		t.Fatalf("%s has %d bytes (found: %t), which are not the %d written", key, got.Size, found, len(want))
	}
}

func wantNoUploads(t *testing.T, fake *fakeaws.Server) {
	t.Helper()
	if open := fake.Uploads(); len(open) > 0 {
		t.Fatalf("open uploads: %+v", open)
	}
}
