package journal

import (
	"cmp"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/disk"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// table keeps a journal in a folder, as a table format would.
type table struct {
	testing.TB
	store.Store
	journal *Journal
	// reads counts the segments that were opened, and written the items that went into segments.
	reads   int
	written int64
}

func newTable(t testing.TB) *table {
	tb := &table{TB: t, Store: disk.New(t.TempDir() + string(filepath.Separator))}
	tb.reopen(nil)
	return tb
}

func (t *table) Read(ctx context.Context, key string) (io.ReadCloser, error) {
	t.reads++
	return t.Store.Read(ctx, key)
}

func (t *table) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t *table) reopen(root []byte) {
	t.Helper()
	var err error
	t.journal, err = Open(t, "the root", root)
	t.must(err)
}

func (t *table) commit(change target.Change, imported ...Record) error {
	t.Helper()
	next, err := t.journal.Add(t.Context(), Commit{Change: change, Imported: imported})
	if err != nil {
		return err
	}
	for _, s := range slices.Concat(next.root.EntrySegments, next.root.InputSegments) {
		if slices.Contains(next.written, s.Name) {
			t.written += s.Count
		}
	}
	t.reopen(next.Root())
	return next.CleanUp(t.Context())
}

func (t *table) stored() (keys []string) {
	for _, object := range collect(t, t.List(t.Context(), store.ListOptions{})) {
		keys = append(keys, object.Key)
	}
	return keys
}

func collect[T any](t *table, items iter.Seq2[T, error]) (all []T) {
	t.Helper()
	for item, err := range items {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, item)
	}
	return all
}

func input(path string) target.Input {
	digest := md5.Sum([]byte(path))
	return target.Input{Path: path, Size: int64(len(path)), Stamp: fmt.Sprintf("%x", md5.Sum(digest[:])), Digest: digest}
}

func listOf(inputs []target.Input) target.Inputs {
	return func(yield func(target.Input, error) bool) {
		for _, in := range inputs {
			if !yield(in, nil) {
				return
			}
		}
	}
}

// loadOf is an append of the files numbered from first on.
func loadOf(first, count int) target.Change {
	return target.Change{Notes: target.Notes{Mode: target.Append, LoadID: fmt.Sprint("id", first), Inputs: func(yield func(target.Input, error) bool) {
		for n := first; n < first+count && yield(input(fmt.Sprintf("s3://landing/events/%09d.json.gz", n)), nil); {
			n++
		}
	}}}
}

// model is a journal kept in the plainest way.
type model struct {
	entries []modelEntry
	// unrecordedAfter is how many entries there were when unrecorded rows were last found, or -1.
	unrecordedAfter int
	since           time.Time
}

type modelEntry struct {
	loadID           string
	replaces, undone bool
	inputs           []target.Input
}

func (m *model) start() int {
	for i, e := range slices.Backward(m.entries) {
		if e.replaces && !e.undone {
			return i
		}
	}
	return -1
}

func (m *model) unrecorded() bool { return m.unrecordedAfter > m.start() }

func (m *model) loadedAfter(number int) (inputs []target.Input) {
	for _, e := range m.entries[max(number, m.start()):] {
		if !e.undone {
			inputs = append(inputs, e.inputs...)
		}
	}
	slices.SortFunc(inputs, func(a, b target.Input) int { return cmp.Or(cmp.Compare(a.Path, b.Path), int(b.Entry-a.Entry)) })
	return inputs
}

func (m *model) load(t *table, random *rand.Rand) {
	number := int64(len(m.entries) + 1)
	e := modelEntry{loadID: fmt.Sprintf("<id %d>", random.IntN(60)), replaces: random.IntN(40) == 0}
	noted := map[string]target.Input{}
	for range random.IntN([]int{3, 20, 300}[random.IntN(3)]) {
		in := input(fmt.Sprintf("/in/\xff%d", random.IntN(20_000)))
		noted[in.Path] = in
	}
	if loaded := m.loadedAfter(0); len(loaded) > 0 && !e.replaces {
		again := loaded[random.IntN(len(loaded))]
		again.Stamp = fmt.Sprint("delivered again before ", number)
		noted[again.Path] = again
	}
	var inputs []target.Input
	for _, in := range noted {
		inputs = append(inputs, in)
	}
	slices.SortFunc(inputs, func(a, b target.Input) int { return cmp.Compare(a.Path, b.Path) })
	change := target.Change{Notes: target.Notes{Mode: target.Append, LoadID: e.loadID, Inputs: listOf(inputs)}}
	if e.replaces {
		change.Remove.Scope = target.WholeTable
	}
	if random.IntN(3) == 0 {
		change.Notes.Since = time.Unix(number, 0).UTC()
	}
	taken := false
	if random.IntN(2) == 0 {
		after := max(0, len(m.entries)-random.IntN(8))
		change.Conditions.NewInputs = new(int64(after))
		taken = m.unrecorded() && m.since.IsZero() && change.Notes.Since.IsZero() || slices.ContainsFunc(m.loadedAfter(after), func(theirs target.Input) bool {
			ours, shared := noted[theirs.Path]
			return shared && ours.Entry == 0
		})
	}
	err := t.commit(change)
	if taken {
		if !errors.Is(err, target.ErrInputsTaken) || !errors.Is(err, fault.ErrConflict) {
			t.Fatalf("entry %d took inputs that were taken: %v", number, err)
		}
		return
	}
	t.must(err)
	for _, in := range inputs {
		if in.Entry == 0 {
			in.Entry = number
			e.inputs = append(e.inputs, in)
			continue
		}
		earlier := m.entries[in.Entry-1].inputs
		earlier[slices.IndexFunc(earlier, func(old target.Input) bool { return old.Path == in.Path })] = in
	}
	m.entries = append(m.entries, e)
	if m.unrecorded() && !change.Notes.Since.IsZero() {
		m.since = change.Notes.Since
	}
}

