package run

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/athenaload/athenaload/internal/columns/infer"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/shape"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/route"
	"github.com/athenaload/athenaload/writers"
)

// reading makes the passes of one load over its sources. It must be closed.
type reading struct {
	declared *declared
	pipeline pipeline.Pipeline
	// head is the number of bytes that a schema is guessed from.
	head       int
	onProgress func(Progress)
	// keepsRejects is set if the bad records have somewhere to go.
	keepsRejects bool

	// phase, tally, firstReject and rejects are those of the latest pass.
	phase       Phase
	tally       pipeline.Tally
	firstReject *RecordError
	rejects     *rejects

	// closeInput may be called again, and then waits for the first call.
	closeInput func() error
}

// newReading keeps a copy of each stream if rereads is set.
func (s *Session) newReading(ctx context.Context, sources *input.List, d *declared, rereads bool) (*reading, error) {
	if err := checkHMACKey(d.shaping); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	options := s.inputOptions(ctx)
	options.Spool, options.Envelope = rereads || d.shaping.SeeksTable(), d.shaping.Envelope()
	options.HoldsNoData = func(path string) bool { return shape.HoldsNoData(d.definition.Remembered.Source, path) }
	reader, err := input.NewReader(ctx, sources, options)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	r := &reading{
		declared: d, head: min(headBytes, 32*s.budget.Chunk), onProgress: s.progress, keepsRejects: s.keepsRejects(),
		rejects: newRejects(s.process.TempDir), closeInput: sync.OnceValue(reader.Close),
	}
	r.pipeline = pipeline.Pipeline{
		Reader: reader, Cancel: cancel, Workers: s.budget.Workers, Rules: d.routeRules(), OnRejects: r.onRejects, Deletes: d.deletes(),
		Shape: d.shaping, Reading: ctx,
		Declared: shred.Options{
			Fields: d.withRequiredKey(d.schema.Fields()), Table: d.schema.Table, Tick: d.tick(), Times: d.times,
			ORC: d.definition.Format == writers.ORC, StopAtReject: s.settings.OnError == stopOnError,
			Fills: d.provenanceFills(), Supplied: d.schema.Supplied, Identity: d.identityPaths(), Widening: d.schema.Widening, RoundDecimals: s.settings.RoundDecimals,
		},
		OnChunk: func(tally *pipeline.Tally) {
			r.tally.Rows, r.tally.Rejected, r.tally.Filtered = tally.Rows, tally.Rejected, tally.Filtered
			r.tally.Deletes = tally.Deletes
			d.definition.Remembered.SourceTable = d.shaping.SourceTable()
			r.enter(r.phase)
		},
	}
	return r, nil
}

func (d *declared) routeRules() route.Rules {
	rules := route.Rules{Keys: d.definition.PartitionKeys, Times: d.times, Hive: !d.traits.HiddenPartitions, MaxPartitions: d.settings.MaxPartitions}
	if rules.Hive {
		const longestSuffix = 64 // a file's run, number and extension
		rules.MaxPath = store.MaxKeyBytes - len(d.settings.Location) - len(d.settings.Table) - longestSuffix
		if !location.Parse(d.settings.Location).OnS3() {
			rules.MaxFolder = 255
		}
	}
	return rules
}

func (r *reading) close() {
	// Both hold only temporary files, so failing to close one loses nothing.
	_, _ = r.closeInput(), r.rejects.reset()
	r.pipeline.Cancel(nil)
}

// count returns what the latest pass found.
func (r *reading) count() job.Count {
	return job.Count{Tally: r.tally, FirstReject: (*pipeline.RecordError)(r.firstReject)}
}

// enter reports progress in a phase.
func (r *reading) enter(phase Phase) {
	r.phase = phase
	done, total := r.pipeline.Reader.Progress()
	r.onProgress(Progress{Phase: phase, Bytes: done, TotalBytes: total, Rows: r.tally.Rows, Rejected: r.tally.Rejected})
}

