package shape

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/read/jsontext"
)

// placeholder starts the line that stands for a bad record. The record's index in the rejects follows.
const placeholder = '!'

// Reject is a record that cannot be shaped.
type Reject struct {
	Path, Value, Reason, Remedy string
	// Text is nil if it might show a value that is dropped or hashed.
	Text []byte
}

// refuse says why the value at i is bad, and returns the offset of an error. Its words must quote no value.
func (s *Shaper) refuse(i int, reason, remedy string) int {
	s.problem = Reject{Reason: reason, Remedy: remedy}
	return ^i
}

// refuseNonObject is for a record that is another kind of value.
func (s *Shaper) refuseNonObject(i int) int {
	s.refuse(i, "is not a JSON object, as a record must be", `wrap it, as in {"value": ...}`)
	if end := s.skip(i); end >= 0 {
		s.problem.Value = shred.Excerpt(s.text.Bytes(i, end))
	}
	return ^i
}

// reject writes the placeholder of the record from start to end.
func (s *Shaper) reject(r Reject, start, end int) {
	if s.plan.Hides() {
		r.Path, r.Value = "", ""
	} else {
		r.Text = bytes.Clone(bytes.TrimRight(s.text.Bytes(start, end), "\r"))
	}
	s.out.data = strconv.AppendInt(append(s.out.data, placeholder), int64(len(s.rejects)), 10)
	s.endLine(start)
	s.rejects = append(s.rejects, r)
}

// rejectMalformed rejects the rest of a line, whose syntax fails at an offset.
func (s *Shaper) rejectMalformed(start, end, at int) {
	var r Reject
	r.Reason, r.Remedy = jsontext.Explain(s.text.Bytes(start, end), at-start)
	if s.plan.Hides() {
		r.Reason = fmt.Sprintf("malformed JSON at byte %d of the record", at-start+1) // The usual reason quotes the input.
	}
	s.reject(r, start, end)
}

// Reject returns the bad record that a line of the shaped chunk stands for, if it is no row.
func (s *Shaper) Reject(line []byte) (Reject, bool) {
	number, isPlaceholder := bytes.CutPrefix(line, []byte{placeholder})
	if !isPlaceholder || !s.rewrote() {
		return Reject{}, false
	}
	index, _ := strconv.Atoi(string(number)) // The Shaper wrote it.
	return s.rejects[index], true
}

// rewrote reports whether any step ran on the last chunk. None does if its folders had nothing to add.
func (s *Shaper) rewrote() bool {
	return s.plan.source.rows != nil || s.plan.Hides() || len(s.folders.keys) > 0
}

// Record returns a record that shaping would turn into the row, and that shows no more than the row does.
// It returns nil if there is none, as when the program would hash a pseudonym once more.
func (s *Shaper) Record(row []byte) []byte {
	if s.second == nil {
		s.second = s.plan.Shaper(s.ctx)
	}
	record := s.second.restore(row)
	if s.plan.program == nil {
		return record
	}
	again, err := s.second.Shape(input.Chunk{Data: jsontext.Line(nil, record)})
	if err != nil || !bytes.Equal(again.Data[:len(again.Data)-1], row) {
		return nil
	}
	return record
}

// restore returns a row in the form that the source reads.
func (s *Shaper) restore(row []byte) []byte {
	if s.plan.source.restore == nil {
		return row
	}
	s.text, s.out.data = s.index.Text(jsontext.Line(nil, row)), s.out.data[:0]
	if s.plan.source.restore(s, 0) < 0 {
		return nil
	}
	return bytes.Clone(s.out.data)
}
