package loader

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/hive"
	"github.com/athenaload/athenaload/writers"
)

const (
	mebibyte = 1 << 20
	// maxParts is S3's limit on the parts of an upload.
	maxParts = 10_000
)

// withDefaults checks the settings that concern reading, and fills in their defaults.
// Format, Compression and ExtraFields stay empty unless set, since the table has a say in them.
func (c Config) withDefaults() (Config, error) {
	errs := []error{
		choose("--if-exists", &c.IfExists, Error, Ignore, Overwrite, Append, OverwritePartitions, Upsert),
		choose("--format", &c.Format, "", writers.Parquet, writers.ORC),
		choose("--extra-fields", &c.ExtraFields, "", DropExtra, AddExtra, RejectExtra),
		choose("--null-columns", &c.NullColumns, NullsAsString, OmitNulls),
		choose("--on-error", &c.OnError, Stop, Discard, Route),
		choose("--execution", &c.Execution, Execute, Validate, ValidateAndExecute, Disabled),
		choose("--register", &c.Register, RegisterAthena, RegisterGlue, RegisterNone),
		choose("--compression", &c.Compression, "", writers.None, writers.Snappy, writers.Gzip, writers.Zlib, writers.LZO, writers.Zstd),
	}
	c.Workers = cmp.Or(c.Workers, runtime.GOMAXPROCS(0))
	c.MemoryLimit = cmp.Or(c.MemoryLimit, max(256, 128*int64(c.Workers))*mebibyte)
	c.MultipartSize = cmp.Or(c.MultipartSize, 10*mebibyte)
	c.MaxPartitions = cmp.Or(c.MaxPartitions, 100_000)
	if c.TableFormat == nil {
		c.TableFormat = hive.Format()
	}
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	if c.Label != "" {
		c.Logger = c.Logger.With("label", c.Label)
	}
	if err := cmp.Or(errs...); err != nil {
		return c, err
	}
	return c, c.checkTogether()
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

func (c Config) checkTogether() error {
	var problem string
	switch {
	case c.Workers < 0 || c.InferRows < 0 || c.MaxErrors < 0 || c.MaxPartitions < 0:
		problem = "--workers, --infer-rows, --max-errors and --max-partitions cannot be negative"
	case c.MemoryLimit < 16*mebibyte:
		problem = "--memory-limit must be at least 16MiB; the default is 128MiB a core, and at least 256MiB"
	case c.MultipartSize < 5*mebibyte || c.MultipartSize > 5000*mebibyte:
		problem = "--multipart-size must be from 5MiB to 5000MiB"
	case c.MaxFileSize != 0 && c.MaxFileSize < 16<<10:
		problem = "--max-file-size must be at least 16KiB; Athena does best with 128MiB or more"
	case c.OnError == Route && c.Rejects == "" && c.OnReject == nil:
		problem = "--on-error route needs --rejects FILE or s3://bucket/key"
	case c.OnError != Route && c.Rejects != "":
		problem = "--rejects needs --on-error route"
	case c.OnError == Stop && c.MaxErrors > 0:
		problem = "--max-errors needs --on-error discard or route"
	case c.IfExists == Upsert && !c.iceberg():
		problem = "--if-exists upsert needs --table-format iceberg: Athena cannot change rows in a Hive table"
	case c.IfExists == Upsert && len(c.Key) == 0:
		problem = "--if-exists upsert needs --key, the columns that identify a row"
	case c.IfExists != Upsert && len(c.Key) > 0:
		problem = "--key needs --if-exists upsert"
	case c.Projection && c.iceberg():
		problem = "--projection is for Hive tables; an Iceberg table finds its partitions itself"
	default:
		return c.checkTempDir()
	}
	return fault.Mark(ErrConfig, errors.New(problem))
}

func (c Config) checkTempDir() error {
	if c.TempDir == "" {
		return nil
	}
	if info, err := os.Stat(c.TempDir); err != nil || !info.IsDir() {
		return fault.Config("--temp-dir %q is not a folder; create it, or name another", c.TempDir)
	}
	return nil
}

func (c Config) iceberg() bool { return c.TableFormat.Name() == "iceberg" }

var (
	tableName    = regexp.MustCompile(`^[a-z0-9_]{1,255}$`)
	databaseName = regexp.MustCompile(`^[a-z0-9_-]{1,255}$`)
)

// withTarget checks the settings that name the table, and makes its location absolute.
func (c Config) withTarget() (Config, error) {
	c.Database, c.Table = strings.ToLower(c.Database), strings.ToLower(c.Table)
	switch {
	case c.Database == "" || c.Table == "":
		return c, fault.Config("--database and --table are required")
	case !databaseName.MatchString(c.Database):
		return c, fault.Config("--database %q: a name takes up to 255 of a-z, 0-9, _ and -", c.Database)
	case !tableName.MatchString(c.Table):
		return c, fault.Config("--table %q: Athena's table names take up to 255 of a-z, 0-9 and _", c.Table)
	case c.Location != "":
	case c.BaseLocation != "":
		c.Location = strings.TrimSuffix(c.BaseLocation, "/") + "/" + c.Table
	case c.Warehouse != "":
		c.Location = strings.TrimSuffix(c.Warehouse, "/") + "/" + c.Database + "/" + c.Table
	default:
		return c, fault.Config("--location is required: s3://bucket/path/ or a local folder (or give --warehouse)")
	}
	var err error
	if c.Location, err = folder(c.Location); err != nil {
		return c, fault.Config("--location: %w", err)
	}
	if !onS3(c.Location) {
		c.Register = RegisterNone
	}
	if c.Verify && c.Register == RegisterNone {
		return c, fault.Config("--verify has Athena count the rows, so it needs a registered table on S3")
	}
	if c.Rejects != "" {
		c.Rejects, err = c.rejectsPath()
	}
	return c, err
}

func (c Config) rejectsPath() (string, error) {
	path, err := absolute(c.Rejects)
	if err != nil {
		return "", fault.Config("--rejects: %w", err)
	}
	if info, err := os.Stat(path); strings.HasSuffix(c.Rejects, "/") || (onS3(path) && strings.Count(path, "/") < 3) || (err == nil && !info.Mode().IsRegular()) {
		return "", fault.Config("--rejects %q must name a file or an object, such as rejects.ndjson", c.Rejects)
	}
	if strings.HasPrefix(path, c.Location) {
		return "", fault.Config("--rejects %q lies in the table's location, where queries would take it for data; put it elsewhere", c.Rejects)
	}
	return path, nil
}

func onS3(path string) bool { return strings.HasPrefix(path, "s3://") }

var (
	scheme      = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+]+://|(?i:s3):)`)
	credentials = regexp.MustCompile(`^(\w+://)[^/:@]*:[^@]*@`)
	s3Path      = regexp.MustCompile(`^s3://[a-zA-Z0-9._-]+(/[^/\x00-\x1f]+)*/?$`)
)

// withoutCredentials hides the user and password of a URL, which would otherwise reach errors and results.
func withoutCredentials(path string) string {
	return credentials.ReplaceAllString(path, "${1}***@")
}

// absolute checks an s3:// URL, or resolves a local path.
func absolute(path string) (string, error) {
	switch {
	case strings.HasPrefix(path, "~/"):
		// A config file has no shell to do this.
		home, err := os.UserHomeDir()
		return filepath.Join(home, path[1:]), err
	case !scheme.MatchString(path):
		return filepath.Abs(path)
	case !s3Path.MatchString(path) || strings.Contains(path+"/", "/./") || strings.Contains(path+"/", "/../"):
		return "", fault.Config("%q is neither a local path nor s3://bucket/path, without an empty part, . or ..", withoutCredentials(path))
	}
	return path, nil
}

// folder is absolute with a final separator.
func folder(path string) (string, error) {
	path, err := absolute(path)
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return "", fault.Config("%q is a file; name a folder for the table", path)
	}
	return strings.TrimSuffix(path, separatorOf(path)) + separatorOf(path), err
}

func separatorOf(path string) string {
	if onS3(path) {
		return "/"
	}
	return string(filepath.Separator)
}
