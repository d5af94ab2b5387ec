package acceptance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
)

func readCloud(t *testing.T, fake *fakeaws.Server, table string) storedTable {
	t.Helper()
	files := withoutRecords(fake.Keys(fakeaws.Bucket, table+"/"))
	for i, key := range files {
		files[i] = strings.TrimPrefix(key, table+"/")
	}
	return readTable(t, files, func(name string) []byte {
		object, _ := fake.Object(fakeaws.Bucket, table+"/"+name)
		return object.Body
	})
}

func TestAthenaRunsTheDDLAndGlueGetsThePartitions(t *testing.T) {
	t.Parallel()
	u, fake := cloudUser(t, fakeaws.Options{QueuedPolls: 1, RunningPolls: 1, PageSize: 2})
	fake.PutWorkgroup("etl", fakeaws.Workgroup{})
	o := u.try("t", lines(`{"k":"it's/here","v":1}`, `{"k":null,"v":2}`, `{"k":"z","v":3}`), "--partition-by", "k", "--workgroup", "etl")
	result := o.expect(0)

	queries := fake.Queries()
	if len(queries) != 1 || queries[0].ID != result.QueryID || queries[0].SQL != result.DDL || queries[0].Workgroup != "etl" || queries[0].State != "SUCCEEDED" {
		t.Errorf("Athena ran %+v for %s", queries, o.stdout)
	}
	equalList(t, "tables", fake.Tables(fakeaws.Database), "t")
	equal(t, "tables made through Glue", len(fake.Calls("CreateTable")), 0)
	var partitions []string
	for _, partition := range fake.Partitions(fakeaws.Database, "t") {
		partitions = append(partitions, partition.Values[0]+" at "+strings.TrimSuffix(*partition.StorageDescriptor.Location, "/"))
	}
	equalList(t, "partitions", partitions,
		"__HIVE_DEFAULT_PARTITION__ at s3://lake/t/k=__HIVE_DEFAULT_PARTITION__", "it's/here at s3://lake/t/k=it%27s%2Fhere", "z at s3://lake/t/k=z")
	readCloud(t, fake, "t").expect(t, `[{"k":"it's/here","v":1},{"k":null,"v":2},{"k":"z","v":3}]`, 0)
	equal(t, "open uploads", len(fake.Uploads()), 0)

	written := o.stdout + o.stderr
	for _, object := range fake.Objects(fakeaws.Bucket, "") {
		written += string(object.Body)
	}
	equal(t, "the secret key is shown or stored", strings.Contains(written, fakeaws.SecretKey), false)
}

func TestRefusedDDLLeavesNothingAndCanBeTriedAgain(t *testing.T) {
	t.Parallel()
	u, fake := cloudUser(t, fakeaws.Options{})
	fake.SetHook(func(fakeaws.Call) fakeaws.Fault {
		return fakeaws.Fault{FailQuery: &fakeaws.QueryError{Message: "Insufficient Lake Formation permission"}}
	})
	u.try("t", `{"a":1}`).says("Insufficient Lake Formation permission").expect(1)
	equalList(t, "objects", readCloud(t, fake, "t").files)
	equal(t, "open uploads", len(fake.Uploads()), 0)

	fake.SetHook(nil)
	u.load("t", `{"a":2}`)
	readCloud(t, fake, "t").expect(t, `[{"a":2}]`, 0)
}

func TestTableInputAndRejectsInOtherRegions(t *testing.T) {
	t.Parallel()
	u, fake := cloudUser(t, fakeaws.Options{})
	for bucket, region := range map[string]string{fakeaws.Bucket: "eu-west-1", "inputs": "ap-south-1", "rejects": "us-west-2"} {
		fake.ConfigureBucket(bucket, fakeaws.BucketSettings{Region: region})
	}
	fake.PutObject("inputs", "day/a.json", []byte(lines(`{"a":1}`, `{"a":broken}`, `{"a":2}`)))
	u.load("t", "", "s3://inputs/day/", "--on-error", "route", "--rejects", "s3://rejects/bad.json", "--max-retries", "0")
	readCloud(t, fake, "t").expect(t, `[{"a":1},{"a":2}]`, 0)
	rejects, _ := fake.Object("rejects", "bad.json")
	equal(t, "the bad record is kept", strings.Contains(string(rejects.Body), "broken"), true)
}