func (m *model) step(t *table, random *rand.Rand) {
	switch kind := random.IntN(30); {
	case len(m.entries) == 0 || kind > 5:
		m.load(t, random)
	case kind == 0:
		m.unrecordedAfter, m.since = len(m.entries), time.Time{}
		t.reopen(t.journal.WithUnrecorded().Root())
	case kind < 3:
		i := random.IntN(len(m.entries))
		m.entries[i].undone = true
		m.entries = append(m.entries, modelEntry{})
		t.must(t.commit(target.Change{Notes: target.Notes{Mode: target.Undo, Undoes: int64(i + 1)}}))
	default:
		changes := map[int64]bool{}
		for i := max(0, len(m.entries)-random.IntN(25)); i < len(m.entries); i += 1 + random.IntN(2) {
			m.entries[i].undone = kind == 3
			changes[int64(i+1)] = kind == 3
		}
		next, err := t.journal.WithUndone(t.Context(), changes)
		t.must(err)
		t.reopen(next.Root())
	}
}

func (m *model) check(t *table, random *rand.Rand) {
	t.Helper()
	ctx, j := t.Context(), t.journal
	if got, want := collect(t, j.Inputs(ctx, 0)), m.loadedAfter(0); !slices.Equal(got, want) {
		t.Fatalf("%d inputs count as loaded, and %d others should", len(got), len(want))
	}
	entries := collect(t, j.Entries(ctx))
	if len(entries) != len(m.entries) || j.Newest() != int64(len(m.entries)) {
		t.Fatalf("there are %d entries, up to %d; want %d", len(entries), j.Newest(), len(m.entries))
	}
	live := map[string]int64{}
	for i, want := range m.entries {
		if got := entries[len(entries)-1-i]; got.Number != int64(i+1) || got.LoadID != want.loadID || got.Undone != want.undone || got.Inputs != len(want.inputs) {
			t.Fatalf("entry %d is %+v", i+1, got)
		}
		if !want.undone {
			live[want.loadID] = int64(i + 1)
		}
	}
	id := fmt.Sprintf("<id %d>", random.IntN(60))
	if r, found, err := j.FindLoad(ctx, id); err != nil || r.Number != live[id] || found != (live[id] > 0) {
		t.Fatalf("the load %s is entry %d (%t, %v); want %d", id, r.Number, found, err, live[id])
	}
	i := random.IntN(len(m.entries))
	if r, found, err := j.Find(ctx, int64(i+1)); !found || r.LoadID != m.entries[i].loadID || r.Replaces != m.entries[i].replaces {
		t.Fatalf("entry %d is %+v (%v)", i+1, r, err)
	}
	if got := collect(t, j.Inputs(ctx, int64(i+1))); !slices.Equal(got, m.entries[i].inputs) {
		t.Fatalf("entry %d has the inputs %v; want %v", i+1, got, m.entries[i].inputs)
	}
	if unrecorded, since, _ := j.Unrecorded(ctx); unrecorded != m.unrecorded() || unrecorded && !since.Equal(m.since) {
		t.Fatalf("unrecorded is %t since %v; want %t since %v", unrecorded, since, m.unrecorded(), m.since)
	}
	if size := len(j.Root()); size > 9000 || !slices.Equal(t.stored(), j.Segments()) {
		t.Fatalf("the root has %d bytes and names %q, of %q", size, j.Segments(), t.stored())
	}
}

func TestAJournalAgreesWithAPlainModel(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			tb, m, random := newTable(t), &model{unrecordedAfter: -1}, rand.New(rand.NewPCG(seed, 0))
			for range 200 {
				m.step(tb, random)
				m.check(tb, random)
			}
		})
	}
}

