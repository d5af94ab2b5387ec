// Package infer finds the schema that holds every record of an input.
//
// A Tree records what has been seen at each path. Trees of any parts of the
// input merge, in any order, to the tree of the whole, so the schema never
// depends on how the input was cut up.
package infer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/limit"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/schema"
)

const (
	// An object is a map if it has more keys than manyKeys, or more
	// than sparseKeys that are on average in under a tenth of the objects.
	manyKeys   = 1000
	sparseKeys = 100
	// maxPaths bounds a tree, and so the memory of inference.
	maxPaths = 50_000
)

// position orders places in the input.
type position struct {
	Chunk  int64 `json:"chunk"`
	Offset int   `json:"offset"`
}

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.Chunk, q.Chunk), cmp.Compare(p.Offset, q.Offset))
}

// Node is what has been seen at one path. Its JSON form can be merged into a Tree.
type Node struct {
	Kinds scalar.Kinds `json:"kinds,omitempty"`
	// Seen counts the values, null too, and Objects those that were objects.
	Seen    int64 `json:"seen"`
	Objects int64 `json:"objects,omitempty"`
	// Whole and Scale are the most digits that a number had before and after its point.
	Whole   int       `json:"whole,omitempty"`
	Scale   int       `json:"scale,omitempty"`
	Members []*Member `json:"members,omitempty"`
	Element *Node     `json:"element,omitempty"`
	// Values takes the place of Members once the objects are known to be a map.
	Values *Node `json:"values,omitempty"`
	// Keys is set if Values took that place only to save memory. It holds what Resolve needs to judge.
	Keys map[string]bool `json:"keys,omitempty"`

	declared *declaration
	// placeholder is the table's type, if that is one. The node is then not declared.
	placeholder *schema.Type
	// ignored holds the kinds that the table's type converts, so that they have no say in a wider one.
	ignored scalar.Kinds
	// classes groups the members that would share a field unless they meet.
	classes map[class][]*Member
	lookup  *lookup
}

// Member is one key of the objects at a path.
type Member struct {
	Key   string   `json:"key"`
	First position `json:"first"`
	Node  Node     `json:"node"`
	// Met lists keys of the same class that came before this one in some object.
	Met []string `json:"met,omitempty"`

	visit uint64
	twins []*Member
}

// class is a declared field's index, or else -1 and a key in lower case.
type class struct {
	field  int
	folded string
}

// declaration is a declared type, ready to match keys. A gap's is nil.
type declaration struct {
	typ      schema.Type
	parts    []*declaration
	matcher  fieldpath.Matcher
	path     string
	latitude declare.Latitude
}

func newDeclaration(t schema.Type, path string, widening *declare.Widening) *declaration {
	if t.Kind == "" {
		return nil
	}
	d := &declaration{typ: t, path: path, latitude: widening.Latitude(path)}
	for _, f := range t.Fields {
		d.parts = append(d.parts, newDeclaration(f.Type, fieldpath.Join(path, t.Kind, f.Name), widening))
	}
	if t.Kind == schema.Struct {
		d.matcher = fieldpath.NewMatcher(t.Fields)
	}
	return d
}

// node returns an empty node for the values of a declaration, which may be a gap's.
func (d *declaration) node() Node {
	switch {
	case d == nil:
		return Node{}
	case d.latitude == declare.Wider:
		return Node{declared: d, ignored: scalar.Text}
	case d.latitude != declare.Unsettled:
		return Node{declared: d}
	case d.typ.Kind == schema.Array && d.parts[0].latitude != declare.Unsettled:
		return Node{declared: d}
	case d.typ.Nested():
		return Node{placeholder: &d.typ, ignored: scalar.Empty}
	}
	return Node{placeholder: &d.typ}
}

// Options says how to infer.
type Options struct {
	Declared *declare.Schema
	// Tick is the table's precision for timestamps, in microseconds.
	Tick int64
	// Times has the layouts that make text a date or timestamp, beside the built-in forms.
	Times scalar.TimeFormats
	// OmitNulls leaves out the fields that held only null, [] or {}.
	OmitNulls bool
	// Reserved lists names that no top-level field may take.
	Reserved []string
}

// Tree is what has been seen in some records.
type Tree struct {
	Root    Node
	options Options
}

// New returns an empty tree.
func New(options Options) *Tree {
	root := newDeclaration(options.Declared.Root, "", options.Declared.Widening)
	root.matcher = fieldpath.NewMatcher(root.typ.Fields, options.Declared.Supplied...)
	return &Tree{Root: Node{declared: root}, options: options}
}

// empty returns an empty tree with the same options. It is safe beside any other call.
func (t *Tree) empty() *Tree {
	return &Tree{Root: Node{declared: t.Root.declared}, options: t.options}
}

// Merge adds what another tree's root has seen.
func (t *Tree) Merge(root *Node) error {
	t.Root.merge(root)
	_, err := t.bound()
	return err
}

