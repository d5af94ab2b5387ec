package fakeaws

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
)

var db, tableT = new(Database), new("t")

func TestTableVersionsAndLimits(t *testing.T) {
	fake := Start(t, Options{})
	other := fake.AddCatalog("other", "222222222222")
	other.CreateDatabase(Database)
	client := glue.NewFromConfig(fake.Config("a"))
	accessed := time.Unix(1700000000, 0)
	input := &types.TableInput{Name: new("T"), LastAccessTime: &accessed, Parameters: map[string]string{"loadTime": "2024-01-01T00:00:00Z"}}
	create := func(catalog *string) string {
		return codeOf(client.CreateTable(t.Context(), &glue.CreateTableInput{CatalogId: catalog, DatabaseName: db, TableInput: input}))
	}
	update := func(version string) string {
		return codeOf(client.UpdateTable(t.Context(), &glue.UpdateTableInput{DatabaseName: db, TableInput: input, VersionId: &version}))
	}
	want(t, create(new("333333333333")), "AccessDeniedException")
	want(t, create(new("222222222222")), "ok")
	want(t, fmt.Sprint(other.Tables(Database), fake.Tables(Database)), "[t] []")
	want(t, update("0"), "EntityNotFoundException")
	want(t, create(nil), "ok")
	want(t, create(nil), "AlreadyExistsException")
	want(t, update("0"), "ok")
	want(t, update("0"), "ConcurrentModificationException")

	got := must(client.GetTable(t.Context(), &glue.GetTableInput{DatabaseName: db, Name: tableT})).Table
	want(t, *got.VersionId, "1")
	want(t, got.LastAccessTime.Equal(accessed), true)
	want(t, got.Parameters["loadTime"], "2024-01-01T00:00:00Z")

	for _, column := range []types.Column{
		{Name: new(strings.Repeat("n", 256))},
		{Name: k, Type: new(strings.Repeat("t", 131073))},
		{Name: k, Comment: new("two\nlines")},
	} {
		input.StorageDescriptor = &types.StorageDescriptor{Columns: []types.Column{column}}
		want(t, update("1"), "ValidationException")
	}
}

func TestPartitionBatches(t *testing.T) {
	fake := Start(t, Options{PageSize: 40})
	fake.PutTable(Database, types.TableInput{Name: tableT, PartitionKeys: []types.Column{{Name: k}}})
	client := glue.NewFromConfig(fake.Config("a"))
	var inputs []types.PartitionInput
	var values []types.PartitionValueList
	for i := range 101 {
		inputs = append(inputs, types.PartitionInput{Values: []string{fmt.Sprint(i)}})
		values = append(values, types.PartitionValueList{Values: inputs[i].Values})
	}
	create := func(list ...types.PartitionInput) (*glue.BatchCreatePartitionOutput, error) {
		return client.BatchCreatePartition(t.Context(), &glue.BatchCreatePartitionInput{DatabaseName: db, TableName: tableT, PartitionInputList: list})
	}
	remove := func(list []types.PartitionValueList) (*glue.BatchDeletePartitionOutput, error) {
		return client.BatchDeletePartition(t.Context(), &glue.BatchDeletePartitionInput{DatabaseName: db, TableName: tableT, PartitionsToDelete: list})
	}
	want(t, codeOf(create(inputs...)), "ValidationException")
	want(t, codeOf(create(types.PartitionInput{Values: []string{""}})), "ValidationException")
	want(t, codeOf(create(types.PartitionInput{Values: []string{"a", "b"}})), "InvalidInputException")
	want(t, len(must(create(inputs[:100]...)).Errors), 0)
	want(t, *must(create(inputs[99:]...)).Errors[0].ErrorDetail.ErrorCode, "AlreadyExistsException")

	var sizes []int
	for pages := glue.NewGetPartitionsPaginator(client, &glue.GetPartitionsInput{DatabaseName: db, TableName: tableT}); pages.HasMorePages(); {
		sizes = append(sizes, len(must(pages.NextPage(t.Context())).Partitions))
	}
	want(t, fmt.Sprint(sizes), "[40 40 21]")

	want(t, codeOf(remove(values[:26])), "ValidationException")
	fake.SetHook(func(c Call) Fault { return Fault{FailItems: c.Items[3:4]} })
	want(t, must(remove(values[:25])).Errors[0].PartitionValues[0], "3")
	want(t, len(fake.Partitions(Database, "t")), 101-24)
}
