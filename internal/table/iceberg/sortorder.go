package iceberg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
)

// sortKeysOf returns the table's sort order, as far as it goes by the plain values of fields.
func sortKeysOf(table *metadata.Table, fields []schema.Field) (keys []target.SortKey) {
	for _, sorted := range table.SortOrder() {
		key := target.SortKey{Descending: sorted.Descending(), NullsLast: sorted.NullsLast()}
		walk(fields, nil, func(f *schema.Field, path []string) {
			if f.ID == sorted.SourceID {
				key.Path = path
			}
		})
		if source, ok := fieldAt(fields, key.Path); !ok || source.Type.Nested() || !sorted.IsIdentity() {
			break
		}
		keys = append(keys, key)
	}
	return keys
}

// sortFields is the reverse of sortKeysOf.
func sortFields(d target.Definition) (fields []metadata.SortField, _ error) {
	for _, key := range d.Remembered.SortBy {
		source, ok := fieldAt(d.Fields, key.Path)
		if !ok || source.Type.Nested() {
			return nil, fmt.Errorf("--sort-by: %q is not a column, or a struct's field, of a primitive type", strings.Join(key.Path, "."))
		}
		fields = append(fields, metadata.SortBy(source.ID, key.Descending, key.NullsLast))
	}
	return fields, nil
}

// useSortOrder gives the table the order of a definition whose schema it has.
// An order of another engine's stays whole, if the definition has all of it that can be followed.
func useSortOrder(table *metadata.Table, d target.Definition) error {
	fields, err := sortFields(d)
	if err != nil {
		return err
	}
	isLost := func(f metadata.SortField) bool { _, ok := table.Schema().FindFieldByID(f.SourceID); return !ok }
	if slices.ContainsFunc(table.SortOrder(), isLost) || target.SortOrder(sortKeysOf(table, d.Fields)) != target.SortOrder(d.Remembered.SortBy) {
		table.UseSortOrder(fields)
	}
	return nil
}
