package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode"
	"github.com/athenaload/athenaload/internal/write/readback"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// retypeValue needs every file rewritten, and no value converted.
func retypeValue(d *target.Definition) { d.Fields[2].Type = schema.Type{Kind: schema.Binary} }

func renameValue(d *target.Definition) { d.Fields[2].Name = "renamed" }

func encodeBatches(out io.Writer, format writers.Format, fields []schema.Field, batches ...*column.Batch) (datafile.Stats, error) {
	encoder, err := encode.New(format, writers.Snappy, datafile.Options{Fields: fields, Iceberg: true})
	if err != nil {
		return datafile.Stats{}, err
	}
	group, err := encoder.Encode(batches, 1)
	if err != nil {
		return datafile.Stats{}, err
	}
	file := encoder.NewFile(out)
	if err := file.Append(group); err != nil {
		return datafile.Stats{}, err
	}
	return file.Close()
}

// rewriteAll stages one file for each partition's live rows, and returns the files that those replace.
func rewriteAll(ctx context.Context, state target.State, stage target.Stage, d target.Definition) (replaced []string, _ error) {
	batches, values := map[string][]*column.Batch{}, map[string][]partition.Value{}
	for file, err := range state.Contents.Files(ctx) {
		if err != nil {
			return nil, err
		}
		if len(d.PartitionKeys) == 0 {
			file.Partition = nil
		}
		read, err := readLive(ctx, state, file)
		if err != nil {
			return nil, err
		}
		if name := fmt.Sprint(file.Partition); len(read) > 0 {
			batches[name], values[name] = append(batches[name], read...), file.Partition
		}
		replaced = append(replaced, file.URL)
	}
	for id, name := range slices.Sorted(maps.Keys(batches)) {
		file, err := stage.Create(ctx, target.Partition{ID: uint32(id), Values: values[name], Rewritten: true}, 0)
		if err != nil {
			return nil, err
		}
		stats, err := encodeBatches(file, d.Format, d.Fields, batches[name]...)
		if err == nil {
			err = file.Finish(stats)
		}
		if err != nil {
			return nil, err
		}
	}
	return replaced, nil
}

func readLive(ctx context.Context, state target.State, file target.DataFile) (batches []*column.Batch, _ error) {
	deleted, err := state.Contents.Deleted(ctx, file)
	if err != nil {
		return nil, err
	}
	if len(deleted) > 0 && !file.HasDeletes {
		return nil, errors.New("HasDeletes is not set")
	}
	opened, err := state.Contents.Open(ctx, file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = opened.Close() }()
	reader, err := readback.Open(opened, opened.Size(), readback.Options{Format: file.Format, Fields: state.Definition.Fields, Deleted: deleted})
	for err == nil {
		batch := column.NewBatch(reader.Fields())
		if err = reader.Read(batch); err == nil {
			batches = append(batches, batch)
		} else if errors.Is(err, io.EOF) {
			return batches, nil
		}
	}
	return nil, err
}

func compaction() job { return job{mode: target.Compact, rewrites: true} }

func expiry() job { return job{mode: target.Compact, expires: true} }

func (v *view) newest() map[string]string { return v.Snapshots[len(v.Snapshots)-1].Summary }

func (w *world) state() target.State {
	return must(w.format.Open(w.t.Context(), w.request(job{mode: target.Append, change: readOnly})))(w.t).State()
}

// withDeletes returns a table of which an upsert has replaced a row in each partition.
func withDeletes(w *world) *world {
	w.load(job{mode: target.Append, rows: rows("1 eu a", "2 eu b", "3 us c", "4 us d")})
	w.load(job{mode: target.Upsert, rows: rows("1 eu x", "3 us y")})
	return w
}

var afterDeletes = rows("1 eu x", "2 eu b", "3 us y", "4 us d")

func TestACompactionAppliesDeletesAndExpiryFreesTheFiles(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		withDeletes(w).load(compaction())
		v := w.holds(afterDeletes...)
		if s := v.newest(); s["operation"] != "replace" || s["total-data-files"] != "2" || s["total-delete-files"] != "0" {
			t.Errorf("the summary is %v", s)
		}
		if got := v.rowsAt(0); !slices.Equal(got, rows("1 eu a", "2 eu b", "3 us c", "4 us d")) {
			t.Errorf("the first snapshot holds %q", got)
		}
		if got := w.load(expiry()); got.Expired != 3 || got.Warnings != nil {
			t.Errorf("got %+v", got)
		}
		v = w.holds(afterDeletes...)
		if got := w.load(expiry()); got.Expired != 0 || len(v.Snapshots) != 1 || w.holds(afterDeletes...).url != v.url {
			t.Errorf("with nothing to do: got %+v", got)
		}
	})
}

