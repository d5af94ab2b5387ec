package parquet

import (
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/athenaload/athenaload/internal/columns/column"
)

// An entry is a pair of a repetition and a definition level. A column has one
// for each value, and one for each null or empty list on the way to its values.

// outline is the entries of a row group as they stand at one field. Those that
// reach the field are its slots; the rest are gaps, whose levels are final.
type outline struct {
	*layout
	level byte // the definition level that the slots have reached
	depth byte // the repetition level of the innermost list
}

// layout is the part of an outline that a field with no nulls shares with its parent.
type layout struct {
	entries, slots int
	// rep is nil outside lists, where every level is zero.
	rep []byte
	// def has the levels of the gaps. Its slots hold leftovers until stamp sets them.
	// Positions has each slot's entry. Neither is used when the layout is dense.
	def       []byte
	positions []uint32

	ownRep  []byte // rep's memory, unless that is a parent's
	encoded levelCache
}

func (l *layout) dense() bool { return l.slots == l.entries }

// position returns the entry of a slot, or the end for the slot after the last.
func (l *layout) position(slot int) int {
	switch {
	case slot == l.slots:
		return l.entries
	case l.dense():
		return slot
	}
	return int(l.positions[slot])
}

func (l *layout) reset(entries, slots int) {
	l.entries, l.slots = entries, slots
	l.encoded.reset()
	if !l.dense() {
		l.def, l.positions = resize(l.def, entries), resize(l.positions, slots)
	}
}

// stretch is a range of entries that holds whole rows, with the slots among them.
type stretch struct{ from, to, fromSlot, toSlot int }

func (s stretch) slots() int { return s.toSlot - s.fromSlot }

func (l *layout) whole() stretch { return stretch{to: l.entries, toSlot: l.slots} }

// after returns the stretch that follows s and has the wanted slots, or more if its last row needs them.
func (l *layout) after(s stretch, wanted int) stretch {
	s = stretch{from: s.to, fromSlot: s.toSlot, toSlot: min(s.toSlot+wanted, l.slots)}
	s.to = l.position(s.toSlot)
	for l.rep != nil && s.to < l.entries && l.rep[s.to] != 0 {
		if s.to == l.position(s.toSlot) {
			s.toSlot++
		}
		s.to++
	}
	if s.toSlot == l.slots {
		s.to = l.entries
	}
	return s
}

// stamp returns the definition levels of a stretch of an outline that is not dense.
func (o outline) stamp(s stretch) []byte {
	def := o.def
	for _, at := range o.positions[s.fromSlot:s.toSlot] {
		def[at] = o.level
	}
	return def[s.from:s.to]
}

// step is what a walker knows of one field on its path.
type step struct {
	node    *node
	vectors []*column.Vector // the field in each batch
	count   int              // values in the vectors
	// outline has a slot for each of the field's values, or for each element of a
	// list. If count is zero it is the parent's, every slot of which is then null.
	outline           outline
	present, elements layout
}

// walker works out the outlines of leaves. It keeps those of the last leaf's
// ancestors, so the fields of a struct pay for their parents once.
type walker struct {
	batches []*column.Batch
	root    layout
	steps   []*step
	known   int // the steps that are of these batches
}

func (w *walker) begin(batches []*column.Batch, rows int) {
	w.batches, w.known = batches, 0
	w.root.reset(rows, rows)
}

func (w *walker) end() {
	w.batches = nil
	for _, s := range w.steps {
		clear(s.vectors[:cap(s.vectors)])
	}
}

// descend returns the step of the leaf, or of its first ancestor that has no values.
func (w *walker) descend(l *leaf) (*step, error) {
	var parent *step
	for depth, n := range l.path {
		if depth == len(w.steps) {
			w.steps = append(w.steps, new(step))
		}
		s := w.steps[depth]
		if depth >= w.known || s.node != n {
			if err := w.enter(s, n, parent); err != nil {
				return nil, err
			}
			w.known = depth + 1
		}
		parent = s
		if s.count == 0 {
			break
		}
	}
	return parent, nil
}

