package iceberg

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/partition"
)

func rows(list ...string) []string { return list }

func withID(id string) func(*target.Request) { return func(r *target.Request) { r.LoadID = id } }

func TestEachModeIsOneSnapshot(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		steps := []struct {
			job
			operation string
			want      []string
		}{
			{job{mode: target.Error, rows: rows("1 eu a", "2 us b")}, "append", rows("1 eu a", "2 us b")},
			{job{mode: target.Append, rows: rows("3 eu c"), extra: rows("x")}, "append", rows("1 eu a", "2 us b", "3 eu c c")},
			{job{mode: target.Upsert, rows: rows("4 us d", "1 us e", "4 eu f")}, "overwrite", rows("1 us e", "2 us b", "3 eu c c", "4 eu f")},
			{job{mode: target.OverwritePartitions, rows: rows("5 us g")}, "overwrite", rows("3 eu c c", "4 eu f", "5 us g")},
			{job{mode: target.OverwritePartitions}, "append", rows("3 eu c c", "4 eu f", "5 us g")},
			{job{mode: target.Overwrite, rows: rows("6 eu h"), extra: rows("y"), flat: true}, "overwrite", rows("6 eu h h")},
			{job{mode: target.OverwritePartitions, rows: rows("7 us i")}, "overwrite", rows("7 us i")},
			{job{mode: target.Overwrite}, "overwrite", nil},
		}
		for _, step := range steps {
			w.load(step.job)
			w.holds(step.want...)
		}
		v := w.view()
		if len(v.Snapshots) != len(steps) {
			t.Fatalf("%d snapshots", len(v.Snapshots))
		}
		for i, step := range steps {
			if got := v.rowsAt(i); !slices.Equal(got, step.want) || v.Snapshots[i].Summary["operation"] != step.operation {
				t.Errorf("snapshot %d now holds %q, as %v", i, got, v.Snapshots[i].Summary)
			}
		}
		if made := v.Props["made-by"] == "athena"; made != (w.register == target.RegisterAthena) {
			t.Errorf("properties %v", v.Props)
		}
	})
}

func TestATableThatExistsStopsOrSkipsALoad(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		first := job{mode: target.Error, rows: rows("1 eu a"), change: withID("monday")}
		w.load(first)
		w.load(job{mode: target.Overwrite, rows: rows("2 eu b")})
		if skip := w.load(first).Skip; skip != target.AlreadyLoaded {
			t.Errorf("a repeat gave %q", skip)
		}
		if skip := w.load(job{mode: target.Ignore, rows: rows("3 eu c")}).Skip; skip != target.Ignored {
			t.Errorf("ignore gave %q", skip)
		}
		_, err := w.try(t.Context(), job{mode: target.Error})
		wantError(t, err, fault.ErrExists, "--if-exists")
		w.holds("2 eu b")
	})
}

func TestUpsertsAgreeWithAMapInLittleMemory(t *testing.T) {
	t.Parallel()
	for seed, memory := range []int64{8 << 10, 300 << 10, 1 << 24} {
		w, random, model := local(t), rand.New(rand.NewPCG(uint64(seed), 7)), map[int]string{}
		for round := range 4 {
			j := job{mode: target.Upsert, flat: seed == 1, change: func(r *target.Request) { r.Memory = memory }}
			start, spread := random.IntN(600)-300, 1+random.IntN(1500)
			for n := range random.IntN(2000) {
				id := start + random.IntN(spread)
				model[id] = fmt.Sprintf("%d r%d v%d.%d", id, random.IntN(2), round, n)
				j.rows = append(j.rows, model[id])
			}
			w.load(j)
		}
		w.holds(slices.Collect(maps.Values(model))...)
	}
}

func TestUpsertDropsAFileThatLosesItsLastRowAndReadsNoneOutOfRange(t *testing.T) {
	w := remote(t, target.RegisterGlue)
	w.load(job{mode: target.Append, rows: rows("1 eu a", "2 eu b", "900 us z")})
	w.load(job{mode: target.Upsert, rows: rows("1 eu c")})
	w.load(job{mode: target.Upsert, rows: rows("2 eu d")})
	summary := w.holds("1 eu c", "2 eu d", "900 us z").Snapshots[2].Summary
	if summary["total-data-files"] != "3" || summary["total-delete-files"] != "0" {
		t.Errorf("summary %v", summary)
	}
	for _, call := range w.fake.Calls("GetObject", "HeadObject") {
		if strings.Contains(call.Key, "region=us") {
			t.Errorf("read %s", call.Key)
		}
	}
}

func TestSmallManifestsAreMerged(t *testing.T) {
	t.Parallel()
	w := remote(t, target.RegisterGlue)
	want := rows("-1 eu kept", "0 eu new")
	w.load(job{mode: target.Append, rows: rows("-1 eu kept", "0 eu old")})
	w.load(job{mode: target.Upsert, rows: rows("0 eu new")})
	for id := 1; id < mergeCount; id++ {
		want = append(want, fmt.Sprint(id, " us v"))
		w.load(job{mode: target.Append, rows: want[len(want)-1:]})
	}
	v := w.view()
	slices.Sort(want)
	if got, n := v.rows(), len(v.manifests(mergeCount)); !slices.Equal(got, want) || n != 2 {
		t.Errorf("%d manifests hold %q", n, got)
	}
}

