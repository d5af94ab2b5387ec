package fakeaws

import (
	"cmp"
	"crypto/md5"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Object is an S3 object. Its Body and Metadata are shared: do not change them.
type Object struct {
	Key      string
	Body     []byte // nil if Options.DiscardBodiesOver dropped it
	Size     int64
	ETag     string // with its quotes
	Modified time.Time
	Attributes
}

// Attributes are what a writer asks for beside the bytes.
type Attributes struct {
	Metadata          map[string]string // by lower-case name
	ContentType       string
	SSE, KMSKey       string
	ChecksumAlgorithm string
}

// Upload is a multipart upload that is neither completed nor aborted.
type Upload struct {
	Bucket, Key, ID string
	Client          string
	Initiated       time.Time
	Parts           int
	Size            int64
	Attributes
}

type bucket struct {
	name     string
	settings BucketSettings
	objects  map[string]Object
	// names holds the objects' keys, and perhaps deleted ones. It is kept nearly sorted, so that listings are quick.
	names []string
	// changed is when each key was last written or deleted, on the server's clock.
	// A multipart upload counts as written when it started.
	changed map[string]int
	uploads map[string]*upload
}

type upload struct {
	Upload
	started int
	parts   map[int]payload
}

func (b *bucket) put(object Object, when int) {
	object.Modified = time.Now().UTC()
	if _, live := b.objects[object.Key]; !live {
		b.names = append(b.names, object.Key)
	}
	b.objects[object.Key] = object
	b.changed[object.Key] = when
}

func (b *bucket) remove(key string, when int) {
	delete(b.objects, key)
	b.changed[key] = when
}

func (b *bucket) keys(prefix string) []string {
	slices.Sort(b.names)
	b.names = slices.Compact(b.names)
	first, _ := slices.BinarySearch(b.names, prefix)
	var keys []string
	for _, key := range b.names[first:] {
		if !strings.HasPrefix(key, prefix) {
			break
		}
		if _, live := b.objects[key]; live {
			keys = append(keys, key)
		}
	}
	return keys
}

func (b *bucket) sortedUploads() []*upload {
	return slices.SortedFunc(maps.Values(b.uploads), func(x, y *upload) int {
		return cmp.Or(cmp.Compare(x.Key, y.Key), cmp.Compare(x.ID, y.ID))
	})
}

func plainObject(key string, body []byte) Object {
	return Object{Key: key, Body: body, Size: int64(len(body)), ETag: fmt.Sprintf(`"%x"`, md5.Sum(body))}
}

// CreateBucket adds a bucket that Account owns, if it is not there.
func (s *Server) CreateBucket(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ensureBucket(name)
}

// BucketSettings are a bucket's conditions for a request.
type BucketSettings struct {
	// Region, if set, redirects the requests that are signed for another.
	Region string
	// RegionOnlyOnHeadBucket leaves the region out of the redirects of other operations.
	RegionOnlyOnHeadBucket bool
	// RequesterPays denies the requests that do not accept the charges.
	RequesterPays bool
}

// ConfigureBucket changes a bucket's settings, and creates it if need be.
func (s *Server) ConfigureBucket(name string, settings BucketSettings) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ensureBucket(name).settings = settings
}

func (s *Server) ensureBucket(name string) *bucket {
	if s.buckets[name] == nil {
		s.buckets[name] = &bucket{name: name, objects: map[string]Object{}, changed: map[string]int{}, uploads: map[string]*upload{}}
	}
	return s.buckets[name]
}

// PutObject writes an object, and creates its bucket if need be.
func (s *Server) PutObject(bucket, key string, body []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ensureBucket(bucket).put(plainObject(key, slices.Clone(body)), s.tick())
}

// DeleteObject removes an object.
func (s *Server) DeleteObject(bucket, key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b := s.buckets[bucket]; b != nil {
		b.remove(key, s.tick())
	}
}

// Object returns the object at key, if there is one.
func (s *Server) Object(bucket, key string) (Object, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.buckets[bucket]
	if b == nil {
		return Object{}, false
	}
	object, found := b.objects[key]
	return object, found
}

// Objects returns the objects whose keys start with prefix, in key order.
func (s *Server) Objects(bucket, prefix string) []Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	var objects []Object
	if b := s.buckets[bucket]; b != nil {
		for _, key := range b.keys(prefix) {
			objects = append(objects, b.objects[key])
		}
	}
	return objects
}

// Keys returns the keys that start with prefix, in order.
func (s *Server) Keys(bucket, prefix string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b := s.buckets[bucket]; b != nil {
		return b.keys(prefix)
	}
	return nil
}

// Uploads returns the open uploads of all buckets, by bucket, key and age.
func (s *Server) Uploads() []Upload {
	s.mu.Lock()
	defer s.mu.Unlock()
	var uploads []Upload
	for _, name := range slices.Sorted(maps.Keys(s.buckets)) {
		for _, u := range s.buckets[name].sortedUploads() {
			open := u.Upload
			open.Parts = len(u.parts)
			for _, part := range u.parts {
				open.Size += part.size
			}
			uploads = append(uploads, open)
		}
	}
	return uploads
}

// ExpireUploads aborts the open uploads whose keys start with prefix, in every
// bucket, as a lifecycle rule would. It returns their number.
func (s *Server) ExpireUploads(prefix string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	expired := 0
	for _, b := range s.buckets {
		for id, u := range b.uploads {
			if strings.HasPrefix(u.Key, prefix) {
				delete(b.uploads, id)
				expired++
			}
		}
	}
	return expired
}

// Age makes every object and open upload older by d.
func (s *Server) Age(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.buckets {
		for key, object := range b.objects {
			object.Modified = object.Modified.Add(-d)
			b.objects[key] = object
		}
		for _, u := range b.uploads {
			u.Initiated = u.Initiated.Add(-d)
		}
	}
}
