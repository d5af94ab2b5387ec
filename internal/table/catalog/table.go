package catalog

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// Kind is what a catalog's entry is.
type Kind string

// The kinds that a load tells apart. Others are named as their makers name them.
const (
	Hive    Kind = "hive"
	Iceberg Kind = "iceberg"
	View    Kind = "view"
)

// Table is a table as Glue held it at one version.
type Table struct {
	Database, Name, Version string
	// Location is an s3:// URL with a final slash, or "" for a view.
	Location string
	Kind     Kind
	// Unwritable says why a Hive load must leave the table alone, such as
	// "it is a view". It is "" if the table is safe to write.
	Unwritable string
	// Definition is complete only if the table is safe to write. Its partition
	// keys are plain columns and come last among the fields. Compression is ""
	// unless the table names a codec that we write.
	Definition target.Definition
	Properties map[string]string

	raw *types.Table
}

// Table returns the named table, or nil if Glue says that there is none.
func (c *Catalog) Table(ctx context.Context, database, name string) (*Table, error) {
	id, err := c.client.CatalogID(ctx)
	if err != nil {
		return nil, err
	}
	out, err := c.glue.GetTable(ctx, &glue.GetTableInput{CatalogId: id, DatabaseName: &database, Name: &name})
	switch {
	case awsapi.NotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("look up table %s.%s: %w", database, name, err)
	case out.Table == nil:
		return nil, fmt.Errorf("look up table %s.%s: the answer holds no table", database, name)
	}
	raw := out.Table
	raw.StorageDescriptor = cmp.Or(raw.StorageDescriptor, &types.StorageDescriptor{})
	table := &Table{
		Database: database, Name: name, Version: aws.ToString(raw.VersionId),
		Location:   folder(aws.ToString(raw.StorageDescriptor.Location)),
		Kind:       Kind(awsapi.TableKind(raw)),
		Properties: raw.Parameters,
		raw:        raw,
	}
	var unreadable string
	table.Definition, unreadable = definitionOf(raw)
	table.Unwritable = cmp.Or(table.hazard(), unreadable)
	return table, nil
}

func (t *Table) String() string { return t.Database + "." + t.Name }

func definitionOf(raw *types.Table) (definition target.Definition, problem string) {
	definition.Format = formatOf(raw.StorageDescriptor)
	definition.Comment = cmp.Or(raw.Parameters[commentProperty], aws.ToString(raw.Description))
	codec := strings.ToLower(cmp.Or(raw.Parameters[storages[definition.Format].compression],
		raw.Parameters["write.compression"], raw.Parameters["compressionType"]))
	if codec == "uncompressed" {
		codec = string(writers.None)
	}
	if definition.Format.Takes(writers.Compression(codec)) {
		definition.Compression = writers.Compression(codec)
	}
	seen := map[string]bool{}
	add := func(column types.Column) schema.Field {
		field := schema.Field{Name: columnName(column), Comment: aws.ToString(column.Comment)}
		var err error
		if field.Type, err = schema.ParseType(aws.ToString(column.Type)); err != nil {
			problem = cmp.Or(problem, fmt.Sprintf("its column %q has a type that cannot be written: %v", field.Name, err))
		}
		if seen[field.Name] {
			problem = cmp.Or(problem, fmt.Sprintf("it has two columns named %q", field.Name))
		}
		seen[field.Name] = true
		definition.Fields = append(definition.Fields, field)
		return field
	}
	for _, column := range raw.StorageDescriptor.Columns {
		add(column)
	}
	for _, column := range raw.PartitionKeys {
		field := add(column)
		definition.PartitionKeys = append(definition.PartitionKeys,
			partition.Key{Name: field.Name, Source: []string{field.Name}, Transform: partition.Identity, Type: field.Type})
	}
	return definition, problem
}

func columnName(column types.Column) string { return strings.ToLower(aws.ToString(column.Name)) }

// hazard says why plain files under the table's location would be misread or ignored.
func (t *Table) hazard() string {
	raw, storage := t.raw, t.raw.StorageDescriptor
	isSet := func(property string) bool { return strings.EqualFold(raw.Parameters[property], "true") }
	switch {
	case t.Kind == View:
		return "it is a view"
	case t.Kind == Iceberg:
		return "it is an Iceberg table (use --table-format iceberg)"
	case t.Kind != Hive:
		return fmt.Sprintf("it is a %s table", t.Kind)
	case raw.TargetTable != nil:
		return fmt.Sprintf("it is a link to table %s.%s (load into that one, with --catalog if it is another account's)",
			aws.ToString(raw.TargetTable.DatabaseName), aws.ToString(raw.TargetTable.Name))
	case raw.FederatedTable != nil:
		return "it is a federated table"
	case aws.ToString(raw.TableType) == "GOVERNED" || isSet("transactional"):
		return "it is a transactional table"
	case len(storage.BucketColumns) > 0 || raw.Parameters["spark.sql.sources.schema.numBuckets"] != "":
		return "it is bucketed, and queries would miss rows that are not in their bucket's file"
	case storage.StoredAsSubDirectories && storage.SkewedInfo != nil && len(storage.SkewedInfo.SkewedColumnNames) > 0:
		return "it keeps skewed values in folders of their own"
	case hasSparkPlaceholder(raw):
		return "only Spark can read its columns"
	case storage.SchemaReference != nil:
		return "its columns come from a schema registry"
	case isSet("has_encrypted_data"):
		return "its files are encrypted on the client (has_encrypted_data)"
	case strings.Contains(aws.ToString(storage.InputFormat), "Symlink"):
		return "it lists its files in symlink manifests"
	case t.Definition.Format == "":
		return fmt.Sprintf("its format is %s, not Parquet or ORC", cmp.Or(awsapi.FileFormat(storage), "unknown"))
	case !location.Parse(t.Location).OnS3():
		return fmt.Sprintf("its location %q is not in S3", t.Location)
	}
	return ""
}
