package shape

import (
	"bytes"
	"context"
	"slices"

	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/read/jsontext"
)

// step reads the value at an offset of the Shaper's text, and writes to its output. Like the
// scanner it returns the offset after the value, or a negative number if the value is bad.
type step func(s *Shaper, i int) (end int)

// lines is the output of a step. A line is a row, or empty for a record that
// gave no row, or the placeholder of a bad record.
type lines struct {
	data []byte
	// numbers has each line's place in the input.
	numbers []int64
}

// Shaper shapes one chunk at a time. It serves one goroutine.
type Shaper struct {
	plan *Plan
	ctx  context.Context

	// text is what the present step reads, and out what it writes. Spare is the memory of the step before.
	index      jsontext.Index
	text       jsontext.Text
	out, spare lines
	// line is the input's line at the offset counted. With spansLines, each '\r' in the text is a line break there.
	line       int64
	counted    int
	spansLines bool
	// depth counts the arrays and objects that the step is inside.
	depth int

	rejects []Reject
	// problem says why the last value was bad, unless its syntax was.
	problem  Reject
	filtered int64

	folders folderKeys
	drops   dropper
	jq      *runner
	// nested remembers which keys have a nested column, and header is what the rows of one document share.
	nested  map[string]bool
	header  []byte
	scratch []byte
	// schemas holds those of change events, by their text.
	schemas map[string]*connectSchema
	// second shapes a bad record again, while this one still holds its chunk.
	second *Shaper
}

// Shaper returns a Shaper that stops when ctx ends.
func (p *Plan) Shaper(ctx context.Context) *Shaper {
	return &Shaper{plan: p, ctx: ctx, nested: map[string]bool{}}
}

// Shape returns the chunk with its rows in the place of its records. It is valid until the next call.
// A bad record leaves a line that is no JSON, so that it is found and counted in order with all
// others; [Shaper.Reject] then tells what was wrong.
func (s *Shaper) Shape(c input.Chunk) (input.Chunk, error) {
	s.rejects, s.filtered, s.spansLines = s.rejects[:0], 0, c.Lines != nil
	for n, step := range s.steps(c.Folders) {
		s.out, s.spare = lines{s.spare.data[:0], s.spare.numbers[:0]}, s.out
		s.out.data = slices.Grow(s.out.data, len(c.Data)+jsontext.Padding)
		if err := s.apply(step, c, n == 0); err != nil {
			return c, err
		}
		if len(s.out.data) == 0 {
			c.Data, c.Lines = jsontext.Line(nil, nil), []int64{c.Line} // No chunk is empty.
			break
		}
		s.out.data = slices.Grow(s.out.data, jsontext.Padding)
		c.Data, c.Lines = s.out.data, s.out.numbers
	}
	return c, nil
}

func (s *Shaper) steps(folders []input.FolderKey) []step {
	var steps []step
	p := s.plan
	if p.source.rows != nil {
		steps = append(steps, p.source.rows)
	}
	if s.folders.set(folders, p) {
		steps = append(steps, (*Shaper).addFolderKeys)
	}
	if len(p.drops) > 0 {
		steps = append(steps, (*Shaper).dropFields)
	}
	if p.program != nil {
		steps = append(steps, (*Shaper).runProgram)
	}
	if p.program != nil && len(p.drops) > 0 {
		steps = append(steps, (*Shaper).dropFields) // A dropped column may be one that the program makes.
	}
	if p.source.finish != nil {
		steps = append(steps, p.source.finish)
	}
	return steps
}

// apply takes each record of the chunk through a step.
func (s *Shaper) apply(step step, c input.Chunk, first bool) error {
	s.text = s.index.Text(c.Data)
	t := s.text
	for i, n := 0, 0; i < len(c.Data); i, n = i+1, n+1 {
		s.line, s.counted = c.Line+int64(n), i
		if c.Lines != nil {
			s.line = c.Lines[n]
		}
		if !first && t.At(i) != '{' {
			end := i + bytes.IndexByte(c.Data[i:], '\n')
			s.copy(i, end)
			s.endLine(i)
			i = end
			continue
		}
		for i = t.Space(i); t.At(i) != '\n'; i = t.Space(i) {
			before := s.position()
			end := t.AfterRecord(s.record(step, i))
			if end < 0 {
				s.goBack(before)
				lineEnd := i + bytes.IndexByte(c.Data[i:], '\n')
				s.rejectMalformed(i, lineEnd, ^end)
				end = lineEnd
			}
			i = end
		}
	}
	return s.ctx.Err()
}

// record takes one value through a step, and rejects it if the step refuses it. It fails only for bad syntax.
func (s *Shaper) record(step step, i int) int {
	before := s.position()
	s.problem = Reject{}
	end := step(s, i)
	if end >= 0 {
		return end
	}
	s.goBack(before)
	if end = s.skip(i); end >= 0 {
		s.reject(s.problem, i, end)
	}
	return end
}

// position is how far the output has come.
type position struct {
	bytes, lines, counted int
	line, filtered        int64
}

func (s *Shaper) position() position {
	return position{len(s.out.data), len(s.out.numbers), s.counted, s.line, s.filtered}
}

func (s *Shaper) goBack(to position) {
	s.out.data, s.out.numbers = s.out.data[:to.bytes], s.out.numbers[:to.lines]
	s.counted, s.line, s.filtered = to.counted, to.line, to.filtered
}

// endLine ends the output's line, which comes from the record at that offset.
func (s *Shaper) endLine(start int) {
	if s.spansLines && start > s.counted {
		s.line, s.counted = s.line+int64(bytes.Count(s.text.Bytes(s.counted, start), []byte("\r"))), start
	}
	s.out.data, s.out.numbers = append(s.out.data, '\n'), append(s.out.numbers, s.line)
}

// filter notes that the record at that offset gives no row.
func (s *Shaper) filter(start int) {
	s.filtered++
	s.endLine(start)
}

// Filtered counts the records that gave no row, in the shaped chunk's data up to an offset.
func (s *Shaper) Filtered(end int) (count int64) {
	if s.filtered == 0 || end >= len(s.out.data) {
		return s.filtered
	}
	for line := range bytes.Lines(s.out.data[:end]) {
		if line[0] == '\n' {
			count++
		}
	}
	return count
}
