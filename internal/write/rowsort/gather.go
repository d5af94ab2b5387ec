package rowsort

import (
	"math/bits"

	"github.com/athenaload/athenaload/internal/columns/column"
)

// place is a slot, or a value, in one of several batches.
type place struct{ source, slot uint32 }

// sources is one field in each of several batches. Goroutines may share it once it is set.
type sources struct {
	vectors []*column.Vector
	// full is set if no slot is null, and empty if all are.
	full, empty bool
	// Unless one of those is set, before holds for each word of each vector's Valid
	// the number of values before it. The words of vector i begin at firstWord[i].
	before    []uint32
	firstWord []int
	children  []sources
}

// set makes the batches' columns the children of s.
func (s *sources) set(batches []*column.Batch) {
	s.vectors = s.vectors[:0]
	for _, b := range batches {
		s.vectors = append(s.vectors, &column.Vector{Layout: column.Group, Count: b.Rows, Children: b.Columns})
	}
	s.setChildren()
}

func (s *sources) setChildren() {
	if s.children == nil {
		s.children = make([]sources, len(s.vectors[0].Children))
	}
	for i := range s.children {
		c := &s.children[i]
		c.vectors, c.full, c.empty = c.vectors[:0], true, true
		for _, parent := range s.vectors {
			v := &parent.Children[i]
			c.vectors = append(c.vectors, v)
			c.full, c.empty = c.full && v.Count == parent.ChildSlots(), c.empty && v.Count == 0
		}
		if !c.full && !c.empty {
			c.countValues()
		}
		c.setChildren()
	}
}

func (s *sources) countValues() {
	s.before, s.firstWord = s.before[:0], s.firstWord[:0]
	for _, v := range s.vectors {
		s.firstWord = append(s.firstWord, len(s.before))
		count := 0
		for _, word := range v.Valid {
			s.before = append(s.before, uint32(count))
			count += bits.OnesCount64(word)
		}
	}
}

// gatherer copies rows from several batches in any order, a column at a time. It serves one goroutine.
type gatherer struct {
	// spare holds lists of places for reuse.
	spare [][]place
}

// gather replaces the contents of a batch with the given rows.
func (g *gatherer) gather(to *column.Batch, from *sources, rows []place) {
	to.Truncate(0)
	to.Rows = len(rows)
	g.fillAll(to.Columns, from, rows)
	to.FreeIdle()
}

func (g *gatherer) fillAll(vectors []column.Vector, parent *sources, slots []place) {
	for i := range vectors {
		g.fill(&vectors[i], &parent.children[i], slots)
	}
}

func (g *gatherer) borrow() []place {
	if len(g.spare) == 0 {
		return nil
	}
	list := g.spare[len(g.spare)-1]
	g.spare = g.spare[:len(g.spare)-1]
	return list[:0]
}

// fill copies the slots to an empty vector.
func (g *gatherer) fill(to *column.Vector, from *sources, slots []place) {
	if from.empty || len(slots) == 0 {
		return
	}
	to.Valid = resize(to.Valid, (len(slots)+63)/64)
	values := slots
	if from.full {
		for i := range to.Valid {
			to.Valid[i] = 1<<min(len(slots)-64*i, 64) - 1
		}
	} else {
		values = from.markValues(to.Valid, slots, g.borrow())
		defer func() { g.spare = append(g.spare, values) }()
	}
	to.Count = len(values)
	vectors := from.vectors
	switch to.Layout {
	case column.Word:
		to.Words = resize(to.Words, len(values))
		words := to.Words
		for i, p := range values {
			words[i] = vectors[p.source].Words[p.slot]
		}
	case column.DoubleWord:
		to.Words = resize(to.Words, 2*len(values))
		for i, p := range values {
			words := vectors[p.source].Words
			to.Words[2*i], to.Words[2*i+1] = words[2*p.slot], words[2*p.slot+1]
		}
	case column.Text:
		g.fillText(to, vectors, values)
	case column.List:
		parts := g.borrow()
		to.Ends = resize(to.Ends, len(values))
		for i, p := range values {
			v := vectors[p.source]
			for slot := uint32(v.Start(int(p.slot))); slot < v.Ends[p.slot]; slot++ {
				parts = append(parts, place{p.source, slot})
			}
			to.Ends[i] = uint32(len(parts))
		}
		g.fillAll(to.Children, from, parts)
		g.spare = append(g.spare, parts)
	case column.Group:
		g.fillAll(to.Children, from, values)
	}
}

// markValues sets valid by the slots that have a value, and returns those values in buffer's memory.
func (s *sources) markValues(valid []uint64, slots, buffer []place) []place {
	clear(valid)
	values, found := resize(buffer, len(slots)), 0
	for i, p := range slots {
		words, at := s.vectors[p.source].Valid, int(p.slot>>6)
		if at >= len(words) {
			continue
		}
		// Without a branch, which nulls would keep sending the wrong way.
		word, bit := words[at], p.slot&63
		values[found] = place{p.source, s.before[s.firstWord[p.source]+at] + uint32(bits.OnesCount64(word&(1<<bit-1)))}
		valid[i>>6] |= word >> bit & 1 << (i & 63)
		found += int(word >> bit & 1)
	}
	return values[:found]
}

// fillText finds every text before it copies any, so that the processor can fetch many at once.
func (g *gatherer) fillText(to *column.Vector, vectors []*column.Vector, values []place) {
	const short = 16
	starts, ends, size := resize(g.borrow(), len(values)), resize(to.Ends, len(values)), uint32(0)
	for i, p := range values {
		v := vectors[p.source]
		start := uint32(v.Start(int(p.slot)))
		size += v.Ends[p.slot] - start
		starts[i], ends[i] = place{p.source, start}, size
	}
	text, at := resize(to.Bytes, int(size)+short), uint32(0)
	for i, p := range starts {
		source := vectors[p.source].Bytes[p.slot:]
		if ends[i]-at <= short && len(source) >= short {
			*(*[short]byte)(text[at:]) = [short]byte(source)
		} else {
			copy(text[at:ends[i]], source)
		}
		at = ends[i]
	}
	to.Bytes, to.Ends = text[:size], ends
	g.spare = append(g.spare, starts)
}
