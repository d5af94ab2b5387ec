// Package s3store keeps a store's objects beneath a prefix in S3.
//
// It never repeats a request itself: whatever deserves another attempt is made
// to look so to the SDK, whose retry policy comes with the aws.Config.
package s3store

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/s3/manager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/semaphore"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
)

const (
	defaultPartSize = 10 << 20
	maxPartSize     = 5 << 30
	defaultMemory   = 50 << 20

	// parallelRequests bounds the requests that start uploads and send parts.
	// The HTTP client of package athena keeps as many connections open.
	parallelRequests = 64
)

// Options tune a store. A zero field takes its default.
type Options struct {
	// Connection gives SSE, KMSKey and ExpectedBucketOwner.
	Connection athena.Connection
	// PartSize is the size of an upload's parts in bytes: 10 MiB.
	PartSize int64
	// Memory is what all the store's uploads may hold together, in bytes: 50 MiB.
	// The rest goes through one private file in TempDir.
	Memory  int64
	TempDir string
}

// Store is a prefix in a bucket.
type Store struct {
	client *s3.Client
	bucket string
	prefix string // empty, or ending in "/"

	owner, kmsKey *string
	sse           types.ServerSideEncryption
	checksum      types.ChecksumAlgorithm // empty if the SDK is set to send none
	// lookalike is set if the endpoint is not the SDK's own choice, so may not be AWS.
	lookalike bool

	partSize int64
	maxParts int64
	buffers  *bufferPool
	requests *semaphore.Weighted
	// bucketSeen is set once an answer has shown that the bucket exists.
	bucketSeen atomic.Bool
}

var _ store.Store = (*Store)(nil)

// NewClient makes an S3 client from the configuration of an [athena.Client].
// With an endpoint, from a flag or from the environment, it puts the bucket in
// the path, since such servers seldom have a host name for each bucket.
func NewClient(config aws.Config) *s3.Client {
	return s3.NewFromConfig(config, func(o *s3.Options) {
		o.UsePathStyle = o.BaseEndpoint != nil
		o.DisableLogOutputChecksumValidationSkipped = true
	})
}

// NewInputClient is NewClient for reading a load's inputs.
func NewInputClient(config aws.Config, _ athena.Connection) *s3.Client { return NewClient(config) }

// New returns the store at an s3://bucket/path location. It sends no request.
func New(client *s3.Client, location string, options Options) (*Store, error) {
	rest, isS3 := strings.CutPrefix(location, "s3://")
	bucket, prefix, _ := strings.Cut(strings.TrimSuffix(rest, "/")+"/", "/")
	if !isS3 || bucket == "" {
		return nil, fault.Config("%q is not an S3 location such as s3://bucket/path/", location)
	}
	partSize := cmp.Or(options.PartSize, defaultPartSize)
	if partSize < manager.MinUploadPartSize || partSize > maxPartSize {
		return nil, fault.Config("--multipart-size is %d bytes, and S3 takes parts of 5 MiB to 5 GiB", partSize)
	}
	connection, settings := options.Connection, client.Options()
	s := &Store{
		client: client, bucket: bucket, prefix: prefix,
		owner:     optional(connection.ExpectedBucketOwner),
		kmsKey:    optional(connection.KMSKey),
		sse:       encryption(connection),
		lookalike: settings.BaseEndpoint != nil,
		partSize:  partSize,
		maxParts:  int64(manager.MaxUploadParts),
		buffers:   newBufferPool(cmp.Or(options.Memory, defaultMemory), partSize, options.TempDir),
		requests:  semaphore.NewWeighted(parallelRequests),
	}
	if settings.RequestChecksumCalculation != aws.RequestChecksumCalculationWhenRequired {
		s.checksum = types.ChecksumAlgorithmCrc32
	}
	return s, nil
}

func encryption(connection athena.Connection) types.ServerSideEncryption {
	switch {
	case strings.EqualFold(connection.SSE, string(types.ServerSideEncryptionAes256)):
		return types.ServerSideEncryptionAes256
	case connection.SSE == "" && connection.KMSKey != "":
		return types.ServerSideEncryptionAwsKms
	}
	return types.ServerSideEncryption(strings.ToLower(connection.SSE))
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// URL implements [store.Store].
func (s *Store) URL(key string) string { return "s3://" + s.bucket + "/" + s.prefix + key }

// fullKey returns the key within the bucket. S3 takes ".." literally, but a
// proxy or a lookalike may not, so a key that would then climb out is refused.
func (s *Store) fullKey(key string) (*string, error) {
	full := s.prefix + key
	var reason string
	switch {
	case full == "":
		reason = "it is empty"
	case len(full) > store.MaxKeyBytes:
		reason = fmt.Sprintf("it has %d bytes with the location's path, and S3 takes at most %d", len(full), store.MaxKeyBytes)
	case !utf8.ValidString(full):
		reason = "it is not UTF-8"
	case strings.HasPrefix(path.Clean("./"+key)+"/", "../"):
		reason = "it leads outside the location"
	default:
		return &full, nil
	}
	return nil, fault.Mark(store.ErrRefused, fmt.Errorf("%.200q cannot be a key in %s: %s", key, s.URL(""), reason))
}
