package shred

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/read/jsontext"
	"github.com/athenaload/athenaload/schema"
)

// convert writes any value to a slot of n, if nothing is lost by it.
func (s *Shredder) convert(n *node, i, slot int) int {
	end := s.text.Value(i, n.depth)
	if end < 0 {
		return end
	}
	token := s.text.Bytes(i, end)
	if n.expected != scalar.All && scalar.Classify(token, s.options.Tick)&^n.expected != 0 {
		return s.surprise(i)
	}
	if token[0] == 'n' || (string(token) == `""` && !n.typ.Textual()) {
		if n.required {
			return s.fail(n.path, i, end, "is null, but the column is required", "give it a value")
		}
		return end
	}
	if token[0] == '"' {
		s.scratch = s.unquote(s.scratch[:0], n, i, end)
	} else {
		s.scratch = jsontext.AsWritten(s.scratch[:0], token)
	}
	err := s.put(n, slot, s.scratch, token[0] == '"')
	if err == nil {
		return end
	}
	remedy := "correct the value, or give the column a type that holds it"
	if errors.Is(err, errNotTime) {
		remedy = s.options.Times.Remedy(s.scratch)
	} else if n.typ.Kind == schema.Struct && token[0] == '[' {
		remedy = fmt.Sprintf("correct the value, or declare an array: a path into one is written %s[].FIELD", n.path)
	}
	typ := n.typ.String()
	if n.typ.Nested() {
		typ = string(n.typ.Kind)
	}
	return s.fail(n.path, i, end, fmt.Sprintf("does not fit %s: it %v", typ, err), remedy)
}

var errNotTime = errors.New("is not a known form of date or time")

// put converts a string's text, or another value's JSON.
func (s *Shredder) put(n *node, slot int, text []byte, quoted bool) error {
	var word int64
	var err error
	switch n.typ.Kind {
	case schema.String, schema.Char, schema.Varchar, schema.Binary:
		return putBytes(n, slot, text, quoted)
	case schema.Decimal:
		unscaled, err := scalar.ParseScaled(text, n.typ.Precision, n.typ.Scale)
		if err == nil {
			n.vector.Words = append(n.vector.Words, int64(unscaled.Low), unscaled.High)
			n.vector.Mark(slot)
		}
		return err
	case schema.Array:
		return errors.New("is not an array")
	case schema.Struct, schema.Map:
		return errors.New("is not an object")
	case schema.Boolean:
		if bytes.EqualFold(text, []byte("true")) {
			word = 1
		} else if !bytes.EqualFold(text, []byte("false")) {
			err = errors.New("is neither true nor false")
		}
	case schema.Float:
		word, err = floatWord(text, 32)
	case schema.Double:
		word, err = floatWord(text, 64)
	case schema.Date, schema.Timestamp:
		word, err = s.timeWord(n, text)
	default:
		if word, err = scalar.ParseInt(text, integerBits[n.typ.Kind]); errors.Is(err, scalar.ErrDigits) {
			err = errors.New("has a fraction")
		}
	}
	if err == nil {
		putWord(n.vector, slot, word)
	}
	return err
}

func floatWord(text []byte, size int) (int64, error) {
	f, err := scalar.ParseFloat(text, size)
	return int64(math.Float64bits(f)), err
}

func (s *Shredder) timeWord(n *node, text []byte) (int64, error) {
	micros, finer, ok := s.options.Times.Parse(text)
	switch {
	case !ok:
		return 0, errNotTime
	case n.typ.Kind == schema.Timestamp:
		kept := scalar.FloorDiv(micros, s.options.Tick) * s.options.Tick
		if finer || kept != micros {
			s.notes.adjusted(CutTimestamp, n)
		}
		return kept, nil
	case finer || micros%scalar.Day != 0:
		return 0, errors.New("has a time of day")
	}
	return micros / scalar.Day, nil
}

func putBytes(n *node, slot int, text []byte, quoted bool) error {
	v := n.vector
	switch {
	case n.typ.Kind == schema.Binary:
		encoding := base64.RawStdEncoding
		if bytes.ContainsAny(text, "-_") {
			encoding = base64.RawURLEncoding
		}
		decoded, err := encoding.AppendDecode(v.Bytes, bytes.TrimRight(text, "=\r\n"))
		if err != nil || !quoted {
			return errors.New("is not base64 text")
		}
		v.Bytes = decoded
	case n.typ.Length > 0 && len(text) > n.typ.Length && utf8.RuneCount(text) > n.typ.Length:
		return fmt.Errorf("has %d characters", utf8.RuneCount(text))
	case n.typ.Kind == schema.Char:
		// Readers pad a char themselves, and compare it without the padding.
		v.Bytes = append(v.Bytes, bytes.TrimRight(text, " ")...)
	default:
		v.Bytes = append(v.Bytes, text...)
	}
	putText(v, slot)
	return nil
}
