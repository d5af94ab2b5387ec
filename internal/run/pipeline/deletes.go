package pipeline

import (
	"bytes"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/read/jsontext"
	"github.com/athenaload/athenaload/schema"
)

// Deletes says which records delete their key. Such a record is read as if it had
// nothing but its identity, so whatever else it holds can neither shape the schema nor be refused.
type Deletes struct {
	// Path leads to the field that marks a delete. Value is a string's text, or any other value as it is written.
	Path  []string
	Value string
	// Identity has the paths of the key and the sequence.
	Identity [][]string
	// Fields are those that are known so far, which may say what their JSON keys are.
	Fields []schema.Field
}

// DeleteSink is a SinkWorker that tells deletes from other rows.
type DeleteSink interface {
	// MarkDeletes precedes Prepare. The rows rise, and are valid until Deliver returns.
	MarkDeletes(rows []uint32)
}

// rememberedKeys bounds the memory of objects that keep bringing new keys.
const rememberedKeys = 10_000

// wanted is a field that is, or holds, the mark or a part of the identity.
type wanted struct {
	name               string
	isMark, isIdentity bool
	parts              []*wanted
	fields             []schema.Field
	matcher            fieldpath.Matcher
	// byToken holds the part, or nil, for each spelling of a key so far.
	byToken map[string]*wanted
}

func newWanted(name string, fields []schema.Field) *wanted {
	return &wanted{name: name, fields: fields, matcher: fieldpath.NewMatcher(fields), byToken: map[string]*wanted{}}
}

func (w *wanted) part(name string) *wanted {
	for _, part := range w.parts {
		if part.name == name {
			return part
		}
	}
	return nil
}

func (w *wanted) add(path []string, isMark bool) {
	w.isMark, w.isIdentity = w.isMark || isMark, w.isIdentity || !isMark
	if len(path) == 0 {
		return
	}
	name, fields := path[0], []schema.Field(nil)
	i := fieldpath.Index(w.fields, name)
	if i < 0 {
		i, _ = w.matcher.Field(name) // Another engine may have renamed the column, which keeps its JSON keys.
	}
	if i >= 0 {
		name, fields = w.fields[i].Name, w.fields[i].Type.Fields
	}
	if w.part(name) == nil {
		w.parts = append(w.parts, newWanted(name, fields))
	}
	w.part(name).add(path[1:], isMark)
}

// find returns the part that a JSON key fills, or nil.
func (w *wanted) find(token []byte) *wanted {
	part, known := w.byToken[string(token)]
	if known {
		return part
	}
	key, _ := jsontext.Unquote(nil, token)
	name := schema.ColumnName(string(key))
	if i, _ := w.matcher.Field(string(key)); i >= 0 {
		part = w.part(w.fields[i].Name)
	} else if fieldpath.Index(w.fields, name) < 0 {
		part = w.part(name)
	}
	if len(w.byToken) < rememberedKeys {
		w.byToken[string(token)] = part
	}
	return part
}

// trimmer finds the deletes of one chunk after another.
type trimmer struct {
	root  *wanted
	value []byte
	text  jsontext.Text
	// data is a copy of the chunk's, in which spaces take the place of what the deletes do without. So every offset stays.
	data []byte
	// starts has the offsets of the deletes.
	starts  []int
	scratch []byte
}

func newTrimmer(d *Deletes) *trimmer {
	t := &trimmer{root: newWanted("", d.Fields), value: []byte(d.Value)}
	t.root.add(d.Path, true)
	for _, path := range d.Identity {
		t.root.add(path, false)
	}
	return t
}

// trimDeletes leaves the chunk's Data as it is, since a bad record is handed over whole.
func (c *chunk) trimDeletes(d *Deletes) {
	if c.trimmer == nil {
		c.trimmer = newTrimmer(d)
	}
	t := c.trimmer
	t.text, t.starts = c.text, t.starts[:0]
	for i := 0; i < len(c.Data); {
		i = t.text.Space(i)
		end := -1
		if t.text.At(i) != '\n' {
			end = t.text.AfterRecord(t.text.Value(i, 0))
		}
		if end < 0 {
			i += bytes.IndexByte(c.Data[i:], '\n') + 1
			continue
		}
		if t.isMarked(t.root, i) {
			if len(t.starts) == 0 {
				t.data = append(append(t.data[:0], c.Data...), make([]byte, jsontext.Padding)...)[:len(c.Data)]
			}
			t.starts = append(t.starts, i)
			t.trim(t.root, i)
		}
		i = end
	}
	c.deletes = t.starts
	if len(t.starts) > 0 {
		c.text = c.index.Text(t.data)
	}
}

// member is one of an object's, from its key to the end of its value.
type member struct {
	// part is nil if it is not wanted.
	part              *wanted
	start, value, end int
}

// members visits those of the valid value at i, if that is an object.
func (t *trimmer) members(w *wanted, i int, visit func(member)) {
	if t.text.At(i) != '{' {
		return
	}
	for i = t.text.Space(i + 1); t.text.At(i) == '"'; {
		keyEnd, value := t.text.Key(i)
		m := member{w.find(t.text.Bytes(i, keyEnd)), i, value, t.text.Value(value, 0)}
		visit(m)
		if i = t.text.Space(m.end); t.text.At(i) != ',' {
			return
		}
		i = t.text.Space(i + 1)
	}
}

// isMarked goes by the last of a repeated key, as a load does.
func (t *trimmer) isMarked(w *wanted, i int) (marked bool) {
	t.members(w, i, func(m member) {
		switch {
		case m.part == nil || !m.part.isMark:
		case len(m.part.parts) > 0:
			marked = t.isMarked(m.part, m.value)
		case t.text.At(m.value) == '"':
			t.scratch, _ = jsontext.Unquote(t.scratch[:0], t.text.Bytes(m.value, m.end))
			marked = bytes.Equal(t.scratch, t.value)
		default:
			marked = bytes.Equal(t.text.Bytes(m.value, m.end), t.value)
		}
	})
	return marked
}

func (t *trimmer) trim(w *wanted, i int) {
	previousEnd, anyKept := i+1, false
	t.members(w, i, func(m member) {
		switch kept := m.part != nil && m.part.isIdentity; {
		case !kept:
			blank(t.data[previousEnd:m.end])
		case !anyKept:
			blank(t.data[previousEnd:m.start]) // The first that stays must have no comma before it.
			anyKept = true
			fallthrough
		default:
			if len(m.part.parts) > 0 {
				t.trim(m.part, m.value)
			}
		}
		previousEnd = m.end
	})
}

func blank(text []byte) {
	for i := range text {
		text[i] = ' '
	}
}
