package infer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/limit"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/schema"
)

// bound keeps the tree within its limits, and returns its paths. Past maxPaths, the
// objects that look like maps so far become maps without waiting for the input's end.
func (t *Tree) bound() (paths int, err error) {
	if len(t.Root.classes) > limit.Leaves {
		return 0, t.tooManyPaths()
	}
	if err := t.Root.checkSpellings(); err != nil {
		return 0, err
	}
	// Those too large for a struct go first, so that the rest can still be judged by every record.
	for _, shrink := range [...]func(*Node){
		func(n *Node) {
			if n.sparse() && n.paths() > limit.Leaves {
				n.values()
			} else if n.repetitive() {
				n.suspend()
				n.values()
			}
		},
		func(n *Node) {
			if n.sparse() {
				n.values()
			}
		},
	} {
		paths = t.Root.paths()
		if paths <= maxPaths {
			return paths, nil
		}
		t.Root.each(shrink)
	}
	paths = t.Root.paths()
	if paths > maxPaths {
		return 0, t.tooManyPaths()
	}
	return paths, nil
}

// each calls visit for n and the nodes below it, parents first.
func (n *Node) each(visit func(*Node)) {
	visit(n)
	for _, part := range [...]*Node{n.Element, n.Values} {
		if part != nil {
			part.each(visit)
		}
	}
	for _, m := range n.Members {
		m.Node.each(visit)
	}
}

func (n *Node) paths() int {
	count := 1
	for _, part := range [...]*Node{n.Element, n.Values} {
		if part != nil {
			count += part.paths()
		}
	}
	for _, m := range n.Members {
		count += m.Node.paths()
	}
	return count
}

// repetitive reports whether n is too large for a struct, and would be far smaller as a map.
func (n *Node) repetitive() bool {
	const saving = 8
	if n.declared != nil || len(n.Members) < saving {
		return false
	}
	paths := n.paths()
	return paths > limit.Leaves && saving*(&Node{Members: n.Members}).values().paths() <= paths
}

// suspend keeps the keys of a node that is about to be a map before the rules make it one.
func (n *Node) suspend() {
	n.Keys = map[string]bool{}
	for _, m := range n.Members {
		n.Keys[m.Key] = true
	}
}

// countKey adds to the keys of a suspended node, until they are enough to settle it.
func (n *Node) countKey(key string) {
	if n.Keys == nil {
		return
	}
	n.Keys[key] = true
	if len(n.Keys) > manyKeys {
		n.Keys = nil
	}
}

// checkSpellings bounds the keys that share a declared field, since each is compared
// with every other. Any other object with so many is a map.
func (n *Node) checkSpellings() error {
	if n == nil || n.declared == nil {
		return nil
	}
	for _, m := range n.Members {
		if err := cmp.Or(m.checkTwins(), m.Node.checkSpellings()); err != nil {
			return err
		}
	}
	return cmp.Or(n.Element.checkSpellings(), n.Values.checkSpellings())
}

func (m *Member) checkTwins() error {
	if len(m.twins) < manyKeys {
		return nil
	}
	return fault.Mark(fault.ErrLimit, fmt.Errorf("the records spell the key of %s in more ways than the limit of %d; "+
		"if those keys are data, nest them in one field, or choose columns with --schema", schema.ColumnName(m.Key), manyKeys))
}

func (t *Tree) tooManyPaths() error {
	if len(t.Root.classes) > limit.Leaves {
		return fault.Mark(fault.ErrLimit, fmt.Errorf("the records have more top-level keys than the limit of %d leaf columns; "+
			"if those keys are data, nest them in one field, or choose columns with --schema", limit.Leaves))
	}
	largest := slices.MaxFunc(t.Root.Members, func(a, b *Member) int { return cmp.Compare(a.Node.paths(), b.Node.paths()) })
	return t.tooManyLeaves(schema.ColumnName(largest.Key))
}

func (t *Tree) tooManyLeaves(largest string) error {
	inTable := fieldpath.Index(t.options.Declared.Table, largest) >= 0
	return fault.Mark(fault.ErrLimit, fmt.Errorf("the records pass the limit of %d leaf columns, and %s has the most; "+
		"to keep it as JSON text, %s; a map would do too", limit.Leaves, largest, declare.Retype(t.options.Declared.Widening.AlterCommand(), largest, "string", inTable)))
}
