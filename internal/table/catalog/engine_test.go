//go:build engine

package catalog_test

import (
	"reflect"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/dev/rig"
	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/writers"
)

func TestHiveMakesOfTheDDLWhatGlueIsGiven(t *testing.T) {
	r := rig.New(t)
	c := catalog.New(must(athena.Connect(t.Context(), athena.Connection{}))(t))
	orc := specOf(t, "plain", "id:bigint")
	orc.Definition.Format, orc.Definition.Compression = writers.ORC, writers.None
	specs := []catalog.Spec{awkwardSpec(t), orc}
	statements := []string{"CREATE DATABASE " + r.Database}
	for i := range specs {
		specs[i].Database = r.Database
		statements = append(statements, catalog.DDL(specs[i]))
	}
	report := rig.Hive(t, statements...)

	for _, spec := range specs {
		must(c.Create(t.Context(), spec, target.RegisterGlue))(t)
		table := must(r.Glue.GetTable(t.Context(), &glue.GetTableInput{DatabaseName: &r.Database, Name: &spec.Name}))(t).Table
		storage := table.StorageDescriptor
		got := rig.HiveTable{
			Type: *table.TableType, Location: *storage.Location,
			Columns: rigColumns(storage.Columns), PartitionKeys: rigColumns(table.PartitionKeys),
			InputFormat: *storage.InputFormat, OutputFormat: *storage.OutputFormat, SerDe: *storage.SerdeInfo.SerializationLibrary,
			SerDeParameters: storage.SerdeInfo.Parameters, Parameters: table.Parameters,
		}
		want := report.Tables[r.Database+"."+spec.Name]
		delete(want.Parameters, "transient_lastDdlTime")
		if !reflect.DeepEqual(got, want) {
			t.Errorf("Glue has\n%q\nHive has\n%q", got, want)
		}
	}
}

func rigColumns(columns []types.Column) []rig.Column {
	converted := []rig.Column{}
	for _, column := range columns {
		converted = append(converted, rig.Column{Name: *column.Name, Type: *column.Type, Comment: aws.ToString(column.Comment)})
	}
	return converted
}
