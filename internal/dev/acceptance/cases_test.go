package acceptance

import (
	"compress/gzip"
	"fmt"
	"io"
	"strings"
	"testing"
)

const (
	appending   = " --if-exists append"
	overwriting = " --if-exists overwrite"
)

func TestCore(t *testing.T) {
	runScenarios(t, map[string]scenario{
		"one-object": {
			steps: []step{{input: lines(`{"a":1}`, `{"a":2}`), result: `{"status":"loaded","rows":2,"files":1}`}},
			files: []string{"t.parquet"}, rows: `[{"a":1},{"a":2}]`,
		},
		"two-keys": {
			steps: []step{{input: `{"year":2024,"month":10,"a":1}`, flags: "--partition-by year,month"}},
			files: []string{"year=2024/month=10/t.parquet"}, rows: `[{"a":1}]`,
		},
		"error-is-default": {
			steps: []step{{input: `{"a":1}`}, {input: `{"a":2}`, exit: 3}},
			rows:  `[{"a":1}]`,
		},
		"ignore": {
			steps: []step{{input: `{"a":1}`}, {input: `{"a":2}`, flags: "--if-exists Ignore", result: `{"status":"ignored"}`}},
			rows:  `[{"a":1}]`,
		},
		"overwrite-drops-stale": {
			steps: []step{
				{input: lines(`{"p":"x","a":5}`, `{"p":"y","a":6}`), flags: "--partition-by p"},
				{input: `{"p":"y","a":1}`, flags: "--partition-by p" + overwriting},
			},
			files: []string{"p=y/t.parquet"}, rows: `[{"a":1}]`,
		},
		"failed-overwrite-keeps-table": {
			steps: []step{{input: `{"a":1}`}, {input: lines(`{"a":2}`) + `{"a":`, flags: overwriting, exit: 4, says: "line 2"}},
			rows:  `[{"a":1}]`,
		},
		"empty-overwrite-keeps-table": {
			steps: []step{{input: `{"a":1}`}, {flags: overwriting, exit: 1, says: "--allow-empty"}},
			rows:  `[{"a":1}]`,
		},
		"null-partition": {
			steps: []step{{input: lines(`{"c":"no","v":1}`, `{"c":null,"v":2}`, `{"v":3}`), flags: "--partition-by c"}},
			rows:  `[{"c":"no","v":1},{"c":null,"v":2},{"c":null,"v":3}]`,
		},
		"partition-escapes": {
			steps: []step{{input: lines(`{"k":"in/out","v":1}`, `{"k":"09:15","v":2}`, `{"k":"5% off","v":3}`), flags: "--partition-by k"}},
			files: []string{"k=in%2Fout/t.parquet", "k=09%3A15/t.parquet", "k=5%25 off/t.parquet"},
			rows:  `[{"k":"in/out","v":1},{"k":"09:15","v":2},{"k":"5% off","v":3}]`,
		},
		"late-key": {
			steps: []step{{lead: `{"n":1}`, input: `{"n":2,"coupon":"X"}`}},
			count: leadRecords + 1, rows: `[{"n":2,"coupon":"X"},{"n":1,"coupon":null}]`,
		},
		"late-fraction": {
			steps: []step{{lead: `{"kg":3}`, input: `{"kg":3.75}`}},
			types: []string{"kg double"}, count: leadRecords + 1, rows: `[{"kg":3.75},{"kg":3}]`,
		},
		"four-lists": {
			steps: []step{{input: lines(`{"t":[]}`, `{"t":null}`, `{"t":[null]}`, `{"t":["a"]}`)}},
			types: []string{"t array<string>"}, rows: `[{"t":[]},{"t":null},{"t":[null]},{"t":["a"]}]`,
		},
	})
}

