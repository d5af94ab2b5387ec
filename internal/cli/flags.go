package cli

import (
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/hive"
	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/loader/iceberg"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// settings is what flags, variables and the config file set. Each group of flags
// is made by a method, so that any command can take any of them.
type settings struct {
	config      loader.Config
	inputs      []string // from the config file
	schemaFile  string
	tableFormat string
	folderKeys  bool
	follow      time.Duration
	// typedOnlyTable is set if the command line has --table and no --database.
	typedOnlyTable bool

	configFile string
	logFormat  string
	json       bool
	quiet      bool
	cpuProfile string
}

type flagGroup struct {
	title string
	flags *pflag.FlagSet
}

func newGroup(title string) (flagGroup, *pflag.FlagSet) {
	flags := pflag.NewFlagSet(title, pflag.ContinueOnError)
	flags.SortFlags = false
	return flagGroup{title, flags}, flags
}

// loadGroups returns all the flags of a load.
func (s *settings) loadGroups() []flagGroup {
	return []flagGroup{s.table(), s.writing(), s.changeEvents(), s.reading(), s.shaping(), s.newInputs(), s.badRecords(), s.running(), s.catalog(), s.resources(), s.connection()}
}

func (s *settings) table() flagGroup {
	group, f := newGroup("Table")
	c := &s.config
	f.StringVar(&c.Table, "table", "", "the table's `NAME`, as DATABASE.TABLE or beside --database")
	f.StringVar(&c.Database, "database", "", "the database's `NAME`")
	f.StringVar(&c.Location, "location", "", "the table's `FOLDER`: s3://bucket/path/, or a local one (default: where the catalog has the table)")
	f.StringVar(&c.BaseLocation, "base-location", "", "without --location, use `FOLDER`/<table>/")
	f.StringVar(&c.Warehouse, "warehouse", "", "without either, use `FOLDER`/<database>/<table>/")
	return group
}

// existingTable has every flag that a load needs to find and open its table.
func (s *settings) existingTable() flagGroup {
	group := s.table()
	s.addTableAccess(group.flags)
	return group
}

func (s *settings) addTableAccess(f *pflag.FlagSet) {
	s.addTableFormat(f)
	s.addRegister(f)
	s.addSingleWriter(f)
}

func (s *settings) database() flagGroup {
	group, f := newGroup("Database")
	f.StringVar(&s.config.Database, "database", "", "the database's `NAME`")
	return group
}

func (s *settings) writing() flagGroup {
	group, f := newGroup("Writing")
	c := &s.config
	f.Var(choice(&c.IfExists, loader.Error, loader.Ignore, loader.Overwrite, loader.Append, loader.OverwritePartitions, loader.Upsert, loader.SCD2),
		"if-exists", "if the table exists: error (default), ignore, overwrite, append, overwrite-partitions, or in Iceberg upsert or scd2")
	f.Var(list{&c.PartitionBy, true}, "partition-by", "partition by these `KEYS`, between commas: columns, nested paths, or name=year|month|day|hour(path)")
	f.Var(list{&c.SortBy, true}, "sort-by", "sort each file by these `COLUMNS`, each perhaps with desc, nulls first or nulls last; the table remembers it")
	f.Var(choice(&c.Format, writers.Parquet, writers.ORC), "format", "parquet (default) or orc")
	f.Var(choice(&c.Compression, writers.None, writers.Snappy, writers.Gzip, writers.Zlib, writers.LZO, writers.Zstd),
		"compression", "none (default), snappy, gzip (Parquet), zlib (ORC), lzo or zstd (Iceberg's default)")
	s.addTableFormat(f)
	f.Var(size(&c.MaxFileSize, 0), "max-file-size", "start a new file before one passes this size")
	f.Var(zeroIsNone(size(&c.MaxRewrite, 0)), "max-rewrite", "the most of the table's files that a load rewrites to widen a column (default 1GiB)")
	f.Var(count(&c.MaxPartitions, 1), "max-partitions", "refuse to write more partitions (default 100000)")
	f.BoolVar(&c.AllowEmpty, "allow-empty", false, "let an overwrite with no rows empty the table")
	f.BoolVar(&c.Force, "force", false, "let an overwrite move a table, end a mirror, or replace files that belong to no table, and a new table lie inside another")
	s.addSingleWriter(f)
	return group
}

func (s *settings) changeEvents() flagGroup {
	group, f := newGroup("Upserts and history, in Iceberg tables")
	c := &s.config
	f.Var(list{&c.Key, true}, "key", "the `COLUMNS` or struct fields that identify a row; the table remembers them")
	f.Var(list{&c.SequenceBy, true}, "sequence-by", "the `PATHS` whose highest values win among a key's records; the table remembers them")
	f.StringVar(&c.DeleteWhen, "delete-when", "", "a record with this `PATH=VALUE` deletes its key; the table remembers it")
	f.BoolVar(&c.DeleteMissing, "delete-missing", false, "with scd2, close the keys that the input lacks")
	return group
}

func (s *settings) addSingleWriter(f *pflag.FlagSet) {
	f.BoolVar(&s.config.SingleWriter, "single-writer", false, "accept a store without conditional writes; loads must never overlap")
}

func (s *settings) addRegister(f *pflag.FlagSet) {
	f.Var(choice(&s.config.Register, loader.RegisterAthena, loader.RegisterGlue, loader.RegisterNone),
		"register", "create the table through athena (default), through glue alone, or none")
}

func (s *settings) addTableFormat(f *pflag.FlagSet) {
	f.Var(choice(&s.tableFormat, "hive", "iceberg"), "table-format", "hive or iceberg (default: the table's own, or hive for a new one)")
}

func (s *settings) reading() flagGroup {
	group, f := newGroup("Input and schema")
	c := &s.config
	f.StringVar(&c.Records, "records", "", "the records are the elements of the array at `PATH` in each document")
	f.StringVar(&c.Encoding, "encoding", "", "the input's `CHARSET`, if it is not UTF-8 and has no byte order mark")
	f.Var(list{target: &c.Exclude}, "exclude", "leave out the files that match this `GLOB`; can be repeated")
	f.BoolVar(&s.folderKeys, "folder-keys", true, "let folders named key=value give their values to the records that lack the key")
	f.StringVar(&s.schemaFile, "schema", "", "a `FILE` that declares the columns, in Hive syntax or JSON")
	f.Var(list{target: &c.Columns}, "column", "declare one `'PATH TYPE'` and infer the rest; can be repeated")
	f.Var(choice(&c.ExtraFields, loader.DropExtra, loader.AddExtra, loader.RejectExtra),
		"extra-fields", "for fields that the schema lacks: drop (default with --schema), add or reject; the table remembers it")
	f.Var(count(&c.InferRows, 0), "infer-rows", "let only the first N records decide the schema (default 0: all)")
	f.Var(choice(&c.NullColumns, loader.NullsAsString, loader.OmitNulls), "null-columns", "for fields that are always null or empty: string (default) or omit")
	f.Var(list{target: &c.TimeFormats}, "time-format", "a `FORM` of times: a layout such as 'dd/MM/yyyy HH:mm', or for declared columns epoch-days, epoch-seconds, epoch-millis or epoch-micros; can be repeated")
	f.BoolVar(&c.RoundDecimals, "round-decimals", false, "round a number to the scale of its declared decimal")
	return group
}

func (s *settings) shaping() flagGroup {
	group, f := newGroup("Shaping, which the table remembers")
	c := &s.config
	f.Var(choice(&c.Source, loader.CloudTrail, loader.CloudWatchLogs, loader.DynamoDB, loader.MongoDB, loader.Debezium),
		"source", "turn an export into its rows: cloudtrail, cloudwatch-logs, dynamodb, mongodb or debezium")
	f.Var(list{&c.Drop, true}, "drop", "leave out the field at `PATH`; can be repeated")
	f.StringVar(&c.JQ, "jq", "", "run this jq `PROGRAM` on each record; its hmac function is keyed by $ATHENALOAD_HMAC_KEY")
	return group
}

func (s *settings) newInputs() flagGroup {
	group, f := newGroup("Loading what is new")
	c := &s.config
	f.BoolVar(&c.OnlyNew, "only-new", false, "load only the files and objects that the table does not have yet")
	f.Var(choice(&c.OnChanged, loader.StopOnChanged, loader.SkipChanged, loader.LoadChanged),
		"on-changed", "for a loaded file that now has other bytes: stop (default), skip or load")
	f.Var(duration(&s.follow), "follow", "keep running, and commit what has come this often, such as 5m; SIGTERM ends it")
	f.Var(moment(&c.Since), "since", "leave out files older than this: a date, a time such as 2024-11-03T19:00:00Z, or an age such as 36h or 7d")
	f.BoolVar(&c.Provenance, "provenance", false, "add the columns _source_file, _source_line and _loaded_at; the table remembers it")
	return group
}

func (s *settings) badRecords() flagGroup {
	group, f := newGroup("Bad records")
	c := &s.config
	f.Var(orLabels(choice(&c.OnError, loader.Stop, loader.Discard, loader.Route), snapErrorChoices), "on-error", "for a bad record: stop (default), discard, or route to --rejects")
	f.StringVar(&c.Rejects, "rejects", "", "the `FILE` or s3:// object for routed records")
	f.Var(zeroIsNone(count(&c.MaxErrors, 0)), "max-errors", "stop if there are more bad records (default: no limit; 0: allow none)")
	return group
}

func (s *settings) running() flagGroup {
	group, f := newGroup("Running")
	c := &s.config
	f.Var(orLabels(choice(&c.Execution, loader.Execute, loader.Validate, loader.ValidateAndExecute, loader.Disabled), snapExecutions),
		"execution", "execute (default), validate (the first 50 records; writes nothing), validate-and-execute or disabled")
	f.BoolVar(&c.DryRun, "dry-run", false, "validate the whole input and write nothing")
	f.StringVar(&c.Label, "label", "", "a `NAME` shown in the result and the logs")
	f.StringVar(&c.LoadID, "load-id", "", "a `KEY` that makes a repeat of this load do nothing")
	return group
}

func (s *settings) catalog() flagGroup {
	group, f := newGroup("Catalog")
	c := &s.config
	s.addRegister(f)
	f.BoolVar(&c.CreateDatabase, "create-database", false, "create the database if it is missing")
	f.StringVar(&c.Comment, "comment", "", "`TEXT` that describes the table")
	f.BoolVar(&c.Projection, "projection", false, "set Athena's partition projection from the data")
	f.BoolVar(&c.Verify, "verify", false, "have Athena count the rows just loaded")
	return group
}

func (s *settings) resources() flagGroup {
	group, f := newGroup("Resources")
	c := &s.config
	f.Var(size(&c.MemoryLimit, 1), "memory-limit", "the memory to stay within (default 128MiB a worker, at least 256MiB); in any size a bare number is MiB")
	f.Var(count(&c.Workers, 0), "workers", "the cores to use (default: all)")
	f.StringVar(&c.TempDir, "temp-dir", "", "the `FOLDER` for temporary files")
	f.Var(partSize(&c.MultipartSize), "multipart-size", "the size of an upload's parts, from 5MiB to 5000MiB (default 10MiB)")
	return group
}

func (s *settings) connection() flagGroup {
	group, f := newGroup("Connection")
	c := &s.config.Connection
	f.StringVar(&c.Region, "region", "", "the AWS `REGION`")
	f.StringVar(&c.Profile, "profile", "", "the `NAME` of a profile in the shared AWS files")
	f.StringVar(&c.RoleARN, "role-arn", "", "the `ARN` of a role to assume")
	f.StringVar(&c.RoleSessionName, "role-session-name", "", "the `NAME` of that role's session")
	f.StringVar(&c.Workgroup, "workgroup", "", "the Athena workgroup's `NAME` (default primary)")
	f.StringVar(&c.QueryResults, "query-results", "", "the s3:// `FOLDER` for Athena's results, if the workgroup has none")
	f.StringVar(&c.Catalog, "catalog", "", "the data catalog's `NAME` (default AwsDataCatalog)")
	f.StringVar(&c.EndpointURL, "endpoint-url", "", "send every AWS request to this `URL`")
	f.Var(choice(&c.SSE, "AES256", "aws:kms", "aws:kms:dsse"), "sse", "encrypt objects and results: AES256, aws:kms or aws:kms:dsse")
	f.StringVar(&c.KMSKey, "kms-key", "", "the KMS `KEY` for --sse; implies aws:kms")
	f.StringVar(&c.ExpectedBucketOwner, "expected-bucket-owner", "", "the `ACCOUNT` that must own the buckets")
	f.BoolVar(&c.RequesterPays, "requester-pays", false, "accept the charges for reading inputs from a requester-pays bucket")
	f.Var(zeroIsNone(count(&c.MaxRetries, 0)), "max-retries", "repeats of a request after a transient fault (default 3; 0: never)")
	f.Var(count(&c.Throttling.Attempts, 1), "throttle-attempts", "attempts at a request that S3, Athena or Glue throttles (default 8)")
	f.Var(duration(&c.Throttling.FirstWait), "throttle-wait", "the first wait between them, which then doubles (default 1s)")
	f.Var(duration(&c.Throttling.MaxWait), "throttle-max-wait", "the longest wait (default 100s)")
	f.Var(zeroIsNone(duration(&c.Throttling.Jitter)), "throttle-jitter", "the most added to a wait at random (default 1s)")
	return group
}

func (s *settings) general(hasResult bool) flagGroup {
	group, f := newGroup("General")
	f.StringVar(&s.configFile, "config", "", "a YAML `FILE` with these flags as its keys")
	if hasResult {
		f.BoolVar(&s.json, "json", false, "print the result as JSON on a terminal too; a pipe or a file always gets it")
	}
	f.Var(choice(&s.logFormat, "text", "json"), "log-format", "the form of stderr: text (default) or json")
	f.BoolVarP(&s.quiet, "quiet", "q", false, "print only errors on stderr")
	f.StringVar(&s.cpuProfile, "cpu-profile", "", "write a CPU profile to `FILE`")
	f.BoolP("help", "h", false, "show this help")
	return group
}

// loaderConfig completes the settings that are more than a field of loader.Config.
func (s *settings) loaderConfig() (loader.Config, error) {
	if err := s.splitTableName(); err != nil {
		return s.config, err
	}
	config := s.config
	config.IgnoreFolderKeys = !s.folderKeys
	switch s.tableFormat {
	case "hive":
		config.TableFormat = hive.Format()
	case "iceberg":
		config.TableFormat = iceberg.Format()
	}
	if config.MaxErrors < 0 {
		// To allow no bad record is to stop at the first.
		config.MaxErrors, config.OnError, config.Rejects = 0, loader.Stop, ""
	}
	if s.schemaFile != "" {
		data, err := os.ReadFile(s.schemaFile)
		if err != nil {
			return config, fault.Config("--schema: %w", err)
		}
		if config.Schema, err = schema.Parse(data); err != nil {
			return config, fault.Config("--schema %s: %w", s.schemaFile, err)
		}
	}
	return config, nil
}
