package fakeaws

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/athena"
	"github.com/aws/aws-sdk-go-v2/service/athena/types"
)

func statement(sql string) *athena.StartQueryExecutionInput {
	return &athena.StartQueryExecutionInput{QueryString: &sql, ResultConfiguration: &types.ResultConfiguration{OutputLocation: new(QueryResults)}}
}

func poll(t *testing.T, client *athena.Client, id *string) *types.QueryExecution {
	return must(client.GetQueryExecution(t.Context(), &athena.GetQueryExecutionInput{QueryExecutionId: id})).QueryExecution
}

// run returns the statement's state, or the code that refused it.
func run(t *testing.T, fake *Server, sql string) string {
	client := athena.NewFromConfig(fake.Config("a"))
	out, err := client.StartQueryExecution(t.Context(), statement(sql))
	if err != nil {
		return codeOf(out, err)
	}
	return string(poll(t, client, out.QueryExecutionId).Status.State)
}

func TestQueryLifecycle(t *testing.T) {
	runs := 0
	fake := Start(t, Options{PageSize: 2, QueuedPolls: 1, RunningPolls: 2, Execute: func(_ context.Context, s Statement) (Result, error) {
		runs++
		return Result{Columns: []Column{{"a", "varchar"}}, Rows: [][]*string{{&s.Parameters[0]}, {nil}}, BytesScanned: 7}, nil
	}})
	client := athena.NewFromConfig(fake.Config("a"))
	in := statement("SELECT ?, '?'")
	want(t, codeOf(client.StartQueryExecution(t.Context(), in)), "InvalidRequestException")
	in.ExecutionParameters, in.ClientRequestToken = []string{"1"}, new(strings.Repeat("t", 32))
	id := must(client.StartQueryExecution(t.Context(), in)).QueryExecutionId
	want(t, *must(client.StartQueryExecution(t.Context(), in)).QueryExecutionId, *id)

	results := &athena.GetQueryResultsInput{QueryExecutionId: id}
	for _, state := range []types.QueryExecutionState{"QUEUED", "RUNNING", "RUNNING", "SUCCEEDED"} {
		want(t, codeOf(client.GetQueryResults(t.Context(), results)), "InvalidRequestException")
		want(t, poll(t, client, id).Status.State, state)
	}
	var rows string
	for pages := athena.NewGetQueryResultsPaginator(client, results); pages.HasMorePages(); rows += "|" {
		for _, row := range must(pages.NextPage(t.Context())).ResultSet.Rows {
			rows += fmt.Sprintf("%q", aws.ToString(row.Data[0].VarCharValue))
		}
	}
	want(t, rows, `"a""1"|""|`)
	want(t, *poll(t, client, id).Statistics.DataScannedInBytes, 7)
	want(t, fmt.Sprint(fake.Keys(resultsBucket, "")), "["+*id+".csv]")

	in.ResultReuseConfiguration = &types.ResultReuseConfiguration{ResultReuseByAgeConfiguration: &types.ResultReuseByAgeConfiguration{Enabled: true}}
	want(t, codeOf(client.StartQueryExecution(t.Context(), in)), "InvalidRequestException")
	in.ClientRequestToken = nil
	again := poll(t, client, must(client.StartQueryExecution(t.Context(), in)).QueryExecutionId)
	want(t, again.Statistics.ResultReuseInformation.ReusedPreviousResult, true)
	want(t, runs, 1)
}

func TestStopEndsTheStatement(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stopped := make(chan struct{})
		fake := Start(t, Options{Execute: func(ctx context.Context, _ Statement) (Result, error) {
			<-ctx.Done()
			close(stopped)
			return Result{}, ctx.Err()
		}})
		want(t, run(t, fake, "SELECT 1"), "RUNNING")
		client, id := athena.NewFromConfig(fake.Config("a")), &fake.Queries()[0].ID
		must(client.StopQueryExecution(t.Context(), &athena.StopQueryExecutionInput{QueryExecutionId: id}))
		<-stopped
		synctest.Wait()
		want(t, poll(t, client, id).Status.State, "CANCELLED")
	})
}

