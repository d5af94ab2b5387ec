package journal

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
)

const (
	// inlineInputBytes is how much the root's own inputs may take, compressed. Base64 adds a third.
	inlineInputBytes = 2560
	// inlineInputs is more than ever fit in that.
	inlineInputs = 512
)

// ErrForgotten is what reading an entry's inputs gives once they have been dropped, after an overwrite that cannot be taken back.
var ErrForgotten = errors.New("the entry's inputs are no longer recorded")

// Inputs yields recorded inputs in the byte order of their paths, and those of one path newest first.
// For entry zero they are the ones that count as loaded; otherwise they are that entry's.
func (j *Journal) Inputs(ctx context.Context, entry int64) iter.Seq2[target.Input, error] {
	if entry == 0 {
		return j.loadedAfter(ctx, 0)
	}
	if entry < j.root.ForgottenBefore {
		return func(yield func(target.Input, error) bool) {
			yield(target.Input{}, fault.Mark(ErrForgotten, fault.Config(
				"the inputs of entry %d are no longer recorded, since entry %d replaced all its rows", entry, j.root.ForgottenBefore)))
		}
	}
	return j.merge(ctx, nil, overlapping(j.root.InputSegments, entry, entry), func(of int64) bool { return of == entry })
}

// loadedAfter yields the inputs that count as loaded, of the entries after that one.
func (j *Journal) loadedAfter(ctx context.Context, entry int64) target.Inputs {
	first := max(entry+1, j.root.From)
	return j.merge(ctx, nil, overlapping(j.root.InputSegments, first, math.MaxInt64), func(of int64) bool { return of >= first && !j.IsUndone(of) })
}

func compareInputs(a, b *target.Input) int {
	return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(b.Entry, a.Entry))
}

// cursor is a place in a sorted run of inputs.
type cursor struct {
	at   target.Input
	next func() (target.Input, error, bool)
}

// merge yields in order the wanted entries' inputs among the added ones, which may be nil, the root's and
// the segments'. Where several have the same path and entry, the newest wins, since it has the latest stamp.
func (j *Journal) merge(ctx context.Context, added target.Inputs, segments []segment, wanted func(entry int64) bool) target.Inputs {
	return func(yield func(target.Input, error) bool) {
		var cursors []*cursor
		if added != nil {
			next, stop := iter.Pull2(added)
			defer stop()
			cursors = append(cursors, &cursor{next: next})
		}
		cursors = append(cursors, newCursor(j.readInline()))
		for _, s := range segments {
			items, err := j.readSegment(ctx, s)
			if err != nil {
				yield(target.Input{}, err)
				return
			}
			defer items.close()
			cursors = append(cursors, newCursor(items))
		}
		if err := mergeCursors(cursors, func(input target.Input) bool { return !wanted(input.Entry) || yield(input, nil) }); err != nil {
			yield(target.Input{}, err)
		}
	}
}

// mergeCursors visits each input until visit returns false. Of equal ones it takes the first cursor's.
func mergeCursors(cursors []*cursor, visit func(target.Input) bool) error {
	var least *target.Input
	for {
		// The first round moves every cursor to its first input.
		open := cursors[:0]
		for _, c := range cursors {
			if least == nil || compareInputs(&c.at, least) == 0 {
				input, err, found := c.next()
				if err != nil {
					return err
				}
				if !found {
					continue
				}
				c.at = input
			}
			open = append(open, c)
		}
		cursors = open
		if len(cursors) == 0 {
			return nil
		}
		if least == nil {
			least = new(target.Input)
		}
		*least = slices.MinFunc(cursors, func(a, b *cursor) int { return compareInputs(&a.at, &b.at) }).at
		if !visit(*least) {
			return nil
		}
	}
}

func newCursor(items itemReader) *cursor {
	return &cursor{next: func() (target.Input, error, bool) {
		item, found, err := items.next()
		if !found {
			return target.Input{}, err, false
		}
		input, sound := decodeInput(item)
		if !sound {
			return input, items.explain(errAltered), false
		}
		return input, nil, true
	}}
}

// appendInput encodes an input: its entry, size and the lengths of its path and shown path as varints, then its digest, those paths and its stamp.
func appendInput(item []byte, input target.Input) []byte {
	for _, n := range [...]int64{input.Entry, input.Size, int64(len(input.Path)), int64(len(input.Shown))} {
		item = binary.AppendVarint(item, n)
	}
	return append(append(append(append(item, input.Digest[:]...), input.Path...), input.Shown...), input.Stamp...)
}

