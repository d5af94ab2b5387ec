package jsontext

import "github.com/athenaload/athenaload/internal/columns/limit"

// The first four bytes of each literal, as Word gives them.
const (
	NullWord = 'n' | 'u'<<8 | 'l'<<16 | 'l'<<24
	TrueWord = 't' | 'r'<<8 | 'u'<<16 | 'e'<<24
	// FalseWord has all five bytes, under FalseMask.
	FalseWord = 'f' | 'a'<<8 | 'l'<<16 | 's'<<24 | 'e'<<32
	FalseMask = 1<<40 - 1
)

// Value scans the value at i, which lies inside depth arrays and objects.
func (t Text) Value(i, depth int) int {
	switch w := t.Word(i); {
	case byte(w) == '"':
		if end := t.Stop(i + 1); t.At(end) == '"' {
			return end + 1
		}
		end, _ := t.String(i)
		return end
	case byte(w) == '{' || byte(w) == '[':
		return t.container(i, depth+1)
	case uint32(w) == NullWord || uint32(w) == TrueWord:
		return i + 4
	case w&FalseMask == FalseWord:
		return i + 5
	}
	end, _ := t.Number(i)
	if end < 0 {
		return t.notFinite(i, end)
	}
	return end
}

// notFinite scans NaN, Infinity or -Infinity, which JSON lacks but Python writes. For anything else it returns failure.
func (t Text) notFinite(i, failure int) int {
	for _, name := range [...]string{"NaN", "Infinity", "-Infinity"} {
		if string(t.Bytes(i, i+len(name))) == name {
			return i + len(name)
		}
	}
	return failure
}

// EmptyArray returns the end of the empty array at i, or zero if there is none.
func (t Text) EmptyArray(i int) int {
	if t.At(i) == '[' {
		i = t.Space(i + 1)
		if t.At(i) == ']' {
			return i + 1
		}
	}
	return 0
}

func (t Text) container(i, depth int) int {
	if depth > limit.Depth {
		return ^i
	}
	closer := t.At(i) + 2 // ']' and '}' are both two past their openers
	i = t.Space(i + 1)
	if t.At(i) == closer {
		return i + 1
	}
	for {
		if closer == '}' {
			_, i = t.Key(i)
			if i < 0 {
				return i
			}
		}
		i = t.Value(i, depth)
		if i < 0 {
			return i
		}
		i = t.Space(i)
		if t.At(i) != ',' {
			return t.Close(i, closer)
		}
		i = t.Space(i + 1)
	}
}

// Close scans the bracket that must be at i.
func (t Text) Close(i int, closer byte) int {
	if t.At(i) != closer {
		return ^i
	}
	return i + 1
}

// Key scans the key at i and its colon. It returns the ends of the key's token
// and of the white space before the value; the second tells of an error.
func (t Text) Key(i int) (end, value int) {
	if t.At(i) != '"' {
		return 0, ^i
	}
	end = t.Stop(i+1) + 1
	if t.At(end-1) != '"' {
		end, _ = t.String(i)
		if end < 0 {
			return 0, end
		}
	}
	i = t.Space(end)
	if t.At(i) != ':' {
		return 0, ^i
	}
	return end, t.Space(i + 1)
}

// AfterRecord checks what follows a record that ends at i: the line's end or
// another record. Anything else shows that the record closed too early.
func (t Text) AfterRecord(i int) int {
	if i < 0 {
		return i
	}
	if next := t.Space(i); t.At(next) != '\n' && t.At(next) != '{' {
		return ^next
	}
	return i
}

// LastWins appends to dst the valid value at i, without the members whose key
// comes again in the same object. It leaves all else as written.
func (t Text) LastWins(dst []byte, i int) (text []byte, end int) {
	opener := t.At(i)
	if opener != '{' && opener != '[' {
		end = t.Value(i, 0)
		return append(dst, t.Bytes(i, end)...), end
	}
	var shadowed map[int]bool
	if opener == '{' {
		shadowed = t.shadowedKeys(i)
	}
	dst = append(dst, opener)
	for i++; ; {
		start, kept := t.Space(i), len(dst)
		value := start
		if t.At(start) == opener+2 {
			return append(dst, t.Bytes(i, start+1)...), start + 1
		}
		if opener == '{' {
			_, value = t.Key(start)
		}
		dst, i = t.LastWins(append(dst, t.Bytes(i, value)...), value)
		if comma := t.Space(i); t.At(comma) == ',' {
			dst, i = append(dst, t.Bytes(i, comma+1)...), comma+1
		}
		if shadowed[start] {
			dst = dst[:kept]
		}
	}
}

// shadowedKeys returns the offsets of the keys that the valid object at i repeats later.
func (t Text) shadowedKeys(i int) map[int]bool {
	shadowed, latest := map[int]bool{}, map[string]int{}
	for i = t.Space(i + 1); t.At(i) == '"'; {
		end, value := t.Key(i)
		key, _ := Unquote(nil, t.Bytes(i, end))
		if earlier, ok := latest[string(key)]; ok {
			shadowed[earlier] = true
		}
		latest[string(key)] = i
		i = t.Space(t.Value(value, 0))
		if t.At(i) == ',' {
			i = t.Space(i + 1)
		}
	}
	return shadowed
}

// Hollow reports whether the valid value from i to end holds only nulls, arrays and objects.
func (t Text) Hollow(i, end int) bool {
	for i < end {
		switch t.At(i) {
		case '"':
			_, i = t.Key(i)
			if i < 0 {
				return false
			}
		case 'n':
			i += 4
		case '{', '}', '[', ']', ',', ' ', '\t', '\r':
			i++
		default:
			return false
		}
	}
	return true
}
