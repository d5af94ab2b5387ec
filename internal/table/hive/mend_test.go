package hive

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/writers"
)

// partitionColumns lists each partition's value and columns, as Glue holds them.
func (w *world) partitionColumns() (all []string) {
	for _, p := range w.fake.Partitions(fakeaws.Database, "sales") {
		all = append(all, p.Values[0]+" "+describeColumns(p.StorageDescriptor.Columns))
	}
	return all
}

func TestANewNestedFieldReachesEveryPartition(t *testing.T) {
	for _, shape := range []string{"struct<%s>", "array<struct<%s>>", "map<string,struct<%s>>", "struct<t:array<struct<%s>>>"} {
		for _, format := range []writers.Format{writers.Parquet, writers.ORC} {
			for _, mode := range []target.Mode{target.Append, target.OverwritePartitions, target.Overwrite} {
				load := func(mode target.Mode, fields string, files ...string) job {
					j := byP(mode, files...).of("_oid int KEYS ('$oid'), s " + fmt.Sprintf(shape, fields) + ", p string")
					j.format = format
					return j
				}
				w := onAWS(t, fakeaws.Options{})
				w.loaded(load(target.Error, "a_b:int KEYS ('a b')", "x:1", "y:2"))
				w.loaded(load(mode, "a_b:int KEYS ('a b'),c:int", "x:3"))
				now := "_oid int, s " + fmt.Sprintf(shape, "a_b:int,c:int")
				if mode == target.Overwrite {
					w.same(w.partitionColumns(), "x "+now)
				} else {
					w.same(w.partitionColumns(), "x "+now, "y "+now)
				}
			}
		}
	}
}

func TestAPartitionDroppedDuringALoadStaysAway(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	w.loaded(oldNested)
	s, err := job{}.hive().openSite(w.request(job{client: "other"}))
	w.must(err)
	w.meanwhile("UpdateTable", "", func() {
		if err := s.Catalog.DeletePartitions(t.Context(), &catalog.Table{Database: fakeaws.Database, Name: "sales"}, []catalog.Partition{{Values: []string{"y"}}}); err != nil {
			t.Error(err)
		}
	})
	w.loaded(grown)
	w.same(w.partitionColumns(), "x s struct<a:int,b:int>")
}

func TestRecoveryMendsOutdatedPartitionsBesideALoad(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	w.loaded(oldNested)
	w.loaded(grown)
	w.theirPartition("x", "s3://lake/sales/p=x", "s struct<a:int>")
	w.theirPartition("retyped", "s3://lake/sales/p=retyped", "s struct<a:string>")
	// A load takes the entry's number just before recovery can.
	var raced atomic.Bool
	w.fake.SetHook(func(c fakeaws.Call) fakeaws.Fault {
		if c.Client == "recoverer" && c.Operation == "PutObject" && strings.HasSuffix(c.Key, entrySuffix) && !raced.Swap(true) {
			if _, err := w.load(byP(target.Append, "z:1").of(grown.columns + ", c int")); err != nil {
				t.Error(err)
			}
		}
		return fakeaws.Fault{}
	})
	if warnings := fmt.Sprint(w.recovered().Warnings); !strings.Contains(warnings, "mended 1 of") {
		t.Errorf("warnings: %s", warnings)
	}
	const now = " s struct<a:int,b:int>"
	w.same(w.partitionColumns(), "retyped s struct<a:string>", "x"+now+", c int", "y"+now, "z"+now+", c int")
	w.same(w.recovered().Warnings)
}

func TestSparksSchemaFollowsTheTable(t *testing.T) {
	const (
		name   = "spark.sql.sources.schema"
		userID = `{"name":"userId","type":"long","nullable":true,"metadata":{"comment":"who"}}`
		key    = `{"name":"P","type":"string","nullable":true,"metadata":{}}`
		old    = `{"type":"struct","fields":[` + userID + `,` + key + `]}`
		added  = `{"name":"s","type":{"type":"array","elementType":{"type":"struct","fields":[{"name":"d","type":"decimal(5,2)","nullable":true,"metadata":{}}]},"containsNull":true},"nullable":true,"metadata":{}}`
	)
	for whole, properties := range map[string]map[string]string{
		name:             {name: old},
		name + ".part.0": {name + ".numParts": "2", name + ".part.0": old[:30], name + ".part.1": old[30:]},
	} {
		w := onAWS(t, fakeaws.Options{})
		properties[name+".numPartCols"], properties[name+".partCol.0"], properties["spark.sql.sources.provider"] = "1", "P", "parquet"
		w.theirs(func(t *glueTable) { t.Parameters, t.StorageDescriptor.Columns = properties, columns("userid bigint") })
		spark := func() []string {
			now := w.properties()
			return []string{now[whole], now[name+".part.1"], now[name+".numPartCols"], now[name+".partCol.0"], now["spark.sql.sources.provider"]}
		}
		replace := job{mode: target.Overwrite, columns: "b int", format: writers.ORC, files: []string{":1"}}

		w.on("loader", "CompleteMultipartUpload", "", fakeaws.Fault{Fail: fakeaws.Denied})
		_, err := w.load(replace)
		w.fails(err, nil, "rolled back")
		w.same(spark(), old, "", "1", "P", "parquet")
		w.fake.SetHook(nil)

		w.fake.PutPartition(fakeaws.Database, "sales", types.PartitionInput{
			Values: []string{"x"}, StorageDescriptor: storage("s3://lake/sales/p=x", "userid bigint"), Parameters: map[string]string{name: old},
		})
		w.loaded(byP(target.Append, "x:1").of("userid bigint, p string, s array<struct<d:decimal(5,2)>>"))
		w.same([]string{w.fake.Partitions(fakeaws.Database, "sales")[0].Parameters[name]}, w.properties()[whole])
		w.same(spark(), `{"type":"struct","fields":[`+userID+`,`+added+`,`+key+`]}`, "", "1", "P", "parquet")
		w.loaded(replace)
		w.same(spark(), `{"type":"struct","fields":[{"name":"b","type":"integer","nullable":true,"metadata":{}}]}`, "", "", "", "orc")
	}
}
