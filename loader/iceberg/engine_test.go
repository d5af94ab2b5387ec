//go:build engine

package iceberg_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/dev/rig"
	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/loader/iceberg"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

type lake struct {
	*rig.Rig
	t *testing.T
}

func newLake(t *testing.T) lake {
	r := rig.New(t)
	r.Trino.Catalog = "iceberg"
	return lake{r, t}
}

func (l lake) table(name string, partitionBy ...string) loader.Config {
	return loader.Config{
		Database: l.Database, Table: name, Location: l.Location(name), PartitionBy: partitionBy, Key: []string{"id"},
		TableFormat: iceberg.Format(), Register: loader.RegisterGlue,
	}
}

func (l lake) run(sql string, args ...any) []string {
	l.t.Helper()
	return l.Trino.Query(l.t, fmt.Sprintf(sql, args...)).Lines()
}

// want checks a query's rows, in any order.
func (l lake) want(sql string, want ...string) {
	l.t.Helper()
	got := l.Trino.Query(l.t, sql).Lines()
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		l.t.Errorf("%s\ngot  %s\nwant %s", sql, strings.Join(got, " "), strings.Join(want, " "))
	}
}

func declared(t *testing.T, columns string) []schema.Field {
	fields, err := schema.Parse([]byte(columns))
	if err != nil {
		t.Fatal(err)
	}
	return fields
}

func eachFormat(t *testing.T, test func(t *testing.T, l lake, format writers.Format)) {
	for _, format := range []writers.Format{writers.Parquet, writers.ORC} {
		t.Run(string(format), func(t *testing.T) { test(t, newLake(t), format) })
	}
}

func TestTrinoReadsEveryTypeAndFindsItByItsBounds(t *testing.T) {
	values := []struct{ typ, json, sql string }{
		{"boolean", `true`, `true`},
		{"tinyint", `-128`, `-128`},
		{"smallint", `32767`, `32767`},
		{"int", `-2147483647`, `-2147483647`},
		{"bigint", `9007199254740993`, `9007199254740993`},
		{"float", `0.1`, `REAL '0.1'`},
		{"double", `-1.5e300`, `-1.5e300`},
		{"decimal(5,2)", `-1.28`, `-1.28`},
		{"decimal(18,0)", `123456789012345678`, `DECIMAL '123456789012345678'`},
		{"decimal(38,10)", `-1234567890123456789012345678.0123456789`, `DECIMAL '-1234567890123456789012345678.0123456789'`},
		{"string", `"` + strings.Repeat("é😀", 90) + `"`, `'` + strings.Repeat("é😀", 90) + `'`},
		{"char(5)", `"ab"`, `'ab'`},
		{"varchar(3)", `""`, `''`},
		{"binary", `"AP8="`, `X'00ff'`},
		{"date", `"1969-12-31"`, `DATE '1969-12-31'`},
		{"timestamp", `"2024-10-15T11:12:13.456789+02:00"`, `TIMESTAMP '2024-10-15 09:12:13.456789'`},
		{"timestamp", `"1950-01-01 00:00:00.123457"`, `TIMESTAMP '1950-01-01 00:00:00.123457'`},
		{"array<array<int>>", `[[1],[]]`, `ARRAY[ARRAY[1], ARRAY[]]`},
		{"map<string,struct<n:bigint>>", `{"K":{"n":1}}`, `MAP(ARRAY['K'], ARRAY[CAST(ROW(1) AS ROW(n bigint))])`},
		{"struct<a:date,l:array<string>>", `{"a":"2024-02-29","l":["x"]}`, `ROW(DATE '2024-02-29', ARRAY['x'])`},
	}
	columns, record := "id int", `{"id":1`
	var equal, null []string
	for i, v := range values {
		columns += fmt.Sprintf(", c%d %s", i, v.typ)
		record += fmt.Sprintf(`,"c%d":%s`, i, v.json)
		equal, null = append(equal, fmt.Sprintf("c%d = %s", i, v.sql)), append(null, fmt.Sprintf("c%d IS NULL", i))
	}
	eachFormat(t, func(t *testing.T, l lake, format writers.Format) {
		config := l.table("t")
		config.Format, config.Schema = format, declared(t, columns)
		if result := load(t, config, loader.Error, record+"}", `{"id":2}`); len(result.Warnings) != 4 {
			t.Errorf("warnings %q", result.Warnings)
		}
		l.want("SELECT id FROM t WHERE c19.a = DATE '2024-02-29' AND "+strings.Join(equal, " AND "), "[1]")
		l.want("SELECT id FROM t WHERE c19.a IS NULL AND "+strings.Join(null, " AND "), "[2]")
	})
}

