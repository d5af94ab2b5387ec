package hive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// swap is new files, and the old ones that hold the same rows.
type swap struct {
	folder string
	files  []*stagedFile
	stale  []store.Object
}

// byPartition splits the entry into a swap for each folder that it writes.
// whole is false unless each has old files, and each old file is in one.
func (e *entry) byPartition() (swaps []*swap, whole bool) {
	byFolder := map[string]*swap{}
	for i := range e.files {
		folder, _ := splitKey(e.files[i].Key)
		if byFolder[folder] == nil {
			byFolder[folder] = &swap{folder: folder}
			swaps = append(swaps, byFolder[folder])
		}
		byFolder[folder].files = append(byFolder[folder].files, &e.files[i])
	}
	for _, object := range e.stale {
		var holders []*swap
		for folder := range foldersOf(object.Key) {
			if s := byFolder[folder]; s != nil {
				holders = append(holders, s)
			}
		}
		if len(holders) != 1 {
			return nil, false
		}
		holders[0].stale = append(holders[0].stale, object)
	}
	return swaps, len(swaps) > 0 && !slices.ContainsFunc(swaps, func(s *swap) bool { return len(s.stale) == 0 })
}

// prepareSwaps puts only the first partition's files in place, to meet a refusal while all can still be undone.
func (p *publisher) prepareSwaps(ctx context.Context) error {
	swaps, _ := p.entry.byPartition()
	var later []*stagedFile
	for _, s := range swaps[1:] {
		later = append(later, s.files...)
	}
	return p.prepare(ctx, swaps[0].files, later)
}

// swapPartitions deletes each partition's old files as soon as its new ones are in place.
func (p *publisher) swapPartitions(ctx context.Context) error {
	swaps, _ := p.entry.byPartition()
	return site.Each(p.Workers, swaps, func(_ int, s *swap) error {
		err := site.Each(max(1, p.Workers/len(swaps)), s.files, func(_ int, file *stagedFile) error { return p.complete(ctx, file) })
		if errors.Is(err, errDisturbed) {
			return p.keepOldFiles(ctx, s, err)
		}
		if err == nil {
			err = p.Objects.Sync(ctx)
		}
		if err != nil {
			return err
		}
		return p.remove(ctx, s.stale)
	})
}

// keepOldFiles takes back the swap of a partition that has lost an upload. Its old files have all its rows.
func (p *publisher) keepOldFiles(ctx context.Context, s *swap, cause error) error {
	old, err := p.stillThere(ctx, s.stale)
	if err != nil {
		return err
	}
	if len(old) < len(s.stale) {
		return cause
	}
	landed, err := p.abortAndFindLanded(ctx, s.files)
	if err != nil {
		return err
	}
	if len(landed) == len(s.files) {
		return p.remove(ctx, s.stale)
	}
	if err := p.remove(ctx, landed); err != nil {
		return err
	}
	p.warn(fmt.Sprintf("%s keeps its old files, since %v: run the command again", p.Objects.URL(s.folder), cause))
	for _, file := range s.files {
		p.withdrawn.Store(file.Key, true)
	}
	return nil
}

// stillThere returns the objects that have not been removed or written again.
func (s *tableSite) stillThere(ctx context.Context, objects []store.Object) ([]store.Object, error) {
	var gone sync.Map
	err := site.Each(s.Workers, objects, func(_ int, object store.Object) error {
		found, err := s.Objects.Stat(ctx, object.Key)
		if errors.Is(err, store.ErrNotFound) || err == nil && found.Version != object.Version {
			gone.Store(object.Key, true)
			return nil
		}
		return err
	})
	return slices.DeleteFunc(slices.Clone(objects), func(object store.Object) bool {
		_, isGone := gone.Load(object.Key)
		return isGone
	}), err
}

// listDuplicates is listOldAndNew for a rewrite. It lists only files whose rows others hold, so that deleting any loses none.
func (s *tableSite) listDuplicates(ctx context.Context, e *entry, report *target.Recovery) error {
	swaps := []*swap{{files: e.allFiles(), stale: e.stale}}
	if e.Swaps {
		swaps, _ = e.byPartition()
	}
	for _, part := range swaps {
		landed, err := s.findLanded(ctx, part.files)
		if err != nil {
			return err
		}
		old, err := s.stillThere(ctx, part.stale)
		if err != nil {
			return err
		}
		if len(landed) == len(part.files) {
			report.Old = append(report.Old, s.urlsOf(old)...)
		} else if len(old) == len(part.stale) {
			report.New = append(report.New, s.urlsOf(landed)...)
		}
	}
	report.Warnings = append(report.Warnings, "the abandoned change was a rewrite, so both lists hold only files to delete: other files have the table's rows")
	return nil
}

func (s *tableSite) urlsOf(objects []store.Object) []string {
	urls := make([]string, len(objects))
	for i, object := range objects {
		urls[i] = s.Objects.URL(object.Key)
	}
	slices.Sort(urls)
	return urls
}
