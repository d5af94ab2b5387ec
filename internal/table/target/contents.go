package target

import (
	"context"
	"iter"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/writers"
)

// Contents is a table's rows as they were when it was opened, for a change that rewrites some of them.
type Contents interface {
	// Files yields the live data files, whoever wrote them, older ones first within a partition.
	Files(ctx context.Context) iter.Seq2[DataFile, error]
	// Open gives the bytes of one of the files. If a racing change has removed it, the error is fault.ErrConflict.
	Open(ctx context.Context, file DataFile) (store.Reader, error)
	// Deleted returns, in order, the positions of the file's rows that the table no longer has.
	Deleted(ctx context.Context, file DataFile) ([]int64, error)
	// Reshape is Table.Prepare for a change whose Conditions.IfExists is [Reshape]. Where files
	// name their fields by id, a field that comes with an id keeps it under any name, unless
	// the old files cannot be read as its new type. It then gets a new one, and reads as null in them.
	Reshape(Definition) (Plan, error)
}

// DataFile is a file of a table's rows.
type DataFile struct {
	URL    string
	Size   int64
	Format writers.Format
	// Partition has a value for each of the table's keys, unless the file is of an EarlierPartitioning.
	Partition           []partition.Value
	EarlierPartitioning bool
	// HasDeletes is set if Contents.Deleted may give any position.
	HasDeletes bool
	// ByPosition is set if readers match its columns to the table's by their order.
	ByPosition bool
}

// SmallFile is the size in bytes under which many files slow a query down.
const SmallFile = 32 << 20

// ManySmallFiles is how many of those a load may leave in a partition without naming compact. A count may stop once it is over this.
const ManySmallFiles = 100