func TestTrinoReadsEveryModeAndTravelsBackThroughThem(t *testing.T) {
	eachFormat(t, func(t *testing.T, l lake, format writers.Format) {
		config := l.table("t", "region")
		config.Format, config.Columns = format, []string{"id int"}
		load(t, config, loader.Error, `{"id":1,"region":"eu","s":{"a":1}}`, `{"id":2,"region":"us"}`, `{"id":3,"region":""}`, `{"id":4}`)
		config.Columns = []string{"id bigint"}
		load(t, config, loader.Append, `{"id":5000000000,"region":"eu","s":{"b":"x"},"more":true}`)
		load(t, config, loader.OverwritePartitions, `{"id":6,"region":"us"}`, `{"id":7,"region":null}`)
		load(t, config, loader.Ignore, `{"id":8,"region":"us"}`)
		l.want("SELECT * FROM t WHERE id > 0",
			`[1,"eu",[1,null],null]`, `[5000000000,"eu",[null,"x"],true]`, `[3,"",null,null]`, `[6,"us",null,null]`, `[7,null,null,null]`)

		// The column that partitioned the table first changes its type, and then goes.
		config.PartitionBy, config.Columns = []string{"bucket(2, id),region"}, nil
		load(t, config, loader.Overwrite, `{"region":12,"id":9}`)
		l.want("SELECT * FROM t WHERE region = 12", `[12,9]`)
		config.PartitionBy = nil
		load(t, config, loader.Overwrite, `{"id":10}`)
		l.want("SELECT * FROM t", `[10]`)
		l.want(`SELECT record_count FROM "t$partitions"`, `[1]`)

		var versions []string
		for i, id := range l.run(`SELECT snapshot_id FROM "t$snapshots" ORDER BY committed_at`) {
			versions = append(versions, fmt.Sprintf("SELECT %d, sum(id) FROM t FOR VERSION AS OF %s", i, strings.Trim(id, "[]")))
		}
		l.want(strings.Join(versions, " UNION ALL "), "[0,10]", "[1,5000000010]", "[2,5000000017]", "[3,9]", "[4,10]")
		l.want(strings.Replace(versions[0], "sum(id)", "id, region", 1)+" WHERE id = 1", `[0,1,"eu"]`)
	})
}

