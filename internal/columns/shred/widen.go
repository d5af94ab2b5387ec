package shred

import (
	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/limit"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/schema"
)

// allowWidening prepares a node whose type in the table, old, may widen or has.
func (o *Options) allowWidening(n *node, old schema.Field) {
	switch {
	case o.Extra == LeaveExtra:
		n.mayWiden = true
	case n.typ.String() != old.Type.String():
		former := *n
		former.typ, former.vector = old.Type, &column.NewBatch([]schema.Field{old}).Columns[0]
		n.former = &former
	}
}

// widens reports whether a type that t can widen to holds the value.
func (s *Shredder) widens(t schema.Type, token []byte) bool {
	switch kinds := s.options.Times.Classify(token, s.options.Tick); {
	case t.Kind == schema.Date:
		return kinds == scalar.Timestamp
	case t.Kind == schema.Array:
		return kinds == scalar.Object // The table has only [], which was then an empty object.
	case kinds&scalar.Numbers == 0 || kinds&scalar.Huge != 0:
		return false
	case kinds&scalar.NotFinite != 0:
		return t.Scale == 0 // A decimal with a fraction holds numbers that no double does.
	case kinds&scalar.Inexact != 0:
		whole, scale := scalar.Places(token)
		return whole+scale <= limit.DecimalDigits
	}
	return true
}

// store converts the token, whose text is in the scratch buffer. With an error it returns the node that refused.
//
// A value that widens nothing must fit the type that the table had. So the
// records that inference has left out as bad are bad under the wider type too.
func (s *Shredder) store(n *node, slot int, token []byte) (*node, error) {
	quoted := token[0] == '"'
	if former := n.former; former != nil && !s.widens(former.typ, token) {
		former.vector.Truncate(0)
		if err := s.put(former, 0, s.scratch, quoted); err != nil {
			return former, err
		}
	}
	err := s.put(n, slot, s.scratch, quoted)
	if err != nil && n.mayWiden && s.widens(n.typ, token) {
		return n, nil
	}
	return n, err
}

// holder returns the narrowest type that holds both the value which n refused and n's other values.
func (s *Shredder) holder(n *node, token []byte) schema.Type {
	kinds, t := s.options.Times.Classify(token, s.options.Tick), n.typ
	if t.Kind == schema.Date && kinds == scalar.Timestamp {
		return schema.Type{Kind: schema.Timestamp}
	}
	if kinds&scalar.Numbers == 0 || kinds&scalar.Huge != 0 || t.Variant != "" {
		return schema.Type{Kind: schema.String}
	}
	bits, integer := integerBits[t.Kind]
	whole, scale := scalar.Places(token)
	switch {
	case integer && kinds&scalar.Integer != 0:
		return schema.Type{Kind: schema.BigInt}
	case (integer && bits < 64 || t.Kind == schema.Float) && kinds&scalar.Inexact == 0:
		return schema.Type{Kind: schema.Double}
	case kinds&scalar.NotFinite != 0:
		// No decimal holds it, and a double may not hold the values that are stored.
		return schema.Type{Kind: schema.String}
	case integer:
		// A double may not hold the bigints that are stored. The type will be a declared one,
		// which never widens, so it gets all the places that are left.
		whole = max(whole, limit.BigIntDigits)
		scale = max(scale, limit.DecimalDigits-whole)
	case t.Kind == schema.Decimal && n.declared && t.Precision == limit.DecimalDigits:
		// Such a precision stands for "as large as may be", and says nothing of the values.
		scale = max(scale, t.Scale)
	case t.Kind == schema.Decimal:
		whole, scale = max(whole, t.Precision-t.Scale), max(scale, t.Scale)
	default:
		return schema.Type{Kind: schema.String}
	}
	if whole+scale > limit.DecimalDigits {
		return schema.Type{Kind: schema.String}
	}
	return schema.Type{Kind: schema.Decimal, Precision: limit.DecimalDigits, Scale: scale}
}
