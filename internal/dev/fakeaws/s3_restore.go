package fakeaws

import (
	"crypto/md5"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Part is an uploaded part of an open upload.
type Part struct {
	Body                        []byte
	ChecksumAlgorithm, Checksum string
}

// Parts returns the parts of an open upload by their numbers.
func (s *Server) Parts(open Upload) map[int]Part {
	s.mu.Lock()
	defer s.mu.Unlock()
	parts := map[int]Part{}
	if u := s.ensureBucket(open.Bucket).uploads[open.ID]; u != nil {
		for number, part := range u.parts {
			parts[number] = Part{part.data, part.algorithm, part.checksum}
		}
	}
	return parts
}

// RestoreObject writes an object that another server held, with its ETag and attributes.
func (s *Server) RestoreObject(bucket string, object Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	object.Size = int64(len(object.Body))
	s.ensureBucket(bucket).put(object, s.tick())
}

// RestoreUpload opens an upload that another server held, with its id. It counts as
// started now, so restore the objects first. It panics on an id that no server made.
func (s *Server) RestoreUpload(open Upload, parts map[int]Part) {
	s.mu.Lock()
	defer s.mu.Unlock()
	made, err := strconv.Atoi(open.ID[strings.LastIndex(open.ID, "-")+1:])
	if err != nil {
		panic(fmt.Sprintf("fakeaws: %q is not the id of an upload", open.ID))
	}
	// Ids come from the clock, and later ones must differ from this one.
	s.clock = max(s.clock, made)
	open.Initiated = time.Now().UTC()
	u := &upload{Upload: open, started: s.tick(), parts: map[int]payload{}}
	for number, part := range parts {
		digest := md5.Sum(part.Body)
		u.parts[number] = payload{data: part.Body, size: int64(len(part.Body)), md5: digest[:], algorithm: part.ChecksumAlgorithm, checksum: part.Checksum}
	}
	s.ensureBucket(open.Bucket).uploads[open.ID] = u
}
