//go:build engine

package acceptance

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/dev/rig"
)

// athenaUser has a stand-in for Athena that passes statements to Trino, beside the real S3 and Glue.
func athenaUser(t *testing.T, r *rig.Rig) *user {
	fake := fakeaws.Start(t, fakeaws.Options{AthenaOnly: true, PageSize: 2, RunningPolls: 1,
		Execute: func(ctx context.Context, statement fakeaws.Statement) (fakeaws.Result, error) {
			trino, sql := r.Trino, statement.SQL
			trino.Schema = statement.Database
			if len(statement.Parameters) > 0 {
				sql = fmt.Sprintf("EXECUTE IMMEDIATE '%s' USING %s", strings.ReplaceAll(sql, "'", "''"), strings.Join(statement.Parameters, ", "))
			}
			answer, err := trino.Run(ctx, sql)
			return asAthenaResult(answer), err
		}})
	u := engineUser(t, r)
	u.env = append(u.env, "AWS_ENDPOINT_URL_ATHENA="+fake.URL(), "ATHENALOAD_QUERY_RESULTS=s3://"+os.Getenv("RIG_BUCKET")+"/results/")
	return u
}

func asAthenaResult(answer rig.Answer) (result fakeaws.Result) {
	for _, column := range answer.Columns {
		kind, _, _ := strings.Cut(column.Type, "(")
		result.Columns = append(result.Columns, fakeaws.Column{Name: column.Name, Type: kind})
	}
	for _, values := range answer.Rows {
		texts := make([]*string, len(values))
		for i, value := range values {
			if json.Unmarshal(value, &texts[i]) != nil {
				texts[i] = new(string(value))
			}
		}
		result.Rows = append(result.Rows, texts)
	}
	return result
}

func TestVerifyCountsTheRowsJustLoaded(t *testing.T) {
	r := rig.New(t)
	u := athenaUser(t, r)
	var input strings.Builder
	for id, value := range append([]string{""}, awkwardValues...) {
		record, err := json.Marshal(row{"id": id, "place": value})
		check(t, err)
		input.Write(record)
	}
	equal(t, "verified rows", u.load("t", input.String(), "--partition-by", "place", "--verify").VerifiedRows, len(awkwardValues)+1)
	equal(t, "verified rows of an append", u.load("t", `{"id":-1,"place":"it's"}`, "--if-exists", "append", "--verify").VerifiedRows, 1)
	equal(t, "verified rows under projection", u.load("u", `{"id":1,"n":4}`, "--format", "orc", "--partition-by", "n", "--projection", "--verify").VerifiedRows, 1)
}

func TestQueryTablesAndDescribe(t *testing.T) {
	r := rig.New(t)
	u := athenaUser(t, r)
	u.load("orders", lines(
		`{"id":1,"note":"it's, \"so\"","total":1.5,"day":"2024-01-01"}`, `{"id":2,"note":"","total":20,"day":"2024-01-01"}`,
		`{"id":3,"total":300,"day":"2024-01-02"}`, `{"id":4,"note":"\u001b[2J","day":"2024-01-02"}`,
	), "--partition-by", "day")
	r.Trino.Query(t, "CREATE VIEW recent AS SELECT id FROM orders")
	query := func(sql string, args ...string) outcome {
		return u.run("", append([]string{"query", sql, "--database", r.Database}, args...)...)
	}

	equal(t, "CSV", query("SELECT id, note FROM orders WHERE id < 4 ORDER BY id", "-o", "csv").output(0),
		lines("id,note", `1,"it's, ""so"""`, `2,""`, "3,"))
	equal(t, "NDJSON", query("SELECT id, total, day FROM orders WHERE note = ? OR (day = ? AND total > ?) ORDER BY id", "-o", "ndjson",
		"--param", `it's, "so"`, "--param", "date:2024-01-02", "--param", "bigint:100").output(0),
		lines(`{"id":1,"total":1.5,"day":"2024-01-01"}`, `{"id":3,"total":300.0,"day":"2024-01-02"}`))
	equal(t, "table", query("SELECT id, note FROM orders WHERE id > 2 ORDER BY id").output(0),
		lines("id  note", "--  -------", " 3  NULL", ` 4  \x1b[2J`))
	equal(t, "a failed query's output", query("SELECT absent FROM orders").says("absent", "cannot be resolved").output(1), "")

	equal(t, "tables", u.run("", "tables", r.Database, "-o", "csv").output(0), lines(
		"database,table,kind,format,partition_keys,location",
		r.Database+",orders,hive,parquet,day,"+strings.TrimSuffix(r.Location("orders"), "/"),
		r.Database+`,recent,view,"","",""`))
	for _, where := range [][]string{nil, {"--location", r.Location("orders")}} {
		described := decode[document](t, u.run("", append([]string{"describe", r.Database + ".orders", "-o", "ndjson"}, where...)...).output(0))
		equal(t, "description", described.Columns.String()+"; "+described.PartitionKeys.String(), "id bigint, note string, total double; day date")
	}
	u.run("", "describe", r.Database+".absent").says("absent").output(1)
}
