// Package workload generates the benchmark's NDJSON inputs. The same options always give the same bytes.
package workload

import (
	"fmt"
	"io"
	"math/rand/v2"
)

// The columns of orders that hold 30, 5,000 and 50,000 distinct values in random order.
const (
	Key30    = "country"
	Key5000  = "store_id"
	Key50000 = "product_id"
)

// Names lists the workloads. The records of each begin with "id", an integer that identifies the row.
func Names() []string { return []string{"orders", "events", "wide", "archive"} }

// Options says how much to generate.
type Options struct {
	// Bytes is the size to reach. The record that reaches it is the last.
	Bytes int64
	Seed  uint64
	Drift Drift
}

// Drift is how later records depart from the first ones. With the zero value they do not.
type Drift int

const (
	// LateTypeChange adds one more record, whose id is text.
	LateTypeChange Drift = iota + 1
	// LateField adds one more record, which has one more field.
	LateField
	// HalfwayField gives that field to every record of the second half.
	HalfwayField
)

// Write generates the named workload and returns the number of records.
func Write(w io.Writer, name string, options Options) (int64, error) {
	record, err := shapeOf(name)
	if err != nil {
		return 0, err
	}
	g := &generator{Rand: rand.New(rand.NewPCG(options.Seed, 0)), words: vocabulary()}
	emit := func() {
		record(g)
		if options.Drift == LateField && g.progress == 1 || options.Drift == HalfwayField && g.progress >= 0.5 {
			g.out = fmt.Appendf(g.out[:len(g.out)-1], `,"loyalty_points":%d}`, g.row%1000)
		}
		g.out = append(g.out, '\n')
		g.row++
	}
	const flushAt = 1 << 20
	var flushed int64
	for size := int64(0); size < options.Bytes; size = flushed + int64(len(g.out)) {
		g.progress = float64(size) / float64(options.Bytes)
		emit()
		if len(g.out) >= flushAt {
			if _, err := w.Write(g.out); err != nil {
				return 0, err
			}
			flushed += int64(len(g.out))
			g.out = g.out[:0]
		}
	}
	if options.Drift == LateTypeChange || options.Drift == LateField {
		g.progress, g.textID = 1, options.Drift == LateTypeChange
		emit()
	}
	_, err = w.Write(g.out)
	return g.row, err
}

func shapeOf(name string) (value, error) {
	switch name {
	case "orders":
		return orders(), nil
	case "events":
		return events(), nil
	case "wide":
		return wide(), nil
	case "archive":
		return archive(), nil
	}
	return nil, fmt.Errorf("unknown workload %q; choose from %v", name, Names())
}

type generator struct {
	*rand.Rand
	out      []byte
	words    []string
	row      int64
	progress float64 // the share of the output written so far
	textID   bool
	// entity is the customer, account or repository being written. Values derived
	// from it repeat together, as a login and its URL do in real data.
	entity uint64
}
