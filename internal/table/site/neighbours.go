package site

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/internal/store/open"
)

// CheckNeighbours refuses to claim a location in which the request's database has another
// table. Unless forced, it also refuses to make a table inside another, whose queries would read its files too.
func (s *Site) CheckNeighbours(ctx context.Context, use Use) (warnings []string, err error) {
	var outer string
	if s.Registers() && use.Claims {
		outer, err = s.searchDatabase(ctx, s.Request.Database)
	}
	if err != nil || use.Established {
		return nil, err
	}
	for _, folder := range s.Location.Real().Around() {
		if outer != "" {
			break
		}
		// The caller may well have no access above the location.
		outer, err = s.tableAt(ctx, folder)
		if err != nil && !errors.Is(err, store.ErrRefused) {
			return nil, err
		}
	}
	switch {
	case outer == "":
		return nil, nil
	case use.Deletes && !s.Request.Force:
		return nil, fault.Config("%s lies inside the table %s, whose files --if-exists %s would delete: choose another --location",
			s.Location, outer, s.Request.Mode)
	case !s.Request.Force:
		return nil, fault.Config("%s lies inside the table %s, whose queries or upkeep would take this table's files for its own: "+
			"choose another --location, or add --force if they never look there", s.Location, outer)
	}
	return []string{fmt.Sprintf("--location lies inside the table %s, whose queries may read this table's files too", outer)}, nil
}

// SearchEveryDatabase refuses the location if any database that the caller may read has another
// table in it. That costs a request or more for each database, so it is for a change that is
// about to take over files which no load of this table wrote.
func (s *Site) SearchEveryDatabase(ctx context.Context) (warnings []string, _ error) {
	if !s.Registers() {
		return nil, nil
	}
	var databases []string
	for database, err := range s.Request.Client.Databases(ctx) {
		if awsapi.Denied(err) {
			warnings = []string{fmt.Sprintf("only the database %s was searched for other tables in the location; allow glue:GetDatabases to search them all", s.Request.Database)}
			databases = append(databases, s.Request.Database)
			break
		}
		if err != nil {
			return nil, err
		}
		databases = append(databases, database)
	}
	const searchesAtOnce = 4 // Glue throttles more.
	return warnings, Each(searchesAtOnce, databases, func(_ int, database string) error {
		if _, err := s.searchDatabase(ctx, database); !awsapi.Denied(err) {
			return err
		}
		return nil
	})
}

// searchDatabase refuses another table at or beneath the location, and describes one around it.
func (s *Site) searchDatabase(ctx context.Context, database string) (outer string, _ error) {
	for table, err := range s.Request.Client.Tables(ctx, database) {
		if errors.Is(err, athena.ErrNotFound) {
			break
		}
		if err != nil {
			return "", err
		}
		name, theirs := table.Database+"."+table.Name, location.Parse(table.Location).Folder()
		switch {
		case strings.EqualFold(name, s.Name()):
		case s.Location.Holds(theirs):
			return "", fault.Config("%s holds another table, %s at %s, whose files could be deleted: choose another --location", s.Location, name, theirs)
		case theirs.Holds(s.Location):
			outer = fmt.Sprintf("%s at %s", name, theirs)
		}
	}
	return outer, nil
}

// tableAt describes the table whose records a folder holds, or returns "".
func (s *Site) tableAt(ctx context.Context, folder location.Location) (string, error) {
	objects, err := open.At(s.Request, folder.String())
	if err != nil {
		return "", err
	}
	type named struct{ Database, Table string }
	const anyVersion = 1 << 30
	table, record, err := ReadRecord[named](ctx, objects, HiveDefinitionKey, anyVersion)
	switch {
	case errors.Is(err, ErrDamaged):
		return "at " + folder.String(), nil
	case record.Version != "":
		return fmt.Sprintf("%s.%s at %s", table.Database, table.Table, folder), err
	case err != nil:
		return "", err
	}
	found, err := HoldsIceberg(ctx, objects)
	if err == nil && !found {
		found, err = holdsAnything(ctx, objects, deltaLogFolder)
	}
	if !found {
		return "", err
	}
	return "at " + folder.String(), nil
}

// RefuseInnerTable refuses the location if the key, which was listed there, is a record of a table beneath it.
func (s *Site) RefuseInnerTable(key string) error {
	if strings.Contains(key, "/"+RecordsFolder) || strings.Contains("/"+key, "/"+deltaLogFolder) && !s.Request.Force ||
		isIcebergMetadata(key) && !strings.HasPrefix(key, IcebergMetadataFolder) {
		return fault.Config("%s holds another table, whose files could be deleted, such as %q: choose another --location", s.Location, s.Objects.URL(key))
	}
	return nil
}
