package infer

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/dev/jsontest"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/schema"
)

const alter = "athenaload alter --table t"

// table stands for a stored table. It keeps its good records, and shreds them again to read a column.
type table struct {
	t       *testing.T
	fields  []schema.Field
	records []string
	options declare.Widening
	columns []string
	// reads lists the paths whose values the latest load asked for.
	reads []string
}

func (tb *table) stored(path string, each func(*column.Vector)) error {
	tb.reads = append(tb.reads, path)
	batch, _, err := shredded(shred.Options{Fields: tb.fields}, tb.records)
	eachVector("", schema.StructOf(tb.fields...), batch.Columns, func(at string, v *column.Vector) {
		if at == path {
			each(v)
		}
	})
	return err
}

func eachVector(path string, t schema.Type, vectors []column.Vector, visit func(string, *column.Vector)) {
	for i, f := range t.Fields {
		if t.Kind != schema.Map || i == 1 {
			visit(fieldpath.Join(path, t.Kind, f.Name), &vectors[i])
			eachVector(fieldpath.Join(path, t.Kind, f.Name), f.Type, vectors[i].Children, visit)
		}
	}
}

func (tb *table) declared() *declare.Schema {
	declared, options := declare.New(nil), tb.options
	for _, declaration := range tb.columns {
		if err := declared.Column(declaration); err != nil {
			tb.t.Fatal(err)
		}
	}
	if err := declared.Onto(tb.fields, false); err != nil {
		tb.t.Fatal(err)
	}
	options.Alter = alter
	if options.Stored == nil {
		options.Stored = tb.stored
	}
	declared.Widen(options)
	return declared
}

// infer takes each record for a shard of its own.
func (tb *table) infer(declared *declare.Schema, lines []string) (Schema, error) {
	tree := New(Options{Declared: declared, Tick: scalar.Millisecond})
	for i, line := range slices.Backward(lines) {
		_, checked, err := shredded(shred.Options{Fields: declared.Fields(), Table: tb.fields, Widening: declared.Widening, Extra: shred.LeaveExtra}, []string{line})
		if err != nil {
			tb.t.Fatal(err)
		}
		text, size := textOf([]string{line})
		seen, err := tree.Observe(text, size, int64(i), checked.Rejects)
		if err == nil {
			err = tree.Merge(viaJSON(tb.t, &seen.Root))
		}
		if err != nil {
			return Schema{}, err
		}
	}
	return tree.Resolve()
}

// load appends the records, and checks that a guess from their head goes unchallenged only if it is right.
func (tb *table) load(lines ...string) (Schema, []shred.Reject) {
	tb.t.Helper()
	tb.reads = nil
	declared := tb.declared()
	found, err := tb.infer(declared, lines)
	if err != nil {
		tb.t.Fatal(err)
	}
	reads, options := tb.reads, shred.Options{Table: tb.fields, Widening: declared.Widening}
	for cut := range min(len(lines), 4) {
		guess, err := tb.infer(declared, lines[:cut])
		if options.Fields, options.Expect = guess.Fields, guess.Expect; err != nil || guess.NeedsEveryRecord || len(guess.Fields) == 0 {
			continue
		}
		if _, _, err := shredded(options, lines); err == nil && !reflect.DeepEqual(guess.Fields, found.Fields) {
			tb.t.Fatalf("%q after %q: the wrong guess at %d stands: %v", lines, tb.records, cut, guess.Fields)
		}
	}
	options.Fields, options.Expect = found.Fields, nil
	var rejects []shred.Reject
	for _, line := range lines {
		_, result, err := shredded(options, []string{line})
		if err != nil {
			tb.t.Fatal(err)
		}
		if rejects = append(rejects, result.Rejects...); len(result.Rejects) == 0 {
			tb.records = append(tb.records, line)
		}
	}
	tb.fields, tb.reads = found.Fields, reads
	return found, rejects
}

func recordsOf(values string) (lines []string) {
	for value := range strings.SplitSeq(values, "|") {
		lines = append(lines, `{"v":`+value+`}`)
	}
	return lines
}

