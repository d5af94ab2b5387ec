package hive

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/writers"
)

func unregistered(r *target.Request) { r.Register = target.RegisterNone }

func TestAFileOfNoTableNeedsForce(t *testing.T) {
	for _, key := range []string{"p=x/part-0.parquet", "p=x/sales_20240101.parquet", "p=x/sales.parquet", "p=x/part-0.orc", "p=x/.a.crc"} {
		for _, mode := range []target.Mode{target.Overwrite, target.OverwritePartitions} {
			everywhere(t, func(_ *testing.T, w *world) {
				w.loaded(byP(target.Error, "x:old").with(unregistered))
				w.put(key, "a stranger's")
				before := w.data()
				_, err := w.load(byP(mode, "x:new").with(unregistered))
				w.fails(err, fault.ErrConfig, "--force")
				w.holds(before...)
				w.loaded(byP(mode, "x:new").with(func(r *target.Request) { r.Register, r.Force = target.RegisterNone, true }))
				w.holds("p=x/sales.parquet=new")
			})
		}
	}
}

func TestOnlyWhatARegisteredTableReadsGoesWithoutForce(t *testing.T) {
	for key, read := range map[string]bool{
		"p=x/part-0.parquet": true, "p=x/deeper/000000_0": true, "p=x/.part-0.crc": true, "_SUCCESS": true,
		"p=x/in.json": false, "p=x/_backup/a.parquet": false, "p=unregistered/a.parquet": false, "a.parquet": false,
	} {
		w := onAWS(t, fakeaws.Options{})
		w.loaded(byP(target.Error, "x:old"))
		w.put(key, "another tool's")
		if _, err := w.load(byP(target.Overwrite, "x:new")); read {
			w.must(err)
			w.holds("p=x/sales.parquet=new")
		} else {
			w.fails(err, fault.ErrConfig, key)
		}
	}
}

func TestATableOfAnotherDatabaseThatAppearsDuringTheLoad(t *testing.T) {
	for _, mode := range []target.Mode{target.Overwrite, target.OverwritePartitions} {
		w := onAWS(t, fakeaws.Options{})
		w.loaded(byP(target.Error, "x:old"))
		w.loaded(job{mode: target.Error, tweak: func(r *target.Request) { r.Database, r.Location, r.CreateDatabase = "other", "s3://lake/other/", true }})
		staged := w.staged(byP(mode, "x:new").with(force))
		w.fake.PutTable("other", glueTable{Name: aws.String("theirs"), StorageDescriptor: storage("s3://lake/sales/p=x/theirs", "a int")})
		w.put("p=x/theirs/a.parquet", "theirs")
		_, err := w.commit(staged)
		w.fails(err, fault.ErrConfig, "other.theirs")
		w.holds("p=x/sales.parquet=old", "p=x/theirs/a.parquet=theirs")
	}
}

func TestARepeatedOverwriteCostsTheSameHoweverLongTheLog(t *testing.T) {
	for _, register := range []func(*target.Request){viaGlue, unregistered} {
		for _, mode := range []target.Mode{target.Overwrite, target.OverwritePartitions} {
			w := onAWS(t, fakeaws.Options{})
			var calls []int
			for range 8 {
				w.loaded(byP(target.Append, "x:more").with(register))
				w.fake.ResetCalls()
				w.loaded(byP(mode, "x:new").with(register))
				calls = append(calls, len(w.fake.Calls("GetObject", "GetTables")))
				if searches := w.fake.Calls("GetDatabases"); len(searches) > 0 {
					t.Errorf("%s searched every database", mode)
				}
			}
			if calls[7] != calls[2] {
				t.Errorf("%s made these numbers of reads: %v", mode, calls)
			}
		}
	}
}

func TestAFileFromLongAgoIsStillTheTables(t *testing.T) {
	w := onDisk(t)
	w.loaded(single(target.Error, "first"))
	for range recentEntries + 2 {
		w.loaded(job{mode: target.Append})
	}
	w.loaded(single(target.Overwrite, "new"))
	w.holds("sales.parquet=new")
}

func TestAnOutcomeSaysWhatWent(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		first := w.loaded(oldTable)
		some := w.loaded(byP(target.OverwritePartitions, "x:1"))
		all := w.loaded(job{mode: target.Overwrite, format: writers.ORC})
		w.same([]string{fmt.Sprint(first.Former, first.Removed), fmt.Sprint(some.Removed, all.Removed), string(all.Former.Format), all.Former.PartitionKeys[0].Name},
			"<nil> {0 0 0}", "{1 5 1} {3 11 3}", "parquet", "p")
	})
}

// removing commits the stage of an append, and takes these files out.
func (w *world) removing(s *stage, urls ...string) (target.Outcome, error) {
	change := changeOf(s)
	change.Remove.Files = urls
	return s.Commit(w.t.Context(), change)
}

func TestRemovingExactFiles(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		files := w.loaded(oldTable).Files
		rewrite := w.staged(byP(target.Append, "x:rewritten"))
		w.loaded(byP(target.Append, "y:raced"))
		outcome, err := w.removing(rewrite, files...)
		w.must(err)
		w.holds("p=x/sales-RUN.parquet=rewritten", "p=y/sales-RUN.parquet=raced")
		w.same([]string{fmt.Sprint(outcome.Removed)}, "{3 15 3}")
		if w.fake != nil {
			const storage = "(a bigint) ParquetHiveSerDe s3://lake/sales"
			w.same(w.registered()[1:], "x "+storage+"/p=x", "y "+storage+"/p=y")
		}

		_, err = w.removing(w.staged(byP(target.Append, "x:no")), files[2])
		w.fails(err, fault.ErrConflict, "no longer")
		_, err = w.removing(w.staged(byP(target.Append, "x:no")), w.location+"../other/sales.parquet")
		w.fails(err, fault.ErrConfig, "beneath")
		w.holds("p=x/sales-RUN.parquet=rewritten", "p=y/sales-RUN.parquet=raced")
	})
}

func TestAFileReplacedUnderItsOwnNameIsNotRemoved(t *testing.T) {
	everywhere(t, func(_ *testing.T, w *world) {
		files := w.loaded(single(target.Error, "old")).Files
		rewrite := w.staged(single(target.Append, "rewritten"))
		w.loaded(single(target.Overwrite, "new"))
		_, err := w.removing(rewrite, files...)
		w.fails(err, fault.ErrConflict, "sales.parquet")
		w.holds("sales.parquet=new")
	})
}

func TestAFirstLoadGivesWayToAnIcebergOne(t *testing.T) {
	for _, key := range []string{site.IcebergLeaseFolder + "_a.json", "metadata/v1.metadata.json"} {
		w := onDisk(t)
		staged := w.staged(single(target.Error, "1"))
		w.put(key, "{}")
		_, err := w.commit(staged)
		w.fails(err, fault.ErrConfig, "Iceberg")
	}
}
