package run

import (
	"fmt"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/words"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

// recordWarnings says what inference chose, and what a pass changed or left out.
func (s *Session) recordWarnings(d *declared, l layout, count job.Count) []string {
	warnings := d.shapingWarnings(l, count)
	warnings = append(warnings, l.inferenceWarnings()...)
	drops := 0
	for _, note := range count.Notes {
		warnings = append(warnings, note.Warning())
		if note.Change == shred.DroppedField {
			drops++
		}
	}
	if drops >= shred.NamedDrops {
		warnings = append(warnings, fmt.Sprintf("--extra-fields: only the first %d dropped fields are named", drops))
	}
	if first := (*RecordError)(count.FirstReject); first != nil {
		fate := "discarded"
		if s.settings.Rejects != "" {
			fate = "routed to " + s.settings.Rejects
		} else if s.settings.OnError == routeOnError {
			fate = "routed"
		}
		warnings = append(warnings, fmt.Sprintf("--on-error: %s %s; the first is %s", words.Plural(count.Rejected, "bad record"), fate, first.withoutRemedy()))
	}
	return warnings
}

// inferenceWarnings leaves out the fallback type of a field that a time partition has made a timestamp.
func (l layout) inferenceWarnings() []string {
	warnings := slices.Clone(l.inferred.Warnings)
	for _, key := range l.definition.PartitionKeys {
		found, _ := fieldpath.Find(l.inferred.Fields, key.Source)
		defined, _ := fieldpath.Find(l.definition.Fields, key.Source)
		if found != nil && defined != nil && found.Type.Kind != defined.Type.Kind {
			warnings = slices.DeleteFunc(warnings, func(warning string) bool {
				return strings.HasPrefix(warning, strings.Join(key.Source, ".")+": ") && strings.Contains(warning, "--column")
			})
		}
	}
	return warnings
}

// nullKeyWarnings names the keys whose null Glue holds as text that it then cannot convert to the key's type.
func (d *declared) nullKeyWarnings(keys []partition.Key, partitions []target.Partition) (warnings []string) {
	for i, key := range keys {
		isNull := func(p target.Partition) bool { return p.Values[i].Hive() == partition.HiveNull }
		if !key.Type.Textual() && key.Type.Kind != schema.Boolean && slices.ContainsFunc(partitions, isNull) {
			warnings = append(warnings, fmt.Sprintf("%s: has a null, and one null in a partition key of type %s makes Glue's partition filters fail on the whole table; "+
				"a string key has no such fault, so run %s --column %s", key.Name, key.Type, d.alter, declare.ShellWord(strings.Join(key.Source, ".")+" string")))
		}
	}
	return warnings
}
