package s3store

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/dev/storetest"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
)

// configWithoutRetries has the product's retry policy, with no budget for transient faults.
func configWithoutRetries(t *testing.T, fake *fakeaws.Server) aws.Config {
	connection := fake.Connection("test")
	connection.MaxRetries = -1
	return must(athena.Connect(t.Context(), connection)).Config()
}

func TestEveryRequestFindsTheBucketsRegion(t *testing.T) {
	for _, silent := range []bool{false, true} {
		fake := fakeaws.Start(t, fakeaws.Options{})
		fake.ConfigureBucket(fakeaws.Bucket, fakeaws.BucketSettings{Region: "eu-north-1", RegionOnlyOnHeadBucket: silent})
		newStore := func() *Store {
			return must(New(NewClient(configWithoutRetries(t, fake)), tableURL, Options{PartSize: partSize}))
		}
		data := storetest.Bytes(1, partSize+1)
		for _, r := range requests(t, must(stage(t, newStore(), "k", data))) {
			fake.ResetCalls()
			s := newStore()
			check(t, r.send(s))
			must(s.Put(t.Context(), "later", nil, store.PutOptions{}))
			redirected := slices.DeleteFunc(fake.Calls(), func(c fakeaws.Call) bool {
				return c.Outcome != "PermanentRedirect" || c.Operation == "HeadBucket"
			})
			if len(redirected) != 1 || (len(fake.Calls("HeadBucket")) > 0) != silent {
				t.Errorf("%s made the calls %v", r.operation, fake.Calls())
			}
		}
		wantObject(t, fake, "k", data)
		must(newStore().Put(t.Context(), "body", []byte("sent twice"), store.PutOptions{Condition: store.Condition{IfAbsent: true}}))
		wantObject(t, fake, "body", []byte("sent twice"))
	}
}

// hostLog notes the hosts that requests name. The fake behind it answers them all without a socket.
type hostLog struct {
	next  aws.HTTPClient
	mu    sync.Mutex
	hosts []string
}

func (h *hostLog) Do(request *http.Request) (*http.Response, error) {
	h.mu.Lock()
	h.hosts = append(h.hosts, request.URL.Host)
	h.mu.Unlock()
	return h.next.Do(request)
}

func TestRegionChangesTheHostUnlessAnEndpointIsSet(t *testing.T) {
	for endpoint, want := range map[string][]string{
		"https://store.invalid": {"store.invalid"},
		"":                      {"s3.us-east-1.amazonaws.com", "s3.eu-north-1.amazonaws.com", "s3.us-east-1.amazonaws.com"},
	} {
		fake := fakeaws.Start(t, fakeaws.Options{})
		fake.ConfigureBucket("far", fakeaws.BucketSettings{Region: "eu-north-1", RegionOnlyOnHeadBucket: true})
		config := fake.Config("test")
		log := &hostLog{next: config.HTTPClient}
		config.HTTPClient, config.BaseEndpoint = log, optional(endpoint)
		client := NewClient(config, func(o *s3.Options) { o.UsePathStyle = true })
		for _, url := range []string{"s3://far/t", tableURL} {
			must(must(New(client, url, Options{})).Put(t.Context(), "k", nil, store.PutOptions{}))
		}
		if got := slices.Compact(log.hosts); !slices.Equal(got, want) {
			t.Errorf("with the endpoint %q, requests went to %q", endpoint, got)
		}
	}
}

func TestRedirectThatLeadsNowhereIsRefused(t *testing.T) {
	fake, s := setUp(t, Options{})
	inject(fake, "GetObject", always(fakeaws.Fault{Code: "PermanentRedirect", Status: http.StatusMovedPermanently})...)
	_, _, err := s.Get(t.Context(), "k")
	if !errors.Is(err, store.ErrRefused) || !strings.Contains(err.Error(), "--region") || len(fake.Calls()) != 1 {
		t.Errorf("after %v: %v", fake.Calls(), err)
	}
}

func TestSlowDownHasTheThrottlingBudget(t *testing.T) {
	fake := fakeaws.Start(t, fakeaws.Options{})
	s := must(New(NewClient(configWithoutRetries(t, fake)), tableURL, Options{}))
	slowDown := fakeaws.Fault{Fail: fakeaws.Throttled}
	for _, r := range requests(t, must(stage(t, s, "k", nil))) {
		fake.ResetCalls()
		inject(fake, r.operation, always(slowDown)...)
		err := r.send(s)
		if calls := len(fake.Calls(r.operation)); err == nil || errors.Is(err, store.ErrRefused) || !strings.Contains(err.Error(), "--throttle-attempts") || calls != 8 {
			t.Errorf("%s, in %d calls: %v", r.operation, calls, err)
		}
		inject(fake, r.operation, always(slowDown)[:7]...)
		check(t, r.send(s))
	}
	inject(fake, "DeleteObjects", always(fakeaws.Fault{FailItems: []string{"t/k"}, ItemCode: "SlowDown"})[:7]...)
	check(t, s.Delete(t.Context(), store.Object{Key: "k"}))
}

func TestDirectoryBucketsHoldNoTables(t *testing.T) {
	check(t, CheckTableBucket("x-s3--logs"))
	wantError(t, CheckTableBucket("lake--use1-az4--x-s3"), fault.ErrConfig)
	wantError(t, CheckTableBucket("point--use1-az4--xa-s3"), fault.ErrConfig)
}
