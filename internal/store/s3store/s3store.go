// Package s3store keeps a store's objects beneath a prefix in S3.
//
// Retries are the SDK's, whose policy comes with the aws.Config: a fault that
// deserves another attempt is reported to the SDK as one that it retries.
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
	"github.com/athenaload/athenaload/internal/store/location"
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
	// customEndpoint is set if the user chose the endpoint, which then may not be AWS.
	customEndpoint bool

	partSize int64
	maxParts int64
	buffers  *bufferPool
	requests *semaphore.Weighted
	// bucketSeen is set once an answer has shown that the bucket exists.
	bucketSeen atomic.Bool
}

var _ store.Store = (*Store)(nil)

// CheckTableBucket refuses, by its name, a bucket that cannot hold a table.
func CheckTableBucket(bucket string) error {
	// The second ending is that of a directory bucket's access point.
	if strings.HasSuffix(bucket, "--x-s3") || strings.HasSuffix(bucket, "--xa-s3") {
		return fault.Config("%s is a directory bucket, whose listings are not sorted as a table's commits need them: put the table in a general purpose bucket", bucket)
	}
	return nil
}

// New returns the store at an s3://bucket/path URL. It sends no request.
func New(client *s3.Client, url string, options Options) (*Store, error) {
	place := location.Parse(url)
	if !place.OnS3() {
		return nil, fault.Config("%q is not an S3 location such as s3://bucket/path/", url)
	}
	prefix := place.Path
	if prefix != "" && !strings.HasSuffix(prefix, "/") {
		prefix += "/"
	}
	partSize := cmp.Or(options.PartSize, defaultPartSize)
	if partSize < manager.MinUploadPartSize || partSize > maxPartSize {
		return nil, fault.Config("--multipart-size is %d bytes, and S3 takes parts of 5 MiB to 5 GiB", partSize)
	}
	connection, settings := options.Connection, client.Options()
	s := &Store{
		client: client, bucket: place.Bucket, prefix: prefix,
		owner:          optional(connection.ExpectedBucketOwner),
		kmsKey:         optional(connection.KMSKey),
		sse:            encryption(connection),
		customEndpoint: settings.BaseEndpoint != nil,
		partSize:       partSize,
		maxParts:       int64(manager.MaxUploadParts),
		buffers:        newBufferPool(cmp.Or(options.Memory, defaultMemory), partSize, options.TempDir),
		requests:       semaphore.NewWeighted(parallelRequests),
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
func (s *Store) URL(key string) string {
	return location.Location{Bucket: s.bucket, Path: s.prefix + key}.String()
}

// fullKey returns the key within the bucket. S3 takes ".." literally, but a
// proxy or another server may not, so a key that would then climb out is refused.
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
