package loader

import (
	"context"
	"slices"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/route"
)

const (
	validatedRecords = 50
	previewRows      = 10
)

// validate does all but encode and commit, on the first records or, in a dry run, on all.
func (l *load) validate(ctx context.Context) (Result, error) {
	r, result, extent := l.reading, l.result, pipeline.Everything
	result.Warnings = slices.Clone(result.Warnings)
	if !l.DryRun {
		extent.Records = validatedRecords
	}
	found, err := r.infer(ctx, extent.Limit)
	if err != nil {
		return result, err
	}
	sampled := func() bool { return !l.DryRun && r.tally.Rows+r.tally.Rejected == validatedRecords }
	if sampled() && len(found.Unseen) > 0 {
		result.warn(found.Unseen[0] + ": is in none of the first records; the load fails if no later one has it")
		found.Unseen = nil
	}
	a, err := l.prepare(found.Schema)
	if err == nil {
		err = r.begin(PhaseChecking)
	}
	if err != nil {
		return result, err
	}
	sink := newPreviewSink(a.definition, a.partitions, l.iceberg())
	r.tally, err = r.pipeline.Convert(ctx, pipeline.Conversion{Shred: r.shredding(a.definition.Fields), Partitions: a.partitions, Sink: sink, Extent: extent})
	l.describe(&result, a)
	if result.Preview = &sink.preview; err == nil && !sampled() {
		err = l.checkNotEmpty()
	}
	if err != nil {
		return result, err
	}
	replaced, err := l.table.Replaced(ctx, a.plan.Definition, a.partitions.All())
	if err == nil && l.request.ReadOnly {
		err = r.pipeline.Reader.Drain()
	}
	result.Status, result.Replaces = StatusValidated, (*Replaces)(&replaced)
	return result, err
}

// previewSink keeps the first rows as text, and drops the rest.
type previewSink struct {
	definition target.Definition
	partitions *route.Partitions
	// stored holds the indexes of the fields to show, and keys counts the partition columns after them.
	stored  []int
	keys    int
	preview Preview
}

func newPreviewSink(definition target.Definition, partitions *route.Partitions, iceberg bool) *previewSink {
	s := &previewSink{definition: definition, partitions: partitions, preview: Preview{Rows: [][]*string{}}}
	for _, f := range storedFields(definition, iceberg) {
		s.stored, s.preview.Columns = append(s.stored, fieldpath.Index(definition.Fields, f.Name)), append(s.preview.Columns, f.Name)
	}
	if !iceberg {
		for _, key := range definition.PartitionKeys {
			s.keys, s.preview.Columns = s.keys+1, append(s.preview.Columns, key.Name)
		}
	}
	return s
}

func (s *previewSink) Worker() pipeline.SinkWorker {
	return &previewWorker{sink: s, batch: column.NewBatch(s.definition.Fields)}
}

type previewWorker struct {
	sink  *previewSink
	batch *column.Batch
	ids   []uint32
}

func (w *previewWorker) Batch() *column.Batch { return w.batch }

func (w *previewWorker) Prepare(ids []uint32) error {
	w.ids = ids
	return nil
}

func (w *previewWorker) Deliver() error {
	s := w.sink
	for row := 0; row < w.batch.Rows && len(s.preview.Rows) < previewRows; row++ {
		var cells []*string
		for _, i := range s.stored {
			cells = append(cells, scalar.FormatSlot(s.definition.Fields[i].Type, &w.batch.Columns[i], row))
		}
		for i := range s.keys {
			if value := s.partitions.All()[w.ids[row]].Values[i]; value.Text != "" {
				cells = append(cells, &value.Text)
			} else {
				cells = append(cells, nil)
			}
		}
		s.preview.Rows = append(s.preview.Rows, cells)
	}
	return nil
}
