package loader

import (
	"context"
	"time"

	"github.com/athenaload/athenaload/internal/run"
	"github.com/athenaload/athenaload/writers"
)

// The statuses of [Alter] and [Compact]. With nothing to do, either gives [StatusUpToDate].
const (
	StatusAltered   Status = "altered"
	StatusCompacted Status = "compacted"
)

// AlterOptions says what [Alter] changes. What it leaves unset stays as it is.
type AlterOptions struct {
	// Drop lists the paths to remove, from the table and from later loads.
	Drop []string
	// Rename holds "path=name" for each field that gets a new name. It keeps its JSON keys.
	Rename []string
	// Columns holds "path type" for each field that gets another type, is added, or
	// is let in again after a drop. These paths have the names that Rename gives.
	Columns []string
	// PartitionBy and SortBy are as in [Config]. The one word "none" removes either.
	PartitionBy, SortBy []string
	Format              writers.Format
	Compression         writers.Compression
	// Source and JQ shape the records of later loads, as in [Config]. "none" removes either.
	Source Source
	JQ     string
}

// Alter changes a table's definition, and rewrites the files that need it, in one commit. Stored values convert
// by the rules of a load; one that does not is [ErrBadRecord], and the table is unchanged.
//
// Of config it heeds the settings that name and reach the table, its resources, Label, MaxFileSize,
// MaxPartitions, TimeFormats and RoundDecimals. With config.DryRun it only checks and counts.
func Alter(ctx context.Context, config Config, options AlterOptions) (Result, error) {
	session, err := run.OpenSession(ctx, config.settings(), config.process())
	if err != nil {
		return config.refused(err)
	}
	defer session.Close()
	return resultOf(session.Alter(ctx, run.Alteration{
		Columns: options.Columns, Drop: options.Drop, Rename: options.Rename, PartitionBy: options.PartitionBy, SortBy: options.SortBy,
		Format: options.Format, Compression: options.Compression, Source: string(options.Source), JQ: options.JQ,
	}))
}

// CompactOptions qualifies [Compact].
type CompactOptions struct {
	// Partitions, unless it is empty, narrows the work to the partitions that
	// match one of these, such as "dt=2024-11-03" or "dt=2024-11-03/country=NZ".
	Partitions []string
	// Expire, if set, also drops an Iceberg table's snapshots from before it, and the files that only they use.
	Expire time.Time
}

// Compact merges each partition's files that have less than half of config.MaxFileSize (512 MiB unless set),
// in the table's sort order, and applies Iceberg's deletes. It is one commit, and loads may run beside it.
//
// Of config it also heeds the settings that name and reach the table, its resources and Label. With config.DryRun it only counts.
func Compact(ctx context.Context, config Config, options CompactOptions) (Result, error) {
	session, err := run.OpenSession(ctx, config.settings(), config.process())
	if err != nil {
		return config.refused(err)
	}
	defer session.Close()
	return resultOf(session.Compact(ctx, run.Compaction(options)))
}
