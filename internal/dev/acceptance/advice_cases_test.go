package acceptance

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
)

// pastedColumn matches a --column flag with its value, in either kind of quotes.
const pastedColumn = `(--column '[^']*'|--column "[^"]*")`

const (
	second     = `{"id":2}`
	secondRows = `[{"id":2}]`
)

func manyKeys(count int) string {
	members := make([]string, count)
	for i := range members {
		members[i] = fmt.Sprintf(`"k%d":1`, i)
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestAdviceOnValues(t *testing.T) {
	misfit := func(earlier, value, kept string) advice {
		return advice{appendOnly: true, earlier: `{"id":1,"v":` + earlier + `}`, input: `{"id":2,"v":` + value + `}`,
			exit: 4, says: `run athenaload alter .*` + pastedColumn, rows: `[{"id":2,"v":` + kept + `}]`}
	}
	followEach(t, map[string]advice{
		"text into bigint":         misfit(`1`, `"one"`, `"one"`),
		"leading zero into bigint": misfit(`1`, `"01067"`, `"01067"`),
		"object into bigint":       misfit(`1`, `{"a":1}`, `"{\"a\":1}"`),
		"number into struct":       misfit(`{"a":1}`, `2`, `"2"`),
		"number into array":        misfit(`[1]`, `2`, `"2"`),
		"text into a nested field": misfit(`[{"A b":1}]`, `[{"A b":"x"}]`, `[{"a_b":"x"}]`),
		"nanoseconds":              misfit(`"2024-01-01 00:00:00"`, `"2024-01-02 10:00:00.123456789"`, `"2024-01-02 10:00:00.123456789"`),

		"time of day into date": {appendOnly: true, earlier: `{"id":1,"v":"2024-01-01"}`, input: `{"id":2,"v":"2024-01-02 10:00:00"}`, flags: "--max-rewrite 0",
			exit: 4, says: `run athenaload alter .*` + pastedColumn, rows: `[{"id":2}]`},
		"leading zero that may go": {appendOnly: true, earlier: `{"id":1,"v":1}`, input: `{"id":2,"v":"01067"}`,
			exit: 4, says: `allow the change with ` + pastedColumn, rows: `[{"id":2,"v":1067}]`},
		"text into a declared bigint": {earlier: `{"id":1,"v":1}`, earlierFlags: "--column 'v bigint'", input: `{"id":2,"v":"one"}`, flags: "--column 'v bigint'",
			exit: 4, says: pastedColumn, drop: "--column 'v bigint'", rows: `[{"id":2,"v":"one"}]`},
		"empty text as null": {earlier: `{"id":1,"v":1}`, input: lines(`{"id":2,"v":""}`, `{"id":3,"v":3}`),
			says: pastedColumn, rows: `[{"id":2,"v":""},{"id":3,"v":"3"}]`},
		"cut timestamp": {input: `{"id":2,"v":"2024-01-02 10:00:00.123456789"}`, flags: "--column 'v timestamp'",
			says: pastedColumn, drop: "--column 'v timestamp'", rows: `[{"id":2,"v":"2024-01-02 10:00:00.123456789"}]`},
		"cut timestamp in the table's column": {appendOnly: true, earlier: `{"id":1,"v":"2024-01-01 00:00:00"}`, earlierFlags: "--column 'v timestamp'",
			input: `{"id":2,"v":"2024-01-02 10:00:00.123456789"}`, says: pastedColumn, rows: `[{"id":2,"v":"2024-01-02 10:00:00.123456789"}]`},
		"conflicting kinds": {input: lines(`{"id":2,"v":1}`, `{"id":3,"v":"3"}`),
			says: pastedColumn, fill: []string{"TYPE", "bigint"}, rows: `[{"id":2,"v":1},{"id":3,"v":3}]`},
		"only null": {input: `{"id":2,"v":null}`, says: pastedColumn, fill: []string{"TYPE", "bigint"}, rows: `[{"id":2,"v":null}]`},
		"huge integer": {input: `{"id":2,"v":123456789012345678901}`, says: pastedColumn, fill: []string{"TYPE", "string"},
			rows: `[{"id":2,"v":"123456789012345678901"}]`},
		"keys that are data": {input: `{"id":2,"v":` + manyKeys(1100) + `}`, says: pastedColumn, fill: []string{"TYPE", "string"}, rows: secondRows},
		"colliding keys": {input: `{"id":2,"a b":1,"a-b":2}`, says: pastedColumn, fill: []string{"NAME", "dash", "TYPE", "bigint"},
			rows: `[{"id":2,"a_b":1,"dash":2}]`},
		"colliding keys with a quote": {input: `{"id":2,"s":{"a b":1,"a'b":2}}`, says: pastedColumn, fill: []string{"NAME", "quote", "TYPE", "bigint"},
			rows: `[{"id":2,"s":{"a_b":1,"quote":2}}]`},
		"two spellings": {input: lines(`{"id":2,"v":1}`, `{"id":3,"V":2}`), says: pastedColumn, fill: []string{"NAME", "upper", "TYPE", "bigint"},
			rows: `[{"id":2,"v":1,"upper":null},{"id":3,"v":null,"upper":2}]`},
		"a time's layout": {input: `{"id":2,"v":"03/11/2024"}`, flags: "--column 'v date'",
			exit: 4, says: `form with (--time-format)`, add: "dd/MM/yyyy", rows: `[{"id":2,"v":"2024-11-03"}]`},
		"a time's layout in an inferred column": {appendOnly: true, earlier: `{"id":1,"v":"2024-01-01"}`, input: `{"id":2,"v":"03/11/2024"}`,
			exit: 4, says: `form with (--time-format)`, add: "dd/MM/yyyy", rows: `[{"id":2,"v":"2024-11-03"}]`},
		"an epoch": {input: `{"id":2,"v":1730592000}`, flags: "--column 'v date'",
			exit: 4, says: `(--time-format epoch-seconds)`, rows: `[{"id":2,"v":"2024-11-03"}]`},
	})
}

func TestAdviceOnFields(t *testing.T) {
	writeSchema := func(a *advisee) { a.write("schema.txt", "id bigint") }
	followEach(t, map[string]advice{
		"dropped field": {prepare: writeSchema, input: `{"id":2,"v":3}`, flags: "--schema schema.txt", says: `(--extra-fields add)`, rows: `[{"id":2,"v":3}]`},
		"field dropped by the table's setting": {appendOnly: true, earlierFlags: "--column 'id bigint' --extra-fields drop",
			input: `{"id":2,"v":3}`, says: `(--extra-fields add)`, rows: `[{"id":2,"v":3}]`},
		"rejected field": {prepare: writeSchema, input: `{"id":2,"v":3}`, flags: "--schema schema.txt --extra-fields reject",
			exit: 4, says: `(--extra-fields add)`, rows: `[{"id":2,"v":3}]`},
		"field after the sample": {input: lines(second, `{"id":3,"v":3}`), flags: "--infer-rows 1",
			exit: 4, says: `(--extra-fields add) \(and no --infer-rows\)`, drop: "--infer-rows 1", rows: `[{"id":2},{"id":3,"v":3}]`},
		"no field": {firstOnly: true, prepare: writeSchema, input: `{}`, exit: 1, says: `with (--schema)`, add: "schema.txt", rows: `[{"id":null}]`},
		"too many columns": {prepare: writeSchema, input: `{"id":2,` + manyKeys(10_100)[1:],
			exit: 1, says: `with (--schema)`, add: "schema.txt", rows: secondRows},
		"a type that contradicts the table": {appendOnly: true, input: second, flags: "--column 'id date'",
			exit: 2, says: `leave the setting out`, drop: "--column 'id date'", rows: secondRows},
	})
}

func TestAdviceOnInputs(t *testing.T) {
	followEach(t, map[string]advice{
		"wrapper": {input: `{"data":{"the rows":[{"id":2},{"id":3}]}}`, says: `add (--records "[^"]*"|--records '[^']*')`, rows: `[{"id":2},{"id":3}]`},
		"wrong wrapper": {input: `{"items":[{"id":2}]}`, flags: "--records rows", exit: 4,
			says: `for (--records) it has (\S+)`, drop: "--records rows", rows: secondRows},
		"latin-1":            {input: "{\"id\":2,\"v\":\"caf\xe9\"}", exit: 4, says: `(--encoding windows-1252)`, rows: `[{"id":2,"v":"café"}]`},
		"UTF-16":             {input: strings.Join(strings.Split(second, ""), "\x00") + "\x00", exit: 4, says: `(--encoding utf-16le)`, rows: secondRows},
		"UTF-16, big-endian": {input: "\x00" + strings.Join(strings.Split(second, ""), "\x00"), exit: 4, says: `(--encoding utf-16be)`, rows: secondRows},
		"no wrapper":         {input: second, flags: "--records rows", exit: 4, says: `or leave it out`, drop: "--records rows", rows: secondRows},
		"not an object":      {input: `2`, exit: 4, says: `wrap it, as in \{"value": \.\.\.\}`, corrected: `{"value":2}`, rows: `[{"value":2}]`},
		"no temp folder": {input: second, flags: "--temp-dir scratch", exit: 2, says: `create it`, rows: secondRows,
			do: func(a *advisee) { check(a.t, os.Mkdir(a.path("scratch"), 0o700)) }},
		"bad record":              {input: lines(second, `{`), exit: 4, says: `(--on-error route --rejects FILE)`, fill: []string{"FILE", "bad.ndjson"}, rows: secondRows},
		"rejects without routing": {input: lines(second, `{`), flags: "--rejects bad.ndjson", exit: 2, says: `needs (--on-error route)`, rows: secondRows},
		"limit without a policy":  {input: lines(second, `{`), flags: "--max-errors 1", exit: 2, says: `needs (--on-error discard)`, rows: secondRows},
		"rejects in the table": {input: second, flags: "--on-error route --rejects s3://lake/t/bad.ndjson",
			exit: 2, says: `put it elsewhere`, add: "--rejects s3://lake/bad.ndjson", rows: secondRows},
	})
}

func TestAdviceOnPartitionsAndKeys(t *testing.T) {
	const inPartition = `{"id":1,"p":"a"}`
	followEach(t, map[string]advice{
		"missing partition field": {firstOnly: true, input: second, flags: "--partition-by p", exit: 2, says: pastedColumn, rows: `[{"id":2,"p":null}]`},
		"nested partition field":  {firstOnly: true, input: `{"id":2,"p":[1]}`, flags: "--partition-by p", exit: 2, says: pastedColumn, rows: `[{"id":2,"p":"[1]"}]`},
		"too many partitions": {earlier: inPartition, earlierFlags: "--partition-by p", input: lines(`{"id":2,"p":"a"}`, `{"id":3,"p":"b"}`),
			flags: "--partition-by p --max-partitions 1", exit: 1, says: `raise (--max-partitions)`, add: "2", rows: `[{"id":2,"p":"a"},{"id":3,"p":"b"}]`},
		"partition value that reads as null": {only: "hive", earlier: inPartition, earlierFlags: "--partition-by p", input: `{"id":2,"p":"\\N"}`,
			flags: "--partition-by p", exit: 4, says: `(--partition-by p_part=p)`, drop: "--partition-by p", rows: `[{"id":2,"p":"\\N"}]`},
		"empty partition value": {only: "hive", earlier: inPartition, earlierFlags: "--partition-by p", input: `{"id":2,"p":""}`,
			flags: "--partition-by p", says: `(--partition-by p_part=p)`, drop: "--partition-by p", rows: `[{"id":2,"p":""}]`},
		"null in an integer key": {only: "hive", appendOnly: true, earlier: `{"id":1,"p":1}`, earlierFlags: "--partition-by p", input: lines(`{"id":2,"p":2}`, `{"id":3}`),
			flags: "--partition-by p", says: pastedColumn, rows: `[{"id":2,"p":"2"},{"id":3,"p":null}]`},
		"partition named as a column": {only: "hive", firstOnly: true, input: `{"id":2,"at":"2024-01-02"}`, flags: "--partition-by at=day(at)",
			exit: 2, says: `as in at_part=`, drop: "--partition-by at=day(at)", add: "--partition-by at_part=day(at)", rows: `[{"id":2,"at_part":"2024-01-02"}]`},
		"bucket": {only: "hive", firstOnly: true, input: second, flags: "--partition-by bucket(4,id)", exit: 2, says: `needs (--table-format iceberg)`, rows: secondRows},
		"new partitioning": {appendOnly: true, earlier: inPartition, input: `{"id":2,"p":"a"}`, flags: "--partition-by p",
			exit: 2, says: `run athenaload alter .*(--partition-by p)`, rows: `[{"id":2,"p":"a"}]`},
		"other partitioning": {appendOnly: true, input: `{"id":2,"p":"a"}`, flags: "--partition-by p",
			exit: 2, says: `leave the setting out`, drop: "--partition-by p", rows: `[{"id":2,"p":"a"}]`},
		"projection without partitions": {only: "hive", firstOnly: true, input: `{"id":2,"p":"a"}`, flags: "--projection",
			exit: 2, says: `needs (--partition-by)`, add: "p", rows: `[{"id":2,"p":"a"}]`},
		"projection of a boolean": {only: "hive", earlier: `{"id":1,"p":true}`, earlierFlags: "--partition-by p", input: `{"id":2,"p":true}`,
			flags: "--partition-by p --projection", exit: 2, says: pastedColumn, rows: `[{"id":2,"p":"true"}]`},
		"projection of Iceberg": {only: "iceberg", input: second, flags: "--projection", exit: 2, says: `for Hive tables`, drop: "--projection", rows: secondRows},

		"upsert without a key": {only: "iceberg", input: second, flags: "--if-exists upsert", exit: 2, says: `needs (--key)`, add: "id", rows: secondRows},
		"key without upsert":   {only: "iceberg", input: second, flags: "--key id", exit: 2, says: `needs (--if-exists upsert)`, rows: secondRows},
		"upsert of Hive":       {only: "hive", input: second, flags: "--if-exists upsert --key id", exit: 2, says: `(--table-format iceberg)`, rows: secondRows},
		"key with a dot": {only: "iceberg", earlier: `{"id":1,"a.b":1}`, input: `{"id":2,"a.b":2}`, flags: "--if-exists upsert --key a.b",
			exit: 4, says: `write (--key '[^']*')`, drop: "--key a.b", rows: `[{"id":2,"a_b":2}]`},
		"key that is an object": {only: "iceberg", earlier: `{"id":1,"k":{"a":1}}`, input: `{"id":2,"k":{"a":2}}`, flags: "--if-exists upsert --key k",
			exit: 2, says: pastedColumn, rows: `[{"id":2,"k":"{\"a\":2}"}]`},
		"missing key": {only: "iceberg", firstOnly: true, input: second, flags: "--if-exists upsert --key di",
			exit: 4, says: `check the name in --key`, drop: "--key di", add: "--key id", rows: secondRows},
	})
}

func TestAdviceOnTablesAndLocations(t *testing.T) {
	const elsewhere = "--location s3://lake/elsewhere/"
	followEach(t, map[string]advice{
		"the table exists": {appendOnly: true, input: second, flags: "--if-exists error", exit: 3, says: `(--if-exists append)`, rows: secondRows},
		"other file format": {appendOnly: true, input: second, flags: "--format orc",
			exit: 2, says: `leave the setting out`, drop: "--format orc", rows: secondRows},
		"codec of the other format": {input: second, flags: "--compression zlib", exit: 2, says: `use one of.*gzip`, add: "--compression gzip", rows: secondRows},
		"Iceberg onto Hive": {only: "hive", appendOnly: true, input: second, flags: "--table-format iceberg",
			exit: 2, says: `leave out --table-format`, drop: "--table-format iceberg", rows: secondRows},
		"Hive onto Iceberg": {only: "iceberg", appendOnly: true, input: second, flags: "--table-format hive",
			exit: 2, says: `(--table-format iceberg)`, rows: secondRows},
		"other location":   {appendOnly: true, input: second, flags: elsewhere, exit: 2, says: `is at (?:s3://lake/t/?), .*give that as --location`, drop: elsewhere, rows: secondRows},
		"missing database": {firstOnly: true, input: second, flags: "--database fresh", exit: 2, says: `add (--create-database)`, rows: secondRows},
		"another table's location": {appendOnly: true, input: second, flags: "--table other",
			exit: 2, says: `another --location`, add: elsewhere, rows: secondRows},
		"files of no table": {firstOnly: true, input: second, flags: "--if-exists append", exit: 2, says: `another --location`, add: elsewhere, rows: secondRows,
			prepare: func(a *advisee) { a.fake.PutObject(fakeaws.Bucket, "t/notes.txt", []byte("mine")) }},
		"append beside files of no table": {only: "iceberg", firstOnly: true, input: second, flags: "--if-exists append", exit: 2, says: `add (--force)`, rows: secondRows,
			prepare: func(a *advisee) { a.fake.PutObject(fakeaws.Bucket, "t/notes.txt", []byte("mine")) }},
		"overwrite of a bucket": {firstOnly: true, input: second, flags: "--if-exists overwrite --location s3://lake/",
			exit: 2, says: `a folder of its own with (--location)`, add: "s3://lake/own/", rows: secondRows},
		"overwrite of partitions that the table lacks": {appendOnly: true, input: second, flags: "--if-exists overwrite-partitions",
			exit: 2, says: `(--if-exists append)`, rows: secondRows},
		"store without conditions": {only: "hive", input: second, exit: 2, says: `pass (--single-writer)`, rows: secondRows,
			prepare: func(a *advisee) { a.fake.Configure(func(o *fakeaws.Options) { o.IgnoreIfNoneMatch = true }) }},
		"emulator that ignores DDL": {only: "hive", firstOnly: true, input: second, flags: "--register athena", exit: 1, says: `use (--register glue)`, rows: secondRows,
			prepare: func(a *advisee) { a.fake.Configure(func(o *fakeaws.Options) { o.IgnoreDDL = true }) }},
		"disabled workgroup": {only: "hive", firstOnly: true, input: second, flags: "--register athena --workgroup off",
			exit: 2, says: `name another with (--workgroup)`, add: "primary", rows: secondRows,
			prepare: func(a *advisee) { a.fake.PutWorkgroup("off", fakeaws.Workgroup{Disabled: true}) }},
		"results in the table": {only: "hive", firstOnly: true, input: second, flags: "--register athena --query-results s3://lake/t/results/",
			exit: 2, says: `change (--query-results)`, add: fakeaws.QueryResults, rows: secondRows},
	})
}