func TestEveryTransformGivesTrinosPartitionsAndPrunes(t *testing.T) {
	// Each key has a column of its own, and two values that fall apart.
	keys := []struct{ transform, typ, a, b, literal string }{
		{"year(@)", "timestamp", `"1969-12-31 23:59:59.999999"`, `"2024-01-01 00:00:00"`, `TIMESTAMP '1969-12-31 23:59:59.999999'`},
		{"month(@)", "date", `"1969-11-30"`, `"2024-10-15"`, `DATE '1969-11-30'`},
		{"day(@)", "timestamp", `"1969-12-30 12:00:00"`, `"2024-10-15 23:59:59"`, `TIMESTAMP '1969-12-30 12:00:00'`},
		{"hour(@)", "timestamp", `"1969-12-31 22:30:00"`, `"2024-10-15 11:00:00"`, `TIMESTAMP '1969-12-31 22:30:00'`},
		{"bucket(97, @)", "int", `-34`, `35`, `-34`},
		{"bucket(97, @)", "string", `"é😀"`, `"iceberg"`, `'é😀'`},
		{"bucket(97, @)", "decimal(20,2)", `-1.28`, `14.20`, `-1.28`},
		{"bucket(97, @)", "timestamp", `"2017-11-16 22:31:08"`, `"1960-01-01 00:00:00"`, `TIMESTAMP '2017-11-16 22:31:08'`},
		{"truncate(10, @)", "bigint", `-1`, `19`, `-1`},
		{"truncate(2, @)", "string", `"😀é/x"`, `"a"`, `'😀é/x'`},
		{"truncate(50, @)", "decimal(30,2)", `-1234567890123456789012.65`, `10.65`, `DECIMAL '-1234567890123456789012.65'`},
		{"@", "string", `"a/b=c %+#?"`, `""`, `'a/b=c %+#?'`},
		{"@", "boolean", `true`, `false`, `true`},
		{"@", "float", `0.1`, `-2`, `REAL '0.1'`},
		{"@", "double", `1e-300`, `1e21`, `1e-300`},
		{"@", "date", `"0001-01-01"`, `"9999-12-31"`, `DATE '0001-01-01'`},
		{"@", "timestamp", `"1969-12-31 23:59:59.000001"`, `"2024-10-15 11:12:13"`, `TIMESTAMP '1969-12-31 23:59:59.000001'`},
	}
	l := newLake(t)
	config := l.table("ours")
	columns, a, b := "id int", `{"id":1`, `{"id":2`
	var theirs, filters []string
	for i, k := range keys {
		name := fmt.Sprint("c", i)
		term := strings.Replace(k.transform, "@", name, 1)
		config.PartitionBy = append(config.PartitionBy, term)
		if function, rest, ok := strings.Cut(term, "("); ok && strings.Contains(rest, ",") {
			width, _, _ := strings.Cut(rest, ",")
			term = fmt.Sprintf("%s(%s, %s)", function, name, width)
		}
		theirs = append(theirs, "'"+term+"'")
		columns, a, b = columns+", "+name+" "+k.typ, fmt.Sprintf("%s,%q:%s", a, name, k.a), fmt.Sprintf("%s,%q:%s", b, name, k.b)
		filters = append(filters, fmt.Sprintf("SELECT id FROM ours WHERE %s = %s", name, k.literal))
	}
	config.Schema = declared(t, columns)
	load(t, config, loader.Error, a+"}", b+"}", `{"id":3}`)
	l.run("CREATE TABLE theirs WITH (location = '%s', partitioning = ARRAY[%s]) AS SELECT * FROM ours",
		strings.TrimSuffix(l.Location("theirs"), "/"), strings.Join(theirs, ","))
	want := l.run(`SELECT partition FROM "theirs$partitions"`)
	l.want(`SELECT partition FROM "ours$partitions"`, want...)

	// Each of Trino's partitions must be recognised, and written again, as it was.
	onto := l.table("theirs")
	load(t, onto, loader.OverwritePartitions, a+"}", `{"id":3}`)
	load(t, onto, loader.Upsert, b+"}")
	l.want(`SELECT partition FROM "theirs$partitions"`, want...)
	l.want("SELECT id FROM theirs", "[1]", "[2]", "[3]")

	// A query that opened another row's file would now fail.
	for _, line := range l.run(`SELECT "$path" FROM ours WHERE id > 1`) {
		key := strings.TrimPrefix(strings.Trim(line, `["]`), "s3://"+l.Bucket+"/")
		if _, err := l.S3.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: &l.Bucket, Key: &key}); err != nil {
			t.Fatal(err)
		}
	}
	l.want(strings.Join(filters, " UNION ALL "), slices.Repeat([]string{"[1]"}, len(keys))...)
	if _, err := l.Trino.Run(t.Context(), "SELECT sum(id) FROM ours"); err == nil {
		t.Error("the other files are still there")
	}
}

func TestEmptyAndPromotedPartitionValuesSurviveRewrites(t *testing.T) {
	l := newLake(t)
	config := l.table("t", "s,b,n,f")
	config.Columns = []string{"b binary", "n int", "f float"}
	record := func(id int, s string) string { return fmt.Sprintf(`{"id":%d,"s":%q,"b":"AA==","n":-1,"f":0.5}`, id, s) }
	load(t, config, loader.Error, record(1, ""), record(2, ""), record(3, "x"), record(4, "y"))
	l.run(`INSERT INTO t VALUES (7, '', X'', -1, 0.5), (8, 'y', X'00', -1, 0.5)`)
	config.Columns = []string{"n bigint", "f double"}
	load(t, config, loader.OverwritePartitions, record(5, "y"))
	load(t, config, loader.Upsert, record(2, "x"))
	load(t, config, loader.Append, record(6, ""))
	l.want("SELECT id FROM t WHERE s = '' AND b = X'00' AND n = -1 AND f = 0.5", "[1]", "[6]")
	l.want("SELECT id FROM t WHERE b = X''", "[7]")
	l.want("SELECT id FROM t WHERE s >= 'x' AND b IS NOT NULL", "[2]", "[3]", "[5]")
}

