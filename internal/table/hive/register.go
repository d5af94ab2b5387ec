package hive

import (
	"context"
	"fmt"
	"slices"

	"github.com/athenaload/athenaload/internal/awsapi"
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
	table, err := p.catalog.Table(ctx, p.entry.Database, p.entry.Table)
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

func hasShape(table *catalog.Table, location string, definition target.Definition) bool {
	return table != nil && table.Unwritable == "" && table.Location == location &&
		len(table.Definition.HiveColumns()) == len(definition.HiveColumns()) &&
		extends(table.Definition, definition) == nil && extends(definition, table.Definition) == nil
}

func (p *publisher) isNew(table *catalog.Table) bool {
	return hasShape(table, p.request.Location, p.entry.Definition)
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
		if p.request.Register == target.RegisterAthena {
			register = target.RegisterAthena
		}
		created, err := p.catalog.Create(ctx, p.spec(p.entry.Definition, p.entry.Properties), register)
		table, p.queryID, p.warnings = created.Table, created.QueryID, append(p.warnings, created.Warnings...)
		if err != nil {
			return fromCatalog(err)
		}
	} else if !p.isNew(table) {
		return disturbed("something else created table %s during the load", p.name())
	}
	return p.change(ctx, p.catalog.CreatePartitions, writesPerCheck, table, p.partitionsAt(p.entry.added))
}

func (p *publisher) updateTable(ctx context.Context) error {
	table, err := p.lookUpTable(ctx)
	if err != nil {
		return err
	}
	if !p.isOld(table) && !p.isNew(table) {
		return disturbed("something else changed or dropped table %s during the load", p.name())
	}
	// Glue cannot address a partition once its values no longer match the table's keys.
	if p.entry.rekeys() && p.isOld(table) {
		if err := p.change(ctx, p.catalog.DeletePartitions, dropsPerCheck, table, p.entry.droppedPartitions()); err != nil {
			return err
		}
		if err := p.lease.check(ctx); err != nil {
			return err
		}
	}
	if table, err = p.catalog.Update(ctx, table, p.spec(p.entry.Definition, p.entry.Properties)); err != nil {
		return fromCatalog(err)
	}
	return p.change(ctx, p.catalog.CreatePartitions, writesPerCheck, table, p.partitionsAt(p.entry.added))
}

// settlePartitions changes and removes partitions that were there before. That
// could not be undone exactly, so it waits until the load is committed.
func (p *publisher) settlePartitions(ctx context.Context) error {
	e := p.entry
	if e.Before == nil || e.rekeys() || len(e.updated)+len(e.dropped) == 0 {
		return nil
	}
	table, err := p.lookUpTable(ctx)
	if err != nil {
		return err
	}
	if table == nil || table.Unwritable != "" || table.Location != p.request.Location || e.changesKeysOf(table) {
		p.warnings = append(p.warnings, fmt.Sprintf("something else dropped or replaced table %s during the load", p.name()))
		return nil
	}
	if err := p.change(ctx, p.catalog.PutPartitions, writesPerCheck, table, p.partitionsAt(e.updated)); err != nil {
		return err
	}
	return p.change(ctx, p.catalog.DeletePartitions, dropsPerCheck, table, e.droppedPartitions())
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
		added, err := p.catalog.FindPartitions(ctx, table, p.partitionsAt(e.added))
		if err != nil {
			return fromCatalog(err)
		}
		if err := p.change(ctx, p.catalog.DeletePartitions, dropsPerCheck, table, p.beneathLocation(added)); err != nil {
			return err
		}
	}
	if p.isNew(table) {
		if err := p.lease.check(ctx); err != nil {
			return err
		}
		spec := p.spec(e.Before.Definition, e.Before.Properties)
		spec.Location = e.Before.Location
		if table, err = p.catalog.Update(ctx, table, spec); err != nil {
			return fromCatalog(err)
		}
	}
	if !e.rekeys() || !p.isOld(table) {
		return nil
	}
	return p.change(ctx, p.catalog.CreatePartitions, writesPerCheck, table, e.droppedPartitions())
}

// beneathLocation leaves out partitions that someone else registered elsewhere meanwhile.
func (p *publisher) beneathLocation(partitions []catalog.Partition) []catalog.Partition {
	return slices.DeleteFunc(partitions, func(found catalog.Partition) bool { return !holds(p.request.Location, found.Location) })
}

// uncreate drops the table only if it is the one that this load made.
func (p *publisher) uncreate(ctx context.Context) error {
	table, err := p.lookUpTable(ctx)
	if err != nil || !p.isNew(table) {
		return err
	}
	err = p.catalog.Uncreate(ctx, table)
	if awsapi.Denied(err) {
		left := fmt.Sprintf("table %s was created and is left without rows: %v", p.name(), err)
		p.warnings = append(p.warnings, left)
		if p.cause != nil {
			p.cause = fmt.Errorf("%w; %s", p.cause, left)
		}
		return nil
	}
	return fromCatalog(err)
}
