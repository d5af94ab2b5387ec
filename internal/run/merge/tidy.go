package merge

import (
	"context"
	"slices"

	"github.com/athenaload/athenaload/internal/run/rewrite"
	"github.com/athenaload/athenaload/internal/table/target"
)

const (
	// tinyFile is the size under which it is cheaper to write a file anew than to keep track of it.
	tinyFile = 128 << 10
	// Small files are merged once a partition has mergeCount of like size, so a row is rewritten only a few times.
	mergeCount = 4
	// mostMerged bounds the bytes of the small files that one load merges.
	mostMerged = 256 << 20
	// A file is written anew once it has lost one row in lostShare.
	lostShare = 3
)

// sizeClass is the small files of one partition that are of like size. Tier zero is the tiny ones.
type sizeClass struct {
	partition string
	tier      int
}

// Tidy returns the files to write anew in the same commit, and the change that leaves out the rows which they lose.
// Those are the outdated ones, those that have lost much, and small ones in the partitions that the load touches.
func (m *Merge) Tidy(ctx context.Context, outdated []target.DataFile, added []target.Partition) (rewrite.Change, []target.DataFile, error) {
	untidy := m.untidy(added)
	candidates := make([]target.DataFile, len(untidy))
	for i, f := range untidy {
		candidates[i] = f.DataFile
	}
	unknown, err := m.Change.Unknown(ctx, candidates)
	if err != nil {
		return rewrite.Change{}, nil, err
	}
	for i, f := range untidy {
		f.replaced = len(unknown[i]) == 0 // A rewrite would lose the columns that the table lacks.
	}
	contents := remaining{m.Change.Contents, make(map[string]*file, len(m.files))}
	for _, f := range m.files {
		contents.files[f.URL] = f
	}
	for _, f := range outdated {
		contents.files[f.URL].replaced = true
	}
	var files []target.DataFile
	for _, f := range m.files {
		if f.isEmptied() {
			f.replaced = true
		} else if f.replaced {
			files = append(files, f.DataFile)
			files[len(files)-1].HasDeletes = f.HasDeletes || f.lost.count > 0
		}
	}
	change := m.Change
	change.Contents = contents
	return change, files, nil
}

func (f *file) isEmptied() bool { return f.lost.count > 0 && f.lost.count == f.rows.Live }

func (m *Merge) untidy(added []target.Partition) (chosen []*file) {
	if !m.changes {
		return nil
	}
	touched := map[string]bool{}
	for _, p := range added {
		touched[m.Change.PartitionName(p.Values)] = true
	}
	for _, f := range m.files {
		if f.lost.count > 0 {
			touched[m.Change.PartitionName(f.Partition)] = true
		}
	}
	// Under a low limit on their size, merging files would make them no fewer.
	tiny, small := min(tinyFile, m.MaxFileSize/8), min(target.SmallFile, m.MaxFileSize/mergeCount)
	classes := map[sizeClass][]*file{}
	var order []sizeClass
	for _, f := range m.files {
		class := sizeClass{partition: m.Change.PartitionName(f.Partition)}
		for size := f.Size; size >= tiny; size /= mergeCount {
			class.tier++
		}
		switch gone := f.rows.Stored - f.rows.Live + f.lost.count; {
		case f.isEmptied():
		case f.lost.count > 0 && (class.tier == 0 || gone*lostShare >= f.rows.Stored):
			chosen = append(chosen, f)
		case f.Size < small && touched[class.partition] && !f.EarlierPartitioning:
			if classes[class] == nil {
				order = append(order, class)
			}
			classes[class] = append(classes[class], f)
		}
	}
	var merged int64
	for _, class := range order {
		if count := len(classes[class]); count < mergeCount && (class.tier > 0 || count < 2) {
			continue
		}
		for _, f := range classes[class] {
			if merged += f.Size; merged <= mostMerged {
				chosen = append(chosen, f)
			}
		}
	}
	return chosen
}

// remaining is the table without the rows that the merge removes.
type remaining struct {
	target.Contents
	files map[string]*file
}

func (r remaining) Deleted(ctx context.Context, of target.DataFile) ([]int64, error) {
	deleted, err := r.Contents.Deleted(ctx, of)
	deleted = slices.AppendSeq(deleted, r.files[of.URL].lost.all)
	slices.Sort(deleted)
	return deleted, err
}
