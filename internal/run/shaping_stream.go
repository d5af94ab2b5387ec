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
	"github.com/athenaload/athenaload/internal/words"
)

// currentShaping returns the shaping that a load would have now.
func (s *Session) currentShaping(ctx context.Context) (*shape.Plan, error) {
	options := shape.Options{Source: strings.ToLower(s.settings.Source), Drop: s.settings.Drop, JQ: s.settings.JQ, HMACKey: os.Getenv(hmacKeyVariable)}
	switch table, _, err := s.look(ctx, new(Report)); {
	case err == nil:
		definition := table.State().Definition
		was := definition.Remembered
		options.Source, options.JQ, options.Fields = cmp.Or(was.Source, options.Source), cmp.Or(was.JQ, options.JQ), definition.Fields
		options.SourceTable = was.SourceTable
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

// latestShaping returns what the table hides by now, or what was known before if it is out of reach.
func (s *Session) latestShaping(ctx context.Context, known *shape.Plan) *shape.Plan {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if now, err := s.currentShaping(ctx); err == nil && now.Hides() {
		return now
	}
	return known
}

// scrubber copies the records that a stream's load could not commit, without what the table drops or hashes.
type scrubber struct {
	plan   *shape.Plan
	shaper *shape.Shaper
	// leftOut counts the records that could not be scrubbed, and final the rows that the program must not see again.
	leftOut, final int
}

// scrubTime bounds a copy, which outlives the load's context, since a program may never end.
const scrubTime = 2 * time.Minute

// copy takes one record a line.
func (s *scrubber) copy(ctx context.Context, to io.Writer, from io.Reader) error {
	if !s.plan.Hides() {
		_, err := io.Copy(to, from)
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, scrubTime)
	defer cancel()
	s.shaper = s.plan.Shaper(ctx)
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

// advice continues "the records are kept". How has the flags to load them with.
func (s *scrubber) advice(how, path string) (text string) {
	if s.plan.Hides() {
		text = ", without what the table drops or hashes"
	}
	if s.leftOut > 0 {
		text += " and without " + words.Plural(s.leftOut, "bad record") + " that could not be scrubbed"
	}
	if s.final > 0 {
		return text + "; this table would run --jq on them a second time, so have the producer send them again, or load another table from " + path
	}
	return text + "; load them" + how + " from " + path
}
