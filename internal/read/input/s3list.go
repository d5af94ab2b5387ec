package input

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/bmatcuk/doublestar/v4"

	"github.com/athenaload/athenaload/internal/fault"
)

const s3Scheme = "s3://"

func splitURL(url string) (bucket, key string) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(url, s3Scheme), "/")
	return bucket, key
}

func connect(client func() (*s3.Client, error)) (*s3.Client, error) {
	if client == nil {
		return nil, fault.Config("there is no connection to S3")
	}
	return client()
}

func httpStatus(err error) int {
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return response.HTTPStatusCode()
	}
	return 0
}

func expandS3(ctx context.Context, url string, newClient func() (*s3.Client, error)) ([]Source, error) {
	bucket, key := splitURL(url)
	if bucket == "" || strings.ContainsAny(bucket, globCharacters) {
		return nil, fault.Config("input %q must name one bucket, as in s3://bucket/path/", url)
	}
	client, err := connect(newClient)
	if err != nil {
		return nil, err
	}
	sources, err := findObjects(ctx, client, bucket, key)
	switch {
	case httpStatus(err) == http.StatusNotFound:
		return nil, fault.Config("input %q: the bucket does not exist", url)
	case err != nil:
		return nil, fmt.Errorf("input %q: %w", url, err)
	case len(sources) == 0:
		return nil, fault.Config("input %q has no objects %s", url, skippedNote)
	}
	// Directory buckets list in no order.
	slices.SortFunc(sources, func(a, b Source) int { return strings.Compare(a.Path, b.Path) })
	return sources, nil
}

// findObjects takes key for an object, else for a folder, else for a glob.
func findObjects(ctx context.Context, client *s3.Client, bucket, key string) ([]Source, error) {
	var object []Source
	var denied error
	folder := key
	if key != "" && !strings.HasSuffix(key, "/") {
		folder += "/"
		head, err := client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &bucket, Key: &key})
		switch {
		case err == nil:
			object = []Source{objectSource(bucket, key, head.ContentLength, head.ETag, head.VersionId)}
			if object[0].Size > 0 { // an empty one may only mark a folder
				return object, nil
			}
		case httpStatus(err) == http.StatusForbidden:
			// Also the answer for a missing key, if listing is allowed only under some prefixes.
			denied = err
		case httpStatus(err) != http.StatusNotFound:
			return nil, err
		}
	}
	sources, err := list(ctx, client, bucket, folder, func(name string) bool { return !hiddenPath(name[len(folder):], "") })
	if object != nil && len(sources) == 0 && (err == nil || httpStatus(err) == http.StatusForbidden) {
		return object, nil
	}
	if wild := strings.IndexAny(key, globCharacters); wild >= 0 && err == nil && len(sources) == 0 {
		base := strings.LastIndexByte(key[:wild], '/') + 1
		pattern := strings.TrimSuffix(key[base:], "/")
		if !doublestar.ValidatePattern(pattern) {
			return nil, fault.Mark(fault.ErrConfig, doublestar.ErrBadPattern)
		}
		return list(ctx, client, bucket, key[:wild], func(name string) bool { return matches(pattern, name[base:]) })
	}
	if len(sources) == 0 && denied != nil {
		return nil, denied
	}
	return sources, err
}

// matches reports whether pattern matches name or one of the folders above it.
func matches(pattern, name string) bool {
	if hiddenPath(name, pattern) {
		return false
	}
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if doublestar.MatchUnvalidated(pattern, name) {
			return true
		}
	}
	return false
}

func list(ctx context.Context, client *s3.Client, bucket, prefix string, wanted func(key string) bool) ([]Source, error) {
	var sources []Source
	pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: &prefix})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			if key := aws.ToString(object.Key); strings.HasPrefix(key, prefix) && !strings.HasSuffix(key, "/") && wanted(key) {
				sources = append(sources, objectSource(bucket, key, object.Size, object.ETag, nil))
			}
		}
	}
	return sources, nil
}

func objectSource(bucket, key string, size *int64, etag, version *string) Source {
	url := s3Scheme + bucket + "/" + key
	return Source{Name: url, Path: url, Size: aws.ToInt64(size), ETag: aws.ToString(etag), VersionID: aws.ToString(version)}
}
