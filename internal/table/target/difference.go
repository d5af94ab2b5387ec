package target

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/schema"
)

// Difference is one way in which a table's definition has changed.
type Difference struct {
	// What is "column", "rename", or the flag that gives a setting, such as "format".
	What string `json:"what"`
	// Path names the column, or the part of one.
	Path string `json:"path,omitempty"`
	// From is "" for a new column, and To for one that is gone. For a rename they are paths.
	From string `json:"from"`
	To   string `json:"to"`
}

// Differences lists what has changed from one definition to another.
func Differences(from, to Definition) []Difference {
	differences := fieldDifferences("", schema.StructOf(from.Fields...), schema.StructOf(to.Fields...))
	for _, setting := range []Difference{
		{What: "format", From: string(from.Format), To: string(to.Format)},
		// Another tool's table may name no codec.
		{What: "compression", From: string(cmp.Or(from.Compression, to.Compression)), To: string(cmp.Or(to.Compression, from.Compression))},
		{What: "partition-by", From: from.Partitioning(), To: to.Partitioning()},
		{What: "sort-by", From: SortOrder(from.Remembered.SortBy), To: SortOrder(to.Remembered.SortBy)},
		{What: "provenance", From: strconv.FormatBool(from.Remembered.Provenance), To: strconv.FormatBool(to.Remembered.Provenance)},
		{What: "source", From: from.Remembered.Source, To: to.Remembered.Source},
		{What: "drop", From: strings.Join(from.Remembered.Drop, ","), To: strings.Join(to.Remembered.Drop, ",")},
		{What: "jq", From: from.Remembered.JQ, To: to.Remembered.JQ},
		{What: "key", From: strings.Join(from.Remembered.Key, ","), To: strings.Join(to.Remembered.Key, ",")},
		{What: "sequence-by", From: strings.Join(from.Remembered.SequenceBy, ","), To: strings.Join(to.Remembered.SequenceBy, ",")},
		{What: "delete-when", From: from.Remembered.DeleteWhen, To: to.Remembered.DeleteWhen},
		{What: "extra-fields", From: cmp.Or(from.Remembered.ExtraFields, "add"), To: cmp.Or(to.Remembered.ExtraFields, "add")},
	} {
		if setting.From != setting.To {
			differences = append(differences, setting)
		}
	}
	return differences
}

func fieldDifferences(path string, from, to schema.Type) (differences []Difference) {
	if !from.Nested() || from.Kind != to.Kind {
		if from.String() == to.String() {
			return nil
		}
		return []Difference{{What: "column", Path: path, From: from.String(), To: to.String()}}
	}
	// The zero type, which prints as "", stands for a field that one side lacks.
	unmatched := make(map[string]schema.Type, len(from.Fields))
	for _, f := range from.Fields {
		unmatched[f.Name] = f.Type
	}
	olds := formerNames(from, to)
	for _, f := range to.Fields {
		inner, old := fieldpath.Join(path, to.Kind, f.Name), olds[f.Name]
		if old != "" && old != f.Name {
			differences = append(differences, Difference{What: "rename", Path: inner, From: fieldpath.Join(path, to.Kind, old), To: inner})
		}
		differences = append(differences, fieldDifferences(inner, unmatched[old], f.Type)...)
		delete(unmatched, old)
	}
	for _, f := range from.Fields {
		if _, gone := unmatched[f.Name]; gone {
			differences = append(differences, fieldDifferences(fieldpath.Join(path, from.Kind, f.Name), f.Type, schema.Type{})...)
		}
	}
	return differences
}

// formerNames has the old name of each field of to that from has too. A renamed field keeps its
// JSON keys and may take another's name, so keys are matched before names.
func formerNames(from, to schema.Type) map[string]string {
	keysOf := func(f schema.Field) string {
		if len(f.Keys) == 0 {
			return f.Name
		}
		return strings.Join(f.Keys, "\x00")
	}
	names, taken := make(map[string]string, len(to.Fields)), map[string]bool{}
	for _, identity := range []func(schema.Field) string{keysOf, func(f schema.Field) string { return f.Name }} {
		free := map[string]string{}
		for _, f := range from.Fields {
			if !taken[f.Name] {
				free[identity(f)] = f.Name
			}
		}
		for _, f := range to.Fields {
			old, found := free[identity(f)]
			// A field that is named after its key, while the key's former holder stays, is a new one.
			isNew := old != f.Name && keysOf(f) == f.Name && fieldpath.Index(to.Fields, old) >= 0
			if found && !isNew && names[f.Name] == "" && !taken[old] {
				names[f.Name], taken[old] = old, true
			}
		}
	}
	return names
}
