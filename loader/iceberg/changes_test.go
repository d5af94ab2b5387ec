package iceberg_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/run/rewrite"
	format "github.com/athenaload/athenaload/internal/table/iceberg"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/schema"
)

// event is a change of a key. The same key and sequence always make the same one.
type event struct{ id, seq int }

func (e event) deletes() bool { return (e.id*7+e.seq*3)%4 == 0 }

func (e event) String() string {
	if e.deletes() {
		return fmt.Sprintf(`{"v":{"junk":[]},"id":%d,"op":"d","seq":%d,"part":"none"}`, e.id, e.seq)
	}
	return fmt.Sprintf(`{"id":%d,"seq":%d,"op":"u","part":%d,"v":%d,"pad":"%x"}`, e.id, e.seq, (e.id+e.seq)%2, e.id*1000+e.seq, rand.NewPCG(uint64(e.id), uint64(e.seq+100)).Uint64())
}

// modelled returns the rows that the events leave, sorted, as id, seq and v, and in a history valid_from and valid_to.
func modelled(events []event, mode loader.IfExists) (rows []string) {
	events = slices.Compact(slices.SortedFunc(slices.Values(events), func(a, b event) int { return cmp.Or(a.id-b.id, a.seq-b.seq) }))
	for i, e := range events {
		row, until := fmt.Sprintf("%d,%d,%d", e.id, e.seq, e.id*1000+e.seq), "null"
		if i+1 < len(events) && events[i+1].id == e.id {
			until = fmt.Sprint(events[i+1].seq)
		}
		if !e.deletes() && mode == loader.SCD2 {
			rows = append(rows, fmt.Sprintf("[%s,%d,%s]", row, e.seq, until))
		} else if !e.deletes() && until == "null" {
			rows = append(rows, "["+row+"]")
		}
	}
	return slices.Sorted(slices.Values(rows))
}

var modelColumns = map[loader.IfExists]string{loader.Upsert: "id,seq,v", loader.SCD2: "id,seq,v,valid_from,valid_to"}

