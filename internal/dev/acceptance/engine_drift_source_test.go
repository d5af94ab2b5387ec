//go:build engine

package acceptance

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/schema"
)

// driftSource is a producer whose records keep gaining fields.
type driftSource struct {
	t      *testing.T
	random *rand.Rand
	// record is a struct of all that the producer may send. A field's one key is its spelling in JSON.
	record schema.Type
	// partitions are the values of p. They are few, so that most loads meet partitions that exist.
	partitions []any
	lastID     int
}

// oddKeys pairs JSON keys with the names that the manual's rules give them.
var oddKeys = [][2]string{
	{"a b", "a_b"}, {"$oid", "_oid"}, {"user.name", "user_name"}, {"x:y,z", "x_y_z"}, {"it's", "it_s"}, {"<tag>", "_tag_"},
	{"CamelCase", "camelcase"}, {"Größe", "größe"}, {"日本", "日本"}, {"select", "select"}, {"1st", "1st"}, {"plain", "plain"},
}

var oddPartitions = []any{"a", "A", "a b", "x/y", "50%", "%2F", "k=v", "é:#?", "it's", "a+b", "01", "1", "..", "_x", "null"}

var driftLeaves = []schema.Type{
	{Kind: schema.Boolean}, {Kind: schema.BigInt}, {Kind: schema.Double}, {Kind: schema.String},
	{Kind: schema.Date}, {Kind: schema.Timestamp}, {Kind: schema.Decimal, Precision: 38},
}

func keyed(key, name string, kind schema.Type) schema.Field {
	return schema.Field{Name: name, Type: kind, Keys: []string{key}}
}

// smallStruct is what every struct starts as.
func smallStruct() schema.Type {
	return schema.StructOf(keyed("n", "n", schema.Type{Kind: schema.BigInt}))
}

func mapOfStructs() schema.Type {
	return schema.MapOf(schema.Type{Kind: schema.String}, smallStruct())
}

