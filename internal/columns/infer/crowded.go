package infer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/schema"
)

// crowd is a struct of the table with so many fields that its keys may be data.
type crowd struct {
	path   string
	fields int
	// remedy makes it a map.
	remedy string
}

// checkCrowd warns of a struct in the table that would be a map if it were new. A load cannot make it one.
func (r *resolver) checkCrowd(n *Node, t schema.Type, path string) {
	widening := r.options.Declared.Widening
	if len(t.Fields) <= sparseKeys || widening.Latitude(path) != declare.Growing {
		return
	}
	asMap := schema.MapOf(schema.Type{Kind: schema.String}, mapValue(t.Fields))
	c := crowd{path, len(t.Fields), declare.Retype(widening.Alter, path, asMap.String(), true)}
	r.crowds = append(r.crowds, c)
	if c.fields <= manyKeys {
		if !sparse(c.fields, n.memberValues(), n.Objects) {
			return
		}
		r.schema.NeedsEveryRecord = true
	}
	r.schema.Warnings = append(r.schema.Warnings,
		fmt.Sprintf("%s: has %d fields, and its keys look like data; to make it a map, %s", path, c.fields, c.remedy))
}

// crowdError blames a passed limit on the largest crowd in a column. It returns nil if there is none.
func (r *resolver) crowdError(column, limit string) error {
	var largest crowd
	for _, c := range r.crowds {
		if top := c.path[:strings.IndexAny(c.path+".", ".[{")]; top == column && c.fields > largest.fields {
			largest = c
		}
	}
	if largest.fields == 0 {
		return nil
	}
	return fault.Mark(fault.ErrLimit, fmt.Errorf("%s would have %d fields, which passes %s; its keys look like data\nto make it a map, %s",
		largest.path, largest.fields, limit, largest.remedy))
}

// mapValue returns a type that holds the values of all the fields, and is short enough for a command.
func mapValue(fields []schema.Field) schema.Type {
	const longest = 1000
	value := fields[0]
	for _, f := range fields[1:] {
		value = commonField(value, f)
		if len(value.Type.String()) > longest {
			return schema.Type{Kind: schema.String}
		}
	}
	return value.Type
}

// commonField returns a with a type that holds b's values too. Any value fits a string, as its JSON.
func commonField(a, b schema.Field) schema.Field {
	either := func(x, y schema.Kind) bool {
		return a.Type.Kind == x && b.Type.Kind == y || a.Type.Kind == y && b.Type.Kind == x
	}
	switch {
	case onlyNull(b):
	case onlyNull(a):
		a.Type, a.Origin = b.Type, b.Origin
	case a.Type.Nested() && a.Type.Kind == b.Type.Kind:
		a.Type.Fields = slices.Clone(a.Type.Fields)
		for _, part := range b.Type.Fields {
			if i := slices.IndexFunc(a.Type.Fields, func(f schema.Field) bool { return f.Name == part.Name }); i >= 0 {
				a.Type.Fields[i] = commonField(a.Type.Fields[i], part)
			} else {
				a.Type.Fields = append(a.Type.Fields, part)
			}
		}
	case either(schema.BigInt, schema.Double):
		a.Type = schema.Type{Kind: schema.Double}
	case either(schema.Date, schema.Timestamp):
		a.Type = schema.Type{Kind: schema.Timestamp}
	case a.Type.String() != b.Type.String():
		a.Type, a.Origin = schema.Type{Kind: schema.String}, schema.Inferred
	}
	return a
}

func onlyNull(f schema.Field) bool {
	return f.Origin == schema.Placeholder && f.Type.Kind == schema.String
}
