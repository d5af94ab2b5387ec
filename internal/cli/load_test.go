package cli

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/loader"
)

// localTable returns a maker of command lines for one table in a fresh folder.
func localTable(t *testing.T) func(command string, more ...string) []string {
	location := filepath.Join(t.TempDir(), "t")
	return func(command string, more ...string) []string {
		return append([]string{command, "--database", "d", "--table", "t", "--location", location}, more...)
	}
}

func TestLoadLocally(t *testing.T) {
	table := localTable(t)
	r := piping(`{"p":"x","a":1,"note":null}`).want(t, 0, table("load", "-", writeFile(t, `{"p":"y","a":2}`), "--partition-by", "p", "--memory-limit", "512")...)
	if result := r.result(t); result.Status != loader.StatusLoaded || result.Rows != 2 || result.Partitions != 2 || r.memoryLimit != 448*mib {
		t.Errorf("memory limit %d, result %s", r.memoryLimit, r.stdout)
	}
	contains(t, r.stderr, "warning: note", "Loaded 2 rows into d.t", "CREATE EXTERNAL TABLE", "read_parquet(")

	if result := piping(`{"a":3}`).want(t, exitExists, table("load")...).result(t); result.Status != loader.StatusFailed || result.Table != "t" {
		t.Errorf("got %+v", result)
	}
	contains(t, piping(`{"a":3}`).want(t, 0, table("load", "--if-exists", "IGNORE")...).stderr, "Nothing was loaded")
	contains(t, piping("{\"a\":3}\n{").want(t, exitBadRecord, table("load", "--if-exists", "overwrite")...).stderr, "stdin", "line 2")
	piping("{\"a\":3}\n{").want(t, exitBadRecord, table("load", "--if-exists", "append", "--on-error", "discard", "--max-errors", "0")...)
	if r := piping(`{"a":3,"b":null}`).want(t, 0, table("load", "--if-exists", "append", "-q")...); r.stderr != "" {
		t.Errorf("--quiet printed %q", r.stderr)
	}

	contains(t, run{}.want(t, 0, table("describe")...).stdout, "d.t", "parquet", "bigint")
	contains(t, run{}.want(t, 0, table("describe", "-o", "csv")...).stdout, "a,bigint,", "p,string,1")
	if result := (run{}).want(t, 0, table("recover", "--schema", "gone", "--if-exists", "append", "gone.json")...).result(t); result.Status == loader.StatusFailed {
		t.Errorf("got %+v", result)
	}
}

func TestValidationShowsAPreviewSafely(t *testing.T) {
	r := piping(`{"a\u001b":"x\u001b[2J\u009b","b":null}`).want(t, 0, localTable(t)("load", "--execution", "validate")...)
	contains(t, r.stderr, "nothing was written", "Schema:", "DDL:", `x\x1b[2J\u009b`)
	if strings.ContainsAny(r.stdout+r.stderr, "\x1b\u009b") {
		t.Errorf("control characters in %q", r.stdout+r.stderr)
	}
}

func TestJSONLog(t *testing.T) {
	table := localTable(t)
	for _, code := range []int{0, exitExists} {
		r := piping(`{"a":1,"note":null}`).want(t, code, table("load", "--log-format", "json", "--label", "nightly")...)
		for line := range strings.Lines(r.stderr) {
			var entry struct{ Level, Msg, Label string }
			if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Msg == "" || entry.Label != "nightly" {
				t.Errorf("line %q: %v", line, err)
			}
		}
		contains(t, r.stderr, map[int]string{0: `"WARN"`, exitExists: `"exit":3`}[code])
	}
}