func TestExpirySparesWhatARefNeedsAndWhatLiesElsewhere(t *testing.T) {
	w := local(t)
	w.load(job{mode: target.Append, rows: rows("1 eu a")})
	w.editMetadata(func(text string) string {
		return strings.Replace(text, `"refs":{`, fmt.Sprintf(`"refs":{"kept":{"type":"tag","snapshot-id":%d},`, w.view().Current), 1)
	})
	outside := filepath.Join(filepath.Dir(filepath.Clean(w.location)), "outside.parquet")
	w.addAsAnEngine(foreign{content: iceberg.EntryContentData, key: "../outside.parquet", region: "eu", rows: rows("2 eu b")})
	w.load(job{mode: target.Overwrite, rows: rows("3 eu c")})
	running := w.staged(job{mode: target.Append, rows: rows("4 eu d")})
	if got := w.load(expiry()); got.Expired != 2 || len(got.Warnings) != 1 {
		t.Errorf("got %+v", got)
	}
	must(running.commit(t.Context()))(t)
	if got := w.holds("3 eu c", "4 eu d").rowsAt(0); !slices.Equal(got, rows("1 eu a")) {
		t.Errorf("the tagged snapshot holds %q", got)
	}
	must(os.Stat(outside))(t)
}

// foreign is a file that another engine adds. Its rows are a job's, or "URL position" for position deletes.
type foreign struct {
	content     iceberg.ManifestEntryContent
	key, region string
	rows        []string
	// ids are those of the fields that equality deletes compare.
	ids []int
}

// addAsAnEngine commits the files together. One without a region belongs to a spec without fields.
func (w *world) addAsAnEngine(files ...foreign) {
	t, d := w.t, *w.state().Definition
	s := must(w.format.connect(w.request(job{})))(t)
	w.asAnEngine(func(table *metadata.Table) {
		writer := newSnapshotWriter(s, table, fmt.Sprint("engine-", table.LastSequenceNumber))
		for _, f := range files {
			fields, batch := d.Fields, job{}.batch(d, f.rows)
			if f.content == iceberg.EntryContentPosDeletes {
				fields, batch = deleteFields(), positionDeletes(f.rows)
			}
			var data bytes.Buffer
			format := writers.Format(filepath.Ext(f.key)[1:])
			stats := datafile.Stats{Rows: 1, Bytes: 1}
			if isReadable(format) {
				stats = must(encodeBatches(&data, format, fields, batch))(t)
			}
			w.put(f.key, data.Bytes())
			defaultID, values := table.SpecID, tuple{iceberg.PartitionDataIDStart: f.region}
			if f.region == "" {
				table.UseSpec(nil)
				values = nil
			}
			spec, _ := table.Spec(table.SpecID)
			table.SpecID = defaultID
			file := must(iceberg.NewDataFileBuilder(spec, f.content, table.Location+"/"+f.key, must(iceberg.FileFormatFromString(string(format)))(t),
				values, nil, nil, stats.Rows, stats.Bytes))(t)
			if f.ids != nil {
				file.EqualityFieldIDs(f.ids)
			}
			writer.added.count(file.Build())
			entry := iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &writer.id, nil, nil, file.Build())
			must(0, writer.write(t.Context(), entry, (*iceberg.ManifestWriter).Add))(t)
		}
		must(0, writer.carry(t.Context(), must(s.manifestsOf(t.Context(), table))(t), nil))(t)
		table.Commit(writer.id, must(writer.writeList(t.Context(), table.SnapshotID, table.LastSequenceNumber+1))(t), writer.summary(target.Change{}))
	})
}

func positionDeletes(places []string) *column.Batch {
	batch := column.NewBatch(deleteFields())
	for _, place := range places {
		var url string
		var position int64
		_, _ = fmt.Sscan(place, &url, &position)
		urls, positions := &batch.Columns[0], &batch.Columns[1]
		urls.Mark(batch.Rows)
		urls.Bytes = append(urls.Bytes, filepath.ToSlash(url)...)
		urls.Ends = append(urls.Ends, uint32(len(urls.Bytes)))
		positions.Mark(batch.Rows)
		positions.Words = append(positions.Words, position)
		batch.Rows++
	}
	return batch
}