func TestOnlyInputsAreReadAtTheRequestersCost(t *testing.T) {
	t.Parallel()
	u, fake := cloudUser(t, fakeaws.Options{})
	fake.ConfigureBucket("paid", fakeaws.BucketSettings{RequesterPays: true})
	fake.PutObject("paid", "day/a.json", []byte(`{"a":1}`))
	for table, input := range map[string]string{"object": "s3://paid/day/a.json", "folder": "s3://paid/day/"} {
		u.try(table, "", input).says("--requester-pays", "s3:GetObject").expect(1)
		fake.ResetCalls()
		u.load(table, "", input, "--requester-pays")
		readCloud(t, fake, table).expect(t, `[{"a":1}]`, 0)
		for _, call := range fake.Calls() {
			equal(t, call.String()+" accepts charges", call.Header.Get("X-Amz-Request-Payer") != "", call.Bucket == "paid")
		}
	}
}

func TestDirectoryBucketIsRefusedAsALocation(t *testing.T) {
	t.Parallel()
	u, fake := cloudUser(t, fakeaws.Options{})
	for _, format := range []string{"hive", "iceberg"} {
		u.try("t", `{"a":1}`, "--table-format", format, "--location", "s3://lake--use1-az4--x-s3/t/").says("directory bucket").expect(2)
	}
	equal(t, "requests", len(fake.Calls()), 0)
}

func TestMissingDatabaseIsFoundBeforeAnyInput(t *testing.T) {
	t.Parallel()
	u, fake := cloudUser(t, fakeaws.Options{})
	p, _ := u.startPiped("t", "--database", "fresh")
	p.wait().says("--create-database").expect(2)
	u.load("t", `{"a":1}`, "--database", "fresh", "--create-database")
	equalList(t, "tables", fake.Tables("fresh"), "t")
}

func TestUnfinishedLoadIsPendingUntilRecovered(t *testing.T) {
	t.Parallel()
	u, fake := cloudUser(t, fakeaws.Options{})
	u.load("t", lines(`{"p":"x","a":1}`, `{"p":"y","a":2}`), "--partition-by", "p")
	fake.SetHook(func(call fakeaws.Call) fakeaws.Fault {
		if call.Operation == "BatchDeletePartition" && slices.Contains(call.Items, "x") {
			return fakeaws.Fault{Fail: fakeaws.Denied}
		}
		return fakeaws.Fault{}
	})
	u.try("t", `{"p":"y","a":3}`, "--partition-by", "p", "--if-exists", "overwrite").says("glue:BatchDeletePartition", "recover").expect(5)

	fake.SetHook(nil)
	equal(t, "finished loads", u.run("", u.on("t", "recover")...).expect(0).Finished, 1)
	readCloud(t, fake, "t").expect(t, `[{"p":"y","a":3}]`, 0)
	equal(t, "partitions", len(fake.Partitions(fakeaws.Database, "t")), 1)
	equal(t, "second recovery", u.run("", u.on("t", "recover")...).expect(0).Status, "clean")
}

// small makes a load write early: its row groups and parts are a few megabytes.
var small = []string{"--memory-limit", "32", "--multipart-size", "5"}