func TestPrintedSchemaLoadsTheSame(t *testing.T) {
	const records = `{"Id":1,"k8s.io":{"a":[1.5]},"x\n\u001by":"2024-01-02"}` + "\n" + `{"Id":2,"id":"x"}`
	want := piping(records).want(t, 0, localTable(t)("load")...).result(t).Columns
	for _, args := range [][]string{{"schema"}, {"schema", "--report"}} {
		printed := piping(records).want(t, 0, args...).stdout
		got := piping(records).want(t, 0, localTable(t)("load", "--schema", writeFile(t, printed), "--extra-fields", "reject")...).result(t).Columns
		if !reflect.DeepEqual(got, want) || strings.Contains(printed, "50%") != (len(args) == 2) || strings.Contains(printed, "\x1b") {
			t.Errorf("got %v, want %v, from\n%s", got, want, printed)
		}
	}
}

func TestLoadToAthena(t *testing.T) {
	startAWS(t, fakeaws.Options{})
	config := writeFile(t, "schema_name: db\ntable: t\ns3_warehouse_location: s3://lake/w\ns3_staging_dir: "+fakeaws.QueryResults)
	r := piping(`{"a":1}`).want(t, 0, "load", "--config", config)
	contains(t, r.result(t).Location, "s3://lake/w/db/t")
	contains(t, r.stderr, `SELECT * FROM "db"."t" LIMIT 10;`)
	contains(t, run{}.want(t, 0, "describe", "db.t").stdout, "s3://lake/w/db/t", "bigint")
	contains(t, run{}.want(t, exitFailed, "describe", "db.missing").stderr, "missing")
}

func TestDescribeFindsTheTableFormat(t *testing.T) {
	for _, format := range []string{"hive", "iceberg"} {
		table := localTable(t)
		piping(`{"a":1}`).want(t, 0, table("load", "--table-format", format)...)
		contains(t, run{}.want(t, 0, table("describe", "-o", "ndjson")...).stdout, `"table_format":"`+format+`"`)
	}
}

func TestAKeyMayBeAStructsField(t *testing.T) {
	upsert := []string{"--table-format", "iceberg", "--if-exists", "upsert", "--key", "s.id"}
	for _, more := range [][]string{nil, {"--schema", writeFile(t, "s struct<id:int>")}} {
		r := piping(`{"s":{"id":1}} {"s":{"id":1}}`).want(t, 0, localTable(t)("load", slices.Concat(more, upsert, []string{"--json"})...)...)
		contains(t, r.stdout, `"inserted":1`, `"stale":1`)
	}
	piping(`{"s.id":1,"s":{"id":2}}`).want(t, 0, localTable(t)("load", append(upsert[:5], "s_id")...)...)
}

func TestTheCommandsOnATableSayWhatIsSo(t *testing.T) {
	table := localTable(t)
	load := func(mode, records string) loader.Result {
		return piping(records).want(t, 0, table("load", "--table-format", "iceberg", "--partition-by", "p", "--if-exists", mode)...).result(t)
	}
	if first, second := load("append", `{"p":"a","v":1,"s":{"ua":"x"}}`), load("append", `{"p":"b","v":2}`); !first.Created || second.Created {
		t.Errorf("created: %v, and then %v", first.Created, second.Created)
	}
	contains(t, run{}.want(t, exitConfig, table("history", "--entry", "9")...).stderr, "has no change with that --entry")
	run{}.want(t, exitConfig, table("history", "--load-id", "none")...)
	run{}.want(t, 0, table("history", "--entry", "2")...)
	run{}.want(t, 0, table("alter", "--rename", "s.ua=agent")...)
	contains(t, run{}.want(t, 0, table("describe")...).stdout, `s.agent takes "ua"`)

	load("overwrite-partitions", `{"p":"a","v":1.5}`)
	contains(t, run{}.want(t, 0, table("undo", "--dry-run")...).stderr, "and remove 1 file (")
	contains(t, run{}.want(t, 0, table("undo")...).stderr, "Removed 1 file (", "in 1 partition that it had added")
	load("append", `{"p":"b","v":3}`)
	run{}.want(t, 0, table("compact")...)
	if r := (run{}).want(t, 0, table("undo")...); r.result(t).Removed.Files != 0 || strings.Contains(r.stderr, "Removed") || strings.Contains(r.stderr, "rows") {
		t.Errorf("undoing a compaction printed %s", r.stderr)
	}
}
