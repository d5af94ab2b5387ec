package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/infer"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/run/rewrite"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
)

// defaultMaxRewrite is what a load may rewrite, unless the settings say.
const defaultMaxRewrite = 1 << 30

// widener finds out whether one run of a load can widen the table's types, and which files it must rewrite for that.
type widener struct {
	session *Session
	table   target.Table
	old     rewrite.Table
	// files lists the table only once a type is to widen, and listed says that it has.
	files  func() ([]target.DataFile, error)
	listed bool
	// declined lists the paths whose stored numbers were too many to read, and that are not held yet.
	declined []string
	// warnings say why types stay.
	warnings []string
}

// letWiden lets the load widen the inferred types of a table that it extends. The result is nil if there is none.
func (s *Session) letWiden(ctx context.Context, d *declared, table target.Table) *widener {
	state := table.State()
	if state.Definition == nil || !s.settings.IfExists.Extends() {
		return nil
	}
	w := &widener{session: s, table: table, old: rewrite.Table{Contents: state.Contents, Definition: *state.Definition, Traits: d.traits}}
	w.files = sync.OnceValues(func() ([]target.DataFile, error) {
		w.listed = true
		return w.old.Files(ctx)
	})
	widening := d.widening()
	widening.Fixed = false
	widening.Stored = func(path string, each func(*column.Vector)) error { return w.readNumbers(ctx, path, each) }
	d.schema.Widen(widening)
	d.widener = w
	return w
}

func (w *widener) limit() int64 {
	return max(0, cmp.Or(w.session.settings.MaxRewrite, defaultMaxRewrite))
}

func (w *widener) replacesPartitions() bool {
	return w.session.settings.IfExists == target.OverwritePartitions
}

func (w *widener) pastLimit() string {
	return "that would rewrite more of the table than --max-rewrite " + humanize.IBytes(uint64(w.limit()))
}

// readNumbers is declare.Widening.Stored. It does not read through files that are too many to rewrite.
func (w *widener) readNumbers(ctx context.Context, path string, each func(*column.Vector)) error {
	files, err := w.files()
	if err != nil {
		return err
	}
	limit := w.limit()
	if w.replacesPartitions() {
		limit = math.MaxInt64 // Which files stay is not known yet.
	}
	files, err = w.old.Storing(ctx, files, path, limit)
	if errors.Is(err, rewrite.ErrTooMuch) {
		w.declined = append(w.declined, path)
		w.warnings = append(w.warnings, fmt.Sprintf("%s: is not widened, since %s", path, w.pastLimit()))
		return declare.ErrStays
	}
	if err != nil {
		return err
	}
	return w.old.Values(ctx, files, path, func(v *column.Vector) bool {
		each(v)
		return true
	})
}

// fitWidening is declared.fitCounted for the schema of all the records within the limit.
// A type that cannot widen is held to the table's, and the records are then looked at again.
func (r *reading) fitWidening(ctx context.Context, table target.Table, found infer.Schema, limit shred.Limit) (layout, error) {
	for {
		if !r.declared.holdDeclined() {
			l, err := r.declared.fitCounted(table, found, r.count())
			if err != nil || len(l.inferred.Widened) == 0 {
				return l, err
			}
			l.rewriting, err = r.declared.widener.plan(ctx, r, l, limit)
			if err != nil || l.rewriting != nil {
				return l, err
			}
		}
		unseen := found.Unseen // A validation of the first records excuses them.
		var err error
		if found, err = r.infer(ctx, limit); err != nil {
			return layout{}, err
		}
		if limit != shred.NoLimit {
			found.Unseen = unseen
		}
	}
}

// holdDeclined holds the types that readNumbers has declined, and reports whether there were any.
// The records that do not fit them are bad, and must have no say in the schema.
func (d *declared) holdDeclined() bool {
	if d.widener == nil || len(d.widener.declined) == 0 {
		return false
	}
	for _, path := range d.widener.declined {
		d.schema.Widening.Hold(path)
	}
	d.widener.declined = nil
	return true
}

