package iceberg

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
)

// stage is the files of one run, in its folder.
type stage struct {
	*table
	definition target.Definition
	run        string
	uploads    *site.Uploads
	ledger     *ledger
	// lease is nil for a shard: the job's own end removes what a dead shard leaves.
	lease   *lease
	created atomic.Int64
	// namePrefix is a shard's number.
	namePrefix string
	// proposing is set once the run has files in the metadata folder too.
	proposing bool
	closed    bool
	// cleanUp, once the commit has landed, deletes what the table no longer names.
	cleanUp func(context.Context) error
}

// Begin takes the lease that tells recovery of the stage's files. Uploads end with ctx.
func (t *table) Begin(ctx context.Context, d target.Definition) (target.Stage, error) {
	st := t.newStage(ctx, d)
	var err error
	if st.lease, err = t.takeLease(ctx, st.run); err != nil {
		st.close()
		return nil, err
	}
	return st, nil
}

func (t *table) newStage(ctx context.Context, d target.Definition) *stage {
	return &stage{table: t, definition: d, run: t.newRun(), uploads: t.NewUploads(ctx), ledger: newLedger(t.Request)}
}

// Grow implements [target.Stage].
func (st *stage) Grow(d target.Definition) { st.definition = d }

// Create starts a data file.
func (st *stage) Create(ctx context.Context, p target.Partition, _ int) (target.File, error) {
	if st.lease != nil && st.lease.lost.Load() {
		return nil, errCancelled
	}
	// Trino tells an orphan from a live file by its name alone, so no two loads share one.
	separator := "_"
	if p.Rewritten {
		separator = "-rewritten-" // See isOwnFile.
	}
	name := fmt.Sprintf("%s%s%s%05d.%s", st.run, separator, st.namePrefix, st.created.Add(1)-1, st.definition.Format)
	key := runFolder(st.run) + folderOf(st.definition.PartitionKeys, p.Values) + name
	upload, err := st.startUpload(ctx, key)
	if err != nil {
		return nil, err
	}
	return dataFile{upload, st.ledger, stagedFile{Key: key, Partition: p.Values, rewritten: p.Rewritten}}, nil
}

// upload is a file on its way to the store.
type upload struct {
	*site.Upload
	publish func() error
}

// finish ends the upload in the background.
func (u *upload) finish() error { return u.Finish(u.publish) }

func (st *stage) startUpload(ctx context.Context, key string) (*upload, error) {
	u := &upload{}
	var err error
	u.Upload, err = st.uploads.Start(ctx, func(ctx context.Context) (site.Writer, error) {
		if st.Remote() {
			writer, err := st.Objects.Create(ctx, key)
			u.publish = func() error { return writer.Publish() }
			return writer, err
		}
		// On a disk, a staged file is synced with all the others, and recovery can find it half written.
		writer, err := st.Objects.Stage(ctx, key, nil)
		u.publish = func() error {
			staged, err := writer.Finish()
			if err != nil {
				return err
			}
			return st.Objects.Complete(ctx, staged, store.Condition{})
		}
		return writer, err
	})
	return u, err
}

type dataFile struct {
	*upload
	ledger *ledger
	file   stagedFile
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
	st.uploads.Stop()
	_, err := st.removeRun(ctx, st.run, st.proposing)
	st.close()
	if err != nil || st.lease == nil {
		return err
	}
	return st.dropLease(ctx, st.run)
}

// close ends the stage's goroutines and temporary files. Nothing is removed after it.
func (st *stage) close() {
	st.closed = true
	st.uploads.Stop()
	if st.lease != nil {
		st.lease.stop()
	}
	_ = st.ledger.columns.Close()
}
