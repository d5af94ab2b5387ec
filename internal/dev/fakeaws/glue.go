package fakeaws

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
)

const (
	maxNameLength      = 255
	maxTypeLength      = 131072
	maxCommentLength   = 255
	maxLocationLength  = 2056
	maxParameterLength = 512000
	maxGlueListPage    = 100
)

type empty struct{}

func (s *Server) glueOperation(name string) jsonHandler {
	switch name {
	case "CreateDatabase":
		return handler(s.createDatabase)
	case "GetDatabase":
		return handler(s.getDatabase)
	case "GetDatabases":
		return handler(s.getDatabases)
	case "CreateTable":
		return handler(s.createTable)
	case "UpdateTable":
		return handler(s.updateTable)
	case "DeleteTable":
		return handler(s.deleteTable)
	case "GetTable":
		return handler(s.getTable)
	case "GetTables":
		return handler(s.getTables)
	case "BatchCreatePartition":
		return handler(s.batchCreatePartition)
	case "BatchUpdatePartition":
		return handler(s.batchUpdatePartition)
	case "BatchDeletePartition":
		return handler(s.batchDeletePartition)
	case "BatchGetPartition":
		return handler(s.batchGetPartition)
	case "GetPartition":
		return handler(s.getPartition)
	case "GetPartitions":
		return handler(s.getPartitions)
	}
	return nil
}

func (s *Server) findCatalog(id *string) (*Catalog, *apiError) {
	if id == nil {
		return s.Catalog, nil
	}
	if c := s.catalogs[*id]; c != nil {
		return c, nil
	}
	return nil, cmp.Or(checkLength("catalogId", *id, 1, maxNameLength), Fault{Fail: Denied}.refusal(Glue))
}

func (s *Server) findDatabase(id, name *string) (*database, *apiError) {
	c, refusal := s.findCatalog(id)
	if refusal != nil {
		return nil, refusal
	}
	return c.database(aws.ToString(name))
}

func (s *Server) findTable(id, database, name *string) (*table, *apiError) {
	c, refusal := s.findCatalog(id)
	if refusal != nil {
		return nil, refusal
	}
	return c.table(aws.ToString(database), aws.ToString(name))
}

func (s *Server) createDatabase(_ jsonRequest, in *glue.CreateDatabaseInput) (empty, *apiError) {
	c, refusal := s.findCatalog(in.CatalogId)
	if refusal != nil {
		return empty{}, refusal
	}
	return empty{}, c.createDatabase(*in.DatabaseInput)
}

func (c *Catalog) createDatabase(input types.DatabaseInput) *apiError {
	name := aws.ToString(input.Name)
	if refusal := cmp.Or(checkLine("databaseInput.name", name, 1, maxNameLength), checkParameters(input.Parameters)); refusal != nil {
		return refusal
	}
	if c.databases[strings.ToLower(name)] != nil {
		return invalid(alreadyExists, "Database already exists.")
	}
	d := c.ensureDatabase(name)
	d.Description, d.LocationUri, d.Parameters = input.Description, input.LocationUri, input.Parameters
	return nil
}

func (s *Server) getDatabase(_ jsonRequest, in *glue.GetDatabaseInput) (*glue.GetDatabaseOutput, *apiError) {
	d, refusal := s.findDatabase(in.CatalogId, in.Name)
	if refusal != nil {
		return nil, refusal
	}
	return &glue.GetDatabaseOutput{Database: &d.Database}, nil
}

func (s *Server) getDatabases(_ jsonRequest, in *glue.GetDatabasesInput) (*glue.GetDatabasesOutput, *apiError) {
	c, refusal := s.findCatalog(in.CatalogId)
	if refusal != nil {
		return nil, refusal
	}
	names, next, refusal := s.page(slices.Sorted(maps.Keys(c.databases)), in.NextToken, in.MaxResults, maxGlueListPage)
	out := &glue.GetDatabasesOutput{NextToken: next}
	for _, name := range names {
		out.DatabaseList = append(out.DatabaseList, c.databases[name].Database)
	}
	return out, refusal
}

const alreadyExists = "AlreadyExistsException"

func (s *Server) createTable(_ jsonRequest, in *glue.CreateTableInput) (empty, *apiError) {
	d, refusal := s.findDatabase(in.CatalogId, in.DatabaseName)
	if refusal != nil {
		return empty{}, refusal
	}
	if in.OpenTableFormatInput != nil {
		return empty{}, notImplemented("OpenTableFormatInput")
	}
	return empty{}, d.createTable(in.TableInput)
}

