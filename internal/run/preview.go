package run

import (
	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/route"
)

const previewRows = 10

// Preview shows the first rows as the table would hold them, with nil for null.
type Preview struct {
	Columns []string
	Rows    [][]*string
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

func newPreviewSink(definition target.Definition, partitions *route.Partitions, traits target.Traits) *previewSink {
	s := &previewSink{definition: definition, partitions: partitions, preview: Preview{Rows: [][]*string{}}}
	for _, f := range definition.Stored(traits) {
		s.stored, s.preview.Columns = append(s.stored, fieldpath.Index(definition.Fields, f.Name)), append(s.preview.Columns, f.Name)
	}
	if !traits.HiddenPartitions {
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
