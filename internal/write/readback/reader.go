// Package readback reads a table's data files back into column batches, and
// converts batches from one list of fields to another.
//
// No value changes on the way: one that cannot be kept is an error. A Reader holds
// about 16 MiB of its file, and for each column the dictionary and one page or
// compressed block, whatever the size of the row group or stripe.
package readback

import (
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

const (
	batchRows = 8192
	// A batch ends once it has batchBytes. It grows in steps of at most stepBytes, or of one row.
	batchBytes = 1 << 20
	stepBytes  = 2 * batchBytes
)

// Options says how to read one file.
type Options struct {
	Format writers.Format
	// Fields are the table's columns. They are found by id if both they and
	// the file have ids, and otherwise by name, in any case.
	Fields []schema.Field
	// ByPosition finds the top-level columns by their order instead.
	ByPosition bool
	// Only, unless it is nil, names the Fields to read.
	Only []string
	// Tick is the table's precision for timestamps, in microseconds. Zero means one.
	Tick int64
	// Constants has, by name, the Fields that hold one value in all the file, as
	// text or nil for null. They are not read from the file, and take no position.
	Constants map[string]*string
	// Deleted lists the positions of rows to leave out, from 0 and in rising order.
	Deleted []int64
}

// decoder is the part of a Reader that knows one format.
type decoder interface {
	// groupRows returns the number of rows in each row group or stripe.
	groupRows() []int64
	// start moves to a group, to read the given parts of it.
	start(group int, root *match, everything bool)
	// step returns how many of the next rows, at least one, take about stepBytes or less.
	step(rows int) int
	// read appends rows to the batch's vectors, with the values in their stored types.
	read(batch *column.Batch, rows int)
	// finish checks that the group holds no more than was read.
	finish()
}

// Reader reads the rows of one file, in order. It serves one goroutine.
type Reader struct {
	options Options
	decoder decoder
	// root has a child for each column that is read.
	root      *match
	stored    []schema.Field
	extra     []string
	byID      bool
	constants map[int]*column.Batch
	rows      int64

	// group is the next group, and left counts the unread rows of the one in hand.
	group int
	left  int64
	// first and end are the positions around the last batch.
	first, end int64
	lastStep   int
	// kept lists the rows of the last batch that were not deleted. It is empty if none was.
	kept  []uint32
	zeros []uint32
	spare *column.Batch
	taker column.Taker
	err   error
}

// Open reads a file's footer. The file must stay open while the Reader is in use.
func Open(file io.ReaderAt, size int64, options Options) (_ *Reader, err error) {
	if !slices.IsSorted(options.Deleted) {
		return nil, fmt.Errorf("the positions of %d deleted rows are not in order", len(options.Deleted))
	}
	defer catch(&err)
	options.Tick = max(options.Tick, 1)
	r := &Reader{options: options, lastStep: batchRows}
	var root *part
	switch options.Format {
	case writers.Parquet:
		r.decoder, root = openParquet(newSource(file, size, options.Only == nil))
	case writers.ORC:
		r.decoder, root = openORC(newSource(file, size, options.Only == nil))
	default:
		return nil, fmt.Errorf("files of the format %q cannot be read", options.Format)
	}
	for _, rows := range r.decoder.groupRows() {
		r.rows += rows
	}
	all := matchColumns(root, options, &r.extra)
	r.stored, r.byID = all.storedField().Type.Fields, haveIDs(root, options.Fields)
	if r.root, err = all.only(options.Only); err != nil {
		return nil, err
	}
	if r.constants, err = parseConstants(r.Fields(), options); err != nil {
		return nil, err
	}
	return r, nil
}

// Rows returns the footer's count of rows, the deleted ones included.
func (r *Reader) Rows() int64 { return r.rows }

// Fields returns the fields of the batches: those of Options.Fields that were asked for, in that order.
func (r *Reader) Fields() []schema.Field { return r.root.field.Type.Fields }

// Stored returns the table's columns and struct fields that the file has, with the
// table's names and the file's types. A type that no table has is without a Kind.
func (r *Reader) Stored() []schema.Field { return r.stored }

// Extra returns the paths of the file's columns and struct fields that the table lacks. They are not read.
func (r *Reader) Extra() []string { return r.extra }

// ByID reports whether the columns were found by their ids.
func (r *Reader) ByID() bool { return r.byID }

// Position returns where a row of the last batch is in the file, from 0.
func (r *Reader) Position(row int) int64 {
	if len(r.kept) > 0 {
		row = int(r.kept[row])
	}
	return r.first + int64(row)
}

// Read replaces the contents of a batch of r.Fields with the next rows, of which there
// is at least one. It returns io.EOF after the last, and repeats any error once it has failed.
func (r *Reader) Read(batch *column.Batch) error {
	batch.Truncate(0)
	for r.err == nil && batch.Rows == 0 {
		r.err = r.readSome(batch)
	}
	return r.err
}

func (r *Reader) readSome(batch *column.Batch) (err error) {
	if r.end == r.rows {
		return io.EOF
	}
	defer catch(&err)
	r.first = r.end
	for used := int64(0); r.end < r.rows && batch.Rows < batchRows && used < batchBytes; used, _ = batch.Memory() {
		r.advance(batch)
	}
	for i, constant := range r.constants {
		r.zeros = append(r.zeros, make([]uint32, max(0, batch.Rows-len(r.zeros)))...)
		r.taker.Take(&column.Batch{Columns: batch.Columns[i : i+1]}, constant, r.zeros[:batch.Rows])
	}
	for i, m := range r.root.children {
		m.fit(&batch.Columns[i], batch.Rows, r.options.Tick)
	}
	r.dropDeleted(batch)
	return nil
}

// advance appends one step of rows.
func (r *Reader) advance(batch *column.Batch) {
	for r.left == 0 {
		if r.left = r.decoder.groupRows()[r.group]; r.left > 0 {
			r.decoder.start(r.group, r.root, r.options.Only == nil)
		}
		r.group++
	}
	// Starting near the last step spares the search for one that is small enough.
	rows := r.decoder.step(int(min(r.left, int64(batchRows-batch.Rows), int64(2*r.lastStep+64))))
	r.decoder.read(batch, rows)
	batch.Rows += rows
	r.lastStep, r.end, r.left = rows, r.end+int64(rows), r.left-int64(rows)
	if r.left == 0 {
		r.decoder.finish()
	}
}

func (r *Reader) dropDeleted(batch *column.Batch) {
	r.kept = r.kept[:0]
	deleted := r.options.Deleted
	deleted = deleted[sort.Search(len(deleted), func(i int) bool { return deleted[i] >= r.first }):]
	if len(deleted) == 0 || deleted[0] >= r.end {
		return
	}
	for position := r.first; position < r.end; position++ {
		for len(deleted) > 0 && deleted[0] < position {
			deleted = deleted[1:]
		}
		if len(deleted) == 0 || deleted[0] != position {
			r.kept = append(r.kept, uint32(position-r.first))
		}
	}
	if r.spare == nil {
		r.spare = column.NewBatch(r.Fields())
	}
	r.spare.Truncate(0)
	r.taker.Take(r.spare, batch, r.kept)
	*batch, *r.spare = *r.spare, *batch
}