func decodeInput(item []byte) (input target.Input, sound bool) {
	var numbers [4]int64
	for i := range numbers {
		n, width := binary.Varint(item)
		if width <= 0 {
			return input, false
		}
		numbers[i], item = n, item[width:]
	}
	pathEnd, shownEnd := numbers[2], numbers[2]+numbers[3]
	if pathEnd < 0 || shownEnd < pathEnd || shownEnd > int64(len(item)-len(input.Digest)) {
		return input, false
	}
	text := string(item[len(input.Digest):])
	return target.Input{
		Entry: numbers[0], Size: numbers[1], Digest: [16]byte(item), Path: text[:pathEnd], Shown: text[pathEnd:shownEnd], Stamp: text[shownEnd:],
	}, true
}

// numbered gives a change's own inputs its number, and drops any that is repeated.
// It refuses a wrong order, in which later loads would miss inputs and load them again.
func numbered(inputs target.Inputs, number int64) target.Inputs {
	return func(yield func(target.Input, error) bool) {
		var last target.Input
		for input, err := range inputs {
			input.Entry = cmp.Or(input.Entry, number)
			order := compareInputs(&last, &input)
			if err == nil && order > 0 {
				err = fmt.Errorf("the inputs to record are out of order at %q", input.Path)
			}
			if err != nil {
				yield(target.Input{}, err)
				return
			}
			if order < 0 && !yield(input, nil) {
				return
			}
			last = input
		}
	}
}

// checkNewInputs fails if an entry after the given one has loaded one of a change's own inputs, or if that cannot be known.
func (j *Journal) checkNewInputs(ctx context.Context, notes target.Notes, after int64) error {
	if after > j.root.Newest || j.root.unrecorded() && j.root.Since.IsZero() && notes.Since.IsZero() {
		return fault.Mark(target.ErrInputsTaken, fault.Mark(fault.ErrConflict, errors.New(
			"the table was made anew, or gained rows whose inputs were not recorded, during this load, which changed nothing and can be run again")))
	}
	if after == j.root.Newest || notes.Inputs == nil {
		return nil
	}
	next, stop := iter.Pull2(notes.Inputs)
	defer stop()
	var ours target.Input
	for theirs, err := range j.loadedAfter(ctx, after) {
		for err == nil && (ours.Path < theirs.Path || ours.Entry != 0) {
			var more bool
			ours, err, more = next()
			if !more {
				return nil
			}
		}
		if err != nil {
			return err
		}
		if ours.Path == theirs.Path {
			return fault.Mark(fault.ErrConflict, fmt.Errorf("%w, such as %q; this load changed nothing, and can be run again", target.ErrInputsTaken, ours.Name()))
		}
	}
	return nil
}

// addInputs records the inputs of the newest entry, and returns how many are its own.
func (j *Journal) addInputs(ctx context.Context, inputs target.Inputs, lasting int64) (own int, _ error) {
	inputs = numbered(inputs, j.root.Newest)
	count := j.root.Inputs.Count
	for input, err := range inputs {
		if err != nil {
			return 0, err
		}
		count++
		if input.Entry == j.root.Newest {
			own++
		}
	}
	write := func(w *blockWriter, segments []segment) error {
		var item []byte
		for input, err := range j.merge(ctx, inputs, segments, func(entry int64) bool { return entry >= j.root.ForgottenBefore }) {
			if err != nil {
				return err
			}
			item = appendInput(item[:0], input)
			if err := w.add(item, input.Entry); err != nil {
				return err
			}
		}
		return w.flush()
	}
	if count <= inlineInputs {
		var blocks bytes.Buffer
		w := newBlockWriter(&blocks, "")
		if err := write(w, nil); err != nil {
			return 0, err
		}
		if blocks.Len() <= inlineInputBytes {
			j.root.Inputs = inline{w.contents, blocks.Bytes()}
			return own, nil
		}
	}
	if err := j.forgetOverwritten(ctx, lasting); err != nil {
		return 0, err
	}
	list := j.root.InputSegments
	merged := toMerge(list, count)
	list, err := j.writeSegment(ctx, "inputs", list, merged, func(w *blockWriter) error { return write(w, list[:merged]) })
	j.root.Inputs, j.root.InputSegments = inline{}, list
	return own, err
}

// forgetOverwritten lets merges drop the inputs from before the newest overwrite that cannot be taken back.
// They can never count as loaded again, and would otherwise grow with every overwrite.
func (j *Journal) forgetOverwritten(ctx context.Context, lasting int64) error {
	from := j.root.From
	if from > lasting && lasting > j.root.ForgottenBefore {
		record, _, err := j.first(ctx, overlapping(j.root.EntrySegments, j.root.ForgottenBefore, lasting), []byte(`"replaces"`),
			func(r Record) bool { return r.Replaces && !r.Undone && r.Number <= lasting })
		if err != nil {
			return err
		}
		from = record.Number
	}
	if from <= lasting {
		j.root.ForgottenBefore = max(j.root.ForgottenBefore, from)
	}
	return nil
}
