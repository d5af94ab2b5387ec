package s3store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/athenaload/athenaload/internal/store"
)

// markName is the user metadata that ties an object to the upload it came from.
const markName = "athenaload-mark"

// Complete implements [store.Store].
func (s *Store) Complete(ctx context.Context, staged store.Staged, condition store.Condition) error {
	full, err := s.fullKey(staged.Key)
	if err != nil {
		return err
	}
	parts := make([]types.CompletedPart, len(staged.Parts))
	for i, part := range staged.Parts {
		parts[i] = types.CompletedPart{PartNumber: aws.Int32(int32(i + 1)), ETag: &part.ETag, ChecksumCRC32: optional(part.CRC32)}
	}
	in := &s3.CompleteMultipartUploadInput{
		Bucket: &s.bucket, Key: full, UploadId: &staged.ID, ExpectedBucketOwner: s.owner,
		MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	}
	in.IfNoneMatch, in.IfMatch = headers(condition)
	var tries attempts
	_, err = s.client.CompleteMultipartUpload(ctx, in, tries.watch, wholeReplies, s.padCompletion)
	switch {
	case err == nil:
		s.bucketSeen.Store(true)
		return nil
	case code(err) == codeNoSuchUpload:
		return s.uploadGone(staged.Key)
	case code(err) == codeConflict && condition != store.Condition{}:
		return fmt.Errorf("%s: %w", s.URL(staged.Key), store.ErrPrecondition)
	}
	return s.writeFailure(staged.Key, condition, &tries, err)
}

func (s *Store) uploadGone(key string) error {
	return fmt.Errorf("%s: %w", s.URL(key), store.ErrUploadGone)
}

// Owns implements [store.Store].
func (s *Store) Owns(ctx context.Context, staged store.Staged) (bool, error) {
	out, err := s.head(ctx, staged.Key)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil && staged.Mark != "" && out.Metadata[markName] == staged.Mark && aws.ToInt64(out.ContentLength) == staged.Size, err
}

// Abort implements [store.Store].
func (s *Store) Abort(ctx context.Context, upload store.Upload) error {
	full, err := s.fullKey(upload.Key)
	// Without an ID the request would look like one to delete the object.
	if err != nil || upload.ID == "" {
		return err
	}
	_, err = s.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &s.bucket, Key: full, UploadId: &upload.ID, ExpectedBucketOwner: s.owner})
	if err != nil && code(err) != codeNoSuchUpload {
		return s.failure(aborting, upload.Key, err)
	}
	return nil
}

// IsOpen implements [store.Store].
func (s *Store) IsOpen(ctx context.Context, upload store.Upload) (bool, error) {
	_, err := s.hasParts(ctx, upload)
	if errors.Is(err, store.ErrUploadGone) {
		return false, nil
	}
	return err == nil, err
}

func (s *Store) hasParts(ctx context.Context, upload store.Upload) (bool, error) {
	full, err := s.fullKey(upload.Key)
	if err != nil {
		return false, err
	}
	if upload.ID == "" {
		return false, s.uploadGone(upload.Key)
	}
	out, err := s.client.ListParts(ctx, &s3.ListPartsInput{Bucket: &s.bucket, Key: full, UploadId: &upload.ID, MaxParts: aws.Int32(1), ExpectedBucketOwner: s.owner})
	switch {
	case err == nil:
		return len(out.Parts) > 0, nil
	case code(err) == codeNoSuchUpload:
		return false, s.uploadGone(upload.Key)
	}
	return false, s.failure(listingParts, upload.Key, err)
}

// Uploads implements [store.Store].
func (s *Store) Uploads(ctx context.Context, prefix string) iter.Seq2[store.Upload, error] {
	return func(yield func(store.Upload, error) bool) {
		asked := s.prefix + prefix
		if s.customEndpoint {
			asked = "" // MinIO takes any other prefix for a whole key
		}
		for upload, err := range s.listUploads(ctx, asked) {
			if (err != nil || strings.HasPrefix(upload.Key, prefix)) && !yield(upload.Upload, err) {
				return
			}
		}
	}
}

type listedUpload struct {
	store.Upload
	// age is by the server's clock, to the second.
	age time.Duration
}

// listUploads yields the uploads beneath the location that S3 finds by a prefix within the bucket.
func (s *Store) listUploads(ctx context.Context, fullPrefix string) iter.Seq2[listedUpload, error] {
	return func(yield func(listedUpload, error) bool) {
		in := &s3.ListMultipartUploadsInput{Bucket: &s.bucket, Prefix: optional(fullPrefix), ExpectedBucketOwner: s.owner, EncodingType: types.EncodingTypeUrl}
		// The SDK's paginator would send the encoded marker back as it came.
		for {
			page, err := s.client.ListMultipartUploads(ctx, in, wholeReplies)
			if err != nil {
				yield(listedUpload{}, s.failure(listingUploads, "", err))
				return
			}
			now, known := awsmiddleware.GetServerTime(page.ResultMetadata)
			if !known {
				now = time.Now()
			}
			for _, entry := range page.Uploads {
				full, err := decodeKey(entry.Key, page.EncodingType)
				if err != nil {
					yield(listedUpload{}, s.describe(listingUploads, "", err))
					return
				}
				in.KeyMarker, in.UploadIdMarker = &full, entry.UploadId
				key, inside := strings.CutPrefix(full, s.prefix)
				if inside && !yield(listedUpload{store.Upload{Key: key, ID: aws.ToString(entry.UploadId)}, now.Sub(aws.ToTime(entry.Initiated))}, nil) {
					return
				}
			}
			if !aws.ToBool(page.IsTruncated) || len(page.Uploads) == 0 {
				return
			}
		}
	}
}

const (
	clockSlack = 2 * time.Second
	// strayTimeout bounds the time from seeing that an upload is empty to aborting it.
	strayTimeout = 5 * time.Second
)

// abortStrays aborts the uploads that up to lost unanswered requests, sent since
// began, may have started beside the known one.
//
// S3 does not say whose an upload is. A stray is one at the same key that began
// in that time and has no part; if there are more such than lost requests, all
// stay. At worst, then, this fails a load that has only just begun to stage the
// same key, and which would have conflicted with ours. It is a courtesy, so its
// errors are dropped: a stray holds no data, and recover finds it.
func (s *Store) abortStrays(ctx context.Context, known store.Upload, began time.Time, lost int) {
	ctx, cancel := context.WithTimeout(ctx, strayTimeout)
	defer cancel()
	var strays []store.Upload
	for upload, err := range s.listUploads(ctx, s.prefix+known.Key) {
		if err != nil {
			return
		}
		if upload.Key != known.Key || upload.ID == known.ID || upload.age > time.Since(began)+clockSlack {
			continue
		}
		if used, err := s.hasParts(ctx, upload.Upload); err == nil && !used {
			strays = append(strays, upload.Upload)
		}
	}
	if len(strays) <= lost {
		for _, stray := range strays {
			_ = s.Abort(ctx, stray)
		}
	}
}
