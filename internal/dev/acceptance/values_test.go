package acceptance

import "testing"

func TestValuesAsProducersWriteThem(t *testing.T) {
	runScenarios(t, map[string]scenario{
		"python-nan": {
			steps: []step{{input: lines(`{"x":NaN,"n":1}`, `{"x":-Infinity,"n":2}`, `{"x":1.5,"n":3}`), flags: "--partition-by p=x"}},
			types: []string{"x double"}, count: 3, rows: `[{"x":1.5,"n":3}]`, files: []string{"p=NaN/t.parquet", "p=-Infinity/t.parquet", "p=1.5/t.parquet"},
		},
		"nan-in-a-dropped-field": {
			steps: []step{{input: `{"a":1,"b":{"c":[NaN,Infinity]}}`, schema: "a int"}},
			rows:  `[{"a":1}]`,
		},
		"php-empty-object": {
			steps: []step{{input: lines(`{"meta":[]}`, `{"meta":{"k":1}}`)}, {input: `{"meta":[]}`, flags: appending}},
			types: []string{"meta struct<k:bigint>"}, rows: `[{"meta":{"k":null}},{"meta":{"k":1}},{"meta":{"k":null}}]`,
		},
		"clear-dates": {
			steps: []step{
				{input: `{"a":"2024/11/03","b":"3 Nov 2024","c":"03/Nov/2024:19:41:30 +0100","s":"x"}`, flags: "--partition-by h=hour(c)"},
				{input: `{"a":"Nov 4, 2024","c":"2024-11-03 19:41:30.5 UTC","s":"3 Nov 2024"}`, flags: appending},
				{input: `{"a":"4 Nov 2024 01:00 +0100"}`, flags: appending + " --max-rewrite 1B", exit: 4, says: "--column 'a timestamp'"},
			},
			types: []string{"a date", "b date", "c timestamp"}, rows: `[{"a":"2024-11-03","s":"x"},{"a":"2024-11-04","s":"3 Nov 2024"}]`,
		},
		"unclear-dates": {
			steps: []step{{input: `{"due":"03/11/2024"}`, says: "--time-format 'dd/MM/yyyy' if the day comes first, or else --time-format 'MM/dd/yyyy'"}},
			types: []string{"due string"}, rows: `[{"due":"03/11/2024"}]`,
		},
		"time-format-infers": {
			steps: []step{
				{input: `{"due":"03/11/2024","n":"20030"}`, flags: "--time-format dd/MM/yyyy --time-format epoch-days"},
				{input: `{"due":"25/11/2024"}`, flags: appending, exit: 4, says: "--time-format 'dd/MM/yyyy'"},
				{input: `{"due":20030}`, flags: "--time-format epoch-days" + appending, exit: 4, says: "--column 'due date'"},
				{input: `{"due":"25/11/2024"}`, flags: "--time-format dd/MM/yyyy" + appending},
			},
			types: []string{"due date", "n string"}, rows: `[{"due":"2024-11-03"},{"due":"2024-11-25"}]`,
		},
		"microseconds-are-named": {
			steps: []step{{input: `{"seen":"2024-11-03T19:41:30.123456"}`, says: "--column 'seen timestamp'"}},
			types: []string{"seen string"}, rows: `[{"seen":"2024-11-03T19:41:30.123456"}]`,
		},
		"zero-date": {
			steps: []step{
				{input: lines(`{"at":"0000-00-00"}`, `{"at":"2024-01-02"}`), flags: "--partition-by y=year(at)", says: "0000-00-00, became null in 1 value"},
				{input: `{"at":"0000-00-00 00:00:00.000000"}`, flags: appending, says: "0000-00-00, became null in 1 value"},
			},
			types: []string{"at date"}, rows: `[{"at":null},{"at":"2024-01-02"},{"at":null}]`,
		},
		"round-decimals": {
			steps: []step{
				{input: `{"p":0.30000000000000004}`, schema: "p decimal(10,2)", exit: 4, says: "--round-decimals"},
				{input: lines(`{"p":0.30000000000000004}`, `{"p":-1.005}`), schema: "p decimal(10,2)", flags: "--round-decimals", says: "rounded 2 values"},
			},
			types: []string{"p decimal(10,2)"}, rows: `[{"p":"0.30"},{"p":"-1.01"}]`,
		},
	})
}
