//go:build engine

package iceberg

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/dev/rig"
	"github.com/athenaload/athenaload/internal/table/journal"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// lake is a world of real servers.
type lake struct {
	*world
	*rig.Rig
}

func newLake(t *testing.T) lake {
	r := rig.New(t)
	r.Trino.Catalog = "iceberg"
	r.Trino.Session = rows("iceberg.expire_snapshots_min_retention=0s", "iceberg.remove_orphan_files_min_retention=0s")
	client := must(athena.Connect(t.Context(), athena.Connection{}))(t)
	connect := func(request *target.Request) { request.Database, request.Client = r.Database, client }
	return lake{&world{t: t, location: r.Location("t"), register: target.RegisterGlue, connect: connect}, r}
}

func (l lake) query(sql string, args ...any) []string {
	l.t.Helper()
	return slices.Sorted(slices.Values(l.Trino.Query(l.t, fmt.Sprintf(sql, args...)).Lines()))
}

func (l lake) want(sql string, want ...string) {
	l.t.Helper()
	if got := l.query("%s", sql); !slices.Equal(got, want) {
		l.t.Errorf("%s\ngot  %s\nwant %s", sql, got, want)
	}
}

func (l lake) vacuum() {
	l.t.Helper()
	l.query(`ALTER TABLE t EXECUTE expire_snapshots(retention_threshold => '0s')`)
	l.query(`ALTER TABLE t EXECUTE remove_orphan_files(retention_threshold => '0s')`)
}

func (l lake) newestSnapshot() string {
	return strings.Trim(l.query(`SELECT snapshot_id FROM "t$snapshots" ORDER BY committed_at DESC LIMIT 1`)[0], "[]")
}

func (l lake) rollBackTo(snapshot string) {
	l.query(`CALL iceberg.system.rollback_to_snapshot('%s', 't', %s)`, l.Database, snapshot)
}

func TestTrinoReadsWhatEachUndoRestores(t *testing.T) {
	l := newLake(t)
	l.load(job{mode: target.Append, rows: rows("1 eu a", "2 eu b", "3 us c")})
	l.load(job{mode: target.Upsert, rows: rows("1 eu x", "3 us y")})
	l.load(job{mode: target.OverwritePartitions, rows: rows("4 eu d")})

	// This overwrite drops the column that partitions the table.
	j := job{mode: target.Overwrite, rows: rows("5 eu e"), flat: true, extra: rows("x")}
	table := must(l.format.Open(t.Context(), l.request(j)))(t)
	d := j.definition(nil)
	d.Fields = slices.Delete(d.Fields, 1, 2)
	d = must(table.Prepare(d))(t).Definition
	stage := must(table.Begin(t.Context(), d))(t)
	if err := j.write(t.Context(), stage, d); err != nil {
		t.Fatal(err)
	}
	must(stage.Commit(t.Context(), l.request(j).Change()))(t)
	l.load(job{mode: target.Append, rows: rows("6 us f")})
	l.want("SELECT * FROM t", `[5,"e","e"]`, `[6,"f",null]`)

	l.load(job{mode: target.Undo, undo: 5})
	l.want("SELECT * FROM t", `[5,"e","e"]`)
	l.load(job{mode: target.Undo, undo: 4})
	l.want("SELECT * FROM t WHERE region IN ('eu', 'us')", `[3,"us","y"]`, `[4,"eu","d"]`)
	l.want(`SELECT partition.region FROM "t$partitions"`, `["eu"]`, `["us"]`)
	l.load(job{mode: target.Undo, undo: 3})
	l.want("SELECT * FROM t", `[1,"eu","x"]`, `[2,"eu","b"]`, `[3,"us","y"]`)
	l.load(job{mode: target.Undo, undo: 2})

	// The table has one ref, so expiry goes by what each snapshot says that it removed.
	l.vacuum()
	l.query(`INSERT INTO t VALUES (7, 'eu', 'g')`)
	l.want("SELECT * FROM t", `[1,"eu","a"]`, `[2,"eu","b"]`, `[3,"us","c"]`, `[7,"eu","g"]`)
	l.load(job{mode: target.Undo, undo: 1})
	l.want("SELECT * FROM t", `[7,"eu","g"]`)
}

