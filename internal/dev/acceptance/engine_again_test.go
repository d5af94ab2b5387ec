//go:build engine

package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/internal/dev/rig"
)

func glueTable(t *testing.T, r *rig.Rig, name string) *types.Table {
	t.Helper()
	found, err := r.Glue.GetTable(t.Context(), &glue.GetTableInput{DatabaseName: &r.Database, Name: &name})
	check(t, err)
	return found.Table
}

// annotate changes a table as another tool would, and returns a check that the changes are still there.
func annotate(t *testing.T, r *rig.Rig, name string) (survived func(after string)) {
	t.Helper()
	table := glueTable(t, r, name)
	table.Parameters["steward"] = "finance"
	table.StorageDescriptor.Columns[0].Comment = aws.String("the key")
	_, err := r.Glue.UpdateTable(t.Context(), &glue.UpdateTableInput{DatabaseName: &r.Database, TableInput: &types.TableInput{
		Name: table.Name, Owner: aws.String("accounts"), Description: aws.String("the ledger"), TableType: table.TableType,
		Parameters: table.Parameters, StorageDescriptor: table.StorageDescriptor, PartitionKeys: table.PartitionKeys,
	}})
	check(t, err)
	return func(after string) {
		t.Helper()
		now := glueTable(t, r, name)
		got := []string{now.Parameters["steward"], aws.ToString(now.StorageDescriptor.Columns[0].Comment), aws.ToString(now.Owner), aws.ToString(now.Description)}
		equalList(t, "annotations after "+after, got, "finance", "the key", "accounts", "the ledger")
	}
}

func TestTableThroughEveryMode(t *testing.T) {
	inEachFormat(t, func(t *testing.T, u *user, r *rig.Rig, table string) {
		everything, neighbour := "SELECT * FROM "+table, table+"_2023/keep.parquet"
		r.Put(t, neighbour, []byte("another table's"))
		u.load(table, lines(`{"id":1,"s":{"m":"a"},"xs":[{"y":1}],"p":"x"}`, `{"id":2,"p":"y"}`), "--format", table, "--partition-by", "p")
		survived := annotate(t, r, table)

		// The new names come first, both in the record and in the alphabet.
		u.load(table, lines(`{"added":true,"xs":[{"b":"new","y":2}],"s":{"a":0.5,"m":7},"id":3,"p":"x"}`, `{"id":4,"added":false,"p":"z"}`), "--if-exists", "append")
		expectAnswer(t, r, everything,
			`[1,["a",null],[[1,null]],null,"x"]`, `[2,null,null,null,"y"]`, `[3,["7",0.5],[[2,"new"]],true,"x"]`, `[4,null,null,false,"z"]`)
		survived("append")

		u.load(table, lines(`{"id":5,"more":"m","s":{"c":1},"p":"x"}`, `{"id":6}`), "--if-exists", "overwrite-partitions")
		expectAnswer(t, r, "SELECT id, s.c, added, more, p FROM "+table,
			`[2,null,null,null,"y"]`, `[4,null,false,null,"z"]`, `[5,1,null,"m","x"]`, `[6,null,null,null,null]`)
		survived("overwrite-partitions")

		// Partition y stays, with other types and in the other format.
		other := map[string]string{"parquet": "orc", "orc": "parquet"}[table]
		u.load(table, lines(`{"id":"seven","s":[1],"p":"y"}`), "--if-exists", "overwrite", "--format", other, "--partition-by", "p")
		expectAnswer(t, r, everything, `["seven",[1],"y"]`)
		equalList(t, "objects", withoutRecords(r.Keys(t, table+"/")), table+"/p=y/"+table+"."+other)
		survived("overwrite")

		u.load(table, `{"id":8,"q":1}`, "--if-exists", "overwrite", "--partition-by", "q")
		expectAnswer(t, r, everything, `[8,1]`)
		u.load(table, `{"id":9}`, "--if-exists", "overwrite")
		expectAnswer(t, r, everything, `[9]`)
		survived("new partition keys")
		equalList(t, "the neighbour", r.Keys(t, table+"_2023/"), neighbour)
		equalList(t, "open uploads", r.OpenUploads(t, table+"/"))
	})
}

func TestLoadsOntoATableThatTrinoMade(t *testing.T) {
	inEachFormat(t, func(t *testing.T, u *user, r *rig.Rig, table string) {
		r.Put(t, table+"/_folder", nil)
		r.Trino.Query(t, fmt.Sprintf(`CREATE TABLE %s (id integer COMMENT 'the key', price decimal(6,2), s row(name varchar(5)), day date, p varchar)
			COMMENT 'by Trino' WITH (format = '%s', external_location = '%s', partitioned_by = ARRAY['day', 'p'])`, table, strings.ToUpper(table), r.Location(table)))
		r.Trino.Query(t, "INSERT INTO "+table+" VALUES (1, 1.25, ROW('one'), DATE '2024-01-01', 'a/b'), (2, NULL, NULL, DATE '2024-01-02', 'c')")

		u.load(table, lines(`{"Price":"3.5","ID":3,"s":{"age":9,"Name":"three"},"day":"2024-01-01","p":"a/b","note":"n"}`), "--if-exists", "append")
		u.try(table, `{"id":4,"s":{"name":"too long"},"day":"2024-01-01","p":"c"}`, "--if-exists", "append").says("s.name").expect(4)
		expectAnswer(t, r, "SELECT * FROM "+table,
			`[1,"1.25",["one",null],null,"2024-01-01","a/b"]`, `[2,null,null,null,"2024-01-02","c"]`, `[3,"3.50",["three",9],"n","2024-01-01","a/b"]`)

		u.load(table, `{"id":5,"day":"2024-01-01","p":"a/b"}`, "--if-exists", "overwrite-partitions")
		expectAnswer(t, r, "SELECT id FROM "+table, "[2]", "[5]")
		found := glueTable(t, r, table)
		equalList(t, "comments", []string{found.Parameters["comment"], aws.ToString(found.StorageDescriptor.Columns[0].Comment)}, "by Trino", "the key")
	})
}

func TestProjectionCoversLaterLoads(t *testing.T) {
	r := rig.New(t)
	u := engineUser(t, r)
	u.load("t", lines(`{"id":1,"at":"2024-02-28 10:00:00","shard":1,"zone":"eu"}`, `{"id":2,"at":"2024-02-29 10:00:00","shard":2,"zone":"eu"}`),
		"--projection", "--partition-by", "dt=day(at),shard,zone")
	equal(t, "projection.enabled", glueTable(t, r, "t").Parameters["projection.enabled"], "true")
	expectAnswer(t, r, "SELECT id FROM t", "[1]", "[2]")

	u.load("t", lines(`{"id":3,"at":"2024-03-01 00:00:00","shard":0,"zone":"us west"}`), "--if-exists", "append")
	u.try("t", `{"id":4,"at":"2024-03-01 00:00:00","shard":0,"zone":null}`, "--if-exists", "append").says("zone").expect(2)
	expectAnswer(t, r, "SELECT id, dt, shard, zone FROM t", `[1,"2024-02-28",1,"eu"]`, `[2,"2024-02-29",2,"eu"]`, `[3,"2024-03-01",0,"us west"]`)
	expectAnswer(t, r, "SELECT id FROM t WHERE dt > '2024-02-29' AND zone = 'us west'", "[3]")
	equalList(t, "open uploads", r.OpenUploads(t, ""))
}
