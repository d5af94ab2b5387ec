// Package parquet encodes column batches as Parquet files that every engine
// reads: v1 pages, PLAIN or dictionary values, and three-level lists.
package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/format"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode/codec"
)

// Each goroutine gets about this many tasks, so that all finish at nearly the same time.
const tasksPerWorker = 16

// A goroutine is not worth starting for fewer bytes of values than this.
const minWorkerBytes = 128 << 10

type encoder struct {
	*fileSchema
	codec       *codec.Codec
	compression format.CompressionCodec
	paging      paging
	sorting     []format.SortingColumn
	mayGrow     bool
	// recorded counts the memory that its files have taken in order to grow.
	recorded atomic.Int64
	blocks   sync.Pool // of *block
	writers  sync.Pool // of *chunkWriter
}

// New returns an encoder of Parquet files.
func New(c *codec.Codec, options datafile.Options) (datafile.Encoder, error) {
	compression, ok := map[codec.Kind]format.CompressionCodec{
		codec.None: format.Uncompressed, codec.Snappy: format.Snappy, codec.Gzip: format.Gzip,
		codec.LZO: format.LZO, codec.Zstd: format.Zstd,
	}[c.Kind()]
	if !ok {
		return nil, fmt.Errorf("parquet has no %s compression", c.Kind())
	}
	s, err := newFileSchema(options)
	if err != nil {
		return nil, err
	}
	e := &encoder{fileSchema: s, codec: c, compression: compression, paging: pagesToScan, mayGrow: options.MayGrow && len(options.SortBy) == 0}
	if len(options.SortBy) > 0 {
		e.paging = pagesToSkip
		if e.sorting, err = s.sortingColumns(options.SortBy); err != nil {
			return nil, err
		}
	}
	e.blocks.New = func() any { return new(block) }
	e.writers.New = func() any { return newChunkWriter(e) }
	return e, nil
}

// rowGroup is an encoded row group: a chunk for each leaf, held in the outputs of the goroutines that made it.
type rowGroup struct {
	encoder  *encoder // nil once appended
	rows     int
	size     int64
	metadata int64
	chunks   []chunk
	outputs  []output
}

func (g *rowGroup) Size() int64     { return g.size }
func (g *rowGroup) Metadata() int64 { return g.metadata }

func (g *rowGroup) release() {
	for i := range g.outputs {
		g.outputs[i].release()
	}
	g.encoder, g.chunks, g.outputs = nil, nil, nil
}

func (e *encoder) Encode(batches []*column.Batch, workers int) (datafile.Group, error) {
	g := &rowGroup{encoder: e}
	for _, b := range batches {
		if len(b.Columns) != e.columns {
			return nil, fmt.Errorf("a batch has %d columns, and its file has %d", len(b.Columns), e.columns)
		}
		g.rows += b.Rows
	}
	if g.rows > math.MaxInt32 {
		return nil, fmt.Errorf("%d rows are too many for one row group", g.rows)
	}
	if g.rows == 0 {
		return g, nil
	}
	tasks, workers := e.plan(batches, workers)
	g.chunks, g.outputs = make([]chunk, len(e.leaves)), make([]output, workers)

	var next atomic.Int64
	errs := make([]error, workers)
	work := func(worker int) {
		w := e.writers.Get().(*chunkWriter)
		defer e.writers.Put(w)
		g.outputs[worker].pool = &e.blocks
		w.begin(batches, g.rows, &g.outputs[worker])
		defer w.end()
		for t := int(next.Add(1)) - 1; t < len(tasks); t = int(next.Add(1)) - 1 {
			for i := tasks[t].first; i < tasks[t].end; i++ {
				if err := w.write(e.leaves[i], &g.chunks[i]); err != nil {
					errs[worker] = fmt.Errorf("encoding column %s: %w", e.leaves[i].name, err)
					return
				}
				if e.records() {
					w.keepParents()
				}
			}
		}
	}
	var others sync.WaitGroup
	for worker := 1; worker < workers; worker++ {
		others.Go(func() { work(worker) })
	}
	work(0)
	others.Wait()
	if err := errors.Join(errs...); err != nil {
		g.release()
		return nil, err
	}
	for i := range g.chunks {
		g.size += g.chunks[i].size()
	}
	g.metadata = e.describeGroup(g, farthestOffset).size()
	return g, nil
}

// task is a run of neighbouring leaves, which share the levels of their parents.
type task struct{ first, end, bytes int }

// plan returns the tasks, largest first, and the number of goroutines that they can keep busy.
func (e *encoder) plan(batches []*column.Batch, workers int) ([]task, int) {
	if workers <= 1 {
		return []task{{end: len(e.leaves)}}, 1
	}
	sizes := make([]int, len(e.leaves))
	for _, b := range batches {
		addSizes(sizes, b.Columns, b.Rows)
	}
	total := 0
	for _, size := range sizes {
		total += size
	}
	if workers = min(workers, total/minWorkerBytes); workers <= 1 {
		return e.plan(batches, 1)
	}
	var tasks []task
	for i, size := range sizes {
		if len(tasks) == 0 || tasks[len(tasks)-1].bytes+size > total/(workers*tasksPerWorker) {
			tasks = append(tasks, task{first: i})
		}
		last := &tasks[len(tasks)-1]
		last.end, last.bytes = i+1, last.bytes+size
	}
	slices.SortFunc(tasks, func(a, b task) int { return cmp.Compare(b.bytes, a.bytes) })
	return tasks, min(workers, len(tasks))
}

// addSizes adds the size of each leaf under the vectors to sizes, and returns the sizes of the leaves that follow.
func addSizes(sizes []int, vectors []column.Vector, rows int) []int {
	for i := range vectors {
		if v := &vectors[i]; len(v.Children) > 0 {
			sizes = addSizes(sizes, v.Children, rows)
		} else {
			sizes[0] += 8*len(v.Words) + 4*len(v.Ends) + len(v.Bytes) + rows/8
			sizes = sizes[1:]
		}
	}
	return sizes
}
