package hive

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/target"
)

// view is the state of a table between two loads.
type view struct {
	// table is nil if the catalog has none, or the request does not register.
	table *catalog.Table
	// stored is nil if the location has no definition.
	stored *Stored
	// occupied says that the location holds more than our records. It is found
	// only if there is no table.
	occupied bool
	// definition is nil if there is nothing to add to.
	definition *target.Definition
}

func (v *view) exists() bool { return v.table != nil || v.occupied }

func (s *site) look(ctx context.Context) (*view, error) {
	v := new(view)
	var err error
	if s.registers() {
		if v.table, err = s.catalog.Table(ctx, s.request.Database, s.request.Table); err != nil {
			return nil, err
		}
	}
	// A load that brings its own definition can do without a damaged one.
	if v.stored, err = ReadStored(ctx, s.objects); err != nil && !errors.Is(err, errDamaged) {
		return nil, err
	} else if err != nil && s.request.Mode.Extends() {
		return nil, fmt.Errorf("%w; restore it, or replace the table with --if-exists overwrite", err)
	}
	if v.table == nil {
		for _, err := range s.data(ctx, "", 16) {
			if err != nil {
				return nil, err
			}
			v.occupied = true
			break
		}
	}
	switch {
	case v.table != nil && v.table.Unwritable != "":
	case v.table != nil && v.stored != nil:
		v.definition = new(overlay(v.table.Definition, v.stored.Definition))
	case v.table != nil:
		v.definition = new(overlay(v.table.Definition, target.Definition{}))
	case v.stored != nil && (v.occupied || !s.registers() && s.isOurs(v.stored)):
		v.definition = &v.stored.Definition
	}
	return v, nil
}

func (s *site) isOurs(stored *Stored) bool {
	return strings.EqualFold(stored.Database, s.request.Database) && strings.EqualFold(stored.Table, s.request.Table)
}

// data yields the objects in a folder other than our records and folder markers.
// It jumps over the records, of which there may be many.
func (s *site) data(ctx context.Context, folder string, pageSize int) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		options := store.ListOptions{Prefix: folder, PageSize: pageSize}
		for again := true; again; {
			again = false
			for object, err := range s.objects.List(ctx, options) {
				own := err == nil && strings.HasPrefix(object.Key, ownFolder)
				if own && options.After == "" {
					options.After, again = ownFolder+"~", true
					break
				}
				if !own && (err != nil || !isMarker(object)) && !yield(object, err) {
					return
				}
			}
		}
	}
}

func isMarker(object store.Object) bool {
	return object.Size == 0 && (object.Key == "" || strings.HasSuffix(object.Key, "/") || strings.HasSuffix(object.Key, "_$folder$"))
}
