package jsontext

import (
	"hash/maphash"
	"slices"
)

// KeySet notices a repeated key among the entries of maps, nested ones too.
// It compares hashes, so on very rare occasions it sees a repeat that is none.
type KeySet struct {
	seed   maphash.Seed
	hashes []uint64
}

// Open starts a map, and returns the mark to close it with.
func (s *KeySet) Open() int {
	if s.hashes == nil {
		s.seed, s.hashes = maphash.MakeSeed(), make([]uint64, 0, 64)
	}
	return len(s.hashes)
}

// Add notes a key of the innermost open map.
func (s *KeySet) Add(key []byte) {
	s.hashes = append(s.hashes, maphash.Bytes(s.seed, key))
}

// Close ends a map and reports whether it repeated a key.
func (s *KeySet) Close(mark int) bool {
	hashes := s.hashes[mark:]
	s.hashes = s.hashes[:mark]
	slices.Sort(hashes)
	return len(slices.Compact(hashes)) < len(hashes)
}

// Reset forgets the maps that an error left open.
func (s *KeySet) Reset() {
	s.hashes = s.hashes[:0]
}
