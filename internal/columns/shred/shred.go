// Package shred turns lines of JSON into column batches, led by a schema.
// It validates as it goes, and allocates nothing for a good record.
package shred

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/read/jsontext"
	"github.com/athenaload/athenaload/schema"
)

// Extra says what happens to a key that no field takes.
type Extra uint8

// The treatments of extra keys.
const (
	// RejectExtra makes the record bad.
	RejectExtra Extra = iota
	// DropExtra skips the value, with a Note.
	DropExtra
	// LeaveExtra skips it silently, for inference to give it a field.
	LeaveExtra
)

// Expect holds the kinds of value that inference has seen at a field, and at its parts.
type Expect struct {
	Kinds scalar.Kinds
	// Spellings, if not nil, lists the only keys that are known to fill the field.
	Spellings []string
	Fields    []Expect
}

// Options configures a Shredder.
type Options struct {
	Fields []schema.Field
	// Table holds the fields that the table had before this load, if the load keeps them.
	// That changes the advice, and inference has not warned of their values.
	Table []schema.Field
	// Widening, if set, lets some of those types widen. With LeaveExtra, a value that would widen one is left to inference.
	Widening *declare.Widening
	// Sampled is set if inference saw only the first records, and has not warned of the rest.
	Sampled bool
	Extra   Extra
	// NeverDropped has the paths, spelled as columns, of the extra keys that make a record bad even under DropExtra.
	NeverDropped []string
	// SkipHollow passes over an extra key whose value holds only nulls, arrays and objects.
	SkipHollow bool
	// Expect, if set, matches Fields and makes them a guess: any value or
	// key that could teach inference something ends the work with ErrSurprise.
	Expect []Expect
	// Tick is the table's precision for timestamps, in microseconds.
	Tick int64
	// Times has the forms that dates and timestamps take. Its epoch unit is only for declared ones.
	Times scalar.TimeFormats
	// RoundDecimals rounds a number to the scale of a declared decimal.
	RoundDecimals bool
	// ORC is set if the rows go to ORC files, whose readers get a few timestamps wrong.
	ORC bool
	// StopAtReject ends the work at the first bad record.
	StopAtReject bool
	// Router, if set, finds each row's partition.
	Router Router
	// Fills complete each row before it is routed. Supplied names the top-level fields that only they fill.
	Fills    []Fill
	Supplied []string
	// Identity has the paths of the required fields that even one of Place.Deletes must have.
	Identity []string
}

// Router assigns rows to partitions.
type Router interface {
	// Route returns the partition of the batch's last row. A *Reject makes that record bad.
	Route(batch *column.Batch) (uint32, error)
	// Notes tells what routing changed in that row. Equal notes are the same pointer.
	Notes() []*Note
	// Sources describes the fields that partition values come from.
	Sources() []Source
}

// Source is a field that partition values come from.
type Source struct {
	// Indexes has the field's index at every level.
	Indexes []int
	// Time is set if a year, month, day or hour is taken. The epoch unit then applies, as to a declared field.
	Time bool
	// PathOnly is set if the values are kept in paths, and not in files.
	PathOnly bool
}

// ErrSurprise reports that the data goes beyond Options.Expect.
var ErrSurprise = errors.New("the guessed schema may be wrong")

// Reject is a bad record.
type Reject struct {
	// Start and End are the record's offsets in the data, and At is the fault's.
	Start, End, At int
	// Path and Value are empty for a syntax error.
	Path, Value    string
	Reason, Remedy string
}

func (r *Reject) Error() string { return r.Reason }

// Result is what Shred found, beside the rows.
type Result struct {
	// Partitions has an entry for each row, if there is a Router.
	Partitions []uint32
	// Deletes lists the rows of Place.Deletes.
	Deletes []uint32
	Rejects []Reject
	Notes   []Note
	// End is the offset at which the work ended.
	End int
}

// Shredder converts the records of one schema. It serves one goroutine.
type Shredder struct {
	options Options
	root    *node
	text    jsontext.Text
	keys    jsontext.KeySet
	notes   notebook
	filler  *filler
	// deletes is Place.Deletes.
	deletes []int
	// start is the offset of the current record.
	start int
	// failure explains the last error, unless that was one of syntax.
	failure *Reject
	// surprised is set by an error that is ErrSurprise.
	surprised bool
	// retrying is set while a record is tried again without its repeated keys.
	retrying   bool
	retryIndex jsontext.Index
	scratch    []byte
}

// New returns a Shredder for the options.
func New(options Options) *Shredder {
	var expect *Expect
	if options.Expect != nil {
		expect = &Expect{Kinds: scalar.Object, Fields: options.Expect}
	}
	record, table := schema.Field{Type: schema.StructOf(options.Fields...)}, schema.Field{Type: schema.StructOf(options.Table...)}
	root := options.newNode(record, &table, expect, "", 0)
	root.fields.matcher = fieldpath.NewMatcher(options.Fields, options.Supplied...)
	if options.Router != nil {
		for _, source := range options.Router.Sources() {
			n := root.at(source.Indexes)
			n.numericTimes, n.orc = n.numericTimes || source.Time, n.orc && !source.PathOnly
		}
	}
	return &Shredder{options: options, root: root, filler: newFiller(options, root)}
}

