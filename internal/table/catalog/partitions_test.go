package catalog_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/writers"
)

func partitioned(t *testing.T, c *catalog.Catalog, values ...string) (*catalog.Table, []catalog.Partition) {
	t.Helper()
	spec := specOf(t, "t", "id:int,k:string", "k")
	var partitions []catalog.Partition
	for _, value := range values {
		p := catalog.PartitionAt(spec.Location, spec.Definition.PartitionKeys, []partition.Value{{Text: value}})
		p.Format = writers.Parquet
		partitions = append(partitions, p)
	}
	return must(c.Create(t.Context(), spec, target.RegisterGlue))(t).Table, partitions
}

func wantPartitions(t *testing.T, got, want []catalog.Partition) {
	t.Helper()
	order := func(a, b catalog.Partition) int { return strings.Compare(a.Location, b.Location) }
	if !reflect.DeepEqual(slices.SortedFunc(slices.Values(got), order), slices.SortedFunc(slices.Values(want), order)) {
		t.Errorf("got %d partitions, want %d: %.300s", len(got), len(want), fmt.Sprint(got))
	}
}

func TestPartitionStepsAreBatchedPagedAndRepeatable(t *testing.T) {
	fake := fakeaws.Start(t, fakeaws.Options{PageSize: 70})
	fake.AddCatalog("shared", "222222222222").CreateDatabase("db")
	connection := fake.Connection("test")
	connection.Catalog = "shared"
	c := catalog.New(must(athena.Connect(t.Context(), connection))(t))
	values := append([]string{"", "a/b=c"}, awkwardTexts...)
	for i := range 240 {
		values = append(values, fmt.Sprint(i))
	}
	table, all := partitioned(t, c, values...)

	failing(fake, "BatchCreatePartition", fakeaws.Fault{LoseReply: true})
	check(t, c.CreatePartitions(t.Context(), table, all[:150]))
	wantPartitions(t, must(c.FindPartitions(t.Context(), table, all))(t), all[:150])
	check(t, c.PutPartitions(t.Context(), table, all))
	wantPartitions(t, must(c.Partitions(t.Context(), table))(t), all)
	if calls := fake.Calls("BatchUpdatePartition"); len(calls) != 0 {
		t.Errorf("unchanged partitions got %v", calls)
	}

	for i := range all {
		all[i].Location += "moved/"
	}
	failing(fake, "BatchUpdatePartition", fakeaws.Fault{LoseReply: true})
	check(t, c.PutPartitions(t.Context(), table, all))
	failing(fake, "BatchDeletePartition", fakeaws.Fault{LoseReply: true})
	check(t, c.DeletePartitions(t.Context(), table, all[:60]))
	wantPartitions(t, must(c.Partitions(t.Context(), table))(t), all[60:])
	if own := fake.Tables("db"); len(own) != 0 {
		t.Errorf("the caller's own catalog got %v", own)
	}
}

func TestPutGivesAPartitionNewColumnsAndKeepsItsSettings(t *testing.T) {
	fake, c := start(t, fakeaws.Options{})
	table, partitions := partitioned(t, c, "a")
	check(t, c.PutPartitions(t.Context(), table, partitions))
	storage := fake.Partitions("db", "t")[0].StorageDescriptor
	storage.SerdeInfo.Parameters["serde"] = "theirs"
	fake.PutPartition("db", "t", types.PartitionInput{Values: []string{"a"}, StorageDescriptor: storage, Parameters: map[string]string{"audit": "done"}})

	table = must(c.Update(t.Context(), table, specOf(t, "t", "id:int,extra:int,k:string", "k")))(t)
	check(t, c.PutPartitions(t.Context(), table, partitions))
	got := fake.Partitions("db", "t")[0]
	if len(got.StorageDescriptor.Columns) != 2 || got.Parameters["audit"] != "done" || got.StorageDescriptor.SerdeInfo.Parameters["serde"] != "theirs" {
		t.Errorf("got %+v with %+v", got, got.StorageDescriptor)
	}
}

func TestErrorsInsideASuccess(t *testing.T) {
	for _, operation := range []string{"BatchCreatePartition", "BatchUpdatePartition", "BatchDeletePartition"} {
		for _, test := range []struct {
			code    string
			times   int
			failure string
		}{
			{"ThrottlingException", 7, ""},
			{"InternalServiceException", 1, ""},
			{"ThrottlingException", 8, "still throttled"},
			{"InvalidInputException", 1, `partition ["b"]`},
			{"AccessDeniedException", 1, "allow glue:" + operation},
		} {
			t.Run(operation+"/"+test.code, func(t *testing.T) {
				t.Parallel()
				fake, c := start(t, fakeaws.Options{})
				table, partitions := partitioned(t, c, "a", "b", "c")
				step, want := c.PutPartitions, partitions
				if operation != "BatchCreatePartition" {
					check(t, c.CreatePartitions(t.Context(), table, partitions))
					partitions[1].Location += "moved/"
				}
				if operation == "BatchDeletePartition" {
					step, want = c.DeletePartitions, nil
				}
				failing(fake, operation, slices.Repeat([]fakeaws.Fault{{FailItems: []string{"b"}, ItemCode: test.code}}, test.times)...)
				err := step(t.Context(), table, partitions)
				if test.failure != "" {
					wantError(t, err, nil, test.failure)
					err = step(t.Context(), table, partitions)
				}
				check(t, err)
				wantPartitions(t, must(c.Partitions(t.Context(), table))(t), want)
			})
		}
	}
}

func TestUnreadPartitionsAreNotAbsent(t *testing.T) {
	fake, c := start(t, fakeaws.Options{})
	table, partitions := partitioned(t, c, "a", "b")
	check(t, c.CreatePartitions(t.Context(), table, partitions))
	unread := fakeaws.Fault{FailItems: []string{"b"}}
	failing(fake, "BatchGetPartition", unread, unread)
	wantPartitions(t, must(c.FindPartitions(t.Context(), table, partitions))(t), partitions)
	fake.SetHook(func(fakeaws.Call) fakeaws.Fault { return unread })
	_, err := c.FindPartitions(t.Context(), table, partitions)
	wantError(t, err, nil, "unread")
}
