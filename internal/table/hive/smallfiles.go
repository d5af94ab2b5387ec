package hive

import (
	"context"
	"slices"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// What counting small files may cost: one page of a listing for each of a few partitions.
const (
	countedPartitions = 3
	countedFiles      = 1000
)

// publishLoad is publish for a change that may have added to the small files of a partition.
func (t *openTable) publishLoad(ctx context.Context, decided decision) (target.Outcome, error) {
	outcome, err := t.publish(ctx, decided)
	if err == nil && appends(t.change) {
		outcome.SmallFiles = t.countSmallFiles(ctx, decided.entry)
	}
	return outcome, err
}

// countSmallFiles returns the most small files that loads have left in one of a few of the partitions that the
// entry adds a small file to. It is only advice, so a listing that fails counts for what it gave.
func (s *tableSite) countSmallFiles(ctx context.Context, e *entry) int {
	isNew := valuesOf(e.added)
	places := placesOfFiles(slices.DeleteFunc(e.ownFiles(), func(file stagedFile) bool {
		return file.Size >= target.SmallFile || isNew[identity(file.Values)]
	}))
	if len(places) == 0 {
		return 0
	}
	counts := make([]int, min(len(places), countedPartitions))
	_ = site.Each(s.Workers, counts, func(i, _ int) error {
		// They are spread evenly from the first to the last.
		folder := places[i*(len(places)-1)/max(1, len(counts)-1)].Folder
		seen := 0
		options := store.ListOptions{Prefix: folder + tableStem(s.Request.Table), PageSize: countedFiles, AnyOrder: true}
		for object, err := range s.Objects.List(ctx, options) {
			if err == nil && holdsRows(object, folder) && object.Size < target.SmallFile {
				counts[i]++
			}
			if seen++; seen == countedFiles || counts[i] > target.ManySmallFiles {
				break
			}
		}
		return nil
	})
	return slices.Max(counts)
}
