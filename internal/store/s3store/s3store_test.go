package s3store

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
)

type request struct {
	operation, action string
	send              func(*Store) error
}

// requests makes each kind of request that a store sends.
func requests(t *testing.T, staged store.Staged) []request {
	ctx := t.Context()
	stageOne := func(s *Store) error { _, err := stage(t, s, "other", []byte("x")); return err }
	return []request{
		{"PutObject", "s3:PutObject", func(s *Store) error { _, err := s.Put(ctx, "small", nil, store.PutOptions{}); return err }},
		{"GetObject", "s3:GetObject", func(s *Store) error { _, _, err := s.Get(ctx, "small"); return err }},
		{"HeadObject", "s3:GetObject", func(s *Store) error { _, err := s.Stat(ctx, "small"); return err }},
		{"HeadObject", "s3:GetObject", func(s *Store) error { _, err := s.Owns(ctx, staged); return err }},
		{"ListObjectsV2", "s3:ListBucket", func(s *Store) (err error) {
			for _, err = range s.List(ctx, store.ListOptions{}) {
			}
			return err
		}},
		{"ListMultipartUploads", "s3:ListBucketMultipartUploads", func(s *Store) (err error) {
			for _, err = range s.Uploads(ctx, "") {
			}
			return err
		}},
		{"ListParts", "s3:ListMultipartUploadParts", func(s *Store) error { _, err := s.IsOpen(ctx, staged.Upload); return err }},
		{"CreateMultipartUpload", "s3:PutObject", stageOne},
		{"UploadPart", "s3:PutObject", stageOne},
		{"CompleteMultipartUpload", "s3:PutObject", func(s *Store) error { return s.Complete(ctx, staged, store.Condition{}) }},
		{"AbortMultipartUpload", "s3:AbortMultipartUpload", func(s *Store) error { return s.Abort(ctx, staged.Upload) }},
		{"DeleteObjects", "s3:DeleteObject", func(s *Store) error { return s.Delete(ctx, store.Object{Key: "a"}) }},
		{"DeleteObject", "s3:DeleteObject", func(s *Store) error { return s.Delete(ctx, store.Object{Key: "a\x01"}) }},
	}
}

func TestDenialNamesTheActionAndIsNotRetried(t *testing.T) {
	fake, s := setUp(t, Options{})
	for _, r := range requests(t, must(stage(t, s, "k", nil))) {
		fake.ResetCalls()
		inject(fake, r.operation, always(fakeaws.Fault{Fail: fakeaws.Denied})...)
		err := r.send(s)
		if !errors.Is(err, store.ErrRefused) || errors.Is(err, store.ErrNotFound) || !strings.Contains(err.Error(), "allow "+r.action+" ") || len(fake.Calls(r.operation)) != 1 {
			t.Errorf("%s, in %d calls: %v", r.operation, len(fake.Calls(r.operation)), err)
		}
	}
}

func TestRetriesAreTheSDKsAlone(t *testing.T) {
	for _, failure := range []fakeaws.Failure{fakeaws.Transient, fakeaws.Throttled, fakeaws.Disconnected} {
		fake := fakeaws.Start(t, fakeaws.Options{})
		s := must(New(NewClient(fake.Config("test")), tableURL, Options{}))
		for _, r := range requests(t, must(stage(t, s, "k", nil))) {
			fake.ResetCalls()
			inject(fake, r.operation, always(fakeaws.Fault{Fail: failure})...)
			err := r.send(s)
			if calls := len(fake.Calls(r.operation)); err == nil || errors.Is(err, store.ErrRefused) || errors.Is(err, store.ErrNotFound) || calls != 3 {
				t.Errorf("%s, in %d calls: %v", r.operation, calls, err)
			}
			inject(fake, r.operation, fakeaws.Fault{Fail: failure})
			check(t, r.send(s))
		}
	}
}

func TestEveryRequestCarriesTheSettings(t *testing.T) {
	fake, s := setUp(t, Options{Connection: athena.Connection{KMSKey: "alias/k", ExpectedBucketOwner: fakeaws.Account}})
	for _, r := range requests(t, must(stage(t, s, "k", make([]byte, partSize+1)))) {
		check(t, r.send(s))
	}
	for _, call := range fake.Calls() {
		if call.Header.Get("X-Amz-Expected-Bucket-Owner") != fakeaws.Account {
			t.Errorf("%s names no owner", call)
		}
	}
	all := []fakeaws.Attributes{fake.Uploads()[0].Attributes}
	for _, object := range fake.Objects(fakeaws.Bucket, "") {
		all = append(all, object.Attributes)
	}
	for _, got := range all {
		if got.SSE != "aws:kms" || got.KMSKey != "alias/k" || got.ChecksumAlgorithm != "CRC32" {
			t.Errorf("stored with %+v", got)
		}
	}

	_, s = setUp(t, Options{Connection: athena.Connection{SSE: "AWS:KMS", ExpectedBucketOwner: "222222222222"}})
	_, err := s.Put(t.Context(), "k", nil, store.PutOptions{})
	if err == nil || !strings.Contains(err.Error(), "--expected-bucket-owner") || !strings.Contains(err.Error(), "kms:GenerateDataKey") {
		t.Errorf("another owner: %v", err)
	}
}

