package rewrite

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode"
	"github.com/athenaload/athenaload/internal/write/output"
	"github.com/athenaload/athenaload/internal/write/route"
	"github.com/athenaload/athenaload/partition"
)

const (
	// readerBytes is about what one open file and its waiting batches take.
	readerBytes = 20 << 20
	// workerBytes is how much of a partition's files is worth a worker of its own.
	workerBytes = 2 << 20
)

// Options says how to write.
type Options struct {
	// Stage is nil if the rows are only to be checked.
	Stage       target.Stage
	Budget      pipeline.Budget
	MaxFileSize int64
	TempDir     string
	// Rules route the rows that need it. Their Keys are those of Change.To.
	Rules route.Rules
	// OnProgress is told the rows and the bytes of the files read so far, by one goroutine at a time.
	OnProgress func(rows, bytes int64)
}

// Totals counts what was written.
type Totals struct {
	output.Totals
	Partitions int
}

// group is files whose rows are written together.
type group struct {
	files []target.DataFile
	bytes int64
	// routed is set unless all the rows stay in the partition of the first file.
	routed bool
}

// groups keeps partitions apart, so that rows which stay in theirs need no temporary file.
func (c Change) groups(files []target.DataFile) []*group {
	var groups []*group
	byName := map[string]*group{}
	for _, file := range files {
		routed, name := c.Repartitions || file.EarlierPartitioning, "routed"
		if !routed {
			name = c.PartitionName(file.Partition)
		}
		g := byName[name]
		if g == nil {
			g = &group{routed: routed}
			byName[name], groups = g, append(groups, g)
		}
		g.files, g.bytes = append(g.files, file), g.bytes+file.Size
	}
	return groups
}

// writer is one call of Write.
type writer struct {
	Change
	Options
	sortBy  []datafile.SortColumn
	encoder datafile.Encoder

	mu sync.Mutex
	// series has, by name, each partition that has been given a file.
	series              map[string]*series
	totals              output.Totals
	readRows, readBytes int64
}

// Write stages the rows of the files, as rows of c.To, and checks that none was lost.
// It returns with no work going on, so that the stage can be aborted.
func (c Change) Write(ctx context.Context, files []target.DataFile, options Options) (Totals, error) {
	w := &writer{Change: c, Options: options, series: map[string]*series{}}
	stored := c.To.Stored(c.Traits)
	var err error
	if w.sortBy, err = output.SortColumns(c.To, stored); err != nil {
		return Totals{}, err
	}
	w.encoder, err = encode.New(c.To.Format, c.To.Compression, datafile.Options{Fields: stored, Iceberg: c.Traits.FieldIDs, SortBy: w.sortBy})
	if err != nil {
		return Totals{}, err
	}
	// Readers take the memory that a load gives to its input, which is about what uploads have.
	readers := max(1, min(int64(w.Budget.Workers), w.Budget.Uploads/readerBytes))
	idle := semaphore.NewWeighted(readers)
	running, runningCtx := errgroup.WithContext(ctx)
	for _, g := range c.groups(files) {
		// Small partitions are written side by side, and a large one has everything.
		share := min(1+g.bytes/workerBytes, readers)
		if idle.Acquire(runningCtx, share) != nil {
			break
		}
		running.Go(func() error {
			defer idle.Release(share)
			return w.writeGroup(runningCtx, g, int(share), divide(w.Budget, share, readers))
		})
	}
	if err := running.Wait(); err != nil {
		return Totals{}, err
	}
	totals := Totals{Totals: w.totals}
	if len(c.To.PartitionKeys) > 0 {
		totals.Partitions = len(w.series)
	}
	return totals, ctx.Err()
}

// divide returns so many parts of a budget, out of a whole.
func divide(b pipeline.Budget, parts, whole int64) pipeline.Budget {
	gathered := b.Group * int64(b.Groups) * parts / whole
	b.Workers, b.Groups = max(1, b.Workers*int(parts)/int(whole)), max(1, b.Groups*int(parts)/int(whole))
	b.Group, b.Sort = min(b.Group, gathered/int64(b.Groups)), b.Sort*parts/whole
	b.Portion = min(b.Portion, b.Group)
	return b
}

func (w *writer) writeGroup(ctx context.Context, g *group, readers int, budget pipeline.Budget) error {
	rules, stage := w.Rules, groupStage{Stage: w.Stage, writer: w}
	if !g.routed {
		rules.Keys, stage.values = nil, g.files[0].Partition
	}
	p := &pass{writer: w, conversion: w.conversion(g.routed), rules: rules, partitions: route.New(rules)}
	if w.Stage == nil {
		return p.run(ctx, g.files, readers, discard(p.conversion.To))
	}
	out := output.New(ctx, output.Options{
		Stage: stage, Encoder: w.encoder, Fields: p.conversion.To, Stored: w.To.Stored(w.Traits), SortBy: w.sortBy,
		Partitions: p.partitions, Partitioned: len(rules.Keys) > 0, Budget: budget, MaxFileSize: w.MaxFileSize, TempDir: w.TempDir,
	})
	// Its temporary files have served by then, so failing to close one loses nothing.
	defer func() { _ = out.Close() }()
	if err := p.run(ctx, g.files, readers, out); err != nil {
		return err
	}
	written, err := out.Finish()
	if err != nil {
		return err
	}
	if written.Rows != p.liveRows {
		return fmt.Errorf("the new files hold %d rows, but the old ones %d; this is a bug in athenaload, and nothing was committed", written.Rows, p.liveRows)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.totals = output.Totals{Files: w.totals.Files + written.Files, Rows: w.totals.Rows + written.Rows, Bytes: w.totals.Bytes + written.Bytes}
	return nil
}

func (w *writer) advance(rows, bytes int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.readRows, w.readBytes = w.readRows+rows, w.readBytes+bytes
	w.OnProgress(w.readRows, w.readBytes)
}

// series numbers the files of one partition, to which two groups may add.
type series struct {
	id   uint32
	next int
}

// groupStage is the stage as one group's output sees it. It is no target.RowObserver: these rows are not the load's.
type groupStage struct {
	target.Stage
	writer *writer
	// values, unless nil, are those of the group's only partition.
	values []partition.Value
}

func (s groupStage) Create(ctx context.Context, p target.Partition, _ int) (target.File, error) {
	if s.values != nil {
		p.Values = s.values
	}
	w := s.writer
	name := w.PartitionName(p.Values)
	w.mu.Lock()
	files := w.series[name]
	if files == nil {
		files = &series{id: uint32(len(w.series))}
		w.series[name] = files
	}
	sequence := files.next
	files.next++
	w.mu.Unlock()
	return s.Stage.Create(ctx, target.Partition{ID: files.id, Values: p.Values, Rewritten: true}, sequence)
}
