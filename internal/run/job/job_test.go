package job_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/run/job"
	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/schema"
)

func messyFiles(random *rand.Rand, files int) []string {
	keys := []string{"a", "A", "b c", "b_c", "d", "e", "F", "f", "g", "h", "é"}
	values := []string{`1`, `1.5`, `"x"`, `""`, `null`, `true`, `"2024-01-02"`, `"2024-01-02 03:04:05"`, `[]`, `[1]`, `{}`,
		`{"u":1}`, `{"v":[{"w":"x"}],"U":2}`, `123456789012345678901`, `"\ud800"`}
	texts := make([]string, files)
	for i := range texts {
		for range 1 + random.IntN(3) {
			texts[i] += fmt.Sprintf(`{"p":%d`, random.IntN(3))
			for _, k := range random.Perm(len(keys))[:random.IntN(4)] {
				texts[i] += fmt.Sprintf(`,%q:%s`, keys[k], values[(2*k+random.IntN(3))%len(values)])
			}
			// No shard alone has enough keys here for a map.
			texts[i] += `,"m":{`
			for k := range 9 {
				texts[i] += fmt.Sprintf(`"k%d_%d":1,`, random.IntN(1000), k)
			}
			texts[i] += "\"z\":2}}\n"
		}
		if random.IntN(4) == 0 {
			texts[i] += "{broken\n"
		}
	}
	return texts
}

func TestAJobEqualsALoad(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			everywhere(t, func(w *world) {
				random := rand.New(rand.NewPCG(seed, 0))
				w.config.OnError = loader.Discard
				if seed%2 == 1 {
					w.config.PartitionBy, w.config.NullColumns = []string{"p"}, loader.OmitNulls
				}
				if seed == 4 {
					w.config.InferRows = 7
				}
				w.sameAsLoad(1+random.IntN(6), w.input(messyFiles(random, 3+int(seed)*2)...))
			})
		})
	}
}

func TestADeclaredSchemaNeedsNoInference(t *testing.T) {
	everywhere(t, func(w *world) {
		w.config.Schema = []schema.Field{{Name: "at", Type: schema.Type{Kind: schema.Timestamp}}}
		in := w.input(`{"at":"2024-01-02 03:04:05.1234567","x":1}`, `{"at":"2024-01-02 03:04:05.1234568","y":1}`)
		w.equal("to infer", w.infer(5, in).ToInfer, "[]")
		result := w.sameAsLoad(5, in)
		w.equal("files, without the empty shards'", result.Files, 2)
		w.equal("notes", len(result.Warnings), 3)
	})
}

func TestByteRangesSayWhereTheirLinesCountFrom(t *testing.T) {
	w := newWorld(t, false, false)
	var text strings.Builder
	for i := range 3500 {
		if i%1000 == 499 {
			fmt.Fprintf(&text, "{broken %d\n", i)
		}
		fmt.Fprintf(&text, `{"id":%d,"pad":"%01000d"}`+"\n", i, i)
	}
	w.config.OnError, w.config.Rejects = loader.Route, filepath.Join(t.TempDir(), "bad.ndjson")
	w.sameAsLoad(3, w.input(text.String()))
	w.equal("files", w.keys(".parquet"), "[t-00000.parquet t-00001.parquet t-00002.parquet]")

	data, err := os.ReadFile(w.config.Rejects)
	w.check(err)
	var texts []string
	var ranged int
	for line := range bytes.Lines(data) {
		var reject struct {
			Input, Text string
			Line        int
		}
		w.check(json.Unmarshal(line, &reject))
		lines := text.String()
		if from := regexp.MustCompile(`\(from byte (\d+)\)$`).FindStringSubmatch(reject.Input); from != nil {
			at, _ := strconv.Atoi(from[1])
			_, lines, _ = strings.Cut(lines[at-1:], "\n")
			ranged++
		}
		w.equal("the line named", strings.Split(lines, "\n")[reject.Line-1], reject.Text)
		texts = append(texts, reject.Text)
	}
	w.equal("rejects", texts, "[{broken 499 {broken 1499 {broken 2499 {broken 3499]")
	w.equal("rejects in later ranges", ranged, 3)
}

