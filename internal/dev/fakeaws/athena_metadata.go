package fakeaws

import (
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/athena"
	"github.com/aws/aws-sdk-go-v2/service/athena/types"
)

const (
	maxMetadataPage = 50
	maxMetadataName = 128
)

func (s *Server) getWorkgroup(_ jsonRequest, in *athena.GetWorkGroupInput) (*athena.GetWorkGroupOutput, *apiError) {
	group, found := s.workgroups[aws.ToString(in.WorkGroup)]
	if !found {
		return nil, invalidRequest("WorkGroup %s is not found.", aws.ToString(in.WorkGroup))
	}
	out := &types.WorkGroup{Name: in.WorkGroup, State: types.WorkGroupStateEnabled, Configuration: &types.WorkGroupConfiguration{
		EnforceWorkGroupConfiguration:    &group.Enforce,
		ManagedQueryResultsConfiguration: &types.ManagedQueryResultsConfiguration{Enabled: group.ManagedResults},
		ResultConfiguration:              &types.ResultConfiguration{},
	}}
	if group.OutputLocation != "" {
		out.Configuration.ResultConfiguration.OutputLocation = &group.OutputLocation
	}
	if group.Disabled {
		out.State = types.WorkGroupStateDisabled
	}
	return &athena.GetWorkGroupOutput{WorkGroup: out}, nil
}

func (s *Server) getDataCatalog(_ jsonRequest, in *athena.GetDataCatalogInput) (*athena.GetDataCatalogOutput, *apiError) {
	entry, found := s.dataCatalogs[strings.ToLower(aws.ToString(in.Name))]
	if !found {
		return nil, invalidRequest("DataCatalog %s was not found", aws.ToString(in.Name))
	}
	out := &types.DataCatalog{Name: &entry.name, Type: types.DataCatalogType(entry.kind)}
	if entry.account != "" {
		out.Parameters = map[string]string{"catalog-id": entry.account}
	}
	return &athena.GetDataCatalogOutput{DataCatalog: out}, nil
}

// glueBehind returns the Glue catalog that one of Athena's stands for.
func (s *Server) glueBehind(name string) (*Catalog, *apiError) {
	if s.options.AthenaOnly {
		return nil, notImplemented("table metadata with AthenaOnly")
	}
	if c := s.catalogs[s.dataCatalogs[strings.ToLower(name)].account]; c != nil {
		return c, nil
	}
	return nil, invalidRequest("Catalog %s does not exist, or is not a Glue catalog", name)
}

func (s *Server) databaseBehind(catalog, name *string) (*database, *apiError) {
	c, refusal := s.glueBehind(aws.ToString(catalog))
	if refusal != nil {
		return nil, refusal
	}
	d, refusal := c.database(aws.ToString(name))
	if refusal != nil {
		return nil, wrapInMetadata(refusal)
	}
	return d, nil
}

func (s *Server) getDatabaseMetadata(_ jsonRequest, in *athena.GetDatabaseInput) (*athena.GetDatabaseOutput, *apiError) {
	d, refusal := s.databaseBehind(in.CatalogName, in.DatabaseName)
	if refusal != nil {
		return nil, refusal
	}
	return &athena.GetDatabaseOutput{Database: clone[*types.Database](d.Database)}, nil
}

func (s *Server) listDatabases(_ jsonRequest, in *athena.ListDatabasesInput) (*athena.ListDatabasesOutput, *apiError) {
	c, refusal := s.glueBehind(aws.ToString(in.CatalogName))
	if refusal != nil {
		return nil, refusal
	}
	names, next, refusal := s.page(slices.Sorted(maps.Keys(c.databases)), in.NextToken, in.MaxResults, maxMetadataPage)
	out := &athena.ListDatabasesOutput{NextToken: next}
	for _, name := range names {
		out.DatabaseList = append(out.DatabaseList, clone[types.Database](c.databases[name].Database))
	}
	return out, refusal
}

func (s *Server) getTableMetadata(_ jsonRequest, in *athena.GetTableMetadataInput) (*athena.GetTableMetadataOutput, *apiError) {
	name := aws.ToString(in.TableName)
	if len(name) > maxMetadataName {
		return nil, invalidRequest("tableName must have at most %d characters", maxMetadataName)
	}
	d, refusal := s.databaseBehind(in.CatalogName, in.DatabaseName)
	if refusal != nil {
		return nil, refusal
	}
	t := d.tables[strings.ToLower(name)]
	if t == nil {
		return nil, wrapInMetadata(notFound("Table %s not found.", name))
	}
	return &athena.GetTableMetadataOutput{TableMetadata: new(t.metadata())}, nil
}

func (s *Server) listTableMetadata(_ jsonRequest, in *athena.ListTableMetadataInput) (*athena.ListTableMetadataOutput, *apiError) {
	d, refusal := s.databaseBehind(in.CatalogName, in.DatabaseName)
	if refusal != nil {
		return nil, refusal
	}
	names, refusal := matching(slices.Sorted(maps.Keys(d.tables)), in.Expression)
	if refusal != nil {
		return nil, refusal
	}
	names, next, refusal := s.page(names, in.NextToken, in.MaxResults, maxMetadataPage)
	out := &athena.ListTableMetadataOutput{NextToken: next}
	for _, name := range names {
		out.TableMetadataList = append(out.TableMetadataList, d.tables[name].metadata())
	}
	return out, refusal
}

// metadata is Athena's view of a table, which folds its storage into its parameters.
func (t *table) metadata() types.TableMetadata {
	m := clone[types.TableMetadata](t.Table)
	storage := t.StorageDescriptor
	if storage == nil {
		return m
	}
	m.Columns = clone[[]types.Column](storage.Columns)
	m.Parameters = map[string]string{
		"location":     aws.ToString(storage.Location),
		"inputformat":  aws.ToString(storage.InputFormat),
		"outputformat": aws.ToString(storage.OutputFormat),
	}
	if storage.SerdeInfo != nil {
		m.Parameters["serde.serialization.lib"] = aws.ToString(storage.SerdeInfo.SerializationLibrary)
	}
	maps.Copy(m.Parameters, t.Parameters)
	return m
}
