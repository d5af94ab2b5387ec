package rig

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Python runs a program that must succeed, with pyarrow, pyiceberg and boto3 at hand.
// It returns the standard output less its last newline, and needs no server.
func Python(t testing.TB, program string, args ...string) string {
	t.Helper()
	python := mustSettings(t)["RIG_PYTHON"]
	if _, err := os.Stat(python); err != nil {
		t.Fatalf("%v; %s", err, remedy)
	}
	stdout, err := output(exec.CommandContext(t.Context(), python, append([]string{"-c", program}, args...)...))
	check(t, err)
	return stdout
}

var binary = sync.OnceValues(func() (string, error) { return script("build") })

// Binary is the path of athenaload, built from this checkout.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	check(t, err)
	return path
}

// Outcome is what a run of athenaload printed, and its exit code.
type Outcome struct {
	Stdout, Stderr string
	Exit           int
}

// Athenaload runs the real binary in the test's environment.
func Athenaload(t testing.TB, stdin string, args ...string) Outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), Binary(t), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	var exit *exec.ExitError
	if err := cmd.Run(); !errors.As(err, &exit) {
		check(t, err)
	}
	return Outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// HiveReport is what real Hive made of some statements.
type HiveReport struct {
	// Answers has an element for each statement.
	Answers []HiveAnswer
	// Tables holds the tables that exist after the last statement, by "database.table".
	Tables map[string]HiveTable
}

// HiveAnswer is a statement's output, or the reason that it failed.
type HiveAnswer struct {
	Error string
	Rows  []string
}

// HiveTable is a table as Hive's metastore holds it.
type HiveTable struct {
	Type, Location                   string
	Columns, PartitionKeys           []Column
	InputFormat, OutputFormat, SerDe string
	SerDeParameters, Parameters      map[string]string
}

// Hive has real Hive run statements that must all succeed. It starts with only the
// database "default", and needs no server. Starting takes many seconds, so send all in one call.
func Hive(t testing.TB, statements ...string) HiveReport {
	t.Helper()
	report := TryHive(t, statements...)
	for i, answer := range report.Answers {
		if answer.Error != "" {
			t.Fatalf("Hive refused\n%s\n%s", statements[i], answer.Error)
		}
	}
	return report
}

// TryHive is like [Hive], but a statement may fail, and the rest still run.
func TryHive(t testing.TB, statements ...string) HiveReport {
	t.Helper()
	dir := t.TempDir()
	request, err := json.Marshal(statements)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "statements.json"), request, 0o600))
	_, err = script("hive", dir)
	check(t, err)
	reply, err := os.ReadFile(filepath.Join(dir, "report.json"))
	check(t, err)
	var report HiveReport
	check(t, json.Unmarshal(reply, &report))
	return report
}
