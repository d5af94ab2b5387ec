package iceberg

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
)

// keepIDs leaves their ids to the fields that old files can be read as, under any name, and counts them.
func keepIDs(fields, old []schema.Field) (kept int) {
	for i := range fields {
		f := &fields[i]
		if j := slices.IndexFunc(old, hasID(f.ID)); j >= 0 && holds(f.Type, old[j].Type) {
			// Engines find a struct by its fields, and know no array or map whose parts have changed ids.
			parts := keepIDs(f.Type.Fields, old[j].Type.Fields)
			if parts == len(f.Type.Fields) || f.Type.Kind == schema.Struct && parts > 0 {
				kept++
				continue
			}
		}
		walk(fields[i:i+1], nil, func(f *schema.Field, _ []string) { f.ID = 0 })
	}
	return kept
}

// reshape gives next, the successor of a table that must still be defined as it was when opened, the definition d.
func (t *table) reshape(now, next *metadata.Table, d target.Definition) (target.Definition, error) {
	if t.opened.table == nil {
		return d, errors.New("it exists")
	}
	atOpen, _ := definitionOf(t.opened.table) // Open has refused a table that has none.
	former, err := definitionOf(now)
	if err != nil {
		return d, err
	}
	if now.UUID != t.opened.table.UUID || now.LastColumnID != t.opened.table.LastColumnID || !reflect.DeepEqual(former, atOpen) {
		return d, errors.New("its definition is different")
	}
	if err := define(next, d, true); err != nil {
		return d, err
	}
	// Another engine may have chosen a format or a codec that only it writes.
	if d.Format == former.Format && d.Compression == former.Compression {
		for _, name := range []string{formatProperty, codecProperty(d.Format)} {
			delete(next.Properties, name)
			if value, ok := now.Properties[name]; ok {
				next.Properties[name] = value
			}
		}
	}
	return definitionOf(next)
}

// listedFiles picks the data files that a change names, and the delete files that then apply to nothing.
// It is a conflict if racing commits have changed the rows that the change rewrote.
func (st *stage) listedFiles(ctx context.Context, base *metadata.Table, d *draft) (selector, error) {
	reshapes := d.change.Conditions.IfExists == target.Reshape
	if len(d.change.Remove.Files) == 0 && !reshapes {
		return nil, nil
	}
	if base == nil || st.contents == nil {
		return nil, st.conflict(errors.New("it is not the table whose files were to be replaced"))
	}
	atOpen, err := st.contents.inventory(ctx)
	if err != nil {
		return nil, err
	}
	now := atOpen
	if !reflect.DeepEqual(base.SnapshotID, st.opened.table.SnapshotID) {
		if now, err = st.inventoryOf(ctx, base); err != nil {
			return nil, err
		}
	}
	if reshapes && slices.ContainsFunc(now.data, func(f *liveFile) bool { return atOpen.dataByURL[f.url] == nil }) {
		return nil, st.conflict(errors.New("it has new files"))
	}
	picked := map[string]bool{}
	for _, url := range d.change.Remove.Files {
		file := now.dataByURL[plainURL(url)]
		if file == nil {
			return nil, st.conflict(fmt.Errorf("it no longer holds %s", url))
		}
		// An undo puts no rows in the place of those that it removes.
		if now != atOpen && d.change.Notes.Undoes == 0 {
			if err := st.checkSameDeletes(ctx, atOpen, now, file); err != nil {
				return nil, err
			}
		}
		picked[file.url] = true
	}
	needed, err := st.neededDeletes(ctx, now, picked)
	if err != nil {
		return nil, err
	}
	for _, deletes := range now.deletes {
		picked[deletes.url] = !needed[deletes]
		for _, id := range deletes.equalityIDs {
			column, had := base.Schema().FindColumnName(id)
			if _, has := d.table.Schema().FindFieldByID(id); needed[deletes] && had && !has {
				return nil, st.unwritable(fmt.Errorf("it has deletes that go by the column %q; apply them first with athenaload compact", column))
			}
		}
	}
	return func(file iceberg.DataFile) bool { return picked[plainURL(file.FilePath())] }, nil
}

// checkSameDeletes sees that a file has neither lost rows since it was read, nor regained any by a roll-back.
func (st *stage) checkSameDeletes(ctx context.Context, atOpen, now *inventory, file *liveFile) error {
	then, since := atOpen.deletesOf(file), now.deletesOf(file)
	listings := map[string]int{}
	for _, deletes := range slices.Concat(then, since) {
		listings[deletes.url]++
	}
	for i, deletes := range slices.Concat(since, then) {
		if listings[deletes.url] > 1 {
			continue
		}
		switch applies, err := st.contents.deletions.applies(ctx, deletes, file); {
		case err != nil:
			return st.conflictIfExpired(ctx, err)
		case applies && i < len(since):
			return st.conflict(errors.New("rows have been deleted from the files that were read"))
		case applies:
			return st.conflict(errors.New("deleted rows are back in the files that were read"))
		}
	}
	return nil
}

// neededDeletes returns the delete files that apply to a data file which stays.
func (st *stage) neededDeletes(ctx context.Context, now *inventory, removed map[string]bool) (map[*liveFile]bool, error) {
	touched := map[partitionID]bool{}
	for url := range removed {
		touched[now.dataByURL[url].partition] = true
	}
	needed := map[*liveFile]bool{}
	for _, file := range now.data {
		if removed[file.url] {
			continue
		}
		for _, deletes := range now.deletesOf(file) {
			// Only where something has changed is it worth reading a delete file to be sure.
			if needed[deletes] || !touched[file.partition] {
				needed[deletes] = true
				continue
			}
			var err error
			if needed[deletes], err = st.contents.deletions.applies(ctx, deletes, file); err != nil {
				return nil, err
			}
		}
	}
	return needed, nil
}

// applies narrows inventory.deletesOf down, for a position delete file that does not say which data file it is for.
func (d *deletions) applies(ctx context.Context, deletes, data *liveFile) (bool, error) {
	if deletes.isEquality() || deletes.hasSoleTarget() || !isReadable(deletes.format) {
		return true, nil
	}
	steps, err := d.stepsIn(ctx, deletes)
	return steps[data.url] != nil, err
}

// onlyRewrites reports whether a change leaves the table the rows that it had.
func (st *stage) onlyRewrites(change target.Change) bool {
	rewrites := len(change.Remove.Files) > 0 || change.Conditions.IfExists == target.Reshape || change.Notes.Mode == target.Compact
	return rewrites && change.Conditions.Unchanged == nil && change.Notes.Undoes == 0 && change.Remove.Scope == target.Nothing && st.ledger.ownFiles() == 0
}

// isIdle reports whether an alter or a compaction would leave the table as it is.
func (st *stage) isIdle(base *metadata.Table, d *draft) bool {
	mode := d.change.Notes.Mode
	return (mode == target.Alter || mode == target.Compact) && len(st.ledger.files) == 0 && len(d.change.Remove.Files) == 0 &&
		d.former != nil && reflect.DeepEqual(*d.former, d.definition) && base.Next("").ExpireBefore(d.change.Remove.StatesBefore) == 0
}
