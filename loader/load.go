// Package loader turns JSON documents into a table that Amazon Athena can query.
//
// [Load] does the whole job: it infers or accepts a schema, writes partitioned
// Parquet or ORC to S3 or a local folder, and creates the table. A load lands
// whole or not at all, and old data is never removed before the new is durable.
//
// [Follow] keeps loading as input arrives, and [PlanJob] spreads a load over many processes.
// [Alter] and [Compact] rewrite a table. [Describe] and [History] look at one, and [Undo] takes a change back.
//
// The package keeps nothing between calls and prints nothing. Calls may run at once,
// on the same table too.
package loader

import (
	"context"
)

// Load loads the inputs into the table. The result is filled in as far as the
// load came, even with an error; see [ErrConfig] and the other kinds.
// Cancelling ctx before the commit leaves the table unchanged.
func Load(ctx context.Context, config Config, inputs ...Input) (Result, error) {
	session, err := config.loadSession(ctx)
	if err != nil {
		return config.refused(err)
	}
	defer session.Close()
	return resultOf(session.Load(ctx, runInputs(inputs)))
}
