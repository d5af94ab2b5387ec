package hive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// Undo takes back the append, or the load that created the table, with that number in the journal.
// The table keeps its columns. With request.ReadOnly it only checks and counts.
func (h format) Undo(ctx context.Context, request target.Request, number int64) (target.Outcome, error) {
	change := target.Change{
		Conditions: target.Conditions{IfExists: target.Extend},
		Notes:      target.Notes{Mode: target.Undo, Label: request.Label, Undoes: number},
	}
	t, err := h.openTable(ctx, request, change)
	if err != nil {
		return target.Outcome{}, err
	}
	definition := t.opened.definition
	if definition == nil {
		return target.Outcome{}, fault.Config("there is no table %s at %s, so nothing can be undone: check --database, --table and --location", t.Name(), t.Location)
	}
	if t.state.Skip != "" {
		return target.Outcome{Skip: t.state.Skip, Definition: *definition, Former: definition, Warnings: t.state.Warnings}, nil
	}
	if t.undone, err = t.readUndoable(ctx, number); err != nil {
		return target.Outcome{}, err
	}
	for _, file := range t.undone.ownFiles() {
		t.change.Remove.Files = append(t.change.Remove.Files, t.Objects.URL(file.Key))
	}
	decided, err := t.decide(ctx, stagedLoad{run: newRun(), since: t.since, base: definition, definition: *definition})
	decided.outcome.Warnings = slices.Concat(t.state.Warnings, decided.outcome.Warnings)
	if decided.entry == nil {
		return decided.outcome, err
	}
	return t.publish(ctx, decided)
}

func cannotUndo(number int64, format string, args ...any) error {
	return fault.Config("entry %d cannot be undone: %s", number, fmt.Sprintf(format, args...))
}

// readUndoable returns the log entry with that number, unless it is of a kind that cannot be undone.
func (t *openTable) readUndoable(ctx context.Context, number int64) (*entry, error) {
	var e *entry
	var err error
	if number > 0 && number <= t.since {
		e, err = t.readLanded(ctx, number)
	}
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, cannotUndo(number, "%s, which listed its files, is gone", t.Objects.URL(entryKey(number)))
	case err != nil:
		return nil, err
	case e == nil:
		return nil, cannotUndo(number, "table %s has no such change; `athenaload history` lists those that it has", t.Name())
	case !t.isNamed(e.Database, e.Table):
		return nil, cannotUndo(number, "it changed the table %q in the database %q", e.Table, e.Database)
	case e.Undoes != 0:
		return nil, cannotUndo(number, "it is an undo, which deleted its files; load the inputs of entry %d again", e.Undoes)
	case !e.Creates && !e.onlyAdds():
		return nil, cannotUndo(number, "the %s did more than add rows, and a Hive table does not keep the files that a change replaces", e.Mode)
	}
	return e, nil
}

// onlyAdds is OnlyAdds, also for an entry of the first release, which tells that only by its mode.
func (e *entry) onlyAdds() bool {
	return e.OnlyAdds || e.Journal == nil && target.Request{Mode: e.Mode}.Change().Remove.Scope == target.Nothing
}

// checkUndone makes sure that the live objects are the very files of the load that is being undone.
// A name with a run proves that. Any other may have been written again by an overwrite.
func (t *openTable) checkUndone(ctx context.Context, live []store.Object) error {
	sizes := make(map[string]int64, len(live))
	for _, object := range live {
		sizes[object.Key] = object.Size
	}
	named := tableStem(t.Request.Table) + "-"
	return site.Each(t.Workers, t.undone.ownFiles(), func(_ int, file stagedFile) (err error) {
		size, same := sizes[file.Key]
		same = same && size == file.Size
		if _, name := splitKey(file.Key); same && !startsWithRun(strings.TrimPrefix(name, named)) {
			same, err = t.Objects.Owns(ctx, file.Staged)
		}
		if err == nil && !same {
			return cannotUndo(t.undone.Number, "its file %q has since been rewritten or removed", t.Objects.URL(file.Key))
		}
		return err
	})
}
