package pipeline

import (
	"context"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/infer"
	"github.com/athenaload/athenaload/internal/columns/shred"
)

// Extent says how far a pass goes: to the end of the input, or to the first of these.
type Extent struct {
	shred.Limit
	// Bytes, if positive, ends the pass with the chunk that reaches that much of the input.
	Bytes int
}

// Everything is the whole input.
var Everything = Extent{Limit: shred.NoLimit}

// left returns the limit that remains after a tally.
func (e Extent) left(t *Tally) shred.Limit {
	return shred.Limit{Rows: e.Rows - t.Rows, Records: e.Records - t.Rows - t.Rejected}
}

func (e Extent) reached(t *Tally) bool {
	left := e.left(t)
	return left.Rows <= 0 || left.Records <= 0
}

// Observe adds records to the tree and the tally, from where the Reader
// stands. It reports whether it reached the end of the input.
func (p *Pipeline) Observe(ctx context.Context, tree *infer.Tree, tally *Tally, extent Extent) (ended bool, err error) {
	bytes := 0
	return p.run(ctx, extent, func() step {
		return &observing{observer: observer{pipeline: p, tree: tree}, tally: tally, bytes: &bytes, extent: extent}
	})
}

type observing struct {
	observer
	// tally and bytes count what all the steps have finished.
	tally  *Tally
	bytes  *int
	extent Extent
}

func (o *observing) work(c *chunk) error {
	if o.extent.Limit == shred.NoLimit {
		return o.observe(c, shred.NoLimit)
	}
	return o.observe(c, o.extent.left(o.tally))
}

func (o *observing) finish(c *chunk) error {
	if err := o.pipeline.count(o.tally, c, o.seen.Root.Seen, &o.checked); err != nil {
		return err
	}
	if err := o.tree.Merge(&o.seen.Root); err != nil {
		return err
	}
	*o.bytes += len(c.read.Data)
	if o.extent.Bytes > 0 && *o.bytes >= o.extent.Bytes || o.extent.reached(o.tally) {
		return errEnough
	}
	return nil
}

// observer infers from one chunk at a time.
type observer struct {
	pipeline *Pipeline
	tree     *infer.Tree
	// seen and checked are the last chunk's tree and bad records.
	seen    *infer.Tree
	checked shred.Result
	checker *shred.Shredder
	scratch *column.Batch
}

func (o *observer) observe(c *chunk, limit shred.Limit) (err error) {
	options := o.pipeline.Declared
	o.checked = shred.Result{Partitions: o.checked.Partitions, End: len(c.Data)}
	// With nothing declared only syntax makes a record bad, and inference notices that itself.
	// Any error is looked at again, since a broken record may be what passed a limit.
	if len(options.Fields) == 0 && limit == shred.NoLimit {
		if o.seen, err = o.tree.Observe(c.text, len(c.Data), c.sequence, nil); err == nil {
			return nil
		}
	}
	if o.checker == nil {
		options.Extra, options.Router = shred.LeaveExtra, o.pipeline.Rules.Checker(options.Fields)
		o.checker, o.scratch = shred.New(options), column.NewBatch(options.Fields)
	}
	if err := c.shred(o.checker, limit, o.scratch, &o.checked); err != nil {
		return err
	}
	o.seen, err = o.tree.Observe(c.text, o.checked.End, c.sequence, o.checked.Rejects)
	return err
}
