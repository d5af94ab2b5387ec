package readback

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/schema"
)

func TestConvertedValues(t *testing.T) {
	for _, c := range []struct {
		from, to, value string
		// want is the new value, or the start of an error.
		want     string
		inferred bool
	}{
		{"string", "timestamp", `"2024-01-02T03:04:05+01:00"`, `"2024-01-02 02:04:05"`, false},
		{"string", "timestamp", `"2024-01-02 03:04:05.0001"`, `c: "2024-01-02 03:04:05.0001" has digits finer`, false},
		{"string", "bigint", `"007"`, `7`, false},
		{"string", "bigint", `""`, `null`, false},
		{"string", "bigint", `""`, `c: "" would become null`, true},
		{"binary", "string", `"AP8="`, `"AP8="`, true},
		{"struct<a:binary,b:binary>", "map<string,binary>", `{"a":"=","b":"AP8="}`, `{"a":"","b":"AP8="}`, false},
		{"string", "bigint", `"007"`, `c: "007" does not fit bigint`, true},
		{"string", "struct<a:int,b:array<string>>", `"{\"a\": 1,\n\"b\":[\"x\"]}"`, `{"a":1,"b":["x"]}`, false},
		{"string", "struct<a:int>", `"{\"a\":1,\"z\":2}"`, `c.z: 2 has no column`, false},
		{"string", "struct<a:int>", `"{\"a\":1}, \"v\":{}"`, `c: "{\"a\":1}, \"v\":{}" does not fit struct`, false},
		{"string", "map<string,int>", `"{\"k\":1}"`, `{"k":1}`, false},
		{"string", "array<string>", `"[\"\\ud800\"]"`, `c[]: ["\ud800"] has half a surrogate`, false},
		{"struct<a:int KEYS ('A-1'),b:int,c:int>", "map<string,double>", `{"A-1":1,"c":3}`, `{"A-1":1.0,"c":3.0}`, false},
		{"struct<a:string>", "map<string,array<int>>", `{"a":"[1]"}`, `{"a":[1]}`, false},
		{"struct<a:int,b:int>", "struct<a:int>", `{"a":1,"b":2}`, `c.b: 2 has no field`, false},
		{"struct<a:int,b:int>", "struct<n:int,a:double>", `{"a":1}`, `{"n":null,"a":1.0}`, true},
		{"bigint", "double", `9007199254740992`, `9.007199254740992E+15`, false},
		{"bigint", "double", `9007199254740993`, `c: 9007199254740993 does not fit double`, true},
		{"bigint", "decimal(38,2)", `-9223372036854775808`, `-9223372036854775808.00`, true},
		{"double", "decimal(38,20)", `0.1`, `0.10000000000000000000`, true},
		{"double", "decimal(38,9)", `1e-9`, `0.000000001`, true},
		{"double", "decimal(9,1)", `0.25`, `c: 0.25 does not fit decimal(9,1)`, false},
		{"date", "timestamp", `"1969-07-20"`, `"1969-07-20 00:00:00"`, true},
		{"array<struct<t:timestamp,m:map<int,boolean>>>", "string", `[{"t":"2024-01-02 03:04:05.5","m":{"1":true}},null]`,
			`"[{\"t\":\"2024-01-02T03:04:05.5Z\",\"m\":{\"1\":true}},null]"`, true},
		{"array<array<string>>", "array<array<int>>", `[[],["1","x"]]`, `c[][]: "x" does not fit int`, false},
		{"map<string,int>", "map<int,int>", `{"1":1,"01":2}`, `c: {"1":1,"01":2} has keys that are equal`, false},
		{"string", "map<string,array<date>>", `null`, `null`, true},
		{"array<string>", "array<struct<a:int>>", `[]`, `[]`, true},
		{"map<string,string>", "struct<a:int>", `{}`, `{"a":null}`, true},
		{"timestamp", "timestamp", `"1969-12-31 23:59:59.5"`, `c: "1969-12-31T23:59:59.5Z" does not fit timestamp`, true},
	} {
		from, to := declared("c "+c.from), declared("c "+c.to)
		if c.inferred {
			withOrigin(to, schema.Inferred)
		}
		converter := must(NewConverter(Conversion{From: from, To: to, Tick: scalar.Millisecond, ORC: true}))
		out, err := converter.Convert(batchOf(from, `{}`, `{}`, `{"c":`+c.value+`}`, `{}`))
		if bad, ok := errors.AsType[*ValueError](err); ok {
			if bad.Row != 2 || !strings.HasPrefix(bad.Error(), c.want) || !errors.Is(err, fault.ErrBadRecord) {
				t.Errorf("%s to %s: row %d: %v, want %s", c.from, c.to, bad.Row, err, c.want)
			}
		} else if got := jsonRows(to, must(out, err)); got != `{"c":null} {"c":null} {"c":`+c.want+`} {"c":null}` {
			t.Errorf("%s to %s: got %s, want %s", c.from, c.to, got, c.want)
		}
	}
}

func TestRenamesAndDrops(t *testing.T) {
	from, to := declared("a int, b string, l array<struct<x:int,y:int>>, s struct<p:int,q:int>, d int"), declared("a string, b int, m array<struct<z:bigint>>, s map<string,int>, d date")
	conversion := Conversion{From: from, To: to, Renamed: map[string]string{"a": "b", "b": "a", "m": "l", "m[].z": "l[].x"}, Dropped: []string{"l[].y", "s.q", "d"}}
	batch := batchOf(from, `{"a":1,"b":"two","l":[{"x":3,"y":4},null],"s":{"p":5,"q":6},"d":7}`)
	out := must(must(NewConverter(conversion)).Convert(batch))
	if got := jsonRows(to, out); got != `{"a":"two","b":1,"m":[{"z":3},null],"s":{"p":5},"d":null}` {
		t.Error(got)
	}
	if &out.Columns[0].Bytes[0] != &batch.Columns[1].Bytes[0] {
		t.Error("an unchanged column was copied")
	}
	for _, wrong := range []Conversion{{From: from, To: to, Dropped: []string{"nope"}}, {From: from, To: to, Renamed: map[string]string{"b": "s.p"}}} {
		if _, err := NewConverter(wrong); err == nil {
			t.Errorf("took %v and %v", wrong.Dropped, wrong.Renamed)
		}
	}
	to[4].Required = true
	if _, err := must(NewConverter(conversion)).Convert(batch); err == nil || !strings.Contains(err.Error(), "required") {
		t.Errorf("a required column without values: %v", err)
	}
}

func TestAnythingSurvivesBeingText(t *testing.T) {
	for seed := range 60 {
		r := columntest.Rand(seed)
		fields := withOrigin(columntest.Fields(r, 3), schema.Declared)
		if strings.Contains(schema.Format(fields), "binary") {
			continue // Empty binary is "" as text, which a load takes for null.
		}
		texts := slices.Clone(fields)
		for i := range texts {
			texts[i].Type = schema.Type{Kind: schema.String}
		}
		there, back := must(NewConverter(Conversion{From: fields, To: texts})), must(NewConverter(Conversion{From: texts, To: fields}))
		for _, batch := range columntest.Batches(r, fields, 100, 7) {
			got, err := back.Convert(must(there.Convert(batch)))
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if diff := columntest.Diff(columntest.Render(fields, []*column.Batch{got}, time.Microsecond), columntest.Render(fields, []*column.Batch{batch}, time.Microsecond)); diff != "" {
				t.Fatalf("seed %d, %s: %s", seed, schema.Format(fields), diff)
			}
		}
	}
}
