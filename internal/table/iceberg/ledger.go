package iceberg

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"sync"

	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/spill/sorter"
	"github.com/athenaload/athenaload/partition"
)

// stagedFile is a staged data file.
type stagedFile struct {
	// Key is relative to the table's location.
	Key       string            `json:"key"`
	Partition []partition.Value `json:"partition,omitempty"`
	Stats     datafile.Stats    `json:"stats"`

	// rewritten marks a file of rows that the table had already.
	rewritten bool
	// sortOrderID is zero unless the rows are in one of the table's orders.
	sortOrderID int
}

// ledger lists a stage's files. The bounds of many files of many columns would
// pass the memory limit, so they are kept apart, where they can go to disk.
type ledger struct {
	mu sync.Mutex
	// files lack Stats.Columns, which are in the record of columns that starts with their index.
	files   []stagedFile
	columns *sorter.Sorter
}

func newLedger(request target.Request) *ledger {
	return &ledger{columns: sorter.New(request.TempDir, ledgerMemory(request))}
}

func (l *ledger) add(file stagedFile) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	record := binary.BigEndian.AppendUint32(nil, uint32(len(l.files)))
	for _, c := range file.Stats.Columns {
		for _, n := range []int64{int64(c.ID), c.Nulls, c.NaNs} {
			record = binary.AppendVarint(record, n)
		}
		for _, bound := range [][]byte{c.Lower, c.Upper} {
			length := int64(len(bound))
			if bound == nil {
				length = -1
			}
			record = append(binary.AppendVarint(record, length), bound...)
		}
	}
	file.Stats.Columns = nil
	l.files = append(l.files, file)
	return l.columns.Add(record)
}

// ownFiles counts the files of rows from the load's input.
func (l *ledger) ownFiles() (count int) {
	for _, file := range l.files {
		if !file.rewritten {
			count++
		}
	}
	return count
}

// each visits the files whole. Their bounds are valid only during the visit.
func (l *ledger) each(ctx context.Context, visit func(index int, file stagedFile) error) error {
	records, err := l.columns.Sorted(ctx)
	if err != nil {
		return err
	}
	var record []byte
	number := func() int64 {
		n, size := binary.Varint(record)
		record = record[size:]
		return n
	}
	bound := func() (bound []byte) {
		if length := number(); length >= 0 {
			bound, record = record[:length:length], record[length:]
		}
		return bound
	}
	for i := 0; records.Next(); i++ {
		file := l.files[i]
		for record = records.Record()[4:]; len(record) > 0; {
			file.Stats.Columns = append(file.Stats.Columns,
				datafile.ColumnStats{ID: int(number()), Nulls: number(), NaNs: number(), Lower: bound(), Upper: bound()})
		}
		if err := visit(i, file); err != nil {
			return err
		}
	}
	return records.Err()
}

// marshal describes the files as JSON, for another process to commit.
func (l *ledger) marshal(ctx context.Context) ([]byte, error) {
	var files []json.RawMessage
	err := l.each(ctx, func(_ int, file stagedFile) error {
		text, err := json.Marshal(file)
		files = append(files, text)
		return err
	})
	if err != nil {
		return nil, err
	}
	return json.Marshal(files)
}
