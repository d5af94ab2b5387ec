package site

import (
	"context"
	"errors"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store/location"
)

// Use says what a change does with the location, and so which guards apply.
type Use struct {
	// Claims is set if anything in the location may be deleted: by an overwrite, or,
	// once a new Iceberg table is there, by an engine's VACUUM or DROP TABLE.
	Claims bool
	// RunsDDL is set if Athena may run a statement, and so needs a place for its results.
	RunsDDL bool
	// Established is set if the location is this table's already.
	Established bool
	// Deletes is set if the change itself deletes files that are there now.
	Deletes bool
}

// CheckSurroundings applies the guards that do not depend on what the location holds.
// It needs only Claims and RunsDDL, and changes nothing.
func (s *Site) CheckSurroundings(ctx context.Context, use Use) error {
	if use.Claims {
		if err := s.refuseToClaim(); err != nil {
			return err
		}
	}
	results := s.Request.Connection.QueryResults
	if s.Registers() {
		err := s.Catalog.CheckDatabase(ctx, s.Request.Database)
		s.lacksDatabase = s.Request.CreateDatabase && errors.Is(err, athena.ErrNotFound)
		if err != nil && !s.lacksDatabase {
			return err
		}
		if use.RunsDDL {
			results, err = s.Request.Client.ResultLocation(ctx)
			if err != nil {
				return err
			}
		}
	}
	if (use.Claims || use.RunsDDL) && s.Remote() && s.Location.Holds(location.Parse(results)) {
		return fault.Config("Athena's query results go to %s, inside the table's location %s, where queries would read them and an overwrite delete them: "+
			"change --query-results or --location", results, s.Location)
	}
	return nil
}

func (s *Site) refuseToClaim() error {
	if s.Location.IsRoot() {
		return fault.Config("%s is the root of a bucket or disk, and this table may delete anything in its location: give it a folder of its own with --location", s.Location)
	}
	for _, protected := range s.Request.Protected {
		if s.Location.Holds(location.Parse(protected)) {
			return fault.Config("%s is an input or the rejects of this load, and could be deleted with the table's files: move it out of %s", protected, s.Location)
		}
	}
	return nil
}

// CreateDatabase creates the database if CheckSurroundings found it missing. A commit
// calls it after its last guard, so that a load which is refused leaves no database.
func (s *Site) CreateDatabase(ctx context.Context) error {
	if !s.lacksDatabase {
		return nil
	}
	return s.Catalog.CreateDatabase(ctx, s.Request.Database)
}
