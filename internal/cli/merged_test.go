package cli

import "testing"

func TestAnUpsertsSummaryCountsRecordsAndNotRows(t *testing.T) {
	upsert := localTable(t)("load", "--table-format", "iceberg", "--if-exists", "upsert", "--key", "id", "--sequence-by", "v")
	contains(t, piping(`{"id":1,"v":5} {"id":1,"v":4}`).want(t, 0, upsert...).stderr, "Read 2 records for d.t", ": 1 file (", "Inserted 1 row")
	contains(t, piping(`{"id":1,"v":3} {"id":1,"v":2}`).want(t, 0, upsert...).stderr, "Read 2 records for d.t", ": no row changed at", "2 stale records")
}
