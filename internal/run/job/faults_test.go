package job_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/glue"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	internal "github.com/athenaload/athenaload/internal/table/iceberg"
	"github.com/athenaload/athenaload/loader"
)

const fourRows = "[[10 a] [11 b] [12 a] [13 b]]"

func claims(c fakeaws.Call) bool {
	return c.Operation == "PutObject" && strings.Contains(c.Key, "/_staged/")
}

// decides matches the request that commits a new table.
func decides(c fakeaws.Call) bool {
	return c.Operation == "CreateTable" || c.Operation == "PutObject" && strings.HasSuffix(c.Key, ".ndjson.gz")
}

// stall runs step as a client until its first matching request, and returns the function that lets it finish.
func (w *world) stall(client string, matches func(fakeaws.Call) bool, afterEffect bool, step func(loader.Config) error) (finish func() error) {
	reached, release, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	var met atomic.Bool
	w.fake.SetHook(func(c fakeaws.Call) fakeaws.Fault {
		if c.Client != client || !matches(c) || met.Swap(true) {
			return fakeaws.Fault{}
		}
		if afterEffect {
			return fakeaws.Fault{After: func() { close(reached); <-release }}
		}
		close(reached)
		return fakeaws.Fault{Block: release}
	})
	go func() { done <- step(w.as(client)) }()
	select {
	case <-reached:
	case err := <-done:
		w.Fatalf("the step ended before the request to stall: %v", err)
	}
	return func() error { close(release); return <-done }
}

func (w *world) stallShard(afterEffect bool) (*loader.Shard, func() error) {
	result := new(loader.Shard)
	return result, w.stall("slow", claims, afterEffect, func(config loader.Config) (err error) {
		*result, err = loader.StageShard(w.Context(), config, 0)
		return err
	})
}

// kill has a worker die with its shard's files staged and unrecorded.
func (w *world) kill(shard int) {
	w.fake.SetHook(func(c fakeaws.Call) fakeaws.Fault { return fakeaws.Fault{Crash: c.Client == "killed" && claims(c)} })
	before := w.staged()
	_, err := loader.StageShard(w.Context(), w.as("killed"), shard)
	w.refused(err, nil)
	w.equal("files of the killed worker", w.staged()-before, 1)
}

func (w *world) staged() int { return len(w.fake.Uploads()) + len(w.keys(".parquet")) }

func (w *world) abort() {
	w.Helper()
	aborted, err := loader.AbortJob(w.Context(), w.as("driver"))
	w.equal("abort", []any{aborted.Status, err}, "[aborted <nil>]")
}

func TestAShardRunTwiceAtOnceCountsOnce(t *testing.T) {
	onS3(t, func(w *world) {
		w.infer(2, w.numbered(2, 10))
		loser, finish := w.stallShard(false)
		w.stage(0, 1)
		w.equal("staged with the loser", w.staged(), 3)
		w.check(finish())
		w.equal("the loser", []any{loser.Status, loser.Repeated, loser.Rows, w.staged()}, "[staged true 2 2]")
		w.commit(loader.StatusLoaded)
		w.equal("rows", w.rows(), fourRows)
		w.clean()
	})
}

func TestAShardThatOutlivesTheCommit(t *testing.T) {
	for _, won := range []bool{false, true} {
		t.Run(fmt.Sprint("won=", won), func(t *testing.T) {
			onS3(t, func(w *world) {
				w.infer(2, w.numbered(2, 10))
				late, finish := w.stallShard(won)
				w.stage(0, 1)
				w.commit(loader.StatusLoaded)
				w.check(finish())
				w.equal("the late shard", []any{late.Status, late.Repeated}, []any{loader.StatusAlreadyLoaded, !won})
				w.equal("rows", w.rows(), fourRows)
				w.clean()
			})
		})
	}
}

func TestAShardOfAnAbortedJobStaysOutOfTheNext(t *testing.T) {
	onS3(t, func(w *world) {
		w.infer(2, w.numbered(2, 50))
		_, finish := w.stallShard(false)
		w.abort()
		w.ready(2, w.numbered(2, 10))
		w.refused(finish(), loader.ErrConflict, "aborted")
		w.commit(loader.StatusLoaded)
		w.equal("rows", w.rows(), fourRows)
		w.clean()
	})
}

func TestAKilledWorkersFilesGoWithTheJob(t *testing.T) {
	for _, mode := range []loader.IfExists{loader.Append, loader.Overwrite} {
		t.Run(string(mode), func(t *testing.T) {
			onS3(t, func(w *world) {
				w.config.IfExists = mode
				w.infer(2, w.numbered(2, 10))
				w.kill(0)
				w.stage(1)
				w.abort()
				w.equal("staged after the abort", w.staged(), 0)
				w.clean()

				w.fake.Revive("killed")
				w.infer(2, w.numbered(2, 10))
				w.kill(1)
				w.stage(0, 1)
				w.commit(loader.StatusLoaded)
				w.equal("rows", w.rows(), fourRows)
				w.clean()
			})
		})
	}
}

