package orc

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scritchley/orc/proto"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/schema"
)

// asRead returns the microseconds that readers find for a timestamp.
func asRead(micros int64, iceberg bool) int64 {
	if !iceberg {
		micros = time.UnixMicro(micros).UnixMilli() * 1000
	}
	if micros >= -999_000 && micros < 0 {
		return micros + 1e6
	}
	return micros
}

// expectedCells walks the batches row by row, and returns the cells by row group and column.
func expectedCells(e *encoder, batches []*column.Batch) (groups [][][]cell) {
	rows := 0
	for _, b := range batches {
		slots, values := make([]int, len(e.nodes)), make([]int, len(e.nodes))
		var visit func(id int, v *column.Vector)
		visit = func(id int, v *column.Vector) {
			c, i, t := cell{null: id > 0 && !v.Has(slots[id])}, values[id], e.nodes[id].Type
			slots[id]++
			children := 0
			switch {
			case c.null:
				values[id]--
			case t.Kind == schema.Struct:
				children = 1
			case t.Nested():
				children = int(v.Ends[i]) - v.Start(i)
				c.word = int64(children)
			case t.Kind == schema.Decimal:
				n := new(big.Int).Lsh(big.NewInt(v.Words[2*i+1]), 64)
				c.text = n.Add(n, new(big.Int).SetUint64(uint64(v.Words[2*i]))).String()
			case t.Kind == schema.Char:
				c.text = fmt.Sprintf("%-*s", t.Length, v.Text(i))
			case v.Layout == column.Text:
				c.text = string(v.Text(i))
			case t.Kind == schema.Timestamp:
				c.word = asRead(v.Words[i], e.iceberg)
			default:
				c.word = v.Words[i]
			}
			values[id]++
			group := groups[len(groups)-1]
			group[id] = append(group[id], c)
			for range children {
				for place, child := range e.nodes[id].children {
					visit(child, &v.Children[place])
				}
			}
		}
		for range b.Rows {
			if rows%e.rowGroupRows == 0 {
				groups = append(groups, make([][]cell, len(e.nodes)))
			}
			rows++
			visit(0, &column.Vector{Children: b.Columns})
		}
	}
	return groups
}

// summary is what statistics should say about some cells.
type summary struct {
	values        []cell // without nulls and NaN, in order
	count, nans   int
	hasNull       bool
	sum, textSize *big.Int
}

func (c cell) float() float64    { return math.Float64frombits(uint64(c.word)) }
func (c cell) decimal() *big.Int { n, _ := new(big.Int).SetString(c.text, 10); return n }

func summarize(kind schema.Kind, cells []cell) summary {
	s := summary{sum: new(big.Int), textSize: new(big.Int)}
	floating := kind == schema.Float || kind == schema.Double
	for _, c := range cells {
		switch {
		case c.null:
			s.hasNull = true
		case floating && math.IsNaN(c.float()):
			s.nans++
		default:
			s.values = append(s.values, c)
			s.sum.Add(s.sum, big.NewInt(c.word))
			s.textSize.Add(s.textSize, big.NewInt(int64(len(c.text))))
		}
	}
	s.count = len(s.values) + s.nans
	if len(s.values) > 0 {
		order := func(a, b cell) int {
			if floating {
				return cmp.Compare(a.float(), b.float())
			} else if kind == schema.Decimal {
				return a.decimal().Cmp(b.decimal())
			}
			return cmp.Or(cmp.Compare(a.word, b.word), cmp.Compare(a.text, b.text))
		}
		s.values = []cell{slices.MinFunc(s.values, order), slices.MaxFunc(s.values, order)}
	}
	return s
}

// boundsText reports whether the bounds are the extremes or, for long ones, enclose them.
func boundsText(lower, upper, low, high string, limit int) bool {
	return (lower == low || len(low) > limit && len(lower) > limit-4 && strings.HasPrefix(low, lower)) &&
		(upper == high || len(high) > limit && upper > high)
}