func TestWorkPerCommitStaysFlat(t *testing.T) {
	tb := newTable(t)
	tb.must(tb.commit(loadOf(0, 50_000)))
	const commits, each = 1000, 10
	tb.written = 0
	for n := range commits {
		change := loadOf(50_000+n*each, each)
		change.Conditions.NewInputs = new(tb.journal.Newest())
		tb.must(tb.commit(change))
		if r := tb.journal.root; len(r.InputSegments) > maxSegments || len(r.EntrySegments) > maxSegments {
			t.Fatalf("commit %d left %d and %d segments", n, len(r.InputSegments), len(r.EntrySegments))
		}
	}
	if limit := int64(growth * maxSegments * commits * (each + 1)); tb.written > limit || tb.reads > commits/2 {
		t.Errorf("%d commits wrote %d items, of %d allowed, and read %d segments", commits, tb.written, limit, tb.reads)
	}
	if got := len(collect(tb, tb.journal.Inputs(t.Context(), 0))); got != 50_000+commits*each {
		t.Errorf("%d inputs are recorded", got)
	}
}

func TestImportedIDsAreFoundButNotListed(t *testing.T) {
	tb := newTable(t)
	var imported []Record
	for n := range int64(500) {
		imported = append(imported, Record{Entry: target.Entry{LoadID: fmt.Sprint("old", n)}, Ref: Ref{Sequence: n}})
	}
	tb.must(tb.commit(loadOf(0, 1), imported...))
	r, found, err := tb.journal.FindLoad(t.Context(), "old77")
	if entries := collect(tb, tb.journal.Entries(t.Context())); !found || r.Number != 0 || r.Ref.Sequence != 77 || len(entries) != 1 {
		t.Errorf("found %+v (%t, %v) and the entries %v", r, found, err, entries)
	}
}

func TestInputsOutOfOrderAreRefused(t *testing.T) {
	tb := newTable(t)
	if err := tb.commit(target.Change{Notes: target.Notes{Inputs: listOf([]target.Input{input("/b"), input("/a")})}}); err == nil {
		t.Error("they were recorded")
	}
}

func TestDamageIsAnErrorAndNeverAFalseAnswer(t *testing.T) {
	for name, damage := range map[string]func(data, other []byte) []byte{
		"missing":      func(_, _ []byte) []byte { return nil },
		"empty":        func(_, _ []byte) []byte { return []byte{} },
		"a byte short": func(data, _ []byte) []byte { return data[:len(data)-1] },
		"one block": func(data, _ []byte) []byte {
			return data[:min(len(data)-1, blockHeaderBytes+int(data[1])<<16+int(data[2])<<8+int(data[3]))]
		},
		"a bit flipped":     func(data, _ []byte) []byte { data[len(data)/2] ^= 1; return data },
		"a vast length":     func(data, _ []byte) []byte { data[0] = 0xff; return data },
		"another segment's": func(_, other []byte) []byte { return other },
	} {
		t.Run(name, func(t *testing.T) {
			tb, ctx := newTable(t), t.Context()
			tb.must(tb.commit(loadOf(0, 5000)))
			for n := range 40 {
				tb.must(tb.commit(loadOf(5000+n*5, 5)))
			}
			j, want := tb.journal, collect(tb, tb.journal.Inputs(ctx, 0))
			inputs, entries := tb.URL(Folder+j.root.InputSegments[1].Name), tb.URL(Folder+j.root.EntrySegments[0].Name)
			other, err := os.ReadFile(tb.URL(Folder + j.root.InputSegments[0].Name))
			tb.must(err)
			for _, path := range []string{inputs, entries} {
				data, err := os.ReadFile(path)
				tb.must(errors.Join(err, os.Remove(path)))
				if data = damage(data, other); data != nil {
					tb.must(os.WriteFile(path, data, 0o600))
				}
			}
			isDamage := func(err error, path string) {
				t.Helper()
				if !errors.Is(err, site.ErrDamaged) || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), "recover --abandon") {
					t.Errorf("got the error %v for %s", err, path)
				}
			}
			var failure error
			for got, err := range j.Inputs(ctx, 0) {
				if failure = err; err == nil && got != want[0] {
					t.Fatalf("got %v in place of %v", got, want[0])
				}
				want = want[1:]
			}
			isDamage(failure, inputs)
			_, _, err = j.FindLoad(ctx, "never")
			isDamage(err, entries)
			before := tb.stored()
			isDamage(tb.commit(loadOf(10_000, 5000)), inputs)
			if !slices.Equal(tb.stored(), before) {
				t.Errorf("a failed merge left %q", tb.stored())
			}

			salvaged, lost, err := j.Salvage(ctx)
			tb.must(err)
			tb.reopen(salvaged.Root())
			tb.must(tb.commit(loadOf(10_000, 5000)))
			unrecorded, _, _ := tb.journal.Unrecorded(ctx)
			if kept := len(collect(tb, tb.journal.Inputs(ctx, 0))); !unrecorded || kept != 5200 || !slices.Equal(lost, []string{inputs, entries}) {
				t.Errorf("after the loss of %q, %d inputs are recorded, and unrecorded is %t", lost, kept, unrecorded)
			}
		})
	}
}