func describe(changes []declare.Widened) string {
	var texts []string
	for _, c := range changes {
		texts = append(texts, fmt.Sprint(c.Path, " ", c.From, " ", c.To, " ", c.HasValues))
	}
	return strings.Join(texts, "; ")
}

func TestWhatAnAppendWidens(t *testing.T) {
	const inexact, timestamp = "12345678901234567.89", `"2024-01-02 03:04:05"`
	for _, c := range []struct {
		first, later, widened string
		reads, rejects        int
	}{
		{`1`, `2|"3"|""|null|9007199254740993`, "", 0, 0},
		{`1`, `1.5`, "v bigint double true", 1, 0},
		{`9007199254740993`, `1.5`, "v bigint decimal(38,1) true", 1, 0},
		{`1`, inexact, "v bigint decimal(38,2) true", 0, 0},
		{`1`, `99999999999999999999`, "v bigint decimal(38,0) true", 0, 0},
		{`0.125`, inexact, "v double decimal(38,3) true", 1, 0},
		{`1e300`, inexact + `|2.5`, "", 1, 1},
		{`1.5`, `2|1e300`, "", 0, 0},
		{inexact, `1.5|7`, "", 0, 0},
		{inexact, `0.125`, "v decimal(38,2) decimal(38,3) true", 1, 0},
		{inexact, `1e-30`, "", 1, 1},
		{`100000000000000000000`, `0.5`, "v decimal(38,0) double true", 1, 0},
		{`"2024-01-02"`, `"2024-01-03 00.00.00"|` + timestamp, "v date timestamp true", 0, 0},
		{`"2024-01-02"`, `"2024-01-02 03:04:05.678901"`, "", 0, 1},
		{`null`, `57`, "v string bigint false", 0, 0},
		{`null`, `57|"x"`, "", 0, 0},
		{`null`, `[]`, "v string array<string> false", 0, 0},
		{`[]`, `[{"a":1}]`, "v[] string struct<a:bigint> false", 0, 0},
		{`{}`, `""|{"a":1}`, "v map<string,string> struct<a:bigint> true", 0, 0},
		{`[]`, `[]|{"a":1}`, "v array<string> struct<a:bigint> true", 0, 0},
		{`[]`, `{}|""|5`, "v array<string> map<string,string> true", 0, 1},
		{`[null]`, `{"a":1}`, "", 0, 1},
		{`{}`, `[]|{"a":1}`, "v map<string,string> struct<a:bigint> true", 0, 0},
		{`{"a":1}`, `[]`, "", 0, 0},
		{`{}`, `null|5`, "", 0, 1},
		{`{"a":[[1]],"b":null}`, `{"a":[[0.5]],"b":true}`, "v.a[][] bigint double true; v.b string boolean false", 1, 0},
		{`"x"`, `5`, "", 0, 0},
		{`1`, `"x"|true|[1]|1e999`, "", 0, 4},
		{`1`, `0.5|"1.5"`, "v bigint double true", 1, 1},
		{`{"a":1,"b":1}`, `{"a":0.5,"b":"x"}`, "", 0, 1},
	} {
		tb := &table{t: t}
		tb.load(recordsOf(c.first)...)
		found, rejects := tb.load(recordsOf(c.later)...)
		if got := describe(found.Widened); got != c.widened || len(tb.reads) != c.reads || len(rejects) != c.rejects {
			t.Errorf("%s, then %s: widens %q after reading %q, and rejects %+v", c.first, c.later, got, tb.reads, rejects)
		}
	}
}

func TestOnlyAnInferredTypeWidens(t *testing.T) {
	for name, fix := range map[string]func(*table){
		"declared before": func(tb *table) { tb.fields[0].Origin = schema.Declared },
		"declared now":    func(tb *table) { tb.columns = []string{"v bigint"} },
		"no origin":       func(tb *table) { tb.fields[0].Origin = "" },
		"a key":           func(tb *table) { tb.options.Keep = [][]string{{"v"}} },
	} {
		tb := &table{t: t}
		tb.load(`{"v":1}`)
		fix(tb)
		found, rejects := tb.load(`{"v":1.5}`)
		if len(found.Widened) > 0 || len(rejects) != 1 || !strings.HasSuffix(rejects[0].Remedy, "run "+alter+" --column 'v decimal(38,19)'") {
			t.Errorf("%s: widens %v, and rejects %+v", name, found.Widened, rejects)
		}
	}
}

