package fakeaws

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	maxKeyBytes       = 1024
	maxMetadataBytes  = 2048
	maxDeleteKeys     = 1000
	maxBodyBytes      = 5 << 30
	metadataHeader    = "x-amz-meta-"
	regionHeader      = "X-Amz-Bucket-Region"
	permanentRedirect = "PermanentRedirect"
	sseHeader         = "X-Amz-Server-Side-Encryption"
	kmsKeyHeader      = "X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"
)

type s3Request struct {
	server  *Server
	bucket  *bucket
	key     string
	client  string
	query   url.Values
	header  http.Header
	payload payload
	deletes []deleteItem
	fault   Fault
}

type deleteItem struct{ Key, ETag string }

type s3Handler func(*s3Request) (reply, *apiError)

func routeS3(r *http.Request, key string, query url.Values) (string, s3Handler) {
	type route struct {
		method string
		match  bool
		name   string
		handle s3Handler
	}
	onObject, onUpload := key != "", query.Has("uploadId")
	for _, route := range []route{
		{http.MethodPut, r.Header.Get("X-Amz-Copy-Source") != "", "CopyObject", nil},
		{http.MethodPut, onUpload, "UploadPart", (*s3Request).uploadPart},
		{http.MethodPost, onUpload, "CompleteMultipartUpload", (*s3Request).completeUpload},
		{http.MethodDelete, onUpload, "AbortMultipartUpload", (*s3Request).abortUpload},
		{http.MethodGet, onUpload, "ListParts", (*s3Request).listParts},
		{http.MethodPost, query.Has("uploads"), "CreateMultipartUpload", (*s3Request).createUpload},
		{http.MethodGet, query.Has("uploads"), "ListMultipartUploads", (*s3Request).listUploads},
		{http.MethodPost, query.Has("delete"), "DeleteObjects", (*s3Request).deleteObjects},
		{http.MethodGet, query.Get("list-type") == "2", "ListObjectsV2", (*s3Request).listObjects},
		{http.MethodPut, query.Get("x-id") == "PutObject" || onObject && len(query) == 0, "PutObject", (*s3Request).putObject},
		{http.MethodGet, query.Get("x-id") == "GetObject" || onObject && len(query) == 0, "GetObject", (*s3Request).getObject},
		{http.MethodHead, onObject, "HeadObject", (*s3Request).headObject},
		{http.MethodDelete, onObject, "DeleteObject", (*s3Request).deleteObject},
		{http.MethodHead, true, "HeadBucket", (*s3Request).headBucket},
		{http.MethodPut, len(query) == 0, "CreateBucket", (*s3Request).headBucket},
	} {
		if route.method == r.Method && route.match {
			return route.name, route.handle
		}
	}
	return r.Method + " " + r.URL.RawQuery, nil
}

func (s *Server) readS3(r *http.Request) (*exchange, error) {
	bucketName, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	q := &s3Request{server: s, key: key, query: r.URL.Query(), header: r.Header}
	operation, handle := routeS3(r, key, q.query)

	var discardOver int64
	if r.Method == http.MethodPut {
		s.mu.Lock()
		discardOver = s.options.DiscardBodiesOver
		s.mu.Unlock()
	}
	if r.Method == http.MethodPut || r.Method == http.MethodPost {
		var err error
		if q.payload, err = readPayload(r, discardOver); err != nil {
			return nil, err
		}
	}

	x := &exchange{call: &Call{Service: S3, Operation: operation, Bucket: bucketName, Key: cmp.Or(key, q.query.Get("prefix"))}}
	if operation == "DeleteObjects" {
		var document struct{ Object []deleteItem }
		if xml.Unmarshal(q.payload.data, &document) == nil {
			q.deletes = document.Object
		}
		for _, item := range q.deletes {
			x.call.Items = append(x.call.Items, item.Key)
		}
	}
	x.encodeError = func(e *apiError) reply {
		answer := xmlReply(e.status, "Error", struct{ Code, Message string }{e.code, e.message})
		// S3 names the region in every answer to HeadBucket, even to a caller that it denies.
		if b := s.buckets[bucketName]; b != nil && (operation == "HeadBucket" || e.code == permanentRedirect && !b.settings.RegionOnlyOnHeadBucket) {
			answer.header.Set(regionHeader, cmp.Or(b.settings.Region, Region))
		}
		return answer
	}
	x.apply = func(fault Fault) (reply, *apiError) {
		if operation == "CreateBucket" {
			s.ensureBucket(bucketName)
		}
		q.bucket, q.client, q.fault = s.buckets[bucketName], x.call.Client, fault
		owner := r.Header.Get("X-Amz-Expected-Bucket-Owner")
		switch {
		case strings.HasSuffix(r.URL.Host, "."+inProcessHost):
			return reply{}, notImplemented("virtual-hosted addressing: set UsePathStyle")
		case handle == nil:
			return reply{}, notImplemented("s3:" + operation)
		case q.bucket == nil:
			return reply{}, refuse(http.StatusNotFound, "NoSuchBucket", "The specified bucket does not exist")
		case q.bucket.settings.Region != "" && q.bucket.settings.Region != scopeOf(r).region:
			return reply{}, refuse(http.StatusMovedPermanently, permanentRedirect, "The bucket you are attempting to access must be addressed using the specified endpoint.")
		case owner != "" && owner != Account, q.bucket.settings.RequesterPays && r.Header.Get("X-Amz-Request-Payer") != "requester":
			return reply{}, Fault{Fail: Denied}.refusal(S3)
		case len(key) > maxKeyBytes:
			return reply{}, invalid("KeyTooLongError", "Your key is too long")
		case q.payload.refusal != nil:
			return reply{}, q.payload.refusal
		case q.payload.size > maxBodyBytes:
			return reply{}, invalid("EntityTooLarge", "Your proposed upload exceeds the maximum allowed size")
		case r.Header.Get(sseHeader) != "" && operation != "PutObject" && operation != "CreateMultipartUpload":
			return reply{}, invalid("InvalidArgument", "x-amz-server-side-encryption header is not supported for this operation.")
		}
		return handle(q)
	}
	return x, nil
}

