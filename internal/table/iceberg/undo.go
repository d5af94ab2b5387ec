package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/journal"
	"github.com/athenaload/athenaload/internal/table/target"
)

// Undo takes back the change with that entry's number, in a commit of its own.
func (f Format) Undo(ctx context.Context, request target.Request, entry int64) (target.Outcome, error) {
	request.LoadID = "" // An undo is no load, and takes no id.
	s, err := f.connect(request)
	if err != nil {
		return target.Outcome{}, err
	}
	t, err := s.open(ctx)
	switch {
	case err != nil:
		return target.Outcome{}, err
	case t.opened.table == nil:
		return target.Outcome{}, fault.Config("there is no table %s at %s, and so nothing to undo", s.Name(), s.Location)
	case entry < 1:
		return target.Outcome{}, fault.Config("that change of table %s was not recorded by athenaload, and cannot be undone", s.Name())
	}
	change := t.change
	change.Notes.Undoes = entry
	d := &draft{change: change, former: t.state.Definition}
	_, skip, err := t.planUndo(ctx, sighting{version: t.opened, history: t.openedHistory}, d)
	var outcome target.Outcome
	switch {
	case err != nil:
		return outcome, err
	case skip != "":
		outcome = t.skipped(skip, t.opened.table)
	case request.ReadOnly:
		outcome = target.Outcome{Definition: d.definition, DDL: t.ddl(d.definition), Former: d.former, Removed: d.undone.total()}
	default:
		st, beginErr := t.Begin(ctx, d.definition)
		if beginErr != nil {
			return outcome, beginErr
		}
		outcome, err = st.Commit(ctx, change)
	}
	outcome.Warnings = append(t.state.Warnings, outcome.Warnings...)
	return outcome, err
}

// planUndo returns the table as the undo's snapshot is to follow it, and fills in the draft. It writes nothing.
func (t *table) planUndo(ctx context.Context, base sighting, d *draft) (*metadata.Table, target.Skip, error) {
	number := d.change.Notes.Undoes
	record, found, err := base.history.Find(ctx, number)
	switch {
	case err != nil:
		return nil, "", err
	case !found:
		return nil, "", fault.Config("table %s has no entry %d; athenaload history lists those that it has", t.Name(), number)
	case record.Undoes != 0:
		return nil, "", t.cannotUndo(record, errors.New("it is itself an undo; load the rows again instead"))
	case record.Undone:
		return nil, target.AlreadyUndone, nil
	}
	next := base.table.Next(base.File)
	if record.Ref.OnlyAdds {
		err = t.planRemoval(ctx, next, record, d)
	} else {
		err = t.planRestoration(ctx, base.history, next, record, d)
	}
	if err != nil {
		return nil, "", err
	}
	d.definition, err = definitionOf(next)
	if err != nil {
		return nil, "", t.cannotUndo(record, err)
	}
	return next, "", nil
}

func (t *table) cannotUndo(record journal.Record, reason error) error {
	return fault.Config("entry %d (%s) of table %s cannot be undone: %w", record.Number, record.Mode, t.Name(), reason)
}

// isOwnFile reports whether a data file holds rows that a run, or a job's shards, read from their input.
// Only those are named by the run and an underscore; whatever else a commit adds is named otherwise.
func isOwnFile(url, runPrefix string) bool {
	name := path.Base(url)
	return strings.HasPrefix(name, runPrefix) && strings.HasPrefix(name, runPattern.FindString(name)+"_")
}

// planRemoval finds the entry's own files. It goes by their names, and so needs no old snapshot.
func (t *table) planRemoval(ctx context.Context, next *metadata.Table, record journal.Record, d *draft) error {
	var own []string
	_, err := t.liveFiles(ctx, next, next.Current(), func(file iceberg.DataFile) {
		if file.ContentType() == iceberg.EntryContentData && isOwnFile(file.FilePath(), record.Ref.Run) {
			own = append(own, file.FilePath())
			d.undone.count(next, file)
		}
	})
	if err != nil {
		return err
	}
	if len(own) != record.Files {
		return t.cannotUndo(record, fmt.Errorf("%d of its %d files have since been rewritten or removed", record.Files-len(own), record.Files))
	}
	d.change.Remove.Files = own
	return t.checkUnchanged(ctx, next, record, own)
}

