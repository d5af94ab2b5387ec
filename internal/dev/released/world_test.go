package released

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/dev/testbinary"
)

// Every scene has one table, db.t, at this location or in a folder.
const (
	tableName = "t"
	prefix    = tableName + "/"
	bucketURL = "s3://" + fakeaws.Bucket + "/"
)

// patience turns a hang into a failure.
const patience = 3 * time.Minute

// today is the command built from this checkout.
var today string

func TestMain(m *testing.M) { testbinary.RunTests(m, &today) }

// world is a fake AWS, and a build of the command that works on its table.
type world struct {
	t      *testing.T
	binary string
	fake   *fakeaws.Server
	// folder holds the table if it is local, and is otherwise empty.
	folder string
}

func newWorld(t *testing.T, binary string) *world {
	return &world{t: t, binary: binary, fake: fakeaws.Start(t, fakeaws.Options{})}
}

func (w *world) useFolder() {
	parent, err := filepath.EvalSymlinks(w.t.TempDir())
	check(w.t, err)
	w.folder = filepath.Join(parent, tableName)
}

func (w *world) location() string {
	if w.folder != "" {
		return filepath.ToSlash(w.folder) + "/"
	}
	return bucketURL + prefix
}

// on gives the words of a command line, followed by the flags that find the table.
func (w *world) on(words string) []string {
	args := append(strings.Fields(words), "--database", fakeaws.Database, "--table", tableName, "--location", w.location())
	if w.folder == "" {
		args = append(args, "--register", "glue")
	}
	return args
}

func (w *world) command(ctx context.Context, client, stdin string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, w.binary, args...)
	cmd.Dir, cmd.Stdin = w.t.TempDir(), strings.NewReader(stdin)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "AWS_") || strings.HasPrefix(pair, "ATHENALOAD_")
	}), w.fake.Env(client)...)
	return cmd
}

// run runs the command, checks its exit code, and returns stdout.
func (w *world) run(exit int, stdin string, args ...string) string {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	var stderr bytes.Buffer
	cmd := w.command(ctx, "user", stdin, args)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if failed := new(exec.ExitError); !errors.As(err, &failed) {
		check(w.t, err)
	}
	if got := cmd.ProcessState.ExitCode(); got != exit {
		w.t.Fatalf("%s: exit %d, want %d\n%s", strings.Join(args, " "), got, exit, &stderr)
	}
	return string(stdout)
}

// result has the fields of a load's, a recovery's or a job's result that these tests read.
type result struct {
	Status              string
	Finished, Cancelled int
	Repeated            bool
	ToInfer             []int `json:"to_infer"`
	ToStage             []int `json:"to_stage"`
}

func (w *world) succeed(stdin string, args []string) (r result) {
	w.t.Helper()
	check(w.t, json.Unmarshal([]byte(w.run(0, stdin, args...)), &r))
	return r
}

func (w *world) load(flags string, records ...string) result {
	w.t.Helper()
	return w.succeed(strings.Join(records, "\n"), w.on("load "+flags))
}

func (w *world) recover(flags string) result {
	w.t.Helper()
	return w.succeed("", w.on("recover "+flags))
}

// job runs a step that follows the plan, once or for each of the shards. It returns the last result.
func (w *world) job(step string, shards ...int) (r result) {
	w.t.Helper()
	args := []string{"job", step, "--location", w.location(), "--load-id", "backfill"}
	if len(shards) == 0 {
		return w.succeed("", args)
	}
	for _, shard := range shards {
		r = w.succeed("", append(slices.Clone(args), "--shard", strconv.Itoa(shard)))
	}
	return r
}

// expectDescription checks the columns and partition keys that describe prints, as "name type, name type".
func (w *world) expectDescription(flags, want string) {
	w.t.Helper()
	args := append(strings.Fields("describe db.t --output ndjson "+flags), "--location", w.location())
	var table struct {
		Columns       []struct{ Name, Type string }
		PartitionKeys []struct{ Name, Type string } `json:"partition_keys"`
	}
	check(w.t, json.Unmarshal([]byte(w.run(0, "", args...)), &table))
	var got []string
	for _, column := range append(table.Columns, table.PartitionKeys...) {
		got = append(got, column.Name+" "+column.Type)
	}
	equal(w.t, "description", strings.Join(got, ", "), want)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}