func TestChecksumsCanBeTurnedOff(t *testing.T) {
	fake := fakeaws.Start(t, fakeaws.Options{})
	config := fake.Config("test")
	config.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	s := must(New(NewClient(config), tableURL, Options{PartSize: partSize, Connection: athena.Connection{SSE: "aes256"}}))
	for _, size := range []int{1, partSize + 1} {
		check(t, s.Complete(t.Context(), must(stage(t, s, "k", make([]byte, size))), store.Condition{}))
		if object, _ := fake.Object(fakeaws.Bucket, "t/k"); object.ChecksumAlgorithm != "" || object.SSE != "AES256" {
			t.Errorf("stored with %+v", object.Attributes)
		}
	}
}

func TestMissingBucketIsNotAMissingObject(t *testing.T) {
	fake := fakeaws.Start(t, fakeaws.Options{})
	s := must(New(NewClient(fake.Config("test")), "s3://absent/t", Options{}))
	for _, r := range requests(t, store.Staged{Upload: store.Upload{Key: "k", ID: "1"}}) {
		if err := r.send(s); !errors.Is(err, store.ErrRefused) || !strings.Contains(err.Error(), "create the bucket absent") {
			t.Errorf("%s: %v", r.operation, err)
		}
	}
}

func TestRefusedRoleIsNotBlamedOnS3(t *testing.T) {
	fake := fakeaws.Start(t, fakeaws.Options{})
	inject(fake, "AssumeRole", always(fakeaws.Fault{Fail: fakeaws.Denied})...)
	connection := fake.Connection("test")
	connection.RoleARN = "arn:aws:iam::222222222222:role/loader"
	s := must(New(NewClient(must(athena.Connect(t.Context(), connection)).Config()), tableURL, Options{}))
	_, _, err := s.Get(t.Context(), "k")
	if !errors.Is(err, store.ErrRefused) || !strings.Contains(err.Error(), "sts:AssumeRole") || strings.Contains(err.Error(), "s3:GetObject") {
		t.Fatal(err)
	}
}

func TestPathStyleFollowsTheEndpoint(t *testing.T) {
	for _, source := range []string{"", "flag", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"} {
		t.Run(source, func(t *testing.T) {
			fake := fakeaws.Start(t, fakeaws.Options{})
			for _, pair := range fake.Env("test") {
				name, value, _ := strings.Cut(pair, "=")
				if strings.HasPrefix(name, "AWS_ENDPOINT_URL") && name != source {
					value = ""
				}
				t.Setenv(name, value)
			}
			var connection athena.Connection
			if source == "flag" {
				connection.EndpointURL = fake.URL()
			}
			// No request is sent.
			client := NewClient(must(athena.Connect(t.Context(), connection)).Config())
			if got := client.Options().UsePathStyle; got != (source != "") {
				t.Fatalf("UsePathStyle is %t", got)
			}
		})
	}
}

func TestLocations(t *testing.T) {
	client := NewClient(fakeaws.Start(t, fakeaws.Options{}).Config("test"))
	for given, want := range map[string]string{"s3://b": "s3://b/", "s3://b/": "s3://b/", "s3://b/a b": "s3://b/a b/", "s3://b/a/c/": "s3://b/a/c/"} {
		if got := must(New(client, given, Options{})).URL(""); got != want {
			t.Errorf("%s became %s", given, got)
		}
	}
	for given, size := range map[string]int64{"b/a": 0, "s3://": 0, "s3:///a": 0, "s3://b": partSize - 1, "s3://c": 6 << 30} {
		_, err := New(client, given, Options{PartSize: size})
		wantError(t, err, fault.ErrConfig)
	}
}

func TestConditionalPutAfterFaults(t *testing.T) {
	fake, s := setUp(t, Options{})
	create := func(key string, faults ...fakeaws.Fault) error {
		inject(fake, "PutObject", faults...)
		_, err := s.Put(t.Context(), key, []byte(key), store.PutOptions{Condition: store.Condition{IfAbsent: true}})
		wantObject(t, fake, key, []byte(key))
		return err
	}
	check(t, create("raced", fakeaws.Fault{Code: codeConflict, Status: http.StatusConflict}))
	wantError(t, create("lost", fakeaws.Fault{LoseReply: true}), store.ErrPrecondition)
	if err := create("lost, then denied", fakeaws.Fault{LoseReply: true}, fakeaws.Fault{Fail: fakeaws.Denied}); err == nil || errors.Is(err, store.ErrRefused) {
		t.Fatalf("a write that happened gave %v", err)
	}
}

func TestLaterWriteWinsOverAnUpload(t *testing.T) {
	fake, s := setUp(t, Options{})
	plain, conditional := must(stage(t, s, "k", []byte("ours"))), must(stage(t, s, "k", []byte("ours")))
	version := must(s.Put(t.Context(), "k", []byte("later"), store.PutOptions{}))
	check(t, s.Complete(t.Context(), plain, store.Condition{}))
	if must(s.Owns(t.Context(), plain)) {
		t.Error("the upload owns another's object")
	}
	wantError(t, s.Complete(t.Context(), conditional, store.Condition{IfVersion: version}), store.ErrPrecondition)
	wantObject(t, fake, "k", []byte("later"))
}

