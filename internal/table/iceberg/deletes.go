package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode"
	"github.com/athenaload/athenaload/internal/write/spill/sorter"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// The field ids that the format reserves for position delete files.
const (
	pathFieldID     = 2147483546
	positionFieldID = 2147483545
)

// deleteGroupBytes bounds a delete file's row group before it is encoded.
const deleteGroupBytes = 4 << 20

func deleteFields() []schema.Field {
	return []schema.Field{
		{Name: "file_path", ID: pathFieldID, Type: schema.Type{Kind: schema.String}, Required: true},
		{Name: "pos", ID: positionFieldID, Type: schema.Type{Kind: schema.BigInt}, Required: true},
	}
}

// deleteFile is a position delete file of the table.
type deleteFile struct {
	url string
	// target is the one data file that it refers to, or "" if that is not known.
	target    string
	partition partitionID
	sequence  int64
}

func soleTarget(file iceberg.DataFile) string {
	if url := file.ReferencedDataFile(); url != nil {
		return *url
	}
	if lower := file.LowerBoundValues()[pathFieldID]; bytes.Equal(lower, file.UpperBoundValues()[pathFieldID]) {
		return string(lower)
	}
	return ""
}

// writeDeletes writes a delete file for each data file that loses some of its
// rows, and picks the old ones that lose their last, with their own delete files.
func (k *keyIndex) writeDeletes(ctx context.Context, w *snapshotWriter, earlier []deleteFile) (selector, error) {
	// Without these, each upsert of a key would delete all its former rows again.
	dead := k.newSorter(8)
	defer func() { _ = dead.Close() }()
	if err := k.readDead(ctx, earlier, dead); err != nil {
		return nil, err
	}
	err := k.eachDeleted(ctx, dead, func(file *placedFile, _ uint64, fresh bool) error {
		if fresh {
			file.fresh++
		} else {
			file.dead++
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	emptied := map[string]bool{}
	for _, file := range k.files {
		if !file.own && file.fresh > 0 && file.fresh+file.dead == file.rows {
			emptied[file.url] = true
		}
	}
	encoder, err := encode.New(writers.Parquet, k.definition.Compression, datafile.Options{Fields: deleteFields(), Iceberg: true})
	if err != nil {
		return nil, err
	}
	out := deleteWriter{keyIndex: k, snapshot: w, encoder: encoder, batch: column.NewBatch(deleteFields())}
	err = k.eachDeleted(ctx, dead, func(file *placedFile, position uint64, fresh bool) error {
		if !fresh || emptied[file.url] {
			return nil
		}
		return out.add(ctx, file, position)
	})
	if err == nil {
		err = k.uploads.Wait(ctx)
	}
	if err != nil || len(emptied) == 0 {
		return nil, err
	}
	return func(file iceberg.DataFile) bool {
		return emptied[file.FilePath()] || file.ContentType() == iceberg.EntryContentPosDeletes && emptied[soleTarget(file)]
	}, nil
}

// readDead collects the places that earlier deletes cover, in the files that have superseded rows.
func (k *keyIndex) readDead(ctx context.Context, earlier []deleteFile, dead *sorter.Sorter) error {
	partitionByURL, partitions := map[string]partitionID{}, map[partitionID]bool{}
	for _, file := range k.files {
		if file.live && file.superseded && !file.own {
			id := identify(file.spec, file.partition)
			partitionByURL[file.url], partitions[id] = id, true
		}
	}
	for _, deletes := range earlier {
		if !partitions[deletes.partition] || deletes.target != "" && partitionByURL[deletes.target] == "" {
			continue
		}
		err := k.readDeletes(ctx, deletes.url, writers.Parquet, func(url []byte, position int64) error {
			number := k.byURL[string(url)]
			if file := k.files[number]; partitionByURL[string(url)] != deletes.partition ||
				file.sequence > deletes.sequence || position < 0 || position >= file.rows {
				return nil
			}
			k.record = appendPlace(k.record[:0], number, uint64(position))
			return dead.Add(k.record)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eachDeleted visits, once and in order, each row of a live file that is dead or
// superseded. A fresh one is superseded and not dead.
func (k *keyIndex) eachDeleted(ctx context.Context, dead *sorter.Sorter, visit func(file *placedFile, position uint64, fresh bool) error) error {
	earlier, err := dead.Sorted(ctx)
	if err != nil {
		return err
	}
	superseded, err := k.superseded.Sorted(ctx)
	if err != nil {
		return err
	}
	var previous []byte
	for moreDead, more := earlier.Next(), superseded.Next(); moreDead || more; {
		fresh := !moreDead || more && bytes.Compare(superseded.Record(), earlier.Record()) < 0
		from, remains := earlier, &moreDead
		if fresh {
			from, remains = superseded, &more
		}
		if number, position := placeOf(from.Record()); k.files[number].live && !bytes.Equal(from.Record(), previous) {
			if err := visit(k.files[number], position, fresh); err != nil {
				return err
			}
		}
		previous = append(previous[:0], from.Record()...)
		*remains = from.Next()
	}
	return cmp.Or(earlier.Err(), superseded.Err())
}

// deleteWriter takes the fresh deletes of one data file after another.
type deleteWriter struct {
	*keyIndex
	snapshot *snapshotWriter
	encoder  datafile.Encoder
	batch    *column.Batch

	key     string
	upload  *upload
	out     datafile.File
	written int64
}

func (d *deleteWriter) add(ctx context.Context, file *placedFile, position uint64) (err error) {
	if d.written == 0 {
		d.key = fmt.Sprintf("%s%s-deletes-%d.parquet", runFolder(d.run), d.snapshot.attempt, len(d.snapshot.written))
		d.snapshot.written = append(d.snapshot.written, d.key)
		if d.upload, err = d.startUpload(ctx, d.key); err != nil {
			return err
		}
		d.out = d.encoder.NewFile(d.upload)
	}
	urls, positions := &d.batch.Columns[0], &d.batch.Columns[1]
	urls.Mark(d.batch.Rows)
	urls.Bytes = append(urls.Bytes, file.url...)
	urls.Ends = append(urls.Ends, uint32(len(urls.Bytes)))
	positions.Mark(d.batch.Rows)
	positions.Words = append(positions.Words, int64(position))
	d.batch.Rows++
	d.written++
	if d.written < file.fresh && len(urls.Bytes) < deleteGroupBytes {
		return nil
	}
	group, err := d.encoder.Encode([]*column.Batch{d.batch}, 1)
	if err == nil {
		err = d.out.Append(group)
	}
	d.batch.Truncate(0)
	if err != nil || d.written < file.fresh {
		return err
	}
	d.written = 0
	return d.finish(ctx, file)
}

func (d *deleteWriter) finish(ctx context.Context, file *placedFile) error {
	stats, err := d.out.Close()
	if err != nil {
		return err
	}
	// Whole bounds tell readers which data file this is for, without opening it.
	for i, c := range stats.Columns {
		if c.ID == pathFieldID {
			stats.Columns[i].Lower, stats.Columns[i].Upper = []byte(file.url), []byte(file.url)
		}
	}
	if err := d.upload.finish(); err != nil {
		return err
	}
	return d.snapshot.add(ctx, file.spec, file.partition, iceberg.EntryContentPosDeletes, writers.Parquet, stagedFile{Key: d.key, Stats: stats})
}
