package hive

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/hive/projection"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

// openTable is a Hive table, present or not, opened for one change.
type openTable struct {
	*tableSite
	change target.Change
	state  target.State
	// contents is nil if there was no table, and for a shard.
	contents *contents
	// opened is the table as of the log entry numbered since.
	opened *view
	since  int64
	// written holds, by key, the version of each live file that the log was found to name.
	written map[string]string
	// root is the journal's root, as it was last found.
	root foundRoot
	// undone is the entry that an undo takes back.
	undone *entry
}

func (h format) openTable(ctx context.Context, request target.Request, change target.Change) (*openTable, error) {
	s, err := h.openSite(request)
	if err != nil {
		return nil, err
	}
	t := &openTable{tableSite: s, change: change, written: map[string]string{}}
	if err := t.checkChange(ctx); err != nil {
		return nil, err
	}
	var recovered target.Recovery
	var warnings []string
	err = s.betweenLoads(ctx, &recovered, func(head int64) (onlyRead bool, err error) {
		t.since, warnings = head, nil
		if t.opened, err = s.readView(ctx, change); err != nil {
			return true, err
		}
		j, err := t.readJournal(ctx, t.opened, head)
		if err != nil {
			return true, err
		}
		t.state.Journal = loggedJournal{j, s, head}
		if t.opened.isGone() {
			t.state.Journal = j
		}
		t.state.Skip, err = t.checkConditions(ctx, t.opened, j)
		if err != nil || t.state.Skip != "" {
			return true, err
		}
		warnings, err = t.checkNeighbours(ctx, t.opened)
		if err == nil && change.Remove.Scope == target.WholeTable {
			_, err = t.planRemoval(ctx, t.opened, head, nil)
		}
		return true, err
	})
	if err != nil {
		return nil, err
	}
	if t.state.Skip == target.AlreadyLoaded && !t.opened.exists() {
		warnings = append(warnings, fmt.Sprintf("the load %q landed earlier, but %s holds no data now: to load it again, give another --load-id",
			change.Conditions.NewLoadID, request.Location))
	}
	t.state.Definition, t.state.Warnings = t.opened.definition, append(recovered.Warnings, warnings...)
	if t.opened.definition != nil {
		t.contents = &contents{table: t}
		t.state.Contents = t.contents
	}
	return t, nil
}

// betweenLoads calls examine once the newest entry is done, and again if it loses the race
// for the next. If examine only read, it may have seen another load half published, so
// it is also called again if the log has grown meanwhile.
func (s *tableSite) betweenLoads(ctx context.Context, recovered *target.Recovery, examine func(head int64) (onlyRead bool, err error)) error {
	for {
		head, err := s.finishEarlierLoad(ctx, recovered)
		if err != nil {
			return err
		}
		onlyRead, err := examine(head)
		if !onlyRead {
			if errors.Is(err, errLostRace) {
				continue
			}
			return err
		}
		now, headErr := s.head(ctx)
		if headErr != nil || now == head {
			return cmp.Or(err, headErr)
		}
	}
}

// finishEarlierLoad is finishNewestEntry for a load. It never fails with fault.ErrPending,
// which would say that this load may have landed.
func (s *tableSite) finishEarlierLoad(ctx context.Context, recovered *target.Recovery) (int64, error) {
	if s.Request.ReadOnly {
		head, err := s.head(ctx)
		if err != nil || head == 0 {
			return head, err
		}
		done, err := s.isDone(ctx, head)
		if err == nil && !done {
			recovered.Warnings = []string{"another load is unfinished, so the table may differ from what was checked"}
		}
		return head, err
	}
	head, err := s.finishNewestEntry(ctx, recovered, false)
	if errors.Is(err, fault.ErrPending) {
		return head, cmp.Or(ctx.Err(), fmt.Errorf("an earlier load of %s must be finished first, and this one wrote nothing: %s", s.Name(), err.Error()))
	}
	return head, err
}

// State implements [target.Table].
func (t *openTable) State() target.State { return t.state }

// Prepare implements [target.Table].
func (t *openTable) Prepare(definition target.Definition) (target.Plan, error) {
	plan, err := t.fit(definition)
	if base := t.base(); err == nil && base != nil && !t.reshapes() {
		if err := checkExtends(*base, definition); err != nil {
			return target.Plan{}, fault.Config("--if-exists %s keeps the definition of table %s, but %w", t.change.Notes.Mode, t.Name(), err)
		}
	}
	return plan, err
}

// fit checks that a Hive table can have the definition, whatever it has now.
func (t *openTable) fit(definition target.Definition) (target.Plan, error) {
	for _, key := range definition.PartitionKeys {
		switch {
		case key.Transform == partition.Bucket || key.Transform == partition.Truncate:
			return target.Plan{}, fault.Config("the partition key %s uses %s, which needs --table-format iceberg", key.Name, key.Transform)
		case key.Type.Nested() || key.Type.Kind == schema.Binary:
			return target.Plan{}, fault.Config("the partition key %s is of type %s, which cannot name a Hive table's folder: choose another field in --partition-by", key.Name, key.Type.Kind)
		case !key.IsColumn() && hasPath(definition.Fields, []string{key.Name}):
			return target.Plan{}, fault.Config("the partition key %s has the name of a column: name it otherwise in --partition-by", key.Name)
		}
	}
	spec := t.spec(definition, nil)
	if err := spec.Check(); err != nil {
		return target.Plan{}, err
	}
	if t.Request.Projection {
		if err := projection.CheckKeys(definition.PartitionKeys); err != nil {
			return target.Plan{}, err
		}
	}
	return target.Plan{Definition: definition, DDL: catalog.DDL(spec)}, nil
}

// base returns the definition that the load adds to, or nil.
func (t *openTable) base() *target.Definition {
	if t.change.Extends() {
		return t.opened.definition
	}
	return nil
}

func (s *tableSite) spec(definition target.Definition, properties map[string]string) catalog.Spec {
	return catalog.Spec{
		Database: s.Request.Database, Name: s.Request.Table, Location: s.Request.Location,
		Definition: definition, Properties: properties,
	}
}

// Replaced implements [target.Table].
func (t *openTable) Replaced(ctx context.Context, definition target.Definition, partitions []target.Partition) (target.Replaced, error) {
	if t.change.Remove.Scope == target.Nothing {
		return target.Replaced{}, nil
	}
	places := make([]place, len(partitions))
	finder := t.newPlacer(definition)
	for i, p := range partitions {
		var err error
		if places[i], err = finder.find(ctx, p.Values); err != nil {
			return target.Replaced{}, err
		}
	}
	removed, err := t.planRemoval(ctx, t.opened, t.since, places)
	return removed.count(t.opened.definition), err
}