func (w *walker) enter(s *step, n *node, parent *step) error {
	s.node, s.vectors, s.count = n, s.vectors[:0], 0
	s.outline = outline{layout: &w.root}
	if parent != nil {
		s.outline = parent.outline
	}
	for i, b := range w.batches {
		siblings := b.Columns
		if parent != nil {
			siblings = parent.vectors[i].Children
		}
		s.vectors = append(s.vectors, &siblings[n.index])
		s.count += siblings[n.index].Count
	}
	switch {
	case s.count > s.outline.slots:
		return errors.New("it has more values than rows or elements")
	case s.count < s.outline.slots && !n.optional:
		return errors.New("a required value is null")
	case s.count == 0:
		return nil
	case s.count < s.outline.slots:
		w.dropNulls(s, parent)
	}
	if n.optional {
		s.outline.level++
	}
	if n.repeated {
		return s.openLists()
	}
	return nil
}

// dropNulls turns the slots where the step's field is null into gaps.
func (w *walker) dropNulls(s, parent *step) {
	from, to := s.outline, &s.present
	to.reset(from.entries, s.count)
	to.rep = from.rep
	positions, firstSlot := to.positions[:0], 0
	for i, v := range s.vectors {
		for j, word := range v.Valid {
			for base := uint32(firstSlot + 64*j); word != 0; word &= word - 1 {
				positions = append(positions, base+uint32(bits.TrailingZeros64(word)))
			}
		}
		if parent == nil {
			firstSlot += w.batches[i].Rows
		} else {
			firstSlot += parent.vectors[i].ChildSlots()
		}
	}
	if from.dense() {
		fill(to.def, from.level)
	} else {
		copy(to.def, from.stamp(from.whole()))
		for i, slot := range positions {
			positions[i] = from.positions[slot]
		}
	}
	s.outline.layout = to
}

// openLists replaces the slot of each list with one for each element, or with a gap if it has none.
func (s *step) openLists() error {
	from, to := s.outline, &s.elements
	elements, empty := 0, 0
	for _, v := range s.vectors {
		start := uint32(0)
		for _, end := range v.Ends[:v.Count] {
			if end == start {
				empty++
			}
			start = end
		}
		elements += int(start)
	}
	entries := from.entries - from.slots + empty + elements
	if entries > math.MaxInt32 {
		return errors.New("it has too many elements for one row group")
	}
	to.reset(entries, elements)
	to.ownRep = resize(to.ownRep, entries)
	to.rep = to.ownRep
	s.outline = outline{layout: to, level: from.level + 1, depth: from.depth + 1}
	fill(to.rep, s.outline.depth)

	// Each old entry becomes the first of its list, or stays the gap that it was.
	var old, at, list int
	positions, dense := to.positions[:0], to.dense()
	copyGaps := func(end int) {
		copy(to.def[at:], from.def[old:end])
		if from.rep == nil {
			clear(to.rep[at : at+end-old])
		} else {
			copy(to.rep[at:], from.rep[old:end])
		}
		old, at = end, at+end-old
	}
	for _, v := range s.vectors {
		start := uint32(0)
		for _, end := range v.Ends[:v.Count] {
			if position := from.position(list); position > old {
				copyGaps(position)
			}
			to.rep[at] = 0
			if from.rep != nil {
				to.rep[at] = from.rep[old]
			}
			length := int(end - start)
			if length == 0 {
				to.def[at] = from.level
			} else if !dense {
				for i := range length {
					positions = append(positions, uint32(at+i))
				}
			}
			start, old, at, list = end, old+1, at+max(length, 1), list+1
		}
	}
	if old < from.entries {
		copyGaps(from.entries)
	}
	return nil
}

// resize returns s with the given length and any contents.
func resize[T any](s []T, length int) []T {
	return slices.Grow(s[:0], length)[:length]
}

func fill(b []byte, value byte) {
	if value == 0 || len(b) == 0 {
		clear(b)
		return
	}
	b[0] = value
	for done := 1; done < len(b); done *= 2 {
		copy(b[done:], b[:done])
	}
}
