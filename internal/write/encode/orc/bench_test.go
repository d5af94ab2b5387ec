package orc

import (
	"fmt"
	"io"
	"math"
	"testing"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode/codec"
	"github.com/athenaload/athenaload/schema"
)

func field(name string, kind schema.Kind) schema.Field {
	return schema.Field{Name: name, Type: schema.Type{Kind: kind}}
}

func putWord(v *column.Vector, slot int, word int64) {
	v.Mark(slot)
	v.Words = append(v.Words, word)
}

func putText(v *column.Vector, slot int, text string) {
	v.Mark(slot)
	v.Bytes = append(v.Bytes, text...)
	v.Ends = append(v.Ends, uint32(len(v.Bytes)))
}

// orders makes 16 flat columns of ids, hex, dates, enums, prices and short text.
func orders(batches, rows int) ([]schema.Field, []*column.Batch) {
	r := columntest.Rand(1)
	words := make([]string, 2000)
	for i := range words {
		for range 3 + r.IntN(7) {
			words[i] += string(rune('a' + r.IntN(26)))
		}
	}
	pick := func(n int) string { return words[r.IntN(n)] }
	price := func() int64 { return int64(math.Float64bits(float64(r.IntN(100_000)) / 100)) }
	id := int64(1e9)
	columns := []struct {
		kind schema.Kind
		word func() int64
		text func() string
	}{
		{kind: schema.BigInt, word: func() int64 { id++; return id }},
		{kind: schema.BigInt, word: func() int64 { return r.Int64N(1e6) }},
		{kind: schema.BigInt, word: func() int64 { return r.Int64N(20) }},
		{kind: schema.Date, word: func() int64 { return 19_000 + r.Int64N(700) }},
		{kind: schema.Timestamp, word: func() int64 { return (1.7e12 + r.Int64N(3e10)) * 1000 }},
		{kind: schema.Double, word: price},
		{kind: schema.Double, word: price},
		{kind: schema.Boolean, word: func() int64 { return r.Int64N(2) }},
		{kind: schema.String, text: func() string { return fmt.Sprintf("%016x%016x", r.Uint64(), r.Uint64()) }},
		{kind: schema.String, text: func() string { return pick(5) }},
		{kind: schema.String, text: func() string { return pick(30) }},
		{kind: schema.String, text: func() string { return pick(3) }},
		{kind: schema.String, text: func() string { return pick(2000) }},
		{kind: schema.String, text: func() string { return fmt.Sprintf("SKU-%05d", r.IntN(20_000)) }},
		{kind: schema.String, text: func() string { return fmt.Sprintf("%s%d@example.com", pick(2000), r.IntN(1000)) }},
		{kind: schema.String, text: func() string {
			return pick(2000) + " " + pick(2000) + " " + pick(2000) + " " + pick(2000) + " " + pick(2000)
		}},
	}
	var fields []schema.Field
	for i, c := range columns {
		fields = append(fields, field(fmt.Sprint("c", i), c.kind))
	}
	var all []*column.Batch
	for range batches {
		b := column.NewBatch(fields)
		for ; b.Rows < rows; b.Rows++ {
			for i, c := range columns {
				if c.word != nil {
					putWord(&b.Columns[i], b.Rows, c.word())
				} else {
					putText(&b.Columns[i], b.Rows, c.text())
				}
			}
		}
		all = append(all, b)
	}
	return fields, all
}

// sparse makes 14 structs of 50 fields. A row has one struct, with a fifth of its fields.
func sparse(batches, rows int) ([]schema.Field, []*column.Batch) {
	r := columntest.Rand(2)
	var leaves, fields []schema.Field
	for i := range 50 {
		leaves = append(leaves, field(fmt.Sprint("f", i), []schema.Kind{schema.BigInt, schema.String}[i%2]))
	}
	for i := range 14 {
		fields = append(fields, schema.Field{Name: fmt.Sprint("s", i), Type: schema.StructOf(leaves...)})
	}
	var all []*column.Batch
	for range batches {
		b := column.NewBatch(fields)
		for ; b.Rows < rows; b.Rows++ {
			parent := &b.Columns[r.IntN(len(fields))]
			for i := range leaves {
				switch {
				case r.IntN(5) > 0:
				case i%2 == 0:
					putWord(&parent.Children[i], parent.Count, r.Int64N(1e6))
				default:
					putText(&parent.Children[i], parent.Count, fmt.Sprint("value ", r.IntN(1+i*i*i)))
				}
			}
			parent.Mark(b.Rows)
		}
		all = append(all, b)
	}
	return fields, all
}

func benchmarkFile(b *testing.B, kind codec.Kind, fields []schema.Field, batches []*column.Batch) {
	b.Helper()
	e := newEncoder(b, kind, datafile.Options{Fields: fields})
	b.ReportAllocs()
	var stats datafile.Stats
	for b.Loop() {
		stats = writeStripes(b, e, io.Discard, 1, batches)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/float64(stats.Rows), "ns/row")
	b.ReportMetric(float64(stats.Bytes)/float64(stats.Rows), "B/row")
}

func BenchmarkOrders(b *testing.B) {
	fields, batches := orders(20, 9_000)
	for _, kind := range everyCodec {
		b.Run(string(kind), func(b *testing.B) { benchmarkFile(b, kind, fields, batches) })
	}
}

func BenchmarkSmallFile(b *testing.B) {
	for _, rows := range []int{1, 270} {
		fields, batches := orders(1, rows)
		b.Run(fmt.Sprint(rows), func(b *testing.B) { benchmarkFile(b, codec.Snappy, fields, batches) })
	}
}

func BenchmarkSparse(b *testing.B) {
	fields, batches := sparse(30, 1_500)
	benchmarkFile(b, codec.Snappy, fields, batches)
}
