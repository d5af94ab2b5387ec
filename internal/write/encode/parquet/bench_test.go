package parquet

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode/codec"
	"github.com/athenaload/athenaload/schema"
)

// maker is a column of a workload.
type maker struct {
	typ schema.Type
	put func(v *column.Vector, slot int)
}

func putText(v *column.Vector, slot int, text string) {
	v.Bytes = append(v.Bytes, text...)
	v.Ends = append(v.Ends, uint32(len(v.Bytes)))
	v.Mark(slot)
}

func texts(value func() string) maker {
	return maker{schema.Type{Kind: schema.String}, func(v *column.Vector, slot int) { putText(v, slot, value()) }}
}

func words(kind schema.Kind, value func() int64) maker {
	return maker{schema.Type{Kind: kind}, func(v *column.Vector, slot int) {
		v.Words = append(v.Words, value())
		v.Mark(slot)
	}}
}

func record(parts ...maker) maker {
	fields := make([]schema.Field, len(parts))
	for i, part := range parts {
		fields[i] = schema.Field{Name: fmt.Sprint("column_", i), Type: part.typ}
	}
	return maker{schema.StructOf(fields...), func(v *column.Vector, slot int) {
		for i, part := range parts {
			part.put(&v.Children[i], v.Count)
		}
		v.Mark(slot)
	}}
}

type generator struct {
	*rand.Rand
	vocabulary []string
}

func newGenerator() generator {
	g := generator{columntest.Rand(1), make([]string, 2000)}
	for i := range g.vocabulary {
		for range 3 + g.IntN(7) {
			g.vocabulary[i] += string(rune('a' + g.IntN(26)))
		}
	}
	return g
}

func (g generator) sometimes(share float64, m maker) maker {
	return maker{m.typ, func(v *column.Vector, slot int) {
		if g.Float64() < share {
			m.put(v, slot)
		}
	}}
}

func (g generator) list(m maker) maker {
	return maker{schema.ArrayOf(m.typ), func(v *column.Vector, slot int) {
		end := v.ChildSlots()
		for range g.IntN(5) {
			m.put(&v.Children[0], end)
			end++
		}
		v.Ends = append(v.Ends, uint32(end))
		v.Mark(slot)
	}}
}

func (g generator) enum(choices int) maker {
	return texts(func() string { return g.vocabulary[g.IntN(choices)] })
}

func (g generator) number(limit int64) maker {
	return words(schema.BigInt, func() int64 { return g.Int64N(limit) })
}

func (g generator) price(cents int) maker {
	return words(schema.Double, func() int64 { return int64(math.Float64bits(float64(g.IntN(cents)) / 100)) })
}

func (g generator) uuid() maker {
	return texts(func() string { return fmt.Sprintf("%016x%016x", g.Uint64(), g.Uint64()) })
}

func (g generator) instant() maker {
	return words(schema.Timestamp, func() int64 { return (1.7e9 + g.Int64N(3e7)) * 1e6 })
}

func (g generator) prose(most int) maker {
	return texts(func() string {
		parts := make([]string, 1+g.IntN(most))
		for i := range parts {
			parts[i] = g.vocabulary[g.IntN(1+g.IntN(len(g.vocabulary)))]
		}
		return strings.Join(parts, " ")
	})
}

func (g generator) mixed(count int, share float64) []maker {
	kinds := []maker{g.number(1e6), g.enum(50), g.price(1e5), g.prose(3), words(schema.Boolean, func() int64 { return g.Int64N(2) })}
	parts := make([]maker, count)
	for i := range parts {
		parts[i] = g.sometimes(share, kinds[i%len(kinds)])
	}
	return parts
}

func (g generator) orders() maker {
	id := int64(0)
	return record(words(schema.BigInt, func() int64 { id++; return id }), g.uuid(), g.number(1e6), g.number(10),
		words(schema.Date, func() int64 { return 19000 + g.Int64N(365) }), g.instant(), g.enum(5), g.enum(30), g.enum(1000),
		g.price(1e5), g.price(30), words(schema.Boolean, func() int64 { return g.Int64N(2) }),
		texts(func() string { return fmt.Sprintf("user%d@example.com", g.IntN(1e6)) }),
		texts(func() string { return fmt.Sprintf("SKU-%05d", g.IntN(2e4)) }), g.sometimes(0.2, g.enum(20)), g.prose(10))
}

func (g generator) events() maker {
	return record(g.uuid(), g.instant(), g.enum(3), record(g.mixed(5, 1)...), g.list(g.enum(100)),
		g.sometimes(0.33, record(g.list(record(g.mixed(4, 1)...)), g.price(1e6))),
		g.sometimes(0.33, record(g.prose(200), g.enum(9))), g.sometimes(0.33, record(g.mixed(8, 0.8)...)))
}

func (g generator) archive() maker {
	parts := g.mixed(10, 1)
	for shape := range 14 {
		parts = append(parts, g.sometimes(0.3/float64(1+shape), record(record(g.mixed(20, 1)...), record(g.mixed(10, 0.5)...),
			g.sometimes(0, record(g.mixed(10, 1)...)), g.list(record(g.mixed(9, 1)...)))))
	}
	return record(parts...)
}

// BenchmarkFile writes a file of one row group, on one goroutine.
func BenchmarkFile(b *testing.B) {
	g := newGenerator()
	for _, w := range []struct {
		name          string
		row           maker
		batches, rows int
	}{
		{"orders", g.orders(), 20, 10000},
		{"orders-partition", g.orders(), 1, 270},
		{"events", g.events(), 20, 5000},
		{"wide", record(g.mixed(150, 0.25)...), 20, 5000},
		{"archive", g.archive(), 20, 1500},
	} {
		b.Run(w.name, func(b *testing.B) {
			batches := make([]*column.Batch, w.batches)
			for i := range batches {
				rows := column.Vector{Children: column.NewBatch(w.row.typ.Fields).Columns}
				for row := range w.rows {
					w.row.put(&rows, row)
				}
				batches[i] = &column.Batch{Rows: w.rows, Columns: rows.Children}
			}
			e := newEncoder(codec.Snappy, datafile.Options{Fields: w.row.typ.Fields})
			var stats datafile.Stats
			b.ReportAllocs()
			for b.Loop() {
				f := e.NewFile(io.Discard)
				if err := f.Append(must(e.Encode(batches, 1))); err != nil {
					b.Fatal(err)
				}
				stats = must(f.Close())
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/float64(stats.Rows), "ns/row")
			b.ReportMetric(float64(stats.Bytes)/float64(stats.Rows), "B/row")
		})
	}
}