// checkUnchanged refuses files that a later commit has deleted rows from. It may have put them into another file, where they would stay.
func (t *table) checkUnchanged(ctx context.Context, table *metadata.Table, record journal.Record, urls []string) error {
	listed, err := t.inventoryOf(ctx, table)
	if err != nil {
		return err
	}
	for _, url := range urls {
		file := listed.dataByURL[plainURL(url)]
		for _, deletes := range listed.deletesOf(file) {
			if deletes.sequence == file.sequence {
				continue
			}
			switch applies, err := t.contents.deletions.applies(ctx, deletes, file); {
			case err != nil:
				return err
			case applies:
				return t.cannotUndo(record, errors.New("some of its rows have since been updated or deleted"))
			}
		}
	}
	return nil
}

// planRestoration makes the snapshot before the entry the parent of the undo's, as a roll-back would. Were the
// entry to stay an ancestor, an engine that expires it could delete the files that it removed, which are live again.
func (t *table) planRestoration(ctx context.Context, h *history, next *metadata.Table, record journal.Record, d *draft) error {
	for later, err := range h.Records(ctx) {
		if err != nil {
			return err
		}
		if later.Number == record.Number {
			break
		}
		// A compaction without files has at most expired snapshots, or else the comparison below finds it.
		onlyExpired := later.Mode == target.Compact && later.Files == 0
		if !onlyExpired && !later.Undone && later.Undoes < record.Number && h.ancestry.has(later.Number) {
			return t.cannotUndo(record, fmt.Errorf("only an append can be undone once there are later changes, such as entry %d (%s)", later.Number, later.Mode))
		}
	}
	made := next.Snapshot(record.Ref.Snapshot)
	if made == nil || made.ParentID == nil || next.Snapshot(*made.ParentID) == nil {
		return t.cannotUndo(record, errors.New("the snapshot from before it has expired"))
	}
	before, err := t.liveFiles(ctx, next, next.Snapshot(*made.ParentID), func(iceberg.DataFile) {})
	if err != nil {
		return err
	}
	after, err := t.liveFiles(ctx, next, made, func(iceberg.DataFile) {})
	if err != nil {
		return err
	}
	now, err := t.liveFiles(ctx, next, next.Current(), func(file iceberg.DataFile) {
		// The rows of a file that the entry only rewrote come back in their former one.
		if !before[file.FilePath()] && isOwnFile(file.FilePath(), record.Ref.Run) {
			d.undone.count(next, file)
		}
	})
	if err != nil {
		return err
	}
	if !maps.Equal(now, after) {
		return t.cannotUndo(record, errors.New("another tool has since changed or rewritten the table's files"))
	}
	if record.Replaces || made.Summary[formerEntry] != "" {
		var former metadata.Former
		if json.Unmarshal([]byte(made.Summary[formerEntry]), &former) != nil {
			return t.cannotUndo(record, errors.New("its snapshot does not say what the table's definition was"))
		}
		if err := next.Restore(former); err != nil {
			return t.cannotUndo(record, err)
		}
	}
	if column := next.RetypedSince(next.Snapshot(*made.ParentID)); column != "" && made.Summary[formerEntry] == "" {
		return t.cannotUndo(record, fmt.Errorf("the column %q has since changed its type, and the earlier files would read as null there", column))
	}
	next.SnapshotID = made.ParentID
	return nil
}

// liveFiles visits a snapshot's data and delete files, and returns their URLs.
func (s *icebergSite) liveFiles(ctx context.Context, table *metadata.Table, snapshot *metadata.Snapshot, visit func(iceberg.DataFile)) (map[string]bool, error) {
	manifests, err := s.manifestsAt(ctx, table, snapshot)
	if err != nil {
		return nil, err
	}
	urls := map[string]bool{}
	return urls, s.eachEntry(ctx, manifests, func(entry iceberg.ManifestEntry) error {
		urls[entry.DataFile().FilePath()] = true
		visit(entry.DataFile())
		return nil
	})
}
