//go:build engine

package iceberg_test

import (
	"slices"
	"testing"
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
