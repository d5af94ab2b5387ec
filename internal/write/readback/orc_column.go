package readback

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"time"
	_ "time/tzdata" // A file names its writer's time zone, which the machine may not know.

	"github.com/scritchley/orc/proto"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/schema"
)

// orcColumn fills the vector of one field. It is nil for a field that the file lacks.
type orcColumn struct {
	*match
	children []*orcColumn
	// trino is set if Trino or Presto wrote the file.
	trino bool

	// Of the stripe in hand.
	nullable bool
	present  orcBytes
	small    orcBytes
	data     orcStream
	// numbers has an entry for each value: an integer, a length, a decimal's scale, seconds, or an index in the dictionary.
	numbers orcIntegers
	// second has the fractions of timestamps, or the lengths of the dictionary's texts.
	second     orcIntegers
	indexed    bool
	dictionary dictionary
	zone       *time.Location
}

// start opens the column's streams in a stripe.
func (c *orcColumn) start(stored *proto.ColumnEncoding, zone string, open func(*orcStream, proto.Stream_Kind)) {
	encoding := stored.GetKind()
	integers := func(r *orcIntegers, kind proto.Stream_Kind, signed bool) {
		open(&r.orcStream, kind)
		r.ahead, r.signed = nil, signed
		r.second = encoding == proto.ColumnEncoding_DIRECT_V2 || encoding == proto.ColumnEncoding_DICTIONARY_V2
	}
	open(&c.present.orcStream, proto.Stream_PRESENT)
	c.present.ahead, c.present.bits, c.nullable = nil, true, c.present.section.left() > 0
	if c.misfit {
		return
	}
	t := c.part.typ
	c.indexed = encoding == proto.ColumnEncoding_DICTIONARY || encoding == proto.ColumnEncoding_DICTIONARY_V2
	switch {
	case c.indexed && !isBytes(t):
		c.part.refuse("is %s in a dictionary, which cannot be read", t.Kind)
	case c.indexed:
		integers(&c.numbers, proto.Stream_DATA, false)
		integers(&c.second, proto.Stream_LENGTH, false)
		open(&c.data, proto.Stream_DICTIONARY_DATA)
	case isBytes(t):
		integers(&c.numbers, proto.Stream_LENGTH, false)
		open(&c.data, proto.Stream_DATA)
	case t.Kind == schema.Struct:
	case t.Nested():
		integers(&c.numbers, proto.Stream_LENGTH, false)
	case t.Kind == schema.Boolean, t.Kind == schema.TinyInt:
		open(&c.small.orcStream, proto.Stream_DATA)
		c.small.ahead, c.small.bits = nil, t.Kind == schema.Boolean
	case isFloat(t):
		open(&c.data, proto.Stream_DATA)
	case t.Kind == schema.Decimal:
		open(&c.data, proto.Stream_DATA)
		integers(&c.numbers, proto.Stream_SECONDARY, true)
	case t.Kind == schema.Timestamp:
		integers(&c.numbers, proto.Stream_DATA, true)
		integers(&c.second, proto.Stream_SECONDARY, false)
		c.setZone(zone)
	default:
		integers(&c.numbers, proto.Stream_DATA, true)
	}
}

func (c *orcColumn) setZone(name string) {
	c.zone = time.UTC
	if c.part.typ.Variant == schema.TimestampTZ || slices.Contains(utcNames, name) {
		return
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		c.part.refuse("was written in the unknown time zone %q", name)
	}
	c.zone = zone
}

func (c *orcColumn) readDictionary(count int) {
	if !c.indexed {
		return
	}
	empty(&c.dictionary.Vector)
	for ; count > 0; count -= batchRows {
		c.readTexts(&c.dictionary.Vector, c.second.next(min(count, batchRows)))
	}
	c.dictionary.seal()
}

// countValues returns how many of the next slots are not null.
func (c *orcColumn) countValues(slots int) int {
	if !c.nullable {
		return slots
	}
	return bytes.Count(c.present.peek(slots), []byte{1})
}

func (c *orcColumn) sum(lengths []int64) (total int) {
	for _, length := range lengths {
		if length < 0 || length > math.MaxInt32 {
			damaged("its column %q has a value of length %d", c.part.path, length)
		}
		total += int(length)
	}
	return total
}

// weigh bounds the bytes that the next slots take. It stops looking once they pass stepBytes.
func (c *orcColumn) weigh(slots int) int {
	if c == nil {
		return 0
	}
	if slots > stepBytes/8 {
		return 8 * slots
	}
	count := c.countValues(slots)
	size := 8 * count
	switch t := c.part.typ; {
	case c.misfit:
	case c.indexed:
		size += textBytes(&c.dictionary, c.numbers.peek(count))
	case isBytes(t):
		size += c.sum(c.numbers.peek(count))
	case t.Kind == schema.Array || t.Kind == schema.Map:
		count = c.sum(c.numbers.peek(count))
	}
	for i := 0; i < len(c.children) && size <= stepBytes; i++ {
		size += c.children[i].weigh(count)
	}
	return size
}

