package loader_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/columns/limit"
	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/schema"
)

func TestInferenceTable(t *testing.T) {
	const digits38 = "99999999999999999999999999999999999999"
	for _, c := range []struct{ values, typ, stored, warning string }{
		{`1|-9223372036854775808|null`, "bigint", `1|-9223372036854775808|`, ""},
		{`1|9223372036854775808|-` + digits38, "decimal(38,0)", `1|9223372036854775808|-` + digits38, "holds integers past 64 bits"},
		{`1|9` + digits38, "string", `"1"|"9` + digits38 + `"`, "holds a number that no numeric type can"},
		{`1.5|1e400`, "string", `"1.5"|"1e400"`, "holds a number that no numeric type can"},
		{`1|2.5|1e2|9007199254740992`, "double", `1|2.5|100|9.007199254740992e+15`, ""},
		{`3.0`, "double", `3`, ""},
		// A decimal is shown without its point.
		{`9007199254740993|2.50`, "decimal(38,2)", `900719925474099300|250`, "holds numbers that a double would change"},
		{`12345678901234567.89|-2.5|1e-3`, "decimal(38,3)", `12345678901234567890|-2500|1`, "holds numbers that a double would change"},
		{`9007199254740993.0`, "decimal(38,1)", `90071992547409930`, "holds numbers that a double would change"},
		{`9.007199254740993e15`, "decimal(38,0)", `9007199254740993`, "holds numbers that a double would change"},
		{`0.12345678901234567891|1e17`, "decimal(38,20)", `12345678901234567891|1` + strings.Repeat("0", 37), "holds numbers that a double would change"},
		{`0.12345678901234567891|1e18`, "string", `"0.12345678901234567891"|"1e18"`, "holds numbers that a double would change and that need more"},
		{`0.1000000000000000055511|0.30000000000000004|2.50000000000000000000|6.02214076e23`, "double", `0.1|0.30000000000000004|2.5|6.02214076e+23`, ""},
		{`true|false`, "boolean", `true|false`, ""},
		{`"2024-02-29"|"1969-12-31"`, "date", `2024-02-29|1969-12-31`, ""},
		{`"2024-01-02T03:04:05.678+01:00"|"2024-01-02 03:04:05.120000"`, "timestamp", `2024-01-02T02:04:05.678Z|2024-01-02T03:04:05.12Z`, ""},
		{`"2024-01-02T03:04:05.678901Z"`, "string", `"2024-01-02T03:04:05.678901Z"`, "holds times finer than the table's milliseconds"},
		{`"2024/11/03"|"November 4, 2024"`, "date", `2024-11-03|2024-11-04`, ""},
		{`"2024-11-03 19:41:30.5 UTC"|"03\/Nov\/2024:19:41:30 +0100"`, "timestamp", `2024-11-03T19:41:30.5Z|2024-11-03T18:41:30Z`, ""},
		{`"0000-00-00"|"x"`, "string", `"0000-00-00"|"x"`, ""},
		{`1|NaN|Infinity|-Infinity`, "double", `1|NaN|+Inf|-Inf`, ""},
		{`9007199254740993|NaN`, "string", `"9007199254740993"|"NaN"`, "holds NaN or Infinity beside numbers"},
		{`"x"|-Infinity|[NaN]`, "string", `"x"|"-Infinity"|"[NaN]"`, "holds numbers, text and arrays"},
		{`[]|{"k":1}|[ ]`, "struct<k:bigint>", `{}|{k:1}|{}`, ""},
		{`[]|{}`, "map<string,string>", `[]|[]`, "holds only {}"},
		{`"2024-01-02"|"2024-01-02 03:04:05"`, "timestamp", `2024-01-02T00:00:00Z|2024-01-02T03:04:05Z`, ""},
		{`"2024-01-02"|"2023-02-29"`, "string", `"2024-01-02"|"2023-02-29"`, ""},
		{`"007"|"1.5"|""`, "string", `"007"|"1.5"|""`, ""},
		{`""`, "string", `""`, ""},
		{`""|1`, "bigint", `|1`, `is stored as bigint, and its "" values become null`},
		{`""|true`, "boolean", `|true`, `is stored as boolean, and its ""`},
		{`"2024-01-02"|""`, "date", `2024-01-02|`, `is stored as date, and its ""`},
		{`1.50|"x"|""|true`, "string", `"1.50"|"x"|""|"true"`, "holds booleans, numbers and text"},
		{`{"a": 1}|[1, 2]`, "string", `"{\"a\": 1}"|"[1, 2]"`, "holds arrays and objects"},
		{`{"a":1}|""`, "string", `"{\"a\":1}"|""`, "holds text and objects"},
		{`null`, "string", ``, "holds only null"},
		{`[]|[null]`, "array<string>", `[]|[null]`, "holds only arrays without values"},
		{`{}`, "map<string,string>", `[]`, "holds only {}"},
		{`[]|[[1],[],null,[2.5]]`, "array<array<double>>", `[]|[[1],[],null,[2.5]]`, ""},
		{`{}|{"b":1}|{"a":[{"C-d":true}]}`, "struct<b:bigint,a:array<struct<c_d:boolean>>>", `{}|{b:1}|{a:[{c_d:true}]}`, ""},
	} {
		t.Run(c.values, func(t *testing.T) {
			t.Parallel()
			values, stored := strings.Split(c.values, "|"), strings.Split(c.stored, "|")
			config := inNewFolder(t, loader.Config{})
			result := mustLoad(t, config, generated(len(values), func(i int) string { return `{"v":` + values[i] + `}` })...)
			if got := typesOf(result); got != "v "+c.typ {
				t.Errorf("got %s, want %s", got, c.typ)
			}
			rows := strings.Join(generated(len(stored), func(i int) string { return "{v:" + stored[i] + "}" }), " ")
			wantRows(t, config.Location, strings.ReplaceAll(rows, "{v:}", "{}"))
			if c.warning == "" {
				wantWarnings(t, result.Warnings)
			} else if wantWarnings(t, result.Warnings, "v: "+c.warning); !strings.Contains(fmt.Sprint(result.Warnings), "--column 'v ") {
				t.Errorf("%q does not say how to change the type", result.Warnings)
			}
		})
	}
}

