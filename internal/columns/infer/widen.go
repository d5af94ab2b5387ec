package infer

import (
	"cmp"

	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/limit"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/schema"
)

// widen returns the type that one load would give the table's values and n's together, and
// the kinds that cannot change it. Where that load would give string, the table's type stays.
func (r *resolver) widen(n *Node) (schema.Type, scalar.Kinds) {
	from := n.declared.typ
	if from.Kind == schema.Date {
		if n.Kinds&scalar.Timestamp != 0 {
			return schema.Type{Kind: schema.Timestamp}, scalar.All
		}
		return from, scalar.All &^ scalar.Timestamp
	}
	seen := declare.Numbers{Kinds: n.Kinds & scalar.Numbers, Whole: n.Whole, Scale: n.Scale}
	least, most := storedBounds(from)
	all := seen.Join(least)
	// Reading the table is dear, so it is done only if the two extremes disagree.
	if best := numberType(all); best.Kind != schema.String && best.String() != numberType(seen.Join(most)).String() {
		stored, err := r.options.Declared.Widening.StoredNumbers(n.declared.path, from)
		all, r.err = all.Join(stored), cmp.Or(r.err, err)
	}
	to := r.primitive(nodeOf(all)).field.Type
	if to.Kind == schema.String {
		to = from
	}
	return to, all.Kinds.Closure() | scalar.Huge | scalar.All&^scalar.Numbers
}

// storedBounds returns the least and the most that the values of an inferred type can ask of a wider one.
func storedBounds(t schema.Type) (least, most declare.Numbers) {
	switch {
	case t.Kind == schema.BigInt:
		least, most.Kinds, most.Whole = declare.Numbers{Kinds: scalar.Integer}, scalar.Inexact, limit.BigIntDigits
	case t.Kind == schema.Double:
		least, most.Whole = declare.Numbers{Kinds: scalar.Fraction}, limit.DecimalDigits+1
	case t.Scale == 0:
		least, most.Kinds, most.Whole = declare.Numbers{Kinds: scalar.BigInteger}, scalar.Inexact, t.Precision
	default:
		least, most.Whole = declare.Numbers{Kinds: scalar.Fraction | scalar.Inexact, Scale: t.Scale}, t.Precision-t.Scale
	}
	return least, least.Join(most)
}

func nodeOf(numbers declare.Numbers) *Node {
	return &Node{Kinds: numbers.Kinds, Whole: numbers.Whole, Scale: numbers.Scale}
}

func numberType(numbers declare.Numbers) schema.Type {
	return new(resolver).primitive(nodeOf(numbers)).field.Type
}

// resolvePlaceholder resolves a node whose type in the table is a placeholder, as a new field's would be.
func (r *resolver) resolvePlaceholder(n *Node, path string) *shape {
	// The table has the field, so nothing in it can be left out.
	omit := r.options.OmitNulls
	r.options.OmitNulls = false
	defer func() { r.options.OmitNulls = omit }()

	fresh := *n
	fresh.placeholder = nil
	if n.placeholder.Kind == schema.Map {
		fresh.Kinds |= scalar.Object
	} else if n.placeholder.Kind == schema.Array {
		fresh.Kinds |= scalar.EmptyArray
	}
	s := r.resolve(&fresh, path)
	s.node, s.hollow = n, false
	if s.placeholder && s.field.Type.Kind == n.placeholder.Kind {
		s.fallback = "" // The load that made the placeholder has warned of it.
	}
	if s.field.Type.Kind == n.placeholder.Kind {
		for i, part := range s.parts {
			part.adopt(n.placeholder.Fields[i])
		}
	}
	return s
}
