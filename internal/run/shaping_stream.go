package run

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/read/jsontext"
	"github.com/athenaload/athenaload/internal/shape"
)

// currentShaping returns the shaping that a load would have now.
func (s *Session) currentShaping(ctx context.Context) (*shape.Plan, error) {
	options := shape.Options{Source: strings.ToLower(s.settings.Source), Drop: s.settings.Drop, JQ: s.settings.JQ, HMACKey: os.Getenv(hmacKeyVariable)}
	switch table, _, err := s.look(ctx, new(Report)); {
	case err == nil:
		definition := table.State().Definition
		was := definition.Remembered
		options.Source, options.JQ, options.Fields = cmp.Or(was.Source, options.Source), cmp.Or(was.JQ, options.JQ), definition.Fields
		if options.Drop, err = shape.AddDrops(was.Drop, options.Drop, definition.Fields); err != nil {
			return nil, err
		}
	case !errors.Is(err, athena.ErrNotFound):
		return nil, err
	}
	plan, err := shape.New(options)
	if err != nil {
		return nil, err
	}
	return plan, checkHMACKey(plan)
}

// scrubber copies the records that a stream's load could not commit, without what the table drops or hashes.
type scrubber struct {
	// shaper is nil if nothing is hidden.
	shaper *shape.Shaper
	// leftOut counts the records that could not be scrubbed, and final the rows that the program must not see again.
	leftOut, final int
}

// scrubTime bounds the asking for the table's present shaping, and the program's work, once a load has failed.
const scrubTime = time.Minute

// newScrubber falls back on the shaping that was known before, if the table is out of reach. Its work is bounded by ctx.
func (s *Session) newScrubber(ctx context.Context, known *shape.Plan) *scrubber {
	asking, cancel := context.WithTimeout(ctx, scrubTime/6)
	defer cancel()
	if now, err := s.currentShaping(asking); err == nil && now.Hides() {
		known = now
	}
	if !known.Hides() {
		return &scrubber{}
	}
	return &scrubber{shaper: known.Shaper(ctx)}
}

// copy takes one record a line.
func (s *scrubber) copy(to io.Writer, from io.Reader) error {
	if s.shaper == nil {
		_, err := io.Copy(to, from)
		return err
	}
	in, out := bufio.NewReader(from), bufio.NewWriter(to)
	for {
		line, readErr := in.ReadBytes('\n')
		shaped, err := s.shaper.Shape(input.Chunk{Data: jsontext.Line(line, bytes.TrimSuffix(line, []byte("\n")))})
		if err != nil {
			return errors.Join(err, out.Flush())
		}
		for row := range bytes.FieldsFuncSeq(shaped.Data, func(r rune) bool { return r == '\n' }) {
			_, _ = out.Write(s.scrub(row)) // Flush returns the first error.
		}
		if errors.Is(readErr, io.EOF) {
			return out.Flush()
		} else if readErr != nil {
			return readErr
		}
	}
}

// scrub returns the line to keep for a line of a shaped chunk.
func (s *scrubber) scrub(row []byte) []byte {
	if _, isReject := s.shaper.Reject(row); isReject {
		s.leftOut++
		return nil
	}
	record := s.shaper.Record(row)
	if record == nil {
		record = row
		s.final++
	}
	return append(slices.Clip(record), '\n')
}

// caveats continues the sentence that names the file.
func (s *scrubber) caveats() (text string) {
	if s.shaper != nil {
		text = ", without what the table drops or hashes"
	}
	if s.leftOut > 0 {
		text += "; " + plural(s.leftOut, "bad record") + " could not be scrubbed, and went without a copy"
	}
	if s.final > 0 {
		text += "; --jq has run on them already, and a load into this table would run it again, so have the producer send them again or load the file into another table"
	}
	return text
}
