package fakeaws

import (
	"bytes"
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// codeOf gives the outcome of an SDK call: "ok", the service's code, or else the error's text.
func codeOf[T any](_ T, err error) string {
	if err == nil {
		return "ok"
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return err.Error()
}

func want[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func s3Client(config aws.Config) *s3.Client {
	return s3.NewFromConfig(config, func(o *s3.Options) { o.UsePathStyle = true })
}

var lake, k = new(Bucket), new("k")

// startUpload returns the request that would complete an upload of the parts.
func startUpload(t *testing.T, client *s3.Client, parts ...[]byte) *s3.CompleteMultipartUploadInput {
	id := must(client.CreateMultipartUpload(t.Context(), &s3.CreateMultipartUploadInput{Bucket: lake, Key: k, ChecksumAlgorithm: types.ChecksumAlgorithmCrc32})).UploadId
	listed := &types.CompletedMultipartUpload{}
	for i, part := range parts {
		number := aws.Int32(int32(i + 1))
		out := must(client.UploadPart(t.Context(), &s3.UploadPartInput{Bucket: lake, Key: k, UploadId: id, PartNumber: number, Body: bytes.NewReader(part)}))
		listed.Parts = append(listed.Parts, types.CompletedPart{PartNumber: number, ETag: out.ETag, ChecksumCRC32: out.ChecksumCRC32})
	}
	return &s3.CompleteMultipartUploadInput{Bucket: lake, Key: k, UploadId: id, MultipartUpload: listed}
}

func TestBodiesAndChecksums(t *testing.T) {
	fake := Start(t, Options{})
	for _, config := range []aws.Config{fake.Config("a"), fake.SocketConfig("a")} {
		client := s3Client(config)
		for algorithm := range checksums {
			put := must(client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: lake, Key: k, Body: strings.NewReader("hello"), ChecksumAlgorithm: types.ChecksumAlgorithm(algorithm)}))
			want(t, *put.ETag, `"5d41402abc4b2a76b9719d911017c592"`)
		}
		for span, text := range map[string]string{"1-2": "el", "3-": "lo", "-3": "llo", "4-99": "o"} {
			got := must(client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: lake, Key: k, Range: new("bytes=" + span)}))
			want(t, string(must(io.ReadAll(got.Body))), text)
		}
		want(t, codeOf(client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: lake, Key: k, Range: new("bytes=5-")})), "InvalidRange")
		want(t, codeOf(client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: lake, Key: k, Body: strings.NewReader("x"), ChecksumCRC32: new("AAAAAA==")})), "BadDigest")
		want(t, codeOf(client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: lake, Key: k, SSEKMSKeyId: new("key")})), "InvalidArgument")
		want(t, codeOf(client.DeleteObjects(t.Context(), &s3.DeleteObjectsInput{Bucket: lake, Delete: &types.Delete{
			Objects: slices.Repeat([]types.ObjectIdentifier{{Key: k}}, 1001),
		}})), "MalformedXML")
	}
	want(t, fake.Calls()[0].Header.Get("Content-Encoding"), "aws-chunked")
}

func TestMultipartRules(t *testing.T) {
	fake := Start(t, Options{DiscardBodiesOver: 100})
	client := s3Client(fake.Config("a"))
	complete := func(in *s3.CompleteMultipartUploadInput) string {
		return codeOf(client.CompleteMultipartUpload(t.Context(), in))
	}
	full, small := make([]byte, minPartBytes), []byte("x")
	want(t, complete(startUpload(t, client, full[1:], small)), "EntityTooSmall")

	in := startUpload(t, client, small)
	in.MultipartUpload.Parts[0].ChecksumCRC32 = new("AAAAAA==")
	want(t, complete(in), "InvalidPart")
	in.MultipartUpload.Parts[0].ChecksumCRC32 = nil
	want(t, complete(in), "InvalidRequest")
	want(t, fake.ExpireUploads(""), 2)
	want(t, complete(in), "NoSuchUpload")

	in = startUpload(t, client, full, small)
	want(t, complete(in), "ok")
	want(t, complete(in), "NoSuchUpload")
	object, _ := fake.Object(Bucket, "k")
	first, second := md5.Sum(full), md5.Sum(small)
	want(t, object.ETag, fmt.Sprintf(`"%x-2"`, md5.Sum(append(first[:], second[:]...))))
	want(t, object.Size, minPartBytes+1)
	want(t, len(object.Body), 0)
}

func TestWhatFollowsAnUploadsStartWins(t *testing.T) {
	fake := Start(t, Options{})
	client := s3Client(fake.Config("a"))
	contentAfter := func(in *s3.CompleteMultipartUploadInput) string {
		must(client.CompleteMultipartUpload(t.Context(), in))
		object, _ := fake.Object(Bucket, "k")
		return string(object.Body)
	}
	first, second, third := startUpload(t, client, []byte("1")), startUpload(t, client, []byte("2")), startUpload(t, client, []byte("3"))
	fourth := startUpload(t, client, []byte("4"))
	want(t, contentAfter(first), "1")
	want(t, contentAfter(third), "3")
	want(t, contentAfter(second), "3")
	fake.DeleteObject(Bucket, "k")
	want(t, contentAfter(fourth), "")
}

func TestIgnoreIfNoneMatch(t *testing.T) {
	fake := Start(t, Options{})
	fake.PutObject(Bucket, "k", nil)
	client, in := s3Client(fake.Config("a")), &s3.PutObjectInput{Bucket: lake, Key: k, IfNoneMatch: new("*")}
	want(t, codeOf(client.PutObject(t.Context(), in)), "PreconditionFailed")
	fake.Configure(func(o *Options) { o.IgnoreIfNoneMatch = true })
	want(t, codeOf(client.PutObject(t.Context(), in)), "ok")
}

func TestListingsArePaged(t *testing.T) {
	fake := Start(t, Options{PageSize: 2})
	client := s3Client(fake.Config("a"))
	for _, key := range []string{"a", "b/1", "b/2", "c/1", "d", "e"} {
		fake.PutObject(Bucket, key, nil)
	}
	var listed string
	for pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: lake, Delimiter: new("/")}); pages.HasMorePages(); listed += "|" {
		page := must(pages.NextPage(t.Context()))
		for _, object := range page.Contents {
			listed += *object.Key
		}
		for _, folder := range page.CommonPrefixes {
			listed += *folder.Prefix
		}
	}
	want(t, listed, "ab/|dc/|e|")

	listed = ""
	id := startUpload(t, client, nil, nil, nil).UploadId
	for pages := s3.NewListPartsPaginator(client, &s3.ListPartsInput{Bucket: lake, Key: k, UploadId: id}); pages.HasMorePages(); listed += "|" {
		for _, part := range must(pages.NextPage(t.Context())).Parts {
			listed += fmt.Sprint(*part.PartNumber, ":", *part.ChecksumCRC32)
		}
	}
	want(t, listed, "1:AAAAAA==2:AAAAAA==|3:AAAAAA==|")
}
