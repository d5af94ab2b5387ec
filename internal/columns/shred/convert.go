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

// convert writes any value to a slot of n. Only a declared type may change the value on the way.
func (s *Shredder) convert(n *node, i, slot int) int {
	end := s.text.Value(i, n.depth)
	if end < 0 {
		return end
	}
	token := s.text.Bytes(i, end)
	if n.expected != scalar.All && s.options.Times.Classify(token, s.options.Tick)&^n.expected != 0 {
		return s.surprise(i)
	}
	quoted := token[0] == '"'
	if token[0] == 'n' || (string(token) == `""` && !n.typ.Textual()) {
		if n.required {
			return s.fail(n.path, i, end, "is null, but the column is required", "give it a value")
		}
		if quoted && n.watched {
			s.notes.adjusted(emptyAsNull, n)
		}
		return end
	}
	if quoted {
		s.scratch = s.unquote(s.scratch[:0], n, i, end)
	} else {
		s.scratch = jsontext.AsWritten(s.scratch[:0], token)
	}
	if quoted && (n.typ.Kind == schema.Date || n.typ.Kind == schema.Timestamp) && scalar.IsZeroDate(s.scratch) {
		if n.required {
			return s.fail(n.path, i, end, "is MySQL's zero date, which is null, but the column is required", "give it a value")
		}
		s.notes.adjusted(zeroDate, n)
		return end
	}
	if refuser, err := s.store(n, slot, token); err != nil {
		reason, remedy := s.explain(refuser, token, err)
		return s.fail(n.path, i, end, reason, remedy)
	}
	switch {
	case !n.watched:
	case quoted && n.bare:
		s.notes.adjusted(unquoted, n)
	case !quoted && n.typ.Textual():
		s.notes.adjusted(keptAsJSON, n)
	}
	return end
}

var (
	errNotTime = errors.New("is not a known form of date or time")
	errMisread = errors.New("is a time that readers of ORC would get wrong by a second")
)

// changeError refuses a value that the type would take if it were declared. It says what would happen to the value.
type changeError string

func (e changeError) Error() string { return string(e) }

const (
	errRespelled changeError = "would not read back as it is written"
	errRounded   changeError = "would be rounded"
	errCut       changeError = "would lose its finest digits"
	errTimeOfDay changeError = "would lose its time of day"
)

// put converts a string's text, or another value's JSON.
func (s *Shredder) put(n *node, slot int, text []byte, quoted bool) error {
	var word int64
	var err error
	switch n.typ.Kind {
	case schema.String, schema.Char, schema.Varchar:
		return putString(n, slot, text)
	case schema.Binary:
		return putBinary(n, slot, text, quoted)
	case schema.Decimal:
		return s.putDecimal(n, slot, text, quoted)
	case schema.Array:
		return errors.New("is not an array")
	case schema.Struct, schema.Map:
		return errors.New("is not an object")
	case schema.Boolean:
		word, err = booleanWord(n, text)
	case schema.Float:
		word, err = floatWord(n, text, quoted, 32)
	case schema.Double:
		word, err = floatWord(n, text, quoted, 64)
	case schema.Date:
		word, err = s.dateWord(n, text, quoted)
	case schema.Timestamp:
		word, err = s.timestampWord(n, text, quoted)
	default:
		if n.typ.Variant == schema.TimeOfDay {
			word, err = s.timeOfDayWord(n, text)
		} else {
			word, err = integerWord(n, text, quoted)
		}
	}
	if err == nil {
		putWord(n.vector, slot, word)
	}
	return err
}

func booleanWord(n *node, text []byte) (int64, error) {
	for word, name := range [...]string{"false", "true"} {
		if !bytes.EqualFold(text, []byte(name)) {
			continue
		}
		if !n.declared && string(text) != name {
			return 0, errRespelled
		}
		return int64(word), nil
	}
	return 0, errors.New("is neither true nor false")
}

func integerWord(n *node, text []byte, quoted bool) (int64, error) {
	word, err := scalar.ParseInt(text, integerBits[n.typ.Kind])
	switch {
	case errors.Is(err, scalar.ErrDigits):
		return 0, errors.New("has a fraction")
	case err == nil && quoted && !n.declared && !scalar.Canonical(text, 0):
		return 0, errRespelled
	}
	return word, err
}

func floatWord(n *node, text []byte, quoted bool, size int) (int64, error) {
	f, err := scalar.ParseFloat(text, size)
	switch {
	case err != nil, n.declared:
	case !scalar.FloatKeeps(text, f, size):
		err = errRounded
	case quoted && !scalar.CanonicalFloat(text, f, size):
		err = errRespelled
	}
	return int64(math.Float64bits(f)), err
}

