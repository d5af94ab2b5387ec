package spill

import (
	"fmt"
	"slices"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/schema"
)

const (
	digitBits = 6
	fanOut    = 1 << digitBits
)

// Run is one batch's rows in a File, sorted into buckets by one digit of their partition's id.
type Run struct {
	file  *File
	start int64
	ends  [fanOut]uint32
}

// Sorter writes runs. It serves one goroutine.
type Sorter struct {
	file   *File
	taker  column.Taker
	piece  *column.Batch
	rows   [fanOut][]uint32
	ids    []uint32
	packed []byte
}

// NewSorter returns a sorter that writes batches of the fields to file.
func NewSorter(file *File, fields []schema.Field) *Sorter {
	return &Sorter{file: file, piece: column.NewBatch(fields)}
}

// Write spills the rows whose partition's id is at least first, by the digit at level.
func (s *Sorter) Write(batch *column.Batch, ids []uint32, first uint32, level int) (Run, error) {
	for digit := range s.rows {
		s.rows[digit] = s.rows[digit][:0]
	}
	for row, id := range ids {
		if id >= first {
			rows := &s.rows[id>>(level*digitBits)%fanOut]
			*rows = append(*rows, uint32(row))
		}
	}
	// The piece serves partitions of every shape in turn, so only its total shows that it has too much room.
	used, _ := batch.Memory()
	s.piece = within(s.piece, max(2*used, 1<<20))
	run := Run{file: s.file, start: s.file.Size()}
	s.packed = s.packed[:0]
	for digit, rows := range s.rows {
		if len(rows) > 0 {
			s.piece.Truncate(0)
			s.taker.Take(s.piece, batch, rows)
			s.ids = s.ids[:0]
			for _, row := range rows {
				s.ids = append(s.ids, ids[row])
			}
			s.packed = s.piece.Pack(column.PackSlice(s.packed, s.ids))
		}
		run.ends[digit] = uint32(len(s.packed))
	}
	_, err := s.file.Write(s.packed)
	return run, err
}

// within returns the batch, or an empty one of the same fields if it holds more than limit bytes.
func within(batch *column.Batch, limit int64) *column.Batch {
	if _, held := batch.Memory(); held <= limit {
		return batch
	}
	batch.Truncate(0)
	return batch.Similar()
}

// Bucket is the rows of some partitions, in their order.
type Bucket struct {
	runs  []Run
	digit int
	// Level is the digit that the bucket was sorted by, and Lowest its least possible id.
	Level  int
	Lowest uint32
	Bytes  int64
}

// Buckets returns the buckets of runs that were written at the given level,
// largest first. Lowest holds the digits below that level, which all their ids share.
func Buckets(runs []Run, level int, lowest uint32) []Bucket {
	var buckets []Bucket
	for digit := range fanOut {
		b := Bucket{runs: runs, digit: digit, Level: level, Lowest: lowest | uint32(digit)<<(level*digitBits)}
		for i := range runs {
			_, size := runs[i].piece(digit)
			b.Bytes += int64(size)
		}
		if b.Bytes > 0 {
			buckets = append(buckets, b)
		}
	}
	slices.SortStableFunc(buckets, func(a, b Bucket) int { return int((b.Bytes - a.Bytes) >> 10) })
	return buckets
}

func (r *Run) piece(digit int) (offset int64, size int) {
	var start uint32
	if digit > 0 {
		start = r.ends[digit-1]
	}
	return r.start + int64(start), int(r.ends[digit] - start)
}

// Single reports whether Lowest is the bucket's only id, among that many partitions.
func (b Bucket) Single(partitions int) bool {
	return int(b.Lowest)+1<<((b.Level+1)*digitBits) >= partitions
}

// Reader reads buckets. It serves one goroutine.
type Reader struct {
	batch  *column.Batch
	ids    []uint32
	packed []byte
}

// NewReader returns a reader of batches of the fields.
func NewReader(fields []schema.Field) *Reader {
	return &Reader{batch: column.NewBatch(fields)}
}

// Read passes the bucket's rows and their partitions to use, about portion bytes
// at a time. Both are valid only during the call.
func (r *Reader) Read(b Bucket, portion int64, use func(batch *column.Batch, ids []uint32) error) error {
	// Sparse or skewed data leaves room in every column that once needed it.
	r.batch = within(r.batch, 2*portion)
	var gathered int64
	for i := range b.runs {
		offset, size := b.runs[i].piece(b.digit)
		if size == 0 {
			continue
		}
		if gathered > 0 && gathered+int64(size) > portion {
			if err := use(r.batch, r.ids); err != nil {
				return err
			}
			gathered = 0
		}
		if gathered == 0 {
			r.batch.Truncate(0)
			r.ids = r.ids[:0]
		}
		r.packed = slices.Grow(r.packed[:0], size)[:size]
		if _, err := b.runs[i].file.ReadAt(r.packed, offset); err != nil {
			return fmt.Errorf("reading a temporary file: %w", err)
		}
		var rest []byte
		r.ids, rest = column.UnpackSlice(r.ids, r.packed)
		if r.batch.Unpack(rest); gathered == 0 {
			r.batch.FreeIdle()
		}
		gathered += int64(size)
	}
	return use(r.batch, r.ids)
}
