package target

import (
	"maps"
	"slices"
	"strings"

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
	// Provenance adds the columns that say where each row came from, and when.
	Provenance bool `json:"provenance,omitempty"`
	// SortBy is the order of the rows in each file.
	SortBy []SortKey `json:"sort_by,omitempty"`
	// Source, Drop and JQ shape each record before it is typed.
	Source string   `json:"source,omitempty"`
	Drop   []string `json:"drop,omitempty"`
	JQ     string   `json:"jq,omitempty"`
	// DroppedKeys holds the JSON keys of dropped columns that were named apart from them, in case they are declared again.
	DroppedKeys map[string][]string `json:"dropped_keys,omitempty"`
	// SourceTable names the database table whose change events the table takes.
	SourceTable string `json:"source_table,omitempty"`
	// HMACCheck tells whether a load has the key that the hmac function of JQ had before.
	HMACCheck string `json:"hmac_check,omitempty"`
	// Key and SequenceBy hold paths: the names of a column and of struct fields, joined by dots.
	Key        []string `json:"key,omitempty"`
	SequenceBy []string `json:"sequence_by,omitempty"`
	// DeleteWhen is such a path, an equals sign and a value.
	DeleteWhen string `json:"delete_when,omitempty"`
	// History is set if the table keeps every version of a key.
	History bool `json:"history,omitempty"`
}

// SortKey is one level of a sort order.
type SortKey struct {
	// Path names the column, then the struct fields, that lead to a primitive value.
	Path       []string `json:"path"`
	Descending bool     `json:"descending,omitempty"`
	NullsLast  bool     `json:"nulls_last,omitempty"`
}

// SortOrder returns the keys as --sort-by takes them. There nulls are least, unless it says otherwise.
func SortOrder(keys []SortKey) string {
	texts := make([]string, len(keys))
	for i, key := range keys {
		texts[i] = strings.Join(key.Path, ".")
		if key.Descending {
			texts[i] += " desc"
		}
		if key.NullsLast && !key.Descending {
			texts[i] += " nulls last"
		} else if key.Descending && !key.NullsLast {
			texts[i] += " nulls first"
		}
	}
	return strings.Join(texts, ",")
}

// IsZero reports whether nothing is remembered.
func (r Remembered) IsZero() bool { return r.Equal(Remembered{}) }

// Equal reports whether loads would do the same under both.
func (r Remembered) Equal(other Remembered) bool {
	return r.ExtraFields == other.ExtraFields && r.Provenance == other.Provenance && SortOrder(r.SortBy) == SortOrder(other.SortBy) &&
		r.Source == other.Source && r.SourceTable == other.SourceTable && maps.EqualFunc(r.DroppedKeys, other.DroppedKeys, slices.Equal) &&
		slices.Equal(r.Drop, other.Drop) && r.JQ == other.JQ && r.HMACCheck == other.HMACCheck &&
		slices.Equal(r.Key, other.Key) && slices.Equal(r.SequenceBy, other.SequenceBy) && r.DeleteWhen == other.DeleteWhen && r.History == other.History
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

// Stored returns the fields that a table with those traits stores in its files.
func (d Definition) Stored(traits Traits) []schema.Field {
	if traits.HiddenPartitions {
		return d.Fields
	}
	return d.HiveColumns()
}

// Partitioning returns the partition keys as --partition-by takes them.
func (d Definition) Partitioning() string {
	texts := make([]string, len(d.PartitionKeys))
	for i, key := range d.PartitionKeys {
		texts[i] = key.String()
	}
	return strings.Join(texts, ",")
}
