package shred

import (
	"fmt"

	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/words"
	"github.com/athenaload/athenaload/partition"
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
	// emptyAsNull was "" in a column that is not text.
	emptyAsNull
	// unquoted was a number or boolean in quotes, in a column of numbers or booleans.
	unquoted
	// keptAsJSON was not text, in a column of text.
	keptAsJSON
	// otherSpelling is a key that inference has not seen, and that went to the field of
	// a key which differs only in case. It is named once, and not counted.
	otherSpelling
	// EmptyPartition was "" in a partition column of a Hive table, which makes it null.
	EmptyPartition
	// NullPartition was text that a Hive table takes for null, in a field that keeps the text beside its partition.
	NullPartition
	// Undecodable counts the U+FFFD in input that is not UTF-8. Its Path is the input and line of the first.
	Undecodable
	// zeroDate was MySQL's zero date, in a column of dates or timestamps.
	zeroDate
	// ZeroPartition was MySQL's zero date, in text that a time partition comes from.
	ZeroPartition
	// roundedDecimal had more digits after its point than its decimal holds.
	roundedDecimal
)

// NamedDrops is the number of dropped fields that a Shredder names.
const NamedDrops = 1000

// Note tells of the changes of one kind at one path.
type Note struct {
	Change Change
	Path   string
	Count  int64
	// InTable is set if the table had the column before this load.
	InTable bool `json:",omitempty"`
	// Alter is the start of the command that changes that type, or "".
	Alter string `json:",omitempty"`
	// Key is the first JSON key that was spelled another way.
	Key string `json:",omitempty"`
}

// Warning words the note for the user.
func (n Note) Warning() string {
	asText := declare.Retype(n.Alter, n.Path, "string", n.InTable)
	switch n.Change {
	case DroppedField:
		return n.Path + ": is not in the schema and was dropped; keep it with --extra-fields add"
	case CutTimestamp:
		return fmt.Sprintf("%s: digits finer than the table holds were cut from %s; to keep them, %s", n.Path, n.counted("timestamp"), asText)
	case HalfSurrogate:
		return fmt.Sprintf("%s: half a surrogate pair, which is no character, became U+FFFD in %s", n.Path, n.counted("value"))
	case emptyAsNull:
		return fmt.Sprintf(`%s: is not text, so "" became null in %s; to keep "", %s`, n.Path, n.counted("value"), asText)
	case zeroDate:
		return fmt.Sprintf("%s: MySQL's zero date, 0000-00-00, became null in %s; to keep it, %s", n.Path, n.counted("value"), asText)
	case ZeroPartition:
		return fmt.Sprintf("%s: MySQL's zero date, 0000-00-00, gave a null partition in %s; the field that it comes from keeps the text", n.Path, n.counted("row"))
	case roundedDecimal:
		return fmt.Sprintf("%s: --round-decimals rounded %s", n.Path, n.counted("value"))
	case unquoted:
		return fmt.Sprintf("%s: is not text, but got text in %s, now stored without the quotes; to keep text, %s", n.Path, n.counted("value"), asText)
	case keptAsJSON:
		return fmt.Sprintf("%s: is string, but got something other than text in %s, now stored as its JSON", n.Path, n.counted("value"))
	case otherSpelling:
		return fmt.Sprintf("%s: also takes the key %q, since keys that differ only in case share a column", n.Path, n.Key)
	case Undecodable:
		return fmt.Sprintf("%s: U+FFFD, which stands for bytes that are no character in the input's encoding, is in %s from here on; check --encoding and the input",
			n.Path, n.counted("place"))
	case EmptyPartition:
		return fmt.Sprintf(`%s: an empty partition value became null in %s; to keep "" in the column, load into a new table with --partition-by %[1]s_part=%[1]s`,
			n.Path, n.counted("row"))
	case NullPartition:
		return fmt.Sprintf(`%s: a partition value that is empty, \N or %s reads as null in %s; the field that it comes from keeps the text`,
			n.Path, partition.HiveNull, n.counted("row"))
	}
	return fmt.Sprintf("%s: %s changed", n.Path, n.counted("value"))
}

func (n Note) counted(noun string) string {
	return words.Plural(n.Count, noun)
}

// notebook collects notes, in order of first appearance.
// Those of a record count only once the record is kept.
type notebook struct {
	pending []entry
	kept    []Note
	// index has the place in kept of each entry.
	index map[entry]int
	named map[string]bool
}

// entry is a change to a node's value, a dropped member of a node, or a Router's note.
type entry struct {
	change Change
	node   *node
	member *member
	routed *Note
}

func (e entry) note() Note {
	switch {
	case e.routed != nil:
		return *e.routed
	case e.member != nil:
		return Note{Change: DroppedField, Path: fieldpath.Join(e.node.path, schema.Struct, e.member.key)}
	}
	return Note{Change: e.change, Path: e.node.path, InTable: e.node.inTable, Alter: e.node.alter}
}

func (b *notebook) start() {
	b.kept, b.index = nil, map[entry]int{}
	if b.named == nil {
		b.named = map[string]bool{}
	}
}

func (b *notebook) adjusted(change Change, n *node) {
	b.pending = append(b.pending, entry{change: change, node: n})
}

func (b *notebook) dropped(parent *node, m *member) {
	if !m.noted && len(b.named) < NamedDrops {
		b.pending = append(b.pending, entry{node: parent, member: m})
	}
}

func (b *notebook) routed(note *Note) {
	b.pending = append(b.pending, entry{routed: note})
}

// respelled does not wait for the record to be kept, since a key is looked up only once.
func (b *notebook) respelled(n *node, key string) {
	b.kept = append(b.kept, Note{Change: otherSpelling, Path: n.path, Key: key})
}

func (b *notebook) keepRecord() {
	for _, e := range b.pending {
		i, ok := b.index[e]
		if !ok {
			note := e.note()
			if e.member != nil {
				e.member.noted, b.named[note.Path] = true, true
			}
			i, b.index[e] = len(b.kept), len(b.kept)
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
