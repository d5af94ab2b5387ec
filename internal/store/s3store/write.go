package s3store

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/athenaload/athenaload/internal/store"
)

const maxDeleteBatch = 1000

// Put implements [store.Store].
func (s *Store) Put(ctx context.Context, key string, data []byte, options store.PutOptions) (string, error) {
	return s.put(ctx, key, bytes.NewReader(data), options.Condition)
}

func (s *Store) put(ctx context.Context, key string, body io.ReadSeeker, condition store.Condition) (string, error) {
	full, err := s.fullKey(key)
	if err != nil {
		return "", err
	}
	in := s.putInput(full, body)
	in.IfNoneMatch, in.IfMatch = headers(condition)
	var tries attempts
	out, err := s.client.PutObject(ctx, in, tries.watch, retryOn(codeConflict))
	if err != nil {
		return "", s.writeFailure(key, condition, &tries, err)
	}
	s.bucketSeen.Store(true)
	return aws.ToString(out.ETag), nil
}

func (s *Store) putInput(fullKey *string, body io.ReadSeeker) *s3.PutObjectInput {
	return &s3.PutObjectInput{
		Bucket: &s.bucket, Key: fullKey, Body: body, ExpectedBucketOwner: s.owner,
		ServerSideEncryption: s.sse, SSEKMSKeyId: s.kmsKey, ChecksumAlgorithm: s.checksum,
	}
}

func headers(condition store.Condition) (ifNoneMatch, ifMatch *string) {
	if condition.IfAbsent {
		ifNoneMatch = aws.String("*")
	}
	return ifNoneMatch, optional(condition.IfVersion)
}

func retryOn(codes ...string) func(*s3.Options) {
	return func(o *s3.Options) { o.Retryer = retry.AddWithErrorCodes(o.Retryer, codes...) }
}

// Sync implements [store.Store].
func (s *Store) Sync(context.Context) error { return nil }

// Delete implements [store.Store].
func (s *Store) Delete(ctx context.Context, objects ...store.Object) error {
	var batched, single []types.ObjectIdentifier
	for _, object := range objects {
		full, err := s.fullKey(object.Key)
		if err != nil {
			return err
		}
		id := types.ObjectIdentifier{Key: full, ETag: optional(object.Version)}
		// In a batch's XML these characters would turn into those of another key.
		if strings.ContainsFunc(*full, func(r rune) bool { return r < ' ' || r == 0xFFFE || r == 0xFFFF }) {
			single = append(single, id)
		} else {
			batched = append(batched, id)
		}
	}

	var changed error
	// checkKey returns the error of one key, or nil if deleting may go on.
	checkKey := func(fullKey *string, err error) error {
		key := strings.TrimPrefix(aws.ToString(fullKey), s.prefix)
		switch {
		case err == nil, code(err) == codeNoSuchKey:
		case code(err) == codePrecondition:
			changed = cmp.Or(changed, fmt.Errorf("%s: %w", s.URL(key), store.ErrPrecondition))
		default:
			return s.failure(deleting, key, err)
		}
		return nil
	}
	for batch := range slices.Chunk(batched, maxDeleteBatch) {
		out, err := s.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{
			Bucket: &s.bucket, ExpectedBucketOwner: s.owner, Delete: &types.Delete{Objects: batch, Quiet: aws.Bool(true)},
		}, wholeReplies, retryOn(transientKeyErrors...), s3.WithAPIOptions(
			smithyhttp.AddContentChecksumMiddleware, // older S3-compatible servers want Content-MD5
			raiseTransientKeyErrors,
		))
		if err != nil {
			return s.failure(deletingBatch, "", err)
		}
		for _, failed := range out.Errors {
			if err := checkKey(failed.Key, keyError(failed)); err != nil {
				return err
			}
		}
	}
	for _, id := range single {
		_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: id.Key, IfMatch: id.ETag, ExpectedBucketOwner: s.owner}, retryOn(codeConflict))
		if err := checkKey(id.Key, err); err != nil {
			return err
		}
	}
	return changed
}

var transientKeyErrors = []string{"InternalError", "SlowDown", "ServiceUnavailable", codeConflict}

func keyError(failed types.Error) error {
	return &smithy.GenericAPIError{
		Code:    aws.ToString(failed.Code),
		Message: fmt.Sprintf("key %q: %s", aws.ToString(failed.Key), aws.ToString(failed.Message)),
	}
}

// raiseTransientKeyErrors fails an attempt in which a key met a transient fault,
// so that the SDK sends the batch again.
func raiseTransientKeyErrors(stack *middleware.Stack) error {
	return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("athenaload.KeyErrors", func(
		ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler,
	) (middleware.DeserializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleDeserialize(ctx, in)
		if result, ok := out.Result.(*s3.DeleteObjectsOutput); ok && err == nil {
			for _, failed := range result.Errors {
				if slices.Contains(transientKeyErrors, aws.ToString(failed.Code)) {
					// The SDK decodes every attempt into the same struct, and appends to its lists.
					result.Errors = nil
					return out, metadata, keyError(failed)
				}
			}
		}
		return out, metadata, err
	}), middleware.Before)
}