func TestNames(t *testing.T) {
	long := strings.Repeat("k", 255)
	for _, c := range []struct{ records, rows string }{
		{`{"User Name":1,"2nd":2,"É.語":3,"":4}`, `{user_name:1,2nd:2,é_語:3,_:4}`},
		{`{"Id":1}|{"ID":2}|{"\u0069d":3}`, `{id:1} {id:2} {id:3}`},
		{`{"Id":1}|{"ID":2,"Id":3}|{"id":4}`, `{id:1} {id:3,id_2:2} {id:4}`},
		{`{"a-b":1}|{"a_b":2}|{"a b":3}`, `{a_b:1} {a_b_2:2} {a_b_3:3}`},
		{`{"a":1,"A":2,"a_2":3}`, `{a:1,a_2:2,a_2_2:3}`},
		{`{"a_2":3,"a":1,"A":2}`, `{a_2:3,a:1,a_3:2}`},
		{`{"s":[{"k":1,"K":"x"}]}`, `{s:[{k:1,k_2:"x"}]}`},
		{`{"a":{"x":1},"a":"y","a":2}|{"a":3,"a":null}`, `{a:2} {}`},
		{`{"` + long + `1":1,"` + long + `2":2}`, `{` + long + `:1,` + long[:249] + `_2:2}`},
	} {
		config := inNewFolder(t, loader.Config{})
		mustLoad(t, config, strings.Split(c.records, "|")...)
		wantRows(t, config.Location, c.rows)
	}
}

