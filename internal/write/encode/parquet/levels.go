package parquet

import (
	"encoding/binary"
	"slices"
)

// levelCache keeps the encoded levels of a whole layout. Sibling leaves that
// are always or never present, and that fit in a page, have the very same ones.
type levelCache struct {
	entries []cachedLevels
	bytes   []byte
}

type cachedLevels struct {
	level              byte
	repWidth, defWidth int
	from, to           int
}

func (c *levelCache) reset() { c.entries, c.bytes = c.entries[:0], c.bytes[:0] }

// appendLevels appends the levels with which a v1 page of the leaf begins.
func (o outline) appendLevels(dst []byte, l *leaf, s stretch) []byte {
	if s != o.whole() {
		return o.encodeLevels(dst, l.repWidth, l.defWidth, s)
	}
	cache := &o.encoded
	for _, e := range cache.entries {
		if e.level == o.level && e.repWidth == l.repWidth && e.defWidth == l.defWidth {
			return append(dst, cache.bytes[e.from:e.to]...)
		}
	}
	from := len(cache.bytes)
	cache.bytes = o.encodeLevels(cache.bytes, l.repWidth, l.defWidth, s)
	cache.entries = append(cache.entries, cachedLevels{o.level, l.repWidth, l.defWidth, from, len(cache.bytes)})
	return append(dst, cache.bytes[from:]...)
}

func (o outline) encodeLevels(dst []byte, repWidth, defWidth int, s stretch) []byte {
	if repWidth > 0 {
		start := len(dst)
		dst = append(dst, 0, 0, 0, 0)
		if o.rep == nil {
			dst = appendRun(dst, 0, s.to-s.from)
		} else {
			dst = appendHybrid(dst, o.rep[s.from:s.to], repWidth)
		}
		setLength(dst[start:])
	}
	if defWidth > 0 {
		start := len(dst)
		dst = append(dst, 0, 0, 0, 0)
		if s.slots() == s.to-s.from {
			dst = appendRun(dst, o.level, s.slots())
		} else {
			dst = appendHybrid(dst, o.stamp(s), defWidth)
		}
		setLength(dst[start:])
	}
	return dst
}

// setLength stores in the first four bytes the number that follow them.
func setLength(b []byte) { binary.LittleEndian.PutUint32(b, uint32(len(b)-4)) }

// appendHybrid appends levels in the RLE and bit-packing hybrid, eight at a step.
// Unlike parquet-go's encoder it leaves a run packed unless it repays its header
// and the next, which makes sparse columns smaller and quicker to write and scan.
func appendHybrid(dst, levels []byte, width int) []byte {
	const everyByte = 0x0101010101010101
	minRun := 8 * (3/width + 1)
	whole, packedFrom := len(levels)&^7, 0
	for at := 0; at+minRun <= whole; {
		word := binary.LittleEndian.Uint64(levels[at:])
		// Testing both ends at once makes this branch predictable where runs are short.
		if same := word & 0xff * everyByte; (word^same)|(binary.LittleEndian.Uint64(levels[at+minRun-8:])^same) != 0 {
			at += 8
			continue
		}
		end := at + 8
		for end < whole && binary.LittleEndian.Uint64(levels[end:]) == word {
			end += 8
		}
		if end-at >= minRun {
			for end < len(levels) && levels[end] == byte(word) {
				end++
			}
			dst = appendRun(appendPacked(dst, levels[packedFrom:at], width), byte(word), end-at)
			packedFrom, whole = end, end+(len(levels)-end)&^7
		}
		at = end
	}
	return appendPacked(dst, levels[packedFrom:], width)
}

func appendRun(dst []byte, level byte, count int) []byte {
	return append(binary.AppendUvarint(dst, uint64(count)<<1), level)
}

// appendPacked pads levels to a multiple of eight, so only a page's last ones may fall short of it.
func appendPacked(dst, levels []byte, width int) []byte {
	if len(levels) == 0 {
		return dst
	}
	groups := (len(levels) + 7) / 8
	dst = slices.Grow(binary.AppendUvarint(dst, uint64(groups)<<1|1), groups*width+8)
	out := dst[len(dst):cap(dst)]
	for ; len(levels) >= 8; levels, out = levels[8:], out[width:] {
		binary.LittleEndian.PutUint64(out, packEight(binary.LittleEndian.Uint64(levels), uint(width)))
	}
	if len(levels) > 0 {
		var last [8]byte
		copy(last[:], levels)
		binary.LittleEndian.PutUint64(out, packEight(binary.LittleEndian.Uint64(last[:]), uint(width)))
	}
	return dst[:len(dst)+groups*width]
}

// packEight closes up the bytes of x, each of the given width, by pairs, then fours, then halves.
func packEight(x uint64, width uint) uint64 {
	x = x&0x00ff00ff00ff00ff | x&0xff00ff00ff00ff00>>((8-width)&63)
	x = x&0x0000ffff0000ffff | x&0xffff0000ffff0000>>((16-2*width)&63)
	return x&0x00000000ffffffff | x&0xffffffff00000000>>((32-4*width)&63)
}
