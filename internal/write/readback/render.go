package readback

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/schema"
)

// renderer writes the slots of a vector, in order, as the JSON that a load would have met.
type renderer struct {
	typ schema.Type
	// key is a struct field's JSON key, with its quotes and colon.
	key []byte
	// holdsJSON is set for text that is to become an array, a map or a struct.
	holdsJSON bool
	// staysBinary is set for binary that is to be binary again.
	staysBinary bool
	// children has nil for a struct's field that is dropped.
	children []*renderer
	// next is the index of the next value.
	next int
}

// renderer returns the renderer of a field whose values go to the target, which has no Kind inside a value that becomes text.
func (p *planner) renderer(f schema.Field, path string, target schema.Type) *renderer {
	r := &renderer{typ: f.Type, holdsJSON: f.Type.Textual() && target.Nested()}
	r.staysBinary = f.Type.Kind == schema.Binary && target.Kind == schema.Binary
	if f.Type.Kind == schema.Float && target.Kind == schema.Double {
		// A float's shortest text is another number as a double, and readers that promote a file keep the exact one.
		r.typ = target
	}
	for i, part := range f.Type.Fields {
		partPath := fieldpath.Join(path, f.Type.Kind, part.Name)
		if f.Type.Kind == schema.Struct && p.dropped(partPath) {
			r.children = append(r.children, nil)
			continue
		}
		key := part.Name
		if len(part.Keys) > 0 {
			key = part.Keys[0]
		}
		var inner schema.Type
		switch {
		case f.Type.Kind == schema.Map && i == 0:
		case target.Kind == schema.Array || target.Kind == schema.Map:
			inner = target.Fields[len(target.Fields)-1].Type
		case target.Kind == schema.Struct && f.Type.Kind == schema.Struct:
			if index, _ := fieldpath.NewMatcher(target.Fields).Field(key); index >= 0 {
				inner = target.Fields[index].Type
			}
		}
		child := p.renderer(part, partPath, inner)
		child.key, r.children = append(appendQuoted(nil, []byte(key)), ':'), append(r.children, child)
	}
	return r
}

func (r *renderer) rewind() {
	if r == nil {
		return
	}
	r.next = 0
	for _, child := range r.children {
		child.rewind()
	}
}

// appendSlot appends the next slot. It is not ok if that has text which JSON cannot hold.
func (r *renderer) appendSlot(dst []byte, v *column.Vector, slot int) (_ []byte, ok bool) {
	if !v.Has(slot) {
		return append(dst, "null"...), true
	}
	i := r.next
	r.next++
	switch {
	case r.typ.Kind == schema.Struct:
		return r.appendStruct(dst, v, i)
	case r.typ.Nested():
		return r.appendList(dst, v, i)
	case r.typ.Textual():
		return r.appendText(dst, v.Text(i)), utf8.Valid(v.Text(i))
	case r.staysBinary && len(v.Text(i)) == 0:
		return append(dst, `"="`...), true // Bare padding is no bytes, where "" would be null.
	}
	return appendScalar(dst, r.typ, v, i), true
}

func (r *renderer) appendStruct(dst []byte, v *column.Vector, i int) (_ []byte, ok bool) {
	dst = append(dst, '{')
	start := len(dst)
	for n, child := range r.children {
		if child == nil || !v.Children[n].Has(i) {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if dst, ok = child.appendSlot(append(dst, child.key...), &v.Children[n], i); !ok {
			return dst, false
		}
	}
	return append(dst, '}'), true
}

func (r *renderer) appendList(dst []byte, v *column.Vector, i int) (_ []byte, ok bool) {
	brackets, last := "[]", len(r.children)-1
	if r.typ.Kind == schema.Map {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for slot := v.Start(i); slot < int(v.Ends[i]); slot++ {
		if slot > v.Start(i) {
			dst = append(dst, ',')
		}
		if r.typ.Kind == schema.Map {
			start := len(dst)
			if dst, ok = r.children[0].appendSlot(dst, &v.Children[0], slot); !ok {
				return dst, false
			}
			if dst[start] != '"' {
				dst = appendQuoted(dst[:start], bytes.Clone(dst[start:]))
			}
			dst = append(dst, ':')
		}
		if dst, ok = r.children[last].appendSlot(dst, &v.Children[last], slot); !ok {
			return dst, false
		}
	}
	return append(dst, brackets[1]), true
}

func (r *renderer) appendText(dst, text []byte) []byte {
	if trimmed := bytes.TrimSpace(text); r.holdsJSON && len(trimmed) > 0 && (trimmed[0] == '{' || trimmed[0] == '[') {
		if buffer := bytes.NewBuffer(dst); json.Compact(buffer, text) == nil {
			return buffer.Bytes()
		}
	}
	return appendQuoted(dst, text)
}

var escapes = [0x80]string{'"': `\"`, '\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, c := range text {
		switch {
		case c >= ' ' && c != '"' && c != '\\':
			dst = append(dst, c)
		case escapes[c] != "":
			dst = append(dst, escapes[c]...)
		default:
			dst = fmt.Appendf(dst, `\u%04x`, c)
		}
	}
	return append(dst, '"')
}

func appendScalar(dst []byte, t schema.Type, v *column.Vector, i int) []byte {
	switch {
	case isInteger(t):
		return strconv.AppendInt(dst, v.Words[i], 10)
	case t.Kind == schema.Boolean, t.Kind == schema.Decimal:
		return append(dst, scalar.Format(t, v, i)...)
	case t.Kind == schema.Timestamp:
		return append(time.UnixMicro(v.Words[i]).UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
	case isFloat(t):
		f, size, form := math.Float64frombits(uint64(v.Words[i])), 64, byte('f')
		if math.IsNaN(f) || math.IsInf(f, 0) {
			break
		}
		if t.Kind == schema.Float {
			size = 32
		}
		if f != 0 && (math.Abs(f) < 1e-6 || math.Abs(f) >= 1e21) {
			form = 'e'
		}
		return strconv.AppendFloat(dst, f, form, -1, size)
	}
	return appendQuoted(dst, []byte(scalar.Format(t, v, i)))
}
