package readback

import (
	"encoding/binary"
	"math"
	"sync"
	"time"

	"github.com/parquet-go/parquet-go/encoding/bytestreamsplit"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/schema"
)

// pageScratch is memory that serves only while a page is decoded.
type pageScratch struct {
	page, plain []byte
	offsets     []uint32
	int32s      []int32
}

var scratches = sync.Pool{New: func() any { return new(pageScratch) }}

// layout returns the form of the decoded values.
func (l *parquetLeaf) layout() column.Layout {
	switch {
	case l.part.typ.Kind == schema.Decimal:
		return column.DoubleWord
	case isBytes(l.part.typ):
		return column.Text
	}
	return column.Word
}

func (c *parquetChunk) decodeValues(scratch *pageScratch, encoding format.Encoding, data []byte) {
	c.indexed = c.valueCount > 0 && (encoding == format.RLEDictionary || encoding == format.PlainDictionary) //nolint:staticcheck // Older writers' files still have it.
	switch {
	case c.levelsOnly:
	case c.indexed:
		width := int(cut(&data, 1)[0])
		c.indexes = sound((&rle.Encoding{BitWidth: width}).DecodeInt32(c.indexes, runsOf(data, width, c.valueCount)))[:c.valueCount]
	default:
		c.decode(&c.values, scratch, encoding, data, c.valueCount)
	}
}

// decode replaces the values of v with count from a page.
func (l *parquetLeaf) decode(v *column.Vector, scratch *pageScratch, encoding format.Encoding, data []byte, count int) {
	empty(v)
	if count == 0 {
		return
	}
	integers := l.physical == format.Int32 || l.physical == format.Int64
	switch {
	case encoding == format.Plain:
		l.decodePlain(v, data, count)
	case encoding == format.RLE && l.physical == format.Boolean:
		runs := runsOf(cut(&data, int(binary.LittleEndian.Uint32(cut(&data, 4)))), 1, count)
		scratch.plain = sound((&rle.Encoding{BitWidth: 1}).DecodeLevels(scratch.plain, runs))
		for _, bit := range scratch.plain[:count] {
			v.Words = append(v.Words, int64(min(bit, 1)))
		}
	case encoding == format.ByteStreamSplit && l.width > 0 && len(data) == count*l.width:
		scratch.plain = sound(new(bytestreamsplit.Encoding).DecodeFixedLenByteArray(scratch.plain, data, l.width))
		l.decodePlain(v, scratch.plain, count)
	case encoding == format.DeltaBinaryPacked && integers:
		l.decodeDeltas(v, scratch, data, count)
	case (encoding == format.DeltaLengthByteArray || encoding == format.DeltaByteArray) && !integers && l.layout() != column.Word:
		l.decodeDeltaBytes(v, scratch, encoding, data, count)
	default:
		l.part.refuse("has %s values in the encoding %s, which cannot be read", l.physical, encoding)
	}
	if integers {
		l.interpretIntegers(v)
	}
}

func (l *parquetLeaf) decodePlain(v *column.Vector, data []byte, count int) {
	if l.physical == format.Boolean {
		packed := cut(&data, (count+7)/8)
		for i := range count {
			v.Words = append(v.Words, int64(packed[i>>3]>>(i&7)&1))
		}
		return
	}
	if l.physical == format.ByteArray {
		l.decodeByteArrays(v, data, count)
		return
	}
	data = cut(&data, count*l.width)
	if l.physical == format.FixedLenByteArray {
		for range count {
			l.appendBytes(v, cut(&data, l.width))
		}
		return
	}
	words, order := extend(&v.Words, count), binary.LittleEndian
	switch l.physical {
	case format.Int32:
		for i := range words {
			words[i] = int64(int32(order.Uint32(data[4*i:])))
		}
	case format.Float:
		for i := range words {
			words[i] = widenFloat(data[4*i:])
		}
	case format.Int96:
		const epochJulianDay = 2440588
		for i := range words {
			days := int64(int32(order.Uint32(data[12*i+8:]))) - epochJulianDay
			words[i] = l.part.micros(days, scalar.Day, int64(order.Uint64(data[12*i:])))
		}
	default:
		for i := range words {
			words[i] = int64(order.Uint64(data[8*i:]))
		}
	}
}

