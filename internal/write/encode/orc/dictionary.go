package orc

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
)

const (
	minDictionaryValues  = 8
	maxDictionaryEntries = 1 << 16
	maxDictionaryBytes   = 2 << 20
	maxDistinctShare     = 0.75
	initialTableSize     = 64
	// A value up to keyBytes long is told apart by its key and its size alone.
	keyBytes = 16
)

// dictionary numbers distinct values in order of first appearance, which
// readers accept, so that indexes can be written before all values are known.
type dictionary struct {
	text    []byte
	entries []entry
	// table is open-addressed, at most a quarter full, and holds an entry's index plus one.
	table []uint32
	// used lists the entries that the row group refers to, which bear its number.
	used     []uint32
	rowGroup uint32

	// The seeds are random, so that no input is slow every time. They do not affect the output.
	seed       maphash.Seed
	mixA, mixB uint64
}

type entry struct {
	head, tail  uint64
	start, size uint32
	rowGroup    uint32
}

func (d *dictionary) reset() {
	if d.table == nil {
		d.seed, d.mixA, d.mixB = maphash.MakeSeed(), rand.Uint64(), rand.Uint64()
	}
	d.text, d.entries, d.rowGroup = d.text[:0], d.entries[:0], 0
	d.resize(initialTableSize)
}

func (d *dictionary) startRowGroup() {
	d.rowGroup++
	d.used = d.used[:0]
}

// forgetUsesAfter keeps only the first count of the entries that the row group refers to.
func (d *dictionary) forgetUsesAfter(count int) {
	for _, index := range d.used[count:] {
		d.entries[index].rowGroup = 0
	}
	d.used = d.used[:count]
}

func (d *dictionary) hash(head, tail uint64, size uint32) uint64 {
	high, low := bits.Mul64(head^d.mixA, tail^d.mixB)
	return ((high ^ low) + uint64(size)) * 0x9e3779b97f4a7c15 >> 32
}

func (d *dictionary) value(e *entry) []byte { return d.text[e.start : e.start+e.size] }

// lookUp sets the index of each value, adding those that are new. It stops and
// returns false if the dictionary would grow too large.
func (d *dictionary) lookUp(t texts, indexes []int64) bool {
	start := t.start
	for i, end := range t.ends {
		key := entry{head: head(t.data, start, end), size: end - start}
		if key.size > keyBytes {
			key.tail = maphash.Bytes(d.seed, t.data[start:end])
		} else if end >= 8 {
			// The bytes after the head, without a branch on the size.
			key.tail = binary.LittleEndian.Uint64(t.data[end-8:]) >> (8 * (keyBytes - key.size))
		}
		mask := uint64(len(d.table) - 1)
		for slot := d.hash(key.head, key.tail, key.size) & mask; ; slot = (slot + 1) & mask {
			index := d.table[slot]
			if index == 0 {
				indexes[i] = int64(len(d.entries))
				if !d.add(key, t.data[start:end], slot) {
					return false
				}
				break
			}
			e := &d.entries[index-1]
			if e.head == key.head && e.tail == key.tail && e.size == key.size &&
				(key.size <= keyBytes || bytes.Equal(d.value(e), t.data[start:end])) {
				if e.rowGroup != d.rowGroup {
					e.rowGroup, d.used = d.rowGroup, append(d.used, index-1)
				}
				indexes[i] = int64(index - 1)
				break
			}
		}
		start = end
	}
	return true
}

func (d *dictionary) add(e entry, value []byte, slot uint64) bool {
	if len(d.entries) == maxDictionaryEntries || len(d.text)+len(value) > maxDictionaryBytes {
		return false
	}
	e.start, e.rowGroup = uint32(len(d.text)), d.rowGroup
	d.used = append(d.used, uint32(len(d.entries)))
	d.text, d.entries = append(d.text, value...), append(d.entries, e)
	d.table[slot] = uint32(len(d.entries))
	if 4*len(d.entries) > len(d.table) {
		d.resize(4 * len(d.table))
	}
	return true
}

func (d *dictionary) resize(size int) {
	d.table = slices.Grow(d.table[:0], size)[:size]
	clear(d.table)
	mask := uint64(size - 1)
	for i, e := range d.entries {
		slot := d.hash(e.head, e.tail, e.size) & mask
		for d.table[slot] != 0 {
			slot = (slot + 1) & mask
		}
		d.table[slot] = uint32(i + 1)
	}
}

// promising reports whether the dictionary is likely to pay, after seen of total values.
//
// Drawing n times from k values finds about k(1-exp(-n/k)) distinct ones. More
// than that for the largest k worth having means that the column has too many,
// and for unique values it shows within the first piece.
func (d *dictionary) promising(seen, total int) bool {
	if seen < min(total, pieceValues) {
		return true
	}
	distinct := float64(len(d.entries))
	k := min(maxDistinctShare*float64(total), maxDictionaryEntries, maxDictionaryBytes*distinct/float64(len(d.text)+1))
	return distinct <= -k*math.Expm1(-float64(seen)/k)
}

// rowGroupBounds returns the least and the greatest value of a row group that has some.
func (d *dictionary) rowGroupBounds() (low, high []byte) {
	least := &d.entries[d.used[0]]
	greatest := least
	for _, index := range d.used[1:] {
		e := &d.entries[index]
		if e.head <= least.head && bytes.Compare(d.value(e), d.value(least)) < 0 {
			least = e
		} else if e.head >= greatest.head && bytes.Compare(d.value(e), d.value(greatest)) > 0 {
			greatest = e
		}
	}
	return d.value(least), d.value(greatest)
}
