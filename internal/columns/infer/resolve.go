package infer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/limit"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/schema"
)

// glueTypeLength is Glue's limit on the text of a column's type.
const glueTypeLength = 131_072

// Schema is the outcome of inference.
type Schema struct {
	Fields []schema.Field
	// Expect lets a shredder notice any record that could change the outcome,
	// unless NeedsEveryRecord.
	Expect []shred.Expect
	// NeedsEveryRecord is set if the outcome rests on counts, or on details that
	// Expect leaves out. It is then right only for a tree that has seen every record.
	NeedsEveryRecord bool
	// Unseen lists the gaps in the declared schema that no record had.
	Unseen   []string
	Warnings []string
	Paths    []Path
	// Widened lists the table's types that Fields change.
	Widened []declare.Widened
}

// Path reports what a field's values were.
type Path struct {
	Path string
	Type schema.Type
	// Present counts the values, null too, among Of chances.
	Present, Of int64
	Kinds       []string
}

// shape is a field whose type is settled, with the reasons.
type shape struct {
	field schema.Field // its type's Fields are in parts
	parts []*shape
	node  *Node
	// expected is the kinds of value that cannot change the field.
	expected scalar.Kinds
	declared bool
	// hollow is set if the values gave no type.
	hollow bool
	// placeholder is set if no value has decided the type itself, whatever its parts hold.
	placeholder bool
	// fallback says why the type is not the obvious one, and instead is the likeliest other.
	fallback, instead string
	// remedy, if set, changes the type in place of a declaration.
	remedy  string
	renamed bool
	// spellings lists the keys that share the field. It is nil if they need no warning.
	spellings []string
	// length is that of the type's text.
	length int
}

type resolver struct {
	options Options
	schema  Schema
	// renamedAbove counts the renamed fields that emit is inside.
	renamedAbove int
	// overgrown is the path of an object that is too large for a struct, and did not prove to be a map.
	overgrown string
	// placeholdersAbove counts the table's placeholders that emit is inside.
	placeholdersAbove int
	crowds            []crowd
	// err is the first failure to read the table's values.
	err error
}

// Resolve returns the schema that holds every record seen. It leaves the tree as it is.
func (t *Tree) Resolve() (Schema, error) {
	r := &resolver{options: t.options}
	root := r.structure(&t.Root, "")
	field, expect := r.emit(root, "", t.Root.Seen)
	r.schema.Fields, r.schema.Expect = field.Type.Fields, expect.Fields
	r.schema.Widened = t.options.Declared.Widened(r.schema.Fields)
	if r.err != nil {
		return r.schema, r.err
	}
	if r.overgrown != "" {
		return r.schema, t.tooManyLeaves(r.overgrown)
	}
	if field.Type.Leaves() > limit.Leaves {
		largest := slices.MaxFunc(r.schema.Fields, func(a, b schema.Field) int { return cmp.Compare(a.Type.Leaves(), b.Type.Leaves()) })
		return r.schema, cmp.Or(r.crowdError(largest.Name, fmt.Sprintf("the limit of %d leaf columns", limit.Leaves)), t.tooManyLeaves(largest.Name))
	}
	for _, column := range root.parts {
		if column.length <= glueTypeLength {
			continue
		}
		if err := r.crowdError(column.field.Name, fmt.Sprintf("Glue's limit of %d characters for a type", glueTypeLength)); err != nil {
			return r.schema, err
		}
	}
	return r.schema, nil
}

func (r *resolver) resolve(n *Node, path string) *shape {
	if n.placeholder != nil {
		return r.resolvePlaceholder(n, path)
	}
	var s *shape
	switch {
	case n.declared != nil && n.opaque():
		s = &shape{field: schema.Field{Type: n.declared.typ}}
	case n.opaque() || n.declared == nil && n.Kinds&(scalar.Arrays|scalar.Object) == 0:
		s = r.primitive(n)
	case n.declares(schema.Array) || n.declared == nil && n.Kinds&scalar.Object == 0:
		s = r.array(n, path)
	case n.isMap() || n.sparse() || n.declared == nil && len(n.Members) == 0:
		s = r.mapping(n, path)
	default:
		s = r.structure(n, path)
	}
	if n.declared == nil && (len(n.Members) > sparseKeys || n.Keys != nil) {
		r.schema.NeedsEveryRecord = true
	}
	if n.Keys != nil && !n.sparse() {
		r.overgrown = path
	}
	s.node, s.expected, s.field.Origin = n, n.Kinds.Closure(), schema.Inferred
	if n.declared != nil {
		s.declared, s.hollow, s.expected = true, false, scalar.All
		if n.declared.latitude == declare.Wider {
			s.field.Type, s.expected = r.widen(n)
		}
	}
	r.fit(s)
	return s
}

