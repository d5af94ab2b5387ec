package readback

import (
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/dev/bench/workload"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/writers"
)

const ordersColumns = `id bigint, uuid string, customer_id bigint, ship_date date, created_at timestamp, status string, channel string,
country string, store_id bigint, product_id bigint, quantity bigint, unit_price double, total double, gift boolean, coupon string, note string`

func BenchmarkOrders(b *testing.B) {
	var text strings.Builder
	must(workload.Write(&text, "orders", workload.Options{Bytes: 8 << 20}))
	fields := declared(ordersColumns)
	batch := batchOf(fields, strings.TrimSpace(text.String()))
	report := func(b *testing.B) { b.ReportMetric(float64(b.N*batch.Rows)/b.Elapsed().Seconds(), "rows/s") }
	for _, format := range formats {
		data := encodeFile(format, writers.Snappy, datafile.Options{Fields: fields}, batch)
		b.Run(string(format), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(0, eachBatch(must(open(data, Options{Format: format, Fields: fields, Tick: 1000})), func(*column.Batch) {}))
			}
			report(b)
		})
	}
	b.Run("bigint to double", func(b *testing.B) {
		converter := must(NewConverter(Conversion{From: fields, To: declared(strings.Replace(ordersColumns, "quantity bigint", "quantity double", 1))}))
		for b.Loop() {
			must(converter.Convert(batch))
		}
		report(b)
	})
}