func equality(key, region string, ids []int, deleted ...string) foreign {
	return foreign{content: iceberg.EntryContentEqDeletes, key: "data/" + key, region: region, ids: ids, rows: deleted}
}

func TestAnotherEnginesDeletesApplyByTheSpecification(t *testing.T) {
	w := remote(t, target.RegisterGlue)
	first := w.load(job{mode: target.Append, rows: rows("1 eu a", "2 eu b", "3 eu c", "1 us a", "4 us d", "5 us e")}).Files
	second := w.load(job{mode: target.Append, rows: rows("6 eu f", "7 eu g", "8 eu h")}).Files
	w.addAsAnEngine(
		equality("one-partition.parquet", "eu", []int{1}, "1 eu -", "9 eu -"),
		equality("everywhere.orc", "", []int{3, 1}, "4 - d", "5 - other", "8 - h"),
		foreign{content: iceberg.EntryContentData, key: "data/same-commit.orc", region: "eu", rows: rows("9 eu i", "10 eu j")},
		foreign{content: iceberg.EntryContentPosDeletes, key: "data/shared.orc", region: "eu",
			rows: rows(first[0]+" 1", second[0]+" 0", second[0]+" 99", w.location+"data/same-commit.orc 1")},
	)
	w.load(job{mode: target.Append, rows: rows("1 eu back")})
	_, err := w.try(t.Context(), job{mode: target.Alter, reshape: func(d *target.Definition) { d.Fields = d.Fields[:2] }})
	wantError(t, err, fault.ErrConfig, "athenaload compact")

	var mu sync.Mutex
	reads := map[string]int{}
	w.fake.SetHook(func(call fakeaws.Call) fakeaws.Fault {
		mu.Lock()
		defer mu.Unlock()
		reads[filepath.Base(call.Key)]++
		return fakeaws.Fault{}
	})
	w.load(compaction())
	if once := reads["same-commit.orc"]; reads["shared.orc"] == 0 || reads["shared.orc"] > once || reads["everywhere.orc"] > once {
		t.Errorf("a delete file was read again: %v", reads)
	}
	w.hasRows("1 eu back", "1 us a", "3 eu c", "5 us e", "7 eu g", "9 eu i")
	if s := w.view().newest(); s["total-delete-files"] != "0" {
		t.Errorf("the summary is %v", s)
	}
}

func TestAnAvroFileIsRefused(t *testing.T) {
	w := withDeletes(local(t))
	w.addAsAnEngine(foreign{content: iceberg.EntryContentData, key: "data/rows.avro", region: "eu"})
	_, err := w.try(t.Context(), compaction())
	wantError(t, err, fault.ErrConfig, "rows.avro is in the format avro")
}