func (q *s3Request) number(parameter string) int {
	n, _ := strconv.Atoi(q.query.Get(parameter))
	return n
}

func noSuchKey() *apiError {
	return refuse(http.StatusNotFound, "NoSuchKey", "The specified key does not exist.")
}

func preconditionFailed() *apiError {
	return refuse(http.StatusPreconditionFailed, "PreconditionFailed", "At least one of the pre-conditions you specified did not hold")
}

func sameETag(a, b string) bool { return strings.Trim(a, `"`) == strings.Trim(b, `"`) }

func (b *bucket) checkIfMatch(key, etag string) *apiError {
	switch object, found := b.objects[key]; {
	case etag == "":
		return nil
	case !found:
		return noSuchKey()
	case etag != "*" && !sameETag(etag, object.ETag):
		return preconditionFailed()
	}
	return nil
}

func (q *s3Request) ifNoneMatch() string {
	if q.server.options.IgnoreIfNoneMatch {
		return ""
	}
	return q.header.Get("If-None-Match")
}

func (q *s3Request) checkWriteConditions() *apiError {
	if condition := q.ifNoneMatch(); condition != "" {
		if condition != "*" {
			return notImplemented("If-None-Match with an ETag on a write, and neither does S3")
		}
		if _, found := q.bucket.objects[q.key]; found {
			return preconditionFailed()
		}
	}
	return q.bucket.checkIfMatch(q.key, q.header.Get("If-Match"))
}

func (q *s3Request) attributes() (Attributes, *apiError) {
	a := Attributes{
		Metadata:          map[string]string{},
		ContentType:       q.header.Get("Content-Type"),
		SSE:               q.header.Get(sseHeader),
		KMSKey:            q.header.Get(kmsKeyHeader),
		ChecksumAlgorithm: cmp.Or(q.header.Get("X-Amz-Checksum-Algorithm"), q.payload.algorithm),
	}
	size := 0
	for name, values := range q.header {
		if name, ok := strings.CutPrefix(strings.ToLower(name), metadataHeader); ok {
			a.Metadata[name] = values[0]
			size += len(name) + len(values[0])
		}
	}
	switch {
	case size > maxMetadataBytes:
		return a, invalid("MetadataTooLarge", "Your metadata headers exceed the maximum allowed metadata size")
	case !slices.Contains([]string{"", "AES256", "aws:kms", "aws:kms:dsse"}, a.SSE):
		return a, invalid("InvalidArgument", "The encryption method specified is not supported")
	case a.KMSKey != "" && !strings.HasPrefix(a.SSE, "aws:kms"):
		return a, invalid("InvalidArgument", "Server Side Encryption with AWS KMS managed key requires HTTP header x-amz-server-side-encryption : aws:kms")
	}
	return a, nil
}

// stored returns the payload as S3 keeps it: under KMS an ETag is no MD5 of the data.
func (q *s3Request) stored(a Attributes) payload {
	p := q.payload
	if strings.HasPrefix(a.SSE, "aws:kms") {
		p.md5 = fmt.Appendf(nil, "%016x", q.server.tick())
	}
	return p
}

func storedReply(p payload) reply {
	header := http.Header{}
	header.Set("ETag", p.etag())
	if p.algorithm != "" {
		header.Set(checksumHeader+p.algorithm, p.checksum)
	}
	return reply{status: http.StatusOK, header: header}
}

