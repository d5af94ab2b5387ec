package hive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// rewriting makes the job rewrite partitions. "x" merges the files of x, joining their bodies with "+", and "x>y,1" moves them too.
func (j job) rewriting(partitions ...string) job {
	j.rewrites = append([]string{}, partitions...)
	return j
}

var (
	// moreRows gives two partitions of oldTable a second file.
	moreRows   = byP(target.Append, "x:more x", "y:more y")
	compaction = byP(target.Compact).rewriting("x", "y")
	retyping   = byP(target.Alter).of("a double, p string").rewriting("x", "y")
	rekeying   = job{mode: target.Alter, columns: "a bigint, p string, q int", by: "q", format: writers.ORC}.rewriting("x>1", "y>1", "z>2")
	widening   = byP(target.Append, "w:new w", "x:new x").of("a double, p string").rewriting("x", "y")
)

func valuesText(values []partition.Value) string {
	var texts []string
	for _, value := range values {
		texts = append(texts, value.Hive())
	}
	return strings.Join(texts, ",")
}

func bodyOf(ctx context.Context, contents target.Contents, file target.DataFile) (string, error) {
	reader, err := contents.Open(ctx, file)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(io.NewSectionReader(reader, 0, reader.Size()))
	return string(body), errors.Join(err, reader.Close())
}

// stageRewritten adds the job's rewritten files to the stage, and what they replace to the table's change.
func stageRewritten(ctx context.Context, j job, table *openTable, stage target.Stage) error {
	routes, bodies := map[string]string{}, map[string][]string{}
	for _, route := range j.rewrites {
		ends := strings.Split(route, ">")
		routes[ends[0]] = ends[len(ends)-1]
	}
	for file, err := range table.State().Contents.Files(ctx) {
		if err != nil {
			return err
		}
		if to, chosen := routes[valuesText(file.Partition)]; chosen {
			body, err := bodyOf(ctx, table.State().Contents, file)
			if err != nil {
				return err
			}
			bodies[to], table.change.Remove.Files = append(bodies[to], body), append(table.change.Remove.Files, file.URL)
		}
	}
	for values, parts := range bodies {
		p := target.Partition{Rewritten: true}
		if j.by != "" {
			p.Values = typedValues(strings.Split(values, ","))
		}
		if err := stageFile(ctx, stage, p, 0, strings.Join(parts, "+")); err != nil {
			return err
		}
	}
	if j.mode != target.Compact {
		table.change.Conditions.IfExists = target.Reshape
	}
	return nil
}

func stageFile(ctx context.Context, stage target.Stage, p target.Partition, sequence int, body string) error {
	file, err := stage.Create(ctx, p, sequence)
	if err != nil {
		return err
	}
	if _, err := io.WriteString(file, body); err != nil {
		return err
	}
	return file.Finish(datafile.Stats{})
}

func (w *world) contents() target.Contents {
	w.t.Helper()
	table, err := job{}.hive().Open(w.t.Context(), w.request(job{client: "reader", mode: target.Compact}))
	w.must(err)
	return table.State().Contents
}

func (w *world) describe(contents target.Contents) (files []string) {
	w.t.Helper()
	for file, err := range contents.Files(w.t.Context()) {
		w.must(err)
		body, err := bodyOf(w.t.Context(), contents, file)
		w.must(err)
		files = append(files, fmt.Sprintf("%s %s %t %s", valuesText(file.Partition), file.Format, file.ByPosition, body))
	}
	return files
}

func (w *world) theirORCPartition(value string) {
	orc := storage("s3://lake/sales/p="+value, "a bigint")
	orc.InputFormat = aws.String("org.apache.hadoop.hive.ql.io.orc.OrcInputFormat")
	orc.SerdeInfo.SerializationLibrary = aws.String("org.apache.hadoop.hive.ql.io.orc.OrcSerde")
	w.fake.PutPartition(fakeaws.Database, "sales", types.PartitionInput{Values: []string{value}, StorageDescriptor: orc})
}

func withProjection(r *target.Request) { r.Projection = true }

