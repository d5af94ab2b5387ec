package column

import (
	"math/bits"
	"slices"
)

// Taker copies chosen rows between batches. It serves one goroutine.
type Taker struct {
	// spare holds lists of indexes for reuse.
	spare [][]uint32
}

// Take appends the given rows of from, which must ascend, to a batch of the same fields.
func (t *Taker) Take(to, from *Batch, rows []uint32) {
	for i := range to.Columns {
		t.take(&to.Columns[i], to.Rows, &from.Columns[i], from.Rows, rows)
	}
	to.Rows += len(rows)
}

// TakeRange appends the rows of from between start and end.
func (t *Taker) TakeRange(to, from *Batch, start, end int) {
	rows := appendRange(t.borrow(), start, end)
	t.Take(to, from, rows)
	t.spare = append(t.spare, rows)
}

func (t *Taker) borrow() []uint32 {
	if len(t.spare) == 0 {
		return nil
	}
	list := t.spare[len(t.spare)-1]
	t.spare = t.spare[:len(t.spare)-1]
	return list[:0]
}

func appendRange(list []uint32, start, end int) []uint32 {
	for i := start; i < end; i++ {
		list = append(list, uint32(i))
	}
	return list
}

// take appends slots of from, which has fromSlots, after the first toSlots of to.
func (t *Taker) take(to *Vector, toSlots int, from *Vector, fromSlots int, slots []uint32) {
	if from.Count == 0 || len(slots) == 0 {
		return
	}
	childSlots, values := to.ChildSlots(), slots
	if from.Count == fromSlots {
		to.markRange(toSlots, toSlots+len(slots))
	} else {
		values = to.markTaken(toSlots, from, slots, t.borrow())
		defer func() { t.spare = append(t.spare, values) }()
	}
	switch to.Layout {
	case Word:
		to.Words = slices.Grow(to.Words, len(values))[:len(to.Words)+len(values)]
		words := to.Words[len(to.Words)-len(values):]
		for i, value := range values {
			words[i] = from.Words[value]
		}
	case DoubleWord:
		for _, value := range values {
			to.Words = append(to.Words, from.Words[2*value], from.Words[2*value+1])
		}
	case Text:
		to.takeText(from, values)
	case List:
		parts := t.borrow()
		for _, value := range values {
			parts = appendRange(parts, from.Start(int(value)), int(from.Ends[value]))
			to.Ends = append(to.Ends, uint32(childSlots+len(parts)))
		}
		t.takeChildren(to, childSlots, from, parts)
		t.spare = append(t.spare, parts)
	case Group:
		t.takeChildren(to, childSlots, from, values)
	}
}

func (t *Taker) takeChildren(to *Vector, toSlots int, from *Vector, slots []uint32) {
	for i := range to.Children {
		t.take(&to.Children[i], toSlots, &from.Children[i], from.ChildSlots(), slots)
	}
}

func (v *Vector) takeText(from *Vector, values []uint32) {
	const short = 16
	text, ends, source := v.Bytes, v.Ends, from.Bytes[:cap(from.Bytes)]
	for _, value := range values {
		start, end := from.Start(int(value)), int(from.Ends[value])
		if used := len(text); end-start <= short && used+short <= cap(text) && start+short <= len(source) {
			*(*[short]byte)(text[used : used+short]) = [short]byte(source[start:])
			text = text[:used+end-start]
		} else {
			text = append(text, source[start:end]...)
		}
		ends = append(ends, uint32(len(text)))
	}
	v.Bytes, v.Ends = text, ends
}

func (v *Vector) reach(slots int) {
	if missing := (slots+63)>>6 - len(v.Valid); missing > 0 {
		v.Valid = append(v.Valid, make([]uint64, missing)...)
	}
}

func (v *Vector) markRange(start, end int) {
	v.reach(end)
	for slot := start; slot < end; slot = (slot | 63) + 1 {
		v.Valid[slot>>6] |= (1<<min(end-slot, 64) - 1) << (slot & 63)
	}
	v.Count += end - start
}

// markTaken marks, from start on, the slots that have a value in from,
// and returns the indexes of those values in buffer's memory.
func (v *Vector) markTaken(start int, from *Vector, slots, buffer []uint32) []uint32 {
	v.reach(start + len(slots))
	values := slices.Grow(buffer, len(slots))[:len(slots)]
	found, word, before := 0, 0, 0 // before counts the values in the words before word
	for i, slot := range slots {
		if int(slot>>6) >= len(from.Valid) {
			break
		}
		for ; word < int(slot>>6); word++ {
			before += bits.OnesCount64(from.Valid[word])
		}
		// Without a branch, which nulls would keep sending the wrong way.
		present := from.Valid[word] >> (slot & 63) & 1
		values[found] = uint32(before + bits.OnesCount64(from.Valid[word]&(1<<(slot&63)-1)))
		v.Valid[(start+i)>>6] |= present << ((start + i) & 63)
		found += int(present)
	}
	v.Count += found
	return values[:found]
}
