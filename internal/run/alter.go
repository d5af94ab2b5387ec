package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/rewrite"
	"github.com/athenaload/athenaload/internal/shape"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/writers"
)

// Alteration says how to change a table. Each field means what that of its name in loader.AlterOptions does.
type Alteration struct {
	Columns, Drop, Rename []string
	PartitionBy, SortBy   []string
	Format                writers.Format
	Compression           writers.Compression
	Source, JQ            string
}

// Alter changes the table's definition, and rewrites the files that need it, in one commit.
func (s *Session) Alter(ctx context.Context, a Alteration) (Report, error) {
	if len(a.Columns)+len(a.Drop)+len(a.Rename)+len(a.PartitionBy)+len(a.SortBy)+len(a.Format)+len(a.Compression)+len(a.Source)+len(a.JQ) == 0 {
		return NewReport(s.settings, s.process),
			fault.Config("say what to change, with --column, --drop, --rename, --partition-by, --sort-by, --format, --compression, --source or --jq")
	}
	return s.withOpenTable(ctx, target.Alter, func(s *Session, table opened, report *Report) error { return s.alter(ctx, table, a, report) })
}

func (s *Session) alter(ctx context.Context, table opened, a Alteration, report *Report) error {
	change, err := s.redefine(table.old, a)
	if err != nil {
		return err
	}
	plan, err := table.old.Contents.Reshape(change.To)
	if err != nil {
		return err
	}
	change.To = plan.Definition
	if err := change.Validate(); err != nil {
		return fault.Config("%w; make the changes one at a time", err)
	}
	files, err := table.old.Files(ctx)
	if err != nil {
		return err
	}
	if err := checkDropsExist(ctx, change, files); err != nil {
		return err
	}
	r := &rewriting{change: change}
	r.files, err = change.Outdated(ctx, files, math.MaxInt64)
	if unknown, ok := errors.AsType[*rewrite.UnknownColumnError](err); ok {
		return fault.Config("%s", s.adviseOnUnknown(unknown))
	}
	if err != nil {
		return err
	}
	describeRewrite(report, r, plan)
	status := Altered
	switch {
	case s.settings.readOnly():
		status = Validated
		_, err = s.rewriteFiles(ctx, r, nil)
	case len(r.files) == 0 && reflect.DeepEqual(change.To, change.Definition):
		status = UpToDate
	default:
		_, err = s.commitRewrite(ctx, table, r, report)
	}
	if errors.Is(err, fault.ErrBadRecord) {
		return fmt.Errorf("%w; the table is unchanged: choose a type or a key that takes the value, or for a time give its --time-format", err)
	}
	if err == nil {
		report.Status = status
	}
	return err
}

// checkDropsExist refuses to drop what neither the table nor any of its files has, which is likely a slip.
func checkDropsExist(ctx context.Context, change rewrite.Change, files []target.DataFile) error {
	for _, path := range change.Dropped {
		dropped := change.Definition.Remembered.Drop
		if declare.Lookup(change.Definition.Fields, path) != nil || len(shape.RemoveDrops(dropped, path)) < len(dropped) {
			continue
		}
		found, err := change.HasUnknown(ctx, files, path)
		if err != nil {
			return err
		}
		if !found {
			return fault.Config("--drop %s: the table has no such column; athenaload describe lists them", path)
		}
	}
	return nil
}

