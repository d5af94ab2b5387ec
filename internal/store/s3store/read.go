package s3store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/athenaload/athenaload/internal/store"
)

const maxListPage = 1000

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, key string) ([]byte, store.Object, error) {
	out, err := s.get(ctx, key, &s3.GetObjectInput{}, wholeReplies)
	if err != nil {
		return nil, store.Object{}, err
	}
	defer out.Body.Close()
	data, err := io.ReadAll(out.Body)
	if err != nil {
		return nil, store.Object{}, s.describe(reading, key, err)
	}
	return data, store.Object{Key: key, Size: int64(len(data)), Version: aws.ToString(out.ETag), Modified: aws.ToTime(out.LastModified)}, nil
}

func (s *Store) get(ctx context.Context, key string, in *s3.GetObjectInput, options ...func(*s3.Options)) (*s3.GetObjectOutput, error) {
	full, err := s.fullKey(key)
	if err != nil {
		return nil, err
	}
	in.Bucket, in.Key, in.ExpectedBucketOwner = &s.bucket, full, s.owner
	out, err := s.client.GetObject(ctx, in, options...)
	switch {
	case err == nil:
		s.bucketSeen.Store(true)
		return out, nil
	case code(err) == codeNoSuchKey:
		s.bucketSeen.Store(true)
		return nil, fmt.Errorf("%s: %w", s.URL(key), store.ErrNotFound)
	case code(err) == codePrecondition:
		return nil, fmt.Errorf("%s changed while it was being read: %w", s.URL(key), store.ErrPrecondition)
	}
	return nil, s.failure(reading, key, err)
}

// wholeReplies reads a reply's body within the attempt, so that the SDK retries one that breaks off.
func wholeReplies(o *s3.Options) { o.HTTPClient = eagerClient{o.HTTPClient} }

type eagerClient struct{ next s3.HTTPClient }

func (c eagerClient) Do(request *http.Request) (*http.Response, error) {
	response, err := c.next.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// Stat implements [store.Store].
func (s *Store) Stat(ctx context.Context, key string) (store.Object, error) {
	out, err := s.head(ctx, key)
	if err != nil {
		return store.Object{}, err
	}
	return store.Object{Key: key, Size: aws.ToInt64(out.ContentLength), Version: aws.ToString(out.ETag), Modified: aws.ToTime(out.LastModified)}, nil
}

func (s *Store) head(ctx context.Context, key string) (*s3.HeadObjectOutput, error) {
	full, err := s.fullKey(key)
	if err != nil {
		return nil, err
	}
	out, err := s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: full, ExpectedBucketOwner: s.owner})
	if err == nil {
		s.bucketSeen.Store(true)
		return out, nil
	}
	if code(err) != codeNotFound && code(err) != codeNoSuchKey {
		return nil, s.failure(reading, key, err)
	}
	// HEAD answers alike for a missing key and a missing bucket. A listing does not.
	if !s.bucketSeen.Load() {
		for _, err := range s.List(ctx, store.ListOptions{Prefix: key, PageSize: 1}) {
			if err != nil {
				return nil, err
			}
			break
		}
	}
	return nil, fmt.Errorf("%s: %w", s.URL(key), store.ErrNotFound)
}

// Open implements [store.Store]. Once the object is replaced, reads give [store.ErrPrecondition].
func (s *Store) Open(ctx context.Context, key string) (store.Reader, error) {
	object, err := s.Stat(ctx, key)
	if err != nil {
		return nil, err
	}
	return reader{ctx, s, object}, nil
}

type reader struct {
	ctx    context.Context
	store  *Store
	object store.Object
}

func (r reader) Size() int64  { return r.object.Size }
func (r reader) Close() error { return nil }

func (r reader) ReadAt(p []byte, offset int64) (int, error) {
	switch {
	case offset < 0:
		return 0, r.store.describe(reading, r.object.Key, errors.New("negative offset"))
	case len(p) == 0:
		return 0, nil
	case offset >= r.object.Size:
		return 0, io.EOF
	}
	length := min(int64(len(p)), r.object.Size-offset)
	out, err := r.store.get(r.ctx, r.object.Key, &s3.GetObjectInput{
		IfMatch: &r.object.Version,
		Range:   aws.String(fmt.Sprintf("bytes=%d-%d", offset, offset+length-1)),
	}, wholeReplies)
	if err != nil {
		return 0, err
	}
	defer out.Body.Close()
	if got := aws.ToInt64(out.ContentLength); got != length {
		return 0, r.store.describe(reading, r.object.Key, fmt.Errorf("asked for %d bytes and got %d", length, got))
	}
	n, err := io.ReadFull(out.Body, p[:length])
	if err != nil {
		return n, r.store.describe(reading, r.object.Key, err)
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// List implements [store.Store].
func (s *Store) List(ctx context.Context, options store.ListOptions) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		in := &s3.ListObjectsV2Input{
			Bucket: &s.bucket, Prefix: aws.String(s.prefix + options.Prefix), ExpectedBucketOwner: s.owner,
			// XML cannot carry every character that a key can.
			EncodingType: types.EncodingTypeUrl,
		}
		if options.After != "" {
			in.StartAfter = aws.String(s.prefix + options.After)
		}
		if options.PageSize > 0 {
			in.MaxKeys = aws.Int32(int32(min(options.PageSize, maxListPage)))
		}
		for pages := s3.NewListObjectsV2Paginator(s.client, in); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx, wholeReplies)
			if err != nil {
				yield(store.Object{}, s.failure(listing, options.Prefix, err))
				return
			}
			s.bucketSeen.Store(true)
			for _, entry := range page.Contents {
				full, err := decodeKey(entry.Key, page.EncodingType)
				if err != nil {
					yield(store.Object{}, s.describe(listing, options.Prefix, err))
					return
				}
				key, inside := strings.CutPrefix(full, s.prefix)
				object := store.Object{Key: key, Size: aws.ToInt64(entry.Size), Version: aws.ToString(entry.ETag), Modified: aws.ToTime(entry.LastModified)}
				if inside && !yield(object, nil) {
					return
				}
			}
		}
	}
}

func decodeKey(listed *string, encoding types.EncodingType) (string, error) {
	if encoding != types.EncodingTypeUrl {
		return aws.ToString(listed), nil
	}
	return url.QueryUnescape(aws.ToString(listed))
}
