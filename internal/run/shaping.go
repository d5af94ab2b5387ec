package run

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/infer"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/internal/shape"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

const hmacKeyVariable = "ATHENALOAD_HMAC_KEY"

// checkShaping finds the mistakes in --source, --drop and --jq that no table could make right.
func checkShaping(s Settings) error {
	_, err := shape.New(shape.Options{Source: strings.ToLower(s.Source), Drop: s.Drop, JQ: s.JQ})
	return err
}

// chooseShaping adds the settings to what the table remembers. An overwrite forgets none of that, or it could let a dropped field in.
func (d *declared) chooseShaping(table *target.Definition) error {
	s, own, former := d.settings, &d.definition.Remembered, cmp.Or(table, &target.Definition{})
	source, program, was := strings.ToLower(s.Source), strings.TrimSpace(s.JQ), former.Remembered
	switch {
	case source != "" && was.Source != "" && source != was.Source:
		return fault.Config("--source %s contradicts the table, which has %s; leave the setting out, or run %s --source %[1]s", source, was.Source, d.alter)
	case program != "" && was.JQ != "" && program != strings.TrimSpace(was.JQ):
		return fault.Config("--jq contradicts the table, whose program is %s; leave the setting out, or run %s --jq %s",
			declare.ShellWord(was.JQ), d.alter, declare.ShellWord(program))
	}
	own.Source, own.JQ, own.HMACCheck = cmp.Or(was.Source, source), cmp.Or(was.JQ, program), was.HMACCheck
	own.DroppedKeys = was.DroppedKeys
	var err error
	if own.Drop, err = shape.AddDrops(was.Drop, s.Drop, slices.Concat(d.schema.Root.Fields, former.Fields)); err != nil {
		return err
	}
	d.newDrops = own.Drop[len(was.Drop):]
	key := os.Getenv(hmacKeyVariable)
	d.shaping, err = shape.New(shape.Options{
		Source: own.Source, Drop: own.Drop, JQ: own.JQ, HMACKey: key, Times: d.times, Fields: d.schema.Root.Fields, Closed: d.extra == rejectExtra,
		SourceTable: own.SourceTable, History: own.History && slices.Contains(own.SequenceBy, shape.PositionColumn),
	})
	if err != nil {
		return err
	}
	// A step that reads no record, such as a job's commit, needs no key.
	if d.shaping.UsesHMAC() && key != "" {
		if err := d.rememberKey(key); err != nil {
			return err
		}
	}
	return d.checkDrops()
}

// rememberKey refuses another key than the table's, whose pseudonyms would match none that it has.
func (d *declared) rememberKey(key string) error {
	own := &d.definition.Remembered
	check, err := shape.KeyCheck(key)
	if err != nil {
		return err
	}
	if own.HMACCheck != "" && own.HMACCheck != check {
		return fault.Config("%s is not the key that the table's pseudonyms were made with, so new ones would match none of them; "+
			"set the former key, or to go on with this one, run %s --jq %s", hmacKeyVariable, d.alter, declare.ShellWord(own.JQ))
	}
	own.HMACCheck = check
	return nil
}

// checkHMACKey precedes any reading.
func checkHMACKey(plan *shape.Plan) error {
	if plan.UsesHMAC() && os.Getenv(hmacKeyVariable) == "" {
		return fault.Config("--jq: the program uses hmac, so set %s to its key: a long random secret, the same for every load", hmacKeyVariable)
	}
	return nil
}

// checkJobKey keeps the shards of a job, which may make the table, from having different keys.
func (d *declared) checkJobKey(l layout) error {
	if planned := l.plan.Definition.Remembered.HMACCheck; planned != "" && planned != d.definition.Remembered.HMACCheck {
		return fault.Config("%s is not the key that the job's other steps had; give each step the same", hmacKeyVariable)
	}
	return nil
}

// checkDrops refuses to drop what rows are placed by, and warns of the table's columns that a given path leaves empty.
func (d *declared) checkDrops() error {
	for _, column := range d.identity {
		if d.shaping.Drops(column.names()) {
			return fault.Config("--drop takes %s, which %s needs; to hide its values, hash them with --jq", column.path, column.flag)
		}
	}
	if deletes := d.deletes(); deletes != nil && d.shaping.Drops(deletes.Path) {
		return fault.Config("--drop takes %s, which --delete-when needs; leave it out of --drop", strings.Join(deletes.Path, "."))
	}
	for _, key := range d.definition.PartitionKeys {
		if d.shaping.Drops(key.Source) {
			return fault.Config("--drop takes %s, which the table is partitioned by; leave it out of --drop, or partition by another field", strings.Join(key.Source, "."))
		}
	}
	if len(d.settings.Drop) == 0 {
		return nil
	}
	for _, path := range d.shaping.DroppedColumns(d.schema.Table) {
		d.warnings = append(d.warnings, fmt.Sprintf("%s: is dropped, so it is null in new rows, but the table's earlier rows keep their values; to remove those, run %s",
			path, d.eraseCommands(path)))
	}
	return nil
}

// eraseCommands says what takes a column's values out of the table's files.
// Iceberg drops a column without touching a file, so there another codec has them rewritten, and the old ones must expire.
func (d *declared) eraseCommands(path string) string {
	drop := d.alter + " --drop " + declare.ShellWord(path)
	if !d.traits.KeepsStates {
		return drop
	}
	codec := writers.Zstd
	if d.definition.Compression == codec {
		codec = writers.Snappy
	}
	return fmt.Sprintf("%s --compression %s (a change of codec rewrites every file), and then %s --expire 0d, which gives up all earlier snapshots",
		drop, codec, strings.Replace(d.alter, " alter ", " compact ", 1))
}

// shapingWarnings names what the records seem to need: a flag that unwraps them, or a longer path to drop.
func (d *declared) shapingWarnings(l layout, count job.Count) (warnings []string) {
	own, found := d.definition.Remembered, l.inferred
	if own.Source+own.JQ+d.settings.Records == "" && d.extra == addExtra && count.Rows > 0 {
		// A hint is about the input, so columns that only the table or the load itself has are left out.
		found.Fields = slices.DeleteFunc(slices.Clone(found.Fields), func(f schema.Field) bool {
			path := fieldpath.Join("", schema.Struct, f.Name)
			inInput := slices.ContainsFunc(found.Paths, func(p infer.Path) bool { return p.Path == path && p.Present > 0 })
			return !inInput || slices.Contains(d.schema.Supplied, f.Name)
		})
		if hint := shape.Hint(found, count.Rows); hint != "" {
			warnings = append(warnings, hint)
		}
	}
	if d.shaping.MetFarDate() {
		warnings = append(warnings, "--source mongodb: a $date outside the years 1 to 9999 is text, so a new column that has one is a string; "+
			"for a timestamp, declare it with --column 'NAME timestamp' and set such records aside with --on-error route --rejects FILE")
	}
	for _, path := range d.shaping.Unmet() {
		if slices.Contains(d.newDrops, path) {
			warnings = append(warnings, fmt.Sprintf("--drop %s: no record has this field, so nothing was left out for it; "+
				"check its spelling, and start the path at the top of a row, inside whatever --source or --records unwraps", path))
		}
	}
	// Only a load that adds such a field says so, or every later one would.
	had := d.shaping.Namesakes(d.schema.Table)
	for _, path := range d.shaping.Namesakes(found.Fields) {
		if !slices.Contains(had, path) {
			warnings = append(warnings, fmt.Sprintf("%s: is kept, since a path to drop starts at the top of the record; to drop it too, add --drop %s", path, declare.ShellWord(path)))
		}
	}
	return warnings
}
