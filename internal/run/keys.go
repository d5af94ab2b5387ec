package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/merge"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
)

// keyColumn is a column or a struct's field of the key or the sequence.
type keyColumn struct {
	flag string
	// path is the names that lead to it, joined by dots. given is how the settings spell it, which may be its JSON key.
	path, given string
}

func (c keyColumn) names() []string { return strings.Split(c.path, ".") }

func parseKeyColumns(flag string, texts []string) (columns []keyColumn, _ error) {
	for _, text := range texts {
		c := keyColumn{flag, schema.ColumnName(text), text}
		if strings.ContainsAny(text, ".`") {
			var err error
			if c.path, _, err = cutPath(flag, text, ""); err != nil {
				return nil, err
			}
			c.given = strings.ReplaceAll(text, "`", "")
		}
		columns = append(columns, c)
	}
	return columns, nil
}

// cutPath reads a path through structs, up to one of the ending characters.
func cutPath(flag, text, endings string) (path, rest string, _ error) {
	steps, rest, err := fieldpath.Cut(text, endings)
	if err != nil {
		return "", "", fault.Config("%s %q: %w", flag, text, err)
	}
	for _, step := range steps {
		if step.Into != schema.Struct {
			return "", "", fault.Config("%s %q: a record needs one value to go by, so the path cannot enter an array or a map", flag, text)
		}
		path = fieldpath.Join(path, step.Into, step.Name)
	}
	return path, rest, nil
}

func pathsOf(columns []keyColumn) (paths []string) {
	for _, c := range columns {
		paths = append(paths, c.path)
	}
	return paths
}

// keySettings is what the settings give of --key, --sequence-by and --delete-when, as a table would remember it.
type keySettings struct {
	key, sequence []keyColumn
	deleteWhen    string
}

func parseKeySettings(s Settings) (given keySettings, err error) {
	if given.key, err = parseKeyColumns("--key", s.Key); err != nil {
		return given, err
	}
	if given.sequence, err = parseKeyColumns("--sequence-by", s.SequenceBy); err != nil || s.DeleteWhen == "" {
		return given, err
	}
	path, rest, err := cutPath("--delete-when", s.DeleteWhen, "=")
	if err == nil && rest == "" {
		err = fault.Config("--delete-when %q: give a path and a value, as in op=d or deleted=true", s.DeleteWhen)
	}
	given.deleteWhen = path + rest
	return given, err
}

// chooseMerging lays --key, --sequence-by and --delete-when over what the table remembers, and finds d.identity.
func (d *declared) chooseMerging(table *target.Definition) error {
	s, own := d.settings, &d.definition.Remembered
	if !s.IfExists.Extends() {
		return d.mergeAfresh(table)
	}
	if err := d.checkMode(table); err != nil || !s.IfExists.Merges() {
		return err
	}
	given, err := parseKeySettings(s)
	if err != nil {
		return err
	}
	if own.History && table != nil && len(own.SequenceBy) == 0 && len(given.sequence) > 0 {
		return fault.Config("--sequence-by contradicts the table, whose versions go by the times of their loads; leave the setting out, or load into a new table")
	}
	// Remembered deletes go by the key and the sequence, so only without those can the key be another.
	key, keyErr := d.chooseColumns("--key", given.key, own.Key, len(own.SequenceBy) == 0 && !own.History)
	sequence, sequenceErr := d.chooseColumns("--sequence-by", given.sequence, own.SequenceBy, false)
	switch err := cmp.Or(keyErr, sequenceErr); {
	case err != nil:
		return err
	case len(key) == 0:
		return fault.Config("--if-exists %s needs --key, the columns that identify a row", s.IfExists)
	case s.DeleteMissing && len(sequence) > 0:
		return fault.Config("--delete-missing cannot go with --sequence-by, since a missing key has no sequence to end its version at; use --delete-when")
	case d.isRememberedMark(given.deleteWhen):
		given.deleteWhen = own.DeleteWhen
	case given.deleteWhen != "" && own.DeleteWhen != "" && !s.Force:
		return fault.Config("--delete-when %s contradicts the table, which has %s; leave the setting out, or add --force to change it", s.DeleteWhen, own.DeleteWhen)
	}
	own.Key, own.SequenceBy, own.DeleteWhen = pathsOf(key), pathsOf(sequence), cmp.Or(given.deleteWhen, own.DeleteWhen)
	d.identity, own.History = slices.Concat(key, sequence), s.IfExists == target.SCD2
	if own.History {
		return d.addValidity()
	}
	return nil
}

