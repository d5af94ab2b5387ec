package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"github.com/athenaload/athenaload/internal/write/spill/sorter"
)

// concurrentReads is how many old files are searched at once.
const concurrentReads = 4

// placedFile is a data file that may hold superseded rows.
type placedFile struct {
	url  string
	rows int64
	// searched is set once its superseded rows are known, and superseded if it has any.
	searched, superseded bool

	// The rest describes it in the snapshot of the current attempt, if it is live there.
	// own is set for a file that this commit adds, a rewritten one too.
	live, own bool
	spec      iceberg.PartitionSpec
	partition tuple
	sequence  int64
	// fresh counts the rows that this load deletes, and dead those deleted before.
	fresh, dead int64
}

// supersede adds to the snapshot the deletes of every row, old or the load's
// own, that a later row with its key replaces. It picks the files to remove outright.
//
// It works from the very snapshot that the commit will follow, and the commit
// fails if another comes between: so racing upserts and compactions are safe.
func (k *keyIndex) supersede(ctx context.Context, w *snapshotWriter, old []iceberg.ManifestFile, removed selector,
	staged []stagedFile, partitions []tuple,
) (selector, error) {
	if k.filter == nil {
		if err := k.searchOwn(ctx, staged); err != nil {
			return nil, err
		}
	}
	spec, _ := w.table.Spec(w.table.SpecID)
	for i, file := range k.files {
		*file = placedFile{url: file.url, rows: file.rows, searched: file.searched, superseded: file.superseded}
		if i < len(staged) {
			file.live, file.own, file.spec, file.partition = true, true, spec, partitions[i]
		}
	}
	deletes, err := k.survey(ctx, w, old, removed)
	if err == nil {
		err = k.searchOld(ctx)
	}
	if err != nil {
		return nil, err
	}
	return k.writeDeletes(ctx, w, deletes)
}

// survey notes the snapshot's data files that stay and may hold a key, and returns its position delete files.
func (k *keyIndex) survey(ctx context.Context, w *snapshotWriter, old []iceberg.ManifestFile, removed selector) (deletes []deleteFile, _ error) {
	err := k.eachEntry(ctx, old, func(entry iceberg.ManifestEntry) error {
		file := entry.DataFile()
		spec, _ := w.table.Spec(int(file.SpecID()))
		isParquet := file.FileFormat() == iceberg.ParquetFile
		switch {
		case removed != nil && removed(file):
		case file.ContentType() == iceberg.EntryContentPosDeletes && isParquet:
			deletes = append(deletes, deleteFile{file.FilePath(), soleTarget(file), partitionOf(w.table, file), entry.SequenceNum()})
		case file.ContentType() != iceberg.EntryContentData:
			// Rows that other delete files remove may be deleted once more, which does no harm.
		case !isParquet:
			return k.unwritable(fmt.Errorf("an upsert reads only Parquet, and %s is %s", file.FilePath(), file.FileFormat()))
		case k.mayBeIn(file):
			number, known := k.byURL[file.FilePath()]
			if !known {
				number = k.place(file.FilePath(), file.Count())
			}
			placed := k.files[number]
			placed.live, placed.spec, placed.partition, placed.sequence = true, spec, file.Partition(), entry.SequenceNum()
		}
		return nil
	})
	return deletes, err
}

func (k *keyIndex) place(url string, rows int64) uint32 {
	k.byURL[url] = uint32(len(k.files))
	k.files = append(k.files, &placedFile{url: url, rows: rows})
	return k.byURL[url]
}

func (k *keyIndex) mark(file uint32, position uint64) error {
	k.files[file].superseded = true
	k.record = appendPlace(k.record[:0], file, position)
	return k.superseded.Add(k.record)
}

