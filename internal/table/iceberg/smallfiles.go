package iceberg

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

const (
	// A count reads at most this much of the manifests, and looks at this many of the load's partitions.
	countedBytes      = 2 << 20
	countedManifests  = 48
	countedPartitions = 64
)

// smallFiles counts, for Outcome.SmallFiles, the files in a snapshot that has landed. It reads
// nothing unless the manifest list leaves room for over target.ManySmallFiles in one of the partitions.
func (w *snapshotWriter) smallFiles(ctx context.Context, partitions []tuple) int {
	spec, _ := w.table.Spec(w.table.SpecID)
	counts, worthReading := map[partitionID]int{}, map[string]iceberg.ManifestFile{}
	for _, values := range partitions {
		id := identify(spec, values)
		if _, seen := counts[id]; seen || len(counts) == countedPartitions {
			continue
		}
		counts[id] = 0
		manifests := slices.DeleteFunc(slices.Clone(w.manifests), func(m iceberg.ManifestFile) bool { return !mayHold(m, spec, values) })
		files := 0
		for _, m := range manifests {
			files += int(m.AddedDataFiles() + m.ExistingDataFiles())
		}
		for _, m := range manifests {
			if files > target.ManySmallFiles {
				worthReading[m.FilePath()] = m
			}
		}
	}
	var chosen []iceberg.ManifestFile
	var size int64
	newestFirst := func(a, b iceberg.ManifestFile) int { return cmp.Compare(w.sequenceOf(b), w.sequenceOf(a)) }
	for _, m := range slices.SortedFunc(maps.Values(worthReading), newestFirst) {
		if size+m.Length() <= countedBytes && len(chosen) < countedManifests {
			chosen, size = append(chosen, m), size+m.Length()
		}
	}
	most := 0
	var mu sync.Mutex
	// A manifest that cannot be read only makes the count lower.
	_ = site.Each(w.Workers, chosen, func(i int, _ iceberg.ManifestFile) error {
		return w.eachEntry(ctx, chosen[i:i+1], func(entry iceberg.ManifestEntry) error {
			id := partitionOf(w.table, entry.DataFile())
			mu.Lock()
			defer mu.Unlock()
			if _, loaded := counts[id]; loaded && entry.DataFile().FileSizeBytes() < target.SmallFile {
				counts[id]++
				most = max(most, counts[id])
			}
			return nil
		})
	})
	return most
}

// sequenceOf is the manifest's sequence number, which one of this snapshot's own has only in the stored list.
func (w *snapshotWriter) sequenceOf(m iceberg.ManifestFile) int64 {
	if m.SnapshotID() == w.id {
		return w.table.LastSequenceNumber
	}
	return m.SequenceNum()
}

// mayHold reports whether a manifest's summary leaves room for data files of a partition. It compares only text and whole numbers.
func mayHold(m iceberg.ManifestFile, spec iceberg.PartitionSpec, values tuple) bool {
	if m.ManifestContent() != iceberg.ManifestContentData || int(m.PartitionSpecID()) != spec.ID() {
		return false
	}
	summaries := m.Partitions()
	for i, field := range metadata.SpecFields(spec) {
		if i >= len(summaries) || summaries[i].LowerBound == nil || summaries[i].UpperBound == nil {
			continue
		}
		lower, upper := *summaries[i].LowerBound, *summaries[i].UpperBound
		least, isWord := boundWord(lower)
		greatest, _ := boundWord(upper)
		switch value := reflect.ValueOf(values[field.FieldID]); {
		case !value.IsValid() && !summaries[i].ContainsNull,
			value.Kind() == reflect.String && (value.String() < string(lower) || value.String() > string(upper)),
			value.CanInt() && isWord && (value.Int() < least || value.Int() > greatest):
			return false
		}
	}
	return true
}