// widenFloat returns the word for a float of four bytes.
func widenFloat(data []byte) int64 {
	return int64(math.Float64bits(float64(math.Float32frombits(binary.LittleEndian.Uint32(data)))))
}

func (l *parquetLeaf) decodeByteArrays(v *column.Vector, data []byte, count int) {
	if count < 0 || 4*count > len(data) {
		damaged("a page of its column %q ends early", l.part.path)
	}
	if l.layout() != column.Text {
		for range count {
			l.appendBytes(v, cut(&data, int(binary.LittleEndian.Uint32(cut(&data, 4)))))
		}
		return
	}
	ends, text, at := extend(&v.Ends, count), extend(&v.Bytes, len(data)-4*count+shortText), 0
	for i := range ends {
		length := int(binary.LittleEndian.Uint32(data))
		if length <= shortText && len(data) >= 4+shortText {
			*(*[shortText]byte)(text[at:]) = [shortText]byte(data[4:])
		} else {
			copy(text[at:], data[4:][:length])
		}
		data, at = data[4+length:], at+length
		ends[i] = uint32(at)
	}
	v.Bytes = text[:at]
}

// appendBytes appends text, or the decimal that the bytes spell from its highest.
func (l *parquetLeaf) appendBytes(v *column.Vector, value []byte) {
	if l.part.typ.Kind != schema.Decimal {
		appendText(v, value)
		return
	}
	high := int64(int8(value[0])) >> 7
	low := uint64(high)
	for _, b := range value {
		if high<<8>>8 != high {
			l.part.refuse("holds a decimal of more than %d digits", mostDigits)
		}
		high, low = high<<8|int64(low>>56), low<<8|uint64(b)
	}
	v.Words = append(v.Words, int64(low), high)
}

// checkDeltaCount reads the third number of a run of deltas, which the library would allocate for.
func (l *parquetLeaf) checkDeltaCount(data []byte, count int) {
	var number uint64
	for range 3 {
		var size int
		number, size = binary.Uvarint(data)
		cut(&data, size)
	}
	if number != uint64(count) {
		damaged("a page of its column %q has %d values where %d belong", l.part.path, number, count)
	}
}

func (l *parquetLeaf) decodeDeltas(v *column.Vector, scratch *pageScratch, data []byte, count int) {
	l.checkDeltaCount(data, count)
	if l.physical == format.Int64 {
		v.Words = sound(new(delta.BinaryPackedEncoding).DecodeInt64(v.Words, data))
		return
	}
	scratch.int32s = sound(new(delta.BinaryPackedEncoding).DecodeInt32(scratch.int32s, data))
	for _, n := range scratch.int32s {
		v.Words = append(v.Words, int64(n))
	}
}

func (l *parquetLeaf) decodeDeltaBytes(v *column.Vector, scratch *pageScratch, encoding format.Encoding, data []byte, count int) {
	l.checkDeltaCount(data, count)
	decode := new(delta.ByteArrayEncoding).DecodeByteArray
	if encoding == format.DeltaLengthByteArray {
		decode = new(delta.LengthByteArrayEncoding).DecodeByteArray
	}
	text, offsets, err := decode(scratch.plain[:0], data, scratch.offsets[:0])
	scratch.plain, scratch.offsets = sound(text, err), offsets
	for i := range count {
		l.appendBytes(v, text[offsets[i]:offsets[i+1]])
	}
}

// interpretIntegers turns stored integers into what their annotation makes them.
func (l *parquetLeaf) interpretIntegers(v *column.Vector) {
	switch {
	case l.part.typ.Kind == schema.Decimal:
		widenWords(&v.Words, 0)
		for i := 1; l.unsigned && i < len(v.Words); i += 2 {
			v.Words[i] = 0
		}
	case l.unsigned && l.physical == format.Int32:
		for i, n := range v.Words {
			v.Words[i] = int64(uint32(n))
		}
	case l.unit == time.Millisecond:
		for i, n := range v.Words {
			v.Words[i] = n * scalar.Millisecond
			if n > 1<<52 || n < -1<<52 {
				v.Words[i] = l.part.micros(n, scalar.Millisecond, 0)
			}
		}
	case l.unit == time.Nanosecond:
		for i, n := range v.Words {
			v.Words[i] = l.part.micros(0, scalar.Second, n)
		}
	}
}