// liveRows reads some columns of a table in a folder, and returns the rows sorted.
func liveRows(t *testing.T, config loader.Config, columns string) (rows []string) {
	t.Helper()
	table, err := format.Format{}.Open(t.Context(), target.Request{
		Database: config.Database, Table: config.Table, Location: config.Location + string(filepath.Separator),
		Mode: target.Append, Register: target.RegisterNone, ReadOnly: true, Memory: 1 << 20,
	})
	check(t, err)
	d := *table.State().Definition
	change := rewrite.Change{Table: rewrite.Table{Contents: table.State().Contents, Definition: d, Traits: format.Format{}.Traits()}, To: d}
	files, err := change.Files(t.Context())
	check(t, err)
	for _, file := range files {
		_, err := change.Scan(t.Context(), file, nil, func(batch *column.Batch, _ func(int) int64) error {
			for row := range batch.Rows {
				var cells []string
				for name := range strings.SplitSeq(columns, ",") {
					i := fieldpath.Index(d.Fields, name)
					cells = append(cells, *cmp.Or(scalar.FormatSlot(d.Fields[i].Type, &batch.Columns[i], row), new("null")))
				}
				rows = append(rows, "["+strings.Join(cells, ",")+"]")
			}
			return nil
		})
		check(t, err)
	}
	return slices.Sorted(slices.Values(rows))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func textsOf(events []event) (lines []string) {
	for _, e := range events {
		lines = append(lines, e.String())
	}
	return lines
}

// agreeWithModel loads seeded events in a seeded way, and compares what read gives after each step.
func agreeWithModel(t *testing.T, config loader.Config, mode loader.IfExists, seed uint64, read func() []string, upkeep func()) {
	random := rand.New(rand.NewPCG(seed, 17))
	some := func(count int) (events []event) {
		for range count {
			events = append(events, event{random.IntN(400), random.IntN(12) - 3})
		}
		return events
	}
	// Small files have delete files too under this limit.
	config.IfExists, config.Key, config.MaxFileSize = mode, nil, 16<<10
	send := func(config loader.Config, events []event) {
		if _, err := try(t, config, textsOf(events)...); err != nil {
			t.Error(err)
		}
	}
	first := config
	first.Key, first.SequenceBy, first.DeleteWhen, first.Provenance = []string{"id"}, []string{"seq"}, "op=d", seed%2 == 0
	loaded := some(600)
	if seed%2 == 1 {
		first.PartitionBy, first.SortBy = []string{"part"}, []string{"v desc"}
		send(first, slices.DeleteFunc(slices.Clone(loaded), func(e event) bool { return !e.deletes() }))
	}
	send(first, loaded)
	steps := map[string]func(){
		"a few": func() {
			events := some(30)
			send(config, events)
			loaded = append(loaded, events...)
		},
		"a repeat": func() {
			result, err := try(t, config, textsOf(loaded)...)
			if check(t, err); result.Files != 0 || result.Rewritten != nil || *result.Stale != result.Rows {
				t.Errorf("a repeat wrote %d files, and %d of %d records were stale", result.Files, *result.Stale, result.Rows)
			}
		},
		"a race": func() {
			var racers sync.WaitGroup
			for range 3 {
				events := some(100)
				loaded = append(loaded, events...)
				racers.Go(func() { send(config, events) })
			}
			racers.Wait()
		},
		"an undo": func() {
			send(config, some(300))
			_, err := loader.Undo(t.Context(), config, loader.UndoOptions{})
			check(t, err)
		},
		"only new": func() {
			events, path, onlyNew := some(100), filepath.Join(t.TempDir(), "events.ndjson"), config
			check(t, os.WriteFile(path, []byte(strings.Join(textsOf(events), "\n")), 0o600))
			loaded, onlyNew.OnlyNew = append(loaded, events...), true
			onlyNew.Since = time.Unix(1, 0)
			_, err := loader.Load(t.Context(), onlyNew, loader.Path(path))
			check(t, err)
		},
		"follow": func() {
			events := some(100)
			loaded = append(loaded, events...)
			_, err := loader.Follow(t.Context(), config, loader.FollowOptions{Interval: time.Second}, loader.Reader("events", strings.NewReader(strings.Join(textsOf(events), "\n"))))
			check(t, err)
		},
		"upkeep": upkeep,
	}
	names := slices.Sorted(maps.Keys(steps))
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	for _, name := range append(names, "a repeat", "a few") {
		steps[name]()
		if got, want := read(), modelled(loaded, mode); !slices.Equal(got, want) {
			t.Fatalf("after %s the table has %d rows, want %d:\n%.300s\n%.300s", name, len(got), len(want), strings.Join(got, ""), strings.Join(want, ""))
		}
	}
}

func TestEventsInAnyOrderAndAnyLoadsGiveOneTable(t *testing.T) {
	for mode, columns := range modelColumns {
		for seed := range uint64(2) {
			t.Run(fmt.Sprint(mode, seed), func(t *testing.T) {
				t.Parallel()
				config := inFolder(t)
				agreeWithModel(t, config, mode, seed, func() []string { return liveRows(t, config, columns) }, func() {
					_, err := loader.Compact(t.Context(), config, loader.CompactOptions{Expire: time.Now()})
					check(t, err)
				})
			})
		}
	}
}

// changes loads records, and checks the counts of those inserted, updated, deleted and stale.
func changes(t *testing.T, config loader.Config, counts string, records ...string) {
	t.Helper()
	r, err := try(t, config, records...)
	check(t, err)
	if got := fmt.Sprint(*r.Inserted, *r.Updated, *r.Deleted, *r.Stale); got != counts {
		t.Errorf("%s: counts %s, want %s", records, got, counts)
	}
}

func holds(t *testing.T, config loader.Config, columns, want string) {
	t.Helper()
	if got := strings.Join(liveRows(t, config, columns), ""); got != want {
		t.Errorf("the table holds %s, want %s", got, want)
	}
}

func TestAMirrorOutlastsWideningAndRenaming(t *testing.T) {
	config := inFolder(t)
	config.IfExists = loader.Upsert
	first := config
	first.Key, first.SequenceBy, first.DeleteWhen = []string{"k.id"}, []string{"file", "pos"}, "gone=true"
	changes(t, first, "2 0 0 1", `{"k":{"id":1},"file":"b","pos":9,"v":1}`, `{"k":{"id":1},"file":"a","pos":10,"v":2}`, `{"k":{"id":2},"file":"a","pos":1,"v":3}`)
	changes(t, config, "0 1 1 0", `{"k":{"id":1},"file":"b","pos":10,"v":1.5}`, `{"gone":true,"k":{"x":[],"id":2},"file":"c","pos":0}`)
	_, err := loader.Alter(t.Context(), config, loader.AlterOptions{Rename: []string{"k.id=number", "pos=position"}})
	check(t, err)
	changes(t, first, "0 0 0 2", `{"k":{"id":2},"file":"b","pos":1,"v":4}`, `{"k":{"id":1},"file":"b","pos":10,"v":1.5}`)
	changes(t, config, "0 1 0 0", `{"k":{"id":1},"file":"b","pos":10,"v":2.5}`)
	holds(t, config, "position,v", "[10,2.5]")
	for _, record := range []string{`{"k":{"id":1},"file":"b"}`, `{"file":"b","pos":1,"gone":true}`, `{"k":{"id":1},"file":"b","pos":1.5}`} {
		if _, err := try(t, config, record); !errors.Is(err, loader.ErrBadRecord) {
			t.Errorf("%s: got %v, want a bad record", record, err)
		}
	}
	config.Key = []string{"v"}
	if _, err := try(t, config, `{"v":1}`); !errors.Is(err, loader.ErrConfig) {
		t.Errorf("another key: got %v", err)
	}
}

func TestADeleteNeedsNoRequiredColumn(t *testing.T) {
	config := inFolder(t)
	fields, err := schema.Parse([]byte("id int, at timestamp, name string"))
	check(t, err)
	fields[2].Required = true
	config.IfExists, config.Key, config.SequenceBy, config.DeleteWhen, config.Schema = loader.SCD2, []string{"id"}, []string{"at"}, "op=d", fields
	config.PartitionBy = []string{"year(valid_from)"}
	changes(t, config, "1 0 1 0", `{"id":1,"at":"2025-01-01 00:00:00","op":"d","name":null}`, `{"id":1,"at":"2024-01-01 00:00:00","name":"a"}`)
	changes(t, config, "0 1 0 0", `{"id":1,"at":"2024-06-01 00:00:00","name":"b"}`)
	if rows := liveRows(t, config, "name,valid_to"); len(rows) != 2 || !strings.HasPrefix(rows[0], "[a,2024-06-01") || !strings.HasPrefix(rows[1], "[b,2025-01-01") {
		t.Errorf("the table holds %s", rows)
	}
}

func TestAHistoryWithoutASequenceGoesByValues(t *testing.T) {
	config := inFolder(t)
	config.IfExists, config.Key, config.Provenance, config.Columns = loader.SCD2, []string{"id"}, true, []string{"v double", "m map<string,int>"}
	changes(t, config, "3 0 0 0", `{"id":1,"v":"NaN","m":{"a":1,"b":2}}`, `{"id":2,"v":1.5}`, `{"id":3}`)
	config.DeleteMissing = true
	changes(t, config, "0 1 1 1", `{"id":2,"v":2.5}`, `{"id":1,"v":"NaN","m":{"b":2,"a":1}}`)
	if _, err := try(t, config); err == nil || !strings.Contains(err.Error(), "would close every key") {
		t.Errorf("an empty snapshot: got %v", err)
	}
	changed := strings.Trim(liveRows(t, config, "valid_from")[3], "[]")
	holds(t, config, "id,valid_to", fmt.Sprintf("[1,null][2,%s][2,null][3,%[1]s]", changed))
	config.IfExists, config.DeleteMissing = loader.Upsert, false
	if _, err := try(t, config, `{"id":1}`); !errors.Is(err, loader.ErrConfig) {
		t.Errorf("an upsert into a history: got %v", err)
	}
}

func TestSequencesInTextAndDatesKeepTheirOrder(t *testing.T) {
	mirror := func(mode loader.IfExists) loader.Config {
		config := inFolder(t)
		config.IfExists, config.Key, config.SequenceBy, config.DeleteWhen = mode, []string{"id"}, []string{"v"}, "op=d"
		return config
	}
	config := mirror(loader.SCD2)
	changes(t, config, "1 1 0 0", `{"id":1,"v":"2024-01-01T00:00:00.123456789Z"}`, `{"id":1,"v":"2024-01-01T01:00:00.12+01:00"}`)
	holds(t, config, "valid_from,valid_to", "[2024-01-01T00:00:00.123456789Z,null][2024-01-01T01:00:00.12+01:00,2024-01-01T00:00:00.123456789Z]")

	config = mirror(loader.Upsert)
	changes(t, config, "2 0 0 0", `{"id":1,"v":9}`, `{"id":2,"v":"9"}`)
	if _, err := try(t, config, `{"id":1,"v":10}`); !errors.Is(err, loader.ErrConfig) || !strings.Contains(err.Error(), "10 comes before 9") {
		t.Errorf("numbers as text: got %v", err)
	}

	config = mirror(loader.Upsert)
	changes(t, config, "1 0 0 1", `{"id":1,"v":"2024-01-02"}`, `{"id":2,"v":"2024-01-02","op":"d"}`)
	_, err := loader.Alter(t.Context(), config, loader.AlterOptions{Columns: []string{"v timestamp"}})
	check(t, err)
	changes(t, config, "0 1 0 1", `{"id":1,"v":"2024-01-02 10:00:00"}`, `{"id":2,"v":"2024-01-01 23:00:00"}`)
}

func TestDebeziumsDeletesNeverBecomeRowsOfAMirror(t *testing.T) {
	const event = `{"op":"c","after":{"id":1},"source":{"connector":"postgresql","table":"t","lsn":1}}`
	mirror, log := inFolder(t), inFolder(t)
	mirror.Source, mirror.Key, log.Source = "debezium", []string{"id"}, "debezium"
	load(t, mirror, loader.Upsert, event)
	load(t, log, loader.Append, event)
	rebuilt := load(t, mirror, loader.Overwrite, event, `{"op":"d","before":{"id":2},"source":{"table":"t","lsn":2}}`)
	warns(t, rebuilt, "starts the mirror afresh")
	holds(t, mirror, "id", "[1]")
	_, err := loader.Alter(t.Context(), in(mirror, loader.Upsert), loader.AlterOptions{Rename: []string{"_op=op"}})
	refuses(t, err, loader.ErrConfig, "every load fills _op")
	otherMark, appending := mirror, mirror
	otherMark.IfExists, otherMark.DeleteWhen, otherMark.Force = loader.Upsert, "gone=true", true
	appending.IfExists, appending.Key = loader.Append, nil
	log.IfExists, log.Key = loader.Upsert, mirror.Key
	for words, config := range map[string]loader.Config{"say themselves": otherMark, "every event as a row": appending, "as a log": log} {
		if _, err := try(t, config, event); !errors.Is(err, loader.ErrConfig) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