func TestAJobLeavesAnotherJobsUploads(t *testing.T) {
	onS3(t, func(w *world) {
		w.config.IfExists = loader.Overwrite
		w.ready(2, w.numbered(2, 10))
		w.config.LoadID = "other"
		w.infer(2, w.numbered(2, 50))
		w.kill(0)
		w.stage(0, 1)
		w.abort()
		w.config.LoadID = "job"
		w.commit(loader.StatusLoaded)
		w.equal("rows", w.rows(), fourRows)
		w.clean()
	})
}

func TestStagedShardsSurviveRecoveryAndOtherLoads(t *testing.T) {
	everywhere(t, func(w *world) {
		w.config.IfExists = loader.Append
		w.ready(2, w.numbered(2, 10))
		if w.fake != nil {
			w.fake.Age(72 * time.Hour)
		}
		recovery, err := loader.Recover(w.Context(), w.config, loader.RecoverOptions{})
		w.equal("recovery", []any{recovery.AbortedUploads, recovery.Cancelled, err}, "[0 0 <nil>]")
		w.load(loader.Append, w.input(`{"id":9,"p":"z"}`))
		w.commit(loader.StatusLoaded)
		w.equal("rows", w.rows(), "[[10 a] [11 b] [12 a] [13 b] [9 z]]")
		w.clean()
	})
}

func TestAnAbortAndACommitAgree(t *testing.T) {
	intends := func(c fakeaws.Call) bool {
		return c.Operation == "PutObject" && strings.HasSuffix(c.Key, "_commit.json")
	}
	for name, at := range map[string]func(fakeaws.Call) bool{"intent": intends, "decision": decides} {
		for _, after := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s,after=%t", name, after), func(t *testing.T) {
				onS3(t, func(w *world) {
					if w.iceberg() {
						w.config.TableFormat = internal.Format{LeaseTerm: 400 * time.Millisecond}
					}
					w.ready(2, w.numbered(2, 10))
					finish := w.stall("slow", at, after, func(config loader.Config) error {
						_, err := loader.CommitJob(w.Context(), config)
						return err
					})
					aborted := make(chan error, 1)
					go func() {
						_, err := loader.AbortJob(w.Context(), w.as("driver"))
						aborted <- err
					}()
					// An abort waits for a commit that has decided, so it cannot always end first.
					select {
					case err := <-aborted:
						aborted <- err
					case <-time.After(200 * time.Millisecond):
					}
					commitErr, abortErr := finish(), <-aborted
					_, exists := w.fake.Table(fakeaws.Database, "t")
					if commitErr == nil {
						w.refused(abortErr, loader.ErrConflict, "is committed")
						w.equal("table", []any{exists, w.rows()}, []any{true, fourRows})
					} else {
						w.refused(commitErr, loader.ErrConflict, "aborted")
						w.equal("table", []any{abortErr, exists, w.rows()}, "[<nil> false []]")
					}
					w.clean()
				})
			})
		}
	}
}

func TestTwoCommitsAtOnceLoadOnce(t *testing.T) {
	everywhere(t, func(w *world) {
		w.config.IfExists = loader.Append
		w.ready(2, w.numbered(2, 10))
		var loaded atomic.Int32
		var group sync.WaitGroup
		for range 3 {
			group.Go(func() {
				result, err := loader.CommitJob(w.Context(), w.as("driver"))
				if err != nil {
					w.Error(err)
				} else if result.Status == loader.StatusLoaded {
					loaded.Add(1)
				}
			})
		}
		group.Wait()
		w.equal("commits that loaded", loaded.Load(), 1)
		w.equal("rows", w.rows(), fourRows)
		w.clean()
	})
}

// Each write or listing of a job's records in turn fails, or loses its reply, and so does the commit's decision.
// A second run of the steps must then load the rows once.
func TestEveryRequestMayFail(t *testing.T) {
	for name, fault := range map[string]fakeaws.Fault{"lost": {LoseReply: true}, "failed": {Fail: fakeaws.Transient}} {
		t.Run(name, func(t *testing.T) {
			onS3(t, func(outer *world) {
				in := outer.numbered(2, 10)
				for at, struck := 0, true; struck; at++ {
					if testing.Short() && at%4 > 0 {
						continue
					}
					w := newWorld(outer.T, true, outer.iceberg())
					w.config.IfExists, w.config.Register = loader.Append, loader.RegisterGlue
					if w.iceberg() {
						w.config.TableFormat = internal.Format{LeaseTerm: 200 * time.Millisecond}
					}
					var writes atomic.Int32
					w.fake.SetHook(func(c fakeaws.Call) fakeaws.Fault {
						if strings.Contains(c.Key, "/_jobs/") && c.Operation != "GetObject" || decides(c) {
							if int(writes.Add(1)) == at+1 {
								return fault
							}
						}
						return fakeaws.Fault{}
					})
					once := w.runWithoutRetries(in)
					if err := w.runWithoutRetries(in); err != nil {
						w.Fatalf("fault %d: %v, after %v", at, err, once)
					}
					w.equal(fmt.Sprint("rows after fault ", at), w.rows(), fourRows)
					w.equal(fmt.Sprint("uploads after fault ", at), len(w.fake.Uploads()), 0)
					struck = int(writes.Load()) > at
				}
			})
		})
	}
}

