package shred

import (
	"fmt"
	"slices"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/limit"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/read/jsontext"
	"github.com/athenaload/athenaload/schema"
)

// rememberedKeys bounds the memory of a struct whose objects keep bringing new keys.
const rememberedKeys = 2 * limit.Leaves

// object writes the members of the object at i to a slot of the struct's fields.
func (s *Shredder) object(n *node, i, slot int) int {
	t, f, start := s.text, n.fields, i
	f.visit++
	visit, previous := f.visit, &f.members.First
	i = t.Space(i + 1)
	if t.At(i) != '}' {
		for {
			m := previous.Next
			if m.HeadMatches(t.Word(i), t.Word(i+8)) && (m.Short() || m.TailMatches(t, i)) {
				i = t.Space(i + m.Size)
			} else {
				m, i = s.lookUp(n, i)
				if i < 0 {
					return i
				}
				previous.Next = m
			}
			if child := m.Value.node; child != nil && child.visit != visit {
				child.visit, m.Value.visit = visit, visit
				i = s.value(child, i, slot)
			} else {
				i = s.unusualMember(n, &m.Value, i, slot)
			}
			if i < 0 {
				return i
			}
			i = t.Space(i)
			if t.At(i) != ',' {
				break
			}
			i, previous = t.Space(i+1), m
		}
	}
	i = t.Close(i, '}')
	if i < 0 {
		return i
	}
	if len(f.required) > 0 {
		return s.checkRequired(n, start, i, slot)
	}
	return i
}

// checkRequired returns the end of an object, unless it lacks a required field.
func (s *Shredder) checkRequired(n *node, start, end, slot int) int {
	for _, child := range n.fields.required {
		if !child.vector.Has(slot) && (!s.isDelete() || slices.Contains(s.options.Identity, child.path)) {
			return s.fail(child.path, start, start, "the column is required, but the record lacks it", "give it a value")
		}
	}
	return end
}

// emptyObject writes the [] from i to end, which is how PHP spells an empty object, to a slot of a struct or map.
func (s *Shredder) emptyObject(n *node, i, end, slot int) int {
	v := n.vector
	if n.typ.Kind == schema.Map {
		v.Ends = append(v.Ends, uint32(v.Start(v.Count)))
		v.Mark(slot)
		return end
	}
	v.Mark(slot)
	return s.checkRequired(n, i, end, v.Count-1)
}

// lookUp returns the member for the key at i, and where its value starts.
func (s *Shredder) lookUp(n *node, i int) (*jsontext.Member[member], int) {
	t, f := s.text, n.fields
	end, value := t.Key(i)
	if value < 0 {
		return nil, value
	}
	if m := f.members.Find(t, i, end); m != nil {
		return m, value
	}
	key, _ := jsontext.Unquote(nil, t.Bytes(i, end))
	found := member{key: string(key)}
	index, listed := f.matcher.Field(found.key)
	if !listed && s.options.Expect != nil {
		return nil, s.surprise(i)
	}
	if index < 0 && len(s.options.NeverDropped) > 0 {
		found.neverDropped = slices.Contains(s.options.NeverDropped, fieldpath.Join(n.path, schema.Struct, schema.ColumnName(found.key)))
	}
	if index >= 0 {
		found.node = n.children[index]
		if known := found.node.spellings; known != nil && !slices.Contains(known, found.key) {
			return nil, s.surprise(i)
		}
		if !listed && s.options.Extra != LeaveExtra {
			s.notes.respelled(found.node, found.key)
		}
	} else if f.members.Len() >= rememberedKeys {
		return jsontext.Passing(found), value
	}
	m := f.members.Add(t, i, end, found)
	if index >= 0 {
		f.taken = append(f.taken, m)
	}
	return m, value
}

// unusualMember handles a key without a field, or one whose field this object has filled already.
func (s *Shredder) unusualMember(n *node, m *member, i, slot int) int {
	if m.node == nil {
		return s.extra(n, m, i)
	}
	var rival *member
	for _, other := range n.fields.taken {
		if other.Value.node == m.node && other.Value.visit == n.fields.visit {
			rival = &other.Value
		}
	}
	switch {
	case rival.key == m.key:
	case s.options.Expect != nil:
		return s.surprise(i)
	case s.options.Extra == LeaveExtra:
		// Inference will give each key a field of this type, so each value must fit it.
	case s.options.Extra == DropExtra && m.key == m.node.name:
		s.notes.dropped(n, rival)
	default:
		return s.extra(n, m, i)
	}
	rival.visit, m.visit = 0, n.fields.visit
	m.node.vector.Truncate(slot)
	return s.value(m.node, i, slot)
}

// NoColumn is the reason for a reject with an extra key.
const NoColumn = "has no column in the schema"

func (s *Shredder) extra(n *node, m *member, i int) int {
	end := s.text.Value(i, n.depth+1)
	switch {
	case end < 0, s.options.Extra == LeaveExtra:
	case s.options.Extra == DropExtra && (!m.neverDropped || s.text.Hollow(i, end)):
		s.notes.dropped(n, m)
	case !s.options.SkipHollow || !s.text.Hollow(i, end):
		return s.fail(fieldpath.Join(n.path, schema.Struct, m.key), i, end, NoColumn,
			"declare it, or let the schema grow with --extra-fields add (and no --infer-rows)")
	}
	return end
}

// array writes the array at i to a slot of n.
func (s *Shredder) array(n *node, i, slot int) int {
	t, v, element := s.text, n.vector, n.children[0]
	next := v.Start(v.Count)
	i = t.Space(i + 1)
	if t.At(i) != ']' {
		if n.expected&scalar.Array == 0 {
			return s.surprise(i) // Until now, the arrays could have been empty objects.
		}
		for {
			i = s.value(element, i, next)
			if i < 0 {
				return i
			}
			next++
			i = t.Space(i)
			if t.At(i) != ',' {
				break
			}
			i = t.Space(i + 1)
		}
	}
	v.Ends = append(v.Ends, uint32(next))
	v.Mark(slot)
	return t.Close(i, ']')
}

// entries writes the object at i to a slot of the map n.
func (s *Shredder) entries(n *node, i, slot int) int {
	t, v, key, start := s.text, n.vector, n.children[0], i
	next, mark := v.Start(v.Count), s.keys.Open()
	i = t.Space(i + 1)
	if t.At(i) != '}' {
		for {
			end, value := t.Key(i)
			if value < 0 {
				return value
			}
			if failed := s.value(key, i, next); failed < 0 {
				return failed
			}
			switch {
			case !key.vector.Has(next):
				return s.fail(key.path, i, end, fmt.Sprintf("is no key for %s", n.typ), "correct the key, or "+key.asText())
			case key.typ.Textual():
				s.keys.Add(key.vector.Text(next))
			default:
				s.keys.Add([]byte(scalar.Format(key.typ, key.vector, next)))
			}
			i = s.value(n.children[1], value, next)
			if i < 0 {
				return i
			}
			next++
			i = t.Space(i)
			if t.At(i) != ',' {
				break
			}
			i = t.Space(i + 1)
		}
	}
	v.Ends = append(v.Ends, uint32(next))
	v.Mark(slot)
	if s.keys.Close(mark) {
		if !s.retrying {
			return ^start // afterFailure removes the repeats and tries again
		}
		if key.typ.Kind != schema.String {
			return s.fail(n.path, start, i+1, fmt.Sprintf("has keys that are equal as %s", key.typ), "correct the keys, or "+key.asText())
		}
	}
	return t.Close(i, '}')
}
