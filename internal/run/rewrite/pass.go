package rewrite

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/readback"
	"github.com/athenaload/athenaload/internal/write/route"
	"github.com/athenaload/athenaload/schema"
)

// batchesAhead is how many batches of a file are made ready before its turn comes.
const batchesAhead = 3

// pass reads a group's files side by side, and delivers their rows in the order of the files.
type pass struct {
	*writer
	conversion readback.Conversion
	rules      route.Rules
	partitions *route.Partitions
	// liveRows is what the footers count, less the deleted rows. Only the file whose turn it is adds to it.
	liveRows int64
}

func (p *pass) run(ctx context.Context, files []target.DataFile, readers int, sink pipeline.Sink) error {
	readers = min(readers, len(files))
	// Reader i takes every file whose index is i modulo their number, so the turn goes round.
	turns, all := make([]chan struct{}, readers), make([]*fileReader, readers)
	for i := range readers {
		converter, err := readback.NewConverter(p.conversion)
		if err != nil {
			return err
		}
		turns[i] = make(chan struct{}, 1)
		all[i] = &fileReader{pass: p, converter: converter, old: column.NewBatch(p.conversion.From), router: p.newRouter(), turn: turns[i]}
		for range batchesAhead {
			all[i].sinks = append(all[i].sinks, sink.Worker())
		}
	}
	turns[0] <- struct{}{}
	group, ctx := errgroup.WithContext(ctx)
	for i, r := range all {
		group.Go(func() error {
			for next := i; next < len(files); next += readers {
				if err := r.readFile(ctx, files[next]); err != nil {
					return err
				}
				r.hasTurn = false
				turns[(i+1)%readers] <- struct{}{}
			}
			return nil
		})
	}
	return group.Wait()
}

// fileReader reads one file at a time, on one goroutine.
type fileReader struct {
	*pass
	converter *readback.Converter
	old       *column.Batch
	taker     column.Taker
	// router is nil if the rows need no routing.
	router *router
	// sinks each hold a batch, and the first ready of them have been prepared.
	sinks   []pipeline.SinkWorker
	ready   int
	turn    chan struct{}
	hasTurn bool
}

func (r *fileReader) readFile(ctx context.Context, file target.DataFile) error {
	options := readback.Options{Fields: r.conversion.From}
	if file.HasDeletes {
		deleted, err := r.Contents.Deleted(ctx, file)
		if err != nil {
			return err
		}
		options.Deleted = slices.Compact(deleted)
	}
	return r.read(ctx, file, options, func(reader *readback.Reader) error {
		converts := r.converts(r.conversion, file)
		for {
			rows, err := r.prepare(reader, converts)
			if errors.Is(err, io.EOF) {
				break
			}
			if bad, ok := errors.AsType[*readback.ValueError](err); ok {
				return fmt.Errorf("%s, row %d: %w", file.URL, reader.Position(bad.Row)+1, err)
			}
			if err != nil {
				return inFile(file, err)
			}
			r.advance(int64(rows), 0)
			if r.hasTurn || r.ready == len(r.sinks) {
				if err := r.deliver(ctx); err != nil {
					return err
				}
			}
		}
		if err := r.deliver(ctx); err != nil {
			return err
		}
		deleted, _ := slices.BinarySearch(options.Deleted, reader.Rows())
		r.liveRows += reader.Rows() - int64(deleted)
		r.advance(0, file.Size)
		return nil
	})
}

// prepare gives the file's next rows to a free sink.
func (r *fileReader) prepare(reader *readback.Reader, converts bool) (rows int, err error) {
	sink := r.sinks[r.ready]
	batch := sink.Batch()
	if converts {
		err = r.readConverted(reader, batch)
	} else {
		err = reader.Read(batch)
	}
	var ids []uint32
	if err == nil && r.router != nil {
		ids, err = r.router.route(batch)
	}
	if err != nil {
		return 0, err
	}
	r.ready++
	return batch.Rows, sink.Prepare(ids)
}

func (r *fileReader) readConverted(reader *readback.Reader, batch *column.Batch) error {
	if err := reader.Read(r.old); err != nil {
		return err
	}
	converted, err := r.converter.Convert(r.old)
	if err != nil {
		return err
	}
	batch.Truncate(0)
	r.taker.TakeRange(batch, converted, 0, converted.Rows)
	return nil
}

// deliver waits for the file's turn, and hands over the batches that are ready.
func (r *fileReader) deliver(ctx context.Context) error {
	if !r.hasTurn {
		select {
		case <-r.turn:
			r.hasTurn = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for _, sink := range r.sinks[:r.ready] {
		if err := sink.Deliver(); err != nil {
			return err
		}
	}
	r.ready = 0
	return ctx.Err()
}

// router finds the partitions of whole batches.
type router struct {
	// last knows only a batch's last row. So it is given a copy of the sources, which is cut short row by row.
	last    shred.Router
	columns []int
	sources *column.Batch
	taker   column.Taker
}

func (p *pass) newRouter() *router {
	if len(p.rules.Keys) == 0 {
		return nil
	}
	r := &router{}
	var fields []schema.Field
	for _, key := range p.rules.Keys {
		if i := fieldpath.Index(p.conversion.To, key.Source[0]); !slices.Contains(r.columns, i) {
			r.columns, fields = append(r.columns, i), append(fields, p.conversion.To[i])
		}
	}
	r.last, r.sources = p.partitions.Router(fields), column.NewBatch(fields)
	return r
}

func (r *router) route(batch *column.Batch) ([]uint32, error) {
	view := column.Batch{Rows: batch.Rows}
	for _, i := range r.columns {
		view.Columns = append(view.Columns, batch.Columns[i])
	}
	r.sources.Truncate(0)
	r.taker.TakeRange(r.sources, &view, 0, batch.Rows)
	ids := make([]uint32, batch.Rows)
	for row := batch.Rows - 1; row >= 0; row-- {
		id, err := r.last.Route(r.sources)
		if bad, ok := errors.AsType[*shred.Reject](err); ok {
			return nil, &readback.ValueError{Row: row, Path: bad.Path, Value: bad.Value, Reason: bad.Reason}
		}
		if err != nil {
			return nil, err
		}
		for _, note := range r.last.Notes() {
			if note.Change == shred.EmptyPartition {
				reason := fmt.Sprintf("would read as null, as the value of a Hive partition (--partition-by %s_part=%[1]s keeps it in the column)", note.Path)
				return nil, &readback.ValueError{Row: row, Path: note.Path, Value: `""`, Reason: reason}
			}
		}
		ids[row] = id
		r.sources.Truncate(row)
	}
	return ids, nil
}

// discard is a sink for rows of those fields that keeps nothing.
type discard []schema.Field

func (d discard) Worker() pipeline.SinkWorker { return discardWorker{column.NewBatch(d)} }

type discardWorker struct{ batch *column.Batch }

func (w discardWorker) Batch() *column.Batch { return w.batch }
func (discardWorker) Prepare([]uint32) error { return nil }
func (discardWorker) Deliver() error         { return nil }