func TestDeclared(t *testing.T) {
	runScenarios(t, map[string]scenario{
		"nested-case": {
			steps: []step{{input: `{"Ship":{"zipCode":"0150"}}`, schema: "ship struct<zipcode:string>"}},
			rows:  `[{"ship":{"zipcode":"0150"}}]`,
		},
		"map": {
			steps: []step{{input: `{"h":{"x":"1","Y":"2"}}`, schema: "h map<string,string>"}},
			types: []string{"h map<string,string>"}, rows: `[{"h":{"x":"1","Y":"2"}}]`,
		},
		"decimal": {
			steps: []step{{input: lines(`{"m":12345678901234567.89}`, `{"m":"-50.00"}`), schema: "m decimal(20,2)"}},
			types: []string{"m decimal(20,2)"}, rows: `[{"m":"12345678901234567.89"},{"m":"-50.00"}]`,
		},
		"timestamp-forms": {
			steps: []step{{
				input:  lines(`{"t":"2024-10-15 11:12:13.456"}`, `{"t":"2024-10-15T11:12:13.456"}`, `{"t":"2024-10-15 11.12.13.456"}`),
				schema: "t TIMESTAMP",
			}},
			types: []string{"t timestamp"},
			rows:  `[{"t":"2024-10-15 11:12:13.456"},{"t":"2024-10-15 11:12:13.456"},{"t":"2024-10-15 11:12:13.456"}]`,
		},
		"fraction-in-integer": {
			steps: []step{{input: lines(`{"n":1}`, `{"n":1.5}`), schema: "n bigint", exit: 4, says: "line 2"}},
			rows:  `[]`,
		},
		"varchar-overflow": {
			steps: []step{{input: lines(`{"c":"åäö"}`, `{"c":"abcd"}`), flags: "--on-error discard", schema: "c varchar(3)", result: `{"rejected":1}`}},
			rows:  `[{"c":"åäö"}]`,
		},
		"varchar-needs-length": {
			steps: []step{{input: `{"c":"x"}`, schema: "c varchar", exit: 2, says: "length"}},
			rows:  `[]`,
		},
		"dropped-field-is-named": {
			steps: []step{{input: `{"a":1,"surplus":2}`, schema: "a int", says: "surplus", result: `{"columns":[{"name":"a","type":"int"}]}`}},
			rows:  `[{"a":1}]`,
		},
		"torn-line": {
			steps: []step{{input: lines(`{"e":1}`, `{"e":"tor`, `{"e":3}`), flags: "--on-error route --rejects bad.ndjson", result: `{"rows":2,"rejected":1}`}},
			rows:  `[{"e":1},{"e":3}]`,
		},
	})
}

func TestMessy(t *testing.T) {
	runScenarios(t, map[string]scenario{
		"null-only": {
			steps: []step{{input: `{"a":1,"note":null}`, says: "warning: note"}},
			types: []string{"note string"}, rows: `[{"a":1,"note":null}]`,
		},
		"mixed": {
			steps: []step{{input: lines(`{"room":12.50}`, `{"room":"12b"}`, `{"room":{"wing":"n"}}`), says: "warning: room"}},
			rows:  `[{"room":"12.50"},{"room":"12b"},{"room":"{\"wing\":\"n\"}"}]`,
		},
		"case-apart": {
			steps: []step{{input: lines(`{"userId":1}`, `{"UserID":2}`)}},
			rows:  `[{"userid":1},{"userid":2}]`,
		},
		"case-together": {
			steps: []step{{input: `{"l":{"Tier":"a","tier":"b"}}`}},
			rows:  `[{"l":{"tier":"a","tier_2":"b"}}]`,
		},
		"punctuation": {
			steps: []step{{input: `{"meta":{"k8s.io/app":"w","team:name":"x"},"from":1}`}},
			rows:  `[{"meta":{"k8s_io_app":"w","team_name":"x"},"from":1}]`,
		},
		"repeated-key": {
			steps: []step{{input: lines(`{"qty":1,"qty":2}`, `{"qty":3}`)}},
			rows:  `[{"qty":2},{"qty":3}]`,
		},
		"empty-object": {
			steps: []step{{input: `{"a":1,"opts":{}}`}},
			types: []string{"opts map<string,string>"}, rows: `[{"opts":{}}]`,
		},
		"keys-are-data": {
			steps: []step{{input: numbered(`{"by_user":{"U%d":1}}`, 0, 20_000)}},
			types: []string{"by_user map<string,bigint>"}, count: 20_000, rows: `[{"by_user":{"U77":1}}]`,
		},
		"long-decimal": {
			steps: []step{{input: lines(`{"m":12345678901234567.89}`, `{"m":2.5}`)}},
			types: []string{"m decimal(38,2)"}, rows: `[{"m":"12345678901234567.89"},{"m":"2.50"}]`,
		},
		"padded-double": {
			steps: []step{{input: lines(`{"x":0.1000000000000000055511}`, `{"x":0.30000000000000004}`)}},
			types: []string{"x double"}, rows: `[{"x":0.1},{"x":0.30000000000000004}]`,
		},
		"leading-zeros": {
			steps: []step{{input: `{"zip":10115}`}, {input: `{"zip":"01067"}`, flags: appending, exit: 4, says: "zip"}},
			rows:  `[{"zip":10115}]`,
		},
		"huge-integer": {
			steps: []step{{input: `{"wei":55000000000000000000123}`}},
			types: []string{"wei decimal(38,0)"}, rows: `[{"wei":"55000000000000000000123"}]`,
		},
		"dates": {
			steps: []step{{input: `{"due":"2021-03-04","at":"2022-06-01T23:30:00-03:00"}`}},
			types: []string{"due date", "at timestamp"}, rows: `[{"due":"2021-03-04","at":"2022-06-02 02:30:00.000"}]`,
		},
		"run-together": {
			steps: []step{{input: `{"e":"a"}{"e":"}{"}{"e":"c"}`}},
			rows:  `[{"e":"a"},{"e":"}{"},{"e":"c"}]`,
		},
		"indented-array": {
			steps: []step{{input: "[\r\n  {\r\n    \"a\": 1\r\n  },\r\n  {\"a\": 2}\r\n]\r\n"}},
			rows:  `[{"a":1},{"a":2}]`,
		},
		"wrapper": {
			steps: []step{{input: `{"v":1,"Records":[{"a":1},{"a":2}]}`, flags: "--records Records"}},
			rows:  `[{"a":1},{"a":2}]`,
		},
		"bom-and-blank-lines": {
			steps: []step{{input: "\ufeff{\"a\":1}\r\n\r\n{\"a\":2}\r\n\r\n"}},
			rows:  `[{"a":1},{"a":2}]`,
		},
		"gzip": {
			steps: []step{{input: gzipped(t, lines(`{"a":1}`))}},
			rows:  `[{"a":1}]`,
		},
		"derived-partition": {
			steps: []step{{input: `{"at":"2022-06-01T23:30:00-03:00"}`, flags: "--partition-by dt=day(at)"}},
			files: []string{"dt=2022-06-02/t.parquet"}, rows: `[{"at":"2022-06-02 02:30:00.000"}]`,
		},
	})
}