func TestResultLocations(t *testing.T) {
	const own, groups = QueryResults + "own/", QueryResults + "group/"
	for _, c := range []struct {
		group        Workgroup
		asked, where string
	}{
		{Workgroup{}, "", "refused"},
		{Workgroup{}, "s3://absent/", "refused"},
		{Workgroup{Disabled: true}, own, "refused"},
		{Workgroup{OutputLocation: groups}, "", groups},
		{Workgroup{OutputLocation: groups}, own, own},
		{Workgroup{OutputLocation: groups, Enforce: true}, own, groups},
		{Workgroup{ManagedResults: true}, "", ""},
	} {
		fake := Start(t, Options{})
		fake.PutWorkgroup("primary", c.group)
		in := statement("CREATE DATABASE d")
		if in.ResultConfiguration.OutputLocation = &c.asked; c.asked == "" {
			in.ResultConfiguration = nil
		}
		where := "refused"
		if out, err := athena.NewFromConfig(fake.Config("a")).StartQueryExecution(t.Context(), in); err == nil {
			where = strings.TrimSuffix(aws.ToString(fake.Queries()[0].Results.OutputLocation), *out.QueryExecutionId+".txt")
		}
		want(t, where, c.where)
	}
}

func TestDDLReachesGlue(t *testing.T) {
	fake := Start(t, Options{})
	want(t, run(t, fake, "CREATE DATABASE IF NOT EXISTS `Shop`"), "SUCCEEDED")
	const ddl = "CREATE EXTERNAL TABLE shop.`T` (`date` DECIMAL(5, 2) COMMENT 'o''k \\' \\\\n\\t\\u00e9',\n" +
		"s STRUCT<`_a`: ARRAY<INTEGER>, m: MAP<STRING, VARCHAR(3)>>) PARTITIONED BY (p string)\n" +
		"STORED AS ORC LOCATION 's3://lake/t/' TBLPROPERTIES ('a'='b')"
	want(t, run(t, fake, ddl), "SUCCEEDED")
	want(t, run(t, fake, ddl), "FAILED")
	want(t, strings.Contains(fake.Queries()[2].Error.Message, "AlreadyExistsException"), true)

	client := athena.NewFromConfig(fake.Config("a"))
	in := &athena.GetTableMetadataInput{CatalogName: new(defaultCatalog), DatabaseName: new("shop"), TableName: tableT}
	got := must(client.GetTableMetadata(t.Context(), in)).TableMetadata
	want(t, *got.Columns[0].Name+" "+*got.Columns[0].Type, "date decimal(5,2)")
	want(t, *got.Columns[0].Comment, "ok ' \\n\té")
	want(t, *got.Columns[1].Type, "struct<_a:array<int>,m:map<string,varchar(3)>>")
	want(t, *got.PartitionKeys[0].Name+" "+got.Parameters["a"]+" "+got.Parameters["location"], "p b s3://lake/t")
	want(t, got.Parameters["serde.serialization.lib"], "org.apache.hadoop.hive.ql.io.orc.OrcSerde")
	in.TableName = k
	want(t, codeOf(client.GetTableMetadata(t.Context(), in)), "MetadataException")
}

func TestDDLThatHiveRejects(t *testing.T) {
	fake := Start(t, Options{})
	const location = " LOCATION 's3://lake/t/'"
	for _, columns := range []string{
		"", "`a.b` int", "_a int", "date int", "a time", "a varchar", "a decimal(39,0)", `"a" int`, "a int COMMENT 'open",
		"a struct<>", "a struct<`a-b`:int>", "a struct<select:int>", "a map<array<int>,int>", "a int,",
	} {
		want(t, columns+": "+run(t, fake, "CREATE EXTERNAL TABLE db.t ("+columns+")"+location), columns+": InvalidRequestException")
	}
	for rest, state := range map[string]string{
		"db.`a-b` (a int)" + location:                           "InvalidRequestException",
		"db.t (a int)" + location + ";":                         "InvalidRequestException",
		"db.t (a int)" + location + " STORED AS ORC":            "InvalidRequestException",
		"absent.t (a int)" + location:                           "FAILED",
		"db.t (a int) PARTITIONED BY (A int)" + location:        "FAILED",
		"db.t (a int) PARTITIONED BY (b array<int>)" + location: "FAILED",
	} {
		want(t, rest+": "+run(t, fake, "CREATE EXTERNAL TABLE "+rest), rest+": "+state)
	}
	want(t, len(fake.Tables(Database)), 0)
}

func TestDDLThatGoesElsewhere(t *testing.T) {
	const ddl = "CREATE EXTERNAL TABLE db.t (a int) LOCATION 's3://lake/t/'"
	fake := Start(t, Options{IgnoreDDL: true})
	want(t, run(t, fake, ddl), "SUCCEEDED")
	want(t, len(fake.Tables(Database)), 0)

	fake = Start(t, Options{AthenaOnly: true, Execute: func(_ context.Context, s Statement) (Result, error) {
		return Result{}, fmt.Errorf("wrapped: %w", &QueryError{Message: s.SQL, Type: 1500})
	}})
	want(t, run(t, fake, ddl), "FAILED")
	want(t, *fake.Queries()[0].Error, QueryError{Message: ddl, Category: 2, Type: 1500})
}