func TestAWarningsAdviceCanBeFollowed(t *testing.T) {
	const record = `{"n":null,"s":{"a b c":1,"a'b$c":null},"l":[[1,"x"]],"L":{"x":null}}`
	var columns []string
	for _, warning := range mustLoad(t, inNewFolder(t, loader.Config{}), record).Warnings {
		if _, advice, ok := strings.Cut(warning, "change that with --column "); ok {
			if strings.Count(advice, "'") != 2 {
				t.Errorf("a shell would take %s apart", advice)
			}
			columns = append(columns, strings.Replace(strings.Trim(advice, "'"), "TYPE", "varchar(9)", 1))
		}
	}
	got := typesOf(mustLoad(t, inNewFolder(t, loader.Config{Columns: columns}), strings.Replace(record, `,"L":{"x":null}`, "", 1)))
	if want := "n varchar(9), s struct<a_b_c:bigint,a_b_c_2:varchar(9)>, l array<array<varchar(9)>>"; got != want {
		t.Errorf("%q gives %s, want %s", columns, got, want)
	}
}

func members(count int, member func(i int) string) string {
	return "{" + strings.Join(generated(count, member), ",") + "}"
}

func TestKeysThatAreDataMakeAMap(t *testing.T) {
	keyed := func(keys, perObject, objects int) []string {
		return generated(objects, func(i int) string {
			return `{"m":` + members(perObject, func(j int) string { return fmt.Sprintf(`"K-%d":%d`, (i*perObject+j)%keys, j) }) + "}"
		})
	}
	for _, c := range []struct {
		keys, perObject, objects int
		want                     schema.Kind
	}{
		{100, 1, 200, schema.Struct}, {101, 1, 200, schema.Map}, {110, 11, 50, schema.Struct}, {111, 11, 50, schema.Map},
		{1000, 1000, 2, schema.Struct}, {1001, 1001, 2, schema.Map}, {60_000, 2, 30_000, schema.Map},
	} {
		found, err := loader.Infer(t.Context(), loader.Config{}, loader.InferOptions{}, piped(keyed(c.keys, c.perObject, c.objects)...))
		if err != nil || found.Fields[0].Type.Kind != c.want {
			t.Errorf("%+v: got %.80s (%v)", c, schema.Format(found.Fields), err)
		}
	}
	config := inNewFolder(t, loader.Config{})
	wantWarnings(t, mustLoad(t, config, keyed(101, 1, 101)...).Warnings, "m: has keys that look like data")
	wantRows(t, config.Location, strings.Join(generated(101, func(i int) string { return fmt.Sprintf(`{m:["K-%d"=0]}`, i) }), " "))

	top, err := loader.Infer(t.Context(), loader.Config{}, loader.InferOptions{}, piped(generated(1100, func(i int) string { return fmt.Sprintf(`{"k%d":1}`, i) })...))
	if err != nil || len(top.Fields) != 1100 {
		t.Errorf("the top level has %d columns (%v)", len(top.Fields), err)
	}
}

func TestAHugeMapDoesNotHurryTheVerdictOnOtherObjects(t *testing.T) {
	numbers := func(count int) string { return members(count, func(i int) string { return fmt.Sprintf(`"k%d":1`, i) }) }
	sparse := generated(900, func(i int) string { return fmt.Sprintf(`{"huge":{"id%d":%s},"s":{"k%d":1}}`, i, numbers(60), i%120) })
	found, err := loader.Infer(t.Context(), loader.Config{}, loader.InferOptions{}, piped(append(sparse, slices.Repeat([]string{`{"s":` + numbers(120) + "}"}, 200)...)...))
	if err != nil || found.Fields[0].Type.Kind != schema.Map || found.Fields[1].Type.Kind != schema.Struct {
		t.Errorf("got %.600s (%v)", schema.Format(found.Fields), err)
	}
}

