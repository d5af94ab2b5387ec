// Package catalog keeps Hive tables and their partitions in Glue. Every change
// that it makes can be repeated, after a lost reply or by another process.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/fault"
)

const alreadyExists = "AlreadyExistsException"

// Catalog is the Glue catalog of a connection. It is safe for concurrent use.
type Catalog struct {
	client *athena.Client
	glue   *glue.Client
	policy awsapi.Policy
}

// New sends no request.
func New(client *athena.Client) *Catalog {
	config := client.Config()
	return &Catalog{client: client, glue: glue.NewFromConfig(config), policy: awsapi.PolicyOf(config)}
}

// CheckDatabase fails unless the database exists. The error for a missing one
// matches both athena.ErrNotFound and fault.ErrConfig.
func (c *Catalog) CheckDatabase(ctx context.Context, database string) error {
	id, err := c.client.CatalogID(ctx)
	if err != nil {
		return err
	}
	_, err = c.glue.GetDatabase(ctx, &glue.GetDatabaseInput{CatalogId: id, Name: &database})
	if awsapi.NotFound(err) {
		return fault.Mark(athena.ErrNotFound, fault.Config(
			"database %q does not exist in %s: add --create-database, or check --database and --region", database, c.client.Config().Region))
	}
	if err != nil {
		return fmt.Errorf("look up database %q: %w", database, err)
	}
	return nil
}

// CreateDatabase creates the database unless it exists. It looks first, so that
// only the first load needs the permission to create.
func (c *Catalog) CreateDatabase(ctx context.Context, database string) error {
	if err := c.CheckDatabase(ctx, database); !errors.Is(err, athena.ErrNotFound) {
		return err
	}
	id, err := c.client.CatalogID(ctx)
	if err != nil {
		return err
	}
	_, err = c.glue.CreateDatabase(ctx, &glue.CreateDatabaseInput{CatalogId: id, DatabaseInput: &types.DatabaseInput{Name: &database}})
	if err != nil && awsapi.Code(err) != alreadyExists {
		return fmt.Errorf("create database %q: %w", database, err)
	}
	return nil
}

// ResultLocation is [athena.Client.ResultLocation].
func (c *Catalog) ResultLocation(ctx context.Context) (string, error) {
	return c.client.ResultLocation(ctx)
}

// Neighbour is a table whose location overlaps another's.
type Neighbour struct {
	Name, Location string
	// Inside is set if Location is the prefix or lies under it. Otherwise it holds the prefix.
	Inside bool
}

// Neighbours returns the database's tables, other than the named one, whose
// location lies in or around prefix. A missing database has none.
func (c *Catalog) Neighbours(ctx context.Context, database, except, prefix string) ([]Neighbour, error) {
	prefix = folder(prefix)
	var found []Neighbour
	for table, err := range c.client.Tables(ctx, database) {
		if errors.Is(err, athena.ErrNotFound) {
			break
		}
		if err != nil {
			return nil, err
		}
		location := folder(table.Location)
		inside := strings.HasPrefix(location, prefix)
		if location != "" && !strings.EqualFold(table.Name, except) && (inside || strings.HasPrefix(prefix, location)) {
			found = append(found, Neighbour{table.Name, location, inside})
		}
	}
	return found, nil
}

// folder returns a stored location as an s3:// URL with one final slash, so
// that sales is no prefix of sales_2023.
func folder(location string) string {
	if location == "" {
		return ""
	}
	if scheme, rest, _ := strings.Cut(location, "://"); scheme == "s3a" || scheme == "s3n" {
		location = "s3://" + rest
	}
	return strings.TrimRight(location, "/") + "/"
}

// stored returns a location as Athena and Hive record it: without the final
// slash, except at a bucket's root.
func stored(location string) *string {
	if strings.Count(location, "/") > len("///") {
		location = strings.TrimSuffix(location, "/")
	}
	return &location
}
