//go:build engine

package iceberg_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/athenaload/athenaload/loader"
)

func TestTrinoReadsMirrorsAndHistoriesAsTheModelHasThem(t *testing.T) {
	for mode, columns := range modelColumns {
		t.Run(string(mode), func(t *testing.T) {

			l := newLake(t)
			l.Trino.Session = []string{"iceberg.expire_snapshots_min_retention=0s", "iceberg.remove_orphan_files_min_retention=0s"}
			read := func() []string { return slices.Sorted(slices.Values(l.run("SELECT %s FROM t", columns))) }
			agreeWithModel(t, l.table("t"), mode, 1, read, func() {
				l.run("ALTER TABLE t EXECUTE optimize")
				l.run("ALTER TABLE t EXECUTE expire_snapshots(retention_threshold => '0s')")
				l.run("ALTER TABLE t EXECUTE remove_orphan_files(retention_threshold => '0s')")
			})
		})
	}
}

// Both a delete file and a removed file's entry get their partition from a manifest.
func TestFilesOfTypedPartitionsLoseRowsAndLeave(t *testing.T) {
	l := newLake(t)
	l.Trino.Session = []string{"iceberg.expire_snapshots_min_retention=0s"}
	config := l.table("t", "day(at)", "exact", "price", "born")
	config.MaxFileSize, config.Schema = 16<<10, declared(t, "id int, at timestamp, exact timestamp, price decimal(9,2), born date, v string")
	records := func(from, to int, v string) (lines []string) {
		for id := from; id < to; id++ {
			lines = append(lines, fmt.Sprintf(`{"id":%d,"at":"2024-03-01 10:00:00","exact":"1960-01-02 03:04:05","price":-1.25,"born":"1969-12-31","v":"%s%x"}`,
				id, v, rand.NewPCG(uint64(id), 1).Uint64()))
		}
		return lines
	}
	const where = " WHERE at > TIMESTAMP '2024-03-01 00:00:00' AND exact = TIMESTAMP '1960-01-02 03:04:05' AND price = -1.25 AND born = DATE '1969-12-31'"
	load(t, config, loader.Upsert, records(0, 300, "a")...)
	load(t, config, loader.Upsert, records(0, 10, "b")...)
	l.want(`SELECT sum(CAST(element_at(summary, 'added-position-deletes') AS int)) FROM "t$snapshots"`, "[10]")
	l.want("SELECT count(*), count_if(v LIKE 'b%') FROM t"+where, "[300,10]")
	load(t, config, loader.Upsert, records(0, 200, "c")...)
	l.run("ALTER TABLE t EXECUTE expire_snapshots(retention_threshold => '0s')")
	l.want("SELECT count(*), count_if(v LIKE 'c%') FROM t"+where, "[300,200]")
}

func TestDeletesAreFoundAfterTrinoRenamesTheirMark(t *testing.T) {
	l := newLake(t)
	config := l.table("t")
	config.DeleteWhen = "op=d"
	load(t, config, loader.Upsert, `{"id":1,"op":"c"}`, `{"id":2,"op":"c"}`, `{"id":3,"op":"c"}`)
	l.run("ALTER TABLE t RENAME COLUMN op TO kind")
	load(t, config, loader.Upsert, `{"id":1,"op":"d"}`, `{"id":2,"kind":"d"}`)
	l.want("SELECT id FROM t", "[3]")
}

func TestAHistoryRefusesLoadsWhileValidToHasAnotherName(t *testing.T) {
	l := newLake(t)
	config := l.table("t")
	config.IfExists = loader.SCD2
	changes(t, config, "1 0 0 0", `{"id":1,"v":1}`)
	l.run("ALTER TABLE t RENAME COLUMN valid_to TO upto")
	if _, err := try(t, config, `{"id":1,"v":2}`); !errors.Is(err, loader.ErrConfig) {
		t.Errorf("got %v", err)
	}
	l.run("ALTER TABLE t RENAME COLUMN upto TO valid_to")
	changes(t, config, "0 1 0 0", `{"id":1,"v":2}`)
	l.want("SELECT v FROM t WHERE valid_to IS NULL", "[2]")
}
