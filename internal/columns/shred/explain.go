package shred

import (
	"errors"
	"fmt"

	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/schema"
)

// explain says why n refused a value, whose text is in the scratch buffer, and what to do about it.
func (s *Shredder) explain(n *node, token []byte, err error) (reason, remedy string) {
	if _, changes := errors.AsType[changeError](err); changes {
		reason = fmt.Sprintf("does not fit %s: it %v, and only a declared type may change a value", typeName(n.typ), err)
		return reason, fmt.Sprintf("correct the value, or allow the change with %s; to keep it as it is, %s", n.declaration(), s.toHold(n, token))
	}
	reason = fmt.Sprintf("does not fit %s: it %v", typeName(n.typ), err)
	switch {
	case errors.Is(err, errMisread) && n.alter != "":
		return reason, "run " + n.alter + " --format parquet"
	case errors.Is(err, errMisread):
		return reason, "load into a new table with --format parquet, or " + n.asText()
	case errors.Is(err, errNotTime):
		remedy = s.options.Times.Remedy(s.scratch)
		if !n.numericTimes && scalar.IsNumber(s.scratch) {
			remedy += "; a number is read as a time once the type is declared, with " + n.declaration()
		}
		if n.alter != "" {
			remedy += "; to keep it as text, " + n.asText()
		}
		return reason, remedy
	case n.typ.Kind == schema.Decimal && errors.Is(err, scalar.ErrDigits):
		flags := "--round-decimals"
		if !n.declared {
			flags += " " + n.declaration()
		}
		return reason, fmt.Sprintf("correct the value, or round it with %s; to keep its digits, %s", flags, s.toHold(n, token))
	case n.typ.Kind == schema.Struct && token[0] == '[' && !n.inTable:
		return reason, fmt.Sprintf("correct the value, or declare an array: a path into one is written %s[].FIELD", n.path)
	}
	return reason, "correct the value, or " + s.toHold(n, token)
}

// toHold says how to make n's column hold a value that it refused.
func (s *Shredder) toHold(n *node, token []byte) string {
	if n.alter == "" || n.keyOf != nil {
		return n.asText()
	}
	return declare.Retype(n.alter, n.path, s.holder(n, token).String(), true)
}

func typeName(t schema.Type) string {
	switch {
	case t.Variant == schema.Fixed:
		return fmt.Sprintf("fixed(%d)", t.Length)
	case t.Variant != "":
		return string(t.Variant)
	case t.Nested():
		return string(t.Kind)
	}
	return t.String()
}

// declaration returns the flag that declares the type which n has. A map's keys have no path, so theirs declares the map.
func (n *node) declaration() string {
	if n.keyOf != nil {
		n = n.keyOf
	}
	if n.inTable {
		return fmt.Sprintf("--column '%s %s'", n.path, n.typ)
	}
	return fmt.Sprintf("--column '%s %s%s'", n.path, n.typ, n.keysClause())
}

// keysClause returns what a new declaration needs if the field is named apart from its key.
func (n *node) keysClause() string {
	if len(n.keys) == 0 || schema.ColumnName(n.keys[0]) == n.name {
		return ""
	}
	return declare.KeysClause(n.keys[0])
}

// asText says how to store n's values as text.
func (n *node) asText() string {
	if m := n.keyOf; m != nil {
		return declare.Retype(m.alter, m.path, fmt.Sprintf("map<string,%s>", m.typ.Fields[1].Type), m.inTable)
	}
	if n.alter != "" {
		return declare.Retype(n.alter, n.path, "string", true) // The column keeps its keys.
	}
	return declare.Retype("", n.path, "string"+n.keysClause(), n.inTable)
}