func (q *s3Request) headBucket() (reply, *apiError) {
	return reply{status: http.StatusOK, header: http.Header{regionHeader: {cmp.Or(q.bucket.settings.Region, Region)}}}, nil
}

func (q *s3Request) putObject() (reply, *apiError) {
	attributes, refusal := q.attributes()
	if refusal = cmp.Or(refusal, q.checkWriteConditions()); refusal != nil {
		return reply{}, refusal
	}
	p := q.stored(attributes)
	q.bucket.put(Object{Key: q.key, Body: p.data, Size: p.size, ETag: p.etag(), Attributes: attributes}, q.server.tick())
	return storedReply(p), nil
}

func (q *s3Request) headObject() (reply, *apiError) {
	object, found := q.bucket.objects[q.key]
	if !found {
		return reply{}, noSuchKey()
	}
	if refusal := q.bucket.checkIfMatch(q.key, q.header.Get("If-Match")); refusal != nil {
		return reply{}, refusal
	}
	header := http.Header{}
	header.Set("ETag", object.ETag)
	header.Set("Last-Modified", object.Modified.Format(http.TimeFormat))
	header.Set("Content-Length", strconv.FormatInt(object.Size, 10))
	header.Set("Content-Type", cmp.Or(object.ContentType, "binary/octet-stream"))
	header.Set(sseHeader, cmp.Or(object.SSE, "AES256"))
	if object.KMSKey != "" {
		header.Set(kmsKeyHeader, object.KMSKey)
	}
	for name, value := range object.Metadata {
		header.Set(metadataHeader+name, value)
	}
	return reply{status: http.StatusOK, header: header}, nil
}

func (q *s3Request) getObject() (reply, *apiError) {
	answer, refusal := q.headObject()
	if refusal != nil {
		return reply{}, refusal
	}
	object := q.bucket.objects[q.key]
	if int64(len(object.Body)) != object.Size {
		return reply{}, notImplemented("reading a body that DiscardBodiesOver dropped")
	}
	answer.body = object.Body
	if span, ranged := strings.CutPrefix(q.header.Get("Range"), "bytes="); ranged {
		start, end := parseRange(span, object.Size)
		if start >= end {
			return reply{}, refuse(http.StatusRequestedRangeNotSatisfiable, "InvalidRange", "The requested range is not satisfiable")
		}
		answer.status, answer.body = http.StatusPartialContent, object.Body[start:end]
		answer.header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", start, end-1, object.Size))
		answer.header.Set("Content-Length", strconv.FormatInt(end-start, 10))
	}
	return answer, nil
}

// parseRange turns "a-b", "a-" or "-n" into a half-open interval.
func parseRange(span string, size int64) (start, end int64) {
	from, to, _ := strings.Cut(span, "-")
	first, _ := strconv.ParseInt(from, 10, 64)
	last, _ := strconv.ParseInt(to, 10, 64)
	switch {
	case from == "":
		return max(size-last, 0), size
	case to == "" || last >= size:
		return first, size
	}
	return first, last + 1
}

func (q *s3Request) deleteObject() (reply, *apiError) {
	if refusal := q.bucket.checkIfMatch(q.key, q.header.Get("If-Match")); refusal != nil {
		return reply{}, refusal
	}
	q.bucket.remove(q.key, q.server.tick())
	return reply{status: http.StatusNoContent}, nil
}

func (q *s3Request) deleteObjects() (reply, *apiError) {
	if len(q.deletes) == 0 || len(q.deletes) > maxDeleteKeys {
		return reply{}, invalid("MalformedXML", "The XML you provided was not well-formed or did not validate against our published schema")
	}
	if q.payload.algorithm == "" && q.header.Get("Content-MD5") == "" {
		return reply{}, invalid("InvalidRequest", "Missing required header for this request: Content-MD5 or x-amz-checksum-*")
	}
	var request struct{ Quiet bool }
	_ = xml.Unmarshal(q.payload.data, &request) // it parsed once already

	type deleted struct{ Key string }
	type failed struct{ Key, Code, Message string }
	var result struct {
		Deleted []deleted
		Error   []failed
	}
	for _, item := range q.deletes {
		refusal := q.bucket.checkIfMatch(item.Key, item.ETag)
		if slices.Contains(q.fault.FailItems, item.Key) {
			refusal = invalid(cmp.Or(q.fault.ItemCode, "InternalError"), "injected fault")
		}
		if refusal != nil {
			result.Error = append(result.Error, failed{item.Key, refusal.code, refusal.message})
			continue
		}
		q.bucket.remove(item.Key, q.server.tick())
		if !request.Quiet {
			result.Deleted = append(result.Deleted, deleted{item.Key})
		}
	}
	return xmlReply(http.StatusOK, "DeleteResult", result), nil
}
