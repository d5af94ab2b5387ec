// Package testbinary builds athenaload for the tests that run it as a user does.
package testbinary

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// RunTests is a TestMain. Unless binary names a command already, it builds one and sets binary for as long as the tests run.
func RunTests(m *testing.M, binary *string) {
	if err := buildAndRun(m, binary); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M, binary *string) error {
	if *binary == "" {
		folder, err := os.MkdirTemp("", "athenaload-test-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(folder)
		// Windows needs the suffix, and no other system minds it.
		*binary = filepath.Join(folder, "athenaload.exe")
		build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", *binary, "github.com/athenaload/athenaload/cmd/athenaload")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building the command: %w\n%s", err, output)
		}
	}
	m.Run()
	return nil
}