func (d *database) createTable(input *types.TableInput) *apiError {
	if refusal := checkTable(input); refusal != nil {
		return refusal
	}
	if d.tables[strings.ToLower(*input.Name)] != nil {
		return invalid(alreadyExists, "Table already exists.")
	}
	d.put(*input)
	return nil
}

func (s *Server) updateTable(_ jsonRequest, in *glue.UpdateTableInput) (empty, *apiError) {
	if refusal := checkTable(in.TableInput); refusal != nil {
		return empty{}, refusal
	}
	t, refusal := s.findTable(in.CatalogId, in.DatabaseName, in.TableInput.Name)
	if refusal != nil {
		return empty{}, refusal
	}
	if in.VersionId != nil && *in.VersionId != *t.VersionId {
		return empty{}, invalid("ConcurrentModificationException", "Update table failed due to concurrent modifications.")
	}
	s.catalogs[*t.CatalogId].databases[*t.DatabaseName].put(*in.TableInput)
	return empty{}, nil
}

func (s *Server) deleteTable(_ jsonRequest, in *glue.DeleteTableInput) (empty, *apiError) {
	t, refusal := s.findTable(in.CatalogId, in.DatabaseName, in.Name)
	if refusal == nil {
		delete(s.catalogs[*t.CatalogId].databases[*t.DatabaseName].tables, *t.Name)
	}
	return empty{}, refusal
}

func (s *Server) getTable(_ jsonRequest, in *glue.GetTableInput) (*glue.GetTableOutput, *apiError) {
	t, refusal := s.findTable(in.CatalogId, in.DatabaseName, in.Name)
	if refusal != nil {
		return nil, refusal
	}
	return &glue.GetTableOutput{Table: &t.Table}, nil
}

func (s *Server) getTables(_ jsonRequest, in *glue.GetTablesInput) (*glue.GetTablesOutput, *apiError) {
	d, refusal := s.findDatabase(in.CatalogId, in.DatabaseName)
	if refusal != nil {
		return nil, refusal
	}
	names, refusal := matching(slices.Sorted(maps.Keys(d.tables)), in.Expression)
	if refusal != nil {
		return nil, refusal
	}
	names, next, refusal := s.page(names, in.NextToken, in.MaxResults, maxGlueListPage)
	out := &glue.GetTablesOutput{NextToken: next}
	for _, name := range names {
		out.TableList = append(out.TableList, d.tables[name].Table)
	}
	return out, refusal
}

// checkLine applies Glue's single-line string pattern, which allows no control character but tab.
func checkLine(what, text string, least, most int) *apiError {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\t' }) {
		return invalid("ValidationException", "1 validation error detected: Value at '%s' failed to satisfy constraint: Member must satisfy the single-line string pattern", what)
	}
	return checkLength(what, text, least, most)
}

func checkTable(input *types.TableInput) *apiError {
	if input == nil {
		return invalid("InvalidInputException", "TableInput is required.")
	}
	return cmp.Or(
		checkLine("table.name", aws.ToString(input.Name), 1, maxNameLength),
		checkLength("table.description", aws.ToString(input.Description), 0, 2048),
		checkColumns(input.PartitionKeys),
		checkStorage(input.StorageDescriptor),
		checkParameters(input.Parameters),
	)
}

func checkStorage(storage *types.StorageDescriptor) *apiError {
	if storage == nil {
		return nil
	}
	return cmp.Or(
		checkLength("storageDescriptor.location", aws.ToString(storage.Location), 0, maxLocationLength),
		checkColumns(storage.Columns),
		checkParameters(storage.Parameters),
	)
}

func checkColumns(columns []types.Column) *apiError {
	for _, column := range columns {
		if refusal := cmp.Or(
			checkLine("column.name", aws.ToString(column.Name), 1, maxNameLength),
			checkLine("column.type", aws.ToString(column.Type), 0, maxTypeLength),
			checkLine("column.comment", aws.ToString(column.Comment), 0, maxCommentLength),
			checkParameters(column.Parameters),
		); refusal != nil {
			return refusal
		}
	}
	return nil
}

func checkParameters(parameters map[string]string) *apiError {
	for name, value := range parameters {
		if refusal := cmp.Or(checkLine("parameters.key", name, 1, maxNameLength), checkLength("parameters.value", value, 0, maxParameterLength)); refusal != nil {
			return refusal
		}
	}
	return nil
}