func (n *Node) merge(other *Node) {
	n.Kinds, n.Seen, n.Objects = n.Kinds|other.Kinds, n.Seen+other.Seen, n.Objects+other.Objects
	n.measure(other.Whole, other.Scale)
	if other.Kinds&scalar.Numbers != 0 && other.Whole == 0 {
		// An older release stored this node without its digits, so no decimal is sure to hold them.
		n.measure(limit.DecimalDigits+1, 0)
	}
	if n.opaque() {
		n.Members, n.classes, n.lookup, n.Element, n.Values, n.Keys = nil, nil, nil, nil, nil, nil
		return
	}
	if other.Element != nil {
		n.element().merge(other.Element)
	}
	if other.Values != nil {
		if other.Keys == nil {
			n.Keys = nil
		} else if n.Values == nil {
			n.suspend()
		}
		for key := range other.Keys {
			n.countKey(key)
		}
		n.values().merge(other.Values)
	}
	for _, from := range other.Members {
		to := n.member(from.Key, from.First)
		if to == nil {
			n.countKey(from.Key)
			n.values().merge(&from.Node)
			continue
		}
		to.Node.merge(&from.Node)
		for _, key := range from.Met {
			to.meet(key)
		}
	}
}

func (n *Node) measure(whole, scale int) {
	n.Whole, n.Scale = max(n.Whole, whole), max(n.Scale, scale)
}

// opaque reports whether the parts of n's values no longer matter.
func (n *Node) opaque() bool {
	if n.declared != nil {
		return len(n.declared.parts) == 0 && n.declared.typ.Kind != schema.Struct
	}
	return conflicting(n.Kinds)
}

// conflicting reports whether no type but string holds all the kinds.
func conflicting(kinds scalar.Kinds) bool {
	kinds = withoutEmptyArray(kinds)
	if kinds&(scalar.Array|scalar.Object) == 0 {
		kinds &^= scalar.Empty
	}
	for _, family := range [...]scalar.Kinds{scalar.Boolean, scalar.Numbers, scalar.Strings, scalar.Array, scalar.Object} {
		if kinds&family != 0 {
			return kinds&^family != 0
		}
	}
	return false
}

// withoutEmptyArray counts [] as an object among objects, since PHP writes an empty one so, and otherwise as an array.
func withoutEmptyArray(kinds scalar.Kinds) scalar.Kinds {
	if kinds&(scalar.EmptyArray|scalar.Object) == scalar.EmptyArray {
		kinds |= scalar.Array
	}
	return kinds &^ scalar.EmptyArray
}

// declares reports whether n is declared to be of the kind.
func (n *Node) declares(kind schema.Kind) bool {
	return n.declared != nil && n.declared.typ.Kind == kind
}

func (n *Node) element() *Node {
	if n.Element == nil {
		n.Element = &Node{}
		if n.declares(schema.Array) {
			*n.Element = n.declared.parts[0].node()
		}
	}
	return n.Element
}

// values makes n a map, if it is none yet, and returns the node of its values.
func (n *Node) values() *Node {
	if n.Values == nil {
		n.Values = &Node{}
		if n.declares(schema.Map) {
			*n.Values = n.declared.parts[1].node()
		}
		for _, m := range n.Members {
			n.Values.merge(&m.Node)
		}
		n.Members, n.classes, n.lookup = nil, nil, nil
	}
	return n.Values
}

func (n *Node) isMap() bool {
	return n.Values != nil || n.declares(schema.Map)
}

// member finds or adds the key. It returns nil if n is a map, or must become one.
func (n *Node) member(key string, at position) *Member {
	if n.isMap() {
		return nil
	}
	c := n.classOf(key)
	twins := n.classes[c]
	for _, m := range twins {
		if m.Key == key {
			if at.compare(m.First) < 0 {
				m.First = at
			}
			return m
		}
	}
	if n.declared == nil && len(n.Members) == manyKeys {
		return nil
	}
	m := &Member{Key: key, First: at, twins: slices.Clone(twins)}
	for _, twin := range twins {
		twin.twins = append(twin.twins, m)
	}
	if c.field >= 0 {
		m.Node = n.declared.parts[c.field].node()
	}
	if n.classes == nil {
		n.classes = map[class][]*Member{}
	}
	n.Members, n.classes[c] = append(n.Members, m), append(twins, m)
	return m
}

func (n *Node) classOf(key string) class {
	if n.declared != nil && len(n.declared.parts) > 0 {
		if field, _ := n.declared.matcher.Field(key); field >= 0 {
			return class{field: field}
		}
	}
	return class{-1, strings.ToLower(key)}
}

func (m *Member) meet(key string) {
	if !slices.Contains(m.Met, key) {
		m.Met = append(m.Met, key)
	}
}

// sparse reports whether the keys of n's objects look like data, by what has been seen so far.
func (n *Node) sparse() bool {
	keys, seen := len(n.Members), n.memberValues()
	if n.Keys != nil {
		keys, seen = len(n.Keys), n.Values.Seen
	}
	return n.declared == nil && sparse(keys, seen, n.Objects)
}

func sparse(keys int, values, objects int64) bool {
	return keys > sparseKeys && 10*values < objects*int64(keys)
}

// memberValues counts the values of all of n's members.
func (n *Node) memberValues() (count int64) {
	for _, m := range n.Members {
		count += m.Node.Seen
	}
	return count
}