func statisticsHold(t schema.Type, got *proto.ColumnStatistics, cells []cell) bool {
	s := summarize(t.Kind, cells)
	if got.GetNumberOfValues() != uint64(s.count) || got.HasNull == nil || got.GetHasNull() != s.hasNull ||
		s.nans > 0 && !math.IsNaN(got.GetDoubleStatistics().GetSum()) {
		return false
	}
	if len(s.values) == 0 || t.Nested() {
		return true
	}
	low, high := s.values[0], s.values[1]
	switch t.Kind {
	case schema.Boolean:
		return slices.Equal(got.BucketStatistics.Count, []uint64{s.sum.Uint64()})
	case schema.Float, schema.Double:
		return *got.DoubleStatistics.Minimum == low.float() && *got.DoubleStatistics.Maximum == high.float()
	case schema.Decimal:
		same := func(text string, c cell) bool {
			whole, fraction, _ := strings.Cut(text, ".")
			return len(fraction) == t.Scale && cell{text: whole + fraction}.decimal().Cmp(c.decimal()) == 0
		}
		return same(*got.DecimalStatistics.Minimum, low) && same(*got.DecimalStatistics.Maximum, high)
	case schema.String, schema.Char, schema.Varchar:
		g := got.StringStatistics
		return boundsText(*g.Minimum, *g.Maximum, low.text, high.text, maxBoundBytes) && *g.Sum == s.textSize.Int64()
	case schema.Binary:
		return *got.BinaryStatistics.Sum == s.textSize.Int64()
	case schema.Date:
		return int64(*got.DateStatistics.Minimum) == low.word && int64(*got.DateStatistics.Maximum) == high.word
	case schema.Timestamp:
		g, least := got.TimestampStatistics, time.UnixMicro(low.word).UnixMilli()
		return (*g.MinimumUtc == least || *g.MinimumUtc < min(0, least) && *g.MinimumUtc >= least-2000) &&
			*g.MaximumUtc == time.UnixMicro(high.word).UnixMilli()
	default:
		g := got.IntStatistics
		sumHolds := g.Sum == nil && t.Kind == schema.BigInt || g.Sum != nil && s.sum.Cmp(big.NewInt(*g.Sum)) == 0
		return *g.Minimum == low.word && *g.Maximum == high.word && sumHolds
	}
}

func icebergStatsHold(n *node, got datafile.ColumnStats, rows int, cells []cell) bool {
	s := summarize(n.Type.Kind, cells)
	if got.ID != n.ID || got.Nulls != int64(rows-s.count) || got.NaNs != int64(s.nans) {
		return false
	}
	if len(s.values) == 0 || n.Type.Kind == schema.Binary {
		return got.Lower == nil && got.Upper == nil
	}
	same := func(b []byte, c cell, slack int64) bool {
		switch n.Type.Kind {
		case schema.Boolean:
			return bytes.Equal(b, []byte{byte(c.word)})
		case schema.BigInt:
			return int64(binary.LittleEndian.Uint64(b)) == c.word
		case schema.Timestamp:
			bound := int64(binary.LittleEndian.Uint64(b))
			return bound == c.word || bound < 0 && bound < c.word && bound >= c.word-slack
		case schema.Float:
			return len(b) == 4 && float64(math.Float32frombits(binary.LittleEndian.Uint32(b))) == c.float()
		case schema.Double:
			return math.Float64frombits(binary.LittleEndian.Uint64(b)) == c.float()
		case schema.Decimal:
			v := new(big.Int).SetBytes(b)
			return v.Sub(v, new(big.Int).Lsh(big.NewInt(int64(b[0]>>7)), uint(8*len(b)))).Cmp(c.decimal()) == 0
		default:
			return len(b) == 4 && int64(int32(binary.LittleEndian.Uint32(b))) == c.word
		}
	}
	if n.Type.Textual() {
		return got.Lower != nil && got.Upper != nil &&
			boundsText(string(got.Lower), string(got.Upper), s.values[0].text, s.values[1].text, icebergBoundBytes)
	}
	return same(got.Lower, s.values[0], 1e6) && same(got.Upper, s.values[1], 0)
}

