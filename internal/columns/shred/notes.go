package shred

import (
	"fmt"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/schema"
)

// Change is a way in which a row differs from its record.
type Change uint8

// The changes. Jobs store their numbers, so a new one goes last.
const (
	// DroppedField is an extra key under DropExtra. It is named once, and not counted.
	DroppedField Change = iota
	// CutTimestamp had digits finer than the table holds.
	CutTimestamp
	// HalfSurrogate had an escape that is no character, and got U+FFFD for it.
	HalfSurrogate
	// EmptyAsNull was "" in a column that is not text.
	EmptyAsNull
	// Unquoted was a number or boolean in quotes, in a column of numbers or booleans.
	Unquoted
	// KeptAsJSON was not text, in a column of text.
	KeptAsJSON
)

// NamedDrops is the number of dropped fields that a Shredder names.
const NamedDrops = 1000

// Note tells of the changes of one kind at one path.
type Note struct {
	Change Change
	Path   string
	Count  int64
	// InTable is set if the table had the column before this load, so that its type is fixed.
	InTable bool `json:",omitempty"`
}

// Warning words the note for the user.
func (n Note) Warning() string {
	asText := retype(n.Path, "string", n.InTable)
	switch n.Change {
	case DroppedField:
		return n.Path + ": is not in the schema and was dropped; keep it with --extra-fields add"
	case CutTimestamp:
		return fmt.Sprintf("%s: digits finer than the table holds were cut from %s; to keep them, %s", n.Path, n.counted("timestamp"), asText)
	case HalfSurrogate:
		return fmt.Sprintf("%s: half a surrogate pair, which is no character, became U+FFFD in %s", n.Path, n.counted("value"))
	case EmptyAsNull:
		return fmt.Sprintf(`%s: is not text, so "" became null in %s; to keep "", %s`, n.Path, n.counted("value"), asText)
	case Unquoted:
		return fmt.Sprintf("%s: is not text, but got text in %s, now stored without the quotes; to keep text, %s", n.Path, n.counted("value"), asText)
	case KeptAsJSON:
		return fmt.Sprintf("%s: is string, but got something other than text in %s, now stored as its JSON", n.Path, n.counted("value"))
	}
	return fmt.Sprintf("%s: %s changed", n.Path, n.counted("value"))
}

func (n Note) counted(noun string) string {
	if n.Count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n.Count, noun)
}

// retype says how to get the values at a path into a column of another type.
func retype(path, typ string, inTable bool) string {
	if inTable {
		return fmt.Sprintf("load into a new table with --column '%s %s'", path, typ)
	}
	return fmt.Sprintf("add --column '%s %s'", path, typ)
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