func TestContentsAreWhatAQueryReads(t *testing.T) {
	everywhere(t, func(_ *testing.T, w *world) {
		w.loaded(byP(target.Error, "x:1", ":null"))
		w.asFirstRelease(1)
		w.loaded(byP(target.Append, "x:3"))
		for key, body := range map[string]string{
			"p=x/z/000000_0": "2", "p=x/_SUCCESS": "no", "p=x/.a.crc": "no", "p=x/_temporary/a.parquet": "no", "p=x/empty": "", "stray.parquet": "no",
		} {
			w.put(key, body)
		}
		contents := w.contents()
		w.loaded(byP(target.Append, "x:too late"))
		w.same(w.describe(contents), partition.HiveNull+" parquet false null", "x parquet false 1", "x parquet false 2", "x parquet false 3")
	})
}

func TestAnotherToolsPartitionsAreRewrittenWhereTheyAre(t *testing.T) {
	w := onAWS(t, fakeaws.Options{PageSize: 2})
	w.theirs(func(t *glueTable) { t.PartitionKeys = columns("p int") })
	w.theirPartition("01", "s3://lake/sales/jan", "a bigint")
	w.theirORCPartition("2")
	w.theirORCPartition("3")
	w.theirORCPartition("4")
	for key, body := range map[string]string{"jan/a": "a", "jan/b.snappy": "b", "p=2/c": "c", "p=3/d": "d", "p=9/unregistered": "e"} {
		w.put(key, body)
	}
	w.same(w.describe(w.contents()), "1 parquet false a", "1 parquet false b", "2 orc true c", "3 orc true d")

	_, err := w.load(byP(target.Append, "3:new").of("a double, p int").rewriting("1"))
	w.fails(err, fault.ErrConfig, "would be read as parquet")
	outcome := w.loaded(byP(target.Alter).of("a double, p int").rewriting("1", "2"))
	w.holds("jan/sales-RUN_000000.parquet=a+b", "p=2/sales-RUN_000000.parquet=c", "p=3/d=d", "p=9/unregistered=e")
	w.same(w.registered()[1:], "01 (a double) ParquetHiveSerDe s3://lake/sales/jan", "2 (a double) ParquetHiveSerDe s3://lake/sales/p=2",
		"3 (a double) OrcSerde s3://lake/sales/p=3", "4 (a double) ParquetHiveSerDe s3://lake/sales/p=4")
	if !strings.Contains(fmt.Sprint(outcome.Warnings), "p=9/unregistered") {
		t.Errorf("warnings: %q", outcome.Warnings)
	}

	_, err = w.load(job{mode: target.Alter, columns: "a double, p int"}.rewriting("1", "2", "3"))
	w.fails(err, fault.ErrConfig, "p=9/unregistered")
}

func TestPartitionValuesAreSpelledAsALoadDoes(t *testing.T) {
	for _, c := range [][3]string{
		{"int", "007", "7"}, {"boolean", "TRUE", "true"}, {"double", "1", "1.0"}, {"float", "0.10", "0.1"}, {"decimal(5,2)", "-1.5", "-1.50"},
		{"timestamp", "2024-10-15 11:12:13.000", "2024-10-15 11:12:13"}, {"string", "007", "007"}, {"int", `\N`, partition.HiveNull},
	} {
		kind, err := schema.ParseType(c[0])
		if got := valuesText(printedValues([]partition.Key{{Type: kind}}, c[1:2])); err != nil || got != c[2] {
			t.Errorf("the %s %s is given as %s (%v), want %s", c[0], c[1], got, err, c[2])
		}
	}
}

func TestPartitionsThatCannotBeRewritten(t *testing.T) {
	for reason, theirs := range map[string][2]string{
		"nothing outside":         {"s3://lake/elsewhere", "a bigint"},
		"string in the partition": {"s3://lake/sales/p=odd", "a string"},
		"share files":             {"s3://lake/sales/p=x/odd", "a bigint"},
	} {
		w := onAWS(t, fakeaws.Options{})
		w.loaded(oldTable)
		w.theirPartition("odd", theirs[0], theirs[1])
		w.put("p=x/odd/a", "1")
		before := w.state()
		for _, j := range []job{compaction, retyping} {
			_, err := w.load(j)
			w.fails(err, fault.ErrConfig, reason)
			w.same([]string{w.state()}, before)
		}
	}
}

