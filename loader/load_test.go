package loader_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/writers"
)

func TestExecutionModes(t *testing.T) {
	records := generated(60, func(i int) string { return fmt.Sprintf(`{"n":%d,"p":"x"}`, i) })
	records[50] = `{"n":0.5,"p":"y"}`
	for _, c := range []struct {
		config           loader.Config
		status           loader.Status
		rows             int64
		typ              string
		stored, previews int
	}{
		{loader.Config{Execution: loader.Validate}, loader.StatusValidated, 50, "n bigint | p string", 1, 0},
		{loader.Config{DryRun: true}, loader.StatusValidated, 60, "n double | p string", 1, 0},
		{loader.Config{Execution: "Validate-And-Execute"}, loader.StatusLoaded, 60, "n double | p string", 60, 1},
		{loader.Config{Execution: loader.Disabled}, loader.StatusDisabled, 0, "", 1, 0},
		{loader.Config{IfExists: loader.Ignore}, loader.StatusIgnored, 0, "", 1, 0},
	} {
		config, previews := inNewFolder(t, c.config), 0
		mustLoad(t, loader.Config{Database: "d", Table: "t", Location: config.Location}, `{"old":1}`)
		if config.IfExists == "" {
			config.IfExists = loader.Overwrite
		}
		config.PartitionBy, config.OnValidated = []string{"p"}, func(loader.Result) { previews++ }
		input := strings.NewReader(strings.Join(records, "\n"))
		result, err := loader.Load(t.Context(), config, loader.Reader("in", struct{ io.Reader }{input}))
		if err != nil || result.Status != c.status || result.Rows != c.rows || typesOf(result) != c.typ || previews != c.previews || input.Len() > 0 {
			t.Errorf("%+v: got %+v after %d previews, with %d bytes unread", c.config, result, previews, input.Len())
		}
		if rows := storedRows(t, config.Location); len(rows) != c.stored {
			t.Errorf("%+v: the table holds %v", c.config, rows)
		}
		if c.status == loader.StatusValidated && (result.Replaces.Files != 1 || len(result.Preview.Rows) != 10 || *result.Preview.Rows[9][1] != "x") {
			t.Errorf("%+v: got %+v and %+v", c.config, result.Replaces, result.Preview)
		}
	}
}

func TestADryRunWritesNothing(t *testing.T) {
	config := inNewFolder(t, loader.Config{DryRun: true, OnError: loader.Route})
	config.Rejects = config.Location + "-rejects"
	result := mustLoad(t, config, `{"a":1}`, `{`)
	if left, _ := os.ReadDir(filepath.Dir(config.Location)); len(left) > 0 || result.Rejected != 1 {
		t.Errorf("got %+v, and %v", result, left)
	}
}

func TestMaxFileSize(t *testing.T) {
	const limit = 16 << 10
	text := func(i int) string { return fmt.Sprintf(`"%x"`, uint64(i)*0x9e3779b97f4a7c15) }
	records := generated(9000, func(i int) string { return fmt.Sprintf(`{"n":%d,"s":%s}`, i, text(i)) })
	for _, format := range []writers.Format{writers.Parquet, writers.ORC} {
		config := inNewFolder(t, loader.Config{MaxFileSize: limit, Format: format})
		result := mustLoad(t, config, records...)
		paths, _ := filepath.Glob(filepath.Join(config.Location, "*."+string(format)))
		var total int64
		for _, path := range paths {
			info, err := os.Stat(path)
			if err != nil || info.Size() > limit {
				t.Fatalf("%s: %+v (%v)", path, info, err)
			}
			total += info.Size()
		}
		if len(paths) != result.Files || total != result.Bytes || total < int64(len(paths)-1)*limit/2 {
			t.Errorf("%s: %d files hold %d bytes, and the result says %d and %d", format, len(paths), total, result.Files, result.Bytes)
		}
		if format == writers.Parquet {
			want := generated(len(records), func(i int) string { return fmt.Sprintf(`{n:%d,s:%s}`, i, text(i)) })
			if diff := columntest.Diff(storedRows(t, config.Location), want); diff != "" {
				t.Error(diff)
			}
		}
	}
}

