package input

import (
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// bucket serves listings of two keys a page, and objects whose replies can break off.
type bucket struct {
	mutex    sync.Mutex
	objects  map[string]string
	versions map[string]string
	// onGet, if set, is called before an object is sent.
	onGet      func()
	breakAfter int // bytes of each body, if positive
}

func etagOf(text string) string { return fmt.Sprintf(`"%x"`, crc32.ChecksumIEEE([]byte(text))) }

func (b *bucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mutex.Lock()
	objects, versions, breakAfter := maps.Clone(b.objects), b.versions, b.breakAfter
	b.mutex.Unlock()
	query := r.URL.Query()
	if query.Has("list-type") {
		keys := slices.DeleteFunc(slices.Sorted(maps.Keys(objects)), func(key string) bool {
			return !strings.HasPrefix(key, query.Get("prefix")) || key <= query.Get("continuation-token")
		})
		fmt.Fprint(w, "<ListBucketResult>")
		if len(keys) > 2 {
			keys = keys[:2]
			fmt.Fprintf(w, "<IsTruncated>true</IsTruncated><NextContinuationToken>%s</NextContinuationToken>", keys[1])
		}
		for _, key := range keys {
			fmt.Fprintf(w, "<Contents><Key>%s</Key><Size>%d</Size><ETag>%s</ETag></Contents>", key, len(objects[key]), etagOf(objects[key]))
		}
		fmt.Fprint(w, "</ListBucketResult>")
		return
	}
	text, found := objects[strings.TrimPrefix(r.URL.Path, "/b/")]
	if query.Has("versionId") {
		text, found = versions[query.Get("versionId")]
	}
	if !found {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	if b.onGet != nil {
		b.onGet()
	}
	w.Header().Set("ETag", etagOf(text))
	if breakAfter > 0 {
		w = &breakingWriter{w, breakAfter - 1}
	}
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
}

type breakingWriter struct {
	http.ResponseWriter
	left int
}

func (w *breakingWriter) Write(p []byte) (int, error) {
	if w.left -= len(p); w.left < 0 {
		_ = http.NewResponseController(w.ResponseWriter).Flush()
		panic(http.ErrAbortHandler)
	}
	return w.ResponseWriter.Write(p)
}

func (w *breakingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (b *bucket) serve(t *testing.T) Options {
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	client := s3.New(s3.Options{Region: "us-east-1", BaseEndpoint: &server.URL, UsePathStyle: true, Credentials: aws.AnonymousCredentials{}})
	return Options{S3: func() (*s3.Client, error) { return client, nil }}
}

func (b *bucket) change(change func()) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	change()
}

func TestExpandObjects(t *testing.T) {
	b := &bucket{objects: map[string]string{"logs": "", "logs/": "", "logs/a_$folder$": ""}}
	for _, name := range tree {
		b.objects[name] = "{}"
	}
	checkExpansions(t, "s3://b/", b.serve(t))
}

func TestObjectsResumeAndSplit(t *testing.T) {
	b := &bucket{objects: map[string]string{}, breakAfter: 700_000}
	var want strings.Builder
	for i := range 50 {
		text := numbered(0, i)
		if i == 20 {
			text = numbered(0, 110_000)
		}
		b.objects[fmt.Sprintf("in/%02d", i)] = text
		want.WriteString(text)
	}
	options := b.serve(t)
	sources := must(find(t.Context(), "s3://b/in", options.S3))
	r := newReader(t, options, sources...)
	for range 4 {
		must(0, r.Next(new(Chunk)))
	}
	must(0, r.Rewind())
	if must(readText(r)) != want.String() {
		t.Error("the objects' text differs")
	}
	ranges := slices.Concat(must(split(t.Context(), sources, 4, options))...)
	if len(ranges) != len(sources)+3 || must(readText(newReader(t, options, ranges...))) != want.String() {
		t.Errorf("the text of %d ranges differs", len(ranges))
	}

	b.change(func() { b.breakAfter = 1 })
	must(0, r.Rewind())
	if _, err := readText(r); err == nil || !strings.Contains(err.Error(), "s3://b/in/01: the connection broke") {
		t.Errorf("with no progress: %v", err)
	}
}

func TestObjectsArePinned(t *testing.T) {
	b := &bucket{objects: map[string]string{"a": "{\"v\":1}\n"}, versions: map[string]string{"v1": "{\"v\":1}\n"}}
	options := b.serve(t)
	source := must(find(t.Context(), "s3://b/a", options.S3))[0]
	b.change(func() { b.objects["a"] = "{\"v\":2}\n" })
	if _, err := readText(newReader(t, options, source)); !errors.Is(err, errChanged) {
		t.Errorf("without versions: %v", err)
	}
	source.VersionID = "v1"
	if got := must(readText(newReader(t, options, source))); got != "{\"v\":1}\n" {
		t.Errorf("with versions: %q", got)
	}
}