// Old rows are found by each type of key, in Trino's files and in ours.
func TestUpsertByEveryTypeOfKey(t *testing.T) {
	l := newLake(t)
	l.run(`CREATE TABLE t WITH (location = '%s') AS SELECT true b, -1 i, CAST(-2 AS bigint) l, CAST(-1.28 AS decimal(9,2)) d9, CAST(-1.28 AS decimal(18,2)) d18,
		CAST(-1.28 AS decimal(22,2)) d22, 'é' s, X'00ff' x, DATE '1969-12-31' d, TIMESTAMP '1969-12-31 23:59:59.999999' ts, v
		FROM (VALUES 0, 1) t(v)`, strings.TrimSuffix(l.Location("t"), "/"))
	config := l.table("t")
	config.Key = strings.Fields("b i l d9 d18 d22 s x d ts")
	const key = `{"i":-1,"l":-2,"d9":-1.28,"d18":-1.28,"d22":-1.28,"s":"é","x":"AP8=","d":"1969-12-31","ts":"1969-12-31 23:59:59.999999",`
	load(t, config, loader.Upsert, key+`"b":true,"v":2}`, key+`"b":false,"v":3}`)
	load(t, config, loader.Upsert, key+`"b":true,"v":4}`)
	l.want("SELECT v FROM t", "[3]", "[4]")
}

func TestLoadsIntoATableThatTrinoMadeAndChanged(t *testing.T) {
	l := newLake(t)
	l.run(`CREATE TABLE t (id int NOT NULL, gone int, region varchar, old_name varchar) COMMENT 'orders'
		WITH (location = '%s', partitioning = ARRAY['region'], sorted_by = ARRAY['id'])`, strings.TrimSuffix(l.Location("t"), "/"))
	l.run(`INSERT INTO t VALUES (1, 0, 'eu', 'a'), (2, 0, 'eu', 'b'), (3, 0, 'eu', 'c'), (4, 0, 'us', 'd'), (5, 0, 'us', 'e')`)
	l.run(`UPDATE t SET old_name = 'updated' WHERE id = 1`)
	l.run(`ALTER TABLE t DROP COLUMN gone`)
	l.run(`ALTER TABLE t RENAME COLUMN old_name TO v`)
	l.run(`ALTER TABLE t ALTER COLUMN id SET DATA TYPE bigint`)
	l.run(`ALTER TABLE t SET PROPERTIES partitioning = ARRAY['bucket(id, 2)']`)
	l.run(`DELETE FROM t WHERE v = 'b'`)

	config := l.table("t")
	load(t, config, loader.Append, `{"id":6,"region":"eu","v":"f","gone":"back"}`)
	load(t, config, loader.Upsert, `{"id":1,"v":"x"}`, `{"id":2,"v":"y"}`, `{"id":4,"v":"first"}`, `{"id":4,"v":"z"}`)
	l.want("SELECT id, v, gone FROM t", `[1,"x",null]`, `[2,"y",null]`, `[3,"c",null]`, `[4,"z",null]`, `[5,"e",null]`, `[6,"f","back"]`)
	config.IfExists, config.Key = loader.OverwritePartitions, nil
	if _, err := try(t, config, `{"id":1}`); !errors.Is(err, loader.ErrConfig) || !strings.Contains(err.Error(), "earlier partitioning") {
		t.Errorf("overwrite-partitions across specs: %v", err)
	}
	config.IfExists = loader.Append
	if _, err := try(t, config, `{"v":"no id"}`); !errors.Is(err, loader.ErrBadRecord) {
		t.Errorf("a null in a required column: %v", err)
	}

	l.run(`ALTER TABLE t EXECUTE optimize`)
	load(t, l.table("t"), loader.Upsert, `{"id":3,"v":"w"}`)
	l.want("SELECT id, v FROM t", `[1,"x"]`, `[2,"y"]`, `[3,"w"]`, `[4,"z"]`, `[5,"e"]`, `[6,"f"]`)
	if ddl := l.run("SHOW CREATE TABLE t")[0]; !strings.Contains(ddl, "COMMENT 'orders'") || !strings.Contains(ddl, "sorted_by") || !strings.Contains(ddl, "NOT NULL") {
		t.Errorf("got %s", ddl)
	}
}

