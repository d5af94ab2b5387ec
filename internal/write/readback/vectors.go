package readback

import (
	"math/bits"

	"github.com/athenaload/athenaload/internal/columns/column"
)

// reach makes room to mark the given number of slots.
func reach(v *column.Vector, slots int) {
	clear(extend(&v.Valid, max(0, (slots+63)>>6-len(v.Valid))))
}

// markAll marks count slots from the first.
func markAll(v *column.Vector, first, count int) {
	end := first + count
	reach(v, end)
	for slot := first; slot < end; slot = (slot | 63) + 1 {
		v.Valid[slot>>6] |= (1<<min(end-slot, 64) - 1) << (slot & 63)
	}
	v.Count += count
}

// markEqual has a slot for each of the levels, and marks those that have the given one.
func markEqual(v *column.Vector, first int, levels []byte, level byte) {
	reach(v, first+len(levels))
	for len(levels) > 0 {
		count := min(len(levels), 64-first&63)
		var word uint64
		for i, l := range levels[:count] {
			// Without a branch, which nulls would keep sending the wrong way.
			word |= (uint64(l^level) - 1) >> 63 << (i & 63)
		}
		v.Valid[first>>6] |= word << (first & 63)
		v.Count += bits.OnesCount64(word)
		first, levels = first+count, levels[count:]
	}
}

func appendText(v *column.Vector, text []byte) {
	v.Bytes = append(v.Bytes, text...)
	v.Ends = append(v.Ends, uint32(len(v.Bytes)))
}

// dictionary holds a column's distinct values.
type dictionary struct {
	column.Vector
	longest int
}

// shortText is the longest text that is copied in one step of a fixed size.
const shortText = 32

// seal ends the filling of a dictionary.
func (d *dictionary) seal() {
	d.longest = 0
	for i := range d.Ends {
		d.longest = max(d.longest, len(d.Text(i)))
	}
	extend(&d.Bytes, shortText)
}

// textBytes bounds the size of the texts at the indexes.
func textBytes[T int32 | int64](d *dictionary, indexes []T) int {
	if d.longest <= 64 {
		return d.longest * len(indexes)
	}
	size := 0
	for _, i := range indexes {
		size += len(d.Text(int(i)))
	}
	return size
}

// appendTexts appends the texts at the indexes.
func appendTexts[T int32 | int64](v *column.Vector, d *dictionary, indexes []T) {
	if d.longest > shortText {
		for _, i := range indexes {
			appendText(v, d.Text(int(i)))
		}
		return
	}
	at, ends := len(v.Bytes), extend(&v.Ends, len(indexes))
	extend(&v.Bytes, d.longest*len(indexes)+shortText)
	text := v.Bytes
	for n, i := range indexes {
		start := d.Start(int(i))
		*(*[shortText]byte)(text[at:]) = [shortText]byte(d.Bytes[start:])
		at += int(d.Ends[i]) - start
		ends[n] = uint32(at)
	}
	v.Bytes = text[:at]
}

// slotOf returns the slot of value i.
func slotOf(v *column.Vector, i int) int {
	for slot := 0; ; slot++ {
		if v.Has(slot) {
			if i == 0 {
				return slot
			}
			i--
		}
	}
}