func TestProjectionFollowsARewrite(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	w.loaded(oldTable.with(withProjection))
	w.alter(func(t *glueTable) { t.Parameters["projection.p.values"] = "v,x,y,z" })
	w.put("p=v/a", "projected")
	w.put("p=u/a", "not projected")
	w.same(w.describe(w.contents()), "v parquet false projected", "x parquet false old x", "y parquet false old y", "z parquet false old z")
	w.loaded(widening)
	w.same([]string{w.properties()["projection.p.values"]}, "v,x,y,z,w")

	rekey := rekeying.rewriting("v>1", "w>1", "x>2", "y>2", "z>5")
	w.alter(func(t *glueTable) { t.Parameters["projection.p.values"] = "v,w,x,y" })
	_, err := w.load(rekey)
	w.fails(err, fault.ErrConfig, "projection hides")
	w.alter(func(t *glueTable) { t.Parameters["projection.p.values"] = "v,w,x,y,z" })
	w.loaded(rekey)
	now := w.properties()
	w.same([]string{now["projection.p.type"], now["projection.q.range"], now[locationTemplate]}, "", "1,5", "s3://lake/sales/q=${q}/")
}

func TestRewritesInTurn(t *testing.T) {
	everywhere(t, func(_ *testing.T, w *world) {
		registered := func(want ...string) {
			if w.fake != nil {
				w.same(w.partitionColumns(), want...)
			}
		}
		w.loaded(oldTable.reading("/a"))
		w.loaded(moreRows.with(withID("n")).reading("/b"))
		w.same([]string{fmt.Sprint(w.loaded(compaction).Removed)}, "{4 22 2}")
		compacted := []string{"p=x/sales-RUN_000000.parquet=old x+more x", "p=y/sales-RUN_000000.parquet=old y+more y", "p=z/sales.parquet=old z"}
		w.holds(compacted...)
		for entry, reason := range map[int64]string{2: "rewritten or removed", 3: "more than add rows"} {
			_, err := w.load(undoing(entry))
			w.fails(err, fault.ErrConfig, reason)
		}

		w.loaded(widening)
		registered("w a double", "x a double", "y a double", "z a double")
		w.loaded(undoing(4))
		w.holds(compacted...)

		w.loaded(byP(target.OverwritePartitions, "x:only x").of("b string, c int, p string").rewriting("y"))
		w.holds("p=x/sales.parquet=only x", compacted[1], compacted[2])
		registered("x b string, c int", "y b string, c int", "z b string, c int")

		_, err := w.load(rekeying.rewriting("x>1"))
		w.fails(err, fault.ErrConfig, "left out")
		w.loaded(rekeying)
		w.holds("q=1/sales-RUN_000000.orc=only x+old y+more y", "q=2/sales-RUN_000000.orc=old z")
		registered("1 a bigint, p string", "2 a bigint, p string")
		w.same([]string{string(w.loaded(moreRows.with(withID("n"))).Skip), w.recorded()[7]}, "already-loaded", "/a /b")

		w.loaded(job{mode: target.Alter}.rewriting("1>", "2>"))
		w.holds("sales-RUN_000000.parquet=only x+old y+more y+old z")
		registered()
		w.loaded(single(target.Overwrite, "new").with(unregistered))
		w.holds("sales.parquet=new")
	})
}

func TestACompactionAndAnAppendBothLand(t *testing.T) {
	racer := byP(target.Append, "x:raced").of("a bigint, p string, b string")
	racer.extraFields = "drop"
	for _, order := range [][2]job{{compaction, racer}, {racer, compaction}} {
		everywhere(t, func(_ *testing.T, w *world) {
			w.loaded(oldTable)
			later := w.staged(order[0])
			w.loaded(order[1])
			outcome, err := w.commit(later)
			w.must(err)
			w.holds("p=x/sales-RUN.parquet=raced", "p=x/sales-RUN_000000.parquet=old x", "p=y/sales-RUN_000000.parquet=old y", "p=z/sales.parquet=old z")
			w.same([]string{fmt.Sprint(len(outcome.Definition.Fields)), w.found().Remembered.ExtraFields}, "3", "drop")
		})
	}
}

