package infer

import (
	"errors"

	"github.com/athenaload/athenaload/internal/columns/limit"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/read/jsontext"
)

// errMalformed reports a record that Observe cannot read, and was not told to skip.
var errMalformed = errors.New("a record is malformed")

// lookup finds a node's members in JSON text.
type lookup struct {
	members jsontext.Members[*Member]
	visit   uint64
}

// walker adds records to a tree.
type walker struct {
	tree *Tree
	text jsontext.Text
	// origin is the position of the text's first byte.
	origin position
	keys   jsontext.KeySet
	// paths is at least the number of paths in the tree.
	paths int
	// lastWins makes the walker remove repeated keys from each record first.
	lastWins bool
	repeated bool
	err      error
	scratch  []byte
}

// Observe returns a new tree of the records in the first size bytes of a chunk's
// text, without the skipped ones. Its root's Seen counts those records.
func (t *Tree) Observe(text jsontext.Text, size int, chunk int64, skipped []shred.Reject) (*Tree, error) {
	w := &walker{tree: t.empty(), origin: position{Chunk: chunk}}
	err := w.records(text, size, skipped)
	if w.repeated {
		// The tree has counted values that a repeated key replaced, so start again.
		w = &walker{tree: t.empty(), origin: position{Chunk: chunk}, lastWins: true}
		err = w.records(text, size, skipped)
	}
	return w.tree, err
}

func (w *walker) records(text jsontext.Text, size int, skipped []shred.Reject) error {
	var index jsontext.Index
	var record []byte
	for i := 0; i < size; {
		i = text.Space(i)
		switch {
		case text.At(i) == '\n':
			i++
		case len(skipped) > 0 && skipped[0].Start == i:
			i, skipped = skipped[0].End, skipped[1:]
		case text.At(i) != '{':
			return errMalformed
		case !w.lastWins:
			w.text = text
			i = text.AfterRecord(w.value(&w.tree.Root, i, 0))
		case text.AfterRecord(text.Value(i, 0)) < 0:
			return errMalformed
		default:
			w.origin.Offset = i
			record, i = text.LastWins(record[:0], i)
			record = jsontext.Line(record, record)
			w.text = index.Text(record)
			w.value(&w.tree.Root, 0, 0)
		}
		if w.err == nil && (w.paths > maxPaths || len(w.tree.Root.classes) > limit.Leaves) {
			w.paths, w.err = w.tree.bound()
		}
		if w.err != nil {
			return w.err
		} else if i < 0 {
			return errMalformed
		}
	}
	return nil
}

// value records the value at i, which lies inside depth arrays and objects.
func (w *walker) value(n *Node, i, depth int) int {
	t := w.text
	n.Seen++
	c := t.At(i)
	if c == '{' || c == '[' {
		return w.nested(n, i, depth+1)
	}
	if c == '"' {
		if end := t.Stop(i+1) + 1; t.At(end-1) == '"' {
			if n.Kinds&scalar.Text == 0 {
				n.Kinds |= w.tree.options.Times.ClassifyString(t.Bytes(i, end), w.tree.options.Tick) &^ n.ignored
			}
			return end
		}
	} else if c-'0' <= 9 || c == '-' {
		return w.number(n, i, depth)
	}
	end := t.Value(i, depth)
	if end >= 0 && (c != '"' || n.Kinds&scalar.Text == 0) {
		n.Kinds |= w.tree.options.Times.Classify(t.Bytes(i, end), w.tree.options.Tick) &^ n.ignored
	}
	return end
}

func (w *walker) number(n *Node, i, depth int) int {
	t := w.text
	if number, end := t.Plain(i); end > 0 && scalar.PlainlyDouble(number) {
		if number.Fraction > 0 {
			n.Kinds |= scalar.Fraction
		} else {
			n.Kinds |= scalar.Integer
		}
		n.measure(number.Whole, number.Fraction)
		return end
	}
	end := t.Value(i, depth)
	if end >= 0 {
		n.Kinds |= scalar.Classify(t.Bytes(i, end), w.tree.options.Tick)
		n.measure(scalar.Places(t.Bytes(i, end)))
	}
	return end
}