func TestADamagedRoot(t *testing.T) {
	tb := newTable(t)
	for root, kind := range map[string]error{
		`{"version":1,"newest":`: site.ErrDamaged,
		`{}`:                     site.ErrDamaged,
		`{"version":1,"newest":1,"input_segments":[{"name":"../../data"}]}`: site.ErrDamaged,
		`{"version":1,"newest":9,"undone":[[5,6],[1,2]]}`:                   site.ErrDamaged,
		`{"version":2}`: fault.ErrConfig,
	} {
		if _, err := Open(tb, "the root", []byte(root)); !errors.Is(err, kind) {
			t.Errorf("%s: got %v", root, err)
		}
	}
	tb.must(tb.commit(loadOf(0, 3)))
	tb.journal.root.Inputs.Blocks[20] ^= 1
	if err := tb.commit(loadOf(3, 1)); !errors.Is(err, site.ErrDamaged) {
		t.Errorf("damaged inputs in the root gave %v", err)
	}
}

func TestAReaderThatFallsBehind(t *testing.T) {
	tb := newTable(t)
	tb.must(tb.commit(loadOf(0, 200)))
	old := tb.journal
	for n := 1; n < 40; n++ {
		tb.must(tb.commit(loadOf(n*200, 200)))
		read := 0
		for _, err := range old.Inputs(t.Context(), 0) {
			if err != nil && (n < keptReplaced || !errors.Is(err, fault.ErrConflict)) {
				t.Fatalf("%d commits later: %v", n, err)
			} else if err != nil {
				return
			}
			read++
		}
		if read != 200 {
			t.Fatalf("%d commits later it read %d inputs", n, read)
		}
	}
	t.Error("the replaced segment was never removed")
}

func TestOnlyTheSegmentsOfOvertakenRunsAreRemoved(t *testing.T) {
	tb, ctx := newTable(t), t.Context()
	_, err := tb.journal.Add(ctx, Commit{Change: loadOf(0, 200)})
	tb.must(err)
	tb.must(tb.commit(loadOf(0, 1)))
	running, err := tb.journal.Add(ctx, Commit{Change: loadOf(1, 200)})
	tb.must(errors.Join(err, tb.journal.Sweep(ctx)))
	if !slices.Equal(tb.stored(), running.Segments()) {
		t.Errorf("%q are stored, and the running commit needs %q", tb.stored(), running.Segments())
	}
	running.Discard(ctx)
	if left := tb.stored(); len(left) > 0 {
		t.Errorf("Discard left %q", left)
	}
}

func BenchmarkAMillionInputs(b *testing.B) {
	tb := newTable(b)
	tb.must(tb.commit(loadOf(0, 1_000_000)))
	b.ReportAllocs()
	for b.Loop() {
		for _, err := range tb.journal.Inputs(b.Context(), 0) {
			if err != nil {
				b.Fatal(err)
			}
		}
	}
	b.ReportMetric(float64(tb.journal.root.InputSegments[0].Size)/1e6, "stored-B/input")
}

func TestOverwrittenInputsGoOnceNothingCanBringThemBack(t *testing.T) {
	const files, loads = 2 * inlineInputs, 30
	for _, reach := range []int64{0, 3} {
		tb := newTable(t)
		for number := int64(1); number <= loads; number++ {
			change := loadOf(int(number)*files, files)
			change.Remove.Scope = target.WholeTable
			next, err := tb.journal.Add(t.Context(), Commit{Change: change, Lasting: number - reach})
			tb.must(err)
			tb.reopen(next.Root())
		}
		var kept int64
		for _, s := range tb.journal.root.InputSegments {
			kept += s.Count
		}
		if kept > (reach+1)*files {
			t.Errorf("with %d overwrites in reach, %d inputs are kept", reach, kept)
		}
		undone := map[int64]bool{}
		for number := loads - reach + 1; number <= loads; number++ {
			undone[number] = true
		}
		back, err := tb.journal.WithUndone(t.Context(), undone)
		tb.must(err)
		if loaded := collect(tb, back.Inputs(t.Context(), 0)); len(loaded) != files || loaded[0].Entry != loads-reach {
			t.Errorf("after %d overwrites were taken back, %d inputs count", reach, len(loaded))
		}
		var failure error
		for _, err := range back.Inputs(t.Context(), 1) {
			failure = err
		}
		if !errors.Is(failure, ErrForgotten) {
			t.Errorf("the first entry's inputs give %v", failure)
		}
	}
}
