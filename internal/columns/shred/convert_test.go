package shred

import (
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/read/jsontext"
	"github.com/athenaload/athenaload/schema"
)

func parse(t *testing.T, columns string) []schema.Field {
	t.Helper()
	fields, err := schema.Parse([]byte(columns))
	if err != nil {
		t.Fatal(err)
	}
	return declare.New(fields).Fields()
}

// run returns the rows of the lines, as JSON.
func run(t *testing.T, options Options, lines ...string) (rows []string, result Result) {
	t.Helper()
	options.Tick = scalar.Millisecond
	batch, data := column.NewBatch(options.Fields), jsontext.Line(nil, []byte(strings.Join(lines, "\n")))
	if err := New(options).Shred(new(jsontext.Index).Text(data), len(data), NoLimit, batch, &result); err != nil {
		t.Fatal(err)
	}
	root := column.Vector{Layout: column.Group, Children: batch.Columns}
	for row := range batch.Rows {
		root.Mark(row)
		rows = append(rows, string(scalar.AppendJSON(nil, schema.StructOf(options.Fields...), &root, row)))
	}
	return rows, result
}

func TestConversions(t *testing.T) {
	// Each value is followed by what it becomes, or by "!" and why it is refused.
	for typ, pairs := range map[string][]string{
		"boolean":  {`true`, `true`, `"FALSE"`, `false`, `""`, `null`, `1`, "!neither true nor false", `"yes"`, "!neither", `falsy`, "!malformed"},
		"tinyint":  {`127`, `127`, `-128`, `-128`, `128`, "!out of range", `-129`, "!out of range"},
		"smallint": {`-32768`, `-32768`, `32768`, "!out of range"},
		"int":      {`"42"`, `42`, `3.0`, `3`, `1.2e3`, `1200`, `"007"`, `7`, `-0`, `0`, `2147483648`, "!out of range", `3.5`, "!has a fraction", `true`, "!not a number"},
		"bigint": {
			`-9223372036854775808`, `-9223372036854775808`, `"9223372036854775807"`, `9223372036854775807`, `9223372036854775808`, "!out of range",
			`18446744073709551617`, "!out of range", `1e999999999999`, "!out of range", `0e999999999999`, `0`, `"1,000"`, "!not a number",
			`" 1"`, "!not a number", `"0x10"`, "!not a number", `[1]`, "!not a number", `""`, `null`, `01`, "!malformed",
		},
		"float": {`0.1`, `0.1`, `16777216`, `16777216.0`, `16777217`, "!lose digits", `1e39`, "!out of range", `1e-50`, "!out of range"},
		"double": {
			`"1.5"`, `1.5`, `-0.0`, `-0.0`, `5e-324`, `5E-324`, `"NaN"`, `"NaN"`, `"-Infinity"`, `"-Infinity"`, `"+inf"`, `"Infinity"`,
			`9007199254740993`, "!lose digits", `1e400`, "!out of range", `"0x1p2"`, "!not a number", `NaN`, `"NaN"`, `-Infinity`, `"-Infinity"`, `-NaN`, "!malformed",
		},
		"decimal(5,2)":  {`999.99`, `999.99`, `"-1.5"`, `-1.50`, `1.230`, `1.23`, `12e-2`, `0.12`, `1000`, "!out of range", `1.234`, "!lose digits", `"NaN"`, "!not a number"},
		"decimal(2,2)":  {`0.99`, `0.99`, `1`, "!out of range"},
		"decimal(38,0)": {"-" + strings.Repeat("9", 38), "-" + strings.Repeat("9", 38), `1e38`, "!out of range"},
		"string": {
			`""`, `""`, `1.50`, `"1.50"`, `1E3`, `"1E3"`, `true`, `"true"`, `{"a": [1, "\u0041"]}`, `"{\"a\": [1, \"\\u0041\"]}"`,
			"{\"a b\":\r  1}", `"{\"a b\":1}"`, `"\ud83d\ude00\ud800"`, "\"😀\ufffd\"", "\"\xe9\"", "!invalid UTF-8",
		},
		"char(3)":    {`"é語 "`, `"é語"`, `""`, `""`, `"abcd"`, "!has 4 characters"},
		"varchar(2)": {`"😀 "`, `"😀 "`, `12`, `"12"`, `123`, "!has 3 characters"},
		"binary":     {`"AAH/"`, `"AAH/"`, `"AAH_"`, `"AAH/"`, `"AA"`, `"AA=="`, `""`, `null`, `"A"`, "!not base64", `"a b"`, "!not base64", `1234`, "!not base64"},
		"date": {
			`"1969-12-31"`, `"1969-12-31"`, `"2024-01-02T00:00:00Z"`, `"2024-01-02"`, `"2024-01-02 03:04:05"`, "!time of day",
			`"2023-02-29"`, "!not a known form", `"01/02/2024"`, "!not a known form", `19000`, "!not a known form",
		},
		"timestamp": {
			`"2024-01-02 03:04:05"`, `"2024-01-02 03:04:05"`, `"2024-01-02 03.04.05.6"`, `"2024-01-02 03:04:05.6"`, `"2024-01-02"`, `"2024-01-02 00:00:00"`,
			`"2024-01-02T03:04:05-08:00"`, `"2024-01-02 11:04:05"`, `"1969-12-31T23:59:59.9999Z"`, `"1969-12-31 23:59:59.999"`,
			`"2024-01-02 24:00:00"`, "!not a known form", `"9999-12-31T23:00:00-05:00"`, "!not a known form", `1700000000`, "!not a known form",
		},
		"array<array<int>>":       {`[[1,null],[],null,""]`, `[[1,null],[],null,null]`, `""`, `null`, `[[1],[2,"x"]]`, "!not a number", `[1]`, "!not an array"},
		"struct<a:int,b_c:int>":   {`{"B-c":2}`, `{"a":null,"b_c":2}`, `{"a":"x","a":1}`, `{"a":1,"b_c":null}`, `{"a":1,"a":"x"}`, "!not a number", `[ ]`, `{"a":null,"b_c":null}`, `[1]`, "!not an object", `{"z":1}`, "!has no column"},
		"map<string,array<date>>": {`{"K-1":[],"":null}`, `{"K-1":[],"":null}`, `{"a":1,"b":null,"\u0061":[]}`, `{"b":null,"a":[]}`, `{}`, `{}`, `[]`, `{}`},
		"map<int,string>":         {`{"1":2}`, `{"1":"2"}`, `{"1":1,"01":2}`, "!equal as int", `{"":1}`, "!is no key", `{"x":1}`, "!not a number"},
	} {
		for i := 0; i < len(pairs); i += 2 {
			// The record after it shows whether a bad one left a trace.
			rows, result := run(t, Options{Fields: parse(t, "v "+typ)}, `{"v":`+pairs[i]+`}`, `{"v":`+pairs[0]+`}`)
			got := strings.Join(rows, "")
			want := `{"v":` + pairs[1] + `}`
			if reason, refused := strings.CutPrefix(pairs[i+1], "!"); !refused {
				want = `{"v":` + pairs[i+1] + `}` + want
			} else if len(result.Rejects) != 1 || !strings.Contains(result.Rejects[0].Reason, reason) || result.Rejects[0].Remedy == "" {
				t.Errorf("%s as %s: rejects are %+v, want %q", pairs[i], typ, result.Rejects, reason)
			}
			if got != want {
				t.Errorf("%s as %s: got %s, want %s", pairs[i], typ, got, want)
			}
		}
	}
}

