package readback

import (
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/read/jsontext"
	"github.com/athenaload/athenaload/schema"
)

// loadedName is the one column of the records that a loader makes.
const loadedName = "v"

// loader gives values a new type by loading them again, each as a record of its own.
type loader struct {
	renderer *renderer
	path     string
	declared bool
	shredder *shred.Shredder
	batch    *column.Batch
	// line is the part of text that is being loaded, with the ending that the index needs.
	text, line []byte
	index      jsontext.Index
	// starts has the offset of each record in text, and then the end of the last.
	starts []int
}

func newLoader(r *renderer, to schema.Field, path string, conversion Conversion) *loader {
	to.Name, to.Keys, to.Required = loadedName, nil, false
	options := shred.Options{Fields: []schema.Field{to}, Tick: conversion.Tick, Times: conversion.Times, ORC: conversion.ORC, StopAtReject: true}
	options.RoundDecimals = conversion.RoundDecimals
	if kind := r.typ.Kind; kind == schema.Date || kind == schema.Timestamp {
		// These are written in the standard form, to which a user's layout could give another meaning.
		options.Times = scalar.TimeFormats{}
	}
	return &loader{renderer: r, path: path, declared: to.Origin == schema.Declared, shredder: shred.New(options), batch: column.NewBatch(options.Fields)}
}

// load returns the slots of v in the new type. The Row of its error is a slot.
func (l *loader) load(v *column.Vector, slots int) (*column.Vector, *ValueError) {
	if v.Count == 0 {
		l.batch.Truncate(0)
		return &l.batch.Columns[0], nil
	}
	l.renderer.rewind()
	l.text, l.starts = l.text[:0], append(l.starts[:0], 0)
	for slot := range slots {
		var ok bool
		if l.text, ok = l.renderer.appendSlot(append(l.text, recordStart...), v, slot); !ok {
			value := shred.Excerpt(scalar.AppendJSON(nil, l.renderer.typ, v, slot))
			return nil, &ValueError{Row: slot, Path: l.path, Value: value, Reason: "has text that is not UTF-8"}
		}
		l.text = append(l.text, recordEnd...)
		l.starts = append(l.starts, len(l.text))
	}
	if l.shred(0, slots) == nil {
		return &l.batch.Columns[0], l.checkNulls(v)
	}
	// Notes do not say which record they are about, so halving finds the first at fault.
	from, to := 0, slots
	for to-from > 1 {
		if middle := (from + to) / 2; l.shred(from, middle) != nil {
			to = middle
		} else {
			from = middle
		}
	}
	err := l.shred(from, to)
	err.Row = from
	return nil, err
}

// checkNulls refuses "" that became null, as it does in a load, unless the new type is declared.
func (l *loader) checkNulls(old *column.Vector) *ValueError {
	loaded := &l.batch.Columns[0]
	if l.declared || loaded.Count == old.Count {
		return nil
	}
	slot := 0
	for loaded.Has(slot) == old.Has(slot) {
		slot++
	}
	return &ValueError{Row: slot, Path: l.path, Value: shred.Excerpt(scalar.AppendJSON(nil, l.renderer.typ, old, slot)), Reason: "would become null, and only a declared type may change a value"}
}

const (
	recordStart = `{"` + loadedName + `":`
	recordEnd   = "}\n"
)

// losses has the reason for each note that tells of a changed value.
var losses = map[shred.Change]string{
	shred.CutTimestamp:  "has digits finer than the table's timestamps hold",
	shred.HalfSurrogate: "has half a surrogate pair, which is no character",
	shred.DroppedField:  "has a key with no field in the new type",
}

// shred loads some of the records. The Value of its error may cover them all.
func (l *loader) shred(from, to int) *ValueError {
	records := l.text[l.starts[from]:l.starts[to]]
	faultAt := func(path, value, reason string) *ValueError {
		if value == "" {
			value = shred.Excerpt(records[len(recordStart) : len(records)-len(recordEnd)])
		}
		return &ValueError{Path: l.path + strings.TrimPrefix(path, loadedName), Value: value, Reason: reason}
	}
	var result shred.Result
	l.line = jsontext.Line(l.line, records[:len(records)-1])
	if err := l.shredder.Shred(l.index.Text(l.line), len(records), shred.NoLimit, l.batch, &result); err != nil {
		return faultAt("", "", err.Error())
	}
	if len(result.Rejects) > 0 {
		return faultAt(result.Rejects[0].Path, result.Rejects[0].Value, result.Rejects[0].Reason)
	}
	if i := slices.IndexFunc(result.Notes, func(n shred.Note) bool { return losses[n.Change] != "" }); i >= 0 {
		return faultAt(result.Notes[i].Path, "", losses[result.Notes[i].Change])
	}
	return nil
}

// parseConstants returns a batch of one row for each of the fields, by index, that has a constant value.
func parseConstants(fields []schema.Field, options Options) (map[int]*column.Batch, error) {
	constants := map[int]*column.Batch{}
	for i, f := range fields {
		text := options.Constants[f.Name]
		if text == nil {
			continue
		}
		v := column.Vector{Layout: column.Text}
		appendText(&v, []byte(*text))
		v.Mark(0)
		f.Origin = schema.Declared
		l := newLoader(&renderer{typ: schema.Type{Kind: schema.String}}, f, f.Name, Conversion{Tick: options.Tick})
		if _, err := l.load(&v, 1); err != nil {
			return nil, err
		}
		constants[i] = l.batch
	}
	return constants, nil
}
