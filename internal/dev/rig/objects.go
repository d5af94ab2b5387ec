package rig

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// Put stores an object. Like every key and prefix that a Rig takes or returns, key is relative to Prefix.
func (r *Rig) Put(t testing.TB, key string, content []byte) {
	t.Helper()
	_, err := r.S3.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &r.Bucket, Key: aws.String(r.Prefix + key), Body: bytes.NewReader(content)})
	check(t, err)
}

// Get reads an object.
func (r *Rig) Get(t testing.TB, key string) []byte {
	t.Helper()
	object, err := r.S3.GetObject(t.Context(), &s3.GetObjectInput{Bucket: &r.Bucket, Key: aws.String(r.Prefix + key)})
	check(t, err)
	defer object.Body.Close()
	content, err := io.ReadAll(object.Body)
	check(t, err)
	return content
}

// Keys lists the objects under prefix, in order.
func (r *Rig) Keys(t testing.TB, prefix string) []string {
	t.Helper()
	var keys []string
	pages := s3.NewListObjectsV2Paginator(r.S3, &s3.ListObjectsV2Input{Bucket: &r.Bucket, Prefix: aws.String(r.Prefix + prefix)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(context.Background())
		check(t, err)
		for _, object := range page.Contents {
			keys = append(keys, strings.TrimPrefix(*object.Key, r.Prefix))
		}
	}
	return keys
}

// OpenUploads lists the keys of the unfinished multipart uploads under prefix, in order.
func (r *Rig) OpenUploads(t testing.TB, prefix string) []string {
	t.Helper()
	var keys []string
	for _, upload := range r.uploads(t, prefix) {
		keys = append(keys, strings.TrimPrefix(*upload.Key, r.Prefix))
	}
	slices.Sort(keys)
	return keys
}

// MinIO takes a listing's prefix for a whole key, and would find nothing. So list the bucket and filter.
func (r *Rig) uploads(t testing.TB, prefix string) []types.MultipartUpload {
	t.Helper()
	var uploads []types.MultipartUpload
	pages := s3.NewListMultipartUploadsPaginator(r.S3, &s3.ListMultipartUploadsInput{Bucket: &r.Bucket})
	for pages.HasMorePages() {
		page, err := pages.NextPage(context.Background())
		check(t, err)
		for _, upload := range page.Uploads {
			if strings.HasPrefix(*upload.Key, r.Prefix+prefix) {
				uploads = append(uploads, upload)
			}
		}
	}
	return uploads
}

func (r *Rig) removeObjects(t testing.TB) {
	ctx := context.Background() // the test's own has ended by now
	for _, upload := range r.uploads(t, "") {
		_, err := r.S3.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &r.Bucket, Key: upload.Key, UploadId: upload.UploadId})
		check(t, err)
	}
	for keys := range slices.Chunk(r.Keys(t, ""), 1000) {
		var batch types.Delete
		for _, key := range keys {
			batch.Objects = append(batch.Objects, types.ObjectIdentifier{Key: aws.String(r.Prefix + key)})
		}
		_, err := r.S3.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &r.Bucket, Delete: &batch})
		check(t, err)
	}
}
