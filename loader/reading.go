package loader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/athenaload/athenaload/internal/columns/infer"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/write/route"
	"github.com/athenaload/athenaload/schema"
)

// headBytes is how much of the input a schema is guessed from.
const headBytes = 8 * mebibyte

// reading is the passes of one call over its input.
type reading struct {
	*session
	declared *declared
	pipeline pipeline.Pipeline
	rejects  *rejects
	phase    Phase
	// tally is that of the latest pass.
	tally pipeline.Tally
	// started is set once the input has been read from.
	started bool
	// closeInput may be called again, and then waits for the first call.
	closeInput func() error
}

func (s *session) read(ctx context.Context, sources []input.Source, d *declared, spool bool) (*reading, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	s.onClose(func() { cancel(nil) })
	reader, err := input.NewReader(ctx, sources, s.inputOptions(spool))
	if err != nil {
		return nil, err
	}
	r := &reading{session: s, declared: d, rejects: newRejects(s.TempDir)}
	// Both hold only temporary files, so failing to close one loses nothing.
	r.closeInput = sync.OnceValue(reader.Close)
	s.onClose(func() { _, _ = r.closeInput(), r.rejects.reset() })
	r.pipeline = pipeline.Pipeline{
		Reader: reader, Cancel: cancel, Workers: s.budget.Workers,
		Declared:  shred.Options{Fields: d.withRequiredKey(d.schema.Fields()), Tick: 1, Times: d.times, StopAtReject: s.OnError == Stop},
		Rules:     route.Rules{Keys: d.definition.PartitionKeys, Times: d.times, Hive: !d.iceberg, MaxPartitions: s.MaxPartitions},
		OnRejects: r.onRejects,
		OnChunk: func(tally *pipeline.Tally) {
			r.tally.Rows, r.tally.Rejected = tally.Rows, tally.Rejected
			r.enter(r.phase)
		},
	}
	if !d.iceberg {
		const longestSuffix = 64 // a file's id, number and extension
		r.pipeline.Declared.Tick = scalar.Millisecond
		r.pipeline.Rules.MaxPath = store.MaxKeyBytes - len(s.Location) - len(s.Table) - longestSuffix
		if !onS3(s.Location) {
			r.pipeline.Rules.MaxFolder = 255
		}
	}
	return r, nil
}

// enter reports progress in a phase.
func (r *reading) enter(phase Phase) {
	if r.phase = phase; r.OnProgress != nil {
		done, total := r.pipeline.Reader.Progress()
		r.OnProgress(Progress{Phase: phase, Bytes: done, TotalBytes: total, Rows: r.tally.Rows, Rejected: r.tally.Rejected})
	}
}

func (r *reading) onRejects(found []pipeline.RecordError, before int64) error {
	for i := range found {
		bad := RecordError(found[i])
		if count := before + int64(i) + 1; r.OnError == Stop || (r.MaxErrors > 0 && count > r.MaxErrors) {
			bad.Text = append([]byte(nil), bad.Text...)
			if r.OnError == Stop {
				return fmt.Errorf("%w (or go on past bad records with --on-error route or discard)", &bad)
			}
			return fmt.Errorf("bad record number %d passes --max-errors %d: %w", count, r.MaxErrors, &bad)
		}
		if err := r.rejects.add(&bad, r.phase == PhaseLoading && (r.Rejects != "" || r.OnReject != nil)); err != nil {
			return err
		}
	}
	return nil
}

// begin starts a pass from the first record.
func (r *reading) begin(phase Phase) error {
	var err error
	if r.started {
		err = errors.Join(r.pipeline.Reader.Rewind(), r.rejects.reset())
	}
	r.started, r.tally = true, pipeline.Tally{}
	r.enter(phase)
	return err
}

func (r *reading) newTree() *infer.Tree {
	return infer.New(infer.Options{
		Declared: r.declared.schema, Tick: r.pipeline.Declared.Tick, OmitNulls: r.NullColumns == OmitNulls, Reserved: r.declared.reserved(),
	})
}

// inferred is a schema, and how much of the input it rests on.
type inferred struct {
	infer.Schema
	// guess is set if the rest of the input may still change the schema.
	guess *pipeline.Guess
}

