package columntest

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/schema"
)

// Null is the text of a null at any level.
const Null = "null"

// Render prints each row of the batches, as a struct of its columns, in a form
// that is exact and easy to produce from any reader:
//
//	boolean          true
//	integers         -12
//	float, double    the 16 hex digits of the value as a double, or NaN
//	decimal          the unscaled integer
//	text, binary     x, then the bytes in hex; char is not padded
//	date             days since 1970
//	timestamp        whole units since 1970, rounded down
//	array            [1,null]
//	map              [{key,value},{key,value}]
//	struct           {1,x61}
func Render(fields []schema.Field, batches []*column.Batch, unit time.Duration) []string {
	var rows []string
	for _, b := range batches {
		cursors := newCursors(fields, b.Columns, unit)
		for row := range b.Rows {
			rows = append(rows, renderStruct(cursors, row))
		}
	}
	return rows
}

// Float prints a float or a double as Render does.
func Float(f float64) string {
	if math.IsNaN(f) {
		return "NaN"
	}
	return fmt.Sprintf("%016x", math.Float64bits(f))
}

// Text prints text or binary as Render does.
func Text(b []byte) string { return "x" + hex.EncodeToString(b) }

// Struct prints a row, a struct or a map's entry from its printed parts.
func Struct(parts ...string) string { return "{" + strings.Join(parts, ",") + "}" }

// List prints an array or a map from its printed elements.
func List(parts ...string) string { return "[" + strings.Join(parts, ",") + "]" }

// Diff describes the first difference between two lists of rows, and is empty if there is none.
func Diff(got, want []string) string {
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			at := 0
			for at < min(len(got[i]), len(want[i])) && got[i][at] == want[i][at] {
				at++
			}
			from := max(0, at-60)
			return fmt.Sprintf("row %d, from byte %d:\n got %.200s\nwant %.200s", i, from, got[i][from:], want[i][from:])
		}
	}
	if len(got) != len(want) {
		return fmt.Sprintf("got %d rows, want %d", len(got), len(want))
	}
	return ""
}

// cursor prints the slots of a vector, which must be asked for in order.
type cursor struct {
	kind     schema.Kind
	vector   *column.Vector
	unit     time.Duration
	next     int
	children []cursor
}

func newCursors(fields []schema.Field, vectors []column.Vector, unit time.Duration) []cursor {
	cursors := make([]cursor, len(fields))
	for i, f := range fields {
		cursors[i] = cursor{
			kind: f.Type.Kind, vector: &vectors[i], unit: unit,
			children: newCursors(f.Type.Fields, vectors[i].Children, unit),
		}
	}
	return cursors
}

func renderStruct(cursors []cursor, slot int) string {
	parts := make([]string, len(cursors))
	for i := range cursors {
		parts[i] = cursors[i].render(slot)
	}
	return Struct(parts...)
}

func (c *cursor) render(slot int) string {
	v, i := c.vector, c.next
	if !v.Has(slot) {
		return Null
	}
	c.next++
	switch v.Layout {
	case column.Group:
		return renderStruct(c.children, i)
	case column.List:
		var parts []string
		for child := v.Start(i); child < int(v.Ends[i]); child++ {
			if c.kind == schema.Map {
				parts = append(parts, renderStruct(c.children, child))
			} else {
				parts = append(parts, c.children[0].render(child))
			}
		}
		return List(parts...)
	case column.Text:
		return Text(v.Text(i))
	case column.DoubleWord:
		n := big.NewInt(v.Words[2*i+1])
		return n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(uint64(v.Words[2*i]))).String()
	default:
		return c.renderWord(v.Words[i])
	}
}

func (c *cursor) renderWord(word int64) string {
	switch c.kind {
	case schema.Boolean:
		return strconv.FormatBool(word != 0)
	case schema.Float, schema.Double:
		return Float(math.Float64frombits(uint64(word)))
	case schema.Timestamp:
		// Euclidean division rounds down.
		return new(big.Int).Div(big.NewInt(word), big.NewInt(c.unit.Microseconds())).String()
	default:
		return strconv.FormatInt(word, 10)
	}
}