func TestHiveModes(t *testing.T) {
	const old, fresh = "p=a[10] p=b[11]", "p=a[20] p=a[21]"
	for mode, want := range map[loader.IfExists]string{
		loader.Ignore: old, loader.Overwrite: fresh,
		loader.Append: "p=a[10] " + fresh + " p=b[11]", loader.OverwritePartitions: fresh + " p=b[11]",
	} {
		for _, remote := range []bool{false, true} {
			t.Run(fmt.Sprint(mode, remote), func(t *testing.T) {
				w := newWorld(t, remote, false)
				w.config.PartitionBy = []string{"p"}
				w.load(loader.Error, w.numbered(1, 10))
				in := w.input(`{"id":20,"p":"a"}`, `{"id":21,"p":"a"}`)
				_, err := loader.PlanJob(t.Context(), w.config, 2, in)
				w.refused(err, loader.ErrExists)

				w.config.IfExists = mode
				w.infer(2, in)
				w.stage(0, 1)
				w.equal("rows while staged", w.rows(), "["+old+"]")
				w.commit(map[bool]loader.Status{false: loader.StatusLoaded, true: loader.StatusIgnored}[mode == loader.Ignore])
				w.equal("rows", w.rows(), "["+want+"]")
				w.clean()
				if remote {
					w.equal("partitions", len(w.fake.Partitions(fakeaws.Database, "t")), 1+strings.Count(want, "p=b"))
				}
			})
		}
	}
}

func TestAnOverwriteReplacesAnEarlierJobsFiles(t *testing.T) {
	w := newWorld(t, true, false)
	w.config.IfExists = loader.Overwrite
	for i, shards := range []int{3, 2} {
		w.config.LoadID = fmt.Sprint(i)
		w.ready(shards, w.numbered(shards, 10+10*i))
		w.commit(loader.StatusLoaded)
	}
	w.equal("rows", w.rows(), "[[20 a] [21 b] [22 a] [23 b]]")
}

func TestAnAppendKeepsColumnsAddedMeanwhile(t *testing.T) {
	everywhere(t, func(w *world) {
		w.load(loader.Error, w.numbered(1, 10))
		w.config.IfExists = loader.Append
		w.infer(2, w.numbered(2, 20))
		w.stage(0)
		w.load(loader.Append, w.input(`{"id":30,"late":true}`))
		w.stage(1)
		w.equal("columns", w.commit(loader.StatusLoaded).Columns, "[{id bigint } {p string } {late boolean }]")
		w.equal("rows", len(w.rows()), 7)
		w.equal("files named for shard 1", len(w.keys("-00001.parquet"))+len(w.keys("_00001-00000.parquet")), 1)
	})
}

func TestCommitNamesMissingShardsAndCanBeRepeated(t *testing.T) {
	everywhere(t, func(w *world) {
		ctx, in := w.Context(), w.numbered(5, 10)
		_, err := loader.PlanJob(ctx, w.config, 5, in)
		w.check(err)
		_, err = loader.StageShard(ctx, w.as("worker"), 0)
		w.refused(err, nil, "shards 0-4", "job infer")
		w.infer(5, in)
		w.stage(1, 1)
		_, err = loader.CommitJob(ctx, w.as("driver"))
		w.refused(err, nil, "shards 0, 2-4", "job stage")
		again := w.infer(5, in)
		w.equal("planned again", []any{again.Status, again.ToInfer, again.ToStage}, "[planned [] [0 2 3 4]]")
		_, err = loader.PlanJob(ctx, w.config, 4, in)
		w.refused(err, loader.ErrConfig, "is open")
		w.stage(again.ToStage...)
		status, err := loader.JobStatus(ctx, w.as("driver"))
		w.equal("status", []any{status.Status, err}, "[staged <nil>]")

		w.equal("rows", w.commit(loader.StatusLoaded).Rows, 10)
		w.commit(loader.StatusAlreadyLoaded)
		late, err := loader.StageShard(ctx, w.as("worker"), 0)
		w.equal("a late shard", []any{late.Status, err}, "[already-loaded <nil>]")
		w.equal("a late plan", w.infer(5, in).Status, loader.StatusAlreadyLoaded)
		_, err = loader.AbortJob(ctx, w.as("driver"))
		w.refused(err, loader.ErrConflict, "is committed")
		w.equal("rows", len(w.rows()), 10)
		w.clean()
	})
}

func TestGuardsAddUpAcrossShards(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*loader.Config)
		texts  []string
		kind   error
		want   string
	}{
		"errors": {func(c *loader.Config) { c.OnError, c.MaxErrors = loader.Discard, 1 },
			[]string{`{"id":"x"}`, `{"id":"y"}`}, loader.ErrBadRecord, "2 bad records, which passes --max-errors 1"},
		"partitions": {func(c *loader.Config) { c.PartitionBy, c.MaxPartitions = []string{"id"}, 1 },
			[]string{`{"id":1}`, `{"id":2}`}, loader.ErrLimit, "--max-partitions"},
		"empty": {func(c *loader.Config) { c.IfExists = loader.Overwrite }, []string{"\n", "\n"}, nil, "--allow-empty"},
	} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(w *world) {
				w.config.Schema = []schema.Field{{Name: "id", Type: schema.Type{Kind: schema.Int}}, {Name: "v", Type: schema.Type{Kind: schema.Int}}}
				c.change(&w.config)
				w.ready(2, w.input(c.texts...))
				_, err := loader.CommitJob(w.Context(), w.as("driver"))
				w.refused(err, c.kind, c.want)
				_, err = loader.AbortJob(w.Context(), w.as("driver"))
				w.check(err)
				w.equal("files", w.keys(".parquet"), "[]")
				w.clean()
			})
		})
	}
}

