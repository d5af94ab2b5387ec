package column

import "unsafe"

// Memory returns the bytes that the batch's values take, and the bytes that it holds in all.
func (b *Batch) Memory() (used, held int64) {
	return memory(b.Columns)
}

func memory(vectors []Vector) (used, held int64) {
	for i := range vectors {
		v := &vectors[i]
		childUsed, childHeld := memory(v.Children)
		used += childUsed + int64(8*len(v.Valid)+8*len(v.Words)+4*len(v.Ends)+len(v.Bytes))
		held += childHeld + int64(8*cap(v.Valid)+8*cap(v.Words)+4*cap(v.Ends)+cap(v.Bytes)) + int64(unsafe.Sizeof(*v))
	}
	return used, held
}

// MostElements returns the most elements that one array or map column has, over all the rows.
func (b *Batch) MostElements() int { return mostElements(b.Columns) }

func mostElements(vectors []Vector) (most int) {
	for i := range vectors {
		v := &vectors[i]
		if v.Layout == List {
			most = max(most, v.ChildSlots())
		}
		most = max(most, mostElements(v.Children))
	}
	return most
}

// FreeIdle lets go of the large buffers of columns that have no values. Without it, a batch
// that is reused for records of one shape after another would keep room for all of them.
func (b *Batch) FreeIdle() { freeIdle(b.Columns) }

func freeIdle(vectors []Vector) {
	const large = 4 << 10
	for i := range vectors {
		v := &vectors[i]
		if v.Count == 0 && 8*cap(v.Words)+4*cap(v.Ends)+cap(v.Bytes) > large {
			v.Words, v.Ends, v.Bytes = nil, nil, nil
		}
		freeIdle(v.Children)
	}
}

// Similar returns an empty batch of the same fields, with room for a little more than b has.
func (b *Batch) Similar() *Batch {
	return &Batch{Columns: similar(b.Columns)}
}

func similar(vectors []Vector) []Vector {
	if len(vectors) == 0 {
		return nil
	}
	empty := make([]Vector, len(vectors))
	for i, v := range vectors {
		empty[i] = Vector{Layout: v.Layout, Valid: room(v.Valid), Words: room(v.Words), Ends: room(v.Ends), Bytes: room(v.Bytes), Children: similar(v.Children)}
	}
	return empty
}

func room[T number | byte](values []T) []T {
	if len(values) == 0 {
		return nil
	}
	return make([]T, 0, len(values)+len(values)/16+16)
}
