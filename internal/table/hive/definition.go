package hive

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/target"
)

// Stored is the definition kept beside a table's files. It knows what a catalog
// cannot: each field's JSON keys, and how partition values are derived.
type Stored struct {
	versioned
	Database   string            `json:"database"`
	Table      string            `json:"table"`
	Definition target.Definition `json:"definition"`
}

// ReadStored returns the definition at a location, or nil if there is none.
func ReadStored(ctx context.Context, objects store.Store) (*Stored, error) {
	stored, version, err := readRecord[Stored](ctx, objects, definitionKey)
	if err == nil && version != "" {
		err = damaged(objects.URL(definitionKey), checkTypes(stored.Definition))
	}
	if err != nil || version == "" {
		return nil, err
	}
	return &stored, nil
}

// Describe returns the definition that an append to the request's table would
// start from, or nil if there is no table. It writes nothing and applies no guard.
func Describe(ctx context.Context, request target.Request) (*target.Definition, error) {
	request.Mode = target.Append
	s, err := Format().(format).site(request)
	if err != nil {
		return nil, err
	}
	v, err := s.look(ctx)
	if err != nil {
		return nil, err
	}
	return v.definition, nil
}

// storeDefinition checks the lease between reading and writing, so that a
// process that stalls cannot replace a later load's definition.
func (p *publisher) storeDefinition(ctx context.Context) error {
	wanted, err := json.Marshal(Stored{versionFor(p.entry.Definition), p.entry.Database, p.entry.Table, p.entry.Definition})
	if err != nil {
		return err
	}
	wanted = append(wanted, '\n')
	var writeErr error
	for {
		found, object, err := p.objects.Get(ctx, definitionKey)
		switch {
		case err != nil && !errors.Is(err, store.ErrNotFound):
			return err
		case string(found) == string(wanted):
			return nil
		case writeErr != nil:
			return writeErr
		}
		if err := p.lease.check(ctx); err != nil {
			return err
		}
		if _, writeErr = p.objects.Put(ctx, definitionKey, wanted, store.PutOptions{Condition: replacing(object.Version)}); writeErr == nil {
			return nil
		}
	}
}