// begin starts a pass from the first record.
func (r *reading) begin(phase Phase) error {
	var err error
	if r.phase != "" {
		err = errors.Join(r.pipeline.Rewind(), r.rejects.reset())
	}
	r.tally, r.firstReject = pipeline.Tally{}, nil
	r.enter(phase)
	return err
}

func (r *reading) onRejects(found []pipeline.RecordError, before int64) error {
	s := r.declared.settings
	for i := range found {
		bad, number := (*RecordError)(&found[i]), before+int64(i)+1
		if remedy := r.declared.remedyForMissing(bad.Path); bad.Value == "" && remedy != "" {
			bad.Remedy = remedy
		} else if bad.Reason == shred.NoColumn {
			bad.Remedy = cmp.Or(r.declared.remedyForMark(bad.Path), bad.Remedy)
		} else {
			bad.Remedy = r.declared.amendRemedy(bad.Path, bad.Remedy)
		}
		if r.declared.definition.Remembered.Source == "" {
			if source := shape.SourceOf(filepath.ToSlash(bad.Input)); source != "" {
				bad.Remedy = "this file looks like a part of an export that holds no rows; to load the export, add --source " + source
			}
		}
		switch {
		case s.OnError == stopOnError:
			return fmt.Errorf("%w (or set bad records aside with --on-error route --rejects FILE)", bad.clone())
		case s.MaxErrors > 0 && number > s.MaxErrors:
			return fmt.Errorf("bad record number %d passes --max-errors %d: %w", number, s.MaxErrors, bad.clone())
		case r.firstReject == nil:
			r.firstReject = bad.clone()
		}
		if r.phase == Loading && r.keepsRejects {
			if err := r.rejects.add(bad); err != nil {
				return err
			}
		}
	}
	return nil
}

// clone returns a copy whose text outlives the chunk that it came from.
func (e RecordError) clone() *RecordError {
	e.Text, e.Row = bytes.Clone(e.Text), bytes.Clone(e.Row)
	return &e
}

// infer finds the schema of the records within the limit, and within InferRows.
func (r *reading) infer(ctx context.Context, limit shred.Limit) (infer.Schema, error) {
	if r.declared.extra != addExtra {
		return infer.Schema{Fields: r.declared.schema.Fields()}, r.seekSourceTable(ctx)
	}
	tree, err := r.observe(ctx, limit)
	if err != nil {
		return infer.Schema{}, err
	}
	return tree.Resolve()
}

func (r *reading) inferAndFit(ctx context.Context, table target.Table) (layout, error) {
	found, err := r.infer(ctx, shred.NoLimit)
	if err != nil {
		return layout{}, err
	}
	return r.declared.fit(table, found, r.count())
}

func (r *reading) observe(ctx context.Context, limit shred.Limit) (*infer.Tree, error) {
	if rows := r.declared.settings.InferRows; rows > 0 {
		limit.Rows = rows
	}
	if err := r.begin(Inferring); err != nil {
		return nil, err
	}
	tree := r.declared.newTree()
	_, err := r.pipeline.Observe(ctx, tree, new(pipeline.Tally), pipeline.Extent{Limit: limit})
	return tree, err
}

func (r *reading) newPartitions(l layout) *route.Partitions {
	rules := r.pipeline.Rules
	rules.Keys = l.keys
	return route.New(rules)
}

// convert turns the rest of the pass's records into rows of the layout.
func (r *reading) convert(ctx context.Context, l layout, conversion pipeline.Conversion) (err error) {
	d := r.declared
	if err := d.checkJobKey(l); err != nil {
		return err
	}
	conversion.Shred = shred.Options{
		Fields: d.withRequiredKey(d.schema.WithOrigins(l.definition.Fields)), Table: d.schema.Table,
		SkipHollow: d.settings.NullColumns == omitNulls, Sampled: d.extra == addExtra && d.settings.InferRows > 0,
		NeverDropped: d.renamedMarks(),
	}
	if d.extra == dropExtra || d.settings.ExtraFields == dropExtra && d.settings.InferRows > 0 {
		conversion.Shred.Extra = shred.DropExtra
	}
	r.tally, err = r.pipeline.Convert(ctx, conversion, r.tally)
	return err
}
