//go:build engine

package acceptance

import (
	"reflect"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/internal/dev/rig"
	"github.com/athenaload/athenaload/schema"
)

func TestPrintedDDLMakesInHiveTheTableThatGlueHas(t *testing.T) {
	r := rig.New(t)
	u := engineUser(t, r)
	commented := everyType()
	commented[0].Comment = `it's "the" key; \ é -- ')`
	declared := u.write("schema.txt", schema.Format(commented))
	messy := lines(messyRecords[0][0], messyRecords[1][0], messyRecords[2][0])
	results := map[string]document{
		"declared":     u.load("declared", `{"id":1}`, "--schema", declared, "--compression", "gzip", "--comment", "what's 'in' it"),
		"declared_orc": u.load("declared_orc", `{"id":1}`, "--schema", declared, "--format", "orc", "--compression", "zlib"),
		"table":        u.load("table", messy, "--partition-by", "born,m=month(seen),meta.tier"),
		"projected":    u.load("projected", `{"a":1,"n":5,"from":"x"}`, "--format", "orc", "--projection", "--partition-by", "n,from"),
	}
	statements := []string{"CREATE DATABASE " + r.Database}
	for _, result := range results {
		statements = append(statements, result.DDL)
	}
	report := rig.Hive(t, statements...)
	for name := range results {
		hive, glue := report.Tables[r.Database+"."+name], asHiveTable(glueTable(t, r, name))
		// Hive notes this of its own accord.
		delete(hive.Parameters, "transient_lastDdlTime")
		if !reflect.DeepEqual(hive, glue) {
			t.Errorf("%s:\nHive has %+v\nGlue has %+v", name, hive, glue)
		}
	}
}

func asHiveTable(table *types.Table) rig.HiveTable {
	columns := func(from []types.Column) []rig.Column {
		to := []rig.Column{}
		for _, column := range from {
			to = append(to, rig.Column{Name: *column.Name, Type: *column.Type, Comment: aws.ToString(column.Comment)})
		}
		return to
	}
	storage := table.StorageDescriptor
	return rig.HiveTable{
		Type: *table.TableType, Location: strings.TrimSuffix(*storage.Location, "/"),
		Columns: columns(storage.Columns), PartitionKeys: columns(table.PartitionKeys),
		InputFormat: *storage.InputFormat, OutputFormat: *storage.OutputFormat, SerDe: *storage.SerdeInfo.SerializationLibrary,
		SerDeParameters: storage.SerdeInfo.Parameters, Parameters: table.Parameters,
	}
}