func TestARewriteThatRaces(t *testing.T) {
	load := func(j job) func(*world) { return func(w *world) { w.load(j) } }
	sortByID := func(d *target.Definition) { d.Remembered.SortBy = []target.SortKey{{Path: rows("id")}} }
	retype := job{mode: target.Alter, reshape: retypeValue, rewrites: true}
	appended := append(slices.Clone(afterDeletes), "5 eu e")
	append5 := job{mode: target.Append, rows: rows("5 eu e")}
	for name, c := range map[string]struct {
		staged   job
		rival    func(*world)
		conflict string
		want     []string
	}{
		"compaction, append":        {compaction(), load(append5), "", appended},
		"compaction, new column":    {compaction(), load(job{mode: target.Append, rows: rows("5 eu e"), extra: rows("x")}), "", append(slices.Clone(afterDeletes), "5 eu e e")},
		"compaction, new order":     {compaction(), load(job{mode: target.Alter, reshape: sortByID}), "", afterDeletes},
		"compaction, upsert":        {compaction(), load(job{mode: target.Upsert, rows: rows("5 eu e", "2 eu z")}), "no longer holds", nil},
		"compaction, roll-back":     {compaction(), func(w *world) { w.rollTo(1) }, "deleted rows are back", nil},
		"compaction, equality":      {compaction(), func(w *world) { w.addAsAnEngine(equality("d.parquet", "", []int{1}, "2 - -")) }, "rows have been deleted", nil},
		"compaction, far equality":  {compaction(), func(w *world) { w.addAsAnEngine(equality("d.parquet", "asia", []int{1}, "2 - -")) }, "", afterDeletes},
		"compaction, retype":        {compaction(), load(retype), "field id", afterDeletes},
		"retype, append":            {retype, load(append5), "new files", appended},
		"retype, rename":            {retype, load(job{mode: target.Alter, reshape: renameValue}), "definition is different", afterDeletes},
		"append, retype":            {append5, load(retype), "field id", afterDeletes},
		"append, new partitioning":  {append5, load(job{mode: target.Alter, reshape: func(d *target.Definition) { d.PartitionKeys = nil }}), "partitioning", afterDeletes},
		"append, compaction":        {append5, load(compaction()), "", appended},
		"upsert, expired the files": {job{mode: target.Upsert, rows: rows("2 eu z")}, load(job{mode: target.Compact, rewrites: true, expires: true}), "", rows("1 eu x", "2 eu z", "3 us y", "4 us d")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := withDeletes(local(t))
			stage := w.staged(c.staged)
			c.rival(w)
			before := w.view().url
			_, err := stage.commit(t.Context())
			if c.conflict == "" {
				must(0, err)(t)
			} else if wantError(t, err, fault.ErrConflict, c.conflict); w.view().url != before {
				t.Error("the table has changed")
			}
			if c.want != nil {
				w.hasRows(c.want...)
			}
		})
	}
}

func TestACompactionDoesNotLoseRowsThatARollBackRestores(t *testing.T) {
	w := local(t)
	w.load(job{mode: target.Append, rows: rows("1 eu a", "2 eu b")})
	w.addAsAnEngine(equality("d.parquet", "eu", []int{1}, "2 - -"))
	stage := w.staged(compaction())
	w.rollTo(1)
	_, err := stage.commit(t.Context())
	wantError(t, err, fault.ErrConflict, "deleted rows are back")
}

func TestAWideningLoadAndItsUndo(t *testing.T) {
	for mode, want := range map[target.Mode][]string{
		target.Append: rows("1 eu x", "2 eu b", "2 us z", "3 us y", "4 us d"),
		target.Upsert: rows("1 eu x", "2 us z", "3 us y", "4 us d"),
	} {
		w := withDeletes(local(t))
		w.load(job{mode: mode, rows: rows("2 us z"), reshape: retypeValue, rewrites: true})
		w.holds(want...)
		w.undo(3)
		w.holds(afterDeletes...)
	}
}

func TestRewrittenFilesDoNotReplaceTheirPartition(t *testing.T) {
	w := withDeletes(local(t))
	stage := w.staged(job{mode: target.OverwritePartitions, rows: rows("9 asia z"), reshape: retypeValue, rewrites: true})
	// With none listed, only the scope could remove the old files.
	stage.change.Remove.Files = nil
	if got := must(stage.commit(t.Context()))(t).Removed; got.Files != 0 {
		t.Errorf("removed %+v", got)
	}
}

func TestAnAlterOfMetadataIsAnEntryThatCanBeUndone(t *testing.T) {
	w := withDeletes(local(t))
	before := *w.state().Definition
	got := w.load(job{mode: target.Alter, reshape: func(d *target.Definition) {
		renameValue(d)
		d.Fields, d.PartitionKeys, d.Format, d.Compression = slices.Delete(d.Fields, 1, 2), nil, writers.ORC, writers.Zstd
	}})
	if now := *w.state().Definition; !reflect.DeepEqual(now, got.Definition) || now.Fields[1].Name != "renamed" || now.Format != writers.ORC {
		t.Errorf("the table is %+v, and the outcome %+v", now, got.Definition)
	}
	w.hasRows("1 x", "2 b", "3 y", "4 d")
	for file, err := range w.state().Contents.Files(t.Context()) {
		if err != nil || !file.EarlierPartitioning {
			t.Errorf("got %+v, %v", file, err)
		}
	}
	w.load(job{mode: target.Alter, reshape: func(*target.Definition) {}})
	w.hasEntries(`3 alter "" rows=0 undone=false`, `2 upsert "" rows=2 undone=false`, `1 append "" rows=4 undone=false`)
	w.undo(3)
	w.hasRows(afterDeletes...)
	if now := *w.state().Definition; !reflect.DeepEqual(now, before) {
		t.Errorf("the table is %+v, want %+v", now, before)
	}
}