func newDriftSource(t *testing.T, seed uint64) *driftSource {
	s := &driftSource{t: t, random: rand.New(rand.NewPCG(seed, 0)), partitions: []any{nil}}
	s.record = schema.StructOf(
		keyed("id", "id", schema.Type{Kind: schema.BigInt}), keyed("p", "p", schema.Type{Kind: schema.String}),
		keyed("s", "s", smallStruct()), keyed("xs", "xs", schema.ArrayOf(smallStruct())), keyed("m", "m", mapOfStructs()))
	for _, i := range s.random.Perm(len(oddPartitions))[:3] {
		s.partitions = append(s.partitions, oddPartitions[i])
	}
	return s
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// structsIn lists the structs of a type at every depth, the type itself first.
func structsIn(kind *schema.Type) (structs []*schema.Type) {
	if kind.Kind == schema.Struct {
		structs = append(structs, kind)
	}
	for i := range kind.Fields {
		structs = append(structs, structsIn(&kind.Fields[i].Type)...)
	}
	return structs
}

// drift adds a few fields, at any depth.
func (s *driftSource) drift() {
	for range 1 + s.random.IntN(4) {
		parent := pick(s.random, structsIn(&s.record)...)
		spelling := pick(s.random, oddKeys...)
		key, name := spelling[0], spelling[1]
		if fieldType(parent, name) != nil {
			suffix := strconv.Itoa(len(parent.Fields))
			key, name = key+suffix, name+suffix
		}
		leaf := pick(s.random, driftLeaves...)
		kind := pick(s.random, leaf, leaf, leaf, leaf, schema.ArrayOf(leaf), smallStruct(), smallStruct(),
			schema.ArrayOf(smallStruct()), schema.ArrayOf(schema.ArrayOf(smallStruct())), mapOfStructs())
		parent.Fields = append(parent.Fields, keyed(key, name, kind))
	}
}

// fieldType finds the type of a part by its name. It is nil if the part or its parent is missing.
func fieldType(parent *schema.Type, name string) *schema.Type {
	if parent == nil {
		return nil
	}
	for i := range parent.Fields {
		if parent.Fields[i].Name == name {
			return &parent.Fields[i].Type
		}
	}
	return nil
}

// isNew says whether a type has a part that the table's type for it, which may be nil, lacks.
func isNew(kind schema.Type, stored *schema.Type) bool {
	return stored == nil || slices.ContainsFunc(kind.Fields, func(f schema.Field) bool { return isNew(f.Type, fieldType(stored, f.Name)) })
}

// declareNewMaps gives the flags for the maps that the table lacks, since inference would make structs of them.
func declareNewMaps(path string, kind schema.Type, stored *schema.Type) (flags []string) {
	if kind.Kind == schema.Map && stored == nil {
		flags = []string{"--column", path + " " + mapOfStructs().String()}
	}
	for _, field := range kind.Fields {
		inner := strings.TrimPrefix(path+".`"+field.Name+"`", ".")
		switch kind.Kind {
		case schema.Array:
			inner = path + "[]"
		case schema.Map:
			inner = path + "{}"
		default:
		}
		flags = append(flags, declareNewMaps(inner, field.Type, fieldType(stored, field.Name))...)
	}
	return flags
}

// driftBatch is the input of one load, and the rows that it must give, by column name.
type driftBatch struct {
	input string
	flags []string
	rows  []row
}

// batch makes a record for each id, in some of the partitions. One record has a value for
// every field that the table lacks, so that the model need not know how types are inferred.
func (s *driftSource) batch(stored *schema.Type, ids []int) driftBatch {
	b := driftBatch{flags: declareNewMaps("", s.record, stored)}
	partitions := []any{pick(s.random, s.partitions[1:]...), pick(s.random, s.partitions...), pick(s.random, s.partitions...)}
	complete := s.random.IntN(len(ids))
	for i, id := range ids {
		partition := pick(s.random, partitions...)
		if i == complete {
			partition = partitions[0]
		}
		members, values := s.members(s.record.Fields[2:], stored, i == complete)
		values["id"], values["p"] = json.Number(strconv.Itoa(id)), partition
		b.input += s.object(append(members, `"id":`+s.json(id), `"p":`+s.json(partition))) + "\n"
		b.rows = append(b.rows, values)
	}
	return b
}

func (s *driftSource) newIDs() (ids []int) {
	for range 4 + s.random.IntN(8) {
		s.lastID++
		ids = append(ids, s.lastID)
	}
	return ids
}

func (s *driftSource) json(value any) string {
	text, err := json.Marshal(value)
	check(s.t, err)
	return string(text)
}

func (s *driftSource) object(members []string) string {
	s.random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return "{" + strings.Join(members, ",") + "}"
}

func (s *driftSource) members(fields []schema.Field, stored *schema.Type, complete bool) (members []string, values row) {
	values = row{}
	for _, field := range fields {
		known := fieldType(stored, field.Name)
		if complete && isNew(field.Type, known) || s.random.IntN(3) > 0 {
			var text string
			text, values[field.Name] = s.value(field.Type, known, complete)
			members = append(members, s.json(field.Keys[0])+":"+text)
		}
	}
	return members, values
}

// value makes a value of a type, as JSON and as the table must hold it.
func (s *driftSource) value(kind schema.Type, stored *schema.Type, complete bool) (string, any) {
	complete = complete && isNew(kind, stored)
	if !complete && s.random.IntN(6) == 0 {
		return "null", nil
	}
	if !kind.Nested() {
		leaf := s.leaf(kind.Kind)
		return s.json(leaf), leaf
	}
	if kind.Kind == schema.Struct {
		members, values := s.members(kind.Fields, stored, complete)
		return s.object(members), values
	}

	size := s.random.IntN(3)
	if complete {
		size++
	}
	item := kind.Fields[len(kind.Fields)-1]
	var texts, members []string
	elements, entries := []any{}, row{}
	for _, i := range s.random.Perm(len(oddKeys))[:size] {
		text, value := s.value(item.Type, fieldType(stored, item.Name), complete)
		texts, elements = append(texts, text), append(elements, value)
		members, entries[oddKeys[i][0]] = append(members, s.json(oddKeys[i][0])+":"+text), value
	}
	if kind.Kind == schema.Map {
		return s.object(members), entries
	}
	return "[" + strings.Join(texts, ",") + "]", elements
}

func (s *driftSource) leaf(kind schema.Kind) any {
	r := s.random
	date := fmt.Sprintf("%d-%02d-%02d", 1950+r.IntN(100), 1+r.IntN(12), 1+r.IntN(28))
	switch kind {
	case schema.Boolean:
		return r.IntN(2) == 0
	case schema.BigInt:
		return json.Number(strconv.FormatInt(int64(r.Uint64())>>r.IntN(64), 10))
	case schema.Double:
		return json.Number(fmt.Sprintf("%d.%03d1", r.IntN(2000)-1000, r.IntN(1000)))
	case schema.Decimal:
		return json.Number(fmt.Sprintf("%s7%020d", pick(r, "", "-"), r.Uint64()))
	case schema.Date:
		return date
	case schema.Timestamp:
		return fmt.Sprintf("%s %02d:%02d:%02d.%03d", date, r.IntN(24), r.IntN(60), r.IntN(60), r.IntN(1000))
	default:
		return pick(r, "text ", "0", "naïve 😀 ", "\"quoted\"\n", " ") + strconv.Itoa(r.IntN(1000))
	}
}
