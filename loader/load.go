// Package loader turns JSON documents into a table that Amazon Athena can query.
//
// [Load] does the whole job: it infers or accepts a schema, writes partitioned
// Parquet or ORC to S3 or a local folder, and creates the table. A load lands
// whole or not at all, and old data is never removed before the new is durable.
//
// The package keeps no global state and prints nothing. Calls may run at once,
// on the same table too.
package loader

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/writers"
)

// Load loads the inputs into the table. The result is filled in as far as the
// load came, even with an error; see [ErrConfig] and the other kinds.
// Cancelling ctx before the commit leaves the table unchanged.
func Load(ctx context.Context, config Config, inputs ...Input) (Result, error) {
	l := &load{result: newResult(config)}
	s, err := newTableSession(ctx, config)
	if err == nil {
		defer s.close()
		l.session, l.result = s, newResult(s.Config)
		err = l.run(ctx, inputs)
	}
	return l.result.ended(err), err
}

// load is one call of Load.
type load struct {
	*session
	request target.Request
	table   target.Table
	reading *reading
	result  Result
}

func (l *load) run(ctx context.Context, inputs []Input) error {
	// Wrong settings show before anything is looked at.
	if err := l.checkDeclarations(); err != nil {
		return err
	}
	if l.Execution == Disabled {
		inputs = slices.DeleteFunc(slices.Clone(inputs), func(in Input) bool { return in.open == nil })
	}
	sources, err := l.sources(ctx, inputs)
	if err != nil {
		return err
	}
	if l.Execution == Disabled {
		l.result.Status = StatusDisabled
		return l.drain(ctx, sources)
	}
	if err := l.open(ctx, sources); err != nil {
		return err
	}
	state := l.table.State()
	if state.Skip != "" {
		l.result.Status = Status(state.Skip)
		return l.drain(ctx, sources)
	}
	d, err := l.declareOnto(state.Definition)
	if err != nil {
		return err
	}
	rereads := d.extra == AddExtra || l.Execution == ValidateAndExecute
	if l.reading, err = l.read(ctx, sources, d, rereads); err != nil {
		return err
	}
	if l.request.ReadOnly || l.Execution == ValidateAndExecute {
		validated, err := l.validate(ctx)
		if err != nil || l.request.ReadOnly {
			l.result = validated
			return err
		}
		if l.OnValidated != nil {
			l.OnValidated(validated)
		}
	}
	return l.execute(ctx)
}

// open checks the target, and finds the table.
func (l *load) open(ctx context.Context, sources []input.Source) (err error) {
	if l.OnProgress != nil {
		l.OnProgress(Progress{Phase: PhaseChecking})
	}
	if l.request, err = l.session.request(); err != nil {
		return err
	}
	for _, source := range sources {
		if source.Path != "" {
			l.request.Protected = append(l.request.Protected, source.Path)
		}
	}
	if l.Rejects != "" {
		if slices.Contains(l.request.Protected, l.Rejects) {
			return fault.Config("--rejects %s is also an input; name another file", l.Rejects)
		}
		l.request.Protected = append(l.request.Protected, l.Rejects)
	}
	if l.table, err = l.TableFormat.Open(ctx, l.request); err == nil {
		l.result.warn(l.table.State().Warnings...)
	}
	return err
}

// declareOnto settles what is known before reading, given the table's definition if it has one.
func (l *load) declareOnto(table *target.Definition) (*declared, error) {
	if !l.request.Mode.Extends() {
		table = nil
	}
	d, err := l.declare(table)
	if err != nil {
		return nil, err
	}
	l.result.Format, l.result.Compression = string(d.definition.Format), string(d.definition.Compression)
	if d.definition.Compression == writers.LZO && d.definition.Format == writers.ORC {
		const warning = "--compression: Athena cannot read ORC with LZO, though Hive, Spark and pyarrow can; use zlib, snappy or zstd for Athena"
		l.Logger.Warn(warning)
		l.result.warn(warning)
	}
	return d, nil
}

// checkNotEmpty guards a table against an input that came out empty by mistake.
func (l *load) checkNotEmpty() error {
	if tally := l.reading.tally; tally.Rows == 0 && l.IfExists == Overwrite && !l.AllowEmpty {
		return fmt.Errorf("the input has no rows (%d bad records), so the overwrite would empty the table; if that is meant, add --allow-empty", tally.Rejected)
	}
	return nil
}

func newResult(c Config) Result {
	result := Result{
		Label: c.Label, LoadID: c.LoadID, Database: c.Database, Table: c.Table, Location: withoutCredentials(c.Location),
		Columns: []Column{}, PartitionKeys: []Column{}, Warnings: []string{},
	}
	if c.TableFormat != nil {
		result.TableFormat = c.TableFormat.Name()
	}
	return result
}

func (r Result) ended(err error) Result {
	switch {
	case errors.Is(err, ErrPending):
		r.Status, r.Error = StatusPending, err.Error()
	case err != nil:
		r.Status, r.Error = StatusFailed, err.Error()
		r.Files, r.Bytes, r.Partitions = 0, 0, 0
	}
	return r
}