func (w *world) runWithoutRetries(in loader.Input) error {
	ctx, config := w.Context(), w.config
	config.Connection.MaxRetries = -1
	planned, err := loader.PlanJob(ctx, config, 2, in)
	for _, shard := range planned.ToInfer {
		_, inferErr := loader.InferShard(ctx, config, shard)
		err = errors.Join(err, inferErr)
	}
	for _, shard := range planned.ToStage {
		_, stageErr := loader.StageShard(ctx, config, shard)
		err = errors.Join(err, stageErr)
	}
	if err == nil {
		_, err = loader.CommitJob(ctx, config)
	}
	return err
}

func TestAnAbortKeepsWhatACommitLoadedBeforeItDied(t *testing.T) {
	onS3(t, func(w *world) {
		w.ready(2, w.numbered(2, 10))
		w.fake.SetHook(func(c fakeaws.Call) fakeaws.Fault {
			return fakeaws.Fault{Crash: c.Client == "killed" && c.Operation == "PutObject" && strings.Contains(c.Key, "/_plans/")}
		})
		result, err := loader.CommitJob(w.Context(), w.as("killed"))
		w.equal("commit", []any{result.Status, err}, "[loaded <nil>]")
		_, err = loader.AbortJob(w.Context(), w.as("driver"))
		w.refused(err, loader.ErrConflict, "is committed")
		w.equal("rows", w.rows(), fourRows)
		w.clean()
	})
}

func TestAnAbortKeepsTheFilesOfATableThatLostItsName(t *testing.T) {
	w := newWorld(t, true, true)
	w.ready(2, w.numbered(2, 10))
	w.fake.SetHook(func(c fakeaws.Call) fakeaws.Fault {
		return fakeaws.Fault{Crash: c.Client == "killed" && c.Operation == "PutObject" && strings.Contains(c.Key, "/_plans/")}
	})
	_, err := loader.CommitJob(t.Context(), w.as("killed"))
	w.check(err)
	// A rename makes another entry for the same metadata, and deletes this one.
	_, err = glue.NewFromConfig(w.fake.Config("owner")).DeleteTable(t.Context(),
		&glue.DeleteTableInput{DatabaseName: &w.config.Database, Name: &w.config.Table})
	w.check(err)
	report, err := loader.AbortJob(t.Context(), w.as("driver"))
	w.check(err)
	w.equal("rows", w.rows(), fourRows)
	w.equal("warned", strings.Contains(fmt.Sprint(report.Warnings), "files stay"), true)
}

func TestAJobCanBeAbortedOnceAHiveTableHasItsName(t *testing.T) {
	w := newWorld(t, true, true)
	w.ready(2, w.numbered(2, 10))
	other := w.config
	other.TableFormat, other.LoadID, other.Location = nil, "", "s3://"+fakeaws.Bucket+"/other/"
	_, err := loader.Load(t.Context(), other, w.numbered(1, 20))
	w.check(err)
	_, err = loader.CommitJob(t.Context(), w.as("driver"))
	w.refused(err, loader.ErrConfig, "Hive table")
	w.abort()
	w.equal("rows", w.rows(), "[]")
	w.clean()
}

func TestARolledBackJobCanBePlannedAgain(t *testing.T) {
	w := newWorld(t, true, false)
	w.config.Register = loader.RegisterGlue
	in := w.numbered(2, 10)
	w.ready(2, in)
	w.equal("uploads expired", w.fake.ExpireUploads("t/t-00001"), 1)
	_, err := loader.CommitJob(t.Context(), w.as("driver"))
	w.refused(err, loader.ErrConflict, "rolled back", "t-00001.parquet")
	result, err := loader.CommitJob(t.Context(), w.as("driver"))
	w.refused(err, loader.ErrConflict)
	w.equal("advice", strings.Contains(fmt.Sprint(result.Warnings), "plan it again"), true)
	w.equal("rows", w.rows(), "[]")
	w.abort()
	w.ready(2, in)
	w.commit(loader.StatusLoaded)
	w.equal("rows", w.rows(), fourRows)
	w.clean()
}
