package catalog

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

const (
	indexAccessSuffix = ".column.index.access"
	positionSetting   = "parquet" + indexAccessSuffix
)

// Layout is how the catalog reads a partition's files.
type Layout struct {
	Partition
	// ByPosition says that a file's fields are matched to the columns by their order.
	ByPosition bool
	// Columns is shared among partitions. A type that we cannot parse has no Kind.
	Columns []schema.Field

	// indexAccess is the partition's own choice between names and positions, if it has one.
	indexAccess string
}

// Layouts is [Catalog.FindPartitions] with each partition's own columns.
func (c *Catalog) Layouts(ctx context.Context, table *Table, partitions []Partition) ([]Layout, error) {
	var lock sync.Mutex
	var found []Layout
	parsed := parsedColumns{}
	err := c.inBatches(ctx, partitions, perRead, func(ctx context.Context, id *string, batch []Partition) error {
		entries, err := c.get(ctx, id, table, batch)
		lock.Lock()
		defer lock.Unlock()
		for _, raw := range entries {
			found = append(found, parsed.layoutOf(raw))
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("look up partitions of %s: %w", table, err)
	}
	return found, nil
}

// AllLayouts yields the layout of each of the table's partitions, and stops after an error.
func (c *Catalog) AllLayouts(ctx context.Context, table *Table) iter.Seq2[Layout, error] {
	return func(yield func(Layout, error) bool) {
		parsed := parsedColumns{}
		for raw, err := range c.list(ctx, table, true) {
			if !yield(parsed.layoutOf(raw), err) {
				return
			}
		}
	}
}

// parsedColumns parses each list of columns once, since most partitions have the same.
type parsedColumns map[string][]schema.Field

func (p parsedColumns) layoutOf(raw types.Partition) Layout {
	storage := cmp.Or(raw.StorageDescriptor, &types.StorageDescriptor{})
	return Layout{partitionOf(raw), readsByPosition(storage), p.of(storage.Columns), indexAccess(storage)}
}

func (p parsedColumns) of(columns []types.Column) []schema.Field {
	var texts []string
	for _, column := range columns {
		texts = append(texts, columnName(column), aws.ToString(column.Type))
	}
	signature := strings.Join(texts, "\x00")
	if _, known := p[signature]; !known {
		for pair := range slices.Chunk(texts, 2) {
			t, _ := schema.ParseType(pair[1])
			p[signature] = append(p[signature], schema.Field{Name: pair[0], Type: t})
		}
	}
	return p[signature]
}

// ReadsByPosition is [Layout.ByPosition] for the table's own files and new partitions.
func (t *Table) ReadsByPosition() bool {
	return readsByPosition(t.raw.StorageDescriptor) || strings.EqualFold(t.Properties[positionSetting], "true")
}

// MatchesByPosition reports whether Athena matches the columns of a partition's files, or for nil
// the table's, by their order. [Layout.ByPosition] says instead that some engine may.
func (t *Table) MatchesByPosition(layout *Layout) bool {
	format, own := t.Definition.Format, indexAccess(t.raw.StorageDescriptor)
	if layout != nil {
		format, own = layout.Format, layout.indexAccess
	}
	if setting := cmp.Or(own, t.Properties[string(format)+indexAccessSuffix]); setting != "" {
		return strings.EqualFold(setting, "true")
	}
	return format == writers.ORC
}

func indexAccess(storage *types.StorageDescriptor) string {
	if storage.SerdeInfo == nil {
		return ""
	}
	return storage.SerdeInfo.Parameters[string(formatOf(storage))+indexAccessSuffix]
}

func readsByPosition(storage *types.StorageDescriptor) bool {
	return formatOf(storage) == writers.ORC ||
		storage.SerdeInfo != nil && strings.EqualFold(storage.SerdeInfo.Parameters[positionSetting], "true")
}
