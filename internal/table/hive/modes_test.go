package hive

import (
	"encoding/json"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

var update = flag.Bool("update", false, "rewrite the transcript in testdata")

func single(mode target.Mode, body string) job { return job{mode: mode, files: []string{":" + body}} }

func byP(mode target.Mode, files ...string) job {
	return job{mode: mode, columns: "a bigint, p string", by: "p", files: files}
}

func (j job) with(tweak func(*target.Request)) job { j.tweak = tweak; return j }
func (j job) of(columns string) job                { j.columns = columns; return j }
func (j job) as(client string) job                 { j.client = client; return j }

func TestModesInTurn(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		outcome := w.loaded(byP(target.Error, "x:1", "x:2", "a/b:3", ":4"))
		first := []string{"p=__HIVE_DEFAULT_PARTITION__/sales.parquet=4", "p=a%2Fb/sales.parquet=3", "p=x/sales.parquet=1", "p=x/sales_00001.parquet=2"}
		w.holds(first...)
		if len(outcome.Files) != 4 || !strings.HasPrefix(outcome.Files[0], w.location) || !strings.Contains(outcome.DDL, "PARTITIONED BY") || (outcome.QueryID == "") != (w.fake == nil) {
			t.Errorf("outcome: %+v", outcome)
		}

		_, err := w.load(byP(target.Error, "x:no"))
		w.fails(err, fault.ErrExists, "--if-exists")
		if skip := w.loaded(byP(target.Ignore, "x:no")).Skip; skip != target.Ignored {
			t.Errorf("skip is %q", skip)
		}
		w.holds(first...)

		w.loaded(byP(target.Overwrite, "x:5", "y:6"))
		w.loaded(byP(target.Append, "x:7", "y:8").of("a bigint, p string, b string"))
		w.loaded(byP(target.OverwritePartitions, "y:9", "z:10").of("a bigint, p string, b string"))
		w.holds("p=x/sales-RUN.parquet=7", "p=x/sales.parquet=5", "p=y/sales.parquet=9", "p=z/sales.parquet=10")
		if w.fake != nil {
			const storage = "(a bigint, b string) ParquetHiveSerDe s3://lake/sales"
			w.same(w.registered(), storage+" by (p string)", "x "+storage+"/p=x", "y "+storage+"/p=y", "z "+storage+"/p=z")
		}

		w.loaded(job{mode: target.OverwritePartitions, columns: "a bigint, p string, b string", by: "p"})
		if len(w.data()) != 4 {
			t.Errorf("replacing no partitions left %q", w.data())
		}
		w.loaded(job{mode: target.Overwrite})
		w.holds()
		if w.fake != nil {
			w.same(w.registered(), "(a bigint) ParquetHiveSerDe s3://lake/sales by ()")
		}
	})
}

func TestAnAbortedFirstLoadLeavesNothing(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		stage := w.staged(byP(target.Error, "x:1"))
		unfinished, err := stage.Create(t.Context(), target.Partition{Values: typedValues([]string{"y"})}, 0)
		w.must(err)
		_, err = unfinished.Write(make([]byte, 11<<20))
		w.must(err)
		w.must(stage.Abort(t.Context()))
		w.holds()
		if _, err := os.Stat(w.location); len(w.objects()) > 0 || w.fake == nil && err == nil {
			t.Errorf("the location is still there, with %d objects", len(w.objects()))
		}
	})
}

func TestALoadIDLandsOnce(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		j := single(target.Append, "1").with(withID("../night 1"))
		racer := w.staged(j)
		w.loaded(j)
		raced, err := w.commit(racer)
		w.must(err)
		if again := w.loaded(single(target.Error, "no").with(j.tweak)); raced.Skip != target.AlreadyLoaded || again.Skip != target.AlreadyLoaded {
			t.Errorf("at once: %q; in turn: %q", raced.Skip, again.Skip)
		}
		w.loaded(single(target.Append, "2").with(withID("night 2")))
		w.holds("sales-RUN.parquet=1", "sales-RUN.parquet=2")
	})
}

func TestNoFileNameIsHidden(t *testing.T) {
	w := onDisk(t)
	w.loaded(single(target.Error, "1").with(func(r *target.Request) { r.Table = "_sales" }))
	w.holds("table_sales.parquet=1")
}

func TestAKeyTooLongFailsBeforeTheDecision(t *testing.T) {
	everywhere(t, func(_ *testing.T, w *world) {
		_, err := w.load(byP(target.Error, "x:1", strings.Repeat("/", 340)+":2"))
		w.fails(err, nil, "bytes")
		w.holds()
	})
}

func TestKeysAndDerivedPartitionsOutliveTheCatalog(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		j := job{mode: target.Append, columns: "at timestamp, s struct<a_b:int KEYS ('a-b'), a_b_2:int KEYS ('a b')>"}
		definition := w.definition(j)
		definition.PartitionKeys = []partition.Key{{Name: "dt", Source: []string{"at"}, Transform: partition.Day, Type: schema.Type{Kind: schema.String}}}
		table, err := j.hive().Open(t.Context(), w.request(j))
		w.must(err)
		stage, err := table.Begin(t.Context(), definition)
		w.must(err)
		_, err = w.commit(stage)
		w.must(err)
		if w.fake != nil {
			w.alter(func(table *glueTable) {
				table.StorageDescriptor.Columns = append(table.StorageDescriptor.Columns, columns("theirs int")...)
			})
			definition.Fields = append(definition.Fields, schema.Field{Name: "theirs", Type: schema.Type{Kind: schema.Int}, Origin: schema.Declared})
		}
		found := w.found()
		w.same([]string{w.json(found)}, w.json(&definition))
	})
}

