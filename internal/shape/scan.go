package shape

import (
	"github.com/athenaload/athenaload/internal/columns/limit"
	"github.com/athenaload/athenaload/internal/read/jsontext"
)

// member is where an object's key starts and ends, and where its value starts.
type member struct{ key, keyEnd, value int }

// key returns the member's key as it is written, without the quotes.
func (s *Shaper) key(m member) []byte { return s.text.Bytes(m.key+1, m.keyEnd-1) }

// skip returns the end of the value at i.
func (s *Shaper) skip(i int) int { return s.text.Value(i, s.depth) }

// members visits each member of the object at i. Visit returns the end of the member's value.
func (s *Shaper) members(i int, visit func(member) int) int {
	t := s.text
	if t.At(i) != '{' || s.depth >= limit.Depth {
		return ^i
	}
	if i = t.Space(i + 1); t.At(i) == '}' {
		return i + 1
	}
	for ; ; i = t.Space(i + 1) {
		keyEnd, value := t.Key(i)
		if value < 0 {
			return value
		}
		s.depth++
		i = visit(member{i, keyEnd, value})
		s.depth--
		if i < 0 {
			return i
		}
		if i = t.Space(i); t.At(i) != ',' {
			return t.Close(i, '}')
		}
	}
}

// elements visits each element of the array at i. Visit returns the element's end.
func (s *Shaper) elements(i int, visit func(i int) int) int {
	t := s.text
	if t.At(i) != '[' || s.depth >= limit.Depth {
		return ^i
	}
	if i = t.Space(i + 1); t.At(i) == ']' {
		return i + 1
	}
	for ; ; i = t.Space(i + 1) {
		s.depth++
		i = visit(i)
		s.depth--
		if i < 0 {
			return i
		}
		if i = t.Space(i); t.At(i) != ',' {
			return t.Close(i, ']')
		}
	}
}

// find returns the offset of the value of a key in the object at i, or zero.
func (s *Shaper) find(i int, key string) (value int) {
	s.members(i, func(m member) int {
		if string(s.key(m)) == key {
			value = m.value
		}
		return s.skip(m.value)
	})
	return value
}

// keyCache remembers what follows from each spelling of a key.
type keyCache[T any] struct {
	members jsontext.Members[T]
}

// mostCachedKeys bounds a cache's memory where keys are data.
const mostCachedKeys = 4096

// get returns what compute gives for the member's key.
func (c *keyCache[T]) get(t jsontext.Text, m member, compute func(key string) T) T {
	if known := c.members.Find(t, m.key, m.keyEnd); known != nil {
		return known.Value
	}
	key, _ := jsontext.Unquote(nil, t.Bytes(m.key, m.keyEnd))
	value := compute(string(key))
	if c.members.Len() < mostCachedKeys {
		c.members.Add(t, m.key, m.keyEnd, value)
	}
	return value
}
