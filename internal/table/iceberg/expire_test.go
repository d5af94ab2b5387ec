package iceberg

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/target"
)

func TestMetadataStaysBounded(t *testing.T) {
	t.Parallel()
	w := local(t)
	w.format.retention = retention{newest: 4, removals: 1, batch: 3}
	w.load(named(target.Append, "a"))
	w.setProperty("write.metadata.previous-versions-max", "3")
	w.load(named(target.Overwrite, "b"))
	want := rows("1 eu b")
	for id := 2; id < 3*mergeCount; id++ {
		want = append(want, fmt.Sprint(id, " us v"))
		w.load(job{mode: target.Append, rows: want[len(want)-1:]})
	}
	v := w.holds(want...)
	if len(v.Snapshots) > 4+2+2 || len(v.Log) != 3 || len(v.manifests(len(v.Snapshots)-1)) > mergeCount+2 {
		t.Errorf("%d snapshots and %d old versions", len(v.Snapshots), len(v.Log))
	}
	if got := v.rowsAt(0); !slices.Equal(got, rows("1 eu a")) {
		t.Errorf("the oldest snapshot holds %q, and not the rows from before the overwrite", got)
	}
	w.hasIDs("ab")
}

func TestExpiryDeletesNoDataFile(t *testing.T) {
	w := local(t)
	w.format.retention = retention{newest: 1, removals: 1, batch: 1}
	first := w.load(named(target.Append, "a"))
	for _, name := range rows("b", "c", "d") {
		w.load(named(target.Overwrite, name))
	}
	if got := w.view().strays(); !slices.Equal(got, first.Files) {
		t.Errorf("the orphans are %q, want %q", got, first.Files)
	}
}

func TestATableMayKeepItsOldVersions(t *testing.T) {
	for name, want := range map[string]int{"write.metadata.delete-after-commit.enabled": 2, "gc.enabled": 2, "unrelated": 0} {
		w := local(t)
		w.load(job{mode: target.Append})
		w.setProperty("write.metadata.previous-versions-max", "1")
		w.setProperty(name, "false")
		for range 3 {
			w.load(job{mode: target.Append})
		}
		if got := w.view().strays(); len(got) != want {
			t.Errorf("with %s, %q are outside the log", name, got)
		}
	}
}

// stalling runs a function before the first write of a key with that suffix.
type stalling struct {
	store.Store
	suffix string
	during *func()
}

func (s stalling) Put(ctx context.Context, key string, data []byte, options store.PutOptions) (string, error) {
	if during := *s.during; during != nil && strings.HasSuffix(key, s.suffix) {
		*s.during = nil
		during()
	}
	return s.Store.Put(ctx, key, data, options)
}

// The version that the stalled load is about to write has come and gone by the time that it does.
func TestALoadThatStallsAtItsSwapDoesNotTakeADeletedVersionsName(t *testing.T) {
	w := local(t)
	w.format = Format{LeaseTerm: time.Hour, retention: retention{newest: 1, batch: 1}}
	w.load(named(target.Append, "a"))
	w.setProperty("write.metadata.previous-versions-max", "1")
	var rivals []*staged
	for range 4 {
		rivals = append(rivals, w.staged(job{mode: target.Append}))
	}
	during := func() {
		for _, rival := range rivals {
			must(rival.commit(t.Context()))(t)
		}
	}
	w.format.wrapStore = func(objects store.Store) store.Store { return stalling{objects, "v2.metadata.json", &during} }
	w.load(named(target.Append, "b"))
	w.hasRows("1 eu a", "1 eu b")
	if newest := w.journal().Newest(); newest != 6 {
		t.Errorf("the newest entry is %d", newest)
	}
}

// With ATHENALOAD_COMMITS=2000 and -v, this prints what a long run of small appends costs.
func TestALongRunOfCommitsStaysFlat(t *testing.T) {
	commits, _ := strconv.Atoi(os.Getenv("ATHENALOAD_COMMITS"))
	if commits == 0 {
		t.Skip("ATHENALOAD_COMMITS is not set")
	}
	const window = 250
	w, start := local(t), time.Now()
	for n := 1; n <= commits; n++ {
		w.load(job{mode: target.Append, rows: rows(fmt.Sprint(n, " eu v")), inputs: rows(fmt.Sprint("/in/", n)), onlyNew: true})
		if n%window != 0 {
			continue
		}
		each := time.Since(start) / window
		v, files, size := w.view(), 0, 0
		for url, data := range v.files {
			if !strings.Contains(url, "/"+dataFolder) {
				files, size = files+1, size+len(data)
			}
		}
		t.Logf("%d commits: %v each, metadata file %d kB, %d files of %d kB beside the data, %d snapshots, %d manifests",
			n, each.Round(time.Millisecond), len(v.files[v.url])>>10, files, size>>10, len(v.Snapshots), len(v.manifests(len(v.Snapshots)-1)))
		if len(v.files[v.url]) > 150<<10 || files > 450 {
			t.Error("the metadata grows")
		}
		start = time.Now()
	}
}