func TestAnEmptyPartitionValueBoundsItsManifest(t *testing.T) {
	w := local(t)
	stage := w.staged(job{mode: target.Error})
	file := must(stage.Create(t.Context(), target.Partition{Values: []partition.Value{{}}}, 0))(t)
	if err := file.Finish(datafile.Stats{}); err != nil {
		t.Fatal(err)
	}
	must(stage.commit(t.Context()))(t)
	w.load(job{mode: target.Append})
	for snapshot := range 2 {
		if summary := w.view().manifests(snapshot)[0].Partitions()[0]; summary.LowerBound == nil || summary.UpperBound == nil || summary.ContainsNull {
			t.Errorf("snapshot %d: %+v", snapshot, summary)
		}
	}
}

func TestAManifestsUUIDsHaveOneOrderForEveryReader(t *testing.T) {
	w := local(t)
	w.define(target.Error, declare(t, "u binary", key("u", partition.Identity, 0, "u")))
	w.editMetadata(strings.NewReplacer(`"binary"`, `"uuid"`).Replace)
	stage := w.staged(job{mode: target.Append})
	for _, first := range rows("0", "7", "8", "f") {
		value := partition.Value{Text: first + "79c3e09-677c-4bbd-a479-3f349cb785e7"}
		if err := must(stage.Create(t.Context(), target.Partition{Values: []partition.Value{value}}, 0))(t).Finish(datafile.Stats{}); err != nil {
			t.Fatal(err)
		}
	}
	must(stage.commit(t.Context()))(t)
	var bounds []string
	for _, manifest := range w.view().manifests(1) {
		summary := manifest.Partitions()[0]
		bounds = append(bounds, fmt.Sprintf("%.1x-%.1x", *summary.LowerBound, *summary.UpperBound))
	}
	slices.Sort(bounds)
	if !slices.Equal(bounds, rows("07-77", "87-f7")) {
		t.Errorf("got %q", bounds)
	}
}

func TestReplacedCountsWithoutWriting(t *testing.T) {
	w := remote(t, target.RegisterGlue)
	w.load(job{mode: target.Append, rows: rows("1 eu a", "2 us b")})
	w.load(job{mode: target.Append, rows: rows("3 eu c")})
	w.fake.ResetCalls()
	for mode, want := range map[target.Mode][2]int{target.Overwrite: {3, 2}, target.OverwritePartitions: {2, 1}, target.Append: {}} {
		j := job{mode: mode, change: func(r *target.Request) { r.ReadOnly, r.CreateDatabase = true, true }}
		table := must(w.format.Open(t.Context(), w.request(j)))(t)
		plan := must(table.Prepare(j.definition(table.State().Definition)))(t)
		got := must(table.Replaced(t.Context(), plan.Definition, []target.Partition{{Values: []partition.Value{{Text: "eu"}}}}))(t)
		if [2]int{got.Files, got.Partitions} != want || (got.Bytes > 0) != (want[0] > 0) {
			t.Errorf("%s: got %+v, want %v", mode, got, want)
		}
	}
	for _, call := range w.fake.Calls() {
		if !strings.HasPrefix(call.Operation, "Get") && !strings.HasPrefix(call.Operation, "List") {
			t.Errorf("a validation made the call %s", call)
		}
	}
}

func TestWhatOthersSetInGlueSurvives(t *testing.T) {
	w := remote(t, target.RegisterGlue)
	w.load(job{mode: target.Append, rows: rows("1 eu a")})
	entry, _ := w.fake.Table(fakeaws.Database, "t")
	entry.Parameters["team"] = "sales"
	entry.StorageDescriptor.Columns[0].Comment = aws.String("the key")
	w.fake.PutTable(fakeaws.Database, types.TableInput{
		Name: entry.Name, Owner: aws.String("ops"), Description: aws.String("orders"), TableType: entry.TableType,
		Parameters: entry.Parameters, StorageDescriptor: entry.StorageDescriptor,
	})
	w.load(job{mode: target.Overwrite, rows: rows("2 eu b"), extra: rows("x")})
	after, _ := w.fake.Table(fakeaws.Database, "t")
	columns := after.StorageDescriptor.Columns
	if after.Parameters["team"] != "sales" || aws.ToString(after.Owner) != "ops" || aws.ToString(after.Description) != "orders" ||
		len(columns) != 4 || aws.ToString(columns[0].Comment) != "the key" ||
		after.Parameters["previous_metadata_location"] != entry.Parameters["metadata_location"] {
		t.Errorf("got %+v", after)
	}
}

func TestNoTwoFilesOfATableShareAName(t *testing.T) {
	w, seen := local(t), map[string]string{}
	for range 2 {
		w.load(job{mode: target.Upsert, rows: rows("1 eu a", "1 us b")})
	}
	for url := range w.files() {
		if other := seen[path.Base(url)]; other != "" {
			t.Errorf("%s is named as %s is", url, other)
		}
		seen[path.Base(url)] = url
	}
}
