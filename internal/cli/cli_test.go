package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/loader"
)

type run struct {
	ctx   context.Context
	stdin io.Reader
	env   map[string]string

	code           int
	stdout, stderr string
	memoryLimit    int64
}

func (r run) getenv(name string) (string, bool) {
	value, set := r.env[name]
	return value, set
}

// want runs the command and checks its exit code.
func (r run) want(t *testing.T, code int, args ...string) run {
	t.Helper()
	if r.ctx == nil {
		r.ctx = t.Context()
	}
	if r.stdin == nil {
		r.stdin = strings.NewReader("")
	}
	var stdout, stderr strings.Builder
	r.code = Run(r.ctx, Process{
		Args: args, Getenv: r.getenv, Stdin: r.stdin, Stdout: &stdout, Stderr: &stderr, Version: "v1.2.3",
		SetMemoryLimit: func(bytes int64) int64 { r.memoryLimit = bytes; return 0 },
	})
	r.stdout, r.stderr = stdout.String(), stderr.String()
	if r.code != code {
		t.Fatalf("%q: exit %d, want %d\n%s%s", args, r.code, code, r.stdout, r.stderr)
	}
	return r
}

func piping(text string) run { return run{stdin: strings.NewReader(text)} }

// result fails unless stdout is exactly one document.
func (r run) result(t *testing.T) (result loader.Result) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &result); err != nil {
		t.Fatalf("stdout is %q: %v", r.stdout, err)
	}
	return result
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// startAWS points the SDK at a fake, and at nothing else.
func startAWS(t *testing.T, options fakeaws.Options) *fakeaws.Server {
	fake := fakeaws.Start(t, options)
	for _, pair := range fake.Env("cli") {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	return fake
}

func TestExitCodes(t *testing.T) {
	plain := errors.New("x")
	for _, c := range []struct {
		err         error
		interrupted bool
		want        int
	}{
		{nil, true, 0},
		{plain, false, 1},
		{fault.ErrConflict, false, 1},
		{fault.Config("x"), false, 2},
		{fault.ErrExists, false, 3},
		{fmt.Errorf("x: %w", fault.ErrBadRecord), false, 4},
		{fault.Mark(fault.ErrPending, fault.Config("x")), true, 5},
		{fault.ErrBadRecord, true, 130},
	} {
		if got := exitCode(c.err, c.interrupted); got != c.want {
			t.Errorf("%v, interrupted %v: exit %d, want %d", c.err, c.interrupted, got, c.want)
		}
	}
}

func TestWrongFlagsStillGiveOneDocument(t *testing.T) {
	for line, says := range map[string]string{
		"load --if-exists replace":    "error, ignore, overwrite, append, overwrite-partitions, upsert",
		"load --partiton-by a":        "did you mean --partition-by?",
		"load --zzzzzz":               "athenaload load --help",
		"load --database":             "needs an argument",
		"load --multipart-size lots":  "a bare number is MiB",
		"load --multipart-size 0":     "more than 0",
		"load --max-errors -1":        "0 or more",
		"load --config missing.yaml":  "missing.yaml",
		"load --schema missing.txt":   "missing.txt",
		"load - -":                    "only once",
		"recover --format \x1b[31mno": "parquet, orc",
	} {
		r := run{}.want(t, exitConfig, strings.Fields(line)...)
		result := r.result(t)
		if result.Status != loader.StatusFailed || result.Warnings == nil || strings.Contains(r.stdout+r.stderr, "\x1b") {
			t.Errorf("%s: %q, %q", line, r.stdout, r.stderr)
		}
		contains(t, result.Error, says)
		contains(t, r.stderr, says)
	}
	contains(t, run{}.want(t, exitConfig, "laod").stderr, "load")
}

func TestHelpAndVersion(t *testing.T) {
	contains(t, run{}.want(t, 0).stdout, "Loading:", "query", "completion")
	help := run{}.want(t, 0, "load", "--help").stdout
	contains(t, help, "Examples:", "Bad records:", "Connection:", "--column 'PATH TYPE'")
	contains(t, help, "--cpu-profile")
	contains(t, run{}.want(t, 0, "--version").stdout, "v1.2.3")
	contains(t, run{}.want(t, 0, "completion", "bash").stdout, "__complete")
	contains(t, run{}.want(t, exitConfig, "completion", "tcsh").stderr, `"tcsh"`)
}

func TestManualNamesEveryFlag(t *testing.T) {
	manual, err := os.ReadFile(manualPage)
	if err != nil {
		t.Fatal(err)
	}
	file := configFile{ownKeys: new(settings).fileKeys(), known: map[string]bool{}}
	file.learnKeys((&app{settings: &settings{}}).rootCommand())
	for name := range synonyms {
		file.known[name] = true
	}
	text := strings.ReplaceAll(string(manual), "_", "-")
	for name := range file.known {
		if !strings.Contains(text, "`--"+name) && !strings.Contains(text, "`"+name) {
			t.Errorf("the manual lacks %s", name)
		}
	}
}