// chooseColumns takes the given columns, or else the remembered ones. With mayChange, --force lets the two differ.
func (d *declared) chooseColumns(flag string, given []keyColumn, remembered []string, mayChange bool) ([]keyColumn, error) {
	var kept []keyColumn
	for _, path := range remembered {
		kept = append(kept, keyColumn{flag, path, path})
		if declare.Lookup(d.schema.Table, path) != nil {
			continue
		}
		// Another engine has renamed it. To add a column of the old name would give every record a new key.
		if len(given) != len(remembered) || slices.ContainsFunc(given, func(c keyColumn) bool { return declare.Lookup(d.schema.Table, c.path) == nil }) {
			return nil, fault.Config("the table remembers %s %s, but no longer has %s; give %[1]s with the names that those columns have now",
				flag, strings.Join(remembered, ","), path)
		}
		return given, nil
	}
	switch paths := pathsOf(given); {
	case len(given) == 0:
		return kept, nil
	case len(kept) == 0 || slices.Equal(paths, remembered) || mayChange && d.settings.Force:
		return given, nil
	case slices.EqualFunc(paths, remembered, func(given, kept string) bool { return columnPath(d.schema.Table, given) == kept }):
		return kept, nil
	}
	remedy := "load into a new table"
	if mayChange {
		remedy = "add --force to change it"
	}
	return nil, fault.Config("%s %s contradicts the table, which has %s; leave the setting out, or %s",
		flag, strings.Join(pathsOf(given), ","), strings.Join(remembered, ","), remedy)
}

// columnPath spells a path by the fields' names. Each part may be a JSON key that fills one, as a former name does.
func columnPath(fields []schema.Field, path string) string {
	names := strings.Split(path, ".")
	for depth, name := range names {
		i := fieldpath.Index(fields, name)
		if i < 0 {
			i, _ = fieldpath.NewMatcher(fields).Field(name)
		}
		if i < 0 {
			break
		}
		fields, names[depth] = fields[i].Type.Fields, fields[i].Name
	}
	return strings.Join(names, ".")
}

// recordPath spells a path of columns by the JSON keys that fill them, and by the names that inference gives those keys.
func recordPath(fields []schema.Field, path string) (keys, inferred string) {
	asKeys, asNames := strings.Split(path, "."), strings.Split(path, ".")
	for depth, name := range asKeys {
		i := fieldpath.Index(fields, name)
		if i < 0 {
			break
		}
		if filled, _ := fieldpath.NewMatcher(fields).Field(name); filled != i && len(fields[i].Keys) > 0 {
			asKeys[depth], asNames[depth] = fields[i].Keys[0], schema.ColumnName(fields[i].Keys[0])
		}
		fields = fields[i].Type.Fields
	}
	return strings.Join(asKeys, "."), strings.Join(asNames, ".")
}

// isRememberedMark reports whether a --delete-when says what the table's does.
func (d *declared) isRememberedMark(deleteWhen string) bool {
	path, value, _ := strings.Cut(deleteWhen, "=")
	keptPath, keptValue, _ := strings.Cut(d.definition.Remembered.DeleteWhen, "=")
	return value == keptValue && columnPath(d.schema.Table, path) == columnPath(d.schema.Table, keptPath)
}

// addValidity puts a history's own columns in the schema. A new one gets its type from typeValidity.
func (d *declared) addValidity() error {
	for _, name := range []string{merge.ValidFrom, merge.ValidTo} {
		if slices.Contains(pathsOf(d.identity), name) {
			return fault.Config("--if-exists scd2 fills the column %s itself; give the records' own another name, as in "+
				`--column "own_%[1]s TYPE KEYS ('%[1]s')"`, name)
		}
		d.schema.Supply(schema.Field{Name: name, Type: schema.Type{Kind: schema.Timestamp}})
		d.schema.Root.Fields[fieldpath.Index(d.schema.Root.Fields, name)].Required = false
	}
	return nil
}

