package hive

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
)

// killedAt returns the old table with an overwrite that died at that call.
func killedAt(t *testing.T, operation, key string) *world {
	w := onAWS(t, fakeaws.Options{})
	w.loaded(oldTable)
	w.on("loader", operation, key, fakeaws.Fault{Crash: true})
	_, err := w.load(overwrite)
	w.fails(err, fault.ErrPending, "athenaload recover")
	w.fake.SetHook(nil)
	w.fake.Revive("loader")
	return w
}

func TestTheNextLoadFinishesADeadOne(t *testing.T) {
	w := killedAt(t, "CompleteMultipartUpload", "p=y")
	next := byP(target.Append, "w:more").of(overwrite.columns)
	next.term = hasty
	w.loaded(next)
	w.holds(append([]string{"p=w/sales-RUN.parquet=more"}, overwritten...)...)
}

func TestNothingIsAbortedWhileTheDecisionIsUnknown(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	ctx, interrupt := context.WithCancel(t.Context())
	w.fake.SetHook(func(c fakeaws.Call) fakeaws.Fault {
		if c.Client != "loader" || !strings.HasSuffix(c.Key, entrySuffix) {
			return fakeaws.Fault{}
		}
		return fakeaws.Fault{LoseReply: true, After: interrupt}
	})
	_, err := w.loadIn(ctx, single(target.Error, "1"))
	w.fails(err, fault.ErrPending, "may be committed")
	if errors.Is(err, context.Canceled) || len(w.fake.Uploads()) != 1 {
		t.Errorf("%d uploads are open after %v", len(w.fake.Uploads()), err)
	}
	if report := w.recovered(); report.Finished != 1 {
		t.Errorf("report: %+v", report)
	}
	w.holds("sales.parquet=1")
}

func TestExpiredUploadsRollALoadBackWhileTheOldTableIsWhole(t *testing.T) {
	for _, death := range [][2]string{{"ListParts", ""}, {"CompleteMultipartUpload", "p=w"}, {"CompleteMultipartUpload", "p=x"}} {
		w := killedAt(t, death[0], death[1])
		w.fake.ExpireUploads("")
		if report := w.recovered(); report.RolledBack != 1 || !strings.Contains(fmt.Sprint(report.Warnings), "expired") {
			t.Errorf("%s: %+v", death, report)
		}
		w.holds(original...)
		w.loaded(overwrite)
		w.holds(overwritten...)
	}
}

func TestAbandonFreesATableThatCannotBeFinished(t *testing.T) {
	w := killedAt(t, "CompleteMultipartUpload", "p=y")
	w.fake.ExpireUploads("")
	_, err := w.recover(false)
	w.fails(err, fault.ErrPending, "--abandon")
	if _, err = w.load(overwrite); err == nil || errors.Is(err, fault.ErrPending) || errors.Is(err, fault.ErrConflict) {
		t.Errorf("the next load gave %v", err)
	}

	w.fake.ResetCalls()
	report, err := w.recover(true)
	w.must(err)
	w.same(report.New, "s3://lake/sales/p=w/sales.parquet", "s3://lake/sales/p=x/sales.parquet")
	w.same(report.Old, "s3://lake/sales/p=y/sales.parquet", "s3://lake/sales/p=z/sales.parquet")
	if removals := w.fake.Calls("DeleteObject", "DeleteObjects", "AbortMultipartUpload", "BatchDeletePartition"); report.Abandoned != 1 || len(removals) > 0 {
		t.Errorf("report: %+v; removals: %v", report, removals)
	}
	w.loaded(overwrite)
	w.recovered()
	w.holds(overwritten...)
}

func TestStaleObjectsStayUntilEveryNewOneIsConfirmed(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	w.loaded(oldTable)
	w.meanwhile("CompleteMultipartUpload", "p=y", func() { w.put("p=y/sales.parquet", "an outsider's") })
	_, err := w.load(overwrite)
	w.fails(err, fault.ErrPending, "p=y/sales.parquet")
	w.same(w.data(), "p=w/sales.parquet=new w", "p=x/sales.parquet=new x", "p=y/sales.parquet=an outsider's", "p=z/sales.parquet=old z")
}

func TestACompletionThatSucceedsAndChangesNothing(t *testing.T) {
	// Only a completion without a condition is answered with success.
	for unconditional, answer := range map[bool]string{true: "ok", false: "ConditionalRequestConflict"} {
		w := onAWS(t, fakeaws.Options{})
		stage := w.staged(single(target.Error, "1").with(func(r *target.Request) { r.SingleWriter = unconditional }))
		w.put("sales.parquet", "an outsider's")
		w.fake.DeleteObject(fakeaws.Bucket, prefix+"sales.parquet")
		_, err := w.commit(stage)
		w.fails(err, fault.ErrConflict, "rolled back")
		w.same([]string{w.fake.Calls("CompleteMultipartUpload")[0].Outcome}, answer)
		w.holds()
		w.same(w.registered())
	}
}

