package iceberg

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode"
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

func soleTarget(file iceberg.DataFile) string {
	if url := file.ReferencedDataFile(); url != nil {
		return *url
	}
	if lower := file.LowerBoundValues()[pathFieldID]; bytes.Equal(lower, file.UpperBoundValues()[pathFieldID]) {
		return string(lower)
	}
	return ""
}

// writeDeletes gives each data file that loses rows one delete file, with all that it has lost so far,
// and picks the delete files which that replaces. Conditions.Unchanged has held, so the files are as they were opened.
func (st *stage) writeDeletes(ctx context.Context, w *snapshotWriter, removals []target.FileRows) (selector, error) {
	if len(removals) == 0 {
		return nil, nil
	}
	encoder, err := encode.New(writers.Parquet, st.definition.Compression, datafile.Options{Fields: deleteFields(), Iceberg: true})
	if err != nil {
		return nil, err
	}
	replaced := map[string]bool{}
	for _, removal := range removals {
		listed, file, err := st.contents.find(ctx, target.DataFile{URL: removal.URL})
		if err != nil {
			return nil, err
		}
		positions, err := st.contents.deletions.of(ctx, listed, file)
		if err != nil {
			return nil, err
		}
		positions = slices.AppendSeq(positions, removal.Positions)
		slices.Sort(positions)
		written, err := st.writeDeleteFile(ctx, w, encoder, file.listedURL, slices.Compact(positions))
		if err != nil {
			return nil, err
		}
		spec, _ := w.table.Spec(file.spec)
		if err := w.add(ctx, spec, listed.values[file.partition], iceberg.EntryContentPosDeletes, writers.Parquet, written); err != nil {
			return nil, err
		}
		for _, earlier := range listed.forFile[file.url] {
			replaced[earlier.url] = true
		}
	}
	return func(file iceberg.DataFile) bool { return replaced[plainURL(file.FilePath())] }, st.uploads.Wait(ctx)
}

func (st *stage) writeDeleteFile(ctx context.Context, w *snapshotWriter, encoder datafile.Encoder, url string, positions []int64) (stagedFile, error) {
	key := fmt.Sprintf("%s%s-deletes-%d.parquet", runFolder(st.run), w.attempt, len(w.written))
	w.written = append(w.written, key)
	upload, err := st.startUpload(ctx, key)
	if err != nil {
		return stagedFile{}, err
	}
	out, batch := encoder.NewFile(upload), column.NewBatch(deleteFields())
	for some := range slices.Chunk(positions, deleteGroupBytes/len(url)) {
		batch.Truncate(0)
		urls, numbers := &batch.Columns[0], &batch.Columns[1]
		for row := range some {
			urls.Mark(row)
			urls.Bytes = append(urls.Bytes, url...)
			urls.Ends = append(urls.Ends, uint32(len(urls.Bytes)))
			numbers.Mark(row)
		}
		batch.Rows, numbers.Words = len(some), append(numbers.Words, some...)
		group, err := encoder.Encode([]*column.Batch{batch}, 1)
		if err == nil {
			err = out.Append(group)
		}
		if err != nil {
			return stagedFile{}, err
		}
	}
	stats, err := out.Close()
	if err != nil {
		return stagedFile{}, err
	}
	// Whole bounds tell readers which data file this is for, without opening it.
	for i, c := range stats.Columns {
		if c.ID == pathFieldID {
			stats.Columns[i].Lower, stats.Columns[i].Upper = []byte(url), []byte(url)
		}
	}
	return stagedFile{Key: key, Stats: stats}, upload.finish()
}