func TestRacesThatARewriteOrItsRivalLoses(t *testing.T) {
	load := func(j job) func(*world) { return func(w *world) { w.loaded(j) } }
	for name, race := range map[string]struct {
		loser  job
		winner func(*world)
		reason string
	}{
		"a reshape, to an append":              {retyping, load(byP(target.Append, "w:1")), "gained the file"},
		"a widening append, to another tool":   {widening, func(w *world) { w.put("p=z/theirs", "1") }, "gained the file"},
		"a reshape, to a new column":           {retyping, load(byP(target.Append).of("a bigint, p string, b int")), "definition"},
		"an append, to a reshape":              {moreRows, load(byP(target.Alter).rewriting()), "altered"},
		"a compaction, to a reshape":           {compaction, load(retyping.rewriting("z")), "altered"},
		"a compaction, to another":             {compaction, load(compaction), "wrote or removed"},
		"a compaction, to an undo":             {compaction, load(undoing(1)), "wrote or removed"},
		"a compaction, to a file written anew": {compaction, func(w *world) { w.put("p=x/sales.parquet", "their x") }, "no longer"},
	} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(_ *testing.T, w *world) {
				w.loaded(oldTable)
				staged := w.staged(race.loser)
				race.winner(w)
				before := w.state()
				_, err := w.commit(staged)
				w.fails(err, fault.ErrConflict, race.reason)
				w.same(append(w.litter(), w.state()), before)
			})
		})
	}
}

func TestAFileThatIsGoneIsAConflict(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		w.loaded(oldTable)
		contents := w.contents()
		w.describe(contents)
		w.loaded(job{mode: target.Overwrite})
		for file := range contents.Files(t.Context()) {
			_, err := contents.Open(t.Context(), file)
			w.fails(err, fault.ErrConflict, "no longer")
		}
	})
}

// watched calls after once each file has been put in place.
type watched struct {
	store.Store
	after func()
}

func (s watched) Complete(ctx context.Context, staged store.Staged, condition store.Condition) error {
	defer s.after()
	return s.Store.Complete(ctx, staged, condition)
}

func TestACompactionDoublesOnlyThePartitionsThatItIsAt(t *testing.T) {
	w := onDisk(t)
	var names, files []string
	for i := range 12 {
		names, files = append(names, fmt.Sprint(i)), append(files, fmt.Sprint(i, ":old"))
	}
	w.loaded(byP(target.Error, files...))
	j, most := compaction.rewriting(names...), 0
	j.wrap = func(s store.Store) store.Store {
		return watched{s, func() { most = max(most, len(w.data())-len(files)) }}
	}
	staged := w.staged(j)
	staged.table.Workers = 1
	_, err := w.commit(staged)
	w.must(err)
	if most != 1 || len(w.data()) != len(files) {
		t.Errorf("%d partitions had both old and new files at once, and the table has %q", most, w.data())
	}
}

func TestAPartitionWhoseUploadExpiredKeepsItsOldFiles(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	w.loaded(oldTable)
	staged := w.staged(compaction)
	w.must(stageFile(t.Context(), staged, target.Partition{Values: typedValues([]string{"y"}), Rewritten: true}, 1, "rest of y"))
	w.meanwhile("CompleteMultipartUpload", "_000001", func() {
		w.fake.ExpireUploads(prefix + "p=y/" + rewrittenName("sales", staged.load.run, 1, writers.Parquet))
	})
	outcome, err := w.commit(staged)
	w.must(err)
	w.holds("p=x/sales-RUN_000000.parquet=old x", "p=y/sales.parquet=old y", "p=z/sales.parquet=old z")
	if len(outcome.Files) != 1 || !strings.Contains(fmt.Sprint(outcome.Warnings), "p=y/ keeps its old files") {
		t.Errorf("outcome: %+v", outcome)
	}
}

func TestAnAbandonedRewriteListsOnlyWhatIsSafeToDelete(t *testing.T) {
	for _, j := range []job{compaction, retyping} {
		w := onAWS(t, fakeaws.Options{})
		w.loaded(oldTable)
		w.fake.SetHook(func(c fakeaws.Call) fakeaws.Fault {
			if strings.HasPrefix(c.Operation, "DeleteObject") && slices.ContainsFunc(w.data(), func(file string) bool { return strings.Contains(file, "RUN") }) {
				return fakeaws.Fault{Fail: fakeaws.Denied}
			}
			return fakeaws.Fault{}
		})
		_, err := w.load(j)
		w.fails(err, fault.ErrPending, "--abandon")
		report, err := w.recover(true)
		w.must(err)
		// Each partition is left with one copy of its rows.
		left := map[string]int{}
		for key := range w.objects() {
			if strings.HasPrefix(key, "p=") && !slices.Contains(slices.Concat(report.Old, report.New), w.location+key) {
				left[key[:3]]++
			}
		}
		w.same([]string{fmt.Sprint(left)}, "map[p=x:1 p=y:1 p=z:1]")
	}
}