func TestTrinoFollowsTheAdviceAfterARollBackToTheAnchor(t *testing.T) {
	l := newLake(t)
	first := named(target.Append, "a")
	first.inputs = manyInputs("a")
	l.load(first)
	l.load(named(target.Append, "b"))
	l.rollBackTo(strings.Trim(l.query(`SELECT snapshot_id FROM "t$snapshots" ORDER BY committed_at LIMIT 1`)[0], "[]"))
	_, err := l.try(t.Context(), named(target.Append, "c"))
	call := regexp.MustCompile(`CALL .*\)`).FindString(fmt.Sprint(err))
	if call == "" {
		t.Fatalf("the load gave %v", err)
	}
	l.query("%s", call)
	l.load(named(target.Append, "c"))
	l.vacuum()
	l.want("SELECT value FROM t", `["a"]`, `["b"]`, `["c"]`)
	l.hasIDs("abc")
}

func TestTheRecordSurvivesTrinosUpkeepAndFollowsItsRollBack(t *testing.T) {
	l := newLake(t)
	load := func(mode target.Mode, name string) {
		j := named(mode, name)
		j.inputs = manyInputs(name)
		j.change = func(r *target.Request) { r.LoadID, r.Label = name, strings.Repeat("long", 500) }
		l.load(j)
	}
	load(target.Append, "a")
	load(target.Append, "b")
	l.query(`ALTER TABLE t EXECUTE optimize`)
	l.vacuum()
	if segments := strings.Join(l.Keys(t, "t/"+journal.Folder), " "); !strings.Contains(segments, ".entries") || !strings.Contains(segments, ".inputs") {
		t.Fatalf("the segments are %q", segments)
	}
	l.hasIDs("ab")
	l.hasInputs(slices.Concat(manyInputs("a"), manyInputs("b"))...)
	l.want("SELECT value FROM t", `["a"]`, `["b"]`)
	l.want(`SELECT count(*) FROM "t$files"`, `[1]`)
	l.want(`SELECT count(*) FROM "t$history" WHERE is_current_ancestor`, `[1]`)
	l.want("SELECT value FROM t FOR TIMESTAMP AS OF current_timestamp - INTERVAL '0.001' SECOND", `["a"]`, `["b"]`)
	if _, err := l.Trino.Run(t.Context(), "SELECT * FROM t FOR TIMESTAMP AS OF TIMESTAMP '2000-01-01 00:00:00 UTC'"); err == nil || !strings.Contains(err.Error(), "No version history") {
		t.Errorf("travel to before the table gave %v", err)
	}

	optimized := l.newestSnapshot()
	load(target.Overwrite, "c")
	overwritten := l.newestSnapshot()
	l.rollBackTo(optimized)
	l.hasIDs("ab")
	l.rollBackTo(overwritten)
	l.hasIDs("abc")
	l.hasInputs(manyInputs("c")...)
	l.rollBackTo(optimized)
	l.query(`INSERT INTO t VALUES (2, 'us', 'theirs')`)
	l.vacuum()
	load(target.Append, "d")
	l.vacuum()
	l.hasIDs("abd")
	l.hasInputs(slices.Concat(manyInputs("a"), manyInputs("b"), manyInputs("d"))...)
	l.want("SELECT value FROM t", `["a"]`, `["b"]`, `["d"]`, `["theirs"]`)
	l.pyicebergReads("['a', 'b', 'd', 'theirs']")
}

func (l lake) pyicebergReads(values string) {
	l.t.Helper()
	entry := must(l.format.connect(l.request(job{})))(l.t)
	got := rig.Python(l.t, `
import os, sys
from pyiceberg.table import StaticTable
table = StaticTable.from_metadata(sys.argv[1],
    {"s3.endpoint": os.environ["AWS_ENDPOINT_URL_S3"], "s3.region": os.environ["AWS_REGION"], "s3.resolve-region": "false"})
print(sorted(table.scan().to_arrow()["value"].to_pylist()))
`, must(entry.registry.current(l.t.Context()))(l.t).File)
	if got != values {
		l.t.Errorf("pyiceberg read %s, want %s", got, values)
	}
}

