package iceberg

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/readback"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// contents is the snapshot that was current when the table was opened. It implements [target.Contents],
// reads nothing until it is asked, and is safe for concurrent use.
type contents struct {
	*table
	deletions *deletions

	mu     sync.Mutex
	listed *inventory
}

func (c *contents) inventory(ctx context.Context) (*inventory, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listed == nil {
		listed, err := c.inventoryOf(ctx, c.opened.table)
		if err != nil {
			return nil, c.conflictIfExpired(ctx, err)
		}
		c.listed = listed
	}
	return c.listed, nil
}

// conflictIfExpired tells a file that a later commit may have expired from one that the table has lost.
func (t *table) conflictIfExpired(ctx context.Context, err error) error {
	if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if now, lookErr := t.registry.current(ctx); lookErr != nil || now == t.opened.pointer {
		return err
	}
	return t.conflict(errors.New("a file that was to be read has expired"))
}

// Files yields the data files, oldest first.
func (c *contents) Files(ctx context.Context) iter.Seq2[target.DataFile, error] {
	return func(yield func(target.DataFile, error) bool) {
		listed, err := c.inventory(ctx)
		if err != nil {
			yield(target.DataFile{}, err)
			return
		}
		for _, f := range listed.data {
			file := target.DataFile{
				URL: f.url, Size: f.size, Format: f.format,
				EarlierPartitioning: f.spec != c.opened.table.SpecID, HasDeletes: len(listed.deletesOf(f)) > 0,
			}
			file.Partition, err = c.valuesOf(f, listed.values[f.partition])
			if !yield(file, err) || err != nil {
				return
			}
		}
	}
}

// valuesOf gives a file's partition by the keys of its own spec, or nil if an earlier spec's cannot be told.
func (c *contents) valuesOf(f *liveFile, stored tuple) (values []partition.Value, _ error) {
	spec, _ := c.opened.table.Spec(f.spec)
	for _, field := range activeFields(spec) {
		var value partition.Value
		key, err := keyOf(field, c.state.Definition.Fields)
		if err == nil {
			value, err = formatValue(key, stored[field.FieldID])
		}
		switch {
		case err != nil && f.spec != c.opened.table.SpecID:
			return nil, nil
		case err != nil:
			return nil, fmt.Errorf("the partition of %s: %w", f.url, err)
		}
		values = append(values, value)
	}
	return values, nil
}

func (c *contents) find(ctx context.Context, file target.DataFile) (*inventory, *liveFile, error) {
	listed, err := c.inventory(ctx)
	if err != nil {
		return nil, nil, err
	}
	if listed.dataByURL[file.URL] == nil {
		return nil, nil, fmt.Errorf("%s is not a data file of table %s", file.URL, c.Name())
	}
	return listed, listed.dataByURL[file.URL], nil
}

// Open refuses a file that would not be read as an engine reads it.
func (c *contents) Open(ctx context.Context, file target.DataFile) (store.Reader, error) {
	listed, f, err := c.find(ctx, file)
	if err != nil {
		return nil, err
	}
	reader, err := c.openFile(ctx, f.url, f.format)
	if err != nil {
		return nil, c.conflictIfExpired(ctx, err)
	}
	if c.opened.table.Properties[nameMappingProperty] != "" {
		if err := c.checkImported(reader, f, listed.values[f.partition]); err != nil {
			return nil, errors.Join(err, reader.Close())
		}
	}
	return reader, nil
}

// nameMappingProperty is set on a table that has taken over files without field ids.
const nameMappingProperty = "schema.name-mapping.default"

// checkImported refuses a file without field ids, unless its names alone lead to all its values.
func (c *contents) checkImported(reader store.Reader, f *liveFile, values tuple) error {
	fields := c.state.Definition.Fields
	nameless := slices.Clone(fields)
	for i := range nameless {
		nameless[i].Name = "\x00"
	}
	byID, err := readback.Open(reader, reader.Size(), readback.Options{Format: f.format, Fields: nameless})
	if err != nil || len(byID.Stored()) > 0 {
		return err
	}
	byName, err := readback.Open(reader, reader.Size(), readback.Options{Format: f.format, Fields: fields})
	if err != nil {
		return err
	}
	const remedy = "; rewrite it first with an engine's OPTIMIZE"
	if c.opened.table.HasRenamed() {
		return c.unwritable(fmt.Errorf("%s was imported without field ids, and columns have been renamed or replaced"+remedy, f.url))
	}
	for _, column := range c.opened.table.Schema().Fields() {
		if column.Name != schema.ColumnName(column.Name) && !slices.ContainsFunc(byName.Stored(), hasID(column.ID)) && len(byName.Extra()) > 0 {
			return c.unwritable(fmt.Errorf("%s was imported without field ids, and the column %q cannot be found in it by name"+remedy, f.url, column.Name))
		}
	}
	spec, _ := c.opened.table.Spec(f.spec)
	for _, field := range activeFields(spec) {
		if values[field.FieldID] != nil && !slices.ContainsFunc(byName.Stored(), hasID(field.SourceID())) {
			return c.unwritable(fmt.Errorf("%s was imported without its partition column %q"+remedy, f.url, field.Name))
		}
	}
	return nil
}

func hasID(id int) func(schema.Field) bool { return func(f schema.Field) bool { return f.ID == id } }

// Deleted applies position deletes and equality deletes.
func (c *contents) Deleted(ctx context.Context, file target.DataFile) ([]int64, error) {
	listed, f, err := c.find(ctx, file)
	if err != nil {
		return nil, err
	}
	positions, err := c.deletions.of(ctx, listed, f)
	return positions, c.conflictIfExpired(ctx, err)
}

// Reshape implements [target.Contents].
func (c *contents) Reshape(d target.Definition) (target.Plan, error) {
	change := c.change
	change.Conditions.IfExists = target.Reshape
	return c.prepare(d, change)
}

// openFile opens a data file or a delete file.
func (s *icebergSite) openFile(ctx context.Context, url string, format writers.Format) (store.Reader, error) {
	if !isReadable(format) {
		return nil, s.unwritable(fmt.Errorf("%s is in the format %s, and athenaload reads only Parquet and ORC; "+
			"have an engine set the table's format to one of those, and rewrite it with OPTIMIZE", url, format))
	}
	objects, key, err := s.storeOf(url)
	if err != nil {
		return nil, err
	}
	return objects.Open(ctx, key)
}

func isReadable(format writers.Format) bool {
	return format == writers.Parquet || format == writers.ORC
}