func TestMaxFileSizeCountsTheFooter(t *testing.T) {
	const limit = 128 << 10
	records := generated(1500, func(i int) string {
		leaves := generated(20, func(leaf int) string {
			return fmt.Sprintf(`"%s%d":"%s%x"`, strings.Repeat("k", 200), leaf, strings.Repeat("v", 60), uint64(i*20+leaf)*0x9e3779b97f4a7c15)
		})
		return fmt.Sprintf(`{"%s":{%s}}`, strings.Repeat("p", 200), strings.Join(leaves, ","))
	})
	for _, format := range []writers.Format{writers.Parquet, writers.ORC} {
		config := inNewFolder(t, loader.Config{MaxFileSize: limit, Format: format})
		result := mustLoad(t, config, records...)
		paths, _ := filepath.Glob(filepath.Join(config.Location, "*."+string(format)))
		if len(paths) < 2 || result.Rows != int64(len(records)) {
			t.Errorf("%s: %d rows in %d files", format, result.Rows, len(paths))
		}
		for _, path := range paths {
			if info, err := os.Stat(path); err != nil || info.Size() > limit {
				t.Fatalf("%s: %+v (%v)", path, info, err)
			}
		}
	}
}

// endless is an input that never ends, so a load of it can only refuse or be cancelled.
type endless struct {
	piece   func(i int) string
	count   int
	pending string
	read    atomic.Int64
}

func (e *endless) Read(p []byte) (n int, _ error) {
	for n < len(p) {
		if e.pending == "" {
			e.pending = e.piece(e.count)
			e.count++
		}
		copied := copy(p[n:], e.pending)
		n, e.pending = n+copied, e.pending[copied:]
	}
	e.read.Add(int64(n))
	return n, nil
}

