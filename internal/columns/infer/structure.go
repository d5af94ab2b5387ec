package infer

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/schema"
)

// claim is the keys that share one field of a struct.
type claim struct {
	members []*Member
	// field is the index of the declared field that the keys match, or -1.
	field int
	// rival is set if other keys keep that field, and these need a copy of it.
	rival bool
	// shares is set if another claim has keys of the same class.
	shares bool
}

func (c *claim) first() position {
	if len(c.members) == 0 {
		return position{Chunk: math.MaxInt64}
	}
	return c.members[0].First
}

func (c *claim) has(key string) bool {
	return slices.ContainsFunc(c.members, func(m *Member) bool { return m.Key == key })
}

func (c *claim) met(m *Member) bool {
	return slices.ContainsFunc(c.members, func(other *Member) bool {
		return slices.Contains(m.Met, other.Key) || slices.Contains(other.Met, m.Key)
	})
}

// structure gives each claim at n a field: the declared ones first, then the
// others in order of first appearance.
func (r *resolver) structure(n *Node, path string) *shape {
	var declared []schema.Field
	if n.declared != nil {
		declared = n.declared.typ.Fields
	}
	claims, contested := r.claims(n, declared)
	rank := func(c *claim) int {
		if c.field < 0 || c.rival || r.options.Declared.Floating[fieldpath.Join(path, schema.Struct, declared[c.field].Name)] {
			return len(declared)
		}
		return c.field
	}
	slices.SortStableFunc(claims, func(a, b *claim) int { return cmp.Or(rank(a)-rank(b), a.first().compare(b.first())) })

	names := namer{}
	for _, f := range declared {
		names[schema.ColumnName(f.Name)] = 1
	}
	if path == "" {
		for _, name := range r.options.Reserved {
			names[name] = 1
		}
	}
	s := &shape{field: schema.Field{Type: schema.Type{Kind: schema.Struct}}, node: n, hollow: true}
	for _, c := range claims {
		var part *shape
		switch {
		case c.field < 0 || c.rival:
			part = r.newField(n, c, names, path)
		case path == "" && slices.Contains(r.options.Declared.Supplied, declared[c.field].Name):
			part = &shape{field: declared[c.field], declared: true, expected: scalar.All}
		default:
			// A floating field's place is that of its first key, which a shredder takes without surprise.
			if len(c.members) == 0 && rank(c) == len(declared) {
				r.schema.NeedsEveryRecord = true
				r.warnAbsent(n, declared[c.field], path)
			}
			part = r.declaredField(n, c, contested[c.field], path)
		}
		if part != nil {
			s.parts, s.hollow = append(s.parts, part), s.hollow && part.hollow
		}
	}
	return s
}

// warnAbsent names a declared field that its parent's objects never had, which may be a slip.
func (r *resolver) warnAbsent(parent *Node, f schema.Field, path string) {
	if parent.Objects > 0 && f.Type.Kind != "" {
		r.schema.Warnings = append(r.schema.Warnings, fieldpath.Join(path, schema.Struct, f.Name)+
			": is declared, but none of the records that decided the schema has it; check the path, and put backticks around a key that has a dot")
	}
}

// claims groups the members: each joins the first claim of its class that it has not met.
// Every declared field gets one. Contested lists the keys that lose a declared field.
func (r *resolver) claims(n *Node, declared []schema.Field) (claims []*claim, contested map[int][]string) {
	byClass := map[class][]*claim{}
	for _, m := range slices.SortedFunc(slices.Values(n.Members), func(a, b *Member) int { return a.First.compare(b.First) }) {
		c := n.classOf(m.Key)
		i := slices.IndexFunc(byClass[c], func(c *claim) bool { return !c.met(m) })
		if i < 0 {
			i, claims = len(byClass[c]), append(claims, &claim{field: c.field})
			byClass[c] = append(byClass[c], claims[len(claims)-1])
			byClass[c][0].shares, byClass[c][i].shares = i > 0, i > 0
		}
		byClass[c][i].members = append(byClass[c][i].members, m)
		r.schema.NeedsEveryRecord = r.schema.NeedsEveryRecord || len(m.Met) > 0
	}
	contested = map[int][]string{}
	for i, f := range declared {
		rivals := byClass[class{field: i}]
		if len(rivals) == 0 {
			claims = append(claims, &claim{field: i})
		}
		owner := append(slices.Clone(f.Keys), f.Name)[0]
		keeper := max(0, slices.IndexFunc(rivals, func(c *claim) bool { return c.has(owner) }))
		for j, c := range rivals {
			c.rival = j != keeper
			if c.rival {
				contested[i] = append(contested[i], c.keys()...)
			}
		}
	}
	return claims, contested
}