// infer finds the schema of the records within the limit, and within InferRows.
func (r *reading) infer(ctx context.Context, limit shred.Limit) (inferred, error) {
	if r.declared.extra != AddExtra {
		return inferred{Schema: infer.Schema{Fields: r.declared.schema.Fields()}}, nil
	}
	tree, err := r.observe(ctx, limit)
	if err != nil {
		return inferred{}, err
	}
	found, err := tree.Resolve()
	return inferred{Schema: found}, err
}

func (r *reading) observe(ctx context.Context, limit shred.Limit) (*infer.Tree, error) {
	if r.InferRows > 0 {
		limit.Rows = r.InferRows
	}
	tree := r.newTree()
	err := r.begin(PhaseInferring)
	if err == nil {
		_, err = r.pipeline.Observe(ctx, tree, new(pipeline.Tally), pipeline.Extent{Limit: limit})
	}
	return tree, err
}

// guess is infer, but it stops after the head of the input if the rest can be checked on the way.
func (r *reading) guess(ctx context.Context) (inferred, error) {
	if r.declared.extra != AddExtra || r.InferRows > 0 {
		return r.infer(ctx, shred.NoLimit)
	}
	if err := r.begin(PhaseInferring); err != nil {
		return inferred{}, err
	}
	tree, tally := r.newTree(), new(pipeline.Tally)
	head := pipeline.Extent{Limit: shred.NoLimit, Chunks: min(headBytes/r.budget.Chunk, 8)}
	ended, err := r.pipeline.Observe(ctx, tree, tally, head)
	if err != nil {
		return inferred{}, err
	}
	found, err := tree.Resolve()
	if ended {
		return inferred{Schema: found}, err
	}
	if err == nil && !found.NeedsEveryRecord && len(found.Unseen) == 0 && len(found.Fields) > 0 {
		return inferred{found, pipeline.NewGuess(tree, found)}, nil
	}
	if _, err := r.pipeline.Observe(ctx, tree, tally, pipeline.Everything); err != nil {
		return inferred{}, err
	}
	found, err = tree.Resolve()
	return inferred{Schema: found}, err
}

// correct returns the schema after a pass has proved a guess wrong.
func (r *reading) correct(ctx context.Context, wrong *pipeline.Guess) (inferred, error) {
	found, err := wrong.Tree.Resolve()
	// The tree has the kinds of the records that fitted the guess, but not their counts.
	if found.NeedsEveryRecord {
		return r.infer(ctx, shred.NoLimit)
	}
	return inferred{Schema: found}, err
}

// shredding says how records become rows of the fields.
func (r *reading) shredding(fields []schema.Field) shred.Options {
	options := shred.Options{Fields: r.declared.withRequiredKey(fields), SkipHollow: r.NullColumns == OmitNulls}
	if r.declared.extra == DropExtra || (r.ExtraFields == DropExtra && r.InferRows > 0) {
		options.Extra = shred.DropExtra
	}
	return options
}

// checkFound refuses a schema that the settings cannot work with.
func (r *reading) checkFound(found infer.Schema) error {
	switch {
	case r.declared.extra != AddExtra || (len(found.Fields) > 0 && len(found.Unseen) == 0):
		return nil
	case r.tally.Rows > 0 && len(found.Unseen) > 0:
		return unseenError(found.Unseen[0], found.Fields)
	case r.tally.Rejected > 0 && r.tally.Rows == 0:
		return fmt.Errorf("every record is bad, so there is no schema to infer; the first is %w", r.rejects.first)
	}
	return errNoSchema
}

func unseenError(path string, fields []schema.Field) error {
	const missing = "no record has the field %s, which --partition-by or --key names"
	var names []string
	for _, f := range fields {
		if slices.ContainsFunc(f.Keys, func(key string) bool { return strings.EqualFold(key, path) }) {
			return fault.Config(missing+"; for the one key that has those dots in it, write '`%[1]s`'", path)
		}
		if top, _, _ := strings.Cut(path, "."); len(names) < 30 && f.Name != top {
			names = append(names, f.Name)
		}
	}
	return fault.Config(missing+" (the fields include %s); correct the name, or declare it with --column '%[1]s string'", path, strings.Join(names, ", "))
}

var errNoSchema = errors.New("the input has no field to infer a schema from; check the input, or declare the columns with --schema")
