//go:build engine

package iceberg_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/rig"
	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/writers"
)

// The two UUIDs are in one order as signed numbers, and in the other as unsigned.
const (
	highUUID = "f79c3e09-677c-4bbd-a479-3f349cb785e7"
	lowUUID  = "0db3e2a8-9d1d-42b9-aa7b-74ebe558dceb"

	highJSON = `"at":"2024-10-15T01:12:13.456789+02:00","u":"` + highUUID + `","tm":"23:59:59.999999"`
	lowJSON  = `"at":"1969-12-30 23:00:00","u":"` + lowUUID + `","tm":"00:00:01"`
	highSQL  = `TIMESTAMP '2024-10-14 23:12:13.456789 UTC', UUID '` + highUUID + `', TIME '23:59:59.999999'`
	lowSQL   = `TIMESTAMP '1969-12-30 23:00:00.000000 UTC', UUID '` + lowUUID + `', TIME '00:00:01.000000'`

	foreignColumns = "at timestamp(6) with time zone, u uuid, tm time(6)"
)

// wantFiltered checks that a filter on each column finds just the high row, and just the low one.
func (l lake) wantFiltered(prefix string, high, low int) {
	l.t.Helper()
	var queries, want []string
	for id, values := range map[int]string{high: highSQL, low: lowSQL} {
		for i, value := range strings.Split(values, ", ") {
			column := prefix + []string{"at", "u", "tm"}[i]
			queries = append(queries, fmt.Sprintf("SELECT '%s', id FROM t WHERE %[1]s = %s", column, value))
			want = append(want, fmt.Sprintf("[%q,%d]", column, id))
		}
	}
	l.want(strings.Join(queries, " UNION ALL "), want...)
}

func TestTypesThatHiveLacksLoadAtAnyDepth(t *testing.T) {
	eachFormat(t, func(t *testing.T, l lake, format writers.Format) {
		l.run(`CREATE TABLE t (id int, %s, s row(%[1]s), a array(row(%[1]s)), m map(uuid, time(6))) WITH (location = '%s', format = '%s')`,
			foreignColumns, strings.TrimSuffix(l.Location("t"), "/"), strings.ToUpper(string(format)))
		record := func(id int, values string) string {
			return fmt.Sprintf(`{"id":%d,%s,"s":{%[2]s},"a":[{%[2]s},null],"m":{%q:"12:30:00.5"}}`, id, values, lowUUID)
		}
		load(t, l.table("t"), loader.Append, record(1, highJSON), record(2, lowJSON), `{"id":3}`)
		load(t, l.table("t"), loader.Append, `{"id":4,"s":{"more":true}}`)
		l.wantFiltered("", 1, 2)
		l.wantFiltered("s.", 1, 2)
		l.want(fmt.Sprintf("SELECT id FROM t WHERE a[1] = ROW(%s) AND a[2] IS NULL AND m[UUID '%s'] = TIME '12:30:00.5'", highSQL, lowUUID), "[1]")
		l.want("SELECT id FROM t WHERE at < TIMESTAMP '1970-01-01 00:00:00 UTC' AND tm < TIME '01:00:00'", "[2]")
		l.want("SELECT id, s.more FROM t WHERE at IS NULL AND u IS NULL AND tm IS NULL", "[3,null]", "[4,true]")
	})
}

