package iceberg

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/readback"
)

func idOf(row string) int64 {
	id, _ := strconv.ParseInt(strings.Fields(row)[0], 10, 64)
	return id
}

// supersede stands in for a load's merge: it keeps the last of the job's rows with each id, and removes the table's.
func (j *job) supersede(ctx context.Context, state target.State, d target.Definition, change *target.Change) error {
	last := map[int64]string{}
	for _, row := range j.rows {
		last[idOf(row)] = row
	}
	j.rows = slices.DeleteFunc(slices.Clone(j.rows), func(row string) bool { return last[idOf(row)] != row })
	change.Conditions.Unchanged = &target.Ranges{}
	if state.Keyed == nil || len(last) == 0 {
		return nil
	}
	ids := slices.Sorted(maps.Keys(last))
	ranges := target.Ranges{{Field: d.Fields[0], Least: ids[0], Greatest: ids[len(ids)-1]}}
	change.Conditions.Unchanged = &ranges
	mayHold, err := state.Keyed.MayHold(ctx, ranges)
	if err != nil {
		return err
	}
	for file, err := range state.Contents.Files(ctx) {
		if err != nil {
			return err
		}
		if !mayHold[file.URL] {
			continue
		}
		found, staying, err := positionsOf(ctx, state, file, ids)
		switch {
		case err != nil:
			return err
		case len(found) == 0:
		case staying == 0 && !j.rewrites:
			change.Remove.Files = append(change.Remove.Files, file.URL)
		default:
			change.Remove.Rows = append(change.Remove.Rows, target.FileRows{URL: file.URL, Positions: slices.Values(found)})
		}
	}
	return nil
}

func positionsOf(ctx context.Context, state target.State, file target.DataFile, ids []int64) (found []int64, staying int, _ error) {
	deleted, err := state.Contents.Deleted(ctx, file)
	if err != nil {
		return nil, 0, err
	}
	opened, err := state.Contents.Open(ctx, file)
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = opened.Close() }()
	fields := state.Definition.Fields[:1]
	reader, err := readback.Open(opened, opened.Size(), readback.Options{Format: file.Format, Fields: fields, Deleted: deleted})
	for batch := column.NewBatch(fields); err == nil; {
		if err = reader.Read(batch); errors.Is(err, io.EOF) {
			return found, staying, nil
		}
		for row, id := range batch.Columns[0].Words {
			if slices.Contains(ids, id) {
				found = append(found, reader.Position(row))
			} else {
				staying++
			}
		}
	}
	return nil, 0, err
}

// withoutRows is a table as a rewrite in an upsert's own commit sees it.
type withoutRows struct {
	target.Contents
	removed []target.FileRows
}

func (c withoutRows) Deleted(ctx context.Context, file target.DataFile) ([]int64, error) {
	deleted, err := c.Contents.Deleted(ctx, file)
	for _, rows := range c.removed {
		if rows.URL == file.URL {
			deleted = slices.AppendSeq(deleted, rows.Positions)
		}
	}
	slices.Sort(deleted)
	return deleted, err
}

func TestAFileKeepsOneDeleteFile(t *testing.T) {
	w := local(t)
	w.load(job{mode: target.Append, rows: rows("1 eu a", "2 eu b", "3 eu c", "4 eu d")})
	for _, row := range rows("3 eu x", "1 eu y", "2 eu z") {
		w.load(job{mode: target.Upsert, rows: rows(row)})
	}
	summary := w.holds("1 eu y", "2 eu z", "3 eu x", "4 eu d").Snapshots[3].Summary
	if summary["total-delete-files"] != "1" || summary["total-position-deletes"] != "3" {
		t.Errorf("summary %v", summary)
	}
}

func TestAMergeConflictsOnlyWithWhatMayTouchItsKeys(t *testing.T) {
	remembering := func(s *staged) {
		s.change.Notes.Deletes = func(yield func([]byte, error) bool) { yield([]byte("key"), nil) }
	}
	for name, c := range map[string]struct {
		rival job
		amend func(*staged)
		words string
	}{
		"other keys":          {rival: job{mode: target.Upsert, rows: rows("8 us z")}},
		"a new row":           {rival: job{mode: target.Append, rows: rows("2 us z")}, words: "other files"},
		"a neighbour's":       {rival: job{mode: target.Upsert, rows: rows("1 us z")}, words: "rows have been deleted"},
		"a compaction":        {rival: compaction(), words: "other files"},
		"a remembered delete": {rival: job{mode: target.Upsert}, amend: remembering, words: "other deletes"},
	} {
		t.Run(name, func(t *testing.T) {
			w := local(t)
			w.load(job{mode: target.Append, rows: rows("1 eu a", "2 eu b", "3 eu c", "8 us d", "9 us e")})
			ours, rival := w.staged(job{mode: target.Upsert, rows: rows("2 eu x")}), w.staged(c.rival)
			if c.amend != nil {
				c.amend(rival)
			}
			must(rival.commit(t.Context()))(t)
			if _, err := ours.Commit(t.Context(), ours.change); c.words != "" {
				wantError(t, err, fault.ErrConflict, c.words)
			} else {
				w.holds("1 eu a", "2 eu x", "3 eu c", "8 us z", "9 us e")
			}
		})
	}
}
