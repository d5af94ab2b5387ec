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
	Remembered    Remembered      `json:"remembered,omitzero"`
}

// Remembered holds the settings that are given once and then govern every load of
// the table. A release that knew nothing of one would load wrongly, so a table
// format raises the version of a record that holds any.
type Remembered struct {
	// ExtraFields is "drop" or "reject", or "" if new fields are added.
	ExtraFields string `json:"extra_fields,omitempty"`
}

// IsZero reports whether nothing is remembered.
func (r Remembered) IsZero() bool { return r.Equal(Remembered{}) }

// Equal reports whether loads would do the same under both.
func (r Remembered) Equal(other Remembered) bool { return r == other }

// HiveColumns returns the fields that a Hive table stores in its files.
// An Iceberg table stores them all.
func (d Definition) HiveColumns() []schema.Field {
	return slices.DeleteFunc(slices.Clone(d.Fields), func(f schema.Field) bool {
		return slices.ContainsFunc(d.PartitionKeys, func(k partition.Key) bool {
			return k.IsColumn() && k.Name == f.Name
		})
	})
}