func TestAMapOfWideObjectsIsDecidedBeforeTheColumnLimit(t *testing.T) {
	wide := members(600, func(i int) string { return fmt.Sprintf(`"k%d":1`, i) })
	entry := func(i int) string { return fmt.Sprintf(`"id%d":%s`, i, wide) }
	oneEach := func(count int) []string {
		return generated(count, func(i int) string { return `{"m":{` + entry(i) + "}}" })
	}
	for _, records := range [][]string{oneEach(101), {`{"m":` + members(1001, entry) + "}"}} {
		for _, chunk := range []int{50_000, 4 << 20} {
			result, err := loader.LoadInChunks(t.Context(), inNewFolder(t, loader.Config{DryRun: true}), chunk, 1<<20, piped(records...))
			if got := typesOf(result); err != nil || !strings.HasPrefix(got, "m map<string,struct<k0:bigint,k1:bigint,") {
				t.Errorf("%d records in chunks of %d: got %.80s (%v)", len(records), chunk, got, err)
			}
		}
	}
	_, err := loader.Infer(t.Context(), loader.Config{}, loader.InferOptions{}, piped(oneEach(100)...))
	mustFail(t, err, loader.ErrLimit, "--column 'm string'")
}

func TestATypeTooLongForGlueLosesItsLargestPart(t *testing.T) {
	wide := func(keys int) string {
		return members(keys, func(i int) string { return fmt.Sprintf(`"%s%d":1`, strings.Repeat("k", 200), i) })
	}
	result := mustLoad(t, inNewFolder(t, loader.Config{}), `{"s":{"small":`+wide(200)+`,"large":`+wide(500)+`,"n":1}}`)
	if got := typesOf(result); !strings.HasPrefix(got, "s struct<small:struct<") || !strings.HasSuffix(got, ">,large:string,n:bigint>") {
		t.Errorf("got %.40s...%s", got, got[max(0, len(got)-40):])
	}
	wantWarnings(t, result.Warnings, "s.large: would make a type longer than Glue's")
}