func (r *resolver) primitive(n *Node) *shape {
	seen := n.Kinds
	s := &shape{field: schema.Field{Type: schema.Type{Kind: schema.String}}, instead: "TYPE"}
	kinds := seen &^ (scalar.Empty | scalar.ZeroDate)
	switch t := &s.field.Type; {
	case seen == 0:
		s.hollow, s.placeholder, s.fallback = true, true, "holds only null, so it is stored as string"
	case conflicting(seen):
		s.fallback = "holds " + list(familyNames(seen)) + ", so it is stored as string, with JSON for the values that are not text"
	case kinds&scalar.Huge != 0:
		s.fallback = "holds a number that no numeric type can, so it is stored as string"
	case kinds&scalar.NotFinite != 0 && kinds&scalar.Inexact != 0:
		s.fallback = "holds NaN or Infinity beside numbers that a double would change, so it is stored as string"
	case kinds&scalar.Fraction != 0 && kinds&scalar.Inexact != 0:
		// The type rests on the digits of every number, which a shredder does not check against a guess.
		r.schema.NeedsEveryRecord = true
		s.fallback = "holds numbers that a double would change and that need more digits than a decimal has, so it is stored as string"
		if n.Whole+n.Scale <= limit.DecimalDigits {
			*t = schema.Type{Kind: schema.Decimal, Precision: limit.DecimalDigits, Scale: n.Scale}
			s.fallback, s.instead = "holds numbers that a double would change, so it is stored as "+t.String(), "string"
		}
	case kinds&scalar.Fraction != 0:
		t.Kind = schema.Double
	case kinds&scalar.BigInteger != 0:
		*t = schema.Type{Kind: schema.Decimal, Precision: limit.DecimalDigits}
		s.fallback, s.instead = "holds integers past 64 bits, so it is stored as decimal(38,0)", "string"
	case kinds&scalar.Integer != 0:
		t.Kind = schema.BigInt
	case kinds == scalar.Boolean:
		t.Kind = schema.Boolean
	case kinds == scalar.Date:
		t.Kind = schema.Date
	case kinds&^scalar.Date == scalar.Timestamp:
		t.Kind = schema.Timestamp
	case kinds&scalar.Text == 0 && kinds&scalar.TimeText != 0:
		r.explainTimeText(s, kinds)
	}
	if t := s.field.Type; seen&scalar.Empty != 0 && t.Kind != schema.String {
		s.fallback, s.instead = cmp.Or(s.fallback, "is stored as "+t.String())+`, and its "" values become null`, "string"
	}
	return s
}

// part resolves a declared or inferred part of an array or map, which may have had no value.
func (r *resolver) part(parent, n *Node, index int, name, path string) *shape {
	if n == nil {
		n = &Node{}
		if parent.declared != nil {
			*n = parent.declared.parts[index].node()
		}
	}
	s := r.resolve(n, path)
	s.field.Name = name
	if parent.declared != nil {
		s.adopt(parent.declared.typ.Fields[index])
	}
	return s
}

// adopt takes all but the type from a declared field.
func (s *shape) adopt(declared schema.Field) {
	declared.Type, declared.Keys = s.field.Type, slices.Clone(declared.Keys)
	s.field = declared
}

func (r *resolver) array(n *Node, path string) *shape {
	element := r.part(n, n.Element, 0, "element", path+"[]")
	s := &shape{field: schema.Field{Type: schema.Type{Kind: schema.Array}}, parts: []*shape{element}, hollow: element.hollow}
	s.placeholder = n.declared == nil && n.Kinds == scalar.EmptyArray // They may yet prove to be empty objects.
	if element.node.Kinds == 0 && !element.declared && element.node.placeholder == nil {
		s.fallback, s.instead, element.fallback = "holds only arrays without values, so it is stored as array<string>", "array<TYPE>", ""
	}
	return s
}

func (r *resolver) mapping(n *Node, path string) *shape {
	values := n.Values
	if len(n.Members) > 0 {
		values = (&Node{Members: n.Members}).values()
	}
	key := &shape{field: schema.Field{Name: "key", Type: schema.Type{Kind: schema.String}, Origin: schema.Inferred}, declared: true, expected: scalar.All, length: len(schema.String)}
	value := r.part(n, values, 1, "value", path+"{}")
	s := &shape{field: schema.Field{Type: schema.Type{Kind: schema.Map}}, parts: []*shape{key, value}, hollow: value.hollow}
	switch {
	case n.declared != nil:
		key.field = n.declared.typ.Fields[0]
		key.length = len(key.field.Type.String())
	case values == nil:
		key.expected, s.placeholder = 0, true
		s.fallback, s.instead, value.fallback = "holds only {}, so it is stored as map<string,string>", "struct<NAME:TYPE>", ""
	default:
		s.fallback, s.instead = "has keys that look like data, so it is stored as a map", "struct<NAME:TYPE>"
	}
	return s
}

