package iceberg

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
)

// stage is the files of one load, under data/<load id>/.
type stage struct {
	*table
	definition target.Definition
	lease      *lease
	uploads    *uploads
	ledger     *ledger
	// keys is nil unless the load is an upsert.
	keys    *keyIndex
	created atomic.Int64
	// namePrefix is a shard's number. A shard's lease is not stored.
	namePrefix string
	// proposing is set once the load has files in the metadata folder too.
	proposing, closed bool
}

// Begin takes the lease that tells recovery of the stage's files. Uploads end with ctx.
func (t *table) Begin(ctx context.Context, d target.Definition) (target.Stage, error) {
	st, err := t.begin(ctx, d)
	if err != nil {
		return nil, err
	}
	if st.keys != nil {
		return upsertStage{st}, nil
	}
	return st, nil
}

func (t *table) begin(ctx context.Context, d target.Definition) (st *stage, err error) {
	st = &stage{table: t, definition: d, ledger: newLedger(t.request)}
	if t.request.Mode == target.Upsert {
		if st.keys, err = newKeyIndex(t.site, d); err != nil {
			return nil, err
		}
	}
	if st.lease, err = t.takeLease(ctx); err != nil {
		return nil, err
	}
	st.uploads = newUploads(ctx, t.site)
	if st.keys != nil {
		st.keys.uploads, st.keys.folder = st.uploads, dataFolder+st.lease.load+"/"
	}
	return st, nil
}

// upsertStage alone is a target.RowObserver, since observing costs the load some speed.
type upsertStage struct{ *stage }

// Observe notes each row's key and place.
func (st upsertStage) Observe(batch *column.Batch, partitions []uint32) error {
	return st.keys.observe(batch, partitions)
}

// Create starts a data file.
func (st *stage) Create(ctx context.Context, p target.Partition, sequence int) (target.File, error) {
	if st.lease.lost.Load() {
		return nil, errCancelled
	}
	// Trino tells an orphan from a live file by its name alone, so no two loads share one.
	name := fmt.Sprintf("%s_%s%05d.%s", st.lease.load, st.namePrefix, st.created.Add(1)-1, st.definition.Format)
	key := dataFolder + st.lease.load + "/" + folderOf(st.definition.PartitionKeys, p.Values) + name
	upload, err := st.uploads.start(ctx, key)
	if err != nil {
		return nil, err
	}
	return dataFile{upload, st.ledger, File{Key: key, Partition: p.Values, partitionID: p.ID, sequence: sequence}}, nil
}

type dataFile struct {
	*upload
	ledger *ledger
	file   File
}

// Finish lists the file, and ends its upload in the background.
func (f dataFile) Finish(stats datafile.Stats) error {
	f.file.Stats = stats
	if err := f.ledger.add(f.file); err != nil {
		return err
	}
	return f.finish()
}

// Abort removes the stage's files, and then its lease.
func (st *stage) Abort(ctx context.Context) error {
	if st.closed {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	st.uploads.cancel()
	_, err := st.sweep(ctx, st.lease.load, st.proposing)
	st.close()
	if err != nil {
		return err
	}
	return st.dropLease(ctx, st.lease.load)
}

// close ends the stage's goroutines and temporary files. Nothing is removed after it.
func (st *stage) close() {
	st.closed = true
	st.uploads.cancel()
	st.lease.stop()
	_ = st.ledger.columns.Close()
	if st.keys != nil {
		st.keys.close()
	}
}