func (c *claim) keys() []string {
	keys := make([]string, len(c.members))
	for i, m := range c.members {
		keys[i] = m.Key
	}
	return keys
}

// node returns what all of the claim's keys have held.
func (c *claim) node(parent *Node) *Node {
	if len(c.members) == 1 {
		return &c.members[0].Node
	}
	merged := &Node{}
	if c.field >= 0 {
		*merged = parent.declared.parts[c.field].node()
	}
	for _, m := range c.members {
		merged.merge(&m.Node)
	}
	return merged
}

func (r *resolver) declaredField(parent *Node, c *claim, lost []string, path string) *shape {
	f, n := parent.declared.typ.Fields[c.field], c.node(parent)
	path = fieldpath.Join(path, schema.Struct, f.Name)
	if n.declared == nil && n.placeholder == nil && n.Seen == 0 {
		r.schema.Unseen = append(r.schema.Unseen, path)
	}
	s := r.resolve(n, path)
	s.adopt(f)
	s.hollow, s.spellings = false, spellings(f, c.keys(), lost)
	if len(f.Keys)+len(lost) > 0 {
		s.field.Keys = slices.DeleteFunc(s.field.Keys, func(key string) bool { return slices.Contains(lost, key) })
		for _, key := range c.keys() {
			if !slices.Contains(s.field.Keys, key) {
				s.field.Keys = append(s.field.Keys, key)
			}
		}
	}
	return s
}

// spellings returns the keys that share a declared field, or one of the table's:
// the first key that it had, and those seen now. Lost keys go to another field.
func spellings(f schema.Field, seen, lost []string) []string {
	if len(f.Keys) == 0 || slices.Contains(lost, f.Keys[0]) {
		return seen
	}
	listed := f.Keys[:1]
	if f.Origin == schema.Declared {
		// Keys that the user listed are meant to share the field, and a shredder notices any other.
		listed = f.Keys
	}
	others := slices.DeleteFunc(seen, func(key string) bool { return slices.Contains(listed, key) })
	if len(others) == 0 && f.Origin == schema.Declared {
		return nil
	}
	return append([]string{f.Keys[0]}, others...)
}

// newField returns nil for a field that is left out.
func (r *resolver) newField(parent *Node, c *claim, names namer, path string) *shape {
	own := schema.ColumnName(c.members[0].Key)
	if c.shares && r.options.OmitNulls {
		// Without a field of their own, these keys would be taken for their rival's.
		r.options.OmitNulls = false
		defer func() { r.options.OmitNulls = true }()
	}
	s := r.resolve(c.node(parent), fieldpath.Join(path, schema.Struct, own))
	if s.hollow && r.options.OmitNulls {
		r.schema.NeedsEveryRecord = true
		r.schema.Warnings = append(r.schema.Warnings, fmt.Sprintf("%s: holds no value, so it is left out until a load has one; "+
			"keep it with --column '%[1]s TYPE'", fieldpath.Join(path, schema.Struct, own)))
		return nil
	}
	if c.rival {
		// It is a copy of the declared field, whose rules its values have been checked by.
		s.field.Origin = cmp.Or(parent.declared.typ.Fields[c.field].Origin, schema.Inferred)
		s.forgetIDs()
	}
	s.field.Name, s.field.Keys, s.spellings = names.take(own), c.keys(), c.keys()
	s.renamed = s.field.Name != own
	return s
}

func (s *shape) forgetIDs() {
	s.field.ID = 0
	for _, part := range s.parts {
		part.forgetIDs()
	}
}

// namer maps each name in use to the last number tried after it.
type namer map[string]int

func (n namer) take(own string) string {
	const longestStem = 255 - len("_99999")
	name := own
	for n[name] > 0 {
		n[own]++
		name = strings.ToValidUTF8(own[:min(len(own), longestStem)], "") + "_" + strconv.Itoa(n[own])
	}
	n[name] = 1
	return name
}
