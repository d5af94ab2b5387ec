package rewrite

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/readback"
	"github.com/athenaload/athenaload/internal/write/route"
	"github.com/athenaload/athenaload/schema"
)

// Rows counts those of a file. The live ones have not been deleted.
type Rows struct{ Stored, Live int64 }

// Scan visits a file's live rows as rows of c.To, with the way to each row's position in the file.
// Unless only is nil, they have just those fields, which must be ones that the change leaves as they are.
func (c Change) Scan(ctx context.Context, file target.DataFile, only []schema.Field, visit func(batch *column.Batch, position func(row int) int64) error) (Rows, error) {
	conversion, options := c.conversion(true), readback.Options{Fields: only}
	var converter *readback.Converter
	var err error
	if only == nil {
		options.Fields = conversion.From
		if c.converts(conversion, file) {
			converter, err = readback.NewConverter(conversion)
		}
	}
	if err == nil && file.HasDeletes {
		options.Deleted, err = c.Contents.Deleted(ctx, file)
		options.Deleted = slices.Compact(options.Deleted)
	}
	if err != nil {
		return Rows{}, err
	}
	var rows Rows
	err = c.read(ctx, file, options, func(reader *readback.Reader) error {
		rows.Stored = reader.Rows()
		for stored := column.NewBatch(options.Fields); ctx.Err() == nil; {
			batch, err := stored, reader.Read(stored)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err == nil && converter != nil {
				batch, err = converter.Convert(stored)
			}
			if err != nil {
				return inFile(file, err)
			}
			rows.Live += int64(batch.Rows)
			if err := visit(batch, reader.Position); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	return rows, err
}

// Router finds the partitions of whole batches, for rows that do not come straight from records.
type Router struct{ router *router }

// NewRouter returns a Router for batches of the fields. The partitions must have been made with the rules.
func NewRouter(rules route.Rules, partitions *route.Partitions, fields []schema.Field) *Router {
	p := pass{rules: rules, partitions: partitions, conversion: readback.Conversion{To: fields}}
	return &Router{p.newRouter()}
}

// Route returns each row's partition, or nil if there are no partition keys.
func (r *Router) Route(batch *column.Batch) ([]uint32, error) {
	if r.router == nil {
		return nil, nil
	}
	return r.router.route(batch)
}
