package run

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

const mebibyte = 1 << 20

// Settings say what a load does. Each means what the field of its name in loader.Config does.
// A job's plan stores them, so their names are part of that stored format.
type Settings struct {
	Database, Table                   string
	Location, BaseLocation, Warehouse string
	Comment                           string

	IfExists    target.Mode
	Key         []string
	PartitionBy []string
	Format      writers.Format
	Compression writers.Compression

	Schema      []schema.Field
	Columns     []string
	ExtraFields string
	InferRows   int64
	NullColumns string
	TimeFormats []string
	Records     string
	Encoding    string

	OnError   string
	Rejects   string
	MaxErrors int64

	Execution string
	DryRun    bool

	Register                                                            target.Register
	CreateDatabase, Projection, AllowEmpty, Force, SingleWriter, Verify bool

	MultipartSize, MaxFileSize int64
	MaxPartitions              int
	Label, LoadID              string

	SortBy     []string  `json:",omitempty"`
	OnlyNew    bool      `json:",omitempty"`
	OnChanged  string    `json:",omitempty"`
	Since      time.Time `json:",omitzero"`
	Provenance bool      `json:",omitempty"`

	MaxRewrite int64 `json:",omitempty"`

	SequenceBy    []string `json:",omitempty"`
	DeleteWhen    string   `json:",omitempty"`
	DeleteMissing bool     `json:",omitempty"`

	Source           string   `json:",omitempty"`
	Drop             []string `json:",omitempty"`
	JQ               string   `json:",omitempty"`
	Exclude          []string `json:",omitempty"`
	IgnoreFolderKeys bool     `json:",omitempty"`
	RoundDecimals    bool     `json:",omitempty"`
}

// The choices of the settings that have no type of their own.
const (
	dropExtra   = "drop"
	addExtra    = "add"
	rejectExtra = "reject"

	nullsAsString = "string"
	omitNulls     = "omit"

	stopOnError    = "stop"
	discardOnError = "discard"
	routeOnError   = "route"

	stopOnChanged = "stop"
	skipChanged   = "skip"
	loadChanged   = "load"

	execute            = "execute"
	validateOnly       = "validate"
	validateAndExecute = "validate-and-execute"
	disabled           = "disabled"
)

// Process holds what each process chooses for itself, and what is never stored.
type Process struct {
	// TableFormat is nil for the table's own, or Hive if there is no table.
	TableFormat target.Format
	Connection  athena.Connection
	Workers     int
	MemoryLimit int64
	TempDir     string
	// Budget, unless it is zero, takes the place of the one that follows from MemoryLimit.
	Budget pipeline.Budget

	OnProgress  func(Progress)
	OnReject    func(*RecordError) error
	OnValidated func(Report)
	Logger      *slog.Logger
}

// withDefaults checks the settings that concern reading, and fills in their defaults.
// Format, Compression and ExtraFields stay empty unless set, since the table has a say in them.
func (s Settings) withDefaults() (Settings, error) {
	s.MultipartSize = cmp.Or(s.MultipartSize, 10*mebibyte)
	s.MaxPartitions = cmp.Or(s.MaxPartitions, 100_000)
	err := cmp.Or(
		choose("--if-exists", &s.IfExists, target.Error, target.Ignore, target.Overwrite, target.Append, target.OverwritePartitions, target.Upsert, target.SCD2),
		choose("--format", &s.Format, "", writers.Parquet, writers.ORC),
		choose("--extra-fields", &s.ExtraFields, "", dropExtra, addExtra, rejectExtra),
		choose("--null-columns", &s.NullColumns, nullsAsString, omitNulls),
		choose("--on-error", &s.OnError, stopOnError, discardOnError, routeOnError),
		choose("--on-changed", &s.OnChanged, "", stopOnChanged, skipChanged, loadChanged),
		choose("--execution", &s.Execution, execute, validateOnly, validateAndExecute, disabled),
		choose("--register", &s.Register, target.RegisterAthena, target.RegisterGlue, target.RegisterNone),
		choose("--compression", &s.Compression, "", writers.None, writers.Snappy, writers.Gzip, writers.Zlib, writers.LZO, writers.Zstd),
	)
	return s, err
}

func (p Process) withDefaults() Process {
	p.Workers = cmp.Or(p.Workers, runtime.GOMAXPROCS(0))
	p.MemoryLimit = cmp.Or(p.MemoryLimit, max(256, 128*int64(p.Workers))*mebibyte)
	p.Logger = cmp.Or(p.Logger, slog.New(slog.DiscardHandler))
	return p
}

// choose sets value to the choice that it names. The first is the default.
func choose[T ~string](flag string, value *T, choices ...T) error {
	given := T(strings.ToLower(string(cmp.Or(*value, choices[0]))))
	if !slices.Contains(choices, given) {
		return fault.Config("%s %q is not one of: %s", flag, *value, join(choices))
	}
	*value = given
	return nil
}

func join[T ~string](choices []T) string {
	var names []string
	for _, choice := range choices {
		if choice != "" {
			names = append(names, string(choice))
		}
	}
	return strings.Join(names, ", ")
}