func TestAgain(t *testing.T) {
	runScenarios(t, map[string]scenario{
		"table-type-wins": {
			steps: []step{{input: `{"sku":"A1"}`}, {input: `{"sku":881}`, flags: appending}},
			rows:  `[{"sku":"A1"},{"sku":"881"}]`,
		},
		"no-retype": {
			steps: []step{{input: `{"fee":4}`}, {input: `{"fee":"free"}`, flags: appending, exit: 4, says: "fee"}},
			rows:  `[{"fee":4}]`,
		},
		"new-field-goes-last": {
			steps: []step{{input: `{"xs":[{"b":1,"z":2}]}`}, {input: `{"xs":[{"a":0,"b":1,"z":2}]}`, flags: appending}},
			types: []string{"xs array<struct<b:bigint,z:bigint,a:bigint>>"},
			rows:  `[{"xs":[{"b":1,"z":2}]},{"xs":[{"a":0,"b":1,"z":2}]}]`,
		},
		"load-id": {
			steps: []step{
				{input: `{"a":1}`, flags: "--load-id n1" + appending},
				{input: `{"a":1}`, flags: "--load-id n1" + appending, result: `{"status":"already-loaded"}`},
			},
			rows: `[{"a":1}]`,
		},
		"one-partition": {
			steps: []step{
				{input: lines(`{"p":"x","a":1}`, `{"p":"y","a":2}`), flags: "--partition-by p"},
				{input: `{"p":"y","a":3}`, flags: "--partition-by p --if-exists overwrite-partitions"},
			},
			rows: `[{"p":"x","a":1},{"p":"y","a":3}]`,
		},
	})
}

func lines(records ...string) string { return strings.Join(records, "\n") + "\n" }

// numbered gives count lines, with the numbers from first on in the format.
func numbered(format string, first, count int) string {
	var text strings.Builder
	for n := range count {
		fmt.Fprintf(&text, format+"\n", first+n)
	}
	return text.String()
}

func gzipped(t *testing.T, text string) string {
	t.Helper()
	var packed strings.Builder
	writer := gzip.NewWriter(&packed)
	_, err := io.WriteString(writer, text)
	check(t, err)
	check(t, writer.Close())
	return packed.String()
}
