package fakeaws

import (
	"cmp"
	"encoding/hex"
	"encoding/xml"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const maxListPage = 1000

// encoded applies the listing's encoding type, without which XML cannot carry control characters.
func (q *s3Request) encoded(key string) string {
	if q.query.Get("encoding-type") == "url" {
		return strings.ReplaceAll(url.QueryEscape(key), "%2F", "/")
	}
	return key
}

func (q *s3Request) listObjects() (reply, *apiError) {
	type content struct {
		Key, ETag    string
		Size         int64
		LastModified time.Time
	}
	type folder struct{ Prefix string }
	result := struct {
		Name, Prefix          string
		EncodingType          string `xml:",omitempty"`
		KeyCount              int
		IsTruncated           bool
		NextContinuationToken string `xml:",omitempty"`
		Contents              []content
		CommonPrefixes        []folder
	}{Name: q.bucket.name, Prefix: q.encoded(q.query.Get("prefix")), EncodingType: q.query.Get("encoding-type")}

	token, err := hex.DecodeString(q.query.Get("continuation-token"))
	if err != nil {
		return reply{}, invalid("InvalidArgument", "The continuation token provided is incorrect")
	}
	prefix, delimiter := q.query.Get("prefix"), q.query.Get("delimiter")
	last := cmp.Or(string(token), q.query.Get("start-after"))
	limit := q.server.pageSize(maxListPage, q.number("max-keys"))
	for _, key := range q.bucket.keys(prefix) {
		name, isFolder := key, false
		if i := strings.Index(key[len(prefix):], delimiter); delimiter != "" && i >= 0 {
			name, isFolder = key[:len(prefix)+i+len(delimiter)], true
		}
		if name <= last {
			continue
		}
		if result.KeyCount == limit {
			result.IsTruncated, result.NextContinuationToken = true, hex.EncodeToString([]byte(last))
			break
		}
		result.KeyCount++
		last = name
		if isFolder {
			result.CommonPrefixes = append(result.CommonPrefixes, folder{q.encoded(name)})
			continue
		}
		object := q.bucket.objects[key]
		result.Contents = append(result.Contents, content{q.encoded(key), object.ETag, object.Size, object.Modified.Truncate(time.Second)})
	}
	return xmlReply(http.StatusOK, "ListBucketResult", result), nil
}

func (q *s3Request) listUploads() (reply, *apiError) {
	type entry struct {
		Key       string
		ID        string `xml:"UploadId"`
		Initiated time.Time
	}
	result := struct {
		EncodingType  string `xml:",omitempty"`
		IsTruncated   bool
		NextKeyMarker string
		NextIDMarker  string `xml:"NextUploadIdMarker"`
		Upload        []entry
	}{EncodingType: q.query.Get("encoding-type")}

	prefix, afterKey, afterID := q.query.Get("prefix"), q.query.Get("key-marker"), q.query.Get("upload-id-marker")
	limit := q.server.pageSize(maxListPage, q.number("max-uploads"))
	for _, u := range q.bucket.sortedUploads() {
		matches := strings.HasPrefix(u.Key, prefix)
		if q.server.options.ListUploadsByExactKey {
			matches = prefix == "" || u.Key == prefix
		}
		if !matches || u.Key < afterKey || u.Key == afterKey && (afterID == "" || u.ID <= afterID) {
			continue
		}
		if len(result.Upload) == limit {
			result.IsTruncated = true
			break
		}
		result.NextKeyMarker, result.NextIDMarker = q.encoded(u.Key), u.ID
		result.Upload = append(result.Upload, entry{q.encoded(u.Key), u.ID, u.Initiated.Truncate(time.Second)})
	}
	return xmlReply(http.StatusOK, "ListMultipartUploadsResult", result), nil
}

func (q *s3Request) listParts() (reply, *apiError) {
	u, refusal := q.upload()
	if refusal != nil {
		return reply{}, refusal
	}
	result := struct {
		ChecksumAlgorithm    string `xml:",omitempty"`
		IsTruncated          bool
		NextPartNumberMarker int
		Part                 []partXML
	}{ChecksumAlgorithm: u.ChecksumAlgorithm}

	limit := q.server.pageSize(maxListPage, q.number("max-parts"))
	for _, number := range slices.Sorted(maps.Keys(u.parts)) {
		if number <= q.number("part-number-marker") {
			continue
		}
		if len(result.Part) == limit {
			result.IsTruncated = true
			break
		}
		part := u.parts[number]
		entry := partXML{PartNumber: number, ETag: part.etag(), Size: part.size}
		if u.ChecksumAlgorithm != "" {
			entry.Others = []elementXML{{xml.Name{Local: "Checksum" + part.algorithm}, part.checksum}}
		}
		result.Part, result.NextPartNumberMarker = append(result.Part, entry), number
	}
	return xmlReply(http.StatusOK, "ListPartsResult", result), nil
}
