package shape

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/itchyny/gojq"

	"github.com/athenaload/athenaload/internal/columns/limit"
)

// runner turns a record into gojq's values, and its results into text again. Those values
// forget the order of keys and which strings are known to be text, so the runner notes both.
type runner struct {
	*Shaper
	keys map[string]*recordKey
	// root stands for the key of the record itself.
	root *recordKey
	// records counts the records so far, and seen the distinct keys of the present one.
	records, seen int
	marked        map[string]bool
	// stack holds the keys of the objects that are being read or written.
	stack []*recordKey
	// missed is a key of the present record that reached the output, though the program misses it.
	missed string
}

// recordKey is a key. The rest of its fields are valid only for the record that they name.
type recordKey struct {
	name    string
	written int
	missed  bool

	record int
	// place is its rank among the record's keys, and members are the keys of the first object in its value.
	place   int
	members []*recordKey
}

func newRunner(s *Shaper) *runner {
	return &runner{Shaper: s, keys: map[string]*recordKey{}, root: &recordKey{}, marked: map[string]bool{}}
}

// intern returns the one recordKey of a name, and notes that the present record has it.
func (r *runner) intern(name []byte) *recordKey {
	key := r.keys[string(name)]
	if key == nil {
		key = &recordKey{name: string(name), written: r.plan.program.written[string(name)], missed: r.plan.program.misses(string(name))}
		r.keys[key.name] = key
	}
	if key.record != r.records {
		r.seen++
		key.record, key.place, key.members = r.records, r.seen, key.members[:0]
	}
	return key
}

func (r *runner) decodeRecord(i int) (record any, end int) {
	if len(r.keys) > mostCachedKeys {
		clear(r.keys)
	}
	clear(r.marked)
	r.missed = ""
	r.records, r.seen, r.stack, r.root.members = r.records+1, 0, r.stack[:0], r.root.members[:0]
	return r.decode(i, r.root)
}

// decode returns the value at i, which lies under a key. A number keeps its digits until the program computes with it.
func (r *runner) decode(i int, under *recordKey) (value any, end int) {
	switch r.text.At(i) {
	case '{':
		return r.decodeObject(i, under)
	case '[':
		array := []any{}
		end = r.elements(i, func(i int) int {
			element, end := r.decode(i, under)
			array = append(array, element)
			return end
		})
		return array, end
	}
	if end = r.skip(i); end < 0 {
		return nil, end
	}
	switch token := r.text.Bytes(i, end); {
	case token[0] == '"':
		text := string(r.unquote(i, end))
		if bytes.HasPrefix(token, []byte(textMark)) && r.plan.source.rows != nil {
			r.marked[text] = true
		}
		return text, end
	case token[0] == 'n':
		return nil, end
	case token[0] == 't' || token[0] == 'f':
		return token[0] == 't', end
	case token[len(token)-1] > '9':
		notFinite, _ := strconv.ParseFloat(string(token), 64) // The scanner takes only NaN and the infinities.
		return notFinite, end
	default:
		return json.Number(token), end
	}
}

func (r *runner) decodeObject(i int, under *recordKey) (map[string]any, int) {
	object, base := make(map[string]any, min(cap(under.members), 32)), len(r.stack)
	end := r.members(i, func(m member) int {
		key := r.intern(r.unquote(m.key, m.keyEnd))
		value, end := r.decode(m.value, key)
		object[key.name] = value
		if len(object) > len(r.stack)-base {
			r.stack = append(r.stack, key)
		}
		return end
	})
	if len(under.members) == 0 {
		under.members = append(under.members, r.stack[base:]...)
	}
	r.stack = r.stack[:base]
	return object, end
}

// encode writes a value that lies under a key, at a depth. It fails if the value is too deep.
func (r *runner) encode(value any, under *recordKey, depth int) bool {
	switch value := value.(type) {
	case map[string]any:
		return r.encodeObject(value, under, depth+1)
	case []any:
		r.write("[")
		for _, element := range value {
			if depth >= limit.Depth || !r.encode(element, under, depth+1) {
				return false
			}
			r.write(",")
		}
		r.close(']')
	case string:
		start := len(r.out.data)
		r.encodeString(value)
		if r.marked[value] && r.needsMark(r.out.data[start:]) {
			r.out.data = markText(r.out.data, start)
		}
	case json.Number:
		r.write(string(value))
	case bool:
		r.out.data = strconv.AppendBool(r.out.data, value)
	case nil:
		r.write("null")
	default:
		r.encodeComputed(value)
	}
	return true
}

// encodeComputed writes a number that the program has made. Left to gojq, NaN would become null.
func (r *runner) encodeComputed(number any) {
	switch f, _ := number.(float64); {
	case math.IsNaN(f):
		r.write("NaN")
	case math.IsInf(f, 1):
		r.write("Infinity")
	case math.IsInf(f, -1):
		r.write("-Infinity")
	default:
		encoded, _ := gojq.Marshal(number) // It never fails.
		r.out.data = append(r.out.data, encoded...)
	}
}

// encodeString replaces the bytes that are no UTF-8, which @base64d can give.
func (r *runner) encodeString(text string) {
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\ufffd")
	}
	r.out.data = appendString(r.out.data, text)
}

func (r *runner) encodeObject(object map[string]any, under *recordKey, depth int) bool {
	if depth > limit.Depth {
		return false
	}
	base := len(r.stack)
	r.pushKeys(object, under)
	r.write("{")
	for i := range len(object) {
		key := r.stack[base+i]
		if key.missed {
			r.missed = key.name
		}
		r.encodeString(key.name)
		r.write(":")
		if !r.encode(object[key.name], key, depth) {
			return false
		}
		r.write(",")
	}
	r.close('}')
	r.stack = r.stack[:base]
	return true
}

// pushKeys puts an object's keys on the stack, in order. If the program's text has them all, that is
// its order. Otherwise the keys that the record had under the same key come first, as they were.
func (r *runner) pushKeys(object map[string]any, under *recordKey) {
	base := len(r.stack)
	for _, key := range under.members {
		if _, kept := object[key.name]; kept {
			r.stack = append(r.stack, key)
		}
	}
	if kept := len(r.stack); kept-base < len(object) {
		r.pushOthers(object, r.stack[base:kept])
	}
	if keys := r.stack[base:]; !slices.ContainsFunc(keys, func(key *recordKey) bool { return key.written == 0 }) {
		slices.SortFunc(keys, func(a, b *recordKey) int { return cmp.Compare(a.written, b.written) })
	}
}

// pushOthers adds the object's keys that are not among those pushed: the record's in its order, then the program's, then the rest by name.
func (r *runner) pushOthers(object map[string]any, pushed []*recordKey) {
	base := len(r.stack)
	isPushed := make(map[string]bool, len(pushed))
	for _, key := range pushed {
		isPushed[key.name] = true
	}
	for name := range object {
		if isPushed[name] {
			continue
		}
		key := r.keys[name]
		if key == nil || key.record != r.records {
			key = &recordKey{name: name, written: r.plan.program.written[name], place: math.MaxInt}
		}
		r.stack = append(r.stack, key)
	}
	slices.SortFunc(r.stack[base:], func(a, b *recordKey) int {
		return cmp.Or(cmp.Compare(a.place, b.place), cmp.Compare(cmp.Or(a.written, math.MaxInt), cmp.Or(b.written, math.MaxInt)), strings.Compare(a.name, b.name))
	})
}
