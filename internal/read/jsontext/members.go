package jsontext

import (
	"encoding/binary"
	"math/bits"
)

// Members finds what belongs to each key of the objects at one path.
// Objects tend to repeat their order, so each member remembers the next one.
type Members[T any] struct {
	// First stands before every object's first member.
	First Member[T]
	// table is an open-addressed hash table, at most a quarter full.
	table []*Member[T]
	count int
}

// Member is one spelling of a key.
type Member[T any] struct {
	// head is the start of the token and its colon, under mask.
	head, mask [2]uint64
	// Size is the length of the token and its colon.
	Size int
	// Next is the member that last followed this one. It is never nil.
	Next  *Member[T]
	Value T
	token string
	hash  uint64
}

// headSize is the number of bytes that HeadMatches compares.
const headSize = 16

// Init must be called once, before any other use.
func (ms *Members[T]) Init() {
	ms.First.head[0] = 1 // Under an empty mask, nothing matches.
	ms.First.Next = &ms.First
}

// Len returns the number of members.
func (ms *Members[T]) Len() int { return ms.count }

// HeadMatches reports whether text that starts with the two words may be m's key and a colon.
func (m *Member[T]) HeadMatches(first, second uint64) bool {
	return (first&m.mask[0]^m.head[0])|(second&m.mask[1]^m.head[1]) == 0
}

// Short reports whether HeadMatches sees all of m.
func (m *Member[T]) Short() bool { return m.Size <= headSize }

// TailMatches completes HeadMatches for the text at i.
func (m *Member[T]) TailMatches(t Text, i int) bool {
	// A token has no new line, so the first mismatch comes before the padding ends.
	at := headSize
	for ; at+8 <= len(m.token); at += 8 {
		if t.Word(i+at) != word(m.token[at:]) {
			return false
		}
	}
	last := len(m.token) - 8
	return t.Word(i+last) == word(m.token[last:]) && t.At(i+len(m.token)) == ':'
}

func word(s string) uint64 {
	return binary.LittleEndian.Uint64([]byte(s[:8]))
}

// Find returns the member whose token lies from i to end, or nil.
func (ms *Members[T]) Find(t Text, i, end int) *Member[T] {
	if ms.count == 0 {
		return nil
	}
	for slot := t.hash(i, end); ; slot++ {
		m := ms.table[slot&uint64(len(ms.table)-1)]
		if m == nil {
			return nil
		}
		if len(m.token) == end-i && (m.Short() && m.HeadMatches(t.Word(i), t.Word(i+8)) || m.token == string(t.Bytes(i, end))) {
			return m
		}
	}
}

func (t Text) hash(i, end int) uint64 {
	var h uint64
	for ; i+headSize < end; i += headSize {
		h = mix(h^t.Word(i), t.Word(i+8))
	}
	mask := &headMasks[end-i]
	return mix(h^t.Word(i)&mask[0], t.Word(i+8)&mask[1])
}

func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a^0x9e3779b97f4a7c15, b^0xc2b2ae3d27d4eb4f)
	return high ^ low
}

// headMasks holds the masks for the first 0 to 16 bytes.
var headMasks = func() (masks [headSize + 1][2]uint64) {
	for n := range masks {
		masks[n] = [2]uint64{1<<(8*min(n, 8)) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return masks
}()

// Add returns a new member for the token from i to end, which Find did not know.
func (ms *Members[T]) Add(t Text, i, end int, value T) *Member[T] {
	m := &Member[T]{Size: end - i + 1, Next: &ms.First, Value: value, token: string(t.Bytes(i, end))}
	var head [headSize]byte
	copy(head[:], m.token+":")
	m.head = [2]uint64{binary.LittleEndian.Uint64(head[:]), binary.LittleEndian.Uint64(head[8:])}
	m.mask = headMasks[min(m.Size, headSize)]
	m.hash = t.hash(i, end)
	ms.count++
	if 4*ms.count > len(ms.table) {
		old := ms.table
		ms.table = make([]*Member[T], max(16, 2*len(old)))
		for _, kept := range old {
			if kept != nil {
				ms.insert(kept)
			}
		}
	}
	ms.insert(m)
	return m
}

func (ms *Members[T]) insert(m *Member[T]) {
	mask := uint64(len(ms.table) - 1)
	slot := m.hash & mask
	for ms.table[slot] != nil {
		slot = (slot + 1) & mask
	}
	ms.table[slot] = m
}

// Passing returns a member that belongs to no set and matches no text.
func Passing[T any](value T) *Member[T] {
	m := &Member[T]{head: [2]uint64{1}, Value: value}
	m.Next = m
	return m
}
