package fakeaws

import (
	"bufio"
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"hash/crc32"
	"hash/crc64"
	"io"
	"net/http"
	"net/http/httputil"
	"net/textproto"
	"strconv"
	"strings"
)

// payload is a request's body, decoded and checked against its digests.
type payload struct {
	data                []byte // nil if discarded
	size                int64
	md5                 []byte
	algorithm, checksum string
	refusal             *apiError
}

func (p payload) etag() string { return fmt.Sprintf(`"%x"`, p.md5) }

const checksumHeader = "x-amz-checksum-"

var checksums = map[string]func() hash.Hash{
	"CRC32":     func() hash.Hash { return crc32.NewIEEE() },
	"CRC32C":    func() hash.Hash { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) },
	"CRC64NVME": func() hash.Hash { return crc64.New(crc64.MakeTable(0x9a6c9329ac4bc9b5)) },
	"SHA1":      sha1.New,
	"SHA256":    sha256.New,
}

// readPayload keeps the bytes unless discardOver is positive and they exceed it.
func readPayload(r *http.Request, discardOver int64) (payload, error) {
	var p payload
	var body io.Reader = r.Body
	var framed *bufio.Reader
	length := r.ContentLength
	if strings.Contains(r.Header.Get("Content-Encoding"), "aws-chunked") {
		framed = bufio.NewReader(r.Body)
		body = httputil.NewChunkedReader(framed)
		length, _ = strconv.ParseInt(r.Header.Get("X-Amz-Decoded-Content-Length"), 10, 64)
	}

	digest := md5.New()
	sinks := []io.Writer{digest}
	var checksum hash.Hash
	for algorithm, newHash := range checksums {
		name := checksumHeader + algorithm
		if r.Header.Get(name) != "" || strings.EqualFold(r.Header.Get("X-Amz-Trailer"), name) {
			p.algorithm, p.checksum, checksum = algorithm, r.Header.Get(name), newHash()
			sinks = append(sinks, checksum)
		}
	}
	signed, signedHash := r.Header.Get("X-Amz-Content-Sha256"), sha256.New()
	isSigned := len(signed) == hex.EncodedLen(sha256.Size)
	var kept *bytes.Buffer
	if discardOver <= 0 || length <= discardOver {
		kept = bytes.NewBuffer(make([]byte, 0, max(length, 0)))
		sinks = append(sinks, kept, signedHash)
	}

	var err error
	if p.size, err = io.CopyBuffer(io.MultiWriter(sinks...), body, make([]byte, min(max(length, 512), 64<<10))); err != nil {
		return p, err
	}
	if framed != nil {
		trailer, err := textproto.NewReader(framed).ReadMIMEHeader()
		if err != nil {
			return p, fmt.Errorf("aws-chunked trailer: %w", err)
		}
		p.checksum = trailer.Get(checksumHeader + p.algorithm)
	}
	if kept != nil {
		p.data = kept.Bytes()
	}
	p.md5 = digest.Sum(nil)

	switch contentMD5 := r.Header.Get("Content-MD5"); {
	case length < 0:
		p.refusal = refuse(http.StatusLengthRequired, "MissingContentLength", "You must provide the Content-Length HTTP header.")
	case p.size != length:
		p.refusal = invalid("IncompleteBody", "The body has %d bytes, not %d.", p.size, length)
	case contentMD5 != "" && contentMD5 != base64.StdEncoding.EncodeToString(p.md5):
		p.refusal = invalid("BadDigest", "The Content-MD5 you specified did not match what we received.")
	case checksum != nil && p.checksum != base64.StdEncoding.EncodeToString(checksum.Sum(nil)):
		p.refusal = invalid("BadDigest", "The %s you specified did not match the calculated checksum.", p.algorithm)
	case kept != nil && isSigned && signed != hex.EncodeToString(signedHash.Sum(nil)):
		p.refusal = invalid("XAmzContentSHA256Mismatch", "The provided 'x-amz-content-sha256' header does not match what was computed.")
	}
	return p, nil
}
