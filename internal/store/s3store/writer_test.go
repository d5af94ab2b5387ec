package s3store

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/dev/storetest"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
)

// inBubble runs a test on a fake clock, and fails it if it leaves a goroutine behind.
func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestPartsGoOutWhileWritingWithinTheBudget(t *testing.T) {
	data := storetest.Bytes(1, 5*partSize+7)
	for _, c := range []struct {
		name           string
		memory         int64
		sent, onDiskMB int
	}{
		{"the writer waits for memory", 2 * partSize, 2, 0},
		{"large parts go through disk", 1 << 20, partsInFlight, 24},
	} {
		inBubble(t, c.name, func(t *testing.T) {
			fake, s := setUp(t, Options{Memory: c.memory})
			held := make(chan struct{})
			inject(fake, "UploadPart", always(fakeaws.Fault{Block: held})...)
			var staged store.Staged
			var writing sync.WaitGroup
			writing.Go(func() { staged = must(stage(t, s, "k", data)) })

			synctest.Wait()
			s.buffers.mu.Lock()
			if sent, onDisk := len(fake.Calls("UploadPart")), s.buffers.fileBlocks*blockSize>>20; sent != c.sent || onDisk != c.onDiskMB {
				t.Errorf("%d parts are out and %d MiB on disk", sent, onDisk)
			}
			s.buffers.mu.Unlock()
			close(held)
			writing.Wait()
			check(t, s.Complete(t.Context(), staged, store.Condition{}))
			wantObject(t, fake, "k", data)
		})
	}
}

func TestWritersDoNotWaitForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake, s := setUp(t, Options{Memory: 2 * partSize})
		var writers []store.StageWriter
		for i := range 3 {
			w := must(s.Stage(t.Context(), fmt.Sprint(i), nil))
			must(w.Write(storetest.Bytes(byte(i), partSize-1)))
			writers = append(writers, w)
		}
		if calls := fake.Calls(); len(calls) > 0 {
			t.Errorf("before any part was full: %v", calls)
		}
		for i, w := range writers {
			check(t, s.Complete(t.Context(), must(w.Finish()), store.Condition{}))
			wantObject(t, fake, fmt.Sprint(i), storetest.Bytes(byte(i), partSize-1))
		}
	})
}

func TestSmallFilesGoTogetherAndHoldLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const files = 200
		fake, s := setUp(t, Options{})
		held := make(chan struct{})
		fake.SetHook(func(fakeaws.Call) fakeaws.Fault { return fakeaws.Fault{Block: held} })
		var staging sync.WaitGroup
		for i := range files {
			staging.Go(func() { must(stage(t, s, fmt.Sprint(i), []byte("x"))) })
		}
		synctest.Wait()
		s.buffers.mu.Lock()
		if calls, blocks := len(fake.Calls()), s.buffers.sending; calls != parallelRequests || blocks != files {
			t.Errorf("%d requests at once, holding %d blocks", calls, blocks)
		}
		s.buffers.mu.Unlock()
		close(held)
		staging.Wait()
		if calls, open := len(fake.Calls()), len(fake.Uploads()); calls != 2*files || open != files || len(fake.Keys(fakeaws.Bucket, "")) > 0 {
			t.Errorf("%d calls made %d uploads and objects %q", calls, open, fake.Keys(fakeaws.Bucket, ""))
		}
	})
}

func TestConnectionsAreReused(t *testing.T) {
	const files = 500
	fake := fakeaws.Start(t, fakeaws.Options{})
	var connections atomic.Int64
	server := httptest.NewUnstartedServer(fake)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	config := fake.Config("test")
	config.HTTPClient = nil
	client := must(athena.Connect(t.Context(), athena.Connection{AWS: &config, EndpointURL: server.URL}))
	defer client.Close()
	s := must(New(NewClient(client.Config()), tableURL, Options{}))

	var staging sync.WaitGroup
	for i := range files {
		staging.Go(func() { must(stage(t, s, fmt.Sprint(i), []byte("x"))) })
	}
	staging.Wait()
	if n := connections.Load(); n > files/2 {
		t.Fatalf("%d requests took %d connections", 2*files, n)
	}
}

func TestCancellationLeavesNothing(t *testing.T) {
	for _, operation := range []string{"CreateMultipartUpload", "UploadPart"} {
		for _, size := range []int{1, 3 * partSize} {
			inBubble(t, fmt.Sprint(operation, size), func(t *testing.T) {
				fake, s := setUp(t, Options{Memory: 2 * partSize})
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				inject(fake, operation, fakeaws.Fault{After: cancel})
				w := must(s.Stage(ctx, "k", nil))
				_, writeErr := w.Write(make([]byte, size))
				_, err := w.Finish()
				wantError(t, errors.Join(writeErr, err), context.Canceled)
				wantNoUploads(t, fake)
			})
		}
	}
}

func TestSilentServerDoesNotHoldUpCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake, s := setUp(t, Options{})
		fake.SetHook(func(fakeaws.Call) fakeaws.Fault { return fakeaws.Fault{Block: make(chan struct{})} })
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := must(s.Stage(ctx, "k", nil)).Finish()
		wantError(t, err, context.DeadlineExceeded)
	})
}

func TestFailedPartStopsTheWriter(t *testing.T) {
	for code, want := range map[string]error{"AccessDenied": store.ErrRefused, codeNoSuchUpload: store.ErrUploadGone} {
		inBubble(t, code, func(t *testing.T) {
			fake, s := setUp(t, Options{})
			inject(fake, "UploadPart", fakeaws.Fault{Code: code})
			w := must(s.Stage(t.Context(), "k", nil))
			_, _ = w.Write(make([]byte, partSize)) // it may return before the part fails
			synctest.Wait()
			_, err := w.Write([]byte("x"))
			wantError(t, err, want)
			_, err = w.Finish()
			wantError(t, err, want)
			wantNoUploads(t, fake)
		})
	}
}

func TestRetriedPartIsSentWhole(t *testing.T) {
	fake, s := setUp(t, Options{Memory: 1 << 20})
	data := storetest.Bytes(2, partSize+100)
	inject(fake, "UploadPart", fakeaws.Fault{LoseReply: true})
	check(t, s.Complete(t.Context(), must(stage(t, s, "k", data)), store.Condition{}))
	wantObject(t, fake, "k", data)
}

func TestLostReplyToTheStartLeavesNoStray(t *testing.T) {
	lost := fakeaws.Fault{LoseReply: true}
	startEmpty := func(t *testing.T, s *Store) {
		must(s.client.CreateMultipartUpload(t.Context(), &s3.CreateMultipartUploadInput{Bucket: &s.bucket, Key: new("t/k")}))
	}
	for _, c := range []struct {
		name   string
		before func(*testing.T, *Store)
		faults []fakeaws.Fault
		open   int
	}{
		{"once", nil, []fakeaws.Fault{lost}, 1},
		{"every time", nil, always(lost), 0},
		{"beside a staged upload", func(t *testing.T, s *Store) { must(stage(t, s, "k", nil)) }, []fakeaws.Fault{lost}, 2},
		{"beside an older empty one", func(t *testing.T, s *Store) { startEmpty(t, s); time.Sleep(time.Minute) }, []fakeaws.Fault{lost}, 2},
		{"beside one that cannot be told from it", startEmpty, []fakeaws.Fault{lost}, 3},
		{"throttled, not lost", startEmpty, []fakeaws.Fault{{Fail: fakeaws.Throttled}}, 2},
	} {
		inBubble(t, c.name, func(t *testing.T) {
			fake, s := setUp(t, Options{})
			if c.before != nil {
				c.before(t, s)
			}
			others := fake.Uploads()
			inject(fake, "CreateMultipartUpload", c.faults...)
			_, err := stage(t, s, "k", []byte("x"))
			if open := fake.Uploads(); len(open) != c.open || (err != nil) != (c.open == 0) || len(others) > 0 && open[0].ID != others[0].ID {
				t.Fatalf("%v, leaving %+v", err, open)
			}
		})
	}
}

func TestPublishAfterFaults(t *testing.T) {
	fake, s := setUp(t, Options{})
	data := storetest.Bytes(3, partSize)
	publish := func(fault fakeaws.Fault) error {
		inject(fake, "CompleteMultipartUpload", fault)
		w := must(s.Create(t.Context(), "k"))
		must(w.Write(data))
		defer wantNoUploads(t, fake)
		return w.Publish()
	}
	wantError(t, publish(fakeaws.Fault{Fail: fakeaws.Denied}), store.ErrRefused)
	check(t, publish(fakeaws.Fault{LoseReply: true}))
	wantObject(t, fake, "k", data)
}

func TestPartLimit(t *testing.T) {
	fake, s := setUp(t, Options{})
	s.maxParts = 2
	data := storetest.Bytes(4, 2*partSize+1)
	for _, size := range []int{partSize + 1, 2 * partSize} {
		check(t, s.Complete(t.Context(), must(stage(t, s, "k", data[:size])), store.Condition{}))
		wantObject(t, fake, "k", data[:size])
	}
	if _, err := stage(t, s, "k", data); !errors.Is(err, fault.ErrLimit) || !strings.Contains(err.Error(), "--multipart-size") {
		t.Fatal(err)
	}
	wantNoUploads(t, fake)
}

func TestUnusableTempDir(t *testing.T) {
	_, s := setUp(t, Options{Memory: blockSize})
	s.buffers.tempDir = filepath.Join(t.TempDir(), "absent")
	if _, err := stage(t, s, "k", make([]byte, blockSize+1)); err == nil || !strings.Contains(err.Error(), "--temp-dir") {
		t.Fatal(err)
	}
}
