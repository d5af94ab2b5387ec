package iceberg

import (
	"context"
	"errors"
	"fmt"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
)

// table is a table opened for one load.
type table struct {
	*icebergSite
	// change is the request's, as far as it is known before any row is read.
	change target.Change
	opened version
	// openedHistory is nil for a shard.
	openedHistory *history
	state         target.State
	// contents is nil if there was no table, and for a shard.
	contents *contents
	// since is the last sequence number that the load, or the plan of its job, saw.
	since int64
}

// Open finds the table, and checks that the load may write it.
func (f Format) Open(ctx context.Context, request target.Request) (target.Table, error) {
	s, err := f.connect(request)
	if err != nil {
		return nil, err
	}
	t, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	return t, nil
}

func (s *icebergSite) open(ctx context.Context) (*table, error) {
	t := &table{icebergSite: s, change: s.Request.Change()}
	if !s.Request.ReadOnly {
		// What a dead load left is in no one's way, so a failure here stops nothing.
		r := recovery{icebergSite: s}
		if err := r.recoverAll(ctx); err != nil {
			r.warn("%v", err)
		}
		t.state.Warnings = r.Warnings
	}
	found, err := t.look(ctx, t.change)
	if err != nil {
		return nil, err
	}
	t.opened, t.state.Skip = found.version, found.skip
	t.openedHistory, t.state.Journal = found.history, found.history
	if found.table != nil {
		t.since = found.table.LastSequenceNumber
		t.contents = &contents{table: t, deletions: &deletions{icebergSite: s, table: found.table}}
		t.state.Contents, t.state.Keyed = t.contents, t.contents
	}
	t.state.Definition, err = describe(found.table)
	switch {
	case found.skip != "":
		return t, nil
	case err != nil:
		return nil, t.unwritable(err)
	}
	warnings, err := t.guardAtOpen(ctx, found)
	if err != nil {
		return nil, err
	}
	t.state.Warnings = append(t.state.Warnings, warnings...)
	if found.table == nil || t.change.Remove.Scope != target.AddedPartitions {
		return t, nil
	}
	manifests, err := t.manifestsOf(ctx, found.table)
	if err != nil {
		return nil, err
	}
	if _, err := inScope(target.AddedPartitions, found.table, manifests, nil); err != nil {
		return nil, t.unwritable(err)
	}
	return t, nil
}

// State returns what Open found.
func (t *table) State() target.State { return t.state }

// describe returns a table's definition, or nil if there is no table.
func describe(table *metadata.Table) (*target.Definition, error) {
	if table == nil {
		return nil, nil
	}
	definition, err := definitionOf(table)
	if err != nil {
		return nil, err
	}
	return &definition, nil
}

// sighting is the table and its location at one moment.
type sighting struct {
	version
	history *history
	skip    target.Skip
	// newHere is set if the change would create the table at the location, or move it there.
	newHere bool
	// occupant is then the key of a file that is in the way, if any is.
	occupant string
}

// look applies a change's conditions to the table, when it is opened and again for each commit.
// A file that is in the way may be a racing load's, so it counts only when it is found twice.
func (t *table) look(ctx context.Context, change target.Change) (found sighting, err error) {
	for previous := ""; ; previous = found.occupant {
		found = sighting{}
		if found.version, err = t.current(ctx); err != nil {
			return found, err
		}
		if found.table == nil && t.opened.table != nil && change.Extends() {
			return found, t.conflict(errors.New("it is gone"))
		}
		if err := t.checkNotAtAnchor(found.table); err != nil {
			return found, err
		}
		if found.history, err = t.historyOf(ctx, found.version); err != nil {
			return found, err
		}
		if found.table != nil {
			found.skip, err = t.checkConditions(ctx, found.history, change.Conditions)
			if err != nil || found.skip != "" || t.isLocation(found.table.Location) {
				return found, err
			}
		}
		found.newHere = true
		found.occupant, err = t.occupant(ctx)
		if err != nil || found.occupant == "" {
			return found, err
		}
		if found.occupant == previous {
			break
		}
	}
	if change.Conditions.IfExists == target.SkipChange {
		found.skip = target.Ignored
	}
	if change.Conditions.IfExists == target.Refuse {
		err = fault.Mark(fault.ErrExists, fmt.Errorf("the location is not empty: it holds %q; choose another --location", t.Objects.URL(found.occupant)))
	}
	return found, err
}

func (s *icebergSite) checkConditions(ctx context.Context, h *history, conditions target.Conditions) (target.Skip, error) {
	table, ifExists := h.table, conditions.IfExists
	keepsRows := ifExists == target.Extend || ifExists == target.Reshape
	loaded, err := h.hasLoad(ctx, conditions.NewLoadID)
	if err != nil {
		return "", err
	}
	owner := table.Properties.Get(ownerProperty, s.Name())
	switch {
	case !s.Registers() && owner != s.Name() && (keepsRows || ifExists == target.Redefine):
		return "", fault.Config("%s holds another table, %q; give that --database and --table, or another --location", s.Location, owner)
	case loaded:
		return target.AlreadyLoaded, nil
	case ifExists == target.SkipChange:
		return target.Ignored, nil
	case ifExists == target.Refuse:
		return "", fault.Mark(fault.ErrExists, fmt.Errorf("table %s exists; add to it with --if-exists append, or choose another table and location", s.Name()))
	case s.isLocation(table.Location):
		return "", nil
	case keepsRows:
		return "", fault.Config("table %s is at %s, not %s; give that as --location", s.Name(), table.Location, s.Location)
	case !s.Request.Force:
		return "", fault.Config("table %s is at %s, not %s; give that as --location, or add --force to move the table", s.Name(), table.Location, s.Location)
	}
	return "", nil
}
