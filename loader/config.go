package loader

import (
	"log/slog"
	"time"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// Config holds the settings of a load. Database and Table are required, and so is one of
// Location, BaseLocation and Warehouse unless the catalog has the table. Every other
// zero value is the default, and the safe choice. Choices ignore letter case.
type Config struct {
	Database, Table string
	// Location is the table's s3://bucket/path/ or local folder. Without it the
	// table goes to BaseLocation/Table/, or else to Warehouse/Database/Table/.
	Location, BaseLocation, Warehouse string
	// Comment describes the table in the catalog.
	Comment string

	IfExists IfExists
	// Key names the columns or struct fields that identify a row, for [Upsert] and [SCD2]. Of a key's
	// records the one with the highest SequenceBy wins, and one that matches DeleteWhen, as "op=d",
	// deletes the key. The table remembers all three.
	Key        []string
	SequenceBy []string
	DeleteWhen string
	// DeleteMissing takes the input of an [SCD2] load for a full snapshot, and closes the keys that it lacks.
	DeleteMissing bool
	// PartitionBy holds columns, nested paths and transforms such as "dt=day(at)".
	PartitionBy []string
	// SortBy orders the rows of each file, by keys such as "customer" and "at desc". The table remembers it.
	SortBy []string
	// Format and Compression default to the table's on an append. Otherwise they
	// default to Parquet, and to none for Hive and zstd for Iceberg.
	Format      writers.Format
	Compression writers.Compression
	// TableFormat defaults to that of a table that exists, and otherwise to Hive.
	// Package loader/iceberg has the other, and a program must import it to load such a table.
	TableFormat TableFormat

	// Schema declares the columns; see [schema.Parse].
	Schema []schema.Field
	// Columns declares single paths, each as "path type", and leaves the rest to inference.
	Columns []string
	// ExtraFields is remembered by the table, for the later loads that leave it unset.
	ExtraFields ExtraFields
	// InferRows, if positive, lets only that many records decide the schema.
	InferRows   int64
	NullColumns NullColumns
	// TimeFormats are further forms of dates and timestamps: a layout such as dd/MM/yyyy HH:mm,
	// or for declared columns epoch-days, epoch-seconds, epoch-millis or epoch-micros.
	TimeFormats []string
	// Records is the path of the array that holds the records in each document.
	Records string
	// Encoding names the input's character set, if it is not UTF-8 and has no byte order mark.
	Encoding string

	// Exclude leaves out the files and objects that match one of these globs.
	Exclude []string
	// IgnoreFolderKeys keeps folders named key=value from giving their values to the records below them.
	IgnoreFolderKeys bool
	// RoundDecimals rounds a number to the scale of its declared decimal, where it would be a bad record.
	RoundDecimals bool

	// Source, Drop and JQ shape each record, in that order, before it is typed. The table remembers them.
	// Source turns an export into its rows, and Drop leaves out the fields at those paths. JQ is
	// a jq program, whose function hmac takes its key from the variable ATHENALOAD_HMAC_KEY.
	Source Source
	Drop   []string
	JQ     string

	// OnlyNew loads only the files and objects that the table does not have yet, with [Append] or [Upsert].
	OnlyNew   bool
	OnChanged OnChanged
	// Since leaves out the files and objects that were last changed before it.
	Since time.Time
	// Provenance adds the columns _source_file, _source_line and _loaded_at. The table remembers it.
	Provenance bool

	OnError OnError
	// Rejects is the file or s3:// object that [Route] writes bad records to.
	Rejects string
	// MaxErrors, if positive, stops a load that finds more bad records than that.
	MaxErrors int64

	Execution Execution
	// DryRun validates the whole input and writes nothing.
	DryRun bool

	Register       Register
	CreateDatabase bool
	// Projection sets Athena's partition projection from the data.
	Projection bool
	// AllowEmpty lets an overwrite with no rows empty the table.
	AllowEmpty bool
	// Force lets an overwrite move a table, make a mirror or a history a plain table, or replace files that belong to no table.
	Force bool
	// SingleWriter accepts a store without conditional writes. Loads must then never overlap.
	SingleWriter bool
	// Verify has Athena count the rows just loaded.
	Verify bool

	// MultipartSize is the size of an upload's parts in bytes: 10 MiB, from 5 to 5000 MiB.
	MultipartSize int64
	// MaxFileSize, if positive, starts a new file before one would pass that many bytes.
	MaxFileSize int64
	// MaxRewrite is the most bytes of the table's files that a load rewrites to widen a column:
	// 1 GiB unless set, and none if negative.
	MaxRewrite int64
	// MaxPartitions is 100,000 unless set.
	MaxPartitions int
	// MemoryLimit is in bytes: 128 MiB for each worker, and at least 256 MiB, unless set.
	MemoryLimit int64
	// Workers is the number of cores to use: all of them, unless set.
	Workers int
	TempDir string

	// Label is a name shown in the result and the logs.
	Label string
	// LoadID is a key that makes a repeat of this load do nothing.
	LoadID string

	Connection athena.Connection

	// OnProgress is called as the load advances, never by two goroutines at once.
	OnProgress func(Progress) `json:"-"`
	// OnReject is called for each discarded or routed record, once and in input
	// order, before the load commits. Its error fails the load.
	OnReject func(*RecordError) error `json:"-"`
	// OnValidated receives the result of the validation in [ValidateAndExecute]. In [Validate] it
	// receives it early, if a stream must still be read to its end for the sake of its producer.
	OnValidated func(Result) `json:"-"`
	// Logger receives the load's steps at Info level and its early warnings at Warn.
	Logger *slog.Logger `json:"-"`
}