func TestAnEmptyOverwriteKeepsTheTablesShape(t *testing.T) {
	everywhere(t, func(w *world) {
		w.config.PartitionBy = []string{"p"}
		w.load(loader.Error, w.numbered(1, 10))
		w.config.PartitionBy, w.config.IfExists, w.config.AllowEmpty = nil, loader.Overwrite, true
		w.ready(2, w.input("\n", "\n"))
		w.equal("keys", w.commit(loader.StatusLoaded).PartitionKeys, "[{p string }]")
		if !w.iceberg() {
			w.equal("rows", w.rows(), "[]")
		}
	})
}

func TestOnRejectIsCalledByTheCommit(t *testing.T) {
	w := newWorld(t, true, false)
	var texts []string
	w.config.OnError, w.config.OnReject = loader.Route, func(bad *loader.RecordError) error {
		texts = append(texts, string(bad.Text))
		return nil
	}
	w.ready(2, w.input("{\"a\":1}\n{one\n", "{\"a\":2}\n{two\n"))
	config := w.as("driver")
	_, err := loader.CommitJob(t.Context(), config)
	w.refused(err, loader.ErrConfig, "OnReject")
	config.OnReject = w.config.OnReject
	_, err = loader.CommitJob(t.Context(), config)
	w.equal("rejects", []any{texts, err}, "[[{one {two] <nil>]")
	w.clean()
}

func TestWrongSettings(t *testing.T) {
	w := newWorld(t, true, true)
	ctx, in := t.Context(), w.numbered(2, 10)
	for want, change := range map[string]func(*loader.Config){
		"--load-id":                        func(c *loader.Config) { c.LoadID = "" },
		"--if-exists upsert":               func(c *loader.Config) { c.IfExists, c.Key = loader.Upsert, []string{"id"} },
		"--if-exists overwrite-partitions": func(c *loader.Config) { c.IfExists = loader.OverwritePartitions },
	} {
		config := w.config
		change(&config)
		_, err := loader.PlanJob(ctx, config, 2, in)
		w.refused(err, loader.ErrConfig, want)
	}
	_, err := loader.PlanJob(ctx, w.config, job.MaxShards+1, in)
	w.refused(err, loader.ErrConfig, "--shards")
	_, err = loader.PlanJob(ctx, w.config, 2, loader.Reader("stdin", strings.NewReader("{}")))
	w.refused(err, loader.ErrConfig, "stdin")
	_, err = loader.JobStatus(ctx, w.as("driver"))
	w.refused(err, loader.ErrConfig, "no job")
	dry := w.config
	dry.DryRun = true
	validated, err := loader.PlanJob(ctx, dry, 2, in)
	w.check(err)
	w.equal("a dry run", []any{validated.Status, validated.Validation.Rows}, "[validated 4]")
	w.fake.Configure(func(o *fakeaws.Options) { o.IgnoreIfNoneMatch = true })
	_, err = loader.PlanJob(ctx, w.config, 2, in)
	w.refused(err, loader.ErrConfig, "--single-writer")
	w.equal("objects", w.keys(""), "[]")

	w.config.SingleWriter, w.config.Execution = true, loader.ValidateAndExecute
	w.infer(2, in)
	for want, change := range map[string]func(*loader.Config){
		"loads db.t": func(c *loader.Config) { c.Table = "other" },
		"--sse":      func(c *loader.Config) { c.Connection.SSE = "AES256" },
	} {
		config := w.as("worker")
		change(&config)
		_, err := loader.StageShard(ctx, config, 0)
		w.refused(err, loader.ErrConfig, want)
	}
	_, err = loader.StageShard(ctx, w.as("worker"), 2)
	w.refused(err, loader.ErrConfig, "shards 0 to 1")
	w.stage(0, 1)
	w.commit(loader.StatusLoaded)
}