func TestLimitsRefuseBeforeTheInputEnds(t *testing.T) {
	numbered := func(format string) func(int) string { return func(i int) string { return fmt.Sprintf(format+"\n", i) } }
	huge, filler := members(160_000, func(i int) string { return fmt.Sprintf(`"k%d":1`, i) })+"\n", strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct {
		config loader.Config
		piece  func(i int) string
		kind   error
		words  string
	}{
		"new top-level keys":   {loader.Config{}, numbered(`{"k%d":1}`), loader.ErrLimit, "more top-level keys than the limit of 10000"},
		"one very wide record": {loader.Config{}, func(int) string { return huge }, loader.ErrLimit, "more top-level keys than the limit of 10000"},
		"new keys in a struct": {loader.Config{Columns: []string{"s.x int"}}, numbered(`{"s":{"k%d":1}}`), loader.ErrLimit, "--column 's string'"},
		"spellings of a key": {loader.Config{}, func(i int) string {
			return strings.NewReplacer("0", "k", "1", "K").Replace(fmt.Sprintf("{\"%020b\":2}\n", i))
		}, loader.ErrLimit, "limit of 1000;"},
		"partitions":  {loader.Config{PartitionBy: []string{"p"}, MaxPartitions: 50}, numbered(`{"a":1,"p":%d}`), loader.ErrLimit, "--max-partitions"},
		"depth":       {loader.Config{}, numbered(`{"n":%d,"a":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + "}"), loader.ErrBadRecord, "depth limit of 100"},
		"record size": {loader.Config{}, func(i int) string { return []string{"{\"a\":1}\n{\"a\":\"", filler}[min(i, 1)] }, loader.ErrBadRecord, "64 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			input := &endless{piece: c.piece}
			c.config.Workers, c.config.MemoryLimit = 2, 64<<20
			_, err := loader.Load(t.Context(), inNewFolder(t, c.config), loader.Reader("in", input))
			mustFail(t, err, c.kind, c.words)
			if read := input.read.Load(); read > 100<<20 {
				t.Errorf("%d bytes were read first", read)
			}
		})
	}
}

func TestTheDeepestRecordLoads(t *testing.T) {
	config := inNewFolder(t, loader.Config{})
	mustLoad(t, config, strings.Repeat(`{"a":[`, 50)+"1"+strings.Repeat("]}", 50))
	wantRows(t, config.Location, strings.Repeat(`{a:[`, 50)+"1"+strings.Repeat("]}", 50))
}

func TestValues(t *testing.T) {
	type event struct {
		Name string    `json:"name"`
		At   time.Time `json:"at"`
	}
	config := inNewFolder(t, loader.Config{})
	events := slices.Values([]event{{"<a>", time.UnixMilli(1500).UTC()}})
	if _, err := loader.Load(t.Context(), config, loader.Values("events", events), piped(`{"name":"b"}`)); err != nil {
		t.Fatal(err)
	}
	const rows = `{name:"<a>",at:1970-01-01T00:00:01.5Z} {name:"b"}`
	wantRows(t, config.Location, rows)

	config.IfExists, config.OnError = loader.Overwrite, loader.Discard
	for _, failure := range []error{errors.New("the cursor broke"), io.EOF} {
		_, err := loader.Load(t.Context(), config, loader.FallibleValues("events", func(yield func(event, error) bool) {
			_ = yield(event{}, nil) && yield(event{}, failure)
		}))
		mustFail(t, err, nil, "value 2: "+failure.Error())
	}
	wantRows(t, config.Location, rows)
}

func TestConcurrentAppends(t *testing.T) {
	config := inNewFolder(t, loader.Config{Schema: declare(t, "n int"), IfExists: loader.Append})
	mustLoad(t, config, `{"n":0}`)
	var group sync.WaitGroup
	for n := range 4 {
		group.Go(func() {
			if _, err := loader.Load(t.Context(), config, piped(fmt.Sprintf(`{"n":%d}`, n+1))); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if got := strings.Join(slices.Sorted(slices.Values(storedRows(t, config.Location))), " "); got != "{n:0} {n:1} {n:2} {n:3} {n:4}" {
		t.Errorf("got %s", got)
	}
}

// A load is cancelled at each of its progress reports in turn, until one comes too late.
func TestCancellationLeavesNothingBehind(t *testing.T) {
	type record struct {
		P int `json:"p"`
		V any `json:"v"`
	}
	records := func(yield func(record) bool) {
		for i := 0; i < 600 && yield(record{i % 5, []any{i, "late"}[i/500]}); i++ {
		}
	}
	config := inNewFolder(t, loader.Config{PartitionBy: []string{"p"}, IfExists: loader.Overwrite, Workers: 3, TempDir: t.TempDir()})
	mustLoad(t, config, `{"p":0,"old":1}`)
	goroutines, files := runtime.NumGoroutine(), openFiles()
	phases := map[loader.Phase]bool{}
	for stop := 0; ; stop++ {
		ctx, cancel := context.WithCancel(t.Context())
		reports := 0
		config.OnProgress = func(progress loader.Progress) {
			if reports++; reports > stop && ctx.Err() == nil {
				phases[progress.Phase] = true
				cancel()
			}
		}
		_, err := loader.LoadInChunks(ctx, config, 700, 4096, loader.Values("records", records))
		cancel()
		if err == nil {
			break
		}
		mustFail(t, err, context.Canceled, "")
		wantRows(t, config.Location, "p=0/{old:1}")
		for deadline := time.Now().Add(30 * time.Second); runtime.NumGoroutine() > goroutines; time.Sleep(time.Millisecond) {
			if stacks := make([]byte, 1<<16); time.Now().After(deadline) {
				t.Fatalf("after report %d these go on:\n%s", stop, stacks[:runtime.Stack(stacks, true)])
			}
		}
		temporary, _ := os.ReadDir(config.TempDir)
		staged, _ := filepath.Glob(filepath.Join(config.Location, "p=*", "*"))
		if len(temporary) > 0 || len(staged) != 1 || openFiles() > files {
			t.Fatalf("report %d leaves %v and %v, and %d more open files", stop, temporary, staged, openFiles()-files)
		}
	}
	if !phases[loader.PhaseInferring] || !phases[loader.PhaseLoading] || !phases[loader.PhaseWriting] {
		t.Errorf("only %v were cancelled", phases)
	}
}

// openFiles counts the process's files, where the system lists them. A temporary one has no name to look for.
func openFiles() int {
	entries, _ := os.ReadDir("/dev/fd")
	return len(entries)
}

func TestABadRecordEndsALoadWhosePipeHasStalled(t *testing.T) {
	r, w := io.Pipe()
	defer w.Close()
	stalled := io.MultiReader(strings.NewReader("{\"a\":1}\n{\"a\":\"x\"}\n"+strings.Repeat("{\"a\":1}\n", 1<<19)), r)
	_, err := loader.Load(t.Context(), inNewFolder(t, loader.Config{Schema: declare(t, "a int"), Workers: 4}), loader.Reader("in", stalled))
	mustFail(t, err, loader.ErrBadRecord, "line 2")
}
