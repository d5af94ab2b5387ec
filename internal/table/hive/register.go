package hive

import (
	"context"
	"fmt"
	"slices"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/target"
)

// How many partitions are changed on one check of the
// lease: few enough that their requests all go out at once.
const (
	writesPerCheck = 400
	dropsPerCheck  = 100
)

func fromCatalog(err error) error {
	if err == nil {
		return nil
	}
	return catalogError{err}
}

// lookUpTable checks the lease after reading, so that the version read is not a
// later load's, and an update made with it fails if this process stalls.
func (p *publisher) lookUpTable(ctx context.Context) (*catalog.Table, error) {
	table, err := p.Catalog.Table(ctx, p.entry.Database, p.entry.Table)
	if err != nil {
		return nil, fromCatalog(err)
	}
	return table, p.lease.check(ctx)
}

type partitionChange func(context.Context, *catalog.Table, []catalog.Partition) error

func (p *publisher) change(ctx context.Context, change partitionChange, size int, table *catalog.Table, partitions []catalog.Partition) error {
	for batch := range slices.Chunk(partitions, size) {
		if err := p.lease.check(ctx); err != nil {
			return err
		}
		if err := change(ctx, table, batch); err != nil {
			return fromCatalog(err)
		}
	}
	return nil
}

func hasShape(table *catalog.Table, at string, definition target.Definition) bool {
	return table != nil && table.Unwritable == "" && table.Location == at &&
		checkExtends(table.Definition, definition) == nil && checkExtends(definition, table.Definition) == nil
}

func (p *publisher) isNew(table *catalog.Table) bool {
	return hasShape(table, p.Request.Location, p.entry.Definition)
}

func (p *publisher) isOld(table *catalog.Table) bool {
	return hasShape(table, p.entry.Before.Location, p.entry.Before.Definition)
}

// rekeys reports whether the load changes the table's partition keys.
func (e *entry) rekeys() bool {
	return e.Before != nil && !slices.EqualFunc(e.Before.Definition.PartitionKeys, e.Definition.PartitionKeys, sameColumn)
}

func (p *publisher) createTable(ctx context.Context) error {
	table, err := p.lookUpTable(ctx)
	if err != nil {
		return err
	}
	if table == nil {
		// Whoever finishes a load registers it by the means that they have.
		register := target.RegisterGlue
		if p.Request.Register == target.RegisterAthena {
			register = target.RegisterAthena
		}
		created, err := p.Catalog.Create(ctx, p.spec(p.entry.Definition, p.entry.Properties), register)
		table, p.queryID, p.warnings = created.Table, created.QueryID, append(p.warnings, created.Warnings...)
		if err != nil {
			return fromCatalog(err)
		}
	} else if !p.isNew(table) {
		return disturbed("something else created table %s during the load", p.Name())
	}
	return p.change(ctx, p.Catalog.CreatePartitions, writesPerCheck, table, p.partitionsAt(p.entry.added))
}

func (p *publisher) updateTable(ctx context.Context) error {
	table, err := p.lookUpTable(ctx)
	if err != nil {
		return err
	}
	if !p.isOld(table) && !p.isNew(table) {
		return disturbed("something else changed or dropped table %s during the load", p.Name())
	}
	// Glue cannot address a partition once its values no longer match the table's keys.
	if p.entry.rekeys() && p.isOld(table) {
		if err := p.change(ctx, p.Catalog.DeletePartitions, dropsPerCheck, table, p.entry.droppedPartitions()); err != nil {
			return err
		}
		if err := p.lease.check(ctx); err != nil {
			return err
		}
	}
	if table, err = p.Catalog.Update(ctx, table, p.spec(p.entry.Definition, p.entry.Properties)); err != nil {
		return fromCatalog(err)
	}
	return p.change(ctx, p.Catalog.CreatePartitions, writesPerCheck, table, p.partitionsAt(p.entry.added))
}

// updateAndDropPartitions changes and removes partitions that were there before. That
// could not be undone exactly, so it waits until the load is committed.
func (p *publisher) updateAndDropPartitions(ctx context.Context) error {
	e := p.entry
	if e.Before == nil || e.rekeys() || len(e.updated)+len(e.dropped) == 0 {
		return nil
	}
	table, err := p.lookUpTable(ctx)
	if err != nil {
		return err
	}
	if table == nil || table.Unwritable != "" || table.Location != p.Request.Location || e.changesKeysOf(table) {
		p.warnings = append(p.warnings, fmt.Sprintf("something else dropped or replaced table %s during the load", p.Name()))
		return nil
	}
	// A partition that gets no file only takes the new columns, and stays away if it was dropped meanwhile.
	isWritten := valuesOf(placesOfFiles(e.files))
	var written, others []place
	for _, updated := range e.updated {
		if isWritten[identity(updated.Values)] {
			written = append(written, updated)
		} else {
			others = append(others, updated)
		}
	}
	if err := p.change(ctx, p.Catalog.PutPartitions, writesPerCheck, table, p.partitionsAt(written)); err != nil {
		return err
	}
	if err := p.change(ctx, p.Catalog.UpdateColumns, writesPerCheck, table, p.partitionsAt(others)); err != nil {
		return err
	}
	return p.change(ctx, p.Catalog.DeletePartitions, dropsPerCheck, table, e.droppedPartitions())
}

// restoreTable undoes what preparing did to the catalog. It reads before each
// change, since the refusal that it is undoing may meet its own calls too.
func (p *publisher) restoreTable(ctx context.Context) error {
	e := p.entry
	table, err := p.lookUpTable(ctx)
	if err != nil || table == nil {
		return err
	}
	if !e.changesKeysOf(table) {
		added, err := p.Catalog.FindPartitions(ctx, table, p.partitionsAt(e.added))
		if err != nil {
			return fromCatalog(err)
		}
		if err := p.change(ctx, p.Catalog.DeletePartitions, dropsPerCheck, table, p.beneathLocation(added)); err != nil {
			return err
		}
	}
	if p.isNew(table) {
		if err := p.lease.check(ctx); err != nil {
			return err
		}
		spec := p.spec(e.Before.Definition, e.Before.Properties)
		spec.Location = e.Before.Location
		if table, err = p.Catalog.Update(ctx, table, spec); err != nil {
			return fromCatalog(err)
		}
	}
	if !e.rekeys() || !p.isOld(table) {
		return nil
	}
	return p.change(ctx, p.Catalog.CreatePartitions, writesPerCheck, table, e.droppedPartitions())
}

// beneathLocation leaves out partitions that someone else registered elsewhere meanwhile.
func (p *publisher) beneathLocation(partitions []catalog.Partition) []catalog.Partition {
	return slices.DeleteFunc(partitions, func(found catalog.Partition) bool { return !p.Location.Holds(location.Parse(found.Location)) })
}

// dropCreatedTable drops the table only if it is the one that this load made.
func (p *publisher) dropCreatedTable(ctx context.Context) error {
	table, err := p.lookUpTable(ctx)
	if err != nil || !p.isNew(table) {
		return err
	}
	err = p.Catalog.DropCreated(ctx, table)
	if awsapi.Denied(err) {
		left := fmt.Sprintf("table %s was created and is left without rows: %v", p.Name(), err)
		p.warnings = append(p.warnings, left)
		if p.cause != nil {
			p.cause = fmt.Errorf("%w; %s", p.cause, left)
		}
		return nil
	}
	return fromCatalog(err)
}