func TestTrinoChangesOurTable(t *testing.T) {
	l := newLake(t)
	config := l.table("t", "día=day(at)")
	config.LoadID = "first"
	load(t, config, loader.Upsert, `{"id":1,"at":"2024-10-15 01:00:00","v":"a"}`, `{"id":2,"at":"2024-10-15 02:00:00","v":"b"}`,
		`{"id":3,"at":"2024-10-15 03:00:00","v":"c"}`, `{"id":1,"at":"2024-10-16 01:00:00","v":"moved"}`)
	l.run(`INSERT INTO t VALUES (4, TIMESTAMP '2024-10-15 04:00:00', 'd')`)
	l.run(`DELETE FROM t WHERE id = 2`)
	l.run(`ALTER TABLE t EXECUTE optimize`)
	if status := load(t, config, loader.Upsert, `{"id":9}`).Status; status != loader.StatusAlreadyLoaded {
		t.Errorf("a repeat was %s", status)
	}
	config.LoadID = ""
	load(t, config, loader.Upsert, `{"id":3,"at":"2024-10-17 00:00:00","v":"new"}`)
	load(t, config, loader.OverwritePartitions, `{"id":5,"at":"2024-10-16 00:00:00","v":"e"}`)
	load(t, config, loader.Append, `{"id":6,"v":"soon replaced"}`)

	l.Trino.Session = []string{"iceberg.expire_snapshots_min_retention=0s"}
	l.run(`ALTER TABLE t EXECUTE expire_snapshots(retention_threshold => '0s')`)
	load(t, config, loader.Upsert, `{"id":6,"v":"f"}`)
	l.want("SELECT id, v FROM t", `[3,"new"]`, `[4,"d"]`, `[5,"e"]`, `[6,"f"]`)
	data := slices.DeleteFunc(l.Keys(t, "t/data/"), func(key string) bool { return !strings.Contains(key, "2024-10-16") })
	if len(data) != 1 {
		t.Errorf("after expiry the replaced day has %q", data)
	}
}

func TestAReaderSeesTheOldRowsOrTheNew(t *testing.T) {
	l := newLake(t)
	records := func(n int) (list []string) {
		for id := range n {
			list = append(list, fmt.Sprintf(`{"id":%d,"p":%d}`, id, id%10))
		}
		return list
	}
	config := l.table("t", "p")
	load(t, config, loader.Error, records(1000)...)
	answers := make(chan string, 1000)
	ctx, stop := context.WithCancel(t.Context())
	var reader sync.WaitGroup
	defer reader.Wait()
	defer stop()
	reader.Go(func() {
		for ctx.Err() == nil {
			answer, err := l.Trino.Run(t.Context(), "SELECT count(id) FROM t")
			answers <- fmt.Sprint(answer.Lines(), err)
		}
	})
	// The overwrites follow one another without a pause, until the reader has met both states.
	seen := map[string]int{}
	for round := 0; seen["[[1000]] <nil>"] < 2 || seen["[[1500]] <nil>"] < 2; round++ {
		load(t, config, loader.Overwrite, records(1500-round%2*500)...)
		for len(answers) > 0 {
			answer := <-answers
			seen[answer]++
			if answer != "[[1000]] <nil>" && answer != "[[1500]] <nil>" {
				t.Fatalf("the reader saw %s", answer)
			}
		}
	}
}

func TestEightRacingUpsertsAllLand(t *testing.T) {
	l := newLake(t)
	config := l.table("t", "p")
	config.IfExists = loader.Upsert
	var loads sync.WaitGroup
	for i := 1; i <= 8; i++ {
		loads.Go(func() {
			if _, err := try(t, config, fmt.Sprintf(`{"id":%d,"p":0}`, i), fmt.Sprintf(`{"id":100,"p":%d}`, i%2)); err != nil {
				t.Error(err)
			}
		})
	}
	loads.Wait()
	l.want("SELECT count(*), sum(id) FROM t", "[9,136]")
	l.want(`SELECT count(*) FROM "t$snapshots"`, "[8]")
	if left := l.Keys(t, "t/_athenaload/"); len(left) > 0 {
		t.Errorf("left %q", left)
	}
}

