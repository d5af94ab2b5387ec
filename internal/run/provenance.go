package run

import (
	"fmt"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/schema"
)

// The columns that --provenance adds.
const (
	sourceFileColumn = "_source_file"
	sourceLineColumn = "_source_line"
	loadedAtColumn   = "_loaded_at"
)

var provenanceColumns = []schema.Field{
	{Name: sourceFileColumn, Type: schema.Type{Kind: schema.String}},
	{Name: sourceLineColumn, Type: schema.Type{Kind: schema.BigInt}},
	{Name: loadedAtColumn, Type: schema.Type{Kind: schema.Timestamp}},
}

// addProvenance puts the columns in the schema, and has the table remember them.
// A column of such a name that records fill already goes on taking their values.
func (d *declared) addProvenance() error {
	remembered := d.definition.Remembered.Provenance
	d.definition.Remembered.Provenance = true
	for _, column := range provenanceColumns {
		i := fieldpath.Index(d.schema.Root.Fields, column.Name)
		if i < 0 {
			d.schema.Supply(column)
			continue
		}
		f, inTable := &d.schema.Root.Fields[i], fieldpath.Index(d.schema.Table, column.Name) >= 0
		if f.Type.String() != column.Type.String() {
			remedy := fmt.Sprintf(`declare the records' own under another name, as in --column "own%s TYPE KEYS ('%[1]s')"`, column.Name)
			if inTable {
				remedy = "leave --provenance out, or load into a new table"
			}
			return fault.Config("--provenance needs the column %s to be %s, but it is %s; %s", column.Name, column.Type, f.Type, remedy)
		}
		// A later load knows the columns that were added here by their being inferred and having no keys.
		looksAdded := f.Origin == schema.Inferred && len(f.Keys) == 0
		switch {
		case looksAdded && remembered:
			d.schema.Supply(*f)
		case looksAdded:
			f.Origin = schema.Declared
		}
		if inTable && !remembered {
			d.warnings = append(d.warnings, column.Name+": the table has this column already, so --provenance fills it only where a record has no value of its own")
		}
	}
	return nil
}

// provenanceFills returns the values of the columns, or nil without provenance.
func (d *declared) provenanceFills() []shred.Fill {
	if !d.definition.Remembered.Provenance {
		return nil
	}
	loadedAt := shred.Value{Word: d.loadedAt.Truncate(d.traits.Precision).UnixMicro()}
	return []shred.Fill{
		{Field: sourceFileColumn, Value: func(file string, _ int64) shred.Value { return shred.Value{Text: file} }},
		{Field: sourceLineColumn, Value: func(_ string, line int64) shred.Value { return shred.Value{Word: line} }},
		{Field: loadedAtColumn, Value: func(string, int64) shred.Value { return loadedAt }},
	}
}
