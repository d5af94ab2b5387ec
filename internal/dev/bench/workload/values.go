package workload

import (
	"math"
	"math/bits"
	"strconv"
	"strings"
	"time"
)

// A value appends one JSON value to the generator's output.
type value func(*generator)

type field struct {
	key    string // quoted, with its colon
	value  value
	chance float64
	from   float64 // the progress before which the field never appears
}

func always(name string, v value) field { return sometimes(1, name, v) }

func sometimes(chance float64, name string, v value) field {
	return field{key: `"` + name + `":`, value: v, chance: chance}
}

// late is a rare field that is absent until the given share of the output is written.
func late(from float64, name string, v value) field {
	f := sometimes(0.05, name, v)
	f.from = from
	return f
}

// each gives several space-separated names the same kind of value.
func each(names string, v value) []field {
	var fields []field
	for name := range strings.FieldsSeq(names) {
		fields = append(fields, always(name, v))
	}
	return fields
}

func object(fields ...field) value {
	return func(g *generator) {
		g.out = append(g.out, '{')
		start := len(g.out)
		for _, f := range fields {
			if g.progress < f.from || f.chance < 1 && g.Float64() >= f.chance {
				continue
			}
			if len(g.out) > start {
				g.out = append(g.out, ',')
			}
			g.out = append(g.out, f.key...)
			f.value(g)
		}
		g.out = append(g.out, '}')
	}
}

func array(least, most int, element value) value {
	return func(g *generator) {
		g.out = append(g.out, '[')
		for i := range least + g.skewed(most-least+1) {
			if i > 0 {
				g.out = append(g.out, ',')
			}
			element(g)
		}
		g.out = append(g.out, ']')
	}
}

type weighted struct {
	weight int
	value  value
}

func oneOf(choices ...weighted) value {
	var urn []value
	for _, c := range choices {
		for range c.weight {
			urn = append(urn, c.value)
		}
	}
	return func(g *generator) { urn[g.IntN(len(urn))](g) }
}

func nullable(percentNull int, v value) value {
	return oneOf(weighted{percentNull, literal("null")}, weighted{100 - percentNull, v})
}

func literal(text string) value { return func(g *generator) { g.out = append(g.out, text...) } }

func quoted(text string) value { return literal(`"` + text + `"`) }

// text joins unquoted pieces into one JSON string.
func text(pieces ...value) value {
	return func(g *generator) {
		g.out = append(g.out, '"')
		for _, piece := range pieces {
			piece(g)
		}
		g.out = append(g.out, '"')
	}
}

// skewed picks from [0, n) by Zipf's law: a few picks are common and most are rare.
func (g *generator) skewed(n int) int {
	// Integers only, so that every processor gives the same bytes.
	for {
		octave := 1 << g.IntN(bits.Len(uint(n)))
		if pick := octave - 1 + g.IntN(octave); pick < n {
			return pick
		}
	}
}

// enum picks from a list separated by "|", the first names most often.
func enum(list string) value {
	names := strings.Split(list, "|")
	return text(func(g *generator) { g.out = append(g.out, names[g.skewed(len(names))]...) })
}

func evenEnum(list string) value {
	names := strings.Split(list, "|")
	return text(func(g *generator) { g.out = append(g.out, names[g.IntN(len(names))]...) })
}

func boolean(percentTrue int) value {
	return oneOf(weighted{percentTrue, literal("true")}, weighted{100 - percentTrue, literal("false")})
}

func integer(least, most int64) value {
	return func(g *generator) { g.out = strconv.AppendInt(g.out, least+g.Int64N(most-least+1), 10) }
}

func count(least, most int) value {
	return func(g *generator) { g.out = strconv.AppendInt(g.out, int64(least+g.skewed(most-least+1)), 10) }
}

func fraction(least, most int64, places int) value {
	scale := int64(math.Pow10(places))
	return func(g *generator) {
		units := least*scale + g.Int64N((most-least)*scale)
		g.out = strconv.AppendFloat(g.out, float64(units)/float64(scale), 'f', places, 64)
	}
}

func hex(digits int) value {
	return func(g *generator) {
		for range digits {
			g.out = append(g.out, "0123456789abcdef"[g.Uint64()&15])
		}
	}
}

func uuid() value {
	dash := literal("-")
	return text(hex(8), dash, hex(4), literal("-4"), hex(3), dash, hex(4), dash, hex(12))
}

func rowID(first int64) value {
	return func(g *generator) {
		if g.textID {
			g.out = append(g.out, `"unassigned"`...)
			return
		}
		g.out = strconv.AppendInt(g.out, first+g.row, 10)
	}
}

const (
	dateLayout    = time.DateOnly
	secondsLayout = "2006-01-02T15:04:05Z"
	millisLayout  = "2006-01-02T15:04:05.000Z"
	day           = 24 * time.Hour
)

// moment follows a clock that advances by step with each row, and lags it by up to spread.
func moment(layout string, step, spread time.Duration) value {
	start := time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)
	return text(func(g *generator) {
		at := start.Add(time.Duration(g.row)*step - time.Duration(g.Int64N(int64(spread))))
		g.out = at.AppendFormat(g.out, layout)
	})
}

// about writes v for one of n entities, of which some are far busier than others.
func about(n int, v value) value {
	return func(g *generator) {
		outer := g.entity
		g.entity = uint64(g.IntN(n))
		if g.IntN(2) == 0 {
			g.entity = uint64(g.skewed(n))
		}
		v(g)
		g.entity = outer
	}
}

// trait is a number that is fixed for the current entity, and different for each salt.
func (g *generator) trait(salt uint64) uint64 {
	h := (g.entity + 1 + salt<<32) * 0x9e3779b97f4a7c15
	h = (h ^ h>>31) * 0xbf58476d1ce4e5b9
	return h ^ h>>29
}

func entityID(g *generator) { g.out = strconv.AppendUint(g.out, 1000+g.trait(0)%90_000_000, 10) }

func entityWord(salt uint64) value {
	return func(g *generator) { g.out = append(g.out, g.words[g.trait(salt)%uint64(len(g.words))]...) }
}