func TestErrorInsideACompletion(t *testing.T) {
	fake, s := setUp(t, Options{})
	staged := must(stage(t, s, "k", []byte("x")))
	inject(fake, "CompleteMultipartUpload", fakeaws.Fault{Code: "InternalError", Status: http.StatusOK})
	check(t, s.Complete(t.Context(), staged, store.Condition{}))
	wantObject(t, fake, "k", []byte("x"))
}

func TestKeyErrorsInsideADelete(t *testing.T) {
	fake, s := setUp(t, Options{})
	remove := func(faults ...fakeaws.Fault) error {
		fake.PutObject(fakeaws.Bucket, "t/a", nil)
		fake.PutObject(fakeaws.Bucket, "t/b", nil)
		inject(fake, "DeleteObjects", faults...)
		return s.Delete(t.Context(), must(s.Stat(t.Context(), "a")), store.Object{Key: "b"})
	}
	transient := fakeaws.Fault{FailItems: []string{"t/b"}}
	check(t, remove(transient))
	if keys := fake.Keys(fakeaws.Bucket, ""); len(keys) > 0 {
		t.Errorf("left %q", keys)
	}
	if err := remove(always(transient)...); err == nil || errors.Is(err, store.ErrRefused) || !strings.Contains(err.Error(), "t/b") {
		t.Errorf("a lasting fault gave %v", err)
	}
	if err := remove(fakeaws.Fault{FailItems: []string{"t/b"}, ItemCode: "AccessDenied"}); !errors.Is(err, store.ErrRefused) || !strings.Contains(err.Error(), "s3:DeleteObject") {
		t.Errorf("a denial gave %v", err)
	}
}

func TestOtherToolsKeysAreListedAndDeleted(t *testing.T) {
	fake, s := setUp(t, Options{})
	keys := []string{"", "a\x01", "a\r\n", "a//b", "b/", "c_$folder$"}
	for _, key := range keys {
		fake.PutObject(fakeaws.Bucket, "t/"+key, nil)
	}
	var objects []store.Object
	for object, err := range s.List(t.Context(), store.ListOptions{}) {
		check(t, err)
		objects = append(objects, object)
	}
	if !slices.EqualFunc(objects, keys, func(o store.Object, key string) bool { return o.Key == key }) {
		t.Fatalf("listed %+v", objects)
	}
	fake.PutObject(fakeaws.Bucket, "t/a\uFFFD", nil)
	check(t, s.Delete(t.Context(), objects...))
	if left := fake.Keys(fakeaws.Bucket, ""); !slices.Equal(left, []string{"t/a\uFFFD"}) {
		t.Fatalf("left %q", left)
	}
}

func TestUploadsOnAWSAreListedByPrefix(t *testing.T) {
	fake, s := setUp(t, Options{})
	s.customEndpoint = false
	want := must(stage(t, s, "a/1", nil)).Upload
	must(stage(t, s, "b/1", nil))
	var got []store.Upload
	for upload, err := range s.Uploads(t.Context(), "a") {
		check(t, err)
		got = append(got, upload)
	}
	if asked := fake.Calls("ListMultipartUploads")[0].Key; asked != "t/a" || !slices.Equal(got, []store.Upload{want}) {
		t.Fatalf("prefix %q gave %v", asked, got)
	}
}

func TestReaderNeverMixesVersions(t *testing.T) {
	fake, s := setUp(t, Options{})
	fake.PutObject(fakeaws.Bucket, "t/k", []byte("old"))
	reader := must(s.Open(t.Context(), "k"))
	fake.PutObject(fakeaws.Bucket, "t/k", []byte("new"))
	_, err := reader.ReadAt(make([]byte, 1), 0)
	wantError(t, err, store.ErrPrecondition)
}

// cutOnce breaks off the first reply's body.
type cutOnce struct {
	next aws.HTTPClient
	done bool
}

func (c *cutOnce) Do(request *http.Request) (*http.Response, error) {
	response, err := c.next.Do(request)
	if err == nil && !c.done {
		c.done = true
		response.Body = io.NopCloser(io.MultiReader(io.LimitReader(response.Body, 2), iotest.ErrReader(io.ErrUnexpectedEOF)))
	}
	return response, err
}

func TestReplyThatBreaksOffIsRetried(t *testing.T) {
	fake := fakeaws.Start(t, fakeaws.Options{})
	fake.PutObject(fakeaws.Bucket, "t/k", []byte("whole"))
	config := fake.Config("test")
	config.HTTPClient = &cutOnce{next: config.HTTPClient}
	data, _, err := must(New(NewClient(config), tableURL, Options{})).Get(t.Context(), "k")
	if err != nil || string(data) != "whole" {
		t.Fatalf("got %q, %v", data, err)
	}
}
