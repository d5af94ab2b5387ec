package loader

import (
	"context"

	"github.com/athenaload/athenaload/internal/run"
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
	report, paths, err := run.Infer(ctx, config.settings(), config.process(), runInputs(inputs))
	result, err := resultOf(report, err)
	if err != nil {
		return Inference{}, err
	}
	inference := Inference{Fields: report.Definition.Fields, Rows: result.Rows, Rejected: result.Rejected, Warnings: result.Warnings}
	forgetOrigins(inference.Fields)
	if !options.Report {
		return inference, nil
	}
	for _, p := range paths {
		path := PathReport{Path: p.Path, Type: string(p.Type.Kind), Present: p.Present, Of: p.Of, Kinds: p.Kinds}
		if !p.Type.Nested() {
			path.Type = p.Type.String()
		}
		inference.Paths = append(inference.Paths, path)
	}
	return inference, nil
}

// forgetOrigins makes the fields equal to those that their printed form parses to.
func forgetOrigins(fields []schema.Field) {
	for i := range fields {
		fields[i].Origin = ""
		forgetOrigins(fields[i].Type.Fields)
	}
}
