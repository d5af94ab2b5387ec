package output

import (
	"context"
	"errors"
	"io"
	"strconv"
	"testing"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode/codec"
	"github.com/athenaload/athenaload/internal/write/encode/parquet"
	"github.com/athenaload/athenaload/internal/write/route"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

type discardingStage struct{ target.Stage }

func (discardingStage) Create(context.Context, target.Partition, int) (target.File, error) {
	return discardedFile{io.Discard}, nil
}

type discardedFile struct{ io.Writer }

func (discardedFile) Finish(datafile.Stats) error { return nil }

const testGroup = 1 << 20

func newEncoder(t *testing.T, fields []schema.Field) datafile.Encoder {
	t.Helper()
	none, err := codec.New(codec.None)
	if err != nil {
		t.Fatal(err)
	}
	encoder, err := parquet.New(none, datafile.Options{Fields: fields})
	if err != nil {
		t.Fatal(err)
	}
	return encoder
}

func numberFields(columns int) []schema.Field {
	fields := make([]schema.Field, columns)
	for i := range fields {
		fields[i] = schema.Field{Name: "c" + strconv.Itoa(i), Type: schema.Type{Kind: schema.BigInt}}
	}
	return fields
}

func newOutput(t *testing.T, columns int) *Output {
	t.Helper()
	return newOutputOf(t, numberFields(columns))
}

func newOutputOf(t *testing.T, fields []schema.Field) *Output {
	t.Helper()
	o := New(t.Context(), Options{
		Stage: discardingStage{}, Encoder: newEncoder(t, fields), Fields: fields, Stored: fields, Partitions: route.New(route.Rules{}),
		Budget: pipeline.Budget{Workers: 1, Group: testGroup, Groups: 1}, MaxFileSize: 1 << 30,
	})
	t.Cleanup(func() { _ = o.Close() })
	return o
}

// deliver passes on rows that have a value in one column only.
func deliver(t *testing.T, w pipeline.SinkWorker, filled, rows int) {
	t.Helper()
	deliverTo(t, w, filled, rows, nil)
}

func deliverTo(t *testing.T, w pipeline.SinkWorker, filled, rows int, partitions []uint32) {
	t.Helper()
	batch := w.Batch()
	batch.Truncate(0)
	for v := &batch.Columns[filled]; batch.Rows < rows; batch.Rows++ {
		v.Words = append(v.Words, int64(batch.Rows))
		v.Mark(batch.Rows)
	}
	if err := w.Prepare(partitions); err != nil {
		t.Fatal(err)
	}
	if err := w.Deliver(); err != nil {
		t.Fatal(err)
	}
}

func held(batches ...*column.Batch) (total int64) {
	for _, batch := range batches {
		_, bytes := batch.Memory()
		total += bytes
	}
	return total
}

func TestMemoryDoesNotGrowWithTheInput(t *testing.T) {
	const rows = 2_000_000
	for _, batchRows := range []int{100, 20_000} {
		o := newOutput(t, 1)
		w := o.Worker()
		for range rows / batchRows {
			deliver(t, w, 0, batchRows)
		}
		if err := o.background.Wait(); err != nil {
			t.Fatal(err)
		}
		if got := held(o.batches.spare...) + held(o.live[0].batches...); got > 4*testGroup {
			t.Errorf("after batches of %d rows, %d bytes are held for row groups of %d", batchRows, got, testGroup)
		}
		if totals, err := o.Finish(); err != nil || totals.Rows != rows {
			t.Errorf("batches of %d rows: got %+v, %v", batchRows, totals, err)
		}
	}
}

func TestAWorkerKeepsNoRoomForEarlierShapes(t *testing.T) {
	const shapes, rows = 20, 900
	w := newOutput(t, shapes).Worker()
	for shape := range shapes {
		deliver(t, w, shape, rows)
	}
	if got, oneShape := held(w.Batch()), int64(8*rows); got > 3*oneShape {
		t.Errorf("it holds %d bytes for batches of %d", got, oneShape)
	}
}

func TestAFewDozenPartitionsNeedNoSpill(t *testing.T) {
	const partitions, batchRows, batches = 36, 50_000, 300
	fields := []schema.Field{{Name: "a", Type: schema.Type{Kind: schema.BigInt}}}
	keys, err := partition.Parse("a")
	if err != nil {
		t.Fatal(err)
	}
	found := route.New(route.Rules{Keys: keys, MaxPartitions: partitions})
	batch, router := column.NewBatch(fields), found.Router(fields)
	for v := &batch.Columns[0]; batch.Rows < partitions; {
		v.Words = append(v.Words, int64(batch.Rows))
		v.Mark(batch.Rows)
		batch.Rows++
		if _, err := router.Route(batch); err != nil {
			t.Fatal(err)
		}
	}
	o := New(t.Context(), Options{
		Stage: discardingStage{}, Encoder: newEncoder(t, fields), Fields: fields, Stored: fields, Partitions: found, Partitioned: true,
		Budget: pipeline.NewBudget(256<<20, 2, 1<<30), MaxFileSize: 1 << 30,
	})
	t.Cleanup(func() { _ = o.Close() })
	w, ids := o.Worker(), make([]uint32, batchRows)
	for row := range ids {
		ids[row] = uint32(row % partitions)
	}
	for range batches {
		deliverTo(t, w, 0, batchRows, ids)
		var gathered int64
		for _, l := range o.live {
			gathered += held(l.batches...)
		}
		if gathered > o.laneMemory() {
			t.Fatalf("the lanes hold %d bytes of %d", gathered, o.laneMemory())
		}
	}
	if totals, err := o.Finish(); err != nil || totals.Rows != batches*batchRows || totals.Files != partitions || o.spills[0].Size() > 0 {
		t.Errorf("got %+v and %v, and %d bytes were spilled", totals, err, o.spills[0].Size())
	}
}

func TestRowsInHandTakeNewFieldsOnlyWithinTheBudget(t *testing.T) {
	for added, want := range map[int]error{1: nil, 500: datafile.ErrCannotGrow} {
		o := newOutput(t, 1)
		w := o.Worker()
		for range 50 {
			deliver(t, w, 0, 1000)
		}
		fields := numberFields(1 + added)
		if err := o.Grow(newEncoder(t, fields), fields, fields); !errors.Is(err, want) {
			t.Fatalf("%d new fields: got %v, want %v", added, err, want)
		}
		if l := o.live[0]; want == nil && l.held != held(l.batches...) {
			t.Errorf("the lane counts %d bytes, and holds %d", l.held, held(l.batches...))
		}
	}
}

func TestElementsWithoutValuesCountTowardsARowGroup(t *testing.T) {
	fields := []schema.Field{{Name: "a", Type: schema.ArrayOf(schema.Type{Kind: schema.BigInt})}}
	o := newOutputOf(t, fields)
	w := o.Worker()
	for range 100 {
		batch := w.Batch()
		batch.Truncate(0)
		batch.Rows, batch.Columns[0].Ends = 1, append(batch.Columns[0].Ends, 10_000)
		batch.Columns[0].Mark(0)
		if err := errors.Join(w.Prepare(nil), w.Deliver()); err != nil {
			t.Fatal(err)
		}
		elements := 0
		for _, waiting := range o.live[0].batches {
			elements += waiting.MostElements()
		}
		if elements > testGroup/4 {
			t.Fatalf("%d elements wait for a row group of %d bytes", elements, testGroup)
		}
	}
}
