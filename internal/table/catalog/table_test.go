package catalog_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

var routes = map[target.Register]string{target.RegisterAthena: "StartQueryExecution", target.RegisterGlue: "CreateTable"}

func start(t *testing.T, options fakeaws.Options) (*fakeaws.Server, *catalog.Catalog) {
	t.Helper()
	fake := fakeaws.Start(t, options)
	return fake, catalog.New(must(athena.Connect(t.Context(), fake.Connection("test")))(t))
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || (kind != nil && !errors.Is(err, kind)) {
		t.Errorf("want an error (%v) with %q, got %v", kind, text, err)
	}
}

// failing gives an operation's next calls these faults, in turn.
func failing(fake *fakeaws.Server, operation string, faults ...fakeaws.Fault) {
	queue := make(chan fakeaws.Fault, len(faults))
	for _, f := range faults {
		queue <- f
	}
	close(queue)
	fake.SetHook(func(call fakeaws.Call) fakeaws.Fault {
		if call.Operation != operation {
			return fakeaws.Fault{}
		}
		return <-queue
	})
}

// foreign puts db.t as another tool would make it, with the change applied.
func foreign(fake *fakeaws.Server, change func(*types.TableInput)) {
	input := types.TableInput{
		Name: aws.String("t"), Owner: aws.String("ops"), Description: aws.String("theirs"), Retention: 7,
		TableType:     aws.String("EXTERNAL_TABLE"),
		Parameters:    map[string]string{"team": "sales"},
		PartitionKeys: []types.Column{{Name: aws.String("k"), Type: aws.String("string"), Comment: aws.String("the key")}},
		StorageDescriptor: &types.StorageDescriptor{
			Location: aws.String("s3a://lake/t"), Parameters: map[string]string{"sd": "1"},
			Columns: []types.Column{{Name: aws.String("id"), Type: aws.String("INTEGER"), Comment: aws.String("the id"), Parameters: map[string]string{"pii": "no"}}},
			SerdeInfo: &types.SerDeInfo{
				SerializationLibrary: aws.String("org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"),
				Parameters:           map[string]string{"serde": "1"},
			},
		},
	}
	if change != nil {
		change(&input)
	}
	fake.PutTable("db", input)
}