// checkTogether finds the settings that are out of range, or that contradict each other.
func checkTogether(s Settings, p Process) error {
	var problem string
	switch {
	case p.Workers < 0 || s.InferRows < 0 || s.MaxErrors < 0 || s.MaxPartitions < 0:
		problem = "--workers, --infer-rows, --max-errors and --max-partitions cannot be negative"
	case p.MemoryLimit < 16*mebibyte:
		problem = "--memory-limit must be at least 16MiB; the default is 128MiB a core, and at least 256MiB"
	case s.MultipartSize < 5*mebibyte || s.MultipartSize > 5000*mebibyte:
		problem = "--multipart-size must be from 5MiB to 5000MiB"
	case s.MaxFileSize != 0 && s.MaxFileSize < 16<<10:
		problem = "--max-file-size must be at least 16KiB; Athena does best with 128MiB or more"
	case s.OnError == routeOnError && s.Rejects == "" && p.OnReject == nil:
		problem = "--on-error route needs --rejects FILE or s3://bucket/key"
	case s.OnError != routeOnError && s.Rejects != "":
		problem = "--rejects needs --on-error route"
	case s.OnError == stopOnError && s.MaxErrors > 0:
		problem = "--max-errors needs --on-error discard or route"
	case !s.IfExists.Merges() && len(s.Key) > 0:
		problem = "--key needs --if-exists upsert or scd2"
	case !s.IfExists.Merges() && (len(s.SequenceBy) > 0 || s.DeleteWhen != ""):
		problem = "--sequence-by and --delete-when need --if-exists upsert or scd2"
	case s.DeleteMissing && s.IfExists != target.SCD2:
		problem = "--delete-missing needs --if-exists scd2"
	case s.DeleteMissing && (s.OnlyNew || !s.Since.IsZero()):
		problem = "--delete-missing needs a full snapshot, and --only-new and --since may leave some of its files out"
	case s.OnlyNew && !s.adds():
		problem = "--only-new needs --if-exists append, upsert or scd2, which keep the rows of the files that were loaded before"
	case s.OnChanged != "" && !s.OnlyNew:
		problem = "--on-changed needs --only-new"
	default:
		return checkTempDir(p.TempDir)
	}
	return fault.Mark(fault.ErrConfig, errors.New(problem))
}

func checkTempDir(folder string) error {
	if folder == "" {
		return nil
	}
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return fault.Config("--temp-dir %q is not a folder; create it, or name another", folder)
	}
	return nil
}

// checkTraits finds the settings that the table's format cannot follow.
func (s Settings) checkTraits(traits target.Traits) error {
	switch {
	case s.IfExists.Merges() && !traits.RemovesRows:
		return fault.Config("--if-exists %s needs an Iceberg table, since Athena cannot change the rows of a Hive table; "+
			"load into a new table with --table-format iceberg", s.IfExists)
	case s.Projection && !traits.Projects:
		return fault.Config("--projection is for Hive tables; an Iceberg table finds its partitions itself")
	}
	return nil
}

// readOnly reports whether the load only validates.
func (s Settings) readOnly() bool { return s.DryRun || s.Execution == validateOnly }

// maxFileSize keeps a file within the user's limit and within S3's number of parts.
func (s Settings) maxFileSize() int64 {
	const mostParts = 10_000 - 100
	return min(cmp.Or(s.MaxFileSize, s.MultipartSize*mostParts), s.MultipartSize*mostParts)
}

var (
	tableName    = regexp.MustCompile(`^[a-z0-9_]{1,255}$`)
	databaseName = regexp.MustCompile(`^[a-z0-9_-]{1,255}$`)
)

// withTable checks the settings that name the table, and makes its location absolute.
func (s Settings) withTable() (Settings, error) {
	s.Database, s.Table = strings.ToLower(s.Database), strings.ToLower(s.Table)
	switch {
	case s.Database == "" || s.Table == "":
		return s, fault.Config("name the table with --table DATABASE.TABLE, or with --database and --table")
	case !databaseName.MatchString(s.Database):
		return s, fault.Config("--database %q: a name takes up to 255 of a-z, 0-9, _ and -", s.Database)
	case !tableName.MatchString(s.Table):
		return s, fault.Config("--table %q: Athena's table names take up to 255 of a-z, 0-9 and _", s.Table)
	case s.Location != "":
	case s.BaseLocation != "":
		s.Location = strings.TrimSuffix(s.BaseLocation, "/") + "/" + s.Table
	case s.Warehouse != "":
		s.Location = strings.TrimSuffix(s.Warehouse, "/") + "/" + s.Database + "/" + s.Table
	default:
		return s, fault.Config("--location is required: s3://bucket/path/ or a local folder (or give --warehouse)")
	}
	folder, err := tableFolder(s.Location)
	if err != nil {
		return s, fault.Config("--location: %w", err)
	}
	s.Location = folder.String()
	if !folder.OnS3() {
		s.Register = target.RegisterNone
	}
	if s.Verify && s.Register == target.RegisterNone {
		return s, fault.Config("--verify has Athena count the rows, so it needs a registered table on S3")
	}
	if s.Rejects != "" {
		s.Rejects, err = rejectsPath(s.Rejects, folder)
	}
	return s, err
}
