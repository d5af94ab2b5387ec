package catalog_test

import (
	"testing"

	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

var awkwardTexts = []string{
	`it's`, `o''k`, `ends in \`, `\' COMMENT 'x`, `'); DROP TABLE t; --`, `/* "a" */ ;`, "`tick`", `100\% \_ \u0041 \101 \n`,
	`${env:HOME} ${system:user.name} ${plain}`, "tab\there", "naïve 日本語 🙂",
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// specOf declares a Parquet table in s3://lake/name/ whose keys are among its columns.
func specOf(t *testing.T, name, columns string, keys ...string) catalog.Spec {
	t.Helper()
	fields := must(schema.ParseType("struct<" + columns + ">"))(t).Fields
	definition := target.Definition{Format: writers.Parquet, Compression: writers.Snappy, Fields: fields}
	for _, key := range keys {
		for _, field := range fields {
			if field.Name == key {
				definition.PartitionKeys = append(definition.PartitionKeys,
					partition.Key{Name: key, Source: []string{key}, Transform: partition.Identity, Type: field.Type})
			}
		}
	}
	return catalog.Spec{Database: "db", Name: name, Location: "s3://lake/" + name + "/", Definition: definition}
}

// awkwardSpec has keywords for names, every type, and SQL in its texts.
func awkwardSpec(t *testing.T) catalog.Spec {
	t.Helper()
	spec := specOf(t, "select", "date:date,_a:boolean,1st:tinyint,größe:smallint,user:int,table:bigint,f:float,d:double,"+
		"n:decimal(38,9),c:char(3),v:varchar(9),b:binary,timestamp:timestamp,"+
		"s:struct<from:array<struct<_x:int,2y:string>>,end:map<string,array<double>>>,partition:string", "partition")
	for i := range spec.Definition.Fields {
		spec.Definition.Fields[i].Comment = awkwardTexts[i%len(awkwardTexts)]
	}
	spec.Definition.PartitionKeys = append(spec.Definition.PartitionKeys,
		partition.Key{Name: "day", Source: []string{"timestamp"}, Transform: partition.Day, Type: schema.Type{Kind: schema.String}})
	spec.Definition.Comment = "two\nlines, it's \\"
	spec.Location = "s3://lake/it's a; path/"
	spec.Properties = map[string]string{"it's": "a\nb\x01'\\", "storage.location.template": "s3://lake/k=${k}/"}
	return spec
}