func (w *walker) nested(n *Node, i, depth int) int {
	t, opener := w.text, w.text.At(i)
	if opener == '{' {
		n.Kinds |= scalar.Object
		n.Objects++
	} else if t.EmptyArray(i) > 0 {
		n.Kinds |= scalar.EmptyArray
	} else {
		n.Kinds |= scalar.Array
	}
	if n.opaque() || depth > limit.Depth {
		return t.Value(i, depth-1)
	}
	i = t.Space(i + 1)
	if t.At(i) == opener+2 {
		return i + 1
	}
	switch {
	case opener == '[':
		return w.elements(n.element(), i, depth)
	case n.isMap():
		return w.entries(n, i, depth, w.keys.Open())
	}
	return w.members(n, i, depth)
}

func (w *walker) elements(element *Node, i, depth int) int {
	for t := w.text; ; i = t.Space(i + 1) {
		i = w.value(element, i, depth)
		if i < 0 {
			return i
		}
		i = t.Space(i)
		if t.At(i) != ',' {
			return t.Close(i, ']')
		}
	}
}

// members records an object from its first key, at i.
func (w *walker) members(n *Node, i, depth int) int {
	if n.lookup == nil {
		n.lookup = &lookup{}
		n.lookup.members.Init()
	}
	t, l := w.text, n.lookup
	l.visit++
	for previous := &l.members.First; ; i = t.Space(i + 1) {
		known := previous.Next
		if known.HeadMatches(t.Word(i), t.Word(i+8)) && (known.Short() || known.TailMatches(t, i)) {
			i = t.Space(i + known.Size)
		} else {
			end, value := t.Key(i)
			if value < 0 {
				return value
			}
			known = l.members.Find(t, i, end)
			if known == nil {
				m := w.newMember(n, i, end)
				if w.err != nil {
					return ^i
				} else if m == nil {
					return w.restAsMap(n, i, depth)
				}
				known = l.members.Add(t, i, end, m)
			}
			previous.Next, i = known, value
		}
		m := known.Value
		if m.visit == l.visit {
			w.repeated = true
			return ^i
		}
		m.visit, previous = l.visit, known
		for _, twin := range m.twins {
			if twin.visit == l.visit {
				m.meet(twin.Key)
			}
		}
		i = w.value(&m.Node, i, depth)
		if i < 0 {
			return i
		}
		i = t.Space(i)
		if t.At(i) != ',' {
			return t.Close(i, '}')
		}
	}
}

func (w *walker) newMember(n *Node, i, end int) *Member {
	// One record alone can bring more paths than memory holds.
	if w.paths++; w.paths > 3*maxPaths {
		w.paths = w.tree.Root.paths()
		if w.paths > 2*maxPaths {
			w.err = w.tree.tooManyPaths()
		}
	}
	if w.paths > maxPaths && len(n.Members)%32 == 0 && n.repetitive() {
		n.suspend()
		return nil
	}
	w.scratch, _ = jsontext.Unquote(w.scratch[:0], w.text.Bytes(i, end))
	m := n.member(string(w.scratch), position{w.origin.Chunk, w.origin.Offset + i})
	if m != nil && w.err == nil {
		w.err = m.checkTwins()
	}
	return m
}

// restAsMap goes on from the key at i, which was one too many for a struct.
func (w *walker) restAsMap(n *Node, i, depth int) int {
	mark := w.keys.Open()
	for _, m := range n.Members {
		if m.visit == n.lookup.visit {
			w.keys.Add([]byte(m.Key))
		}
	}
	return w.entries(n, i, depth, mark)
}

// entries records a map's values from the key at i.
func (w *walker) entries(n *Node, i, depth, mark int) int {
	t, values := w.text, n.values()
	for ; ; i = t.Space(i + 1) {
		end, value := t.Key(i)
		if value < 0 {
			return value
		}
		w.scratch, _ = jsontext.Unquote(w.scratch[:0], t.Bytes(i, end))
		w.keys.Add(w.scratch)
		if n.Keys != nil {
			n.countKey(string(w.scratch))
		}
		i = w.value(values, value, depth)
		if i < 0 {
			return i
		}
		i = t.Space(i)
		if t.At(i) != ',' {
			break
		}
	}
	if w.keys.Close(mark) && !w.lastWins {
		w.repeated = true
		return ^i
	}
	return t.Close(i, '}')
}
