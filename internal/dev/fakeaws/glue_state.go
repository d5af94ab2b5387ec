package fakeaws

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
)

// Catalog is one account's Glue catalog. Its methods take and return copies.
type Catalog struct {
	server    *Server
	account   string
	databases map[string]*database
}

type database struct {
	types.Database
	tables map[string]*table
}

type table struct {
	types.Table
	partitions map[string]types.Partition
}

// AddCatalog returns the Glue catalog of an account, and registers it in Athena
// under name. Glue denies access to the catalog of an account that was not added.
func (s *Server) AddCatalog(name, account string) *Catalog {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.catalogs[account] == nil {
		s.catalogs[account] = &Catalog{s, account, map[string]*database{}}
	}
	s.dataCatalogs[strings.ToLower(name)] = dataCatalog{name, "GLUE", account}
	return s.catalogs[account]
}

// CreateDatabase adds a database, if it is not there.
func (c *Catalog) CreateDatabase(name string) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	c.ensureDatabase(name)
}

// Databases returns the databases' names in order.
func (c *Catalog) Databases() []string {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	return slices.Sorted(maps.Keys(c.databases))
}

// PutTable creates a table, and its database if need be, or updates it to its
// next version. It checks nothing.
func (c *Catalog) PutTable(database string, input types.TableInput) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	c.ensureDatabase(database).put(input)
}

// DeleteTable drops a table and its partitions.
func (c *Catalog) DeleteTable(database, name string) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	if d, refusal := c.database(database); refusal == nil {
		delete(d.tables, strings.ToLower(name))
	}
}

// Table returns a table, if there is one.
func (c *Catalog) Table(database, name string) (types.Table, bool) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	t, refusal := c.table(database, name)
	if refusal != nil {
		return types.Table{}, false
	}
	return clone[types.Table](t.Table), true
}

// Tables returns the names of a database's tables in order.
func (c *Catalog) Tables(database string) []string {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	if d, refusal := c.database(database); refusal == nil {
		return slices.Sorted(maps.Keys(d.tables))
	}
	return nil
}

// PutPartition creates or replaces a partition. It panics if the table is missing.
func (c *Catalog) PutPartition(database, table string, input types.PartitionInput) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	t, refusal := c.table(database, table)
	if refusal != nil {
		panic("fakeaws: " + refusal.message)
	}
	t.put(clone[types.PartitionInput](input))
}

// Partitions returns a table's partitions in the order of their values.
func (c *Catalog) Partitions(database, table string) []types.Partition {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	t, refusal := c.table(database, table)
	if refusal != nil {
		return nil
	}
	var partitions []types.Partition
	for _, id := range slices.Sorted(maps.Keys(t.partitions)) {
		partitions = append(partitions, t.partitions[id])
	}
	return clone[[]types.Partition](partitions)
}

func (c *Catalog) ensureDatabase(name string) *database {
	name = strings.ToLower(name)
	if c.databases[name] == nil {
		c.databases[name] = &database{types.Database{Name: &name, CatalogId: &c.account, CreateTime: aws.Time(time.Now())}, map[string]*table{}}
	}
	return c.databases[name]
}

func notFound(format string, args ...any) *apiError {
	return invalid("EntityNotFoundException", format, args...)
}

func (c *Catalog) database(name string) (*database, *apiError) {
	if refusal := checkLength("databaseName", name, 1, maxNameLength); refusal != nil {
		return nil, refusal
	}
	if d := c.databases[strings.ToLower(name)]; d != nil {
		return d, nil
	}
	return nil, notFound("Database %s not found.", name)
}

func (c *Catalog) table(database, name string) (*table, *apiError) {
	d, refusal := c.database(database)
	if refusal = cmp.Or(checkLength("name", name, 1, maxNameLength), refusal); refusal != nil {
		return nil, refusal
	}
	if t := d.tables[strings.ToLower(name)]; t != nil {
		return t, nil
	}
	return nil, notFound("Table %s not found.", name)
}

func (d *database) put(input types.TableInput) {
	name := strings.ToLower(aws.ToString(input.Name))
	next := clone[types.Table](input)
	next.Name, next.DatabaseName, next.CatalogId = &name, d.Name, d.CatalogId
	next.UpdateTime = aws.Time(time.Now())
	next.CreateTime, next.VersionId = next.UpdateTime, aws.String("0")
	lowerNames(next.PartitionKeys)
	if next.StorageDescriptor != nil {
		lowerNames(next.StorageDescriptor.Columns)
	}
	t := d.tables[name]
	if t == nil {
		d.tables[name] = &table{next, map[string]types.Partition{}}
		return
	}
	version, _ := strconv.Atoi(*t.VersionId)
	next.CreateTime, next.VersionId = t.CreateTime, aws.String(strconv.Itoa(version+1))
	t.Table = next
}

func lowerNames(columns []types.Column) {
	for i := range columns {
		columns[i].Name = aws.String(strings.ToLower(aws.ToString(columns[i].Name)))
	}
}

func partitionID(values []string) string { return strings.Join(values, "\x00\x00") }

func (t *table) put(input types.PartitionInput) {
	t.partitions[partitionID(input.Values)] = types.Partition{
		CatalogId: t.CatalogId, DatabaseName: t.DatabaseName, TableName: t.Name, CreationTime: aws.Time(time.Now()),
		Values: input.Values, StorageDescriptor: input.StorageDescriptor, Parameters: input.Parameters,
		LastAccessTime: input.LastAccessTime, LastAnalyzedTime: input.LastAnalyzedTime,
	}
}