// openGlue begins a Python program that uses pyiceberg's Glue catalog.
const openGlue = `
import os, sys
from pyiceberg.catalog import load_catalog
glue = load_catalog("glue", **{"type": "glue", "glue.endpoint": os.environ["AWS_ENDPOINT_URL_GLUE"],
    "s3.endpoint": os.environ["AWS_ENDPOINT_URL_S3"], "s3.region": os.environ["AWS_REGION"], "s3.resolve-region": "false"})
`

// Other engines stand in for Athena's DDL: one that creates the table, and one that wants an empty location.
func TestRegisteringThroughDDL(t *testing.T) {
	for name, create := range map[string]func(context.Context, lake) error{
		"pyiceberg": func(ctx context.Context, l lake) error {
			return exec.CommandContext(ctx, os.Getenv("RIG_PYTHON"), "-c", openGlue+`
import pyarrow as pa
glue.create_table(sys.argv[1], pa.schema({"id": pa.int64(), "s": pa.struct({"tags": pa.list_(pa.string())})}), sys.argv[2])
`, l.Database+".t", l.Location("t")).Run()
		},
		"Trino": func(ctx context.Context, l lake) error {
			_, err := l.Trino.Run(ctx, fmt.Sprintf(`CREATE TABLE t (id bigint) WITH (location = '%s')`, strings.TrimSuffix(l.Location("t"), "/")))
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			fake := fakeaws.Start(t, fakeaws.Options{AthenaOnly: true, Execute: func(ctx context.Context, _ fakeaws.Statement) (fakeaws.Result, error) {
				return fakeaws.Result{}, create(ctx, l)
			}})
			t.Setenv("AWS_ENDPOINT_URL_ATHENA", fake.URL())
			config := l.table("t")
			config.Register, config.Connection.QueryResults = loader.RegisterAthena, l.Location("results")
			result := load(t, config, loader.Error, `{"id":1,"s":{"tags":["a"]}}`)
			queries, throughGlue := fake.Queries(), strings.Contains(fmt.Sprint(result.Warnings), "created through Glue")
			if len(queries) != 1 || queries[0].SQL != result.DDL || throughGlue != (name == "Trino") || !throughGlue && queries[0].ID != result.QueryID {
				t.Errorf("ran %+v for %+v", queries, result)
			}
			l.run(`INSERT INTO t VALUES (2, NULL)`)
			l.want("SELECT id, s.tags FROM t", `[1,["a"]]`, `[2,null]`)
		})
	}
}

func TestPyIcebergReadsAFolderAndAGlueTable(t *testing.T) {
	l := newLake(t)
	folder := inFolder(t)
	folder.Key, folder.PartitionBy = []string{"id"}, []string{"region,month(at)"}
	for _, config := range []loader.Config{folder, l.table("t", "region,month(at)")} {
		load(t, config, loader.Append, `{"id":1,"region":"e u/","at":"2024-10-15"}`, `{"id":2,"region":"e u/","at":"2024-10-16"}`)
		load(t, config, loader.Append, `{"id":3,"region":"us","at":"2024-11-01","s":{"l":[1]}}`)
		load(t, config, loader.Upsert, `{"id":1,"region":"us","at":"2024-11-02"}`)
	}
	got := rig.Python(t, openGlue+`
from pyiceberg.table import StaticTable
for table in StaticTable.from_metadata(sys.argv[1]), glue.load_table(sys.argv[2]):
    print([(r["id"], r["region"], str(r["at"]), r["s"]) for r in table.scan().to_arrow().sort_by("id").to_pylist()],
        len(list(table.scan("at >= '2024-11-01'").plan_files())), len(table.scan(snapshot_id=table.history()[0].snapshot_id).to_arrow()))
`, folder.Location, l.Database+".t")
	const want = `[(1, 'us', '2024-11-02', None), (2, 'e u/', '2024-10-16', None), (3, 'us', '2024-11-01', {'l': [1]})] 2 2`
	if got != want+"\n"+want {
		t.Errorf("got\n%s", got)
	}
}
