package loader

import (
	"context"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/schema"
)

// InferOptions qualifies [Infer].
type InferOptions struct {
	// Report fills in Inference.Paths.
	Report bool
}

// Inference is the schema that a load would give a new table.
type Inference struct {
	// Fields, as a load's Config.Schema, give the same table. [schema.Format] prints them.
	Fields   []schema.Field `json:"fields"`
	Rows     int64          `json:"rows"`
	Rejected int64          `json:"rejected"`
	Warnings []string       `json:"warnings"`
	Paths    []PathReport   `json:"paths,omitempty"`
}

// PathReport says what the records held at one path.
type PathReport struct {
	// Path is written as in Config.Columns: ship.zip, tags[], prices{}.
	Path string `json:"path"`
	// Type is the path's type, or just the kind of a nested one.
	Type string `json:"type"`
	// Present counts the path's values, null too, and Of the objects that could have had one.
	Present int64 `json:"present"`
	Of      int64 `json:"of"`
	// Kinds names the kinds of value seen, null aside.
	Kinds []string `json:"kinds"`
}

// Infer reads the inputs and returns their schema. It needs no table or location,
// and writes nothing. Of config it heeds the settings for reading and typing.
func Infer(ctx context.Context, config Config, options InferOptions, inputs ...Input) (Inference, error) {
	config.ExtraFields, config.Rejects, config.OnReject = AddExtra, "", nil
	if strings.EqualFold(string(config.OnError), string(Route)) {
		config.OnError = Discard
	}
	s, err := newSession(ctx, config)
	if err != nil {
		return Inference{}, err
	}
	defer s.close()
	d, err := s.declare(nil)
	if err != nil {
		return Inference{}, err
	}
	sources, err := s.sources(ctx, inputs)
	if err != nil {
		return Inference{}, err
	}
	r, err := s.read(ctx, sources, d, false)
	if err != nil {
		return Inference{}, err
	}
	found, err := r.infer(ctx, shred.NoLimit)
	if err == nil {
		err = r.checkFound(found.Schema)
	}
	if err != nil {
		return Inference{}, err
	}
	definition, err := d.define(found.Fields)
	inference := Inference{Fields: definition.Fields, Rows: r.tally.Rows, Rejected: r.tally.Rejected}
	inference.Warnings = append([]string{}, r.warnings(found.Warnings, found.Fields)...)
	for _, p := range found.Paths {
		report := PathReport{Path: p.Path, Type: string(p.Type.Kind), Present: p.Present, Of: p.Of, Kinds: p.Kinds}
		if !p.Type.Nested() {
			report.Type = p.Type.String()
		}
		if options.Report {
			inference.Paths = append(inference.Paths, report)
		}
	}
	return inference, err
}