func TestCatalogRefusalsComeBeforeThePointOfNoReturn(t *testing.T) {
	denied := fakeaws.Fault{Fail: fakeaws.Denied}
	for _, operation := range []string{"UpdateTable", "BatchCreatePartition", "BatchUpdatePartition", "BatchDeletePartition", "CompleteMultipartUpload", "DeleteObjects"} {
		w := onAWS(t, fakeaws.Options{})
		w.loaded(oldTable)
		before := w.state()
		w.on("loader", operation, "", denied)
		if _, err := w.load(overwrite); err == nil || errors.Is(err, fault.ErrPending) || w.state() != before {
			t.Errorf("without %s: %v, and the table is\n%s", operation, err, w.state())
		}
	}
	for words, prepare := range map[string]func(*world){
		"no such type": func(w *world) {
			w.on("loader", "StartQueryExecution", "", fakeaws.Fault{FailQuery: &fakeaws.QueryError{Message: "no such type"}})
		},
		"--register glue":           func(w *world) { w.fake.Configure(func(o *fakeaws.Options) { o.IgnoreDDL = true }) },
		"glue:BatchCreatePartition": func(w *world) { w.on("loader", "BatchCreatePartition", "", denied) },
	} {
		w := onAWS(t, fakeaws.Options{})
		prepare(w)
		_, err := w.load(byP(target.Error, "x:1"))
		w.fails(err, nil, "rolled back")
		w.fails(err, nil, words)
		w.holds()
		w.same(w.registered())
	}
}

func TestARollBackSparesATableThatSomebodyElseMade(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	w.on("loader", "CompleteMultipartUpload", "", fakeaws.Fault{Crash: true})
	_, err := w.load(byP(target.Error, "x:1"))
	w.fails(err, fault.ErrPending, "recover")
	w.fake.ExpireUploads("")
	w.theirs(asIs)
	if report := w.recovered(); report.RolledBack != 1 || w.properties()["owner"] != "finance" {
		t.Errorf("report: %+v; the table is %q", report, w.registered())
	}
}

func TestAnEntryIsOnlyData(t *testing.T) {
	for words, forge := range map[string]func(*entry){
		"s3://lake/other/": func(e *entry) { e.Location = "s3://lake/other/" },
		"../sales_2023":    func(e *entry) { e.stale[0].Key = "../sales_2023/sales.parquet" },
		"/absolute":        func(e *entry) { e.files[0].Key = "/absolute" },
		definitionKey:      func(e *entry) { e.stale[0].Key = definitionKey },
		"../elsewhere":     func(e *entry) { e.added[0].Folder = "../elsewhere/" },
		"number 7":         func(e *entry) { e.Number = 7 },
		"table_type":       func(e *entry) { e.Properties = map[string]string{"table_type": "ICEBERG"} },
		"DROP":             func(e *entry) { e.Definition.Fields[0].Type.Kind = schema.Kind("int); DROP TABLE t") },
		"--table":          func(e *entry) { e.Table = "other" },
		"--catalog":        func(e *entry) { e.Catalog = "other" },
		"upgrade":          func(e *entry) { e.Version = newestVersion + 1 },
	} {
		w := killedAt(t, "ListParts", "")
		e, err := decodeEntry("", []byte(w.objects()[entryKey(2)]))
		w.must(err)
		forge(e)
		data, err := e.encode()
		w.must(err)
		w.put(entryKey(2), string(data))

		_, err = w.recover(false)
		w.fails(err, fault.ErrConfig, words)
		w.same(w.data(), original...)
		if strings.Contains(err.Error(), "--abandon") {
			_, err = w.recover(true)
			w.must(err)
			w.same(w.data(), original...)
			w.loaded(overwrite)
		}
	}
}

func TestNoRecordHoldsASecretOrSQL(t *testing.T) {
	w := killedAt(t, "ListParts", "")
	for key, body := range w.objects() {
		if strings.HasSuffix(key, entrySuffix) {
			text, err := gzip.NewReader(bytes.NewReader([]byte(body)))
			w.must(err)
			plain, err := io.ReadAll(text)
			w.must(err)
			body = string(plain)
		}
		if strings.HasPrefix(key, site.RecordsFolder) && (!strings.HasPrefix(body, `{"version":1,`) || !strings.Contains(key, "/_") ||
			strings.Contains(body, fakeaws.SecretKey) || strings.Contains(body, "CREATE")) {
			t.Errorf("%s holds %s", key, body)
		}
	}
}

