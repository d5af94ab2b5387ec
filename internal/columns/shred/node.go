package shred

import (
	"math"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/read/jsontext"
	"github.com/athenaload/athenaload/schema"
)

// shortcut names the usual form of a node's values, which value handles inline.
// Every shortcut gives what convert would, and takes only kinds that are expected.
type shortcut uint8

const (
	noShortcut shortcut = iota
	stringShortcut
	// fineTimeShortcut is for a string that is guessed to hold only timestamps.
	fineTimeShortcut
	integerShortcut
	doubleShortcut
	decimalShortcut
	booleanShortcut
	dateShortcut
	timestampShortcut
	structShortcut
	arrayShortcut
	mapShortcut
)

// node is a field of the schema, ready to take values.
type node struct {
	vector   *column.Vector
	shortcut shortcut
	required bool
	// declared is set if the type may convert or cut a value.
	declared bool
	expected scalar.Kinds
	// visit is the parent's visit in which this field last got a value.
	visit uint64
	// largest bounds the magnitude of an integer that takes the shortcut.
	largest  uint64
	children []*node
	fields   *fields
	typ      schema.Type
	name     string
	keys     []string
	path     string
	// depth counts the arrays and objects around the node's values.
	depth int
	// inTable is set if the table had the field before this load.
	inTable bool
	// watched is set if values of another kind get a Note, because inference has not warned of them.
	watched bool
	// bare is set if JSON writes the type's values without quotes.
	bare bool
	// numericTimes is set if a number may be a time, in the epoch unit or a layout of Options.Times.
	numericTimes bool
	// orc is set if the values go to ORC files.
	orc bool
	// spellings, if not nil, lists the keys that may fill the field without surprise.
	spellings []string
	// keyOf is the map whose keys the node takes, if it takes any.
	keyOf *node
	// alter is the start of the command that changes a type of the table, or "".
	alter string
	// mayWiden is set if inference is yet to widen the type. Once it has, former has the table's type.
	mayWiden bool
	former   *node
}

// fields is the part of a struct's node that finds its fields.
type fields struct {
	members jsontext.Members[member]
	// visit numbers the objects seen here.
	visit    uint64
	required []*node
	matcher  fieldpath.Matcher
	// taken lists the members that have a field.
	taken []*jsontext.Member[member]
}

// member is what a key stands for.
type member struct {
	// node is nil for an extra key.
	node  *node
	visit uint64
	key   string
	// noted is set once the key has been named as dropped.
	noted bool
	// neverDropped is set for an extra key that Options.NeverDropped names.
	neverDropped bool
}

// newNode returns the node of f. Old is the same field as the table has it, or nil.
func (o *Options) newNode(f schema.Field, old *schema.Field, expect *Expect, path string, depth int) *node {
	n := &node{typ: f.Type, name: f.Name, keys: f.Keys, required: f.Required, expected: scalar.All, path: path, depth: depth}
	n.declared, n.inTable, n.orc = f.Origin == schema.Declared, old != nil, o.ORC
	n.numericTimes, n.watched = n.declared, !n.declared && (n.inTable || o.Sampled)
	if expect != nil {
		n.expected, n.spellings = expect.Kinds, expect.Spellings
	}
	n.chooseShortcut(o.Times)
	if old != nil {
		n.alter = o.Widening.AlterCommand()
		if o.Widening.Latitude(path) == declare.Wider && !old.Type.Textual() { // A map's keys share the path of its values.
			o.allowWidening(n, *old)
		}
		if o.Extra == LeaveExtra && f.Type.Kind == schema.Array {
			element := fieldpath.Join(path, schema.Array, "")
			n.mayWiden = o.Widening.Latitude(path) == declare.Unsettled && o.Widening.Latitude(element) == declare.Unsettled
		}
	}
	oldParts := map[string]*schema.Field{}
	if old != nil && old.Type.Kind == f.Type.Kind {
		for i := range old.Type.Fields {
			oldParts[old.Type.Fields[i].Name] = &old.Type.Fields[i]
		}
	}
	for i, part := range f.Type.Fields {
		var inner *Expect
		if expect != nil && expect.Fields != nil {
			inner = &expect.Fields[i]
		}
		n.children = append(n.children, o.newNode(part, oldParts[part.Name], inner, fieldpath.Join(path, f.Type.Kind, part.Name), depth+1))
	}
	if f.Type.Kind == schema.Map {
		// JSON has quotes around every key, so they say nothing of its kind.
		n.children[0].keyOf, n.children[0].watched = n, false
	}
	if f.Type.Kind == schema.Struct {
		n.fields = &fields{matcher: fieldpath.NewMatcher(f.Type.Fields)}
		n.fields.members.Init()
		for _, child := range n.children {
			if child.required {
				n.fields.required = append(n.fields.required, child)
			}
		}
	}
	return n
}

var shortcuts = map[schema.Kind]struct {
	shortcut shortcut
	takes    scalar.Kinds
}{
	schema.String:    {stringShortcut, scalar.Strings},
	schema.TinyInt:   {integerShortcut, scalar.Integer},
	schema.SmallInt:  {integerShortcut, scalar.Integer},
	schema.Int:       {integerShortcut, scalar.Integer},
	schema.BigInt:    {integerShortcut, scalar.Integer},
	schema.Double:    {doubleShortcut, scalar.Integer | scalar.Fraction},
	schema.Decimal:   {decimalShortcut, scalar.Integer},
	schema.Boolean:   {booleanShortcut, scalar.Boolean},
	schema.Date:      {dateShortcut, scalar.Date},
	schema.Timestamp: {timestampShortcut, scalar.Timestamp},
	schema.Struct:    {structShortcut, scalar.Object},
	schema.Array:     {arrayShortcut, scalar.EmptyArray},
	schema.Map:       {mapShortcut, scalar.Object},
}

var integerBits = map[schema.Kind]int{schema.TinyInt: 8, schema.SmallInt: 16, schema.Int: 32, schema.BigInt: 64}

func (n *node) chooseShortcut(times scalar.TimeFormats) {
	if n.typ.Variant == schema.TimeOfDay {
		return // It is held as an integer, but written as text.
	}
	choice := shortcuts[n.typ.Kind]
	switch {
	case !times.Standard() && (n.typ.Kind == schema.Date || n.typ.Kind == schema.Timestamp):
		// A layout may give the standard form another meaning.
	case choice.takes&^n.expected == 0:
		n.shortcut = choice.shortcut
	case n.typ.Kind == schema.String && n.expected&scalar.FineTime != 0:
		n.shortcut = fineTimeShortcut
	}
	n.bare = choice.takes&(scalar.Numbers|scalar.Boolean) != 0 || n.typ.Kind == schema.Float
	n.largest = math.MaxInt64
	if size, ok := integerBits[n.typ.Kind]; ok {
		n.largest >>= 64 - size
	}
	if n.expected&scalar.Inexact == 0 {
		n.largest = min(n.largest, jsontext.ExactDouble)
	}
}

// at returns the node that the indexes lead to, one for each level below n.
func (n *node) at(indexes []int) *node {
	for _, i := range indexes {
		n = n.children[i]
	}
	return n
}

func (n *node) bind(v *column.Vector) {
	n.vector = v
	for i, child := range n.children {
		child.bind(&v.Children[i])
	}
}
