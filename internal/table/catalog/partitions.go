package catalog

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/writers"
)

// The most partitions that Glue takes or gives in one call.
const (
	perWrite  = 100
	perDelete = 25
	perRead   = 1000
)

// Partition is a partition's entry in the catalog.
type Partition struct {
	// Values are raw, with partition.HiveNull for null.
	Values []string
	// Location is an s3:// URL with a final slash.
	Location string
	// Format is filled in by look-ups, and is "" for one that we do not write.
	// A partition that is written takes its table's, but for [Catalog.UpdateColumns].
	Format writers.Format
}

// PartitionAt returns the partition with these values at Hive's path under location.
func PartitionAt(location string, keys []partition.Key, values []partition.Value) Partition {
	p := Partition{Location: location + partition.Path(keys, values)}
	for _, value := range values {
		p.Values = append(p.Values, value.Hive())
	}
	return p
}

// Check refuses, as fault.ErrConfig, a partition that Glue would not take.
func (p Partition) Check() error {
	for _, value := range p.Values {
		if utf8.RuneCountInString(value) > maxPartitionValue {
			return fault.Config("the partition value %.40q… has more than the %d characters that Glue takes: choose another key for --partition-by", value, maxPartitionValue)
		}
	}
	return nil
}

func partitionOf(raw types.Partition) Partition {
	storage := cmp.Or(raw.StorageDescriptor, &types.StorageDescriptor{})
	return Partition{Values: raw.Values, Location: folder(aws.ToString(storage.Location)), Format: formatOf(storage)}
}

// Partitions lists all of the table's partitions.
func (c *Catalog) Partitions(ctx context.Context, table *Table) ([]Partition, error) {
	var all []Partition
	for raw, err := range c.list(ctx, table, false) {
		if err != nil {
			return nil, err
		}
		all = append(all, partitionOf(raw))
	}
	return all, nil
}

func (c *Catalog) list(ctx context.Context, table *Table, withColumns bool) iter.Seq2[types.Partition, error] {
	return func(yield func(types.Partition, error) bool) {
		id, err := c.client.CatalogID(ctx)
		if err != nil {
			yield(types.Partition{}, err)
			return
		}
		pages := glue.NewGetPartitionsPaginator(c.glue, &glue.GetPartitionsInput{
			CatalogId: id, DatabaseName: &table.Database, TableName: &table.Name,
			ExcludeColumnSchema: aws.Bool(!withColumns), MaxResults: aws.Int32(perRead),
		})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				yield(types.Partition{}, fmt.Errorf("list the partitions of %s: %w", table, err))
				return
			}
			for _, raw := range page.Partitions {
				if !yield(raw, nil) {
					return
				}
			}
		}
	}
}

// FindPartitions returns, in no order, the entries that the table has for these
// partitions' values. Its cost does not grow with the table.
func (c *Catalog) FindPartitions(ctx context.Context, table *Table, partitions []Partition) ([]Partition, error) {
	layouts, err := c.Layouts(ctx, table, partitions)
	var found []Partition
	for _, layout := range layouts {
		found = append(found, layout.Partition)
	}
	return found, err
}

// CreatePartitions adds the partitions that the table lacks, and leaves the others as they are.
func (c *Catalog) CreatePartitions(ctx context.Context, table *Table, partitions []Partition) error {
	err := c.inBatches(ctx, partitions, perWrite, func(ctx context.Context, id *string, batch []Partition) error {
		_, err := c.create(ctx, id, table, batch)
		return err
	})
	if err != nil {
		return fmt.Errorf("add partitions to %s: %w", table, err)
	}
	return nil
}

// PutPartitions adds the partitions that the table lacks, and updates those
// whose location, format or columns differ, keeping their other settings.
func (c *Catalog) PutPartitions(ctx context.Context, table *Table, partitions []Partition) error {
	err := c.inBatches(ctx, partitions, perWrite, func(ctx context.Context, id *string, batch []Partition) error {
		existing, err := c.create(ctx, id, table, batch)
		if err != nil {
			return err
		}
		return c.update(ctx, id, table, existing, true)
	})
	if err != nil {
		return fmt.Errorf("register partitions of %s: %w", table, err)
	}
	return nil
}

// UpdateColumns gives the table's columns to those of the partitions that are still at their locations.
// Each gets its own Format, or if that is "" the table's.
func (c *Catalog) UpdateColumns(ctx context.Context, table *Table, partitions []Partition) error {
	err := c.inBatches(ctx, partitions, perWrite, func(ctx context.Context, id *string, batch []Partition) error {
		return c.update(ctx, id, table, batch, false)
	})
	if err != nil {
		return fmt.Errorf("update the columns of partitions of %s: %w", table, err)
	}
	return nil
}

// DeletePartitions removes the entries with these partitions' values, if there
// are any. It leaves their files.
func (c *Catalog) DeletePartitions(ctx context.Context, table *Table, partitions []Partition) error {
	err := c.inBatches(ctx, partitions, perDelete, func(ctx context.Context, id *string, batch []Partition) error {
		_, err := c.sendWithRetries(ctx, batch, "glue:BatchDeletePartition", notFound, func(batch []Partition) ([]types.PartitionError, error) {
			out, err := c.glue.BatchDeletePartition(ctx, &glue.BatchDeletePartitionInput{
				CatalogId: id, DatabaseName: &table.Database, TableName: &table.Name, PartitionsToDelete: valueLists(batch),
			})
			if err != nil {
				return nil, err
			}
			return out.Errors, nil
		})
		return err
	})
	if err != nil {
		return fmt.Errorf("remove partitions from %s: %w", table, err)
	}
	return nil
}

