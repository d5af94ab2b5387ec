package s3store

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/athenaload/athenaload/internal/awsapi"
)

// Read implements [store.Store].
func (s *Store) Read(ctx context.Context, key string) (io.ReadCloser, error) {
	out, err := s.get(ctx, key, &s3.GetObjectInput{})
	if err != nil {
		return nil, err
	}
	return &stream{ctx: ctx, store: s, key: key, version: aws.ToString(out.ETag), size: aws.ToInt64(out.ContentLength), body: out.Body}, nil
}

// stream is the body of an object. The SDK's retries end once a body has begun,
// so the stream itself asks for the rest of one that breaks off.
type stream struct {
	ctx          context.Context
	store        *Store
	key, version string
	size, offset int64
	body         io.ReadCloser
	// budget counts the breaks since the last byte arrived.
	budget awsapi.Budget
	// err ends the stream. It is io.EOF after the last byte.
	err error
}

func (s *stream) Read(p []byte) (int, error) {
	if s.err == nil {
		s.err = s.ctx.Err()
	}
	for s.err == nil {
		n, err := s.body.Read(p)
		s.offset += int64(n)
		if n > 0 {
			s.budget = awsapi.Budget{}
		}
		switch {
		case err == nil:
			return n, nil
		case s.offset < s.size:
			s.err = s.resume(err)
		case errors.Is(err, io.EOF):
			s.err = io.EOF
		default: // every byte came, but their checksum is wrong
			s.err = s.store.describe(reading, s.key, err)
		}
		if n > 0 {
			return n, s.err
		}
	}
	return 0, s.err
}

// resume replaces a body that ended early with the rest of the same version.
func (s *stream) resume(cause error) error {
	if errors.Is(cause, io.EOF) {
		cause = io.ErrUnexpectedEOF
	}
	if s.version == "" {
		return s.store.describe(reading, s.key, cause)
	}
	policy, _ := s.store.client.Options().Retryer.(awsapi.Policy)
	if err := policy.Wait(s.ctx, &s.budget, cause, false); err != nil {
		return s.store.describe(reading, s.key, err)
	}
	out, err := s.store.get(s.ctx, s.key, &s3.GetObjectInput{IfMatch: &s.version, Range: aws.String(fmt.Sprintf("bytes=%d-", s.offset))})
	if err != nil {
		return err
	}
	_ = s.body.Close() // it has already failed
	s.body = out.Body
	if got, want := aws.ToInt64(out.ContentLength), s.size-s.offset; got != want {
		return s.store.describe(reading, s.key, fmt.Errorf("asked for %d bytes and got %d", want, got))
	}
	return nil
}

func (s *stream) Close() error { return s.body.Close() }