func (w *world) json(definition *target.Definition) string {
	text, err := json.Marshal(definition)
	w.must(err)
	return string(text)
}

func TestAnAppendRegistersWhatWasLoadedWithoutACatalog(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	w.loaded(byP(target.Error, "a/b:1").with(func(r *target.Request) { r.Register = target.RegisterNone }))
	for _, call := range w.fake.Calls() {
		if call.Service != fakeaws.S3 {
			t.Errorf("--register none called %s", call)
		}
	}
	w.loaded(byP(target.Append, "y:2"))
	const storage = "(a bigint) ParquetHiveSerDe s3://lake/sales"
	w.same(w.registered(), storage+" by (p string)", "a/b "+storage+"/p=a%2Fb", "y "+storage+"/p=y")
}

func TestProjectionCoversOldAndNewPartitions(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	w.loaded(byP(target.Error, "x:1"))
	w.loaded(byP(target.Append, "y:2").with(func(r *target.Request) { r.Projection = true }))
	outcome := w.loaded(byP(target.Append, "z:3"))
	if values := w.properties()["projection.p.values"]; values != "x,y,z" || !strings.Contains(outcome.DDL, values) {
		t.Errorf("the values are %q, and the DDL is %s", values, outcome.DDL)
	}
	_, err := w.load(byP(target.Append, ":null"))
	w.fails(err, fault.ErrConfig, "projection")
	w.holds("p=x/sales.parquet=1", "p=y/sales-RUN.parquet=2", "p=z/sales-RUN.parquet=3")
}

func TestAValidationCountsAndWritesNothing(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	w.loaded(oldTable)
	w.fake.ResetCalls()
	for mode, want := range map[target.Mode]target.Replaced{
		target.Overwrite: {Files: 3, Bytes: 15, Partitions: 3}, target.OverwritePartitions: {Files: 1, Bytes: 5, Partitions: 1}, target.Append: {},
	} {
		j := byP(mode).with(func(r *target.Request) { r.ReadOnly = true })
		table, err := j.hive().Open(t.Context(), w.request(j))
		w.must(err)
		got, err := table.Replaced(t.Context(), w.definition(j), []target.Partition{{Values: typedValues([]string{"x"})}, {Values: typedValues([]string{"new"})}})
		if err != nil || got != want {
			t.Errorf("%s: got %+v (%v), want %+v", mode, got, err, want)
		}
	}
	for _, call := range w.fake.Calls() {
		if !isRead(call.Operation) {
			t.Errorf("a validation called %s", call)
		}
	}
}

func TestTheDatabaseIsCreatedOnlyForALoadThatLands(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	j := single(target.Error, "1").with(func(r *target.Request) { r.Database = "fresh" })
	_, err := w.load(j)
	w.fails(err, fault.ErrConfig, "--create-database")
	j.tweak = func(r *target.Request) { r.Database, r.CreateDatabase = "fresh", true }
	w.must(w.staged(j).Abort(t.Context()))
	w.same(w.fake.Databases(), "db")
	w.loaded(j)
	w.same(w.fake.Tables("fresh"), "sales")
}

func TestTheNewestEntryIsCheapToFind(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	const loads = 100_000
	for number := int64(loads); number > 0; number-- {
		w.put(statusKey(number), `{"version":1,"phase":"finished"}`)
	}
	w.loaded(single(target.Append, "1").with(withID("n")))
	if _, found := w.fake.Object(fakeaws.Bucket, prefix+entryKey(loads+1)); !found {
		t.Error("the load did not take the next number")
	}
	if calls := len(w.fake.Calls()); calls > 50 {
		t.Errorf("the load made %d calls", calls)
	}
}

func TestTranscriptOfAnOverwrite(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	w.loaded(oldTable)
	w.fake.ResetCalls()
	w.loaded(overwrite)

	// Calls for different files run at once, so each run of them is put in the files' order.
	var lines []string
	calls := w.fake.Calls()
	perFile := func(c fakeaws.Call) bool { return strings.HasSuffix(c.Key, ".parquet") }
	for start := 0; start < len(calls); {
		end := start + 1
		for perFile(calls[start]) && end < len(calls) && perFile(calls[end]) {
			end++
		}
		slices.SortStableFunc(calls[start:end], func(a, b fakeaws.Call) int { return strings.Compare(a.Key, b.Key) })
		start = end
	}
	for _, c := range calls {
		line := strings.Join(append([]string{c.Service, c.Operation, c.Key}, c.Items...), " ")
		for _, condition := range []string{"If-None-Match", "If-Match"} {
			if c.Header.Get(condition) != "" {
				line += " [" + condition + "]"
			}
		}
		if c.Outcome != "ok" {
			line += " -> " + c.Outcome
		}
		lines = append(lines, strings.TrimSpace(anyRun.ReplaceAllString(line, "RUN")))
	}
	const path = "testdata/overwrite.txt"
	if *update {
		w.must(os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	}
	want, err := os.ReadFile(path)
	w.must(err)
	w.same(lines, strings.FieldsFunc(string(want), func(r rune) bool { return r == '\n' || r == '\r' })...)
}
