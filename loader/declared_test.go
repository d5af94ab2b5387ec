package loader_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/writers"
)

func TestDeclarations(t *testing.T) {
	type config = loader.Config
	for name, c := range map[string]struct {
		config               config
		records, types, rows string
		warnings             []string
	}{
		"a schema drops the rest": {
			config{Schema: declare(t, "b int, s struct<x:date>, absent string")}, `{"a":1,"b":"2","s":{"x":"2024-01-02","Y":1}}`,
			"b int, s struct<x:date>, absent string", `{b:2,s:{x:2024-01-02}}`, []string{"a: is not in the schema", "s.Y: is not in the schema"},
		},
		"a schema grows": {
			config{Schema: declare(t, `[{"Name":"s","Type":"struct<x:int>"}]`), ExtraFields: "ADD"}, `{"a":1,"s":{"y":true,"x":1}}`,
			"s struct<x:int,y:boolean>, a bigint", `{s:{x:1,y:true},a:1}`, nil,
		},
		"a schema rejects the rest": {
			config{Schema: declare(t, "a int"), ExtraFields: loader.RejectExtra, OnError: loader.Discard}, `{"a":1}|{"a":2,"b":null}`,
			"a int", `{a:1}`, []string{"--on-error: 1 bad record discarded; the first is in, line 2: b: null has no column"},
		},
		"columns at every kind of path": {
			config{Columns: []string{"Ship.`Zip Code` string", "l[].n tinyint", "m{}: double"}}, `{"a":1,"m":{"K":1},"l":[{"x":1,"n":2}],"ship":{"zip code":501}}`,
			"a bigint, m map<string,double>, l array<struct<x:bigint,n:tinyint>>, ship struct<zip_code:string>",
			`{a:1,m:["K"=1],l:[{x:1,n:2}],ship:{zip_code:"501"}}`, nil,
		},
		"a column changes only the type in a schema": {
			config{Schema: declare(t, "n int KEYS ('#')"), Columns: []string{"n string"}}, `{"#":1.5}`, "n string", `{n:"1.5"}`, nil,
		},
		"a column renames a key": {
			config{Columns: []string{"upper string KEYS ('A')"}}, `{"a":1,"A":2}`, "a bigint, upper string", `{a:1,upper:"2"}`, nil,
		},
		"a column that no record has": {
			config{Columns: []string{"user.id int"}}, `{"user.id":1}`, "user_id bigint, user struct<id:int>", `{user_id:1}`, []string{"user: is declared, but"},
		},
		"time formats": {
			config{Columns: []string{"at timestamp", "on date"}, TimeFormats: []string{"epoch-millis", "dd/MM/yyyy"}}, `{"at":1700000000123,"on":"02/01/2024","n":1700000000123}`,
			"at timestamp, on date, n bigint", `{at:2023-11-14T22:13:20.123Z,on:2024-01-02,n:1700000000123}`, nil,
		},
		"cut digits are counted": {
			config{Columns: []string{"at timestamp"}}, `{"at":"2024-01-02 03:04:05.6789"}|{"at":"2024-01-02 03:04:05.0000001"}|{"at":"2024-01-02 03:04:05.1000"}`,
			"at timestamp", `{at:2024-01-02T03:04:05.678Z} {at:2024-01-02T03:04:05Z} {at:2024-01-02T03:04:05.1Z}`,
			[]string{"at: digits finer than the table holds were cut from 2 timestamps"},
		},
		"partitions from paths and times": {
			config{PartitionBy: []string{"s.c,dt=day(at)"}}, `{"s":{"c":"a/b"},"at":"2024-01-02T23:00:00-02:00"}|{"dt":1}`,
			"s struct<c:string>, at timestamp, dt_2 bigint | s_c string, dt string",
			`s_c=__HIVE_DEFAULT_PARTITION__/dt=__HIVE_DEFAULT_PARTITION__/{dt_2:1} s_c=a%2Fb/dt=2024-01-03/{s:{c:"a/b"},at:2024-01-03T01:00:00Z}`,
			[]string{`dt_2: holds the key "dt"`},
		},
		"text that Hive takes for null": {
			config{PartitionBy: []string{"p"}, OnError: loader.Discard}, `{"a":1,"p":"x"}|{"a":2,"p":"__HIVE_DEFAULT_PARTITION__"}|{"a":3,"p":"\\N"}`, "a bigint | p string",
			`p=x/{a:1}`, []string{`--on-error: 2 bad records discarded; the first is in, line 2: p: "__HIVE_DEFAULT_PARTITION__" would read as null`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			config := inNewFolder(t, c.config)
			result := mustLoad(t, config, strings.Split(c.records, "|")...)
			if got := typesOf(result); got != c.types {
				t.Errorf("got %s, want %s", got, c.types)
			}
			wantRows(t, config.Location, c.rows)
			wantWarnings(t, result.Warnings, c.warnings...)
		})
	}
}

func TestTooManyDroppedFieldsToName(t *testing.T) {
	records := generated(1200, func(i int) string { return fmt.Sprintf(`{"at":"2024-01-02 03:04:05.6789","k%d":1}`, i) })
	warnings := mustLoad(t, inNewFolder(t, loader.Config{Schema: declare(t, "at timestamp")}), records...).Warnings
	if last := warnings[len(warnings)-1]; len(warnings) != 1002 || !strings.Contains(last, "only the first 1000 dropped fields") {
		t.Errorf("%d warnings end in %q", len(warnings), last)
	}
}

