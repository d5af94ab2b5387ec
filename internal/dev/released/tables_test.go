package released

import (
	"slices"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
)

func TestHiveTableCarriesOn(t *testing.T) {
	t.Parallel()
	for _, scene := range []string{"hive-parquet", "local"} {
		t.Run(scene, func(t *testing.T) {
			t.Parallel()
			w := restore(t, scene)
			rows := []string{
				`{"order_id":1,"at":"2024-01-01T10:00:00.123Z","a_b":"dash","a_b_2":"space","quantity":2,"ship":{"zip_code":"01067"},
					"items":[{"sku":"x","price":1.5}],"attrs":{"K":1},"dt":"2024-01-01","land":"a/b"}`,
				`{"order_id":2,"at":"2024-01-02T00:00:00Z","dt":"2024-01-02"}`,
				`{"order_id":3,"at":"2024-01-01T12:00:00Z","paid":true,"dt":"2024-01-01","land":"NO"}`,
			}
			w.expectDescription("", "order_id bigint, at timestamp, a_b string, a_b_2 string, quantity int, ship struct<zip_code:string>, "+
				"items array<struct<sku:string,price:double>>, attrs map<string,bigint>, paid boolean, dt string, land string")
			equal(t, "recovery", w.recover("").Status, "clean")
			equal(t, "a repeat", w.load("--if-exists append --load-id first", `{"Order ID":99}`).Status, "already-loaded")
			w.expectRows(rows...)

			// The colliding keys come in the other order, so only the table's memory can place them.
			w.load("--if-exists append", `{"a b":"space 4","a-b":"dash 4","qty":4,"Order ID":4,"at":"2024-01-01 23:59:59","land":"a/b",`+
				`"ship":{"Zip Code":"0150","Floor No":2},"items":[{"price":2,"gift":true}],"attrs":{"L":2},"note":"new"}`)
			w.load("--if-exists overwrite-partitions", `{"Order ID":5,"at":"2024-01-02 05:00:00"}`)
			w.expectRows(rows[0], rows[2],
				`{"order_id":4,"at":"2024-01-01T23:59:59Z","a_b":"dash 4","a_b_2":"space 4","quantity":4,"ship":{"zip_code":"0150","floor_no":2},
					"items":[{"price":2,"gift":true}],"attrs":{"L":2},"note":"new","dt":"2024-01-01","land":"a/b"}`,
				`{"order_id":5,"at":"2024-01-02T05:00:00Z","dt":"2024-01-02"}`)

			// An overwrite knows the release's files for the table's own, and does not free the id.
			w.load("--if-exists overwrite --partition-by p", `{"id":6,"p":"x"}`)
			equal(t, "a repeat after an overwrite", w.load("--if-exists append --load-id first", `{"id":99}`).Status, "already-loaded")
			w.expectRows(`{"id":6,"p":"x"}`)
			w.expectNothingUnfinished()
		})
	}
}

func TestORCTableCarriesOn(t *testing.T) {
	t.Parallel()
	w := restore(t, "hive-orc")
	w.expectDescription("", "id bigint, unit_price double, s struct<a:string>, xs array<bigint>, ok boolean, p string")
	equal(t, "a repeat", w.load("--if-exists append --load-id first", `{"id":99}`).Status, "already-loaded")
	w.load("--if-exists append", `{"added":"new","ok":false,"s":{"b":3,"a":"y"},"Unit Price":2.5,"id":3,"p":"a"}`)
	w.expectRows(`{"id":1,"unit_price":1.5,"s":{"a":"x"},"xs":[1,2],"p":"a"}`, `{"id":2,"ok":true,"p":"b"}`,
		`{"id":3,"unit_price":2.5,"s":{"a":"y","b":3},"ok":false,"added":"new","p":"a"}`)
	equal(t, "ORC files", w.count(".orc"), 3)
}

func TestRecoverMendsAPartitionThatHidesAField(t *testing.T) {
	t.Parallel()
	w := restore(t, "hive-stale-partition")
	columns := func() string {
		return describeColumns(w.fake.Partitions(fakeaws.Database, tableName)[0].StorageDescriptor.Columns)
	}
	equal(t, "the partition as it was left", columns(), "s struct<a:bigint>")
	w.recover("")
	equal(t, "the partition", columns(), "s struct<a:bigint,b:bigint>")
	w.expectRows(`{"p":"a","s":{"a":1}}`, `{"p":"a","s":{"a":2,"b":2}}`)
}

func TestIcebergTableCarriesOn(t *testing.T) {
	t.Parallel()
	w := restore(t, "iceberg")
	const iceberg = "--table-format iceberg "
	rows := []string{
		`{"id":1,"at":"2024-01-01T10:00:00.000001Z","ship_to":{"city":"Oslo"}}`,
		`{"id":2,"at":"2024-01-02T12:00:00Z","ship_to":{"city":"Rome"}}`,
		`{"id":3,"at":"2024-01-02T00:00:00Z","tags":["a","b"]}`,
	}
	expectRepeats := func() {
		t.Helper()
		for _, id := range []string{"first", "third"} {
			equal(t, "a repeat of "+id, w.load(iceberg+"--if-exists append --load-id "+id, `{"id":99}`).Status, "already-loaded")
		}
	}
	w.expectDescription(iceberg, "id bigint, at timestamp, ship_to struct<city:string>, tags array<string>, at_day string")
	equal(t, "recovery", w.recover(iceberg).Status, "clean")
	expectRepeats()
	w.expectRows(rows...)

	w.load(iceberg+"--if-exists append --load-id fourth", `{"id":4,"at":"2024-01-03 00:00:00","Ship To":{"zip":"0150","city":"Oslo"}}`)
	fourth := `{"id":4,"at":"2024-01-03T00:00:00Z","ship_to":{"city":"Oslo","zip":"0150"}}`
	w.expectRows(append(rows, fourth)...)

	// Row 1 lies in the file that the release's upsert deleted from.
	w.load(iceberg+"--if-exists upsert --key id", `{"id":1,"at":"2024-01-03 01:00:00"}`)
	first := `{"id":1,"at":"2024-01-03T01:00:00Z"}`
	w.expectRows(first, rows[1], rows[2], fourth)

	w.load(iceberg+"--if-exists overwrite-partitions", `{"id":5,"at":"2024-01-02 05:00:00"}`)
	expectRepeats()
	w.expectRows(first, fourth, `{"id":5,"at":"2024-01-02T05:00:00Z"}`)
	w.expectNothingUnfinished()
}

// The release did not record which types were declared, and only a declared type may change a value.
func TestOnlyThisLoadsDeclarationsConvert(t *testing.T) {
	t.Parallel()
	for scene, tableFormat := range map[string]string{"hive-job-inferring": "hive", "iceberg-lease": "iceberg"} {
		t.Run(tableFormat, func(t *testing.T) {
			t.Parallel()
			const record = `{"id":"007","p":"x"}`
			w := restore(t, scene)
			load := w.on("load --if-exists append --table-format " + tableFormat)
			w.run(4, record, load...)
			w.run(0, record, append(load, "--column", "id bigint")...)
			w.expectRows(append(slices.Clone(oldRows), `{"id":7,"p":"x"}`)...)
		})
	}
}