// fit turns the largest inferred parts of a type into JSON text until Glue can hold it.
func (r *resolver) fit(s *shape) {
	for s.measure(); s.length > glueTypeLength; s.measure() {
		r.schema.NeedsEveryRecord = true
		var largest *shape
		saving := 0
		for _, part := range s.parts {
			if !part.declared && part.parts != nil {
				saving += part.length - len(schema.String)
				if largest == nil || part.length > largest.length {
					largest = part
				}
			}
		}
		if s.length-saving > glueTypeLength {
			if s.declared {
				return // Resolve or the catalog refuses it by name.
			}
			largest = s
		}
		largest.field.Type, largest.parts, largest.hollow, largest.placeholder = schema.Type{Kind: schema.String}, nil, false, false
		largest.fallback, largest.instead = fmt.Sprintf("would make a type longer than Glue's %d characters, so it is stored as JSON text", glueTypeLength), "map<string,string>"
		largest.measure()
	}
}

func (s *shape) measure() {
	if s.parts == nil {
		s.length = len(s.field.Type.String())
		return
	}
	s.length = len(s.field.Type.Kind) + len("<>") + len(s.parts) - 1
	for _, part := range s.parts {
		s.length += part.length
		if s.field.Type.Kind == schema.Struct {
			s.length += len(part.field.Name) + len(":")
		}
	}
}

// emit returns the finished field, and gathers its warnings and its report.
func (r *resolver) emit(s *shape, path string, chances int64) (schema.Field, shred.Expect) {
	field, expect := s.field, shred.Expect{Kinds: s.expected, Spellings: s.spellings}
	if widening := r.options.Declared.Widening; s.placeholder && widening != nil && !widening.Sampled {
		field.Origin = schema.Placeholder
	}
	if s.node != nil && s.node.placeholder != nil {
		r.placeholdersAbove++
		defer func() { r.placeholdersAbove-- }()
	}
	reported := len(r.schema.Paths)
	if path != "" && s.node != nil {
		r.warn(s, path)
		r.schema.Paths = append(r.schema.Paths, Path{Path: path, Present: s.node.Seen, Of: chances, Kinds: kindNames(s.node.Kinds)})
	}
	if s.renamed {
		r.renamedAbove++
		defer func() { r.renamedAbove-- }()
	}
	for _, part := range s.parts {
		chances = s.node.Objects
		if field.Type.Kind != schema.Struct && part.node != nil {
			chances = part.node.Seen
		}
		f, e := r.emit(part, fieldpath.Join(path, field.Type.Kind, part.field.Name), chances)
		field.Type.Fields, expect.Fields = append(field.Type.Fields, f), append(expect.Fields, e)
	}
	if path != "" && s.node != nil {
		r.schema.Paths[reported].Type = field.Type
		r.checkCrowd(s.node, field.Type, path)
	}
	return field, expect
}

func (r *resolver) warn(s *shape, path string) {
	var ownKey []string // A declaration of a renamed field must give its key.
	if s.renamed {
		ownKey = s.field.Keys[:1]
		r.schema.Warnings = append(r.schema.Warnings, fmt.Sprintf("%s: holds the key %q, whose own name is taken; choose another with %s",
			path, s.field.Keys[0], r.advice(path[:len(path)-len(s.field.Name)]+"NAME", "TYPE", ownKey)))
	}
	if len(s.spellings) > 1 {
		r.schema.Warnings = append(r.schema.Warnings, fmt.Sprintf("%s: the keys %s share this column; to keep one apart, add %s",
			path, listKeys(s.spellings), r.advice(path[:len(path)-len(s.field.Name)]+"NAME", "TYPE", s.spellings[1:2])))
	}
	if s.remedy != "" {
		r.schema.Warnings = append(r.schema.Warnings, fmt.Sprintf("%s: %s; %s", path, s.fallback, s.remedy))
	} else if s.fallback != "" && r.placeholdersAbove > 0 {
		// The load cannot declare another type than the table's.
		r.schema.Warnings = append(r.schema.Warnings, fmt.Sprintf("%s: %s; to change that, %s",
			path, s.fallback, declare.Retype(r.options.Declared.Widening.Alter, path, s.instead, true)))
	} else if s.fallback != "" {
		r.schema.Warnings = append(r.schema.Warnings, fmt.Sprintf("%s: %s; change that with %s", path, s.fallback, r.advice(path, s.instead, ownKey)))
	}
}

// advice returns the flag that declares a field. It is quoted for a shell, since a key may be any text.
func (r *resolver) advice(path, typ string, keys []string) string {
	if r.renamedAbove > 0 {
		return "--schema, from what athenaload schema prints" // A path cannot give a parent's key.
	}
	if len(keys) > 0 {
		typ += declare.KeysClause(keys[0])
	}
	return fmt.Sprintf("--column '%s %s'", path, typ)
}