// The snapshots that stay behind a gap in the ancestry have added files that are still live.
func TestTrinosExpiryLosesNoRowAfterOurs(t *testing.T) {
	l := newLake(t)
	l.format.retention = retention{newest: 1, removals: 1, batch: 1}
	l.load(job{mode: target.Append, rows: rows("1 eu a", "2 us b")})
	first := l.newestSnapshot()
	l.load(job{mode: target.OverwritePartitions, rows: rows("3 us c")})
	for _, row := range rows("4 eu d", "5 eu e", "6 eu f") {
		l.load(job{mode: target.Append, rows: rows(row)})
	}
	l.want(`SELECT count(*) FROM "t$snapshots" WHERE year(committed_at) > 1970`, "[3]")
	l.want("SELECT value FROM t FOR VERSION AS OF "+first, `["a"]`, `["b"]`)
	l.vacuum()
	l.want("SELECT value FROM t", `["a"]`, `["c"]`, `["d"]`, `["e"]`, `["f"]`)
	if data := l.Keys(t, "t/data/"); len(data) != 5 {
		t.Errorf("the data files are %q", data)
	}
	l.pyicebergReads("['a', 'c', 'd', 'e', 'f']")
}

func TestTrinosTableIsCompactedAlteredAndExpired(t *testing.T) {
	l := newLake(t)
	l.query(`CREATE TABLE t (id bigint, region varchar, value varchar, n integer, gone varchar)
		WITH (format = 'ORC', location = '%s', partitioning = ARRAY['region'], sorted_by = ARRAY['value', 'gone DESC'])`, strings.TrimSuffix(l.location, "/"))
	l.query(`INSERT INTO t VALUES (1, 'eu', 'a', 10, 'p'), (2, 'eu', 'b', 20, 'q'), (3, NULL, 'c', 30, 'r'), (4, NULL, 'd', 40, 's')`)
	l.query(`DELETE FROM t WHERE id = 3`)
	l.query(`UPDATE t SET value = 'x' WHERE id = 2`)
	theirs := l.newestSnapshot()
	if got := target.SortOrder(l.state().Definition.Remembered.SortBy); got != "value,gone desc" {
		t.Errorf("the order is %q", got)
	}
	l.load(compaction())
	l.want("SELECT id, region, value FROM t", `[1,"eu","a"]`, `[2,"eu","x"]`, `[4,null,"d"]`)
	l.want(`SELECT content, count(*) FROM "t$files" GROUP BY 1`, `[0,2]`)

	l.load(job{mode: target.Alter, reshape: func(d *target.Definition) {
		d.Fields[0].Name, d.Fields[1].Name, d.Fields[3].Type.Kind = "key", "area", schema.BigInt
		d.PartitionKeys[0].Name, d.PartitionKeys[0].Source = "area", rows("area")
		d.Fields, d.Remembered.SortBy = d.Fields[:4], d.Remembered.SortBy[:1]
	}})
	l.want("SELECT key, area, value, n, typeof(n) FROM t WHERE area = 'eu' AND n > 10", `[2,"eu","x",20,"bigint"]`)
	l.load(job{mode: target.Alter, rewrites: true, reshape: func(d *target.Definition) {
		d.Fields[1].Type.Kind, d.PartitionKeys, d.Format, d.Compression = schema.Binary, nil, writers.Parquet, writers.Snappy
		d.Remembered.SortBy = nil
	}})
	l.want("SELECT id, region, value, gone FROM t FOR VERSION AS OF "+theirs, `[1,"eu","a","p"]`, `[2,"eu","x","q"]`, `[4,null,"d","s"]`)
	l.load(expiry())
	isMetadata := func(key string) bool { return strings.HasSuffix(key, ".json") || strings.HasSuffix(key, ".avro") }
	if files := slices.DeleteFunc(l.Keys(t, "t/"), isMetadata); len(files) != 1 {
		t.Errorf("the data and statistics files are %q", files)
	}
	l.query(`INSERT INTO t VALUES (5, to_utf8('us'), 'e', 50)`)
	l.vacuum()
	l.want("SELECT key, from_utf8(area), value, n FROM t", `[1,"eu","a",10]`, `[2,"eu","x",20]`, `[4,null,"d",40]`, `[5,"us","e",50]`)
	l.pyicebergReads("['a', 'd', 'e', 'x']")
}