func TestWrongSettingsWriteNothing(t *testing.T) {
	type config = loader.Config
	for words, wrong := range map[string]config{
		`--if-exists "replace" is not one of`:   {IfExists: "replace"},
		"--compression zlib is not for parquet": {Compression: writers.Zlib},
		"--on-error route needs --rejects":      {OnError: loader.Route},
		"--rejects needs --on-error route":      {Rejects: "rejects"},
		"--max-errors needs":                    {MaxErrors: 1},
		"cannot be negative":                    {InferRows: -1},
		"--memory-limit must be":                {MemoryLimit: 1},
		"--multipart-size must be":              {MultipartSize: 1},
		"--max-file-size must be":               {MaxFileSize: 1},
		"upsert needs an Iceberg table":         {IfExists: loader.Upsert, Key: []string{"a"}},
		"--time-format":                         {TimeFormats: []string{"fortnights"}},
		"give a path and a type":                {Columns: []string{"a"}},
		`unknown type "text"`:                   {Columns: []string{"a text"}},
		"a is declared as int, not as struct":   {Columns: []string{"a int", "a.b int"}},
		"depth limit of 100":                    {Columns: []string{"a" + strings.Repeat("[]", 100) + " int"}},
		"needs --table-format iceberg; a Hive":  {PartitionBy: []string{"bucket(4, a)"}},
		"no record has the field typo":          {PartitionBy: []string{"typo"}},
		"write '`b.c`'":                         {PartitionBy: []string{"b.c"}},
		"the schema has no such field":          {PartitionBy: []string{"s"}, Schema: declare(t, "a int")},
		"a single value is needed":              {PartitionBy: []string{"s"}},
		"the name a is also a column's":         {PartitionBy: []string{"a=s.x"}, Columns: []string{"a int"}},
		"--partition-by":                        {PartitionBy: []string{"a"}, Schema: declare(t, "a int")},
	} {
		wrong = inNewFolder(t, wrong)
		result, err := loader.Load(t.Context(), wrong, piped(`{"a":1,"b.c":1,"s":{"x":1}}`))
		mustFail(t, err, loader.ErrConfig, words)
		if files := parquetFiles(t, wrong.Location); len(files) > 0 || result.Status != loader.StatusFailed {
			t.Errorf("%s: %s, with %v", words, result.Status, files)
		}
	}
}

func TestAppendKeepsTheTablesDefinition(t *testing.T) {
	config := inNewFolder(t, loader.Config{PartitionBy: []string{"dt=month(at)"}, Compression: writers.Snappy})
	mustLoad(t, config, `{"at":"2024-01-02","a-b":1,"a_b":"x","s":{"x":1}}`)
	config.IfExists, config.PartitionBy, config.Compression, config.OnError = loader.Append, nil, "", loader.Discard
	config.MaxRewrite = -1 // No type may widen.
	result := mustLoad(t, config, `{"new":true,"a b":3,"a_b":4,"A-B":"5","s":{"w":0,"x":2.0},"at":"2024-02-03"}`, `{"a-b":1.5,"never":1}`)
	want := "at date, a_b bigint, a_b_2 string, s struct<x:bigint,w:bigint>, new boolean, a_b_3 bigint | dt string"
	if typesOf(result) != want || result.Rejected != 1 || result.Compression != "snappy" {
		t.Errorf("got %+v, want %s", result, want)
	}
	const rows = `dt=2024-01/{at:2024-01-02,a_b:1,a_b_2:"x",s:{x:1}} dt=2024-02/{at:2024-02-03,a_b:5,a_b_2:"4",s:{x:2,w:0},new:true,a_b_3:3}`
	wantRows(t, config.Location, rows)

	for words, c := range map[string]loader.Config{
		"--format orc contradicts the table":              {Format: writers.ORC},
		"--partition-by dt=day(at) contradicts the table": {PartitionBy: []string{"dt=day(at)"}},
		"s.x is bigint in the table, but declared as int": {Columns: []string{"s.x int"}},
		"new is boolean in the table":                     {Schema: declare(t, "new array<int>")},
	} {
		c.Database, c.Table, c.Location, c.IfExists = config.Database, config.Table, config.Location, loader.Append
		_, err := loader.Load(t.Context(), c, piped(`{"new":false}`))
		mustFail(t, err, loader.ErrConfig, words)
	}
	wantRows(t, config.Location, rows)
}

func TestInputsWithoutRows(t *testing.T) {
	for _, c := range []struct {
		config       loader.Config
		table        bool
		input, words string
	}{
		{loader.Config{}, false, "", "no field to infer a schema from"},
		{loader.Config{}, false, "{}", "no field to infer a schema from"},
		{loader.Config{OnError: loader.Discard}, false, "{\"a\"}\n5", "every record is bad"},
		{loader.Config{Schema: declare(t, "a int")}, false, "", ""},
		{loader.Config{IfExists: loader.Append}, true, "", ""},
		{loader.Config{IfExists: loader.Overwrite}, true, "\n", "--allow-empty"},
		{loader.Config{IfExists: loader.Overwrite, AllowEmpty: true}, true, "", ""},
	} {
		config := inNewFolder(t, c.config)
		if c.table {
			mustLoad(t, config, `{"a":1}`)
		}
		before := storedRows(t, config.Location)
		result, err := loader.Load(t.Context(), config, piped(c.input))
		if c.words != "" {
			mustFail(t, err, nil, c.words)
		} else if err != nil || result.Rows != 0 || len(result.Columns) != 1 {
			t.Errorf("%+v: %+v", c.config, result)
		}
		if config.AllowEmpty {
			before = nil
		}
		if after := storedRows(t, config.Location); !slices.Equal(after, before) {
			t.Errorf("%s: %v became %v", cmp.Or(c.words, string(config.IfExists)), before, after)
		}
	}
}
