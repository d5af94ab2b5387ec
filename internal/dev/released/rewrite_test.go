package released

import "testing"

func TestHiveTableIsCompactedAndAltered(t *testing.T) {
	t.Parallel()
	for _, scene := range []string{"hive-parquet", "local"} {
		t.Run(scene, func(t *testing.T) {
			t.Parallel()
			w := restore(t, scene)
			w.load("--if-exists append", `{"Order ID":4,"at":"2024-01-02 01:00:00"}`)
			equal(t, "compaction", w.succeed("", w.on("compact")).Status, "compacted")
			// The release did not record which types were declared, so only alter changes one.
			w.run(4, `{"Order ID":4.5,"at":"2024-01-02 01:00:00"}`, w.on("load --if-exists append")...)
			w.succeed("", append(w.on("alter --drop items,attrs,ship,quantity --rename a_b_2=spaced"), "--column", "order_id double"))
			w.load("--if-exists append", `{"Order ID":4.5,"at":"2024-01-02 01:00:00","a b":"space 2","qty":1}`)
			equal(t, "a repeat", w.load("--if-exists append --load-id first", `{"Order ID":99}`).Status, "already-loaded")
			w.expectRows(`{"order_id":1,"at":"2024-01-01T10:00:00.123Z","a_b":"dash","spaced":"space","dt":"2024-01-01","land":"a/b"}`,
				`{"order_id":2,"at":"2024-01-02T00:00:00Z","dt":"2024-01-02"}`,
				`{"order_id":3,"at":"2024-01-01T12:00:00Z","paid":true,"dt":"2024-01-01","land":"NO"}`,
				`{"order_id":4,"at":"2024-01-02T01:00:00Z","dt":"2024-01-02"}`,
				`{"order_id":4.5,"at":"2024-01-02T01:00:00Z","spaced":"space 2","dt":"2024-01-02"}`)
			w.expectNothingUnfinished()
		})
	}
}

func TestORCTableLosesAColumnInTheMiddle(t *testing.T) {
	t.Parallel()
	w := restore(t, "hive-orc")
	w.succeed("", w.on("alter --drop unit_price"))
	w.expectRows(`{"id":1,"s":{"a":"x"},"xs":[1,2],"p":"a"}`, `{"id":2,"ok":true,"p":"b"}`)
}

func TestIcebergTableIsCompactedAndAltered(t *testing.T) {
	t.Parallel()
	w := restore(t, "iceberg")
	equal(t, "compaction", w.succeed("", w.on("compact --expire 0s")).Status, "compacted")
	w.succeed("", append(w.on("alter"), "--column", "id string"))
	equal(t, "a repeat", w.load("--if-exists append --load-id first", `{"id":99}`).Status, "already-loaded")
	w.expectRows(`{"id":"1","at":"2024-01-01T10:00:00.000001Z","ship_to":{"city":"Oslo"}}`,
		`{"id":"2","at":"2024-01-02T12:00:00Z","ship_to":{"city":"Rome"}}`, `{"id":"3","at":"2024-01-02T00:00:00Z","tags":["a","b"]}`)
	w.expectNothingUnfinished()
}
