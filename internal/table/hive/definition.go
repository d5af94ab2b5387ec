package hive

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/journal"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// definitionRecord is the definition kept beside a table's files. It knows what a catalog
// cannot: each field's JSON keys, and how partition values are derived.
type definitionRecord struct {
	site.Versioned
	Database   string            `json:"database"`
	Table      string            `json:"table"`
	Definition target.Definition `json:"definition"`
	// Journal is the log entry that holds the journal's root. It shows when the log has lost that.
	Journal int64 `json:"journal,omitempty"`
}

// readDefinition returns the definition at a location, or nil if there is none.
func readDefinition(ctx context.Context, objects store.Store) (*definitionRecord, error) {
	stored, object, err := site.ReadRecord[definitionRecord](ctx, objects, definitionKey, newestVersion)
	if err != nil || object.Version == "" {
		return nil, err
	}
	if err := checkTypes(stored.Definition); err != nil {
		return nil, site.Damaged(objects.URL(definitionKey), err)
	}
	return &stored, nil
}

// storeDefinition checks the lease between reading and writing, so that a
// process that stalls cannot replace a later load's definition.
// root is the log entry that holds the journal's root from now on.
func (p *publisher) storeDefinition(ctx context.Context, root int64) error {
	e := p.entry
	j, err := journal.Open(p.Objects, p.Objects.URL(entryKey(e.Number)), e.Journal)
	if err != nil {
		return err
	}
	wanted, err := json.Marshal(definitionRecord{versionFor(e.Definition, j), e.Database, e.Table, e.Definition, root})
	if err != nil {
		return err
	}
	wanted = append(wanted, '\n')
	var writeErr error
	for {
		found, object, err := p.Objects.Get(ctx, definitionKey)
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
		_, writeErr = p.Objects.Put(ctx, definitionKey, wanted, store.PutOptions{Condition: site.Replacing(object.Version)})
		if writeErr == nil {
			return nil
		}
	}
}