// Limit ends the work after that many rows, or records good and bad.
type Limit struct{ Rows, Records int64 }

// NoLimit lets the work run to the end.
var NoLimit = Limit{math.MaxInt64, math.MaxInt64}

// Shred replaces the contents of batch and result with those of the text, which
// is size bytes long. A bad record leaves no trace in the batch.
func (s *Shredder) Shred(text jsontext.Text, size int, limit Limit, batch *column.Batch, result *Result) error {
	batch.Truncate(0)
	*result = Result{Partitions: result.Partitions[:0], Deletes: result.Deletes[:0]}
	s.root.bind(&column.Vector{Children: batch.Columns})
	s.text = text
	s.notes.start()
	i := 0
	for i < size && int64(batch.Rows) < limit.Rows && int64(batch.Rows+len(result.Rejects)) < limit.Records {
		i = text.Space(i)
		if text.At(i) == '\n' {
			i++
			continue
		}
		s.start = i
		end := ^i
		if text.At(i) == '{' {
			end = text.AfterRecord(s.object(s.root, i, batch.Rows))
		}
		var err error
		if end < 0 {
			end, err = s.afterFailure(i, size, batch)
		}
		if err == nil {
			err = s.accept(i, batch, result)
		}
		if err != nil {
			s.forget(batch)
			reject, ok := errors.AsType[*Reject](err)
			if !ok {
				return err
			}
			reject.Start, reject.End, reject.At = i, end, max(reject.At, i)
			result.Rejects = append(result.Rejects, *reject)
			if s.options.StopAtReject {
				limit = Limit{}
			}
		}
		i = end
	}
	result.End, result.Notes = i, s.notes.finish()
	return nil
}

// accept makes the record just written, which starts at that offset, a row.
func (s *Shredder) accept(start int, batch *column.Batch, result *Result) error {
	if s.filler != nil {
		s.fill(start, batch.Rows)
	}
	batch.Rows++
	if s.options.Router != nil {
		id, err := s.options.Router.Route(batch)
		if err != nil {
			batch.Rows--
			return err
		}
		result.Partitions = append(result.Partitions, id)
		for _, note := range s.options.Router.Notes() {
			s.notes.routed(note)
		}
	}
	if len(s.deletes) > 0 && s.isDelete() {
		result.Deletes = append(result.Deletes, uint32(batch.Rows-1))
	}
	s.notes.keepRecord()
	return nil
}

// isDelete reports whether the current record is one of Place.Deletes.
func (s *Shredder) isDelete() bool {
	_, found := slices.BinarySearch(s.deletes, s.start)
	return found
}

// forget removes every trace of a record that failed.
func (s *Shredder) forget(batch *column.Batch) {
	batch.Truncate(batch.Rows)
	s.keys.Reset()
	s.notes.dropRecord()
	s.failure, s.surprised = nil, false
}

// afterFailure decides on a record that did not go straight in, and returns its end.
// Syntax is judged first, and a value that a repeated key replaces is ignored.
func (s *Shredder) afterFailure(start, size int, batch *column.Batch) (int, error) {
	text := s.text
	end := text.AfterRecord(text.Value(start, 0))
	if end < 0 || text.At(start) != '{' {
		rest := text.Bytes(start, size)
		line := rest[:bytes.IndexByte(rest, '\n')]
		if end >= 0 {
			remedy := `wrap it, as in {"value": ...}`
			if bytes.HasPrefix(line, []byte(`"{`)) {
				remedy = "it seems to be encoded twice, so decode it once first"
			}
			return end, &Reject{Value: Excerpt(line[:end-start]), Reason: "is not a JSON object, as a record must be", Remedy: remedy}
		}
		reject := &Reject{At: ^end}
		reject.Reason, reject.Remedy = jsontext.Explain(line, ^end-start)
		return start + len(line), reject
	}
	if s.surprised {
		return end, ErrSurprise
	}
	failure := s.failure
	record, _ := text.LastWins(nil, start)
	if failure != nil && len(record) == end-start {
		return end, failure
	}
	s.forget(batch)
	s.text, s.retrying = s.retryIndex.Text(jsontext.Line(record, record)), true
	failed := s.object(s.root, 0, batch.Rows) < 0
	s.text, s.retrying = text, false
	switch {
	case !failed:
		return end, nil
	case s.surprised:
		return end, ErrSurprise
	}
	s.failure.At = start
	return end, s.failure
}

// fail records why the value from i to end is bad, and returns the error offset.
func (s *Shredder) fail(path string, i, end int, reason, remedy string) int {
	s.failure = &Reject{At: i, Path: path, Value: Excerpt(s.text.Bytes(i, end)), Reason: reason, Remedy: remedy}
	return ^i
}

func (s *Shredder) surprise(i int) int {
	s.surprised = true
	return ^i
}

// Excerpt shortens a value for a message.
func Excerpt(value []byte) string {
	const longest = 80
	if len(value) <= longest {
		return string(jsontext.AsWritten(nil, value))
	}
	head := bytes.ReplaceAll(bytes.ToValidUTF8(value[:longest], nil), []byte("\r"), []byte(" "))
	return fmt.Sprintf("%s... (%d bytes)", head, len(value))
}
