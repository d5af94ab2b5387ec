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
	"github.com/athenaload/athenaload/internal/store/location"
)

const (
	alreadyExists = "AlreadyExistsException"
	notFound      = "EntityNotFoundException"
)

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

// folder returns a location that Glue holds as an s3:// URL with one final slash.
func folder(text string) string {
	if text == "" {
		return ""
	}
	if parsed := location.Parse(text); parsed.OnS3() {
		text = parsed.String()
	}
	return strings.TrimRight(text, "/") + "/"
}

// stored returns a folder as Athena and Hive record it: without the final
// slash, except at a bucket's root.
func stored(folder string) *string {
	if !location.Parse(folder).IsRoot() {
		folder = strings.TrimSuffix(folder, "/")
	}
	return &folder
}
