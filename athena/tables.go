package athena

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/fault"
)

// ErrNotFound matches the error for a database or table that does not exist.
// A look-up that was denied or throttled never matches it.
var ErrNotFound = errors.New("no such database or table")

// Table is a table or view as the catalog describes it.
type Table struct {
	Database string `json:"database"`
	Name     string `json:"table"`
	// Kind is hive, iceberg, view, or another format such as delta.
	Kind string `json:"kind"`
	// Format is parquet, orc, json, csv, avro or text, or "" if the catalog does not say.
	Format        string            `json:"format,omitempty"`
	Location      string            `json:"location,omitempty"`
	Comment       string            `json:"comment,omitempty"`
	Columns       []Column          `json:"columns"`
	PartitionKeys []Column          `json:"partition_keys"`
	Properties    map[string]string `json:"properties,omitempty"`
}

// Databases yields the names of the catalog's databases, and ends after an error.
func (c *Client) Databases(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		id, err := c.CatalogID(ctx)
		if err != nil {
			yield("", err)
			return
		}
		for pages := glue.NewGetDatabasesPaginator(c.glue, &glue.GetDatabasesInput{CatalogId: id}); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				yield("", fmt.Errorf("list the databases: %w", err))
				return
			}
			for _, database := range page.DatabaseList {
				if !yield(aws.ToString(database.Name), nil) {
					return
				}
			}
		}
	}
}

// Tables yields a database's tables and views, and ends after an error.
func (c *Client) Tables(ctx context.Context, database string) iter.Seq2[Table, error] {
	database = strings.ToLower(database)
	return func(yield func(Table, error) bool) {
		id, err := c.CatalogID(ctx)
		if err != nil {
			yield(Table{}, err)
			return
		}
		input := &glue.GetTablesInput{CatalogId: id, DatabaseName: &database}
		for pages := glue.NewGetTablesPaginator(c.glue, input); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				yield(Table{}, c.lookupError(fmt.Sprintf("database %q", database), err))
				return
			}
			for i := range page.TableList {
				if !yield(describe(database, &page.TableList[i]), nil) {
					return
				}
			}
		}
	}
}

// Table describes one table or view.
func (c *Client) Table(ctx context.Context, database, name string) (Table, error) {
	database, name = strings.ToLower(database), strings.ToLower(name)
	id, err := c.CatalogID(ctx)
	if err != nil {
		return Table{}, err
	}
	out, err := c.glue.GetTable(ctx, &glue.GetTableInput{CatalogId: id, DatabaseName: &database, Name: &name})
	if err != nil {
		return Table{}, c.lookupError(fmt.Sprintf("table %q", database+"."+name), err)
	}
	if out.Table == nil {
		return Table{}, fmt.Errorf("look up table %q: the answer holds no table", database+"."+name)
	}
	return describe(database, out.Table), nil
}

func (c *Client) lookupError(what string, err error) error {
	if awsapi.NotFound(err) {
		return fault.Mark(ErrNotFound, fmt.Errorf("%s does not exist in %s (%s)", what, c.settings.Catalog, c.config.Region))
	}
	return fmt.Errorf("look up %s: %w", what, err)
}

func describe(database string, table *types.Table) Table {
	storage := cmp.Or(table.StorageDescriptor, &types.StorageDescriptor{})
	// Trino leaves an Iceberg table's location out, and names only its metadata file.
	location, metadata := aws.ToString(storage.Location), table.Parameters["metadata_location"]
	if end := strings.LastIndex(metadata, "/metadata/"); location == "" && end >= 0 {
		location = metadata[:end]
	}
	return Table{
		Database:      database,
		Name:          aws.ToString(table.Name),
		Kind:          awsapi.TableKind(table),
		Format:        awsapi.FileFormat(storage),
		Location:      location,
		Comment:       cmp.Or(table.Parameters["comment"], aws.ToString(table.Description)),
		Columns:       columns(storage.Columns),
		PartitionKeys: columns(table.PartitionKeys),
		Properties:    table.Parameters,
	}
}

func columns(stored []types.Column) []Column {
	described := make([]Column, len(stored))
	for i, column := range stored {
		described[i] = Column{aws.ToString(column.Name), aws.ToString(column.Type), aws.ToString(column.Comment)}
	}
	return described
}