func TestRecoveryLeavesALiveLoadsRewrittenFiles(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	w.loaded(oldTable)
	staged := w.staged(byP(target.OverwritePartitions, "x:new").of("a double, p string").rewriting("y"))
	s, report := staged.table.tableSite, new(target.Recovery)
	uploads, err := s.openUploads(t.Context())
	w.must(err)
	w.must(s.abortUploadsOfDeadLoads(t.Context(), uploads, map[string]heartbeatObjects{staged.load.run: {}}, nil, report))
	_, err = w.commit(staged)
	w.must(err)
}

func TestTheFirstReleaseRefusesARewriteThatItWouldGetWrong(t *testing.T) {
	w := onDisk(t)
	w.loaded(oldTable)
	for i, c := range []struct {
		job     job
		version int
	}{{compaction.rewriting("x"), 1}, {compaction, 2}, {retyping, 2}} {
		w.loaded(c.job)
		data, err := os.ReadFile(w.location + entryKey(int64(i+2)))
		w.must(err)
		if h, err := decodeHeader("", data); err != nil || h.Version != c.version {
			t.Errorf("entry %d has version %d (%v), want %d", i+2, h.Version, err, c.version)
		}
	}
}

func TestAPlaceholderYieldsInEitherOrder(t *testing.T) {
	const none, held, inferred = schema.Origin(""), schema.Placeholder, schema.Inferred
	for _, c := range [][3]schema.Origin{
		{held, held, held}, {held, inferred, inferred}, {inferred, held, inferred}, {held, schema.Declared, schema.Declared}, {none, held, none}, {held, none, none},
	} {
		everywhere(t, func(_ *testing.T, w *world) {
			w.loaded(single(target.Error, "1"))
			first, second := single(target.Append, "2").of("a bigint, b string"), single(target.Append, "3").of("a bigint, b string")
			first.origin, second.origin = c[0], c[1]
			staged := w.staged(second)
			w.loaded(first)
			_, err := w.commit(staged)
			w.must(err)
			w.same([]string{string(w.found().Fields[1].Origin)}, string(c[2]))
		})
	}
}

func TestAnAppendCountsSmallFilesAtAFixedCost(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		w.loaded(byP(target.Error, slices.Concat(slices.Repeat([]string{"e:1"}, 5), []string{"a:1", "b:1", "c:1", "d:1"})...))
		w.same([]string{fmt.Sprint(w.loaded(byP(target.Append, "a:2")).SmallFiles)}, "2")
		w.same([]string{fmt.Sprint(w.loaded(byP(target.Append, "a:3", "b:3", "c:3", "d:3", "e:3")).SmallFiles)}, "6")
	})
	w := onAWS(t, fakeaws.Options{})
	w.loaded(single(target.Error, "1"))
	var listings []int
	for range 2 {
		w.fake.ResetCalls()
		w.loaded(single(target.Append, "2"))
		listings = append(listings, len(w.fake.Calls("ListObjectsV2")))
		for i := range 2 * countedFiles {
			w.put(fmt.Sprintf("sales_%05d.parquet", i), "3")
		}
	}
	if listings[0] != listings[1] || listings[0] == 0 {
		t.Errorf("the appends made %v listings", listings)
	}
}

// The compaction stalls with each of its requests on the way. An append takes over,
// finishes for it and adds rows; the request lands after all that.
func TestACompactionThatStallsAndWakes(t *testing.T) {
	s := scenario{before: []job{oldTable, moreRows}, load: compaction}
	next := byP(target.Append, "x:next x", "y:next y").as("next")
	next.term = hasty
	for _, call := range [][2]string{
		{"ListParts", ""}, {"CompleteMultipartUpload", "p=x"}, {"PutObject", statusSuffix}, {"CompleteMultipartUpload", "p=y"}, {"HeadObject", "_000000"}, {"PutObject", definitionKey},
	} {
		w := s.setUp(t)
		staged := w.staged(s.load)
		w.meanwhile(call[0], call[1], func() {
			if _, err := w.load(next); err != nil {
				t.Error(err)
			}
		})
		_, err := w.commit(staged)
		w.must(err)
		w.holds("p=x/sales-RUN.parquet=next x", "p=x/sales-RUN_000000.parquet=old x+more x",
			"p=y/sales-RUN.parquet=next y", "p=y/sales-RUN_000000.parquet=old y+more y", "p=z/sales.parquet=old z")
	}
}
