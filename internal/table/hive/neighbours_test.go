package hive

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// within makes a job load the table "inner" at a folder of the world's location.
func within(folder string, forced bool) func(*target.Request) {
	return func(r *target.Request) {
		r.Table, r.Location, r.Force = "inner", r.Location+folder+r.Location[len(r.Location)-1:], forced
	}
}

func (w *world) warnings(j job) string {
	w.t.Helper()
	table, err := j.hive().Open(w.t.Context(), w.request(j))
	w.must(err)
	return strings.Join(table.State().Warnings, "\n")
}

func TestAnOverwriteInsideAnotherTable(t *testing.T) {
	for name, setUp := range map[string]func(*world){
		"ours":    func(w *world) { w.loaded(byP(target.Error, "x:theirs")) },
		"Iceberg": func(w *world) { w.put("metadata/00000-a.metadata.json", "{}") },
		"Delta":   func(w *world) { w.put("_delta_log/0.json", "{}") },
	} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(t *testing.T, w *world) {
				setUp(w)
				w.put("p=x/more.parquet", "theirs")
				before := w.data()
				inner := single(target.Overwrite, "1")
				_, err := w.load(inner.with(func(r *target.Request) {
					within("p=x", false)(r)
					r.Register = target.RegisterNone
				}))
				w.fails(err, fault.ErrConfig, "lies inside the table")
				w.holds(before...)
				w.loaded(inner.with(within("p=x", true)))
				w.loaded(inner.with(within("p=x", false)))
			})
		})
	}
	t.Run("another tool's", func(t *testing.T) {
		w := onAWS(t, fakeaws.Options{})
		w.theirs(asIs)
		w.put("p=x/theirs.parquet", "1")
		_, err := w.load(single(target.Overwrite, "2").with(within("p=x", false)))
		w.fails(err, fault.ErrConfig, "db.sales")
		w.holds("p=x/theirs.parquet=1")
	})
}

func TestANewTableInsideAnotherNeedsForce(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		w.loaded(single(target.Error, "1"))
		inner := single(target.Error, "2").with(within("2023", false))
		_, err := w.load(inner)
		w.fails(err, fault.ErrConfig, "inside the table db.sales")
		w.loaded(inner.with(func(r *target.Request) { within("2024", true)(r); r.Table = "forced" }))
		beside := single(target.Overwrite, "2").with(func(r *target.Request) {
			r.Table, r.Location = "sales_2023", r.Location[:len(r.Location)-1]+"_2023"+r.Location[len(r.Location)-1:]
		})
		w.same([]string{w.warnings(beside)}, "")
		if w.fake != nil {
			w.on("loader", "GetObject", prefix+definitionKey, fakeaws.Fault{Fail: fakeaws.Denied})
			w.loaded(inner)
		}
	})
}

func TestAStoredDefinitionDoesNotVouchForOtherFiles(t *testing.T) {
	original := onDisk(t)
	original.loaded(single(target.Error, "1"))
	copied := onDisk(t)
	copied.must(os.CopyFS(copied.location, os.DirFS(original.location)))
	for _, w := range []*world{original, copied} {
		w.put("thesis.txt", "years of work")
		_, err := w.load(single(target.Overwrite, "2"))
		w.fails(err, fault.ErrConfig, "thesis.txt")
		w.holds("sales.parquet=1", "thesis.txt=years of work")
		w.loaded(single(target.Overwrite, "2").with(force))
		w.holds("sales.parquet=2")
	}
}

func TestPartitionsThatADiskCannotTellApart(t *testing.T) {
	w := onDisk(t)
	w.loaded(byP(target.Error, "US:1"))
	// The disk is judged by whether the records' folder answers to another case.
	upper := filepath.Join(w.location, strings.ToUpper(site.RecordsFolder))
	if _, err := os.Stat(upper); err != nil {
		w.loaded(byP(target.Append, "DE:2", "de:3"))
		w.must(os.Symlink(w.location+site.RecordsFolder, upper))
	}
	for _, j := range []job{
		byP(target.Append, "us:4"), byP(target.OverwritePartitions, "us:4"), byP(target.Append, "É:4", "é:5"),
	} {
		_, err := w.load(j)
		w.fails(err, fault.ErrConfig, "ignores letter case")
	}
	w.loaded(byP(target.OverwritePartitions, "US:6", "fr:7"))
}

func TestALoadIDWhoseDataIsGoneNeedsForce(t *testing.T) {
	w := onDisk(t)
	once := single(target.Overwrite, "1").with(withID("monday"))
	w.loaded(once)
	w.same([]string{w.warnings(once)}, "")
	w.must(os.Remove(w.location + "sales.parquet"))
	if warnings := w.warnings(once); !strings.Contains(warnings, "another --load-id") {
		t.Errorf("warnings: %q", warnings)
	}
}
