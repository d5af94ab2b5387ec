package catalog

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/writers"
)

// updateRounds bounds how often an update gives way to other writers.
const updateRounds = 8

// Update gives table the spec's columns, keys, format, location and properties,
// in place, and returns it as it then is. It keeps whatever the spec does not
// speak of, and sends nothing if nothing differs. If the table has changed
// since it was read, Update goes on from the new version, unless that would
// undo the change: then the error is fault.ErrConflict. Partitions are left as
// they are, so delete them before an update that changes the keys.
func (c *Catalog) Update(ctx context.Context, table *Table, spec Spec) (*Table, error) {
	if err := spec.Check(); err != nil {
		return nil, err
	}
	id, err := c.client.CatalogID(ctx)
	if err != nil {
		return nil, err
	}
	base := table
	for range updateRounds {
		if table.Unwritable != "" {
			return nil, fault.Config("table %s cannot be written: %s", table, table.Unwritable)
		}
		input := table.changed(spec, base)
		if reflect.DeepEqual(input, table.input()) {
			return table, nil
		}
		if !table.sameShape(base.input()) || table.changedProperties(spec, base) {
			return nil, fault.Mark(fault.ErrConflict, fmt.Errorf("someone else changed the definition of table %s during the load", table))
		}
		_, err = c.glue.UpdateTable(ctx, &glue.UpdateTableInput{
			CatalogId: id, DatabaseName: &table.Database, TableInput: input, VersionId: table.raw.VersionId,
		})
		// A repeat after a lost reply is refused as stale too, so only reading tells.
		if err != nil && awsapi.Code(err) != "ConcurrentModificationException" && !awsapi.NotFound(err) {
			return nil, fmt.Errorf("update table %s: %w", table, err)
		}
		accepted := err == nil
		if table, err = c.Table(ctx, table.Database, table.Name); err != nil {
			return nil, err
		}
		if table == nil {
			return nil, fault.Mark(fault.ErrConflict, fmt.Errorf("table %s was dropped during the load", base))
		}
		if accepted && table.sameShape(input) {
			return table, nil
		}
	}
	return nil, fault.Mark(fault.ErrConflict, fmt.Errorf("table %s changed under each of %d updates", base, updateRounds))
}

// changedProperties reports whether another writer has, since base, given one
// of the spec's properties a value of its own.
func (t *Table) changedProperties(spec Spec, base *Table) bool {
	for name, wanted := range spec.Properties {
		if value := t.Properties[name]; value != base.Properties[name] && value != wanted {
			return true
		}
	}
	return false
}

// input returns the update that would change nothing.
func (t *Table) input() *types.TableInput {
	raw := t.raw
	storage := *raw.StorageDescriptor
	input := &types.TableInput{
		Name: raw.Name, Description: raw.Description, Owner: raw.Owner, Retention: raw.Retention,
		LastAccessTime: raw.LastAccessTime, LastAnalyzedTime: raw.LastAnalyzedTime, TableType: raw.TableType,
		ViewOriginalText: raw.ViewOriginalText, ViewExpandedText: raw.ViewExpandedText,
		Parameters:        map[string]string{},
		PartitionKeys:     append([]types.Column{}, raw.PartitionKeys...),
		StorageDescriptor: &storage,
	}
	maps.Copy(input.Parameters, raw.Parameters)
	return input
}

// changed returns t with the spec applied. A comment that the spec merely
// carries over from base is not a wish, and yields to a newer one.
func (t *Table) changed(spec Spec, base *Table) *types.TableInput {
	wanted, had := spec.Definition, t.Definition
	wanted.Fields = slices.Clone(wanted.Fields)
	carried := make(map[string]string, len(base.Definition.Fields))
	for _, field := range base.Definition.Fields {
		carried[field.Name] = field.Comment
	}
	for i, field := range wanted.Fields {
		if field.Comment == carried[field.Name] {
			wanted.Fields[i].Comment = ""
		}
	}

	input := t.input()
	old := slices.Concat(input.StorageDescriptor.Columns, input.PartitionKeys)
	input.PartitionKeys = glueColumns(keyFields(wanted), old)
	input.StorageDescriptor = withStorage(*input.StorageDescriptor, wanted.Format, spec.Location, glueColumns(wanted.HiveColumns(), old))
	if wanted.Comment != "" && wanted.Comment != base.Definition.Comment {
		input.Parameters[commentProperty] = OneLine(wanted.Comment)
	}
	if wanted.Format != had.Format {
		input.Parameters[classification] = string(wanted.Format)
		delete(input.Parameters, storages[had.Format].compression)
	}
	// A table that names no codec leaves the choice to each writer, and stays so.
	if wanted.Format != had.Format || (had.Compression != "" && wanted.Compression != "" && wanted.Compression != had.Compression) {
		name, value := compressionProperty(wanted)
		apply(input.Parameters, map[string]string{name: value})
	}
	apply(input.Parameters, spec.Properties)
	if strings.EqualFold(input.Parameters[sparkProvider], string(had.Format)) && wanted.Format != had.Format {
		input.Parameters[sparkProvider] = string(wanted.Format)
	}
	updateSparkSchema(input.Parameters, wanted)
	return input
}

// PropertiesToRestore returns the present values, "" for one that is not set, of the
// properties that an update with these changes may touch. Given to Update, they undo it.
func (t *Table) PropertiesToRestore(changes map[string]string) map[string]string {
	names := []string{commentProperty, classification, storages[writers.Parquet].compression, storages[writers.ORC].compression}
	former := map[string]string{}
	for _, name := range slices.AppendSeq(names, maps.Keys(changes)) {
		former[name] = t.Properties[name]
	}
	for name, value := range t.Properties {
		if strings.HasPrefix(name, sparkSchema) || name == sparkProvider {
			former[name] = value
		}
	}
	return former
}
