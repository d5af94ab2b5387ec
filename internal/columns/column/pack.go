package column

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

// Pack appends the batch to dst, in a form that only this process reads back.
func (b *Batch) Pack(dst []byte) []byte {
	return packAll(binary.AppendUvarint(dst, uint64(b.Rows)), b.Columns)
}

func packAll(dst []byte, vectors []Vector) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(vectors)))
	for i := range vectors {
		dst = vectors[i].pack(dst)
	}
	return dst
}

func (v *Vector) pack(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(v.Count))
	if v.Count == 0 {
		return dst
	}
	dst = append(PackSlice(PackSlice(PackSlice(dst, v.Valid), v.Words), v.Ends), v.Bytes...)
	return packAll(dst, v.Children)
}

// Unpack appends the rows of a packed batch whose fields are b's or grow to them, and returns the data after it.
func (b *Batch) Unpack(data []byte) []byte {
	rows, data := cutCount(data)
	data = unpackAll(b.Columns, b.Rows, data)
	b.Rows += rows
	return data
}

func unpackAll(vectors []Vector, slots int, data []byte) []byte {
	count, data := cutCount(data)
	for i := range count {
		data = vectors[i].unpack(slots, data)
	}
	return data
}

func (v *Vector) unpack(slots int, data []byte) []byte {
	count, data := cutCount(data)
	if count == 0 {
		return data
	}
	childSlots := v.ChildSlots()
	words, data := cutCount(data)
	v.reach(slots + 64*words + 1)
	for i := range words {
		w := binary.NativeEndian.Uint64(data[8*i:])
		v.Valid[slots>>6+i] |= w << (slots & 63)
		v.Valid[slots>>6+i+1] |= w >> 1 >> (63 - slots&63)
	}
	v.Words, data = UnpackSlice(v.Words, data[8*words:])
	v.Ends, data = UnpackSlice(v.Ends, data)
	if v.Layout == Text || v.Layout == List {
		offset, added := uint32(v.Start(v.Count)), v.Ends[v.Count:]
		if size := added[count-1]; v.Layout == Text {
			v.Bytes, data = append(v.Bytes, data[:size]...), data[size:]
		}
		for i := range added {
			added[i] += offset
		}
	}
	v.Count += count
	// An encoder may count on Valid having no words past the last slot.
	for v.Valid[len(v.Valid)-1] == 0 {
		v.Valid = v.Valid[:len(v.Valid)-1]
	}
	return unpackAll(v.Children, childSlots, data)
}

func cutCount(data []byte) (int, []byte) {
	n, size := binary.Uvarint(data)
	return int(n), data[size:]
}

type number interface{ uint32 | int64 | uint64 }

// PackSlice appends the numbers to dst, in a form that only this process reads back.
func PackSlice[T number](dst []byte, numbers []T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(numbers))), memoryOf(numbers)...)
}

// UnpackSlice appends packed numbers to dst, and returns the data after them.
func UnpackSlice[T number](dst []T, data []byte) ([]T, []byte) {
	n, data := cutCount(data)
	dst = slices.Grow(dst, n)[:len(dst)+n]
	return dst, data[copy(memoryOf(dst[len(dst)-n:]), data):]
}

func memoryOf[T number](numbers []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(numbers))), len(numbers)*int(unsafe.Sizeof(T(0))))
}