// redefine works out the table's new definition, which its format has yet to prepare.
func (s *Session) redefine(old rewrite.Table, a Alteration) (rewrite.Change, error) {
	settings := s.settings
	settings.Schema, settings.Columns, settings.Source, settings.Drop, settings.JQ = nil, nil, "", nil, ""
	settings.PartitionBy, settings.SortBy, settings.Format, settings.Compression = a.PartitionBy, a.SortBy, a.Format, a.Compression
	if isNone(a.PartitionBy) {
		settings.PartitionBy = nil
	}
	settings, err := settings.withAlterChoices()
	if err != nil {
		return rewrite.Change{}, err
	}
	d, err := parseDeclarations(settings)
	if err != nil {
		return rewrite.Change{}, err
	}
	edited, err := declare.Edit(old.Definition.Fields, a.Drop, a.Rename, a.Columns)
	if err != nil {
		return rewrite.Change{}, fault.Mark(fault.ErrConfig, err)
	}
	d.traits, d.schema, d.extra = old.Traits, edited.Schema, rejectExtra
	d.definition.Comment, d.definition.Remembered = old.Definition.Comment, old.Definition.Remembered
	d.definition.Remembered.DroppedKeys = edited.CarryKeys(old.Definition.Remembered.DroppedKeys)
	d.keepCodec(old.Definition)
	change := rewrite.Change{Table: old, Renamed: edited.Renamed, Dropped: edited.Dropped, Times: d.times, RoundDecimals: settings.RoundDecimals}
	if change.Repartitions, err = d.alterPartitions(old.Definition, edited, len(a.PartitionBy) > 0); err != nil {
		return change, err
	}
	resorts, err := d.alterSortOrder(edited)
	if err != nil {
		return change, err
	}
	if err := cmp.Or(d.chooseCodec(), d.reachSources(), d.alterProvenance(edited), d.alterMerging(edited), d.alterShaping(edited, a)); err != nil {
		return change, err
	}
	if change.To, err = d.define(edited.Root.Fields); err != nil {
		return change, err
	}
	if len(change.To.Stored(old.Traits)) == 0 {
		return change, fault.Config("the table's files would have no column left; keep one that is not a partition key")
	}
	recodes := change.To.Format != old.Definition.Format || a.Compression != "" && change.To.Compression != old.Definition.Compression
	change.Everything = change.Repartitions || resorts || recodes
	return change, nil
}

func isNone(texts []string) bool { return len(texts) == 1 && strings.EqualFold(texts[0], "none") }

// withAlterChoices checks the format and the codec as a load's are checked.
func (s Settings) withAlterChoices() (Settings, error) {
	checked, err := Settings{Format: s.Format, Compression: s.Compression}.withDefaults()
	s.Format, s.Compression = checked.Format, checked.Compression
	return s, err
}

// keepCodec takes the table's format and codec where the settings give none.
func (d *declared) keepCodec(table target.Definition) {
	own := &d.definition
	own.Format = cmp.Or(own.Format, table.Format)
	// Gzip and zlib are the two formats' names for one codec.
	twin := map[writers.Compression]writers.Compression{writers.Gzip: writers.Zlib, writers.Zlib: writers.Gzip}[table.Compression]
	for _, codec := range []writers.Compression{table.Compression, twin} {
		if own.Format.Takes(codec) {
			own.Compression = cmp.Or(own.Compression, codec)
		}
	}
}

// alterPartitions takes the given keys, or carries the table's along. It reports whether any row may move.
func (d *declared) alterPartitions(table target.Definition, edited declare.Edited, given bool) (moves bool, err error) {
	var carried []partition.Key
	for _, key := range table.PartitionKeys {
		source, retyped := edited.Follow(key.Source)
		if source == nil && given {
			return true, nil
		}
		if source == nil {
			return false, fault.Config("the table is partitioned by %s, so %s must stay; to drop it, also give another --partition-by, or --partition-by none",
				table.Partitioning(), strings.Join(key.Source, "."))
		}
		if key.IsColumn() && key.Name != source[0] {
			key.Name, moves = source[0], moves || !d.traits.HiddenPartitions
		}
		if retyped && !key.Transform.Temporal() {
			key.Type.Kind = ""
		}
		key.Source, moves = source, moves || retyped
		carried = append(carried, key)
	}
	same := func(a, b partition.Key) bool {
		return a.String() == b.String() || d.traits.HiddenPartitions && d.agrees(a, b)
	}
	if given && !slices.EqualFunc(d.definition.PartitionKeys, carried, same) {
		return true, nil
	}
	d.definition.PartitionKeys = carried
	return moves, nil
}

