package output

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/write/spill"
)

// convertSpill writes the files of the partitions that were not live.
func (o *Output) convertSpill() error {
	buckets := spill.Buckets(o.runs, 0, 0)
	queue := make(chan spill.Bucket, len(buckets))
	for _, b := range buckets {
		queue <- b
	}
	close(queue)
	var group errgroup.Group
	for range min(o.Budget.Workers, len(buckets)) {
		c := &converter{
			output: o, reader: spill.NewReader(o.Stored), piece: column.NewBatch(o.Stored),
			partitions: len(o.Partitions.All()), workers: max(1, 2*o.Budget.Workers/len(buckets)),
		}
		group.Go(func() error {
			for b := range queue {
				if err := c.convert(b); err != nil {
					o.cancel(err)
					return context.Cause(o.ctx)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// converter turns buckets into files, on one goroutine.
type converter struct {
	output     *Output
	reader     *spill.Reader
	taker      column.Taker
	piece      *column.Batch
	partitions int
	workers    int
}

func (c *converter) convert(b spill.Bucket) error {
	portion := c.output.Budget.Portion
	switch {
	case b.Single(c.partitions):
		files := &fileSeries{output: c.output, partition: b.Lowest}
		if err := c.reader.Read(b, portion, func(batch *column.Batch, _ []uint32) error { return c.write(files, batch) }); err != nil {
			return err
		}
		return files.finish()
	case b.Bytes <= portion/2:
		return c.reader.Read(b, portion, c.split)
	}
	return c.sortAgain(b)
}

func (c *converter) write(files *fileSeries, batch *column.Batch) error {
	groups, err := c.output.encode([]*column.Batch{batch}, min(c.workers, c.output.Budget.Workers))
	if err != nil {
		return err
	}
	return files.write(groups)
}

// split writes the files of a batch that holds all the rows of its partitions.
func (c *converter) split(batch *column.Batch, ids []uint32) error {
	rowsOf := map[uint32]*[]uint32{}
	for row, id := range ids {
		rows := rowsOf[id]
		if rows == nil {
			rows = new([]uint32)
			rowsOf[id] = rows
		}
		*rows = append(*rows, uint32(row))
	}
	for id, rows := range rowsOf {
		c.piece.Truncate(0)
		c.taker.Take(c.piece, batch, *rows)
		c.piece.FreeIdle()
		files := &fileSeries{output: c.output, partition: id}
		if err := c.write(files, c.piece); err != nil {
			return err
		}
		if err := files.finish(); err != nil {
			return err
		}
	}
	return nil
}

// sortAgain cuts a bucket that is too large for memory by the next digit of its ids.
func (c *converter) sortAgain(b spill.Bucket) (err error) {
	o := c.output
	file := spill.NewFile(o.TempDir, 0)
	defer func() { err = errors.Join(err, file.Close()) }()
	sorter := spill.NewSorter(file, o.Stored)
	var runs []spill.Run
	err = c.reader.Read(b, int64(2*o.Budget.Chunk), func(batch *column.Batch, ids []uint32) error {
		run, err := sorter.Write(batch, ids, 0, b.Level+1)
		runs = append(runs, run)
		return errors.Join(err, context.Cause(o.ctx))
	})
	for _, inner := range spill.Buckets(runs, b.Level+1, b.Lowest) {
		if err == nil {
			err = c.convert(inner)
		}
	}
	return err
}
