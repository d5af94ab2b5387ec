package target

import (
	"time"

	"github.com/athenaload/athenaload/writers"
)

// Traits are the ways in which table formats differ for the code that reads, types and encodes rows.
type Traits struct {
	// HiddenPartitions says that every field stays in the files and partition keys are
	// no columns. Otherwise each key is a column whose values are the names of folders.
	HiddenPartitions bool
	// FieldIDs says that files name their fields by number, and that the table keeps their bounds.
	FieldIDs bool
	// Precision is the finest time that a timestamp holds.
	Precision time.Duration
	// Compression is the codec of a new table, unless one is given.
	Compression writers.Compression
	// Promotes says that a declared type may widen a column without a rewrite of its files.
	Promotes bool
	// RemovesRows says that a change may remove single rows.
	RemovesRows bool
	// KeepsStates says that the table's earlier states stay readable until they expire.
	KeepsStates bool
	// Projects says that the table can have Athena's partition projection.
	Projects bool
	// ShardsPartitions says that a job may replace single partitions.
	ShardsPartitions bool
	// ReusesNames says that a change which does not only append gives its files the names of earlier ones.
	ReusesNames bool
}
