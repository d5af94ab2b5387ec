package columntest

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/schema"
)

// Batches returns a batch of random rows for each of the sizes. Each column
// draws its share of nulls and its spread of values once, for all the batches.
// Dates and timestamps lie in the years 1 to 9999; timestamps have microseconds.
func Batches(r *rand.Rand, fields []schema.Field, sizes ...int) []*column.Batch {
	sources := newSources(r, fields)
	batches := make([]*column.Batch, len(sizes))
	for i, rows := range sizes {
		batches[i] = column.NewBatch(fields)
		batches[i].Rows = rows
		for c := range sources {
			for row := range rows {
				sources[c].fill(&batches[i].Columns[c], row)
			}
		}
	}
	return batches
}

// spread is how a column's values relate to each other.
type spread int

const (
	anything spread = iota // the type's whole range, with its extremes
	few                    // a handful of such values, in runs
	rising                 // distinct and in order
	widening               // few at first and then anything, which defeats a dictionary late
)

type source struct {
	r        *rand.Rand
	typ      schema.Type
	nulls    float64
	spread   spread
	made     int
	seed     uint64
	choice   uint64
	children []source
}

func newSources(r *rand.Rand, fields []schema.Field) []source {
	sources := make([]source, len(fields))
	for i, f := range fields {
		s := source{r: r, typ: f.Type, seed: r.Uint64(), children: newSources(r, f.Type.Fields)}
		s.spread = pick(r, anything, anything, few, few, rising, widening)
		if !f.Required {
			s.nulls = pick(r, 0, 0, 0, 0.01, 0.1, 0.1, 0.3, 0.5, 0.5, 0.98, 1)
		}
		if f.Type.Kind == schema.Map {
			s.children[0].nulls, s.children[0].spread = 0, rising
		}
		sources[i] = s
	}
	return sources
}

func (s *source) fill(v *column.Vector, slot int) {
	if s.r.Float64() < s.nulls {
		return
	}
	switch v.Layout {
	case column.Group:
		for i := range s.children {
			s.children[i].fill(&v.Children[i], v.Count)
		}
	case column.List:
		start := v.ChildSlots()
		end := start + pick(s.r, 0, 0, 1, 1, 1, 2, 2, 3, 9)
		for i := range s.children {
			for child := start; child < end; child++ {
				s.children[i].fill(&v.Children[i], child)
			}
		}
		v.Ends = append(v.Ends, uint32(end))
	default:
		s.made++
		s.appendLeaf(v)
	}
	v.Mark(slot)
}

func (s *source) appendLeaf(v *column.Vector) {
	switch {
	case s.spread == rising:
		appendOrdinal(v, s.typ, s.made)
	case s.spread == few || s.spread == widening && s.made < 1500:
		if s.r.IntN(4) == 0 {
			s.choice = s.r.Uint64N(1 + s.seed%20)
		}
		appendRandom(v, s.typ, rand.New(rand.NewPCG(s.seed, s.choice)))
	default:
		appendRandom(v, s.typ, s.r)
	}
}

// appendOrdinal appends the nth value of a series that starts again only where the type is too small.
func appendOrdinal(v *column.Vector, t schema.Type, n int) {
	switch {
	case v.Layout == column.Text:
		appendText(v, t, strconv.Itoa(n))
	case t.Kind == schema.Decimal:
		v.Words = append(v.Words, int64(n%int(math.Pow10(min(t.Precision, 9)))), 0)
	case t.Kind == schema.Float || t.Kind == schema.Double:
		v.Words = append(v.Words, int64(math.Float64bits(float64(n-100)/4)))
	case t.Kind == schema.Timestamp:
		v.Words = append(v.Words, int64(n-100)*61_001_001)
	default:
		low, high := wordRange(t.Kind)
		v.Words = append(v.Words, max(low, -100)+int64(n)%(min(high, 1<<20)+1))
	}
}

func appendRandom(v *column.Vector, t schema.Type, r *rand.Rand) {
	switch {
	case v.Layout == column.Text:
		appendText(v, t, randomText(r, t.Kind == schema.Binary))
	case t.Kind == schema.Decimal:
		n := randomUnscaled(r, t.Precision)
		low := new(big.Int).And(n, new(big.Int).SetUint64(math.MaxUint64))
		v.Words = append(v.Words, int64(low.Uint64()), n.Rsh(n, 64).Int64())
	case t.Kind == schema.Float:
		v.Words = append(v.Words, int64(math.Float64bits(float64(float32(
			randomFloat(r, math.MaxFloat32, math.SmallestNonzeroFloat32))))))
	case t.Kind == schema.Double:
		v.Words = append(v.Words, int64(math.Float64bits(randomFloat(r, math.MaxFloat64, math.SmallestNonzeroFloat64))))
	default:
		low, high := wordRange(t.Kind)
		word := low + int64(r.Uint64N(uint64(high-low)))
		v.Words = append(v.Words, pick(r, word, word, word, word>>r.IntN(64), pick(r, low, high, 0, 1)))
	}
}

func wordRange(kind schema.Kind) (low, high int64) {
	first, end := time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)
	switch kind {
	case schema.Boolean:
		return 0, 1
	case schema.TinyInt:
		return math.MinInt8, math.MaxInt8
	case schema.SmallInt:
		return math.MinInt16, math.MaxInt16
	case schema.Int:
		return math.MinInt32, math.MaxInt32
	case schema.Date:
		return first.Unix() / 86400, end.Unix()/86400 - 1
	case schema.Timestamp:
		return first.UnixMicro(), end.UnixMicro() - 1
	default:
		return math.MinInt64, math.MaxInt64
	}
}

func randomFloat(r *rand.Rand, largest, smallest float64) float64 {
	if r.IntN(10) == 0 {
		return pick(r, math.NaN(), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1), largest, -largest, smallest)
	}
	return r.NormFloat64() * math.Pow10(r.IntN(20)-10)
}

func randomUnscaled(r *rand.Rand, precision int) *big.Int {
	digits := []byte(strings.Repeat("9", precision))
	if r.IntN(10) > 0 {
		digits = digits[:1+r.IntN(precision)]
		for i := range digits {
			digits[i] = '0' + byte(r.IntN(10))
		}
	}
	n, _ := new(big.Int).SetString(pick(r, "", "-")+string(digits), 10)
	return n
}

func randomText(r *rand.Rand, binary bool) string {
	alphabet := []string{"a", "b", "z", "Q", "0", "-", "'", `"`, `\`, "\n", "\x00", "\x7f", "é", "語", "\ud7ff", "😀", "\U0010ffff"}
	if binary {
		alphabet = []string{"\x00", "\x01", "a", "\x7f", "\x80", "\xc3", "\xfe", "\xff"}
	}
	var text strings.Builder
	if r.IntN(20) == 0 {
		// A long run tests bounds that are cut short, and values that share a prefix.
		text.WriteString(strings.Repeat(pick(r, alphabet...), r.IntN(300)))
	}
	for range r.IntN(14) {
		text.WriteString(pick(r, alphabet...))
	}
	return text.String()
}

func appendText(v *column.Vector, t schema.Type, text string) {
	if t.Length > 0 {
		runes := []rune(text)
		text = string(runes[:min(len(runes), t.Length)])
	}
	v.Bytes = append(v.Bytes, text...)
	v.Ends = append(v.Ends, uint32(len(v.Bytes)))
}
