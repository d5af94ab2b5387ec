package shred

import (
	"bytes"
	"slices"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
)

// Fill gives a top-level field a value from outside the record, in each row whose record gives it none.
type Fill struct {
	Field string
	// Value returns the value for a record that starts on that line of that input.
	Value func(input string, line int64) Value
}

// Value is one value in the form that a [column.Vector] has for its field: Text for text, and otherwise Word.
type Value struct {
	Word int64
	Text string
}

// Place says where in the input a text stands. Its fields are those of the text's chunk.
type Place struct {
	// Deletes has, in order, the offsets of the records that delete their key.
	Deletes []int
	Input   string
	Line    int64
	Lines   []int64
	// Origin, if set, turns one of those lines into its input and its line there.
	Origin func(line int64) (string, int64)
}

// filler applies the fills to one row after another.
type filler struct {
	targets []fillTarget
	place   Place
	// breaks counts the line breaks in the text before the offset counted.
	breaks, counted int
}

type fillTarget struct {
	Fill
	node *node
}

// newFiller returns nil if no field is filled.
func newFiller(options Options, root *node) *filler {
	var targets []fillTarget
	for _, fill := range options.Fills {
		i := fieldpath.Index(options.Fields, fill.Field)
		if i < 0 {
			continue
		}
		// The field always gets a value, so a record need not have one.
		n := root.children[i]
		n.required = false
		root.fields.required = slices.DeleteFunc(root.fields.required, func(other *node) bool { return other == n })
		targets = append(targets, fillTarget{fill, n})
	}
	if targets == nil {
		return nil
	}
	return &filler{targets: targets}
}

// Locate gives the place of the text that Shred gets next. With Options.Fills it must precede each call.
func (s *Shredder) Locate(place Place) {
	s.deletes = place.Deletes
	if f := s.filler; f != nil {
		f.place, f.breaks, f.counted = place, 0, 0
	}
}

// fill completes the row in a slot, whose record starts at that offset.
func (s *Shredder) fill(start, slot int) {
	f := s.filler
	f.breaks, f.counted = f.breaks+bytes.Count(s.text.Bytes(f.counted, start), []byte("\n")), start
	line := f.place.Line + int64(f.breaks)
	if f.place.Lines != nil {
		line = f.place.Lines[f.breaks]
	}
	input := f.place.Input
	if f.place.Origin != nil {
		input, line = f.place.Origin(line)
	}
	for _, target := range f.targets {
		v := target.node.vector
		if v.Has(slot) {
			continue
		}
		value := target.Value(input, line)
		if v.Layout == column.Text {
			v.Bytes = append(v.Bytes, value.Text...)
			putText(v, slot)
		} else {
			putWord(v, slot, value.Word)
		}
	}
}