// feedUntil writes records that do not compress until the condition holds, and returns their number.
func feedUntil(p *process, pipe *os.File, what string, condition func() bool) (records int) {
	p.t.Helper()
	for !condition() {
		if records > 250_000 {
			p.t.Fatalf("250 MB were read, and still not %s", what)
		}
		var block strings.Builder
		for range 200 {
			fmt.Fprintf(&block, `{"n":%d,"text":"%s"}`+"\n", records, strings.Repeat(rand.Text(), 40))
			records++
		}
		if _, err := pipe.WriteString(block.String()); err != nil {
			p.t.Fatalf("%v\n%s", err, p.wait().stderr)
		}
	}
	return records
}

func partIsUploaded(fake *fakeaws.Server) func() bool {
	return func() bool {
		return slices.ContainsFunc(fake.Uploads(), func(upload fakeaws.Upload) bool { return upload.Parts > 0 })
	}
}

func TestPartsUploadWhileTheInputIsRead(t *testing.T) {
	t.Parallel()
	for name, schema := range map[string]string{"inferred": "", "declared": "n bigint, text string"} {
		t.Run(name, func(t *testing.T) {
			u, fake := cloudUser(t, fakeaws.Options{})
			args := small
			if schema != "" {
				args = append(slices.Clone(args), "--schema", u.write("schema.txt", schema))
			}
			p, pipe := u.startPiped("t", args...)
			records := feedUntil(p, pipe, "a part uploaded", partIsUploaded(fake))
			equalList(t, "objects before the input ends", readCloud(t, fake, "t").files)
			equalList(t, "tables before the input ends", fake.Tables(fakeaws.Database))

			check(t, pipe.Close())
			equal(t, "rows", p.wait().expect(0).Rows, records)
			table := readCloud(t, fake, "t")
			equal(t, "stored rows", len(table.rows), records)
			for i, values := range table.rows {
				if values["n"] != float64(i) {
					t.Fatalf("row %d is record %v", i, values["n"])
				}
			}
		})
	}
}

func TestRecoverSparesALoadWhosePipeHasStalled(t *testing.T) {
	t.Parallel()
	u, fake := cloudUser(t, fakeaws.Options{})
	p, pipe := u.startPiped("t", small...)
	records := feedUntil(p, pipe, "a part uploaded", partIsUploaded(fake))
	equal(t, "cancelled loads", u.run("", u.on("t", "recover")...).expect(0).Cancelled, 0)

	_, err := pipe.WriteString(`{"n":-1,"text":"last"}`)
	check(t, errors.Join(err, pipe.Close()))
	p.wait().expect(0)
	readCloud(t, fake, "t").expect(t, `[{"n":-1,"text":"last"}]`, records+1)
}

func TestVerifyComparesAthenasCountWithTheLoad(t *testing.T) {
	t.Parallel()
	var counted atomic.Int64
	u, fake := cloudUser(t, fakeaws.Options{Execute: func(context.Context, fakeaws.Statement) (fakeaws.Result, error) {
		if counted.Load() < 0 {
			return fakeaws.Result{}, &fakeaws.QueryError{Message: "HIVE_BAD_DATA: unreadable"}
		}
		count := strconv.FormatInt(counted.Load(), 10)
		return fakeaws.Result{Columns: []fakeaws.Column{{Name: "_col0", Type: "bigint"}}, Rows: [][]*string{{&count}}}, nil
	}})
	verify := func(count int64) outcome {
		counted.Store(count)
		return u.try("t", lines(`{"a":1}`, `{"a":2}`), "--verify", "--if-exists", "append")
	}
	equal(t, "verified rows", verify(2).expect(0).VerifiedRows, 2)
	queries := fake.Queries()
	if sql, file := queries[len(queries)-1].SQL, readCloud(t, fake, "t").files[0]; !strings.Contains(sql, "'s3://lake/t/"+file+"'") {
		t.Errorf("the count does not name %s: %s", file, sql)
	}

	// The rows are in, so a failure must not claim that the table is unchanged.
	verify(1).says("1 of its 2 rows").expect(5)
	verify(-1).says("HIVE_BAD_DATA").expect(5)
	equal(t, "stored rows", len(readCloud(t, fake, "t").rows), 6)
}
