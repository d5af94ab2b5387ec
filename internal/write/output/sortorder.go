package output

import (
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

// SortColumns finds the table's sort keys among the stored fields. It passes over
// a partition column that the files do not store, which is the same in all of a file's rows.
func SortColumns(d target.Definition, stored []schema.Field) ([]datafile.SortColumn, error) {
	var columns []datafile.SortColumn
	for _, key := range d.Remembered.SortBy {
		name := strings.Join(key.Path, ".")
		field, path := fieldpath.Find(stored, key.Path)
		switch {
		case field != nil && !field.Type.Nested():
			columns = append(columns, datafile.SortColumn{Path: path, Descending: key.Descending, NullsLast: key.NullsLast})
		case !slices.ContainsFunc(d.PartitionKeys, func(k partition.Key) bool { return k.Name == name }):
			return nil, fault.Config("the table is sorted by %s, which is not one of its columns of single values", name)
		}
	}
	return columns, nil
}
