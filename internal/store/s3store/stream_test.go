package s3store

import (
	"errors"
	"io"
	"net/http"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/store"
)

// cutEvery ends each body that is longer than length with err.
type cutEvery struct {
	next   aws.HTTPClient
	length int64
	err    error
}

func (c cutEvery) Do(request *http.Request) (*http.Response, error) {
	response, err := c.next.Do(request)
	if err == nil && response.StatusCode/100 == 2 && response.ContentLength > c.length {
		response.Body = io.NopCloser(io.MultiReader(io.LimitReader(response.Body, c.length), iotest.ErrReader(c.err)))
	}
	return response, err
}

func TestStreamThatBreaksOff(t *testing.T) {
	const content = "0123456789"
	for name, c := range map[string]struct {
		cut      cutEvery
		replace  bool
		want     string
		wantErr  error
		requests int
	}{
		"unbroken":            {cut: cutEvery{length: 10}, want: content, requests: 1},
		"goes on":             {cut: cutEvery{length: 3, err: io.ErrUnexpectedEOF}, want: content, requests: 4},
		"ends without a word": {cut: cutEvery{length: 3, err: io.EOF}, want: content, requests: 4},
		"makes no progress":   {cut: cutEvery{err: io.EOF}, wantErr: io.ErrUnexpectedEOF, requests: 2},
		"replaced":            {cut: cutEvery{length: 3, err: io.EOF}, replace: true, want: "012", wantErr: store.ErrPrecondition, requests: 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fake := fakeaws.Start(t, fakeaws.Options{})
				fake.PutObject(fakeaws.Bucket, "t/k", []byte(content))
				config := fake.Config("test")
				c.cut.next = config.HTTPClient
				config.HTTPClient = c.cut
				awsapi.Policy{Retries: 1}.Install(&config)
				body := must(must(New(NewClient(config), tableURL, Options{})).Read(t.Context(), "k"))
				if c.replace {
					fake.PutObject(fakeaws.Bucket, "t/k", []byte("abcdefghij"))
				}
				got, err := io.ReadAll(body)
				if string(got) != c.want || !errors.Is(err, c.wantErr) || len(fake.Calls()) != c.requests {
					t.Errorf("got %q and %v in %d requests", got, err, len(fake.Calls()))
				}
				check(t, body.Close())
			})
		})
	}
}
