package loader

// Status is how a load ended.
type Status string

// The statuses. Failed and Pending come with an error.
const (
	StatusLoaded        Status = "loaded"
	StatusIgnored       Status = "ignored"
	StatusAlreadyLoaded Status = "already-loaded"
	StatusUpToDate      Status = "up-to-date"
	StatusUndone        Status = "undone"
	StatusAlreadyUndone Status = "already-undone"
	StatusValidated     Status = "validated"
	StatusDisabled      Status = "disabled"
	StatusFailed        Status = "failed"
	StatusPending       Status = "pending"
)

// Result describes a load. As JSON it is the document that the command prints.
type Result struct {
	Status   Status `json:"status"`
	Error    string `json:"error,omitempty"`
	Label    string `json:"label,omitempty"`
	LoadID   string `json:"load_id,omitempty"`
	Database string `json:"database"`
	Table    string `json:"table"`
	Location string `json:"location"`
	// TableFormat, Format and Compression are those in effect, which may be the table's own.
	TableFormat string `json:"table_format,omitempty"`
	Format      string `json:"format,omitempty"`
	Compression string `json:"compression,omitempty"`
	// Rows and Rejected add up to the records read.
	Rows     int64 `json:"rows"`
	Rejected int64 `json:"rejected"`
	// Filtered counts the records for which Source or JQ gave no row.
	Filtered int64 `json:"filtered"`
	// Inserted, Updated and Deleted count the rows that an [Upsert] changed, or the versions that an [SCD2] load began for a new key,
	// began after another, and closed. Stale counts the records that changed no row. They are nil for other loads.
	Inserted *int64 `json:"inserted,omitempty"`
	Updated  *int64 `json:"updated,omitempty"`
	Deleted  *int64 `json:"deleted,omitempty"`
	Stale    *int64 `json:"stale,omitempty"`
	// Inputs counts the files and objects that were read, and SkippedInputs those that OnlyNew or Since left out.
	Inputs        int `json:"inputs"`
	SkippedInputs int `json:"skipped_inputs"`
	// Files, Bytes and Partitions count what this load wrote.
	Files         int      `json:"files"`
	Bytes         int64    `json:"bytes"`
	Partitions    int      `json:"partitions"`
	Columns       []Column `json:"columns"`
	PartitionKeys []Column `json:"partition_keys"`
	DDL           string   `json:"ddl"`
	// Created is set if the load made the table.
	Created bool `json:"created,omitempty"`
	// SchemaChanges lists how the load changed a table that was there, or in a validation how it would.
	SchemaChanges []SchemaChange `json:"schema_changes,omitempty"`
	// Removed counts the data that an overwrite or an undo took out of the table, without files that were only rewritten.
	Removed *Replaces `json:"removed,omitempty"`
	// Rewritten counts the table's files that were written anew, or in a validation would be.
	Rewritten *Replaces `json:"rewritten,omitempty"`
	// Expired counts the Iceberg snapshots that [Compact] dropped.
	Expired int `json:"expired,omitempty"`
	// Undone is the change that [Undo] took back.
	Undone *HistoryEntry `json:"undone,omitempty"`
	// QueryID names the Athena query that ran the DDL.
	QueryID  string   `json:"query_id,omitempty"`
	Warnings []string `json:"warnings"`
	// VerifiedRows is Athena's count of the rows just loaded, with [Config.Verify].
	VerifiedRows *int64 `json:"verified_rows,omitempty"`
	// Preview and Replaces come from a validation.
	Preview  *Preview  `json:"preview,omitempty"`
	Replaces *Replaces `json:"replaces,omitempty"`
}

// Column is a column's name and its type in Hive syntax.
type Column struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Comment string `json:"comment,omitempty"`
}

// SchemaChange is one way in which a table's definition has changed.
type SchemaChange struct {
	// What is "column", "rename", or the flag that gives a setting, such as "format" or "partition-by".
	What string `json:"what"`
	// Path names the column, or the part of one, as in Config.Columns.
	Path string `json:"path,omitempty"`
	// From and To are the types, the paths or the settings. From is "" for a new column, and To for one that is gone.
	From string `json:"from"`
	To   string `json:"to"`
}

// Preview shows the first rows as the table would hold them.
type Preview struct {
	Columns []string `json:"columns"`
	// Rows holds each value as text, nested ones as JSON, and nil for null.
	Rows [][]*string `json:"rows"`
}

// Replaces counts the live data that a load removes.
type Replaces struct {
	Files      int   `json:"files"`
	Bytes      int64 `json:"bytes"`
	Partitions int   `json:"partitions"`
}

// Phase is what a load is doing.
type Phase string

// The phases. A load goes back to PhaseInferring if a late record changes the schema.
// PhaseRewriting reads the table's own files, in [Alter], [Compact] and a load that widens a type.
const (
	PhaseChecking   Phase = "checking"
	PhaseInferring  Phase = "inferring"
	PhaseLoading    Phase = "loading"
	PhaseRewriting  Phase = "rewriting"
	PhaseWriting    Phase = "writing"
	PhaseCommitting Phase = "committing"
	PhaseVerifying  Phase = "verifying"
)

// Progress is how far the current pass over the input has come.
type Progress struct {
	Phase Phase
	// Bytes counts the input as it is stored. TotalBytes is zero if unknown, as for a pipe.
	Bytes, TotalBytes int64
	Rows, Rejected    int64
}
