package shred

import (
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/schema"
)

// Change is a way in which a row differs from its record.
type Change uint8

// The changes.
const (
	// DroppedField is an extra key under DropExtra. It is named once, and not counted.
	DroppedField Change = iota
	// CutTimestamp had digits finer than the table holds.
	CutTimestamp
	// HalfSurrogate had an escape that is no character, and got U+FFFD for it.
	HalfSurrogate
)

// NamedDrops is the number of dropped fields that a Shredder names.
const NamedDrops = 1000

// Note tells of the changes of one kind at one path.
type Note struct {
	Change Change
	Path   string
	Count  int64
}

// notebook collects notes, in order of first appearance.
// Those of a record count only once the record is kept.
type notebook struct {
	pending []entry
	kept    []Note
	index   map[Note]int
	named   map[string]bool
}

type entry struct {
	change Change
	node   *node
	member *member
}

func (b *notebook) start() {
	b.kept, b.index = nil, map[Note]int{}
	if b.named == nil {
		b.named = map[string]bool{}
	}
}

func (b *notebook) adjusted(change Change, n *node) {
	b.pending = append(b.pending, entry{change: change, node: n})
}

func (b *notebook) dropped(parent *node, m *member) {
	if !m.noted && len(b.named) < NamedDrops {
		b.pending = append(b.pending, entry{DroppedField, parent, m})
	}
}

func (b *notebook) keepRecord() {
	for _, e := range b.pending {
		note := Note{Change: e.change, Path: e.node.path}
		if e.change == DroppedField {
			note.Path = fieldpath.Join(note.Path, schema.Struct, e.member.key)
			e.member.noted, b.named[note.Path] = true, true
		}
		i, ok := b.index[note]
		if !ok {
			i, b.index[note] = len(b.kept), len(b.kept)
			b.kept = append(b.kept, note)
		}
		b.kept[i].Count++
	}
	b.dropRecord()
}

func (b *notebook) dropRecord() {
	b.pending = b.pending[:0]
}

func (b *notebook) finish() []Note {
	return b.kept
}
