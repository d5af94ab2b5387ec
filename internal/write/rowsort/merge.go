package rowsort

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/write/spill"
)

// run is sorted rows in the temporary file: packed batches, each after its length.
type run struct {
	start, end int64
	// largest is the memory that its largest block takes when it is read.
	largest int64
}

const lengthBytes = 8

func packBlock(buffer []byte, batch *column.Batch) []byte {
	packed := batch.Pack(resize(buffer, lengthBytes))
	binary.LittleEndian.PutUint64(packed, uint64(len(packed)-lengthBytes))
	return packed
}

// mergeable returns how many of the first runs can be merged at once. That is two at least.
func (s *Sorter) mergeable(runs []run) int {
	var held int64
	for i, r := range runs {
		// A block that is used again may have twice the room that it needs.
		held += s.emptyBytes + 2*r.largest
		if held > s.Memory && i >= 2 {
			return i
		}
	}
	return len(runs)
}

// reduceRuns merges neighbouring runs into a new file, which keeps equal keys in their order.
func (s *Sorter) reduceRuns(ctx context.Context) error {
	file := spill.NewFile(s.TempDir, 0)
	var (
		merged []run
		packed []byte
	)
	for rest := s.runs; len(rest) > 0; {
		count, written := s.mergeable(rest), run{start: file.Size()}
		err := s.merge(ctx, rest[:count], s.blockSize, func(batch *column.Batch, size int64) (*column.Batch, error) {
			packed, written.largest = packBlock(packed, batch), max(written.largest, size)
			_, err := file.Write(packed)
			return batch, err
		})
		if err != nil {
			return errors.Join(err, file.Close())
		}
		written.end = file.Size()
		merged, rest = append(merged, written), rest[count:]
	}
	old := s.file
	s.file, s.runs = file, merged
	return old.Close()
}

// cursor is the next row of a run.
type cursor struct {
	// unread is the rest of the run after block, and number the run's place among those merged.
	unread run
	number int
	block  *block
	place
	key []byte
}

func (c *cursor) before(other *cursor) bool {
	order := bytes.Compare(c.key, other.key)
	return order < 0 || order == 0 && c.number < other.number
}

// merger picks rows from runs by their keys alone, and copies many at a time.
type merger struct {
	*Sorter
	// heap holds the runs that have rows left, the one with the least row first.
	heap []*cursor
	// batches are those of the cursors' blocks and of the spent ones, which picked rows may still be in.
	batches      []*column.Batch
	spent, spare []*block
	spentBytes   int64
	packed       []byte
}

// merge passes on the runs' rows in order, in batches of about size bytes, each with its size.
func (s *Sorter) merge(ctx context.Context, runs []run, size int64, consume func(*column.Batch, int64) (*column.Batch, error)) error {
	m := &merger{Sorter: s}
	if err := m.open(runs); err != nil {
		return err
	}
	var (
		g    gatherer
		from sources
		rows []place
	)
	batch := column.NewBatch(s.Fields)
	for len(m.heap) > 0 {
		var picked int64
		// Many runs may end their blocks together, and those blocks are held until the rows are copied.
		for rows = rows[:0]; len(m.heap) > 0 && picked < size && m.spentBytes <= s.Memory/4; {
			c := m.heap[0]
			rows, picked = append(rows, c.place), picked+int64(c.block.sizes[c.slot])
			if err := m.advance(c); err != nil {
				return err
			}
		}
		from.set(m.batches)
		batch = s.reuse(batch, size)
		g.gather(batch, &from, rows)
		m.releaseSpent()
		next, err := consume(batch, picked)
		if err != nil {
			return err
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		batch = next
	}
	return nil
}

func (m *merger) open(runs []run) error {
	for i, r := range runs {
		if r.start == r.end {
			continue
		}
		c := &cursor{unread: r, number: i}
		if err := m.readBlock(c); err != nil {
			return err
		}
		m.heap = append(m.heap, c)
	}
	for i := len(m.heap)/2 - 1; i >= 0; i-- {
		m.sink(i)
	}
	return nil
}

// advance moves the first cursor past its row.
func (m *merger) advance(c *cursor) error {
	c.slot++
	if int(c.slot) < c.block.batch.Rows {
		c.key = c.block.key(c.slot)
		m.sink(0)
		return nil
	}
	m.spent, m.spentBytes = append(m.spent, c.block), m.spentBytes+m.emptyBytes+c.unread.largest
	if c.unread.start == c.unread.end {
		last := len(m.heap) - 1
		m.heap[0] = m.heap[last]
		m.heap = m.heap[:last]
	} else if err := m.readBlock(c); err != nil {
		return err
	}
	m.sink(0)
	return nil
}

func (m *merger) sink(i int) {
	heap := m.heap
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].before(heap[child]) {
			child++
		}
		if !heap[child].before(heap[i]) {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}

// readBlock moves the cursor to the first row of its run's next block.
func (m *merger) readBlock(c *cursor) error {
	if err := m.read(&c.unread, lengthBytes); err != nil {
		return err
	}
	if err := m.read(&c.unread, int(binary.LittleEndian.Uint64(m.packed))); err != nil {
		return err
	}
	if last := len(m.spare) - 1; last >= 0 {
		c.block, m.spare = m.spare[last], m.spare[:last]
	} else {
		c.block = &block{batch: column.NewBatch(m.Fields)}
	}
	b := c.block
	b.batch.Truncate(0)
	b.batch.Unpack(m.packed)
	m.describe(b)
	c.place, c.key = place{source: uint32(len(m.batches))}, b.key(0)
	m.batches = append(m.batches, b.batch)
	return nil
}

// read takes bytes off the start of a run, into packed.
func (m *merger) read(r *run, size int) error {
	m.packed = resize(m.packed, size)
	if _, err := m.file.ReadAt(m.packed, r.start); err != nil {
		return fmt.Errorf("reading a temporary file: %w", err)
	}
	r.start += int64(size)
	return nil
}

// releaseSpent keeps only the cursors' blocks in batches, once the picked rows are copied.
func (m *merger) releaseSpent() {
	for _, b := range m.spent {
		if _, held := b.batch.Memory(); held+int64(cap(b.keys)) <= m.emptyBytes+2*m.blockSize {
			m.spare = append(m.spare, b)
		}
	}
	clear(m.spent)
	clear(m.batches)
	m.spent, m.spentBytes, m.batches = m.spent[:0], 0, m.batches[:0]
	for i, c := range m.heap {
		c.source, m.batches = uint32(i), append(m.batches, c.block.batch)
	}
}