// searchOwn finds the load's rows that its later ones supersede, and fills the filter.
func (k *keyIndex) searchOwn(ctx context.Context, own []stagedFile) error {
	locate, err := k.locator(own)
	if err != nil {
		return err
	}
	k.filter = make(filter, max(min(int64(k.rows/4), keyMemory(k.Request)/8/8), 1))
	rows, err := k.loaded.Sorted(ctx)
	if err != nil {
		return err
	}
	var previous []byte
	for rows.Next() {
		row := rows.Record()
		if key := row[:len(row)-loadedSuffix]; !bytes.HasPrefix(previous, key) {
			k.filter.add(key)
		} else if err := k.mark(locate(placeOf(previous))); err != nil {
			return err
		}
		previous = append(previous[:0], row...)
	}
	return rows.Err()
}

// locator numbers the load's files, and returns the way from a row of a partition to its place.
func (k *keyIndex) locator(own []stagedFile) (func(partition uint32, row uint64) (uint32, uint64), error) {
	type span struct {
		file       uint32
		start, end uint64
	}
	spans := make([][]span, len(k.partitionRows))
	for _, file := range own {
		number := k.place(k.url(file.Key), file.Stats.Rows)
		if file.rewritten {
			continue // Its rows are old ones, which searchOld reads.
		}
		k.files[number].searched = true
		if int(file.partitionID) < len(spans) {
			spans[file.partitionID] = append(spans[file.partitionID], span{file: number})
		} else if file.Stats.Rows > 0 {
			return nil, errUnseenRows
		}
	}
	for partition, files := range spans {
		slices.SortFunc(files, func(a, b span) int { return cmp.Compare(own[a.file].sequence, own[b.file].sequence) })
		var rows uint64
		for i, s := range files {
			files[i].start = rows
			rows += uint64(own[s.file].Stats.Rows)
			files[i].end = rows
		}
		if rows != k.partitionRows[partition] {
			return nil, errUnseenRows
		}
	}
	return func(partition uint32, row uint64) (uint32, uint64) {
		i, _ := slices.BinarySearchFunc(spans[partition], row, func(s span, row uint64) int { return cmp.Compare(s.end, row+1) })
		return spans[partition][i].file, row - spans[partition][i].start
	}, nil
}

var errUnseenRows = errors.New("the upsert's files do not hold the rows whose keys it saw")

// searchOld reads the keys of the live files that are still to be searched, and marks those that the load has too.
// If it fails, as when a file has just expired, the next attempt searches them all again.
func (k *keyIndex) searchOld(ctx context.Context) error {
	var numbers []int
	for number, file := range k.files {
		if file.live && !file.searched {
			numbers = append(numbers, number)
		}
	}
	if len(numbers) == 0 {
		return nil
	}
	candidates := k.newSorter(4)
	defer func() { _ = candidates.Close() }()
	var mu sync.Mutex
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentReads)
	for _, number := range numbers {
		if groupCtx.Err() != nil {
			break
		}
		group.Go(func() error {
			return k.readKeys(groupCtx, k.files[number], func(key []byte, position uint64) error {
				k.seal(key)
				if !k.filter.mayHave(key) {
					return nil
				}
				mu.Lock()
				defer mu.Unlock()
				return candidates.Add(appendPlace(key, uint32(number), position))
			})
		})
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return err
	}
	if err := k.join(ctx, candidates); err != nil {
		return err
	}
	for _, number := range numbers {
		k.files[number].searched = true
	}
	return nil
}

func (k *keyIndex) join(ctx context.Context, candidates *sorter.Sorter) error {
	theirs, err := candidates.Sorted(ctx)
	if err != nil {
		return err
	}
	ours, err := k.loaded.Sorted(ctx)
	if err != nil {
		return err
	}
	for more := ours.Next() && theirs.Next(); more; {
		loaded, old := ours.Record(), theirs.Record()
		order := bytes.Compare(loaded[:len(loaded)-loadedSuffix], old[:len(old)-placeBytes])
		if order == 0 {
			if err := k.mark(placeOf(old)); err != nil {
				return err
			}
		}
		if order < 0 {
			more = ours.Next()
		} else {
			more = theirs.Next()
		}
	}
	return cmp.Or(ours.Err(), theirs.Err())
}
