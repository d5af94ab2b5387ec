package output

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode"
	"github.com/athenaload/athenaload/internal/write/route"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// sortedRow is a row of a file. Its Number is its position in the input.
type sortedRow struct {
	Key    int64 `parquet:"key,optional"`
	Number int64 `parquet:"number,optional"`
}

// keepingStage keeps each partition's files in sequence.
type keepingStage struct {
	target.Stage
	// failAt is the sequence of a file that cannot be created, if it is positive.
	failAt int
	mu     sync.Mutex
	files  map[uint32][]*keptFile
}

type keptFile struct {
	bytes.Buffer
	finished bool
}

func (f *keptFile) Finish(datafile.Stats) error {
	f.finished = true
	return nil
}

var errNoFile = errors.New("no file")

func (s *keepingStage) Create(_ context.Context, p target.Partition, sequence int) (target.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sequence != len(s.files[p.ID]) || s.failAt > 0 && sequence == s.failAt {
		return nil, errNoFile
	}
	s.files[p.ID] = append(s.files[p.ID], new(keptFile))
	return s.files[p.ID][sequence], nil
}

const sortedFileSize = 40 << 10

// writeSorted loads random rows into a table that is sorted by its partition column, and then by a descending key.
// It returns each partition's rows in input order.
func writeSorted(t *testing.T, stage *keepingStage, partitionCount, rows int) (map[uint32][]sortedRow, error) {
	t.Helper()
	stage.files = map[uint32][]*keptFile{}
	number := schema.Type{Kind: schema.BigInt}
	d := target.Definition{Fields: []schema.Field{{Name: "key", Type: number}, {Name: "number", Type: number}}}
	d.Remembered.SortBy = []target.SortKey{{Path: []string{"key"}, Descending: true}}
	stored := d.Fields
	if partitionCount > 1 {
		d.Fields = slices.Insert(slices.Clone(stored), 0, schema.Field{Name: "part", Type: number})
		d.PartitionKeys = []partition.Key{{Name: "part", Source: []string{"part"}, Transform: partition.Identity}}
		d.Remembered.SortBy = slices.Insert(d.Remembered.SortBy, 0, target.SortKey{Path: []string{"part"}})
	}
	sortBy, err := SortColumns(d, stored)
	if err != nil {
		t.Fatal(err)
	}
	encoder, err := encode.New(writers.Parquet, writers.Snappy, datafile.Options{Fields: stored, SortBy: sortBy})
	if err != nil {
		t.Fatal(err)
	}
	partitions := route.New(route.Rules{Keys: d.PartitionKeys, MaxPartitions: partitionCount})
	o := New(t.Context(), Options{
		Stage: stage, Encoder: encoder, Fields: d.Fields, Stored: stored, SortBy: sortBy, Partitions: partitions, Partitioned: partitionCount > 1,
		Budget: pipeline.Budget{Workers: 3, Group: sortedFileSize / 2, Groups: 2, Sort: 128 << 10}, MaxFileSize: sortedFileSize, TempDir: t.TempDir(),
	})
	defer func() { _ = o.Close() }()

	r, router, workers := columntest.Rand(rows), partitions.Router(d.Fields), []pipeline.SinkWorker{o.Worker(), o.Worker()}
	input := map[uint32][]sortedRow{}
	for done := 0; done < rows; {
		w := workers[r.IntN(2)]
		batch := w.Batch()
		batch.Truncate(0)
		var ids []uint32
		for range min(r.IntN(20)*r.IntN(40), rows-done) {
			row := sortedRow{r.Int64N(500) - 250, int64(done)}
			values := []int64{int64(r.IntN(partitionCount)), row.Key, row.Number}
			for i, value := range values[len(values)-len(d.Fields):] {
				batch.Columns[i].Words = append(batch.Columns[i].Words, value)
				batch.Columns[i].Mark(batch.Rows)
			}
			batch.Rows++
			done++
			var id uint32
			if router != nil {
				if id, err = router.Route(batch); err != nil {
					t.Fatal(err)
				}
				ids = append(ids, id)
			}
			input[id] = append(input[id], row)
		}
		if err := errors.Join(w.Prepare(ids), w.Deliver()); err != nil {
			return nil, err
		}
	}
	_, err = o.Finish()
	return input, err
}

func TestAPartitionsFilesFollowEachOtherInOrder(t *testing.T) {
	for _, c := range []struct{ partitions, rows, leastFiles int }{{1, 0, 0}, {1, 300, 1}, {1, 40_000, 4}, {3, 40_000, 6}, {400, 10_000, 400}} {
		var stage keepingStage
		input, err := writeSorted(t, &stage, c.partitions, c.rows)
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		files := 0
		for id, want := range input {
			slices.SortStableFunc(want, func(a, b sortedRow) int { return cmp.Compare(b.Key, a.Key) })
			var got []sortedRow
			for _, file := range stage.files[id] {
				rows, err := parquetgo.Read[sortedRow](bytes.NewReader(file.Bytes()), int64(file.Len()))
				if err != nil || !file.finished || file.Len() > sortedFileSize {
					t.Fatalf("%+v: a file of %d bytes, finished: %t, %v", c, file.Len(), file.finished, err)
				}
				got, files = append(got, rows...), files+1
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%+v: the %d rows in partition %d are not its %d in order", c, len(got), id, len(want))
			}
		}
		if files < c.leastFiles || len(stage.files) != len(input) {
			t.Errorf("%+v: %d files in %d partitions", c, files, len(stage.files))
		}
	}
}

func TestAFailedSortedFileFailsTheLoad(t *testing.T) {
	if _, err := writeSorted(t, &keepingStage{failAt: 1}, 2, 40_000); !errors.Is(err, errNoFile) {
		t.Errorf("got %v, want %v", err, errNoFile)
	}
}
