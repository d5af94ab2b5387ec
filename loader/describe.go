package loader

import (
	"context"

	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/run"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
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
	// JSONKeys has, by path, the keys of each column and struct field whose name does not tell them, as after a rename.
	JSONKeys map[string][]string `json:"json_keys,omitempty"`
	// PartitionBy says where the partitions' values come from, as Config.PartitionBy does.
	PartitionBy []string `json:"partition_by"`
	// ExtraFields is what the table remembers to do with a new field, unless that is to add it.
	ExtraFields ExtraFields `json:"extra_fields,omitempty"`
	// These are remembered too.
	Source     Source   `json:"source,omitempty"`
	Drop       []string `json:"drop,omitempty"`
	JQ         string   `json:"jq,omitempty"`
	SortBy     string   `json:"sort_by,omitempty"`
	Provenance bool     `json:"provenance,omitempty"`
	Key        []string `json:"key,omitempty"`
	SequenceBy []string `json:"sequence_by,omitempty"`
	DeleteWhen string   `json:"delete_when,omitempty"`
	// History is set if the table keeps every version of a key, as [SCD2] has it.
	History bool   `json:"history,omitempty"`
	DDL     string `json:"ddl"`
}

// Describe returns the definition of the table at a location, a local one too.
// If there is none, the error matches [athena.ErrNotFound].
func Describe(ctx context.Context, config Config) (Description, error) {
	session, err := run.OpenSession(ctx, config.settings(), config.process())
	if err != nil {
		return Description{}, err
	}
	defer session.Close()
	report, err := session.Describe(ctx)
	if err != nil {
		return Description{}, err
	}
	result, definition := newResult(report), report.Definition
	d := Description{
		Database: result.Database, Table: result.Table, Location: result.Location, TableFormat: result.TableFormat,
		Format: string(definition.Format), Compression: string(definition.Compression), Comment: definition.Comment,
		Columns: result.Columns, PartitionKeys: result.PartitionKeys, PartitionBy: []string{}, DDL: result.DDL,
		ExtraFields: ExtraFields(definition.Remembered.ExtraFields),
		SortBy:      target.SortOrder(definition.Remembered.SortBy), Provenance: definition.Remembered.Provenance,
		Source: Source(definition.Remembered.Source), Drop: definition.Remembered.Drop, JQ: definition.Remembered.JQ,
		Key: definition.Remembered.Key, SequenceBy: definition.Remembered.SequenceBy,
		DeleteWhen: definition.Remembered.DeleteWhen, History: definition.Remembered.History,
	}
	for _, key := range definition.PartitionKeys {
		d.PartitionBy = append(d.PartitionBy, key.String())
	}
	d.JSONKeys = map[string][]string{}
	d.addJSONKeys(schema.StructOf(definition.Fields...), "")
	return d, nil
}

func (d *Description) addJSONKeys(t schema.Type, parent string) {
	for _, f := range t.Fields {
		path := fieldpath.Join(parent, t.Kind, f.Name)
		if declare.NamedApart(f) {
			d.JSONKeys[path] = f.Keys
		}
		d.addJSONKeys(f.Type, path)
	}
}
