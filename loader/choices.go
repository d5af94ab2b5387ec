package loader

import "github.com/athenaload/athenaload/internal/table/target"

// IfExists says what a load does if the table exists or its location is not empty.
type IfExists string

// The choices for [Config.IfExists]. The first is the default.
const (
	Error               IfExists = "error"
	Ignore              IfExists = "ignore"
	Overwrite           IfExists = "overwrite"
	Append              IfExists = "append"
	OverwritePartitions IfExists = "overwrite-partitions"
	Upsert              IfExists = "upsert"
	// SCD2 keeps every version of a key, with the columns valid_from and valid_to.
	SCD2 IfExists = "scd2"
)

// TableFormat is a table format other than Hive, such as iceberg.Format().
// It is a value and not a name so that programs link only the formats they use.
// Only this module implements it.
type TableFormat = target.Format

// ExtraFields says what happens to a field that the declared schema lacks.
type ExtraFields string

// The choices for [Config.ExtraFields]. The default is what the table remembers,
// or else DropExtra with a Schema and AddExtra without one.
const (
	DropExtra   ExtraFields = "drop"
	AddExtra    ExtraFields = "add"
	RejectExtra ExtraFields = "reject"
)

// NullColumns says what inference does with a field that only ever holds null, [] or {}.
type NullColumns string

// The choices for [Config.NullColumns]. The first is the default.
const (
	NullsAsString NullColumns = "string"
	OmitNulls     NullColumns = "omit"
)

// OnError says what happens to a bad record.
type OnError string

// The choices for [Config.OnError]. The first is the default.
const (
	Stop    OnError = "stop"
	Discard OnError = "discard"
	Route   OnError = "route"
)

// Source is a producer whose export is turned into its rows.
type Source string

// The choices for [Config.Source]. The default is none.
const (
	CloudTrail     Source = "cloudtrail"
	CloudWatchLogs Source = "cloudwatch-logs"
	DynamoDB       Source = "dynamodb"
	MongoDB        Source = "mongodb"
	Debezium       Source = "debezium"
)

// OnChanged says what [Config.OnlyNew] does with a file that was loaded before, and now has other bytes.
type OnChanged string

// The choices for [Config.OnChanged]. The first is the default.
const (
	StopOnChanged OnChanged = "stop"
	SkipChanged   OnChanged = "skip"
	// LoadChanged loads the whole file again, and keeps the rows that it gave before.
	LoadChanged OnChanged = "load"
)

// Execution says whether a load runs, or only checks that it could.
type Execution string

// The choices for [Config.Execution]. The first is the default. A validation
// checks the settings, the target and the first 50 records, and writes nothing.
const (
	Execute            Execution = "execute"
	Validate           Execution = "validate"
	ValidateAndExecute Execution = "validate-and-execute"
	Disabled           Execution = "disabled"
)

// Register says how the table reaches the catalog. A local folder has no catalog.
type Register string

// The choices for [Config.Register]. The first is the default.
const (
	RegisterAthena Register = "athena"
	RegisterGlue   Register = "glue"
	RegisterNone   Register = "none"
)
