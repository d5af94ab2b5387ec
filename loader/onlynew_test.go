package loader_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/loader/iceberg"
)

// landing is a place where files arrive, and a table that is fed from it.
type landing struct {
	testing.TB
	config loader.Config
	// in is the folder or prefix, with a final slash. fake is nil for a folder.
	in   string
	fake *fakeaws.Server
}

func newLanding(t testing.TB, format loader.TableFormat, onS3 bool) *landing {
	l := &landing{TB: t, config: loader.Config{Database: fakeaws.Database, Table: "t", TableFormat: format, IfExists: loader.Append, OnlyNew: true}}
	if onS3 {
		l.fake = fakeaws.Start(t, fakeaws.Options{})
		l.in, l.config.Location, l.config.Connection = "s3://lake/in/", "s3://lake/t/", l.fake.Connection("loader")
		l.config.Register = loader.RegisterGlue
		return l
	}
	root := t.TempDir()
	l.in, l.config.Location = root+"/in/", root+"/t"
	l.check(os.Mkdir(l.in, 0o700))
	return l
}

func onEachLanding(t *testing.T, test func(t *testing.T, l *landing)) {
	for name, format := range map[string]loader.TableFormat{"hive": nil, "iceberg": iceberg.Format()} {
		for place, onS3 := range map[string]bool{"folder": false, "s3": true} {
			t.Run(name+"/"+place, func(t *testing.T) {
				t.Parallel()
				test(t, newLanding(t, format, onS3))
			})
		}
	}
}

