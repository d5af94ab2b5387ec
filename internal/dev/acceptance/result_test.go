package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestResultDescribesWhatWasWritten(t *testing.T) {
	t.Parallel()
	u := localUser(t)
	input := lines(`{"Id":1,"p":"x","s":{"Tags":["a"]}}`, `{"Id":`, `{"Id":3,"p":"y"}`, `{"Id":4,"p":"y"}`)
	o := u.try("t", input, "--partition-by", "p", "--on-error", "discard", "--label", "nightly")
	result := o.expect(0)
	want := `{"status":"loaded","database":"d","table":"t","label":"nightly","rows":3,"rejected":1,"files":2,"partitions":2,
		"columns":[{"name":"id","type":"bigint"},{"name":"s","type":"struct<tags:array<string>>"}],
		"partition_keys":[{"name":"p","type":"string"}]}`
	if !includes(decode[row](t, o.stdout), decode[row](t, want)) {
		t.Errorf("got %s\nwant %s", o.stdout, want)
	}
	equal(t, "lines on stdout", strings.Count(o.stdout, "\n"), 1)
	size := 0
	for _, name := range u.read("t").files {
		info, err := os.Stat(filepath.Join(result.Location, name))
		check(t, err)
		size += int(info.Size())
	}
	equal(t, "bytes", result.Bytes, size)
	if !strings.HasPrefix(result.DDL, "CREATE EXTERNAL TABLE `d`.`t`") || len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], "line 2") {
		t.Errorf("wrong DDL or warnings in %s", o.stdout)
	}
}

// unchangingLoads are loads onto a table of one bigint column that must leave it alone.
var unchangingLoads = map[string]step{
	"ignored":        {flags: "--if-exists ignore", result: `{"status":"ignored","rows":0,"files":0}`},
	"already-loaded": {flags: "--load-id first" + appending, result: `{"status":"already-loaded","rows":0,"files":0}`},
	"disabled":       {flags: "--execution disabled" + overwriting, result: `{"status":"disabled","rows":0,"files":0}`},
	"validated":      {flags: "--execution validate" + overwriting, result: `{"status":"validated","rows":50}`},
	"dry-run":        {flags: "--dry-run" + overwriting, result: `{"status":"validated"}`},
}

func TestLoadThatWritesNothingStillDrainsItsPipe(t *testing.T) {
	t.Parallel()
	input := numbered(`{"a":%d}`, 0, 500_000)
	for name, load := range unchangingLoads {
		t.Run(name, func(t *testing.T) {
			u := localUser(t)
			u.load("t", `{"a":1}`, "--load-id", "first")
			before := filesBelow(t, u.home)
			p, pipe := u.startPiped("t", strings.Fields(load.flags+" --memory-limit 16")...)
			if _, err := pipe.WriteString(input); err != nil {
				t.Errorf("the program that feeds the load failed: %v", err)
			}
			check(t, pipe.Close())
			if got := p.wait().output(0); !includes(decode[row](t, got), decode[row](t, load.result)) {
				t.Errorf("the result lacks %s: %s", load.result, got)
			}
			equalList(t, "files", filesBelow(t, u.home), before...)
			u.read("t").expect(t, `[{"a":1}]`, 0)
		})
	}
}

func TestFailureHasItsExitCodeAndChangesNothing(t *testing.T) {
	t.Parallel()
	u := localUser(t)
	u.load("t", `{"a":1}`)
	before := filesBelow(t, u.path("t"))
	packed := gzipped(t, numbered(`{"a":%d}`, 0, 5000))
	for _, load := range []step{
		{exit: 1, input: packed[:len(packed)/2], flags: "--on-error discard" + overwriting, says: "stdin"},
		{exit: 1, input: `{"a":`, flags: "--on-error discard" + overwriting, says: "--allow-empty"},
		{exit: 2, flags: "--if-exists replace", says: "overwrite-partitions"},
		{exit: 2, flags: "--no-such-flag", says: "--no-such-flag"},
		{exit: 2, flags: "--multipart-size 4", says: "--multipart-size"},
		{exit: 2, flags: "--on-error route", says: "--rejects"},
		{exit: 2, flags: "absent.ndjson" + overwriting, says: "absent.ndjson"},
		{exit: 2, input: `{"a":2}`, flags: "--format orc" + appending, says: "--format"},
		{exit: 2, input: `{"a":2}`, flags: overwriting, schema: "a time", says: "time"},
		{exit: 3, input: `{"a":2}`, says: "--if-exists"},
		{exit: 4, input: lines(`{"a":2}`, `{"a":"seven"}`), flags: appending, says: "stdin, line 2"},
		{exit: 4, input: lines(`{"a":2}`, `{`, `{`), flags: "--on-error discard --max-errors 1" + appending, says: "--max-errors"},
		{exit: 4, input: lines("a,b", "1,2"), flags: appending, says: "CSV"},
	} {
		t.Run(fmt.Sprint(load.exit, load.says), func(t *testing.T) {
			same := *u
			same.t = t
			equal(t, "files written", load.run(&same).Files, 0)
			equalList(t, "files", filesBelow(t, u.path("t")), before...)
			equalList(t, "temporary files", filesBelow(t, u.temp))
			same.read("t").expect(t, `[{"a":1}]`, 0)
		})
	}
}

func TestRoutedRecordCanBeMendedAndLoaded(t *testing.T) {
	t.Parallel()
	u := localUser(t)
	input := u.write("in.ndjson", lines(`{"id":1,"s":{"n":5}}`, `{"id":2, "s":{"n":"five"}}`))
	u.load("t", "", input, "--column", "s.n int", "--on-error", "route", "--rejects", "bad.ndjson")
	routed, err := os.ReadFile(u.path("bad.ndjson"))
	check(t, err)
	reject := decode[struct {
		Input, Path, Value, Reason, Text string
		Line                             int
	}](t, string(routed))
	if filepath.Base(reject.Input) != input || reject.Line != 2 || reject.Path != "s.n" || reject.Value != `"five"` || reject.Reason == "" {
		t.Errorf("routed %s", routed)
	}
	equal(t, "original text", reject.Text, `{"id":2, "s":{"n":"five"}}`)
	u.load("t", strings.Replace(reject.Text, `"five"`, "6", 1), "--if-exists", "append")
	u.read("t").expect(t, `[{"id":1,"s":{"n":5}},{"id":2,"s":{"n":6}}]`, 0)
}
