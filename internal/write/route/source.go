package route

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/murmur3"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

// source computes one key's values from the field that it is taken from.
type source struct {
	key     partition.Key
	typ     schema.Type
	indexes []int
	times   scalar.TimeFormats
	// asNull is the note for text that becomes a null partition. It is nil if none can.
	asNull *shred.Note
	// zeroDate is the note for MySQL's zero date in text, and wasZero is set if the latest value was that.
	zeroDate *shred.Note
	wasZero  bool
	// derived holds the latest transformed value.
	derived column.Vector
}

// last returns a vector whose last value is the key's for the batch's last row, or nil for null.
func (s *source) last(batch *column.Batch) (*column.Vector, error) {
	var v *column.Vector
	s.wasZero = false
	vectors, slot := batch.Columns, batch.Rows-1
	for _, i := range s.indexes {
		v = &vectors[i]
		if !v.Has(slot) {
			return nil, nil
		}
		vectors, slot = v.Children, v.Count-1
	}
	switch s.key.Transform {
	case partition.Identity:
		return v, nil
	case partition.Bucket:
		return s.words(column.Word, int64(hash(v)&math.MaxInt32)%int64(s.key.Width)), nil
	case partition.Truncate:
		return s.truncate(v)
	default:
		return s.period(v)
	}
}

func (s *source) words(layout column.Layout, words ...int64) *column.Vector {
	s.derived.Layout, s.derived.Count, s.derived.Words = layout, 1, append(s.derived.Words[:0], words...)
	return &s.derived
}

// period gives the start of the year, month, day or hour, in hours since 1970.
func (s *source) period(v *column.Vector) (*column.Vector, error) {
	var micros int64
	switch s.typ.Kind {
	case schema.Timestamp:
		micros = v.Words[v.Count-1]
	case schema.Date:
		micros = v.Words[v.Count-1] * scalar.Day
	default:
		text := scalar.Format(s.typ, v, v.Count-1)
		s.wasZero = scalar.IsZeroDate([]byte(text))
		if text == "" || s.wasZero {
			return nil, nil
		}
		var ok bool
		micros, _, ok = s.times.Parse([]byte(text))
		if !ok {
			return nil, s.reject(text, fmt.Sprintf("is no date or time to take the %s of", s.key.Transform), s.times.Remedy([]byte(text)))
		}
	}
	switch s.key.Transform {
	case partition.Hour:
		return s.words(column.Word, scalar.FloorDiv(micros, scalar.Hour)), nil
	case partition.Day:
		return s.words(column.Word, scalar.FloorDiv(micros, scalar.Day)*24), nil
	default:
		year, month, _ := time.UnixMicro(micros).UTC().Date()
		if s.key.Transform == partition.Year {
			month = time.January
		}
		return s.words(column.Word, time.Date(year, month, 1, 0, 0, 0, 0, time.UTC).UnixMicro()/scalar.Hour), nil
	}
}

var periodLayouts = map[partition.Transform]string{
	partition.Year: "2006", partition.Month: "2006-01", partition.Day: "2006-01-02", partition.Hour: "2006-01-02-15",
}

// format prints the last value of a vector that last returned.
func (s *source) format(v *column.Vector) string {
	switch {
	case s.key.Transform.Temporal():
		return scalar.FormatTime(v.Words[0]*scalar.Hour, periodLayouts[s.key.Transform])
	case s.key.Transform == partition.Bucket:
		return strconv.FormatInt(v.Words[0], 10)
	}
	return scalar.Format(s.typ, v, v.Count-1)
}

// hash is Iceberg's, of the vector's last value.
func hash(v *column.Vector) uint32 {
	switch v.Layout {
	case column.Text:
		return murmur3.Sum32(v.Text(v.Count - 1))
	case column.DoubleWord:
		n := scalar.Decimal(v, v.Count-1)
		shortest := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(n.High)), n.Low)
		for len(shortest) > 1 && int8(shortest[0]) == int8(shortest[1])>>7 {
			shortest = shortest[1:]
		}
		return murmur3.Sum32(shortest)
	default:
		return murmur3.Sum32(binary.LittleEndian.AppendUint64(nil, uint64(v.Words[v.Count-1])))
	}
}

// truncate is Iceberg's, of the vector's last value.
func (s *source) truncate(v *column.Vector) (*column.Vector, error) {
	width := int64(s.key.Width)
	switch v.Layout {
	case column.Text:
		text := v.Text(v.Count - 1)
		end := min(len(text), s.key.Width)
		if s.typ.Textual() {
			end = 0
			for n := 0; n < s.key.Width && end < len(text); n++ {
				_, size := utf8.DecodeRune(text[end:])
				end += size
			}
		}
		s.derived = column.Vector{Layout: column.Text, Count: 1, Bytes: text[:end], Ends: append(s.derived.Ends[:0], uint32(end))}
		return &s.derived, nil
	case column.DoubleWord:
		n := scalar.Decimal(v, v.Count-1).Big()
		n.Sub(n, new(big.Int).Mod(n, big.NewInt(width)))
		if n.Sign() < 0 && len(n.String())-len("-") > s.typ.Precision {
			break
		}
		low := new(big.Int).And(n, new(big.Int).SetUint64(math.MaxUint64))
		return s.words(column.DoubleWord, int64(low.Uint64()), n.Rsh(n, 64).Int64()), nil
	default:
		value := v.Words[v.Count-1]
		if floor := scalar.FloorDiv(value, width) * width; floor <= value && (s.typ.Kind != schema.Int || floor >= math.MinInt32) {
			return s.words(column.Word, floor), nil
		}
	}
	// A partition that wrapped around would hide the row from queries for a range.
	return nil, s.reject(scalar.Format(s.typ, v, v.Count-1),
		fmt.Sprintf("truncates to less than %s holds", s.typ), "correct the value, or load into a new table with a wider type or another width in --partition-by")
}

func (s *source) reject(text, reason, remedy string) *shred.Reject {
	if s.typ.Textual() {
		text = strconv.Quote(text)
	}
	return &shred.Reject{Path: strings.Join(s.key.Source, "."), Value: shred.Excerpt([]byte(text)), Reason: reason, Remedy: remedy}
}
