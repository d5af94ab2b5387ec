package input

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/bmatcuk/doublestar/v4"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store/location"
)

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

// scanS3 finds the objects of an object's URL, a prefix or a glob.
func (f *Finder) scanS3(ctx context.Context, place location.Location) error {
	if strings.ContainsAny(place.Bucket, globCharacters) {
		return fault.Config("input %q must name one bucket, as in s3://bucket/path/", place)
	}
	client, err := connect(f.options.S3)
	if err != nil {
		return err
	}
	l := lister{finder: f, client: client, bucket: place.Bucket}
	err = l.find(ctx, place.Path)
	switch {
	case httpStatus(err) == http.StatusNotFound:
		return fault.Config("input %q: the bucket does not exist", place)
	case err != nil:
		return fmt.Errorf("input %q: %w", place, err)
	case f.files == 0 && !f.options.AllowEmpty:
		return fault.Config("input %q has no objects %s", place, skippedNote)
	}
	return nil
}

type lister struct {
	finder *Finder
	client *s3.Client
	bucket string
}

// find takes key for an object, else for a folder, else for a glob.
func (l *lister) find(ctx context.Context, key string) error {
	var emptyObject *s3.HeadObjectOutput
	var denied error
	folder := key
	if key != "" && !strings.HasSuffix(key, "/") {
		folder += "/"
		head, err := l.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &l.bucket, Key: &key})
		switch {
		case err == nil && aws.ToInt64(head.ContentLength) > 0:
			l.addNamed(key, head)
			return nil
		case err == nil:
			emptyObject = head // It may only mark a folder.
		case httpStatus(err) == http.StatusForbidden:
			// Also the answer for a missing key, if listing is allowed only under some prefixes.
			denied = err
		case httpStatus(err) != http.StatusNotFound:
			return err
		}
	}
	err := l.list(ctx, folder, folder, "")
	if l.finder.files > 0 {
		return err
	}
	if emptyObject != nil && (err == nil || httpStatus(err) == http.StatusForbidden) {
		l.addNamed(key, emptyObject)
		return nil
	}
	if wild := strings.IndexAny(key, globCharacters); wild >= 0 && err == nil {
		base := strings.LastIndexByte(key[:wild], '/') + 1
		pattern := strings.TrimSuffix(key[base:], "/")
		if !doublestar.ValidatePattern(pattern) {
			return fault.Mark(fault.ErrConfig, doublestar.ErrBadPattern)
		}
		return l.list(ctx, key[:wild], key[:base], pattern)
	}
	if denied != nil {
		return denied
	}
	return err
}

// list adds the objects that start with prefix and whose names below folder match pattern, if there is one.
func (l *lister) list(ctx context.Context, prefix, folder, pattern string) error {
	pages := s3.NewListObjectsV2Paginator(l.client, &s3.ListObjectsV2Input{Bucket: &l.bucket, Prefix: &prefix})
	var lastFolder string // A listing gives each folder's objects in a row.
	for pages.HasMorePages() && l.finder.failed == nil {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, object := range page.Contents {
			key := aws.ToString(object.Key)
			if !strings.HasPrefix(key, prefix) || strings.HasSuffix(key, "/") {
				continue
			}
			matched, found := match(pattern, key[len(folder):])
			if !found {
				continue
			}
			source := l.source(key, object.Size, object.ETag, object.LastModified)
			source.Depth = strings.Count(key[len(folder):], "/") + 1
			switch part, name := hiddenPart(key[len(folder):], pattern); {
			case l.finder.excludes(source.Depth, source.Name, source.Path):
			case part == "":
				l.finder.addFile(source, byScan)
				if whole := strings.TrimSuffix(folder+matched, "/"); whole != key && whole != lastFolder {
					lastFolder = whole
					l.finder.addFolder(l.url(whole))
				}
			case !isMarker(name):
				url := l.url(folder + part)
				l.finder.addSkipped(url, url)
			}
		}
	}
	return nil
}

// match returns name, or the nearest folder above it, if pattern matches that. An empty pattern matches the top folder, "".
func match(pattern, name string) (matched string, found bool) {
	if pattern == "" {
		return "", true
	}
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if doublestar.MatchUnvalidated(pattern, name) {
			return name, true
		}
	}
	return "", false
}

func (l *lister) url(key string) string {
	return location.Location{Bucket: l.bucket, Path: key}.String()
}

func (l *lister) source(key string, size *int64, etag *string, modified *time.Time) Source {
	url := l.url(key)
	source := Source{Name: url, Path: url, Size: aws.ToInt64(size), ETag: aws.ToString(etag)}
	if modified != nil {
		source.ModTime = modified.UnixNano()
	}
	return source
}

func (l *lister) addNamed(key string, head *s3.HeadObjectOutput) {
	source := l.source(key, head.ContentLength, head.ETag, head.LastModified)
	source.VersionID = aws.ToString(head.VersionId)
	l.finder.addFile(source, byName)
}