func TestWhichIDsAReshapeKeeps(t *testing.T) {
	for _, c := range []struct{ from, to, ids string }{
		{"int", "bigint", "[1]"},
		{"decimal(5,2)", "decimal(9,2)", "[1]"},
		{"decimal(5,2)", "decimal(9,3)", "[0]"},
		{"bigint", "double", "[0]"},
		{"array<int>", "array<bigint>", "[1 2]"},
		{"array<string>", "array<bigint>", "[0 0]"},
		{"array<struct<a:int,b:date>>", "array<struct<c:int,b:timestamp>>", "[1 2 3 0]"},
		{"struct<a:string>", "struct<a:bigint>", "[0 0]"},
		{"struct<a:string,b:int>", "map<string,int>", "[0 0 0]"},
	} {
		old, next := must(schema.Parse([]byte("x "+c.from)))(t), must(schema.Parse([]byte("y "+c.to)))(t)
		number(schema.StructOf(old...), new(0))
		number(schema.StructOf(next...), new(0))
		keepIDs(next, old)
		var ids []int
		walk(next, nil, func(f *schema.Field, _ []string) { ids = append(ids, f.ID) })
		if fmt.Sprint(ids) != c.ids {
			t.Errorf("%s to %s: got %v, want %s", c.from, c.to, ids, c.ids)
		}
	}
}

func TestPartitionValuesReadBackAsTheyWereWritten(t *testing.T) {
	for _, c := range []struct {
		transform partition.Transform
		typ, text string
	}{
		{partition.Year, "date", "1969"}, {partition.Month, "date", "1968-11"}, {partition.Day, "date", "2024-02-29"}, {partition.Hour, "timestamp", "1969-12-31-23"},
		{partition.Bucket, "string", "3"}, {partition.Truncate, "bigint", "-8"}, {partition.Identity, "string", ""}, {partition.Identity, "boolean", "true"},
		{partition.Identity, "float", "0.1"}, {partition.Identity, "double", "2.0"}, {partition.Identity, "decimal(20,2)", "-1.50"},
		{partition.Identity, "binary", "AAE="}, {partition.Identity, "date", "1500-01-01"}, {partition.Identity, "timestamp", "2024-01-02 03:04:05.000006"},
	} {
		w, j := local(t), job{mode: target.Append}
		d := target.Definition{Format: writers.Parquet, Compression: writers.Snappy, Fields: must(schema.Parse([]byte("x " + c.typ)))(t)}
		d.PartitionKeys = []partition.Key{{Name: "p", Source: rows("x"), Transform: c.transform, Width: 4}}
		table := must(w.format.Open(t.Context(), w.request(j)))(t)
		stage := must(table.Begin(t.Context(), must(table.Prepare(d))(t).Definition))(t)
		want := []partition.Value{{Text: c.text}, {Null: true}}
		for i := range want {
			file := must(stage.Create(t.Context(), target.Partition{Values: want[i : i+1]}, 0))(t)
			must(0, file.Finish(datafile.Stats{Rows: 1, Bytes: int64(must(file.Write([]byte("x")))(t))}))(t)
		}
		must(stage.Commit(t.Context(), w.request(j).Change()))(t)
		var got []partition.Value
		for file, err := range w.state().Contents.Files(t.Context()) {
			got = append(got, must(file, err)(t).Partition...)
		}
		if len(got) != 2 || !slices.Contains(got, want[0]) || !slices.Contains(got, want[1]) {
			t.Errorf("%s of %s: got %v, want %v", c.transform, c.typ, got, want)
		}
	}
}

