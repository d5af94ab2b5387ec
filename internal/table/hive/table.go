package hive

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/hive/projection"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

// Table is a Hive table, present or not, opened for one load.
type Table struct {
	*site
	state target.State
	// opened is the table as of the log entry numbered since.
	opened        *view
	since         int64
	needsDatabase bool
}

func (h format) open(ctx context.Context, request target.Request) (*Table, error) {
	if request.Mode == target.Upsert {
		return nil, fault.Config("--if-exists upsert needs --table-format iceberg: a Hive table cannot replace single rows")
	}
	s, err := h.site(request)
	if err != nil {
		return nil, err
	}
	t := &Table{site: s}
	if t.needsDatabase, err = s.checkSurroundings(ctx); err != nil {
		return nil, err
	}
	var recovered target.Recovery
	var warnings []string
	err = s.betweenLoads(ctx, &recovered, func(head int64) (final bool, err error) {
		t.since, warnings = head, nil
		if t.opened, err = s.look(ctx); err != nil {
			return true, err
		}
		if t.state.Skip, err = s.judge(ctx, t.opened); err != nil || t.state.Skip != "" {
			return true, err
		}
		if warnings, err = s.checkNeighbours(ctx, t.opened); err != nil || request.Mode != target.Overwrite {
			return true, err
		}
		_, err = s.doomed(ctx, t.opened, nil)
		return true, err
	})
	if err != nil {
		return nil, err
	}
	if t.state.Skip == target.AlreadyLoaded && !t.opened.exists() {
		warnings = append(warnings, fmt.Sprintf("the load %q landed earlier, but %s holds no data now: to load it again, give another --load-id",
			request.LoadID, request.Location))
	}
	t.state.Definition, t.state.Warnings = t.opened.definition, append(recovered.Warnings, warnings...)
	return t, nil
}

// betweenLoads calls examine with the log at rest. What it sees while another
// load publishes is half of one state and half of another, so its final word
// stands only if the log has not moved meanwhile.
func (s *site) betweenLoads(ctx context.Context, recovered *target.Recovery, examine func(head int64) (final bool, err error)) error {
	for {
		head, err := s.rest(ctx, recovered)
		if err != nil {
			return err
		}
		final, err := examine(head)
		if !final {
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

// rest settles the log on behalf of another load, whose trouble is not this one's exit.
func (s *site) rest(ctx context.Context, recovered *target.Recovery) (int64, error) {
	if s.request.ReadOnly {
		head, err := s.head(ctx)
		if err != nil || head == 0 {
			return head, err
		}
		atRest, err := s.atRest(ctx, head)
		if err == nil && !atRest {
			recovered.Warnings = []string{"another load is unfinished, so the table may differ from what was checked"}
		}
		return head, err
	}
	head, err := s.settle(ctx, recovered, false)
	if errors.Is(err, fault.ErrPending) {
		return head, cmp.Or(ctx.Err(), fmt.Errorf("an earlier load of %s must be finished first, and this one wrote nothing: %s", s.name(), err.Error()))
	}
	return head, err
}

// State implements [target.Table].
func (t *Table) State() target.State { return t.state }

// Prepare implements [target.Table].
func (t *Table) Prepare(definition target.Definition) (target.Plan, error) {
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
	if t.request.Projection {
		if err := projection.CheckKeys(definition.PartitionKeys); err != nil {
			return target.Plan{}, err
		}
	}
	if base := t.base(); base != nil {
		if err := extends(*base, definition); err != nil {
			return target.Plan{}, fault.Config("--if-exists %s keeps the definition of table %s, but %w", t.request.Mode, t.name(), err)
		}
	}
	return target.Plan{Definition: definition, DDL: catalog.DDL(spec)}, nil
}

// base returns the definition that the load adds to, or nil.
func (t *Table) base() *target.Definition {
	if t.request.Mode.Extends() {
		return t.opened.definition
	}
	return nil
}

func (s *site) spec(definition target.Definition, properties map[string]string) catalog.Spec {
	return catalog.Spec{
		Database: s.request.Database, Name: s.request.Table, Location: s.request.Location,
		Definition: definition, Properties: properties,
	}
}

// Replaced implements [target.Table].
func (t *Table) Replaced(ctx context.Context, definition target.Definition, partitions []target.Partition) (target.Replaced, error) {
	var replaced target.Replaced
	if !t.removesData() {
		return replaced, nil
	}
	places := make([]place, len(partitions))
	finder := t.newPlacer(definition)
	for i, p := range partitions {
		var err error
		if places[i], err = finder.find(ctx, p.Values); err != nil {
			return replaced, err
		}
	}
	objects, err := t.doomed(ctx, t.opened, places)
	folders := map[string]bool{}
	for _, object := range objects {
		replaced.Files++
		replaced.Bytes += object.Size
		if folder, _ := splitKey(object.Key); folder != "" {
			folders[folder] = true
		}
	}
	if old := t.opened.definition; old == nil || len(old.PartitionKeys) > 0 {
		replaced.Partitions = len(folders)
	}
	return replaced, err
}

// doomed returns the live objects that a load of these partitions would replace or delete.
func (s *site) doomed(ctx context.Context, v *view, places []place) ([]store.Object, error) {
	if s.request.Mode == target.Overwrite {
		places = []place{{}}
	}
	type listing struct {
		folder  string
		objects []store.Object
	}
	listings := make([]listing, len(places))
	for i, p := range places {
		listings[i].folder = p.Folder
	}
	err := each(s.workers, listings, func(l *listing) error {
		for object, err := range s.data(ctx, l.folder, 0) {
			if err != nil {
				return err
			}
			l.objects = append(l.objects, object)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var objects []store.Object
	for _, l := range listings {
		if objects == nil {
			objects = l.objects
		} else {
			objects = append(objects, l.objects...)
		}
	}
	return objects, s.checkRemoval(ctx, v, objects)
}
