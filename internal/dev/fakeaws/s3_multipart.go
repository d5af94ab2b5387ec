package fakeaws

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"encoding/xml"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const (
	minPartBytes = 5 << 20
	maxParts     = 10000
)

// partXML is a part in ListParts' answer and in CompleteMultipartUpload's request.
type partXML struct {
	PartNumber int
	ETag       string
	Size       int64
	Others     []elementXML `xml:",any"`
}

type elementXML struct {
	XMLName xml.Name
	Value   string `xml:",chardata"`
}

func (p partXML) checksum() (algorithm, value string) {
	for _, element := range p.Others {
		if algorithm, ok := strings.CutPrefix(element.XMLName.Local, "Checksum"); ok {
			return algorithm, element.Value
		}
	}
	return "", ""
}

func (q *s3Request) createUpload() (reply, *apiError) {
	attributes, refusal := q.attributes()
	if refusal != nil {
		return reply{}, refusal
	}
	u := &upload{
		Upload:  Upload{Bucket: q.bucket.name, Key: q.key, ID: q.server.newID(), Client: q.client, Initiated: time.Now().UTC(), Attributes: attributes},
		started: q.server.tick(),
		parts:   map[int]payload{},
	}
	q.bucket.uploads[u.ID] = u
	return xmlReply(http.StatusOK, "InitiateMultipartUploadResult", struct {
		Bucket, Key string
		ID          string `xml:"UploadId"`
	}{u.Bucket, u.Key, u.ID}), nil
}

func (q *s3Request) upload() (*upload, *apiError) {
	u := q.bucket.uploads[q.query.Get("uploadId")]
	if u == nil || u.Key != q.key {
		return nil, refuse(http.StatusNotFound, "NoSuchUpload",
			"The specified upload does not exist. The upload ID may be invalid, or the upload may have been aborted or completed.")
	}
	return u, nil
}

func (q *s3Request) uploadPart() (reply, *apiError) {
	u, refusal := q.upload()
	number := q.number("partNumber")
	switch {
	case refusal != nil:
		return reply{}, refusal
	case number < 1 || number > maxParts:
		return reply{}, invalid("InvalidArgument", "Part number must be an integer between 1 and %d, inclusive", maxParts)
	case u.ChecksumAlgorithm != "" && u.ChecksumAlgorithm != q.payload.algorithm:
		return reply{}, invalid("InvalidRequest", "Checksum Type mismatch occurred, expected checksum Type: %s, actual checksum Type: %s",
			u.ChecksumAlgorithm, cmp.Or(q.payload.algorithm, "null"))
	}
	u.parts[number] = q.stored(u.Attributes)
	return storedReply(u.parts[number]), nil
}

func (q *s3Request) abortUpload() (reply, *apiError) {
	u, refusal := q.upload()
	if refusal != nil {
		return reply{}, refusal
	}
	delete(q.bucket.uploads, u.ID)
	return reply{status: http.StatusNoContent}, nil
}

func (q *s3Request) completeUpload() (reply, *apiError) {
	u, refusal := q.upload()
	if refusal != nil {
		return reply{}, refusal
	}
	var request struct{ Part []partXML }
	if xml.Unmarshal(q.payload.data, &request) != nil || len(request.Part) == 0 {
		return reply{}, invalid("MalformedXML", "You must specify at least one part")
	}
	object, refusal := u.assemble(request.Part)
	if refusal = cmp.Or(refusal, q.checkWriteConditions()); refusal != nil {
		return reply{}, refusal
	}

	// A write or delete that followed the upload's start wins. Only a
	// conditional completion is told so.
	superseded := q.bucket.changed[u.Key] > u.started
	if superseded && (q.ifNoneMatch() != "" || q.header.Get("If-Match") != "") {
		return reply{}, refuse(http.StatusConflict, "ConditionalRequestConflict", "A conflicting operation occurred. Start the multipart upload again.")
	}
	if !superseded {
		q.bucket.put(object, u.started)
	}
	delete(q.bucket.uploads, u.ID)
	return xmlReply(http.StatusOK, "CompleteMultipartUploadResult", struct{ Bucket, Key, ETag string }{u.Bucket, u.Key, object.ETag}), nil
}

func (u *upload) assemble(listed []partXML) (Object, *apiError) {
	object := Object{Key: u.Key, Attributes: u.Attributes}
	var digests []byte
	var bodies [][]byte
	whole := true
	for i, entry := range listed {
		part, found := u.parts[entry.PartNumber]
		algorithm, checksum := entry.checksum()
		switch {
		case i > 0 && entry.PartNumber <= listed[i-1].PartNumber:
			return object, invalid("InvalidPartOrder", "The list of parts was not in ascending order.")
		case u.ChecksumAlgorithm != "" && entry.PartNumber != i+1:
			return object, invalid("InvalidPartOrder", "With checksums, part numbers must be consecutive and start with 1.")
		case u.ChecksumAlgorithm != "" && algorithm == "":
			return object, invalid("InvalidRequest", "The upload was created using a %s checksum. The complete request must include the checksum for each part.", u.ChecksumAlgorithm)
		case !found, !sameETag(entry.ETag, part.etag()), algorithm != u.ChecksumAlgorithm, algorithm != "" && checksum != part.checksum:
			return object, invalid("InvalidPart", "Part %d could not be found, or its ETag or checksum does not match.", entry.PartNumber)
		case i < len(listed)-1 && part.size < minPartBytes:
			return object, invalid("EntityTooSmall", "Your proposed upload is smaller than the minimum allowed size")
		}
		object.Size += part.size
		digests = append(digests, part.md5...)
		bodies = append(bodies, part.data)
		whole = whole && part.data != nil
	}
	if whole {
		object.Body = bytes.Join(bodies, nil)
	}
	object.ETag = fmt.Sprintf(`"%x-%d"`, md5.Sum(digests), len(listed))
	return object, nil
}