// read adds slots to a vector that has first of them so far.
func (c *orcColumn) read(v *column.Vector, first, slots int) {
	if c == nil || slots == 0 {
		return
	}
	count, firstChild := c.countValues(slots), v.ChildSlots()
	if c.misfit && count > 0 {
		c.refuseMisfit()
	}
	if count == slots {
		markAll(v, first, slots)
	} else {
		markEqual(v, first, c.present.peek(slots), 1)
	}
	c.present.skip(slots)
	if count == 0 {
		return
	}
	c.readValues(v, firstChild, count)
	for i, child := range c.children {
		child.read(&v.Children[i], firstChild, v.ChildSlots()-firstChild)
	}
}

func (c *orcColumn) readValues(v *column.Vector, firstChild, count int) {
	switch t := c.part.typ; {
	case c.indexed:
		appendTexts(v, &c.dictionary, c.numbers.next(count))
	case isBytes(t):
		c.readTexts(v, c.numbers.next(count))
	case t.Kind == schema.Struct:
	case t.Nested():
		c.appendEnds(v, firstChild, c.numbers.next(count))
	case t.Kind == schema.Boolean, t.Kind == schema.TinyInt:
		for _, b := range c.small.peek(count) {
			v.Words = append(v.Words, int64(int8(b)))
		}
		c.small.skip(count)
	case t.Kind == schema.Float:
		for data := c.data.take(4 * count); len(data) > 0; data = data[4:] {
			v.Words = append(v.Words, widenFloat(data))
		}
	case t.Kind == schema.Double:
		for data := c.data.take(8 * count); len(data) > 0; data = data[8:] {
			v.Words = append(v.Words, int64(binary.LittleEndian.Uint64(data)))
		}
	case t.Kind == schema.Decimal:
		c.readDecimals(v, count)
	case t.Kind == schema.Timestamp:
		c.readTimestamps(v, count)
	default:
		v.Words = append(v.Words, c.numbers.next(count)...)
	}
}

// appendEnds appends where values of the given lengths end, and returns their sum.
func (c *orcColumn) appendEnds(v *column.Vector, start int, lengths []int64) int {
	total := c.sum(lengths)
	if total > math.MaxInt32-start {
		c.part.refuse("has a value or a dictionary of over 2 GiB")
	}
	for _, length := range lengths {
		start += int(length)
		v.Ends = append(v.Ends, uint32(start))
	}
	return total
}

func (c *orcColumn) readTexts(v *column.Vector, lengths []int64) {
	v.Bytes = c.data.appendTo(v.Bytes, c.appendEnds(v, len(v.Bytes), lengths))
}

// readDecimals reads zigzag varints of up to 128 bits, each with a scale of its own.
func (c *orcColumn) readDecimals(v *column.Vector, count int) {
	for _, scale := range c.numbers.next(count) {
		var low, high uint64
		for shift, more := 0, true; more; shift += 7 {
			b := c.data.byte()
			digit := uint64(b & 0x7f)
			switch {
			case shift > 126 || shift == 126 && digit > 3:
				c.part.refuse("holds a decimal of more than %d digits", mostDigits)
			case shift < 64:
				low, high = low|digit<<shift, digit>>(64-shift)
			default:
				high |= digit << (shift - 64)
			}
			more = b >= 0x80
		}
		sign := -(low & 1)
		n, exact := rescale(scalar.Int128{Low: (low>>1 | high<<63) ^ sign, High: int64(high>>1 ^ sign)}, c.part.typ.Scale-int(scale))
		if !exact {
			c.part.refuse("holds a decimal that does not fit its own type, %s", c.part.typ)
		}
		v.Words = append(v.Words, int64(n.Low), n.High)
	}
}

// nanoUnits has the factor for each code of the zeros that were cut from a fraction.
var nanoUnits = [8]int64{1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// readTimestamps gives the time on the writer's clock, as engines do.
func (c *orcColumn) readTimestamps(v *column.Vector, count int) {
	epoch := time.Date(2015, 1, 1, 0, 0, 0, 0, c.zone).Unix()
	fractions := c.second.next(count)
	// Before 1970, writers round the seconds up from this fraction on.
	roundedFrom := int64(time.Millisecond)
	if c.trino {
		roundedFrom = 1
	}
	for i, seconds := range c.numbers.next(count) {
		nanos := fractions[i] >> 3 * nanoUnits[fractions[i]&7]
		if nanos <= -1e9 || nanos >= 1e9 {
			damaged("its column %q has a fraction of more than a second", c.part.path)
		}
		seconds += epoch
		if seconds < 0 && nanos >= roundedFrom {
			seconds--
		}
		if c.zone != time.UTC {
			_, offset := time.Unix(seconds, 0).In(c.zone).Zone()
			seconds += int64(offset)
		}
		v.Words = append(v.Words, c.part.micros(seconds, scalar.Second, nanos))
	}
}
