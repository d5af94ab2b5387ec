package shred

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/dev/jsontest"
	"github.com/athenaload/athenaload/internal/read/jsontext"
	"github.com/athenaload/athenaload/schema"
)

var fuzzSchemas = []string{
	"a string, b string, c string",
	"a bigint, b double, c timestamp, a_b boolean",
	"a struct<a:string,b:array<string>>, b map<string,string>, c array<struct<a:decimal(20,3),c:date>>",
}

// checkShredder holds a line's syntax against encoding/json, and its neighbours' rows against their own.
func checkShredder(t *testing.T, line string) {
	t.Helper()
	line, _, _ = strings.Cut(line, "\n")
	value, valid := jsontest.Decode([]byte(line))
	_, object := value.(map[string]any)
	for _, columns := range fuzzSchemas {
		options := Options{Fields: parse(t, columns), Extra: DropExtra}
		alone, result := run(t, options, line)
		malformed := slices.ContainsFunc(result.Rejects, func(r Reject) bool { return r.Value == "" })
		records := len(alone) + len(result.Rejects)
		switch {
		case valid && (malformed || records != 1), valid && !object && len(alone) > 0:
			t.Fatalf("%q gives %v and %+v", line, alone, result.Rejects)
		case !valid && records == 1 && !malformed:
			t.Fatalf("%q is taken for JSON", line)
		case valid && object && columns == fuzzSchemas[0] && len(alone) != 1:
			t.Fatalf("%q does not fit text: %+v", line, result.Rejects)
		}
		const neighbour = `{"a":null,"b":"","c":null}`
		around, _ := run(t, options, neighbour)
		if got, _ := run(t, options, neighbour, line, neighbour, line); !slices.Equal(got, slices.Concat(around, alone, around, alone)) {
			t.Fatalf("%q gives %v alone, and %v among others", line, alone, got)
		}
	}
}

func FuzzShredder(f *testing.F) {
	for _, seed := range jsontest.Samples() {
		f.Add(seed)
	}
	f.Fuzz(checkShredder)
}

func TestShredderAgreesWithEncodingJSON(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for i := range 250 {
		record := jsontest.Record(r)
		checkShredder(t, record)
		for range 6 {
			checkShredder(t, jsontest.Mutate(r, record))
		}
		for cut := 0; i < 10 && cut < len(record); cut++ {
			checkShredder(t, record[:cut])
		}
	}
}

func TestShortcutsGiveWhatConvertDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	var lines []string
	for _, value := range slices.Concat(jsontest.Families()...) {
		for i := range 40 {
			lines = append(lines, `{"v":`+value+`}`, `{"v":`+jsontest.Mutate(r, value)+`}`, fmt.Sprintf(`{"v":%.*f}`, i%5, r.NormFloat64()*float64(r.Int64()>>r.IntN(64))))
		}
	}
	for range 500 {
		lines = append(lines, fmt.Sprintf(`{"v":%.*fe%d}`, r.IntN(25), r.NormFloat64(), r.IntN(700)-350))
	}
	data := jsontext.Line(nil, []byte(strings.Join(lines, "\n")))
	for _, typ := range strings.Fields("string tinyint smallint int bigint float double decimal(4,2) decimal(18,3) decimal(38,0) boolean date timestamp") {
		for _, origin := range []schema.Origin{schema.Declared, schema.Inferred} {
			fields := parse(t, "v "+typ)
			fields[0].Origin = origin
			var values [2][]string
			var results [2]Result
			for i := range values {
				shredder, batch := New(Options{Fields: fields, Tick: scalar.Millisecond}), column.NewBatch(fields)
				if i == 1 {
					shredder.root.children[0].shortcut = noShortcut
				}
				if err := shredder.Shred(new(jsontext.Index).Text(data), len(data), NoLimit, batch, &results[i]); err != nil {
					t.Fatal(err)
				}
				for row := range batch.Rows {
					values[i] = append(values[i], string(scalar.AppendJSON(nil, fields[0].Type, &batch.Columns[0], row)))
				}
			}
			if len(values[0]) == 0 || !slices.Equal(values[0], values[1]) || !reflect.DeepEqual(results[0], results[1]) {
				t.Errorf("%s %s: the shortcut differs, with %d rows against %d", origin, typ, len(values[0]), len(values[1]))
			}
		}
	}
}