func TestTypesThatHiveLacksPartitionAndIdentifyRows(t *testing.T) {
	for _, partitioning := range []string{"", "'at', 'u', 'tm'", "'day(at)', 'bucket(u, 97)', 'bucket(tm, 97)'", "'hour(at)', 'bucket(at, 97)'"} {
		t.Run(partitioning, func(t *testing.T) {
			l := newLake(t)
			l.run(`CREATE TABLE t (id int, %s) WITH (location = '%s', partitioning = ARRAY[%s])`,
				foreignColumns, strings.TrimSuffix(l.Location("t"), "/"), partitioning)
			l.run(`INSERT INTO t VALUES (1, %s), (2, %s)`, highSQL, lowSQL)
			const partitions = `SELECT partition FROM "t$partitions"`
			var trinos []string
			if partitioning != "" {
				trinos = l.run(partitions)
			}
			config := l.table("t")
			config.Key = []string{"at", "u", "tm"}
			load(t, config, loader.Upsert, `{"id":3,`+highJSON+`}`, `{"id":4,`+lowJSON+`}`)
			l.wantFiltered("", 3, 4)
			load(t, config, loader.Upsert, `{"id":5,`+highJSON+`}`)
			l.wantFiltered("", 5, 4)
			if partitioning == "" {
				return
			}
			l.run(`INSERT INTO t VALUES (6, %s)`, lowSQL)
			load(t, config, loader.OverwritePartitions, `{"id":7,`+lowJSON+`}`)
			l.wantFiltered("", 5, 7)
			l.want(partitions, trinos...)
		})
	}
}

func TestADeclaredTimestampFillsATimestampWithAZone(t *testing.T) {
	l := newLake(t)
	l.run(`CREATE TABLE t (id int, %s) WITH (location = '%s')`, foreignColumns, strings.TrimSuffix(l.Location("t"), "/"))
	config := l.table("t")
	config.Columns = []string{"at timestamp"}
	load(t, config, loader.Append, `{"id":1,`+highJSON+`}`, `{"id":2,`+lowJSON+`}`)
	l.wantFiltered("", 1, 2)
}

// Trino cannot make a column of type fixed.
func TestPyIcebergReadsFixedValues(t *testing.T) {
	l := newLake(t)
	rig.Python(t, openGlue+`
import pyarrow as pa
from pyiceberg.transforms import BucketTransform
table = glue.create_table(sys.argv[1], pa.schema({"id": pa.int64(), "f": pa.binary(3), "g": pa.binary(3), "l": pa.list_(pa.binary(2))}), sys.argv[2])
table.append(pa.Table.from_pylist([{"id": 0, "f": b"\x00\xff\x01", "g": b"abc"}], table.schema().as_arrow()))
with table.update_spec() as spec:
    spec.add_identity("f").add_field("g", BucketTransform(97), "g_bucket")
`, l.Database+".t", l.Location("t"))
	config := l.table("t")
	config.Key = []string{"f"}
	load(t, config, loader.Upsert, `{"id":1,"f":"AP8B","g":"YWJj"}`, `{"id":2,"f":"/wAA","g":"eHl6","l":["AQI=",null]}`)
	load(t, config, loader.Upsert, `{"id":3,"f":"AP8B","g":"YWJj"}`)
	got := rig.Python(t, openGlue+`
from pyiceberg.expressions import EqualTo
table = glue.load_table(sys.argv[1])
print([tuple(row.values()) for row in table.scan().to_arrow().sort_by("id").to_pylist()])
for wanted in EqualTo("f", b"\xff\x00\x00"), EqualTo("g", b"abc"):
    print([task.file.partition[0] for task in table.scan(wanted).plan_files()])
`, l.Database+".t")
	const want = `[(2, b'\xff\x00\x00', b'xyz', [b'\x01\x02', None]), (3, b'\x00\xff\x01', b'abc', None)]
[b'\xff\x00\x00']
[b'\x00\xff\x01']`
	if got != want {
		t.Errorf("got\n%s", got)
	}

	// Trino 434 cannot read a partition value of type fixed, whoever wrote it.
	rig.Python(t, openGlue+`
import pyarrow as pa
glue.create_table(sys.argv[1], pa.schema({"id": pa.int64(), "f": pa.binary(3)}), sys.argv[2])
`, l.Database+".flat", l.Location("flat"))
	load(t, l.table("flat"), loader.Append, `{"id":1,"f":"AP8B"}`, `{"id":2,"f":"/wAA"}`)
	l.want("SELECT id FROM flat WHERE f = X'ff0000'", "[2]")
}