func (l *landing) check(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

// put delivers a file. Each delivery has a stamp of its own.
func (l *landing) put(name, text string) {
	changed := time.Now()
	if l.fake != nil {
		l.fake.RestoreObject(fakeaws.Bucket, fakeaws.Object{Key: "in/" + name, Body: []byte(text), ETag: fmt.Sprintf(`"%032x"`, changed.UnixNano())})
		return
	}
	l.check(os.MkdirAll(filepath.Dir(l.in+name), 0o700))
	l.check(os.WriteFile(l.in+name, []byte(text), 0o600))
	l.check(os.Chtimes(l.in+name, changed, changed))
}

// putOld delivers a file that was last changed two days ago.
func (l *landing) putOld(name, text string) {
	const age = 48 * time.Hour
	l.put(name, text)
	if l.fake != nil {
		l.fake.Age(age)
	} else {
		l.check(os.Chtimes(l.in+name, time.Time{}, time.Now().Add(-age)))
	}
}

// deliver puts, for each number, a file of that name with one row of that value.
func (l *landing) deliver(numbers ...int) {
	for _, n := range numbers {
		l.put(fmt.Sprintf("%d.json", n), fmt.Sprintf(`{"n":%d}`, n))
	}
}

func (l *landing) load(config loader.Config) (loader.Result, error) {
	return loader.Load(l.Context(), config, loader.Path(l.in))
}

func (l *landing) want(config loader.Config, status loader.Status, inputs, skipped int) loader.Result {
	l.Helper()
	result, err := l.load(config)
	if err != nil || result.Status != status || result.Inputs != inputs || result.SkippedInputs != skipped {
		l.Fatalf("got %q with %d inputs and %d skipped (%v), want %q with %d and %d", result.Status, result.Inputs, result.SkippedInputs, err, status, inputs, skipped)
	}
	return result
}

func (l *landing) with(change func(*loader.Config)) loader.Config {
	config := l.config
	change(&config)
	return config
}

func (l *landing) wantRows(t *testing.T, numbers ...int) {
	t.Helper()
	folder := l.config.Location
	if l.fake != nil {
		folder = t.TempDir()
		for _, object := range l.fake.Objects(fakeaws.Bucket, "t/") {
			l.check(os.WriteFile(filepath.Join(folder, strings.ReplaceAll(object.Key, "/", "-")), object.Body, 0o600))
		}
	}
	wantRowsInAnyOrder(t, folder, generated(len(numbers), func(i int) string { return fmt.Sprintf("{n:%d}", numbers[i]) })...)
}

// wantUpToDate also checks that the load writes nothing.
func (l *landing) wantUpToDate(config loader.Config, skipped int) {
	l.Helper()
	state := func() (lines []string) {
		if l.fake != nil {
			return generated(len(l.fake.Calls("PutObject", "CreateMultipartUpload", "DeleteObject", "DeleteObjects", "CreateTable", "UpdateTable")), func(int) string { return "write" })
		}
		l.check(filepath.Walk(filepath.Dir(l.config.Location), func(path string, info os.FileInfo, err error) error {
			if err == nil {
				lines = append(lines, path+info.ModTime().String())
			}
			return err
		}))
		return lines
	}
	before := state()
	l.want(config, loader.StatusUpToDate, 0, skipped)
	if after := state(); !slices.Equal(before, after) {
		l.Errorf("a load with nothing to do changed %v to %v", before, after)
	}
}

// beforeCommit runs a function once, when a load is about to commit.
func beforeCommit(race func()) func(loader.Progress) {
	once := sync.OnceFunc(race)
	return func(p loader.Progress) {
		if p.Phase == loader.PhaseCommitting {
			once()
		}
	}
}

func TestOnlyNewLoadsEachFileOnce(t *testing.T) {
	onEachLanding(t, func(t *testing.T, l *landing) {
		l.wantUpToDate(l.with(func(c *loader.Config) { c.OnError, c.Rejects = loader.Route, l.in+"bad" }), 0)
		l.deliver(5)
		l.want(l.with(func(c *loader.Config) { c.OnlyNew = false }), loader.StatusLoaded, 1, 0)
		l.deliver(3, 7)
		if result := l.want(l.with(func(c *loader.Config) { c.DryRun = true }), loader.StatusValidated, 2, 1); result.Rows != 2 {
			t.Errorf("the dry run read %d rows", result.Rows)
		}
		l.want(l.config, loader.StatusLoaded, 2, 1)
		l.wantUpToDate(l.config, 3)
		l.wantRows(t, 3, 5, 7)

		_, err := loader.Load(t.Context(), l.with(func(c *loader.Config) { c.OnlyNew, c.IfExists = false, loader.Overwrite }), loader.Path(l.in+"5.json"))
		l.check(err)
		l.want(l.config, loader.StatusLoaded, 2, 1)
	})
}

func TestOnlyNewTellsRedeliveryFromChange(t *testing.T) {
	onEachLanding(t, func(t *testing.T, l *landing) {
		l.deliver(1, 2)
		l.want(l.config, loader.StatusLoaded, 2, 0)
		l.deliver(1)
		l.wantUpToDate(l.config, 2)
		l.deliver(3)
		l.want(l.config, loader.StatusLoaded, 1, 2)
		if l.fake != nil {
			l.fake.ResetCalls()
			l.wantUpToDate(l.config, 3)
			if slices.ContainsFunc(l.fake.Calls("GetObject"), func(c fakeaws.Call) bool { return strings.HasPrefix(c.Key, "in/") }) {
				t.Error("a file was read again after its new stamp was noted")
			}
		}
		l.deliver(4)
		for _, text := range []string{`{"n":88}`, `{"n":8}`} {
			l.put("2.json", text)
			if _, err := l.load(l.config); err == nil || errors.Is(err, loader.ErrConfig) || !strings.Contains(err.Error(), "2.json") {
				t.Fatalf("got %v", err)
			}
		}
		l.want(l.with(func(c *loader.Config) { c.OnChanged = loader.SkipChanged }), loader.StatusLoaded, 1, 3)
		l.want(l.with(func(c *loader.Config) { c.OnChanged = loader.LoadChanged }), loader.StatusLoaded, 1, 3)
		l.deliver(2)
		l.wantUpToDate(l.config, 4)
		l.wantRows(t, 1, 2, 3, 4, 8)
	})
}

func TestAnUpsertTakesAFileThatChangesBack(t *testing.T) {
	l := newLanding(t, iceberg.Format(), false)
	l.config.IfExists, l.config.Key, l.config.OnChanged = loader.Upsert, []string{"id"}, loader.LoadChanged
	for _, state := range []string{"on", "no", "on"} {
		l.put("state", fmt.Sprintf(`{"id":1,"state":%q}`, state))
		l.want(l.config, loader.StatusLoaded, 1, 0)
		l.wantUpToDate(l.config, 1)
	}
}

func TestOnlyNewKnowsAPathByAnySpelling(t *testing.T) {
	l := newLanding(t, nil, false)
	l.deliver(1)
	l.want(l.config, loader.StatusLoaded, 1, 0)
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(l.in, link); err != nil {
		t.Skip(err)
	}
	t.Chdir(l.in)
	for _, l.in = range []string{".", link, link + "/*.json", "../in//1.json"} {
		l.wantUpToDate(l.config, 1)
	}
}

func TestOnlyNewRefusesWhatItCannotTell(t *testing.T) {
	onEachLanding(t, func(t *testing.T, l *landing) {
		missing := strings.Replace(strings.Replace(l.in, "s3://lake", "s3://gone", 1), "/in/", "/gone/", 1)
		for path, words := range map[string]string{missing: "does not exist", missing + "*.json": "gone", l.config.Location: "lies in the table's location"} {
			_, err := loader.Load(t.Context(), l.config, loader.Path(path))
			mustFail(t, err, loader.ErrConfig, words)
		}
		_, err := loader.Load(t.Context(), l.config, piped(`{"n":1}`))
		mustFail(t, err, loader.ErrConfig, "--only-new needs files")
	})
}

func TestSinceLeavesOutOlderFiles(t *testing.T) {
	onEachLanding(t, func(t *testing.T, l *landing) {
		l.putOld("old", `{"n":1}`)
		recent := l.with(func(c *loader.Config) { c.OnlyNew, c.Since = false, time.Now().Add(-time.Hour) })
		l.wantUpToDate(recent, 1)
		l.deliver(2)
		l.want(recent, loader.StatusLoaded, 1, 1)
		l.want(l.config, loader.StatusLoaded, 1, 1)
		l.wantRows(t, 1, 2)
	})
}

func TestUnrecordedRowsNeedSinceOnce(t *testing.T) {
	l := newLanding(t, nil, true)
	l.putOld("old", `{"n":1}`)
	// Another tool has made the table: it has the same files and definition, and none of our records.
	l.want(l.config, loader.StatusLoaded, 1, 0)
	for _, key := range l.fake.Keys(fakeaws.Bucket, "t/_athenaload/") {
		l.fake.DeleteObject(fakeaws.Bucket, key)
	}
	l.deliver(2)
	_, err := l.load(l.config)
	mustFail(t, err, loader.ErrConfig, "add --since")
	l.want(l.with(func(c *loader.Config) { c.Since = time.Now().Add(-time.Hour) }), loader.StatusLoaded, 1, 1)
	l.deliver(3)
	l.want(l.config, loader.StatusLoaded, 1, 2)
	l.wantUpToDate(l.with(func(c *loader.Config) { c.Since = time.Now().AddDate(-1, 0, 0) }), 3)
	l.wantRows(t, 1, 2, 3)
}

func TestSinceIsRememberedThoughNothingIsNew(t *testing.T) {
	l := newLanding(t, nil, true)
	l.putOld("old", `{"n":1}`)
	l.want(l.config, loader.StatusLoaded, 1, 0)
	for _, key := range l.fake.Keys(fakeaws.Bucket, "t/_athenaload/") {
		l.fake.DeleteObject(fakeaws.Bucket, key)
	}
	l.want(l.with(func(c *loader.Config) { c.Since = time.Now().Add(-time.Hour) }), loader.StatusUpToDate, 0, 1)
	l.wantUpToDate(l.config, 1)
	l.deliver(2)
	l.want(l.config, loader.StatusLoaded, 1, 1)
	l.wantRows(t, 1, 2)
}

func TestOnlyNewGetsPastFilesWithoutRows(t *testing.T) {
	onEachLanding(t, func(t *testing.T, l *landing) {
		l.config.OnError, l.config.Rejects = loader.Route, l.in+"rejects.ndjson"
		l.put("empty", "")
		l.put("bad", "{oops\n")
		l.want(l.config, loader.StatusUpToDate, 0, 0)
		l.deliver(1)
		l.want(l.config, loader.StatusLoaded, 3, 0)
		for i, text := range []string{"{oops\n", "\n"} {
			l.put(fmt.Sprint("later", i), text)
			if result := l.want(l.config, loader.StatusLoaded, 1, 3+i); result.Rejected != int64(1-i) {
				t.Errorf("%q has %d bad records", text, result.Rejected)
			}
			l.wantUpToDate(l.config, 4+i)
		}
		l.put("empty", `{"n":2}`)
		l.want(l.config, loader.StatusLoaded, 1, 4)
		l.wantRows(t, 1, 2)
	})
}

func TestOnlyNewLeavesOutATableAmongItsInputs(t *testing.T) {
	onEachLanding(t, func(_ *testing.T, l *landing) {
		l.config.Location = l.in + "table"
		l.deliver(1)
		l.want(l.config, loader.StatusLoaded, 1, 0)
		l.wantUpToDate(l.config, 1)
	})
}

func TestARepeatedLoadIDNeverSkipsNewFiles(t *testing.T) {
	onEachLanding(t, func(t *testing.T, l *landing) {
		plain := l.with(func(c *loader.Config) { c.OnlyNew, c.LoadID = false, "nine" })
		both := l.with(func(c *loader.Config) { c.LoadID = "nine" })
		l.deliver(1)
		l.want(plain, loader.StatusLoaded, 1, 0)
		l.want(plain, loader.StatusAlreadyLoaded, 0, 0)
		l.want(both, loader.StatusAlreadyLoaded, 0, 1)
		l.deliver(2)
		for _, config := range []loader.Config{plain, both} {
			_, err := l.load(config)
			mustFail(t, err, loader.ErrConfig, "--only-new")
		}
		l.want(l.config, loader.StatusLoaded, 1, 1)
		l.want(plain, loader.StatusAlreadyLoaded, 0, 0)
		l.wantRows(t, 1, 2)

		_, err := loader.Load(t.Context(), l.with(func(c *loader.Config) { c.OnlyNew, c.IfExists = false, loader.Overwrite }), piped(`{"n":3}`))
		l.check(err)
		_, err = l.load(plain)
		mustFail(t, err, loader.ErrConfig, "2.json")
	})
}

func TestALoadThatLosesARaceGoesOnWithTheRest(t *testing.T) {
	onEachLanding(t, func(t *testing.T, l *landing) {
		rejects := filepath.Join(t.TempDir(), "rejects")
		// The first round races to create the table.
		for round := range 2 {
			first, second := fmt.Sprint(round, "a"), fmt.Sprint(round, "b")
			l.put(first, fmt.Sprintf("{\"n\":%d}\n{taken\n", 2*round))
			l.put(second, fmt.Sprintf("{\"n\":%d}\n{kept\n", 2*round+1))
			calls := map[string]int{}
			l.want(l.with(func(c *loader.Config) {
				c.OnError, c.Rejects = loader.Route, rejects
				c.OnReject = func(bad *loader.RecordError) error { calls[string(bad.Text)]++; return nil }
				c.OnProgress = beforeCommit(func() {
					_, err := loader.Load(t.Context(), l.with(func(c *loader.Config) { c.OnError = loader.Discard }), loader.Path(l.in+first))
					l.check(err)
				})
			}), loader.StatusLoaded, 1, 2*round+1)
			text, err := os.ReadFile(rejects)
			if err != nil || strings.Count(string(text), "\n") != 1 || !strings.Contains(string(text), "{kept") || calls["{kept"] != 1 {
				t.Errorf("the rejects are %s (%v), and the calls %v", text, err, calls)
			}
		}
		if moved, _ := filepath.Glob(rejects + ".*Z"); len(moved) != 1 {
			t.Errorf("only the first round's rejects should have moved aside: %v", moved)
		}
		l.wantRows(t, 0, 1, 2, 3)
	})
}

func TestBadRecordsOfFilesTakenMeanwhileAreNotHandedOver(t *testing.T) {
	onEachLanding(t, func(t *testing.T, l *landing) {
		l.put("a", "{\"n\":1}\n{bad\n")
		l.config.OnError = loader.Discard
		race := sync.OnceFunc(func() { l.want(l.config, loader.StatusLoaded, 1, 0) })
		l.want(l.with(func(c *loader.Config) {
			c.OnError, c.OnReject = loader.Route, func(bad *loader.RecordError) error { return bad }
			c.OnProgress = func(p loader.Progress) {
				if p.Phase == loader.PhaseWriting {
					race()
				}
			}
		}), loader.StatusUpToDate, 0, 1)
		l.wantRows(t, 1)
	})
}

func TestRacingLoadsPutEachFileInOnce(t *testing.T) {
	onEachLanding(t, func(t *testing.T, l *landing) {
		var loads sync.WaitGroup
		l.deliver(0, 1, 2, 3)
		for _, glob := range []string{"[01]*", "[12]*", "[23]*", "*"} {
			loads.Go(func() {
				if _, err := loader.Load(t.Context(), l.config, loader.Path(l.in+glob)); err != nil {
					t.Error(err)
				}
			})
		}
		loads.Wait()
		l.wantRows(t, 0, 1, 2, 3)
	})
}

func TestKilledLoadsPutEachFileInOnce(t *testing.T) {
	for _, format := range []loader.TableFormat{nil, iceberg.Format()} {
		for last, killed := 1, true; killed; last++ {
			// The next load waits out the killed one's lease, which takes no time in a bubble.
			synctest.Test(t, func(t *testing.T) {
				l := newLanding(t, format, true)
				l.deliver(1)
				l.want(l.config, loader.StatusLoaded, 1, 0)
				l.deliver(2)
				ctx, cancel := context.WithCancel(t.Context())
				var mutex sync.Mutex
				writes := 0
				l.fake.SetHook(func(c fakeaws.Call) fakeaws.Fault {
					mutex.Lock()
					defer mutex.Unlock()
					if c.Client != "killed" || strings.HasPrefix(c.Operation, "Get") || strings.HasPrefix(c.Operation, "List") || strings.HasPrefix(c.Operation, "Head") {
						return fakeaws.Fault{}
					}
					if writes++; writes == last {
						return fakeaws.Fault{Crash: true, LoseReply: true, After: cancel}
					}
					return fakeaws.Fault{}
				})
				_, _ = loader.Load(ctx, l.with(func(c *loader.Config) { c.Connection = l.fake.Connection("killed") }), loader.Path(l.in))
				killed = ctx.Err() != nil
				cancel()
				l.fake.Age(48 * time.Hour)
				l.deliver(3)
				_, err := l.load(l.config)
				l.check(err)
				_, err = loader.Recover(t.Context(), l.config, loader.RecoverOptions{})
				l.check(err)
				l.wantRows(t, 1, 2, 3)
			})
		}
	}
}

func TestAPipeIsReadAgainAfterAConflict(t *testing.T) {
	onEachLanding(t, func(t *testing.T, l *landing) {
		l.config.OnlyNew = false
		// The table that wins has a type which the first run's files do not fit.
		race := beforeCommit(func() {
			_, err := loader.Load(t.Context(), l.with(func(c *loader.Config) { c.Columns = []string{"n double"} }), piped(`{"n":1}`))
			l.check(err)
		})
		commits := 0
		config := l.with(func(c *loader.Config) {
			c.OnProgress = func(p loader.Progress) {
				if p.Phase == loader.PhaseCommitting {
					commits++
				}
				race(p)
			}
		})
		_, err := loader.Load(t.Context(), config, loader.Reader("pipe", struct{ io.Reader }{strings.NewReader("{\"n\":2}\n{\"n\":3}")}))
		if err != nil || commits != 2 {
			t.Errorf("got %v after %d commits", err, commits)
		}
		l.wantRows(t, 1, 2, 3)
	})
}

func (l *landing) runJob(id string, shards int, beforeCommit func()) (loader.Result, error) {
	l.Helper()
	config := l.with(func(c *loader.Config) { c.LoadID = id })
	if _, err := loader.PlanJob(l.Context(), config, shards, loader.Path(l.in)); err != nil {
		return loader.Result{}, err
	}
	for _, step := range []func(context.Context, loader.Config, int) (loader.Shard, error){loader.InferShard, loader.StageShard} {
		for shard := range shards {
			_, err := step(l.Context(), config, shard)
			l.check(err)
		}
	}
	beforeCommit()
	return loader.CommitJob(l.Context(), config)
}

func TestJobsRecordAndSelectTheirInputs(t *testing.T) {
	onEachLanding(t, func(t *testing.T, l *landing) {
		wantJob := func(id string, status loader.Status, inputs int) {
			t.Helper()
			if result, err := l.runJob(id, 3, func() {}); err != nil || result.Status != status || result.Inputs != inputs {
				t.Fatalf("job %s: got %+v (%v)", id, result, err)
			}
		}
		// It is large enough to be cut among the shards.
		big := "{\"n\":1}\n" + strings.Repeat(strings.Repeat(" ", 999)+"\n", 3500) + "{\"n\":2}\n"
		l.put("big", big)
		wantJob("first", loader.StatusLoaded, 1)
		l.put("big", big)
		l.wantUpToDate(l.config, 1)
		wantJob("second", loader.StatusUpToDate, 0)
		l.deliver(3)
		_, err := l.runJob("first", 3, func() {})
		mustFail(t, err, loader.ErrConfig, "1 new file")
		wantJob("second", loader.StatusLoaded, 1)

		l.deliver(4)
		_, err = l.runJob("third", 1, func() { l.want(l.config, loader.StatusLoaded, 1, 2) })
		mustFail(t, err, loader.ErrConflict, "4.json")
		_, err = loader.AbortJob(t.Context(), l.with(func(c *loader.Config) { c.LoadID = "third" }))
		l.check(err)
		l.wantRows(t, 1, 2, 3, 4)
	})
}

func TestValidationOfAnEndlessPipeReportsAtOnce(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	config := inNewFolder(t, loader.Config{Execution: loader.Validate, OnValidated: func(result loader.Result) {
		if len(result.Preview.Rows) != 10 {
			t.Errorf("got %+v", result)
		}
		cancel()
	}})
	result, err := loader.Load(ctx, config, loader.Reader("pipe", &endless{piece: func(int) string { return "{\"n\":1}\n" }}))
	if err != nil || result.Status != loader.StatusValidated {
		t.Errorf("got %+v (%v)", result, err)
	}
}