// checkFile writes the stripes, seeks to every row group of every column, and
// compares the values and all levels of statistics with the input's.
func checkFile(t *testing.T, e *encoder, stripes ...[]*column.Batch) *parsedFile {
	t.Helper()
	var out bytes.Buffer
	stats := writeStripes(t, e, &out, 3, stripes...)
	f := parse(out.Bytes())
	check := func(where string, id int, got *proto.ColumnStatistics, cells []cell) {
		if !statisticsHold(e.nodes[id].Type, got, cells) {
			t.Fatalf("%s, column %d (%s): wrong statistics %v", where, id, e.nodes[id].Type, got)
		}
	}
	inFile, written := make([][]cell, len(e.nodes)), 0
	for _, batches := range stripes {
		groups := expectedCells(e, batches)
		if len(groups) == 0 {
			continue
		}
		for id, c := range f.columns(written) {
			var inStripe []cell
			for g := range groups {
				want, where := groups[g][id], fmt.Sprintf("stripe %d, row group %d", written, g)
				if !slices.Equal(c.rowGroup(g, len(want)), want) {
					t.Fatalf("%s, column %d (%s): wrong values", where, id, e.nodes[id].Type)
				}
				check(where, id, c.index.Entry[g].Statistics, want)
				inStripe = append(inStripe, want...)
			}
			check(fmt.Sprint("stripe ", written), id, f.metadata.StripeStats[written].ColStats[id], inStripe)
			inFile[id] = append(inFile[id], inStripe...)
		}
		written++
	}
	rows, leaves := len(inFile[0]), stats.Columns
	if stats.Rows != int64(rows) || f.footer.GetNumberOfRows() != uint64(rows) || stats.Bytes != int64(out.Len()) || len(f.footer.Stripes) != written {
		t.Fatalf("%d rows in %d stripes and %d bytes gave %+v and %v", rows, written, out.Len(), stats, f.footer.Stripes)
	}
	for id := range e.nodes {
		check("file", id, f.footer.Statistics[id], inFile[id])
		if n := &e.nodes[id]; e.iceberg && !n.repeated && !n.Type.Nested() {
			if !icebergStatsHold(n, leaves[0], rows, inFile[id]) {
				t.Fatalf("column %d (%s): wrong Iceberg statistics %+v", id, n.Type, leaves[0])
			}
			leaves = leaves[1:]
		}
	}
	if len(leaves) > 0 {
		t.Fatalf("unexpected Iceberg statistics %+v", leaves)
	}
	return f
}

func TestRandomFiles(t *testing.T) {
	for seed := range 150 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := columntest.Rand(seed)
			options := datafile.Options{Fields: columntest.Fields(r, 3), Iceberg: seed%2 == 0}
			if seed < 10 {
				options.Fields = columntest.EveryType()
			}
			if options.Iceberg {
				columntest.ForIceberg(r, options.Fields)
			}
			e := newEncoder(t, everyCodec[seed%len(everyCodec)], options)
			e.chunkSize, e.rowGroupRows = 256<<r.IntN(5), []int{64, 101, 256, 1500}[r.IntN(4)]
			stripes := make([][]*column.Batch, 1+r.IntN(3))
			for i := range stripes {
				sizes := make([]int, 1+r.IntN(4))
				for j := range sizes {
					sizes[j] = []int{0, 1, e.rowGroupRows, r.IntN(100), r.IntN(4 * e.rowGroupRows)}[r.IntN(5)]
					if seed < 10 {
						sizes[j] = r.IntN(150)
					}
				}
				stripes[i] = columntest.Batches(r, options.Fields, sizes...)
			}
			checkFile(t, e, stripes...)
		})
	}
}