func TestTheSortOrderIsIcebergsOwn(t *testing.T) {
	w := withDeletes(remote(t, target.RegisterGlue))
	order := []target.SortKey{{Path: rows("value"), Descending: true}, {Path: rows("id"), NullsLast: true}}
	w.load(job{mode: target.Alter, reshape: func(d *target.Definition) { d.Remembered.SortBy = order }})
	const first, second = `{"transform":"identity","source-id":3,"direction":"desc","null-order":"nulls-first"}`, `{"transform":"identity","source-id":1,"direction":"asc","null-order":"nulls-last"}`
	check := func(want []target.SortKey, stored string, fileOrder *int) {
		t.Helper()
		added := w.load(job{mode: target.Append, rows: rows("5 eu e")}).Files[0]
		v := w.view()
		if got := w.state().Definition.Remembered.SortBy; !reflect.DeepEqual(got, want) || !bytes.Contains(v.files[v.url], []byte(stored+`]}]`)) {
			t.Errorf("got %v in %s", got, v.files[v.url])
		}
		files := map[string]*int{}
		for _, manifest := range v.manifests(len(v.Snapshots) - 1) {
			for _, entry := range must(iceberg.ReadManifest(manifest, bytes.NewReader(v.read(manifest.FilePath())), true))(t) {
				files[entry.DataFile().FilePath()] = entry.DataFile().SortOrderID()
			}
		}
		if got, ok := files[added]; !ok || !reflect.DeepEqual(got, fileOrder) {
			t.Errorf("the file's order is %v", got)
		}
	}
	check(order, first+","+second, new(1))
	w.wantNamesVersion(1)
	if entry, _ := w.fake.Table(fakeaws.Database, "t"); entry.Parameters["use_iceberg_parquet_column_index"] != "true" {
		t.Errorf("the parameters are %v", entry.Parameters)
	}
	bucketed := strings.Replace(second, "identity", "bucket[4]", 1)
	w.editMetadata(func(text string) string { return strings.Replace(text, second, bucketed, 1) })
	check(order[:1], first+","+bucketed, nil)
}

func TestAPlaceholderYieldsToAValueWhicheverLoadComesFirst(t *testing.T) {
	for _, origins := range [][]schema.Origin{{schema.Placeholder, schema.Inferred}, {schema.Inferred, schema.Placeholder}, {schema.Placeholder, schema.Placeholder}} {
		w := withDeletes(local(t))
		var stages []target.Stage
		request := w.request(job{mode: target.Append})
		for _, origin := range origins {
			table := must(w.format.Open(t.Context(), request))(t)
			d := job{mode: target.Append, extra: rows("x")}.definition(table.State().Definition)
			d.Fields[3].Origin = origin
			stages = append(stages, must(table.Begin(t.Context(), must(table.Prepare(d))(t).Definition))(t))
		}
		for _, stage := range stages {
			must(stage.Commit(t.Context(), request.Change()))(t)
		}
		if got := w.state().Definition.Fields[3].Origin; (got == schema.Inferred) != slices.Contains(origins, schema.Inferred) || !slices.Contains(origins, got) {
			t.Errorf("%v gave %q", origins, got)
		}
	}
}

func TestSmallFilesAreCountedOnlyWhereThereMayBeMany(t *testing.T) {
	w := remote(t, target.RegisterGlue)
	w.load(job{mode: target.Append, rows: rows("1 eu a")})
	var many []foreign
	for i := range target.ManySmallFiles {
		many = append(many, foreign{content: iceberg.EntryContentData, key: fmt.Sprintf("data/%d.avro", i), region: "eu"})
	}
	w.addAsAnEngine(many...)
	if got := w.load(job{mode: target.Append, rows: rows("2 eu b")}).SmallFiles; got != target.ManySmallFiles+2 {
		t.Errorf("counted %d", got)
	}
	w.fake.SetHook(func(call fakeaws.Call) fakeaws.Fault {
		if call.Operation == "GetObject" && strings.HasSuffix(call.Key, "-m0.avro") {
			t.Errorf("read %s", call.Key)
		}
		return fakeaws.Fault{}
	})
	w.load(job{mode: target.Append, rows: rows("3 us c")})
}

func TestOnlyAnExpiryThatIsAskedForTakesAnEarlierReleasesSnapshots(t *testing.T) {
	w := withDeletes(local(t))
	w.asAnEngine(forgetJournal)
	w.editMetadata(func(text string) string { return strings.ReplaceAll(text, modeEntry, "unknown") })
	w.format.retention = retention{newest: 1, batch: 1}
	for range 3 {
		w.load(job{mode: target.Append})
	}
	if v := w.holds(afterDeletes...); len(v.Snapshots) != 3 || !slices.Contains(v.rowsAt(0), "1 eu a") {
		t.Errorf("the snapshots are %v", v.Snapshots)
	}
	if got := w.load(expiry()).Expired; got != 3 {
		t.Errorf("%d expired", got)
	}
}
