package target

import (
	"slices"

	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// Definition is a table's shape.
type Definition struct {
	Format      writers.Format      `json:"format"`
	Compression writers.Compression `json:"compression"`
	// Fields are a record's fields, those that are partition columns included.
	Fields        []schema.Field  `json:"fields"`
	PartitionKeys []partition.Key `json:"partition_keys,omitempty"`
	Comment       string          `json:"comment,omitempty"`
}

// HiveColumns returns the fields that a Hive table stores in its files.
// An Iceberg table stores them all.
func (d Definition) HiveColumns() []schema.Field {
	return slices.DeleteFunc(slices.Clone(d.Fields), func(f schema.Field) bool {
		return slices.ContainsFunc(d.PartitionKeys, func(k partition.Key) bool {
			return k.IsColumn() && k.Name == f.Name
		})
	})
}
