// Package rewrite writes some of a table's files anew: it reads them as batches, converts,
// routes and sorts their rows, and stages the result. Its callers commit that in place of
// exactly those files, for an alteration, a compaction or a load that widens a column.
package rewrite

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/readback"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

// footersAtOnce is how many footers are read at a time. They wait for the store more than for a core.
const footersAtOnce = 8

// Table is a table as it was when it was opened.
type Table struct {
	Contents   target.Contents
	Definition target.Definition
	Traits     target.Traits
}

func (t Table) tick() int64 { return int64(t.Traits.Precision / time.Microsecond) }

// Files lists the table's data files.
func (t Table) Files(ctx context.Context) ([]target.DataFile, error) {
	var files []target.DataFile
	for file, err := range t.Contents.Files(ctx) {
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// PartitionName is the same for the files of one partition, and differs between partitions.
func (t Table) PartitionName(values []partition.Value) string {
	var name []byte
	for _, v := range values {
		if !t.Traits.HiddenPartitions {
			v = partition.Value{Text: v.Hive()}
		}
		name = fmt.Appendf(name, "%t%q", v.Null, v.Text)
	}
	return string(name)
}

// Count sums up some of the table's files.
func (t Table) Count(files []target.DataFile) target.Replaced {
	count, partitions := target.Replaced{Files: len(files)}, map[string]bool{}
	for _, file := range files {
		count.Bytes += file.Size
		if len(file.Partition) > 0 {
			partitions[t.PartitionName(file.Partition)] = true
		}
	}
	count.Partitions = len(partitions)
	return count
}

// read opens a file for use. The table's fields are those that its files store, unless options has others.
func (t Table) read(ctx context.Context, file target.DataFile, options readback.Options, use func(*readback.Reader) error) error {
	object, err := t.Contents.Open(ctx, file)
	if err != nil {
		return err
	}
	defer func() { _ = object.Close() }() // It was only read.
	options.Format, options.ByPosition, options.Tick = file.Format, file.ByPosition, t.tick()
	if options.Fields == nil {
		options.Fields = t.Definition.Stored(t.Traits)
	}
	if !t.Traits.HiddenPartitions {
		options.Constants = t.constants(file, options.Fields, nil)
	}
	reader, err := readback.Open(source{object, file.URL}, object.Size(), options)
	if err == nil && t.Traits.HiddenPartitions {
		// A file that was adopted from a Hive table has its partition columns only in the table's metadata.
		if options.Constants = t.constants(file, options.Fields, reader.Stored()); len(options.Constants) > 0 {
			reader, err = readback.Open(source{object, file.URL}, object.Size(), options)
		}
	}
	if err != nil {
		return inFile(file, err)
	}
	return use(reader)
}

// constants returns the file's values of the partition columns that are among fields, and not among stored.
func (t Table) constants(file target.DataFile, fields, stored []schema.Field) map[string]*string {
	constants := map[string]*string{}
	if file.EarlierPartitioning {
		return constants
	}
	for i, key := range t.Definition.PartitionKeys {
		at := fieldpath.Index(fields, key.Name)
		if !key.IsColumn() || at < 0 || fieldpath.Index(stored, key.Name) >= 0 {
			continue
		}
		value := file.Partition[i]
		constants[fields[at].Name] = &value.Text
		if value.Null || !t.Traits.HiddenPartitions && value.Hive() == partition.HiveNull {
			constants[fields[at].Name] = nil
		}
	}
	return constants
}

// source is a file whose removal by a racing change, while it is being read, is a conflict.
type source struct {
	io.ReaderAt
	url string
}

func (s source) ReadAt(data []byte, offset int64) (int, error) {
	n, err := s.ReaderAt.ReadAt(data, offset)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrPrecondition) {
		err = fault.Mark(fault.ErrConflict, fmt.Errorf("another change removed or replaced %s", s.url))
	}
	return n, err
}

func inFile(file target.DataFile, err error) error { return fmt.Errorf("%s: %w", file.URL, err) }

// footer is what a file says of its columns.
type footer struct {
	// stored has the table's fields that the file has.
	stored []schema.Field
	// unknown has the paths of the file's columns that the table lacks, and whose values a rewrite would lose.
	unknown []string
}

// eachFooter calls visit, from several goroutines, with each file's index and footer.
func (t Table) eachFooter(ctx context.Context, files []target.DataFile, visit func(int, footer) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(footersAtOnce)
	for i := 0; i < len(files) && groupCtx.Err() == nil; i++ {
		group.Go(func() error {
			return t.read(groupCtx, files[i], readback.Options{Only: []string{}}, func(reader *readback.Reader) error {
				found := footer{stored: reader.Stored()}
				// A numbered column that the table lacks has been dropped from it, and can never come back.
				if !reader.ByID() {
					found.unknown = reader.Extra()
				}
				return visit(i, found)
			})
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// Unknown returns, for each file, the paths of its columns that the table lacks.
func (t Table) Unknown(ctx context.Context, files []target.DataFile) ([][]string, error) {
	unknown := make([][]string, len(files))
	return unknown, t.eachFooter(ctx, files, func(i int, found footer) error {
		unknown[i] = found.unknown
		return nil
	})
}

// Values calls each with vectors that together hold the files' values at a path of the table, until it returns false.
// Deleted rows are among them.
func (t Table) Values(ctx context.Context, files []target.DataFile, path string, each func(*column.Vector) bool) error {
	stored := t.Definition.Stored(t.Traits)
	indexes := indexesOf(schema.StructOf(stored...), "", path)
	if indexes == nil {
		return nil
	}
	top := stored[indexes[0]]
	batch, wanted := column.NewBatch([]schema.Field{top}), true
	for i := 0; i < len(files) && wanted; i++ {
		err := t.read(ctx, files[i], readback.Options{Only: []string{top.Name}}, func(reader *readback.Reader) error {
			for wanted && ctx.Err() == nil {
				if err := reader.Read(batch); errors.Is(err, io.EOF) {
					return nil
				} else if err != nil {
					return inFile(files[i], err)
				}
				v := &batch.Columns[0]
				for _, index := range indexes[1:] {
					v = &v.Children[index]
				}
				wanted = each(v)
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// indexesOf returns the index at each level of the part of t, which is at parent, that has the path.
func indexesOf(t schema.Type, parent, path string) []int {
	// A map's values come last, and it is they that its path for its parts means.
	for i, f := range slices.Backward(t.Fields) {
		inner := fieldpath.Join(parent, t.Kind, f.Name)
		if inner == path {
			return []int{i}
		}
		if below := indexesOf(f.Type, inner, path); below != nil {
			return append([]int{i}, below...)
		}
	}
	return nil
}

// Storing returns those of the files that store a path of the table. It stops with ErrTooMuch once they pass limit bytes.
func (t Table) Storing(ctx context.Context, files []target.DataFile, path string, limit int64) ([]target.DataFile, error) {
	return t.choose(ctx, files, limit, func(_ target.DataFile, found footer) (bool, error) {
		return indexesOf(schema.StructOf(found.stored...), "", path) != nil, nil
	})
}

// ErrTooMuch says that a change would rewrite more than it may.
var ErrTooMuch = errors.New("too much would be rewritten")

// choose returns the files that are wanted, going by their footers. It stops with ErrTooMuch once they pass limit bytes.
func (t Table) choose(ctx context.Context, files []target.DataFile, limit int64, wants func(target.DataFile, footer) (bool, error)) ([]target.DataFile, error) {
	var total atomic.Int64
	wanted := make([]bool, len(files))
	err := t.eachFooter(ctx, files, func(i int, found footer) (err error) {
		wanted[i], err = wants(files[i], found)
		if err == nil && wanted[i] && total.Add(files[i].Size) > limit {
			return ErrTooMuch
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var chosen []target.DataFile
	for i, file := range files {
		if wanted[i] {
			chosen = append(chosen, file)
		}
	}
	return chosen, nil
}