// alterSortOrder takes the given order, or carries the table's along. It reports whether the files are out of order.
func (d *declared) alterSortOrder(edited declare.Edited) (resorts bool, err error) {
	remembered := &d.definition.Remembered
	carried := slices.Clone(remembered.SortBy)
	for i, key := range remembered.SortBy {
		carried[i].Path, _ = edited.Follow(key.Path)
		if carried[i].Path == nil && len(d.settings.SortBy) == 0 {
			return false, fault.Config("the table is sorted by %s, so %s must stay; to drop it, also give another --sort-by, or --sort-by none",
				target.SortOrder(remembered.SortBy), strings.Join(key.Path, "."))
		}
	}
	if len(d.settings.SortBy) == 0 {
		remembered.SortBy = carried
		return false, nil
	}
	remembered.SortBy = nil
	err = d.chooseSortOrder()
	return len(remembered.SortBy) > 0 && target.SortOrder(remembered.SortBy) != target.SortOrder(carried), err
}

// alterProvenance ends provenance if all its columns are dropped. Otherwise they must stay as they are.
func (d *declared) alterProvenance(edited declare.Edited) error {
	if !d.definition.Remembered.Provenance {
		return nil
	}
	var dropped, intact int
	for _, column := range provenanceColumns {
		if path, retyped := edited.Follow([]string{column.Name}); path == nil {
			dropped++
		} else if path[0] == column.Name && !retyped {
			intact++
			// Later loads tell by its origin whether records fill it.
			edited.Root.Fields[fieldpath.Index(edited.Root.Fields, column.Name)].Origin = declare.Lookup(edited.Table, column.Name).Origin
		}
	}
	if dropped != len(provenanceColumns) && intact != len(provenanceColumns) {
		return fault.Config("every load fills %s, %s and %s, so they cannot change; to end that, --drop all three", sourceFileColumn, sourceLineColumn, loadedAtColumn)
	}
	d.definition.Remembered.Provenance = intact > 0
	return nil
}

// alterShaping sets what later loads do to their records: they leave out what is dropped, and let in what is declared.
func (d *declared) alterShaping(edited declare.Edited, a Alteration) error {
	own := &d.definition.Remembered
	own.Source = replaceSetting(own.Source, strings.ToLower(a.Source))
	own.JQ = replaceSetting(own.JQ, strings.TrimSpace(a.JQ))
	if a.Source != "" {
		own.SourceTable = "" // Giving the source again is how a renamed table is accepted.
	}
	if a.JQ != "" {
		own.HMACCheck = "" // Giving the program again is how a new key is accepted.
	}
	drops, err := shape.AddDrops(own.Drop, a.Drop, edited.Table)
	if err != nil {
		return err
	}
	for _, path := range edited.Declared {
		// A path that cannot be dropped has no drop to take back.
		spellings, _ := shape.AddDrops(nil, []string{path}, edited.Root.Fields)
		for _, spelling := range spellings {
			drops = shape.RemoveDrops(drops, spelling)
		}
		if outer := shape.DropAround(drops, spellings); outer != "" && declare.Lookup(edited.Table, path) == nil {
			return fault.Config("--column %s: the table drops all of %s, so the column would stay null; "+
				"to let all of that in again, declare it with --column '%[2]s struct<NAME:TYPE>'", path, outer)
		}
	}
	if !slices.Equal(drops, own.Drop) {
		own.Drop = drops
	}
	return checkShaping(Settings{Source: own.Source, Drop: own.Drop, JQ: own.JQ})
}

func replaceSetting(old, given string) string {
	if isNone([]string{given}) {
		return ""
	}
	return cmp.Or(given, old)
}
