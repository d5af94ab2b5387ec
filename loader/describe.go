package loader

import (
	"context"
	"fmt"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/table/target"
)

// Description is a table as the next load would find it.
type Description struct {
	Database      string   `json:"database"`
	Table         string   `json:"table"`
	Location      string   `json:"location"`
	TableFormat   string   `json:"table_format"`
	Format        string   `json:"format"`
	Compression   string   `json:"compression"`
	Comment       string   `json:"comment,omitempty"`
	Columns       []Column `json:"columns"`
	PartitionKeys []Column `json:"partition_keys"`
	// PartitionBy says where the partitions' values come from, as Config.PartitionBy does.
	PartitionBy []string `json:"partition_by"`
	DDL         string   `json:"ddl"`
}

// Describe returns the definition of the table at a location, a local one too.
// If there is none, the error matches [athena.ErrNotFound].
func Describe(ctx context.Context, config Config) (Description, error) {
	config.IfExists, config.Key, config.LoadID, config.DryRun = Append, nil, "", true
	s, err := newTableSession(ctx, config)
	if err != nil {
		return Description{}, err
	}
	defer s.close()
	request, err := s.request()
	if err != nil {
		return Description{}, err
	}
	if request.Register == target.RegisterAthena {
		request.Register = target.RegisterGlue // Looking needs no place for query results.
	}
	table, err := s.TableFormat.Open(ctx, request)
	if err != nil {
		return Description{}, err
	}
	definition := table.State().Definition
	if definition == nil {
		return Description{}, fmt.Errorf("%s holds no table: %w", s.Location, athena.ErrNotFound)
	}
	plan, err := table.Prepare(*definition)
	d := Description{
		Database: s.Database, Table: s.Table, Location: s.Location, TableFormat: s.TableFormat.Name(), Format: string(definition.Format),
		Compression: string(definition.Compression), Comment: definition.Comment, PartitionBy: []string{}, DDL: plan.DDL,
	}
	d.Columns, d.PartitionKeys = columnsOf(*definition, s.iceberg())
	for _, key := range definition.PartitionKeys {
		d.PartitionBy = append(d.PartitionBy, key.String())
	}
	return d, err
}
