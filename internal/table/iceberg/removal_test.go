package iceberg

import (
	"path/filepath"
	"reflect"
	"testing"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
)

func TestACommitSaysWhatItRemoved(t *testing.T) {
	w := local(t)
	first := w.load(job{mode: target.Append, rows: rows("1 eu a", "2 us b")})
	if first.Former != nil || first.Removed != (target.Replaced{}) {
		t.Errorf("got %+v", first)
	}
	second := w.load(job{mode: target.OverwritePartitions, rows: rows("3 eu c")})
	size := func(url string) int64 { return int64(len(w.files()[filepath.ToSlash(url)])) }
	if want := (target.Replaced{Files: 1, Bytes: size(first.Files[0]), Partitions: 1}); second.Removed != want {
		t.Errorf("got %+v, want %+v", second.Removed, want)
	}
	last := w.load(job{mode: target.Overwrite, rows: rows("4 eu d"), flat: true})
	want := target.Replaced{Files: 2, Bytes: size(first.Files[1]) + size(second.Files[0]), Partitions: 2}
	if last.Removed != want || !reflect.DeepEqual(last.Former, &second.Definition) {
		t.Errorf("got %+v, want %+v", last, want)
	}
}

func TestExactlyTheListedFilesAreRemoved(t *testing.T) {
	for name, c := range map[string]struct {
		rival   job
		words   string
		want    []string
		deletes string
	}{
		"a racing append stays": {
			rival: job{mode: target.Append, rows: rows("9 eu z")}, want: rows("1 eu new", "2 eu moved", "3 us new", "4 us d", "5 us e", "9 eu z"), deletes: "1",
		},
		"a racing upsert of other files stays": {
			rival: job{mode: target.Upsert, rows: rows("4 eu z")}, want: rows("1 eu new", "2 eu moved", "3 us new", "4 eu z", "5 us e"), deletes: "1",
		},
		"a listed file is gone": {
			rival: job{mode: target.OverwritePartitions, rows: rows("9 eu z")}, words: "no longer holds", want: rows("3 us new", "4 us d", "5 us e", "9 eu z"), deletes: "1",
		},
		"a listed file has lost a row": {
			rival: job{mode: target.Upsert, rows: rows("2 eu z")}, words: "rows have been deleted",
			want: rows("1 eu new", "2 eu z", "3 us new", "4 us d", "5 us e", "6 eu f"), deletes: "2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := local(t)
			inEurope := w.load(job{mode: target.Append, rows: rows("1 eu a", "2 eu b", "6 eu f", "3 us c", "4 us d", "5 us e")}).Files[:1]
			w.load(job{mode: target.Upsert, rows: rows("1 eu new", "3 us new")})
			rewrite := w.staged(job{mode: target.Append, rows: rows("2 eu moved")})
			rewrite.change.Remove.Files = inEurope
			w.load(c.rival)
			outcome, err := rewrite.commit(t.Context())
			if c.words != "" {
				wantError(t, err, fault.ErrConflict, c.words)
			} else if err != nil || outcome.Removed.Files != 1 {
				t.Errorf("got %+v, %v", outcome.Removed, err)
			}
			v := w.holds(c.want...)
			if got := v.Snapshots[len(v.Snapshots)-1].Summary["total-delete-files"]; got != c.deletes {
				t.Errorf("%s delete files remain, want %s", got, c.deletes)
			}
		})
	}
}
