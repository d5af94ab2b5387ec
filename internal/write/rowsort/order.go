package rowsort

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

const (
	// Fewer rows than this do not repay the counting of a radix sort.
	minRadixRows = 48
	// Keys that agree for this many bytes are compared whole.
	maxRadixDepth = 128
)

// entry stands for a row while it is sorted. Head is eight bytes of its key.
type entry struct {
	head uint64
	place
}

const entryBytes = 16

// ordering sorts the rows of some blocks. Its memory serves one sort after another.
type ordering struct {
	blocks           []block
	entries, scratch []entry
}

// sort puts an entry for each row of the blocks in order, with equal keys as they came.
func (o *ordering) sort() {
	rows := 0
	for i := range o.blocks {
		rows += o.blocks[i].batch.Rows
	}
	o.entries, o.scratch = slices.Grow(o.entries[:0], rows), resize(o.scratch, rows)
	for i := range o.blocks {
		for row := range o.blocks[i].batch.Rows {
			o.entries = append(o.entries, entry{place: place{uint32(i), uint32(row)}})
		}
	}
	o.sortFrom(o.entries, 0)
}

func (o *ordering) key(e entry) []byte { return o.blocks[e.source].key(e.slot) }

// sortFrom sorts entries whose keys agree before depth, by the next eight bytes and then by the rest.
func (o *ordering) sortFrom(entries []entry, depth int) {
	for i, e := range entries {
		entries[i].head = headOf(o.key(e)[depth:])
	}
	if len(entries) < minRadixRows || depth >= maxRadixDepth {
		slices.SortStableFunc(entries, func(a, b entry) int {
			if a.head != b.head {
				return cmp.Compare(a.head, b.head)
			}
			return bytes.Compare(o.key(a)[depth:], o.key(b)[depth:])
		})
		return
	}
	sortByHead(entries, o.scratch[:len(entries)])
	for len(entries) > 0 {
		same := 1
		for same < len(entries) && entries[same].head == entries[0].head {
			same++
		}
		// No key starts another, so if one of them ends here they are all equal.
		if same > 1 && len(o.key(entries[0])) > depth+8 {
			o.sortFrom(entries[:same], depth+8)
		}
		entries = entries[same:]
	}
}

// headOf returns the first eight bytes, padded with zeros, as a number that sorts as they do.
func headOf(key []byte) uint64 {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(key)
	}
	var head uint64
	for i, b := range key {
		head |= uint64(b) << (56 - 8*i)
	}
	return head
}

// sortByHead is a stable radix sort that passes over the bytes in which all heads agree.
func sortByHead(entries, scratch []entry) {
	var differing uint64
	for _, e := range entries {
		differing |= e.head ^ entries[0].head
	}
	from, to := entries, scratch
	for shift := 0; shift < 64; shift += 8 {
		if byte(differing>>shift) == 0 {
			continue
		}
		var next [256]int
		for _, e := range from {
			next[byte(e.head>>shift)]++
		}
		start := 0
		for digit, count := range next {
			next[digit], start = start, start+count
		}
		for _, e := range from {
			digit := byte(e.head >> shift)
			to[next[digit]] = e
			next[digit]++
		}
		from, to = to, from
	}
	copy(entries, from)
}