// plan returns the rewrite that a layout needs. If there can be none, it holds at least one more type and returns nil.
func (w *widener) plan(ctx context.Context, r *reading, l layout, limit shred.Limit) (*rewriting, error) {
	files, err := w.files()
	if err != nil {
		return nil, err
	}
	change, widened := rewrite.Change{Table: w.old, To: l.plan.Definition}, l.inferred.Widened
	for _, one := range widened {
		if !one.HasValues {
			change.Empty = append(change.Empty, one.Path)
		}
	}
	staying := files
	if w.replacesPartitions() {
		if staying, err = w.withoutReplaced(ctx, r, l, limit, files); err != nil {
			return nil, err
		}
	}
	outdated, err := change.Outdated(ctx, staying, w.limit())
	unknown, hasUnknown := errors.AsType[*rewrite.UnknownColumnError](err)
	if hasUnknown || errors.Is(err, rewrite.ErrTooMuch) {
		reason := w.pastLimit()
		if hasUnknown {
			reason = unknown.Error()
		}
		if dear := slices.DeleteFunc(slices.Clone(widened), func(one declare.Widened) bool { return change.NeedsNoFile(one.Path) }); len(dear) > 0 {
			widened = dear
		}
		w.hold(r.declared, reason, widened...)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, one := range widened {
		filled, err := w.isFilled(ctx, staying, one)
		if err != nil {
			return nil, err
		}
		if filled {
			w.hold(r.declared, "another tool has put values in it", one)
			return nil, nil
		}
	}
	return &rewriting{change, outdated}, nil
}

func (w *widener) hold(d *declared, reason string, types ...declare.Widened) {
	for _, one := range types {
		d.schema.Widening.Hold(one.Path)
		w.warnings = append(w.warnings, fmt.Sprintf("%s: stays %s, since %s; to change it, %s",
			one.Path, one.From, reason, declare.Retype(d.alter, one.Path, one.To.String(), true)))
	}
}

// isFilled reports whether a placeholder has values after all. A load that gives it one records that, but other engines do not.
func (w *widener) isFilled(ctx context.Context, files []target.DataFile, one declare.Widened) (filled bool, err error) {
	if one.From.Kind != schema.String && !one.From.Nested() {
		return false, nil
	}
	err = w.old.Values(ctx, files, one.Path, func(v *column.Vector) bool {
		filled = v.Count > 0 && (one.From.Kind == schema.String || v.ChildSlots() > 0)
		return !filled
	})
	return filled, err
}

// withoutReplaced makes a pass to find the load's partitions, and returns the files that lie in none of them.
func (w *widener) withoutReplaced(ctx context.Context, r *reading, l layout, limit shred.Limit, files []target.DataFile) ([]target.DataFile, error) {
	if err := r.begin(Checking); err != nil {
		return nil, err
	}
	partitions := r.newPartitions(l)
	conversion := pipeline.Conversion{Partitions: partitions, Sink: newPreviewSink(l.definition, partitions, w.old.Traits), Extent: pipeline.Extent{Limit: limit}}
	if err := r.convert(ctx, l, conversion); err != nil {
		return nil, err
	}
	replaced := map[string]bool{}
	for _, p := range partitions.All() {
		replaced[w.old.PartitionName(p.Values)] = true
	}
	staying := slices.DeleteFunc(slices.Clone(files), func(file target.DataFile) bool {
		return !file.EarlierPartitioning && replaced[w.old.PartitionName(file.Partition)]
	})
	// To rewrite a file that the commit replaces would bring its rows back.
	removed, err := w.table.Replaced(ctx, l.plan.Definition, partitions.All())
	if err == nil && removed.Files != len(files)-len(staying) {
		err = fault.Mark(fault.ErrConflict, fmt.Errorf("the partitions to replace have %d files, but had %d when the table was opened", removed.Files, len(files)-len(staying)))
	}
	return staying, err
}

// stageWidening adds the files that a layout's wider types need to the stage, and to the change.
func (s *Session) stageWidening(ctx context.Context, r *rewriting, stage target.Stage, change *target.Change, report *Report) error {
	if r == nil {
		return nil
	}
	change.Conditions.IfExists, change.Remove.Files, report.Rewritten = target.Reshape, r.urls(), r.count()
	_, err := s.rewriteFiles(ctx, r, stage)
	return err
}
