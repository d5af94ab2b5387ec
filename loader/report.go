package loader

import (
	"fmt"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

// describe fills in what a pass over the input has shown.
func (l *load) describe(result *Result, a *attempt) {
	result.Rows, result.Rejected = l.reading.tally.Rows, l.reading.tally.Rejected
	result.setTable(a.plan.Definition, a.plan.DDL, l.iceberg())
	partitions := a.shared
	if a.partitions != nil {
		partitions = a.partitions.All()
	}
	if len(a.definition.PartitionKeys) > 0 {
		result.Partitions = len(partitions)
	}
	result.warn(l.reading.warnings(a.inferenceWarnings(), a.definition.Fields)...)
	result.warn(a.plan.Warnings...)
	if !l.iceberg() {
		result.warn(hiveValueWarnings(a.definition.PartitionKeys, partitions)...)
	}
}

// inferenceWarnings leaves out the fallback type of a field that a time partition has made a timestamp.
func (a *attempt) inferenceWarnings() []string {
	warnings := slices.Clone(a.schema.Warnings)
	for _, key := range a.definition.PartitionKeys {
		found, _ := fieldpath.Find(a.schema.Fields, key.Source)
		defined, _ := fieldpath.Find(a.definition.Fields, key.Source)
		if found != nil && defined != nil && found.Type.Kind != defined.Type.Kind {
			warnings = slices.DeleteFunc(warnings, func(warning string) bool {
				return strings.HasPrefix(warning, strings.Join(key.Source, ".")+": ") && strings.Contains(warning, "; change that with ")
			})
		}
	}
	return warnings
}

func (r *Result) setTable(definition target.Definition, ddl string, iceberg bool) {
	r.Format, r.Compression, r.DDL = string(definition.Format), string(definition.Compression), ddl
	r.Columns, r.PartitionKeys = columnsOf(definition, iceberg)
}

func columnsOf(definition target.Definition, iceberg bool) (columns, keys []Column) {
	columns, keys = []Column{}, []Column{}
	for _, f := range storedFields(definition, iceberg) {
		columns = append(columns, Column{Name: f.Name, Type: f.Type.String(), Comment: f.Comment})
	}
	for _, key := range definition.PartitionKeys {
		keys = append(keys, Column{Name: key.Name, Type: key.Type.String()})
	}
	return columns, keys
}

func (r *Result) committed(outcome target.Outcome, iceberg bool) {
	r.warn(outcome.Warnings...)
	if outcome.Skip != "" {
		r.Status, r.Rows, r.Rejected, r.Files, r.Bytes, r.Partitions = Status(outcome.Skip), 0, 0, 0, 0, 0
		return
	}
	r.Status, r.QueryID = StatusLoaded, outcome.QueryID
	compression := r.Compression // This load's, which need not be the table's.
	r.setTable(outcome.Definition, outcome.DDL, iceberg)
	r.Compression = compression
}

// warn adds the warnings that the result lacks.
func (r *Result) warn(warnings ...string) {
	had := map[string]bool{}
	for _, warning := range r.Warnings {
		had[warning] = true
	}
	for _, warning := range warnings {
		if !had[warning] {
			r.Warnings = append(r.Warnings, warning)
		}
	}
}

// warnings adds, to those of inference, what the latest pass changed or left out.
func (r *reading) warnings(inferred []string, fields []schema.Field) []string {
	warnings := slices.Concat(r.wrapperHint(fields), inferred)
	drops := 0
	for _, note := range r.tally.Notes {
		switch note.Change {
		case shred.DroppedField:
			drops++
			warnings = append(warnings, note.Path+": is not in the schema and was dropped; keep it with --extra-fields add")
		case shred.CutTimestamp:
			warnings = append(warnings, fmt.Sprintf("%s: digits finer than the table holds were cut from %s; keep them with --column '%[1]s string'",
				note.Path, count(note.Count, "timestamp")))
		case shred.HalfSurrogate:
			warnings = append(warnings, fmt.Sprintf("%s: half a surrogate pair, which is no character, became U+FFFD in %s", note.Path, count(note.Count, "value")))
		}
	}
	if drops >= shred.NamedDrops {
		warnings = append(warnings, fmt.Sprintf("--extra-fields: only the first %d dropped fields are named", drops))
	}
	if first := r.rejects.first; first != nil {
		fate := "discarded"
		if r.Rejects != "" {
			fate = "routed to " + r.Rejects
		} else if r.OnError == Route {
			fate = "routed"
		}
		warnings = append(warnings, fmt.Sprintf("--on-error: %s %s; the first is %s, line %d: %s",
			count(r.tally.Rejected, "bad record"), fate, first.Input, first.Line, first.fault()))
	}
	return warnings
}

func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// wrapperHint notices a lone document whose records are probably in an array inside it.
func (r *reading) wrapperHint(fields []schema.Field) []string {
	if r.tally.Rows != 1 || r.Records != "" || r.declared.extra != AddExtra {
		return nil
	}
	if path, leaves := largestArrayOfStructs(fields); leaves > 0 {
		return []string{fmt.Sprintf("--records: the input is one document, and so one row; for a row from each element of its array, add --records %q", path)}
	}
	return nil
}

func largestArrayOfStructs(fields []schema.Field) (path string, leaves int) {
	for _, f := range fields {
		found, size := append(slices.Clone(f.Keys), f.Name)[0], 0
		if f.Type.Kind == schema.Struct {
			var inner string
			inner, size = largestArrayOfStructs(f.Type.Fields)
			found += "." + inner
		} else if f.Type.Kind == schema.Array && f.Type.Fields[0].Type.Kind == schema.Struct {
			size = f.Type.Leaves()
		}
		if size > leaves {
			path, leaves = found, size
		}
	}
	return path, leaves
}

// hiveValueWarnings names the partition values that a Hive table does not give back as they are.
func hiveValueWarnings(keys []partition.Key, partitions []target.Partition) (warnings []string) {
	for i, key := range keys {
		for _, text := range []string{`\N`, partition.HiveNull} {
			if slices.ContainsFunc(partitions, func(p target.Partition) bool { return p.Values[i].Text == text }) {
				warnings = append(warnings, fmt.Sprintf("%s: queries read the partition value %s as null; keep it as a column too with --partition-by %[1]s_part=%[1]s", key.Name, text))
			}
		}
	}
	return warnings
}