func (s *Shredder) putDecimal(n *node, slot int, text []byte, quoted bool) error {
	unscaled, err := scalar.ParseScaled(text, n.typ.Precision, n.typ.Scale)
	if s.options.RoundDecimals && n.declared && errors.Is(err, scalar.ErrDigits) {
		unscaled, err = scalar.RoundScaled(text, n.typ.Precision, n.typ.Scale)
		s.notes.adjusted(roundedDecimal, n)
	}
	if err != nil {
		return err
	}
	if quoted && !n.declared && !scalar.Canonical(text, n.typ.Scale) {
		return errRespelled
	}
	n.vector.Words = append(n.vector.Words, int64(unscaled.Low), unscaled.High)
	n.vector.Mark(slot)
	return nil
}

// parseTime reads a date or timestamp in the forms that n takes.
func (s *Shredder) parseTime(n *node, text []byte, quoted bool) (t scalar.Time, ok bool) {
	if quoted && !n.declared {
		t, ok = s.options.Times.Read(text)
	}
	if !ok && n.numericTimes {
		t.Micros, t.Finer, ok = s.options.Times.Parse(text)
	}
	return t, ok
}

func (s *Shredder) dateWord(n *node, text []byte, quoted bool) (int64, error) {
	t, ok := s.parseTime(n, text, quoted)
	switch {
	case !ok:
		return 0, errNotTime
	case t.Finer || t.Micros%scalar.Day != 0:
		return 0, errors.New("has a time of day")
	case !n.declared && t.Offset:
		// It is midnight in UTC, but not as it is written.
		return 0, errTimeOfDay
	}
	return t.Micros / scalar.Day, nil
}

func (s *Shredder) timestampWord(n *node, text []byte, quoted bool) (int64, error) {
	t, ok := s.parseTime(n, text, quoted)
	if !ok {
		return 0, errNotTime
	}
	kept, err := s.wholeTicks(n, t.Micros, t.Finer)
	if err == nil && n.orc && misreadInORC(kept) {
		return 0, errMisread
	}
	return kept, err
}

// misreadInORC reports whether some reader of ORC gets a timestamp wrong by a second, however it
// is encoded: one inside the last second of 1969, or an earlier one with a fraction under a millisecond.
func misreadInORC(micros int64) bool {
	fraction := micros - scalar.FloorDiv(micros, scalar.Second)*scalar.Second
	return micros < 0 && fraction != 0 && (micros > -scalar.Second || fraction < scalar.Millisecond)
}

func (s *Shredder) timeOfDayWord(n *node, text []byte) (int64, error) {
	micros, finer, ok := scalar.ParseTimeOfDay(text)
	if !ok {
		return 0, errors.New("is not of the form HH:mm:ss or HH:mm:ss.ffffff")
	}
	return s.wholeTicks(n, micros, finer)
}

// wholeTicks cuts a time to the table's precision, if n may.
func (s *Shredder) wholeTicks(n *node, micros int64, finer bool) (int64, error) {
	kept := scalar.FloorDiv(micros, s.options.Tick) * s.options.Tick
	if finer || kept != micros {
		if !n.declared {
			return 0, errCut
		}
		s.notes.adjusted(CutTimestamp, n)
	}
	return kept, nil
}

func putString(n *node, slot int, text []byte) error {
	if n.typ.Length > 0 && len(text) > n.typ.Length && utf8.RuneCount(text) > n.typ.Length {
		return fmt.Errorf("has %d characters", utf8.RuneCount(text))
	}
	if n.typ.Kind == schema.Char && bytes.HasSuffix(text, []byte(" ")) {
		if !n.declared {
			return errRespelled
		}
		// Readers pad a char themselves, and compare it without the padding.
		text = bytes.TrimRight(text, " ")
	}
	n.vector.Bytes = append(n.vector.Bytes, text...)
	putText(n.vector, slot)
	return nil
}

func putBinary(n *node, slot int, text []byte, quoted bool) error {
	v := n.vector
	if n.typ.Variant == schema.UUID {
		extended, ok := scalar.AppendUUID(v.Bytes, text)
		if !ok {
			return errors.New("is not 8-4-4-4-12 hexadecimal digits")
		}
		v.Bytes = extended
		putText(v, slot)
		return nil
	}
	encoding := base64.RawStdEncoding
	if bytes.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	extended, err := encoding.AppendDecode(v.Bytes, bytes.TrimRight(text, "=\r\n"))
	if err != nil || !quoted {
		return errors.New("is not base64 text")
	}
	value := extended[len(v.Bytes):]
	if n.typ.Variant == schema.Fixed && len(value) != n.typ.Length {
		return fmt.Errorf("has %d bytes", len(value))
	}
	if !n.declared && base64.StdEncoding.EncodeToString(value) != string(text) {
		return errRespelled
	}
	v.Bytes = extended
	putText(v, slot)
	return nil
}
