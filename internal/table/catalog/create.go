package catalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
)

// Numbers in Athena's error catalog.
const (
	glueThrottled = 1401
	s3Throttled   = 1403
	notPermitted  = 1500
)

// Created is the outcome of [Catalog.Create].
type Created struct {
	Table *Table
	// QueryID is "" unless Athena ran the DDL.
	QueryID  string
	Warnings []string
}

// Create creates the table and reads it back. A table that is there already
// with this location, format and columns counts as created; any other is
// fault.ErrConflict. After another error the table may still have been created.
func (c *Catalog) Create(ctx context.Context, spec Spec, register target.Register) (Created, error) {
	var created Created
	if err := spec.Check(); err != nil {
		return created, err
	}
	ddl := DDL(spec)
	if register == target.RegisterAthena && len(ddl) > awsapi.MaxStatementBytes {
		register = target.RegisterGlue
		created.Warnings = append(created.Warnings, fmt.Sprintf(
			"the table was created through Glue: its DDL has %d bytes, and Athena takes %d", len(ddl), awsapi.MaxStatementBytes))
	}
	var failure error
	if register == target.RegisterAthena {
		created.QueryID, failure = c.RunDDL(ctx, spec.Database, ddl)
	} else {
		failure = c.createInGlue(ctx, spec)
	}
	// Only reading the table tells, since a request can fail and have worked, and the reverse.
	table, err := c.Table(ctx, spec.Database, spec.Name)
	switch name := spec.Database + "." + spec.Name; {
	case table == nil && failure != nil:
		return created, fmt.Errorf("create table %s: %w", name, failure)
	case err != nil:
		return created, err
	case table == nil && register == target.RegisterAthena:
		return created, fmt.Errorf("query %s succeeded in Athena, but Glue has no table %s: with an emulator, use --register glue", created.QueryID, name)
	case table == nil:
		return created, fmt.Errorf("table %s was gone from Glue as soon as it was created", name)
	case table.Unwritable != "" || !table.sameShape(spec.input()):
		return created, fault.Mark(fault.ErrConflict, fmt.Errorf("a different table %s has been created meanwhile, at %q", name, table.Location))
	}
	created.Table = table
	return created, nil
}

// DropCreated drops a table, if it is still there. It undoes Create and is for
// nothing else, since a drop loses the table's grants.
func (c *Catalog) DropCreated(ctx context.Context, table *Table) error {
	id, err := c.client.CatalogID(ctx)
	if err != nil {
		return err
	}
	_, err = c.glue.DeleteTable(ctx, &glue.DeleteTableInput{CatalogId: id, DatabaseName: &table.Database, Name: &table.Name})
	if err != nil && !awsapi.NotFound(err) {
		return fmt.Errorf("drop table %s: %w", table, err)
	}
	return nil
}

// RunDDL runs a statement in the database and returns its query's id. It runs
// the statement again if Athena accepted it and then met a passing fault.
func (c *Catalog) RunDDL(ctx context.Context, database, ddl string) (string, error) {
	var budget awsapi.Budget
	for {
		status, err := c.client.Exec(ctx, athena.Query{SQL: ddl, Database: database})
		failed, ok := errors.AsType[*athena.QueryError](err)
		if !ok {
			return status.ID, err
		}
		code := awsapi.WrappedCode(failed.Reason)
		throttled := failed.Type == glueThrottled || failed.Type == s3Throttled || awsapi.ThrottleCode(code)
		switch {
		case failed.Type == notPermitted || code == "AccessDeniedException":
			return status.ID, awsapi.ExplainDenial(err, "glue:CreateTable, and s3:PutObject on the query results,")
		case !throttled && !failed.Retryable:
			return status.ID, err
		}
		if err := c.policy.Wait(ctx, &budget, err, throttled); err != nil {
			return status.ID, err
		}
	}
}

func (c *Catalog) createInGlue(ctx context.Context, spec Spec) error {
	id, err := c.client.CatalogID(ctx)
	if err != nil {
		return err
	}
	_, err = c.glue.CreateTable(ctx, &glue.CreateTableInput{CatalogId: id, DatabaseName: &spec.Database, TableInput: spec.input()})
	return err
}

// input is the table that Athena makes of the spec's DDL.
func (s Spec) input() *types.TableInput {
	properties := s.properties()
	properties["EXTERNAL"] = "TRUE"
	apply(properties, map[string]string{commentProperty: OneLine(s.Definition.Comment)})
	return &types.TableInput{
		Name:          &s.Name,
		TableType:     aws.String("EXTERNAL_TABLE"),
		Parameters:    properties,
		PartitionKeys: glueColumns(keyFields(s.Definition), nil),
		StorageDescriptor: withStorage(types.StorageDescriptor{NumberOfBuckets: -1},
			s.Definition.Format, s.Location, glueColumns(s.Definition.HiveColumns(), nil)),
	}
}

func (t *Table) sameShape(input *types.TableInput) bool {
	return sameFiles(t.raw.StorageDescriptor, input.StorageDescriptor) && sameColumns(t.raw.PartitionKeys, input.PartitionKeys)
}