// checkIdentity refuses a key or a sequence that the records' fields cannot serve, and completes a history's columns.
func (d *declared) checkIdentity(definition *target.Definition) error {
	if !d.merges() {
		return nil
	}
	fields := definition.Fields
	for _, c := range d.identity {
		// Taking the wrong column for the key would delete rows.
		holder := slices.IndexFunc(fields, func(f schema.Field) bool { return slices.Contains(f.Keys, c.given) })
		if c.given != c.path && holder >= 0 && fields[holder].Name != c.path {
			return fault.Config("%s %q would name the column %s, but that JSON key goes to %s; give the name of the column that is meant, "+
				"and for a new table declare it with --column \"NAME TYPE KEYS ('KEY')\"", c.flag, c.given, c.path, fields[holder].Name)
		}
		if source, _ := fieldpath.Find(fields, c.names()); source != nil {
			if err := d.checkSource(c.flag, c.path, source.Type); err != nil {
				return err
			}
		}
	}
	if err := cmp.Or(d.checkMark(fields), merge.Check(*definition)); err != nil || !definition.Remembered.History {
		return err
	}
	return d.typeValidity(definition)
}

// typeValidity gives a history's columns the type of the sequence's first.
func (d *declared) typeValidity(definition *target.Definition) error {
	want := schema.Type{Kind: schema.Timestamp}
	if sequence := definition.Remembered.SequenceBy; len(sequence) > 0 {
		want = declare.Lookup(definition.Fields, sequence[0]).Type
	}
	for _, name := range []string{merge.ValidFrom, merge.ValidTo} {
		f := &definition.Fields[fieldpath.Index(definition.Fields, name)]
		switch {
		case fieldpath.Index(d.schema.Table, name) < 0 && d.schema.Root.Fields[fieldpath.Index(d.schema.Root.Fields, name)].Origin != schema.Declared:
			f.Type = want
		case f.Type.String() != want.String():
			return fault.Config("--if-exists scd2 needs the column %s to be %s, but it is %s; declare it with --column '%[1]s %[2]s'", name, want, f.Type)
		}
	}
	return nil
}

// keptByMerging returns the paths whose types must stay, since deletes are remembered, and versions ordered, by their values.
func (d *declared) keptByMerging() (kept [][]string) {
	r := d.definition.Remembered
	paths := slices.Concat(r.Key, r.SequenceBy)
	if r.History {
		paths = append(paths, merge.ValidFrom, merge.ValidTo)
	}
	for _, path := range paths {
		if !d.isPlaceholder(path) {
			kept = append(kept, strings.Split(path, "."))
		}
	}
	return kept
}

// isPlaceholder reports whether the table's column has never had a value to take its type from.
func (d *declared) isPlaceholder(path string) bool {
	f := declare.Lookup(d.schema.Table, path)
	return f != nil && f.Origin == schema.Placeholder
}

// identityPaths returns those of the key and the sequence, and of the structs that hold them.
func (d *declared) identityPaths() (paths []string) {
	for _, c := range d.identity {
		names := c.names()
		for i := range names {
			paths = append(paths, strings.Join(names[:i+1], "."))
		}
	}
	return paths
}

// withRequiredKey returns the fields as records must fill them: a record without its key or its sequence has no place.
func (d *declared) withRequiredKey(fields []schema.Field) []schema.Field {
	fields = schema.StructOf(fields...).Clone().Fields
	for _, path := range d.identityPaths() {
		if f, _ := fieldpath.Find(fields, strings.Split(path, ".")); f != nil {
			f.Required = true
		}
	}
	return fields
}

// remedyForMissing returns the advice for a record that lacks a value at a path, or "" if that is no part of its identity.
func (d *declared) remedyForMissing(path string) string {
	for _, c := range d.identity {
		if c.path == path || strings.HasPrefix(c.path, path+".") {
			if d.settings.IfExists == target.Overwrite {
				return "give the record a value there, since the table goes by it for " + c.flag + ", or " + forgetChanges
			}
			if keys, _ := recordPath(d.schema.Table, c.path); keys != c.path {
				return fmt.Sprintf("give the record a value at %s, the JSON key that fills %s %s", keys, c.flag, c.path)
			}
			remedy := "check the name in " + c.flag + ", or give the record a value there"
			if strings.Contains(c.path, ".") {
				remedy += fmt.Sprintf("; for one JSON key with dots in it, write %s %s", c.flag, declare.ShellWord("`"+c.given+"`"))
			}
			return remedy
		}
	}
	return ""
}

// deletes returns nil if no record of the load can delete.
func (d *declared) deletes() *pipeline.Deletes {
	path, value, found := strings.Cut(d.definition.Remembered.DeleteWhen, "=")
	if !found || !d.merges() {
		return nil
	}
	deletes := &pipeline.Deletes{Path: strings.Split(path, "."), Value: value, Fields: d.schema.Root.Fields}
	for _, c := range d.identity {
		deletes.Identity = append(deletes.Identity, c.names())
	}
	return deletes
}
