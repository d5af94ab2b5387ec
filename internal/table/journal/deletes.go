package journal

import (
	"context"
	"encoding/binary"
	"iter"
	"slices"
)

// Deletes yields the Notes.Deletes of the entries that count. Each is valid until the next.
func (j *Journal) Deletes(ctx context.Context) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		more := true
		for _, s := range overlapping(j.root.DeleteSegments, j.root.From, j.root.Newest) {
			err := j.eachItem(ctx, s, func(item []byte) (bool, error) {
				entry, width := binary.Varint(item)
				if width <= 0 {
					return false, errAltered
				}
				more = entry < j.root.From || j.IsUndone(entry) || yield(item[width:], nil)
				return more, nil
			})
			if err != nil && more {
				yield(nil, err)
			}
			if err != nil || !more {
				return
			}
		}
	}
}

// HoldsDeletes reports whether any delete is recorded.
func (j *Journal) HoldsDeletes() bool { return len(j.root.DeleteSegments) > 0 }

// HasDeletesOf reports whether the same deletes are known to count as in an earlier journal of the table.
func (j *Journal) HasDeletesOf(earlier *Journal) bool {
	now, then := j.root, earlier.root
	if !j.HoldsDeletes() || !earlier.HoldsDeletes() {
		return j.HoldsDeletes() == earlier.HoldsDeletes()
	}
	return now.DeleteSegments[0] == then.DeleteSegments[0] && now.From == then.From && slices.Equal(now.Undone, then.Undone)
}

// addDeletes stores each delete after the number of the newest entry.
// Those that no longer count stay, since an undo or a roll-back can make them count again.
func (j *Journal) addDeletes(ctx context.Context, deletes iter.Seq2[[]byte, error]) error {
	var count int64
	for _, err := range deletes {
		if err != nil {
			return err
		}
		count++
	}
	list := j.root.DeleteSegments
	merged := toMerge(list, count)
	var err error
	j.root.DeleteSegments, err = j.writeSegment(ctx, "deletes", list, merged, func(w *blockWriter) error {
		var item []byte
		for data, err := range deletes {
			if err == nil {
				item = append(binary.AppendVarint(item[:0], j.root.Newest), data...)
				err = w.add(item, j.root.Newest)
			}
			if err != nil {
				return err
			}
		}
		for _, s := range list[:merged] {
			if err := j.eachItem(ctx, s, func(item []byte) (bool, error) { return true, w.add(item, s.First) }); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}