func TestNullColumnsOmitLeavesThemToALaterLoad(t *testing.T) {
	config := inNewFolder(t, loader.Config{NullColumns: loader.OmitNulls, IfExists: loader.Append})
	first := mustLoad(t, config, `{"n":null,"A":null,"a":1,"l":[],"s":{"x":{},"y":2}}`)
	if got, want := typesOf(first), "a string, a_2 bigint, s struct<y:bigint>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := typesOf(mustLoad(t, config, `{"n":1.5,"l":[true],"s":{"x":null}}`)), typesOf(first)+", n double, l array<boolean>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestInferRows(t *testing.T) {
	records := []string{`{"a":`, `{"a":1}`, `{"a":2}`, `{"a":2.5}`, `{"a":3,"b":1}`, `{"A":"4"}`}
	config := inNewFolder(t, loader.Config{InferRows: 2, OnError: loader.Discard})
	if result := mustLoad(t, config, records...); typesOf(result) != "a bigint" || result.Rejected != 3 {
		t.Errorf("got %+v", result)
	}
	wantRows(t, config.Location, "{a:1} {a:2} {a:4}")

	config = inNewFolder(t, loader.Config{InferRows: 2, OnError: loader.Discard, ExtraFields: loader.DropExtra})
	wantWarnings(t, mustLoad(t, config, records...).Warnings, "b: is not in the schema and was dropped", `a: also takes the key "A"`,
		"a: is not text, but got text in 1 value", "--on-error: 2 bad records")
	wantRows(t, config.Location, "{a:1} {a:2} {a:3} {a:4}")
}

func TestARejectedRecordHasNoSay(t *testing.T) {
	tooWide := members(limit.Leaves+1, func(i int) string { return fmt.Sprintf(`"k%d":1`, i) })
	for _, columns := range [][]string{nil, {"id int"}} {
		config := inNewFolder(t, loader.Config{Columns: columns, OnError: loader.Discard})
		records := []string{`{"id":1,"v":1}`, `{"v":"x","late":1`, tooWide[:len(tooWide)-1], `{"id":2,"v":2}`}
		if columns != nil {
			records = append(records, `{"v":1.5,"other":1,"id":"x"}`)
		}
		mustLoad(t, config, records...)
		wantRows(t, config.Location, "{id:1,v:1} {id:2,v:2}")
	}
}

func TestInferReport(t *testing.T) {
	found, err := loader.Infer(t.Context(), loader.Config{}, loader.InferOptions{Report: true}, piped(`{"a":1,"s":{"l":[1,2.5]}}`, `{"a":"x","s":{}}`, `{"a":null}`))
	want := []loader.PathReport{
		{Path: "a", Type: "string", Present: 3, Of: 3, Kinds: []string{"integer", "string"}},
		{Path: "s", Type: "struct", Present: 2, Of: 3, Kinds: []string{"object"}},
		{Path: "s.l", Type: "array", Present: 1, Of: 2, Kinds: []string{"array"}},
		{Path: "s.l[]", Type: "double", Present: 2, Of: 2, Kinds: []string{"integer", "fraction"}},
	}
	if err != nil || found.Rows != 3 || !reflect.DeepEqual(found.Paths, want) {
		t.Errorf("got %+v (%v), want %+v", found, err, want)
	}
}

func TestALoneWrapperGetsAHint(t *testing.T) {
	const page = `{"next":null,"Data":{"items":[{"a":1},{"a":2}]}}`
	result := mustLoad(t, inNewFolder(t, loader.Config{}), page)
	if !slices.ContainsFunc(result.Warnings, func(w string) bool { return strings.HasSuffix(w, `--records "Data.items"`) }) {
		t.Errorf("got %q", result.Warnings)
	}
	config := inNewFolder(t, loader.Config{Records: "Data.items"})
	mustLoad(t, config, page)
	wantRows(t, config.Location, "{a:1} {a:2}")
}

func TestTextThatLooksLikeATimeIsWarnedOf(t *testing.T) {
	const zone, odd = "at: looks like times, but a zone's name", "at: looks like dates or times in a form"
	for values, warning := range map[string]string{
		"2024-11-03 19:41:30 EST": zone, "Sun Nov 03 19:41:30 PST 2024": zone, "Sun, 03 Nov 2024 19:41:30 CEST": zone, "03/11/2024 7:41 PM ET": zone,
		"2024-11-03T19:41:30Z|2024-11-03 19:41 Europe/Paris": zone, "03-NOV-24": odd, "2024-11-03 19.41.30": odd, "03/11/2024 19:41 +0100": odd,
		"2024-11-03 19:41:30 -0500 EST": odd, "2024-11-03T19:41:30+01:00[Europe/Paris]": odd, "Sun Nov 03 2024 19:41:30 GMT-0500 (Eastern Standard Time)": odd,
		"13/01/2024|01/13/2024":    "at: looks like dates, but some",
		"2024-11-03 19:41:30 INFO": "", "2024-11-03 19:41:30 GET /": "", "2024-11-03 19:41:30 EST|soon": "", "1.2.30": "",
	} {
		var records []string
		for value := range strings.SplitSeq(values, "|") {
			records = append(records, `{"at":"`+value+`"}`)
		}
		result := mustLoad(t, inNewFolder(t, loader.Config{}), records...)
		if got := strings.Join(result.Warnings, "\n"); typesOf(result) != "at string" || !strings.HasPrefix(got, warning) || warning == "" && got != "" {
			t.Errorf("%s gives %s, and the warnings %q", values, typesOf(result), got)
		}
	}
	advised := inNewFolder(t, loader.Config{JQ: `(.a | strings) |= sub("EST"; "-0500")`, TimeFormats: []string{"dd-MMM-yy HH.mm.ss Z"}, DryRun: true})
	result := mustLoad(t, advised, `{"a":"2024-11-03 19:41:30 EST","b":"03-NOV-24 19.41.30 +0100"}`, `{"a":null}`)
	if got := asJSON(result.Preview.Rows[0]); got != `["2024-11-04 00:41:30","2024-11-03 18:41:30"]` {
		t.Errorf("the advice gives %s", got)
	}
}
