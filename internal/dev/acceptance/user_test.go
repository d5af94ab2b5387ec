package acceptance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/dev/testbinary"
)

// patience turns a hang into a failure. No test depends on how long anything takes.
const patience = 3 * time.Minute

var binary string

func init() {
	flag.StringVar(&binary, "binary", "", "test the command at this absolute `path`, such as a release, instead of building it")
}

func TestMain(m *testing.M) {
	flag.Parse()
	testbinary.RunTests(m, &binary)
}

// user runs the command with a working folder, a temporary folder and an AWS of their own.
type user struct {
	t          *testing.T
	home, temp string
	env        []string
	// place gives the flags that say where a table goes.
	place func(table string) []string
}

func newUser(t *testing.T, aws []string, place func(table string) []string) *user {
	u := &user{t: t, home: t.TempDir(), temp: t.TempDir(), place: place}
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "AWS_") || strings.HasPrefix(pair, "ATHENALOAD_")
	})
	// The zone is far from UTC, since it must never matter.
	u.env = slices.Concat(inherited, aws, []string{"TMPDIR=" + u.temp, "TMP=" + u.temp, "TZ=Asia/Kathmandu"})
	return u
}

// localUser loads into folders, and fails the test if that makes any call to AWS.
func localUser(t *testing.T) *user {
	fake := fakeaws.Start(t, fakeaws.Options{})
	t.Cleanup(func() {
		if calls := fake.Calls(); len(calls) > 0 {
			t.Errorf("a local table called AWS: %v", calls)
		}
	})
	return newUser(t, fake.Env("user"), func(table string) []string {
		return []string{"--database", "d", "--table", table, "--location", table}
	})
}

// cloudUser loads into the fake AWS, and registers tables through its Athena.
func cloudUser(t *testing.T, options fakeaws.Options) (*user, *fakeaws.Server) {
	fake := fakeaws.Start(t, options)
	return newUser(t, fake.Env("user"), func(table string) []string {
		location := "s3://" + fakeaws.Bucket + "/" + table + "/"
		return []string{"--database", fakeaws.Database, "--table", table, "--location", location, "--query-results", fakeaws.QueryResults}
	}), fake
}

func (u *user) path(name string) string { return filepath.Join(u.home, name) }

// write creates a file in the working folder, and returns its name.
func (u *user) write(name, content string) string {
	u.t.Helper()
	check(u.t, os.WriteFile(u.path(name), []byte(content), 0o600))
	return name
}

func (u *user) on(table, command string, args ...string) []string {
	return slices.Concat([]string{command}, u.place(table), args)
}

func (u *user) run(stdin string, args ...string) outcome {
	u.t.Helper()
	return u.start(strings.NewReader(stdin), args...).wait()
}

func (u *user) try(table, stdin string, args ...string) outcome {
	u.t.Helper()
	return u.run(stdin, u.on(table, "load", args...)...)
}

// load runs a load that must succeed.
func (u *user) load(table, stdin string, args ...string) document {
	u.t.Helper()
	return u.try(table, stdin, args...).expect(0)
}

// process is a run of the command that may not have ended.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
	ended          chan struct{}
	err            error
}

func (u *user) start(stdin io.Reader, args ...string) *process {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(u.t.Context(), patience)
	p := &process{t: u.t, cmd: exec.CommandContext(ctx, binary, args...), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = u.home, u.env
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, &p.stdout, &p.stderr
	u.t.Cleanup(cancel)
	check(u.t, p.cmd.Start())
	go func() {
		p.err = p.cmd.Wait()
		close(p.ended)
	}()
	u.t.Cleanup(func() { <-p.ended })
	return p
}

// startPiped starts a load of what the test writes to the pipe.
func (u *user) startPiped(table string, args ...string) (*process, *os.File) {
	u.t.Helper()
	reader, writer, err := os.Pipe()
	check(u.t, err)
	u.t.Cleanup(func() { _ = writer.Close() })
	p := u.start(reader, u.on(table, "load", args...)...)
	check(u.t, reader.Close())
	return p, writer
}

// await returns once the condition holds, which must be before the process ends.
func (p *process) await(what string, condition func() bool) {
	p.t.Helper()
	for !condition() {
		select {
		case <-p.ended:
			p.t.Fatalf("the command ended before %s: %v\n%s", what, p.err, &p.stderr)
		case <-time.After(2 * time.Millisecond):
		}
	}
}

func (p *process) wait() outcome {
	p.t.Helper()
	<-p.ended
	if exit := new(exec.ExitError); !errors.As(p.err, &exit) {
		check(p.t, p.err)
	}
	return outcome{p.t, p.cmd.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
}

type outcome struct {
	t              *testing.T
	exit           int
	stdout, stderr string
}

// output checks the exit code, and returns stdout.
func (o outcome) output(exit int) string {
	o.t.Helper()
	if o.exit != exit {
		o.t.Fatalf("exit %d, want %d\n%s", o.exit, exit, o.stderr)
	}
	return o.stdout
}

// expect checks the exit code, and that stdout is one JSON document whose status agrees with it.
func (o outcome) expect(exit int) document {
	o.t.Helper()
	var d document
	if err := json.Unmarshal([]byte(o.output(exit)), &d); err != nil {
		o.t.Fatalf("stdout is not one JSON document: %v\n%s", err, o.stdout)
	}
	if (d.Error == "") != (exit == 0) || (d.Status == "pending") != (exit == 5) || (d.Status == "failed") != (exit != 0 && exit != 5) {
		o.t.Fatalf("exit %d came with %s", exit, o.stdout)
	}
	return d
}

// says checks that stderr has each of the texts, in any case.
func (o outcome) says(texts ...string) outcome {
	o.t.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.ToLower(o.stderr), strings.ToLower(text)) {
			o.t.Errorf("stderr lacks %q:\n%s", text, o.stderr)
		}
	}
	return o
}

// document is what load and recover print. It is spelled out here so that a renamed field fails a test.
type document struct {
	Status, Error, Location, DDL string
	Rows, Rejected, Files        int
	Bytes, Partitions            int
	Columns                      columns
	PartitionKeys                columns `json:"partition_keys"`
	QueryID                      string  `json:"query_id"`
	VerifiedRows                 int     `json:"verified_rows"`
	Warnings                     []string

	Finished, Cancelled int
}

type columns []struct{ Name, Type string }

func (c columns) String() string {
	var parts []string
	for _, column := range c {
		parts = append(parts, column.Name+" "+column.Type)
	}
	return strings.Join(parts, ", ")
}

// filesBelow lists the files below a folder, which may be missing, by their relative paths.
func filesBelow(t *testing.T, root string) []string {
	t.Helper()
	var files []string
	check(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	slices.Sort(files)
	return files
}

// withoutRecords drops the command's own records from a list of a table's files.
func withoutRecords(files []string) []string {
	return slices.DeleteFunc(files, func(file string) bool { return strings.Contains(file, "_athenaload/") })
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

func equalList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}
