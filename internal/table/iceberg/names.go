package iceberg

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
)

// namesProperty is the table property that holds a names record.
const namesProperty = "athenaload.names"

// The versions of a names record. Only one that remembers a setting, or whose table needs its journal, has the second.
const (
	namesVersion      = 1
	rememberedVersion = 2
)

// unknownOrigin is how a record spells the origin of a field that is older than origins.
const unknownOrigin schema.Origin = "unknown"

// names is what a definition says and Iceberg has no place for. It goes by
// field id, and so outlasts another engine's renaming of a column.
type names struct {
	Version int `json:"version"`
	// Keys holds the JSON keys of fields.
	Keys map[int][]string `json:"keys,omitempty"`
	// Fields holds the names that the fields in Keys had when it was written.
	Fields map[int]string `json:"fields,omitempty"`
	// Partitions holds the names of partition keys whose fields had to take another.
	Partitions map[int]string `json:"partitions,omitempty"`
	// Origins holds the type of each field that was not declared, so one that another engine
	// adds or retypes counts as declared. It is nil in a record that is older than origins.
	Origins    map[schema.Origin]map[int]string `json:"origins"`
	Remembered target.Remembered                `json:"remembered,omitzero"`
	// Journal is set once the journal holds inputs or load ids, which a writer that lacks it would load again.
	Journal bool `json:"journal,omitempty"`
}

// readNames returns a table's record. Another tool's table has an empty one, in which all is declared.
func readNames(table *metadata.Table) (names, error) {
	text, ok := table.Properties[namesProperty]
	if !ok {
		return names{Origins: map[schema.Origin]map[int]string{}}, nil
	}
	var stored names
	if err := json.Unmarshal([]byte(text), &stored); err != nil || stored.Version < namesVersion || stored.Version > rememberedVersion {
		return stored, fmt.Errorf("its property %s is damaged, or comes from a newer athenaload", namesProperty)
	}
	return stored, nil
}

// writeNames records a definition that the table's schema and spec already have.
func writeNames(table *metadata.Table, d target.Definition) error {
	stored := names{
		Keys: map[int][]string{}, Fields: map[int]string{}, Partitions: map[int]string{},
		Origins: map[schema.Origin]map[int]string{}, Remembered: d.Remembered,
	}
	stored.Remembered.SortBy = nil // Iceberg has a place for it.
	if old, err := readNames(table); err == nil {
		stored.Journal = old.Journal
	}
	walk(d.Fields, nil, func(f *schema.Field, _ []string) {
		if len(f.Keys) > 0 {
			stored.Keys[f.ID], stored.Fields[f.ID] = f.Keys, f.Name
		}
		if origin := cmp.Or(f.Origin, unknownOrigin); origin != schema.Declared {
			if stored.Origins[origin] == nil {
				stored.Origins[origin] = map[int]string{}
			}
			stored.Origins[origin][f.ID] = outerType(f.Type)
		}
	})
	spec, _ := table.Spec(table.SpecID)
	for i, f := range activeFields(spec) {
		if name := d.PartitionKeys[i].Name; name != schema.ColumnName(f.Name) {
			stored.Partitions[f.FieldID] = name
		}
	}
	return stored.store(table)
}

// requireJournal marks the table as one that no load may write without its journal.
func requireJournal(table *metadata.Table) error {
	stored, err := readNames(table)
	if err != nil {
		return err
	}
	stored.Journal = true
	return stored.store(table)
}

func (n names) store(table *metadata.Table) error {
	n.Version = namesVersion
	// A release that knows no key is given one with each upsert, and so loads rightly without it.
	binding := n.Remembered
	binding.Key = nil
	if n.Journal || !binding.IsZero() {
		n.Version = rememberedVersion
	}
	text, err := json.Marshal(n)
	table.Properties[namesProperty] = string(text)
	return err
}

// outerType names a type without its parts, which have origins of their own.
func outerType(t schema.Type) string {
	if t.Nested() {
		return string(t.Kind)
	}
	return t.String()
}

func (n names) originOf(f schema.Field) schema.Origin {
	switch now := outerType(f.Type); {
	case n.Origins == nil || n.Origins[unknownOrigin][f.ID] == now:
		return ""
	case n.Origins[schema.Inferred][f.ID] == now:
		return schema.Inferred
	case n.Origins[schema.Placeholder][f.ID] == now:
		return schema.Placeholder
	}
	return schema.Declared
}

// annotate gives the fields their origins. One that lists its JSON keys, and that another
// engine has renamed, also takes the key of its new name, unless a neighbour has that.
func (n names) annotate(fields []schema.Field) {
	for i := range fields {
		f := &fields[i]
		f.Origin = n.originOf(*f)
		if former, ok := n.Fields[f.ID]; ok && former != f.Name &&
			!slices.ContainsFunc(fields, func(other schema.Field) bool { return slices.Contains(other.Keys, f.Name) }) {
			f.Keys = append(f.Keys, f.Name)
		}
		n.annotate(f.Type.Fields)
	}
}
