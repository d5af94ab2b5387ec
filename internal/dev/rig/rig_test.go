//go:build engine

package rig_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/athenaload/athenaload/internal/dev/rig"
)

func TestTrinoReadsWhatPyarrowWrote(t *testing.T) {
	r := rig.New(t)
	file := t.TempDir() + "/a.parquet"
	rig.Python(t, `import sys, pyarrow as pa, pyarrow.parquet as pq
pq.write_table(pa.table({"n": [2**63 - 1, None], "s": ["é<", "b"]}), sys.argv[1])`, file)
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	r.Put(t, "a/a.parquet", content)
	if !slices.Equal(r.Get(t, "a/a.parquet"), content) || !slices.Equal(r.Keys(t, "a/"), []string{"a/a.parquet"}) {
		t.Error("the object did not come back")
	}
	r.Trino.Query(t, fmt.Sprintf("CREATE TABLE a (n bigint, s varchar) WITH (format = 'PARQUET', external_location = '%s')", r.Location("a")))

	answer := r.Trino.Query(t, "SELECT * FROM a ORDER BY n")
	if got, want := answer.Lines(), []string{`[9223372036854775807,"é<"]`, `[null,"b"]`}; !slices.Equal(got, want) {
		t.Errorf("rows %v, want %v", got, want)
	}
	if want := []rig.Column{{Name: "n", Type: "bigint"}, {Name: "s", Type: "varchar"}}; !slices.Equal(answer.Columns, want) {
		t.Errorf("columns %v, want %v", answer.Columns, want)
	}
	if got := rig.Value[int](t, r.Trino, "SELECT count(*) FROM a"); got != 2 {
		t.Errorf("counted %d rows", got)
	}
	var refusal *rig.QueryError
	if _, err := r.Trino.Run(t.Context(), "SELECT * FROM absent"); !errors.As(err, &refusal) || refusal.ErrorName != "TABLE_NOT_FOUND" {
		t.Errorf("a missing table gave %v", err)
	}
}

func TestOpenUploadsAreFoundByPrefix(t *testing.T) {
	r := rig.New(t)
	for _, key := range []string{"a/p=1/x", "a/y", "ab/z"} {
		input := &s3.CreateMultipartUploadInput{Bucket: &r.Bucket, Key: aws.String(r.Prefix + key)}
		if _, err := r.S3.CreateMultipartUpload(t.Context(), input); err != nil {
			t.Fatal(err)
		}
	}
	if got, want := r.OpenUploads(t, "a/"), []string{"a/p=1/x", "a/y"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestHiveAcceptsAndRefuses(t *testing.T) {
	report := rig.TryHive(t,
		"CREATE EXTERNAL TABLE bad (a nonsense)",
		"CREATE EXTERNAL TABLE `good` (\n`a` array<int> COMMENT 'é')\nPARTITIONED BY (p string) STORED AS ORC LOCATION 's3://b/good/'",
		"SHOW TABLES")
	if a := report.Answers; a[0].Error == "" || a[1].Error != "" || !slices.Equal(a[2].Rows, []string{"good"}) {
		t.Errorf("answers %+v", a)
	}
	table := report.Tables["default.good"]
	if !slices.Equal(table.Columns, []rig.Column{{Name: "a", Type: "array<int>", Comment: "é"}}) || table.Location != "s3://b/good" {
		t.Errorf("table %+v", table)
	}
}

func TestMissingServerFailsTheTest(t *testing.T) {
	cmd := exec.Command(os.Args[0], "-test.run=TestOpenUploadsAreFoundByPrefix")
	cmd.Env = append(os.Environ(), "RIG_TRINO_PORT=0") // nothing can listen there
	out, err := cmd.CombinedOutput()
	if err == nil || !strings.Contains(string(out), "Trino is not running") {
		t.Errorf("%v\n%s", err, out)
	}
}