// create returns the partitions that were there already.
func (c *Catalog) create(ctx context.Context, id *string, table *Table, batch []Partition) ([]Partition, error) {
	return c.sendWithRetries(ctx, batch, "glue:BatchCreatePartition", alreadyExists, func(batch []Partition) ([]types.PartitionError, error) {
		input := &glue.BatchCreatePartitionInput{CatalogId: id, DatabaseName: &table.Database, TableName: &table.Name}
		inherited := *table.raw.StorageDescriptor
		inherited.AdditionalLocations = nil
		for _, p := range batch {
			input.PartitionInputList = append(input.PartitionInputList,
				types.PartitionInput{Values: p.Values, StorageDescriptor: table.storageAt(inherited, p.Location)})
		}
		out, err := c.glue.BatchCreatePartition(ctx, input)
		if err != nil {
			return nil, err
		}
		return out.Errors, nil
	})
}

func (t *Table) storageAt(storage types.StorageDescriptor, location string) *types.StorageDescriptor {
	return withStorage(storage, t.Definition.Format, location, t.raw.StorageDescriptor.Columns)
}

// update gives partitions the table's format and columns. Unless they are required,
// it passes over those that are gone or at another location.
func (c *Catalog) update(ctx context.Context, id *string, table *Table, batch []Partition, required bool) error {
	entries, err := c.get(ctx, id, table, batch)
	if err != nil {
		return err
	}
	var stale []Partition
	inputs := map[string]*types.PartitionInput{}
	for _, p := range batch {
		raw, found := entries[identity(p.Values)]
		if !required && (!found || partitionOf(raw).Location != p.Location) {
			continue
		}
		if !found {
			return fmt.Errorf("someone else removed partition %q during the load", p.Values)
		}
		old := cmp.Or(raw.StorageDescriptor, &types.StorageDescriptor{})
		format := table.Definition.Format
		if !required {
			format = cmp.Or(p.Format, format)
		}
		if storage := withStorage(*old, format, p.Location, table.raw.StorageDescriptor.Columns); !sameFiles(old, storage) {
			stale = append(stale, p)
			updateSparkSchema(raw.Parameters, table.Definition)
			inputs[identity(p.Values)] = &types.PartitionInput{
				Values: p.Values, StorageDescriptor: storage, Parameters: raw.Parameters,
				LastAccessTime: raw.LastAccessTime, LastAnalyzedTime: raw.LastAnalyzedTime,
			}
		}
	}
	harmless := notFound
	if required {
		harmless = ""
	}
	return c.replace(ctx, id, table, stale, inputs, harmless)
}

// TryUpdate updates a partition that is not there, to learn whether that would be
// allowed. It always fails, with a denial or for want of the partition.
func (c *Catalog) TryUpdate(ctx context.Context, table *Table, absent []string) error {
	id, err := c.client.CatalogID(ctx)
	if err != nil {
		return err
	}
	return c.replace(ctx, id, table, []Partition{{Values: absent}}, map[string]*types.PartitionInput{identity(absent): {Values: absent}}, "")
}

// replace gives partitions the entries that inputs holds by identity.
func (c *Catalog) replace(ctx context.Context, id *string, table *Table, partitions []Partition, inputs map[string]*types.PartitionInput, harmless string) error {
	_, err := c.sendWithRetries(ctx, partitions, "glue:BatchUpdatePartition and glue:UpdatePartition", harmless, func(batch []Partition) ([]types.PartitionError, error) {
		input := &glue.BatchUpdatePartitionInput{CatalogId: id, DatabaseName: &table.Database, TableName: &table.Name}
		for _, p := range batch {
			input.Entries = append(input.Entries,
				types.BatchUpdatePartitionRequestEntry{PartitionValueList: p.Values, PartitionInput: inputs[identity(p.Values)]})
		}
		out, err := c.glue.BatchUpdatePartition(ctx, input)
		if err != nil {
			return nil, err
		}
		var failures []types.PartitionError
		for _, failure := range out.Errors {
			failures = append(failures, types.PartitionError{PartitionValues: failure.PartitionValueList, ErrorDetail: failure.ErrorDetail})
		}
		return failures, nil
	})
	return err
}

// get returns the entries that exist, by identity.
func (c *Catalog) get(ctx context.Context, id *string, table *Table, batch []Partition) (map[string]types.Partition, error) {
	found := map[string]types.Partition{}
	var budget awsapi.Budget
	for wanted := valueLists(batch); len(wanted) > 0; {
		out, err := c.glue.BatchGetPartition(ctx, &glue.BatchGetPartitionInput{
			CatalogId: id, DatabaseName: &table.Database, TableName: &table.Name, PartitionsToGet: wanted,
		})
		if err != nil {
			return nil, err
		}
		for _, raw := range out.Partitions {
			found[identity(raw.Values)] = raw
		}
		if len(out.UnprocessedKeys) >= len(wanted) {
			if err := c.policy.Wait(ctx, &budget, fmt.Errorf("%d partitions were left unread by Glue", len(wanted)), true); err != nil {
				return nil, err
			}
		}
		wanted = out.UnprocessedKeys
	}
	return found, nil
}

func valueLists(partitions []Partition) []types.PartitionValueList {
	lists := make([]types.PartitionValueList, len(partitions))
	for i, p := range partitions {
		lists[i].Values = p.Values
	}
	return lists
}