func TestAHeartbeatNamesUploadsThatCannotBeListed(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	j := byP(target.Error)
	for i := range uploadsPerPage + 2 {
		j.files = append(j.files, fmt.Sprint(i, ":rows"))
	}
	stage := w.staged(j)
	stage.heartbeat.stop()
	w.must(stage.heartbeat.beat(t.Context()))
	w.on("recoverer", "ListMultipartUploads", "", fakeaws.Fault{Fail: fakeaws.Denied})
	if report := w.recovered(); report.AbortedUploads != len(j.files) {
		t.Errorf("report: %+v", report)
	}
	w.holds()
}

func TestALoadClearsAwayOnesLongDead(t *testing.T) {
	w := onAWS(t, fakeaws.Options{})
	w.staged(single(target.Append, "dead"))
	w.fake.Age(longDead + time.Minute)
	recent := w.staged(single(target.Append, "1"))
	w.loaded(single(target.Append, "2"))
	_, err := w.commit(recent)
	w.must(err)
	w.holds("sales-RUN.parquet=1", "sales-RUN.parquet=2")
}

// fullDisk takes a number of writes, and then has no room for more.
type fullDisk struct {
	store.Store
	room *atomic.Int64
}

func (d fullDisk) write() error {
	if d.room.Add(-1) < 0 {
		return syscall.ENOSPC
	}
	return nil
}

func (d fullDisk) Put(ctx context.Context, key string, data []byte, options store.PutOptions) (string, error) {
	if err := d.write(); err != nil {
		return "", err
	}
	return d.Store.Put(ctx, key, data, options)
}

func (d fullDisk) Complete(ctx context.Context, staged store.Staged, condition store.Condition) error {
	if err := d.write(); err != nil {
		return err
	}
	return d.Store.Complete(ctx, staged, condition)
}

func (d fullDisk) Sync(context.Context) error { return d.write() }

func (d fullDisk) Stage(ctx context.Context, key string, started func(store.Upload)) (store.StageWriter, error) {
	w, err := d.Store.Stage(ctx, key, started)
	return fullFile{w, d}, err
}

type fullFile struct {
	store.StageWriter
	disk fullDisk
}

func (f fullFile) Write(data []byte) (int, error) {
	if err := f.disk.write(); err != nil {
		return 0, err
	}
	return f.StageWriter.Write(data)
}

func TestALandedLoadWhoseStatusIsLostIsNotRolledBack(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		w.loaded(oldTable)
		w.loaded(overwrite)
		s, err := job{}.hive().openSite(w.request(job{}))
		w.must(err)
		w.must(s.Objects.Delete(t.Context(), store.Object{Key: statusKey(2)}))
		if report := w.recovered(); report.Finished != 1 {
			t.Errorf("report: %+v", report)
		}
		w.holds(overwritten...)
	})
}

func TestARecoveryThatCannotTakeOverLeavesTheLoadPending(t *testing.T) {
	w := killedAt(t, "CompleteMultipartUpload", "p=y")
	w.on("recoverer", "PutObject", statusSuffix, fakeaws.Fault{Fail: fakeaws.Denied})
	_, err := w.recover(false)
	w.fails(err, fault.ErrPending, "s3:PutObject")
	w.fake.SetHook(nil)
	w.recovered()
	w.holds(overwritten...)
}

func TestRecoveryRemovesHalfWrittenRecords(t *testing.T) {
	w := onDisk(t)
	const dead, live = heartbeatFolder + "_A.athenaload-partial", heartbeatFolder + "_B.athenaload-partial"
	w.put(dead, "{")
	w.put(live, "{")
	w.must(os.Chtimes(w.location+dead, time.Time{}, time.Now().Add(-time.Minute)))
	w.must(os.Chtimes(w.location+live, time.Time{}, time.Now().Add(time.Hour)))
	w.recovered()
	w.same(w.litter(), live)
}

func TestRecoveryWhereNothingWasLoadedSaysSo(t *testing.T) {
	w := onDisk(t)
	if warnings := w.recovered().Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "--location") {
		t.Errorf("warnings: %q", warnings)
	}
	w.loaded(oldTable)
	w.same(w.recovered().Warnings)
}

func TestADiskThatFillsAtEachWrite(t *testing.T) {
	endings := map[string]int{}
	for writes := int64(0); endings["loaded"] == 0; writes++ {
		w := onDisk(t)
		w.loaded(oldTable)
		var room atomic.Int64
		room.Store(writes)
		j := overwrite
		j.wrap = func(s store.Store) store.Store { return fullDisk{s, &room} }
		switch _, err := w.load(j); {
		case err == nil:
			endings["loaded"]++
			w.holds(overwritten...)
		case !errors.Is(err, fault.ErrPending):
			endings["failed"]++
			w.fails(err, syscall.ENOSPC, "")
			w.holds(original...)
		case w.recovered().Finished == 1:
			endings["finished later"]++
			w.holds(overwritten...)
		default:
			t.Errorf("a load that never decided is pending, and its files fill the disk: %v", err)
		}
	}
	if endings["failed"] == 0 || endings["finished later"] == 0 {
		t.Errorf("endings: %v", endings)
	}
}
