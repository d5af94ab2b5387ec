// Package storetest is the suite that every implementation of [store.Store] passes.
package storetest

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/athenaload/athenaload/internal/store"
)

// PartSize is the part size that a store under test should have, if it has parts.
const PartSize = 5 << 20

// Subject is a kind of store.
type Subject struct {
	// New makes an empty place for one test, and returns a function that opens
	// the named location in it. Stores opened by one name stand for processes that share a table.
	New func(t *testing.T) (open func(name string) store.Store)

	// The leeway that the contract gives MinIO.
	IgnoresDeleteVersion bool
	VersionMatchesAbsent bool
}

// Run tests the contract.
func Run(t *testing.T, subject Subject) {
	for _, c := range []struct {
		name string
		run  func(*suite)
	}{
		{"PutAndGet", (*suite).putAndGet},
		{"Missing", (*suite).missing},
		{"AwkwardKeys", (*suite).awkwardKeys},
		{"RefusedKeys", (*suite).refusedKeys},
		{"Conditions", (*suite).conditions},
		{"OneRacerWins", (*suite).oneRacerWins},
		{"List", (*suite).listing},
		{"Delete", (*suite).deletion},
		{"DeleteByVersion", (*suite).deletionByVersion},
		{"Read", (*suite).streaming},
		{"Open", (*suite).randomAccess},
		{"NeighbourIsUntouched", (*suite).neighbour},
		{"Cancelled", (*suite).cancelled},
		{"Create", (*suite).create},
		{"StageAndComplete", (*suite).stageAndComplete},
		{"CompleteConditionally", (*suite).completeConditionally},
		{"OwnsTellsUploadsApart", (*suite).ownership},
		{"Abort", (*suite).abort},
		{"Discard", (*suite).discard},
		{"CancelledWriter", (*suite).cancelledWriter},
		{"Uploads", (*suite).openUploads},
		{"ManyWriters", (*suite).manyWriters},
	} {
		t.Run(c.name, func(t *testing.T) {
			open := subject.New(t)
			c.run(&suite{T: t, subject: subject, open: open, store: open("sales")})
		})
	}
}

type suite struct {
	*testing.T
	subject Subject
	open    func(name string) store.Store
	store   store.Store
}

// Bytes returns n bytes that depend only on n and the seed.
func Bytes(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // it cannot fail
	return data
}

func (s *suite) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *suite) wantError(what string, err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("%s: got error %v, want %v", what, err, want)
	}
}

func (s *suite) put(key, content string) string {
	s.Helper()
	version, err := s.store.Put(s.Context(), key, []byte(content), store.PutOptions{})
	s.check(err)
	return version
}

func (s *suite) wantContent(key string, want []byte) {
	s.Helper()
	got, _, err := s.store.Get(s.Context(), key)
	s.check(err)
	if !bytes.Equal(got, want) {
		s.Fatalf("%q holds %d bytes %.20q, want %d bytes %.20q", key, len(got), got, len(want), want)
	}
}

func (s *suite) wantListed(options store.ListOptions, want ...string) {
	s.Helper()
	var got []string
	for object, err := range s.store.List(s.Context(), options) {
		s.check(err)
		got = append(got, object.Key)
	}
	if !slices.Equal(got, want) {
		s.Fatalf("List(%+v) = %q, want %q", options, got, want)
	}
}

func (s *suite) wantKeys(want ...string) {
	s.Helper()
	s.wantListed(store.ListOptions{}, want...)
}

func (s *suite) wantUploads(prefix string, want ...store.Upload) {
	s.Helper()
	var got []store.Upload
	for upload, err := range s.store.Uploads(s.Context(), prefix) {
		s.check(err)
		got = append(got, upload)
	}
	if len(got) != len(want) || slices.ContainsFunc(want, func(u store.Upload) bool { return !slices.Contains(got, u) }) {
		s.Fatalf("Uploads(%q) = %q, want %q", prefix, got, want)
	}
}