func TestKeysThatMeet(t *testing.T) {
	for _, c := range []struct{ record, row, dropped string }{
		{`{"Id":1}`, `{"id":1}`, ""},
		{`{"ID":1,"id":2}`, `{"id":2}`, "ID"},
		{`{"id":1,"ID":2}`, `{"id":1}`, "ID"},
		{`{"Id":1,"ID":2,"Id":3}`, `{"id":3}`, "ID"},
		{`{"id":1,"id":null}`, `{"id":null}`, ""},
	} {
		rows, result := run(t, Options{Fields: parse(t, "id int"), Extra: DropExtra}, c.record, `{"unseen":1,"id":"x"}`)
		dropped := ""
		for _, note := range result.Notes {
			dropped += note.Path
		}
		if len(rows) != 1 || rows[0] != c.row || dropped != c.dropped {
			t.Errorf("%s: got %v without %q, want %s without %q", c.record, rows, dropped, c.row, c.dropped)
		}
	}
}

func TestGoodRecordsAllocateNothing(t *testing.T) {
	fields := parse(t, "i bigint, d double, s string, t timestamp, l array<struct<b:boolean>>, m map<string,decimal(9,2)>")
	shredder, batch := New(Options{Fields: fields, Tick: 1}), column.NewBatch(fields)
	allocations := func(records int) float64 {
		const record = `{"i":"1","d":1e3,"s":"é\n","t":"2024-01-02T03:04:05Z","l":[{"b":true}],"m":{"k":1.5}}` + "\n"
		data := jsontext.Line(nil, []byte(strings.Repeat(record, records)))
		text := new(jsontext.Index).Text(data)
		return testing.AllocsPerRun(3, func() {
			if err := shredder.Shred(text, len(data), NoLimit, batch, new(Result)); err != nil || batch.Rows != records {
				t.Fatalf("%d rows, %v", batch.Rows, err)
			}
		})
	}
	if many, one := allocations(500), allocations(1); many > one {
		t.Errorf("500 records make %v allocations, and one makes %v", many, one)
	}
}