func TestRecordsHoldNoConnection(t *testing.T) {
	w := newWorld(t, true, false)
	c := &w.config.Connection
	c.KMSKey, w.config.TempDir = "private-key", t.TempDir()
	_, err := loader.PlanJob(t.Context(), w.config, 2, w.numbered(2, 10))
	w.check(err)
	w.equal("records", len(w.objects()), 4)
	for key, data := range w.objects() {
		if !strings.HasPrefix(path.Base(key), "_") || !bytes.HasPrefix(data, []byte(`{"version":`)) {
			t.Errorf("%s is not named or versioned as a record", key)
		}
		for _, private := range []string{"private-", `"Connection"`, fakeaws.SecretKey, fakeaws.QueryResults, w.config.TempDir} {
			if bytes.Contains(data, []byte(private)) {
				t.Errorf("%s holds %q", key, private)
			}
		}
	}
}

func TestARecordIsChecked(t *testing.T) {
	onS3(t, func(w *world) {
		w.ready(2, w.numbered(2, 10))
		keys, objects := w.keys("_staged/"), w.objects()
		own := objects[keys[1]]
		for want, data := range map[string][]byte{
			"copied from elsewhere": objects[keys[0]],
			"it was changed":        bytes.Replace(own, []byte(`"rows":2`), []byte(`"rows":3`), 1),
			"not a valid record":    own[:len(own)/2],
			"upgrade":               bytes.Replace(own, []byte(`"version":1`), []byte(`"version":3`), 1),
		} {
			w.fake.PutObject(fakeaws.Bucket, "t/"+keys[1], data)
			_, err := loader.CommitJob(w.Context(), w.as("driver"))
			w.refused(err, nil, want, keys[1])
		}
		w.fake.DeleteObject(fakeaws.Bucket, "t/"+keys[1])
		w.stage(1)
		w.commit(loader.StatusLoaded)
		w.equal("rows", w.rows(), "[[10 a] [11 b] [12 a] [13 b]]")
		w.clean()
	})
}

func TestAChangedInputFailsItsShard(t *testing.T) {
	w := newWorld(t, true, false)
	w.fake.PutObject(fakeaws.Bucket, "in/a.ndjson", []byte(`{"a":1}`))
	w.infer(1, loader.Path("s3://lake/in/"))
	w.fake.PutObject(fakeaws.Bucket, "in/a.ndjson", []byte(`{"a":2}`))
	shard, err := loader.StageShard(t.Context(), w.as("worker"), 0)
	w.refused(err, nil, "a.ndjson", "changed")
	w.equal("advice", strings.Contains(fmt.Sprint(shard.Warnings), "job abort and plan it again"), true)
}

func TestStepsMayReachAFolderThroughALink(t *testing.T) {
	worlds(t, []bool{false}, func(w *world) {
		direct, link := w.config.Location, filepath.Join(w.TempDir(), "link")
		if err := os.Symlink(filepath.Dir(filepath.Clean(direct)), link); err != nil {
			w.Skip(err)
		}
		w.config.Location = filepath.Join(link, "t")
		w.infer(2, w.numbered(2, 10))
		w.stage(0)
		w.config.Location = direct
		w.stage(1)
		w.commit(loader.StatusLoaded)
		w.equal("rows", w.rows(), fourRows)
		w.clean()
	})
}

func TestABadRecordStopsItsShard(t *testing.T) {
	w := newWorld(t, false, false)
	_, err := loader.PlanJob(t.Context(), w.config, 1, w.input("{\"a\":1}\n{broken\n"))
	w.check(err)
	_, err = loader.InferShard(t.Context(), w.as("worker"), 0)
	if bad, ok := errors.AsType[*loader.RecordError](err); !ok || bad.Line != 2 {
		t.Errorf("got %v, want a bad record on line 2", err)
	}
}

func TestName(t *testing.T) {
	var sparse []int
	for i := range 30 {
		sparse = append(sparse, 2*i)
	}
	if one, many := job.Name([]int{3}), job.Name(sparse); one != "shard 3" || !strings.HasSuffix(many, "36, 38 and 10 more") {
		t.Errorf("got %q and %q", one, many)
	}
}

func TestAnUndoneJobCanBePlannedAgain(t *testing.T) {
	everywhere(t, func(w *world) {
		w.config.IfExists = loader.Append
		in := w.numbered(2, 10)
		w.ready(2, in)
		w.commit(loader.StatusLoaded)
		_, err := loader.Undo(w.Context(), w.config, loader.UndoOptions{})
		w.check(err)
		w.ready(2, in)
		w.commit(loader.StatusLoaded)
		var standing []int64
		for entry, err := range loader.History(w.Context(), w.config) {
			w.check(err)
			if !entry.Undone && entry.Undoes == 0 {
				standing = append(standing, entry.Rows)
			}
		}
		w.equal("the rows of the loads that stand", standing, "[4]")
	})
}