func TestAPlaceholderLastsUntilAValueComes(t *testing.T) {
	tb := &table{t: t}
	tb.load(`{"a":null,"b":{},"c":[]}`)
	tb.fields[1].Type.Fields[1].ID = 7
	before := tb.fields
	if found, _ := tb.load(`{"a":null}`); !reflect.DeepEqual(found.Fields, before) || len(found.Warnings)+len(found.Unseen) > 0 {
		t.Errorf("got %+v", found)
	}
	if tb.load(`{"a":"x"}`); before[0].Origin != schema.Placeholder || tb.fields[0].Origin != schema.Inferred {
		t.Errorf("the origin went from %q to %q", before[0].Origin, tb.fields[0].Origin)
	}
	tb.options.Sampled = true
	if tb.load(`{"d":null}`); strings.Contains(fmt.Sprintf("%#v", tb.fields), string(schema.Placeholder)) {
		t.Errorf("a sample left a placeholder in %#v", tb.fields)
	}
}

func TestAFailureToReadTheTableEndsInference(t *testing.T) {
	tb, broken := &table{t: t}, errors.New("broken")
	tb.load(`{"v":1}`)
	tb.options.Stored = func(string, func(*column.Vector)) error { return broken }
	if _, err := tb.infer(tb.declared(), recordsOf("1.5")); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func TestTheAdvisedTypeHoldsOldAndNewValues(t *testing.T) {
	for _, c := range []struct{ typ, old, value, want string }{
		{"tinyint", "-128", "300", "bigint"},
		{"int", "2147483647", "0.5", "double"},
		{"bigint", "9007199254740993", "0.25", "decimal(38,19)"},
		{"bigint", "1", "1e-30", "string"},
		{"bigint", "1", `"12b"`, "string"},
		{"decimal(5,2)", "123.45", "12345.6", "decimal(38,2)"},
		{"decimal(38,2)", "1.25", "0.125", "decimal(38,3)"},
		{"double", "1e300", "9007199254740993", "string"},
		{"date", `"2024-01-02"`, `"2024-01-02 03:04:05"`, "timestamp"},
		{"date", `"2024-01-02"`, `"soon"`, "string"},
		{"array<int>", "[1]", "2", "string"},
	} {
		tb := &table{t: t, columns: []string{"v " + c.typ}}
		tb.load(recordsOf(c.old)...)
		if _, rejects := tb.load(recordsOf(c.value)...); len(rejects) != 1 || !strings.HasSuffix(rejects[0].Remedy, alter+" --column 'v "+c.want+"'") {
			t.Errorf("%s in %s: got %+v", c.value, c.typ, rejects)
		}
		altered := &table{t: t, columns: []string{"v " + c.want}}
		if _, rejects := altered.load(recordsOf(c.old + "|" + c.value)...); len(rejects) > 0 {
			t.Errorf("%s refuses %+v", c.want, rejects)
		}
	}
}

func TestAStructWhoseKeysTurnOutToBeData(t *testing.T) {
	const remedy = "to make it a map, run " + alter + " --column 'v.by map<string,struct<n:double,s:string>>'"
	day := func(first, count int) string {
		var members []string
		for i := range count {
			members = append(members, fmt.Sprintf(`"customer_%060d":%s`, first+i, []string{`{"n":1}`, `{"n":0.5,"s":"x"}`}[i%2]))
		}
		return `{"v":{"by":{` + strings.Join(members, ",") + `}}}`
	}
	tb := &table{t: t}
	tb.load(day(0, 90))
	if found, _ := tb.load(day(0, 150)); len(found.Warnings) > 0 {
		t.Errorf("keys that every object has warn: %q", found.Warnings)
	}
	for _, record := range []string{day(150, 5), day(155, 1000), `{"v":null}`} {
		if found, _ := tb.load(record); len(found.Warnings) != 1 || !strings.HasSuffix(found.Warnings[0], remedy) {
			t.Errorf("got %q", found.Warnings)
		}
	}
	_, err := tb.infer(tb.declared(), []string{day(2000, 900)})
	if !errors.Is(err, fault.ErrLimit) || strings.Count(err.Error(), "\n") != 1 || !strings.Contains(err.Error(), "Glue") || !strings.HasSuffix(err.Error(), remedy) {
		t.Errorf("at Glue's limit: %.500v", err)
	}
}

// randomValues returns a maker of values whose kinds never conflict. Fractions have no
// zero at their end, since a stored double cannot tell that it was written with one.
func randomValues(r *rand.Rand, depth int) func() string {
	var value func() string
	switch choice := r.IntN(4 + 2*min(depth, 2)); {
	case choice < 4:
		numbers := []string{"0", "-7", "42", "1.5", "-0.125", "1e2", "25e-5", "9007199254740993", "4611686018427387904",
			"100000000000000000000", "99999999999999999999", "12345678901234567.89", "1.23456789012345678"}
		family := [][]string{numbers, numbers[:7], {`"2024-01-02"`, `"1969-12-31"`, `"2024-01-02T00:00:00Z"`, `"2024-01-02 03:04:05.678"`},
			jsontest.Pick(r, []string{"true", "false"}, []string{`"x"`, `"12"`})}[choice]
		value = func() string { return jsontest.Pick(r, family...) }
	case choice%2 == 0:
		element := randomValues(r, depth-1)
		value = func() string { return jsontest.Pick(r, "[]", "["+element()+"]", "["+element()+","+element()+"]") }
	default:
		value = randomObjects(r, depth-1)
	}
	return func() string {
		if r.IntN(3) == 0 {
			return "null"
		}
		return value()
	}
}

func randomObjects(r *rand.Rand, depth int) func() string {
	fields := []func() string{randomValues(r, depth), randomValues(r, depth), randomValues(r, depth)}
	return func() string {
		var members []string
		for _, i := range r.Perm(len(fields))[:r.IntN(len(fields)+1)] {
			members = append(members, fmt.Sprintf(`"k%d":%s`, i, fields[i]()))
		}
		return "{" + strings.Join(members, ",") + "}"
	}
}

func TestAnyCutIntoAppendsGivesTheTypesOfOneLoad(t *testing.T) {
	widenings := 0
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 0))
		record, inMap := randomObjects(r, 3), randomValues(r, 1)
		lines := make([]string, 2+r.IntN(8))
		for i := range lines {
			lines[i] = fmt.Sprintf(`{"m":{"k%d":%s},"v":%s}`, i, inMap(), record())
		}
		// Whether keys are data rests on counts, so both tables start with the map.
		start := func() *table {
			m := schema.Field{Name: "m", Type: schema.MapOf(schema.Type{Kind: schema.String}, schema.Type{Kind: schema.String}), Origin: schema.Inferred}
			m.Type.Fields[0].Origin, m.Type.Fields[1].Origin = schema.Inferred, schema.Placeholder
			return &table{t: t, fields: []schema.Field{m}}
		}
		whole, cut := start(), start()
		whole.load(lines...)
		if plain := inferFrom(t, false, lines).Fields[1].Type; plain.String() != whole.fields[1].Type.String() {
			t.Fatalf("seed %d: one load gives %s, and without the option %s", seed, whole.fields[1].Type, plain)
		}
		for rest := lines; len(rest) > 0; {
			size := 1 + r.IntN(min(len(rest), 3))
			found, rejects := cut.load(rest[:size]...)
			if len(rejects) > 0 {
				t.Fatalf("seed %d: %q rejects %+v", seed, rest[:size], rejects)
			}
			rest, widenings = rest[size:], widenings+len(found.Widened)
		}
		if !reflect.DeepEqual(cut.fields, whole.fields) {
			t.Fatalf("seed %d: appends of %q give\n%+v, and one load\n%+v", seed, lines, cut.fields, whole.fields)
		}
	}
	if widenings < 400 {
		t.Errorf("only %d types widened", widenings)
	}
}