func TestDDL(t *testing.T) {
	spec := specOf(t, "t", "id:bigint,s:struct<from:array<int>>,k:date", "k")
	spec.Definition.Fields[0].Name, spec.Definition.Fields[0].Comment = "a`b", "it's\n\\ ${env:X}"
	want := strings.ReplaceAll(`CREATE EXTERNAL TABLE "db"."t" (
  "a""b" bigint COMMENT 'it\'s \\ $\{env:X}',
  "s" struct<"from":array<int>>
)
PARTITIONED BY (
  "k" date
)
STORED AS PARQUET
LOCATION 's3://lake/t/'
TBLPROPERTIES (
  'classification'='parquet',
  'parquet.compression'='SNAPPY'
)`, `"`, "`")
	if got := catalog.DDL(spec); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestDatabase(t *testing.T) {
	fake, c := start(t, fakeaws.Options{})
	wantError(t, c.CheckDatabase(t.Context(), "new"), fault.ErrConfig, "--create-database")
	failing(fake, "CreateDatabase", fakeaws.Fault{LoseReply: true})
	check(t, c.CreateDatabase(t.Context(), "new"))
	check(t, c.CheckDatabase(t.Context(), "new"))
	failing(fake, "CreateDatabase", fakeaws.Fault{Fail: fakeaws.Denied})
	check(t, c.CreateDatabase(t.Context(), "new"))
	wantError(t, c.CreateDatabase(t.Context(), "other"), nil, "allow glue:CreateDatabase")
}

func TestDeniedOrThrottledIsNotAbsent(t *testing.T) {
	fake, c := start(t, fakeaws.Options{})
	if table := must(c.Table(t.Context(), "db", "t"))(t); table != nil {
		t.Errorf("got %v", table)
	}
	for failure, text := range map[fakeaws.Failure]string{fakeaws.Denied: "allow glue:Get", fakeaws.Throttled: "still throttled"} {
		fake.SetHook(func(fakeaws.Call) fakeaws.Fault { return fakeaws.Fault{Fail: failure} })
		_, err := c.Table(t.Context(), "db", "t")
		wantError(t, err, nil, text)
		if err := c.CheckDatabase(t.Context(), "db"); err == nil || errors.Is(err, athena.ErrNotFound) {
			t.Errorf("got %v", err)
		}
	}
}

func TestBothRoutesGiveTheSameTableAfterALostReply(t *testing.T) {
	spec := awkwardSpec(t)
	var tables []*catalog.Table
	for register, operation := range routes {
		fake, c := start(t, fakeaws.Options{QueuedPolls: 1})
		failing(fake, operation, fakeaws.Fault{LoseReply: true})
		created := must(c.Create(t.Context(), spec, register))(t)
		if (created.QueryID != "") != (register == target.RegisterAthena) {
			t.Errorf("%s: query id %q", register, created.QueryID)
		}
		must(c.Create(t.Context(), spec, register))(t)
		delete(created.Table.Properties, "transient_lastDdlTime")
		tables = append(tables, created.Table)

		other := spec
		other.Location = "s3://lake/elsewhere/"
		_, err := c.Create(t.Context(), other, register)
		wantError(t, err, fault.ErrConflict, "different table")
	}
	a, b := tables[0], tables[1]
	if !reflect.DeepEqual(a.Definition, b.Definition) || !reflect.DeepEqual(a.Properties, b.Properties) || a.Location != spec.Location || b.Location != spec.Location {
		t.Errorf("the tables differ:\n%+v\n%+v", *a, *b)
	}
	if got := a.Definition.Fields[:len(spec.Definition.Fields)]; !reflect.DeepEqual(got, spec.Definition.Fields) {
		t.Errorf("got %v, want %v", got, spec.Definition.Fields)
	}
}

func TestCreateThroughAthena(t *testing.T) {
	spec := specOf(t, "t", "id:bigint")
	_, c := start(t, fakeaws.Options{IgnoreDDL: true})
	_, err := c.Create(t.Context(), spec, target.RegisterAthena)
	wantError(t, err, nil, "--register glue")

	fake, c := start(t, fakeaws.Options{})
	failWith := func(number int32) fakeaws.Fault {
		return fakeaws.Fault{FailQuery: &fakeaws.QueryError{Message: "Athena's reason", Type: number}}
	}
	failing(fake, "StartQueryExecution", failWith(1003), failWith(1500), failWith(1401), failWith(1401))
	_, err = c.Create(t.Context(), spec, target.RegisterAthena)
	wantError(t, err, nil, "Athena's reason")
	_, err = c.Create(t.Context(), spec, target.RegisterAthena)
	wantError(t, err, nil, "glue:CreateTable")
	if created := must(c.Create(t.Context(), spec, target.RegisterAthena))(t); created.QueryID != fake.Queries()[4].ID {
		t.Errorf("created by %s among %v", created.QueryID, fake.Queries())
	}
}

func TestHugeDDLGoesThroughGlue(t *testing.T) {
	fake, c := start(t, fakeaws.Options{})
	spec := specOf(t, "t", "id:bigint")
	for i := range 1100 {
		spec.Definition.Fields = append(spec.Definition.Fields, schema.Field{Name: fmt.Sprintf("c%0240d", i), Type: schema.Type{Kind: schema.Int}})
	}
	created := must(c.Create(t.Context(), spec, target.RegisterAthena))(t)
	if len(fake.Queries()) != 0 || len(created.Warnings) != 1 || len(created.Table.Definition.Fields) != 1101 {
		t.Errorf("%d queries, warnings %v", len(fake.Queries()), created.Warnings)
	}
}

func TestCheck(t *testing.T) {
	wantError(t, specOf(t, "t", "k:int", "k").Check(), fault.ErrConfig, "--partition-by")
	spec := specOf(t, "t", "id:int")
	spec.Definition.Fields[0].Comment = strings.Repeat("é", 255)
	check(t, spec.Check())
	spec.Definition.Fields[0].Comment += "é"
	wantError(t, spec.Check(), fault.ErrConfig, `comment of column "id"`)
}

func TestUnsafeTablesSayWhy(t *testing.T) {
	property := func(name, value string) func(*types.TableInput) {
		return func(in *types.TableInput) { in.Parameters[name] = value }
	}
	for reason, change := range map[string]func(*types.TableInput){
		"view":          func(in *types.TableInput) { in.TableType, in.StorageDescriptor = aws.String("VIRTUAL_VIEW"), nil },
		"Iceberg":       property("table_type", "ICEBERG"),
		"delta":         property("spark.sql.sources.provider", "DELTA"),
		"transactional": property("transactional", "TRUE"),
		"encrypted":     property("has_encrypted_data", "true"),
		"link":          func(in *types.TableInput) { in.TargetTable = &types.TableIdentifier{Name: aws.String("u")} },
		"bucketed":      func(in *types.TableInput) { in.StorageDescriptor.BucketColumns = []string{"id"} },
		"hudi": func(in *types.TableInput) {
			in.StorageDescriptor.InputFormat = aws.String("org.apache.hudi.hadoop.HoodieParquetInputFormat")
		},
		"symlink": func(in *types.TableInput) {
			in.StorageDescriptor.InputFormat = aws.String("org.apache.hadoop.hive.ql.io.SymlinkTextInputFormat")
		},
		"json": func(in *types.TableInput) {
			in.StorageDescriptor.SerdeInfo.SerializationLibrary = aws.String("org.openx.data.jsonserde.JsonSerDe")
		},
		"not in S3":   func(in *types.TableInput) { in.StorageDescriptor.Location = nil },
		`column "id"`: func(in *types.TableInput) { in.StorageDescriptor.Columns[0].Type = aws.String("uniontype<int>") },
		"two columns": func(in *types.TableInput) { in.PartitionKeys[0].Name = aws.String("ID") },
	} {
		fake, c := start(t, fakeaws.Options{})
		foreign(fake, change)
		table := must(c.Table(t.Context(), "db", "t"))(t)
		_, err := c.Update(t.Context(), table, specOf(t, "t", "id:int"))
		wantError(t, err, fault.ErrConfig, reason)
	}
}

func TestUpdateKeepsWhatOthersSet(t *testing.T) {
	fake, c := start(t, fakeaws.Options{})
	foreign(fake, nil)
	table := must(c.Table(t.Context(), "db", "t"))(t)
	must(c.Update(t.Context(), table, specOf(t, "t", "id:int,k:string", "k")))(t)
	if calls := fake.Calls("UpdateTable"); len(calls) != 0 {
		t.Errorf("an unchanged table got %v", calls)
	}

	meanwhile := func(in *types.TableInput) {
		in.Parameters["added"], in.StorageDescriptor.Columns[0].Comment = "later", aws.String("newer")
	}
	foreign(fake, meanwhile)
	want, _ := fake.Table("db", "t")
	spec := specOf(t, "t", "id:int,k:string,extra:string", "k")
	spec.Definition.Fields[0].Comment, spec.Properties = "the id", map[string]string{"ours": "1"}
	failing(fake, "UpdateTable", fakeaws.Fault{}, fakeaws.Fault{LoseReply: true})
	updated := must(c.Update(t.Context(), table, spec))(t)

	got, _ := fake.Table("db", "t")
	want.StorageDescriptor.Columns = append(want.StorageDescriptor.Columns, types.Column{Name: aws.String("extra"), Type: aws.String("string")})
	want.Parameters["ours"], want.VersionId, want.UpdateTime = "1", aws.String("2"), got.UpdateTime
	if !reflect.DeepEqual(got, want) || updated.Version != "2" {
		t.Errorf("version %s of %v", updated.Version, fake.Calls("UpdateTable")[1].Body)
	}
}

func TestUpdateDoesNotUndoARace(t *testing.T) {
	for name, race := range map[string]func(*fakeaws.Server){
		"column": func(fake *fakeaws.Server) {
			foreign(fake, func(in *types.TableInput) {
				in.StorageDescriptor.Columns = append(in.StorageDescriptor.Columns, types.Column{Name: aws.String("theirs"), Type: aws.String("int")})
			})
		},
		"property": func(fake *fakeaws.Server) { foreign(fake, func(in *types.TableInput) { in.Parameters["ours"] = "2" }) },
		"drop":     func(fake *fakeaws.Server) { fake.DeleteTable("db", "t") },
	} {
		t.Run(name, func(t *testing.T) {
			fake, c := start(t, fakeaws.Options{})
			foreign(fake, nil)
			table := must(c.Table(t.Context(), "db", "t"))(t)
			race(fake)
			spec := specOf(t, "t", "id:int,extra:int,k:string", "k")
			spec.Properties = map[string]string{"ours": "1"}
			_, err := c.Update(t.Context(), table, spec)
			wantError(t, err, fault.ErrConflict, "db.t")
		})
	}
}

func TestUpdateChangesFormatAndLocation(t *testing.T) {
	_, c := start(t, fakeaws.Options{})
	spec := specOf(t, "t", "id:int")
	spec.Properties = map[string]string{"old": "1"}
	table := must(c.Create(t.Context(), spec, target.RegisterGlue))(t).Table
	spec = specOf(t, "t", "name:string,k:int", "k")
	spec.Location, spec.Properties = "s3://lake/new/", map[string]string{"old": ""}
	spec.Definition.Format, spec.Definition.Compression, spec.Definition.Comment = writers.ORC, writers.Zlib, "new"
	table = must(c.Update(t.Context(), table, spec))(t)
	if !reflect.DeepEqual(table.Definition, spec.Definition) || table.Location != spec.Location ||
		fmt.Sprint(table.Properties) != "map[EXTERNAL:TRUE classification:orc comment:new orc.compress:ZLIB]" {
		t.Errorf("got %+v", *table)
	}
}
